//! The five steps that choose rows, written once for every engine. `docs/how-rows-are-chosen.md` defines them.
//!
//! Links are followed one at a time, by key. The outcome for a table is a [`Rows`], which says how to read them.
//! Only keys are held, and the bounded amount of cargo that [`carry`] brings along.
//!
//! ```text
//! pick ──> gather ──> complete ──> relate      the steps
//!    └────────┴──────────┴───────────┘
//!                 allow                        drops the rows that step 1 removes
//!                 fetch                        probes or scans, side by side
//! ```

mod allow;
mod carry;
mod complete;
mod counters;
mod explain;
mod fetch;
mod follow;
mod gather;
mod kept;
mod layout;
mod orphans;
mod prune;
mod rows;
mod sample;
mod steps;
mod trace;
mod trial;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use carry::{Carried, plain_cargo};
pub use counters::Counter;
pub use explain::{Hop, How, explain};
pub use orphans::count_encoded_orphans;
pub use rows::{Reads, Rows, field_index, tables_of};
pub use steps::{Cause, Steps};
pub use trial::{Trials, with_trials};

use self::allow::Allow;
use self::carry::Carrier;
use self::fetch::{Fetcher, Request};
use self::gather::Reach;
use self::kept::Kept;
use self::layout::Layout;
use self::trace::Reason;
use crate::context::Context;
use crate::db::{Field, Source, Via};
use crate::error::{Error, Result};
use crate::plan::{Choice, Plan, Sample, TablePlan};
use crate::report::{Action, Role};
use crate::rows::{KeySet, Row};
use crate::schema::{KeyId, LinkId, TableId};

/// One table's final rows, and what to look out for while they are read.
#[derive(Clone)]
pub struct Chosen {
    pub rows: Rows,
    pub cuts: Vec<Cut>,
    /// The links on which some of the rows may be orphans.
    pub suspects: Vec<LinkId>,
    /// The columns that are set to a number of kept children.
    pub counters: Vec<Counter>,
    /// Cargo that came with the keys.
    pub carried: Option<Arc<Carried>>,
}

/// An optional link, which is set to NULL in rows whose parent is not kept.
#[derive(Clone)]
pub struct Cut {
    pub link: LinkId,
    /// The kept parents' keys, or `None` if every parent is kept.
    pub parents: Option<Arc<KeySet>>,
}

/// A selection under way.
struct Selector<'a> {
    plan: &'a Plan,
    layouts: &'a [Layout],
    allow: Allow<'a>,
    kept: Kept<'a>,
    /// By gathering.
    reaches: Vec<Reach>,
    /// The tables that are read only once, straight into the copy.
    leaves: BTreeMap<TableId, Rows>,
}

/// Chooses the rows. If they are bound for a database, it pays to say that it `carries` their cargo.
///
/// `no_refusal` is called once no refusal can follow. After that, `chosen` is given each table that may have rows,
/// as soon as they are final.
pub fn select(
    plan: &Plan,
    source: &dyn Source,
    context: &Context,
    carries: bool,
    no_refusal: impl FnOnce(),
    chosen: &mut dyn FnMut(Vec<Chosen>),
) -> Result<Steps> {
    let layouts = Layout::of_tables(plan, Some(source));
    let mut selector = Selector::new(plan, &layouts, source, context)?;
    selector.allow.fetcher().carrier = carries.then(|| Carrier::new(plan, source, context.batch_rows()));
    if selector.pick_all()? == 0 && !plan.gatherings.is_empty() && !context.config.allow_empty {
        return Err(nothing_picked(plan));
    }
    no_refusal();
    let mut sent = vec![false; plan.tables.len()];
    let mut send = |mut tables: Vec<Chosen>| {
        tables.retain(|table| !std::mem::replace(&mut sent[table.rows.table], true));
        chosen(tables);
    };
    selector.gather(&mut send)?;
    selector.send_whole_tables(&mut send)?;
    selector.add_whole_tables()?;
    selector.complete()?;
    selector.finish(source, &mut send)
}

fn nothing_picked(plan: &Plan) -> Error {
    let mut targets = plan.tables.iter().flat_map(|table| &table.targets);
    let (place, hint) = match targets.find(|target| matches!(target.sample, Sample::Share(_))) {
        Some(target) => (
            format!("targets[{}].percent", target.index),
            "a small percent of a small table may be no row at all: add `exact: true` (--exact) to round up",
        ),
        None => ("targets[0]".into(), "check the targets and the filters, or pass --allow-empty to go on"),
    };
    Error::usage("the targets pick no row").at(place).with_hint(hint)
}

/// Passes the rows that a target of a table picks to the function that it is given.
type Picker<'a, 'b> = dyn FnMut(&mut Allow<'a>, TableId, &Choice, &mut dyn FnMut(Row<'_>)) -> Result<()> + 'b;

impl<'a> Selector<'a> {
    fn new(plan: &'a Plan, layouts: &'a [Layout], source: &'a dyn Source, context: &'a Context) -> Result<Self> {
        let allow = Allow::new(plan, layouts, Fetcher::new(plan, layouts, source, context))?;
        Ok(Self { plan, layouts, allow, kept: Kept::new(plan, layouts), reaches: Vec::new(), leaves: BTreeMap::new() })
    }

    /// Step 2. Returns the number of picks.
    fn pick_all(&mut self) -> Result<u64> {
        self.pick(&mut |allow, table, target, take| allow.pick(table, target, take))
    }

    /// Starts each gathering afresh, from the rows that `picker` gives.
    fn pick(&mut self, picker: &mut Picker<'a, '_>) -> Result<u64> {
        let (plan, mut picked) = (self.plan, 0);
        for (number, gathering) in plan.gatherings.iter().enumerate() {
            let mut reach = Reach::new(plan, gathering);
            for &table in &gathering.starts {
                for (entry, target) in plan.tables[table].targets.iter().enumerate() {
                    if target.gathers != gathering.gathers {
                        continue;
                    }
                    let mut added = 0;
                    picker(&mut self.allow, table, target, &mut |row| {
                        picked += 1;
                        reach.add(&self.layouts[table], row);
                        added += u64::from(self.kept.add(table, row, Reason::Picked { gathering: number, entry }));
                    })?;
                    self.kept.steps.add(Action::Pick, table, Cause::Target(entry), added);
                }
            }
            self.reaches.push(reach);
        }
        Ok(picked)
    }

    /// By table: the kept addresses, for those in the subset that are not whole.
    fn pins(&self, addresses: Vec<KeySet>) -> Vec<Option<Arc<KeySet>>> {
        let pin = |(addresses, table): (KeySet, &TablePlan)| {
            (table.is_in_subset() && !table.whole).then(|| Arc::new(addresses))
        };
        addresses.into_iter().zip(&self.plan.tables).map(pin).collect()
    }

    /// Step 5: the rows of each table that is out of the subset and keeps what fits.
    fn relate(&mut self, pins: Vec<Option<Arc<KeySet>>>) -> Result<Vec<Rows>> {
        let related = (0..self.plan.tables.len()).filter(|&id| self.plan.tables[id].role == Role::Related);
        self.allow.within_subset(pins, |allow| related.map(|id| allow.rows(id)).collect())
    }

    /// Each table's outcome.
    fn finish(mut self, source: &dyn Source, chosen: &mut dyn FnMut(Vec<Chosen>)) -> Result<Steps> {
        let (plan, addresses) = (self.plan, std::mem::take(&mut self.kept.addresses));
        let (pins, mut outcome) = (self.pins(addresses), std::mem::take(&mut self.leaves));
        self.kept.keys.clear();
        let carrier = self.allow.fetcher().carrier.take();
        for (id, pins) in pins.iter().enumerate() {
            if let Some(addresses) = pins {
                outcome.entry(id).or_insert_with(|| Rows::by(id, Via::Address, addresses.clone()));
            } else if plan.tables[id].whole {
                outcome.insert(id, self.allow.rows(id)?);
            }
        }
        for (link, rows) in self.allow.removed() {
            self.kept.steps.add(Action::Filter, plan.schema.links[link].child, Cause::Link(link), rows);
        }
        for rows in self.relate(pins)? {
            self.kept.steps.add_uncounted(Action::Relate, rows.table, Cause::Table);
            outcome.insert(rows.table, rows);
        }
        outcome.retain(|_, rows| !rows.is_surely_empty());
        let parents = keys_for_cuts(plan, self.layouts, self.allow.fetcher(), &outcome)?;
        let mut counters = counters::count_children(plan, source, &outcome)?;
        for (&table, rows) in &outcome {
            let is_checked = |&link: &LinkId| {
                plan.schema.links[link].format().is_some() && may_have_orphans(plan, &self.kept.suspect, link)
            };
            for link in self.layouts[table].holding.iter().copied().filter(is_checked) {
                let orphan_count = count_encoded_orphans(source, &plan.schema, link, rows)?;
                self.kept.steps.encoded_orphans.insert(link, orphan_count);
            }
        }
        let tables = outcome.into_values().map(|rows| {
            let optional = self.layouts[rows.table].optional.iter();
            let cuts = optional.map(|&link| {
                let kept = parents.get(&plan.schema.links[link].key).cloned();
                Cut { link, parents: if plan.links[link].clear { Some(Arc::default()) } else { kept } }
            });
            Chosen {
                carried: carrier.as_ref().zip(rows.addresses()).and_then(|(all, kept)| all.take(rows.table, kept)),
                cuts: cuts.collect(),
                counters: counters.remove(&rows.table).unwrap_or_default(),
                suspects: suspects(plan, self.layouts, &self.kept.suspect, rows.table),
                rows,
            }
        });
        chosen(tables.collect());
        Ok(self.kept.steps)
    }
}

/// The kept rows' keys, for each key that an optional link refers to in a table that does not keep everything.
fn keys_for_cuts(
    plan: &Plan,
    layouts: &[Layout],
    fetcher: &mut Fetcher<'_>,
    outcome: &BTreeMap<TableId, Rows>,
) -> Result<BTreeMap<KeyId, Arc<KeySet>>> {
    let links = outcome.keys().flat_map(|&table| &layouts[table].optional).map(|&link| &plan.schema.links[link]);
    let links = links.filter(|link| !plan.tables[link.parent].keeps_everything());
    let mut sets: BTreeMap<KeyId, KeySet> = links.map(|link| (link.key, KeySet::default())).collect();
    let (requests, mut filled): (Vec<Request>, Vec<&mut KeySet>) = (sets.iter_mut())
        .filter_map(|(&key, set)| {
            let rows = outcome.get(&plan.schema.keys[key].table)?.clone();
            Some((Request { rows, extra: vec![Field::Key(key)] }, set))
        })
        .unzip();
    fetcher.fetch(&requests, &mut |index, row| {
        filled[index].extend(row.key(layouts[requests[index].rows.table].fields.len()));
    })?;
    Ok(sets.into_iter().map(|(key, set)| (key, Arc::new(set))).collect())
}

/// The table's links on which the server is asked for orphans while the rows are copied.
fn suspects(plan: &Plan, layouts: &[Layout], missed: &[bool], table: TableId) -> Vec<LinkId> {
    let is_suspect = |&id: &LinkId| plan.schema.links[id].format().is_none() && may_have_orphans(plan, missed, id);
    layouts[table].holding.iter().copied().filter(is_suspect).collect()
}

/// Whether the link was seen to miss a parent, or its parents were never looked for.
fn may_have_orphans(plan: &Plan, missed: &[bool], id: LinkId) -> bool {
    let link = &plan.schema.links[id];
    let parent = &plan.tables[link.parent];
    let is_followed = parent.is_in_subset() && !parent.whole && plan.tables[link.child].is_in_subset();
    let is_unchecked = link.is_doubtful && !is_followed && plan.schema.tables[link.parent].barrier.is_none();
    missed[id] || is_unchecked || (!link.validated && parent.keeps_everything())
}
