//! The config as plain data. Its doc comments are also the editors' help, and the tables of `docs/config.md`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::destination::{Formulas, Hooks, IfExists, OnConflict};
use super::forms::{RuleForm, is_default};
use super::mask::{MaskRule, Unmasked};

/// Everything that a job is told. Every key is optional, and each flag of the CLI sets one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The source database's URL, or a SQLite file's path.
    pub from: Option<String>,
    /// The destinations: databases, dumps and folders.
    pub to: Vec<String>,
    /// A jump host for the source, as `[user@]host[:port]`.
    pub ssh: Option<String>,
    /// A jump host for the destinations that are database servers.
    pub to_ssh: Option<String>,
    /// Changes which rows samples take. The default is `0`.
    pub seed: Option<String>,
    /// The rows that the subset grows from. With none, every table is `whole`.
    pub targets: Vec<Rule>,
    /// How large the result should be. `100%` allows a full copy.
    pub size: Option<Size>,
    /// Also keep what the application needs in order to run. The default is `true` where `size` chooses the targets.
    pub runnable: Option<bool>,
    /// Hard limits: a row that fails one never leaves the source, nor does a row that needs it.
    pub filters: Vec<Rule>,
    /// Soft limits: a row that fails one is kept only if another row needs it.
    pub gather_filters: Vec<Rule>,
    /// Whether a row needs one gathered parent, or all of them.
    #[serde(rename = "match")]
    pub matching: Match,
    /// Tables that keep every allowed row.
    pub whole: Vec<Pattern>,
    /// Tables that exist with no rows.
    pub empty: Vec<Pattern>,
    /// Tables that are left out.
    pub drop: Vec<Pattern>,
    /// What the tables out of the subset keep. The default is `empty`, or `related` when shrinking.
    pub others: Option<Others>,
    /// Whether links on a cycle hold on to their parents.
    pub cycles: Cycles,
    /// The most rows that any one table gets by gathering or by being `whole`: those of lowest rank. Picked and needed
    /// rows, and those of `gather: always`, come on top.
    pub table_limit: Option<u64>,
    /// Links that the database does not declare, and changes to how declared ones are followed.
    pub links: Vec<LinkRule>,
    /// Find links that the database does not declare, and follow them. The default is `true`.
    pub infer_links: Option<bool>,
    /// The paths of [profiles](profiles.md) to use besides the built-in ones. `none` turns the built-in ones off.
    pub profile: Vec<String>,
    /// The key that masks are made with. The default is a random one.
    pub secret: Option<String>,
    /// The columns whose values are replaced.
    pub masks: Vec<MaskRule>,
    /// Also mask the columns that look personal and have no rule.
    pub auto_mask: bool,
    /// Whether a column may go without a rule.
    pub unmasked: Unmasked,
    /// Values for `:'NAME'` in the config's SQL, where each becomes a quoted literal.
    pub set: BTreeMap<String, String>,
    /// Go on even if the targets or the filters keep no row, or a shrink would empty a table.
    pub allow_empty: bool,
    /// Shrink even if logical replication would pass the change on to subscribers.
    pub allow_subscribers: bool,
    /// Go on with just the rows and the parent tables that this login can see.
    pub visible_rows_only: bool,
    /// Stop before writing if the subset has more rows than this.
    pub max_rows: Option<u64>,
    /// The most rows that are moved at a time. The default is 16384.
    pub batch_size: Option<u64>,
    /// How many seconds a shrink waits for other sessions' locks, up to a day. The default is 10.
    pub lock_timeout: Option<u32>,
    /// How many seconds another session may wait for this job's locks on the source. The default is 5.
    pub max_blocking_seconds: Option<u32>,
    /// On Linux, stop with an error once the process holds this much memory, rather than be killed. A share is of what
    /// is free. The default is `90%`.
    pub memory_limit: Option<Size>,
    /// How many tables are worked on at once, at most 256. The default is the number of cores, from 3 to 8.
    pub jobs: Option<usize>,
    /// What to do with a destination that already holds tables of the source.
    pub if_exists: IfExists,
    /// What `if_exists: merge` does with a row whose key is taken.
    pub on_conflict: OnConflict,
    /// With `if_exists: replace`, leave the destination's rows of the tables under `drop` in place.
    pub keep_dropped_rows: bool,
    /// What CSV files do with text that a spreadsheet would run as a formula.
    pub formulas: Formulas,
    /// Create no foreign keys at the destination.
    pub no_constraints: bool,
    /// Copy owners and grants.
    pub keep_owners: bool,
    /// Lists of SQL to run on the destination.
    pub sql: Hooks,
}

/// Some tables.
#[derive(Debug, Clone, PartialEq)]
pub enum Pattern {
    /// A name, with or without its schema. Parts in double quotes match their exact letter case.
    Table(String),
    /// `*`, `?` and `[abc]`, without regard to case.
    Glob(String),
    /// A regular expression that is searched for in the table's full name.
    Regex(String),
    /// Every table that has this column.
    Column(String),
}

/// An entry of `targets`, `filters` or `gather_filters`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "RuleForm", into = "RuleForm")]
pub struct Rule {
    /// The tables that it applies to.
    pub tables: Pattern,
    /// SQL that a row must pass.
    pub condition: Option<String>,
    /// The share of rows to take, from 0 to 100.
    pub percent: Option<f64>,
    /// Take exactly that share, rounded up.
    pub exact: bool,
    /// The number of rows to take.
    pub rows: Option<u64>,
    /// An ORDER BY list that says which `rows` come first.
    pub order_by: Option<String>,
    /// A column for each of whose values `rows` are taken.
    pub per: Option<String>,
    /// Whether a target's picks gather their children.
    pub gather: bool,
}

impl Rule {
    /// Every row of some tables.
    pub fn new(tables: Pattern) -> Self {
        Self {
            tables,
            condition: None,
            percent: None,
            exact: false,
            rows: None,
            order_by: None,
            per: None,
            gather: true,
        }
    }
}

/// An entry of `links`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LinkRule {
    /// The table that holds the columns.
    pub child: String,
    /// The child's columns. With none, the entry changes every declared link from `child` to `parent`.
    #[serde(skip_serializing_if = "is_default")]
    pub columns: Vec<LinkColumn>,
    /// The table that they refer to. It may be left out for a declared key.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<String>,
    /// The parent's columns. The default is its primary key.
    #[serde(skip_serializing_if = "is_default")]
    pub references: Vec<String>,
    /// SQL that a child row must pass to use the link.
    #[serde(skip_serializing_if = "is_default")]
    pub when: Option<String>,
    /// The column is text that holds a JSON array of keys. A column of an array or JSON type needs no such entry.
    #[serde(skip_serializing_if = "is_default")]
    pub json_array: bool,
    /// The column holds a list of keys with this text between them, such as `","`.
    #[serde(skip_serializing_if = "is_default")]
    pub separator: Option<String>,
    /// The column holds this text and then a key, as in `tt:221`. `""` is for a key that is stored as text.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: Option<String>,
    /// The column holds a path with this text between its segments. The parent has that path less the last segment.
    #[serde(skip_serializing_if = "is_default")]
    pub path_separator: Option<String>,
    /// The same, for a path whose segments each have this many characters.
    #[serde(skip_serializing_if = "is_default")]
    pub path_step: Option<u8>,
    /// The link only brings in parents: it never removes a row, and never gathers.
    #[serde(skip_serializing_if = "is_default")]
    pub doubtful: bool,
    /// Reject the inferred links that this entry names.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore: bool,
    /// An integer column of the parent that is set to its number of kept children.
    #[serde(skip_serializing_if = "is_default")]
    pub counter: Option<String>,
    /// When children are gathered through the link.
    #[serde(skip_serializing_if = "is_default")]
    pub gather: Option<Gather>,
    /// The link does not bring in its parent, and is set to NULL where the parent is not kept.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: Option<bool>,
    /// Set the link to NULL in every row, even where the parent is kept. It makes the link optional.
    #[serde(skip_serializing_if = "is_default")]
    pub clear: bool,
    /// The most children to gather for each parent row.
    #[serde(skip_serializing_if = "is_default")]
    pub limit: Option<u64>,
    /// An ORDER BY list that says which children come first.
    #[serde(skip_serializing_if = "is_default")]
    pub order_by: Option<String>,
}

/// A child column of a link.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a column's name, or `{sql: EXPRESSION}`")]
pub enum LinkColumn {
    /// A column's name.
    Name(String),
    /// An expression on the child's row.
    Sql {
        /// The expression.
        sql: String,
    },
}

/// The size of a result.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Size {
    /// A share of all rows, from 0 to 100.
    Percent(f64),
    /// The space that the loaded result takes.
    Bytes(u64),
}

/// How gathering treats a row with several parents.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Match {
    /// One picked or gathered parent is enough.
    #[default]
    Any,
    /// It needs one on every link that the gathering can follow.
    All,
}

/// What the tables out of the subset keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Others {
    /// Nothing.
    Empty,
    /// Every row that fits the kept rows.
    Related,
    /// As `related`, but only in tables that no chain of links joins to the subset.
    Disconnected,
}

/// How links on a cycle are treated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cycles {
    /// Like any other.
    #[default]
    Keep,
    /// Those that can be cut are optional.
    Break,
    /// A cycle between tables stops the job. A table may refer to itself.
    Refuse,
}

/// When children are gathered through a link.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gather {
    /// Not at all.
    Never,
    /// As usual, and also into the table that the gathering started from.
    Targets,
    /// For every kept parent, however it came to be kept.
    Always,
}
