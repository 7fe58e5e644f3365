//! DataMasque's dependency graphs: the included tables, all that are linked to them, and their roots.
//!
//! Every root is a target. Where several roots lie over a table, the one with the most tables beneath it governs,
//! and the others only give the rows that it needs.
//!
//! ```text
//! customers <── orders <── items ──> products      customers governs orders and items, so
//!    root                              root        items -> products gets `gather: never`
//! ```
//!
//! Only the structure is looked at, never a size, so that a second run chooses the same and removes nothing.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::{List, Mention, TASK};
use crate::config::foreign::draft::{Catalog, Draft, refusal};
use crate::config::{Gather, LinkColumn, LinkRule, Pattern, Rule};
use crate::error::Result;
use crate::schema::graph::{Groups, spread};
use crate::schema::{Link, LinkId, Schema, TableId};

struct Graphs<'a> {
    catalog: &'a dyn Catalog,
    schema: &'a Schema,
    mentions: &'a [Option<Mention>],
    /// The links between tables that are subsetted.
    links: Vec<LinkId>,
    groups: Groups,
    /// The one with the most tables beneath it first.
    roots: Vec<TableId>,
    /// By table: the root that governs it, if it is subsetted.
    governor: Vec<Option<TableId>>,
}

pub fn translate(
    mentions: &[Option<Mention>],
    default_percent: Option<f64>,
    catalog: &dyn Catalog,
    draft: &mut Draft<'_>,
) -> Result<()> {
    let schema = catalog.schema();
    let listed = |lists: &[List]| -> Vec<bool> {
        mentions.iter().map(|mention| mention.as_ref().is_some_and(|mention| lists.contains(&mention.list))).collect()
    };
    let (skipped, mut emptied) = (listed(&[List::Skip]), listed(&[List::Truncate, List::Drop]));
    spread(
        &mut emptied,
        schema.links.iter().filter(|link| schema.is_always_used(link)).map(|link| (link.parent, link.child)),
    );
    let open: Vec<bool> = skipped.iter().zip(&emptied).map(|(skipped, emptied)| !skipped && !emptied).collect();
    let mut member: Vec<bool> =
        listed(&[List::Include]).iter().zip(&open).map(|(listed, open)| *listed && *open).collect();
    draw_in(schema, &open, &mut member, draft);

    let graphs = Graphs::new(catalog, mentions, &member);
    let shares = graphs.add_targets(default_percent, draft)?;
    graphs.add_links(draft);
    graphs.add_child_shares(shares, &skipped, draft)?;
    for table in (0..member.len()).filter(|&table| open[table] && !member[table]) {
        draft.whole(Pattern::Table(catalog.spelling(table)), &format!("{TASK}.include"));
    }
    graphs.describe(draft);
    Ok(())
}

/// Adds every open table that links join to a member, and says which link drew it in.
fn draw_in(schema: &Schema, open: &[bool], member: &mut [bool], draft: &mut Draft<'_>) {
    let mut neighbours = vec![Vec::new(); member.len()];
    for (id, link) in schema.links.iter().enumerate() {
        neighbours[link.child].push((link.parent, id));
        neighbours[link.parent].push((link.child, id));
    }
    let mut queue: VecDeque<TableId> = (0..member.len()).filter(|&table| member[table]).collect();
    while let Some(near) = queue.pop_front() {
        for &(far, link) in &neighbours[near] {
            if open[far] && !std::mem::replace(&mut member[far], true) {
                let name = &schema.tables[far].name;
                draft.note(format!("{name} is not in `include`, and joins in through {}", label(schema, link)));
                queue.push_back(far);
            }
        }
    }
}

/// `sales.orders(customer_id) -> crm.customers(id)`.
fn label(schema: &Schema, link: LinkId) -> String {
    let references: Vec<&str> = schema.column_pairs(link).map(|(_, parent)| parent.name.as_str()).collect();
    format!("{}({})", schema.link_label(link), references.join(", "))
}

impl<'a> Graphs<'a> {
    fn new(catalog: &'a dyn Catalog, mentions: &'a [Option<Mention>], member: &[bool]) -> Self {
        let schema = catalog.schema();
        let is_inner = |link: LinkId| member[schema.links[link].child] && member[schema.links[link].parent];
        let links = (0..schema.links.len()).filter(|&link| is_inner(link)).collect();
        let (groups, governor) = (Groups::new(schema, is_inner), vec![None; member.len()]);
        let mut graphs = Self { catalog, schema, mentions, links, groups, roots: Vec::new(), governor };

        // Of a cycle with no parents, the root is the table that most links refer to.
        let tops = graphs
            .groups
            .groups
            .iter()
            .zip(&graphs.groups.depth)
            .filter(|(tables, depth)| **depth == 0 && member[tables[0]]);
        let children = |table: TableId| graphs.each_link().filter(|link| link.parent == table).count();
        let roots = tops.filter_map(|(tables, _)| tables.iter().copied().min_by_key(|&table| Reverse(children(table))));
        let mut roots: Vec<(TableId, Vec<TableId>)> = roots.map(|root| (root, graphs.beneath(root))).collect();
        roots.sort_by_key(|(root, beneath)| (Reverse(beneath.len()), *root));
        for (root, beneath) in roots {
            graphs.roots.push(root);
            beneath.into_iter().for_each(|table| _ = graphs.governor[table].get_or_insert(root));
        }
        graphs
    }

    fn each_link(&self) -> impl Iterator<Item = &'a Link> {
        self.links.iter().map(|&link| &self.schema.links[link])
    }

    /// The tables that edges lead to from `start`, itself included.
    fn reach(&self, start: TableId, edges: impl Iterator<Item = (TableId, TableId)>) -> Vec<TableId> {
        let mut reached: Vec<bool> = (0..self.governor.len()).map(|table| table == start).collect();
        spread(&mut reached, edges);
        (0..reached.len()).filter(|&table| reached[table]).collect()
    }

    fn beneath(&self, table: TableId) -> Vec<TableId> {
        self.reach(table, self.each_link().map(|link| (link.parent, link.child)))
    }

    fn own_percent(&self, table: TableId) -> Option<(f64, &'a str)> {
        self.mentions[table].as_ref().and_then(|mention| Some((mention.percent?, mention.place.as_str())))
    }

    /// Returns each root's percentage, by table.
    fn add_targets(&self, default: Option<f64>, draft: &mut Draft<'_>) -> Result<Vec<f64>> {
        let (mut shares, defaults) = (vec![100.0; self.governor.len()], format!("{TASK}.defaults"));
        for &root in &self.roots {
            let (percent, place) =
                self.own_percent(root).or(default.map(|percent| (percent, defaults.as_str()))).ok_or_else(|| {
                    let name = &self.schema.tables[root].name;
                    refusal(&defaults, format!("{name} is a root, and has no `target_percent`"))
                        .with_hint("give one in `defaults`, or in the table's own entry of `include`")
                })?;
            let rule = Rule { percent: Some(percent), ..Rule::new(Pattern::Table(self.catalog.spelling(root))) };
            draft.target(rule, place, &[("percent", "target_percent")]);
            shares[root] = percent;
        }
        Ok(shares)
    }

    fn add_links(&self, draft: &mut Draft<'_>) {
        let closed: Vec<_> = self.roots.iter().filter(|&&root| self.can_close(root)).map(|&root| Some(root)).collect();
        for &id in &self.links {
            let link = &self.schema.links[id];
            let gather = match self.governor[link.child] {
                governor if governor != self.governor[link.parent] => Gather::Never,
                governor if closed.contains(&governor) && !self.groups.on_cycle(self.schema, id) => Gather::Always,
                _ => continue,
            };
            let references = self.schema.key_columns(link.key).map(|column| column.name.clone());
            let rule = LinkRule {
                child: self.catalog.spelling(link.child),
                columns: self
                    .schema
                    .column_pairs(id)
                    .map(|(column, _)| LinkColumn::Name(column.name.clone()))
                    .collect(),
                parent: Some(self.catalog.spelling(link.parent)),
                references: references.filter(|_| !link.declared).collect(),
                gather: Some(gather),
                ..LinkRule::default()
            };
            draft.link(rule, &format!("{TASK}.include"), &[]);
        }
    }

    /// A root that refers to itself keeps rows that were not picked, and they too should come with all their rows.
    /// That cannot swell the subset if the tables beneath it form a tree that no other root needs rows of.
    fn can_close(&self, root: TableId) -> bool {
        let into_own = || self.each_link().filter(|link| self.governor[link.parent] == Some(root));
        let mut children: Vec<TableId> = into_own().map(|link| link.child).collect();
        children.sort_unstable();
        into_own().any(|link| link.child == root && link.parent == root)
            && into_own().all(|link| self.governor[link.child] == Some(root))
            && children.windows(2).all(|pair| pair[0] != pair[1] || pair[0] == root)
    }

    /// A child's own percentage is of its whole size. Its parents leave `p`% of it, so to end with `c`% it keeps
    /// `c / p` of what they leave. Unlike an exact count, that removes nothing the second time.
    fn add_child_shares(&self, mut shares: Vec<f64>, skipped: &[bool], draft: &mut Draft<'_>) -> Result<()> {
        for tables in &self.groups.groups {
            let from_above =
                |link: &&Link| tables.contains(&link.child) && self.governor[link.child] == self.governor[link.parent];
            let above: Vec<&Link> = self.each_link().filter(from_above).collect();
            let left = above.iter().map(|link| shares[link.parent]).fold(100.0, f64::min);
            for &table in tables.iter().filter(|table| !self.roots.contains(table)) {
                shares[table] = left;
                let Some((percent, place)) = self.own_percent(table).filter(|(percent, _)| *percent < left) else {
                    continue;
                };
                self.refuse_overreach(table, tables.len() > 1, skipped, place)?;
                shares[table] = percent;
                // Rows with their parent's key have its rank too, so their samples nest instead of multiplying.
                let identity = self.schema.tables[table].identity();
                let shares_key =
                    above.iter().any(|link| identity.is_some_and(|key| link.plain_columns().eq(key.iter().copied())));
                let percent = if shares_key { percent } else { (percent / left * 1e6).round() / 1e4 };
                let rule = Rule { percent: Some(percent), ..Rule::new(Pattern::Table(self.catalog.spelling(table))) };
                draft.filter(rule, place, &[("percent", "target_percent")]);
            }
        }
        Ok(())
    }

    /// A filter also removes the rows that refer to what it removes.
    fn refuse_overreach(&self, table: TableId, on_cycle: bool, skipped: &[bool], place: &str) -> Result<()> {
        let below = self.reach(table, self.schema.links.iter().map(|link| (link.parent, link.child)));
        let why = match below.into_iter().find(|&table| skipped[table]) {
            Some(child) => format!("{}, which is under `skip`, refers to it", self.schema.tables[child].name),
            None if on_cycle => "it lies on a cycle, so its parents would lose rows too".to_owned(),
            None => return Ok(()),
        };
        let name = &self.schema.tables[table].name;
        Err(refusal(
            format!("{place}.target_percent"),
            format!("{name} cannot have a `target_percent` of its own: {why}"),
        ))
    }

    /// A note for each graph, with its roots and its links.
    fn describe(&self, draft: &mut Draft<'_>) {
        let (mut roots, mut number) = (self.roots.clone(), 0);
        while let Some(&first) = roots.first() {
            let both_ways = self.each_link().flat_map(|link| [(link.parent, link.child), (link.child, link.parent)]);
            let tables = self.reach(first, both_ways);
            let own =
                roots.extract_if(.., |root| tables.contains(root)).map(|root| self.schema.tables[root].name.as_str());
            let own: Vec<&str> = own.collect();
            number += 1;
            let mut text = format!("dependency graph {number}: root {}", own[0]);
            if own.len() > 1 {
                text += &format!("; other roots {}", own[1..].join(", "));
            }
            for &link in self.links.iter().filter(|&&link| tables.contains(&self.schema.links[link].child)) {
                text += &format!("\n  {}", label(self.schema, link));
            }
            draft.note(text);
        }
    }
}
