//! Counting the subset at one percentage after another, without reading the same keys again.
//!
//! Samples nest, and what two sets of picks keep together is the union of what each keeps. So a trial at 7% starts
//! from the state at 5%, and follows only the picks between the two.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Selector;
use super::fetch::Request;
use super::kept::Kept;
use super::layout::Layout;
use super::rows::Rows;
use crate::context::Context;
use crate::db::{Field, Source};
use crate::error::Result;
use crate::plan::{Choice, Percent, Plan};
use crate::report::Role;
use crate::rows::{Frame, KeySet};
use crate::schema::TableId;

pub struct Trials<'a> {
    selector: Selector<'a>,
    /// The positions in `targets` of the entries whose percentage is tried.
    scaled: &'a [usize],
    /// By table and entry: its allowed candidates up to a percentage, each followed by its rank.
    candidates: BTreeMap<(TableId, usize), (Percent, Frame)>,
    /// What later trials start from, and the last trial.
    base: State<'a>,
    last: Option<State<'a>>,
}

#[derive(Clone)]
struct State<'a> {
    /// `None` before anything is picked.
    percent: Option<Percent>,
    picked: u64,
    kept: Kept<'a>,
    /// The parents whose children each leaf has counted.
    leaves: BTreeMap<TableId, KeySet>,
    rows: Vec<u64>,
}

/// Calls `work` with trials of a plan, in which the `scaled` targets take whatever percentage is tried.
pub fn with_trials<T>(
    plan: &Plan,
    source: &dyn Source,
    context: &Context,
    scaled: &[usize],
    work: impl FnOnce(&mut Trials<'_>) -> Result<T>,
) -> Result<T> {
    let layouts = Layout::of_tables(plan, Some(source));
    let mut selector = Selector::new(plan, &layouts, source, context)?;
    selector.add_whole_tables()?;
    let whole = (0..plan.tables.len()).filter(|&table| plan.tables[table].whole);
    let whole = whole.map(|table| selector.allow.rows(table)).collect::<Result<Vec<Rows>>>()?;
    let mut rows = vec![0; plan.tables.len()];
    whole.iter().zip(selector.allow.fetcher().count(&whole)?).for_each(|(set, count)| rows[set.table] = count);
    let base = State { percent: None, picked: 0, kept: selector.kept.clone(), leaves: BTreeMap::new(), rows };
    work(&mut Trials { selector, scaled, candidates: BTreeMap::new(), base, last: None })
}

impl Trials<'_> {
    /// Each table's rows at a percentage, which is above that of any accepted trial, and whether any row is picked.
    pub fn rows_at(&mut self, percent: f64) -> Result<(Vec<u64>, bool)> {
        self.last = None;
        let State { percent: before, mut picked, kept, mut leaves, mut rows } = self.base.clone();
        let (plan, selector, share) = (self.selector.plan, &mut self.selector, Percent::new(percent));
        selector.kept = kept;
        picked += selector.pick(&mut |allow, table, target: &Choice, take| {
            if !self.scaled.contains(&target.index) {
                return if before.is_none() { allow.pick(table, target, take) } else { Ok(()) };
            }
            let (held, frame) = self.candidates.entry((table, target.index)).or_default();
            let rank = allow.layouts[table].fields.len();
            if *held < share {
                // Enough for most searches in one pass over the table, and still in proportion to the subset.
                let (from, to) = (*held, Percent::new((percent * 8.0).min(100.0)));
                let rows = Rows { conditions: Vec::from_iter(target.condition.clone()), ..Rows::all(table) };
                let is_new = |rank: u64| to.covers(rank) && !from.covers(rank);
                let request = Request { rows, extra: vec![Field::Rank(plan.seed)] };
                allow.read(vec![request], &|row| is_new(row.number(rank)), &mut |_, row| frame.push_row(row))?;
                *held = to;
            }
            let is_new = |rank: u64| share.covers(rank) && !before.is_some_and(|before| before.covers(rank));
            frame.rows().filter(|row| is_new(row.number(rank))).for_each(take);
            Ok(())
        })?;
        selector.gather(&mut |_| ())?;
        selector.complete()?;

        let mut uncounted: Vec<Rows> = std::mem::take(&mut selector.leaves).into_values().collect();
        for leaf in &mut uncounted {
            let counted = leaves.entry(leaf.table).or_default();
            if let Some((_, parents)) = &mut leaf.by {
                *parents = Arc::new(parents.iter().filter(|key| counted.insert(*key)).collect());
            }
        }
        if plan.tables.iter().any(|table| table.role == Role::Related) {
            let related = selector.relate(selector.pins(selector.kept.addresses.clone()))?;
            related.iter().for_each(|set| rows[set.table] = 0);
            uncounted.extend(related);
        }
        uncounted
            .iter()
            .zip(selector.allow.fetcher().count(&uncounted)?)
            .for_each(|(set, count)| rows[set.table] += count);
        let kept = std::mem::replace(&mut selector.kept, Kept::new(plan, selector.layouts));
        rows.iter_mut().zip(&kept.addresses).for_each(|(rows, addresses)| *rows = (*rows).max(addresses.len() as u64));
        self.last = Some(State { percent: Some(share), picked, kept, leaves, rows: rows.clone() });
        Ok((rows, picked > 0 || plan.gatherings.is_empty()))
    }

    /// Says that no later trial will be at a lower percentage than the last one.
    pub fn accept(&mut self) {
        let plan = self.selector.plan;
        // Where a row needs several picks, or takes another's room, picks cannot be followed a few at a time.
        if let Some(last) = self.last.take().filter(|_| !plan.match_all && plan.table_limit.is_none()) {
            self.base = last;
        }
    }
}
