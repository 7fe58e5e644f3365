//! Generated columns that read a TIMESTAMP, such as `DATE(created_at)`.
//!
//! Their values cannot be written. The server computes them in the time zone of the session that writes the row, which
//! for a load is UTC, so that every instant is unambiguous. To reproduce the source's values, the rows of such a table
//! are instead written under the UTC offset that the source's zone had at each row's instant. A fixed offset is
//! unambiguous too, and needs no time zone tables at the destination.
//!
//! The application may have written in UTC whatever the server's zone is, so a sample decides between the two. Each
//! row that is copied is then tested at the source, and the run fails if its stored value would not be reproduced.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::catalog::{Catalog, column_named};
use super::definition::mentions;
use super::text::{TokenKind, edited, qualified, quote, tokens};
use super::types::Class;
use super::wire::{Connection, garbled};
use crate::error::{Doing, Result};
use crate::schema::{Column, Kind, Table, TableId};

const EPOCH_SQL: &str = "TIMESTAMP'1970-01-01 00:00:00'";
const EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);
/// The zone is sampled at this interval in seconds. No zone changes its offset and changes it back within a week.
const SAMPLE_INTERVAL: usize = 7 * 86_400;
const MAX_QUERY_COLUMNS: usize = 1000;
const SAMPLE_ROW_COUNT: usize = 1000;

/// By table: how the rows of each table with such a column are written.
pub type TimeZonePlans = HashMap<TableId, TimeZonePlan>;

#[derive(Clone)]
pub struct TimeZonePlan {
    /// The source's zone, unless the rows are written in UTC.
    pub zone: Option<Arc<ZoneOffsets>>,
    /// The TIMESTAMP columns that generated columns read. The first that is not NULL decides a row's offset.
    pub timestamp_columns: Vec<String>,
    /// A condition that holds for a row whose stored values the load would not reproduce, if any can be tested.
    pub mismatch_sql: Option<String>,
}

/// Each change of a zone's UTC offset, in ascending order: the Unix time, and the offset in seconds from then on.
pub struct ZoneOffsets(Vec<(i64, i64)>);

impl ZoneOffsets {
    /// Asks the server for the rules of the session's zone, whose name may mean nothing elsewhere, as `SYSTEM` does.
    fn read(connection: &mut Connection) -> Result<Self> {
        let instants: Vec<i64> = (1..i64::from(u32::MAX)).step_by(SAMPLE_INTERVAL).collect();
        let offsets = query_offsets(connection, &instants)?;
        // Past the last instant that the server supports, there is no offset.
        let samples: Vec<(i64, i64)> =
            instants.into_iter().zip(offsets).map_while(|(instant, offset)| Some((instant, offset?))).collect();
        let first_offset = samples.first().ok_or_else(garbled)?.1;
        // Bisects all intervals in which the offset changes at once.
        let mut intervals: Vec<[(i64, i64); 2]> =
            samples.array_windows().filter(|[before, after]| before.1 != after.1).copied().collect();
        while intervals.iter().any(|[before, after]| after.0 - before.0 > 1) {
            let midpoints: Vec<i64> = intervals.iter().map(|[before, after]| before.0.midpoint(after.0)).collect();
            let offsets = query_offsets(connection, &midpoints)?;
            for (([before, after], midpoint), offset) in intervals.iter_mut().zip(midpoints).zip(offsets) {
                let offset = offset.ok_or_else(garbled)?;
                *(if offset == before.1 { before } else { after }) = (midpoint, offset);
            }
        }
        Ok(Self([(i64::MIN, first_offset)].into_iter().chain(intervals.iter().map(|[_, after]| *after)).collect()))
    }

    /// The offset in minutes at the instant of a TIMESTAMP cell, unless that is the zero date.
    pub fn find_offset(&self, cell: &[u8]) -> Option<i64> {
        let instant = parse_cell(cell)?.duration_since(EPOCH).as_secs();
        Some(self.0[self.0.partition_point(|(start, _)| *start <= instant) - 1].1 / 60)
    }
}

fn parse_cell(cell: &[u8]) -> Option<DateTime> {
    str::from_utf8(cell).ok()?.parse().ok()
}

/// A TIMESTAMP cell as the local time at an offset in minutes, unless it is the zero date.
pub fn shift_timestamp(cell: &[u8], offset: i64) -> Option<String> {
    let local_time = parse_cell(cell)?.checked_add(SignedDuration::from_mins(offset)).ok()?;
    Some(local_time.strftime("%F %T%.f").to_string())
}

pub fn build_set_zone_sql(offset: i64) -> String {
    let sign = if offset < 0 { '-' } else { '+' };
    format!("SET time_zone = '{sign}{:02}:{:02}'", offset.abs() / 60, offset.abs() % 60)
}

fn query_offsets(connection: &mut Connection, instants: &[i64]) -> Result<Vec<Option<i64>>> {
    let mut offsets = Vec::new();
    for instants in instants.chunks(MAX_QUERY_COLUMNS) {
        let build_item = |instant| format!("TIMESTAMPDIFF(SECOND, {EPOCH_SQL}, FROM_UNIXTIME({instant})) - {instant}");
        let items: Vec<String> = instants.iter().map(build_item).collect();
        let row = connection.rows(&format!("SELECT {}", items.join(", ")))?.concat();
        offsets.extend(row.iter().map(|offset| offset.parse().ok()));
    }
    Ok(offsets)
}

/// A generated column that reads TIMESTAMP columns.
struct ZoneDependentColumn<'a> {
    column: &'a Column,
    expression: &'a str,
    is_stored: bool,
}

/// Plans each readable table that has such a column. `connection` is in the login's own time zone.
pub fn plan_time_zones(connection: &mut Connection, catalog: &Catalog, is_utc: bool) -> Result<TimeZonePlans> {
    let mut plans = TimeZonePlans::new();
    let mut zone: Option<Arc<ZoneOffsets>> = None;
    for (id, table) in catalog.schema.tables.iter().enumerate().filter(|(_, table)| table.barrier.is_none()) {
        let generated = table.columns.iter().filter(|column| column.generated).filter_map(|column| {
            let (expression, is_stored) = catalog.definitions[id].find_generation(&column.name)?;
            Some(ZoneDependentColumn { column, expression, is_stored })
        });
        let dependents: Vec<_> = generated.filter(|it| !list_timestamps(table, it.expression).is_empty()).collect();
        let timestamp_columns: Vec<String> =
            dependents.iter().flat_map(|dependent| list_timestamps(table, dependent.expression)).collect();
        if timestamp_columns.is_empty() {
            continue;
        }
        let row_offset = build_row_offset_sql(&timestamp_columns);
        let [local_mismatch, utc_mismatch] =
            [&*row_offset, "0"].map(|offset| build_mismatch_sql(table, &dependents, offset));
        let is_local = match (&local_mismatch, &utc_mismatch) {
            _ if is_utc => false,
            (Some(local), Some(utc)) => is_local_likelier(connection, table, local, utc)
                .doing(|| format!("sampling the generated columns of {}", table.name))?,
            _ => true,
        };
        if is_local && zone.is_none() {
            zone = Some(Arc::new(ZoneOffsets::read(connection).doing(|| "reading the source's time zone")?));
        }
        let mismatch_sql = if is_local { local_mismatch } else { utc_mismatch };
        plans.insert(id, TimeZonePlan { zone: zone.clone().filter(|_| is_local), timestamp_columns, mismatch_sql });
    }
    Ok(plans)
}

/// The stored TIMESTAMP columns that `expression` names.
fn list_timestamps(table: &Table, expression: &str) -> Vec<String> {
    let columns = mentions(expression).into_iter().filter_map(|name| Some(&table.columns[column_named(table, &name)?]));
    let timestamps = columns.filter(|column| Class::of(column) == Class::Timestamp && !column.generated);
    timestamps.map(|column| column.name.clone()).collect()
}

/// The offset in seconds under which a row is written, as [`ZoneOffsets::find_offset`] gives it.
fn build_row_offset_sql(timestamp_columns: &[String]) -> String {
    let build_offset = |name: &String| {
        let instant = format!("NULLIF(FLOOR(UNIX_TIMESTAMP({})), 0)", quote(name));
        format!("TIMESTAMPDIFF(SECOND, {EPOCH_SQL}, FROM_UNIXTIME({instant})) - {instant}")
    };
    format!("COALESCE({}, 0)", timestamp_columns.iter().map(build_offset).collect::<Vec<_>>().join(", "))
}

/// A condition that some stored value differs from what its expression gives under the offset `offset_sql`.
fn build_mismatch_sql(table: &Table, dependents: &[ZoneDependentColumn<'_>], offset_sql: &str) -> Option<String> {
    let build_comparison = |&ZoneDependentColumn { column, expression, is_stored }: &ZoneDependentColumn<'_>| {
        let all = tokens(expression, "");
        // That function reads the instant itself, which no zone changes.
        if !is_stored || all.iter().any(|token| token.is("UNIX_TIMESTAMP")) {
            return None;
        }
        let timestamps = list_timestamps(table, expression);
        let names = all.iter().filter(|token| token.kind == TokenKind::QuotedName);
        let edits = names.filter(|token| timestamps.contains(&token.unquoted())).map(|token| {
            let instant = format!("UNIX_TIMESTAMP({})", token.text);
            let local_time = format!("{EPOCH_SQL} + INTERVAL ({instant} + {offset_sql}) SECOND");
            (token.span.clone(), format!("IF({instant} > 0, {local_time}, {})", token.text))
        });
        build_equality_sql(column, &edited(expression, edits))
    };
    let comparisons: Vec<String> = dependents.iter().filter_map(build_comparison).collect();
    (!comparisons.is_empty()).then(|| format!("NOT ({})", comparisons.join(" AND ")))
}

/// A condition that `column` holds what storing `value` in it would give.
fn build_equality_sql(column: &Column, value: &str) -> Option<String> {
    let name = quote(&column.name);
    Some(match (Class::of(column), &column.kind) {
        (Class::Date | Class::Time, _) => format!("{name} <=> CAST({value} AS {})", column.type_name),
        (Class::Int, _) => format!("{name} <=> ROUND({value})"),
        (_, Kind::Decimal { digits: Some((precision, scale)) }) => {
            format!("{name} <=> CAST({value} AS DECIMAL({precision}, {scale}))")
        }
        (Class::Text, _) => format!("CONVERT({name} USING utf8mb4) <=> CONVERT({value} USING utf8mb4)"),
        _ => return None,
    })
}

/// Whether a sample of the rows has no more mismatches in the source's zone than in UTC.
fn is_local_likelier(
    connection: &mut Connection,
    table: &Table,
    local_mismatch: &str,
    utc_mismatch: &str,
) -> Result<bool> {
    let relation = qualified(&table.namespace, &table.bare_name);
    let sql = format!(
        "SELECT SUM(local_mismatch) > SUM(utc_mismatch) FROM (SELECT {local_mismatch} AS local_mismatch, \
         {utc_mismatch} AS utc_mismatch FROM {relation} LIMIT {SAMPLE_ROW_COUNT}) sample"
    );
    Ok(connection.value(&sql)? != "1")
}
