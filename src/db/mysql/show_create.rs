//! Reads table definitions without loss.
//!
//! SHOW CREATE TABLE passes through a three-byte character set, and so damages some literals:
//!
//! | Literal | The server prints | Remedy |
//! |---|---|---|
//! | In an expression, on MySQL | `?` for each byte of a four-byte character | The result is fetched as binary |
//! | A binary default, on MariaDB | Its bytes, which need not be UTF-8 | It is rewritten in hexadecimal |
//! | An ENUM or SET label; a text default, on MariaDB | `?` for a four-byte character | A query fetches its value |

use std::ops::Range;

use super::definition::Definition;
use super::text::{Token, TokenKind, bracketed, edited, hex, qualified, quoted_length, tokens};
use super::wire::{Connection, garbled, shaped};
use crate::error::Result;

/// The errors of a missing privilege on a table and on a column.
pub const DENIED: &[&str] = &["1142", "1143"];

/// How many rows are searched for one that has a label. A later row with a label that was not found fails to load.
const LABEL_SEARCH_ROW_COUNT: usize = 100_000;

/// A literal of a column's definition that may have lost characters.
struct SuspectLiteral {
    column_index: usize,
    span: Range<usize>,
    /// Queries that may give its true value, the cheapest first.
    queries: Vec<String>,
}

/// The definition of each `(database, table)`, or the server's refusal of it. The session's `sql_mode` must not change
/// how definitions are printed.
pub fn read_definitions(connection: &mut Connection, tables: &[(&str, &str)]) -> Result<Vec<Result<Definition>>> {
    let mut statements = vec!["SET character_set_results = binary".to_owned()];
    statements.extend(tables.iter().map(|(database, name)| format!("SHOW CREATE TABLE {}", qualified(database, name))));
    statements.push("SET character_set_results = utf8mb4".into());
    let mut outcomes = connection.run_each_decoded(&statements, decode_definition)?;
    outcomes.pop().ok_or_else(garbled)??;
    outcomes.remove(0)?;
    let mut definitions = Vec::new();
    for ((database, name), outcome) in tables.iter().zip(outcomes) {
        let mut definition = outcome.and_then(|rows| {
            let [_, sql] = shaped(rows)?.pop().ok_or_else(garbled)?;
            Definition::parse(&sql, database)
        });
        if let Ok(definition) = &mut definition {
            restore_literals(connection, &qualified(database, name), definition)?;
        }
        definitions.push(definition);
    }
    Ok(definitions)
}

/// `sql` as text, with each string literal that is not UTF-8 in hexadecimal.
fn decode_definition(sql: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(sql) {
        return text.to_owned();
    }
    let mut output = Vec::new();
    let mut rest = sql;
    while let Some(&first) = rest.first() {
        let length = if matches!(first, b'\'' | b'`') { quoted_length(rest, first == b'\'') } else { 1 };
        let (token, tail) = rest.split_at(length);
        match token {
            [b'\'', content @ .., b'\''] if str::from_utf8(content).is_err() => {
                // The space separates it from an introducer such as `_binary`.
                output.extend((output.last() != Some(&b' ')).then_some(b' '));
                output.extend(hex(&unescape_bytes(content)).bytes());
            }
            _ => output.extend_from_slice(token),
        }
        rest = tail;
    }
    String::from_utf8_lossy(&output).into_owned()
}

fn unescape_bytes(content: &[u8]) -> Vec<u8> {
    let mut bytes = content.iter().copied();
    let unescape_next = || match bytes.next()? {
        b'\'' => bytes.next(),
        b'\\' => bytes.next().map(|escaped| match escaped {
            b'0' => 0,
            b'n' => b'\n',
            b'r' => b'\r',
            b'Z' => 0x1A,
            other => other,
        }),
        byte => Some(byte),
    };
    std::iter::from_fn(unescape_next).collect()
}

fn restore_literals(connection: &mut Connection, relation: &str, definition: &mut Definition) -> Result<()> {
    let columns = definition.columns.iter().enumerate().filter(|(_, sql)| sql.contains('?'));
    let suspects: Vec<_> = columns.flat_map(|(index, sql)| find_suspect_literals(relation, index, sql)).collect();
    // From the last to the first, so that an edit moves no span that is still to be edited.
    for suspect in suspects.into_iter().rev() {
        let sql = &mut definition.columns[suspect.column_index];
        for query in &suspect.queries {
            let value = match connection.value(query) {
                // The login cannot read the column, so none of its rows is copied.
                Err(error) if error.code().is_some_and(|code| DENIED.contains(&code)) => break,
                outcome => outcome?,
            };
            let printed: String = value.chars().map(|c| if c.len_utf8() == 4 { '?' } else { c }).collect();
            if quote_text(&printed) == sql[suspect.span.clone()] {
                *sql = edited(sql, [(suspect.span, quote_text(&value))]);
                break;
            }
        }
    }
    Ok(())
}

/// The labels and the default of one column that hold a `?`, in their order.
fn find_suspect_literals(relation: &str, column_index: usize, sql: &str) -> Vec<SuspectLiteral> {
    let all = tokens(sql, "");
    let [name, type_name, ..] = &all[..] else { return Vec::new() };
    let is_suspect = |token: &&Token<'_>| token.kind == TokenKind::Text && token.text.contains('?');
    // One row of NULLs, whose column keeps its type and its default, and which reads no row of the table.
    let typed_row = format!("FROM (SELECT 1) offcut_row LEFT JOIN {relation} ON 0");
    let name = name.text;
    let mut suspects = Vec::new();
    if type_name.is_any(&["enum", "set"]) {
        for (index, item) in bracketed(&all).0.into_iter().enumerate() {
            let Some(label) = item.first().filter(is_suspect) else { continue };
            let number = if type_name.is("enum") { index as u64 + 1 } else { 1 << index };
            // A recursive query stores its later rows in the first one's type, which turns a number into its label.
            let conversion = format!(
                "WITH RECURSIVE labels (label, step) AS (SELECT {name}, 0 {typed_row} \
                 UNION ALL SELECT {number}, 1 FROM labels WHERE step = 0) SELECT label FROM labels WHERE step = 1"
            );
            // MySQL 8.0 makes that type VARCHAR, so there only a row can show the label.
            let rows = format!("FROM (SELECT {name} FROM {relation} LIMIT {LABEL_SEARCH_ROW_COUNT}) sample");
            let search = if type_name.is("enum") {
                format!("SELECT {name} {rows} WHERE {name} + 0 = {number} LIMIT 1")
            } else {
                let position = format!("BIT_COUNT(({name} + 0) & {}) + 1", number - 1);
                let member = format!("SUBSTRING_INDEX(SUBSTRING_INDEX({name}, ',', {position}), ',', -1)");
                format!("SELECT {member} {rows} WHERE ({name} + 0) & {number} LIMIT 1")
            };
            suspects.push(SuspectLiteral { column_index, span: label.span.clone(), queries: vec![conversion, search] });
        }
    }
    let default = all.windows(2).find(|pair| pair[0].is("DEFAULT")).map(|pair| &pair[1]);
    if let Some(default) = default.filter(is_suspect).filter(|_| type_name.is_any(&["char", "varchar", "enum", "set"]))
    {
        let query = format!("SELECT DEFAULT({name}) FROM (SELECT {name} {typed_row} LIMIT 1) defaults");
        suspects.push(SuspectLiteral { column_index, span: default.span.clone(), queries: vec![query] });
    }
    suspects
}

/// A literal with the escapes that the server prints.
fn quote_text(text: &str) -> String {
    let escapes = [("\\", "\\\\"), ("'", "''"), ("\0", "\\0"), ("\n", "\\n"), ("\r", "\\r")];
    format!("'{}'", escapes.iter().fold(text.to_owned(), |text, (plain, escaped)| text.replace(plain, escaped)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_literals_that_are_not_utf8_become_hexadecimal() {
        let sql = b"`a'b` binary(5) DEFAULT '\xff\\0''\\\\' COMMENT 'it''s' CHECK (x <> _binary'\xc0')";
        let expected = "`a'b` binary(5) DEFAULT X'ff00275c' COMMENT 'it''s' CHECK (x <> _binary X'c0')";
        assert_eq!(super::decode_definition(sql), expected);
    }
}
