//! Carries masks along links, so that a key is masked alike wherever it is referred to.
//!
//! A link with no `when` ties its columns together, whichever of them has the rule. A link with one passes its
//! parent's mask down to just the rows that use it, unless the child is masked as a whole.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;

use super::rules::Rules;
use super::{ColumnMask, Parent, Place};
use crate::config::With;
use crate::error::{Error, Result};
use crate::plan::sql::ConfigSql;
use crate::schema::{Column, Kind, LinkId, Operand, Schema};

/// One column of a link.
#[derive(Clone, Copy)]
pub struct Edge {
    pub child: Place,
    pub parent: Place,
    link: LinkId,
    part: usize,
    has_when: bool,
}

/// Every pair of stored columns that a link joins.
pub fn edges(schema: &Schema) -> Vec<Edge> {
    let is_stored = |(table, column): Place| !schema.tables[table].columns[column].generated;
    let mut edges = Vec::new();
    for (id, link) in schema.links.iter().enumerate() {
        for (part, (operand, &parent)) in link.columns.iter().zip(&schema.keys[link.key].columns).enumerate() {
            let &Operand::Column(column) = operand else { continue };
            let (child, parent) = ((link.child, column), (link.parent, parent));
            let edge = Edge { child, parent, link: id, part, has_when: link.when.is_some() };
            edges.extend((is_stored(child) && is_stored(parent)).then_some(edge));
        }
    }
    edges
}

/// Sets of columns that get one mask.
pub struct Ties {
    /// By table: the number of its first column.
    starts: Vec<usize>,
    sets: UnionFind<usize>,
}

impl Ties {
    pub fn new<'a>(schema: &Schema, edges: impl IntoIterator<Item = &'a Edge>) -> Self {
        let mut count = 0;
        let start = |table: &crate::schema::Table| {
            count += table.columns.len();
            count - table.columns.len()
        };
        let starts = schema.tables.iter().map(start).collect();
        let mut ties = Self { starts, sets: UnionFind::new(count) };
        edges.into_iter().for_each(|edge| _ = ties.join(edge));
        ties
    }

    pub fn set(&self, (table, column): Place) -> usize {
        self.sets.find(self.starts[table] + column)
    }

    fn join(&mut self, edge: &Edge) -> bool {
        self.sets.union(self.set(edge.child), self.set(edge.parent))
    }
}

struct Spreader<'a, 's> {
    rules: &'a Rules,
    schema: &'a Schema,
    live: &'a [bool],
    sql: &'a mut ConfigSql<'s>,
    /// By child.
    edges: BTreeMap<Place, Vec<Edge>>,
    ties: Ties,
    /// By set: its family.
    families: BTreeMap<usize, usize>,
    /// By family: its rule.
    leaders: Vec<usize>,
    /// The columns whose own rule is applied after whatever they follow.
    on_top: &'a BTreeSet<Place>,
    /// `None` for a column that is not masked, or is being worked on.
    seen: BTreeMap<Place, Option<usize>>,
    all: Vec<ColumnMask>,
    /// By entry of `all`: the columns with no masked parent that it descends from.
    roots: Vec<BTreeSet<Place>>,
    /// By entry of `all`: its own value does not decide its result.
    irregular: Vec<bool>,
}

/// Every column's masks, and each family's rule.
pub fn spread(
    rules: &Rules,
    schema: &Schema,
    live: &[bool],
    sql: &mut ConfigSql<'_>,
) -> Result<(Vec<ColumnMask>, Vec<usize>)> {
    let mut all_edges = if rules.of.is_empty() { Vec::new() } else { edges(schema) };
    all_edges.retain(|edge| schema.links[edge.link].evidence.is_none() || !contradicts_rule(rules, edge));
    // NULL refers to nothing, so it need not agree with a parent. Any rows that `unless` spares still follow theirs.
    let nulling = |at: Place| rules.whole(at).map(|(_, rule)| rule).filter(|rule| rule.recipe.with == With::Null);
    all_edges.retain(|edge| nulling(edge.child).is_none_or(|rule| rule.unless.is_some()));
    let partly_nulled = all_edges.iter().filter(|edge| nulling(edge.child).is_some() && nulling(edge.parent).is_none());
    let on_top: BTreeSet<Place> = partly_nulled.map(|edge| edge.child).collect();
    let masking =
        |at: Place| rules.whole(at).filter(|(_, rule)| rule.recipe.with != With::Keep && !on_top.contains(&at));
    let mut ties = Ties::new(schema, all_edges.iter().filter(|edge| !edge.has_when));
    let mut ruled: Vec<Place> = rules.of.keys().copied().filter(|&at| masking(at).is_some()).collect();
    loop {
        let sets: BTreeSet<usize> = ruled.iter().map(|&at| ties.set(at)).collect();
        let masked: Vec<&Edge> = all_edges.iter().filter(|edge| sets.contains(&ties.set(edge.child))).collect();
        if masked.into_iter().filter(|edge| ties.join(edge)).count() == 0 {
            break;
        }
    }
    let (mut families, mut leaders, mut firsts) = (BTreeMap::new(), Vec::new(), Vec::new());
    ruled.sort_by_key(|at| rules.weak.contains(at));
    for (at, (id, rule)) in ruled.iter().filter_map(|&at| Some((at, masking(at)?))) {
        let family = *families.entry(ties.set(at)).or_insert_with(|| {
            leaders.push(id);
            firsts.push(at);
            leaders.len() - 1
        });
        let leader = &rules.list[leaders[family]];
        if leader.recipe != rule.recipe && (!rules.weak.contains(&at) || rules.weak.contains(&firsts[family])) {
            return Err(disagreement(schema, at, &rule.place, firsts[family], &leader.place));
        }
    }
    let mut edges = BTreeMap::<Place, Vec<Edge>>::new();
    all_edges.iter().for_each(|edge| edges.entry(edge.child).or_default().push(*edge));
    let (seen, all, roots, irregular) = Default::default();
    let mut spreader = Spreader {
        rules,
        schema,
        live,
        sql,
        edges,
        ties,
        families,
        leaders,
        on_top: &on_top,
        seen,
        all,
        roots,
        irregular,
    };
    // On a cycle the column reached last leads, and that must be the one whose rule reads its row.
    let mut places: Vec<Place> = all_edges.iter().flat_map(|edge| [edge.child, edge.parent]).chain(ruled).collect();
    places.sort_by_key(|&at| (masking(at).is_some_and(|(_, rule)| rule.reads_the_row()), at));
    places.into_iter().try_for_each(|at| spreader.resolve(at).map(drop))?;
    spreader.add_parts()?;
    all_edges.extend(spreader.add_embedded_keys());
    spreader.lend(&all_edges)?;
    Ok((spreader.all, spreader.leaders))
}

/// Whether the user named a column of the edge in a rule that could not hold if masks followed it. An inferred link then
/// gives way.
fn contradicts_rule(rules: &Rules, edge: &Edge) -> bool {
    let get_named_rule =
        |at: Place| rules.of.get(&at).filter(|_| !rules.weak.contains(&at)).map(|own| &rules.list[own[0]]);
    let has_path = |at: Place| rules.of.get(&at).is_some_and(|own| rules.list[own[0]].recipe.path.is_some());
    let is_own_value =
        |rule: &super::rules::Rule| rule.reads_the_row() || rule.recipe.is_uniform() || rule.recipe.with == With::Keep;
    match (get_named_rule(edge.child), get_named_rule(edge.parent)) {
        _ if has_path(edge.child) || has_path(edge.parent) => true,
        (Some(child), Some(parent)) => !child.is_same(parent),
        (Some(child), None) => is_own_value(child),
        (None, _) => false,
    }
}

fn disagreement(schema: &Schema, at: Place, place: &str, other: Place, other_place: &str) -> Error {
    let (own, other) = (schema.column_label(at), schema.column_label(other));
    Error::usage(format!(
        "{own} and {other} are joined by links, but this rule and {other_place} mask them differently"
    ))
    .at(place)
    .with_hint("keep the rule for the parent: every column that refers to it follows")
}

/// Whether the key that the server reports for a link is wanted, and has the form of a value.
fn is_respelled(child: &Column, parent: &Column) -> bool {
    let is_plain = matches!(parent.kind, Kind::Text { .. } | Kind::Int { .. } | Kind::Decimal { .. } | Kind::Any);
    let are_integers = [child, parent].iter().all(|column| matches!(column.kind, Kind::Int { .. }));
    is_plain && !are_integers && (parent.loose_equality || !child.is_typed_like(parent))
}

impl Spreader<'_, '_> {
    /// Decides a column's mask, after those of its parents.
    fn resolve(&mut self, at: Place) -> Result<Option<usize>> {
        if let Some(known) = self.seen.get(&at) {
            return Ok(*known);
        }
        self.seen.insert(at, None);
        let (schema, edges) = (self.schema, self.edges.get(&at).cloned().unwrap_or_default());
        let column = |(table, column): Place| &schema.tables[table].columns[column];
        let (mut parents, mut conditional) = (Vec::new(), true);
        for edge in &edges {
            let Some(mask) = self.resolve(edge.parent)? else { continue };
            let respelled = is_respelled(column(at), column(edge.parent));
            parents.push(Parent { link: edge.link, part: edge.part, mask, respelled });
            conditional &= edge.has_when;
        }
        let own = self.families.get(&self.ties.set(at)).copied();
        let Some(family) = own.or_else(|| Some(self.all[parents.first()?.mask].family)) else { return Ok(None) };
        let leader = self.rules.list[self.leaders[family]].clone();
        let is_unmasked = |edge: &&Edge| !edge.has_when && edge.parent != at && self.seen[&edge.parent].is_none();
        if let Some(edge) = edges.iter().find(is_unmasked).filter(|_| own.is_none() && self.live[at.0]) {
            let (child, parent) = (schema.column_label(at), schema.column_label(edge.parent));
            return Err(Error::usage(format!("{child} must follow this mask, but also refers to {parent}"))
                .at(leader.place)
                .with_hint(format!("give {parent} the same mask")));
        }
        let mut roots: BTreeSet<Place> = parents.iter().flat_map(|parent| &self.roots[parent.mask]).copied().collect();
        roots.extend(parents.is_empty().then_some(at));
        self.refuse_own_rule(at, own.is_some(), &roots, &leader.place)?;
        let conditional = conditional && own.is_none();
        let mut mask = ColumnMask { conditional, parents, ..self.plain(at, family) };
        mask.families.extend(mask.parents.iter().flat_map(|parent| &self.all[parent.mask].families));
        let rule = self.rules.whole(at).map(|(_, rule)| rule).filter(|rule| rule.recipe == leader.recipe);
        if let Some(rule) = rule.filter(|_| mask.parents.is_empty()) {
            self.add_sql(&mut mask, rule)?;
        }
        let is_odd = |parent: &Parent| parent.respelled || self.irregular[parent.mask];
        let irregular = conditional || mask.unless.is_some() || mask.sql.is_some() || mask.parents.iter().any(is_odd);
        self.irregular.push(irregular);
        self.roots.push(roots);
        self.all.push(mask);
        self.seen.insert(at, Some(self.all.len() - 1));
        Ok(Some(self.all.len() - 1))
    }

    fn plain(&self, (table, column): Place, family: usize) -> ColumnMask {
        let own = &self.schema.tables[table];
        let is_key = own.keys().any(|key| key.contains(&column)) || self.schema.is_linked(table, column);
        let recipe = &self.rules.list[self.leaders[family]].recipe;
        let is_key = (is_key && !recipe.is_uniform()) || recipe.with == With::Renumber;
        let (families, parents, lends) = ([family].into(), Vec::new(), Vec::new());
        ColumnMask {
            table,
            column,
            family,
            families,
            parents,
            conditional: false,
            unless: None,
            sql: None,
            lends,
            is_key,
            is_embedded: false,
        }
    }

    fn add_sql(&mut self, mask: &mut ColumnMask, rule: &super::rules::Rule) -> Result<()> {
        if self.live[mask.table] {
            mask.unless = self.sql.condition(mask.table, &rule.unless, format!("{}.unless", rule.place))?;
            let expression = |text: &String| self.sql.expression(mask.table, text, format!("{}.sql", rule.place));
            mask.sql = rule.sql.as_ref().map(expression).transpose()?;
        }
        Ok(())
    }

    /// Refuses a column's own rule where it asks for something that its links do not allow.
    fn refuse_own_rule(&self, at: Place, is_tied: bool, roots: &BTreeSet<Place>, leader: &str) -> Result<()> {
        let (schema, rules) = (self.schema, self.rules);
        let other = roots.iter().copied().find(|&root| root != at);
        let other = other
            .or_else(|| rules.of.keys().copied().find(|&own| own != at && self.ties.set(own) == self.ties.set(at)));
        let rule_of = |at: Place| rules.whole(at).map(|(_, rule)| rule);
        if let Some((root, rule)) =
            roots.iter().find_map(|&root| Some((root, rule_of(root).filter(|rule| rule.reads_the_row())?)))
            && is_tied
            && roots.len() > 1
        {
            let (child, root) = (schema.column_label(at), schema.column_label(root));
            return Err(Error::usage(format!("{child} refers both to {root} and to another masked column"))
                .at(&rule.place)
                .with_hint("it cannot follow two that may differ: use a mask with no `unless` and no `sql`"));
        }
        let (Some(own), Some(other)) =
            (rules.of.get(&at).filter(|_| !self.on_top.contains(&at)).map(|own| &rules.list[own[0]]), other)
        else {
            return Ok(());
        };
        let is_overruled = own.recipe.with == With::Keep || own.recipe.path.is_some();
        if is_overruled && (!rules.weak.contains(&at) || own.recipe.path.is_some()) {
            return Err(disagreement(schema, at, &own.place, other, leader));
        }
        let is_shared = |root: &Place| rule_of(*root).is_some_and(|rule| rule.is_same(own));
        if own.reads_the_row() && !roots.iter().all(is_shared) {
            let (child, parent) = (schema.column_label(at), schema.column_label(other));
            return Err(Error::usage(format!("{child} refers to {parent}, so its own row cannot decide its mask"))
                .at(&own.place)
                .with_hint(format!("put the rule on {parent}: every column that refers to it follows")));
        }
        Ok(())
    }

    /// Masks that change only a part of a column, each a family of its own: JSON paths, and those on top.
    fn add_parts(&mut self) -> Result<()> {
        let rules = self.rules;
        for (&at, ids) in &rules.of {
            let is_on_top = self.on_top.contains(&at);
            for &id in ids.iter().filter(|&&id| is_on_top || rules.list[id].recipe.path.is_some()) {
                self.leaders.push(id);
                let mut mask = self.plain(at, self.leaders.len() - 1);
                self.add_sql(&mut mask, &rules.list[id])?;
                self.all.push(mask);
            }
        }
        Ok(())
    }

    /// Adds a mask for each unmasked column that embeds keys of a masked parent, and returns the edges that it follows.
    fn add_embedded_keys(&mut self) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (id, link) in self.schema.links.iter().enumerate() {
            let [Operand::Encoded { column, format }] = &link.columns[..] else { continue };
            let child = (link.child, *column);
            let parent = (link.parent, self.schema.keys[link.key].columns[0]);
            let Some(parent_mask) = self.seen.get(&parent).copied().flatten().filter(|_| !format.is_path()) else {
                continue;
            };
            let index = self.all.iter().position(|mask| (mask.table, mask.column) == child).unwrap_or_else(|| {
                let plain = self.plain(child, self.all[parent_mask].family);
                self.all.push(ColumnMask { conditional: true, is_embedded: true, is_key: false, ..plain });
                self.all.len() - 1
            });
            if self.all[index].is_embedded {
                let families = self.all[parent_mask].families.clone();
                self.all[index].families.extend(families);
                self.all[index].parents.push(Parent { link: id, part: 0, mask: parent_mask, respelled: false });
                edges.push(Edge { child, parent, link: id, part: 0, has_when: link.when.is_some() });
            }
        }
        edges
    }

    /// Notes the keys through which children must ask what became of a value.
    fn lend(&mut self, edges: &[Edge]) -> Result<()> {
        for edge in edges.iter().filter(|edge| self.live[edge.child.0]) {
            let path = self.rules.of.get(&edge.parent).map(|own| &self.rules.list[own[0]]);
            if let Some(rule) = path.filter(|rule| rule.recipe.path.is_some() || self.on_top.contains(&edge.parent)) {
                let (parent, child) = (self.schema.column_label(edge.parent), self.schema.column_label(edge.child));
                return Err(Error::usage(format!("{child} refers to {parent}, so it must be masked as a whole"))
                    .at(&rule.place));
            }
            let Some(parent) = self.seen[&edge.parent].filter(|&parent| self.irregular[parent]) else { continue };
            let key = (self.schema.links[edge.link].key, edge.part);
            let lends = &mut self.all[parent].lends;
            lends.extend((!lends.contains(&key)).then_some(key));
        }
        Ok(())
    }
}
