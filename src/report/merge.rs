//! What `if_exists: merge` did with the subset's rows at each destination database.

use serde::{Deserialize, Serialize};

use super::text::Align::{Left, Right};
use super::text::{columns, printable, thousands};

/// The outcome of a merge into one database.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MergeReport {
    /// The destination's location, without its password.
    pub destination: String,
    /// The tables that have rows in the subset, by name.
    pub tables: Vec<TableMergeReport>,
}

/// The outcome of a merge into one table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableMergeReport {
    pub name: String,
    #[serde(flatten)]
    pub counts: MergeCounts,
}

/// Row counts of a merge. Each row of the subset is either inserted, skipped or updated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeCounts {
    pub inserted: u64,
    /// Rows that the destination already had, or that `on_conflict: skip` left out.
    pub skipped: u64,
    /// Rows that overwrote a different row with the same key.
    pub updated: u64,
    /// The inserted rows to which `on_conflict: renumber` assigned a new id.
    pub renumbered: u64,
}

impl MergeReport {
    /// The counts of all tables together.
    pub fn sum_counts(&self) -> MergeCounts {
        let mut total = MergeCounts::default();
        for table in &self.tables {
            total.inserted += table.counts.inserted;
            total.skipped += table.counts.skipped;
            total.updated += table.counts.updated;
            total.renumbered += table.counts.renumbered;
        }
        total
    }

    /// A heading, then one line for each table and one for the total.
    pub(super) fn format_table(&self) -> String {
        let format_row = |name: &str, counts: MergeCounts| {
            [
                format!("  {name}"),
                thousands(counts.inserted),
                thousands(counts.skipped),
                thousands(counts.updated),
                thousands(counts.renumbered),
            ]
        };
        let mut rows = vec![["  table", "inserted", "skipped", "updated", "renumbered"].map(str::to_owned)];
        rows.extend(self.tables.iter().map(|table| format_row(&table.name, table.counts)));
        rows.push(format_row("total", self.sum_counts()));
        let lines = columns([Left, Right, Right, Right, Right], rows);
        format!("\nMerged into {}:\n{lines}", printable(&self.destination))
    }
}
