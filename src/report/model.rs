//! The reports, as `--json` prints them.

use serde::{Deserialize, Serialize};

/// The outcome of `run`, `plan` or `shrink`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Every table but the dropped ones, by name.
    pub tables: Vec<TableReport>,
    /// The tables that were left out.
    pub dropped: Vec<String>,
    /// Every link between the listed tables.
    pub links: Vec<LinkReport>,
    /// What added or removed rows, in order.
    pub steps: Vec<Step>,
    /// The masked columns of the tables that may have rows.
    pub masks: Vec<super::MaskReport>,
    /// The columns of those tables that look personal and have no rule.
    pub unmasked: Vec<super::UnmaskedColumn>,
    /// For a job with a `size`, or that is `runnable`: the config that was chosen, in YAML. It gives the same rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
    /// With `if_exists: merge`: the rows inserted, skipped and updated at each destination database.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merges: Vec<super::MergeReport>,
    /// What the user should know.
    pub notes: Vec<String>,
    /// How long the job took.
    pub seconds: f64,
}

/// What a shrink would do, for the user to confirm.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    /// The database's name, which the user types.
    pub database: String,
    pub report: Report,
}

/// What one table keeps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableReport {
    pub name: String,
    /// Exact.
    pub rows: u64,
    /// The rows in the source.
    pub source_rows: u64,
    /// Whether `source_rows` was counted. Otherwise it is the server's estimate.
    pub source_rows_exact: bool,
    pub role: Role,
    /// Why it has these rows, in a few words: `target 5%, +212 needed`.
    pub why: String,
}

/// A table's part in the subset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Target,
    /// Gathering reaches it.
    Gathered,
    /// It has only the rows that others need.
    Needed,
    Whole,
    Empty,
    /// Out of the subset, with the rows that fit.
    Related,
    /// Out of the subset, with no rows.
    Out,
}

/// What happened along one link.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinkReport {
    pub child: String,
    pub columns: Vec<String>,
    pub parent: String,
    pub references: Vec<String>,
    pub when: Option<String>,
    /// Whether the database declares it.
    pub declared: bool,
    /// Why it is believed to be a link, if it was inferred.
    #[serde(default)]
    pub evidence: Option<String>,
    /// Whether it only brings in parents.
    #[serde(default)]
    pub doubtful: bool,
    /// The parent's column that counts its children, and the number of rows in which that changed.
    #[serde(default)]
    pub counter: Option<String>,
    #[serde(default)]
    pub recounted: u64,
    pub optional: bool,
    /// The config's `gather`, if it gives one.
    pub gather: Option<crate::config::Gather>,
    /// If rows were looked up along it and no index could find them: a statement that would add one.
    #[serde(default)]
    pub missing_index: Option<String>,
    /// Child rows that it added.
    pub gathered: u64,
    /// Parent rows that it added.
    pub needed: u64,
    /// Kept rows in which it was set to NULL.
    pub cut: u64,
    /// Kept rows that have no parent in the source either.
    pub orphans: u64,
}

/// One step of the selection.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    /// The table whose rows were added or removed.
    pub table: String,
    /// The link that was followed, as `child(columns) -> parent`.
    pub link: Option<String>,
    /// The rule that was applied, such as `5%`.
    pub rule: Option<String>,
    /// Rows added, or for `filter` removed.
    pub rows: u64,
}

/// What a step did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Removed rows that fail a filter, or whose parent was removed.
    Filter,
    /// Picked a target's rows.
    Pick,
    /// Added children.
    Gather,
    /// Added a whole table.
    Whole,
    /// Added parents.
    Need,
    /// Added the rows that fit to a table out of the subset.
    Relate,
}

/// The outcome of `verify`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    /// Every link, declared, configured or inferred.
    pub links: Vec<LinkCheck>,
    pub notes: Vec<String>,
    pub seconds: f64,
}

/// One checked link.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinkCheck {
    pub child: String,
    pub columns: Vec<String>,
    pub parent: String,
    /// Why it is believed to be a link, if it was inferred.
    #[serde(default)]
    pub evidence: Option<String>,
    #[serde(default)]
    pub doubtful: bool,
    /// Rows that use the link and have no parent.
    pub orphans: u64,
}

impl Verification {
    /// Whether there are links, and none is broken.
    pub fn is_sound(&self) -> bool {
        !self.links.is_empty() && self.links.iter().all(|link| link.orphans == 0)
    }
}
