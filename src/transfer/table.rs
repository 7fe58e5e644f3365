//! One table's rows, from the source to each destination's writer.

use std::convert::Infallible;

use super::edit::Editor;
use super::mask::Masker;
use super::reorder::Reorder;
use super::survey::Survey;
use super::together::Answer;
use super::{Census, Queue, Transfer};
use crate::config::With;
use crate::db::{Cargo, Destination, Field, Read, Shape, Sink, TableWriter};
use crate::error::Result;
use crate::mask::Recipe;
use crate::rows::{Batch, Cells, Encoding, Row, Shelf, Value, push_cell, push_row_header};
use crate::schema::{Kind, Operand, Schema, Table, TableId};
use crate::select::{Chosen, Reads};

/// A destination's writer, and which of the cells that are read it takes.
struct Outlet<'a> {
    writer: Box<dyn TableWriter + 'a>,
    /// `None` for all.
    cells: Option<Vec<bool>>,
    projected: Batch,
}

/// Gathers rows into batches for every destination.
struct Output<'a> {
    transfer: &'a Transfer<'a>,
    queue: &'a Queue,
    outlets: Vec<Outlet<'a>>,
    batch: Batch,
    most_rows: u64,
    rows: u64,
}

/// One table's rows, about to be copied.
pub(super) struct Passage<'a> {
    pub chosen: &'a Chosen,
    shape: Shape,
    editor: Editor<'a>,
    feed: Feed<'a>,
    /// The answer to its reads, if they are done already.
    pub answer: Option<Answer>,
}

/// Where the rows come from.
enum Feed<'a> {
    /// They are only counted, and their number is known.
    Known(u64),
    Carried(&'a Shelf),
    Plain(Reads),
    Masked(Reads, Box<Masker<'a>>),
}

impl Passage<'_> {
    pub fn reads(&self) -> &[Read] {
        match &self.feed {
            Feed::Plain(reads) | Feed::Masked(reads, _) => &reads.reads,
            Feed::Known(_) | Feed::Carried(_) => &[],
        }
    }

    /// Whether there are reads to do, and all are quick.
    pub fn is_quick(&self, schema: &Schema) -> bool {
        !self.reads().is_empty() && self.reads().iter().all(|read| self.chosen.rows.is_quick(schema, read))
    }
}

impl Transfer<'_> {
    /// Decides how a table's rows are read. It asks nothing of the source.
    pub(super) fn prepare<'a>(&'a self, chosen: &'a Chosen, census: &Census) -> Passage<'a> {
        let (schema, id) = (&*self.plan.schema, chosen.rows.table);
        let (table, only_counts) = (&schema.tables[id], self.destinations.is_empty());
        // A row's own number would give away the source's order. It stays only where a link needs it.
        let is_wanted = |&column: &usize| {
            !(self.has_masked_key(id) && table.columns[column].internal) || schema.is_linked(id, column)
        };
        let is_taken = |&column: &usize| self.destinations.iter().any(|to| takes(&**to, table, column));
        let columns: Vec<usize> = (0..table.columns.len()).filter(is_wanted).filter(is_taken).collect();
        let mut fields = Vec::new();
        let encoding = self.encoding(id, &columns);
        let editor = Editor::new(self.plan, self.source.codec(), chosen, (&columns, encoding), &mut fields);
        let cargo = Cargo { columns: columns.iter().copied().map(Operand::Column).collect(), encoding };
        let reads = |fields, cargo: Option<&Cargo>| {
            let mut reads = chosen.rows.reads(self.source, schema, fields);
            for read in &mut reads.reads {
                read.fields.extend((cargo.is_none() && read.fields.is_empty()).then_some(Field::Count));
                read.cargo = cargo.cloned();
            }
            reads
        };
        let known = chosen.rows.known_count().or(census.exact(id).filter(|_| chosen.rows.is_everything()));
        let feed = if only_counts {
            known.filter(|_| fields.is_empty()).map_or_else(|| Feed::Plain(reads(fields, None)), Feed::Known)
        } else if self.plan.masks.of(id).next().is_some() {
            let masker = Masker::new(self.plan, self.source.codec(), id, (&columns, encoding), &mut fields);
            Feed::Masked(reads(fields, Some(&masker.cargo)), Box::new(masker))
        } else if let Some(carried) = chosen.carried.as_ref().filter(|it| fields.is_empty() && it.cargo == cargo) {
            Feed::Carried(&carried.shelf)
        } else {
            Feed::Plain(reads(fields, Some(&cargo)))
        };
        let shape = Shape { table: id, columns, encoding, expected_rows: chosen.rows.expected(schema) };
        Passage { chosen, shape, editor, feed, answer: None }
    }

    fn has_masked_key(&self, table: TableId) -> bool {
        self.plan.masks.of(table).any(|(_, mask)| mask.is_key)
    }

    /// Copies or counts the rows, and returns their number.
    pub(super) fn copy(&self, passage: Passage<'_>, queue: &Queue) -> Result<u64> {
        let Passage { chosen, shape, mut editor, feed, answer } = passage;
        if self.destinations.is_empty() && !self.is_quiet && self.plan.masks.of(shape.table).next().is_some() {
            // So that a plan refuses the masks that a run would.
            self.try_constraints(chosen, self.survey_for(shape.table, queue)?.unwrap_or(&Survey::default()))?;
        }
        let output = || Output::new(self, &shape, queue);
        let read = |reads: Vec<Read>, sink: &mut Sink<'_>| match answer {
            Some(answer) => answer.replay(sink),
            None => self.read(&reads, sink),
        };
        let rows = match feed {
            Feed::Known(rows) => self.advance(rows, queue).map(|()| rows)?,
            Feed::Carried(shelf) => {
                let mut output = output()?;
                shelf.replay(|batch| output.write(batch))?;
                output.finish()?
            }
            Feed::Plain(Reads { reads, sieve }) => {
                let server_counts = reads.iter().all(|read| read.fields == [Field::Count]);
                let (mut output, has_cargo) = (output()?, !self.destinations.is_empty());
                read(reads, &mut |_, row, cargo| {
                    if server_counts {
                        return output.added(row.number(0) as usize);
                    } else if !sieve.passes(row) {
                        return Ok(());
                    }
                    editor.inspect(row);
                    if has_cargo {
                        editor.append(cargo, &mut output.batch.bytes)?;
                    }
                    output.added(1)
                })?;
                output.finish()?
            }
            Feed::Masked(Reads { reads, sieve }, mut masker) => {
                self.masked(chosen, &shape, &mut masker, queue, |take| {
                    let mut real = Vec::new();
                    read(reads, &mut |_, row, cargo| {
                        if !sieve.passes(row) {
                            return Ok(());
                        }
                        real.clear();
                        editor.inspect(row);
                        editor.append(cargo, &mut real)?;
                        take(row, &real)
                    })
                })?
            }
        };
        let mut tally = self.tally.lock();
        tally.loaded.rows[shape.table] = rows;
        editor.orphans.iter().for_each(|watch| tally.loaded.orphans[watch.link] = watch.rows);
        editor.counters.iter().for_each(|edit| tally.recounted[edit.counter.link] = edit.changed_row_count);
        editor.cuts.iter().for_each(|watch| tally.cut[watch.link] = watch.rows);
        Ok(rows)
    }

    /// `read` passes each row's fields and real cargo to the function that it is given.
    fn masked(
        &self,
        chosen: &Chosen,
        shape: &Shape,
        masker: &mut Masker<'_>,
        queue: &Queue,
        read: impl FnOnce(&mut dyn FnMut(Row<'_>, &[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<u64> {
        let (schema, codec, none) = (&*self.plan.schema, self.source.codec(), Survey::default());
        let survey = self.survey_for(shape.table, queue)?.unwrap_or(&none);
        self.try_constraints(chosen, survey)?;
        for &column in self.plan.masks.stale[shape.table].iter().filter(|column| shape.columns.contains(column)) {
            let (table, column) = (&schema.tables[shape.table].name, &schema.tables[shape.table].columns[column].name);
            self.context.note(format!("{table}.{column} is NULL in files: it is generated from a masked column"));
        }
        let table = &schema.tables[shape.table];
        let key = table.primary_key.first().filter(|&&column| matches!(table.columns[column].kind, Kind::Int { .. }));
        let key = key.and_then(|key| Some((shape.columns.iter().position(|own| own == key)?, &table.columns[*key])));
        let key_of = |row: &[u8]| {
            let decoded =
                key.and_then(|(at, column)| codec.decode(column, shape.encoding, Cells::of_row(row).nth(at)??).ok());
            if let Some(Value::Int(int)) = decoded { int as i64 } else { 0 }
        };
        let (mut output, mut reorder) = (Output::new(self, shape, queue)?, Reorder::new());
        let (reorders, mut masked) = (self.has_masked_key(shape.table), Vec::new());
        read(&mut |row, real| {
            if !reorders {
                masker.append(row, real, survey, &mut output.batch.bytes)?;
                return output.added(1);
            }
            masked.clear();
            masker.append(row, real, survey, &mut masked)?;
            reorder.push(key_of(&masked), &masked)
        })?;
        reorder.drain(|row| output.push(row))?;
        if let Some(changed) = &mut self.tally.lock().changed {
            masker.changed().for_each(|(mask, values)| changed[mask] = values);
        }
        let rows = output.finish()?;
        for (mask, _) in masker.changed().filter(|&(_, values)| values == 0 && rows > 0) {
            let mask = &self.plan.masks.all[mask];
            let family = &self.plan.masks.families[mask.family];
            if let Some(path) = &family.mask.recipe.path {
                let column = schema.column_label((mask.table, mask.column));
                self.context.note(format!("the path `{path}` masked nothing in the kept rows of {column}"));
            }
        }
        Ok(rows)
    }

    fn encoding(&self, id: usize, columns: &[usize]) -> Encoding {
        let (table, masked) = (&self.plan.schema.tables[id], self.plan.masks.columns(id));
        let decoded = self.destinations.iter().any(|to| to.decodes());
        let allows = |column: &usize| {
            self.source.codec().allows_binary(&table.columns[*column], decoded || masked.contains(column))
        };
        // A constant or an expression's result may be in any form, and only the server reads them all.
        let has_any_form = self.plan.masks.of(id).any(|(_, mask)| {
            matches!(
                self.plan.masks.families[mask.family].mask.recipe,
                Recipe { with: With::Sql | With::Constant, path: None, .. }
            )
        });
        let binary =
            self.destinations.iter().all(|to| to.takes_binary(id)) && columns.iter().all(allows) && !has_any_form;
        if binary { Encoding::Binary } else { Encoding::Text }
    }
}

impl<'a> Output<'a> {
    fn new(transfer: &'a Transfer<'a>, shape: &Shape, queue: &'a Queue) -> Result<Self> {
        let table = &transfer.plan.schema.tables[shape.table];
        let outlets = transfer.destinations.iter().map(|to| Outlet::new(&**to, table, shape)).collect::<Result<_>>()?;
        let most_rows = transfer.context.batch_rows();
        Ok(Self { transfer, queue, outlets, batch: Batch::default(), most_rows, rows: 0 })
    }

    fn push(&mut self, row: &[u8]) -> Result<()> {
        self.batch.bytes.extend_from_slice(row);
        self.added(1)
    }

    /// Counts rows whose bytes, if any, were just appended to the batch.
    #[inline]
    fn added(&mut self, rows: usize) -> Result<()> {
        self.batch.rows += rows;
        if self.batch.is_full(self.most_rows) { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let mut batch = std::mem::take(&mut self.batch);
        self.write(&batch)?;
        batch.clear();
        self.batch = batch;
        Ok(())
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.outlets.iter_mut().filter(|_| batch.rows > 0).try_for_each(|outlet| outlet.write(batch))?;
        self.rows += batch.rows as u64;
        self.transfer.advance(batch.rows as u64, self.queue)
    }

    /// Returns the number of rows.
    fn finish(mut self) -> Result<u64> {
        self.flush()?;
        drop(self.batch);
        self.outlets.into_iter().try_for_each(|outlet| outlet.writer.finish()).map(|()| self.rows)
    }
}

fn takes(destination: &dyn Destination, table: &Table, column: usize) -> bool {
    if destination.decodes() { !table.columns[column].internal } else { !table.columns[column].generated }
}

impl<'a> Outlet<'a> {
    fn new(destination: &'a dyn Destination, table: &Table, read: &Shape) -> Result<Self> {
        let cells: Vec<bool> = read.columns.iter().map(|&column| takes(destination, table, column)).collect();
        let columns = read.columns.iter().copied().filter(|&column| takes(destination, table, column)).collect();
        let writer = destination.table(&Shape { columns, ..read.clone() })?;
        Ok(Self { writer, cells: cells.contains(&false).then_some(cells), projected: Batch::default() })
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        let Some(taken) = &self.cells else { return self.writer.write(batch) };
        let (out, width) = (&mut self.projected, taken.iter().filter(|taken| **taken).count());
        out.clear();
        out.rows = batch.rows;
        let Ok(()) = batch.each_row(|cells| -> Result<(), Infallible> {
            push_row_header(&mut out.bytes, width);
            cells.zip(taken).filter(|(_, taken)| **taken).for_each(|(cell, _)| push_cell(&mut out.bytes, cell));
            Ok(())
        });
        self.writer.write(out)
    }
}
