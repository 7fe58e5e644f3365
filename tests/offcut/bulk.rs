//! The tactics that only many rows, large values or many tables bring into play.

use crate::support::{Db, Engine, Proxy, assert_same_schema, offcut};

on_every_engine!(
    many_rows_under_composite_keys_arrive_whole,
    many_integer_keys_of_either_sign_find_their_rows,
    more_cargo_than_memory_holds_arrives_whole,
    a_tenant_with_most_of_the_rows_arrives_whole,
    orphans_among_many_children_are_counted,
    many_rows_join_or_take_the_place_of_a_few,
);
on_engines!([postgres, mariadb, mysql]: requests_to_the_source_do_not_grow_with_its_tables);
on_engines!([mariadb, mysql]: many_composite_keys_find_their_rows_however_spelled);

/// A query for the numbers from 0 to 199,999, as `n`.
const NUMBERS: &str = "(SELECT a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d + 100000 * f.d AS n
    FROM digit a, digit b, digit c, digit d, digit e, (SELECT 0 AS d UNION SELECT 1) f) numbers";

fn with_digits(engine: Engine) -> Db {
    Db::with(
        engine,
        "CREATE TABLE digit (d int); INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)",
    )
}

fn analyze(db: &Db, tables: &str) {
    match db.engine {
        Engine::Postgres => db.execute("ANALYZE"),
        Engine::Sqlite => {}
        _ => db.execute(&format!("ANALYZE TABLE {tables}")),
    }
}

fn assert_kept(copy: &Db, source: &Db, query: &str, condition: &str) {
    assert_eq!(copy.value(query), source.value(&format!("{query} WHERE {condition}")), "{query}");
}

/// A few accounts are probed by the first part of their tasks' key, and half of them by a scan.
fn many_rows_under_composite_keys_arrive_whole(engine: Engine) {
    let source = with_digits(engine);
    let text = |number: &str| format!("CAST({number} AS {})", if engine.is_mysql() { "char" } else { "text" });
    source.execute(&format!(
        "CREATE TABLE account (id int PRIMARY KEY);
         CREATE TABLE project (account_id int NOT NULL, slug varchar(9) NOT NULL, PRIMARY KEY (account_id, slug),
             FOREIGN KEY (account_id) REFERENCES account (id));
         CREATE TABLE task (id int PRIMARY KEY, account_id int NOT NULL, slug varchar(9), code int NOT NULL UNIQUE);
         INSERT INTO account SELECT n FROM {NUMBERS} WHERE n < 3000;
         INSERT INTO project SELECT n % 3000, {} FROM {NUMBERS} WHERE n < 12000;
         INSERT INTO task SELECT n, n % 3000, CASE WHEN n % 7 > 0 THEN {} END, -n FROM {NUMBERS} WHERE n < 120000;
         CREATE INDEX task_project ON task (account_id, slug)",
        text("n"),
        // One task in five has a project that is not there.
        text("n % 15000"),
    ));
    analyze(&source, "account, project, task");
    for accounts in ["% 20 = 0", "% 5 < 2", "% 5 < 3"] {
        let copy = Db::new(engine);
        let config = format!(
            "targets: [{{table: account, where: id {accounts}}}]\nlinks: [{{child: task, columns: [account_id, slug], parent: project}}]"
        );
        offcut("run").from(&source).to(&copy).config(config).succeeds();
        let tasks = "SELECT count(*), sum(id), sum(code), sum(account_id), sum(length(slug)) FROM task";
        assert_kept(&copy, &source, tasks, &format!("account_id {accounts} AND id % 15000 < 12000 AND id % 7 > 0"));
        assert_kept(&copy, &source, "SELECT count(*), sum(account_id) FROM project", &format!("account_id {accounts}"));
        assert_same_schema(&copy, &source);
    }
}

/// Most projects of some accounts are wanted. Their tasks spell the key in three ways, and some have no project.
fn many_composite_keys_find_their_rows_however_spelled(engine: Engine) {
    let source = with_digits(engine);
    let spelled = |text: &str| format!("ELT(n % 7 % 3 + 1, {text}, UPPER({text}), CONCAT({text}, ' '))");
    source.execute(&format!(
        "CREATE TABLE account (id varchar(9) PRIMARY KEY, number int) COLLATE utf8mb4_general_ci;
         CREATE TABLE project (account_id varchar(9), slug varchar(9), number int, PRIMARY KEY (account_id, slug),
             FOREIGN KEY (account_id) REFERENCES account (id)) COLLATE utf8mb4_general_ci;
         CREATE TABLE task (id int PRIMARY KEY, account_id varchar(9) NOT NULL, slug varchar(9), KEY (account_id, slug))
             COLLATE utf8mb4_general_ci;
         INSERT INTO account SELECT CONCAT('a', n), n FROM {NUMBERS} WHERE n < 3000;
         INSERT INTO project SELECT CONCAT('a', n % 3000), CONCAT('p', n), n FROM {NUMBERS} WHERE n < 15000;
         INSERT INTO task SELECT n, {}, IF(n % 11, {}, NULL) FROM {NUMBERS} WHERE n < 72000",
        spelled("CONCAT('a', n % 3000)"),
        spelled("CONCAT('p', n % 18000)"),
    ));
    analyze(&source, "account, project, task");
    let config =
        "targets: [{table: account, where: number % 4 = 0}]\nfilters: [{table: project, where: number >= 3000}]
links: [{child: task, columns: [account_id, slug], parent: project}]";
    let (copy, kept) = (Db::new(engine), "id % 4 = 0 AND id % 11 > 0 AND id % 18000 BETWEEN 3000 AND 14999");
    offcut("run").from(&source).to(&copy).config(config).succeeds();
    assert_kept(&copy, &source, "SELECT count(*), sum(id), sum(crc32(concat(account_id, slug))) FROM task", kept);
    assert_eq!(offcut("plan").from(&source).config(config).json().succeeds().counts()["task"], copy.count("task"));
}

/// So many that a pass over each table is cheaper than its index.
fn many_integer_keys_of_either_sign_find_their_rows(engine: Engine) {
    let (source, unsigned) = (with_digits(engine), if engine.is_mysql() { "unsigned" } else { "" });
    source.execute(&format!(
        "CREATE TABLE account (id bigint PRIMARY KEY);
         CREATE TABLE event (id int PRIMARY KEY, account_id bigint);
         CREATE TABLE note (id int PRIMARY KEY, account_id bigint {unsigned});
         INSERT INTO account SELECT n - 5000 FROM {NUMBERS} WHERE n < 10000;
         INSERT INTO event SELECT n, NULLIF(n % 40000 - 20000, 3) FROM {NUMBERS} WHERE n < 50000;
         INSERT INTO note SELECT n, n % 20000 FROM {NUMBERS} WHERE n < 50000;
         CREATE INDEX event_account ON event (account_id)"
    ));
    analyze(&source, "account, event, note");
    let config = "targets: [{table: account, where: id % 3 = 0}]
links: [{child: event, columns: [account_id], parent: account}, {child: note, columns: [account_id], parent: account}]";
    let (copy, kept) = (Db::new(engine), "account_id % 3 = 0 AND account_id BETWEEN -5000 AND 4999");
    offcut("run").from(&source).to(&copy).config(config).succeeds();
    for table in ["event", "note"] {
        assert_kept(&copy, &source, &format!("SELECT count(*), sum(id), sum(account_id) FROM {table}"), kept);
    }
}

fn more_cargo_than_memory_holds_arrives_whole(engine: Engine) {
    let source = with_digits(engine);
    let (kind, body) = match engine {
        Engine::Postgres => ("text", "repeat('x', 40000 + n)"),
        Engine::Sqlite => ("text", "printf('%.*c', 40000 + n, 'x')"),
        _ => ("mediumtext", "repeat('x', 40000 + n)"),
    };
    source.execute(&format!(
        "CREATE TABLE account (id int PRIMARY KEY);
         CREATE TABLE document (id int PRIMARY KEY, account_id int NOT NULL, editor_id int NOT NULL, body {kind},
             FOREIGN KEY (account_id) REFERENCES account (id), FOREIGN KEY (editor_id) REFERENCES account (id));
         INSERT INTO account SELECT d FROM digit"
    ));
    if engine == Engine::Postgres {
        source.execute("ALTER TABLE document ALTER body SET STORAGE EXTERNAL");
    }
    // Both links find each row.
    source.execute(&format!("INSERT INTO document SELECT n, n % 10, n % 10, {body} FROM {NUMBERS} WHERE n < 1500"));
    analyze(&source, "account, document");
    let copy = Db::new(engine);
    offcut("run").from(&source).to(&copy).args(["--table", "account", "--where", "id > 0"]).succeeds();
    assert_kept(
        &copy,
        &source,
        "SELECT count(*), sum(id), sum(id * length(body) % 9973) FROM document",
        "account_id > 0",
    );
}

/// On average a tenant has few rows, so its tables are taken for small ones.
fn a_tenant_with_most_of_the_rows_arrives_whole(engine: Engine) {
    let source = with_digits(engine);
    source.execute(&format!(
        "CREATE TABLE tenant (id int PRIMARY KEY);
         CREATE TABLE event (id int PRIMARY KEY, tenant_id int NOT NULL, FOREIGN KEY (tenant_id) REFERENCES tenant (id));
         CREATE TABLE note (id int PRIMARY KEY, tenant_id int NOT NULL, FOREIGN KEY (tenant_id) REFERENCES tenant (id));
         INSERT INTO tenant SELECT n FROM {NUMBERS} WHERE n < 2000;
         INSERT INTO event SELECT n, CASE WHEN n < 2000 THEN n ELSE 1 END FROM {NUMBERS} WHERE n < 25000;
         INSERT INTO note SELECT id, id FROM tenant;
         CREATE INDEX event_tenant ON event (tenant_id)"
    ));
    analyze(&source, "tenant, event, note");
    let copy = Db::new(engine);
    offcut("run").from(&source).to(&copy).args(["--table", "tenant", "--where", "id = 1"]).succeeds();
    for table in ["event", "note"] {
        assert_kept(&copy, &source, &format!("SELECT count(*), sum(id) FROM {table}"), "tenant_id = 1");
    }
}

fn orphans_among_many_children_are_counted(engine: Engine) {
    let db = with_digits(engine);
    let unchecked = match engine {
        Engine::Postgres => "SET session_replication_role = replica",
        Engine::Sqlite => "PRAGMA foreign_keys = OFF",
        _ => "SET foreign_key_checks = 0",
    };
    db.execute(
        "CREATE TABLE tenant (id int PRIMARY KEY); INSERT INTO tenant SELECT d FROM digit;
         CREATE TABLE event (id int PRIMARY KEY, tenant_id int, FOREIGN KEY (tenant_id) REFERENCES tenant (id));
         CREATE INDEX event_tenant ON event (tenant_id)",
    );
    db.load_as_superuser(format!(
        "{unchecked}; INSERT INTO event SELECT n, NULLIF(n % 13, 12) FROM {NUMBERS} WHERE n < 1300;"
    ));
    if engine == Engine::Postgres {
        db.execute("VACUUM");
    }
    analyze(&db, "tenant, event");
    assert_eq!(offcut("verify").db(&db).json().exits(1).report()["links"][0]["orphans"], 200);
}

/// The destination has a unique key that the source lacks, on which two of the source's rows may clash.
fn many_rows_join_or_take_the_place_of_a_few(engine: Engine) {
    const TABLE: &str =
        "CREATE TABLE item (id int PRIMARY KEY, code int NOT NULL, mark int); CREATE INDEX by_mark ON item (mark);";
    let source = with_digits(engine);
    source.execute(&format!("{TABLE} INSERT INTO item SELECT n, n, 1 FROM {NUMBERS} WHERE n < 25000"));
    analyze(&source, "item");
    let fill = |flags: &[&str]| {
        let own = "CREATE UNIQUE INDEX by_code ON item (code); INSERT INTO item VALUES (5, 5, 0), (-1, -1, 0)";
        let copy = Db::with(engine, &format!("{TABLE} {own}"));
        let schema = copy.schema();
        offcut("run").from(&source).to(&copy).config("drop: [digit]").args(["--if-exists"]).args(flags).succeeds();
        assert_eq!(copy.schema(), schema);
        copy.value("SELECT count(*), sum(mark) FROM item")
    };
    assert_eq!(fill(&["truncate"]), "25000|25000");
    assert_eq!(fill(&["merge", "--on-conflict", "skip"]), "25001|24999");
    assert_eq!(fill(&["merge", "--on-conflict", "update"]), "25001|25000");
    if !engine.is_mysql() {
        source.execute("UPDATE item SET code = 7 WHERE id = 8");
        assert_eq!(fill(&["merge", "--on-conflict", "skip"]), "25000|24998");
    }
}

#[test]
fn postgres_indexes_a_large_table_by_a_function_that_names_its_type() {
    let source = with_digits(Engine::Postgres);
    source.execute(&format!(
        "CREATE TABLE doc (id int PRIMARY KEY, body text);
         CREATE FUNCTION size(text) RETURNS int IMMUTABLE LANGUAGE plpgsql
             AS 'DECLARE own public.doc.body%TYPE := $1; BEGIN RETURN length(own); END';
         CREATE INDEX ON doc (size(body));
         INSERT INTO doc SELECT n, n FROM {NUMBERS} WHERE n < 60000"
    ));
    let copy = Db::new(Engine::Postgres);
    offcut("run").from(&source).to(&copy).args(["--size", "100%"]).succeeds();
    assert_kept(&copy, &source, "SELECT count(*), sum(size(body)) FROM doc", "true");
}

fn requests_to_the_source_do_not_grow_with_its_tables(engine: Engine) {
    let requests = |tables: usize| {
        let source = Db::with(engine, "CREATE TABLE hub (id int PRIMARY KEY); INSERT INTO hub VALUES (1), (2)");
        for n in 0..tables {
            source.execute(&format!(
                "CREATE TABLE spoke_{n} (id int PRIMARY KEY, hub_id int, FOREIGN KEY (hub_id) REFERENCES hub (id));
                 CREATE TABLE list_{n} (id int PRIMARY KEY);
                 INSERT INTO spoke_{n} VALUES (1, 1), (2, 2); INSERT INTO list_{n} VALUES (1)"
            ));
        }
        let proxy = Proxy::start(source.server());
        let run = offcut("run").args(["--from", &proxy.url(&source.reader_url()), "--to", "csv:out", "--jobs", "1"]);
        let counts = run.config("targets: [{table: hub, where: id = 1}]\nwhole: ['list_*']").json().succeeds().counts();
        assert_eq!(counts.values().sum::<u64>(), 1 + 2 * tables as u64);
        proxy.reset(&source)
    };
    let (few, many) = (requests(2), requests(14));
    assert!(many <= few + 4, "{few} requests for 5 tables, and {many} for 29");
}
