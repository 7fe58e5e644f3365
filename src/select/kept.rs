//! The rows kept so far, and what they still ask for.

use std::collections::BTreeMap;

use super::layout::{Layout, address};
use super::steps::Steps;
use super::trace::{Reason, Trace};
use crate::plan::Plan;
use crate::rows::{Cell, KeySet, Row};
use crate::schema::{LinkId, TableId};

#[derive(Clone)]
pub struct Kept<'a> {
    plan: &'a Plan,
    layouts: &'a [Layout],
    /// By table. A whole table's rows are not listed.
    pub addresses: Vec<KeySet>,
    /// By table: the links whose parents step 4 adds, and where each is in a row.
    needs: Vec<Vec<(LinkId, usize)>>,
    /// By key: the `gather: always` links that refer to it.
    always: Vec<Vec<LinkId>>,
    /// By key: those of the kept rows.
    pub keys: Vec<KeySet>,
    /// By link: the parents that kept rows use, and that have not been looked for.
    pub wanted: BTreeMap<LinkId, KeySet>,
    /// By `gather: always` link: the kept parents whose children have not been looked for.
    pub childless: BTreeMap<LinkId, KeySet>,
    /// By link: a kept row was seen to have no parent.
    pub suspect: Vec<bool>,
    /// By table: how many more rows step 3 may add.
    pub room: Vec<u64>,
    pub steps: Steps,
    /// Every reason for every row, where someone will ask why.
    pub trace: Option<Trace>,
}

impl<'a> Kept<'a> {
    pub fn new(plan: &'a Plan, layouts: &'a [Layout]) -> Self {
        let schema = &plan.schema;
        let is_needed = |link: LinkId| {
            let parent = &plan.tables[schema.links[link].parent];
            !plan.links[link].is_optional() && parent.is_in_subset() && !parent.whole
        };
        let needs =
            layouts.iter().map(|layout| layout.links.iter().copied().filter(|(link, _)| is_needed(*link)).collect());
        let mut always = vec![Vec::new(); schema.keys.len()];
        for link in (0..schema.links.len()).filter(|&link| plan.always_gathers(link)) {
            always[schema.links[link].key].push(link);
        }
        Self {
            plan,
            layouts,
            addresses: vec![KeySet::default(); layouts.len()],
            needs: needs.collect(),
            always,
            keys: vec![KeySet::default(); schema.keys.len()],
            wanted: BTreeMap::new(),
            childless: BTreeMap::new(),
            suspect: vec![false; schema.links.len()],
            room: vec![plan.table_limit.unwrap_or(u64::MAX); layouts.len()],
            steps: Steps::default(),
            trace: None,
        }
    }

    /// Whether keeping a row of the table can bring in other rows in step 4.
    pub fn asks_for_more(&self, table: TableId) -> bool {
        !self.needs[table].is_empty() || self.layouts[table].keys.iter().any(|(key, _)| !self.always[*key].is_empty())
    }

    pub fn has(&self, table: TableId, row: Row<'_>) -> bool {
        self.addresses[table].contains(address(row))
    }

    /// Keeps a row, and says whether it is new.
    #[inline]
    pub fn add(&mut self, table: TableId, row: Row<'_>, reason: Reason) -> bool {
        if let Some(trace) = &mut self.trace {
            trace.push(table, row, reason);
        }
        let through = if let Reason::Gathered { link, .. } = reason { Some(link) } else { None };
        if !self.plan.tables[table].whole && !self.addresses[table].insert(address(row)) {
            return false;
        }
        for (id, key) in self.layouts[table].keys_of(row) {
            if self.keys[id].insert(key) {
                self.always[id].iter().for_each(|&link| _ = self.childless.entry(link).or_default().insert(key));
            }
        }
        let schema = &self.plan.schema;
        for &(link, field) in &self.needs[table] {
            let id = schema.links[link].key;
            match row.cell(field) {
                Cell::Null => {}
                Cell::Orphan => self.suspect[link] = true,
                // Where a key is not unique, one kept parent does not mean that all are.
                Cell::Key(key) if schema.keys[id].unique && (through == Some(link) || self.keys[id].contains(key)) => {}
                Cell::Key(key) => _ = self.wanted.entry(link).or_default().insert(key),
                Cell::List(keys) => {
                    for key in keys {
                        match key {
                            None => self.suspect[link] = true,
                            Some(key) if schema.keys[id].unique && self.keys[id].contains(key) => {}
                            Some(key) => _ = self.wanted.entry(link).or_default().insert(key),
                        }
                    }
                }
            }
        }
        true
    }
}
