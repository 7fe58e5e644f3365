//! A hook's effect is never missing from what is published.

use serde_json::json;

use super::{assert_fails_without_change, copy_all};
use crate::support::{Db, Engine, entries, offcut};

on_every_engine!(statements_after_vacuum_run, failed_statement_of_a_hook_fails_the_run);

const USERS: &str =
    "CREATE TABLE users (id int PRIMARY KEY, password varchar(20)); INSERT INTO users VALUES (1, 'hunter2')";

fn get_vacuum(engine: Engine) -> &'static str {
    if engine.is_mysql() { "OPTIMIZE TABLE users" } else { "/* first */ VACUUM" }
}

fn statements_after_vacuum_run(engine: Engine) {
    let source = Db::with(engine, USERS);
    let copy = Db::absent(engine);
    let hook = format!("{}; UPDATE users SET password = NULL", get_vacuum(engine));
    let outcome =
        copy_all(&source, &copy).args(["--to", "dump.sql"]).config(json!({"sql": {"after": [hook]}})).succeeds();
    assert_eq!(copy.lines("SELECT * FROM users"), ["1|NULL"]);
    if engine == Engine::Sqlite {
        let bytes = std::fs::read(copy.path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"));
    } else {
        let loaded = Db::new(engine);
        loaded.load(std::fs::read(outcome.folder.path().join("dump.sql")).unwrap());
        assert_eq!(loaded.lines("SELECT * FROM users"), ["1|NULL"]);
    }
}

fn failed_statement_of_a_hook_fails_the_run(engine: Engine) {
    let source = Db::with(engine, USERS);
    let copy = Db::new(engine);
    let hook = format!("{}; UPDATE users SET misspelled = NULL", get_vacuum(engine));
    let job = copy_all(&source, &copy).config(json!({"sql": {"after": [hook]}}));
    assert_fails_without_change(job, 1, &copy).says("sql.after[0]");
}

#[test]
fn postgres_failed_vacuum_fails_the_run() {
    let source = Db::with(Engine::Postgres, USERS);
    let copy = Db::new(Engine::Postgres);
    let run = |hook: &str| copy_all(&source, &copy).config(json!({"sql": {"after": ["SELECT 1", hook]}}));
    assert_fails_without_change(run("VACUUM (MISSPELLED)"), 1, &copy).says("sql.after[1]");
    run("VACUUM missing; UPDATE users SET password = NULL")
        .exits(1)
        .says("the rows are committed")
        .says("sql.after[1]");
    assert_eq!(copy.lines("SELECT * FROM users"), ["1|NULL"]);
}

#[test]
fn postgres_hook_cannot_skip_rows_because_of_a_policy() {
    let source = Db::with(
        Engine::Postgres,
        &format!("{USERS}; ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"),
    );
    let copy = Db::new(Engine::Postgres);
    let run = |hook: &str| {
        let config = json!({"size": "100%", "sql": {"after": [hook]}});
        offcut("run").args(["--from", &source.superuser_url()]).to(&copy).config(config)
    };
    assert_fails_without_change(run("UPDATE users SET password = NULL"), 1, &copy).says("NO FORCE ROW LEVEL SECURITY");
    run("ALTER TABLE users NO FORCE ROW LEVEL SECURITY; UPDATE users SET password = NULL").succeeds();
    assert_eq!(copy.lines("SELECT * FROM users"), ["1|NULL"]);
}

#[test]
fn directory_refuses_a_hook_that_changes_rows() {
    let source = Db::with(Engine::Sqlite, USERS);
    let run = |hook: &str| {
        offcut("run").from(&source).config(json!({"to": ["csv:rows"], "size": "100%", "sql": {"after": [hook]}}))
    };
    let outcome = run("update users set password = null").exits(2);
    outcome.says("this UPDATE cannot run on CSV");
    assert_eq!(entries(outcome.folder.path()), ["config.yaml"]);
    run("ANALYZE").succeeds();
}
