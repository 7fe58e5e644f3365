//! A large schema loads within PostgreSQL's lock table, which the application shares.
//!
//! The destination's lock table here is a sixteenth of the default one, and the schemas are scaled to match.

use std::sync::Arc;

use serde_json::json;

use super::copy_all;
use crate::support::{Db, Engine, Server, assert_same_rows, assert_same_schema};

const LOCK_SLOTS: u64 = 400;

/// Records on how many objects the transaction that publishes holds a lock at its end.
const COUNT_LOCKS: &str = "SELECT lo_from_bytea(900001, count(DISTINCT (relation, classid, objid))::text::bytea) FROM pg_locks WHERE pid = pg_backend_pid()";

fn start_small_server() -> Arc<Server> {
    Server::custom(Engine::Postgres).set(&["max_locks_per_transaction=10", "max_connections=40"]).start()
}

/// Tables that each have a sequence, a TOAST table, a key, checks, triggers and comments.
fn create_source(table_count: u32) -> Db {
    let db = Db::with(
        Engine::Postgres,
        "CREATE TYPE mood AS ENUM ('good'); CREATE TABLE t0 (id int PRIMARY KEY); INSERT INTO t0 VALUES (1);
         CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
         CREATE VIEW ids AS SELECT id FROM t0",
    );
    for number in 1..table_count {
        let table = format!("\"T'{number}\"");
        db.execute(&format!(
            "CREATE TABLE {table} (id serial PRIMARY KEY, parent int REFERENCES t0, body text DEFAULT '' CHECK (body <> 'x'), mood mood);
             CREATE TRIGGER touch BEFORE UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION touch();
             COMMENT ON TRIGGER touch ON {table} IS 'why'; INSERT INTO {table} (parent) VALUES (1)"
        ));
    }
    db
}

fn take_lock_count(db: &Db) -> u64 {
    db.lines("SELECT convert_from(lo_get(900001), 'UTF8'); SELECT lo_unlink(900001)")[0].parse().unwrap()
}

#[test]
fn postgres_fresh_load_takes_one_lock_for_each_table() {
    let source = create_source(250);
    let copy = Db::on(&start_small_server());
    copy_all(&source, &copy).config(json!({"sql": {"after": [COUNT_LOCKS]}})).succeeds();
    let lock_count = take_lock_count(&copy);
    assert!((250..280).contains(&lock_count), "{lock_count}");
    assert_eq!(copy.value("INSERT INTO \"T'249\" DEFAULT VALUES RETURNING id"), "2");
    assert_eq!(
        [copy.count("pg_description WHERE description = 'why'"), copy.count("pg_namespace WHERE nspname ~ '^offcut'")],
        [249, 0]
    );

    // With more tables than fit, they are published in several transactions.
    source.execute("DO $$ BEGIN FOR i IN 1..60 LOOP EXECUTE format('CREATE TABLE extra%s ()', i); END LOOP; END $$");
    let second_copy = Db::on(copy.server());
    copy_all(&source, &second_copy).succeeds().says("they get their names in several");
    assert_eq!(second_copy.count("pg_tables WHERE schemaname = 'public' AND tablename !~ '^offcut'"), 310);
}

#[test]
fn postgres_replace_drops_the_old_tables_after_the_commit() {
    let source = create_source(24);
    let copy = Db::on(&start_small_server());
    copy_all(&source, &copy).succeeds();
    copy.execute("INSERT INTO t0 VALUES (2); CREATE VIEW mine AS SELECT id FROM t0");
    let replace =
        |hook: &str| copy_all(&source, &copy).config(json!({"if_exists": "replace", "sql": {"after": [hook]}}));
    super::assert_fails_without_change(replace("SELECT 1 / 0"), 1, &copy);
    replace(COUNT_LOCKS).succeeds();
    let lock_count = take_lock_count(&copy);
    // Dropping the tables in that transaction would take over 20 locks for each.
    assert!(lock_count < LOCK_SLOTS, "{lock_count}");
    assert_eq!(copy.lines("SELECT id FROM mine; DROP VIEW mine"), ["1"]);
    assert_same_schema(&copy, &source);
    assert_same_rows(&copy, &source);
}

#[test]
fn postgres_large_schema_that_needs_its_names_loads_in_many_transactions() {
    let source = create_source(100);
    source.execute(
        "CREATE FUNCTION has_parent(int) RETURNS bool LANGUAGE sql AS 'SELECT EXISTS (SELECT FROM public.t0 WHERE id = $1)';
         CREATE TABLE checked (parent int CHECK (has_parent(parent))); INSERT INTO checked VALUES (1)",
    );
    let copy = Db::on(&start_small_server());
    copy_all(&source, &copy).succeeds().says("its tables are visible while they are filled");
    assert_same_schema(&copy, &source);
    assert_same_rows(&copy, &source);
}
