//! Neosync's job, as JSON with keys in snake_case or camelCase.

mod mappings;

use serde::Deserialize;
use serde_json::Value as Json;

use self::mappings::Mapping;
use super::draft::{Draft, Unused, new_link, placed, qualified, refusal};
use crate::config::node::{Node, Value};
use crate::config::read::{Fault, read};
use crate::config::{IfExists, OnConflict, Pattern, Rule, Size};
use crate::error::Result;

pub const MARKS: &[&str] = &["mappings", "job", "virtual_foreign_keys", "virtualForeignKeys"];

/// How Neosync's API returns a job.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Response {
    job: Job,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Job {
    source: Source,
    destinations: Vec<Destination>,
    mappings: Vec<Mapping>,
    virtual_foreign_keys: Vec<VirtualKey>,
    cron_schedule: Option<String>,
    workflow_options: Unused,
    sync_options: Unused,
    job_type: Unused,
    initiate_job_run: Unused,
    id: Unused,
    #[serde(alias = "job_name")]
    name: Unused,
    account_id: Unused,
    created_at: Unused,
    created_by_user_id: Unused,
    updated_at: Unused,
    updated_by_user_id: Unused,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Source {
    options: SourceKinds,
    connection_id: Unused,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct SourceKinds {
    postgres: Option<SourceOptions>,
    mysql: Option<SourceOptions>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct SourceOptions {
    subset_by_foreign_key_constraints: bool,
    schemas: Vec<SchemaOptions>,
    halt_on_new_column_addition: bool,
    new_column_addition_strategy: Json,
    column_removal_strategy: Json,
    connection_id: Unused,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SchemaOptions {
    schema: String,
    #[serde(default)]
    tables: Vec<TableOptions>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TableOptions {
    table: String,
    where_clause: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VirtualKey {
    schema: Option<String>,
    table: String,
    columns: Vec<String>,
    foreign_key: ParentKey,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ParentKey {
    schema: Option<String>,
    table: String,
    columns: Vec<String>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Destination {
    options: Option<DestinationOptions>,
    connection_id: Unused,
    id: Unused,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct DestinationOptions {
    /// The same keys again, under the engine's name.
    #[serde(alias = "mysql_options", alias = "postgres", alias = "mysql")]
    postgres_options: Option<Box<Self>>,
    truncate_table: Option<Truncate>,
    init_table_schema: bool,
    on_conflict: Json,
    skip_foreign_key_violations: Unused,
    batch: Unused,
    max_in_flight: Unused,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected `truncate_before_insert` and `cascade`")]
enum Truncate {
    Plain(bool),
    Detailed {
        #[serde(default)]
        truncate_before_insert: bool,
        #[serde(default)]
        cascade: bool,
    },
}

/// `whereClause` becomes `where_clause`, at any depth.
pub fn to_snake_case(node: &mut Node) {
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(to_snake_case),
        Value::Map(entries) => {
            for entry in entries {
                let word_starts =
                    |c: char| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]);
                entry.key = entry.key.chars().flat_map(word_starts).collect();
                to_snake_case(&mut entry.node);
            }
        }
        Value::Null | Value::Scalar { .. } => {}
    }
}

pub fn translate(root: &Node, draft: &mut Draft<'_>) -> Result<(), Fault> {
    let (job, top) = if root.get("job").is_some() { (read::<Response>(root)?.job, "job.") } else { (read(root)?, "") };
    let (source, engine) = match job.source.options {
        SourceKinds { postgres: None, mysql: Some(source) } => (source, "mysql"),
        SourceKinds { postgres, mysql: None } => (postgres.unwrap_or_default(), "postgres"),
        _ => return Err(refusal(format!("{top}source.options"), "a job has one source: `postgres` or `mysql`").into()),
    };
    add_filters(&source, &format!("{top}source.options.{engine}"), draft)?;
    for (place, key) in placed(&format!("{top}virtual_foreign_keys"), job.virtual_foreign_keys) {
        let child = qualified(key.schema.as_deref(), &key.table);
        let parent = qualified(key.foreign_key.schema.as_deref(), &key.foreign_key.table);
        let names = [
            ("child", "table"),
            ("columns", "columns"),
            ("parent", "foreign_key.table"),
            ("references", "foreign_key.columns"),
        ];
        draft.link(new_link(child, key.columns, parent, key.foreign_key.columns), &place, &names);
    }
    set_mode(&job.destinations, &format!("{top}destinations"), draft)?;
    mappings::translate(&job.mappings, &format!("{top}mappings"), &source, draft)?;
    if draft.config.filters.is_empty() {
        draft.config.size = Some(Size::Percent(100.0));
    }
    if let Some(schedule) = job.cron_schedule.filter(|schedule| !schedule.trim().is_empty()) {
        draft.note(format!(
            "`cron_schedule` has no effect on one run: give `{schedule}` to cron, or to a job of `offcut serve`"
        ));
    }
    let destination = |key: fn(&Destination) -> Unused| job.destinations.iter().find_map(key);
    draft.without_effect([
        ("connection_id", source.connection_id.or(job.source.connection_id).or(destination(|it| it.connection_id))),
        ("workflow_options", job.workflow_options),
        ("sync_options", job.sync_options),
        ("job_type", job.job_type),
        ("initiate_job_run", job.initiate_job_run),
        ("id", job.id.or(destination(|it| it.id))),
        ("name", job.name),
        ("account_id", job.account_id),
        ("created_at", job.created_at),
        ("created_by_user_id", job.created_by_user_id),
        ("updated_at", job.updated_at),
        ("updated_by_user_id", job.updated_by_user_id),
    ]);
    Ok(())
}

fn add_filters(source: &SourceOptions, place: &str, draft: &mut Draft<'_>) -> Result<()> {
    for (place, schema) in placed(&format!("{place}.schemas"), &source.schemas) {
        for (place, table) in placed(&format!("{place}.tables"), &schema.tables) {
            let Some(condition) = table.where_clause.clone().filter(|sql| !sql.trim().is_empty()) else { continue };
            let tables = Pattern::Table(qualified(Some(&schema.schema), &table.table));
            let rule = Rule { condition: Some(condition), ..Rule::new(tables) };
            draft.filter(rule, &place, &[("table", "table"), ("where", "where_clause")]);
        }
    }
    if source.subset_by_foreign_key_constraints || draft.config.filters.is_empty() {
        return Ok(());
    }
    let message = "without `subset_by_foreign_key_constraints`, Neosync copies rows whose parents are filtered out, \
                   which leaves broken keys";
    Err(refusal(format!("{place}.subset_by_foreign_key_constraints"), message).with_hint("set it to true"))
}

fn set_mode(destinations: &[Destination], list: &str, draft: &mut Draft<'_>) -> Result<()> {
    let mut modes = Vec::new();
    for (place, destination) in placed(list, destinations) {
        let Some(options) = &destination.options else { continue };
        let place = format!("{place}.options");
        let mode = options.postgres_options.as_deref().unwrap_or(options).mode(&place, draft)?;
        if modes.iter().any(|other| *other != mode) {
            return Err(
                refusal(place, "the destinations' options differ").with_hint("run the job once for each destination")
            );
        }
        modes.push(mode);
        (draft.config.if_exists, draft.config.on_conflict) = mode;
    }
    draft.trace("if_exists", list);
    Ok(())
}

impl DestinationOptions {
    fn mode(&self, place: &str, draft: &mut Draft<'_>) -> Result<(IfExists, OnConflict)> {
        draft.without_effect([
            ("skip_foreign_key_violations", self.skip_foreign_key_violations),
            ("batch", self.batch),
            ("max_in_flight", self.max_in_flight),
        ]);
        let (truncate, cascade) = match self.truncate_table {
            Some(Truncate::Detailed { truncate_before_insert, cascade }) => {
                (truncate_before_insert || cascade, cascade)
            }
            Some(Truncate::Plain(truncate)) => (truncate, false),
            None => (false, false),
        };
        if cascade {
            draft.note("`cascade` has no effect: tables that the source lacks are never touched");
        }
        let on_conflict = match chosen(&self.on_conflict).map(|(name, _)| name.to_lowercase()).as_deref() {
            None => None,
            Some("nothing" | "do_nothing") => Some(OnConflict::Skip),
            Some("update") => Some(OnConflict::Update),
            Some(other) => {
                return Err(refusal(place, format!("`on_conflict` is `nothing` or `update`, not `{other}`")));
            }
        };
        Ok(match on_conflict {
            _ if truncate => (IfExists::Truncate, OnConflict::default()),
            None if self.init_table_schema => (IfExists::Fail, OnConflict::default()),
            _ => (IfExists::Merge, on_conflict.unwrap_or_default()),
        })
    }
}

/// The name and the settings of a choice that is written `name`, `{name: true}` or `{name: {settings}}`.
fn chosen(choice: &Json) -> Option<(&str, &Json)> {
    match choice {
        Json::String(name) => Some((name, &Json::Null)),
        Json::Object(keys) => {
            let given = keys.iter().find(|(_, value)| !matches!(value, Json::Null | Json::Bool(false)));
            given.map(|(name, settings)| (name.as_str(), settings))
        }
        _ => None,
    }
}
