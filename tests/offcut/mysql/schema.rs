//! The schema arrives whole, and belongs to the copy.

use super::{NUMBERS, copy_all};
use crate::support::{Db, Engine, Server, assert_copy, assert_same_rows, awkward, offcut};

on_engines!([mariadb, mysql]:
    objects_use_the_copy_and_never_the_source,
    a_bare_login_is_told_what_it_cannot_read,
    a_hidden_parent_does_not_defeat_a_filter,
    databases_that_keys_join_are_copied_together,
    owners_and_grants_are_kept_on_request,
    a_dropped_table_takes_its_views_along,
);
on_engines!([mariadb]: sequences_and_mariadbs_own_types_arrive);

fn objects_use_the_copy_and_never_the_source(engine: Engine) {
    let source = Db::new(engine);
    source.load(format!(
        "CREATE TABLE log (n int); CREATE TABLE t (n int, d date, CONSTRAINT positive CHECK (n > 0), KEY (n DESC));
         CREATE TRIGGER b AFTER INSERT ON {0}.t FOR EACH ROW INSERT INTO {0}.log VALUES (2);
         CREATE TRIGGER a AFTER INSERT ON t FOR EACH ROW FOLLOWS b INSERT INTO `{0}` . log VALUES (3);
         CREATE TRIGGER c AFTER INSERT ON t FOR EACH ROW PRECEDES b INSERT INTO log VALUES (1);
         CREATE FUNCTION logged() RETURNS int READS SQL DATA RETURN (SELECT count(*) FROM {0}.log);
         CREATE VIEW v AS WITH w (y) AS (SELECT EXTRACT(YEAR FROM x.d) FROM t x)
            SELECT count(*) AS n, logged() AS logged, '{0}.t' AS word FROM w, (SELECT 1 AS one) o;
         CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM log;
         SET sql_mode = 'ANSI_QUOTES';
         CREATE PROCEDURE p() SELECT \"n\" FROM \"{0}\".\"log\";",
        source.name
    ));
    let (copy, loaded) = (Db::new(engine), Db::new(engine));
    let outcome = copy_all(&source, &copy).args(["--to", "dump.sql"]).succeeds();
    copy_all(&source, &copy).args(["--if-exists", "replace"]).succeeds();
    loaded.load(std::fs::read(outcome.folder.path().join("dump.sql")).unwrap());
    for result in [&copy, &loaded] {
        result.execute("INSERT INTO t VALUES (1, NULL)");
        assert_eq!(result.lines("CALL p()"), ["1", "2", "3"]);
        assert_eq!(result.value("SELECT * FROM v"), format!("1|3|{}.t", source.name));
        assert_eq!(
            result.value("SELECT status FROM information_schema.events WHERE event_schema = database()"),
            "DISABLED"
        );
        assert!(result.try_query("INSERT INTO t VALUES (0, NULL)").unwrap_err().contains("positive"));
        assert!(!result.schema().contains("_offcut_") && !result.schema().contains("\n; */"), "{}", result.schema());
    }
    assert_eq!(source.count("log"), 0);
}

fn a_hidden_parent_does_not_defeat_a_filter(engine: Engine) {
    let source = Db::with(
        engine,
        "CREATE TABLE tenant (id int PRIMARY KEY);
         CREATE TABLE customer (id int PRIMARY KEY, tenant_id int, FOREIGN KEY (tenant_id) REFERENCES tenant (id));
         CREATE TABLE sale (id int PRIMARY KEY, customer_id int, FOREIGN KEY (customer_id) REFERENCES customer (id));
         SET foreign_key_checks = 0;
         CREATE TABLE stray (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES gone (id))",
    );
    let (name, filter) = (&source.name, ["--filter", "tenant=id = 2"]);
    let user = format!("{name}@'127.0.0.1'");
    let grants = ["tenant", "sale"].map(|table| format!("GRANT SELECT ON {name}.{table} TO {user};"));
    source.server().execute(&format!("CREATE USER {user}; {}", grants.concat()));
    let plan = || offcut("plan").args(["--from", &source.url_for(name)]).args(filter);
    plan().exits(1).says("may not read customer, which sale refers to");
    plan().config("empty: [sale]").succeeds();
    plan().args(["--visible-rows-only"]).succeeds().says("customer is hidden from this login");
    offcut("plan").from(&source).args(filter).succeeds().says("gone is missing");
    source.server().execute(&format!("DROP USER {user}"));
}

fn a_bare_login_is_told_what_it_cannot_read(engine: Engine) {
    let (source, copy) = (awkward(engine), Db::new(engine));
    let user = format!("{}@'127.0.0.1'", copy.name);
    source.server().execute(&format!("CREATE USER {user}; GRANT SELECT, SHOW VIEW ON {}.* TO {user}", source.name));
    let outcome = offcut("run").args(["--from", &source.url_for(&copy.name), "--size", "100%"]).to(&copy).output();
    source.server().execute(&format!("DROP USER {user}"));
    outcome
        .says("any triggers")
        .says("any routines")
        .says("no snapshot of search_note (MyISAM)")
        .says("view z_spend is not copied");
    assert_same_rows(&copy, &source);
    let keys = "SELECT count(*) FROM information_schema.referential_constraints WHERE constraint_schema = database()";
    assert_eq!(copy.value(keys), source.value(keys));
}

fn databases_that_keys_join_are_copied_together(engine: Engine) {
    let crm = Db::with(engine, "CREATE TABLE person (id int PRIMARY KEY); INSERT INTO person VALUES (1), (2)");
    let source = Db::with(
        engine,
        &format!(
            "CREATE TABLE sale (id int PRIMARY KEY, person int, FOREIGN KEY (person) REFERENCES {0}.person (id));
             INSERT INTO sale VALUES (10, 1), (20, 2); CREATE VIEW people AS SELECT id FROM {0}.person",
            crm.name
        ),
    );
    let (crm_copy, copy) = (Db::absent(engine), Db::absent(engine));
    let run = |to: &str| {
        offcut("run").from(&source).args(["--to", to, "--table", &format!("{}.person", crm.name), "--where", "id = 1"])
    };
    run(&copy.url()).exits(2).says("is the source").says(&format!("?databases={}:", crm.name));
    let to = format!("{}?databases={}:{}", copy.url(), crm.name, crm_copy.name);
    run(&to).succeeds();
    let counts = run(&to).args(["--if-exists", "replace"]).json().succeeds().counts();
    assert_eq!((counts["sale"], counts[&format!("{}.person", crm.name)]), (1, 1));
    assert_eq!(copy.lines("SELECT * FROM sale, people"), ["10|1|1"]);
    assert!(copy.try_query("INSERT INTO sale VALUES (20, 2)").is_err());
    assert!(crm_copy.try_query("DELETE FROM person").is_err());
}

fn owners_and_grants_are_kept_on_request(engine: Engine) {
    let (source, copy) =
        (Db::with(engine, "CREATE TABLE t (a int, b int); CREATE VIEW v AS SELECT a FROM t"), Db::new(engine));
    let user = format!("{}@'127.0.0.1'", copy.name);
    source.server().execute(&format!("CREATE USER {user}; GRANT SELECT (a), INSERT ON {}.t TO {user}", source.name));
    let run =
        || offcut("run").args(["--from", &source.superuser_url(), "--to", &copy.superuser_url(), "--size", "100%"]);
    let definer = "SELECT definer FROM information_schema.views WHERE table_schema = database()";
    let may_read = || offcut("plan").args(["--from", &copy.url_for(&copy.name), "--size", "100%"]).output().stderr;
    run().succeeds();
    let (plain, hidden) = (copy.value(definer), may_read());
    run().args(["--keep-owners", "--if-exists", "replace"]).succeeds();
    let granted = may_read();
    source.server().execute(&format!("DROP USER {user}"));
    assert!(plain.starts_with("root@"), "{plain}");
    assert_eq!(copy.value(definer), source.value(definer));
    assert!(hidden.contains("has no database") && !granted.contains("has no database"), "{hidden}{granted}");
}

fn a_dropped_table_takes_its_views_along(engine: Engine) {
    let source = Db::with(
        engine,
        "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (a int, FOREIGN KEY (a) REFERENCES a (id));
         CREATE VIEW on_a AS SELECT b.a FROM b LEFT JOIN a ON a.id = b.a; CREATE VIEW on_view AS SELECT * FROM on_a;
         CREATE VIEW on_b AS SELECT * FROM b",
    );
    let copy = Db::new(engine);
    offcut("run").from(&source).to(&copy).config("drop: [a]").succeeds().says("view on_view is not copied");
    assert_eq!(copy.lines("SHOW TABLES"), ["b", "on_b"]);
    offcut("shrink").db(&source).config("drop: [a]").args(["--yes"]).succeeds();
    assert_copy(&copy, &source);
}

fn sequences_and_mariadbs_own_types_arrive(engine: Engine) {
    let source = Db::with(
        engine,
        "CREATE SEQUENCE s NOCACHE;
         CREATE TABLE t (id int DEFAULT NEXTVAL(s), u uuid PRIMARY KEY, ip inet6, z text COMPRESSED, long_key text UNIQUE);
         INSERT INTO t (u, ip, z, long_key) SELECT uuid(), CONCAT('::', seq), 'z', seq FROM seq_1_to_40;
         CREATE TABLE versioned (u uuid, FOREIGN KEY (u) REFERENCES t (u)) WITH SYSTEM VERSIONING;
         INSERT INTO versioned SELECT u FROM t",
    );
    let copy = Db::new(engine);
    offcut("run").from(&source).to(&copy).args(["--table", "t", "--where", "id <= 30"]).succeeds();
    assert_copy(&copy, &source);
    assert_eq!(copy.count("versioned"), 30);
    copy.execute("INSERT INTO t (u) VALUES (uuid())");
    assert_eq!((copy.value("SELECT max(id) FROM t"), source.value("SELECT NEXTVAL(s)")), ("41".into(), "41".into()));
}

on_engines!([mariadb, mysql]: a_key_may_refer_to_columns_that_are_not_unique);

fn a_key_may_refer_to_columns_that_are_not_unique(engine: Engine) {
    let source = Db::with(engine, "/*!80400 SET restrict_fk_on_non_standard_key = 0 */");
    source.execute(
        "CREATE TABLE price (item int, day int, PRIMARY KEY (item, day));
         CREATE TABLE sale (id int PRIMARY KEY, item int, CONSTRAINT sold FOREIGN KEY (item) REFERENCES price (item));
         INSERT INTO price VALUES (1, 1), (1, 2), (2, 1); INSERT INTO sale VALUES (1, 1), (2, 2)",
    );
    let (copy, loaded, first) = (Db::new(engine), Db::new(engine), ["--table", "sale", "--where", "id = 1"]);
    loaded.load(offcut("run").from(&source).to(&copy).args(first).args(["--to=-"]).succeeds().stdout);
    offcut("shrink").db(&source).args(first).args(["--yes"]).succeeds();
    for db in [copy, loaded, source] {
        assert_eq!(db.count("price"), 2);
        assert!(db.schema().contains("CONSTRAINT `sold`"));
    }
}

on_engines!([mariadb, mysql]: keys_bind_and_indexes_are_analysed_in_large_tables_and_small);

fn keys_bind_and_indexes_are_analysed_in_large_tables_and_small(engine: Engine) {
    let source = Db::with(
        engine,
        &format!(
            "{NUMBERS}
            CREATE TABLE large (id int PRIMARY KEY, code int UNIQUE, boss int, n int,
                FOREIGN KEY (boss) REFERENCES large (code), CONSTRAINT up FOREIGN KEY (n) REFERENCES n (i) ON DELETE CASCADE);
            CREATE TABLE small (id int PRIMARY KEY, code int, boss int,
                FOREIGN KEY (boss) REFERENCES small (id), FOREIGN KEY (code) REFERENCES large (code) ON DELETE CASCADE);
            INSERT INTO large SELECT a.i * 10 + b.i, a.i * 10 + b.i, NULL, a.i FROM n a, n b WHERE b.i <= 5;
            INSERT INTO small VALUES (1, 11, NULL)"
        ),
    );
    let keys = "SELECT constraint_name, table_name, referenced_table_name, unique_constraint_name, delete_rule \
                FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE() ORDER BY 1";
    let distinct = "SELECT stat_value FROM mysql.innodb_index_stats WHERE database_name = DATABASE() \
                    AND table_name = 'large' AND stat_name = 'n_diff_pfx01' ORDER BY 1";
    let one_parent = "CREATE TABLE n (i int PRIMARY KEY)";
    for (held, modes) in [
        ("DO 0", &["fail"][..]),
        (one_parent, &["truncate"]),
        ("DO 0", &["fail", "replace"]),
        ("DO 0", &["fail", "merge"]),
    ] {
        let copy = Db::with(engine, held);
        modes.iter().for_each(|mode| _ = copy_all(&source, &copy).args(["--if-exists", mode]).succeeds());
        assert_copy(&copy, &source);
        assert_eq!(copy.lines(keys), source.lines(keys));
        assert_eq!(
            copy.query_as_superuser(distinct).concat(),
            ["1", "1000", "5000", "5000"].map(|count| Some(count.into()))
        );
        for orphan in [
            "large VALUES (1, 1, 2, 1)",
            "large VALUES (1, 1, 11, 0)",
            "small VALUES (2, 2, 1)",
            "small VALUES (2, 11, 3)",
        ] {
            assert!(copy.try_query(&format!("INSERT INTO {orphan}")).is_err(), "{orphan}");
        }
        copy.execute("INSERT INTO small VALUES (2, 21, NULL); DELETE FROM n WHERE i = 1");
        assert_eq!((copy.count("large"), copy.count("small")), (4995, 1));
    }
}

on_engines!([mariadb, mysql]: keys_bind_whatever_their_parents_are_called);

fn keys_bind_whatever_their_parents_are_called(engine: Engine) {
    // Some are spelled otherwise in the names of files.
    let names = ["aux", "COM1", "Mixed", "ünï-x", "a.b", "a/b", "a@0023", "a`b"]
        .map(|name| format!("`{}`", name.replace('`', "``")));
    let source = Db::new(engine);
    for (at, name) in names.iter().enumerate() {
        source.execute(&format!(
            "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
             CREATE TABLE child{at} (id int, FOREIGN KEY (id) REFERENCES parent (id)); RENAME TABLE parent TO {name}"
        ));
    }
    // MySQL takes this setting only when its data directory is made.
    let folding =
        (engine == Engine::MariaDb).then(|| Server::custom(engine).set(&["lower-case-table-names=1"]).start());
    for copy in folding.iter().map(Db::on).chain([Db::new(engine)]) {
        copy_all(&source, &copy).succeeds();
        for (at, name) in names.iter().enumerate() {
            let insert = |id| copy.try_query(&format!("INSERT INTO child{at} VALUES ({id})")).is_ok();
            assert_eq!([insert(1), insert(2)], [true, false], "{name}");
            assert!(copy.try_query(&format!("DELETE FROM {name}")).is_err(), "{name}");
        }
    }
}

on_engines!([mariadb, mysql]: a_table_that_is_not_rebuilt_still_guards_its_parent);

fn a_table_that_is_not_rebuilt_still_guards_its_parent(engine: Engine) {
    let parent = "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3);";
    let children = "CREATE TABLE holds (id int, FOREIGN KEY (id) REFERENCES parent (id));
        CREATE TABLE follows (id int, CONSTRAINT up FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
        INSERT INTO holds VALUES (1); INSERT INTO follows VALUES (2)";
    let source = Db::with(engine, parent);
    for mode in ["replace", "truncate", "merge", "shrink"] {
        let db = Db::with(engine, &format!("{parent} {children}"));
        let schema = db.schema();
        match mode {
            "shrink" => offcut("shrink")
                .db(&db)
                .config("filters: [{table: parent, where: id < 3}]\nwhole: [holds, follows]")
                .args(["--yes"]),
            _ => copy_all(&source, &db).args(["--if-exists", mode]),
        }
        .succeeds();
        assert_eq!(db.schema(), schema, "{mode}");
        assert!(db.try_query("DELETE FROM parent WHERE id = 1").is_err(), "{mode}");
        db.execute("DELETE FROM parent WHERE id = 2");
        assert_eq!(db.count("follows"), 0, "{mode}");
        let insert = |id| db.try_query(&format!("INSERT INTO holds VALUES ({id})")).is_ok();
        assert_eq!([insert(1), insert(2)], [true, false], "{mode}");
    }
}
