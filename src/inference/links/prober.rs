//! Looks sampled values up in a parent's key: in memory if the parent's sample is complete, and otherwise in its index.
//!
//! A pass first [requests](Prober::request) all of its lookups, then [executes](Prober::execute) them in one batch.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Inputs;
use crate::db::{Access, Field, Read, Via};
use crate::error::Result;
use crate::inference::sample::{SampleValue, read_probes};
use crate::rows::{Frame, KeySet, Part, Row};
use crate::schema::{Column, Kind, ParentKey, Schema, TableId};

/// The most values that are sent for one key in one batch.
const MAX_LOOKUPS_PER_KEY: usize = 20_000;
const KEYS_PER_READ: usize = 2_000;

/// One column of a key.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum KeyValue {
    Int(i64),
    Text(String),
    Bytes(Vec<u8>),
}

impl KeyValue {
    pub fn from_sample(value: SampleValue<'_>) -> Option<Self> {
        match value {
            SampleValue::Int(int) => Some(Self::Int(int)),
            SampleValue::Text(text) => Some(Self::Text(text.to_owned())),
            SampleValue::Bytes(bytes) => Some(Self::Bytes(bytes.to_vec())),
            SampleValue::Null | SampleValue::Truncated(_) | SampleValue::Other => None,
        }
    }

    /// The value as an integer, if it is one or spells one.
    pub fn to_int(&self) -> Option<i64> {
        match self {
            Self::Int(int) => Some(*int),
            Self::Text(text) => text.parse().ok(),
            Self::Bytes(_) => None,
        }
    }

    pub fn is_uuid(&self) -> bool {
        let is_valid = |(index, byte): (usize, u8)| {
            if [8, 13, 18, 23].contains(&index) { byte == b'-' } else { byte.is_ascii_hexdigit() }
        };
        matches!(self, Self::Text(text) if text.len() == 36 && text.bytes().enumerate().all(is_valid))
    }

    /// The value as `column` would store and compare it, or `None` if it cannot be a value of that column.
    fn convert_for(&self, column: &Column) -> Option<Self> {
        match (&column.kind, self) {
            (Kind::Int { .. } | Kind::Decimal { .. }, _) => self.to_int().map(Self::Int),
            (Kind::Uuid, Self::Text(text)) => self.is_uuid().then(|| Self::Text(text.to_lowercase())),
            (Kind::Text { .. }, Self::Int(int)) => Some(Self::Text(int.to_string())),
            (Kind::Text { .. }, Self::Bytes(_)) => None,
            (Kind::Text { .. }, Self::Text(text)) if text.contains('\0') => None,
            (Kind::Text { .. }, Self::Text(text)) if column.loose_equality => {
                Some(Self::Text(text.to_ascii_lowercase()))
            }
            (Kind::Uuid, Self::Int(_)) => None,
            _ => Some(self.clone()),
        }
    }

    fn to_part(&self, column: &Column) -> Part<'_> {
        match self {
            Self::Int(int) => Part::Int(*int),
            Self::Text(text) if matches!(column.kind, Kind::Bytes { .. }) => Part::Bytes(text.as_bytes()),
            Self::Text(text) => Part::Text(text.as_bytes()),
            Self::Bytes(bytes) => Part::Bytes(bytes),
        }
    }
}

/// A parent table, and the columns of one of its keys.
pub type KeyColumns = (TableId, Vec<usize>);

/// The rows of a parent that are known so far, by one key.
#[derive(Default)]
struct KnownRows {
    /// With the fields of the table's sample.
    rows: Frame,
    row_indexes: HashMap<Vec<KeyValue>, usize>,
    requested: HashSet<Vec<KeyValue>>,
}

pub struct Prober<'a> {
    inputs: &'a Inputs<'a>,
    known: HashMap<KeyColumns, KnownRows>,
    pending: BTreeMap<KeyColumns, Frame>,
}

impl<'a> Prober<'a> {
    pub fn new(inputs: &'a Inputs<'a>) -> Self {
        Self { inputs, known: HashMap::default(), pending: BTreeMap::new() }
    }

    /// Queues the lookup of each of `keys`, which have one value for each of `parent`'s columns.
    pub fn request<'k>(&mut self, parent: &KeyColumns, keys: impl IntoIterator<Item = &'k [KeyValue]>) {
        let inputs = self.inputs;
        let sample = &inputs.samples[parent.0];
        let known = self.known.entry(parent.clone()).or_insert_with(|| {
            let mut known = KnownRows::default();
            sample.rows.rows().for_each(|row| known.add_row(inputs, parent, row));
            known
        });
        if sample.is_complete {
            return;
        }
        let columns: Vec<&Column> = parent.1.iter().map(|&column| inputs.get_column(parent.0, column)).collect();
        for key in keys {
            let Some(converted) = convert_key(inputs, parent, key) else { continue };
            let pending = self.pending.entry(parent.clone()).or_default();
            let is_needed = !known.row_indexes.contains_key(&converted) && pending.len() < MAX_LOOKUPS_PER_KEY;
            if is_needed && known.requested.insert(converted.clone()) {
                // Text is sent in its own letter case, since only the server knows which differences it ignores.
                let get_part = |index: usize| match (&key[index], &columns[index].kind) {
                    (text @ KeyValue::Text(_), Kind::Text { .. }) => text.to_part(columns[index]),
                    _ => converted[index].to_part(columns[index]),
                };
                pending.push_key(key.len(), get_part, None);
                pending.end_row();
            }
        }
    }

    /// Does the queued lookups.
    pub fn execute(&mut self) -> Result<()> {
        let inputs = self.inputs;
        let mut pending = std::mem::take(&mut self.pending);
        pending.retain(|_, keys| !keys.is_empty());
        if pending.is_empty() {
            return inputs.context.cancel.check();
        }
        let mut schema = Schema { tables: inputs.schema.tables.clone(), ..Schema::default() };
        let mut reads = Vec::new();
        let mut parents = Vec::new();
        for (parent, keys) in &pending {
            let (table, columns) = parent.clone();
            let via = Via::Key(schema.keys.len());
            let unique = schema.tables[table].is_unique(&columns);
            schema.keys.push(ParentKey { table, columns, when: None, unique });
            let keys: KeySet = keys.rows().filter_map(|row| row.key(0)).collect();
            for list in keys.sorted_lists(KEYS_PER_READ) {
                let read = Read::probe(table, inputs.samples[table].fields.clone(), 2 * KEYS_PER_READ as u64);
                reads.push(Read { access: Access::Matching { via, keys: Arc::new(list), scan: false }, ..read });
                parents.push(parent);
            }
        }
        read_probes(inputs.source, inputs.context, &schema, &reads, &mut |index, row| {
            let known = self.known.get_mut(parents[index]).expect("`request` added the parent");
            known.add_row(inputs, parents[index], row);
        })
    }

    /// The parent's row with this key, which was requested. It has the fields of the table's sample.
    pub fn find_row(&self, parent: &KeyColumns, key: &[KeyValue]) -> Option<Row<'_>> {
        let known = self.known.get(parent)?;
        known.row_indexes.get(&convert_key(self.inputs, parent, key)?).map(|&index| known.rows.row(index))
    }

    pub fn contains(&self, parent: &KeyColumns, key: &[KeyValue]) -> bool {
        self.find_row(parent, key).is_some()
    }
}

impl KnownRows {
    fn add_row(&mut self, inputs: &Inputs<'_>, parent: &KeyColumns, row: Row<'_>) {
        let sample = &inputs.samples[parent.0];
        let get_value = |&column: &usize| {
            let value = SampleValue::from_cell(row.cell(sample.find_field(&Field::Excerpt(column))?));
            KeyValue::from_sample(value)?.convert_for(inputs.get_column(parent.0, column))
        };
        if let Some(key) = parent.1.iter().map(get_value).collect() {
            self.row_indexes.insert(key, self.rows.len());
            self.rows.push_row(row);
        }
    }
}

fn convert_key(inputs: &Inputs<'_>, (table, columns): &KeyColumns, key: &[KeyValue]) -> Option<Vec<KeyValue>> {
    key.iter().zip(columns).map(|(value, &column)| value.convert_for(inputs.get_column(*table, column))).collect()
}
