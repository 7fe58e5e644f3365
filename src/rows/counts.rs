//! The number of rows that hold each key.

use hashbrown::HashMap;

use super::frame::{Cell, Row};
use super::key::Key;

/// A multiset of keys.
#[derive(Debug, Clone, Default)]
pub struct KeyCounts {
    ints: HashMap<i64, u64>,
    packed: HashMap<Vec<u8>, u64>,
}

impl KeyCounts {
    /// Counts the row once for each distinct key in its `field`.
    pub fn add_row(&mut self, row: Row<'_>, field: usize) {
        match row.cell(field) {
            Cell::Null | Cell::Orphan => {}
            Cell::Key(key) => self.add_key(key),
            Cell::List(list) => {
                let mut keys: Vec<Key<'_>> = list.flatten().collect();
                keys.sort_unstable();
                keys.dedup();
                keys.into_iter().for_each(|key| self.add_key(key));
            }
        }
    }

    fn add_key(&mut self, key: Key<'_>) {
        match key {
            Key::Int(int) => *self.ints.entry(int).or_default() += 1,
            Key::Packed(bytes) => *self.packed.entry_ref(bytes).or_default() += 1,
        }
    }

    pub fn get(&self, key: Key<'_>) -> u64 {
        let count = match key {
            Key::Int(int) => self.ints.get(&int),
            Key::Packed(bytes) => self.packed.get(bytes),
        };
        count.copied().unwrap_or(0)
    }

    /// The count of each distinct key, in no particular order.
    pub fn counts(&self) -> impl Iterator<Item = u64> {
        self.ints.values().chain(self.packed.values()).copied()
    }
}
