//! One table as a Parquet file.
//!
//! A column has one type, and not every value fits the obvious one: `infinity`, `0000-00-00`, text in a SQLite
//! integer column. So the rows are set aside while each column's candidates are tried on them, and are then written
//! with the first that held every value.

mod column;
mod types;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use self::column::Chunk;
use self::types::Candidates;
use super::text::Decoder;
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::rows::Batch;

/// A row group is held in memory until it has this many bytes of batches.
const GROUP_BYTES: usize = 16 << 20;

pub struct Parquet<'a> {
    decoder: Decoder<'a>,
    /// By column.
    candidates: Vec<Candidates>,
    /// Each batch's length and bytes.
    batches: File,
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Error::failed(error.to_string())
    }
}

impl<'a> Parquet<'a> {
    pub fn new(decoder: Decoder<'a>, scratch: &Path) -> Result<Self> {
        let candidates = decoder.columns.iter().map(|column| Candidates::of(&column.kind)).collect();
        Ok(Self { decoder, candidates, batches: tempfile::tempfile_in(scratch)? })
    }

    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        self.decoder.each_row(batch, |values| {
            self.candidates.iter_mut().zip(values).for_each(|(candidates, value)| candidates.narrow(value));
            Ok(())
        })?;
        self.batches.write_all(&batch.bytes.len().to_le_bytes())?;
        Ok(self.batches.write_all(&batch.bytes)?)
    }

    /// Writes the file. Returns the columns that did not get the type of their declaration.
    pub fn finish(mut self, out: &File, cancel: &Cancel) -> Result<Vec<&'a str>> {
        let columns = || self.decoder.columns.iter().zip(&self.candidates);
        let mut chunks: Vec<Chunk> =
            columns().map(|(column, candidates)| Chunk::new(column, candidates.best())).collect();
        let fields = chunks.iter().map(Chunk::field).collect::<Result<_, _>>()?;
        let schema = parquet::schema::types::Type::group_type_builder("schema").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default())).build();
        let mut writer = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;

        self.batches.rewind()?;
        let (mut batches, mut batch, mut held) = (BufReader::new(&self.batches), Batch::default(), 0);
        while !batches.fill_buf()?.is_empty() {
            cancel.check()?;
            let mut length = [0; size_of::<usize>()];
            batches.read_exact(&mut length)?;
            batch.bytes.resize(usize::from_le_bytes(length), 0);
            batches.read_exact(&mut batch.bytes)?;
            self.decoder.each_row(&batch, |values| {
                chunks.iter_mut().zip(values).try_for_each(|(chunk, value)| chunk.push(value))
            })?;
            held += batch.bytes.len();
            if held >= GROUP_BYTES || batches.fill_buf()?.is_empty() {
                let mut group = writer.next_row_group()?;
                for chunk in &mut chunks {
                    chunk.flush(group.next_column()?.expect("the schema has a leaf for each chunk"))?;
                }
                group.close()?;
                held = 0;
            }
        }
        writer.close()?;
        Ok(columns().filter(|(_, candidates)| candidates.fell_back()).map(|(column, _)| column.name.as_str()).collect())
    }
}
