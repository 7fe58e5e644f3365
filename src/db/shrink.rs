//! What an engine provides for cutting a database down in place.
//!
//! A table that changes is always written anew. Deleting rows would leave their bytes in pages and indexes on every
//! engine, and only a rewrite clears those, so a delete could only come on top of one.

use std::time::Duration;

use super::destination::{Blueprint, Destination};
use crate::error::{Error, Result};
use crate::report::duration;

/// A source as its own destination.
///
/// Opened for [`Purpose::Shrink`](super::Purpose), a source locks out all writers before it takes its snapshot, and
/// until it is dropped. It waits at most [`Context::lock_timeout`](crate::context::Context) for any lock.
pub trait InPlace {
    /// What the user types to confirm. It is known whatever the source was opened for.
    fn name(&self) -> String;

    /// Whether the tables that do not change must be written too, because the whole database is swapped.
    fn rewrites_everything(&self) -> bool {
        false
    }

    /// Refuses a shrink that cannot be done, or that would change more than the user named. It writes nothing, and is
    /// called before the user confirms as well as before [`replace`](Self::replace).
    fn validate(&self, _blueprint: &Blueprint, _changed: &[bool]) -> Result<()> {
        Ok(())
    }

    /// A destination that gives each `changed` table the rows that it is sent (none, if it is never started), and
    /// drops the blueprint's dropped tables, which are never `changed`.
    ///
    /// - `begin` and `table` only set rows aside, while the source is being read. The job may still stop after them.
    /// - By `finish` all rows are read. The source is read again only if `finish` returns orphans.
    /// - `commit` swaps all tables at once.
    ///
    /// No trigger, rule or ON DELETE action runs, and the schema stays as it is. Nothing of the old rows is left,
    /// even if the process dies just after the commit.
    fn replace<'a>(&'a self, blueprint: &'a Blueprint, changed: &'a [bool]) -> Result<Box<dyn Destination + 'a>>;
}

/// The error for a lock that was not had in time.
pub fn lock_timed_out(waited: Duration) -> Error {
    let waited = duration(waited.as_secs_f64());
    Error::failed(format!("another session is using the database, and held a lock for more than {waited}"))
        .with_hint("nothing was changed; stop the application and its open transactions, or raise --lock-timeout")
}
