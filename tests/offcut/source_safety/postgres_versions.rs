//! What only a recent PostgreSQL has. `OFFCUT_PG18_BIN` names the directory of version 18 or later.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use crate::support::{Db, Engine, Offcut, Server, offcut, skip};

static PROGRAM_DIRECTORY: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os("OFFCUT_PG18_BIN").map(PathBuf::from));

/// A database on the recent server. Without one, the test is reported as skipped.
pub fn create_recent_db(sql: &str) -> Option<Db> {
    static SERVER: LazyLock<Option<Arc<Server>>> =
        LazyLock::new(|| Some(Server::custom(Engine::Postgres).with_programs_in(PROGRAM_DIRECTORY.as_ref()?).start()));
    let Some(server) = &*SERVER else {
        skip("OFFCUT_PG18_BIN names no directory with PostgreSQL 18 or later");
        return None;
    };
    let db = Db::on(server);
    db.execute(sql);
    Some(db)
}

/// A run from a [recent](create_recent_db) database.
pub fn build_recent_run(source: &Db) -> Offcut {
    offcut("run").from(source).env("OFFCUT_PG_DUMP", PROGRAM_DIRECTORY.as_ref().unwrap().join("pg_dump"))
}

#[test]
fn an_infinite_interval_arrives_or_the_run_fails() {
    for (type_name, value) in [("interval", "infinity"), ("interval[]", "{-infinity}")] {
        let sql =
            format!("CREATE TABLE t (id int PRIMARY KEY, duration {type_name}); INSERT INTO t VALUES (1, '{value}')");
        let Some(source) = create_recent_db(&sql) else { return };
        for copy in [Db::on(source.server()), Db::new(Engine::Postgres)] {
            let run = build_recent_run(&source).to(&copy).args(["--size", "100%"]);
            if copy.try_query("SELECT 'infinity'::interval").is_ok() {
                run.succeeds();
                assert_eq!(copy.value("SELECT duration FROM t"), value);
            } else {
                run.exits(1).says("invalid input syntax for type interval");
                assert!(copy.tables().is_empty());
            }
        }
    }
}

#[test]
fn a_partition_that_is_pending_detach_is_refused() {
    let Some(source) = create_recent_db(
        "CREATE TABLE event (id int) PARTITION BY RANGE (id); CREATE TABLE note (id int);
         CREATE TABLE event1 PARTITION OF event FOR VALUES FROM (0) TO (10);
         CREATE TABLE event2 PARTITION OF event FOR VALUES FROM (10) TO (20);
         INSERT INTO event VALUES (1), (2), (11), (12)",
    ) else {
        return;
    };
    let reader = Db::lasting(Engine::Postgres, Some(source.server().clone()), "".as_ref(), &source.name);
    reader.execute("BEGIN; SELECT FROM event");
    source.execute("SET statement_timeout = '1s'");
    source.try_query("ALTER TABLE event DETACH PARTITION event1 CONCURRENTLY").unwrap_err();
    reader.disconnect();
    source.disconnect();

    let refusal = "the partition public.event1 is pending detach";
    let copy = Db::on(source.server());
    build_recent_run(&source).to(&copy).args(["--size", "100%"]).exits(1).says(refusal).says("FINALIZE");
    offcut("shrink").db(&source).args(["--table", "event", "--where", "id = 11", "--yes"]).exits(1).says(refusal);
    assert_eq!([source.count("event1"), source.count("event2")], [2, 2]);
    build_recent_run(&source).args(["--to", "-", "--empty", "event"]).succeeds();

    source.execute("ALTER TABLE event DETACH PARTITION event1 FINALIZE");
    build_recent_run(&source).to(&copy).args(["--size", "100%"]).succeeds();
    assert_eq!([copy.count("event1"), copy.count("event")], [2, 2]);
}

pub const RATES: &str = "
    CREATE TABLE rate (id int4range, valid daterange, PRIMARY KEY (id, valid WITHOUT OVERLAPS));
    CREATE TABLE bill (id int PRIMARY KEY, rate_id int4range, valid daterange);
    INSERT INTO rate VALUES ('[1,2)', '[2020-01-01,2021-01-01)'), ('[1,2)', '[2021-01-01,2022-01-01)');
    INSERT INTO bill VALUES (1, '[1,2)', '[2020-06-01,2020-07-01)'), (2, '[1,2)', '[2021-06-01,2021-07-01)'),
        (3, '[1,2)', '[2020-12-01,2021-02-01)'), (4, NULL, '[2020-06-01,2020-07-01)');";
pub const TEMPORAL_KEY: &str = "ALTER TABLE bill ADD FOREIGN KEY (rate_id, PERIOD valid) REFERENCES rate";

#[test]
fn verify_finds_a_period_that_is_not_covered() {
    let sql = format!("{RATES} DELETE FROM rate WHERE lower(valid) < '2021-01-01'; {TEMPORAL_KEY} NOT VALID");
    let Some(db) = create_recent_db(&sql) else { return };
    assert_eq!(offcut("verify").db(&db).json().exits(1).report()["links"][0]["orphans"], 2);
}
