//! A folder with a file for each table, and a manifest.
//!
//! Where the files cannot all change in one step, the old manifest goes first and the new one comes last,
//! so that a folder with a manifest is always complete.

use std::io::Write;

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::local::Disk;
use super::location::{Format, Place};
use super::manifest::{self, Manifest};
use super::parquet::Parquet;
use super::s3::S3;
use super::store::{self, Store};
use super::text::{self, Decoder};
use crate::config::IfExists;
use crate::context::Context;
use crate::db::{Blueprint, Codec, Destination, Loaded, Risk, Shape, Source, TableWriter};
use crate::disk;
use crate::error::{Doing, Error, Result};
use crate::rows::{Batch, Encoding};
use crate::schema::{LinkId, TableId};

pub struct Folder<'a> {
    format: Format,
    codec: &'a dyn Codec,
    blueprint: &'a Blueprint,
    context: &'a Context,
    /// By table.
    names: Vec<String>,
    /// By table.
    is_staged: Mutex<Vec<bool>>,
    store: Box<dyn Store + 'a>,
}

impl<'a> Folder<'a> {
    pub fn open(
        place: &Place,
        format: Format,
        source: &'a dyn Source,
        blueprint: &'a Blueprint,
        context: &'a Context,
    ) -> Result<Self> {
        context.config.sql.validate_for_directory()?;
        let store: Box<dyn Store> = match place {
            Place::Disk(path) => Box::new(Disk::open(path, source)?),
            Place::S3 { bucket, key } => Box::new(S3::open(bucket, key, &context.cancel)?),
        };
        let names = manifest::file_names(blueprint.schema.tables.iter().map(|table| table.name.as_str()), format);
        let is_staged = Mutex::new(vec![false; names.len()]);
        let folder = Self { format, codec: source.codec(), blueprint, context, names, is_staged, store };
        folder.survey()?;
        Ok(folder)
    }

    fn tables(&self) -> impl Iterator<Item = TableId> {
        (0..self.names.len()).filter(|&table| !self.blueprint.dropped[table])
    }

    /// Refuses a folder that is taken. Returns the files of an earlier run that no new one replaces, manifest first.
    fn survey(&self) -> Result<Vec<String>> {
        let ours: Vec<&str> = self.tables().map(|table| self.names[table].as_str()).collect();
        let replace = self.context.config.if_exists == IfExists::Replace;
        store::refuse_taken(&*self.store, [manifest::NAME].into_iter().chain(ours.iter().copied()), replace)?;
        let present = self.store.names()?;
        if !present.contains(manifest::NAME) {
            return Ok(Vec::new());
        }
        let listed = manifest::listed_files(&self.store.read(manifest::NAME)?).ok_or_else(|| {
            Error::usage(format!("{} was not written by Offcut", self.store.label(manifest::NAME)))
                .with_hint("choose another folder")
        })?;
        let is_stale =
            |name: &String| present.contains(name) && !ours.contains(&&**name) && !self.store.is_source(name);
        Ok([manifest::NAME.to_owned()].into_iter().chain(listed.into_iter().filter(is_stale)).collect())
    }

    fn doing(&self, table: TableId) -> String {
        format!("writing {}", self.store.label(&self.names[table]))
    }
}

impl Destination for Folder<'_> {
    fn takes_binary(&self, table: TableId) -> bool {
        self.blueprint.schema.tables[table].columns.iter().all(|column| self.codec.allows_binary(column, true))
    }

    fn decodes(&self) -> bool {
        true
    }

    fn begin(&self) -> Result<()> {
        self.store.scratch().map(drop)
    }

    fn table(&self, shape: &Shape) -> Result<Box<dyn TableWriter + '_>> {
        let table = &self.blueprint.schema.tables[shape.table];
        let columns = shape.columns.iter().map(|&column| &table.columns[column]).collect();
        let decoder = Decoder { codec: self.codec, columns, encoding: shape.encoding };
        let (scratch, mut text) = (self.store.scratch()?, Vec::new());
        let mut file = disk::partial_file(&scratch)?;
        let body = match self.format {
            Format::Parquet => Body::Parquet(Parquet::new(decoder, &scratch).doing(|| self.doing(shape.table))?),
            Format::Jsonl => Body::Jsonl(decoder, text),
            Format::Csv => {
                text::csv_header(&decoder, self.context.config.formulas, &mut text)
                    .doing(|| self.doing(shape.table))?;
                file.write_all(&text).doing(|| self.doing(shape.table))?;
                Body::Csv(decoder, text)
            }
        };
        Ok(Box::new(TableFile { folder: self, table: shape.table, file, body }))
    }

    fn finish(&self, loaded: &Loaded) -> Result<Vec<(LinkId, u64)>> {
        for table in self.tables().filter(|&table| !self.is_staged.lock()[table]) {
            let all = &self.blueprint.schema.tables[table].columns;
            let columns = (0..all.len()).filter(|&column| !all[column].internal).collect();
            self.table(&Shape { table, columns, encoding: Encoding::Text, expected_rows: 0 })?.finish()?;
        }
        let manifest = Manifest::new(self.format, self.blueprint, &self.names, &loaded.rows);
        let mut file = disk::partial_file(&self.store.scratch()?)?;
        let written = serde_json::to_vec_pretty(&manifest)
            .map_err(Into::into)
            .and_then(|text| file.write_all(&[&text[..], b"\n"].concat()));
        written.doing(|| format!("writing {}", self.store.label(manifest::NAME)))?;
        self.store.stage(file, manifest::NAME)?;
        Ok(Vec::new())
    }

    fn prepare(&self) -> Result<()> {
        self.survey().map(drop)
    }

    fn risk(&self) -> Risk {
        self.store.risk()
    }

    fn commit(&self) -> Result<()> {
        self.store.publish_folder(&|| self.survey())
    }
}

struct TableFile<'f, 'a> {
    folder: &'f Folder<'a>,
    table: TableId,
    file: NamedTempFile,
    body: Body<'f>,
}

enum Body<'a> {
    /// Each text format has a buffer.
    Csv(Decoder<'a>, Vec<u8>),
    Jsonl(Decoder<'a>, Vec<u8>),
    Parquet(Parquet<'a>),
}

impl TableWriter for TableFile<'_, '_> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let written = match &mut self.body {
            Body::Parquet(parquet) => parquet.write(batch),
            Body::Csv(decoder, text) => {
                text.clear();
                let formulas = self.folder.context.config.formulas;
                text::csv_rows(decoder, formulas, batch, text).and_then(|()| Ok(self.file.write_all(text)?))
            }
            Body::Jsonl(decoder, text) => {
                text.clear();
                text::jsonl_rows(decoder, batch, text).and_then(|()| Ok(self.file.write_all(text)?))
            }
        };
        written.doing(|| self.folder.doing(self.table))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Self { folder, table, file, body } = *self;
        if let Body::Parquet(parquet) = body {
            let name = &folder.blueprint.schema.tables[table].name;
            for column in parquet.finish(file.as_file(), &folder.context.cancel).doing(|| folder.doing(table))? {
                folder.context.note(format!(
                    "{name}.{column} has values that its type in Parquet cannot hold, so it gets another"
                ));
            }
        }
        folder.store.stage(file, &folder.names[table])?;
        folder.is_staged.lock()[table] = true;
        Ok(())
    }
}
