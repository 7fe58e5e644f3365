//! Step 4: whole tables, the parents of every kept row, and the children that always come along.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::fetch::Request;
use super::follow::{children, keep_children};
use super::rows::Rows;
use super::steps::Cause;
use super::trace::Reason;
use super::{Chosen, Selector, suspects};
use crate::db::{Field, Via};
use crate::error::Result;
use crate::plan::Choice;
use crate::report::Action;
use crate::rows::{KeySet, Row};
use crate::schema::{KeyId, LinkId, TableId};

impl Selector<'_> {
    /// Adds parents and `gather: always` children until none is missing.
    pub(super) fn complete(&mut self) -> Result<()> {
        loop {
            if !self.kept.wanted.is_empty() {
                self.add_parents()?;
            } else if !self.kept.childless.is_empty() {
                let due = std::mem::take(&mut self.kept.childless).into_iter();
                let wanted = due.map(|(link, parents)| (link, children(self.plan, link, Arc::new(parents)))).collect();
                keep_children(&mut self.allow, &mut self.kept, None, wanted, &mut |_, _| ())?;
            } else {
                return Ok(());
            }
        }
    }

    /// Gives `chosen` the whole tables whose rows nothing else bears on, each as soon as its filters are settled.
    pub(super) fn send_whole_tables(&mut self, chosen: &mut dyn FnMut(Vec<Chosen>)) -> Result<()> {
        let (plan, layouts) = (self.plan, self.layouts);
        let mut has_counter = vec![false; layouts.len()];
        for (link, link_plan) in plan.schema.links.iter().zip(&plan.links) {
            has_counter[link.parent] |= link_plan.counter.is_some();
        }
        let is_free = |&id: &TableId| {
            plan.tables[id].whole && layouts[id].optional.is_empty() && !self.kept.asks_for_more(id) && !has_counter[id]
        };
        let mut due: Vec<TableId> = (0..layouts.len()).filter(is_free).collect();
        due.sort_by_key(|&table| (plan.groups.depth_of(table), std::cmp::Reverse(plan.schema.tables[table].bytes)));
        let mut ready = Vec::new();
        for table in due {
            if self.allow.must_read_for(table) {
                chosen(std::mem::take(&mut ready));
            }
            let (rows, suspects) = (self.allow.rows(table)?, suspects(plan, layouts, &self.kept.suspect, table));
            ready.extend((!rows.is_surely_empty()).then_some(Chosen {
                rows,
                cuts: Vec::new(),
                suspects,
                counters: Vec::new(),
                carried: None,
            }));
        }
        chosen(ready);
        Ok(())
    }

    /// Reads only those whole tables whose rows can bring in others.
    pub(super) fn add_whole_tables(&mut self) -> Result<()> {
        let mut requests: Vec<Request> = Vec::new();
        let mut whole: Vec<_> = (0..self.layouts.len()).filter(|&table| self.plan.tables[table].whole).collect();
        whole.sort_by_key(|&table| self.plan.groups.depth_of(table));
        for table in whole {
            self.kept.steps.add_uncounted(Action::Whole, table, Cause::Table);
            if self.kept.asks_for_more(table) {
                requests.push(self.allow.rows(table)?.into());
            }
        }
        self.allow
            .fetcher()
            .fetch(&requests, &mut |index, row| _ = self.kept.add(requests[index].rows.table, row, Reason::Whole))?;
        self.add_capped_tables()
    }

    fn add_capped_tables(&mut self) -> Result<()> {
        for (table, rows) in self.plan.tables.iter().enumerate().filter_map(|(id, table)| Some((id, table.capped?))) {
            let (choice, mut added) = (Choice::take_first(rows), 0);
            self.allow.pick(table, &choice, &mut |row| added += u64::from(self.kept.add(table, row, Reason::Whole)))?;
            self.kept.steps.add(Action::Whole, table, Cause::Table, added);
        }
        Ok(())
    }

    /// Adds the wanted parents in the deepest tables. Those above wait, so that each is asked only once.
    fn add_parents(&mut self) -> Result<()> {
        let (plan, schema, kept) = (self.plan, &self.plan.schema, &mut self.kept);
        let depth = |link: &LinkId| plan.groups.depth_of(schema.links[*link].parent);
        let deepest = kept.wanted.keys().map(depth).max();
        // Each link with its keys, and the number of rows that it added.
        let mut by_key = BTreeMap::<KeyId, Vec<(LinkId, Arc<KeySet>, u64)>>::new();
        let due: Vec<_> = kept.wanted.extract_if(.., |link, _| Some(depth(link)) == deepest).collect();
        for (link, keys) in due {
            let (own, keys, mut added) = (&schema.links[link], Arc::new(keys), 0);
            if own.child == own.parent && !plan.tables[own.parent].restricted {
                let parents = Rows::by(own.parent, Via::Key(own.key), keys.clone());
                self.allow.fetcher().chase(&parents, Via::Link(link), &mut |row| {
                    kept.add(own.parent, row, Reason::Needed).then(|| added += 1).is_some()
                });
            }
            by_key.entry(own.key).or_default().push((link, keys, added));
        }
        let mut asks: Vec<_> = (by_key.into_iter())
            .map(|(id, links)| (id, self.layouts[schema.keys[id].table].index_of(&Field::Key(id)), links))
            .collect();
        let requests = asks.iter().map(|(id, _, links)| {
            let keys = links.iter().flat_map(|(_, keys, _)| keys.iter());
            let keys = keys.filter(|key| !(schema.keys[*id].unique && kept.keys[*id].contains(*key)));
            Rows::by(schema.keys[*id].table, Via::Key(*id), Arc::new(keys.collect())).into()
        });
        let requests = requests.collect();
        // A row that is asked for by two of its keys counts for the first, whichever answers first.
        let tables: Vec<_> = asks.iter().map(|(id, ..)| schema.keys[*id].table).collect();
        let rivals: Vec<Vec<usize>> =
            (0..tables.len()).map(|own| (0..=own).filter(|&other| tables[other] == tables[own]).collect()).collect();
        self.allow.read(requests, &|_| true, &mut |index, row| {
            for &ask in &rivals[index] {
                let (_, field, links) = &mut asks[ask];
                let asker = links.iter_mut().find(|(_, keys, _)| row.key(*field).is_some_and(|key| keys.contains(key)));
                if let Some((.., added)) = asker {
                    *added += u64::from(kept.add(tables[index], row, Reason::Needed));
                    break;
                }
            }
        })?;
        for (id, _, links) in asks {
            let table = schema.keys[id].table;
            for (link, keys, mut added) in links {
                let missed: KeySet = keys.iter().filter(|key| !kept.keys[id].contains(*key)).collect();
                kept.suspect[link] |= !missed.is_empty();
                if self.layouts[schema.links[link].child].fields.contains(&Field::Spelling(link)) {
                    let respelled = Rows { is_respelled: true, ..Rows::by(table, Via::Key(id), Arc::new(missed)) };
                    let mut add = |_, row: Row<'_>| added += u64::from(kept.add(table, row, Reason::Needed));
                    self.allow.read(vec![respelled.into()], &|_| true, &mut add)?;
                }
                kept.steps.add(Action::Need, table, Cause::Link(link), added);
            }
        }
        Ok(())
    }
}
