//! A description of some rows of one table, and the cheapest reads that find them.

use std::sync::Arc;

use crate::db::{Access, Field, Read, Source, Via};
use crate::error::Result;
use crate::report::first_few;
use crate::rows::{Cell, KeySet, Row};
use crate::schema::{LinkId, Lookup, Schema, TableId};

/// Past this share, sending the keys costs more than fetching the rows that do not match.
const CLIENT_SHARE: f64 = 0.8;
/// Sending a key and hashing it costs about as much as fetching this many bytes of a table.
const KEY_BYTES: u64 = 400;
/// So few keys are always worth sending, whatever the statistics say.
const FEW_KEYS: usize = 2_000;
/// Reads of fewer rows than this share one connection and one round trip.
const QUICK_READ: u64 = 5_000;

/// The rows of a table that pass every part of this.
#[derive(Debug, Clone)]
pub struct Rows {
    pub table: TableId,
    /// SQL.
    pub conditions: Vec<String>,
    /// The row's field is one of these keys.
    pub by: Option<(Via, Arc<KeySet>)>,
    /// Those keys may be spelled otherwise than the field, so only the server can match them.
    pub is_respelled: bool,
    /// If the row uses the link, its parent's key is one of these.
    pub within: Vec<(LinkId, Arc<KeySet>)>,
}

/// Reads that together find at least the wanted rows, each once, and the tests that drop the others.
pub struct Reads {
    pub reads: Vec<Read>,
    pub sieve: Sieve,
}

#[derive(Clone, Default)]
pub struct Sieve {
    /// A field, the keys that pass, and whether NULL does.
    tests: Vec<(usize, Arc<KeySet>, bool)>,
}

/// Where a field is among `fields`, to which it is added if need be.
pub fn field_index(fields: &mut Vec<Field>, field: Field) -> usize {
    fields.iter().position(|own| *own == field).unwrap_or_else(|| {
        fields.push(field);
        fields.len() - 1
    })
}

/// Whether only the client can match keys on the field, because it decodes them.
pub fn is_encoded(schema: &Schema, via: Via) -> bool {
    matches!(via, Via::Link(link) if schema.links[link].format().is_some())
}

/// The tables of some reads, for a message.
pub fn tables_of(schema: &Schema, reads: &[Read]) -> String {
    let mut names: Vec<&str> = reads.iter().map(|read| &*schema.tables[read.table].name).collect();
    names.dedup();
    first_few(&names, 12)
}

impl Sieve {
    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    #[inline]
    pub fn passes(&self, row: Row<'_>) -> bool {
        self.tests.iter().all(|(field, keys, null_passes)| match row.cell(*field) {
            Cell::Key(key) => keys.contains(key),
            Cell::Null => *null_passes,
            Cell::Orphan => false,
            // A `within` test, which NULL passes, requires every parent. A `by` test finds the row by any of them.
            Cell::List(mut list) if *null_passes => list.all(|key| key.is_some_and(|key| keys.contains(key))),
            Cell::List(list) => list.flatten().any(|key| keys.contains(key)),
        })
    }
}

impl Rows {
    pub fn all(table: TableId) -> Self {
        Self { table, conditions: Vec::new(), by: None, is_respelled: false, within: Vec::new() }
    }

    pub fn by(table: TableId, via: Via, keys: Arc<KeySet>) -> Self {
        Self { by: Some((via, keys)), ..Self::all(table) }
    }

    pub fn is_surely_empty(&self) -> bool {
        self.by.as_ref().is_some_and(|(_, keys)| keys.is_empty())
    }

    pub fn is_everything(&self) -> bool {
        self.conditions.is_empty() && self.by.is_none() && self.within.is_empty()
    }

    /// The rows' addresses, if nothing else describes them.
    pub fn addresses(&self) -> Option<&KeySet> {
        match &self.by {
            Some((Via::Address, keys)) if self.conditions.is_empty() && self.within.is_empty() => Some(keys),
            _ => None,
        }
    }

    /// The number of rows, where that takes no reading.
    pub fn known_count(&self) -> Option<u64> {
        self.addresses().map(|addresses| addresses.len() as u64)
    }

    /// A guess at the number of rows.
    pub fn expected(&self, schema: &Schema) -> u64 {
        let share = self.narrowest(schema).map_or(1.0, |(via, keys, _)| self.share(schema, via, keys));
        self.known_count().unwrap_or((schema.tables[self.table].rows as f64 * share).ceil() as u64)
    }

    /// A guess at the bytes that these reads of them return, or 0 if that is up to the conditions.
    pub fn least_bytes(&self, schema: &Schema, reads: &Reads) -> u64 {
        let table = &schema.tables[self.table];
        match &reads.reads[..] {
            _ if !self.conditions.is_empty() => 0,
            [Read { access: Access::All, .. }] => table.bytes,
            _ => self.expected(schema).saturating_mul(table.bytes / table.rows.max(1)),
        }
    }

    /// Whether one of their reads looks at so few rows that it takes about as long as a round trip.
    pub fn is_quick(&self, schema: &Schema, read: &Read) -> bool {
        let probes = matches!(read.access, Access::Matching { scan: false, .. });
        QUICK_READ > if probes { self.expected(schema) } else { schema.tables[self.table].rows }
    }

    /// The share of all keys that `keys` is thought to be.
    fn share(&self, schema: &Schema, via: Via, keys: &KeySet) -> f64 {
        let keyed = if let Via::Link(link) = via { schema.links[link].parent } else { self.table };
        (keys.len() as f64 / schema.tables[keyed].rows.max(1) as f64).min(1.0)
    }

    /// Each test by key: the field, the keys, and whether NULL passes.
    fn tests(&self) -> impl Iterator<Item = (Via, &Arc<KeySet>, bool)> {
        let by = self.by.iter().map(|(via, keys)| (*via, keys, false));
        by.chain(self.within.iter().map(|(link, keys)| (Via::Link(*link), keys, true)))
    }

    /// The test to find the rows by.
    fn narrowest(&self, schema: &Schema) -> Option<(Via, &Arc<KeySet>, bool)> {
        let share = |test: &(Via, &Arc<KeySet>, bool)| self.share(schema, test.0, test.1);
        self.tests().take(if self.by.is_some() { 1 } else { usize::MAX }).min_by(|a, b| share(a).total_cmp(&share(b)))
    }

    /// A sieve for all of the tests but the one on `done`. It adds the fields that it needs.
    pub fn sieve(&self, fields: &mut Vec<Field>, done: Option<Via>) -> Sieve {
        let done = self.tests().position(|(via, ..)| Some(via) == done);
        let left = self.tests().enumerate().filter(|(index, _)| Some(*index) != done);
        let tests = left.map(|(_, (via, keys, nulls))| (field_index(fields, via.into()), keys.clone(), nulls));
        Sieve { tests: tests.collect() }
    }

    /// Plans the reads. Their fields start with `fields`.
    pub fn reads(&self, source: &dyn Source, schema: &Schema, mut fields: Vec<Field>) -> Reads {
        let in_one_read = fields.iter().any(Field::spans_keys);
        let narrowest = self.narrowest(schema).filter(|(_, keys, _)| !in_one_read || source.has_room_for(keys));
        let narrowest = narrowest.filter(|(via, ..)| !is_encoded(schema, *via));
        let by_server = narrowest.and_then(|(via, keys, nulls)| {
            let mut accesses = self.accesses(source, schema, via, keys)?;
            if let (Via::Link(link), true) = (via, nulls) {
                accesses.extend((!schema.is_always_used(&schema.links[link])).then_some(Access::Unused(link)));
            }
            (accesses.len() <= 1 || !in_one_read).then_some((via, accesses))
        });
        let sieve = self.sieve(&mut fields, by_server.as_ref().map(|(via, _)| *via));
        let mut conditions = self.conditions.clone();
        if let Some((via @ Via::Link(link), _)) = self.by
            && is_encoded(schema, via)
        {
            conditions.extend(schema.links[link].when.clone());
        }
        let read = |access| Read { access, conditions: conditions.clone(), ..Read::all(self.table, fields.clone()) };
        let accesses = by_server.map_or(vec![Access::All], |(_, accesses)| accesses);
        Reads { reads: accesses.into_iter().map(read).collect(), sieve }
    }

    /// Calls `visit` with each of the rows, whose fields start with `fields`.
    pub fn scan(
        &self,
        source: &dyn Source,
        schema: &Schema,
        fields: Vec<Field>,
        visit: &mut dyn FnMut(Row<'_>),
    ) -> Result<()> {
        let Reads { reads, sieve } = self.reads(source, schema, fields);
        source.read(schema, &reads, &mut |_, row, _| {
            if sieve.passes(row) {
                visit(row);
            }
            Ok(())
        })
    }

    /// Some columns of the rows, as text.
    pub fn texts(&self, source: &dyn Source, schema: &Schema, columns: &[usize]) -> Result<Vec<Vec<String>>> {
        let Reads { reads, sieve } = self.reads(source, schema, Vec::new());
        let reads: Vec<Read> = reads.into_iter().map(|read| read.with_values(columns)).collect();
        let mut found = Vec::new();
        source.values(schema, &reads, &mut |_, row, values| {
            found.extend(sieve.passes(row).then(|| values.iter().map(ToString::to_string).collect()));
        })?;
        Ok(found)
    }

    /// How the server finds the rows that have these keys, unless the client had better.
    fn accesses(&self, source: &dyn Source, schema: &Schema, via: Via, keys: &KeySet) -> Option<Vec<Access>> {
        let (table, are_many) = (&schema.tables[self.table], keys.len() > FEW_KEYS);
        let share = if are_many { self.share(schema, via, keys) } else { 0.0 };
        let lookup = match source.lookup(schema, self.table, via) {
            lookup @ (Lookup::Index | Lookup::Scan) if are_many && via != Via::Address => {
                source.cheapest(schema, self.table, (via, lookup), keys, (table.rows as f64 * share) as u64)
            }
            lookup => lookup,
        };
        let scan = lookup == Lookup::Scan;
        // For a pass over the table, the server must first put the keys in a hash table.
        let weight = if scan && !keys.is_dense() { KEY_BYTES } else { 0 };
        let outnumbered = are_many && (keys.len() as u64 > table.rows || keys.len() as u64 * weight > table.bytes);
        if !keys.is_empty() && !self.is_respelled && (lookup == Lookup::Client || share > CLIENT_SHARE || outnumbered) {
            return None;
        }
        let rows_per_key = (table.rows as f64 * share) as usize / keys.len().max(1);
        let length = if scan { usize::MAX } else { source.probe_length(table, keys, rows_per_key) };
        let lists = keys.sorted_lists(length);
        Some(lists.into_iter().map(|keys| Access::Matching { via, keys: Arc::new(keys), scan }).collect())
    }
}
