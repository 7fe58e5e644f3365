//! Step 3: the rows that descend from the picks.
//!
//! Tables are taken parents first, so a link off any cycle is followed once, with all of its keys. Around a
//! cycle, each round sends only the keys that the round before found.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::follow::{children, keep_children};
use super::layout::Layout;
use super::rows::Rows;
use super::steps::Cause;
use super::trace::Reason;
use super::{Chosen, Selector, suspects};
use crate::db::{Field, Via};
use crate::error::Result;
use crate::plan::{Gathering, Plan, Sample};
use crate::report::{Action, Role};
use crate::rows::{KeySet, Row};
use crate::schema::graph::Groups;
use crate::schema::{KeyId, LinkId, TableId};

/// How far one gathering has come.
pub struct Reach {
    /// The cycles among the links that it follows.
    groups: Groups,
    /// By key, if a followed link refers to it: those of the picked and gathered rows.
    reached: Vec<Option<Arc<KeySet>>>,
    /// By key: the followed links on a cycle that refer to it.
    looping: Vec<Vec<LinkId>>,
    /// The keys that those links have not been sent yet.
    fresh: BTreeMap<KeyId, KeySet>,
}

impl Reach {
    pub fn new(plan: &Plan, gathering: &Gathering) -> Self {
        let schema = &plan.schema;
        let groups = Groups::new(schema, |link| gathering.follows[link]);
        let (mut reached, mut looping) = (vec![None; schema.keys.len()], vec![Vec::new(); schema.keys.len()]);
        for (id, link) in schema.links.iter().enumerate().filter(|(id, _)| gathering.follows[*id]) {
            reached[link.key] = Some(Arc::default());
            looping[link.key].extend(groups.on_cycle(schema, id).then_some(id));
        }
        Self { groups, reached, looping, fresh: BTreeMap::new() }
    }

    /// Notes a picked or gathered row.
    #[inline]
    pub fn add(&mut self, layout: &Layout, row: Row<'_>) {
        for (id, key) in layout.keys_of(row) {
            let is_new = self.reached[id].as_mut().is_some_and(|keys| Arc::make_mut(keys).insert(key));
            if is_new && !self.looping[id].is_empty() {
                self.fresh.entry(id).or_default().insert(key);
            }
        }
    }

    fn parents(&self, plan: &Plan, link: LinkId) -> Arc<KeySet> {
        self.reached[plan.schema.links[link].key].clone().unwrap_or_default()
    }

    /// The links on cycles at this depth, each with the keys that it has not been sent.
    fn take_fresh(&mut self, plan: &Plan, depth: usize) -> Vec<(LinkId, Arc<KeySet>)> {
        let due = self.fresh.extract_if(.., |key, _| self.groups.depth_of(plan.schema.keys[*key].table) == depth);
        let each_link =
            |(key, keys): (KeyId, KeySet)| self.looping[key].iter().copied().zip(std::iter::repeat(Arc::new(keys)));
        due.flat_map(each_link).collect()
    }
}

impl Selector<'_> {
    /// Runs each gathering. Tables that are final already go to `chosen`.
    pub(super) fn gather(&mut self, chosen: &mut dyn FnMut(Vec<Chosen>)) -> Result<()> {
        let (plan, layouts, schema) = (self.plan, self.layouts, &self.plan.schema);
        for (number, mut reach) in std::mem::take(&mut self.reaches).into_iter().enumerate() {
            let follows = &plan.gatherings[number].follows;
            let mut levels = BTreeMap::<usize, Vec<LinkId>>::new();
            for link in (0..follows.len()).filter(|&link| follows[link]) {
                levels.entry(reach.groups.depth_of(schema.links[link].child)).or_default().push(link);
            }
            for (depth, mut links) in levels {
                links.retain(|&link| !reach.groups.on_cycle(schema, link) && !self.is_redundant(&reach, follows, link));
                let (mut round, mut leaves) = (Vec::new(), Vec::new());
                for link in links {
                    if self.is_leaf(schema.links[link].child) {
                        let is_last = plan.gatherings[number + 1..].iter().all(|later| !later.follows[link]);
                        leaves.extend(self.add_to_leaf(link, reach.parents(plan, link)).filter(|_| is_last));
                    } else {
                        round.push((link, reach.parents(plan, link)));
                    }
                }
                chosen(leaves);
                round.extend(reach.take_fresh(plan, depth));
                while !round.is_empty() {
                    round.iter().for_each(|(link, parents)| self.chase_children(number, &mut reach, *link, parents));
                    let wanted = round.into_iter().map(|(link, parents)| {
                        let required = self.required(follows, schema.links[link].child).filter(|other| *other != link);
                        let within = required.map(|other| (other, reach.parents(plan, other))).collect();
                        (link, Rows { within, ..children(plan, link, parents) })
                    });
                    let wanted = wanted.collect();
                    keep_children(&mut self.allow, &mut self.kept, Some(number), wanted, &mut |table, row| {
                        reach.add(&layouts[table], row)
                    })?;
                    round = reach.take_fresh(plan, depth);
                }
            }
        }
        Ok(())
    }

    /// Runs ahead down a self reference, where no child's fate depends on any other row.
    fn chase_children(&mut self, number: usize, reach: &mut Reach, id: LinkId, parents: &Arc<KeySet>) {
        let (plan, link) = (self.plan, &self.plan.schema.links[id]);
        let is_limited = plan.links[id].limit.is_some() || plan.table_limit.is_some();
        if link.child != link.parent || is_limited || plan.match_all || plan.tables[link.child].restricted {
            return;
        }
        let (layout, mut added) = (&self.layouts[link.child], 0);
        let own_key = layout.index_of(&Field::Key(link.key));
        self.allow.fetcher().chase(&children(plan, id, parents.clone()), Via::Key(link.key), &mut |row| {
            let reached = reach.reached[link.key].as_ref().zip(row.key(own_key));
            let is_new = reached.is_some_and(|(reached, key)| !reached.contains(key));
            added += u64::from(self.kept.add(link.child, row, Reason::Gathered { gathering: Some(number), link: id }));
            reach.add(layout, row);
            is_new
        });
        self.kept.steps.add(Action::Gather, link.child, Cause::Link(id), added);
    }

    /// Under `match: all`, the links on which a row of the table must have a gathered parent, if it uses them.
    fn required(&self, follows: &[bool], table: TableId) -> impl Iterator<Item = LinkId> {
        let plan = self.plan;
        let links = self.layouts[table].links.iter().map(|(link, _)| *link);
        links.filter(move |&link| {
            plan.match_all
                && follows[link]
                && !plan.groups.on_cycle(&plan.schema, link)
                && !plan.schema.links[link].is_list()
        })
    }

    /// Whether another link is sure to find every row that this one would, since every row must match on it.
    fn is_redundant(&self, reach: &Reach, follows: &[bool], link: LinkId) -> bool {
        let (plan, schema) = (self.plan, &self.plan.schema);
        let finds_all =
            |other: &LinkId| schema.is_always_used(&schema.links[*other]) && plan.links[*other].limit.is_none();
        let narrowest = (self.required(follows, schema.links[link].child).filter(finds_all))
            .min_by_key(|&other| children(plan, other, reach.parents(plan, other)).expected(schema));
        narrowest.is_some_and(|other| other != link)
    }

    /// Whether the table's rows are just the children on its one link, and nothing depends on which they are.
    fn is_leaf(&self, table: TableId) -> bool {
        let (plan, layout) = (self.plan, &self.layouts[table]);
        let [(link, _)] = layout.links[..] else { return false };
        plan.tables[table].role == Role::Gathered
            && layout.keys.is_empty()
            && self.kept.trace.as_ref().is_none_or(|trace| trace.subject != table)
            && plan.tables[table].filters.iter().all(|filter| filter.sample == Sample::All)
            && plan.schema.keys[plan.schema.links[link].key].unique
            && plan.links[link].limit.is_none()
            && plan.table_limit.is_none()
            && !plan.always_gathers(link)
            && !plan.schema.links[link].is_list()
            && plan.find_counter_links(table).next().is_none()
    }

    /// Adds these parents' children to a leaf. Returns its rows, unless a cut must wait for its parent's.
    fn add_to_leaf(&mut self, link: LinkId, mut parents: Arc<KeySet>) -> Option<Chosen> {
        let (plan, table) = (self.plan, self.plan.schema.links[link].child);
        if let Some((_, earlier)) = self.leaves.get(&table).and_then(|rows| rows.by.as_ref()) {
            Arc::make_mut(&mut parents).extend(earlier.iter());
        }
        let mut rows = children(plan, link, parents);
        rows.conditions.extend(plan.tables[table].conditions());
        self.kept.steps.add_uncounted(Action::Gather, table, Cause::Link(link));
        self.leaves.insert(table, rows.clone());
        let suspects = suspects(plan, self.layouts, &self.kept.suspect, table);
        let is_ready = self.layouts[table].optional.is_empty() && !rows.is_surely_empty();
        is_ready.then_some(Chosen { rows, cuts: Vec::new(), suspects, counters: Vec::new(), carried: None })
    }
}
