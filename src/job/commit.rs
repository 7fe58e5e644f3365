//! Publishing to several destinations, which share no transaction.
//!
//! All are prepared, and then the one that is likeliest to fail goes first. Once it has the result, so should the
//! others: neither a cancel nor the failure of one stops the rest.

use crate::config::IfExists;
use crate::context::Context;
use crate::db::{self, Destination, Loaded, Risk};
use crate::error::{Error, Result};
use crate::parallel;
use crate::report::{MergeCounts, MergeReport, TableMergeReport};
use crate::schema::Schema;

/// `destinations` have finished. If there are several, they are those of the config's `to`.
pub fn all(context: &Context, destinations: &[Box<dyn Destination + '_>]) -> Result<()> {
    parallel::for_each(destinations, destinations.len(), |one| one.prepare().map_err(|error| context.fail(error)))?;
    let mut order: Vec<usize> = (0..destinations.len()).collect();
    order.sort_by_key(|&index| destinations[index].risk());
    let (first, name) = (&destinations[order[0]], |index: usize| db::redact(&context.config.to[index]));
    // A reader may take for ever, so the user must be able to give up on it.
    let is_open_ended = first.risk() == Risk::Reader && order.len() == 1;
    let hold = (!is_open_ended).then(|| context.cancel.hold()).transpose()?;
    // An error is recorded under the hold, so that a cancel cannot hide what it says.
    first.commit().map_err(|error| match order.len() {
        1 => context.fail(error),
        _ => context.fail(error.doing(format!("no other destination was changed, as {} failed", name(order[0])))),
    })?;
    let (mut done, mut failures) = (vec![order[0]], Vec::new());
    for &index in &order[1..] {
        match destinations[index].commit() {
            Ok(()) => done.push(index),
            Err(error) => failures.push(error.doing(format!("{} failed", name(index)))),
        }
    }
    if !failures.is_empty() {
        done.iter().for_each(|&index| destinations[index].tidy());
        let done: Vec<String> = done.into_iter().map(name).collect();
        let causes: Vec<String> = failures.iter().map(Error::message).collect();
        let hints = failures.iter().filter_map(Error::hint).chain(["run again with only what failed as `--to`"]);
        let error = Error::failed(format!("the result is in {}, but {}", done.join(" and "), causes.join("; and ")));
        return Err(context.fail(error.with_hint(hints.collect::<Vec<_>>().join("; "))));
    }
    drop(hold);
    destinations.iter().for_each(|destination| destination.tidy());
    // A hook that fails at one destination does not keep the others from running theirs.
    let outcomes: Vec<Result<()>> =
        destinations.iter().map(|destination| destination.run_post_commit_hooks()).collect();
    outcomes.into_iter().collect()
}

/// What a merge did at each database among `destinations`, which are those of the config's `to`.
pub fn build_merge_reports(
    context: &Context,
    schema: &Schema,
    destinations: &[Box<dyn Destination + '_>],
    loaded: &Loaded,
) -> Vec<MergeReport> {
    if context.config.if_exists != IfExists::Merge {
        return Vec::new();
    }
    let mut reports = Vec::new();
    for (destination, location) in destinations.iter().zip(&context.config.to) {
        let Some(merge_counts) = destination.get_merge_counts() else { continue };
        let mut tables = Vec::new();
        for (table, &row_count) in loaded.rows.iter().enumerate().filter(|(_, row_count)| **row_count > 0) {
            let all_inserted = MergeCounts { inserted: row_count, ..MergeCounts::default() };
            let counts = merge_counts.get(&table).copied().unwrap_or(all_inserted);
            tables.push(TableMergeReport { name: schema.tables[table].name.clone(), counts });
        }
        reports.push(MergeReport { destination: db::redact(location), tables });
    }
    reports
}
