//! Defaults and generated columns that depend on the session's time zone, and warnings that a destination hides.

use super::build_full_copy;
use super::mysql_values::get_restricted_server;
use crate::mysql::on_unusual_server;
use crate::support::{Db, Engine, offcut};

on_engines!([mariadb, mysql]:
    generated_columns_and_defaults_keep_their_time_zone,
    rows_of_several_time_zones_are_refused,
    a_destination_cannot_hide_that_it_changes_a_value,
);

const VISITS: &str = "
    CREATE TABLE visit (id int PRIMARY KEY, at timestamp(3) NOT NULL DEFAULT '2030-01-01 00:00:00',
        day date AS (DATE(at)) STORED, hour int AS (HOUR(at)) STORED, CONSTRAINT positive CHECK (id > 0));";
const READ_VISITS: &str = "SELECT id, UNIX_TIMESTAMP(at), day, hour FROM visit ORDER BY id";

/// The server's zone is UTC+2 in the summer of 2021, and otherwise UTC+1. Rows 3 and 4 lie in the hour that it repeats.
fn generated_columns_and_defaults_keep_their_time_zone(engine: Engine) {
    let instants = [1_610_000_000, 1_625_094_000, 1_635_640_200, 1_635_643_800];
    for writer_offsets in [["+01:00", "+02:00", "+02:00", "+01:00"], ["+00:00"; 4]] {
        let source = on_unusual_server(engine, &format!("SET time_zone = 'Repeating'; {VISITS}"));
        for (index, (instant, offset)) in instants.iter().zip(writer_offsets).enumerate() {
            source.execute(&format!(
                "SET time_zone = '{offset}'; INSERT INTO visit (id, at) VALUES ({index} + 1, FROM_UNIXTIME({instant}.25))"
            ));
        }
        let expected_rows = source.lines(READ_VISITS);
        let [direct_copy, loaded_copy] = [Db::new(engine), Db::new(engine)];
        loaded_copy.load(build_full_copy(&source).to(&direct_copy).args(["--to", "-"]).succeeds().stdout);
        build_full_copy(&source).to(&direct_copy).args(["--if-exists", "replace"]).succeeds();
        source.execute("INSERT INTO visit (id, at) VALUES (5, '2021-01-01 12:00:00')");
        offcut("shrink").db(&source).args(["--table", "visit", "--where", "id < 5", "--yes"]).succeeds();
        for (route, db) in [("dump", loaded_copy), ("direct", direct_copy), ("shrink", source)] {
            assert_eq!(db.lines(READ_VISITS), expected_rows, "{route}");
            db.execute("INSERT INTO visit (id) VALUES (9)");
            assert_eq!(db.value("SELECT UNIX_TIMESTAMP(at) FROM visit WHERE id = 9"), "1893452400.000", "{route}");
        }
    }
}

fn rows_of_several_time_zones_are_refused(engine: Engine) {
    let source = Db::with(
        engine,
        &format!(
            "{VISITS} INSERT INTO visit (id, at) VALUES (1, '2024-05-02 03:00:00');
             SET time_zone = '+09:00'; INSERT INTO visit (id, at) VALUES (2, '2024-05-02 03:00:00')"
        ),
    );
    let copy = Db::new(engine);
    build_full_copy(&source).to(&copy).exits(1).says("a generated column of visit would change");
    offcut("run").from(&source).to(&copy).args(["--filter", "visit=id = 1"]).succeeds();
    assert_eq!(copy.lines(READ_VISITS), source.lines(READ_VISITS)[..1]);
}

fn a_destination_cannot_hide_that_it_changes_a_value(engine: Engine) {
    let source = Db::with(
        engine,
        "CREATE TABLE t (id int PRIMARY KEY, amount decimal(10, 4), label varchar(10));
         INSERT INTO t VALUES (1, 1.2345, 'abcdefgh')",
    );
    for columns in ["amount decimal(10, 2), label varchar(10)", "amount decimal(10, 4), label varchar(3)"] {
        let copy = Db::on(&get_restricted_server(engine));
        copy.execute(&format!("CREATE TABLE t (id int PRIMARY KEY, {columns})"));
        build_full_copy(&source).to(&copy).args(["--if-exists", "truncate"]).exits(1).says("a value would be changed");
        assert_eq!(copy.count("t"), 0);
    }
}
