//! Storing a chunk of rows in one transaction.
//!
//! Rows go as the parameters of a [prepared](super::prepared) INSERT. That needs no `local_infile`, spares the server
//! its parser, and unlike LOAD DATA LOCAL never turns an error into a skipped row. The rest go as [SQL](super::insert).

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use super::connect::{Facts, WRITING};
use super::insert::{Insert, Statement};
use super::prepared::{Form, Group};
use super::wire::{Connection, shaped};
use crate::error::{Error, Result};
use crate::rows::{Batch, Cells};

/// The most bytes in a statement.
const LONGEST: usize = 2 << 20;
/// The values in a statement that has a `?` for each. Few suit the server best, but it idles for a round trip after each.
const PARAMETERS: RangeInclusive<usize> = 1_500..=32_000;
const PARAMETERS_PER_MICROSECOND: usize = 8;
/// MySQL spells out the values of each execution for its logs, even if it keeps none. This way it escapes far less.
const UNESCAPED: &str = "SET @offcut_mode = @@sql_mode, sql_mode = CONCAT(@@sql_mode, ',NO_BACKSLASH_ESCAPES')";
const ESCAPED: &str = "SET sql_mode = @offcut_mode";
/// From this many rows, that saves more than the round trip to undo it.
const WORTH_A_MODE: usize = 256;
/// Warnings that are about the statement and not its values: unsafe for the binary log, and deprecated.
const HARMLESS: &[&str] = &["1592", "1287", "1681"];

/// Stores chunks on one server.
pub struct Store {
    /// The shortest so far, in microseconds.
    round_trip: AtomicUsize,
}

/// Whether a table's expressions might give other values under `NO_BACKSLASH_ESCAPES`. LIKE has an escape by default.
pub fn minds_escapes(definition: &str) -> bool {
    super::text::tokens(definition, "").iter().any(|token| token.is("LIKE") || token.text.contains('\\'))
}

impl Store {
    pub fn new() -> Self {
        Self { round_trip: AtomicUsize::new(usize::MAX) }
    }

    /// Stores all of the rows or none. See [`minds_escapes`].
    pub fn chunk(
        &self,
        connection: &mut Connection,
        facts: &Facts,
        insert: &Insert,
        minds_escapes: bool,
        chunk: &Batch,
    ) -> Result<()> {
        let limit = facts.max_packet.saturating_sub(insert.head.len() + 512).clamp(512, LONGEST);
        let log = facts.binlog_format.as_deref().unwrap_or("ROW");
        // The `mysql` client would not replay a CR or a NUL that is logged as it is.
        let is_unescaped = !facts.mariadb && log == "ROW" && !minds_escapes && chunk.rows >= WORTH_A_MODE;
        // A log of statements cannot hold an array.
        let form = if facts.has_arrays && log != "STATEMENT" { Form::Array } else { Form::Spelled };
        let mut storing = || {
            let parameters = self.begin(connection, if is_unescaped { UNESCAPED } else { "" })?;
            let rest = as_parameters(connection, insert, chunk, (form, parameters), limit)?;
            if is_unescaped {
                connection.execute(ESCAPED)?;
            }
            as_sql(connection, insert, rest, limit)?;
            connection.execute("COMMIT")
        };
        // An open transaction would hold up whoever drops the table.
        storing().inspect_err(|_| _ = connection.execute(format!("ROLLBACK; {WRITING}")))
    }

    /// Starts a transaction, and returns how many values its statements should have.
    fn begin(&self, connection: &mut Connection, settings: &str) -> Result<usize> {
        let sent = Instant::now();
        connection.execute(format!("BEGIN; {settings}"))?;
        let taken = sent.elapsed().as_micros() as usize;
        let parameters = self.round_trip.fetch_min(taken, Ordering::Relaxed).min(taken) * PARAMETERS_PER_MICROSECOND;
        Ok((parameters.next_power_of_two() / 2).clamp(*PARAMETERS.start(), *PARAMETERS.end()))
    }
}

/// Returns the rows that are left.
fn as_parameters<'a>(
    connection: &mut Connection,
    insert: &'a Insert,
    chunk: &'a Batch,
    (form, parameters): (Form, usize),
    limit: usize,
) -> Result<Vec<Cells<'a>>> {
    let fitting = chunk.rows * limit / 4 / chunk.bytes.len();
    // Preparing costs about as much as one statement of SQL.
    let most = fitting.min(chunk.rows / 4);
    let rows = match form {
        Form::Array => fitting,
        // In steps, so that the next chunk can use the same statement.
        Form::Spelled => (parameters / insert.parameters.len().max(1)).min((most + 1).next_power_of_two() / 2),
    };
    let is_worth_it = rows.min(most) > 1 && !insert.parameters.is_empty();
    let statement = (&*insert.head, &*insert.parameters);
    let mut group = if is_worth_it { Group::prepare(connection, statement, form, rows)? } else { None };
    let mut rest = Vec::new();
    let mut execute = |group: &mut Group<'_>| group.execute(connection).and_then(|()| check_warnings(connection, 0));
    chunk.each_row(|cells| {
        let row = cells.clone();
        if !group.as_mut().is_some_and(|group| group.push(cells, limit / 2)) {
            rest.push(row);
        }
        group.as_mut().filter(|group| group.rows.len() == rows).map_or(Ok(()), &mut execute)
    })?;
    match group {
        Some(mut group) if form == Form::Array && !group.rows.is_empty() => execute(&mut group)?,
        group => rest.extend(group.into_iter().flat_map(|group| group.rows)),
    }
    Ok(rest)
}

fn as_sql(connection: &mut Connection, insert: &Insert, rows: Vec<Cells<'_>>, limit: usize) -> Result<()> {
    let mut statements = insert.statements(limit);
    let mut emit = |statement: Statement<'_>| {
        connection.execute(statement.sql).and_then(|()| check_warnings(connection, statement.warnings))
    };
    rows.into_iter().try_for_each(|cells| statements.push(cells, &mut emit))?;
    statements.flush(&mut emit)
}

/// A warning means that a value was changed. Only an enum's error value is meant to give one.
pub fn check_warnings(connection: &mut Connection, expected: usize) -> Result<()> {
    let count = usize::from(connection.warnings);
    if count == expected.min(u16::MAX.into()) {
        return Ok(());
    }
    let all: Vec<[String; 3]> = shaped(connection.rows("SHOW WARNINGS")?)?;
    let harmless = all.iter().filter(|[_, code, _]| HARMLESS.contains(&code.as_str())).count();
    let telling = all.iter().filter(|[_, code, _]| !HARMLESS.contains(&code.as_str()));
    match telling.min_by_key(|[_, code, _]| code == "1265").filter(|_| count > expected + harmless) {
        Some([_, code, message]) => Err(Error::failed(format!("a value would be changed: {message}")).with_code(code)),
        // An ordinary login cannot raise `max_error_count`, which may cut the list short or leave it empty.
        None if count > expected + harmless && harmless == 0 => {
            Err(Error::failed(format!("a value would be changed: the server gave {count} warning(s) and lists none"))
                .with_hint("raise max_error_count on the destination to see them"))
        }
        None => Ok(()),
    }
}
