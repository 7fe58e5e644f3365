//! Warnings as errors. The server reports with a warning that it has changed a value, or replaced it with NULL.

use super::types::{Class, may_be_raw};
use super::wire::{self, Rows, shaped};
use crate::db::dependencies::list_links;
use crate::db::{Access, Read};
use crate::error::{Error, Result};
use crate::schema::Schema;

/// Warnings about a statement and not about its values.
const STATEMENT_WARNINGS: &[&str] = &[
    "1592", // unsafe for the binary log
    "1287", // deprecated syntax
    "1681", // deprecated feature
    "4095", // deprecated delimiter in a date
    "4096", // superfluous delimiter in a date
    "1739", // an index cannot be used
    "3170", // the range optimizer ran out of memory
];
/// What a test for characters that UTF-8 cannot represent gives for those characters.
const CHARSET_WARNINGS: &[&str] = &["1300", "1977"];
/// What a zero or invalid date gives, and a key that is not of its parent's type.
const COERCION_WARNINGS: &[&str] = &["1292", "1366", "1411", "1918"];

/// The warnings that Offcut's own SQL in a read provokes by design.
#[derive(Clone, Copy)]
pub struct ExpectedWarnings {
    /// The read only samples values, or tests constants.
    is_any_expected: bool,
    has_charset_test: bool,
    has_coercion: bool,
}

impl ExpectedWarnings {
    pub fn of_read(schema: &Schema, read: &Read, is_utc: bool) -> Self {
        let table = &schema.tables[read.table];
        let pairs = || list_links(read).flat_map(|link| schema.column_pairs(link));
        let is_date = |column| matches!(Class::of(column), Class::Date | Class::Timestamp);
        let converts_timestamps = !is_utc && table.columns.iter().any(|column| Class::of(column) == Class::Timestamp);
        let has_date_key = table.keys().flatten().any(|&column| is_date(&table.columns[column]));
        let coerces_keys = pairs().any(|(child, parent)| Class::of(child) != Class::of(parent) || is_date(parent));
        Self {
            is_any_expected: read.is_probe || matches!(read.access, Access::Failing { .. }),
            has_charset_test: table.columns.iter().any(may_be_raw)
                || pairs().any(|(child, parent)| child.collation != parent.collation),
            has_coercion: converts_timestamps || has_date_key || coerces_keys,
        }
    }

    fn contains(self, level: &str, code: &str) -> bool {
        // MariaDB explains why it uses no index in notes of this code.
        let is_optimizer_note = level == "Note" && code == "1105";
        is_optimizer_note
            || STATEMENT_WARNINGS.contains(&code)
            || self.has_charset_test && CHARSET_WARNINGS.contains(&code)
            || self.has_coercion && COERCION_WARNINGS.contains(&code)
    }

    /// Fails for any other warning in `listed`, the result of SHOW WARNINGS for a query that gave `count`.
    /// Returns whether the list was complete.
    pub fn validate(self, count: u16, listed: Rows) -> Result<bool> {
        if self.is_any_expected {
            return Ok(true);
        }
        let listed: Vec<[String; 3]> = shaped(listed)?;
        if listed.is_empty() {
            return Err(Error::failed(format!("the server gave {count} warning(s) and lists none"))
                .with_hint("raise max_error_count on the source to see them"));
        }
        let Some([_, code, message]) = listed.iter().find(|[level, code, _]| !self.contains(level, code)) else {
            return Ok(listed.len() >= count.into());
        };
        let message = format!("the server gave a warning: {message} (warning {code})");
        // A warning that no limit of the server explains comes from the config's SQL.
        Err(match code.parse().ok().and_then(wire::hint) {
            Some(hint) => Error::failed(message).with_code(code).with_hint(hint),
            None => Error::usage(message)
                .with_code(code)
                .quoting_rows()
                .with_hint("change the config's SQL so that it gives no warning on any row"),
        })
    }
}
