//! Detects sessions that wait for the readers' locks, with no privilege beyond SELECT.
//!
//! A statement that waits for an exclusive lock makes every later query on its table wait too. So a second connection
//! tries to open each table that the readers have locked, with a short timeout.

use std::sync::Arc;

use super::connect::Server;
use super::locks::{TableLocks, run_lock_statements};
use super::text::quote;
use super::wire::{Connection, is_refusal};
use crate::cancel::Cancel;
use crate::db::blocking::{LockProbe, LockWaiter};
use crate::error::Result;

/// The errors of a lock timeout, a deadlock and MySQL's statement timeout.
const BLOCKED_CODES: [&str; 3] = ["1205", "1213", "3024"];
const MARIADB_TIMEOUTS: &str = "SET lock_wait_timeout = 0";
/// MySQL's least `lock_wait_timeout` is a second, but its statement timeout also ends the wait for a lock.
const MYSQL_TIMEOUTS: &str = "SET lock_wait_timeout = 1, max_execution_time = 200";

pub struct MySqlLockProbe {
    server: Arc<Server>,
    locks: Arc<TableLocks>,
    /// The default database of the config's SQL.
    database: String,
    connection: Option<Connection>,
}

impl MySqlLockProbe {
    pub fn new(server: Arc<Server>, locks: Arc<TableLocks>, database: String) -> Self {
        Self { server, locks, database, connection: None }
    }

    fn connect(&self, stop: &Cancel) -> Result<Connection> {
        let mut connection = self.server.connect_until(stop)?;
        let timeouts = if self.server.facts().mariadb { MARIADB_TIMEOUTS } else { MYSQL_TIMEOUTS };
        connection.execute(format!(
            "{}; USE {}; SET SESSION TRANSACTION READ ONLY; {timeouts}",
            self.server.login_settings(),
            quote(&self.database)
        ))?;
        Ok(connection)
    }
}

impl LockProbe for MySqlLockProbe {
    fn find_waiter(&mut self, stop: &Cancel) -> Result<Option<LockWaiter>> {
        let statements = self.locks.list_held();
        if statements.is_empty() {
            return Ok(None);
        }
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect(stop)?,
        };
        let mut remaining = &statements[..];
        let waiter = loop {
            let Err((index, error)) = run_lock_statements(&mut connection, remaining) else { break None };
            let statement = &remaining[index];
            if error.code().is_some_and(|code| BLOCKED_CODES.contains(&code)) {
                let relation = Some(statement.relation.clone());
                break Some(LockWaiter { label: statement.label.clone(), relation, hint: None });
            } else if !is_refusal(&error) {
                return Err(error);
            }
            remaining = &remaining[index + 1..];
        };
        self.connection = Some(connection);
        Ok(waiter)
    }
}
