//! The first so many rows, by an ORDER BY list and then by rank.

use super::layout::{Layout, address};
use crate::db::{Field, Seed};
use crate::rows::{Frame, Row};

/// Collects rows that were fetched with [`fields`](Self::fields), and holds few more than it will keep.
pub struct Lowest {
    /// Where the rank is in a row. The position follows it.
    rank: usize,
    order_by: Option<String>,
    count: usize,
    /// A field by which rows are counted separately.
    per: Option<usize>,
    rows: Frame,
    trim_at: usize,
    /// No row after this one can be among the first.
    last: Option<(u64, u64)>,
}

impl Lowest {
    pub fn new(layout: &Layout, order_by: Option<&String>, count: u64) -> Self {
        let (rank, order_by, count) = (layout.fields.len(), order_by.cloned(), count as usize);
        Self { rank, order_by, count, per: None, rows: Frame::default(), trim_at: 1 << 16, last: None }
    }

    /// Takes so many rows for each value of a field.
    pub fn per(self, field: usize) -> Self {
        Self { per: Some(field), ..self }
    }

    /// The extra fields to fetch. With `all_count`, every row that the server finds will be pushed.
    pub fn fields(&self, seed: Seed, all_count: bool) -> Vec<Field> {
        let top = all_count.then_some(self.count as u64);
        let position =
            self.order_by.clone().map(|order_by| Field::Position { order_by, top, per_key: self.per.is_some() });
        [Field::Rank(seed)].into_iter().chain(position).collect()
    }

    fn order(&self, row: Row<'_>) -> (u64, u64) {
        (if self.order_by.is_some() { row.number(self.rank + 1) } else { 0 }, row.number(self.rank))
    }

    pub fn push(&mut self, row: Row<'_>) {
        if self.last.is_none_or(|last| self.order(row) <= last) {
            self.rows.push_row(row);
        }
        if self.rows.len() >= self.trim_at {
            self.trim();
            self.trim_at = self.trim_at.max(self.rows.len() * 2);
        }
    }

    /// The rows that are taken.
    pub fn rows(&mut self) -> &Frame {
        self.trim();
        &self.rows
    }

    fn trim(&mut self) {
        let all = std::mem::take(&mut self.rows);
        let sort_key =
            |(number, row)| (self.per.and_then(|field| Row::key(&row, field)), self.order(row), address(row), number);
        let mut sorted: Vec<_> = all.rows().enumerate().map(sort_key).collect();
        sorted.sort_unstable();
        for group in sorted.chunk_by(|a, b| a.0 == b.0) {
            group.iter().take(self.count).for_each(|entry| self.rows.push_row(all.row(entry.3)));
        }
        if self.per.is_none() {
            self.last = sorted.get(self.count).map(|entry| entry.1).or(self.last);
        }
    }
}
