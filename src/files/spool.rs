//! Keeps pieces of text that come in any order, compressed, until they can be put in their own.
//!
//! Each piece is a whole gzip member or zstd frame. Joined, those are a valid file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::{Sender, bounded};
use flate2::write::GzEncoder;
use parking_lot::Mutex;

use crate::cancel::Cancel;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// The levels are the quick ones, so that a dump keeps up with the reading.
    fn apply(self, text: Vec<u8>) -> io::Result<Vec<u8>> {
        match self {
            Compression::None => Ok(text),
            Compression::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::new(2));
                encoder.write_all(&text)?;
                encoder.finish()
            }
            Compression::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(2)?;
                compressor.include_checksum(true)?;
                compressor.compress(&text)
            }
        }
    }
}

/// A piece's place in the order: its table, then its number in the table.
pub type Position = (usize, usize);

pub struct Spool {
    pieces: Sender<(Position, Vec<u8>)>,
    workers: Vec<JoinHandle<()>>,
    stored: Arc<Mutex<Stored>>,
}

struct Stored {
    /// It has no name, so it is gone however the process ends.
    file: File,
    /// Each piece's offset and length.
    extents: BTreeMap<Position, (u64, u64)>,
    failure: Option<Error>,
}

impl Stored {
    fn append(&mut self, position: Position, bytes: &[u8]) -> io::Result<()> {
        self.extents.insert(position, (self.file.stream_position()?, bytes.len() as u64));
        self.file.write_all(bytes)
    }

    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}

impl Spool {
    pub fn new(folder: &Path, compression: Compression, threads: usize) -> Result<Self> {
        let file = tempfile::tempfile_in(folder)?;
        let stored = Arc::new(Mutex::new(Stored { file, extents: BTreeMap::new(), failure: None }));
        let (pieces, inbox) = bounded::<(Position, Vec<u8>)>(threads);
        let worker = |_| {
            let (inbox, stored) = (inbox.clone(), Arc::clone(&stored));
            std::thread::spawn(move || {
                for (position, text) in inbox {
                    if let Err(error) = compression.apply(text).and_then(|bytes| stored.lock().append(position, &bytes))
                    {
                        stored.lock().failure = Some(error.into());
                    }
                }
            })
        };
        Ok(Self { pieces, workers: (0..threads).map(worker).collect(), stored })
    }

    /// Queues a piece. An error may be that of an earlier one.
    pub fn add(&self, position: Position, text: Vec<u8>) -> Result<()> {
        self.pieces.send((position, text)).map_err(|_| Error::failed("the compressing threads have stopped"))?;
        self.stored.lock().check()
    }

    /// Waits until every piece is stored.
    pub fn close(self) -> Result<Spooled> {
        drop(self.pieces);
        for worker in self.workers {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
        self.stored.lock().check()?;
        Ok(Spooled(self.stored))
    }
}

pub struct Spooled(Arc<Mutex<Stored>>);

impl Spooled {
    /// Writes the pieces in their order.
    pub fn write_to(self, out: &mut impl Write, cancel: &Cancel) -> Result<()> {
        let Stored { file, extents, .. } = &mut *self.0.lock();
        for &(offset, length) in extents.values() {
            cancel.check()?;
            file.seek(SeekFrom::Start(offset))?;
            io::copy(&mut Read::take(&*file, length), out)?;
        }
        Ok(out.flush()?)
    }
}
