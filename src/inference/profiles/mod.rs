//! Loads the built-in profiles and the user's, and finds the tables of the frameworks that they describe.
//!
//! A profile applies once for each namespace and table prefix in which all of its `detect` tables exist. An entry that
//! names a table or a column which the database lacks is skipped, since frameworks change between versions.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::LazyLock;

use crate::config::{Config, LinkColumn, LinkRule, MAX_BYTES, MaskRule, MigrationTable, Pattern, Profile, Rule, With};
use crate::context::Context;
use crate::db::Source;
use crate::error::{Error, Result};
use crate::plan::{Plan, names};
use crate::schema::{InferredLink, Schema, Table, TableId};

const PREFIX_PLACEHOLDER: &str = "{prefix}";

static BUILT_IN_PROFILES: LazyLock<Vec<Profile>> = LazyLock::new(|| {
    let texts = [
        include_str!("android.yaml"),
        include_str!("django.yaml"),
        include_str!("laravel.yaml"),
        include_str!("migration_tools.yaml"),
        include_str!("rails.yaml"),
        include_str!("wordpress.yaml"),
    ];
    texts
        .iter()
        .map(|text| Profile::parse("built-in profile", text).expect("a test parses every built-in profile"))
        .collect()
});

/// One profile, with its tables resolved for one namespace and prefix.
#[derive(Debug, Default)]
pub struct ActiveProfile {
    pub name: String,
    metadata: Vec<TableId>,
    pub configuration: Vec<TableId>,
    /// Each table with what it is, such as `sessions`.
    pub transient: Vec<(TableId, &'static str)>,
    pub built_in_rows: Vec<(TableId, Rule)>,
    pub links: Vec<LinkRule>,
    /// Each with the column that it sets.
    pub assignments: Vec<((TableId, usize), MaskRule)>,
    pub after_copy: Option<String>,
}

/// The profiles that apply to a database.
#[derive(Debug, Default)]
pub struct ActiveProfiles {
    pub profiles: Vec<ActiveProfile>,
    migration_tables: Vec<TableId>,
}

impl ActiveProfiles {
    /// Reads the files in the config's `profile`, and matches all profiles against `schema`.
    pub fn detect(schema: &Schema, context: &Context) -> Result<Self> {
        let mut user_profiles = Vec::new();
        let mut uses_built_in = true;
        for (index, path) in context.config.profile.iter().enumerate() {
            if path.trim().eq_ignore_ascii_case("none") {
                uses_built_in = false;
            } else {
                user_profiles.push(read_profile(path, context).map_err(|error| error.at(format!("profile[{index}]")))?);
            }
        }
        let mut tables_by_name = BTreeMap::new();
        for (id, table) in schema.tables.iter().enumerate() {
            tables_by_name.insert((table.namespace.as_str(), table.bare_name.to_lowercase()), id);
        }
        let mut active = Self::default();
        for profile in &user_profiles {
            let instances = find_instances(profile, schema, &tables_by_name);
            if instances.is_empty() {
                let tables = profile.detect.join(", ");
                context.note(format!("the profile {} does not apply: the source lacks one of {tables}", profile.name));
            }
            active.profiles.extend(instances);
        }
        for profile in BUILT_IN_PROFILES.iter().filter(|profile| uses_built_in && !profile.detect.is_empty()) {
            active.profiles.extend(find_instances(profile, schema, &tables_by_name));
        }
        let entries: Vec<&MigrationTable> =
            BUILT_IN_PROFILES.iter().chain(&user_profiles).flat_map(|profile| &profile.migration_tables).collect();
        let is_migration_table = |&id: &TableId| entries.iter().any(|entry| matches_table(entry, &schema.tables[id]));
        active.migration_tables = (0..schema.tables.len()).filter(is_migration_table).collect();
        Ok(active)
    }

    /// The migration tables, and each framework's own metadata.
    pub fn list_metadata_tables(&self) -> impl Iterator<Item = TableId> {
        self.profiles.iter().flat_map(|profile| &profile.metadata).chain(&self.migration_tables).copied()
    }

    pub fn list_link_rules(&self) -> Vec<LinkRule> {
        self.profiles.iter().flat_map(|profile| profile.links.clone()).collect()
    }

    /// The links that the profiles state and `schema` does not declare.
    pub fn resolve_links(&self, source: &dyn Source, schema: &Schema) -> Result<Vec<InferredLink>> {
        let mut links = Vec::new();
        for profile in self.profiles.iter().filter(|profile| !profile.links.is_empty()) {
            let config = Config { links: profile.links.clone(), ..Config::default() };
            let extended = Plan::add_configured_links(&config, source, schema).map_err(|error| profile.blame(error))?;
            for link in &extended.links[schema.links.len()..] {
                let is_known = |known: &InferredLink| {
                    (known.child, &known.columns, known.parent, &known.when)
                        == (link.child, &link.columns, link.parent, &link.when)
                };
                let is_declared =
                    |known: &crate::schema::Link| (known.child, &known.columns) == (link.child, &link.columns);
                if links.iter().any(is_known) || schema.links.iter().any(is_declared) {
                    continue;
                }
                links.push(InferredLink {
                    child: link.child,
                    columns: link.columns.clone(),
                    parent: link.parent,
                    references: extended.keys[link.key].columns.clone(),
                    when: link.when.clone(),
                    is_doubtful: link.is_doubtful,
                    evidence: format!("stated by the {} profile", profile.name),
                });
            }
        }
        Ok(links)
    }
}

impl ActiveProfile {
    /// Makes an error about one of the profile's entries name the profile, not a line of the config.
    pub fn blame(&self, error: Error) -> Error {
        if error.place().is_none() {
            return error;
        }
        let blamed = Error::usage(format!("the profile {} has an invalid entry: {}", self.name, error.message()));
        blamed.with_hint("correct the profile, or turn the built-in ones off with --profile none")
    }
}

fn read_profile(path: &str, context: &Context) -> Result<Profile> {
    if context.machine.confined {
        return Err(Error::usage("`profile` cannot name a file here, as it would be read from the server"));
    }
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| {
            encoding_rs_io::DecodeReaderBytes::new(file).take(MAX_BYTES as u64 + 1).read_to_string(&mut text)
        })
        .map_err(|error| Error::usage(format!("cannot read the profile {}: {error}", crate::db::redact(path))))?;
    let mut profile = Profile::parse(path, &text).map_err(|diagnostic| {
        let line = diagnostic.location.as_ref().map_or_else(String::new, |location| format!(":{}", location.line));
        diagnostic.error.doing(format!("{path}{line}"))
    })?;
    if profile.name.is_empty() {
        path.clone_into(&mut profile.name);
    }
    Ok(profile)
}

fn matches_table(entry: &MigrationTable, table: &Table) -> bool {
    match entry {
        MigrationTable::Name(name) => table.bare_name.eq_ignore_ascii_case(name),
        MigrationTable::WithColumns { table: name, columns, max_columns } => {
            table.bare_name.eq_ignore_ascii_case(name)
                && columns.iter().all(|column| !names::columns_named(table, column).is_empty())
                && max_columns.is_none_or(|max| table.columns.iter().filter(|column| !column.internal).count() <= max)
        }
    }
}

/// Tables by namespace and lower-case name.
type TablesByName<'a> = BTreeMap<(&'a str, String), TableId>;

fn find_instances(profile: &Profile, schema: &Schema, tables_by_name: &TablesByName<'_>) -> Vec<ActiveProfile> {
    let Some(first) = profile.detect.first().map(|name| name.to_lowercase()) else {
        let find_table = |name: &str| names::table(schema, &name.replace(PREFIX_PLACEHOLDER, "")).ok();
        return vec![resolve_entries(profile, schema, &find_table)];
    };
    let mut instances = Vec::new();
    for (namespace, table_name) in tables_by_name.keys() {
        let prefix = match first.strip_prefix(PREFIX_PLACEHOLDER) {
            Some(suffix) => table_name.strip_suffix(suffix),
            None => (*table_name == first || format!("{namespace}.{table_name}") == first).then_some(""),
        };
        let Some(prefix) = prefix else { continue };
        let find_table = |name: &str| {
            let name = name.to_lowercase().replace(PREFIX_PLACEHOLDER, prefix);
            let qualified = || names::table(schema, &name).ok().filter(|_| name.contains('.'));
            tables_by_name.get(&(*namespace, name.clone())).copied().or_else(qualified)
        };
        if profile.detect.iter().all(|name| find_table(name).is_some()) {
            instances.push(resolve_entries(profile, schema, &find_table));
        }
    }
    instances
}

fn resolve_entries(profile: &Profile, schema: &Schema, find_table: &dyn Fn(&str) -> Option<TableId>) -> ActiveProfile {
    let find_tables = |names: &[String]| names.iter().filter_map(|name| find_table(name)).collect::<Vec<TableId>>();
    let transient_lists =
        [(&profile.sessions, "sessions"), (&profile.queues, "a job queue"), (&profile.caches, "a cache")];
    let built_in_rows = profile.built_in_rows.iter().filter_map(|entry| {
        let table = find_table(&entry.table)?;
        let all_rows = Rule::new(Pattern::Table(names::spelling(schema, table)));
        Some((table, Rule { condition: Some(entry.condition.clone()), rows: entry.rows, gather: false, ..all_rows }))
    });
    let links = profile.links.iter().filter_map(|rule| {
        let child = find_table(&rule.child)?;
        let parent = match &rule.parent {
            Some(name) => Some(find_table(name)?),
            None => None,
        };
        let exists = |column: &LinkColumn| match column {
            LinkColumn::Name(name) => names::column(&schema.tables[child], name).is_ok(),
            LinkColumn::Sql { .. } => true,
        };
        rule.columns.iter().all(exists).then(|| LinkRule {
            child: names::spelling(schema, child),
            parent: parent.map(|parent| names::spelling(schema, parent)),
            ..rule.clone()
        })
    });
    let assignments = profile.set.iter().filter_map(|entry| {
        let table = find_table(&entry.table)?;
        let column = names::column(&schema.tables[table], &entry.column).ok()?;
        let rule = MaskRule {
            value: Some(entry.value.clone()),
            unless: entry.condition.as_ref().map(|condition| format!("({condition}\n) IS NOT TRUE")),
            ..MaskRule::new(Some(names::spelling(schema, table)), entry.column.clone(), With::Constant)
        };
        Some(((table, column), rule))
    });
    ActiveProfile {
        name: profile.name.clone(),
        metadata: find_tables(&profile.metadata),
        configuration: find_tables(&profile.configuration),
        transient: (transient_lists.into_iter())
            .flat_map(|(names, kind)| find_tables(names).into_iter().map(move |table| (table, kind)))
            .collect(),
        built_in_rows: built_in_rows.collect(),
        links: links.collect(),
        assignments: assignments.collect(),
        after_copy: profile.after_copy.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_profiles_parse_and_are_documented() {
        let manual = include_str!("../../../docs/profiles.md");
        for profile in BUILT_IN_PROFILES.iter() {
            assert!(manual.contains(&profile.name), "{}", profile.name);
            for entry in &profile.migration_tables {
                let (MigrationTable::Name(table) | MigrationTable::WithColumns { table, .. }) = entry;
                assert!(manual.contains(&format!("`{table}`")), "{table}");
            }
        }
    }
}
