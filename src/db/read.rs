//! The one request that the engine makes of a source: some fields of some rows of one table.

use std::sync::Arc;

use super::rank::Seed;
use crate::error::Result;
use crate::rows::{Encoding, KeyList, Row};
use crate::schema::{Check, KeyId, LinkId, Operand, Schema, TableId};

/// Some fields, and perhaps the cargo, of the rows of one table that `access` finds and that pass `conditions`.
#[derive(Debug, Clone)]
pub struct Read {
    pub table: TableId,
    pub access: Access,
    /// SQL, all of which must hold.
    pub conditions: Vec<String>,
    pub fields: Vec<Field>,
    pub cargo: Option<Cargo>,
    /// Stop after this many rows, whichever they are. A read by keys may give this many for each part of its list.
    pub limit: Option<u64>,
    /// With `limit`: take the rows from this end of the primary key, which the table must have.
    pub order: Option<KeyOrder>,
    /// The read only informs a heuristic, and no row is copied on the strength of it. Its locks need not be held.
    pub is_probe: bool,
}

impl Read {
    /// The number of a link's orphans.
    pub fn orphans(schema: &Schema, link: LinkId) -> Self {
        Self { access: Access::Orphans(link), ..Self::all(schema.links[link].child, vec![Field::Count]) }
    }

    /// With these columns as its cargo, for [`Source::values`](super::Source::values).
    pub fn with_values(self, columns: &[usize]) -> Self {
        let columns = columns.iter().copied().map(Operand::Column).collect();
        Self { cargo: Some(Cargo { columns, encoding: Encoding::Text }), ..self }
    }

    /// Up to `count` reads that share this one's keys, if that makes several and changes no field.
    pub fn pieces(&self, count: usize) -> Option<Vec<Self>> {
        let Access::Matching { via, keys, scan } = &self.access else { return None };
        if count.min(keys.len()) < 2 || self.fields.iter().any(Field::spans_keys) {
            return None;
        }
        let piece =
            |keys| Self { access: Access::Matching { via: *via, keys: Arc::new(keys), scan: *scan }, ..self.clone() };
        Some(keys.pieces(count).map(piece).collect())
    }

    /// Some fields of at most `limit` rows, for a heuristic.
    pub fn probe(table: TableId, fields: Vec<Field>, limit: u64) -> Self {
        Self { limit: Some(limit), is_probe: true, ..Self::all(table, fields) }
    }

    /// Takes the rows with the lowest primary keys.
    pub fn order_ascending(self) -> Self {
        Self { order: Some(KeyOrder::Ascending), ..self }
    }

    /// Takes the rows with the highest primary keys.
    pub fn order_descending(self) -> Self {
        Self { order: Some(KeyOrder::Descending), ..self }
    }

    /// Some fields of every row.
    pub fn all(table: TableId, fields: Vec<Field>) -> Self {
        Self {
            table,
            access: Access::All,
            conditions: Vec::new(),
            fields,
            cargo: None,
            limit: None,
            order: None,
            is_probe: false,
        }
    }
}

/// A direction along a table's primary key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyOrder {
    Ascending,
    Descending,
}

/// Which rows are read.
#[derive(Debug, Clone)]
pub enum Access {
    All,
    /// Exactly the rows whose `via` field is one of `keys`, which is never empty. Never asked of a
    /// [`Lookup::Client`](crate::schema::Lookup). With `scan`, one pass over the table is thought best.
    Matching {
        via: Via,
        keys: Arc<KeyList>,
        scan: bool,
    },
    /// The rows that do not use the link.
    Unused(LinkId),
    /// The rows that use the link and have no parent.
    Orphans(LinkId),
    /// Not the table's rows, but those of `rows` that fail the check. Each holds an SQL literal for each of the
    /// check's columns. The read's one field is the row's index.
    Failing {
        check: Check,
        rows: Arc<[Vec<String>]>,
    },
}

/// A field that rows can be found by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Via {
    Address,
    Key(KeyId),
    Link(LinkId),
}

/// Something that the engine wants to know of each row. Each gives one [`Cell`](crate::rows::Cell).
#[derive(Debug, Clone, PartialEq)]
pub enum Field {
    /// What tells the row from all others, for as long as the source is open.
    Address,
    /// The row's key as a parent. Rows whose keys the server finds equal give the same bytes.
    Key(KeyId),
    /// The [`Field::Key`] of the row's parents. An orphan gives `Cell::Orphan` or a key that no parent has.
    Link(LinkId),
    /// As [`Field::Link`], but the server always looks for the parent, so an orphan is always `Cell::Orphan`.
    Parent(LinkId),
    /// The link's columns as the child spells them. Where they have the parent's own types, the server finds the
    /// parents by this key, and the client finds them if they are spelled alike.
    Spelling(LinkId),
    /// A column's value: an integer, a boolean as 0 or 1, bytes, or else its text, with an array as JSON. Text is cut
    /// after [`EXCERPT_LENGTH`](Self::EXCERPT_LENGTH) characters.
    Excerpt(usize),
    /// The row's rank.
    Rank(Seed),
    /// The row's position by an ORDER BY list among the rows read, from 1, with ties equal. With `top`, rows
    /// past that position are left out. With `per_key`, it is compared only among the rows that one key finds.
    Position { order_by: String, top: Option<u64>, per_key: bool },
    /// 1 if the SQL is true, else 0.
    Test(String),
    /// Alone in its read, which gives rows whose numbers add up to the number of rows.
    Count,
}

impl Field {
    /// The most characters of an [`Excerpt`](Self::Excerpt).
    pub const EXCERPT_LENGTH: usize = 256;

    /// Whether it would change if the rows of some keys were read apart from those of the others.
    pub fn spans_keys(&self) -> bool {
        matches!(self, Self::Position { per_key: false, .. })
    }
}

impl From<Via> for Field {
    fn from(via: Via) -> Self {
        match via {
            Via::Address => Field::Address,
            Via::Key(key) => Field::Key(key),
            Via::Link(link) => Field::Link(link),
        }
    }
}

/// The values that are copied.
#[derive(Debug, Clone, PartialEq)]
pub struct Cargo {
    pub columns: Vec<Operand>,
    pub encoding: Encoding,
}

/// Takes each row that is read: the index of its read, its fields, and a function that appends its cargo to a
/// [batch](crate::rows::Batch)'s bytes, row header included. It must not call the source.
pub type Sink<'a> = dyn FnMut(usize, Row<'_>, &mut dyn FnMut(&mut Vec<u8>)) -> Result<()> + 'a;
