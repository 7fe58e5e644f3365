//! Why one row is kept, or is not.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Selector;
use super::allow::Allow;
use super::fetch::Request;
use super::layout::{Layout, address};
use super::rows::Rows;
use super::trace::{Reason, Trace};
use crate::context::Context;
use crate::db::{Field, Source, Via};
use crate::error::Result;
use crate::plan::{Choice, Plan, Sample};
use crate::report::Role;
use crate::rows::{Frame, Key, KeySet, Row};
use crate::schema::{LinkId, TableId};

/// A chain of rows that ends in the one asked about. Each is kept, or removed, because of the one before.
pub struct Fate {
    pub kept: bool,
    pub chain: Vec<Hop>,
}

pub struct Hop {
    pub table: TableId,
    /// Just the one.
    pub address: Arc<KeySet>,
    pub how: How,
}

/// What decided a row's fate.
pub enum How {
    Picked(Choice),
    Whole,
    Related,
    ChildOf(LinkId),
    ParentOf(LinkId),
    /// Not kept from here on.
    Emptied,
    OutOfSubset,
    FailsFilter(Choice),
    FailsGatherFilter(String),
    Orphan(LinkId),
    NotPicked,
    NotReached,
}

/// The fate of the first row of a table that passes a condition, if there is one.
pub fn explain(
    plan: &Plan,
    source: &dyn Source,
    context: &Context,
    table: TableId,
    condition: String,
) -> Result<Option<Fate>> {
    let layouts = Layout::of_tables(plan, None);
    let mut selector = Selector::new(plan, &layouts, source, context)?;
    let found = fetch(&mut selector.allow, Rows { conditions: vec![condition], ..Rows::all(table) }, Vec::new())?;
    let Some(row) = found.rows().next() else { return Ok(None) };
    let alone =
        |kept: bool, how: How| Ok(Some(Fate { kept, chain: vec![Hop { table, address: only(address(row)), how }] }));
    let part = &plan.tables[table];
    if !part.may_have_rows() {
        return alone(false, if part.emptied.is_some() { How::Emptied } else { How::OutOfSubset });
    }
    if part.is_in_subset() && !is_allowed(&mut selector.allow, Rows::by(table, Via::Address, only(address(row))))? {
        return removal(&mut selector.allow, table, row).map(Some);
    }
    if part.whole {
        return alone(true, How::Whole);
    }

    selector.kept.trace = (part.role != Role::Related).then(|| Trace::new(table, &layouts));
    selector.pick_all()?;
    selector.gather(&mut |_| ())?;
    selector.add_whole_tables()?;
    selector.complete()?;
    let Some(trace) = selector.kept.trace.take() else {
        let pins = selector.pins(selector.kept.addresses.clone());
        return selector.allow.within_subset(pins, |allow| {
            allow.rows(table)?;
            let fits = is_allowed(allow, Rows::by(table, Via::Address, only(address(row))))?;
            if fits { alone(true, How::Related) } else { removal(allow, table, row).map(Some) }
        });
    };
    let Some(entries) = trace.chain(plan, &layouts, address(row)) else {
        let failed = first_failed(&mut selector.allow, table, row, &part.gather_filters)?;
        let otherwise = if part.targets.is_empty() { How::NotReached } else { How::NotPicked };
        return alone(
            false,
            failed.map_or(otherwise, |index| How::FailsGatherFilter(part.gather_filters[index].clone())),
        );
    };
    let mut from = None;
    let chain = entries.into_iter().map(|(entry @ (table, _), onward)| {
        let (address, reason) = trace.get(entry);
        let how = match (reason, std::mem::replace(&mut from, onward)) {
            (Reason::Picked { entry, .. }, _) => How::Picked(plan.tables[table].targets[entry].clone()),
            (Reason::Gathered { link, .. }, _) => How::ChildOf(link),
            (Reason::Needed, Some(link)) => How::ParentOf(link),
            (Reason::Whole | Reason::Needed, _) => How::Whole,
        };
        Hop { table, address: only(address), how }
    });
    Ok(Some(Fate { kept: true, chain: chain.collect() }))
}

fn only(key: Key<'_>) -> Arc<KeySet> {
    Arc::new([key].into_iter().collect())
}

/// The source's rows, allowed or not.
fn fetch(allow: &mut Allow<'_>, rows: Rows, extra: Vec<Field>) -> Result<Frame> {
    let mut frame = Frame::default();
    allow.fetcher().fetch(&[Request { rows, extra }], &mut |_, row| frame.push_row(row))?;
    Ok(frame)
}

fn is_allowed(allow: &mut Allow<'_>, rows: Rows) -> Result<bool> {
    let mut found = false;
    allow.read(vec![rows.into()], &|_| true, &mut |_, _| found = true)?;
    Ok(found)
}

/// The index of the first condition that a row fails.
fn first_failed(allow: &mut Allow<'_>, table: TableId, row: Row<'_>, conditions: &[String]) -> Result<Option<usize>> {
    let (first, tests) = (allow.layouts[table].fields.len(), conditions.iter().cloned().map(Field::Test).collect());
    let tested = fetch(allow, Rows::by(table, Via::Address, only(address(row))), tests)?;
    Ok(tested.rows().next().and_then(|row| (0..conditions.len()).find(|index| row.number(first + index) == 0)))
}

/// The filter of its own table that a row fails, counted ones aside.
fn failed_filter(allow: &mut Allow<'_>, table: TableId, row: Row<'_>) -> Result<Option<Choice>> {
    let (filters, rank) = (&allow.plan.tables[table].filters, allow.layouts[table].rank);
    let (conditional, conditions): (Vec<&Choice>, Vec<String>) =
        filters.iter().filter_map(|filter| Some((filter, filter.condition.clone()?))).unzip();
    let is_outside = |filter: &&Choice| matches!((&filter.sample, rank), (Sample::Share(share), Some(rank)) if !share.covers(row.number(rank)));
    let failed = first_failed(allow, table, row, &conditions)?.map(|index| conditional[index]);
    Ok(failed.or_else(|| filters.iter().find(is_outside)).cloned())
}

/// Climbs from a removed row through its removed parents, nearest first, to one that was removed for its own sake.
fn removal(allow: &mut Allow<'_>, table: TableId, row: Row<'_>) -> Result<Fate> {
    let plan = allow.plan;
    let mut start = Frame::default();
    start.push_row(row);
    // Each row met, with the child that it was reached from and the link between them.
    let mut met = vec![(table, start, None)];
    let (mut queue, mut seen) = (VecDeque::from([0]), vec![KeySet::default(); plan.tables.len()]);
    let counted = |table: TableId| plan.tables[table].filters.iter().rfind(|filter| filter.is_counted()).cloned();
    let (mut index, mut how) = 'climb: loop {
        let Some(index) = queue.pop_front() else {
            // Only a count, or not being picked, removes rows that hold each other up.
            let cut = met
                .iter()
                .enumerate()
                .find_map(|(index, (table, ..))| Some((index, How::FailsFilter(counted(*table)?))));
            break cut.unwrap_or((0, How::NotReached));
        };
        let (table, frame) = (met[index].0, met[index].1.clone());
        if plan.tables[table].emptied.is_some() {
            break (index, How::Emptied);
        }
        if let Some(filter) = failed_filter(allow, table, frame.row(0))? {
            break (index, How::FailsFilter(filter));
        }
        if plan.tables[met[0].0].role == Role::Related && plan.tables[table].is_in_subset() && !plan.tables[table].whole
        {
            break (index, How::NotReached);
        }
        let mut lacks_a_parent = false;
        let guards = allow.guards(table).into_iter();
        let references =
            guards.flat_map(|guard| frame.row(0).cell(guard.field).references().map(move |key| (guard, key)));
        for (guard, key) in references {
            let parent = plan.schema.links[guard.link].parent;
            let parents = Rows::by(parent, Via::Key(guard.key), Arc::new(key.into_iter().collect()));
            if is_allowed(allow, parents.clone())? {
                continue;
            }
            let parents = fetch(allow, parents, Vec::new())?;
            if parents.is_empty() {
                break 'climb (index, How::Orphan(guard.link));
            }
            lacks_a_parent = true;
            for row in parents.rows().filter(|row| seen[parent].insert(address(*row))) {
                queue.push_back(met.len());
                met.push((parent, Frame::default(), Some((index, guard.link))));
                met.last_mut().into_iter().for_each(|(_, frame, _)| frame.push_row(row));
            }
        }
        if !lacks_a_parent && let Some(filter) = counted(table) {
            break (index, How::FailsFilter(filter));
        }
    };
    let mut chain = Vec::new();
    loop {
        let (table, frame, child) = &met[index];
        chain.push(Hop { table: *table, address: only(address(frame.row(0))), how });
        let Some((next, link)) = *child else { return Ok(Fate { kept: false, chain }) };
        (index, how) = (next, How::ChildOf(link));
    }
}
