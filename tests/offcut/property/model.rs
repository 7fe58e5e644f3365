//! A database and a config as plain data, which both the twin and the real job are given.

use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Null,
    Int(i64),
    Text(String),
}

impl Cell {
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Int(int) => Some(int.to_string()),
            Self::Text(text) => Some(text.clone()),
        }
    }
}

pub type Row = Vec<Cell>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Int,
    BigInt,
    Text,
    /// Text that the server compares without regard to case, so that bytes do not decide equality.
    Caseless,
    /// Text that is long enough for a list of keys or a path.
    LongText,
}

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub kind: Type,
    pub not_null: bool,
}

/// Every table starts with these columns: a digit, a digit or NULL, and a label.
pub const N: usize = 0;
pub const M: usize = 1;
pub const LABEL: usize = 2;

/// The one table name that is a migration tool's.
pub const LEDGER: &str = "schema_migrations";

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    pub primary_key: Vec<usize>,
    pub unique: Option<usize>,
    pub indexes: Vec<Vec<usize>>,
    /// Partitioned on PostgreSQL and WITHOUT ROWID on SQLite, where the table's keys allow.
    pub is_stored_oddly: bool,
    pub rows: Vec<Row>,
}

impl Table {
    pub fn names(&self, columns: &[usize]) -> Vec<&str> {
        columns.iter().map(|&column| self.columns[column].name.as_str()).collect()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Link {
    pub child: usize,
    pub columns: Vec<usize>,
    /// Makes the link's only column the expression `column - shift`.
    pub shift: Option<i64>,
    pub parent: usize,
    pub references: Vec<usize>,
    pub when: Option<Condition>,
    pub is_declared: bool,
    pub is_doubtful: bool,
    /// How the link's only column embeds its keys.
    pub format: Option<Format>,
    /// A column of the parent that counts the kept children.
    pub counter: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    JsonArray,
    /// Keys with `;` between them.
    Separated,
    /// `ref:` and a key.
    Prefixed,
    /// Segments with `/` between them.
    PathSeparator,
    /// Segments of two characters.
    PathStep,
}

impl Format {
    pub fn is_list(self) -> bool {
        matches!(self, Self::JsonArray | Self::Separated)
    }

    fn split_keys(self, text: &str) -> Vec<String> {
        let keys: Vec<String> = match self {
            Self::JsonArray => {
                let items: Vec<serde_json::Value> = serde_json::from_str(text).unwrap();
                items.iter().map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned)).collect()
            }
            Self::Separated => text.split(';').map(|key| key.trim().to_owned()).collect(),
            Self::Prefixed => text.strip_prefix("ref:").map(str::to_owned).into_iter().collect(),
            Self::PathSeparator => text.rsplit_once('/').map(|(parent, _)| parent.to_owned()).into_iter().collect(),
            Self::PathStep => vec![text[..text.len() - 2].to_owned()],
        };
        keys.into_iter().filter(|key| !key.is_empty()).collect()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Database {
    pub tables: Vec<Table>,
    pub links: Vec<Link>,
    pub has_statistics: bool,
}

impl Database {
    /// For each of the child's rows and each key that it refers to: the parents with that key. A row that does not use
    /// the link refers to no key, and only a list refers to several.
    pub fn parents(&self, link: &Link) -> Vec<Vec<Vec<usize>>> {
        let parent = &self.tables[link.parent];
        let key = |row: &Row, columns: &[usize], shift: i64| -> Row {
            let part = |(&column, &reference): (&usize, &usize)| match &row[column] {
                Cell::Int(int) => Cell::Int(int - shift),
                Cell::Text(text) if parent.columns[reference].kind == Type::Caseless => Cell::Text(text.to_lowercase()),
                cell => cell.clone(),
            };
            columns.iter().zip(&link.references).map(part).collect()
        };
        let mut by_key: BTreeMap<Row, Vec<usize>> = BTreeMap::new();
        for (index, row) in parent.rows.iter().enumerate() {
            by_key.entry(key(row, &link.references, 0)).or_default().push(index);
        }
        let parents = |row: &Row| {
            let key = key(row, &link.columns, link.shift.unwrap_or(0));
            let is_text = parent.columns[link.references[0]].kind != Type::Int
                && parent.columns[link.references[0]].kind != Type::BigInt;
            let keys = match (link.format, &key[0]) {
                _ if key.contains(&Cell::Null) || !passes(&link.when, row) => Vec::new(),
                (Some(format), Cell::Text(text)) => {
                    let parse_key =
                        |key: String| vec![key.parse().ok().filter(|_| !is_text).map_or(Cell::Text(key), Cell::Int)];
                    format.split_keys(text).into_iter().map(parse_key).collect()
                }
                _ => vec![key],
            };
            keys.iter().map(|key| by_key.get(key).cloned().unwrap_or_default()).collect()
        };
        self.tables[link.child].rows.iter().map(parents).collect()
    }

    pub fn has_orphans(&self, link: &Link) -> bool {
        self.parents(link).iter().flatten().any(Vec::is_empty)
    }
}

#[derive(Debug, Clone)]
pub enum Condition {
    NBelow(i64),
    /// Is NULL for some rows.
    MAbove(i64),
    Label(&'static str),
    /// Goes wrong wherever the config's SQL is pasted without brackets.
    Either(Box<Condition>, Box<Condition>),
}

impl Condition {
    pub fn holds(&self, row: &Row) -> bool {
        match self {
            Self::NBelow(bound) => row[N] < Cell::Int(*bound),
            Self::MAbove(bound) => row[M] > Cell::Int(*bound),
            Self::Label(label) => row[LABEL] == Cell::Text((*label).to_owned()),
            Self::Either(first, second) => first.holds(row) || second.holds(row),
        }
    }

    pub fn sql(&self) -> String {
        match self {
            Self::NBelow(bound) => format!("n < {bound}"),
            Self::MAbove(bound) => format!("m > {bound}"),
            Self::Label(label) => format!("label = '{label}'"),
            Self::Either(first, second) => format!("{} or {}", first.sql(), second.sql()),
        }
    }
}

pub fn passes(condition: &Option<Condition>, row: &Row) -> bool {
    condition.as_ref().is_none_or(|condition| condition.holds(row))
}

/// The first `count` rows, by `order_by` and then by rank.
#[derive(Debug, Clone, Copy)]
pub struct First {
    pub count: usize,
    pub order_by: Option<Order>,
}

#[derive(Debug, Clone, Copy)]
pub enum Order {
    NAscending,
    NDescending,
}

#[derive(Debug, Clone, Copy)]
pub enum Amount {
    All,
    Percent(usize),
    Exact(usize),
    Rows(First),
}

/// The tables that an entry matches, and how it names them.
#[derive(Debug, Clone)]
pub struct Tables {
    pub members: Vec<usize>,
    pub key: &'static str,
    pub text: String,
}

impl Tables {
    pub fn is_name(&self) -> bool {
        self.key == "table"
    }
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub tables: Tables,
    pub condition: Option<Condition>,
    pub amount: Amount,
    /// A target that takes its `rows` for each value of column `m`.
    pub is_per_value: bool,
    /// A target with `gather: false`.
    pub is_isolated: bool,
}

/// How the config says to follow a link.
#[derive(Debug, Clone, Copy, Default)]
pub struct Following {
    pub gather: Option<&'static str>,
    pub optional: bool,
    pub limit: Option<First>,
}

#[derive(Debug, Clone, Default)]
pub struct Config {
    pub seed: Option<u32>,
    pub targets: Vec<Rule>,
    pub filters: Vec<Rule>,
    pub gather_filters: Vec<Rule>,
    pub match_all: bool,
    pub whole: Vec<Tables>,
    pub empty: Vec<Tables>,
    pub drop: Vec<Tables>,
    pub others: &'static str,
    pub break_cycles: bool,
    /// One for each of the database's links.
    pub links: Vec<Following>,
    pub allow_empty: bool,
    pub jobs: usize,
}
