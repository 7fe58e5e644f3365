//! SQL that tries out the config's SQL and the schema's CHECKs. Written once for every engine.

use super::query::{Dialect, enclosed};
use super::source::{Snippet, SnippetKind};
use crate::schema::{Check, Schema, TableId};

/// Statements that all prepare only if the snippet is valid and complete in itself.
///
/// `a) OR (b` parses in brackets and `a UNION SELECT b` parses bare, but neither parses both ways.
pub fn snippet_checks(dialect: &dyn Dialect, snippet: &Snippet) -> [String; 2] {
    let (relation, sql) = (dialect.relation(snippet.table), &snippet.sql);
    match snippet.kind {
        SnippetKind::Condition => [
            format!("SELECT 1 FROM {relation} WHERE {sql}\n"),
            format!("SELECT 1 FROM {relation} WHERE {}", enclosed(sql)),
        ],
        SnippetKind::OrderBy => [
            format!("SELECT 1 FROM {relation} ORDER BY {sql}\n"),
            format!("SELECT rank() OVER (ORDER BY {sql}\n) FROM {relation}"),
        ],
    }
}

/// As [`snippet_checks`], for an expression. The last statement's one column has the expression's type.
pub fn expression_checks(dialect: &dyn Dialect, table: TableId, sql: &str) -> [String; 3] {
    let relation = dialect.relation(table);
    [
        format!("SELECT {sql}\n FROM {relation}"),
        // WHERE admits no aggregate, window or set of rows.
        format!("SELECT 1 FROM {relation} WHERE {} IS NULL", enclosed(sql)),
        format!("SELECT {} FROM {relation}", enclosed(sql)),
    ]
}

/// A query that returns a row if the CHECK would reject some row of the table with `nulls` set to NULL.
pub fn check_with_nulls(dialect: &dyn Dialect, schema: &Schema, id: TableId, check: &Check, nulls: &[usize]) -> String {
    let table = &schema.tables[id];
    let name = |column: &usize| dialect.quote(&table.columns[*column].name);
    let columns: Vec<String> = (check.columns.iter())
        .map(|column| match name(column) {
            name if nulls.contains(column) => format!("CASE WHEN 1 = 0 THEN {name} END AS {name}"),
            name => name,
        })
        .collect();
    let changed: Vec<String> = nulls.iter().map(|column| dialect.is_not_null(&name(column))).collect();
    let rows = format!("SELECT {} FROM {} WHERE {}", columns.join(", "), dialect.relation(id), changed.join(" OR "));
    let (alias, check) = (dialect.quote(&table.bare_name), enclosed(&check.sql));
    dialect.limited(format!("SELECT 1 FROM ({rows}) {alias} WHERE NOT {check}"), 1)
}
