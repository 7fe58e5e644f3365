//! What an engine provides for reading.

use super::destination::{Blueprint, Destination, Script};
use super::read::{Field, Read, Sink, Via};
use super::shrink::InPlace;
use crate::error::{Doing, Error, Result};
use crate::rows::{Cells, Encoding, KeySet, Row, Value};
use crate::schema::{Check, Column, LinkId, Lookup, Schema, Table, TableId, quoted};

/// Why a database is opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Only rows are read.
    Read,
    /// The schema's definition will be wanted too, for a database or a script.
    Copy,
    /// It will be changed [in place](InPlace), so writers are locked out first.
    Shrink,
}

/// A piece of the config's SQL, to be used on the rows of one table.
#[derive(Debug, Clone)]
pub struct Snippet {
    pub table: TableId,
    pub kind: SnippetKind,
    pub sql: String,
    /// Its place in the config, for [`Error::at`].
    pub place: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SnippetKind {
    Condition,
    OrderBy,
}

/// A search table, and a table whose values a trigger copies into it.
pub struct SearchCopy {
    pub copy: TableId,
    pub original: TableId,
    /// The original's columns that the trigger names.
    pub columns: Vec<usize>,
}

/// Takes the index of a row's read, its fields and its values.
type Visit<'a> = dyn FnMut(usize, Row<'_>, &[Value<'_>]) + 'a;

/// The usual [`Source::probe_length`]. A server's memory for planning grows with it.
pub const PROBE_LENGTH: usize = 32_768;

/// One snapshot of a database, held until it is [released](Self::release) or dropped. Only [`in_place`](Self::in_place) writes to it.
///
/// Methods that take a `schema` are given this source's own, with the config's links added.
pub trait Source: Send + Sync {
    /// The tables and their declared links.
    fn schema(&self) -> &Schema;

    /// How many calls of [`read`](Self::read) can make progress at once. Further calls wait their turn.
    fn parallelism(&self) -> usize;

    /// The best way to find about so many `rows` by thousands of keys, given the field and its [`lookup`](Self::lookup).
    fn cheapest(&self, schema: &Schema, table: TableId, lookup: (Via, Lookup), keys: &KeySet, rows: u64) -> Lookup;

    /// How many of the keys to look up in an index at once, if each finds about so many rows.
    fn probe_length(&self, _table: &Table, _keys: &KeySet, _rows_per_key: usize) -> usize {
        PROBE_LENGTH
    }

    /// Whether the keys surely fit in one query.
    fn has_room_for(&self, _keys: &KeySet) -> bool {
        true
    }

    /// Does the reads in order, on one connection, in as few round trips as it can.
    ///
    /// The same read of the same data gives its rows in the same order. After an error the source is of no
    /// further use.
    fn read(&self, schema: &Schema, reads: &[Read], sink: &mut Sink<'_>) -> Result<()>;

    /// Does reads of [`Field::Count`], and returns each one's count.
    fn count(&self, schema: &Schema, reads: &[Read]) -> Result<Vec<u64>> {
        let mut counts = vec![0; reads.len()];
        self.read(schema, reads, &mut |index, row, _| {
            counts[index] += row.number(0);
            Ok(())
        })?;
        Ok(counts)
    }

    /// By table: its number of rows, if that is `wanted`.
    fn count_tables(&self, schema: &Schema, wanted: &dyn Fn(TableId) -> bool) -> Result<Vec<Option<u64>>> {
        let tables = (0..schema.tables.len()).filter(|&table| wanted(table));
        let reads: Vec<Read> = tables.map(|table| Read::all(table, vec![Field::Count])).collect();
        let mut counts = vec![None; schema.tables.len()];
        let counted = self.count(schema, &reads).doing(|| "counting the source's rows")?;
        reads.iter().zip(counted).for_each(|(read, count)| counts[read.table] = Some(count));
        Ok(counts)
    }

    /// Does reads that come [with values](Read::with_values), and decodes those.
    fn values(&self, schema: &Schema, reads: &[Read], visit: &mut Visit<'_>) -> Result<()> {
        let mut bytes = Vec::new();
        self.read(schema, reads, &mut |index, row, append| {
            let (table, cargo) = (&schema.tables[reads[index].table], reads[index].cargo.as_ref());
            let cargo = cargo.expect("the read comes with values");
            bytes.clear();
            append(&mut bytes);
            let values = Cells::of_row(&bytes).zip(&cargo.columns).map(|(cell, operand)| {
                cell.map_or(Ok(Value::Null), |cell| self.codec().decode(table.column_of(operand), cargo.encoding, cell))
            });
            visit(index, row, &values.collect::<Result<Vec<_>>>()?);
            Ok(())
        })
    }

    /// How rows of `table` can be found by a key or a link.
    fn lookup(&self, schema: &Schema, table: TableId, via: Via) -> Lookup;

    /// A column's name as the config's SQL would write it.
    fn identifier(&self, name: &str) -> String {
        quoted(name)
    }

    /// A statement that would index these columns.
    fn index_statement(&self, table: &Table, columns: &[usize]) -> String {
        let names: Vec<&str> = columns.iter().map(|&column| &*table.columns[column].name).collect();
        let index = self.identifier(&format!("{:.59}_idx", format!("{}_{}", table.bare_name, names.join("_"))));
        let namespace = (table.name != table.bare_name).then(|| self.identifier(&table.namespace) + ".");
        let names: Vec<String> = names.into_iter().map(|name| self.identifier(name)).collect();
        format!(
            "CREATE INDEX {index} ON {}{} ({});",
            namespace.unwrap_or_default(),
            self.identifier(&table.bare_name),
            names.join(", ")
        )
    }

    /// Text as an SQL literal.
    fn literal(&self, text: &str) -> String;

    /// Has the server check each snippet without running it. An error is [at](Error::at) the snippet's place.
    fn check(&self, snippets: &[Snippet]) -> Result<()>;

    /// Has the server check an expression on a table's rows, and describes its result as a nullable column.
    fn describe(&self, table: TableId, sql: &str) -> Result<Column>;

    /// Whether a CHECK would reject any row of the table if these columns were NULL in it.
    fn rejects_nulls(&self, table: TableId, check: &Check, nulls: &[usize]) -> Result<bool>;

    /// The name of a unique index that would have duplicates if the columns `nulls` were NULL in every row.
    fn find_violated_unique_index(&self, table: TableId, nulls: &[usize]) -> Result<Option<String>>;

    /// If `link` is a temporal foreign key: a condition on a child row that the parents that pass `parent_conditions`
    /// cover its period.
    fn build_coverage_condition(
        &self,
        _schema: &Schema,
        _link: LinkId,
        _parent_conditions: &[String],
    ) -> Option<String> {
        None
    }

    /// SQL for a value that says nothing, for a column whose type no mask can rewrite.
    fn blank(&self, _column: &Column) -> Option<String> {
        None
    }

    fn codec(&self) -> &dyn Codec;

    fn search_copies(&self) -> Vec<SearchCopy> {
        Vec::new()
    }

    /// Announces the tables whose rows will be selected. No read may be in progress, and later reads may see a newer
    /// snapshot than earlier ones. An engine that can only keep a table stable by locking it does so here.
    fn prepare_tables(&self, _tables: &[TableId]) -> Result<()> {
        Ok(())
    }

    /// Whether [`Destination::finish`] of this engine's destinations reads the source.
    fn is_read_during_finish(&self) -> bool {
        false
    }

    /// Ends the snapshot and releases every lock. Later reads fail. It may be called more than once.
    fn release(&self);

    /// Whether writing to this [resolved](crate::disk::resolve) path would harm the source.
    fn is_stored_at(&self, _path: &std::path::Path) -> bool {
        false
    }

    /// Connects to a database of the same engine, and refuses it if it is this source or is not fit to load.
    /// Nothing is written or created until [`Destination::begin`].
    fn destination<'a>(&'a self, _location: &str, _blueprint: &'a Blueprint) -> Result<Box<dyn Destination + 'a>> {
        Err(Error::usage("this engine cannot be a destination"))
    }

    /// The database as something to shrink.
    fn in_place(&self) -> Result<&dyn InPlace> {
        Err(Error::usage("this engine cannot shrink a database in place"))
    }

    /// The pieces of a dump that this engine's own client loads.
    fn script<'a>(&'a self, _blueprint: &'a Blueprint) -> Result<Box<dyn Script + 'a>> {
        Err(Error::usage("this engine cannot write a dump"))
    }
}

/// Turns an engine's cells into values and back.
pub trait Codec: Send + Sync {
    /// Whether this column can be copied in [`Encoding::Binary`], and, if `decoded`, also decoded from it.
    fn allows_binary(&self, _column: &Column, _decoded: bool) -> bool {
        true
    }

    /// Decodes a cell that is not NULL.
    fn decode<'a>(&self, column: &Column, encoding: Encoding, cell: &'a [u8]) -> Result<Value<'a>>;

    /// Appends the bytes of a cell, without its length, for a value that is not NULL.
    fn encode(&self, column: &Column, encoding: Encoding, value: &Value<'_>, out: &mut Vec<u8>) -> Result<()>;
}
