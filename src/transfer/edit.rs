//! What is changed or noted in a row on its way: cut links, counters and orphans.

use std::sync::Arc;

use crate::db::{Codec, Field};
use crate::error::Result;
use crate::plan::Plan;
use crate::rows::{Cell, Cells, Encoding, Key, KeySet, Row, Value, push_cell, push_row_header};
use crate::schema::{Column, LinkId};
use crate::select::{Chosen, Counter, field_index};

/// Looks at each row of one table.
pub struct Editor<'a> {
    pub cuts: Vec<Watch>,
    pub counters: Vec<CounterEdit<'a>>,
    codec: &'a dyn Codec,
    encoding: Encoding,
    pub orphans: Vec<Watch>,
    /// By cell of the cargo: it is set to NULL in the current row.
    nulls: Vec<bool>,
    is_edited: bool,
    scratch: Vec<u8>,
}

/// Rewrites one counter column.
pub struct CounterEdit<'a> {
    pub counter: &'a Counter,
    /// The number of rows whose value changed.
    pub changed_row_count: u64,
    column: &'a Column,
    key_field: usize,
    value_field: usize,
    /// Its index in the cargo, if the row's data is read.
    cell: Option<usize>,
    /// The current row's new value, if it differs from the stored one.
    new_value: Option<u64>,
}

impl CounterEdit<'_> {
    /// Returns whether the row's value changes. NULL stays NULL where the row has no kept child.
    fn inspect(&mut self, row: Row<'_>) -> bool {
        let count = row.key(self.key_field).map_or(0, |key| self.counter.child_counts.get(key));
        let stored = row.key(self.value_field).unwrap_or(Key::Int(0));
        self.new_value = (stored != Key::Int(count as i64)).then_some(count);
        self.changed_row_count += u64::from(self.new_value.is_some());
        self.new_value.is_some()
    }
}

/// A link on which some rows may have no kept parent.
pub struct Watch {
    pub link: LinkId,
    /// How many had none.
    pub rows: u64,
    field: usize,
    /// `None` if the server says whether there is a parent.
    parents: Option<Arc<KeySet>>,
    /// The cells that a cut sets to NULL.
    cells: Vec<usize>,
}

impl Watch {
    #[inline]
    fn misses(&mut self, row: Row<'_>) -> bool {
        let misses = match row.cell(self.field) {
            Cell::Null => false,
            Cell::Orphan => true,
            Cell::List(_) => unreachable!("a list link is never cut, and the selection counts its orphans"),
            Cell::Key(key) => self.parents.as_ref().is_some_and(|parents| !parents.contains(key)),
        };
        self.rows += u64::from(misses);
        misses
    }
}

impl<'a> Editor<'a> {
    /// For rows whose cargo is `columns`. It adds the fields that it needs to `fields`.
    pub fn new(
        plan: &'a Plan,
        codec: &'a dyn Codec,
        chosen: &'a Chosen,
        (columns, encoding): (&[usize], Encoding),
        fields: &mut Vec<Field>,
    ) -> Self {
        let counters = chosen.counters.iter().map(|counter| CounterEdit {
            counter,
            changed_row_count: 0,
            column: &plan.schema.tables[chosen.rows.table].columns[counter.column],
            key_field: field_index(fields, Field::Key(plan.schema.links[counter.link].key)),
            value_field: field_index(fields, Field::Excerpt(counter.column)),
            cell: columns.iter().position(|&column| column == counter.column),
            new_value: None,
        });
        let counters = counters.collect();
        let mut watch = |link: LinkId, parents: Option<Arc<KeySet>>| {
            let field = field_index(fields, if parents.is_some() { Field::Link(link) } else { Field::Parent(link) });
            let cells = (0..columns.len()).filter(|&cell| plan.links[link].cut.contains(&columns[cell])).collect();
            Watch { link, rows: 0, field, parents, cells }
        };
        Self {
            cuts: chosen.cuts.iter().map(|cut| watch(cut.link, cut.parents.clone())).collect(),
            orphans: chosen.suspects.iter().map(|&link| watch(link, None)).collect(),
            counters,
            codec,
            encoding,
            nulls: vec![false; columns.len()],
            is_edited: false,
            scratch: Vec::new(),
        }
    }

    /// Looks at a row's fields.
    #[inline]
    pub fn inspect(&mut self, row: Row<'_>) {
        if std::mem::take(&mut self.is_edited) {
            self.nulls.fill(false);
        }
        for watch in &mut self.orphans {
            watch.misses(row);
        }
        for counter in &mut self.counters {
            self.is_edited |= counter.inspect(row);
        }
        for cut in &mut self.cuts {
            if cut.misses(row) {
                self.is_edited = true;
                cut.cells.iter().for_each(|&cell| self.nulls[cell] = true);
            }
        }
    }

    /// Appends the cargo of the row last inspected.
    #[inline]
    pub fn append(&mut self, cargo: &mut dyn FnMut(&mut Vec<u8>), out: &mut Vec<u8>) -> Result<()> {
        if !self.is_edited {
            cargo(out);
            return Ok(());
        }
        self.scratch.clear();
        cargo(&mut self.scratch);
        let cells = Cells::of_row(&self.scratch);
        push_row_header(out, cells.clone().count());
        // The expressions of masks come after the columns.
        for (index, cell) in cells.enumerate() {
            let counter = self.counters.iter().find(|counter| counter.cell == Some(index));
            if let Some(CounterEdit { column, new_value: Some(count), .. }) = counter {
                let mut encoded = Vec::new();
                self.codec.encode(column, self.encoding, &Value::Int((*count).into()), &mut encoded)?;
                push_cell(out, Some(&encoded));
            } else {
                push_cell(out, cell.filter(|_| self.nulls.get(index) != Some(&true)));
            }
        }
        Ok(())
    }
}
