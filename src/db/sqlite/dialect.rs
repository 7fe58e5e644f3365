//! How SQLite spells queries, and how keys reach it.
//!
//! A foreign key check gives the child's value the parent's affinity, and compares under the parent's collation.
//! `parent = +child` does the same, because a value with `+` in front has no affinity of its own.

use std::rc::Rc;

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Assign, ToSql, Value, ValueRef};
use rusqlite::vtab::array::{self, Array};

use super::catalog::{BINARY, Catalog};
use super::codec::{Affinity, push_value, value_of};
use crate::db::Field;
use crate::db::Via;
use crate::db::query::{Dialect, KeyPartType, Wanted, WantedPart, lookup_by_indexes};
use crate::rows::{Key, KeyList, Part};
pub use crate::schema::quoted as quote;
use crate::schema::{Column, Kind, Lookup, Operand, Schema, TableId};

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn collated(value: &str, like: &Column) -> String {
    format!("{value} COLLATE {}", quote(like.collation.as_deref().unwrap_or(BINARY)))
}

impl Dialect for Catalog {
    fn quote(&self, name: &str) -> String {
        quote(name)
    }

    fn relation(&self, table: TableId) -> String {
        quote(&self.schema.tables[table].name)
    }

    fn address(&self, table: TableId) -> Vec<String> {
        self.address_columns(table).map(|column| quote(&column.name)).collect()
    }

    fn key_part(&self, value: &str, _: &Column) -> String {
        value.to_owned()
    }

    fn rank_part(&self, value: &str, _: &Column) -> String {
        value.to_owned()
    }

    /// `substr` would turn a number into text.
    fn build_excerpt(&self, value: &str, _: &Column) -> String {
        let length = Field::EXCERPT_LENGTH;
        format!("CASE WHEN typeof({value}) IN ('text', 'blob') THEN substr({value}, 1, {length}) ELSE {value} END")
    }

    fn get_key_part_type(&self, column: &Column) -> KeyPartType {
        match column.kind {
            Kind::Text { .. } => KeyPartType::Text,
            Kind::Bytes { .. } => KeyPartType::Bytes,
            _ => KeyPartType::IntegerOrText,
        }
    }

    /// True where the parent's affinity can change nothing that the child's has let through.
    fn bytes_decide(&self, child: &Column, parent: &Column) -> bool {
        let affinity = Affinity::of(parent);
        !parent.loose_equality && (affinity == Affinity::None || affinity.compares_like(Affinity::of(child)))
    }

    fn comparable(&self, value: &str, _: &Column, parent: &Column) -> String {
        collated(&format!("+{value}"), parent)
    }

    fn least(&self, value: &str, _: &Column) -> String {
        format!("min({value} COLLATE BINARY)")
    }

    /// The keys are the statement's one parameter: see [`key_array`].
    fn matches(&self, wanted: &Wanted<'_>) -> String {
        // With a COLLATE that changes nothing, SQLite would still use no index for a key of several parts.
        let compared = |part: &WantedPart<'_>| {
            if part.column.collation == part.parent.collation {
                part.value.clone()
            } else {
                collated(&part.value, part.parent)
            }
        };
        let values: Vec<String> = match &wanted.parts[..] {
            [] => self.address(wanted.table),
            parts => parts.iter().map(compared).collect(),
        };
        let width = values.len();
        let condition = if width == 1 && wanted.keys.as_ints().is_some() {
            format!("{} IN rarray(?1)", values[0])
        } else {
            let parts: Vec<String> = (0..width).map(|index| format!("offcut_part(value, {width}, {index})")).collect();
            let within = |width: usize| {
                format!("({}) IN (SELECT {} FROM rarray(?1))", values[..width].join(", "), parts[..width].join(", "))
            };
            // Most rows of a scan fail on the first part, which is tested in half the time.
            if wanted.scan && width > 1 { format!("{} AND {}", within(1), within(width)) } else { within(width) }
        };
        let rowid = &self.address(wanted.table)[0];
        let by_rowid = wanted.parts.iter().all(|part| part.value == *rowid);
        if wanted.scan || wanted.only_keys || by_rowid || !self.layouts[wanted.table].has_rowid {
            return condition;
        }
        // Sorting the rowids first reads each page once, and lets the destination append.
        format!("{rowid} IN (SELECT {rowid} FROM {} WHERE {condition})", self.relation(wanted.table))
    }
}

impl Catalog {
    fn address_columns(&self, table: TableId) -> impl Iterator<Item = &Column> {
        self.layouts[table].address.iter().map(move |&column| &self.schema.tables[table].columns[column])
    }
}

pub fn lookup(schema: &Schema, table: TableId, via: Via) -> Lookup {
    let exact = match via {
        Via::Address | Via::Key(_) => true,
        // A key is compared under the child's affinity, and an index serves only its own collation.
        Via::Link(link) => {
            schema.links[link].columns.iter().all(|operand| matches!(operand, Operand::Column(_)))
                && schema.column_pairs(link).all(|(child, parent)| {
                    Affinity::of(child).compares_like(Affinity::of(parent)) && child.collation == parent.collation
                })
        }
    };
    if exact { lookup_by_indexes(schema, table, via) } else { Lookup::Client }
}

/// Keys as a parameter for `rarray`, still packed. The SQL function `offcut_part` unpacks them.
pub fn key_array(keys: &KeyList) -> Array {
    let value = |key| match key {
        Key::Int(int) => Value::Integer(int),
        Key::Packed(bytes) => Value::Blob(bytes.to_vec()),
    };
    Rc::new(keys.iter().map(value).collect())
}

/// A value that outlives its key. Unlike rusqlite's own, it can be text that is not UTF-8.
struct Unpacked(Vec<u8>);

impl ToSql for Unpacked {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        value_of(self.0.get(size_of::<u32>()..)).to_sql(assign)
    }
}

/// Adds what [`Dialect::matches`] needs to a connection.
pub fn install(connection: &Connection) -> rusqlite::Result<()> {
    array::load_module(connection)?;
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_DIRECTONLY;
    connection.create_scalar_function("offcut_part", 3, flags, |call| {
        let key = match call.get_raw(0) {
            ValueRef::Integer(int) => Key::Int(int),
            other => Key::Packed(other.as_blob()?),
        };
        let (width, index) = (call.get::<u16>(1)?, call.get::<u16>(2)?);
        let mut cell = Vec::new();
        push_value(&mut cell, value_of_part(key.parts(width.into()).nth(index.into()).unwrap_or(Part::Null)));
        Ok(Unpacked(cell))
    })
}

fn value_of_part(part: Part<'_>) -> ValueRef<'_> {
    match part {
        Part::Null => ValueRef::Null,
        Part::Int(int) => ValueRef::Integer(int),
        Part::Real(real) => ValueRef::Real(real),
        Part::Text(bytes) => ValueRef::Text(bytes),
        Part::Bytes(bytes) => ValueRef::Blob(bytes),
    }
}

#[inline]
pub fn part_of_value(value: ValueRef<'_>) -> Part<'_> {
    match value {
        ValueRef::Null => Part::Null,
        ValueRef::Integer(int) => Part::Int(int),
        ValueRef::Real(real) => Part::Real(real),
        ValueRef::Text(bytes) => Part::Text(bytes),
        ValueRef::Blob(bytes) => Part::Bytes(bytes),
    }
}
