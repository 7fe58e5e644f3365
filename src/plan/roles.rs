//! Each table's part in the subset, decided from the config and the schema alone.

use std::collections::HashSet;

use super::sql::ConfigSql;
use super::{Choice, Emptied, Gathering, LinkPlan, Sample, TablePlan, names};
use crate::config::{Config, Gather, Match, Others, Pattern, Rule};
use crate::error::{Error, Result};
use crate::report::Role;
use crate::schema::graph::spread;
use crate::schema::{Link, Schema, TableId};

/// One entry of a list in the config, and one table that it matches.
struct Mention {
    table: TableId,
    index: usize,
    by_name: bool,
}

fn mentions<'a>(schema: &Schema, list: &str, patterns: impl Iterator<Item = &'a Pattern>) -> Result<Vec<Mention>> {
    let mut found = Vec::new();
    for (index, pattern) in patterns.enumerate() {
        let key = match pattern {
            Pattern::Table(_) => "table",
            Pattern::Glob(_) => "glob",
            Pattern::Regex(_) => "regex",
            Pattern::Column(_) => "column",
        };
        let matches = names::tables(schema, pattern);
        let accepts_extension_tables = ["empty", "drop"].contains(&list);
        if matches.is_err() && accepts_extension_tables && !names::find_extension_tables(schema, pattern).is_empty() {
            continue;
        }
        let matches = matches.map_err(|error| error.at(format!("{list}[{index}].{key}")))?;
        found.extend(matches.tables.into_iter().map(|table| Mention { table, index, by_name: matches.by_name }));
    }
    Ok(found)
}

/// Adds a mention of each table that inherits from a mentioned table, since a query of the parent returns its rows.
fn include_inheriting_tables(schema: &Schema, mut mentions: Vec<Mention>) -> Vec<Mention> {
    let mut child_tables = vec![Vec::new(); schema.tables.len()];
    for (id, table) in schema.tables.iter().enumerate() {
        table.inherits.iter().for_each(|&parent| child_tables[parent].push(id));
    }
    let mut seen: HashSet<(TableId, usize)> = mentions.iter().map(|mention| (mention.table, mention.index)).collect();
    let mut position = 0;
    while let Some(&Mention { table, index, .. }) = mentions.get(position) {
        let new_tables = child_tables[table].iter().filter(|&&child| seen.insert((child, index)));
        mentions.extend(new_tables.map(|&table| Mention { table, index, by_name: false }));
        position += 1;
    }
    mentions
}

fn patterns(rules: &[Rule]) -> impl Iterator<Item = &Pattern> {
    rules.iter().map(|rule| &rule.tables)
}

/// Drops the mentions by pattern of each table that `rivals` or `mentions` itself names.
fn names_win(mentions: &mut Vec<Mention>, rivals: &[TableId]) {
    let named = named(mentions);
    mentions.retain(|mention| mention.by_name || !(named.contains(&mention.table) || rivals.contains(&mention.table)));
}

fn named(mentions: &[Mention]) -> Vec<TableId> {
    mentions.iter().filter(|mention| mention.by_name).map(|mention| mention.table).collect()
}

/// Gives each table what the config says of it, and empties the tables that depend on an emptied one.
pub fn assign(config: &Config, schema: &Schema, sql: &mut ConfigSql<'_>) -> Result<Vec<TablePlan>> {
    let blank = TablePlan {
        role: Role::Out,
        targets: Vec::new(),
        filters: Vec::new(),
        gather_filters: Vec::new(),
        whole: false,
        capped: None,
        dropped: false,
        emptied: None,
        restricted: false,
        restricted_by_subset: false,
    };
    let mut tables = vec![blank; schema.tables.len()];
    let mut targets = mentions(schema, "targets", patterns(&config.targets))?;
    let mut whole = mentions(schema, "whole", config.whole.iter())?;
    let mut empty = include_inheriting_tables(schema, mentions(schema, "empty", config.empty.iter())?);
    let mut drop = mentions(schema, "drop", config.drop.iter())?;
    let rivals: Vec<TableId> = [&targets, &whole, &empty, &drop].into_iter().flat_map(|list| named(list)).collect();
    [&mut targets, &mut whole, &mut empty, &mut drop].into_iter().for_each(|list| names_win(list, &rivals));

    drop.iter().for_each(|mention| tables[mention.table].dropped = true);
    empty.iter().chain(&drop).for_each(|mention| tables[mention.table].emptied = Some(Emptied::ByConfig));
    empty_dependents(schema, &mut tables);
    for (list, mentions) in [("targets", &targets), ("whole", &whole)] {
        if let Some(mention) = mentions.iter().find(|mention| tables[mention.table].emptied.is_some()) {
            return Err(is_emptied(schema, &tables, mention.table).at(format!("{list}[{}]", mention.index)));
        }
    }

    for Mention { table, index, .. } in targets {
        tables[table].targets.push(Choice::new(&config.targets[index], "targets", index, schema, table, sql)?);
    }
    // A filter is a promise, so no other entry overrides one.
    let filters = include_inheriting_tables(schema, mentions(schema, "filters", patterns(&config.filters))?);
    for Mention { table, index, .. } in filters {
        let filter = Choice::new(&config.filters[index], "filters", index, schema, table, sql)?;
        if filter.condition.is_none() && filter.sample == Sample::All {
            return Err(Error::usage("a filter needs `where`, `percent` or `rows`").at(format!("filters[{index}]")));
        }
        tables[table].filters.push(filter);
    }
    let soft = include_inheriting_tables(schema, mentions(schema, "gather_filters", patterns(&config.gather_filters))?);
    let named_soft = named(&soft);
    for Mention { table, index, by_name } in soft {
        let rule = &config.gather_filters[index];
        if !by_name && !matches!(rule.tables, Pattern::Column(_)) && named_soft.contains(&table) {
            continue;
        }
        match Choice::new(rule, "gather_filters", index, schema, table, sql)? {
            Choice { condition: Some(condition), sample: Sample::All, .. } => {
                tables[table].gather_filters.push(condition)
            }
            _ => {
                return Err(Error::usage("a gather filter takes `where`, and no sample")
                    .at(format!("gather_filters[{index}]"))
                    .with_hint("to gather only so many rows for each parent, give the link a `limit`"));
            }
        }
    }

    for (table, plan) in schema.tables.iter().zip(&mut tables) {
        let by_default = config.targets.is_empty() || (table.is_metadata && plan.targets.is_empty());
        plan.whole = by_default && plan.emptied.is_none();
    }
    whole.iter().for_each(|mention| tables[mention.table].whole = true);
    if let Some(rows) = config.table_limit {
        let capped = schema.tables.iter().zip(&mut tables).filter(|(table, plan)| plan.whole && !table.is_metadata);
        capped.for_each(|(_, plan)| (plan.whole, plan.capped) = (false, Some(rows)));
    }
    Ok(tables)
}

fn empty_dependents(schema: &Schema, tables: &mut [TablePlan]) {
    let spreads = |link: &Link, tables: &[TablePlan]| {
        tables[link.parent].emptied.is_some()
            && tables[link.child].emptied.is_none()
            && schema.is_always_used(link)
            && !link.is_doubtful
    };
    while let Some(id) = schema.links.iter().position(|link| spreads(link, tables)) {
        tables[schema.links[id].child].emptied = Some(Emptied::Through(id));
    }
}

fn is_emptied(schema: &Schema, tables: &[TablePlan], table: TableId) -> Error {
    let through = |table: TableId| match tables[table].emptied {
        Some(Emptied::Through(link)) => Some(link),
        _ => None,
    };
    let chain = std::iter::successors(through(table), |&link| through(schema.links[link].parent));
    let chain: Vec<String> = chain.map(|link| schema.link_label(link)).collect();
    let cause = match &chain[..] {
        [] => "it is listed under `empty` or `drop`".to_owned(),
        links => format!("NOT NULL links lead from it to a table under `empty` or `drop`: {}", links.join(", ")),
    };
    Error::usage(format!("{} can keep no rows, because {cause}", schema.tables[table].name))
}

/// One gathering for each target table, or with `match: all` one for all of them. The targets with `gather: false`
/// share a last one, which follows no link.
pub fn gatherings(config: &Config, schema: &Schema, tables: &[TablePlan], links: &[LinkPlan]) -> Vec<Gathering> {
    let has_target =
        |table: TableId, gathers: bool| tables[table].targets.iter().any(|target| target.gathers == gathers);
    let mut targets: Vec<TableId> = (0..tables.len()).filter(|&table| has_target(table, true)).collect();
    targets.sort_by_key(|&table| tables[table].targets[0].index);
    let together = config.matching == Match::All;
    let gathering = |starts: &[TableId]| {
        let may_follow = |(link, plan): (&Link, &LinkPlan)| {
            plan.gather != Some(Gather::Never)
                && !link.is_doubtful
                && !tables[link.child].starts_whole()
                && tables[link.child].emptied.is_none()
                && (!starts.contains(&link.child) || (!together && plan.gather.is_some()))
        };
        let mut follows: Vec<bool> = schema.links.iter().zip(links).map(may_follow).collect();
        let mut reached: Vec<bool> = (0..tables.len()).map(|table| starts.contains(&table)).collect();
        let followed = schema.links.iter().zip(&follows).filter(|(_, follows)| **follows);
        spread(&mut reached, followed.map(|(link, _)| (link.parent, link.child)));
        schema.links.iter().zip(&mut follows).for_each(|(link, follows)| *follows &= reached[link.parent]);
        Gathering { starts: starts.to_vec(), follows, gathers: true }
    };
    let mut gatherings: Vec<Gathering> =
        targets.chunks(if together { targets.len().max(1) } else { 1 }).map(gathering).collect();
    let starts: Vec<TableId> = (0..tables.len()).filter(|&table| has_target(table, false)).collect();
    if !starts.is_empty() {
        gatherings.push(Gathering { starts, follows: vec![false; links.len()], gathers: false });
    }
    gatherings
}

/// Works out which tables the steps can reach, which are restricted, and so each one's role.
pub fn complete(
    others: Others,
    config: &Config,
    schema: &Schema,
    links: &[LinkPlan],
    gatherings: &[Gathering],
    tables: &mut [TablePlan],
) -> Result<()> {
    let by_table = |test: &dyn Fn(TableId, &TablePlan) -> bool| -> Vec<bool> {
        tables.iter().enumerate().map(|(id, table)| test(id, table)).collect()
    };
    let holding = || schema.links.iter().zip(links).filter(|(_, plan)| !plan.is_optional()).map(|(link, _)| link);
    let always = schema.links.iter().zip(links).filter(|(_, plan)| plan.gather == Some(Gather::Always));
    let always = always.map(|(link, _)| (link.parent, link.child));

    let mut gathered = vec![false; tables.len()];
    for (id, link) in schema.links.iter().enumerate() {
        gathered[link.child] |= gatherings.iter().any(|gathering| gathering.follows[id]);
    }
    let mut connected = by_table(&|_, table| !table.targets.is_empty());
    for mention in mentions(schema, "whole", config.whole.iter())? {
        connected[mention.table] |= tables[mention.table].starts_whole();
    }
    let certain_links = schema.links.iter().filter(|link| !link.is_doubtful);
    spread(&mut connected, certain_links.flat_map(|link| [(link.child, link.parent), (link.parent, link.child)]));
    let is_related =
        |table: TableId| others == Others::Related || (others == Others::Disconnected && !connected[table]);

    let mut in_subset = by_table(&|id, table| gathered[id] || table.starts_whole() || !table.targets.is_empty());
    // A table loses rows by entering the subset if step 5 would have filled it, and a doubtful link removes no row.
    let required = holding().filter(|link| !(link.is_doubtful && is_related(link.parent)));
    let onward = required.map(|link| (link.child, link.parent)).chain(always.clone());
    spread(&mut in_subset, onward.filter(|&(_, far)| tables[far].emptied.is_none()));
    always.for_each(|(parent, child)| gathered[child] |= in_subset[parent]);

    let mut restricted = by_table(&|_, table| table.emptied.is_some() || !table.filters.is_empty());
    let mut by_subset = by_table(&|id, table| restricted[id] || (in_subset[id] && !table.whole));
    for marks in [&mut restricted, &mut by_subset] {
        spread(marks, holding().filter(|link| !link.is_doubtful).map(|link| (link.parent, link.child)));
    }

    for (id, table) in tables.iter_mut().enumerate() {
        (table.restricted, table.restricted_by_subset) = (restricted[id], by_subset[id]);
        table.role = match () {
            _ if table.emptied.is_some() => Role::Empty,
            _ if !table.targets.is_empty() => Role::Target,
            _ if table.starts_whole() => Role::Whole,
            _ if gathered[id] => Role::Gathered,
            _ if in_subset[id] => Role::Needed,
            _ if is_related(id) => Role::Related,
            _ => Role::Out,
        };
    }
    Ok(())
}
