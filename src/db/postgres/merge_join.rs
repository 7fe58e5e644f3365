//! Checking a link by walking two indexes in step, which takes half as long as the hash join that the planner prefers.

use crate::schema::{LinkId, Schema};

/// Statements that bring a merge join about, and those that undo them.
pub const START: [&str; 2] = ["SET LOCAL enable_hashjoin = off;", "SET LOCAL random_page_cost = 1;"];
pub const END: [&str; 2] = ["SET LOCAL enable_hashjoin TO DEFAULT;", "SET LOCAL random_page_cost TO DEFAULT;"];

/// Whether both ends of the link have such an index. It pays only if the tables' pages are marked as visible to all.
pub fn suits(schema: &Schema, id: LinkId) -> bool {
    let (link, key) = (&schema.links[id], &schema.keys[schema.links[id].key]);
    let columns: Vec<usize> = link.plain_columns().collect();
    link.declared
        && link.when.is_none()
        && schema.tables[link.child].has_index_on(&columns)
        && schema.tables[link.parent].has_index_on(&key.columns)
        && schema.column_pairs(id).all(|(column, _)| column.collation.is_none())
}
