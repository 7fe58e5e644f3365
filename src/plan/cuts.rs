//! Which links are optional, and which columns each one's cut sets to NULL.

use super::links::Wish;
use super::{LinkPlan, TablePlan};
use crate::config::{Config, Cycles};
use crate::db::Source;
use crate::error::{Error, Result};
use crate::schema::graph::Groups;
use crate::schema::{Barrier, Link, LinkId, Schema};

/// Fills in [`LinkPlan::cut`]. A link that cannot be cut stays as it is, unless the config asked for the cut.
pub fn decide(
    config: &Config,
    source: &dyn Source,
    schema: &Schema,
    groups: &Groups,
    tables: &[TablePlan],
    wishes: &[Wish],
    links: &mut [LinkPlan],
) -> Result<()> {
    let refuse = |id: LinkId, why: String| match &wishes[id] {
        Some((true, place)) => {
            Err(Error::usage(format!("{} cannot be optional: {why}", schema.link_label(id))).at(place))
        }
        _ => Ok(()),
    };
    for (id, link) in schema.links.iter().enumerate() {
        let by_default =
            tables[link.parent].emptied.is_some() || (config.cycles == Cycles::Break && groups.on_cycle(schema, id));
        if link.is_doubtful || !wishes[id].as_ref().map_or(by_default, |(optional, _)| *optional) {
            continue;
        }
        let columns = cuttable_columns(schema, link);
        if columns.is_empty() {
            refuse(id, "it has no nullable column that is its alone".into())?;
        } else if link.match_full && columns.len() < link.columns.len() {
            refuse(id, "it is MATCH FULL, and only some of its columns can be set to NULL".into())?;
        } else {
            links[id].cut = columns;
        }
    }
    let mut rejected = Vec::new();
    for (id, link) in schema.links.iter().enumerate() {
        let is_read =
            tables[link.child].emptied.is_none() && schema.tables[link.child].barrier != Some(Barrier::NoPrivilege);
        if is_read && let Some(check) = rejecting_check(source, schema, links, id)? {
            refuse(id, format!("the CHECK constraint {check} rejects NULL there"))?;
            rejected.push(id);
        } else if is_read && let Some(index) = find_violated_unique_index(source, schema, links, id)? {
            refuse(id, format!("NULL there would make duplicates in the unique index {index}"))?;
            rejected.push(id);
        }
    }
    rejected.into_iter().for_each(|id| links[id].cut.clear());
    Ok(())
}

/// The link's nullable columns that no other link needs.
fn cuttable_columns(schema: &Schema, link: &Link) -> Vec<usize> {
    let is_other = |other: &Link| {
        let same = other.columns == link.columns && other.key == link.key && other.when == link.when;
        other.child == link.child && !other.is_doubtful && !same && !(other.when.is_some() && link.when.is_some())
    };
    let is_shared = |column: usize| {
        schema.keys.iter().any(|key| key.table == link.child && key.columns.contains(&column))
            || schema.links.iter().any(|other| is_other(other) && other.reads_column(column))
    };
    let columns = &schema.tables[link.child].columns;
    link.plain_columns().filter(|&id| columns[id].nullable && !columns[id].generated && !is_shared(id)).collect()
}

/// A CHECK that would reject a row with this link cut, alone or together with the table's other optional links.
fn rejecting_check(source: &dyn Source, schema: &Schema, links: &[LinkPlan], id: LinkId) -> Result<Option<String>> {
    let table = schema.links[id].child;
    for check in &schema.tables[table].checks {
        let cut_by = |link: LinkId| links[link].cut.iter().copied().filter(|column| check.columns.contains(column));
        let alone: Vec<usize> = cut_by(id).collect();
        if alone.is_empty() {
            continue;
        }
        let together: Vec<usize> =
            (0..links.len()).filter(|&link| schema.links[link].child == table).flat_map(cut_by).collect();
        if source.rejects_nulls(table, check, &alone)?
            || (together != alone && source.rejects_nulls(table, check, &together)?)
        {
            return Ok(Some(if check.name.is_empty() { format!("({})", check.sql) } else { check.name.clone() }));
        }
    }
    Ok(None)
}

/// A unique index that would have duplicates with this link cut, alone or together with the table's other optional links.
fn find_violated_unique_index(
    source: &dyn Source,
    schema: &Schema,
    links: &[LinkPlan],
    id: LinkId,
) -> Result<Option<String>> {
    let table = schema.links[id].child;
    let alone = &links[id].cut;
    if alone.is_empty() {
        return Ok(None);
    }
    if let Some(index) = source.find_violated_unique_index(table, alone)? {
        return Ok(Some(index));
    }
    let siblings = (0..links.len()).filter(|&link| schema.links[link].child == table);
    let together: Vec<usize> = siblings.flat_map(|link| links[link].cut.iter().copied()).collect();
    let others: Vec<usize> = together.iter().copied().filter(|column| !alone.contains(column)).collect();
    // If the other links make duplicates by themselves, they are the ones that are not cut.
    if others.is_empty() || source.find_violated_unique_index(table, &others)?.is_some() {
        return Ok(None);
    }
    source.find_violated_unique_index(table, &together)
}
