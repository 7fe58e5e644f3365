//! The outcome of `why`.

use serde::{Deserialize, Serialize};

use super::model::{Report, Step};
use super::text::Align::Left;
use super::text::{columns, counted};

/// Why a row is kept or not, or where a table's rows come from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub table: String,
    /// For a row: whether it is kept. For a table: whether any row is.
    pub kept: bool,
    /// For a row: the rows that decide its fate, the first cause first and the row itself last.
    pub chain: Vec<Hop>,
    /// For a table: its kept rows.
    pub rows: Option<u64>,
    /// For a table: why, in a few words.
    pub why: Option<String>,
    /// For a table: what added or removed its rows.
    pub steps: Vec<Step>,
}

/// One row of a chain.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    pub table: String,
    /// The values of its key. Empty if the table has none.
    pub key: Vec<String>,
    /// The link between it and the row before, as `child(columns) -> parent`.
    pub link: Option<String>,
    pub reason: String,
}

impl Hop {
    fn row(&self) -> String {
        if self.key.is_empty() {
            format!("a row of {}", self.table)
        } else {
            format!("{}:{}", self.table, self.key.join(","))
        }
    }
}

impl Explanation {
    /// The explanation for a terminal.
    pub fn text(&self) -> String {
        let Some(subject) = self.chain.last() else {
            let steps = Report { steps: self.steps.clone(), ..Report::default() }.step_table();
            let (rows, why) = (counted(self.rows.unwrap_or(0), "row"), self.why.as_deref().unwrap_or_default());
            let heading = columns([Left], [[format!("{} keeps {rows}: {why}", self.table)]]);
            return if self.steps.is_empty() { heading } else { format!("{heading}\n{steps}") };
        };
        let heading = format!("{} is {}:", subject.row(), if self.kept { "kept" } else { "not kept" });
        let lines = self.chain.iter().map(|hop| [String::new(), hop.row(), hop.reason.clone()]);
        columns([Left], [[heading]]) + &columns([Left; 3], lines)
    }
}
