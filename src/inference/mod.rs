//! Infers what the schema does not declare: links, and what an application needs in order to run.
//!
//! | Module | Job |
//! |---|---|
//! | `profiles` | Finds the frameworks in a schema, and applies what their profiles state. |
//! | `links` | Finds undeclared links from column names and sampled values. |
//! | `runnable` | Recommends the targets, whole tables and link options of a working copy. |
//! | `names`, `table_kinds`, `sample` | What those share: word matching, vocabulary and bounded row samples. |

mod links;
mod names;
pub mod profiles;
pub mod runnable;
mod sample;
mod table_kinds;

use self::profiles::ActiveProfiles;
use crate::config::{Config, LinkColumn, LinkRule, With};
use crate::context::Context;
use crate::db::Source;
use crate::error::Result;
use crate::plan::{self, sql::mentions};
use crate::schema::{InferredLink, Operand, Schema};

/// What is known about a source before a config's targets and filters are applied.
pub struct Analysis {
    /// The source's schema, with its metadata tables marked and the inferred links added.
    pub schema: Schema,
    pub profiles: ActiveProfiles,
}

/// Applies the profiles, and infers links unless the job's config has `infer_links: false`.
pub fn analyze(source: &dyn Source, context: &Context) -> Result<Analysis> {
    let config = &context.config;
    let mut analysis = apply_profiles(source, context)?;
    let follows_links = config.infer_links != Some(false);
    // `with: auto` under a glob would perturb the keys that the schema does not declare.
    let protects_keys = config.masks.iter().any(|rule| rule.with == With::Auto);
    if !follows_links && !protects_keys {
        return Ok(analysis);
    }
    let schema = &mut analysis.schema;
    let mut inferred = analysis.profiles.resolve_links(source, schema)?;
    let profile_rules = analysis.profiles.list_link_rules();
    let mut guessed = links::infer_links(source, context, schema, &find_emptied_tables(config, schema))?;
    remove_overridden_links(&mut guessed, &profile_rules, schema);
    inferred.append(&mut guessed);
    remove_overridden_links(&mut inferred, &config.links, schema);
    if follows_links {
        inferred.into_iter().for_each(|link| schema.add_inferred_link(link));
    } else {
        schema.unfollowed_links = inferred;
    }
    Ok(analysis)
}

/// The part of the analysis that reads no row.
pub fn apply_profiles(source: &dyn Source, context: &Context) -> Result<Analysis> {
    let mut schema = source.schema().clone();
    let profiles = ActiveProfiles::detect(&schema, context)?;
    for table in profiles.list_metadata_tables() {
        schema.tables[table].is_metadata = true;
    }
    Ok(Analysis { schema, profiles })
}

/// By table: whether the config lists it under `empty` or `drop`. The plan reports patterns that match nothing.
fn find_emptied_tables(config: &Config, schema: &Schema) -> Vec<bool> {
    let resolve = |pattern| plan::names::tables(schema, pattern).ok();
    let mut is_emptied = vec![false; schema.tables.len()];
    for matches in config.empty.iter().chain(&config.drop).filter_map(resolve) {
        matches.tables.into_iter().for_each(|table| is_emptied[table] = true);
    }
    // A table's name wins over a pattern.
    let kept_patterns = config.targets.iter().map(|rule| &rule.tables).chain(&config.whole);
    for matches in kept_patterns.filter_map(resolve).filter(|matches| matches.by_name) {
        matches.tables.into_iter().for_each(|table| is_emptied[table] = false);
    }
    is_emptied
}

/// Removes the links that one of `rules` rejects with `ignore`, or replaces with a definition of its own.
fn remove_overridden_links(links: &mut Vec<InferredLink>, rules: &[LinkRule], schema: &Schema) {
    for rule in rules {
        let is_path = rule.path_separator.is_some() || rule.path_step.is_some();
        let defines_link = !rule.columns.is_empty() && (rule.parent.is_some() || is_path);
        if links.is_empty() || !(rule.ignore || defines_link) {
            continue;
        }
        let Ok(child) = plan::names::table(schema, &rule.child) else { continue };
        let table = &schema.tables[child];
        let parent = rule.parent.as_ref().and_then(|name| plan::names::table(schema, name).ok());
        let is_named = |column: usize| {
            rule.columns.iter().any(|written| match written {
                LinkColumn::Name(name) => plan::names::column(table, name).is_ok_and(|found| found == column),
                LinkColumn::Sql { sql } => mentions(sql, &table.columns[column].name),
            })
        };
        let is_overridden = |link: &InferredLink| {
            // A composite link in the config also replaces the links that were inferred on a part of its columns.
            let has_columns = (link.columns.len() == rule.columns.len() || !rule.ignore)
                && link.columns.iter().filter_map(Operand::column).all(is_named);
            if rule.ignore {
                return (has_columns || rule.columns.is_empty())
                    && parent.is_none_or(|parent| parent == link.parent)
                    && (rule.when.is_none() || rule.when == link.when);
            }
            // A rule for one class of a polymorphic column leaves the links for its other classes.
            let is_polymorphic = link.when.as_ref().is_some_and(|when| {
                (0..table.columns.len()).any(|column| !is_named(column) && mentions(when, &table.columns[column].name))
            });
            let is_other_class =
                is_polymorphic && rule.when.is_some() && rule.when != link.when && parent != Some(link.parent);
            has_columns && !is_other_class
        };
        links.retain(|link| link.child != child || !is_overridden(link));
    }
}
