//! Synthesized TDK's YAML.

mod masks;

use std::collections::BTreeMap;

use serde::Deserialize;

use self::masks::Transformation;
use super::draft::{Catalog, Draft, Unused, new_link, placed, qualified, refusal};
use crate::config::forms::required;
use crate::config::{Cycles, IfExists, Pattern, Rule, Size};
use crate::error::Result;

pub const MARKS: &[&str] = &[
    "default_config",
    "tables",
    "metadata",
    "schema_creation_mode",
    "table_truncation_mode",
    "cycle_resolution_strategy",
    "safety_mode",
    "global_seed",
];

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    default_config: Defaults,
    tables: Vec<Table>,
    metadata: Metadata,
    schemas: Vec<String>,
    schema_creation_mode: Option<Creation>,
    table_truncation_mode: Option<Truncation>,
    cycle_resolution_strategy: Option<CycleStrategy>,
    global_seed: Option<String>,
    safety_mode: Unused,
    use_working_directory: Unused,
    insert_batch_size: Unused,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Defaults {
    mode: Option<Mode>,
    #[serde(default, deserialize_with = "required")]
    target_ratio: Option<Ratio>,
    #[serde(default, deserialize_with = "required")]
    target_row_number: Option<u64>,
    safety_mode: Unused,
    use_working_directory: Unused,
    insert_batch_size: Unused,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    table_name_with_schema: String,
    mode: Option<Mode>,
    #[serde(default, deserialize_with = "required")]
    filter: Option<String>,
    #[serde(default, deserialize_with = "required")]
    target_ratio: Option<Ratio>,
    #[serde(default, deserialize_with = "required")]
    target_row_number: Option<u64>,
    #[serde(default)]
    transformations: Vec<Transformation>,
    use_working_directory: Unused,
    insert_batch_size: Unused,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Metadata {
    tables: Vec<TableKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TableKeys {
    table_name_with_schema: String,
    #[serde(default)]
    foreign_keys: BTreeMap<String, ForeignKey>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ForeignKey {
    referred_schema: Option<String>,
    referred_table: String,
    columns: Vec<ColumnPair>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ColumnPair {
    column: String,
    referred_column: String,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Mode {
    Keep,
    Masking,
    Generation,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Creation {
    Create,
    CreateIfNotExists,
    DoNotCreate,
    DropAndCreate,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Truncation {
    DoNotTruncate,
    Truncate,
    Ignore,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum CycleStrategy {
    Fail,
    DeleteNotRequired,
    DeferForeignKey,
}

/// A share from 0 to 1, held as a percentage.
#[derive(Deserialize, Clone, Copy)]
#[serde(try_from = "String")]
struct Ratio {
    percent: f64,
}

impl TryFrom<String> for Ratio {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let scale = if text.trim_end().ends_with('%') { 1.0 } else { 100.0 };
        // Rounding undoes the error in 0.07 * 100.
        let percent = crate::config::parse_percent(&text).map(|number| (number * scale * 1e9).round() / 1e9);
        match percent {
            Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(Self { percent }),
            _ => Err("expected a ratio from 0 to 1, such as 0.1; more rows than the source has would need generating"),
        }
    }
}

const TABLE_KEYS: &[(&str, &str)] = &[
    ("table", "table_name_with_schema"),
    ("where", "filter"),
    ("percent", "target_ratio"),
    ("rows", "target_row_number"),
];

pub fn translate(file: File, draft: &mut Draft<'_>) -> Result<()> {
    refuse_generation(&file)?;
    add_links(&file.metadata, draft);
    add_filters(&file, draft)?;
    masks::translate(&file, draft)?;
    if !file.schemas.is_empty()
        && let Some(catalog) = draft.catalog()
    {
        drop_other_schemas(&file.schemas, catalog, draft)?;
    }
    if draft.config.filters.is_empty() && draft.config.drop.is_empty() {
        draft.config.size = Some(Size::Percent(100.0));
    }
    draft.config.if_exists = match (file.schema_creation_mode, file.table_truncation_mode) {
        (Some(Creation::DropAndCreate), _) => IfExists::Replace,
        (_, Some(Truncation::Truncate)) => IfExists::Truncate,
        (Some(Creation::DoNotCreate | Creation::CreateIfNotExists), _) | (_, Some(Truncation::Ignore)) => {
            IfExists::Merge
        }
        (Some(Creation::Create) | None, Some(Truncation::DoNotTruncate) | None) => IfExists::Fail,
    };
    draft.trace("if_exists", "schema_creation_mode");
    // The schemas that `schemas` omits are not written at the destination either.
    draft.config.keep_dropped_rows = !draft.config.drop.is_empty();
    if file.cycle_resolution_strategy == Some(CycleStrategy::Fail) {
        draft.config.cycles = Cycles::Refuse;
        draft.trace("cycles", "cycle_resolution_strategy");
    } else if file.cycle_resolution_strategy.is_some() {
        draft.note("`cycle_resolution_strategy` is not needed: cycles are copied intact");
    }
    draft.config.seed = file.global_seed;
    let defaults = &file.default_config;
    let any = |key: fn(&Table) -> Unused| file.tables.iter().find_map(key);
    draft.without_effect([
        ("safety_mode", file.safety_mode.or(defaults.safety_mode)),
        (
            "use_working_directory",
            file.use_working_directory.or(defaults.use_working_directory).or(any(|table| table.use_working_directory)),
        ),
        (
            "insert_batch_size",
            file.insert_batch_size.or(defaults.insert_batch_size).or(any(|table| table.insert_batch_size)),
        ),
    ]);
    Ok(())
}

fn refuse_generation(file: &File) -> Result<()> {
    let mut modes = vec![("default_config".to_owned(), file.default_config.mode)];
    for (place, table) in placed("tables", &file.tables) {
        let list = format!("{place}.transformations");
        modes.extend(placed(&list, table.transformations.iter().map(|entry| entry.mode)));
        modes.push((place, table.mode));
    }
    match modes.into_iter().find(|(_, mode)| *mode == Some(Mode::Generation)) {
        Some((place, _)) => Err(refusal(format!("{place}.mode"), "`mode: GENERATION` is not supported")
            .with_hint("Offcut copies and masks rows, and makes up none: use KEEP or MASKING")),
        None => Ok(()),
    }
}

fn add_links(metadata: &Metadata, draft: &mut Draft<'_>) {
    for (place, table) in placed("metadata.tables", &metadata.tables) {
        for (name, key) in &table.foreign_keys {
            let (columns, references) =
                key.columns.iter().map(|pair| (pair.column.clone(), pair.referred_column.clone())).unzip();
            let parent = qualified(key.referred_schema.as_deref(), &key.referred_table);
            draft
                .trace(format!("links[{}].child", draft.config.links.len()), format!("{place}.table_name_with_schema"));
            draft.link(
                new_link(table.table_name_with_schema.clone(), columns, parent, references),
                &format!("{place}.foreign_keys.{name}"),
                &[("parent", "referred_table"), ("columns", "columns"), ("references", "columns")],
            );
        }
    }
}

/// Filters add up, while a table's own amount replaces the default one. So the default is spelled out by table.
fn add_filters(file: &File, draft: &mut Draft<'_>) -> Result<()> {
    let rule = |tables: Pattern, (ratio, rows): (Option<Ratio>, Option<u64>)| {
        let percent = ratio.map(|ratio| ratio.percent).filter(|&percent| percent < 100.0);
        Rule { percent, exact: percent.is_some(), rows, ..Rule::new(tables) }
    };
    let limits = |rule: &Rule| rule.condition.is_some() || rule.percent.is_some() || rule.rows.is_some();
    let default = (file.default_config.target_ratio, file.default_config.target_row_number);
    for (place, table) in placed("tables", &file.tables) {
        let amount = match (table.target_ratio, table.target_row_number) {
            (None, None) => default,
            own => own,
        };
        let rule = Rule {
            condition: table.filter.clone(),
            ..rule(Pattern::Table(table.table_name_with_schema.clone()), amount)
        };
        if limits(&rule) {
            draft.filter(rule, &place, TABLE_KEYS);
        }
    }
    let on_all = rule(Pattern::Glob("*".into()), default);
    if limits(&on_all) && file.tables.is_empty() {
        draft.filter(on_all, "default_config", &[]);
    } else if limits(&on_all)
        && let Some(catalog) = draft.catalog()
    {
        let listed = listed_tables(file, catalog)?;
        for table in (0..catalog.schema().tables.len()).filter(|table| !listed.contains(table)) {
            draft.filter(rule(Pattern::Table(catalog.spelling(table)), default), "default_config", &[]);
        }
    }
    Ok(())
}

/// The table of each entry of `tables`.
fn listed_tables(file: &File, catalog: &dyn Catalog) -> Result<Vec<usize>> {
    let find = |(place, table): (String, &Table)| {
        catalog
            .table(&table.table_name_with_schema)
            .map_err(|error| error.at(format!("{place}.table_name_with_schema")))
    };
    placed("tables", &file.tables).map(find).collect()
}

fn drop_other_schemas(schemas: &[String], catalog: &dyn Catalog, draft: &mut Draft<'_>) -> Result<()> {
    let tables = &catalog.schema().tables;
    let namespaces = || tables.iter().map(|table| table.namespace.as_str());
    let mut kept = Vec::new();
    for (place, name) in placed("schemas", schemas) {
        let name = name.trim().trim_matches('"');
        let found = namespaces()
            .find(|known| *known == name)
            .or_else(|| namespaces().find(|known| known.eq_ignore_ascii_case(name)));
        kept.push(found.ok_or_else(|| {
            refusal(place, format!("no table is in a schema `{name}`")).suggesting(name, namespaces())
        })?);
    }
    for table in (0..tables.len()).filter(|&table| !kept.contains(&tables[table].namespace.as_str())) {
        draft.drop(Pattern::Table(catalog.spelling(table)), "schemas");
    }
    Ok(())
}
