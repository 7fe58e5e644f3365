//! Puts a table's masked rows in an order that follows from their own content. The source's would give away the
//! real keys.
//!
//! Rows are sorted in memory, a run at a time. If there is more than one run they wait in a temporary file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use siphasher::sip::SipHasher13;

use crate::error::{Doing, Result};

const RUN_BYTES: usize = 16 << 20;

/// A row's integer key, which destinations load fastest in order, and then a hash of the row.
type Rank = (i64, u64);

pub struct Reorder {
    run_bytes: usize,
    bytes: Vec<u8>,
    rows: Vec<(Rank, Range<usize>)>,
    /// It has no name, so it is gone however the process ends.
    file: Option<File>,
    /// Each stored run's offset and number of rows.
    runs: Vec<(u64, usize)>,
}

/// A place in the file, which every run shares.
struct Cursor<'a>(&'a File, u64);

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.seek(SeekFrom::Start(self.1))?;
        self.0.read(buffer).inspect(|length| self.1 += *length as u64)
    }
}

/// Reads a stored row into `row`.
fn read_row(run: &mut impl Read, row: &mut Vec<u8>) -> io::Result<Rank> {
    let mut words = [[0; 8]; 3];
    run.read_exact(words.as_flattened_mut())?;
    let [key, hash, length] = words.map(u64::from_le_bytes);
    row.resize(length as usize, 0);
    run.read_exact(row).map(|()| (key as i64, hash))
}

fn spilling() -> String {
    format!("sorting masked rows in {}", std::env::temp_dir().display())
}

impl Reorder {
    pub fn new() -> Self {
        Self { run_bytes: RUN_BYTES, bytes: Vec::new(), rows: Vec::new(), file: None, runs: Vec::new() }
    }

    pub fn push(&mut self, key: i64, row: &[u8]) -> Result<()> {
        self.rows.push(((key, SipHasher13::new().hash(row)), self.bytes.len()..self.bytes.len() + row.len()));
        self.bytes.extend_from_slice(row);
        if self.bytes.len() >= self.run_bytes { self.store_run().doing(spilling) } else { Ok(()) }
    }

    fn store_run(&mut self) -> io::Result<()> {
        let mut file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        self.runs.push((file.stream_position()?, self.rows.len()));
        self.rows.sort_unstable_by_key(|(rank, _)| *rank);
        let mut out = BufWriter::with_capacity(1 << 16, file);
        for ((key, hash), span) in self.rows.drain(..) {
            out.write_all([key as u64, hash, span.len() as u64].map(u64::to_le_bytes).as_flattened())?;
            out.write_all(&self.bytes[span])?;
        }
        self.bytes.clear();
        self.file = Some(out.into_inner()?);
        Ok(())
    }

    /// Gives out every row, in order.
    pub fn drain(mut self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if self.file.is_some() {
            self.store_run().doing(spilling)?;
        }
        let Self { bytes, mut rows, file, runs, .. } = self;
        let Some(file) = file else {
            rows.sort_unstable_by_key(|(rank, _)| *rank);
            return rows.into_iter().try_for_each(|(_, span)| take(&bytes[span]));
        };
        drop((bytes, rows));
        let open = |(offset, rows)| (BufReader::with_capacity(1 << 15, Cursor(&file, offset)), rows, Vec::new());
        let mut runs: Vec<_> = runs.into_iter().map(open).collect();
        let (mut heads, mut stale) = (BinaryHeap::new(), 0..runs.len());
        loop {
            for index in stale {
                let (run, left, row) = &mut runs[index];
                if *left > 0 {
                    *left -= 1;
                    heads.push(Reverse((read_row(run, row).doing(spilling)?, index)));
                }
            }
            let Some(Reverse((_, index))) = heads.pop() else { return Ok(()) };
            take(&runs[index].2)?;
            stale = index..index + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_depends_on_neither_arrival_nor_memory() {
        let mut rows: Vec<(i64, Vec<u8>)> = (0..3000).map(|n: i64| (n % 7 - 3, n.to_string().into_bytes())).collect();
        let mut sorted = |run_bytes| {
            fastrand::Rng::with_seed(run_bytes as u64).shuffle(&mut rows);
            let (mut reorder, mut out) = (Reorder { run_bytes, ..Reorder::new() }, Vec::new());
            rows.iter().for_each(|(key, row)| reorder.push(*key, row).unwrap());
            let take = |row: &[u8]| {
                out.push(str::from_utf8(row).unwrap().parse::<i64>().unwrap());
                Ok(())
            };
            reorder.drain(take).unwrap();
            out
        };
        let in_memory = sorted(RUN_BYTES);
        assert!(in_memory.len() == 3000 && in_memory.is_sorted_by_key(|n| n % 7));
        assert_eq!([sorted(1), sorted(500)], [in_memory.clone(), in_memory]);
    }
}
