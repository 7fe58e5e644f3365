//! Starting readers that all see the same rows.
//!
//! MySQL cannot share a snapshot. Several are the same only if nothing was committed while they started, which
//! either a lock ensures or InnoDB's own status proves. Otherwise there is one reader.
//!
//! The first snapshot serves the planning. Once the plan has named the tables to read, the readers start another one
//! with those tables [pinned](super::locks).

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam_channel::RecvTimeoutError;
use parking_lot::Mutex;

use super::catalog::Catalog;
use super::connect::Server;
use super::locks::{CREATE_SAVEPOINT, LockStatement, build_lock_sql, run_lock_statements};
use super::text::{qualified, quote};
use super::wire::{Connection, garbled, is_refusal};
use crate::cancel::CancelHook;
use crate::context::Context;
use crate::db::blocking::{create_modification_error, get_release_threshold};
use crate::db::pool::{Lease, Pool};
use crate::error::{ConflictKind, Doing, Error, Result};
use crate::parallel;
use crate::report::first_few;
use crate::schema::TableId;

/// Engines that give a transaction one view of their rows.
const SNAPSHOT_ENGINES: &[&str] = &["InnoDB", "ROCKSDB"];
/// Below this many rows, more connections cost more than they save.
const WORTH_SHARING: u64 = 50_000;

/// One or more connections, each in a transaction that sees the same rows.
pub struct Snapshot {
    server: Arc<Server>,
    /// No writer can change the rows, because of a shrink's guard.
    is_guarded: bool,
    readers: Arc<Pool<Connection>>,
    reader_count: AtomicUsize,
    /// Connections that could not be shown to see the same rows, and have no transaction.
    spare_readers: Mutex<Vec<Connection>>,
    _close_hook: CancelHook,
}

impl Snapshot {
    /// `first` becomes the first reader.
    pub fn take(server: &Arc<Server>, mut first: Connection, catalog: &Catalog, is_guarded: bool) -> Result<Self> {
        let tables = list_readable_tables(catalog, 0..catalog.schema.tables.len());
        let get_engine = |table: TableId| catalog.definitions[table].engine();
        let unisolated = tables.iter().filter(|&&table| !SNAPSHOT_ENGINES.contains(&get_engine(table)));
        let unisolated: Vec<String> =
            unisolated.map(|&table| format!("{} ({})", catalog.schema.tables[table].name, get_engine(table))).collect();
        if !unisolated.is_empty() && !is_guarded {
            let names = first_few(&unisolated, 5);
            server
                .context
                .note(format!("there is no snapshot of {names}: what is written there during the run may be seen"));
        }
        configure_reader(server, &mut first, catalog)?;
        let is_large = tables.iter().map(|&table| catalog.schema.tables[table].rows).sum::<u64>() >= WORTH_SHARING;
        let is_provable = tables.iter().all(|&table| get_engine(table) != "ROCKSDB");
        let locks = server.settings.lock && !is_guarded && !tables.is_empty();
        let shares = locks || is_large && (is_guarded || is_provable && idle_at(&mut first)?.is_some());
        let connections = std::thread::scope(|scope| {
            let open = || {
                let mut reader = server.connect()?;
                configure_reader(server, &mut reader, catalog).map(|()| reader)
            };
            let count = if shares { server.context.jobs() } else { 1 };
            let opening: Vec<_> = (1..count).map(|_| scope.spawn(open)).collect();
            // A login that may not have so many connections makes do with fewer.
            [first].into_iter().chain(opening.into_iter().filter_map(|thread| parallel::join(thread).ok())).collect()
        });
        let readers = Arc::new(Pool::new(Vec::new(), 0));
        let snapshot = Self {
            server: server.clone(),
            is_guarded,
            _close_hook: readers.close_on_cancel(&server.context.cancel),
            readers,
            reader_count: AtomicUsize::new(0),
            spare_readers: Mutex::new(connections),
        };
        snapshot.start(catalog, &tables, &[]).map(|()| snapshot)
    }

    /// Starts a new snapshot of `tables`, after each reader has run `pins`. No reader may be lent.
    pub fn start(&self, catalog: &Catalog, tables: &[TableId], pins: &[LockStatement]) -> Result<()> {
        let mut readers = self.readers.drain();
        readers.append(&mut self.spare_readers.lock());
        self.server.context.cancel.check()?;
        let start_all = |readers: &mut [Connection]| {
            readers.iter_mut().try_for_each(|one| start_reader(one, catalog, tables, pins))
        };
        let is_shared = if readers.len() == 1 || self.is_guarded {
            start_all(&mut readers)?;
            true
        } else if self.server.settings.lock {
            let write_blocker = self.block_writers(catalog, tables)?;
            start_all(&mut readers)?;
            write_blocker.is_some()
        } else {
            let before = idle_at(&mut readers[0])?;
            start_all(&mut readers)?;
            before.is_some() && idle_at(&mut readers[0])? == before
        };
        if !is_shared {
            let mut spare_readers = readers.split_off(1);
            spare_readers.iter_mut().try_for_each(|reader| reader.execute("ROLLBACK"))?;
            *self.spare_readers.lock() = spare_readers;
        }
        self.reader_count.store(readers.len(), Ordering::Relaxed);
        self.readers.refill(readers);
        Ok(())
    }

    /// A connection that holds a read lock on `tables`, unless getting it would keep writers waiting too long.
    fn block_writers(&self, catalog: &Catalog, tables: &[TableId]) -> Result<Option<Connection>> {
        if tables.is_empty() {
            return Ok(None);
        }
        let locks: Vec<String> = tables.iter().map(|&table| format!("{} READ", get_relation(catalog, table))).collect();
        let mut connection = self.server.connect()?;
        let id = connection.value("SELECT CONNECTION_ID()")?.parse().map_err(|_| garbled())?;
        // `lock_wait_timeout` applies to each table in turn. Half of the time is left for the readers to start.
        let timeout = (get_release_threshold(&self.server.context) / 2).max(std::time::Duration::from_millis(200));
        let (done_sender, done_receiver) = crossbeam_channel::bounded::<()>(0);
        let (outcome, has_timed_out) = std::thread::scope(|scope| {
            let watchdog = scope.spawn(move || {
                let has_timed_out = done_receiver.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout);
                if has_timed_out {
                    let _ = self.server.kill(id);
                }
                has_timed_out
            });
            let outcome = connection.execute(format!("LOCK TABLES {}", locks.join(", ")));
            drop(done_sender);
            (outcome, parallel::join(watchdog))
        });
        if has_timed_out {
            self.server
                .context
                .note("open transactions kept `lock=true` from locking the tables, so one connection reads");
            return Ok(None);
        }
        outcome.doing(|| "locking the source's tables").map(|()| Some(connection))
    }

    pub fn get_reader(&self) -> Result<Lease<'_, Connection>> {
        self.readers.get(|| Err(Error::failed("the snapshot has ended")))
    }

    pub fn count_readers(&self) -> usize {
        self.reader_count.load(Ordering::Relaxed)
    }

    /// Closes each connection as soon as it is idle, which ends its transaction.
    pub fn close(&self) {
        self.readers.close();
        self.spare_readers.lock().clear();
    }
}

/// Those of `tables` that the login may read.
pub fn list_readable_tables(catalog: &Catalog, tables: impl IntoIterator<Item = TableId>) -> Vec<TableId> {
    tables.into_iter().filter(|&table| catalog.schema.tables[table].barrier.is_none()).collect()
}

fn get_relation(catalog: &Catalog, table: TableId) -> String {
    qualified(&catalog.schema.tables[table].namespace, &catalog.schema.tables[table].bare_name)
}

/// Waits for the DDL that ended the job's earlier attempts, with no other lock held.
pub fn wait_for_contended_tables(connection: &mut Connection, context: &Context) -> Result<()> {
    for relation in context.earlier_conflicts.iter().filter_map(|conflict| conflict.relation.as_ref()) {
        match connection.execute(build_lock_sql(relation)) {
            // It may have been dropped.
            Err(error) if is_refusal(&error) => {}
            outcome => outcome.doing(|| format!("waiting for a lock on {relation}"))?,
        }
    }
    Ok(())
}

/// Marks the errors with which a query on the table `label` meets concurrent DDL as conflicts.
pub fn classify_conflict(error: Error, label: &str, relation: &str) -> Error {
    match error.code() {
        // The table is missing, or was rebuilt after the snapshot.
        Some("1146" | "1412") => create_modification_error(label, Some(relation.into())),
        Some("1213") => {
            error.doing(format!("locking {label}")).with_conflict(ConflictKind::Blocking, Some(relation.into()))
        }
        _ => error,
    }
}

/// Makes a connection ready for the config's SQL.
fn configure_reader(server: &Server, connection: &mut Connection, catalog: &Catalog) -> Result<()> {
    connection.execute(format!(
        "{}; USE {}; SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        server.login_settings(),
        quote(&catalog.databases[0])
    ))
}

fn start_reader(reader: &mut Connection, catalog: &Catalog, tables: &[TableId], pins: &[LockStatement]) -> Result<()> {
    const START_WITH_SNAPSHOT: &str = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
    if pins.is_empty() {
        return reader.execute(format!("{START_WITH_SNAPSHOT}; {CREATE_SAVEPOINT}"));
    }
    // InnoDB takes its snapshot at the first read, so that one can follow the locks. Only WITH CONSISTENT SNAPSHOT
    // gives two storage engines the same moment.
    let find_table = |engine: &str| tables.iter().copied().find(|&table| catalog.definitions[table].engine() == engine);
    let first_table = find_table("InnoDB").filter(|_| find_table("ROCKSDB").is_none());
    reader.execute(if first_table.is_some() { "START TRANSACTION READ ONLY" } else { START_WITH_SNAPSHOT })?;
    run_lock_statements(reader, pins)
        .map_err(|(index, error)| classify_conflict(error, &pins[index].label, &pins[index].relation))?;
    let first_read = first_table.map(|table| format!("SELECT 1 FROM {} LIMIT 1; ", get_relation(catalog, table)));
    reader.execute(first_read.unwrap_or_default() + CREATE_SAVEPOINT)
}

/// InnoDB's next transaction id, if no transaction that has one is open. Only a transaction that writes takes an id.
fn idle_at(connection: &mut Connection) -> Result<Option<u64>> {
    // A server that only reads another's storage knows nothing of the writers.
    let asked = connection.all(["SELECT @@innodb_read_only + 0".into(), "SHOW ENGINE INNODB STATUS".into()]);
    match asked {
        Ok([read_only, status]) => Ok(idle_in(&status.concat().concat()).filter(|_| read_only.concat() == ["0"])),
        // The login lacks PROCESS.
        Err(error) if is_refusal(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

fn idle_in(status: &str) -> Option<u64> {
    let (_, rest) = status.split_once("\nTRANSACTIONS\n------------\nTrx id counter ")?;
    let next: u64 = rest.lines().next()?.trim().parse().ok()?;
    // For a transaction with no id, MySQL prints a number above all ids and MariaDB an address in brackets.
    let writes = |line: &str| {
        let entry = line.strip_prefix("---TRANSACTION ").and_then(|entry| entry.split_once(", "));
        entry.is_some_and(|(id, state)| {
            !state.starts_with("not started") && id.parse::<u64>().is_ok_and(|id| id < 1 << 48)
        })
    };
    (!status.contains("truncated...") && !rest.lines().any(writes)).then_some(next)
}
