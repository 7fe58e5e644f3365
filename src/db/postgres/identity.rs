//! Who a server is, by its own word: a name or an address proves nothing.

use super::wire::{Client, Record};
use crate::error::{Error, Result};

/// What a server says of itself and of the database that we are in.
#[derive(Debug, Clone)]
pub struct Identity {
    pub database: String,
    database_oid: u32,
    /// When the server started, to the microsecond, which tells it from any other.
    pub started: String,
    pub standby: bool,
    /// A pooler stands between, so the next transaction may run in another session.
    pub is_pooled: bool,
}

impl Identity {
    pub const SQL: &str = include_str!("sql/identity.sql");
    /// The slots that this database's subscriptions read from, then its own logical slots.
    pub const SLOTS_SQL: &str = include_str!("sql/slots.sql");

    pub fn new(record: &Record, client: &Client) -> Self {
        Self {
            database: record.text(0).into(),
            database_oid: record.number(1),
            started: record.text(2).into(),
            standby: record.flag(3),
            is_pooled: record.number::<i32>(4) != client.process,
        }
    }

    /// Refuses a destination that is this source, or is joined to it by replication. `ask_source` and `ask` run a
    /// query of one row at either end. `slots` is the destination's answer to [`SLOTS_SQL`](Self::SLOTS_SQL).
    pub fn refuse_as_destination(
        &self,
        other: &Self,
        slots: &[Record],
        ask_source: impl Fn(&str) -> Result<Vec<Record>>,
        mut ask: impl FnMut(&str) -> Result<Vec<Record>>,
    ) -> Result<()> {
        let refuse = |what: &str| {
            Err(Error::usage(format!("the destination {} is {what}", other.database))
                .with_hint("name another database; only `offcut shrink` changes a database in place"))
        };
        let is_namesake = self.database == other.database && self.database_oid == other.database_oid;
        if is_namesake && self.started == other.started {
            return refuse("the source itself");
        }
        if other.standby {
            return refuse("on a standby, which cannot be written");
        }
        if is_namesake && self.standby {
            let is_primary = match (system(&ask_source)?, system(&mut ask)?) {
                (Some(ours), Some(theirs)) => ours == theirs,
                // Unable to tell for sure, we let likeness be enough.
                _ => true,
            };
            if is_primary {
                return refuse("the primary of the source");
            }
        }
        let own = if slots.is_empty() { Vec::new() } else { ask_source(Self::SLOTS_SQL)? };
        let is_paired =
            |theirs: &&Record| own.iter().any(|ours| ours.text(1) == theirs.text(1) && ours.flag(0) != theirs.flag(0));
        match slots.iter().find(is_paired) {
            Some(slot) if slot.flag(0) => refuse(&format!("a logical replica of the source (slot {})", slot.text(1))),
            Some(slot) => refuse(&format!("replicated to the source (slot {})", slot.text(1))),
            None => Ok(()),
        }
    }
}

/// The number that a primary shares with its standbys, if this login may ask for it.
fn system(mut ask: impl FnMut(&str) -> Result<Vec<Record>>) -> Result<Option<String>> {
    let allowed = ask("SELECT WHERE pg_catalog.has_function_privilege('pg_catalog.pg_control_system()', 'EXECUTE')")?;
    if allowed.is_empty() {
        return Ok(None);
    }
    Ok(ask("SELECT system_identifier FROM pg_catalog.pg_control_system()")?.first().map(|row| row.text(0).to_owned()))
}
