//! Choosing targets from the schema and the tables' sizes alone, for `runnable: false`.
//!
//! 1. The *entity* that most data hangs from becomes a target: customers, not their orders, nor their countries.
//! 2. Small lookup tables are kept whole.
//! 3. A small table that describes a kept row (a film's cast) comes along with it.
//! 4. Whatever is still uncovered gets an entity of its own, and so on.
//! 5. Links that would swell the subset gather nothing.

use std::cmp::Reverse;

use super::annotated::AnnotatedConfig;
use crate::cancel::Cancel;
use crate::config::{Gather, LinkColumn, LinkRule, Pattern, Rule};
use crate::error::Result;
use crate::plan::{Plan, names};
use crate::schema::graph::spread;
use crate::schema::{KeyFormat, Kind, LinkId, Operand, Schema, TableId};

/// A target should pick at least this many rows, or the size cannot be tuned.
const FEWEST_PICKS: f64 = 10.0;
const LOOKUP_ROWS: u64 = 1_000;
/// The shares of the goal that lookup tables may take together, and that tables which come along may.
const LOOKUP_SHARE: f64 = 0.1;
const COMPANION_SHARE: f64 = 0.25;

/// What the source holds.
pub struct Sizes {
    /// By table: its rows, and the weight of each.
    pub rows: Vec<u64>,
    pub weights: Vec<f64>,
    /// The weight that the subset should have.
    pub goal: f64,
}

impl Sizes {
    pub fn weight(&self, table: TableId) -> f64 {
        self.rows[table] as f64 * self.weights[table]
    }

    pub fn total(&self) -> f64 {
        (0..self.rows.len()).map(|table| self.weight(table)).sum()
    }

    /// The goal as a share of the whole.
    pub fn share(&self) -> f64 {
        self.goal / self.total().max(1.0)
    }
}

struct Chooser<'a> {
    plan: &'a Plan,
    schema: &'a Schema,
    sizes: &'a Sizes,
    /// By table.
    whole: Vec<bool>,
    gathered: Vec<bool>,
    /// By link.
    gather: Vec<Option<Gather>>,
    targets: Vec<TableId>,
}

pub fn pattern(schema: &Schema, table: TableId) -> Pattern {
    Pattern::Table(names::spelling(schema, table))
}

/// Adds targets with no amounts, whole tables and ways of following links to a config that has no targets.
/// `plan` is that config's own.
pub fn add_targets(annotated: &mut AnnotatedConfig, plan: &Plan, sizes: &Sizes, cancel: &Cancel) -> Result<()> {
    let schema = &*plan.schema;
    let mut given: Vec<bool> = schema.tables.iter().map(|table| table.is_metadata).collect();
    let listed = annotated.config.whole.iter().filter_map(|pattern| names::tables(schema, pattern).ok());
    listed.flat_map(|matches| matches.tables).for_each(|table| given[table] = true);
    let get_gather =
        |id: LinkId| if schema.links[id].is_doubtful { Some(Gather::Never) } else { plan.links[id].gather };
    let gather = (0..plan.links.len()).map(get_gather).collect();
    let gathered = vec![false; given.len()];
    let mut chooser = Chooser { plan, schema, sizes, whole: given.clone(), gathered, gather, targets: Vec::new() };
    chooser.stop_lumpy_links();
    chooser.add_entity();
    chooser.add_lookups();
    while chooser.add_companions() || chooser.add_entity() {
        cancel.check()?;
    }
    chooser.stop_side_links();

    for &table in &chooser.targets {
        annotated.add_target(Rule::new(pattern(schema, table)), "most of the remaining data hangs from it");
    }
    for table in (0..given.len()).filter(|&table| chooser.whole[table] && !given[table]) {
        annotated.add_whole(pattern(schema, table), "a small lookup table");
    }
    for (id, link) in schema.links.iter().enumerate() {
        let is_always = chooser.gather[id] == Some(Gather::Always);
        let matters = is_always || (chooser.gathered[link.parent] && chooser.is_open(link.child));
        if matters && chooser.gather[id] != get_gather(id) {
            let reason = if is_always { "these rows describe their parent" } else { "it would swell the subset" };
            annotated.add_link(LinkRule { gather: chooser.gather[id], ..rule(schema, id) }, reason);
        }
    }
    Ok(())
}

/// An entry of `links` that means this link.
pub fn rule(schema: &Schema, id: LinkId) -> LinkRule {
    let link = &schema.links[id];
    let columns = link.columns.iter().map(|operand| match operand {
        Operand::Column(column) | Operand::Encoded { column, .. } => {
            LinkColumn::Name(schema.tables[link.child].columns[*column].name.clone())
        }
        Operand::Sql { sql, .. } => LinkColumn::Sql { sql: sql.clone() },
    });
    let is_path = link.format().is_some_and(KeyFormat::is_path);
    let to_primary_key = schema.keys[link.key].columns == schema.tables[link.parent].primary_key && !is_path;
    let mut rule = LinkRule {
        child: names::spelling(schema, link.child),
        columns: columns.collect(),
        parent: Some(names::spelling(schema, link.parent)),
        references: schema
            .key_columns(link.key)
            .filter(|_| !to_primary_key)
            .map(|column| column.name.clone())
            .collect(),
        when: link.when.clone().filter(|_| !link.declared),
        doubtful: link.is_doubtful,
        ..LinkRule::default()
    };
    match link.format().cloned() {
        None => {}
        Some(KeyFormat::Array) => {
            let column = schema.tables[link.child].column_of(&link.columns[0]);
            rule.json_array = !matches!(column.kind, Kind::Array(_) | Kind::Json);
        }
        Some(KeyFormat::Separated(separator)) => rule.separator = Some(separator),
        Some(KeyFormat::Prefixed(prefix)) => rule.prefix = Some(prefix),
        Some(KeyFormat::PathSeparator(separator)) => rule.path_separator = Some(separator),
        Some(KeyFormat::PathStep(step)) => rule.path_step = u8::try_from(step).ok(),
    }
    rule
}

impl Chooser<'_> {
    fn tables(&self) -> std::ops::Range<TableId> {
        0..self.schema.tables.len()
    }

    /// Whether the table has rows that gathering could add.
    fn is_open(&self, table: TableId) -> bool {
        self.sizes.rows[table] > 0 && !self.whole[table] && self.plan.tables[table].emptied.is_none()
    }

    /// Whether one row is a small part of the table's sample.
    fn is_fine(&self, table: TableId) -> bool {
        self.sizes.rows[table] as f64 * self.sizes.share() >= FEWEST_PICKS
    }

    fn follows(&self, id: LinkId) -> bool {
        self.gather[id] != Some(Gather::Never) && self.is_open(self.schema.links[id].child)
    }

    fn links(&self, test: impl Fn(LinkId) -> bool) -> Vec<LinkId> {
        (0..self.schema.links.len()).filter(|&id| test(id)).collect()
    }

    /// One of two stores has half of all rentals, so gathering from it leaves nothing to tune.
    fn stop_lumpy_links(&mut self) {
        for (id, link) in self.schema.links.iter().enumerate() {
            let each = self.sizes.weight(link.child) / self.sizes.rows[link.parent].max(1) as f64;
            let is_lumpy =
                each > self.sizes.goal / FEWEST_PICKS && self.is_fine(link.child) && !self.is_fine(link.parent);
            if is_lumpy && self.gather[id].is_none() {
                self.gather[id] = Some(Gather::Never);
            }
        }
    }

    /// A review belongs to its author, not also to whoever flagged it.
    fn stop_side_links(&mut self) {
        let is_live = |id: LinkId| self.follows(id) && self.gathered[self.schema.links[id].parent];
        let owners = self.links(|id| is_live(id) && self.schema.is_always_used(&self.schema.links[id]));
        let side = self.links(|id| {
            let link = &self.schema.links[id];
            let has_owner = owners.iter().any(|&owner| {
                self.schema.links[owner].child == link.child && !self.plan.groups.on_cycle(self.schema, owner)
            });
            is_live(id)
                && has_owner
                && !owners.contains(&id)
                && self.gather[id].is_none()
                && !self.targets.contains(&link.child)
        });
        side.into_iter().for_each(|id| self.gather[id] = Some(Gather::Never));
    }

    /// How much of each table hangs from this one: all through NOT NULL links, half through others.
    fn hanging_from(&self, start: TableId, below: &[Vec<LinkId>]) -> Vec<f64> {
        let (mut shares, mut queue) = (vec![0.0; self.schema.tables.len()], vec![(start, 1.0_f64)]);
        while let Some((table, share)) = queue.pop() {
            if share > shares[table] {
                shares[table] = share;
                let links = below[table].iter().map(|&id| &self.schema.links[id]);
                queue.extend(
                    links.map(|link| {
                        (link.child, if self.schema.is_always_used(link) { share } else { share.min(0.5) })
                    }),
                );
            }
        }
        shares
    }

    /// The tables that are sure to have rows: the gathered and whole ones, and their parents.
    fn covered(&self) -> Vec<bool> {
        let mut covered: Vec<bool> = self.tables().map(|table| self.gathered[table] || self.whole[table]).collect();
        let always = self.links(|id| self.gather[id] == Some(Gather::Always));
        let down = always.iter().map(|&id| (self.schema.links[id].parent, self.schema.links[id].child));
        spread(&mut covered, self.upward().into_iter().chain(down));
        covered
    }

    fn upward(&self) -> Vec<(TableId, TableId)> {
        let holding =
            self.links(|id| !self.plan.links[id].is_optional() && self.sizes.rows[self.schema.links[id].child] > 0);
        holding.into_iter().map(|id| (self.schema.links[id].child, self.schema.links[id].parent)).collect()
    }

    /// Makes a target of the table that most uncovered data hangs from. Says whether there was any.
    fn add_entity(&mut self) -> bool {
        let covered = self.covered();
        let is_wanting = |table: TableId| self.is_open(table) && !covered[table];
        let mut below = vec![Vec::new(); covered.len()];
        self.links(|id| self.follows(id)).into_iter().for_each(|id| below[self.schema.links[id].parent].push(id));
        let scored: Vec<(TableId, Vec<f64>, f64)> = (self.tables().filter(|&table| is_wanting(table)))
            .map(|table| {
                let shares = self.hanging_from(table, &below);
                let weight: f64 = self
                    .tables()
                    .filter(|&other| is_wanting(other))
                    .map(|other| shares[other] * self.sizes.weight(other))
                    .sum();
                (table, shares, if self.is_fine(table) { weight } else { weight / 4.0 })
            })
            .collect();
        let most = scored.iter().map(|(.., weight)| *weight).fold(0.0, f64::max);
        // Countries hold barely more than customers do, and addresses barely less. The entity is the hub among them.
        let near = scored.into_iter().filter(|(.., weight)| *weight >= most * 0.9);
        let Some((table, shares, _)) =
            near.min_by_key(|(table, _, weight)| (Reverse(below[*table].len()), *weight as u64))
        else {
            return false;
        };
        self.targets.push(table);
        self.gathered.iter_mut().zip(shares).for_each(|(gathered, share)| *gathered |= share > 0.0);
        true
    }

    fn add_lookups(&mut self) {
        let mut small: Vec<TableId> = self.tables().filter(|&table| self.sizes.rows[table] <= LOOKUP_ROWS).collect();
        small.sort_by(|&a, &b| self.sizes.weight(a).total_cmp(&self.sizes.weight(b)));
        let (mut left, upward) = (self.sizes.goal * LOOKUP_SHARE, self.upward());
        loop {
            let needs_nothing = |table: TableId| {
                upward.iter().all(|&(child, parent)| child != table || parent == table || self.whole[parent])
            };
            let fits =
                |&&table: &&TableId| self.is_open(table) && !self.gathered[table] && self.sizes.weight(table) <= left;
            let Some(&table) = small.iter().filter(fits).find(|&&table| needs_nothing(table)) else { return };
            self.whole[table] = true;
            left -= self.sizes.weight(table);
        }
    }

    /// Has one uncovered table come along with its parents' kept rows. Says whether one could.
    fn add_companions(&mut self) -> bool {
        let (covered, upward) = (self.covered(), self.upward());
        let always = self.links(|id| self.gather[id] == Some(Gather::Always));
        let taken: f64 = always.iter().map(|&id| self.sizes.weight(self.schema.links[id].child)).sum();
        let comes_along = |id: LinkId| {
            let link = &self.schema.links[id];
            let is_small = taken + self.sizes.weight(link.child) <= self.sizes.goal * COMPANION_SHARE;
            if !(self.is_open(link.child)
                && !covered[link.child]
                && covered[link.parent]
                && is_small
                && self.gather[id].is_none())
            {
                return false;
            }
            // If its other parents lead back to a table with companions, each row would bring in more without end.
            let mut needed = vec![false; covered.len()];
            let others =
                self.schema.links.iter().enumerate().filter(|(other, own)| *other != id && own.child == link.child);
            others.for_each(|(_, other)| needed[other.parent] = true);
            spread(&mut needed, upward.iter().copied());
            !self.whole[link.parent] && always.iter().chain([&id]).all(|&id| !needed[self.schema.links[id].parent])
        };
        let found = self.links(comes_along).into_iter().max_by_key(|&id| self.sizes.rows[self.schema.links[id].parent]);
        found.inspect(|&id| self.gather[id] = Some(Gather::Always)).is_some()
    }
}
