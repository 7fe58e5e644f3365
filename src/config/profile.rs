//! A profile: what is known about a framework's tables that their data cannot show. `docs/profiles.md` has the format.

use serde::Deserialize;

use super::diagnostic::Diagnostic;
use super::model::LinkRule;
use super::read::{Fault, read};
use super::yaml;

/// Table names may start with `{prefix}`, which stands for any text that makes all of `detect` match.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The framework's name, for reports.
    pub name: String,
    /// The tables that identify the framework. With none, the profile always applies.
    pub detect: Vec<String>,
    /// Like `metadata`, but recognized even where the framework is not.
    pub migration_tables: Vec<MigrationTable>,
    /// Tables that are kept whole in every job, and never masked automatically.
    pub metadata: Vec<String>,
    /// Tables that a runnable subset keeps whole.
    pub configuration: Vec<String>,
    /// Tables that a runnable subset empties.
    pub sessions: Vec<String>,
    pub queues: Vec<String>,
    pub caches: Vec<String>,
    pub built_in_rows: Vec<BuiltInRows>,
    pub links: Vec<LinkRule>,
    pub set: Vec<Assignment>,
    /// A command that the report tells the user to run on the copy. It is never executed.
    pub after_copy: Option<String>,
}

/// A table's name, with the columns that it must have if an application could use that name too.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a table's name, or `{table: NAME, columns: [NAMES]}`")]
pub enum MigrationTable {
    Name(String),
    WithColumns { table: String, columns: Vec<String>, max_columns: Option<usize> },
}

/// Rows that a runnable subset always keeps.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BuiltInRows {
    pub table: String,
    #[serde(rename = "where")]
    pub condition: String,
    /// The most rows to keep.
    #[serde(default)]
    pub rows: Option<u64>,
}

/// A value that is set in a copy.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    pub table: String,
    pub column: String,
    pub value: String,
    #[serde(default, rename = "where")]
    pub condition: Option<String>,
}

impl Profile {
    /// Parses YAML or JSON. Messages call it `file_name`.
    pub fn parse(file_name: &str, text: &str) -> Result<Self, Diagnostic> {
        let root =
            yaml::parse(text).map_err(|Fault { error, span }| Diagnostic::new(error, file_name, text, span, None))?;
        read(&root).map_err(|Fault { error, span }| {
            let span = span.or_else(|| root.locate(error.place()?));
            Diagnostic::new(error, file_name, text, span, Some(&root))
        })
    }
}
