//! Every reason for which each row was kept, and the shortest chain of them back to a target.

use std::collections::{BTreeMap, VecDeque};

use hashbrown::HashMap;

use super::layout::{Layout, address};
use crate::db::Field;
use crate::plan::Plan;
use crate::rows::{Frame, Key, KeyIndex, Row};
use crate::schema::{LinkId, TableId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// By this one of its table's targets.
    Picked {
        gathering: usize,
        entry: usize,
    },
    /// In step 3, or with no gathering in step 4.
    Gathered {
        gathering: Option<usize>,
        link: LinkId,
    },
    Whole,
    Needed,
}

/// A row appears once for each reason.
#[derive(Clone)]
pub struct Trace {
    /// The table that will be asked about.
    pub subject: TableId,
    /// By table.
    width: Vec<usize>,
    is_parent: Vec<bool>,
    tables: BTreeMap<TableId, (Frame, Vec<Reason>)>,
}

/// A table, and an index into its part of the trace.
pub type Entry = (TableId, usize);

impl Reason {
    fn gathering(self) -> Option<usize> {
        match self {
            Reason::Picked { gathering, .. } => Some(gathering),
            Reason::Gathered { gathering, .. } => gathering,
            Reason::Whole | Reason::Needed => None,
        }
    }
}

impl Trace {
    pub fn new(subject: TableId, layouts: &[Layout]) -> Self {
        let (width, is_parent) = layouts.iter().map(|layout| (layout.fields.len(), !layout.keys.is_empty())).unzip();
        Self { subject, width, is_parent, tables: BTreeMap::new() }
    }

    pub fn push(&mut self, table: TableId, row: Row<'_>, reason: Reason) {
        let (frame, reasons) = self.tables.entry(table).or_default();
        // A row that is kept already is not fetched again when another needs it, yet that may be the shorter way.
        for reason in
            [reason].into_iter().chain((reason != Reason::Needed && self.is_parent[table]).then_some(Reason::Needed))
        {
            (0..self.width[table]).for_each(|field| frame.push_cell(row.cell(field)));
            frame.end_row();
            reasons.push(reason);
        }
    }

    pub fn get(&self, (table, index): Entry) -> (Key<'_>, Reason) {
        (address(self.row((table, index))), self.tables[&table].1[index])
    }

    fn row(&self, (table, index): Entry) -> Row<'_> {
        self.tables[&table].0.row(index)
    }

    /// The shortest chain from a picked or whole row to the subject's row at this address, if that is kept.
    /// Each entry but the last comes with the link to the next.
    pub fn chain(&self, plan: &Plan, layouts: &[Layout], subject: Key<'_>) -> Option<Vec<(Entry, Option<LinkId>)>> {
        let mut indexes = HashMap::<(TableId, usize), KeyIndex>::new();
        let mut having = |table: TableId, field: usize, key: Key<'_>| -> Vec<Entry> {
            let index = indexes.entry((table, field)).or_insert_with(|| {
                self.tables.get(&table).map(|(frame, _)| KeyIndex::of(frame, field)).unwrap_or_default()
            });
            let mut entries: Vec<Entry> = index.rows(key).map(|index| (table, index)).collect();
            // Rows arrive in no fixed order, but the answer should not vary.
            entries.sort_by_key(|entry| (self.get(*entry).0, entry.1));
            entries
        };
        let mut queue = VecDeque::from(having(self.subject, 0, subject));
        let mut leads_to: HashMap<Entry, Option<(Entry, LinkId)>> = queue.iter().map(|entry| (*entry, None)).collect();
        while let Some(entry @ (table, _)) = queue.pop_front() {
            let (row, reason) = (self.row(entry), self.get(entry).1);
            let mut causes = Vec::new();
            let mut across = |link: LinkId, own: Field, other: TableId, its: Field| {
                for key in row.keys(layouts[table].index_of(&own)) {
                    let found = having(other, layouts[other].index_of(&its), key);
                    causes.extend(found.into_iter().map(|cause| (cause, link)));
                }
            };
            match reason {
                Reason::Picked { .. } | Reason::Whole => {
                    let next = |(entry, _): &(Entry, _)| {
                        leads_to[entry].map(|(next, _)| (next, leads_to[&next].map(|(_, link)| link)))
                    };
                    return Some(
                        std::iter::successors(Some((entry, leads_to[&entry].map(|(_, link)| link))), next).collect(),
                    );
                }
                Reason::Gathered { link: id, .. } => {
                    let link = &plan.schema.links[id];
                    across(id, Field::Link(id), link.parent, Field::Key(link.key));
                }
                Reason::Needed => {
                    let links =
                        layouts.iter().flat_map(|layout| &layout.links).map(|(id, _)| (*id, &plan.schema.links[*id]));
                    for (id, link) in links.filter(|(id, link)| link.parent == table && !plan.links[*id].is_optional())
                    {
                        across(id, Field::Key(link.key), link.child, Field::Link(id));
                    }
                }
            }
            for (cause, link) in causes {
                let counts =
                    reason.gathering().is_none_or(|gathering| self.get(cause).1.gathering() == Some(gathering));
                if counts && leads_to.try_insert(cause, Some((entry, link))).is_ok() {
                    queue.push_back(cause);
                }
            }
        }
        None
    }
}
