//! Gives each data table at most one owner, so that the tables form a forest whose roots can be sampled.
//!
//! Every link between data tables is scored, and links are taken from the best down unless the child has an owner or
//! the link would close a cycle. The links of a polymorphic column own their table together. A link through which one
//! parent would bring too many rows is then excluded, and the choice is repeated.

use std::collections::BTreeSet;

use super::Request;
use super::roles::{AUDIT_WORDS, TableRole};
use super::statistics::Statistics;
use crate::config::Gather;
use crate::inference::names::list_singular_forms;
use crate::schema::{LinkId, TableId};

const MAX_ROUNDS: usize = 8;
/// A link that fewer rows use owns nothing.
const MIN_USED_SHARE: f64 = 0.05;

#[derive(Debug, Default)]
pub struct Ownership {
    /// By table: its owner links, the most used first. A root has none.
    pub owner_links: Vec<Vec<LinkId>>,
    /// By table: the owner links that end in it, each with its child.
    pub owned: Vec<Vec<(LinkId, TableId)>>,
    /// By table: the parent of its first owner link.
    pub owners: Vec<Option<TableId>>,
    /// By table: its rows, and the rows that they own directly or indirectly.
    pub subtree_rows: Vec<u64>,
    /// All tables, each before its owners.
    pub bottom_up_order: Vec<TableId>,
}

struct Chooser<'a> {
    request: &'a Request<'a>,
    statistics: &'a Statistics<'a>,
    roles: &'a [TableRole],
}

impl Ownership {
    pub fn assign(request: &Request<'_>, statistics: &Statistics<'_>, roles: &[TableRole]) -> Self {
        let chooser = Chooser { request, statistics, roles };
        let mut groups = chooser.list_candidate_groups();
        groups.sort_by_cached_key(|links| std::cmp::Reverse(chooser.score_group(links)));
        let mut ownership = chooser.build_forest(&groups);
        for _ in 0..MAX_ROUNDS {
            let coarse: BTreeSet<LinkId> = ownership
                .owner_links
                .iter()
                .flatten()
                .copied()
                .filter(|&link| chooser.is_coarse(&ownership, link))
                .collect();
            if coarse.is_empty() {
                break;
            }
            // The deepest first: without them, the links above may be fine.
            let has_coarse_below =
                |table: TableId| ownership.owned[table].iter().any(|(link, _)| coarse.contains(link));
            let is_excluded =
                |link: &LinkId| coarse.contains(link) && !has_coarse_below(request.plan.schema.links[*link].child);
            groups.iter_mut().for_each(|links| links.retain(|link| !is_excluded(link)));
            groups.retain(|links| !links.is_empty());
            ownership = chooser.build_forest(&groups);
        }
        ownership
    }

    pub fn list_owned_tables(&self, table: TableId) -> impl Iterator<Item = TableId> {
        self.owned[table].iter().map(|&(_, child)| child)
    }

    /// The table, its owner, and so on up to a root.
    pub fn list_ancestors(&self, table: TableId) -> impl Iterator<Item = TableId> {
        std::iter::successors(Some(table), |&table| self.owners[table])
    }

    pub fn find_root(&self, table: TableId) -> TableId {
        self.list_ancestors(table).last().unwrap_or(table)
    }
}

impl Chooser<'_> {
    /// The links that could own their child. Those of one polymorphic column form one group.
    fn list_candidate_groups(&self) -> Vec<Vec<LinkId>> {
        let schema = &self.request.plan.schema;
        let mut all_groups = Vec::new();
        for links in &self.statistics.outgoing {
            let mut groups: Vec<Vec<LinkId>> = Vec::new();
            for &id in links.iter().filter(|&&link| self.can_own(link)) {
                let is_sibling = |group: &&mut Vec<LinkId>| {
                    let (link, other) = (&schema.links[id], &schema.links[group[0]]);
                    let is_conditional = |link: &crate::schema::Link| link.when.is_some() || link.format().is_some();
                    is_conditional(link)
                        && is_conditional(other)
                        && link.columns[0].column() == other.columns[0].column()
                };
                match groups.iter_mut().find(is_sibling) {
                    Some(group) => group.push(id),
                    None => groups.push(vec![id]),
                }
            }
            all_groups.append(&mut groups);
        }
        let get_share = |link: &LinkId| self.statistics.usage[*link].used_share;
        all_groups.iter_mut().for_each(|links| links.sort_by(|a, b| get_share(b).total_cmp(&get_share(a))));
        all_groups.retain(|links| links.iter().map(get_share).sum::<f64>() >= MIN_USED_SHARE);
        all_groups
    }

    fn can_own(&self, id: LinkId) -> bool {
        let plan = self.request.plan;
        let link = &plan.schema.links[id];
        let usage = self.statistics.usage[id];
        let row_counts = self.request.row_counts;
        if link.child == link.parent
            || link.is_doubtful
            || link.is_list()
            || plan.links[id].gather == Some(Gather::Never)
            || !(self.roles[link.child].is_data() && self.roles[link.parent].is_data())
        {
            return false;
        }
        let is_subtype = link.plain_columns().eq(plan.schema.tables[link.child].primary_key.iter().copied());
        match (&self.roles[link.child], &self.roles[link.parent]) {
            _ if is_subtype && link.format().is_none() => true,
            (TableRole::People, TableRole::People) => self.statistics.is_one_to_one(id) && usage.used_share >= 0.5,
            (TableRole::People, TableRole::Log) => false,
            // An organization owns its people, but an address does not.
            (TableRole::People, _) => usage.used_share >= 0.9 && row_counts[link.child] >= 2 * row_counts[link.parent],
            (_, TableRole::People) => {
                // A sample of people would miss the few who wrote nearly everything.
                let is_concentrated = usage.parent_count < 20
                    && self.statistics.samples[link.child].is_complete
                    && row_counts[link.parent] >= 100
                    && row_counts[link.child] >= 100;
                self.statistics.is_one_to_one(id) || !(is_concentrated || self.is_shared_space(link.child))
            }
            _ => true,
        }
    }

    /// Whether several people contribute to each row, as to a project or a room, so that no one person owns it.
    fn is_shared_space(&self, table: TableId) -> bool {
        let links = &self.request.plan.schema.links;
        let is_usual = |link: &&LinkId| self.statistics.usage[**link].used_share >= 0.5;
        let involves_people = |&child: &TableId| {
            self.statistics.outgoing[child]
                .iter()
                .filter(is_usual)
                .any(|&link| self.roles[links[link].parent] == TableRole::People)
        };
        let children: BTreeSet<TableId> =
            self.statistics.incoming[table].iter().filter(is_usual).map(|&link| links[link].child).collect();
        let larger =
            children.into_iter().filter(|&child| self.request.row_counts[child] >= 2 * self.request.row_counts[table]);
        larger.filter(involves_people).count() >= 2
    }

    /// Higher for a better owner.
    fn score_group(&self, links: &[LinkId]) -> (i32, u64) {
        let schema = &self.request.plan.schema;
        let id = links[0];
        let link = &schema.links[id];
        let child = &schema.tables[link.child];
        let row_counts = self.request.row_counts;
        let used_share: f64 = links.iter().map(|&link| self.statistics.usage[link].used_share).sum();
        let is_one_to_one = self.statistics.is_one_to_one(id);
        let is_subtype = !child.primary_key.is_empty() && link.plain_columns().eq(child.primary_key.iter().copied());
        let is_person = self.roles[link.parent] == TableRole::People;
        let child_name = self.statistics.table_names.get_own_words(link.child).concat();
        let parent_name = self.statistics.table_names.get_own_words(link.parent).concat();
        let is_named_after = list_singular_forms(&parent_name).any(|form| child_name.starts_with(&form));
        let leads_key = child.keys().any(|key| link.reads_column(key[0]));
        // `page.latest_revision` points at one of many rows, and does not belong to it.
        let is_mutual =
            self.statistics.outgoing[link.parent].iter().any(|&back| schema.links[back].parent == link.child);
        let is_pointer = is_mutual && (row_counts[link.child] as f64) * used_share < row_counts[link.parent] as f64;
        let is_required = link.columns.iter().all(|operand| !child.column_of(operand).nullable) && used_share > 0.99;
        let has_people_above = self.statistics.outgoing[link.parent].iter().any(|&above| {
            self.roles[schema.links[above].parent] == TableRole::People
                && self.statistics.usage[above].used_share >= 0.5
        });
        let score = (used_share * 100.0).round() as i32
            + if is_subtype { 60 } else { 0 }
            + if is_one_to_one { 35 } else { 0 }
            + if is_person { 0 } else { 30 }
            + if is_named_after { 25 } else { 0 }
            + if is_mutual { 10 } else { 0 }
            + if is_required { 10 } else { 0 }
            + if leads_key { 8 } else { 0 }
            + if has_people_above { 6 } else { 0 }
            - if is_pointer { 100 } else { 0 }
            - if self.statistics.has_configuration_hint(link.parent) && !is_named_after { 40 } else { 0 }
            - if AUDIT_WORDS.contains(&self.statistics.get_link_word(id)) { 20 } else { 0 };
        // Of two equal owners, the one with more rows is the more specific.
        (score, row_counts[link.parent])
    }

    /// `groups` are in descending order of score.
    fn build_forest(&self, groups: &[Vec<LinkId>]) -> Ownership {
        let links = &self.request.plan.schema.links;
        let table_count = self.roles.len();
        let mut ownership = Ownership {
            owner_links: vec![Vec::new(); table_count],
            owned: vec![Vec::new(); table_count],
            owners: vec![None; table_count],
            subtree_rows: self.request.row_counts.to_vec(),
            bottom_up_order: Vec::new(),
        };
        for group in groups {
            let child = links[group[0]].child;
            if !ownership.owner_links[child].is_empty() {
                continue;
            }
            let descendants = list_descendants(&ownership, child);
            for &link in group.iter().filter(|&&link| !descendants.contains(&links[link].parent)) {
                ownership.owner_links[child].push(link);
                ownership.owned[links[link].parent].push((link, child));
                ownership.owners[child].get_or_insert(links[link].parent);
            }
        }
        let mut pending_child_counts: Vec<usize> = ownership.owned.iter().map(Vec::len).collect();
        let mut ready: Vec<TableId> = (0..table_count).filter(|&table| pending_child_counts[table] == 0).collect();
        while let Some(table) = ready.pop() {
            ownership.bottom_up_order.push(table);
            for &link in &ownership.owner_links[table] {
                let parent = links[link].parent;
                ownership.subtree_rows[parent] +=
                    (ownership.subtree_rows[table] as f64 * self.statistics.usage[link].used_share) as u64;
                pending_child_counts[parent] -= 1;
                ready.extend((pending_child_counts[parent] == 0).then_some(parent));
            }
        }
        ownership
    }

    /// Whether one parent would bring so many rows through the link that the size could not be tuned.
    fn is_coarse(&self, ownership: &Ownership, id: LinkId) -> bool {
        let link = &self.request.plan.schema.links[id];
        let usage = self.statistics.usage[id];
        let mean_share = usage.used_share / self.request.row_counts[link.parent] as f64;
        // The two ends of a large table each show only a few parents. One that fills both is dominant.
        let is_top_reliable = self.statistics.samples[link.child].is_complete || usage.top_parent_share > 0.6;
        let top_share = if is_top_reliable && usage.top_parent_share >= 0.3 { usage.top_parent_share } else { 0.0 };
        !self.statistics.is_one_to_one(id)
            && ownership.subtree_rows[link.child] as f64 * mean_share.max(top_share)
                > self.request.get_max_rows_per_parent()
    }
}

/// The table, and all that it owns.
fn list_descendants(ownership: &Ownership, table: TableId) -> BTreeSet<TableId> {
    let mut descendants = BTreeSet::from([table]);
    let mut queue = vec![table];
    while let Some(parent) = queue.pop() {
        queue.extend(ownership.list_owned_tables(parent).filter(|&child| descendants.insert(child)));
    }
    descendants
}
