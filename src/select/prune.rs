//! Removing, until none is left, every row that lacks a parent.
//!
//! Rows on a cycle hold each other up, so a row cannot be judged by its parents first. Instead all are taken to
//! stand, and each key counts the rows that offer it. When a count reaches zero, the rows that need the key fall:
//!
//! ```text
//! a ⇄ b    c → d → (missing)        d falls, then c; a and b stand
//! ```

use std::collections::BTreeMap;

use super::layout::Layout;
use crate::rows::{Frame, Key, KeyIndex, Row};
use crate::schema::{KeyId, LinkId, TableId};

/// A link whose parent must be allowed: one that is not optional, into a restricted table.
#[derive(Clone, Copy)]
pub struct Guard {
    pub link: LinkId,
    pub key: KeyId,
    /// Where the link is in the child's [`Layout`].
    pub field: usize,
}

/// Rows of several tables, each of which stands or falls with its parents.
#[derive(Default)]
pub struct Candidates {
    frames: BTreeMap<TableId, Frame>,
}

/// The candidates' dealings in one key.
#[derive(Default)]
struct Market {
    offers: KeyIndex,
    needs: KeyIndex,
    /// How many standing rows offer a key, by the first row that [`Market::offers`] lists for it.
    standing: hashbrown::HashMap<usize, u32>,
}

impl Candidates {
    pub fn push(&mut self, table: TableId, row: Row<'_>) {
        self.frames.entry(table).or_default().push_row(row);
    }

    pub fn rows(&self) -> impl Iterator<Item = (TableId, Row<'_>)> {
        self.frames.iter().flat_map(|(&table, frame)| frame.rows().map(move |row| (table, row)))
    }

    /// Whether each of [`rows`](Self::rows) stands. `is_allowed` tells the keys that are known to have a row.
    pub fn prune(
        &self,
        layouts: &[Layout],
        guards: &[Vec<Guard>],
        is_allowed: impl Fn(KeyId, Key<'_>) -> bool,
    ) -> Vec<bool> {
        let rows: Vec<(TableId, Row<'_>)> = self.rows().collect();
        let needs = |number: usize| {
            let (table, row) = rows[number];
            let keys = guards[table].iter().flat_map(move |guard| row.keys(guard.field).map(|key| (guard.key, key)));
            keys.filter(|&(id, key)| !is_allowed(id, key))
        };
        let mut markets = BTreeMap::<KeyId, Market>::new();
        for number in 0..rows.len() {
            needs(number).for_each(|(id, key)| markets.entry(id).or_default().needs.insert(key, number));
        }
        for (number, &(table, row)) in rows.iter().enumerate() {
            for (id, key) in layouts[table].keys_of(row) {
                if let Some(market) = markets.get_mut(&id).filter(|market| market.needs.rows(key).next().is_some()) {
                    market.offers.insert(key, number);
                }
            }
        }
        let is_unmet = |(id, key): (KeyId, Key<'_>)| markets[&id].offers.rows(key).next().is_none();
        let mut falling: Vec<usize> = (0..rows.len()).filter(|&number| needs(number).any(is_unmet)).collect();
        let mut stands = vec![true; rows.len()];
        while let Some(number) = falling.pop() {
            if !std::mem::replace(&mut stands[number], false) {
                continue;
            }
            let (table, row) = rows[number];
            for (id, key) in layouts[table].keys_of(row) {
                let Some(Market { offers, needs, standing }) = markets.get_mut(&id) else { continue };
                let Some(first) = offers.rows(key).next() else { continue };
                let count = standing.entry(first).or_insert_with(|| offers.rows(key).count() as u32);
                *count -= 1;
                if *count == 0 {
                    falling.extend(needs.rows(key));
                }
            }
        }
        stands
    }
}
