//! What only PostgreSQL has: much that hangs on a table, and many places for a row to live on.

use super::{ONE_CUSTOMER, shrink, state};
use crate::support::{Db, Engine, offcut, shop};

/// What a dump leaves out.
const DETAILS: &str = "
    SELECT conrelid::regclass, conname, confrelid::regclass, convalidated, obj_description(oid, 'pg_constraint')
    FROM pg_constraint WHERE oid > 16384 ORDER BY conrelid, conname;
    SELECT tgrelid::regclass, tgname, tgenabled FROM pg_trigger WHERE tgconstraint = 0 ORDER BY tgrelid, tgname;
    SELECT relname, relacl, relowner, relispopulated FROM pg_class WHERE relnamespace = 2200 ORDER BY 1;
    SELECT attname, attacl FROM pg_attribute WHERE attrelid = 'customer'::regclass ORDER BY 1";

#[test]
fn all_that_hangs_on_a_table_stays_as_it_was() {
    let db = Db::new(Engine::Postgres);
    db.load(include_str!("traps.postgres.sql"));
    let (schema, details) = (db.schema(), db.lines(DETAILS));
    let untouched = "SELECT pg_relation_filenode('thing')";
    let file = db.value(untouched);
    // `thing` must have no link, to remain unchanged.
    shrink(&db).args(ONE_CUSTOMER).args(["--no-infer-links"]).succeeds().says("subscribers to feed");
    assert_eq!(db.schema(), schema);
    assert_eq!(db.lines(DETAILS), details);
    assert_eq!(["customer", "purchase", "visit", "review"].map(|table| db.count(table)), [1, 2500, 2500, 3]);
    assert_eq!(db.lines("SELECT weight FROM hidden ORDER BY 1"), ["-1", "1"]);
    assert_eq!(db.value(untouched), file);
}

#[test]
fn no_byte_of_a_removed_row_is_left_and_the_space_is_given_back() {
    for is_superuser in [false, true] {
        let db = shop(Engine::Postgres);
        db.execute(
            "CREATE TABLE letter (id int PRIMARY KEY, customer_id int REFERENCES customer, body text, scan oid);
             CREATE INDEX ON letter (body);
             INSERT INTO letter SELECT g, g % 3 + 1, CASE g % 3 WHEN 0 THEN 'kept ' ELSE 'removed ' END || g
                 FROM generate_series(1, 9000) g;
             SELECT lo_from_bytea(1, 'removed'), lo_from_bytea(2, 'shared'), lo_from_bytea(3, 'unrelated');
             UPDATE letter SET scan = least(id, 2) WHERE id <= 3;
             CREATE MATERIALIZED VIEW bodies AS SELECT body FROM letter;
             CREATE TABLE session (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n serial,
                 token varchar(20) COLLATE \"C\" NOT NULL UNIQUE DEFAULT 'none');
             INSERT INTO session (token) SELECT 'removed ' || generate_series(1, 100);
             ANALYZE",
        );
        let (schema, size) =
            (db.schema(), || db.value("SELECT pg_total_relation_size('letter')").parse::<u64>().unwrap());
        let (before, url) = (size(), if is_superuser { db.superuser_url() } else { db.url() });
        let call = offcut("shrink").args(["--yes", "--db", &url, "--empty", "session", "--lock-timeout", "60"]);
        let outcome = call.args(ONE_CUSTOMER).json().succeeds();
        assert_eq!(outcome.report()["notes"], serde_json::json!([]));
        assert_eq!(db.schema(), schema);
        assert!(size() < before / 2);
        assert_eq!(db.lines("SELECT oid FROM pg_largeobject_metadata ORDER BY 1"), ["2", "3"]);
        assert_eq!(db.value("INSERT INTO session DEFAULT VALUES RETURNING *"), "101|101|none");
        assert_eq!(db.count("pg_stats s WHERE schemaname = 'public' AND s::text LIKE '%removed%'"), 0);
        let leaks = db.query_as_superuser(
            "CHECKPOINT;
             SELECT relname FROM pg_class WHERE (oid > 16384 OR relname = 'pg_largeobject') AND relkind IN ('r', 'i', 'm', 't')
                 AND position('removed' IN pg_read_binary_file(pg_relation_filepath(oid))) > 0",
        );
        assert_eq!(leaks, Vec::<Vec<Option<String>>>::new());
    }
}

#[test]
fn event_triggers_are_disabled_or_named() {
    let db = shop(Engine::Postgres);
    db.execute_as_superuser(
        "CREATE FUNCTION tell() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
             IF current_user = 'postgres' THEN RAISE 'an event trigger fired'; END IF;
         END $$;
         CREATE EVENT TRIGGER watch ON ddl_command_start EXECUTE FUNCTION tell()",
    );
    let schema = db.schema();
    shrink(&db).args(["--filter", "customer=id < 3"]).succeeds().says("may not disable event trigger watch");
    offcut("shrink").args(["--yes", "--db", &db.superuser_url()]).args(ONE_CUSTOMER).succeeds();
    assert_eq!((db.count("customer"), db.schema()), (1, schema));
}

#[test]
fn what_it_cannot_do_whole_is_refused() {
    let cases = [
        (
            "ALTER TABLE note ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
            "--visible-rows-only",
            "row-level security may hide rows of public.note",
        ),
        ("ALTER TABLE purchase OWNER TO postgres; GRANT ALL ON purchase TO PUBLIC", "--json", "does not own purchase"),
        ("CREATE TABLE memo () INHERITS (note); GRANT ALL ON memo TO PUBLIC", "--drop=note", "part of memo"),
        ("CREATE TABLE memo (old note); GRANT ALL ON memo TO PUBLIC", "--drop=note", "part of memo"),
        (
            "SET session_replication_role = replica; DELETE FROM country WHERE id = 1",
            "--whole=country",
            "marked valid without being checked",
        ),
    ];
    for (setup, flag, message) in cases {
        let db = shop(Engine::Postgres);
        db.execute_as_superuser(setup);
        let before = (db.schema(), db.count("purchase"));
        assert_ne!(shrink(&db).args(ONE_CUSTOMER).args([flag]).output().says(message).status, Some(0));
        assert_eq!((db.schema(), db.count("purchase")), before);
    }
}

#[test]
fn a_reader_is_waited_for_only_so_long() {
    let db = shop(Engine::Postgres);
    let (before, call) = (state(&db), shrink(&db));
    db.execute("BEGIN; SELECT * FROM purchase");
    call.args(ONE_CUSTOMER).args(["--lock-timeout", "1"]).exits(1).says("waiting for readers").says("--lock-timeout");
    db.execute("COMMIT");
    assert!(state(&db) == before);
}
