//! Schemas and values that few databases have.

use std::process::Stdio;

use super::{CUSTOMERS, assert_first_customer, empty, eventually, everything, first_customer, sleepers, with};
use crate::support::{Db, Engine, Offcut, Outcome, assert_same_rows, assert_same_schema, offcut, skip};

/// Runs into a database and a dump, loads the dump, and has `check` look at both.
fn both_ways(run: Offcut, check: impl Fn(&Db)) -> Outcome {
    let (copy, loaded) = (empty(), empty());
    let outcome = run.to(&copy).args(["--to", "dump.sql"]).succeeds();
    loaded.load(std::fs::read(outcome.folder.path().join("dump.sql")).unwrap());
    [copy, loaded].iter().for_each(check);
    outcome
}

fn assert_comes_through(source: &Db) {
    both_ways(everything(source), |copy| {
        assert_same_schema(copy, source);
        assert_same_rows(copy, source);
    });
}

fn version(db: &Db) -> u32 {
    db.value("SELECT current_setting('server_version_num')::int / 10000").parse().unwrap()
}

#[test]
fn postgres_copies_rare_kinds_of_table() {
    let source = with(
        "CREATE UNLOGGED TABLE cache (id int PRIMARY KEY); CREATE TABLE nothing ();
         CREATE TYPE pair AS (a int, b text); CREATE TABLE typed OF pair (PRIMARY KEY (a));
         CREATE DOMAIN small AS int; CREATE TABLE old (n small, many small[], cache_id int);
         INSERT INTO cache VALUES (1); INSERT INTO nothing DEFAULT VALUES; INSERT INTO typed VALUES (1, 'x');
         INSERT INTO old VALUES (9, NULL, 2), (NULL, NULL, NULL); ALTER TABLE old DROP many;
         ALTER DOMAIN small ADD CHECK (VALUE < 5) NOT VALID; COMMENT ON CONSTRAINT small_check ON DOMAIN small IS 'new';
         CREATE TABLE guarded (id int); INSERT INTO guarded VALUES (1);
         ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON guarded USING (id IN (SELECT id FROM cache))",
    );
    if version(&source) >= 18 {
        source.execute(
            "ALTER TABLE old ADD twice int GENERATED ALWAYS AS (cache_id * 2) VIRTUAL, ADD NOT NULL cache_id NOT VALID,
                 ADD FOREIGN KEY (cache_id) REFERENCES typed NOT ENFORCED",
        );
    }
    both_ways(everything(&source).args(["--visible-rows-only"]), |copy| {
        assert_same_schema(copy, &source);
        assert_same_rows(copy, &source);
    });
}

#[test]
fn postgres_follows_a_temporal_key() {
    let source = empty();
    if version(&source) < 18 {
        return;
    }
    source.execute(
        "CREATE TABLE rate (id int4range, during daterange, PRIMARY KEY (id, during WITHOUT OVERLAPS));
         CREATE TABLE stay (n int PRIMARY KEY, id int4range, during daterange, FOREIGN KEY (id, PERIOD during) REFERENCES rate);
         INSERT INTO rate VALUES ('[1,2)', '[2020-01-01,2020-06-01)'), ('[1,2)', '[2020-06-01,)'), ('[2,3)', '(,)');
         INSERT INTO stay VALUES (1, '[1,2)', '[2020-05-01,2020-07-01)'), (2, '[2,3)', '[2020-05-01,2020-07-01)')",
    );
    both_ways(offcut("run").from(&source).args(["--table", "stay", "--where", "n = 1"]), |copy| {
        assert_same_schema(copy, &source);
        assert_eq!((copy.count("stay"), copy.count("rate")), (1, 2));
    });
}

#[test]
fn postgres_names_and_values_are_never_commands_to_psql() {
    let source = with(
        r#"CREATE TABLE "a
\echo injected
;" ("b
\.
:USER" text DEFAULT '
\echo injected');
        COMMENT ON TABLE "a
\echo injected
;" IS '\'';\echo injected';
        INSERT INTO "a
\echo injected
;" VALUES ('\.'), (E'\n\\.\n\\echo injected\n'), (DEFAULT)"#,
    );
    source.execute(&format!("ALTER DATABASE {} SET standard_conforming_strings = off", source.name));
    let (dump, copy) = (everything(&source).args(["--to", "-"]).succeeds().stdout, empty());
    // The second load fails, and must stop there.
    for succeeds in [true, false] {
        let mut psql = copy.client_command("offcut_owner", dump.as_bytes());
        let output = psql.arg("--set=ON_ERROR_STOP=0").output().unwrap();
        assert_eq!(output.status.success(), succeeds, "{}", String::from_utf8_lossy(&output.stderr));
        assert!(!String::from_utf8_lossy(&output.stdout).contains("injected"));
        assert_same_rows(&copy, &source);
    }
}

#[test]
fn postgres_orphans_behind_a_valid_key_do_not_break_a_load() {
    let source = with(&format!(
        "{CUSTOMERS}; CREATE TABLE visit (customer_id int REFERENCES customer) PARTITION BY LIST (customer_id);
         CREATE TABLE visit_0 PARTITION OF visit DEFAULT; INSERT INTO visit VALUES (2)"
    ));
    source.execute_as_superuser("SET session_replication_role = replica; DELETE FROM customer WHERE id = 2");
    let check = |copy: &Db| {
        assert_same_rows(copy, &source);
        let keys = "SELECT conrelid::regclass::text, convalidated FROM pg_constraint WHERE contype = 'f' ORDER BY 1";
        assert_eq!(copy.lines(keys), ["purchase|f", "visit_0|f"]);
    };
    both_ways(everything(&source), check);
}

#[test]
fn postgres_reads_foreign_tables_and_never_writes_through_them() {
    let far = with(
        "CREATE TABLE visits (customer_id int, day int); INSERT INTO visits VALUES (1, 1), (1, 1), (2, 1), (1, 2);
         CREATE TABLE events (customer_id int, day int); INSERT INTO events VALUES (1, 1), (2, 2)",
    );
    let foreign = format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{}', dbname '{}');
         CREATE USER MAPPING FOR postgres SERVER far OPTIONS (user 'postgres');
         CREATE FOREIGN TABLE visit (customer_id int, at int OPTIONS (column_name 'day') DEFAULT 1) SERVER far OPTIONS (table_name 'visits');
         COMMENT ON FOREIGN TABLE visit IS 'far away'; CREATE VIEW visitors AS SELECT customer_id FROM visit;
         CREATE TABLE event (customer_id int, day int) PARTITION BY RANGE (day);
         CREATE TABLE recent PARTITION OF event FOR VALUES FROM (5) TO (9); INSERT INTO event VALUES (1, 5), (2, 5);
         CREATE FOREIGN TABLE archive PARTITION OF event FOR VALUES FROM (0) TO (5) SERVER far OPTIONS (table_name 'events')",
        far.server().port,
        far.name
    );
    let (source, taken, before) = (with(CUSTOMERS), empty(), far.contents());
    [&source, &taken].iter().for_each(|db| db.execute_as_superuser(&foreign));
    let links = "links: [{child: visit, columns: customer_id, parent: customer}, {child: event, columns: customer_id, parent: customer}]";
    let run = || first_customer(&source.superuser_url()).config(links);
    let check = |copy: &Db| {
        let rows = copy.query_as_superuser("SELECT FROM visit WHERE customer_id = 1 UNION ALL SELECT FROM event");
        assert_eq!((rows.len(), copy.query_as_superuser("SELECT FROM visitors").len()), (5, 3));
        assert_eq!(copy.count("pg_foreign_table"), 0);
    };
    both_ways(run(), check).says("foreign table public.visit becomes an ordinary table");
    let one = offcut("plan").args([
        "--from",
        &source.superuser_url(),
        "--table",
        "visit",
        "--where",
        "at = 1",
        "--rows",
        "2",
    ]);
    assert_eq!(one.json().succeeds().counts()["public.visit"], 2);
    let into_taken = |mode| run().args(["--to", &taken.superuser_url(), "--if-exists", mode]);
    for mode in ["truncate", "merge"] {
        into_taken(mode).exits(2).says("is a foreign table at the destination");
    }
    into_taken("replace").succeeds();
    check(&taken);
    assert_eq!(far.contents(), before);
}

#[test]
fn postgres_reads_a_table_without_row_addresses_by_key() {
    let source = with(CUSTOMERS);
    source.execute_as_superuser(
        "CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
         CREATE TABLE line (purchase_id int REFERENCES purchase, code text, PRIMARY KEY (purchase_id, code)) USING other;
         INSERT INTO line SELECT 1 + i % 3, i FROM generate_series(1, 3000) i",
    );
    let dump =
        offcut("run").from(&source).args(["--table", "line", "--where", "code = '30'", "--to", "-"]).succeeds().stdout;
    assert!(dump.contains("(\"purchase_id\", \"code\") FROM stdin;\n1\t30\n\\."), "{dump}");
}

#[test]
fn postgres_brings_the_users_rows_of_an_extensions_table() {
    let extension = "CREATE EXTENSION citext; CREATE TABLE units (name text PRIMARY KEY, standard bool);
        ALTER EXTENSION citext ADD TABLE units; GRANT ALL ON units TO PUBLIC;
        UPDATE pg_extension SET extconfig = ARRAY['units'::regclass], extcondition = '{WHERE NOT standard}' WHERE extname = 'citext'";
    let (source, copy) = (with(CUSTOMERS), empty());
    [&source, &copy].iter().for_each(|db| db.execute_as_superuser(extension));
    source.execute("INSERT INTO units VALUES ('metre', true), ('it''s \"ours\"', false)");
    first_customer(&source.url()).to(&copy).succeeds();
    assert_eq!(copy.lines("SELECT name FROM units"), ["it's \"ours\""]);
}

#[test]
fn postgres_keeps_the_bytes_of_other_encodings() {
    for encoding in ["SQL_ASCII", "LATIN1"] {
        let [source, copy, loaded] = [(); 3].map(|()| Db::absent(Engine::Postgres));
        for db in [&source, &loaded] {
            let options =
                format!("OWNER offcut_owner TEMPLATE template0 ENCODING '{encoding}' LC_COLLATE 'C' LC_CTYPE 'C'");
            db.server().execute(&format!("CREATE DATABASE {} {options}", db.name));
        }
        source.execute(
            r"CREATE TABLE word (word text PRIMARY KEY); CREATE TABLE café (word text REFERENCES word, n int);
              INSERT INTO word VALUES (E'caf\xe9'), ('tea'); INSERT INTO café SELECT word, length(word) FROM word",
        );
        let run = offcut("run").from(&source).args(["--table", "café", "--where", "n = 4", "--to", "dump.sql"]);
        let outcome = run.to(&copy).succeeds();
        loaded.load(std::fs::read(outcome.folder.path().join("dump.sql")).unwrap());
        for db in [&copy, &loaded] {
            let bytes =
                format!("SELECT encode(convert_to(word, '{encoding}'), 'hex') FROM word JOIN café USING (word)");
            assert_eq!(db.value(&bytes), "636166e9", "{encoding}");
        }
    }
}

#[test]
fn postgres_needs_no_right_to_what_it_does_not_read() {
    let source = with(&format!(
        "{CUSTOMERS}; CREATE TABLE secret (id int); CREATE TABLE junk (id int);
         CREATE VIEW over_junk AS SELECT * FROM junk; CREATE VIEW further AS SELECT * FROM over_junk;
         GRANT SELECT ON customer, purchase TO offcut_reader"
    ));
    let outcome = both_ways(first_customer(&source.url_for("offcut_reader")).args(["--drop", "junk"]), |copy| {
        assert_first_customer(copy);
        assert_eq!(
            copy.tables().into_keys().collect::<Vec<_>>(),
            ["public.customer", "public.purchase", "public.secret"]
        );
        assert_eq!(copy.value("SELECT nextval('purchase_id_seq')"), "3");
    });
    outcome.says("view public.further is left out").says("may not read some sequences");
}

#[test]
fn postgres_survives_a_kill_at_any_stage() {
    // Each place sleeps only at a destination that is told to.
    let source = with(&format!(
        "CREATE FUNCTION nap(stage text) RETURNS int IMMUTABLE LANGUAGE sql
             AS $$SELECT length(pg_sleep(CASE current_setting('test.nap', true) WHEN stage THEN 600 ELSE 0 END)::text)$$;
         {CUSTOMERS}; ALTER TABLE customer ADD g int GENERATED ALWAYS AS (nap('rows') + id) STORED;
         CREATE INDEX ON purchase ((nap('index') + id)); CREATE MATERIALIZED VIEW last AS SELECT nap('finish')"
    ));
    let copy = empty();
    for (stage, mode) in
        [("rows", "fail"), ("index", "fail"), ("finish", "fail"), ("finish", "truncate"), ("rows", "replace")]
    {
        if mode == "truncate" {
            first_customer(&source.url()).to(&copy).succeeds().says("cleaning up");
        }
        let napping = format!("{}?options=-ctest.nap%3D{stage}", copy.url());
        let mut run = everything(&source).args(["--to", &napping, "--if-exists", mode]);
        let mut running = run.command.stderr(Stdio::null()).spawn().unwrap();
        eventually("it reached the stage", || sleepers(&copy) > 0);
        running.kill().and_then(|()| running.wait()).unwrap();
        copy.execute_as_superuser("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'");
        eventually("the server noticed", || sleepers(&copy) == 0);
        match mode {
            "fail" => assert_eq!(copy.value("SELECT to_regclass('customer'), to_regclass('purchase')"), "NULL|NULL"),
            _ => assert_first_customer(&copy),
        }
    }
    assert_same_schema(&copy, &source);
}

#[test]
fn postgres_copies_a_schema_written_for_another_search_path() {
    assert_comes_through(&with(
        "CREATE SCHEMA \"Odd one\"; CREATE TABLE \"Odd one\".lookup (id int PRIMARY KEY); INSERT INTO \"Odd one\".lookup VALUES (1);
         CREATE TABLE item (id int, kind regclass); INSERT INTO item VALUES (1, '\"Odd one\".lookup');
         CREATE VIEW grouped AS SELECT l.* FROM \"Odd one\".lookup l GROUP BY id;
         CREATE STATISTICS s ON id, kind FROM item",
    ));
}

#[test]
fn postgres_follows_composite_values_with_null_fields() {
    let source = with(
        "CREATE TYPE pair AS (a int, b text); CREATE TABLE parent (k pair PRIMARY KEY);
         CREATE TABLE child (id int PRIMARY KEY, k pair REFERENCES parent);
         INSERT INTO parent VALUES ('(1,)'), ('(,)'), ('(2,b)');
         INSERT INTO child VALUES (1, '(1,)'), (2, '(,)'), (3, NULL), (4, '(2,b)')",
    );
    both_ways(offcut("run").from(&source).args(["--table", "child", "--where", "id < 4"]), |copy| {
        assert_eq!(copy.lines("SELECT k FROM parent ORDER BY 1"), ["(1,)", "(,)"]);
    });
    both_ways(offcut("run").from(&source).args(["--filter", "parent=(k).a = 2"]), |copy| {
        assert_eq!(copy.lines("SELECT id FROM child ORDER BY 1"), ["3", "4"]);
    });
}

#[test]
fn postgres_checks_that_read_other_tables_wait_for_all_rows() {
    // Each table's check needs the other's rows, so no order of loading would do.
    let source = with(&format!(
        "{CUSTOMERS};
         CREATE FUNCTION known(int) RETURNS bool LANGUAGE sql AS 'SELECT $1 IN (SELECT id FROM customer)';
         CREATE FUNCTION buys(int) RETURNS bool LANGUAGE sql AS 'SELECT $1 IN (SELECT customer_id FROM purchase)';
         ALTER TABLE purchase ADD CONSTRAINT known CHECK (known(customer_id)); ALTER TABLE customer ADD CHECK (buys(id));
         CREATE FUNCTION named(customer) RETURNS bool LANGUAGE sql AS 'SELECT $1.name IS NOT NULL';
         ALTER TABLE customer ADD CHECK (named(customer));
         COMMENT ON CONSTRAINT known ON purchase IS 'looks it up'"
    ));
    let is_right = |copy: &Db| {
        assert_first_customer(copy);
        assert_same_schema(copy, &source);
    };
    both_ways(first_customer(&source.url()), is_right);
    let copy = empty();
    for mode in ["fail", "replace", "truncate"] {
        first_customer(&source.url()).to(&copy).args(["--if-exists", mode]).succeeds();
        is_right(&copy);
    }
    everything(&source).to(&copy).args(["--if-exists", "replace"]).succeeds();
    offcut("shrink").db(&copy).args(["--table", "customer", "--where", "id = 1", "--yes"]).succeeds();
    is_right(&copy);
}

#[test]
fn postgres_refuses_a_subset_that_breaks_a_check_on_other_tables() {
    let source = with(
        "CREATE TABLE plan (id int); INSERT INTO plan VALUES (1);
         CREATE FUNCTION known(int) RETURNS bool LANGUAGE sql AS 'SELECT $1 IN (SELECT id FROM plan)';
         CREATE TABLE seat (plan int CHECK (known(plan))); INSERT INTO seat VALUES (1)",
    );
    let copy = empty();
    let run = || offcut("run").from(&source).to(&copy).config("{empty: [plan], if_exists: replace}");
    run().exits(1).says("seat_plan_check of public.seat holds in the source, and not in the subset");
    assert!(copy.counts().is_empty());
    run().args(["--no-constraints"]).succeeds().says("was not validated");
    source.execute("DELETE FROM plan");
    run().succeeds().says("was not validated");
}

#[test]
fn postgres_keeps_rows_that_have_outlived_a_check_on_the_clock() {
    let source = with(
        "CREATE TABLE token (expires timestamptz CHECK (expires > now()), made date CHECK (made <= CURRENT_DATE));
         INSERT INTO token VALUES (now() + '1 microsecond', '2020-01-01')",
    );
    let outcome = both_ways(everything(&source), |copy| {
        assert_same_rows(copy, &source);
        let checks = "SELECT conname FROM pg_constraint WHERE conrelid = 'token'::regclass AND convalidated";
        assert_eq!(copy.lines(checks), ["token_made_check"]);
    });
    outcome.says("constraint token_expires_check of public.token was not validated");
}

#[test]
fn postgres_leaves_a_view_unpopulated_if_its_query_fails_on_the_subset() {
    let source = with(&format!(
        "{CUSTOMERS};
         CREATE MATERIALIZED VIEW ratio AS SELECT 1 / count(*) AS n FROM customer WHERE id = 2;
         CREATE MATERIALIZED VIEW above AS TABLE ratio; CREATE MATERIALIZED VIEW fine AS TABLE customer"
    ));
    let outcome = both_ways(first_customer(&source.url()), |copy| {
        assert_first_customer(copy);
        assert_eq!(copy.lines("SELECT matviewname FROM pg_matviews WHERE ispopulated"), ["fine"]);
    });
    outcome.says("is left unpopulated: division by zero");
}

#[test]
fn postgres_names_an_extensions_rows_or_leaves_them_out() {
    let source = with("CREATE TABLE note (id int PRIMARY KEY)");
    source.execute_as_superuser(
        "CREATE EXTENSION tsm_system_rows; CREATE TABLE job (command text); INSERT INTO job VALUES ('a secret');
         GRANT SELECT ON job TO PUBLIC; ALTER EXTENSION tsm_system_rows ADD TABLE job;
         UPDATE pg_extension SET extconfig = ARRAY['job'::regclass::oid], extcondition = ARRAY['']
             WHERE extname = 'tsm_system_rows'",
    );
    let dump = |config: &str| everything(&source).config(config).args(["--to", "-"]).succeeds();
    assert!(dump("{}").says("public.job, which belongs to an extension, are all copied").stdout.contains("a secret"));
    let strict = "{unmasked: refuse, masks: [{column: id, with: keep}]}";
    assert!(!dump(strict).says("public.job, which belongs to an extension, are left out").stdout.contains("a secret"));
}

#[test]
fn postgres_sizes_past_no_unreadable_table_that_a_filter_must_cross() {
    let source = with("CREATE TABLE tenant (id int PRIMARY KEY); INSERT INTO tenant VALUES (1), (2)");
    source.execute_as_superuser(
        "CREATE TABLE vault (id int PRIMARY KEY, tenant_id int NOT NULL REFERENCES tenant);
         CREATE TABLE item (id int PRIMARY KEY, vault_id int REFERENCES vault); GRANT SELECT ON item TO PUBLIC;
         INSERT INTO vault VALUES (1, 1), (2, 2); INSERT INTO item VALUES (1, 1), (2, 2)",
    );
    let run = offcut("run").args(["--from", &source.url(), "--size", "90%", "--filter", "tenant=id = 1", "--to", "-"]);
    run.exits(1).says("may not read public.vault");
}

#[test]
fn postgres_sizes_around_a_table_that_the_login_may_not_read() {
    let source = with(CUSTOMERS);
    source.execute_as_superuser("CREATE TABLE vault (email text); INSERT INTO vault VALUES ('a@b.example')");
    let (note, copy) = ("public.vault is left empty", empty());
    offcut("run").args(["--from", &source.url(), "--size", "50%"]).to(&copy).succeeds().says(note);
    assert_eq!(copy.count("vault"), 0);
    offcut("init").args(["--from", &source.url()]).succeeds().says(note);
    offcut("shrink").db(&source).args(["--size", "50%", "--yes"]).exits(1);
    assert_eq!(source.query_as_superuser("TABLE vault").len(), 1);
}

#[test]
fn postgres_indexes_and_columns_may_call_functions_that_rely_on_the_search_path() {
    let source = with(&format!(
        "{CUSTOMERS};
         CREATE FUNCTION plain(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)';
         CREATE FUNCTION tidy(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT plain(trim($1))';
         CREATE TABLE tag (name text CHECK (tidy(name) <> ''), short text GENERATED ALWAYS AS (tidy(name)) STORED)
             PARTITION BY LIST (name);
         CREATE TABLE tag_a PARTITION OF tag FOR VALUES IN ('A'); INSERT INTO tag VALUES ('A')"
    ));
    // From version 17, the server itself builds indexes with no search path.
    if version(&source) < 17 {
        source.execute("CREATE INDEX ON customer (tidy(name)); CREATE INDEX ON tag (tidy(name))");
    }
    assert_comes_through(&source);
}

#[test]
fn postgres_gives_a_new_database_the_sources_locale_provider() {
    let (source, copy, version) = (Db::absent(Engine::Postgres), Db::absent(Engine::Postgres), version(&empty()));
    if version < 15 {
        return skip("a database has a locale provider only from PostgreSQL 15");
    }
    let options = "OWNER offcut_owner TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'sv'";
    source.server().execute(&format!("CREATE DATABASE {} {options}", source.name));
    source.execute("CREATE TABLE word (it text); INSERT INTO word VALUES ('ä'), ('Z'), ('a')");
    offcut("run").from(&source).to(&copy).args(["--size", "100%"]).succeeds();
    assert_eq!(copy.lines("SELECT it FROM word ORDER BY 1"), ["a", "Z", "ä"]);
}

#[test]
fn postgres_cuts_no_link_whose_domain_is_not_null() {
    let source = with(
        "CREATE DOMAIN firm AS int NOT NULL; CREATE DOMAIN boss AS firm;
         CREATE TABLE staff (id int PRIMARY KEY, boss boss REFERENCES staff); INSERT INTO staff VALUES (1, 1), (2, 1), (3, 1)",
    );
    let copy = empty();
    offcut("run").from(&source).to(&copy).config("{targets: {table: staff, where: id = 2}, cycles: break}").succeeds();
    assert_eq!(copy.lines("SELECT * FROM staff ORDER BY 1"), ["1|1", "2|1"]);
}
