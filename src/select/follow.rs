//! Following links from parents to children, for steps 3 and 4.

use std::sync::Arc;

use super::allow::Allow;
use super::fetch::Request;
use super::kept::Kept;
use super::rows::Rows;
use super::sample::Lowest;
use super::steps::Cause;
use super::trace::Reason;
use crate::db::{Field, Via};
use crate::error::Result;
use crate::plan::Plan;
use crate::report::Action;
use crate::rows::{KeySet, Row};
use crate::schema::{LinkId, TableId};

/// The children that a link gathers from these parents, before any `limit`.
pub fn children(plan: &Plan, link: LinkId, parents: Arc<KeySet>) -> Rows {
    let child = plan.schema.links[link].child;
    Rows { conditions: plan.tables[child].gather_filters.clone(), ..Rows::by(child, Via::Link(link), parents) }
}

/// Keeps the allowed ones of each link's [`children`], up to its limit, and passes them to `each`.
///
/// `gathering` is `None` in step 4. In step 3, under a `table_limit`, a table gets only as many new rows as it has
/// room for, the lowest ranks first.
pub fn keep_children(
    allow: &mut Allow<'_>,
    kept: &mut Kept<'_>,
    gathering: Option<usize>,
    wanted: Vec<(LinkId, Rows)>,
    each: &mut dyn FnMut(TableId, Row<'_>),
) -> Result<()> {
    let (plan, layouts) = (allow.plan, allow.layouts);
    let capped = gathering.is_some() && plan.table_limit.is_some();
    let (mut links, mut requests) = (Vec::<(LinkId, TableId)>::new(), Vec::<Request>::new());
    let mut limits: Vec<Option<Lowest>> = Vec::new();
    // By request: the earlier ones for its table that have no limit, each with its field and its parents.
    let mut rivals: Vec<Vec<(usize, usize, Arc<KeySet>)>> = Vec::new();
    for (link, rows) in wanted {
        let layout = &layouts[rows.table];
        let limit = plan.links[link].limit.as_ref().map(|limit| {
            Lowest::new(layout, limit.order_by.as_ref(), limit.rows).per(layout.index_of(&Field::Link(link)))
        });
        let limit = limit.or_else(|| capped.then(|| Lowest::new(layout, None, kept.room[rows.table])));
        let earlier = (0..links.len()).filter(|&index| links[index].1 == rows.table && limits[index].is_none());
        let rival = |index: usize| {
            let (via, parents) = requests[index].rows.by.clone()?;
            Some((index, layout.index_of(&via.into()), parents))
        };
        rivals.push(earlier.filter_map(rival).collect());
        links.push((link, rows.table));
        requests.push(Request {
            rows,
            extra: limit.as_ref().map_or_else(Vec::new, |limit| limit.fields(plan.seed, false)),
        });
        limits.push(limit);
    }
    let mut added = vec![0; links.len()];
    let mut keep = |kept: &mut Kept<'_>, index: usize, row: Row<'_>| {
        let (link, table) = links[index];
        added[index] += u64::from(kept.add(table, row, Reason::Gathered { gathering, link }));
        each(table, row);
    };
    allow.read(requests, &|_| true, &mut |index, row| match (&mut limits[index], links[index]) {
        // A row that is kept already takes no room.
        (Some(limit), (link, table)) if plan.links[link].limit.is_some() || !kept.has(table, row) => limit.push(row),
        // Requests are read side by side. A row counts for the first that finds it, whichever answers first.
        _ => {
            let finds = |(_, field, parents): &&(_, _, Arc<KeySet>)| row.keys(*field).any(|key| parents.contains(key));
            keep(kept, rivals[index].iter().find(finds).map_or(index, |rival| rival.0), row);
        }
    })?;
    let limited = limits.iter_mut().enumerate().filter_map(|(index, limit)| Some((index, limit.as_mut()?)));
    let mut taken: Vec<_> =
        limited.flat_map(|(index, limit)| limit.rows().rows().map(move |row| (index, row))).collect();
    if capped {
        taken.sort_by_key(|&(index, row)| row.number(layouts[links[index].1].fields.len()));
    }
    for (index, row) in taken {
        let table = links[index].1;
        if capped && !kept.has(table, row) {
            let Some(room) = kept.room[table].checked_sub(1) else { continue };
            kept.room[table] = room;
        }
        keep(kept, index, row);
    }
    for ((link, table), added) in links.into_iter().zip(added) {
        kept.steps.add(Action::Gather, table, Cause::Link(link), added);
    }
    Ok(())
}
