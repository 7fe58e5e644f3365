//! A translation while it is being made: our config, and where in theirs each part came from.

use serde::de::IgnoredAny;

use super::Format;
use crate::config::{Config, LinkColumn, LinkRule, MaskRule, Pattern, Rule, is_within};
use crate::error::{Error, Result};
use crate::schema::{Schema, TableId};

/// What a translation may ask about the source. Names are found by the same rules as in our own config.
pub trait Catalog {
    /// With the links that the translation adds.
    fn schema(&self) -> &Schema;
    fn tables(&self, pattern: &Pattern) -> Result<Vec<TableId>>;
    fn column(&self, table: TableId, name: &str) -> Result<usize>;
    /// A name for the table that no other has.
    fn spelling(&self, table: TableId) -> String;
    /// Whether it is a migration tool's ledger.
    fn is_ledger(&self, table: TableId) -> bool;

    fn table(&self, name: &str) -> Result<TableId> {
        Ok(self.tables(&Pattern::Table(name.to_owned()))?[0])
    }
}

/// A key whose value is of no interest.
pub type Unused = Option<IgnoredAny>;

#[derive(Debug, Clone, Default)]
pub struct Translation {
    pub config: Config,
    /// What the user should know.
    pub notes: Vec<String>,
    /// There was no catalog, and the translation would have used one.
    pub asked_for_catalog: bool,
    /// It could not do without.
    pub is_incomplete: bool,
    /// Places in our config, each with the place in theirs that it came from.
    origins: Vec<(String, String)>,
}

impl Translation {
    /// The place in their config that a place in ours came from.
    pub fn origin(&self, place: &str) -> Option<&str> {
        let fitting = self.origins.iter().filter(|(ours, _)| is_within(place, ours));
        fitting.max_by_key(|(ours, _)| ours.len()).map(|(_, theirs)| theirs.as_str())
    }
}

pub struct Draft<'a> {
    pub config: Config,
    format: Format,
    catalog: Option<&'a dyn Catalog>,
    idle_keys: Vec<&'static str>,
    translation: Translation,
}

/// Pairs of our key and theirs, within one entry.
type Keys<'a> = &'a [(&'a str, &'a str)];

impl<'a> Draft<'a> {
    pub fn new(format: Format, catalog: Option<&'a dyn Catalog>) -> Self {
        Self { config: Config::default(), format, catalog, idle_keys: Vec::new(), translation: Translation::default() }
    }

    pub fn finish(mut self) -> Translation {
        if !self.idle_keys.is_empty() {
            let keys: Vec<String> = self.idle_keys.iter().map(|key| format!("`{key}`")).collect();
            self.note(format!("these {} settings have no effect here: {}", self.format.name(), keys.join(", ")));
        }
        Translation { config: self.config, ..self.translation }
    }

    /// The source's catalog. If there is none yet, the translation will be made again with one.
    pub fn catalog(&mut self) -> Option<&'a dyn Catalog> {
        self.translation.is_incomplete |= self.catalog.is_none();
        self.optional_catalog()
    }

    /// The same, for a translation that is safe without it too.
    pub fn optional_catalog(&mut self) -> Option<&'a dyn Catalog> {
        self.translation.asked_for_catalog |= self.catalog.is_none();
        self.catalog
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.translation.notes.push(text.into());
    }

    /// Notes the keys, of those that only tune the other tool, that are given.
    pub fn without_effect<const N: usize>(&mut self, keys: [(&'static str, Unused); N]) {
        for (key, value) in keys {
            if value.is_some() && !self.idle_keys.contains(&key) {
                self.idle_keys.push(key);
            }
        }
    }

    /// Has errors about a place in our config point at a place in theirs.
    pub fn trace(&mut self, ours: impl Into<String>, theirs: impl Into<String>) {
        self.translation.origins.push((ours.into(), theirs.into()));
    }

    fn trace_entry(&mut self, list: &str, index: usize, theirs: &str, keys: Keys<'_>) {
        self.trace(format!("{list}[{index}]"), theirs);
        keys.iter().for_each(|(ours, key)| self.trace(format!("{list}[{index}].{ours}"), format!("{theirs}.{key}")));
    }

    pub fn target(&mut self, rule: Rule, theirs: &str, keys: Keys<'_>) {
        self.trace_entry("targets", self.config.targets.len(), theirs, keys);
        self.config.targets.push(rule);
    }

    pub fn filter(&mut self, rule: Rule, theirs: &str, keys: Keys<'_>) {
        self.trace_entry("filters", self.config.filters.len(), theirs, keys);
        self.config.filters.push(rule);
    }

    pub fn gather_filter(&mut self, rule: Rule, theirs: &str, keys: Keys<'_>) {
        self.trace_entry("gather_filters", self.config.gather_filters.len(), theirs, keys);
        self.config.gather_filters.push(rule);
    }

    pub fn link(&mut self, rule: LinkRule, theirs: &str, keys: Keys<'_>) {
        self.trace_entry("links", self.config.links.len(), theirs, keys);
        self.config.links.push(rule);
    }

    pub fn mask(&mut self, rule: MaskRule, theirs: &str, keys: Keys<'_>) {
        self.trace_entry("masks", self.config.masks.len(), theirs, keys);
        self.config.masks.push(rule);
    }

    pub fn whole(&mut self, tables: Pattern, theirs: &str) {
        self.trace_entry("whole", self.config.whole.len(), theirs, &[]);
        self.config.whole.push(tables);
    }

    pub fn empty(&mut self, tables: Pattern, theirs: &str) {
        self.trace_entry("empty", self.config.empty.len(), theirs, &[]);
        self.config.empty.push(tables);
    }

    pub fn drop(&mut self, tables: Pattern, theirs: &str) {
        self.trace_entry("drop", self.config.drop.len(), theirs, &[]);
        self.config.drop.push(tables);
    }
}

/// A key that the database does not declare.
pub fn new_link(child: String, columns: Vec<String>, parent: String, references: Vec<String>) -> LinkRule {
    let columns = columns.into_iter().map(LinkColumn::Name).collect();
    LinkRule { child, columns, parent: Some(parent), references, ..LinkRule::default() }
}

/// `schema.table`, or just `table`.
pub fn qualified(schema: Option<&str>, table: &str) -> String {
    let table = table.trim();
    schema
        .map(str::trim)
        .filter(|schema| !schema.is_empty())
        .map_or_else(|| table.to_owned(), |schema| format!("{schema}.{table}"))
}

/// Each item of their list at `place`, with its own place.
pub fn placed<T>(place: &str, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = (String, T)> {
    items.into_iter().enumerate().map(move |(index, item)| (format!("{place}[{index}]"), item))
}

/// Refuses what stands at a place in their config.
pub fn refusal(place: impl Into<String>, message: impl Into<String>) -> Error {
    Error::usage(message).at(place)
}
