//! Temporal foreign keys. A filter may remove some periods of a parent and leave others, which the link alone does
//! not tell apart. So the child gets a filter of its own: that the remaining periods cover the child's.

use super::{Choice, Sample, TablePlan};
use crate::db::Source;
use crate::schema::{LinkId, Schema};

pub fn add_coverage_filters(source: &dyn Source, schema: &Schema, tables: &mut [TablePlan]) {
    let is_temporal = |&link: &LinkId| source.build_coverage_condition(schema, link, &[]).is_some();
    let mut pending: Vec<LinkId> = (0..schema.links.len()).filter(is_temporal).collect();
    while !pending.is_empty() {
        // A parent's own coverage filters come first, where no cycle prevents it.
        let is_ready =
            |&link: &LinkId| pending.iter().all(|&other| schema.links[other].child != schema.links[link].parent);
        let id = pending.remove(pending.iter().position(is_ready).unwrap_or(0));
        let link = &schema.links[id];
        let parent = &tables[link.parent];
        let Some(filter) = parent.filters.iter().find(|filter| filter.condition.is_some()) else { continue };
        let condition = source.build_coverage_condition(schema, id, &Vec::from_iter(parent.conditions()));
        let coverage_filter = Choice { condition, sample: Sample::All, ..filter.clone() };
        tables[link.child].filters.push(coverage_filter);
    }
}
