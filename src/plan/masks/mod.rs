//! The config's `masks`: which mask each column gets, and what must be known before it can be applied.
//!
//! `rules` finds each column's own rule, `auto`, `propose` and `copies` fill in what the user left open, `spread`
//! carries masks along links, and `refuse` stops what cannot work. Columns that links join share one mask, and so
//! form a [`Family`].

mod auto;
mod copies;
mod in_json;
mod paths;
mod propose;
mod refuse;
mod rules;
mod sample;
mod spread;

use std::collections::BTreeSet;

pub use propose::proposals;

use self::rules::Rules;
use super::TablePlan;
use super::sql::{ConfigSql, mentions};
use crate::config::{Config, With};
use crate::db::Source;
use crate::error::{Error, Result};
use crate::mask::{Mask, Room, Sameness, Secret, detect};
use crate::schema::{Check, KeyId, Kind, LinkId, Operand, Schema, Table, TableId};

/// A table, and one of its columns.
pub type Place = (TableId, usize);

#[derive(Default)]
pub struct Masks {
    pub families: Vec<Family>,
    /// Each after those that it follows. A column's own are applied in this order.
    pub all: Vec<ColumnMask>,
    /// By table: generated columns that are computed from masked ones.
    pub stale: Vec<Vec<usize>>,
    /// Columns that look personal and have no rule, and a mask for each.
    pub unmasked: Vec<(Place, With)>,
    /// There is no `secret`, and some mask depends on it.
    pub is_random: bool,
    /// JSON paths that no sampled document has.
    unseen: Vec<paths::Sought>,
}

/// One mask, for all of the columns that must agree.
pub struct Family {
    pub mask: Mask,
    /// Its rule's place in the config.
    pub place: String,
    pub sameness: Sameness,
    /// The constraints that read just one of its columns.
    pub checks: Vec<(TableId, Check)>,
    /// Its results may collide or be rejected, so all of its values must be known before any is masked.
    pub needs_settling: bool,
}

/// How one column is masked.
pub struct ColumnMask {
    pub table: TableId,
    pub column: usize,
    /// For rows that have none of `parents`.
    pub family: usize,
    /// All that its values may belong to. Links with `when` can bring in several.
    pub families: BTreeSet<usize>,
    /// The masked columns that it refers to.
    pub parents: Vec<Parent>,
    /// Only rows that pass a parent's `when` are masked.
    pub conditional: bool,
    pub unless: Option<String>,
    pub sql: Option<Operand>,
    /// Its mask depends on more than its own value, so each of these keys, of which it is this part, must tell
    /// the children what became of it.
    pub lends: Vec<(KeyId, usize)>,
    /// It is part of a key, so the order of its table's rows would give its values away.
    pub is_key: bool,
    /// The column [embeds](crate::schema::KeyFormat) its parents' keys, and only those are replaced.
    pub is_embedded: bool,
}

#[derive(Debug, Clone)]
pub struct Parent {
    pub link: LinkId,
    /// The column's position in the link.
    pub part: usize,
    /// An index into [`Masks::all`].
    pub mask: usize,
    /// The child may spell a key otherwise than the parent does.
    pub respelled: bool,
}

impl Masks {
    pub fn new(
        config: &Config,
        source: &dyn Source,
        schema: &Schema,
        tables: &[TablePlan],
        sql: &mut ConfigSql<'_>,
    ) -> Result<Self> {
        let live: Vec<bool> = tables.iter().map(TablePlan::may_have_rows).collect();
        let mut rules = Rules::resolve(config, schema)?;
        if config.auto_mask {
            propose::add(&mut rules, source, schema, &live)?;
        }
        copies::add(&mut rules, source, schema, &live)?;
        auto::refine(&mut rules, source, schema, &live)?;
        let secret = match config.secret.as_deref() {
            Some(text) if text.trim().is_empty() => return Err(Error::usage("the secret is blank").at("secret")),
            Some(text) => Secret::new(text),
            None => Secret::random()?,
        };
        let (all, leaders) = spread::spread(&rules, schema, &live, sql)?;
        sql.check()?;
        let mut masks = Self { all, ..Self::default() };
        masks.stale = (0..live.len()).map(|table| masks.computed_from_masked(schema, table)).collect();
        for (id, rule) in leaders.into_iter().enumerate() {
            let rule = &rules.list[rule];
            let members: Vec<&ColumnMask> = masks
                .all
                .iter()
                .filter(|mask| live[mask.table] && mask.families.contains(&id) && !mask.is_embedded)
                .collect();
            let column = |member: &ColumnMask| &schema.tables[member.table].columns[member.column];
            let first = masks.all.iter().find(|member| member.family == id);
            let mut room =
                Room::of(first.into_iter().chain(members.iter().copied()).map(|member| &column(member).kind));
            let prefixes = members.iter().flat_map(|member| {
                schema.tables[member.table].unique_prefixes.iter().filter(|(column, _)| *column == member.column)
            });
            members.iter().filter_map(|member| column(member).float_digits).for_each(|own| room.round_to(own));
            room.compared = prefixes.map(|(_, length)| *length).min();
            let sameness = members.iter().map(|member| masks.sameness(schema, member)).max();
            let mut sameness = sameness.unwrap_or(Sameness::Ignored);
            if rule.sql.is_some() {
                // These results cannot be changed, only refused, and so a guess that they are equal will not do.
                sameness = sameness.min(Sameness::Exact);
            }
            let checks: Vec<(TableId, Check)> = (members.iter().filter(|member| !member.conditional))
                .flat_map(|member| {
                    let own =
                        constraints(&schema.tables[member.table]).filter(|check| check.columns == [member.column]);
                    own.map(|check| (member.table, check.clone()))
                })
                .collect();
            let is_plain = members.iter().all(|member| member.unless.is_none() && member.sql.is_none());
            let may_collide = sameness != Sameness::Ignored && !(is_plain && rule.recipe.is_one_to_one(&room.kind));
            let mask = Mask::new(rule.recipe.clone(), &secret, room);
            let has_choices = !rule.recipe.is_uniform() && rule.recipe.with != With::Sql && !rule.recipe.keep_order;
            let checks = if has_choices && mask.is_whole() { checks } else { Vec::new() };
            let needs_settling = !rule.recipe.is_uniform() && (may_collide || !checks.is_empty());
            masks.is_random |= config.secret.is_none() && (has_choices || rule.recipe.keep_order);
            masks.families.push(Family { mask, place: rule.place.clone(), sameness, checks, needs_settling });
        }
        refuse::unworkable(&masks, schema, &live)?;
        masks.unseen = paths::refuse_absent(&masks, source, schema, &live)?;
        masks.all.iter_mut().filter(|mask| !live[mask.table]).for_each(|mask| mask.lends.clear());
        let bare = refuse::unruled(config, &rules, &masks, schema, &live)?;
        let look = |(table, column): Place| {
            let with = detect::by_column(&schema.tables[table], &schema.tables[table].columns[column])?;
            Some(((table, column), with))
        };
        masks.unmasked = bare.into_iter().filter_map(look).collect();
        Ok(masks)
    }

    /// The masks of a table's columns, each with its index in [`all`](Self::all).
    pub fn of(&self, table: TableId) -> impl Iterator<Item = (usize, &ColumnMask)> {
        self.all.iter().enumerate().filter(move |(_, mask)| mask.table == table)
    }

    /// A table's masked columns, in its order.
    pub fn columns(&self, table: TableId) -> Vec<usize> {
        let mut columns: Vec<usize> = self.of(table).map(|(_, mask)| mask.column).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    fn computed_from_masked(&self, schema: &Schema, id: TableId) -> Vec<usize> {
        let (table, masked) = (&schema.tables[id], self.columns(id));
        let is_stale = |&column: &usize| {
            table.columns[column].generated && inputs(table, column).iter().any(|input| masked.contains(input))
        };
        (0..table.columns.len()).filter(is_stale).collect()
    }

    /// What the table's keys ask of a column's results.
    fn sameness(&self, schema: &Schema, mask: &ColumnMask) -> Sameness {
        let (table, masked) = (&schema.tables[mask.table], self.columns(mask.table));
        let is_changed = |column: &usize| masked.contains(column) || self.stale[mask.table].contains(column);
        // A key stays unique anyway if a smaller one lies within its unchanged columns.
        let at_risk =
            |key: &&Vec<usize>| !table.is_unique(&Vec::from_iter(key.iter().copied().filter(|c| !is_changed(c))));
        let referred = schema.keys.iter().filter(|key| key.table == mask.table).map(|key| &key.columns);
        let mut keys = table.keys().filter(at_risk).chain(referred);
        let through_formula = |key: &Vec<usize>| {
            key.iter().any(|&column| table.columns[column].generated && inputs(table, column).contains(&mask.column))
        };
        let in_expression = table.other_unique.iter().any(|key| key.contains(&mask.column) || through_formula(key));
        match keys.clone().any(|key| key.contains(&mask.column)) {
            _ if in_expression || keys.any(through_formula) => Sameness::Loose,
            true if table.columns[mask.column].loose_equality => Sameness::Loose,
            true => Sameness::Exact,
            false => Sameness::Ignored,
        }
    }

    /// The constraints that masked rows could break, and that settling does not see to.
    pub fn open_checks<'a>(&self, schema: &'a Schema, id: TableId) -> Vec<&'a Check> {
        let table = &schema.tables[id];
        let is_open = |check: &&Check| {
            let mut read = self.of(id).filter(|(_, mask)| check.columns.contains(&mask.column));
            let is_settled = |mask: &ColumnMask| {
                self.families[mask.family].checks.iter().any(|(table, own)| *table == id && own.sql == check.sql)
            };
            check.columns.iter().all(|&column| !self.stale[id].contains(&column))
                && read.any(|(_, mask)| !is_settled(mask))
        };
        constraints(table).filter(is_open).collect()
    }
}

/// The constraints that can be tried on values, which have to be written as literals.
fn constraints(table: &Table) -> impl Iterator<Item = &Check> {
    let has_literals = |&column: &usize| !matches!(table.columns[column].kind, Kind::Bytes { .. } | Kind::Array(_));
    let is_plain = move |check: &&Check| check.columns.iter().all(has_literals);
    table.checks.iter().chain(&table.bounds).filter(is_plain)
}

/// The columns that some SQL on a table's rows reads, itself or through generated columns.
fn read_by(table: &Table, sql: &str) -> Vec<usize> {
    let mut read: Vec<usize> = (0..table.columns.len()).filter(|&id| mentions(sql, &table.columns[id].name)).collect();
    let mut next = 0;
    while let Some(&column) = read.get(next) {
        let formula = table.formulas.iter().find(|(own, _)| *own == column).map_or("", |(_, sql)| sql);
        let more =
            (0..table.columns.len()).filter(|id| !read.contains(id) && mentions(formula, &table.columns[*id].name));
        read.extend(more.collect::<Vec<_>>());
        next += 1;
    }
    read
}

/// The columns that a generated column is computed from: all, if its formula is not known.
fn inputs(table: &Table, column: usize) -> Vec<usize> {
    let formula = table.formulas.iter().find(|(own, _)| *own == column);
    formula.map_or_else(|| table.stored_columns(), |(_, sql)| read_by(table, sql))
}
