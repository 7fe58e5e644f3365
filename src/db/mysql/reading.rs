//! Reads as queries, and their results as rows.

use std::sync::Arc;

use mysql_common::constants::ColumnType;
use mysql_common::packets::Column as WireColumn;

use super::codec::whole_number;
use super::dialect::Spelling;
use super::snapshot::classify_conflict;
use super::source::MySql;
use super::text::quote;
use super::types::may_be_raw;
use super::warnings::ExpectedWarnings;
use super::wire::{self, Connection, Rows, split_row};
use crate::db::dependencies::list_queried_tables;
use crate::db::query::{self, Dialect, Query};
use crate::db::source::PROBE_LENGTH;
use crate::db::{Access, Cargo, Field, Read, Sink, Via};
use crate::error::{Error, Result};
use crate::rows::{Frame, KeySet, Part, Row, push_cell, push_row_header};
use crate::schema::{Kind, LinkId, Schema, TableId};

/// Statements up to this length share a round trip.
const SHORT_SQL: usize = 16 << 10;

/// One connection, at work on some reads.
pub struct Reading<'a> {
    pub source: &'a MySql,
    pub schema: &'a Schema,
    pub connection: &'a mut Connection,
}

/// A read, or a part of one, as SQL.
struct Piece {
    /// The index of the read.
    owner: usize,
    query: Query,
    /// How many of the query's columns are cargo.
    width: usize,
    /// The read's table, then those that the query joins.
    tables: Vec<TableId>,
    expected_warnings: ExpectedWarnings,
    /// The index of a field after the read's own: a test of [`mismatch_sql`](super::time_zones::TimeZonePlan).
    mismatch_field: Option<usize>,
}

/// A read by just the first parts of a link's keys, which finds the wanted rows and a few more.
struct Guess {
    piece: Piece,
    /// Its last field is the link's [`Field::Spelling`].
    read: Read,
    link: LinkId,
    wanted: KeySet,
}

impl Reading<'_> {
    /// See [`Source::read`](crate::db::Source::read).
    pub fn all(&mut self, reads: &[Read], sink: &mut Sink<'_>) -> Result<()> {
        let mut waiting = Vec::new();
        for (index, read) in reads.iter().enumerate() {
            match self.by_first_parts(index, read) {
                Some(guess) => self.run(&std::mem::take(&mut waiting), sink).and_then(|()| self.sift(guess, sink))?,
                None => waiting.extend(self.cut(index, read, false)),
            }
        }
        self.run(&waiting, sink)
    }

    /// A server takes longer over a list of composite keys than over their rows.
    fn by_first_parts(&self, owner: usize, read: &Read) -> Option<Guess> {
        let Access::Matching { via: Via::Link(link), keys, scan: false } = &read.access else { return None };
        let is_of_one_row = |field: &Field| !matches!(field, Field::Position { .. } | Field::Count);
        let key = &self.schema.keys[self.schema.links[*link].key];
        let suits = read.limit.is_none()
            && key.unique
            && self.schema.tables[key.table].has_index_on(&key.columns)
            && read.fields.iter().all(is_of_one_row)
            && self.schema.is_spelled_alike(*link)
            && query::first_part_will_do(self.schema, *link, keys);
        let fields = suits.then(|| [&read.fields[..], &[Field::Spelling(*link)]].concat())?;
        let read = Read { fields, ..read.clone() };
        // Two pieces could have the same first part, and so would both give its rows.
        let [piece] = self.cut(owner, &read, true).try_into().ok()?;
        Some(Guess { piece, read, link: *link, wanted: keys.iter().collect() })
    }

    /// Takes the rows that spell a key as its parent does, and then asks the server about the other spellings.
    fn sift(&mut self, Guess { piece, read, link, wanted }: Guess, sink: &mut Sink<'_>) -> Result<()> {
        let (owner, spelling, key) = (piece.owner, read.fields.len() - 1, self.schema.links[link].key);
        let is_wanted = |row: Row<'_>| row.key(spelling).is_some_and(|key| wanted.contains(key));
        let (mut others, mut respelled) = (KeySet::default(), KeySet::default());
        self.run(&[piece], &mut |_, row, cargo| {
            if is_wanted(row) {
                return sink(owner, row.first(spelling), cargo);
            }
            others.extend(row.key(spelling));
            Ok(())
        })?;
        if !self.schema.key_columns(key).any(|column| column.loose_equality) {
            return Ok(());
        }
        let parents = Read::all(self.schema.links[link].parent, vec![Field::Key(key)]);
        self.by_keys(&parents, Via::Key(key), &others, &mut |_, row, _| {
            respelled.extend(row.key(0).filter(|&key| wanted.contains(key)));
            Ok(())
        })?;
        self.by_keys(&read, Via::Link(link), &respelled, &mut |_, row, cargo| {
            if is_wanted(row) { Ok(()) } else { sink(owner, row.first(spelling), cargo) }
        })
    }

    /// Does a read for these keys in place of its own.
    fn by_keys(&mut self, read: &Read, via: Via, keys: &KeySet, sink: &mut Sink<'_>) -> Result<()> {
        let lists = keys.sorted_lists(PROBE_LENGTH).into_iter().map(Arc::new);
        let reads = lists.map(|keys| Read { access: Access::Matching { via, keys, scan: false }, ..read.clone() });
        self.run(&Vec::from_iter(reads.flat_map(|read| self.cut(0, &read, false))), sink)
    }

    /// The queries of a read. There are several if its keys do not fit in one packet.
    fn cut(&self, owner: usize, read: &Read, only_first_parts: bool) -> Vec<Piece> {
        let is_keyless = self.schema.tables[read.table].identity().is_none();
        let has_window =
            |field: &Field| matches!(field, Field::Position { .. }) || is_keyless && *field == Field::Address;
        let spelling =
            Spelling { buffered: read.fields.iter().any(has_window), only_first_parts, ..self.source.spelling() };
        let table = &self.schema.tables[read.table];
        let is_copied = |cargo: &Cargo| cargo.columns.len() >= table.stored_columns().len() && !read.is_probe;
        let zone_plan = self.source.time_zones.get(&read.table).filter(|_| read.cargo.as_ref().is_some_and(is_copied));
        let mismatch_sql = zone_plan.and_then(|plan| plan.mismatch_sql.as_ref());
        let query = match mismatch_sql {
            Some(sql) => {
                let fields = read.fields.iter().cloned().chain([Field::Test(sql.clone())]).collect();
                Query::new(&spelling, self.schema, &Read { fields, ..read.clone() })
            }
            None => Query::new(&spelling, self.schema, read),
        };
        match read.pieces((query.sql.len() + 1024).div_ceil(self.source.server.facts().max_packet)) {
            Some(pieces) => pieces.iter().flat_map(|piece| self.cut(owner, piece, only_first_parts)).collect(),
            None => vec![Piece {
                owner,
                width: read.cargo.as_ref().map_or(0, |cargo| cargo.columns.len()),
                tables: list_queried_tables(&spelling, self.schema, read, &query.sql),
                expected_warnings: ExpectedWarnings::of_read(self.schema, read, spelling.utc && mismatch_sql.is_none()),
                mismatch_field: mismatch_sql.map(|_| read.fields.len()),
                query,
            }],
        }
    }

    fn run(&mut self, pieces: &[Piece], sink: &mut Sink<'_>) -> Result<()> {
        // SQL with a `;` goes alone, so that the server can refuse a second statement in it.
        let can_share = |piece: &Piece| piece.query.sql.len() < SHORT_SQL && !piece.query.sql.contains(';');
        let most = (self.source.server.facts().max_packet / SHORT_SQL / 2).clamp(1, 64);
        let mut groups = pieces.chunk_by(|a, b| can_share(a) && can_share(b)).flat_map(|group| group.chunks(most));
        groups.try_for_each(|group| self.run_group(group, sink))
    }

    /// Runs pieces in one round trip. SHOW WARNINGS follows each but the last, whose warnings can still be asked for.
    fn run_group(&mut self, group: &[Piece], sink: &mut Sink<'_>) -> Result<()> {
        let query_locks = self.source.locks.begin_query(group.iter().flat_map(|piece| piece.tables.iter().copied()));
        let mut frame = Frame::default();
        let mut cells = Vec::new();
        let mut warnings = vec![Rows::new(); group.len()];
        let mut visit = |statement: usize, columns: &[WireColumn], row: &[u8]| {
            let Piece { owner, query, width, mismatch_field, tables, .. } =
                group.get(statement / 2).ok_or_else(wire::garbled)?;
            if statement % 2 == 1 {
                return wire::texts(row).map(|warning| warnings[statement / 2].push(warning));
            }
            split_row(row, &mut cells)?;
            let cell = |index: usize| cells[index].clone().map(|range| &row[range]);
            query.decode(&mut frame, |index| part(&columns[index], cell(index)));
            let fields = frame.row(0);
            let mut is_kept = false;
            sink(*owner, mismatch_field.map_or(fields, |field| fields.first(field)), &mut |out| {
                is_kept = true;
                push_row_header(out, *width);
                (0..*width).for_each(|index| push_cell(out, cell(query.field_columns + index)));
            })?;
            if is_kept && mismatch_field.is_some_and(|field| fields.number(field) == 1) {
                return Err(create_time_zone_error(&self.schema.tables[tables[0]].name));
            }
            Ok(())
        };
        let outcome = match group {
            [only] => self.connection.query_one(only.query.sql.as_bytes(), &mut visit),
            _ => {
                let statements: Vec<&str> = group.iter().map(|piece| &*piece.query.sql).collect();
                self.connection.query(statements.join("\n;SHOW WARNINGS;").as_bytes(), &mut visit)
            }
        };
        if let Err(error) = outcome {
            let table = group[(self.connection.completed / 2).min(group.len() - 1)].tables[0];
            let relation = self.source.spelling().relation(table);
            return Err(row_error(classify_conflict(error, &self.schema.tables[table].name, &relation)));
        }
        let counts: Vec<u16> = self.connection.warning_counts.iter().copied().step_by(2).collect();
        if self.connection.warnings > 0 {
            warnings[group.len() - 1] = self.connection.rows("SHOW WARNINGS")?;
        }
        for ((piece, count), listed) in group.iter().zip(counts).zip(warnings).filter(|((_, count), _)| *count > 0) {
            if !piece.expected_warnings.validate(count, listed)? && piece.width > 0 {
                self.validate_text_lengths(piece.tables[0])?;
            }
        }
        query_locks.release(self.connection)
    }

    /// Expected warnings have filled the server's list, and may hide that a long text was read as NULL.
    fn validate_text_lengths(&mut self, table_id: TableId) -> Result<()> {
        let table = &self.schema.tables[table_id];
        let relation = self.source.spelling().relation(table_id);
        let is_unbounded = |kind: &Kind| matches!(kind, Kind::Text { max_chars: None, .. });
        for column in table.columns.iter().filter(|column| may_be_raw(column) && is_unbounded(&column.kind)) {
            let name = quote(&column.name);
            let length = format!("GREATEST(LENGTH({name}), LENGTH(CONVERT({name} USING utf8mb4)))");
            let sql = format!("SELECT 1 FROM {relation} WHERE {length} >= @@max_allowed_packet LIMIT 1");
            if !self.connection.rows(&sql)?.is_empty() {
                let message = format!("a value of {}.{} is larger than max_allowed_packet", table.name, column.name);
                return Err(Error::failed(message).with_hint("raise max_allowed_packet on the source"));
            }
        }
        Ok(())
    }
}

fn create_time_zone_error(table: &str) -> Error {
    Error::failed(format!(
        "a generated column of {table} would change: it reads a TIMESTAMP, and a row was written in a time zone that \
         the load cannot reproduce"
    ))
    .with_hint(
        "rewrite the table's rows in the server's time zone or in UTC, filter such rows out, or list it under `empty`",
    )
}

#[inline]
fn part<'a>(column: &WireColumn, cell: Option<&'a [u8]>) -> Part<'a> {
    use ColumnType::*;
    let Some(bytes) = cell else { return Part::Null };
    let text = || std::str::from_utf8(bytes).unwrap_or_default();
    let number = match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG
        | MYSQL_TYPE_YEAR => whole_number(bytes).map(Part::Int),
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => text().parse().ok().map(Part::Real),
        _ => None,
    };
    // The upper half of BIGINT UNSIGNED stays as its digits.
    number.unwrap_or(Part::Text(bytes))
}

/// Errors about the connection, rights, locks and limits have a hint. Any other may quote a value.
fn row_error(error: Error) -> Error {
    let is_about_sql = error.code().is_some_and(|code| !["1053", "1064", "1213", "1317"].contains(&code));
    if is_about_sql && error.hint().is_none() { error.quoting_rows() } else { error }
}
