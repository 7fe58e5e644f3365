//! Keys: the values of one or more columns, packed so that equal bytes mean equal keys.

/// One column of a key, as an engine read it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Part<'a> {
    Null,
    Int(i64),
    Real(f64),
    Text(&'a [u8]),
    Bytes(&'a [u8]),
}

/// A key or a row's address. One integer, or two small ones, take no memory beyond the `Int`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key<'a> {
    Int(i64),
    Packed(&'a [u8]),
}

const NULL: u8 = 0;
const INT: u8 = 1;
const REAL: u8 = 2;
const TEXT: u8 = 3;
const BYTES: u8 = 4;
/// In place of a one-byte length, says that a four-byte length follows.
const LONG: u8 = u8::MAX;

impl Part<'_> {
    /// Makes a whole real number an integer, since every engine finds `2.0` and `2` equal.
    #[inline]
    pub(super) fn normalised(self) -> Self {
        const LIMIT: f64 = i64::MAX as f64;
        match self {
            Part::Real(real) if real.fract() == 0.0 && (-LIMIT..LIMIT).contains(&real) => Part::Int(real as i64),
            other => other,
        }
    }

    pub fn pack(self, out: &mut Vec<u8>) {
        let (tag, bytes) = match self {
            Part::Null => return out.push(NULL),
            // With the sign flipped, bytes sort as the numbers do.
            Part::Int(int) => (INT, &(int ^ i64::MIN).to_be_bytes()[..]),
            Part::Real(real) => (REAL, &real.to_be_bytes()[..]),
            Part::Text(bytes) => (TEXT, bytes),
            Part::Bytes(bytes) => (BYTES, bytes),
        };
        out.push(tag);
        if tag >= TEXT && bytes.len() < usize::from(LONG) {
            out.push(bytes.len() as u8);
        } else if tag >= TEXT {
            out.push(LONG);
            out.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
        }
        out.extend_from_slice(bytes);
    }
}

/// Two integers as one, if they fit. Most composite keys are a pair of ids.
#[inline]
pub(super) fn pair(high: i64, low: i64) -> Option<i64> {
    Some(i64::from(i32::try_from(high).ok()?) << 32 | i64::from(u32::try_from(low).ok()?))
}

impl<'a> Key<'a> {
    /// The key's parts, given how many columns it was made from.
    pub fn parts(self, width: usize) -> impl Iterator<Item = Part<'a>> {
        let (mut rest, int) = match self {
            Key::Int(int) => (&[][..], Some(int)),
            Key::Packed(bytes) => (bytes, None),
        };
        (0..width).map(move |index| match (int, width, index) {
            (Some(int), 1, _) => Part::Int(int),
            (Some(int), _, 0) => Part::Int(int >> 32),
            (Some(int), _, _) => Part::Int(int & i64::from(u32::MAX)),
            (None, ..) => unpack(&mut rest),
        })
    }
}

/// The keys of a list-valued cell, each of one part. An element that cannot be a key is `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ListKeys<'a>(pub(super) &'a [u8]);

impl<'a> Iterator for ListKeys<'a> {
    type Item = Option<Key<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let remaining = self.0;
        if remaining.is_empty() {
            return None;
        }
        Some(match unpack(&mut self.0) {
            Part::Null => None,
            Part::Int(int) => Some(Key::Int(int)),
            _ => Some(Key::Packed(&remaining[..remaining.len() - self.0.len()])),
        })
    }
}

fn unpack<'a>(rest: &mut &'a [u8]) -> Part<'a> {
    fn take<const N: usize>(rest: &mut &[u8]) -> [u8; N] {
        let (head, tail) = rest.split_first_chunk().expect("a key holds whole parts");
        *rest = tail;
        *head
    }
    match take(rest) {
        [NULL] => Part::Null,
        [INT] => Part::Int(i64::from_be_bytes(take(rest)) ^ i64::MIN),
        [REAL] => Part::Real(f64::from_be_bytes(take(rest))),
        [tag] => {
            let length = match take(rest) {
                [LONG] => u32::from_be_bytes(take(rest)) as usize,
                [short] => usize::from(short),
            };
            let (bytes, tail) = rest.split_at(length);
            *rest = tail;
            if tag == TEXT { Part::Text(bytes) } else { Part::Bytes(bytes) }
        }
    }
}
