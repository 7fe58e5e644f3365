//! Masks one table's rows. Only the masked cells are decoded.

use std::borrow::Cow;
use std::ops::Range;

use super::survey::Survey;
use crate::db::{Cargo, Codec, Field};
use crate::error::{Error, Result};
use crate::mask::{Scratch, convert, vetted};
use crate::plan::{ColumnMask, Parent, Plan};
use crate::rows::{Cells, Encoding, Part, Row, Value, push_cell, push_row_header};
use crate::schema::{Column, KeyFormat, Kind, Operand, Table, TableId};
use crate::select::field_index;

/// What a cell's new value is made from.
#[derive(Debug, Clone, PartialEq)]
pub enum Origin<'a> {
    /// The cell stays as it is.
    Spared,
    /// The result of a rule's SQL.
    Given(Value<'a>),
    /// A family, and the value for its mask.
    Masked(usize, Value<'a>),
}

pub struct Masker<'a> {
    plan: &'a Plan,
    codec: &'a dyn Codec,
    table: &'a Table,
    /// What is to be read: the columns that are written, then the rules' expressions.
    pub cargo: Cargo,
    width: usize,
    /// In the order of their cells.
    slots: Vec<Slot<'a>>,
    /// The cells of generated columns that were computed from real values.
    stale: Vec<usize>,
    /// By cell of the cargo: its bytes in the current row.
    spans: Vec<Option<Range<usize>>>,
    scratch: Scratch,
    /// A cell that one mask has made, and that a mask of another path is about to read.
    previous: Vec<u8>,
}

/// One mask, and where its inputs are in a row.
struct Slot<'a> {
    id: usize,
    mask: &'a ColumnMask,
    cell: usize,
    unless: Option<usize>,
    sql: Option<usize>,
    parents: Vec<Followed<'a>>,
    changed: u64,
}

struct Followed<'a> {
    parent: &'a Parent,
    /// The fields that hold the link's `when`, and the parent's key.
    when: Option<usize>,
    key: Option<usize>,
}

impl Origin<'_> {
    pub fn into_owned(self) -> Origin<'static> {
        match self {
            Origin::Spared => Origin::Spared,
            Origin::Given(value) => Origin::Given(value.into_owned()),
            Origin::Masked(family, value) => Origin::Masked(family, value.into_owned()),
        }
    }
}

impl<'a> Masker<'a> {
    /// For rows of these columns. It adds the fields that it needs to `fields`.
    pub fn new(
        plan: &'a Plan,
        codec: &'a dyn Codec,
        id: TableId,
        (columns, encoding): (&[usize], Encoding),
        fields: &mut Vec<Field>,
    ) -> Self {
        let (masks, table) = (&plan.masks, &plan.schema.tables[id]);
        let mut operands: Vec<Operand> = columns.iter().copied().map(Operand::Column).collect();
        let mut slots = Vec::new();
        for (id, mask) in masks.of(id).filter(|(_, mask)| !table.columns[mask.column].generated) {
            let Some(cell) = columns.iter().position(|&column| column == mask.column) else { continue };
            let follow = |parent: &'a Parent| {
                let link = &plan.schema.links[parent.link];
                let is_asked = parent.respelled || !masks.all[parent.mask].lends.is_empty();
                let when = link.when.clone().map(|when| field_index(fields, Field::Test(when)));
                let key = (is_asked && plan.tables[link.parent].may_have_rows())
                    .then(|| field_index(fields, Field::Link(parent.link)));
                Followed { parent, when, key }
            };
            let parents = mask.parents.iter().map(follow).collect();
            let unless = mask.unless.clone().map(|unless| field_index(fields, Field::Test(unless)));
            operands.extend(mask.sql.clone());
            let sql = mask.sql.is_some().then(|| operands.len() - 1);
            slots.push(Slot { id, mask, cell, unless, sql, parents, changed: 0 });
        }
        slots.sort_by_key(|slot| slot.cell);
        let stale = (0..columns.len()).filter(|&cell| masks.stale[id].contains(&columns[cell])).collect();
        let (cargo, width) = (Cargo { columns: operands, encoding }, columns.len());
        let (spans, scratch, previous) = Default::default();
        Self { plan, codec, table, cargo, width, slots, stale, spans, scratch, previous }
    }

    /// Each mask's index in the plan, and how many values it has changed.
    pub fn changed(&self) -> impl Iterator<Item = (usize, u64)> {
        self.slots.iter().map(|slot| (slot.id, slot.changed))
    }

    /// Finds the cells of a row's cargo.
    fn split(&mut self, bytes: &[u8]) {
        let mut cells = Cells::of_row(bytes);
        self.spans.clear();
        while let Some(cell) = cells.next() {
            let end = bytes.len() - cells.rest().len();
            self.spans.push(cell.map(|cell| end - cell.len()..end));
        }
    }

    #[inline]
    fn decode<'v>(&self, index: usize, cell: Option<&'v [u8]>) -> Result<Value<'v>> {
        let column = self.table.column_of(&self.cargo.columns[index]);
        cell.map_or(Ok(Value::Null), |cell| self.codec.decode(column, self.cargo.encoding, cell))
    }

    /// For one mask: the row's own value, and what its new one is made from.
    pub fn inspect<'v>(
        &mut self,
        mask: usize,
        row: Row<'v>,
        bytes: &'v [u8],
        survey: &'v Survey,
    ) -> Result<(Value<'v>, Origin<'v>)> {
        self.split(bytes);
        let slot = self.slots.iter().find(|slot| slot.id == mask).expect("the mask's column is read");
        let cell = self.spans[slot.cell].clone().map(|span| &bytes[span]);
        Ok((self.decode(slot.cell, cell)?, self.origin(slot, row, bytes, cell, survey)?))
    }

    #[inline]
    fn origin<'v>(
        &self,
        slot: &Slot<'_>,
        row: Row<'v>,
        bytes: &'v [u8],
        cell: Option<&'v [u8]>,
        survey: &'v Survey,
    ) -> Result<Origin<'v>> {
        if slot.unless.is_some_and(|field| row.number(field) == 1) {
            return Ok(Origin::Spared);
        } else if let Some(index) = slot.sql {
            return self.decode(index, self.spans[index].clone().map(|span| &bytes[span])).map(Origin::Given);
        } else if cell.is_none() {
            return Ok(Origin::Spared);
        }
        let (mut family, mut spelled) = ((!slot.mask.conditional).then_some(slot.mask.family), None);
        for followed in slot.parents.iter().filter(|own| own.when.is_none_or(|field| row.number(field) == 1)) {
            let (parent, link) = (followed.parent, &self.plan.schema.links[followed.parent.link]);
            let own_family = self.plan.masks.all[parent.mask].family;
            family = if followed.when.is_some() { Some(own_family) } else { family.or(Some(own_family)) };
            let Some(key) = followed.key.and_then(|field| row.key(field)) else { continue };
            if let Some(origin) = survey.lent(link.key, parent.part, key) {
                return Ok(origin.clone());
            }
            let part = key.parts(link.columns.len()).nth(parent.part).filter(|_| parent.respelled);
            spelled = spelled.or(part.map(value_of));
        }
        let Some(family) = family else { return Ok(Origin::Spared) };
        Ok(Origin::Masked(family, spelled.map_or_else(|| self.decode(slot.cell, cell), Ok)?))
    }

    /// The cell with each key that it embeds replaced as in the parent.
    fn mask_embedded_keys(
        &self,
        slot: &Slot<'_>,
        row: Row<'_>,
        cell: Option<&[u8]>,
        survey: &Survey,
        scratch: &mut Scratch,
    ) -> Result<Origin<'static>> {
        let mut value = self.decode(slot.cell, cell)?.into_owned();
        let mut is_changed = false;
        for followed in slot.parents.iter().filter(|own| own.when.is_none_or(|field| row.number(field) == 1)) {
            let link = &self.plan.schema.links[followed.parent.link];
            let format = link.format().expect("an embedded mask follows encoded links");
            let parent = &self.plan.masks.all[followed.parent.mask];
            let kind = &self.plan.schema.tables[parent.table].columns[parent.column].kind;
            let mut keys = followed.key.into_iter().flat_map(|field| row.cell(field).references());
            let mut replace_key = |text: &str| {
                let own = match kind {
                    Kind::Int { .. } | Kind::Any if let Ok(int) = text.parse() => {
                        Origin::Masked(parent.family, Value::Int(int))
                    }
                    Kind::Int { .. } => Origin::Spared,
                    _ => Origin::Masked(parent.family, Value::Text(text.into())),
                };
                is_changed = true;
                match keys.next().flatten().and_then(|key| survey.lent(link.key, 0, key)).unwrap_or(&own) {
                    Origin::Spared => text.to_owned(),
                    Origin::Given(value) => value.to_string(),
                    Origin::Masked(family, value) => self.plan.masks.families[*family]
                        .mask
                        .apply(value, survey.settled(*family), scratch)
                        .to_string(),
                }
            };
            value = replace_keys(value, format, &mut replace_key);
        }
        Ok(if is_changed { Origin::Given(value) } else { Origin::Spared })
    }

    /// Appends a row, given its fields and its cargo.
    pub fn append(&mut self, row: Row<'_>, bytes: &[u8], survey: &Survey, out: &mut Vec<u8>) -> Result<()> {
        self.split(bytes);
        push_row_header(out, self.width);
        let (mut scratch, mut previous) = (std::mem::take(&mut self.scratch), std::mem::take(&mut self.previous));
        let mut next = 0;
        for index in 0..self.width {
            let own = self.spans[index].clone().map(|span| &bytes[span]);
            let start = out.len();
            while let Some(slot) = self.slots.get(next).filter(|slot| slot.cell == index) {
                previous.clear();
                previous.extend(out.drain(start..));
                let cell = if previous.is_empty() { own } else { content(&previous) };
                let column = &self.table.columns[slot.mask.column];
                let origin = match slot.mask.is_embedded {
                    true => self.mask_embedded_keys(slot, row, cell, survey, &mut scratch)?,
                    false => self.origin(slot, row, bytes, cell, survey)?,
                };
                match origin {
                    Origin::Spared => push_cell(out, cell),
                    Origin::Given(value) => self.push(slot, column, vetted(value, &column.kind), out)?,
                    Origin::Masked(family, value) => {
                        let mask = &self.plan.masks.families[family].mask;
                        let made = mask.apply(&value, survey.settled(family), &mut scratch);
                        // In SQLite a real value may not fit its type either.
                        let excused =
                            |why| if convert(value, &column.kind).is_err() { Ok(made.clone()) } else { Err(why) };
                        self.push(slot, column, convert(made.clone(), &column.kind).or_else(excused), out)?;
                    }
                }
                self.slots[next].changed += u64::from(content(&out[start..]) != cell);
                next += 1;
            }
            if out.len() == start {
                push_cell(out, own.filter(|_| !self.stale.contains(&index)));
            }
        }
        (self.scratch, self.previous) = (scratch, previous);
        Ok(())
    }

    #[inline]
    fn push(&self, slot: &Slot<'_>, column: &Column, value: Result<Value<'_>, &str>, out: &mut Vec<u8>) -> Result<()> {
        let misfit = |why: &str| {
            let place = &self.plan.masks.families[slot.mask.family].place;
            Error::usage(format!("a masked value does not fit {} ({}): {why}", column.name, column.type_name)).at(place)
        };
        match value.map_err(misfit)? {
            Value::Null if column.nullable => push_cell(out, None),
            Value::Null => return Err(misfit("the value is NULL")),
            value => {
                let start = out.len();
                push_cell(out, Some(&[]));
                self.codec.encode(column, self.cargo.encoding, &value, out)?;
                let length = (out.len() - start - 4) as u32;
                out[start..start + 4].copy_from_slice(&length.to_be_bytes());
            }
        }
        Ok(())
    }

    /// The values of a row that was read, or that [`append`](Self::append) wrote.
    pub fn values(&self, bytes: &[u8]) -> Result<Vec<Value<'static>>> {
        let cells = Cells::of_row(bytes).take(self.width).enumerate();
        cells.map(|(index, cell)| self.decode(index, cell).map(Value::into_owned)).collect()
    }
}

fn replace_keys(value: Value<'static>, format: &KeyFormat, replace: &mut dyn FnMut(&str) -> String) -> Value<'static> {
    match value {
        Value::List(items) => {
            let element_format = KeyFormat::Prefixed(String::new());
            Value::List(items.into_iter().map(|item| replace_keys(item, &element_format, replace)).collect())
        }
        Value::Text(text) => Value::Text(format.replace_elements(&text, replace).into()),
        Value::Int(int) => Value::Text(format.replace_elements(&int.to_string(), replace).into()),
        Value::Bytes(ref bytes) if let Ok(text) = str::from_utf8(bytes) => {
            Value::Bytes(format.replace_elements(text, replace).into_bytes().into())
        }
        other => other,
    }
}

/// The content of one cell, given with its length.
#[inline]
fn content(framed: &[u8]) -> Option<&[u8]> {
    framed.split_first_chunk().filter(|(length, _)| i32::from_be_bytes(**length) >= 0).map(|(_, content)| content)
}

fn value_of(part: Part<'_>) -> Value<'_> {
    match part {
        Part::Null => Value::Null,
        Part::Int(int) => Value::Int(int.into()),
        Part::Real(real) => Value::Real(real),
        Part::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => Value::Text(Cow::Borrowed(text)),
        Part::Text(bytes) | Part::Bytes(bytes) => Value::Bytes(Cow::Borrowed(bytes)),
    }
}
