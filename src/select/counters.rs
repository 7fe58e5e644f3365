//! Counts each parent's kept children, for the links that have a `counter`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::rows::Rows;
use crate::db::{Field, Source};
use crate::error::{Doing, Result};
use crate::plan::Plan;
use crate::rows::KeyCounts;
use crate::schema::{LinkId, TableId};

/// A column of a parent table that is set to the number of kept children.
#[derive(Clone)]
pub struct Counter {
    pub link: LinkId,
    pub column: usize,
    /// By the parent's key.
    pub child_counts: Arc<KeyCounts>,
}

/// The counters of each table in `selection`, which holds the final rows of every table that has any.
pub fn count_children(
    plan: &Plan,
    source: &dyn Source,
    selection: &BTreeMap<TableId, Rows>,
) -> Result<BTreeMap<TableId, Vec<Counter>>> {
    let schema = &plan.schema;
    let mut counters = BTreeMap::<TableId, Vec<Counter>>::new();
    for (id, link) in schema.links.iter().enumerate() {
        let Some(column) = plan.links[id].counter.filter(|_| selection.contains_key(&link.parent)) else { continue };
        let mut child_counts = KeyCounts::default();
        if let Some(children) = selection.get(&link.child).filter(|_| !plan.links[id].clear) {
            let counted = children.scan(source, schema, vec![Field::Link(id)], &mut |row| child_counts.add_row(row, 0));
            counted.doing(|| format!("counting the children on {}", schema.link_label(id)))?;
        }
        counters.entry(link.parent).or_default().push(Counter {
            link: id,
            column,
            child_counts: Arc::new(child_counts),
        });
    }
    Ok(counters)
}
