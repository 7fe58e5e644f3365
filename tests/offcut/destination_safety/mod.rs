//! A run changes only what the user named, and loses nothing at the destination.

mod access_control;
mod dropped_tables;
mod hooks;
mod lock_table;
mod merge;
mod other_databases;
mod renumber;
mod replication;
mod source_isolation;

use crate::support::{Db, Offcut, Outcome, offcut};

/// A run that copies every row.
fn copy_all(source: &Db, destination: &Db) -> Offcut {
    offcut("run").from(source).to(destination).args(["--size", "100%"])
}

/// Runs a job that must exit with `status` and leave `db` as it was.
#[track_caller]
fn assert_fails_without_change(job: Offcut, status: i32, db: &Db) -> Outcome {
    let before = (db.schema(), db.contents());
    db.disconnect();
    let outcome = job.exits(status);
    assert_eq!((db.schema(), db.contents()), before);
    outcome
}
