//! Chooses the owner links that get `gather: always`: a parent has those children however it came to be kept.
//!
//! A link qualifies if every parent, or every parent of one type, has a child; if it is one-to-one; or if its parent is
//! only ever needed from inside its own project or room. It is rejected if its children need other rows that bring more
//! such parents, as followers do users, since each kept row would then bring more without end.

use std::collections::{BTreeMap, BTreeSet};

use super::children::{ChildCounts, ParentRow};
use super::roles::TableRole;
use super::{LinkOptions, Model, special_rows};
use crate::config::Gather;
use crate::db::Field;
use crate::inference::sample::SampleValue;
use crate::rows::Cell;
use crate::schema::{Kind, LinkId, TableId};

/// The fewest parents of one type that say something about that type.
const MIN_PARENTS_OF_TYPE: usize = 5;
const MAX_TYPES: usize = 40;
/// A link that fewer rows use cannot make a subset grow without end.
const MIN_SPREADING_SHARE: f64 = 0.2;

/// How much comes with a row that is only needed. A lower level is used where a higher one makes the subset too large.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Completeness {
    /// All that it owns, unless rows elsewhere refer to it.
    Full,
    /// The children that every such row has.
    Required,
    /// Only those of which it has a few.
    Minimal,
    /// As `Minimal`, except for the siblings of the child that needed it.
    Sparse,
}

impl Completeness {
    pub const ALL: [Self; 4] = [Self::Full, Self::Required, Self::Minimal, Self::Sparse];

    /// The most children that a parent may have on average, through a link that every parent uses.
    fn get_max_fan_out(self) -> f64 {
        if matches!(self, Self::Minimal | Self::Sparse) { 25.0 } else { 200.0 }
    }
}

pub fn choose_links(
    model: &Model<'_>,
    child_counts: &ChildCounts,
    level: Completeness,
) -> BTreeMap<LinkId, LinkOptions> {
    let plan = model.request.plan;
    let is_shared = find_shared_tables(model);
    let mut options = BTreeMap::new();
    let mut always: BTreeSet<LinkId> =
        (0..plan.links.len()).filter(|&link| plan.links[link].gather == Some(Gather::Always)).collect();
    // Deepest first, so that a cycle is broken at its top and an order keeps its items.
    for &id in model.ownership.bottom_up_order.iter().flat_map(|&table| &model.ownership.owner_links[table]) {
        let link = &plan.schema.links[id];
        let parents = child_counts.get(&id).map_or(&[][..], Vec::as_slice);
        let fan_out = model.request.row_counts[link.child] as f64 * model.statistics.usage[id].used_share
            / model.request.row_counts[link.parent] as f64;
        let is_bounded = fan_out <= level.get_max_fan_out();
        let is_self_contained = model.roles[link.parent] != TableRole::People && !is_shared[link.parent];
        let reason = if is_bounded && have_children(parents) {
            "every parent has these children"
        } else if is_bounded && has_complete_type(model, link.parent, parents) {
            "every parent of some type has these children"
        } else if model.statistics.is_one_to_one(id) {
            "it extends its parent"
        } else if level == Completeness::Full && is_self_contained {
            "a kept parent is complete"
        } else {
            continue;
        };
        let is_only_link_to_parent =
            || plan.schema.links.iter().filter(|other| other.parent == link.parent).count() == 1;
        if level == Completeness::Sparse && is_only_link_to_parent() {
            continue;
        }
        if plan.links[id].gather.is_some() || leads_to_more_parents(model, &always, id) {
            continue;
        }
        always.insert(id);
        let max_rows = model.request.get_max_rows_per_parent() as u64;
        let is_skewed = parents.is_empty() || parents.iter().any(|parent| parent.child_count > max_rows);
        // The user's own targets keep all of their children.
        let needs_limit = is_skewed
            && model.request.row_counts[link.child] > max_rows
            && !model.statistics.is_one_to_one(id)
            && !model.request.has_own_targets();
        let limit = (needs_limit && plan.links[id].limit.is_none()).then_some(max_rows);
        options.insert(
            id,
            LinkOptions { gather: Some(Gather::Always), limit, counter: None, reasons: vec![reason.into()] },
        );
    }
    for (&id, parents) in child_counts.iter().filter(|(id, _)| plan.links[**id].gather.is_none()) {
        let is_group = || {
            let group_count = parents.iter().filter(|parent| parent.child_count > 0).count();
            let is_bounded = parents.iter().all(|parent| parent.child_count as f64 <= level.get_max_fan_out());
            level == Completeness::Full
                && may_link_to_groups(model, id)
                && is_bounded
                && group_count * 5 <= parents.len()
                && has_complete_type(model, plan.schema.links[id].parent, parents)
        };
        if is_variant_link(model, child_counts, id) || is_group() {
            let reasons = vec!["every parent of some type has these children".into()];
            options.entry(id).or_insert(LinkOptions {
                gather: Some(Gather::Always),
                reasons,
                ..LinkOptions::default()
            });
        }
    }
    options
}

/// Whether the link refers to only a few rows of a table of people, which may be its groups or organizations.
pub fn may_link_to_groups(model: &Model<'_>, id: LinkId) -> bool {
    let link = &model.request.plan.schema.links[id];
    model.roles[link.parent] == TableRole::People
        && model.roles[link.child].is_data()
        && model.statistics.samples[link.child].is_complete
        && !link.is_doubtful
        && (1..=model.request.row_counts[link.parent] / 5).contains(&(model.statistics.usage[id].parent_count as u64))
}

/// Whether a self reference joins rows of one type to a few children that have none of their own, as a product's
/// variants are.
fn is_variant_link(model: &Model<'_>, child_counts: &ChildCounts, id: LinkId) -> bool {
    let link = &model.request.plan.schema.links[id];
    let sample = &model.statistics.samples[link.parent];
    let Some(field) = sample.find_field(&Field::Spelling(id)).filter(|_| link.child == link.parent) else {
        return false;
    };
    let parents = &child_counts[&id];
    let is_top = |parent: &ParentRow| sample.rows.row(parent.sample_index).cell(field) == Cell::Null;
    let max_child_count = Completeness::Minimal.get_max_fan_out() as u64;
    model.roles[link.parent] == TableRole::Data
        && !link.is_doubtful
        && parents
            .iter()
            .all(|parent| parent.child_count == 0 || (is_top(parent) && parent.child_count <= max_child_count))
        && has_complete_type(model, link.parent, parents)
}

/// Whether all of `parents` have a child, apart from a few built-in or damaged rows.
fn have_children(parents: &[ParentRow]) -> bool {
    let allowed_exceptions = if parents.len() >= 50 { (parents.len() / 100).max(2) } else { 0 };
    !parents.is_empty() && parents.iter().filter(|parent| parent.child_count == 0).count() <= allowed_exceptions
}

/// Whether a type column of `table` has a value whose rows all have a child.
fn has_complete_type(model: &Model<'_>, table: TableId, parents: &[ParentRow]) -> bool {
    let sample = &model.statistics.samples[table];
    let childless_share =
        parents.iter().filter(|parent| parent.child_count == 0).count() as f64 / parents.len().max(1) as f64;
    let definition = &model.request.plan.schema.tables[table];
    // A count of the children would separate the parents that have some, and say nothing.
    let is_code = |&column: &usize| matches!(definition.columns[column].kind, Kind::Text { .. } | Kind::Bool);
    let columns =
        special_rows::list_category_columns(model, table).chain((0..definition.columns.len()).filter(is_code));
    columns.filter_map(|column| sample.find_field(&Field::Excerpt(column))).any(|field| {
        let mut groups = BTreeMap::<SampleValue<'_>, Vec<ParentRow>>::new();
        for &parent in parents {
            groups
                .entry(SampleValue::from_cell(sample.rows.row(parent.sample_index).cell(field)))
                .or_default()
                .push(parent);
        }
        // A small group may have children by chance.
        let is_significant = |group: &[ParentRow]| {
            group.len() >= MIN_PARENTS_OF_TYPE && (1.0 - childless_share).powi(group.len() as i32) < 0.01
        };
        groups.len() <= MAX_TYPES && groups.values().any(|group| is_significant(group) && have_children(group))
    })
}

/// The highest table above `table` that is not a table of people. Its subtree is one project, room or order.
fn find_aggregate(model: &Model<'_>, table: TableId) -> TableId {
    model
        .ownership
        .list_ancestors(table)
        .take_while(|&ancestor| model.roles[ancestor] != TableRole::People)
        .last()
        .unwrap_or(table)
}

/// By table: whether many rows of another aggregate refer to it or to a table that it owns, as order items do to products.
fn find_shared_tables(model: &Model<'_>) -> Vec<bool> {
    let links = &model.request.plan.schema.links;
    let mut is_shared = vec![false; model.roles.len()];
    for &id in model.statistics.outgoing.iter().flatten() {
        let link = &links[id];
        let is_foreign = model.roles[link.child].is_data()
            && model.request.row_counts[link.child] as f64 * model.statistics.usage[id].used_share
                > model.request.row_counts[link.parent] as f64
            && !model.ownership.owner_links[link.child].contains(&id)
            && find_aggregate(model, link.child) != find_aggregate(model, link.parent);
        if is_foreign {
            model.ownership.list_ancestors(link.parent).for_each(|table| is_shared[table] = true);
        }
    }
    is_shared
}

/// Whether the children on `candidate` need rows that, with the `always` links, bring other rows of its parent table.
fn leads_to_more_parents(model: &Model<'_>, always: &BTreeSet<LinkId>, candidate: LinkId) -> bool {
    let links = &model.request.plan.schema.links;
    // Each table with whether its rows may belong to another root row than the first child does.
    let start = (links[candidate].child, false);
    let mut seen = BTreeSet::from([start]);
    let mut queue = vec![start];
    while let Some((table, is_foreign)) = queue.pop() {
        let children = model.statistics.incoming[table].iter().filter(|link| always.contains(link));
        let mut next: Vec<(TableId, bool)> = children.map(|&link| (links[link].child, is_foreign)).collect();
        for &id in &model.statistics.outgoing[table] {
            let parent = links[id].parent;
            let is_owner = model.ownership.owner_links[table].contains(&id);
            let is_usual = model.statistics.usage[id].used_share >= MIN_SPREADING_SHARE;
            let leaves_root = !is_owner && !is_local(model, id);
            if model.roles[parent].is_data() && is_usual && (is_foreign || leaves_root) {
                next.push((parent, true));
            }
        }
        queue.extend(next.into_iter().filter(|state| seen.insert(*state)));
    }
    seen.contains(&(links[candidate].parent, true))
}

/// Whether a link that is not an owner link likely stays within one root row, as a reply's does within its room.
fn is_local(model: &Model<'_>, id: LinkId) -> bool {
    let links = &model.request.plan.schema.links;
    let link = &links[id];
    let root = model.ownership.find_root(link.child);
    // A unique or a doubtful link to the owner's table repeats one of the owner's values.
    if Some(link.parent) == model.ownership.owners[link.child]
        && (link.is_doubtful || model.statistics.is_one_to_one(id))
    {
        return true;
    }
    if link.parent != root {
        return model.ownership.find_root(link.parent) == root;
    }
    // A single link to a root that is not a person repeats the owner's. A second one names another root row.
    let is_rival = |&other: &LinkId| {
        other != id && links[other].parent == root && model.statistics.usage[other].used_share >= MIN_SPREADING_SHARE
    };
    model.roles[root] != TableRole::People && !model.statistics.outgoing[link.child].iter().any(is_rival)
}
