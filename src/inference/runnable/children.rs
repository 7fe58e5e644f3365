//! Counts the children of sampled parents, through the owner links and the links that a counter may count.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Model, completeness, counters};
use crate::context::Context;
use crate::db::{Access, Field, Read, Source, Via};
use crate::error::Result;
use crate::inference::sample::read_probes;
use crate::rows::{KeyCounts, KeySet};
use crate::schema::LinkId;
use crate::select::{Reads, Rows};

/// The number of children that the parents of one link are expected to have together, and the most that are read.
const EXPECTED_ROWS: f64 = 5_000.0;
const MAX_ROWS: u64 = 50_000;
const MIN_PARENTS: usize = 10;
/// A larger table is probed only through an index.
const MAX_SCANNED_ROWS: u64 = 5_000_000;

/// A sampled parent.
#[derive(Debug, Clone, Copy)]
pub struct ParentRow {
    /// An index into the rows of its table's sample.
    pub sample_index: usize,
    pub child_count: u64,
}

/// By link. A link is missing if its children were not counted, or were too many to count.
pub type ChildCounts = BTreeMap<LinkId, Vec<ParentRow>>;

struct Probe {
    link: LinkId,
    key_field: usize,
    sample_indexes: Vec<usize>,
    counts: KeyCounts,
    row_count: u64,
}

pub fn count_children(source: &dyn Source, context: &Context, model: &Model<'_>) -> Result<ChildCounts> {
    let schema = &model.request.plan.schema;
    let row_counts = model.request.row_counts;
    let mut probes = Vec::new();
    let mut reads = Vec::new();
    let mut probe_indexes = Vec::new();
    for &id in model.statistics.outgoing.iter().flatten() {
        let link = &schema.links[id];
        let sample = &model.statistics.samples[link.parent];
        let is_self_reference = link.child == link.parent && model.roles[link.child].is_data() && !link.is_doubtful;
        let is_needed = model.ownership.owner_links[link.child].contains(&id)
            || is_self_reference
            || completeness::may_link_to_groups(model, id)
            || counters::may_have_counter(model, id);
        let is_readable = !model.statistics.samples[link.child].rows.is_empty();
        let Some(key_field) = sample.find_field(&Field::Key(link.key)).filter(|_| is_needed && is_readable) else {
            continue;
        };
        let mean_child_count = row_counts[link.child] as f64 / row_counts[link.parent] as f64;
        let parent_count = ((EXPECTED_ROWS / mean_child_count) as usize).max(MIN_PARENTS);
        let sample_indexes: Vec<usize> =
            (0..sample.rows.len()).step_by(sample.rows.len().div_ceil(parent_count).max(1)).collect();
        let keys: KeySet = sample_indexes.iter().filter_map(|&index| sample.rows.row(index).key(key_field)).collect();
        // The counts are by key, so rows of other parents do no harm and need no sieve.
        let Reads { reads: own_reads, .. } =
            Rows::by(link.child, Via::Link(id), Arc::new(keys)).reads(source, schema, vec![Field::Link(id)]);
        let is_affordable = |read: &Read| match read.access {
            Access::Matching { scan, .. } => !scan || row_counts[link.child] <= MAX_SCANNED_ROWS,
            _ => row_counts[link.child] < MAX_ROWS,
        };
        if own_reads.iter().all(is_affordable) {
            probe_indexes.extend(own_reads.iter().map(|_| probes.len()));
            reads.extend(own_reads.into_iter().map(|read| Read { limit: Some(MAX_ROWS), is_probe: true, ..read }));
            probes.push(Probe { link: id, key_field, sample_indexes, counts: KeyCounts::default(), row_count: 0 });
        }
    }
    read_probes(source, context, schema, &reads, &mut |index, row| {
        let probe = &mut probes[probe_indexes[index]];
        probe.counts.add_row(row, 0);
        probe.row_count += 1;
    })?;

    let list_parents = |probe: Probe| {
        let sample = &model.statistics.samples[schema.links[probe.link].parent];
        let describe_parent = |&sample_index: &usize| {
            let key = sample.rows.row(sample_index).key(probe.key_field)?;
            Some(ParentRow { sample_index, child_count: probe.counts.get(key) })
        };
        (probe.link, probe.sample_indexes.iter().filter_map(describe_parent).collect())
    };
    Ok(probes.into_iter().filter(|probe| probe.row_count < MAX_ROWS).map(list_parents).collect())
}
