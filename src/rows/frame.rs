//! The keys of many rows in two allocations.

use super::key::{self, Key, ListKeys, Part};

/// One [field](crate::db::Field) of one row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cell<'a> {
    /// The row has no such key, or does not use the link.
    Null,
    /// The row uses the link, and the server found no parent.
    Orphan,
    Key(Key<'a>),
    /// The row uses a list link. There is at least one element.
    List(ListKeys<'a>),
}

impl<'a> Cell<'a> {
    /// Each parent that the cell refers to: its key, or `None` if it is known not to exist.
    #[inline]
    pub fn references(self) -> impl Iterator<Item = Option<Key<'a>>> {
        let (single, list) = match self {
            Cell::Null => (None, ListKeys::default()),
            Cell::Orphan => (Some(None), ListKeys::default()),
            Cell::Key(key) => (Some(Some(key)), ListKeys::default()),
            Cell::List(list) => (None, list),
        };
        single.into_iter().chain(list)
    }
}

#[derive(Debug, Clone, Copy)]
enum Slot {
    Null,
    Orphan,
    Int(i64),
    Packed { start: usize, length: u32 },
    List { start: usize, length: u32 },
}

/// Rows of equally many cells.
#[derive(Debug, Clone, Default)]
pub struct Frame {
    slots: Vec<Slot>,
    bytes: Vec<u8>,
    rows: usize,
    width: usize,
}

/// One row of a [`Frame`].
#[derive(Clone, Copy)]
pub struct Row<'a> {
    slots: &'a [Slot],
    bytes: &'a [u8],
}

impl Frame {
    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    #[inline]
    pub fn clear(&mut self) {
        self.slots.clear();
        self.bytes.clear();
        self.rows = 0;
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        Row { slots: &self.slots[index * self.width..][..self.width], bytes: &self.bytes }
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.rows).map(|index| self.row(index))
    }

    #[inline]
    pub fn push_cell(&mut self, cell: Cell<'_>) {
        let slot = match cell {
            Cell::Null => Slot::Null,
            Cell::Orphan => Slot::Orphan,
            Cell::Key(Key::Int(int)) => Slot::Int(int),
            Cell::Key(Key::Packed(bytes)) => {
                self.bytes.extend_from_slice(bytes);
                Slot::Packed { start: self.bytes.len() - bytes.len(), length: bytes.len() as u32 }
            }
            Cell::List(ListKeys(bytes)) => return self.push_list(bytes),
        };
        self.slots.push(slot);
    }

    /// Adds a [`Cell::List`]. `packed_parts` holds each element [packed](Part::pack), a malformed one as `Part::Null`.
    pub fn push_list(&mut self, packed_parts: &[u8]) {
        self.slots.push(Slot::List { start: self.bytes.len(), length: packed_parts.len() as u32 });
        self.bytes.extend_from_slice(packed_parts);
    }

    /// Adds a cell whose key is made of `part(0)` to `part(width - 1)`, or `if_null` if a part is NULL.
    #[inline]
    pub fn push_key<'a>(&mut self, width: usize, part: impl Fn(usize) -> Part<'a>, if_null: Option<Cell<'_>>) {
        let part = |index| part(index).normalised();
        let small = match (width, part(0)) {
            (1, Part::Int(int)) => Some(int),
            (2, Part::Int(high)) if let Part::Int(low) = part(1) => key::pair(high, low),
            _ => None,
        };
        if let Some(int) = small {
            return self.slots.push(Slot::Int(int));
        }
        let start = self.bytes.len();
        for part in (0..width).map(part) {
            if let (Part::Null, Some(cell)) = (part, if_null) {
                self.bytes.truncate(start);
                return self.push_cell(cell);
            }
            part.pack(&mut self.bytes);
        }
        self.slots.push(Slot::Packed { start, length: (self.bytes.len() - start) as u32 });
    }

    /// Ends the row whose cells were just pushed.
    #[inline]
    pub fn end_row(&mut self) {
        if self.rows == 0 {
            self.width = self.slots.len();
        }
        self.rows += 1;
    }

    #[inline]
    pub fn push_row(&mut self, row: Row<'_>) {
        (0..row.slots.len()).for_each(|field| self.push_cell(row.cell(field)));
        self.end_row();
    }
}

impl<'a> Row<'a> {
    /// Without the fields that follow so many.
    #[inline]
    pub fn first(self, fields: usize) -> Self {
        Self { slots: &self.slots[..fields], ..self }
    }

    #[inline]
    pub fn cell(&self, field: usize) -> Cell<'a> {
        match self.slots[field] {
            Slot::Null => Cell::Null,
            Slot::Orphan => Cell::Orphan,
            Slot::Int(int) => Cell::Key(Key::Int(int)),
            Slot::Packed { start, length } => Cell::Key(Key::Packed(&self.bytes[start..][..length as usize])),
            Slot::List { start, length } => Cell::List(ListKeys(&self.bytes[start..][..length as usize])),
        }
    }

    #[inline]
    pub fn key(&self, field: usize) -> Option<Key<'a>> {
        match self.cell(field) {
            Cell::Key(key) => Some(key),
            Cell::Null | Cell::Orphan | Cell::List(_) => None,
        }
    }

    /// Every key of a field: at most one, unless it is a list link.
    #[inline]
    pub fn keys(&self, field: usize) -> impl Iterator<Item = Key<'a>> + use<'a> {
        self.cell(field).references().flatten()
    }

    /// A field that holds a number: a count, a rank, a position or a test's 0 or 1.
    #[inline]
    pub fn number(&self, field: usize) -> u64 {
        match self.slots[field] {
            Slot::Int(int) => int as u64,
            _ => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_give_back_their_parts() {
        let long = vec![7; 300];
        let keys: [&[Part]; 7] = [
            &[Part::Int(i64::MIN)],
            &[Part::Int(-3), Part::Int(i64::from(u32::MAX))],
            &[Part::Int(3), Part::Int(-1)],
            &[Part::Int(1 << 40), Part::Int(1)],
            &[Part::Real(0.5), Part::Null, Part::Text(b"")],
            &[Part::Bytes(&long), Part::Text(&long[..255])],
            &[Part::Int(1), Part::Int(2), Part::Int(3)],
        ];
        for parts in keys {
            let mut frame = Frame::default();
            frame.push_key(parts.len(), |index| parts[index], None);
            frame.end_row();
            assert_eq!(frame.row(0).key(0).unwrap().parts(parts.len()).collect::<Vec<_>>(), parts);
        }
    }
}
