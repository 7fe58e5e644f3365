//! SQLite's writers, and the files beside its database.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::{BackgroundRun, count_restarts};
use crate::support::{Db, Engine, Offcut, entries, offcut};

const NOBODY: u32 = 65534;

fn create_source(journal_mode: &str, iteration_count: u64) -> Db {
    let sql = format!(
        "PRAGMA journal_mode = {journal_mode};
         CREATE TABLE customer (id INTEGER PRIMARY KEY, version int); INSERT INTO customer VALUES (1, 0), (2, 0);
         CREATE TABLE delay (iteration_count int, version int); INSERT INTO delay VALUES ({iteration_count}, 0)"
    );
    let source = Db::with(Engine::Sqlite, &sql);
    source.disconnect();
    source
}

/// A run whose read of `customer` takes as many iterations as the table `delay` says.
fn build_slow_run(source: &Db, copy: &Db) -> Offcut {
    let condition = "id = 1 AND (WITH RECURSIVE series (n) AS (
        SELECT iteration_count FROM delay UNION ALL SELECT n - 1 FROM series WHERE n > 0) SELECT count(*) FROM series)";
    offcut("run").from(source).to(copy).args(["--table", "customer", "--where", condition, "--whole", "delay"])
}

/// The first attempt would never end. Each write has the test client's busy timeout of five seconds.
#[test]
fn a_writer_never_fails_with_a_rollback_journal() {
    let source = create_source("DELETE", 1 << 60);
    let copy = Db::absent(Engine::Sqlite);
    let mut run = BackgroundRun::start(build_slow_run(&source, &copy).args(["--max-blocking-seconds", "1"]));
    run.wait_for_line("connect: done");
    while run.is_running() {
        source.execute(
            "BEGIN IMMEDIATE; UPDATE delay SET iteration_count = 3000000, version = version + 1;
             UPDATE customer SET version = version + 1; COMMIT",
        );
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let log = run.assert_exit_status(0);
    assert_eq!(count_restarts(&log), 1, "{log}");
    assert_eq!(copy.lines("SELECT id, version > 0 FROM customer JOIN delay USING (version)"), ["1|1"]);
}

#[test]
fn a_run_creates_no_file_beside_a_wal_database() {
    let source = create_source("WAL", 0);
    let directory = source.path().parent().unwrap().to_owned();
    let expected_entries = entries(&directory);
    assert_eq!(expected_entries.len(), 1);
    fs::set_permissions(&directory, Permissions::from_mode(0o777)).unwrap();
    fs::set_permissions(source.path(), Permissions::from_mode(0o644)).unwrap();
    // The other user may not be able to reach the binary where it is.
    let binary_directory = tempfile::tempdir().unwrap();
    let binary = binary_directory.path().join("offcut");
    fs::set_permissions(&binary_directory, Permissions::from_mode(0o755)).unwrap();
    fs::hard_link(env!("CARGO_BIN_EXE_offcut"), &binary)
        .or_else(|_| fs::copy(env!("CARGO_BIN_EXE_offcut"), &binary).map(drop))
        .unwrap();
    let own_uid = directory.metadata().unwrap().uid();
    for uid in [own_uid, if own_uid == 0 { NOBODY } else { own_uid }] {
        let mut command = Command::new(&binary);
        command.uid(uid).current_dir(&binary_directory).args(["run", "--from", &source.url(), "--to", "-"]);
        let dump = crate::support::succeed(command.args(["--table", "customer", "--where", "id = 1"]));
        assert!(dump.contains("(1,0)"), "{dump}");
        assert_eq!(entries(&directory), expected_entries);
    }
}

#[test]
fn an_application_may_open_a_wal_database_during_a_run() {
    for checkpoint in ["", "PRAGMA wal_checkpoint(TRUNCATE)"] {
        let source = create_source("WAL", 3_000_000);
        let copy = Db::absent(Engine::Sqlite);
        let mut run = BackgroundRun::start(build_slow_run(&source, &copy));
        run.wait_for_line("connect: done");
        source.execute(&format!(
            "BEGIN; UPDATE delay SET iteration_count = 0, version = 1; UPDATE customer SET version = 1; COMMIT; {checkpoint}"
        ));
        source.disconnect();
        let log = run.assert_exit_status(0);
        assert!(!checkpoint.is_empty() || count_restarts(&log) == 0, "{log}");
        let expected_row = format!("1|{}", count_restarts(&log));
        assert_eq!(copy.lines("SELECT id, version FROM customer JOIN delay USING (version)"), [expected_row], "{log}");
    }
}
