//! Turns a [`Read`] into SQL, and each row of its result into fields. Written once for every engine.
//!
//! Where a key's bytes decide equality, the client matches it, and the query is a plain SELECT. Otherwise only the
//! server knows, so it is asked for the parent's own spelling of the key:
//!
//! ```sql
//! SELECT c.f0, c.f1 IS NOT NULL, p0.email           -- 'ANN@X' comes back as 'ann@x'
//! FROM (SELECT id AS f0, email AS f1 FROM login WHERE <the config's SQL>) c
//! LEFT JOIN account p0 ON p0.email = c.f1
//! ```
//!
//! The config's SQL stays in the inner query, where its table is the only one in scope and has its own name.

mod encoded;

pub use self::encoded::{KeyPartType, parse_uuid};
use super::rank::Seed;
use super::read::{Access, Field, KeyOrder, Read, Via};
use crate::rows::{Cell, Encoding, Frame, Key, KeyList, Part};
use crate::schema::{Check, Column, KeyFormat, KeyId, Kind, Link, LinkId, Lookup, Operand, Schema, Table, TableId};

/// How one engine spells things. `value` arguments are SQL expressions of the given column's type.
pub trait Dialect {
    fn quote(&self, name: &str) -> String;

    /// The table as an item of FROM.
    fn relation(&self, table: TableId) -> String;

    /// The item of FROM whose rows a read returns, which may be just one part of the table.
    fn scanned(&self, table: TableId) -> String {
        self.relation(table)
    }

    /// Expressions that together make a row's address. They may be NULL.
    fn address(&self, table: TableId) -> Vec<String>;

    /// A key's column, in the form in which it is fetched and later sent back.
    fn key_part(&self, value: &str, column: &Column) -> String;

    /// A column in the spelling of [`Value`](crate::rows::Value), with a boolean as 0 or 1.
    fn rank_part(&self, value: &str, column: &Column) -> String;

    /// A column as text, with an array as JSON. Integers and bytes may stay as they are.
    fn cast_to_text(&self, value: &str, column: &Column) -> String {
        self.rank_part(value, column)
    }

    /// The first [`Field::EXCERPT_LENGTH`] characters of a column's [text](Self::cast_to_text).
    fn build_excerpt(&self, value: &str, column: &Column) -> String {
        format!("substr({}, 1, {})", self.cast_to_text(value, column), Field::EXCERPT_LENGTH)
    }

    /// The form in which [`key_part`](Self::key_part) returns the column.
    fn get_key_part_type(&self, column: &Column) -> KeyPartType {
        KeyPartType::from_kind(&column.kind)
    }

    /// A column as it is copied.
    fn cargo(&self, value: &str, _column: &Column, _encoding: Encoding) -> String {
        value.to_owned()
    }

    /// Whether a child's value equals a parent's exactly when their [`key_part`](Self::key_part)s are the same.
    fn bytes_decide(&self, child: &Column, parent: &Column) -> bool;

    /// A child's value, such that `parent = <this>` compares as the engine's own foreign key check does.
    fn comparable(&self, value: &str, child: &Column, parent: &Column) -> String;

    fn is_null(&self, value: &str) -> String {
        format!("{value} IS NULL")
    }

    fn is_not_null(&self, value: &str) -> String {
        format!("{value} IS NOT NULL")
    }

    /// An aggregate that picks one [`key_part`](Self::key_part), always the same, from values that are equal.
    fn least(&self, value: &str, column: &Column) -> String;

    /// A literal in the spelling of [`Value`](crate::rows::Value), as a value of the column.
    fn constant(&self, literal: &str, _column: &Column) -> String {
        literal.to_owned()
    }

    /// A query whose rows are these lists of values.
    fn constant_rows(&self, rows: &[String]) -> String {
        format!("SELECT {}", rows.join(" UNION ALL SELECT "))
    }

    /// A whole SELECT, made to stop after so many rows.
    fn limited(&self, select: String, rows: u64) -> String {
        format!("{select} LIMIT {rows}")
    }

    /// How GROUP BY names a column that is at this place, from 1, in the select list. Its name could be an alias too.
    fn grouped(&self, place: usize, _name: &str) -> String {
        place.to_string()
    }

    /// The sum of some counts, as an integer, if the engine looks up each row's parent anew. Orphans are then counted
    /// by key.
    fn sum_of_counts(&self, _counts: &str) -> Option<String> {
        None
    }

    /// A condition that holds for exactly the rows that have one of the keys.
    fn matches(&self, wanted: &Wanted<'_>) -> String;

    /// What follows the table in FROM, so that the keys are looked up in an index.
    fn index_hint(&self, _wanted: &Wanted<'_>) -> String {
        String::new()
    }
}

/// The keys of an [`Access::Matching`], and what to compare them with.
pub struct Wanted<'a> {
    pub table: TableId,
    /// One for each part of a key. Empty if the keys are addresses.
    pub parts: Vec<WantedPart<'a>>,
    pub keys: &'a KeyList,
    pub scan: bool,
    /// Only keys are wanted of the rows, so an index may well hold all that is needed.
    pub only_keys: bool,
    /// The first part alone has an index, and finds few rows that the other parts then turn away.
    pub first_part_will_do: bool,
}

pub struct WantedPart<'a> {
    /// The row's value.
    pub value: String,
    /// The column that `value` is from.
    pub column: &'a Column,
    /// The column that the keys are from.
    pub parent: &'a Column,
}

/// A SELECT whose first [`field_columns`](Self::field_columns) columns are only for the fields. The rest are cargo.
pub struct Query {
    pub sql: String,
    pub field_columns: usize,
    /// How many columns the fields are made from: a value that the cargo has is not selected twice.
    pub columns_needed: usize,
    /// The column of each value that the outputs take, in their order.
    places: Vec<usize>,
    outputs: Vec<Output>,
}

/// How one field is made from the next columns of a result row.
enum Output {
    Address(usize),
    Key(usize),
    /// A column that is 1 if the row uses the link, then the parent's key.
    Matched(usize),
    Rank(Seed, Vec<Kind>),
    /// One column of text that embeds keys.
    Encoded(KeyFormat, KeyPartType),
}

impl Query {
    pub fn new(dialect: &dyn Dialect, schema: &Schema, read: &Read) -> Self {
        let table = &schema.tables[read.table];
        if let Access::Failing { check, rows } = &read.access {
            let (sql, outputs) = (failing(dialect, table, check, rows), vec![Output::Key(1)]);
            return Self { sql, field_columns: 1, columns_needed: 1, places: vec![0], outputs };
        }
        let mut builder = Builder {
            dialect,
            schema,
            table,
            inner: Vec::new(),
            outer: Vec::new(),
            joins: Vec::new(),
            kept: Vec::new(),
            hint: String::new(),
            grouping: String::new(),
        };
        let outputs = read.fields.iter().map(|field| builder.field(read.table, field)).collect();
        let values = builder.outer.len();
        for (cargo, operand) in read.cargo.iter().flat_map(|cargo| cargo.columns.iter().map(move |c| (cargo, c))) {
            builder.select(dialect.cargo(&builder.value(operand), table.column_of(operand), cargo.encoding));
        }
        let mut conditions: Vec<String> = read.conditions.iter().map(|sql| enclosed(sql)).collect();
        conditions.extend(builder.access(read));
        // Cargo in another encoding than the fields' is of no use to them.
        let is_alike = read.cargo.as_ref().is_some_and(|cargo| cargo.encoding == Encoding::Binary);
        let (field_columns, places) = builder.share_columns(values, is_alike);
        let columns_needed = places.iter().max().map_or(0, |last| last + 1);
        Self { sql: builder.finish(read, &conditions), field_columns, columns_needed, places, outputs }
    }

    /// Makes `frame` hold just one row: the fields of the result row whose columns `column` gives.
    #[inline]
    pub fn decode<'a>(&'a self, frame: &mut Frame, column: impl Fn(usize) -> Part<'a>) {
        frame.clear();
        let mut next = 0;
        for output in &self.outputs {
            let part = |index: usize| column(self.places[next + index]);
            match output {
                Output::Address(width) => frame.push_key(*width, part, None),
                Output::Key(width) => frame.push_key(*width, part, Some(Cell::Null)),
                Output::Matched(_) if part(0) != Part::Int(1) => frame.push_cell(Cell::Null),
                Output::Matched(width) => frame.push_key(*width, |index| part(index + 1), Some(Cell::Orphan)),
                Output::Encoded(format, part_type) => encoded::push_keys(frame, part(0), format, *part_type),
                Output::Rank(seed, kinds) => {
                    let rank = seed.rank(kinds.iter().enumerate().map(|(index, kind)| (kind, part(index))));
                    frame.push_cell(Cell::Key(Key::Int(rank as i64)));
                }
            }
            next += match output {
                Output::Address(width) | Output::Key(width) => *width,
                Output::Matched(width) => width + 1,
                Output::Rank(_, kinds) => kinds.len(),
                Output::Encoded(..) => 1,
            };
        }
        frame.end_row();
    }
}

/// The config's SQL in brackets. The line break ends any comment in it.
pub fn enclosed(sql: &str) -> String {
    format!("({sql}\n)")
}

fn guarded(value: String, when: Option<&String>) -> String {
    when.map_or_else(|| value.clone(), |when| format!("CASE WHEN {} THEN {value} END", enclosed(when)))
}

fn where_clause(conditions: &[String]) -> String {
    if conditions.is_empty() { String::new() } else { format!(" WHERE {}", conditions.join(" AND ")) }
}

fn flag(condition: &str) -> String {
    format!("CASE WHEN {condition} THEN 1 ELSE 0 END")
}

struct Builder<'a> {
    dialect: &'a dyn Dialect,
    schema: &'a Schema,
    table: &'a Table,
    /// The select lists of the inner and the outer query. With no join and no `kept`, there is no outer query.
    inner: Vec<String>,
    outer: Vec<Selected>,
    joins: Vec<String>,
    /// The outer query's conditions.
    kept: Vec<String>,
    hint: String,
    /// The inner query's GROUP BY.
    grouping: String,
}

/// An item of the outer query's select list.
enum Selected {
    /// One of the inner query's.
    Inner(usize),
    Own(String),
}

/// A join to the parents: a condition that the row uses it, and the parents' key.
struct Joined {
    uses: String,
    key: Vec<String>,
    found: String,
}

impl Builder<'_> {
    fn value(&self, operand: &Operand) -> String {
        match operand {
            Operand::Column(column) | Operand::Encoded { column, .. } => {
                self.dialect.quote(&self.table.columns[*column].name)
            }
            Operand::Sql { sql, .. } => enclosed(sql),
        }
    }

    /// Adds to the inner query, and returns the name by which the outer one knows it.
    fn compute(&mut self, value: String) -> String {
        self.inner.push(value);
        format!("c.f{}", self.inner.len() - 1)
    }

    fn select(&mut self, value: String) -> String {
        let name = self.compute(value);
        self.outer.push(Selected::Inner(self.inner.len() - 1));
        name
    }

    fn field(&mut self, table: TableId, field: &Field) -> Output {
        match field {
            Field::Address => {
                Output::Address(self.dialect.address(table).into_iter().map(|part| self.select(part)).count())
            }
            Field::Key(id) => {
                let key = &self.schema.keys[*id];
                let own: Vec<Operand> = key.columns.iter().copied().map(Operand::Column).collect();
                let one_spelling = key.unique || self.schema.key_columns(*id).all(|column| !column.loose_equality);
                self.key(&own, key.when.as_ref(), *id, one_spelling)
            }
            Field::Link(id) | Field::Spelling(id) if let Some(format) = self.schema.links[*id].format() => {
                let link = &self.schema.links[*id];
                let (child, parent) = self.schema.column_pairs(*id).next().expect("a link has a column");
                let text = self.dialect.cast_to_text(&self.dialect.quote(&child.name), child);
                self.select(guarded(text, link.when.as_ref()));
                Output::Encoded(format.clone(), self.dialect.get_key_part_type(parent))
            }
            Field::Excerpt(column) => {
                let column = &self.table.columns[*column];
                let name = self.dialect.quote(&column.name);
                self.select(match column.kind {
                    Kind::Bool | Kind::Int { .. } | Kind::Uuid => self.dialect.rank_part(&name, column),
                    _ => self.dialect.build_excerpt(&name, column),
                });
                Output::Key(1)
            }
            Field::Link(id) | Field::Parent(id) => {
                let link = &self.schema.links[*id];
                let by_bytes =
                    self.schema.column_pairs(*id).all(|(child, parent)| self.dialect.bytes_decide(child, parent));
                self.key(&link.columns, link.when.as_ref(), link.key, by_bytes && matches!(field, Field::Link(_)))
            }
            Field::Spelling(id) => {
                let link = &self.schema.links[*id];
                self.key(&link.columns, link.when.as_ref(), link.key, true)
            }
            Field::Rank(seed) => {
                let columns = self.table.rank_columns().into_iter().map(|column| &self.table.columns[column]);
                let kinds = columns.map(|column| {
                    self.select(self.dialect.rank_part(&self.dialect.quote(&column.name), column));
                    column.kind.clone()
                });
                Output::Rank(*seed, kinds.collect())
            }
            Field::Position { order_by, top, .. } => {
                let position = self.select(format!("rank() OVER (ORDER BY {order_by}\n)"));
                self.kept.extend(top.map(|top| format!("{position} <= {}", top.min(i64::MAX as u64))));
                Output::Key(1)
            }
            Field::Test(sql) => {
                self.select(flag(&enclosed(sql)));
                Output::Key(1)
            }
            Field::Count => {
                self.outer.push(Selected::Own("count(*)".into()));
                Output::Key(1)
            }
        }
    }

    fn key(&mut self, operands: &[Operand], when: Option<&String>, key: KeyId, by_bytes: bool) -> Output {
        if by_bytes {
            for operand in operands {
                self.select(guarded(self.dialect.key_part(&self.value(operand), self.table.column_of(operand)), when));
            }
            return Output::Key(operands.len());
        }
        let joined = self.join(operands, when, key);
        self.outer.extend([flag(&joined.uses)].into_iter().chain(joined.key).map(Selected::Own));
        Output::Matched(operands.len())
    }

    fn join(&mut self, operands: &[Operand], when: Option<&String>, id: KeyId) -> Joined {
        let (dialect, key, alias) = (self.dialect, &self.schema.keys[id], format!("p{}", self.joins.len()));
        let (mut uses, mut equal, mut outputs, mut names, mut listed) = (vec![], vec![], vec![], vec![], vec![]);
        for (index, (operand, parent)) in operands.iter().zip(self.schema.key_columns(id)).enumerate() {
            let child = self.compute(guarded(self.value(operand), when));
            let name = dialect.quote(&parent.name);
            let several_spellings = !key.unique && parent.loose_equality;
            let spelled =
                if several_spellings { dialect.least(&name, parent) } else { dialect.key_part(&name, parent) };
            uses.push(dialect.is_not_null(&child));
            equal.push(format!(
                "{alias}.k{index} = {}",
                dialect.comparable(&child, self.table.column_of(operand), parent)
            ));
            // Spelled outside where it can be, so that the server may fold the subquery into a plain join.
            if key.unique {
                outputs.push(dialect.key_part(&format!("{alias}.k{index}"), parent));
                listed.push(format!("{name} AS k{index}"));
            } else {
                outputs.push(format!("{alias}.s{index}"));
                listed.push(format!("{name} AS k{index}, {spelled} AS s{index}"));
            }
            names.push(dialect.grouped(2 * index + 1, &name));
        }
        self.joins.push(format!(
            " LEFT JOIN (SELECT {} FROM {}{}{}) {alias} ON {}",
            listed.join(", "),
            dialect.relation(key.table),
            where_clause(&Vec::from_iter(key.when.as_deref().map(enclosed))),
            if key.unique { String::new() } else { format!(" GROUP BY {}", names.join(", ")) },
            equal.join(" AND "),
        ));
        Joined { uses: uses.join(" AND "), key: outputs, found: format!("{alias}.k0") }
    }

    /// The inner query's conditions for the read's access.
    fn access(&mut self, read: &Read) -> Vec<String> {
        let schema = self.schema;
        let (via, keys, scan) = match &read.access {
            Access::All | Access::Failing { .. } => return Vec::new(),
            Access::Unused(id) => {
                let link = &schema.links[*id];
                let unused = |operand| self.dialect.is_null(&guarded(self.value(operand), link.when.as_ref()));
                return vec![enclosed(&link.columns.iter().map(unused).collect::<Vec<_>>().join(" OR "))];
            }
            Access::Orphans(id) => {
                let link = &schema.links[*id];
                let joined = self.join(&link.columns, link.when.as_ref(), link.key);
                self.kept.push(format!("{} AND {}", joined.uses, self.dialect.is_null(&joined.found)));
                if read.fields == [Field::Count] && has_many_children(schema, *id) {
                    self.count_by_key();
                }
                return Vec::new();
            }
            Access::Matching { via, keys, scan } => (*via, &**keys, *scan),
        };
        let (parts, when) = match via {
            Via::Address => (Vec::new(), None),
            Via::Key(id) => {
                let part = |column| WantedPart { column, parent: column, value: self.dialect.quote(&column.name) };
                (schema.key_columns(id).map(part).collect(), schema.keys[id].when.as_ref())
            }
            Via::Link(id) => {
                let link = &schema.links[id];
                let parts = link.columns.iter().zip(schema.column_pairs(id)).map(|(operand, (column, parent))| {
                    // An expression may fail on rows that do not use the link, and AND has no order.
                    let when = link.when.as_ref().filter(|_| matches!(operand, Operand::Sql { .. }));
                    WantedPart { value: guarded(self.value(operand), when), column, parent }
                });
                (parts.collect(), link.when.as_ref())
            }
        };
        let is_key =
            |field: &Field| matches!(field, Field::Address | Field::Key(_) | Field::Count) || *field == via.into();
        let only_keys = read.cargo.is_none() && read.conditions.is_empty() && read.fields.iter().all(is_key);
        let first_part_will_do = matches!(via, Via::Link(link) if !scan && first_part_will_do(schema, link, keys));
        let wanted = Wanted { table: read.table, parts, keys, scan, only_keys, first_part_will_do };
        let matches = self.dialect.matches(&wanted);
        self.hint = self.dialect.index_hint(&wanted);
        [enclosed(&matches)].into_iter().chain(when.map(|when| enclosed(when))).collect()
    }

    /// Has the inner query, which selects just a link's columns, give each key once, with its number of rows.
    fn count_by_key(&mut self) {
        let Some(sum) = self.dialect.sum_of_counts(&format!("c.f{}", self.inner.len())) else { return };
        let columns = self.inner.iter().enumerate().map(|(index, name)| self.dialect.grouped(index + 1, name));
        self.grouping = format!(" GROUP BY {}", columns.collect::<Vec<_>>().join(", "));
        self.compute("count(*)".into());
        self.outer = vec![Selected::Own(sum)];
    }

    fn sql_of<'s>(&'s self, item: &'s Selected) -> &'s str {
        match item {
            Selected::Inner(index) => &self.inner[*index],
            Selected::Own(sql) => sql,
        }
    }

    /// Drops those of the first `values` items that repeat another. Returns how many are left, and where each is now.
    fn share_columns(&mut self, values: usize, with_cargo: bool) -> (usize, Vec<usize>) {
        let cargo = self.outer.split_off(values);
        let (mut own, mut places) = (Vec::new(), Vec::new());
        for item in std::mem::take(&mut self.outer) {
            let among = |items: &[Selected]| items.iter().position(|other| self.sql_of(other) == self.sql_of(&item));
            let (in_cargo, earlier) = (among(&cargo).filter(|_| with_cargo), among(&own));
            places.push(in_cargo.map_or((false, earlier.unwrap_or(own.len())), |at| (true, at)));
            own.extend(in_cargo.or(earlier).is_none().then_some(item));
        }
        let width = own.len();
        self.outer = own.into_iter().chain(cargo).collect();
        (width, places.into_iter().map(|(is_cargo, at)| if is_cargo { width + at } else { at }).collect())
    }

    fn finish(self, read: &Read, conditions: &[String]) -> String {
        let list = |items: &[String]| if items.is_empty() { "1".to_owned() } else { items.join(", ") };
        let from = format!("FROM {}{}{}", self.dialect.scanned(read.table), self.hint, where_clause(conditions))
            + &self.grouping
            + &read.order.map_or_else(String::new, |order| self.build_order_by(order));
        let limited = |select| read.limit.into_iter().fold(select, |select, rows| self.dialect.limited(select, rows));
        if self.joins.is_empty() && self.kept.is_empty() {
            let items: Vec<String> = self.outer.iter().map(|item| self.sql_of(item).to_owned()).collect();
            return limited(format!("SELECT {} {from}", list(&items)));
        }
        let inner: Vec<String> =
            self.inner.iter().enumerate().map(|(index, value)| format!("{value} AS f{index}")).collect();
        let name = |item: &Selected| match item {
            Selected::Inner(index) => format!("c.f{index}"),
            Selected::Own(sql) => sql.clone(),
        };
        let outer: Vec<String> = self.outer.iter().map(name).collect();
        let (outer, joins, kept) = (list(&outer), self.joins.concat(), where_clause(&self.kept));
        let inner = format!("SELECT {} {from}", list(&inner));
        let inner = if read.order.is_some() { limited(inner) } else { inner };
        limited(format!("SELECT {outer} FROM ({inner}) c{joins}{kept}"))
    }

    /// The columns are qualified, since a bare name would refer to an item of the select list, which has no index.
    fn build_order_by(&self, order: KeyOrder) -> String {
        let table_name = self.dialect.quote(&self.table.bare_name);
        let direction = if order == KeyOrder::Descending { " DESC" } else { "" };
        let build_term = |&column: &usize| {
            format!("{table_name}.{}{direction}", self.dialect.quote(&self.table.columns[column].name))
        };
        format!(" ORDER BY {}", self.table.primary_key.iter().map(build_term).collect::<Vec<_>>().join(", "))
    }
}

/// Whether an index brings together the many children of each parent, as the parent compares them.
fn has_many_children(schema: &Schema, id: LinkId) -> bool {
    let link = &schema.links[id];
    let (child, columns) = (&schema.tables[link.child], Vec::from_iter(link.plain_columns()));
    let is_plain = |(child, parent): (&Column, &Column)| {
        matches!(child.kind, Kind::Int { .. } | Kind::Text { .. }) && child.collation == parent.collation
    };
    link.declared
        && child.rows > 2 * schema.tables[link.parent].rows
        && child.has_index_on(&columns)
        && schema.column_pairs(id).all(is_plain)
}

/// Whether the keys are most of their first parts' keys, as when they are all the projects of some accounts.
pub fn first_part_will_do(schema: &Schema, id: LinkId, keys: &KeyList) -> bool {
    let (link, key) = (&schema.links[id], &schema.keys[schema.links[id].key]);
    let [Operand::Column(first), _, ..] = link.columns[..] else { return false };
    let is_above = |above: &&Link| above.child == link.parent && above.columns == [Operand::Column(key.columns[0])];
    let Some(above) = schema.links.iter().find(is_above) else { return false };
    let firsts: Vec<_> = keys.iter().map(|own| own.parts(key.columns.len()).next()).collect();
    let share = |keys: usize, table: TableId| keys as f64 / schema.tables[table].rows.max(1) as f64;
    let distinct = firsts.chunk_by(|a, b| a == b).count();
    // With few first parts, one of them may be a tenant that has most of the rows.
    distinct >= 100
        && schema.tables[link.child].is_indexed(&[first])
        && share(distinct, above.parent) <= 1.5 * share(keys.len(), link.parent)
}

/// The query of an [`Access::Failing`].
fn failing(dialect: &dyn Dialect, table: &Table, check: &Check, rows: &[Vec<String>]) -> String {
    let columns: Vec<&Column> = check.columns.iter().map(|&column| &table.columns[column]).collect();
    let row = |(index, row): (usize, &Vec<String>)| {
        let values = row.iter().zip(&columns).map(|(literal, column)| dialect.constant(literal, column));
        format!("{index}, {}", values.collect::<Vec<_>>().join(", "))
    };
    format!(
        "WITH offcut_rows (offcut_row, {}) AS ({}) SELECT offcut_row FROM offcut_rows {} WHERE NOT {}",
        columns.iter().map(|column| dialect.quote(&column.name)).collect::<Vec<_>>().join(", "),
        dialect.constant_rows(&rows.iter().enumerate().map(row).collect::<Vec<_>>()),
        dialect.quote(&table.bare_name),
        enclosed(&check.sql),
    )
}

/// [`Source::lookup`](super::Source::lookup) as far as the indexes decide it.
pub fn lookup_by_indexes(schema: &Schema, table: TableId, via: Via) -> Lookup {
    let table = &schema.tables[table];
    let indexed = match via {
        Via::Address => return table.address_lookup,
        Via::Key(key) => table.is_indexed(&schema.keys[key].columns),
        Via::Link(link) => table.is_indexed(&schema.links[link].plain_columns().collect::<Vec<_>>()),
    };
    if indexed { Lookup::Index } else { Lookup::Scan }
}
