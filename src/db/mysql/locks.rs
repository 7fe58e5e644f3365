//! The metadata locks of the source's readers.
//!
//! A snapshot does not isolate RENAME TABLE or instant DDL, and no login can tell afterwards that two tables were
//! swapped. So the tables of the subset are *pinned*: every reader locks them before its snapshot starts, and until it
//! ends. Any other table is locked only during a query on it, which a rollback to a savepoint follows.
//!
//! The server does not show an ordinary login its own locks, so [`TableLocks`] tracks them for the
//! [probe](super::lock_probe).

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use super::text::qualified;
use super::wire::Connection;
use crate::db::SnippetKind;
use crate::db::dependencies::may_read_other_tables;
use crate::db::query::enclosed;
use crate::error::Result;
use crate::schema::{Table, TableId};

/// Run by each reader once its snapshot has started.
pub const CREATE_SAVEPOINT: &str = "SAVEPOINT offcut_unlocked";
/// Releases the locks taken since [`CREATE_SAVEPOINT`].
pub const RELEASE_LOCKS: &str = "ROLLBACK TO SAVEPOINT offcut_unlocked";
/// The most bytes of [`LockStatement`]s in one packet.
const MAX_BATCH_BYTES: usize = 16 << 10;

/// A query that reads no row, and takes the locks that a read of one table takes.
#[derive(Clone)]
pub struct LockStatement {
    /// What it locks, as messages name it.
    pub label: String,
    pub relation: String,
    sql: String,
}

pub struct TableLocks(Mutex<State>);

struct State {
    /// By table. The first locks the table, and each other also the tables that a piece of the config's SQL reads.
    statements: Vec<Vec<LockStatement>>,
    pinned: BTreeSet<TableId>,
    /// For each table that is not pinned, the number of running queries on it.
    query_counts: BTreeMap<TableId, usize>,
}

/// Marks tables as locked by a running query until it is dropped.
pub struct QueryLocks<'a> {
    locks: &'a TableLocks,
    unpinned_tables: Vec<TableId>,
}

impl TableLocks {
    pub fn new(tables: &[Table]) -> Self {
        let build_statements = |table: &Table| {
            let relation = qualified(&table.namespace, &table.bare_name);
            vec![LockStatement { label: table.name.clone(), sql: build_lock_sql(&relation), relation }]
        };
        let statements = tables.iter().map(build_statements).collect();
        Self(Mutex::new(State { statements, pinned: BTreeSet::new(), query_counts: BTreeMap::new() }))
    }

    /// Registers SQL of the config that the server has accepted on `table`. Opening it opens every table that it reads,
    /// through views and stored functions too.
    pub fn register_sql(&self, table: TableId, kind: SnippetKind, sql: &str) {
        if !may_read_other_tables(sql) {
            return;
        }
        let mut state = self.0.lock();
        let statements = &mut state.statements[table];
        let LockStatement { label, relation, .. } = statements[0].clone();
        let sql = match kind {
            SnippetKind::Condition => format!("SELECT 1 FROM {relation} WHERE 0 AND {} LIMIT 0", enclosed(sql)),
            SnippetKind::OrderBy => format!("SELECT 1 FROM {relation} WHERE 0 ORDER BY {sql}\nLIMIT 0"),
        };
        if statements.iter().all(|statement| statement.sql != sql) {
            let label = format!("a table that the config's SQL for {label} reads");
            statements.push(LockStatement { label, relation, sql });
        }
    }

    /// Marks `tables` as pinned, and returns the statements that lock them.
    pub fn pin(&self, tables: &[TableId]) -> Vec<LockStatement> {
        self.0.lock().pinned = tables.iter().copied().collect();
        self.list_held()
    }

    pub fn begin_query(&self, tables: impl IntoIterator<Item = TableId>) -> QueryLocks<'_> {
        let mut state = self.0.lock();
        let unpinned_tables: Vec<TableId> = tables.into_iter().filter(|table| !state.pinned.contains(table)).collect();
        for &table in &unpinned_tables {
            *state.query_counts.entry(table).or_default() += 1;
        }
        QueryLocks { locks: self, unpinned_tables }
    }

    /// Statements that take every lock that the readers hold or await. Those of plain tables come first.
    pub fn list_held(&self) -> Vec<LockStatement> {
        let state = self.0.lock();
        let tables = || state.pinned.iter().chain(state.query_counts.keys()).map(|&table| &state.statements[table]);
        tables()
            .map(|statements| &statements[0])
            .chain(tables().flat_map(|statements| &statements[1..]))
            .cloned()
            .collect()
    }
}

impl QueryLocks<'_> {
    /// Releases the locks of the query that has just ended on `reader`.
    pub fn release(self, reader: &mut Connection) -> Result<()> {
        if self.unpinned_tables.is_empty() { Ok(()) } else { reader.execute(RELEASE_LOCKS) }
    }
}

impl Drop for QueryLocks<'_> {
    fn drop(&mut self) {
        let mut state = self.locks.0.lock();
        for &table in &self.unpinned_tables {
            state.query_counts.entry(table).and_modify(|count| *count -= 1);
        }
        state.query_counts.retain(|_, count| *count > 0);
    }
}

pub fn build_lock_sql(relation: &str) -> String {
    format!("SELECT 1 FROM {relation} LIMIT 0")
}

/// Runs `statements` in few round trips, until one fails. The error comes with the index of that one.
pub fn run_lock_statements(
    connection: &mut Connection,
    statements: &[LockStatement],
) -> Result<(), (usize, crate::error::Error)> {
    let mut start = 0;
    while start < statements.len() {
        // SQL with a `;` goes alone, so that the server can refuse a second statement in it.
        let mut byte_count = 0;
        let can_share = |statement: &&LockStatement| {
            byte_count += statement.sql.len();
            byte_count < MAX_BATCH_BYTES && !statement.sql.contains(';')
        };
        let batch: Vec<&str> =
            statements[start..].iter().take_while(can_share).map(|statement| &*statement.sql).collect();
        let outcome = match batch.len() {
            0 => connection.query_one(statements[start].sql.as_bytes(), &mut |_, _, _| Ok(())),
            _ => connection.execute(batch.join("\n;")),
        };
        outcome.map_err(|error| ((start + connection.completed).min(statements.len() - 1), error))?;
        start += batch.len().max(1);
    }
    Ok(())
}
