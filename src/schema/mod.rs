//! The neutral model of a database: tables, columns, keys and links.

pub mod graph;
mod key_format;

pub use key_format::{Element, KeyFormat};

/// An index into [`Schema::tables`].
pub type TableId = usize;
/// An index into [`Schema::links`].
pub type LinkId = usize;
/// An index into [`Schema::keys`].
pub type KeyId = usize;

/// The tables that hold rows, and the links between them.
#[derive(Debug, Clone, Default)]
pub struct Schema {
    /// Sorted by name.
    pub tables: Vec<Table>,
    pub links: Vec<Link>,
    /// The column lists that links refer to.
    pub keys: Vec<ParentKey>,
    /// Inferred links that are not followed, because of `infer_links: false`. `with: auto` does not perturb them.
    pub unfollowed_links: Vec<InferredLink>,
    /// Only for saying why such a name cannot be used.
    pub non_tables: Vec<NonTable>,
    /// Tables that belong to an extension and hold user data. They have names only: `empty` and `drop` can match them.
    pub extension_tables: Vec<Table>,
}

/// A view or a partition.
#[derive(Debug, Clone)]
pub struct NonTable {
    pub namespace: String,
    pub name: String,
    /// `None` for a view.
    pub partition_of: Option<TableId>,
}

#[derive(Debug, Clone, Default)]
pub struct Table {
    /// The schema on PostgreSQL, the database on MySQL, `main` on SQLite. A config may always write it.
    pub namespace: String,
    pub bare_name: String,
    /// The name in reports: `public.film`, or just `film` in the URL's own MySQL or SQLite database.
    pub name: String,
    pub columns: Vec<Column>,
    /// Empty if there is none.
    pub primary_key: Vec<usize>,
    /// Other unique column lists: no predicate, no expression, each column under its own collation.
    pub unique_keys: Vec<Vec<usize>>,
    /// The leading plain columns of each index that can look up any row, the primary key's included.
    pub indexes: Vec<Vec<usize>>,
    /// The columns of each unique index or exclusion constraint that `unique_keys` cannot list, because of an
    /// expression, a predicate or another collation.
    pub other_unique: Vec<Vec<usize>>,
    pub checks: Vec<Check>,
    /// Other conditions on a row: that it has a partition to go to, and that it suits its columns' domains. An engine
    /// may leave them out unless the config has masks.
    pub bounds: Vec<Check>,
    /// Columns of which a unique index compares only so many characters.
    pub unique_prefixes: Vec<(usize, u32)>,
    /// The SQL of each generated column.
    pub formulas: Vec<(usize, String)>,
    /// Columns that hold the words of other columns, for text search.
    pub search_columns: Vec<usize>,
    /// The tables whose columns it has, and whose queries also return its rows.
    pub inherits: Vec<TableId>,
    /// How rows are found by their [address](crate::db::Field::Address).
    pub address_lookup: Lookup,
    /// An estimate from the server's statistics or the table's size.
    pub rows: u64,
    /// Whether `rows` is likely to be within a few percent.
    pub rows_are_measured: bool,
    /// An estimate of the space that the rows and their indexes take.
    pub bytes: u64,
    /// Reading it contacts another server or runs a program, so it is never sampled.
    pub is_foreign: bool,
    /// A migration table, or a framework's identity table: kept whole by default, and never masked automatically.
    pub is_metadata: bool,
    /// Why this login cannot read all of the rows, if it cannot.
    pub barrier: Option<Barrier>,
    /// Tables that its keys refer to, and that the catalog does not even show to this login.
    pub hidden_parents: Vec<String>,
}

/// What stands between the login and a table's rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Barrier {
    NoPrivilege,
    RowSecurity,
}

/// A CHECK constraint.
#[derive(Debug, Clone)]
pub struct Check {
    pub name: String,
    /// The columns that it reads.
    pub columns: Vec<usize>,
    /// The condition, in the engine's SQL.
    pub sql: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// The type as the engine spells it.
    pub type_name: String,
    /// Whatever number the engine's own folder needs to recognise the type.
    pub type_code: u32,
    /// The collation as the engine's SQL spells it, for types that have one.
    pub collation: Option<String>,
    /// Whether values with different bytes can be equal: a case-blind collation, `1.0` and `1.00`.
    pub loose_equality: bool,
    pub nullable: bool,
    /// Computed by the database: read and followed, but never written.
    pub generated: bool,
    /// Copied between databases but not one of the user's columns, such as SQLite's rowid.
    pub internal: bool,
    /// Bytes in a format that the server checks, such as MySQL's geometry.
    pub structured: bool,
    /// The precision and the scale that a float is rounded to when it is stored.
    pub float_digits: Option<(u16, i16)>,
}

/// What a column holds, as far as ranks, masks and files need to know.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Kind {
    Bool,
    Int {
        bits: u8,
        unsigned: bool,
    },
    Float {
        bits: u8,
    },
    /// `digits` is the precision and the scale, where the type fixes them.
    Decimal {
        digits: Option<(u16, i16)>,
    },
    /// `padded` types ignore trailing spaces.
    Text {
        max_chars: Option<u32>,
        padded: bool,
    },
    Bytes {
        max: Option<u32>,
    },
    Uuid,
    Date,
    Time,
    Timestamp {
        zoned: bool,
    },
    Json,
    Inet,
    Enum {
        labels: Vec<String>,
    },
    Array(Box<Kind>),
    /// Each value has a type of its own, as in an untyped SQLite column.
    Any,
    /// Known only by its text.
    #[default]
    Other,
}

/// How the rows that match a list of keys can be found.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Lookup {
    /// Directly: the cost follows the number of keys.
    #[default]
    Index,
    /// The server can match the keys, but reads the whole table to do so.
    Scan,
    /// The server is not asked: the caller reads every row and tests it.
    Client,
}

/// The columns of a parent that one or more links refer to.
#[derive(Debug, Clone, PartialEq)]
pub struct ParentKey {
    pub table: TableId,
    pub columns: Vec<usize>,
    /// SQL that a row must pass to be a parent, as when a key refers to one partition.
    pub when: Option<String>,
    pub unique: bool,
}

/// A column of a table, or an SQL expression on its rows.
#[derive(Debug, Clone, PartialEq)]
pub enum Operand {
    Column(usize),
    Sql {
        sql: String,
        result: Column,
    },
    /// The keys that are embedded in a column's value. It is its link's only operand.
    Encoded {
        column: usize,
        format: KeyFormat,
    },
}

impl Operand {
    /// The column that it reads, unless it is an expression.
    pub fn column(&self) -> Option<usize> {
        match self {
            Self::Column(column) | Self::Encoded { column, .. } => Some(*column),
            Self::Sql { .. } => None,
        }
    }

    pub fn format(&self) -> Option<&KeyFormat> {
        match self {
            Self::Encoded { format, .. } => Some(format),
            Self::Column(_) | Self::Sql { .. } => None,
        }
    }
}

/// A link that neither the database nor the config declares, before it is added to a [`Schema`].
#[derive(Debug, Clone)]
pub struct InferredLink {
    pub child: TableId,
    pub columns: Vec<Operand>,
    pub parent: TableId,
    pub references: Vec<usize>,
    pub when: Option<String>,
    pub is_doubtful: bool,
    /// Why it is believed to be a link. It never quotes a row's value.
    pub evidence: String,
}

/// A foreign key, declared in the database or in the config.
#[derive(Debug, Clone)]
pub struct Link {
    pub child: TableId,
    pub columns: Vec<Operand>,
    pub parent: TableId,
    pub key: KeyId,
    /// SQL that a child row must pass to use the link.
    pub when: Option<String>,
    pub declared: bool,
    /// The database vouches that no row is an orphan.
    pub validated: bool,
    pub match_full: bool,
    /// It only adds parents: it never removes a row, never gathers and is never cut.
    pub is_doubtful: bool,
    /// Why it is believed to be a link, if it was inferred.
    pub evidence: Option<String>,
}

/// A name in double quotes, as standard SQL and the config write it.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Schema {
    /// The id of a parent's column list, which is added if no link has referred to it yet.
    pub fn key(&mut self, table: TableId, columns: Vec<usize>, when: Option<String>) -> KeyId {
        let unique = self.tables[table].is_unique(&columns);
        let key = ParentKey { table, columns, when, unique };
        self.keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }

    pub fn add_inferred_link(&mut self, inferred: InferredLink) {
        let InferredLink { child, columns, parent, references, when, is_doubtful, evidence } = inferred;
        let key = self.key(parent, references, None);
        let link = Link::undeclared(child, columns, parent, key, when);
        self.links.push(Link { is_doubtful, evidence: Some(evidence), ..link });
    }

    /// The columns of a key, in its order.
    pub fn key_columns(&self, key: KeyId) -> impl Iterator<Item = &Column> {
        let key = &self.keys[key];
        key.columns.iter().map(|&column| &self.tables[key.table].columns[column])
    }

    /// A link's child columns, each with the parent column that it refers to.
    pub fn column_pairs(&self, link: LinkId) -> impl Iterator<Item = (&Column, &Column)> {
        let link = &self.links[link];
        let child = &self.tables[link.child];
        link.columns.iter().map(|operand| child.column_of(operand)).zip(self.key_columns(link.key))
    }

    /// Whether the link is of plain columns that have their parent's own types.
    pub fn is_spelled_alike(&self, id: LinkId) -> bool {
        let is_alike = |(child, parent): (&Column, &Column)| {
            (&child.type_name, &child.collation, &child.kind) == (&parent.type_name, &parent.collation, &parent.kind)
        };
        self.links[id].plain_columns().count() == self.links[id].columns.len() && self.column_pairs(id).all(is_alike)
    }

    /// Whether a column is at either end of some link.
    pub fn is_linked(&self, table: TableId, column: usize) -> bool {
        self.keys.iter().any(|key| key.table == table && key.columns.contains(&column))
            || self.links.iter().any(|link| link.child == table && link.reads_column(column))
    }

    /// Whether every row of the child uses the link: its columns are NOT NULL, and it has no `when`.
    pub fn is_always_used(&self, link: &Link) -> bool {
        link.when.is_none()
            && link.format().is_none()
            && link.columns.iter().all(|operand| !self.tables[link.child].column_of(operand).nullable)
    }

    /// A link's child columns as the user would write them: `order_id, line`.
    pub fn link_columns(&self, link: LinkId) -> String {
        let names: Vec<&str> = self.column_pairs(link).map(|(child, _)| child.name.as_str()).collect();
        names.join(", ")
    }

    /// A column in full: `crm.customers.email`.
    pub fn column_label(&self, (table, column): (TableId, usize)) -> String {
        format!("{}.{}", self.tables[table].name, self.tables[table].columns[column].name)
    }

    /// A link in full: `sales.orders(customer_id) -> crm.customers`.
    pub fn link_label(&self, id: LinkId) -> String {
        let link = &self.links[id];
        format!("{}({}) -> {}", self.tables[link.child].name, self.link_columns(id), self.tables[link.parent].name)
    }
}

impl Kind {
    /// That of an array's elements, or itself.
    pub fn element(&self) -> &Self {
        if let Kind::Array(element) = self { element } else { self }
    }
}

impl Column {
    /// Whether the engine takes both for one type, lengths aside.
    pub fn is_typed_like(&self, other: &Self) -> bool {
        self.type_code == other.type_code
    }
}

impl Table {
    /// Whether counting its rows costs next to nothing.
    pub fn is_small(&self) -> bool {
        self.bytes <= 4 << 20
    }

    pub fn column_of<'a>(&'a self, operand: &'a Operand) -> &'a Column {
        match operand {
            Operand::Column(column) | Operand::Encoded { column, .. } => &self.columns[*column],
            Operand::Sql { result, .. } => result,
        }
    }

    /// The primary key, then the other unique keys.
    pub fn keys(&self) -> impl Iterator<Item = &Vec<usize>> + Clone {
        [&self.primary_key].into_iter().chain(&self.unique_keys).filter(|key| !key.is_empty())
    }

    /// Whether no two rows can share non-NULL values of these columns.
    pub fn is_unique(&self, columns: &[usize]) -> bool {
        self.keys().any(|key| key.iter().all(|column| columns.contains(column)))
    }

    /// Whether an index starts with one of these columns.
    pub fn is_indexed(&self, columns: &[usize]) -> bool {
        self.indexes.iter().any(|index| index.first().is_some_and(|first| columns.contains(first)))
    }

    /// Whether an index starts with all of these columns, in their order.
    pub fn has_index_on(&self, columns: &[usize]) -> bool {
        self.indexes.iter().any(|index| index.starts_with(columns))
    }

    /// The primary key, else the unique NOT NULL key whose columns come first in the table.
    pub fn identity(&self) -> Option<&[usize]> {
        let not_null = |key: &&Vec<usize>| key.iter().all(|&column| !self.columns[column].nullable);
        let primary = Some(&self.primary_key).filter(|key| !key.is_empty());
        primary.or_else(|| self.unique_keys.iter().filter(not_null).min()).map(Vec::as_slice)
    }

    /// The columns that a row's rank is made from: its [identity](Self::identity), else the whole row.
    pub fn rank_columns(&self) -> Vec<usize> {
        let whole_row = || (0..self.columns.len()).filter(|&column| !self.columns[column].internal).collect();
        self.identity().map_or_else(whole_row, <[usize]>::to_vec)
    }

    /// The columns that are written to a database, in the table's order.
    pub fn stored_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|&column| !self.columns[column].generated).collect()
    }
}

impl Link {
    /// A link that the database knows nothing of.
    pub fn undeclared(
        child: TableId,
        columns: Vec<Operand>,
        parent: TableId,
        key: KeyId,
        when: Option<String>,
    ) -> Self {
        Self {
            child,
            columns,
            parent,
            key,
            when,
            declared: false,
            validated: false,
            match_full: false,
            is_doubtful: false,
            evidence: None,
        }
    }

    /// A foreign key that the database declares, and does not vouch for.
    pub fn declared(child: TableId, columns: Vec<Operand>, parent: TableId, key: KeyId) -> Self {
        Self { declared: true, ..Self::undeclared(child, columns, parent, key, None) }
    }

    /// The child's real columns, leaving out expressions.
    pub fn plain_columns(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().filter_map(|operand| match operand {
            Operand::Column(column) => Some(*column),
            Operand::Sql { .. } | Operand::Encoded { .. } => None,
        })
    }

    /// Whether the child's `column` holds the link's keys, plain or encoded.
    pub fn reads_column(&self, column: usize) -> bool {
        self.columns.iter().any(|operand| operand.column() == Some(column))
    }

    /// How the child's column encodes its keys, if only the client can decode them.
    pub fn format(&self) -> Option<&KeyFormat> {
        self.columns.first()?.format()
    }

    /// Whether one child row can refer to several keys.
    pub fn is_list(&self) -> bool {
        self.format().is_some_and(KeyFormat::is_list)
    }
}
