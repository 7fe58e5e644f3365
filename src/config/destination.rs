//! The config values that control how a destination is written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::forms::is_default;
use crate::error::{Error, Result};

/// SQL to run on the destination, in order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    /// Before anything is created.
    #[serde(skip_serializing_if = "is_default")]
    pub before: Vec<String>,
    /// After the rows, before the foreign keys.
    #[serde(skip_serializing_if = "is_default")]
    pub before_constraints: Vec<String>,
    /// Last.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Vec<String>,
}

impl Hooks {
    /// Fails if a hook may change or remove rows. A directory of files runs no SQL, so it would get the original rows.
    pub(crate) fn validate_for_directory(&self) -> Result<()> {
        const ROW_CHANGING_KEYWORDS: [&str; 7] = ["UPDATE", "DELETE", "TRUNCATE", "MERGE", "REPLACE", "DROP", "CALL"];
        for (name, hooks) in [("before_constraints", &self.before_constraints), ("after", &self.after)] {
            for (index, sql) in hooks.iter().enumerate() {
                let uppercase = sql.to_uppercase();
                let mut words = uppercase.split(|character: char| !character.is_alphanumeric() && character != '_');
                if let Some(keyword) = words.find(|word| ROW_CHANGING_KEYWORDS.contains(word)) {
                    let message = format!("this {keyword} cannot run on CSV, JSON Lines or Parquet files");
                    return Err(Error::usage(message).at(format!("sql.{name}[{index}]")).with_hint(
                        "the files would hold the unchanged rows: use `masks` and `filters`, or write the files in a \
                         run without this hook",
                    ));
                }
            }
        }
        Ok(())
    }
}

/// What to do with a destination that already holds tables of the source.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IfExists {
    /// Refuse it.
    #[default]
    Fail,
    /// Swap the objects that the source has.
    Replace,
    /// Keep its schema and swap the rows.
    Truncate,
    /// Add the rows to its own.
    Merge,
}

/// What a merge does with a row whose key is taken.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnConflict {
    /// Skip the row if the destination's is equal, and stop the run if it differs.
    #[default]
    Fail,
    /// Keep the destination's row.
    Skip,
    /// Overwrite it.
    Update,
    /// Skip the row if the destination's is equal. Otherwise give it a new id, which its children follow.
    Renumber,
}

/// What CSV files do with text that a spreadsheet would run as a formula.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Formulas {
    /// Stop at the first, and write nothing.
    #[default]
    Refuse,
    /// Write it as it is, for a program to load.
    Keep,
    /// Put `'` in front of it, for a spreadsheet to open.
    Escape,
}
