//! Masking, end to end.

mod constraints;
mod defaults;
mod leaks;
mod links;
mod refusals;
mod values;

use std::fmt::Write;

use crate::support::*;

/// A config that keeps every row, with these rules, one on each line.
fn masking(rules: &str) -> String {
    let rules = rules.lines().fold(String::new(), |all, rule| all + &format!("  - {{{}}}\n", rule.trim()));
    format!("size: 100%\nsecret: pepper\nmasks:\n{rules}")
}

/// A copy made with the config, whose links all hold.
#[track_caller]
fn copied(source: &Db, config: &str) -> Db {
    let copy = Db::new(source.engine);
    offcut("run").from(source).to(&copy).config(config).succeeds();
    offcut("verify").db(&copy).config(config).finds_no_orphans();
    copy
}

/// `INSERT INTO table VALUES (row(1)), ... (row(count));`
fn insert(table: &str, count: u32, row: impl Fn(u32) -> String) -> String {
    let mut sql = format!("INSERT INTO {table} VALUES ");
    (1..=count).for_each(|n| write!(sql, "({}){}", row(n), if n < count { ',' } else { ';' }).unwrap());
    sql
}

/// The type of a text column that ignores letter case. On PostgreSQL the statement must start with [`prelude`].
fn caseless(engine: Engine) -> &'static str {
    match engine {
        Engine::Postgres => "citext",
        Engine::Sqlite => "varchar(60) COLLATE NOCASE",
        _ => "varchar(60) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci",
    }
}

fn prelude(engine: Engine) -> &'static str {
    if engine == Engine::Postgres { "CREATE EXTENSION citext;" } else { "" }
}
