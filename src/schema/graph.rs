//! Tables as a graph: cycles, and an order with parents first.

use petgraph::graph::{DiGraph, NodeIndex};

use super::{LinkId, Schema, TableId};

/// The tables in groups, such that two share a group exactly when they lie on one cycle.
pub struct Groups {
    /// Parents before children.
    pub groups: Vec<Vec<TableId>>,
    /// Each table's index in `groups`.
    pub group_of: Vec<usize>,
    /// Each group's longest distance from a group with no parents. Groups of one depth are independent.
    pub depth: Vec<usize>,
}

impl Groups {
    /// Groups the tables by the links for which `counts` holds.
    pub fn new(schema: &Schema, counts: impl Fn(LinkId) -> bool) -> Self {
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = schema.tables.iter().map(|_| graph.add_node(())).collect();
        for (_, link) in schema.links.iter().enumerate().filter(|(id, _)| counts(*id)) {
            graph.add_edge(nodes[link.child], nodes[link.parent], ());
        }
        let mut found = Self { groups: Vec::new(), group_of: vec![0; nodes.len()], depth: Vec::new() };
        // Components come in reverse topological order, and edges point at parents.
        for (group, members) in petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate() {
            members.iter().for_each(|node| found.group_of[node.index()] = group);
            let parents = members.iter().flat_map(|&node| graph.neighbors(node));
            let above = parents.map(|node| found.group_of[node.index()]).filter(|&other| other != group);
            found.depth.push(above.map(|other| found.depth[other] + 1).max().unwrap_or(0));
            let mut tables: Vec<TableId> = members.iter().map(|node| node.index()).collect();
            tables.sort_unstable();
            found.groups.push(tables);
        }
        found
    }

    /// Whether the link joins two tables of one group. A self reference does.
    pub fn on_cycle(&self, schema: &Schema, link: LinkId) -> bool {
        let link = &schema.links[link];
        self.group_of[link.child] == self.group_of[link.parent]
    }

    /// The depth of a table's group.
    pub fn depth_of(&self, table: TableId) -> usize {
        self.depth[self.group_of[table]]
    }
}

/// Marks, until nothing changes, the far table of each `(near, far)` edge whose near table is marked.
pub fn spread(marked: &mut [bool], edges: impl IntoIterator<Item = (TableId, TableId)>) {
    let mut onward = vec![Vec::new(); marked.len()];
    edges.into_iter().for_each(|(near, far)| onward[near].push(far));
    let mut queue: Vec<TableId> = (0..marked.len()).filter(|&table| marked[table]).collect();
    while let Some(near) = queue.pop() {
        for &far in &onward[near] {
            if !std::mem::replace(&mut marked[far], true) {
                queue.push(far);
            }
        }
    }
}
