//! Detects sessions that wait for the snapshot's connections, in `pg_locks`, which any login may read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::qualified;
use super::snapshot::{POOLER_WAIT, Snapshot};
use super::wire::{Client, Records};
use crate::cancel::Cancel;
use crate::context::Context;
use crate::db::blocking::{LockProbe, LockWaiter, note_unmonitored};
use crate::error::{Error, Result};

/// How long the probe borrows the snapshot's connections before it tries again to open its own.
const RECONNECT_INTERVAL: Duration = Duration::from_secs(10);

pub struct PgLockProbe {
    snapshot: Arc<Snapshot>,
    context: Arc<Context>,
    client: Option<Client>,
    next_connect_time: Instant,
    /// The server processes that held up the last waiter.
    blocker_pids: Vec<i32>,
}

impl PgLockProbe {
    pub fn new(snapshot: Arc<Snapshot>, context: Arc<Context>) -> Self {
        Self { snapshot, context, client: None, next_connect_time: Instant::now(), blocker_pids: Vec::new() }
    }

    /// Runs `sql` on the probe's own connection, which is closed after any error.
    fn query_own_connection(&mut self, sql: &str, stop: &Cancel) -> Result<Records> {
        let mut client = match self.client.take() {
            Some(client) => client,
            None => self.snapshot.settings.connect(Some(stop))?,
        };
        // The statements share one transaction, so a pooler sends them to one server.
        let sql = format!("SET LOCAL jit = off; {}{sql}", super::identity::Identity::SQL);
        let socket = client.socket.clone();
        let mut query = || client.query(&sql);
        let mut results = if self.snapshot.identity.is_pooled { socket.within(POOLER_WAIT, query) } else { query() }?;
        let rows = results.pop().unwrap_or_default();
        if results.concat().first().is_none_or(|identity| identity.text(2) != self.snapshot.identity.started) {
            return Err(Error::failed("it reached another server than the snapshot's"));
        }
        self.client = Some(client);
        Ok(rows)
    }

    /// Under a connection limit, borrows one of the snapshot's connections between two of its reads.
    fn query(&mut self, sql: &str, stop: &Cancel) -> Result<Records> {
        if Instant::now() >= self.next_connect_time {
            match self.query_own_connection(sql, stop) {
                Ok(rows) => return Ok(rows),
                Err(error) => {
                    self.next_connect_time = Instant::now() + RECONNECT_INTERVAL;
                    if self.snapshot.count_connections() == 1 && !self.context.cancel.is_cancelled() {
                        note_unmonitored(&self.context, &error);
                    }
                }
            }
        }
        self.snapshot.client()?.records(sql)
    }
}

impl LockProbe for PgLockProbe {
    fn find_waiter(&mut self, stop: &Cancel) -> Result<Option<LockWaiter>> {
        let pids = build_pid_array(&self.snapshot.backend_pids.lock());
        let rows = self.query(&include_str!("sql/lock_waiters.sql").replace("$PIDS", &pids), stop)?;
        self.blocker_pids = rows.iter().map(|row| row.number(0)).collect();
        Ok(rows.first().map(|row| match (row.text(1), row.text(2)) {
            (_, "") => LockWaiter { label: "the snapshot's transaction".into(), relation: None, hint: None },
            (namespace, name) => {
                let relation = Some(qualified(namespace, name));
                LockWaiter { label: format!("{namespace}.{name}"), relation, hint: None }
            }
        }))
    }

    /// A cancel request is lost if it arrives between two statements, and does not interrupt a blocked write.
    fn terminate_blockers(&mut self) {
        if self.client.is_none() {
            return;
        }
        let sql = format!(
            "SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
             WHERE pid = ANY ({}) AND state = 'active' AND xact_start < pg_catalog.now() - interval '100 ms'
               AND extract(epoch FROM pg_catalog.pg_postmaster_start_time())::numeric(20, 6) = {}",
            build_pid_array(&self.blocker_pids),
            self.snapshot.identity.started
        );
        // The connections are closed, so the sessions end in any case.
        let _ = self.query_own_connection(&sql, &Cancel::default());
    }
}

fn build_pid_array(pids: &[i32]) -> String {
    let pids: Vec<String> = pids.iter().map(i32::to_string).collect();
    format!("'{{{}}}'::pg_catalog.int4[]", pids.join(","))
}
