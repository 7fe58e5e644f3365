//! Compares what a destination already holds with what is about to be written. Written once for every engine.

pub mod merge;
pub mod renumber;

use super::destination::Blueprint;
use crate::config::{Config, IfExists};
use crate::error::{Error, Result};
use crate::report::{counted, first_few};
use crate::schema::{Column, LinkId, Schema, Table, TableId};

/// What only the engine knows.
pub struct Rules<'a> {
    /// Whether two [names of tables](Table::name) mean the same table.
    pub same_table: fn(&str, &str) -> bool,
    pub same_column: fn(&str, &str) -> bool,
    /// Whether a destination's column (the second) stores the values of a source's (the first) unchanged.
    pub holds: &'a dyn Fn(&Column, &Column) -> bool,
    /// Whether a column of one of the destination's tables gets a value when an INSERT leaves it out.
    pub has_default: &'a dyn Fn(TableId, usize) -> bool,
}

/// How a destination's tables line up with the source's.
#[derive(Debug, Clone)]
pub struct Existing {
    /// By table of the source. `None` if the destination lacks it, or the table is dropped.
    pub tables: Vec<Option<Counterpart>>,
    /// By table of the source: the destination's table of the same name, if the table is under `drop` and `replace`
    /// [removes its old rows](clears_dropped_tables).
    pub cleared: Vec<Option<TableId>>,
}

/// The destination's table of the same name as one of the source's.
#[derive(Debug, Clone)]
pub struct Counterpart {
    /// In the destination's schema.
    pub table: TableId,
    /// By column of the source: the destination's column. After a comparison for `truncate` or `merge`, only
    /// generated and internal columns can be `None`.
    pub columns: Vec<Option<usize>>,
    /// The destination's columns by which `merge` knows a row that is already there: its primary key, else a
    /// unique key, of which the source has every column. Empty if there is none.
    pub key: Vec<usize>,
    /// If no such key is NOT NULL, the destination's columns that are written. A row that is equal in all of them is
    /// already there: of three such rows, a destination that has two gets one.
    pub content: Vec<usize>,
}

impl Existing {
    /// Lines up `theirs`, the destination's schema, and refuses it if the config's `if_exists` cannot load it.
    pub fn compare(blueprint: &Blueprint, theirs: &Schema, config: &Config, rules: &Rules<'_>) -> Result<Self> {
        let ours = &blueprint.schema.tables;
        let mut tables = Vec::new();
        let mut cleared = Vec::new();
        for (table, &is_dropped) in ours.iter().zip(&blueprint.dropped) {
            let found = theirs.tables.iter().position(|their| (rules.same_table)(&their.name, &table.name));
            tables.push(found.filter(|_| !is_dropped).map(|id| Counterpart::new(table, id, &theirs.tables[id], rules)));
            cleared.push(found.filter(|_| is_dropped && clears_dropped_tables(config)));
        }
        let pairs = || ours.iter().zip(&tables).filter_map(|(table, their)| Some((table, their.as_ref()?)));
        match config.if_exists {
            IfExists::Fail => refuse_taken(&pairs().map(|(table, _)| table.name.as_str()).collect::<Vec<_>>())?,
            IfExists::Replace => {}
            IfExists::Truncate | IfExists::Merge => refuse_mismatches(
                &pairs().flat_map(|(table, their)| their.mismatches(table, theirs, rules)).collect::<Vec<_>>(),
            )?,
        }
        Ok(Self { tables, cleared })
    }
}

/// Whether the destination's rows of the tables under `drop` are removed. An earlier run may have left them unmasked.
pub fn clears_dropped_tables(config: &Config) -> bool {
    config.if_exists == IfExists::Replace && !config.keep_dropped_rows
}

impl Counterpart {
    fn new(ours: &Table, table: TableId, theirs: &Table, rules: &Rules<'_>) -> Self {
        let same = |a: &Column, b: &Column| a.internal == b.internal && (rules.same_column)(&a.name, &b.name);
        let columns: Vec<Option<usize>> =
            ours.columns.iter().map(|our| theirs.columns.iter().position(|their| same(our, their))).collect();
        let shared = |key: &&[usize]| !key.is_empty() && key.iter().all(|&column| columns.contains(&Some(column)));
        let mut keys = theirs.identity().into_iter().chain(theirs.unique_keys.iter().map(Vec::as_slice));
        let key = keys.find(shared).unwrap_or_default().to_vec();
        let is_firm = |key: &Vec<usize>| key.iter().all(|&column| !theirs.columns[column].nullable);
        let is_keyless = !theirs.keys().any(|key| shared(&&key[..]) && is_firm(key));
        let is_written = |&column: &usize| !theirs.columns[column].generated && !theirs.columns[column].internal;
        let content = columns.iter().flatten().copied().filter(|column| is_keyless && is_written(column)).collect();
        Self { table, columns, key, content }
    }

    fn mismatches(&self, ours: &Table, schema: &Schema, rules: &Rules<'_>) -> Vec<String> {
        let theirs = &schema.tables[self.table];
        let type_of =
            |column: &Column| if column.type_name.is_empty() { "untyped".into() } else { column.type_name.clone() };
        let mut found = Vec::new();
        let mut report = |column: &Column, what: &str| found.push(format!("{}.{} {what}", ours.name, column.name));
        for (our, their) in ours.columns.iter().zip(&self.columns).filter(|(our, _)| !our.internal) {
            match (our.generated, their.map(|column| &theirs.columns[column])) {
                (true, None) => {}
                (false, None) => report(our, "is missing from the destination"),
                (true, Some(their)) if !their.generated => report(our, "is generated only in the source"),
                (false, Some(their)) if their.generated => report(our, "is generated only in the destination"),
                (false, Some(their)) if !(rules.holds)(our, their) => {
                    report(
                        our,
                        &format!("is {} in the source but {} in the destination", type_of(our), type_of(their)),
                    );
                }
                (_, Some(_)) => {}
            }
        }
        for (index, their) in theirs.columns.iter().enumerate() {
            let fills_itself = their.nullable || their.generated || their.internal;
            if !fills_itself && !self.columns.contains(&Some(index)) && !(rules.has_default)(self.table, index) {
                report(their, "is NOT NULL with no default in the destination, and the source lacks it");
            }
        }
        found
    }
}

/// The refusal of `--if-exists fail`, if there are any `names`.
pub fn refuse_taken(names: &[&str]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let message = format!("the destination already holds {}", first_few(names, 5));
    Err(Error::usage(message).with_hint("choose another destination, or pass --if-exists replace, truncate or merge"))
}

fn refuse_mismatches(mismatches: &[String]) -> Result<()> {
    if mismatches.is_empty() {
        return Ok(());
    }
    let message = format!("the destination's tables do not match the source's:\n  {}", mismatches.join("\n  "));
    Err(Error::usage(message).with_hint("migrate the destination, or pass --if-exists replace"))
}

/// The error for one of the destination's own links, on which the run would leave `orphans` more rows without a
/// parent than there were.
pub fn broken_link(theirs: &Schema, link: LinkId, orphans: u64) -> Error {
    broken_key(&theirs.link_label(link), orphans)
}

/// As [`broken_link`], for a key known by its label.
pub fn broken_key(label: &str, orphans: u64) -> Error {
    let rows = counted(orphans, "row");
    Error::failed(format!("the destination's key {label} would be left with {rows} without a parent"))
        .with_hint("nothing was changed; keep those parents in the subset, or delete the rows that need them")
}
