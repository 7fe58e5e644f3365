//! Sets and lists of keys, with no allocation per key.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::{HashMap, HashTable};

use super::frame::Frame;
use super::key::Key;

/// Byte strings laid end to end.
#[derive(Debug, Clone, Default)]
struct Arena {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Arena {
    #[inline]
    fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }

    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.ends.push(self.bytes.len());
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.ends.len()).map(|index| self.get(index))
    }
}

/// Distinct byte strings, numbered in order of arrival.
#[derive(Debug, Clone, Default)]
struct Interner {
    arena: Arena,
    table: HashTable<u32>,
}

#[inline]
fn hash(bytes: &[u8]) -> u64 {
    FixedState::default().hash_one(bytes)
}

impl Interner {
    #[inline]
    fn find(&self, bytes: &[u8]) -> Option<usize> {
        self.table.find(hash(bytes), |&index| self.arena.get(index as usize) == bytes).map(|&index| index as usize)
    }

    /// Adds a string that is not there yet.
    fn add(&mut self, bytes: &[u8]) {
        let index = u32::try_from(self.arena.ends.len()).expect("a set holds under four billion keys");
        self.arena.push(bytes);
        self.table.insert_unique(hash(bytes), index, |&index| hash(self.arena.get(index as usize)));
    }
}

/// A packed key that is short enough to lie in a hash table itself, as a uuid is. The last byte is its length.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Short([u8; 24]);

impl Short {
    const MOST: usize = 23;

    fn new(bytes: &[u8]) -> Self {
        let mut short = [0; 24];
        short[..bytes.len()].copy_from_slice(bytes);
        short[Self::MOST] = bytes.len() as u8;
        Self(short)
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.0[..usize::from(self.0[Self::MOST])]
    }
}

/// A set of keys. Integers are bits in a map of 64-bit words, which suits dense ids and sparse ones alike.
#[derive(Debug, Clone, Default)]
pub struct KeySet {
    words: HashMap<i64, u64>,
    short: HashTable<Short>,
    long: Interner,
    len: usize,
}

impl PartialEq for KeySet {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.is_subset(other)
    }
}

impl KeySet {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds a key, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, key: Key<'_>) -> bool {
        let new = match key {
            Key::Int(int) => {
                let (word, bit) = (self.words.entry(int >> 6).or_default(), 1 << (int & 63));
                std::mem::replace(word, *word | bit) & bit == 0
            }
            Key::Packed(_) if self.contains(key) => false,
            Key::Packed(bytes) if bytes.len() <= Short::MOST => {
                self.short.insert_unique(hash(bytes), Short::new(bytes), |short| hash(short.bytes()));
                true
            }
            Key::Packed(bytes) => {
                self.long.add(bytes);
                true
            }
        };
        self.len += usize::from(new);
        new
    }

    #[inline]
    pub fn contains(&self, key: Key<'_>) -> bool {
        match key {
            Key::Int(int) => self.words.get(&(int >> 6)).is_some_and(|word| word >> (int & 63) & 1 == 1),
            Key::Packed(_) if self.len == 0 => false,
            Key::Packed(bytes) if bytes.len() <= Short::MOST => {
                self.short.find(hash(bytes), |short| short.bytes() == bytes).is_some()
            }
            Key::Packed(bytes) => self.long.find(bytes).is_some(),
        }
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.words.iter().all(|(high, word)| other.words.get(high).is_some_and(|theirs| word & !theirs == 0))
            && self.packed().all(|key| other.contains(Key::Packed(key)))
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let long = self.long.arena.bytes.capacity() + self.long.table.capacity() * 16;
        self.words.capacity() * 20 + self.short.capacity() * 29 + long
    }

    fn packed(&self) -> impl Iterator<Item = &[u8]> {
        self.short.iter().map(Short::bytes).chain(self.long.arena.iter())
    }

    /// If the keys are all integers: no less than the greatest minus the least, and at most 126 more.
    pub fn span(&self) -> Option<u64> {
        let words = self.words.keys().min().zip(self.words.keys().max()).map(|(low, high)| high.abs_diff(*low));
        words.filter(|_| self.packed().next().is_none()).map(|words| words << 6 | 63)
    }

    /// Whether the keys are integers that would take no more than 64 bytes each in one bitmap.
    pub fn is_dense(&self) -> bool {
        self.span().is_some_and(|span| span / 512 <= self.len as u64)
    }

    /// The keys, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = Key<'_>> {
        let ints = self.words.iter().flat_map(|(&high, &word)| bits(high, word));
        ints.map(Key::Int).chain(self.packed().map(Key::Packed))
    }

    /// The keys in ascending order, in lists of at most `length`.
    pub fn sorted_lists(&self, length: usize) -> Vec<KeyList> {
        let mut words: Vec<(i64, u64)> = self.words.iter().map(|(&high, &word)| (high, word)).collect();
        words.sort_unstable();
        let mut packed: Vec<&[u8]> = self.packed().collect();
        packed.sort_unstable();
        let ints = words.into_iter().flat_map(|(high, word)| bits(high, word)).map(Key::Int);
        let mut keys = ints.chain(packed.into_iter().map(Key::Packed));
        (0..self.len.div_ceil(length)).map(|_| keys.by_ref().take(length).collect()).collect()
    }
}

fn bits(high: i64, word: u64) -> impl Iterator<Item = i64> {
    let without_lowest = |word: &u64| Some(word & (word - 1)).filter(|&rest| rest != 0);
    std::iter::successors(Some(word), without_lowest).map(move |word| high << 6 | i64::from(word.trailing_zeros()))
}

impl<'a> Extend<Key<'a>> for KeySet {
    fn extend<I: IntoIterator<Item = Key<'a>>>(&mut self, keys: I) {
        for key in keys {
            self.insert(key);
        }
    }
}

impl<'a> FromIterator<Key<'a>> for KeySet {
    fn from_iter<I: IntoIterator<Item = Key<'a>>>(keys: I) -> Self {
        let mut set = Self::default();
        set.extend(keys);
        set
    }
}

/// Keys to send to a server: distinct, and in ascending order.
#[derive(Debug, Clone, Default)]
pub struct KeyList {
    ints: Vec<i64>,
    packed: Arena,
}

impl KeyList {
    /// Cut into at most `count` lists of about the same length.
    pub fn pieces(&self, count: usize) -> impl Iterator<Item = Self> {
        let (mut rest, length) = (self.iter(), self.len().div_ceil(count).max(1));
        (0..self.len().div_ceil(length)).map(move |_| rest.by_ref().take(length).collect())
    }

    pub fn len(&self) -> usize {
        self.ints.len() + self.packed.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Key<'_>> {
        self.ints.iter().copied().map(Key::Int).chain(self.packed.iter().map(Key::Packed))
    }

    /// The keys, if all are [`Key::Int`].
    pub fn as_ints(&self) -> Option<&[i64]> {
        self.packed.ends.is_empty().then_some(&self.ints)
    }
}

impl<'a> FromIterator<Key<'a>> for KeyList {
    fn from_iter<I: IntoIterator<Item = Key<'a>>>(keys: I) -> Self {
        let mut list = Self::default();
        for key in keys {
            match key {
                Key::Int(int) => list.ints.push(int),
                Key::Packed(bytes) => list.packed.push(bytes),
            }
        }
        list
    }
}

/// A map from each key to the numbers of the rows that hold it.
#[derive(Debug, Default)]
pub struct KeyIndex {
    /// Each key's last entry.
    ints: HashMap<i64, u32>,
    packed: Interner,
    packed_last: Vec<u32>,
    /// A row, and the key's entry before this one.
    entries: Vec<(u32, u32)>,
}

impl KeyIndex {
    const END: u32 = u32::MAX;

    /// An index of a frame's rows by one of their fields.
    pub fn of(frame: &Frame, field: usize) -> Self {
        let mut index = Self::default();
        frame.rows().enumerate().for_each(|(number, row)| row.keys(field).for_each(|key| index.insert(key, number)));
        index
    }

    pub fn insert(&mut self, key: Key<'_>, row: usize) {
        let last = match key {
            Key::Int(int) => self.ints.entry(int).or_insert(Self::END),
            Key::Packed(bytes) => {
                let index = self.packed.find(bytes).unwrap_or_else(|| {
                    self.packed.add(bytes);
                    self.packed_last.push(Self::END);
                    self.packed_last.len() - 1
                });
                &mut self.packed_last[index]
            }
        };
        let row = u32::try_from(row).expect("an index holds under four billion rows");
        let before = std::mem::replace(last, self.entries.len() as u32);
        self.entries.push((row, before));
    }

    /// The rows that hold a key, the last inserted first.
    pub fn rows(&self, key: Key<'_>) -> impl Iterator<Item = usize> + use<'_> {
        let last = match key {
            Key::Int(int) => self.ints.get(&int).copied(),
            Key::Packed(bytes) => self.packed.find(bytes).map(|index| self.packed_last[index]),
        };
        let entry = |index: u32| self.entries.get(index as usize);
        std::iter::successors(last.and_then(entry), move |(_, before)| entry(*before)).map(|(row, _)| *row as usize)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_set_agrees_with_the_standard_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let texts: Vec<Vec<u8>> = (0..50).map(|n| vec![n % 2; usize::from(n)]).collect();
        let (mut set, mut model) = (KeySet::default(), BTreeSet::new());
        for _ in 0..2000 {
            let key = match random.u8(..3) {
                0 => Key::Int(random.i64(-200..200)),
                1 => Key::Int(random.i64(..)),
                _ => Key::Packed(&texts[random.usize(..texts.len())]),
            };
            assert_eq!(set.contains(key), model.contains(&key));
            assert_eq!(set.insert(key), model.insert(key));
        }
        let lists = set.sorted_lists(100);
        assert!(lists.iter().flat_map(KeyList::iter).eq(model.iter().copied()));
    }
}
