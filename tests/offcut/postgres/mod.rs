//! What only PostgreSQL has.

mod connecting;
mod in_between;
mod occupied;
mod unusual;

use std::time::{Duration, Instant};

use crate::support::{Db, Engine, Offcut, offcut};

const CUSTOMERS: &str = "
    CREATE TABLE customer (id serial PRIMARY KEY, name text);
    CREATE TABLE purchase (id serial PRIMARY KEY, customer_id int NOT NULL REFERENCES customer);
    INSERT INTO customer (name) VALUES ('Ada'), ('Ben');
    INSERT INTO purchase (customer_id) VALUES (1), (1), (2)";

fn with(sql: &str) -> Db {
    Db::with(Engine::Postgres, sql)
}

fn empty() -> Db {
    Db::new(Engine::Postgres)
}

/// A run that keeps the first of [`CUSTOMERS`].
fn first_customer(from: &str) -> Offcut {
    offcut("run").args(["--from", from, "--table", "customer", "--where", "id = 1"])
}

#[track_caller]
fn assert_first_customer(copy: &Db) {
    assert_eq!(
        copy.lines("SELECT name, p.id FROM customer c FULL JOIN purchase p ON c.id = customer_id ORDER BY 2"),
        ["Ada|1", "Ada|2"]
    );
}

/// A run that keeps every row.
fn everything(source: &Db) -> Offcut {
    offcut("run").from(source).args(["--size", "100%"])
}

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// How many sessions of the database are in `pg_sleep`.
fn sleepers(db: &Db) -> usize {
    db.query_as_superuser(
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'",
    )
    .len()
}
