//! Cells, and the types of columns.
//!
//! Any column can hold any storage class, so a cell starts with a byte that says which. Numbers follow as eight
//! little-endian bytes, text and blobs as they are. There is one [`Encoding`].

use std::borrow::Cow;

use rusqlite::types::ValueRef;

use crate::db::Codec;
use crate::error::{Error, Result};
use crate::rows::{Encoding, Value, push_cell};
use crate::schema::{Column, Kind};

const INTEGER: u8 = 1;
const REAL: u8 = 2;
const TEXT: u8 = 3;
const BLOB: u8 = 4;

/// What a column turns values into as it stores them. It is the column's `type_code`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Affinity {
    None,
    Text,
    Numeric,
    Integer,
    Real,
}

impl Affinity {
    pub fn of(column: &Column) -> Self {
        [Self::None, Self::Text, Self::Numeric, Self::Integer, Self::Real][column.type_code as usize]
    }

    /// The rules of SQLite's "Determination Of Column Affinity", in their order.
    pub fn of_type(type_name: &str, strict: bool) -> Self {
        let name = type_name.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        match () {
            () if has(&["INT"]) => Self::Integer,
            () if has(&["CHAR", "CLOB", "TEXT"]) => Self::Text,
            () if has(&["BLOB"]) || name.is_empty() || (strict && name == "ANY") => Self::None,
            () if has(&["REAL", "FLOA", "DOUB"]) => Self::Real,
            () => Self::Numeric,
        }
    }

    /// Whether comparisons under the two affinities convert values alike.
    pub fn compares_like(self, other: Self) -> bool {
        let numeric = |affinity| matches!(affinity, Self::Numeric | Self::Integer | Self::Real);
        self == other || (numeric(self) && numeric(other))
    }

    /// Whether this affinity leaves unchanged whatever a column of the other has stored.
    pub fn keeps(self, stored: Self) -> bool {
        self == stored || self == Self::None || (self.compares_like(stored) && ![self, stored].contains(&Self::Real))
    }

    /// What the declared type says that a column is meant for.
    pub fn kind(self, type_name: &str) -> Kind {
        let name = type_name.to_ascii_uppercase();
        let mut words = name.split(['(', ',', ')']).map(str::trim);
        let base = words.next().unwrap_or_default();
        let sizes: Vec<u32> = words.filter_map(|size| size.parse().ok()).collect();
        match (self, base) {
            (Self::Integer, _) => Kind::Int { bits: 64, unsigned: false },
            (Self::Real, _) => Kind::Float { bits: 64 },
            (Self::Text, _) => Kind::Text { max_chars: sizes.first().copied(), padded: false },
            (Self::None, _) if base.contains("BLOB") => Kind::Bytes { max: None },
            (_, "BOOL" | "BOOLEAN") => Kind::Bool,
            (_, "DATE") => Kind::Date,
            (_, "TIME") => Kind::Time,
            (_, "DATETIME" | "TIMESTAMP") => Kind::Timestamp { zoned: false },
            (_, "UUID") => Kind::Uuid,
            (_, "JSON") => Kind::Json,
            (_, "DECIMAL" | "NUMERIC") => {
                let scale = sizes.get(1).map_or(Some(0), |&scale| scale.try_into().ok());
                Kind::Decimal { digits: sizes.first().and_then(|&precision| precision.try_into().ok()).zip(scale) }
            }
            _ => Kind::Any,
        }
    }
}

/// Appends a value as a cell, with its length.
#[inline]
pub fn push_value(out: &mut Vec<u8>, value: ValueRef<'_>) {
    let (tag, bytes) = match value {
        ValueRef::Null => return push_cell(out, None),
        ValueRef::Integer(int) => (INTEGER, &int.to_le_bytes()[..]),
        ValueRef::Real(real) => (REAL, &real.to_le_bytes()[..]),
        ValueRef::Text(bytes) => (TEXT, bytes),
        ValueRef::Blob(bytes) => (BLOB, bytes),
    };
    let [a, b, c, d] = (bytes.len() as u32 + 1).to_be_bytes();
    out.extend_from_slice(&[a, b, c, d, tag]);
    out.extend_from_slice(bytes);
}

#[inline]
pub fn value_of(cell: Option<&[u8]>) -> ValueRef<'_> {
    let number = |bytes: &[u8]| bytes.try_into().expect("a number's cell holds eight bytes");
    match cell.and_then(<[u8]>::split_first) {
        None => ValueRef::Null,
        Some((&INTEGER, bytes)) => ValueRef::Integer(i64::from_le_bytes(number(bytes))),
        Some((&REAL, bytes)) => ValueRef::Real(f64::from_le_bytes(number(bytes))),
        Some((&TEXT, bytes)) => ValueRef::Text(bytes),
        Some((_, bytes)) => ValueRef::Blob(bytes),
    }
}

pub struct SqliteCodec;

impl Codec for SqliteCodec {
    fn decode<'a>(&self, column: &Column, _: Encoding, cell: &'a [u8]) -> Result<Value<'a>> {
        Ok(match value_of(Some(cell)) {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(int @ (0 | 1)) if column.kind == Kind::Bool => Value::Bool(int == 1),
            ValueRef::Integer(int) => Value::Int(int.into()),
            ValueRef::Real(real) => Value::Real(real),
            ValueRef::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => Value::Text(Cow::Borrowed(text)),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Value::Bytes(Cow::Borrowed(bytes)),
        })
    }

    fn encode(&self, column: &Column, _: Encoding, value: &Value<'_>, out: &mut Vec<u8>) -> Result<()> {
        let unfit = |what: &str| Error::failed(format!("SQLite cannot store {what} in {}", column.name));
        let (tag, bytes) = match value {
            Value::Bool(truth) => (INTEGER, &i64::from(*truth).to_le_bytes()[..]),
            Value::Int(int) => {
                (INTEGER, &i64::try_from(*int).map_err(|_| unfit("so large an integer"))?.to_le_bytes()[..])
            }
            Value::Real(real) => (REAL, &real.to_le_bytes()[..]),
            Value::Text(text) => (TEXT, text.as_bytes()),
            Value::Bytes(bytes) => (if Affinity::of(column) == Affinity::Text { TEXT } else { BLOB }, &bytes[..]),
            Value::Null | Value::List(_) => return Err(unfit("a list")),
        };
        out.push(tag);
        out.extend_from_slice(bytes);
        Ok(())
    }
}
