//! A rule that removes rows from a PostgreSQL table also applies to the tables that inherit from it.

use crate::support::{Db, Engine, offcut};

fn copy_with_config(config: &str) -> Vec<String> {
    let source = Db::with(
        Engine::Postgres,
        "CREATE TABLE log (id int, tenant int);
         CREATE TABLE log_2024 () INHERITS (log); CREATE TABLE log_2024_01 () INHERITS (log_2024);
         CREATE TABLE setting (id int); INSERT INTO setting VALUES (1);
         INSERT INTO log VALUES (1, 1), (2, 13); INSERT INTO log_2024 VALUES (3, 1), (4, 13);
         INSERT INTO log_2024_01 VALUES (5, 1), (6, 13)",
    );
    let copy = Db::new(Engine::Postgres);
    offcut("run").from(&source).to(&copy).config(config).succeeds();
    copy.lines("SELECT id FROM log ORDER BY id")
}

#[test]
fn filter_applies_to_inheriting_tables() {
    assert_eq!(copy_with_config("filters: [{table: log, where: tenant <> 13}]"), ["1", "3", "5"]);
}

#[test]
fn empty_applies_to_inheriting_tables_that_are_not_named() {
    assert!(copy_with_config("empty: [log]").is_empty());
    assert_eq!(copy_with_config("empty: [log]\nwhole: [log_2024_01]"), ["5", "6"]);
}
