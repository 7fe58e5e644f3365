//! Step 1: which rows the filters allow.
//!
//! A row is allowed if it passes its own table's filters, and has an allowed parent on each *guard*: a link, not
//! optional, into a restricted table. So all that must be known of a parent table is its allowed keys. They are
//! found in one of two ways:
//!
//! - **On demand.** Rows whose parents are not yet known wait while just those ancestors are fetched and pruned.
//!   A small subset of a huge filtered database never scans it.
//! - **Settled.** The whole table is judged at once, after its parents. Tables kept whole need this, and so do
//!   counted filters.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::fetch::{Fetcher, Request, Take};
use super::layout::{Layout, address};
use super::prune::{Candidates, Guard};
use super::rows::Rows;
use super::sample::Lowest;
use crate::db::{Field, Via};
use crate::error::Result;
use crate::plan::{Choice, Plan, Sample, TablePlan};
use crate::rows::{Cell, Frame, Key, KeySet, Row};
use crate::schema::graph::Groups;
use crate::schema::{KeyId, LinkId, TableId};

pub struct Allow<'a> {
    pub plan: &'a Plan,
    pub layouts: &'a [Layout],
    fetcher: Fetcher<'a>,
    known: Known<'a>,
    /// The cycles among guards.
    groups: Groups,
    /// By table: its counted filters have been cut.
    counted: Vec<bool>,
    /// By link: the rows turned away on demand for want of a parent.
    removed: BTreeMap<LinkId, KeySet>,
}

/// What is known so far.
struct Known<'a> {
    plan: &'a Plan,
    layouts: &'a [Layout],
    /// By table.
    restricted: Vec<bool>,
    guards: Vec<Vec<Guard>>,
    /// The only addresses that can be allowed.
    pins: Vec<Option<Arc<KeySet>>>,
    /// By key: those of allowed rows; whether there are no more; and those that were looked for.
    allowed: Vec<Arc<KeySet>>,
    settled: Vec<bool>,
    asked: Vec<KeySet>,
}

enum Verdict {
    Allowed,
    /// By this link, or by the table's own filters.
    Removed(Option<LinkId>),
    Unknown,
}

impl Known<'_> {
    /// Judges a row that passes its filters' SQL.
    #[inline]
    fn judge(&self, table: TableId, row: Row<'_>) -> Verdict {
        let in_share = |field: usize| {
            let mut samples = self.plan.tables[table].filters.iter().map(|filter| &filter.sample);
            samples.all(|sample| !matches!(sample, Sample::Share(share) if !share.covers(row.number(field))))
        };
        let is_pinned = self.pins[table].as_ref().is_none_or(|pins| pins.contains(address(row)));
        if !is_pinned || !self.layouts[table].rank.is_none_or(in_share) {
            return Verdict::Removed(None);
        }
        let mut verdict = Verdict::Allowed;
        for guard in &self.guards[table] {
            match row.cell(guard.field) {
                Cell::Null => {}
                Cell::Key(key) if self.allowed[guard.key].contains(key) => {}
                Cell::Key(key) if self.is_unknown(guard.key, key) => verdict = Verdict::Unknown,
                Cell::Key(_) | Cell::Orphan => return Verdict::Removed(Some(guard.link)),
                Cell::List(keys) => {
                    for key in keys {
                        match key {
                            Some(key) if self.allowed[guard.key].contains(key) => {}
                            Some(key) if self.is_unknown(guard.key, key) => verdict = Verdict::Unknown,
                            _ => return Verdict::Removed(Some(guard.link)),
                        }
                    }
                }
            }
        }
        verdict
    }

    #[inline]
    fn is_unknown(&self, id: KeyId, key: Key<'_>) -> bool {
        !self.settled[id] && !self.allowed[id].contains(key) && !self.asked[id].contains(key)
    }

    #[inline]
    fn remember(&mut self, table: TableId, row: Row<'_>) {
        for (id, key) in self.layouts[table].keys_of(row).filter(|(id, _)| !self.settled[*id]) {
            Arc::make_mut(&mut self.allowed[id]).insert(key);
        }
    }

    /// Adds to `wanted` the parents that a row waits for, unless they are in `asked`.
    fn want(
        &self,
        table: TableId,
        row: Row<'_>,
        asked: &BTreeMap<KeyId, KeySet>,
        wanted: &mut BTreeMap<KeyId, KeySet>,
    ) {
        for guard in &self.guards[table] {
            let is_new = |key: &Key<'_>| !asked.get(&guard.key).is_some_and(|asked| asked.contains(*key));
            for key in row.keys(guard.field).filter(|key| self.is_unknown(guard.key, *key)).filter(is_new) {
                wanted.entry(guard.key).or_default().insert(key);
            }
        }
    }

    /// Narrows `rows` to those that pass their table's filters' SQL.
    fn filtered(&self, mut rows: Rows) -> Rows {
        rows.conditions.extend(self.plan.tables[rows.table].conditions());
        if rows.by.is_none() {
            rows.by = self.pins[rows.table].clone().map(|pins| (Via::Address, pins));
            let settled = self.guards[rows.table].iter().filter(|guard| self.settled[guard.key]);
            rows.within.extend(settled.map(|guard| (guard.link, self.allowed[guard.key].clone())));
        }
        rows
    }

    /// Prunes the candidates, and remembers those that are left.
    fn admit(&mut self, candidates: &Candidates, mut each: impl FnMut(TableId, Row<'_>)) {
        let alive = candidates.prune(self.layouts, &self.guards, |id, key| self.allowed[id].contains(key));
        for ((table, row), _) in candidates.rows().zip(alive).filter(|(_, alive)| *alive) {
            self.remember(table, row);
            each(table, row);
        }
    }
}

impl<'a> Allow<'a> {
    pub fn new(plan: &'a Plan, layouts: &'a [Layout], fetcher: Fetcher<'a>) -> Result<Self> {
        let mut allow = Self::with(plan, layouts, fetcher, |table| table.restricted, vec![None; layouts.len()]);
        for (id, table) in plan.tables.iter().enumerate() {
            if table.is_in_subset() && table.filters.iter().any(|filter| filter.is_counted()) {
                allow.settle(id)?;
            }
        }
        Ok(allow)
    }

    /// Step 1 again, for step 5: the tables that have `pins` count as filtered to those addresses.
    pub fn within_subset<T>(&mut self, pins: Vec<Option<Arc<KeySet>>>, work: impl FnOnce(&mut Self) -> T) -> T {
        let pins = pins.into_iter().zip(&self.known.pins).map(|(kept, before)| kept.or(before.clone())).collect();
        let mut inner =
            Self::with(self.plan, self.layouts, self.fetcher.lend(), |table| table.restricted_by_subset, pins);
        inner.counted = self.plan.tables.iter().map(TablePlan::is_in_subset).collect();
        let outcome = work(&mut inner);
        self.fetcher = inner.fetcher;
        outcome
    }

    fn with(
        plan: &'a Plan,
        layouts: &'a [Layout],
        fetcher: Fetcher<'a>,
        is_restricted: fn(&TablePlan) -> bool,
        mut pins: Vec<Option<Arc<KeySet>>>,
    ) -> Self {
        let schema = &plan.schema;
        let restricted: Vec<bool> = plan.tables.iter().map(is_restricted).collect();
        let is_guard = |id: LinkId| {
            let link = &schema.links[id];
            restricted[link.parent] && plan.removes_children(id) && plan.tables[link.child].may_have_rows()
        };
        let guards = layouts.iter().map(|layout| {
            let links = layout.links.iter().filter(|(link, _)| is_guard(*link));
            links.map(|&(link, field)| Guard { link, key: schema.links[link].key, field }).collect()
        });
        for (pins, _) in pins.iter_mut().zip(&plan.tables).filter(|(_, table)| table.emptied.is_some()) {
            *pins = Some(Arc::default());
        }
        let (guards, groups) = (guards.collect(), Groups::new(schema, is_guard));
        let known = Known {
            plan,
            layouts,
            restricted,
            guards,
            pins,
            allowed: schema.keys.iter().map(|_| Arc::default()).collect(),
            settled: schema.keys.iter().map(|key| plan.tables[key.table].emptied.is_some()).collect(),
            asked: vec![KeySet::default(); schema.keys.len()],
        };
        Self { plan, layouts, fetcher, known, groups, counted: vec![false; layouts.len()], removed: BTreeMap::new() }
    }

    pub fn fetcher(&mut self) -> &mut Fetcher<'a> {
        &mut self.fetcher
    }

    pub fn guards(&self, table: TableId) -> Vec<Guard> {
        self.known.guards[table].clone()
    }

    /// How many of the rows that were reached each link removed.
    pub fn removed(&self) -> impl Iterator<Item = (LinkId, u64)> {
        self.removed.iter().map(|(link, rows)| (*link, rows.len() as u64))
    }

    /// Whether the keys of the table's allowed rows are still to be read.
    pub fn must_read_for(&self, table: TableId) -> bool {
        self.known.restricted[table] && self.layouts[table].keys.iter().any(|(key, _)| !self.known.settled[*key])
    }

    /// All of a table's allowed rows.
    pub fn rows(&mut self, table: TableId) -> Result<Rows> {
        self.settle(table)?;
        Ok(match &self.known.pins[table] {
            Some(pins) => Rows::by(table, Via::Address, pins.clone()),
            None => self.known.filtered(Rows::all(table)),
        })
    }

    /// Calls `take` with each allowed row of each request for which `wanted` holds.
    pub fn read(
        &mut self,
        mut requests: Vec<Request>,
        wanted: &dyn Fn(Row<'_>) -> bool,
        take: &mut Take<'_>,
    ) -> Result<()> {
        for request in &mut requests {
            self.settle_cheap_parents(&request.rows)?;
            request.rows = self.known.filtered(std::mem::replace(&mut request.rows, Rows::all(0)));
        }
        let mut waiting: BTreeMap<usize, Frame> = BTreeMap::new();
        let mut sort = |known: &mut Known<'_>, index: usize, row: Row<'_>| {
            let table = requests[index].rows.table;
            match if known.restricted[table] { known.judge(table, row) } else { Verdict::Allowed } {
                Verdict::Allowed => {
                    if known.restricted[table] {
                        known.remember(table, row);
                    }
                    take(index, row);
                }
                Verdict::Removed(Some(link)) => _ = self.removed.entry(link).or_default().insert(address(row)),
                Verdict::Removed(None) => {}
                Verdict::Unknown => return false,
            }
            true
        };
        self.fetcher.fetch(&requests, &mut |index, row| {
            if wanted(row) && !sort(&mut self.known, index, row) {
                waiting.entry(index).or_default().push_row(row);
            }
        })?;
        let waiting = || waiting.iter().flat_map(|(&index, frame)| frame.rows().map(move |row| (index, row)));
        let mut parents = BTreeMap::new();
        waiting()
            .for_each(|(index, row)| self.known.want(requests[index].rows.table, row, &BTreeMap::new(), &mut parents));
        if !parents.is_empty() {
            resolve(&mut self.fetcher, &mut self.known, parents)?;
        }
        waiting().for_each(|(index, row)| _ = sort(&mut self.known, index, row));
        Ok(())
    }

    /// Calls `take` with each row that a target picks.
    pub fn pick(&mut self, table: TableId, choice: &Choice, take: &mut dyn FnMut(Row<'_>)) -> Result<()> {
        let candidates = Rows { conditions: Vec::from_iter(choice.condition.clone()), ..Rows::all(table) };
        let rank = self.layouts[table].fields.len();
        let take: &mut Take<'_> = &mut |_, row| take(row);
        match choice.sample {
            Sample::All => self.read(vec![candidates.into()], &|_| true, take),
            Sample::Share(share) => {
                let request = Request { rows: candidates, extra: vec![Field::Rank(self.plan.seed)] };
                self.read(vec![request], &|row| share.covers(row.number(rank)), take)
            }
            Sample::Exact(_) | Sample::First { .. } => {
                let chosen = Rows::by(table, Via::Address, Arc::new(self.first(table, choice)?));
                self.read(vec![chosen.into()], &|_| true, take)
            }
        }
    }

    /// The addresses of the rows that a counted sample takes.
    fn first(&mut self, table: TableId, choice: &Choice) -> Result<KeySet> {
        let rows = Rows { conditions: Vec::from_iter(choice.condition.clone()), ..Rows::all(table) };
        let (count, order_by) = match &choice.sample {
            Sample::Exact(share) => (share.of(self.fetcher.count(std::slice::from_ref(&rows))?[0]), None),
            Sample::First { rows, order_by } => (*rows, order_by.as_ref()),
            Sample::All | Sample::Share(_) => (u64::MAX, None),
        };
        // The server may stop early only if no row that it returns can be turned away here.
        let known = &self.known;
        let all_count =
            known.guards[table].is_empty() && known.pins[table].is_none() && self.layouts[table].rank.is_none();
        let mut lowest = Lowest::new(&self.layouts[table], order_by, count);
        let mut extra = lowest.fields(self.plan.seed, all_count && choice.per.is_none());
        if let Some((column, _)) = choice.per {
            lowest = lowest.per(self.layouts[table].fields.len() + extra.len());
            extra.push(Field::Excerpt(column));
        }
        let request = Request { rows, extra };
        self.read(vec![request], &|_| true, &mut |_, row| lowest.push(row))?;
        Ok(lowest.rows().rows().map(address).collect())
    }

    /// Settles the parents that cost little beside the rows about to be read, so that those need not wait.
    fn settle_cheap_parents(&mut self, rows: &Rows) -> Result<()> {
        const MANY: u64 = 50_000;
        let schema = &self.plan.schema;
        if self.known.guards[rows.table].is_empty() || rows.expected(schema) < MANY || rows.by.is_none() {
            return Ok(());
        }
        let others = |guard: &Guard| rows.by.as_ref().is_none_or(|(via, _)| *via != Via::Link(guard.link));
        for guard in self.known.guards[rows.table].clone().into_iter().filter(others) {
            let parent = schema.links[guard.link].parent;
            let above = self.unsettled_groups(parent).into_iter().flat_map(|group| &self.groups.groups[group]);
            if above.map(|&table| schema.tables[table].rows).sum::<u64>() <= rows.expected(schema) {
                self.settle(parent)?;
            }
        }
        Ok(())
    }

    /// The table's group and those above it that are not settled yet, parents first.
    fn unsettled_groups(&self, table: TableId) -> Vec<usize> {
        let (mut found, mut queue) = (std::collections::BTreeSet::new(), vec![self.groups.group_of[table]]);
        while let Some(group) = queue.pop() {
            if found.insert(group) {
                let guards = self.groups.groups[group].iter().flat_map(|&table| &self.known.guards[table]);
                let parents = guards.filter(|guard| !self.known.settled[guard.key]);
                queue.extend(parents.map(|guard| self.groups.group_of[self.plan.schema.links[guard.link].parent]));
            }
        }
        found.into_iter().collect()
    }

    fn settle(&mut self, table: TableId) -> Result<()> {
        if !self.known.restricted[table] {
            return Ok(());
        }
        for group in self.unsettled_groups(table) {
            let tables = self.groups.groups[group].clone();
            let uncut = tables.iter().filter(|&&table| !std::mem::replace(&mut self.counted[table], true));
            let filters =
                uncut.flat_map(|&table| self.plan.tables[table].filters.iter().map(move |filter| (table, filter)));
            let mut counted: Vec<_> = filters.filter(|(_, filter)| filter.is_counted()).collect();
            counted.sort_by_key(|(_, filter)| filter.index);
            let own = |guard: &Guard| self.groups.on_cycle(&self.plan.schema, guard.link);
            let is_cycle = tables.iter().any(|&table| self.known.guards[table].iter().any(own));
            for (table, filter) in counted {
                if is_cycle {
                    self.settle_cycle(&tables)?;
                }
                self.known.pins[table] = Some(Arc::new(self.first(table, filter)?));
                for &(key, _) in tables.iter().flat_map(|&table| &self.layouts[table].keys) {
                    (self.known.allowed[key], self.known.settled[key]) = (Arc::default(), false);
                }
            }
            if is_cycle { self.settle_cycle(&tables)? } else { self.settle_table(tables[0])? }
        }
        Ok(())
    }

    /// Settles a table whose parents are all settled. A leaf with plain filters need not be read at all.
    fn settle_table(&mut self, table: TableId) -> Result<()> {
        let (layout, known) = (&self.layouts[table], &mut self.known);
        let must_pin = layout.rank.is_some() && known.pins[table].is_none();
        if !must_pin && layout.keys.iter().all(|(key, _)| known.settled[*key]) {
            return Ok(());
        }
        let mut addresses = KeySet::default();
        self.fetcher.fetch(&[known.filtered(Rows::all(table)).into()], &mut |_, row| {
            if let Verdict::Allowed = known.judge(table, row) {
                known.remember(table, row);
                addresses.extend(must_pin.then(|| address(row)));
            }
        })?;
        if must_pin {
            known.pins[table] = Some(Arc::new(addresses));
        }
        layout.keys.iter().for_each(|(key, _)| known.settled[*key] = true);
        Ok(())
    }

    /// Settles tables that guard each other, and whose other parents are all settled.
    fn settle_cycle(&mut self, tables: &[TableId]) -> Result<()> {
        let known = &mut self.known;
        let keys = || tables.iter().flat_map(|&table| &self.layouts[table].keys).map(|(key, _)| *key);
        if keys().all(|key| known.settled[key]) {
            return Ok(());
        }
        let requests: Vec<Request> = tables.iter().map(|&table| known.filtered(Rows::all(table)).into()).collect();
        let mut candidates = Candidates::default();
        self.fetcher.fetch(&requests, &mut |index, row| {
            if !matches!(known.judge(tables[index], row), Verdict::Removed(_)) {
                candidates.push(tables[index], row);
            }
        })?;
        let mut pins: BTreeMap<TableId, KeySet> = tables.iter().map(|&table| (table, KeySet::default())).collect();
        known.admit(&candidates, |table, row| _ = pins.entry(table).or_default().insert(address(row)));
        pins.into_iter().for_each(|(table, addresses)| known.pins[table] = Some(Arc::new(addresses)));
        keys().for_each(|key| known.settled[key] = true);
        Ok(())
    }
}

/// Finds out which of these parents are allowed, by fetching them and their ancestors and pruning the lot.
fn resolve(fetcher: &mut Fetcher<'_>, known: &mut Known<'_>, mut wanted: BTreeMap<KeyId, KeySet>) -> Result<()> {
    let (mut candidates, mut asked) = (Candidates::default(), BTreeMap::<KeyId, KeySet>::new());
    while !wanted.is_empty() {
        let request = |(id, keys): (KeyId, KeySet)| {
            asked.entry(id).or_default().extend(keys.iter());
            known.filtered(Rows::by(known.plan.schema.keys[id].table, Via::Key(id), Arc::new(keys))).into()
        };
        let requests: Vec<Request> = std::mem::take(&mut wanted).into_iter().map(request).collect();
        fetcher.fetch(&requests, &mut |index, row| {
            let table = requests[index].rows.table;
            match known.judge(table, row) {
                Verdict::Allowed => known.remember(table, row),
                Verdict::Removed(_) => {}
                Verdict::Unknown => {
                    known.want(table, row, &asked, &mut wanted);
                    candidates.push(table, row);
                }
            }
        })?;
    }
    known.admit(&candidates, |_, _| ());
    for (id, keys) in asked {
        known.asked[id].extend(keys.iter().filter(|key| !known.allowed[id].contains(*key)));
    }
    Ok(())
}
