//! Where the kept rows wait while their tables are emptied: a file with no name, as the data of `COPY`.
//!
//! That costs the server less than a staging table, needs no privilege, and leaves nothing behind after a kill.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use parking_lot::Mutex;

use crate::db::postgres::copy;
use crate::db::{Shape, TableWriter};
use crate::error::{Error, Result};
use crate::rows::{Batch, Encoding};
use crate::schema::TableId;

pub struct Stage {
    file: Mutex<File>,
    /// The tables that have rows.
    tables: Mutex<BTreeMap<TableId, Staged>>,
}

pub struct Staged {
    pub shape: Shape,
    pub pieces: Vec<Piece>,
}

/// One batch.
pub struct Piece {
    pub rows: u64,
    start: u64,
    length: usize,
}

struct Writer<'a> {
    stage: &'a Stage,
    staged: Staged,
    lines: Vec<u8>,
}

fn no_room(error: std::io::Error) -> Error {
    Error::from(error)
        .doing(format!("setting the kept rows aside in {}", std::env::temp_dir().display()))
        .with_hint("nothing was changed; set TMPDIR to a folder with room for them")
}

impl Stage {
    pub fn new() -> Result<Self> {
        Ok(Self { file: Mutex::new(tempfile::tempfile().map_err(no_room)?), tables: Mutex::default() })
    }

    pub fn writer(&self, shape: &Shape) -> Box<dyn TableWriter + '_> {
        Box::new(Writer { stage: self, staged: Staged { shape: shape.clone(), pieces: Vec::new() }, lines: Vec::new() })
    }

    pub fn take_tables(&self) -> Vec<Staged> {
        std::mem::take(&mut *self.tables.lock()).into_values().collect()
    }

    pub fn read(&self, piece: &Piece, out: &mut Vec<u8>) -> Result<()> {
        let mut file = self.file.lock();
        out.resize(piece.length, 0);
        file.seek(SeekFrom::Start(piece.start))?;
        Ok(file.read_exact(out)?)
    }
}

impl TableWriter for Writer<'_> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let mut bytes = &batch.bytes;
        if self.staged.shape.encoding == Encoding::Text {
            self.lines.clear();
            copy::push_lines(batch, &mut self.lines);
            bytes = &self.lines;
        }
        let mut file = self.stage.file.lock();
        self.staged.pieces.push(Piece { rows: batch.rows as u64, start: file.stream_position()?, length: bytes.len() });
        file.write_all(bytes).map_err(no_room)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Self { stage, staged, .. } = *self;
        stage.tables.lock().extend((!staged.pieces.is_empty()).then_some((staged.shape.table, staged)));
        Ok(())
    }
}
