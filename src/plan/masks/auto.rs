//! What `with: auto` stands for, on a column that it names and on one that it only sweeps up with a glob.

use std::collections::BTreeSet;

use super::rules::Rules;
use super::{Place, read_by};
use crate::config::With;
use crate::db::Source;
use crate::error::{Error, Result};
use crate::mask::{detect, misfit};
use crate::schema::{Column, Kind, Operand, Schema};

/// The mask by name and type. A column that is not named is kept, for now, if it is a key or if no mask suits it.
pub fn chosen(schema: &Schema, (id, index): Place, is_named: bool) -> Option<With> {
    let (table, column) = (&schema.tables[id], &schema.tables[id].columns[index]);
    // An application does not start with its migrations' versions scrambled.
    if !is_named && table.is_metadata {
        return Some(With::Keep);
    }
    let is_key = is_key(schema, (id, index));
    let by_type = match column.kind {
        _ if is_key && !is_named => None,
        Kind::Int { .. } if is_key => Some(With::Renumber),
        _ => detect::by_type(column),
    };
    detect::by_column(table, column).or(by_type).or((!is_named).then_some(With::Keep))
}

fn is_key(schema: &Schema, (table, column): Place) -> bool {
    let own = &schema.tables[table];
    // A polymorphic link's discriminator is part of its key.
    let mut conditions =
        schema.links.iter().filter(|link| link.child == table && link.evidence.is_some()).flat_map(|link| &link.when);
    own.primary_key.contains(&column)
        || schema.is_linked(table, column)
        || conditions.any(|when| read_by(own, when).contains(&column))
}

pub fn unsuited(schema: &Schema, at: Place, place: &str) -> Error {
    let kind = &schema.tables[at.0].columns[at.1].type_name;
    Error::usage(format!("no mask suits {}, whose type is {kind}", schema.column_label(at)))
        .at(format!("{place}.with"))
        .with_hint("give it a rule of its own: `null`, `constant`, `sql` or `keep`")
}

/// Goes over the swept columns again, now that it is known which have no other rule.
pub fn refine(rules: &mut Rules, source: &dyn Source, schema: &Schema, live: &[bool]) -> Result<()> {
    let stands = |&(at, rule): &(Place, usize)| {
        live[at.0]
            && rules.of.get(&at).is_some_and(|own| *own == [rule])
            && !is_key(schema, at)
            && !schema.tables[at.0].is_metadata
    };
    let swept = rules.swept.iter().copied().filter(stands);
    let (kept, masked): (Vec<_>, Vec<_>) = swept.partition(|&(at, _)| rules.masking(at).is_none());
    for (at, rule) in kept.into_iter().filter(|(at, _)| is_opaque(&schema.tables[at.0].columns[at.1])) {
        let (table, rule) = (&schema.tables[at.0], &mut rules.list[rule]);
        let column = &table.columns[at.1];
        if column.nullable {
            rule.recipe.with = With::Null;
        } else {
            let blank = source.blank(column).filter(|_| !table.keys().any(|key| key.contains(&at.1)));
            (rule.recipe.with, rule.sql) = (With::Sql, Some(blank.ok_or_else(|| unsuited(schema, at, &rule.place))?));
        }
    }
    let is_by_type = |at: &Place| detect::by_column(&schema.tables[at.0], &schema.tables[at.0].columns[at.1]).is_none();
    spare_undeclared_keys(rules, schema, &masked.into_iter().map(|(at, _)| at).filter(is_by_type).collect())
}

/// Whether it may hold anything, in a form that no mask can rewrite: a place, a document, a large object.
fn is_opaque(column: &Column) -> bool {
    column.structured || *column.kind.element() == Kind::Other
}

/// A key that the schema does not declare would point at other rows once masked. It goes as its parent does.
fn spare_undeclared_keys(rules: &mut Rules, schema: &Schema, open: &BTreeSet<Place>) -> Result<()> {
    let pairs = schema.unfollowed_links.iter().flat_map(|link| {
        let columns = link.columns.iter().filter_map(Operand::column);
        columns.zip(&link.references).map(move |(column, &referenced)| (link, column, referenced))
    });
    for (link, child_column, referenced) in pairs.filter(|(link, column, _)| open.contains(&(link.child, *column))) {
        let table = &schema.tables[link.child];
        let parent = (link.parent, referenced);
        let own = rules.of[&(link.child, child_column)][0];
        match rules.whole(parent).map(|(_, rule)| rule.clone()).filter(|rule| rule.recipe.with != With::Keep) {
            None => rules.list[own].recipe.with = With::Keep,
            Some(rule)
                if link.when.is_none()
                    && link.columns[0].format().is_none()
                    && !rule.reads_the_row()
                    && misfit(&rule.recipe, &table.columns[child_column]).is_none() =>
            {
                rules.list[own].recipe = rule.recipe;
            }
            Some(rule) => {
                let (child, parent) = (schema.column_label((link.child, child_column)), schema.column_label(parent));
                return Err(Error::usage(format!("{child} seems to refer to {parent}, and would not follow its mask"))
                    .at(rule.place)
                    .with_hint("add it to `links`, or give it a rule of its own"));
            }
        }
        for column in link.when.iter().flat_map(|when| read_by(table, when)) {
            if column != child_column && open.contains(&(link.child, column)) {
                rules.list[rules.of[&(link.child, column)][0]].recipe.with = With::Keep;
            }
        }
    }
    Ok(())
}
