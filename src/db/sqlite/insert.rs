//! Inserts batches into one table.

use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, ffi};

use super::codec::value_of;
use super::dialect::quote;
use crate::error::{Doing, Result};
use crate::rows::{Batch, Cells};
use crate::schema::Table;

/// Several rows to a statement save opening the table's b-trees for each. Past this many values it gains nothing.
const VALUES_PER_STATEMENT: usize = 512;

pub struct Insert {
    table: String,
    /// By cell of a row: whether it is written.
    written: Vec<bool>,
    width: usize,
    rows_per_statement: usize,
    /// The statements for that many rows, and for one.
    many: String,
    one: String,
}

impl Insert {
    /// Inserts into `target`, a quoted name. `columns` has, for each cell of a row, the column of `table` that takes it.
    pub fn new(target: &str, table: &Table, columns: &[Option<usize>]) -> Self {
        let name = |column: &usize| quote(&table.columns[*column].name);
        let names: Vec<String> = columns.iter().flatten().map(name).collect();
        let row = format!("({})", vec!["?"; names.len()].join(","));
        let statement = |rows: usize| {
            let values = vec![row.as_str(); rows].join(",");
            // FAIL overrides a table's own ON CONFLICT, which could lose rows unseen, and needs no statement journal.
            format!("INSERT OR FAIL INTO {target} ({}) VALUES {values}", names.join(", "))
        };
        let rows_per_statement = (VALUES_PER_STATEMENT / names.len().max(1)).max(1);
        Self {
            table: table.name.clone(),
            written: columns.iter().map(Option::is_some).collect(),
            width: names.len(),
            rows_per_statement,
            many: statement(rows_per_statement),
            one: statement(1),
        }
    }

    pub fn run(&self, connection: &Connection, batch: &Batch) -> Result<()> {
        let mut rest = &batch.bytes[..];
        let (full, odd) = (batch.rows / self.rows_per_statement, batch.rows % self.rows_per_statement);
        let mut inserting = |sql: &str, rows: usize, times: usize| {
            if times == 0 {
                return Ok(());
            }
            let mut statement = connection.prepare_cached(sql)?;
            for _ in 0..times {
                let mut parameter = 0;
                while parameter < rows * self.width {
                    let mut cells = Cells::of_row(rest);
                    for (cell, _) in cells.by_ref().zip(&self.written).filter(|(_, written)| **written) {
                        parameter += 1;
                        statement.raw_bind_parameter(parameter, InBatch(value_of(cell)))?;
                    }
                    rest = cells.rest();
                }
                statement.raw_execute()?;
            }
            Ok::<_, rusqlite::Error>(())
        };
        let inserted = inserting(&self.many, self.rows_per_statement, full).and_then(|()| inserting(&self.one, 1, odd));
        inserted.doing(|| format!("writing {}", self.table))
    }
}

/// A value that is bound without being copied. Only [`Insert::run`] may make one.
struct InBatch<'a>(ValueRef<'a>);

impl ToSql for InBatch<'_> {
    #[inline]
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match self.0 {
            // SAFETY: the batch outlives the cached statement, which clears its bindings when it is dropped.
            ValueRef::Text(text) => unsafe { assign.assign_text_slice(text, ffi::SQLITE_STATIC()) },
            other => other.to_sql(assign),
        }
    }
}
