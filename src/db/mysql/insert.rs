//! Rows as INSERT statements, for scripts and for the rows that a prepared statement cannot carry.

use std::sync::Arc;

use super::json_doubles::{InexactDouble, find_inexact_doubles};
use super::prepared::Parameter;
use super::text::{push_hex, quote_all};
use super::time_zones::{TimeZonePlan, ZoneOffsets, build_set_zone_sql, shift_timestamp};
use super::types::{Class, charset, raw};
use crate::rows::Cells;
use crate::schema::Column;

/// INSERT into some columns of a table.
pub struct Insert {
    /// Up to and with `VALUES`.
    pub head: String,
    /// Empty if no row can go as the parameters of a prepared statement.
    pub parameters: Vec<Parameter>,
    names: Vec<String>,
    classes: Vec<Class>,
    charsets: Vec<String>,
    /// Whether doubles in JSON are [set separately](super::json_doubles).
    replaces_json_doubles: bool,
    /// The zone in which rows are written, unless that is UTC, and the cells that decide a row's offset.
    zone: Option<(Arc<ZoneOffsets>, Vec<usize>)>,
}

/// One statement, and how many warnings it must give.
pub struct Statement<'a> {
    pub sql: &'a [u8],
    pub warnings: usize,
}

/// Statements of about a given length, made from rows.
pub struct Statements<'a> {
    insert: &'a Insert,
    limit: usize,
    sql: Vec<u8>,
    warnings: usize,
    /// The session's UTC offset, in minutes.
    offset: i64,
}

pub type Emit<'a, E> = dyn FnMut(Statement<'_>) -> Result<(), E> + 'a;

impl Insert {
    /// `columns` are the source's.
    pub fn new<'c>(table: &str, columns: impl Iterator<Item = &'c Column> + Clone) -> Self {
        Self {
            head: format!("INSERT INTO {table} ({}) VALUES", quote_all(columns.clone().map(|column| &column.name))),
            parameters: columns.clone().map(Parameter::of).collect(),
            classes: columns.clone().map(Class::of).collect(),
            names: columns.clone().map(|column| column.name.clone()).collect(),
            charsets: columns.map(|column| charset(column).to_owned()).collect(),
            replaces_json_doubles: true,
            zone: None,
        }
    }

    /// Writes the rows as the table's `plan` says, if it has one.
    pub fn with_time_zone(mut self, plan: Option<&TimeZonePlan>) -> Self {
        if let Some(TimeZonePlan { zone: Some(zone), timestamp_columns, .. }) = plan {
            let cells = timestamp_columns.iter().filter_map(|name| self.names.iter().position(|own| own == name));
            self.zone = Some((zone.clone(), cells.collect()));
            self.parameters.clear();
        }
        self
    }

    /// For a server whose JSON parser is exact.
    pub fn trust_json_parser(&mut self) {
        self.replaces_json_doubles = false;
        for parameter in self.parameters.iter_mut().filter(|parameter| **parameter == Parameter::InexactJson) {
            *parameter = Parameter::Text(Class::Json);
        }
    }

    /// The UTC offset in minutes under which a row must be written, unless any will do.
    fn find_row_offset(&self, cells: &Cells<'_>) -> Option<i64> {
        let (zone, indexes) = self.zone.as_ref()?;
        indexes.iter().find_map(|&index| zone.find_offset(cells.clone().nth(index)??))
    }

    /// Each JSON cell that needs JSON_REPLACE, with the arguments that follow the document.
    fn build_json_replacements(&self, cells: &Cells<'_>) -> Vec<(usize, Vec<u8>)> {
        let mut replacements = Vec::new();
        if !self.replaces_json_doubles || !self.classes.contains(&Class::Json) {
            return replacements;
        }
        for (index, cell) in cells.clone().enumerate().filter(|(index, _)| self.classes[*index] == Class::Json) {
            let mut arguments = Vec::new();
            for InexactDouble { path, literal } in find_inexact_doubles(cell.unwrap_or_default()) {
                arguments.push(b',');
                push_text(&mut arguments, &path);
                arguments.extend(b",".iter().chain(literal.as_bytes()));
            }
            replacements.extend((!arguments.is_empty()).then_some((index, arguments)));
        }
        replacements
    }

    pub fn statements(&self, limit: usize) -> Statements<'_> {
        Statements { insert: self, limit, sql: Vec::new(), warnings: 0, offset: 0 }
    }
}

fn push_text(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'\'');
    for &byte in text {
        match byte {
            b'\'' | b'\\' => out.extend([b'\\', byte]),
            0 => out.extend(b"\\0"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            0x1A => out.extend(b"\\Z"),
            _ => out.push(byte),
        }
    }
    out.push(b'\'');
}

impl Statements<'_> {
    pub fn push<E>(&mut self, cells: Cells<'_>, emit: &mut Emit<'_, E>) -> Result<(), E> {
        const LEAST_SPILLED: usize = 64;
        // Escapes and hexadecimal may double a value.
        let longest: usize = cells.clone().map(|cell| 2 * cell.map_or(0, <[u8]>::len) + 16).sum();
        let json_replacements = self.insert.build_json_replacements(&cells);
        let longest = longest + json_replacements.iter().map(|(_, arguments)| arguments.len() + 16).sum::<usize>();
        if let Some(offset) = self.insert.find_row_offset(&cells) {
            self.set_offset(offset, emit)?;
        }
        if self.sql.len() + longest > self.limit {
            self.emit_rows(emit)?;
        }
        let (insert, spills) = (self.insert, longest > self.limit);
        self.sql.extend_from_slice(if self.sql.is_empty() { insert.head.as_bytes() } else { b"," });
        self.sql.extend_from_slice(b"\n(");
        let mut variables = 0;
        for (index, cell) in cells.enumerate() {
            let (class, out) = (insert.classes[index], &mut self.sql);
            out.extend((index > 0).then_some(b','));
            let Some(cell) = cell else {
                out.extend_from_slice(b"NULL");
                continue;
            };
            let is_shifted = class == Class::Timestamp && self.offset != 0;
            let local_time = if is_shifted { shift_timestamp(cell, self.offset) } else { None };
            let cell = local_time.as_ref().map_or(cell, String::as_bytes);
            let json_arguments = json_replacements.iter().find(|(json_index, _)| *json_index == index);
            if json_arguments.is_some() {
                out.extend_from_slice(b"JSON_REPLACE(");
            }
            let (bytes, charset) = match raw(class, cell) {
                Some(bytes) => (bytes, insert.charsets[index].as_str()),
                None => (cell, if class == Class::Bytes { "binary" } else { "utf8mb4" }),
            };
            let is_digits =
                || !cell.is_empty() && cell.iter().all(|byte| byte.is_ascii_digit() || b".-".contains(byte));
            match class {
                // Only a warning makes the error value.
                Class::Enum if bytes.is_empty() && !cell.is_empty() => {
                    self.warnings += 1;
                    out.push(b'0');
                }
                Class::Int | Class::Bit | Class::Decimal if is_digits() => out.extend_from_slice(cell),
                // A value too long for one statement goes ahead, piece by piece.
                _ if spills && bytes.len() > LEAST_SPILLED => {
                    let mut names = Vec::new();
                    for piece in bytes.chunks(self.limit / 2) {
                        variables += 1;
                        names.push(format!("@offcut_{variables}"));
                        let mut sql = format!("SET @offcut_{variables} = ").into_bytes();
                        push_hex(&mut sql, piece);
                        emit(Statement { sql: &sql, warnings: 0 })?;
                    }
                    out.extend_from_slice(format!("CONVERT(CONCAT({}) USING {charset})", names.join(",")).as_bytes());
                }
                Class::Bytes => push_hex(out, bytes),
                _ if bytes.len() < cell.len() => {
                    out.extend_from_slice(format!("_{charset} ").as_bytes());
                    push_hex(out, bytes);
                }
                _ => push_text(out, bytes),
            }
            if let Some((_, arguments)) = json_arguments {
                out.extend(arguments.iter().chain(b")"));
            }
        }
        self.sql.push(b')');
        if spills { self.emit_rows(emit) } else { Ok(()) }
    }

    /// Emits the rows that are left, and leaves the session in UTC.
    pub fn flush<E>(&mut self, emit: &mut Emit<'_, E>) -> Result<(), E> {
        self.emit_rows(emit)?;
        self.set_offset(0, emit)
    }

    fn set_offset<E>(&mut self, offset: i64, emit: &mut Emit<'_, E>) -> Result<(), E> {
        if offset == self.offset {
            return Ok(());
        }
        self.emit_rows(emit)?;
        self.offset = offset;
        emit(Statement { sql: build_set_zone_sql(offset).as_bytes(), warnings: 0 })
    }

    fn emit_rows<E>(&mut self, emit: &mut Emit<'_, E>) -> Result<(), E> {
        if !self.sql.is_empty() {
            emit(Statement { sql: &self.sql, warnings: std::mem::take(&mut self.warnings) })?;
        }
        self.sql.clear();
        Ok(())
    }
}
