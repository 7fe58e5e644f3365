//! Bounded, repeatable samples of tables.
//!
//! A sample has the rows at both ends of the primary key: the first hold the built-in rows, and the last have values in
//! the columns that were added late. No sample scans a table. All tables are read in two pipelined batches.

use crate::context::Context;
use crate::db::{Field, Read, Source};
use crate::error::{Doing, Result};
use crate::rows::{Cell, Frame, KeySet, Part, Row};
use crate::schema::{Schema, Table, TableId};
use crate::select::tables_of;

/// The most rows that are read from each end of a table.
const MAX_ROWS_PER_END: u64 = 500;
const MIN_ROWS_PER_END: u64 = 25;
/// Fewer rows are read if the samples of all tables, or of one, would have more cells than this.
const MAX_TOTAL_CELLS: u64 = 2_000_000;
const MAX_TABLE_CELLS: u64 = 40_000;
/// The most reads that are sent between two checks for cancellation.
const READS_PER_BATCH: usize = 256;

/// The value of a [`Field::Excerpt`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SampleValue<'a> {
    Null,
    Int(i64),
    /// Also bytes that are valid UTF-8.
    Text(&'a str),
    Bytes(&'a [u8]),
    /// The start of a longer text.
    Truncated(&'a str),
    /// Cannot be a key: a fraction, or long binary data.
    Other,
}

impl<'a> SampleValue<'a> {
    pub fn from_cell(cell: Cell<'a>) -> Self {
        let Cell::Key(key) = cell else { return Self::Null };
        match key.parts(1).next() {
            Some(Part::Int(int)) => Self::Int(int),
            Some(Part::Text(bytes) | Part::Bytes(bytes)) => match str::from_utf8(bytes) {
                Ok(text) if text.len() >= Field::EXCERPT_LENGTH => Self::Truncated(text),
                Ok(text) => Self::Text(text),
                Err(_) if bytes.len() < Field::EXCERPT_LENGTH => Self::Bytes(bytes),
                Err(_) => Self::Other,
            },
            _ => Self::Other,
        }
    }
}

/// Some fields of some rows of one table.
#[derive(Debug, Clone, Default)]
pub struct TableSample {
    pub fields: Vec<Field>,
    pub rows: Frame,
    /// It has every row of the table.
    pub is_complete: bool,
}

impl TableSample {
    pub fn find_field(&self, field: &Field) -> Option<usize> {
        self.fields.iter().position(|own| own == field)
    }

    pub fn has_column(&self, column: usize) -> bool {
        self.find_field(&Field::Excerpt(column)).is_some()
    }

    /// A field's cell in each row. There are none if the field was not sampled.
    pub fn list_cells(&self, field: &Field) -> impl Iterator<Item = Cell<'_>> + use<'_> {
        self.find_field(field).into_iter().flat_map(|index| self.rows.rows().map(move |row| row.cell(index)))
    }

    /// A column's value in each row. There are none if the column was not sampled.
    pub fn list_values(&self, column: usize) -> impl Iterator<Item = SampleValue<'_>> {
        self.list_cells(&Field::Excerpt(column)).map(SampleValue::from_cell)
    }
}

/// Whether the table's rows may be read for a heuristic.
pub fn can_sample(table: &Table) -> bool {
    table.barrier.is_none() && !table.is_foreign
}

/// Samples `fields[table]` of each table. A table with no fields is not read, and its sample is empty and incomplete.
pub fn sample_tables(
    source: &dyn Source,
    context: &Context,
    schema: &Schema,
    fields: Vec<Vec<Field>>,
) -> Result<Vec<TableSample>> {
    let total_field_count = fields.iter().map(Vec::len).sum::<usize>().max(1) as u64;
    let mut samples: Vec<TableSample> =
        fields.into_iter().map(|fields| TableSample { fields, ..TableSample::default() }).collect();
    let build_read = |table: TableId, sample: &TableSample, apply_order: fn(Read) -> Read| {
        let row_budget = (MAX_TOTAL_CELLS / total_field_count).min(MAX_TABLE_CELLS / sample.fields.len() as u64);
        let limit = (row_budget / 2).clamp(MIN_ROWS_PER_END, MAX_ROWS_PER_END);
        if schema.tables[table].primary_key.is_empty() {
            return Read::probe(table, sample.fields.clone(), 2 * limit);
        }
        // The address tells where the two ends meet.
        let fields = sample.fields.iter().cloned().chain([Field::Address]).collect();
        apply_order(Read::probe(table, fields, limit))
    };

    let sampled_tables = samples.iter().enumerate().filter(|(_, sample)| !sample.fields.is_empty());
    let heads: Vec<Read> =
        sampled_tables.map(|(table, sample)| build_read(table, sample, Read::order_ascending)).collect();
    let mut addresses = vec![KeySet::default(); samples.len()];
    read_probes(source, context, schema, &heads, &mut |index, row| {
        let sample = &mut samples[heads[index].table];
        sample.rows.push_row(row.first(sample.fields.len()));
        if heads[index].order.is_some() {
            addresses[heads[index].table].extend(row.key(sample.fields.len()));
        }
    })?;

    let mut tails = Vec::new();
    for head in &heads {
        let sample = &mut samples[head.table];
        sample.is_complete = Some(sample.rows.len() as u64) < head.limit;
        if !sample.is_complete && head.order.is_some() {
            tails.push(build_read(head.table, sample, Read::order_descending));
        }
    }
    read_probes(source, context, schema, &tails, &mut |index, row| {
        let table = tails[index].table;
        let sample = &mut samples[table];
        if row.key(sample.fields.len()).is_some_and(|address| addresses[table].contains(address)) {
            sample.is_complete = true;
        } else {
            sample.rows.push_row(row.first(sample.fields.len()));
        }
    })?;
    Ok(samples)
}

/// Does `reads`, and calls `visit` with each row and the index of its read.
pub fn read_probes(
    source: &dyn Source,
    context: &Context,
    schema: &Schema,
    reads: &[Read],
    visit: &mut dyn FnMut(usize, Row<'_>),
) -> Result<()> {
    for (batch_index, batch) in reads.chunks(READS_PER_BATCH).enumerate() {
        context.cancel.check()?;
        let outcome = source.read(schema, batch, &mut |index, row, _| {
            visit(batch_index * READS_PER_BATCH + index, row);
            Ok(())
        });
        outcome.doing(|| format!("sampling rows of {}", tables_of(schema, batch)))?;
    }
    Ok(())
}

/// `value` as an SQL literal, unless it has no portable one.
pub fn format_literal(source: &dyn Source, value: SampleValue<'_>) -> Option<String> {
    match value {
        SampleValue::Int(int) => Some(int.to_string()),
        SampleValue::Text(text) if !text.contains('\0') => Some(source.literal(text)),
        _ => None,
    }
}
