//! One table's COPY.

use std::sync::atomic::Ordering;

use super::Load;
use super::occupied::Route;
use crate::db::pool::Lease;
use crate::db::postgres::copy;
use crate::db::postgres::obstacles::Removed;
use crate::db::postgres::wire::Client;
use crate::db::{Shape, TableWriter};
use crate::error::Result;
use crate::rows::{Batch, Encoding};

/// From this many rows, writing them frozen saves more than the TRUNCATE that it needs costs, and so does building
/// an index anew.
const MANY_ROWS: u64 = 20_000;

/// Rows of this many bytes are likely to have values that the server compresses.
const WIDE_ROW: u64 = 500;
/// Several times as fast as the default before version 19. It changes no definition, and not every server has it.
const QUICK_COMPRESSION: &str = "SELECT pg_catalog.set_config(name, 'lz4', true) FROM pg_catalog.pg_settings \
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals);";

/// A load on one connection leaves cores for the server's own workers.
const ALONE: &str = "SET LOCAL max_parallel_maintenance_workers TO DEFAULT;";

pub struct Writer<'a> {
    load: &'a Load<'a>,
    /// It is in a COPY.
    client: Lease<'a, Client>,
    shape: Shape,
    route: Route,
    indexes: Removed,
    lines: Vec<u8>,
    rows: u64,
}

impl<'a> Writer<'a> {
    pub fn start(load: &'a Load<'a>, shape: &Shape) -> Result<Self> {
        let (catalog, staging, mut client) = (&load.source.catalog, load.staging, load.client()?);
        let (root, table) = (catalog.root(shape.table), &catalog.schema.tables[shape.table]);
        let is_large = shape.expected_rows >= MANY_ROWS;
        let route =
            load.occupied.as_ref().and_then(|occupied| occupied.route(load.blueprint, shape, is_large)).unwrap_or_else(
                || {
                    let freeze = root.kind != 'p' && is_large;
                    let before =
                        (freeze && staging.commits_steps()).then(|| format!("TRUNCATE ONLY {};", root.qualified()));
                    let target = copy::target(catalog, shape);
                    Route { before: before.unwrap_or_default(), target, freeze, ..Route::default() }
                },
            );
        let indexes = route.reindexed.map(|oid| Removed::indexes(&mut client, &[oid])).transpose()?.unwrap_or_default();
        let is_wide = !table.is_small() && table.bytes / table.rows.max(1) >= WIDE_ROW;
        client.discreet = !load.blueprint.masked[shape.table].is_empty();
        client.start_copy(&format!(
            "{}{}{}{}{}{}",
            staging.enter(&catalog.members[shape.table]),
            load.own_search_path(),
            if is_wide { QUICK_COMPRESSION } else { "" },
            if is_large && !staging.is_hidden() { ALONE } else { "" },
            route.before,
            copy::from_stdin(&route.target, shape, load.source.snapshot.encoding, route.freeze),
        ))?;
        if shape.encoding == Encoding::Binary {
            client.copy(copy::BINARY_HEADER)?;
        }
        load.writing.fetch_add(1, Ordering::Relaxed);
        Ok(Self { load, client, shape: shape.clone(), route, indexes, lines: Vec::new(), rows: 0 })
    }
}

impl TableWriter for Writer<'_> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.rows += batch.rows as u64;
        self.load.large_objects.note(&self.load.source.catalog, &self.shape, batch);
        if self.shape.encoding == Encoding::Binary {
            return self.client.copy(&batch.bytes);
        }
        self.lines.clear();
        copy::push_lines(batch, &mut self.lines);
        self.client.copy(&self.lines)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let (load, client) = (self.load, &mut *self.client);
        if self.shape.encoding == Encoding::Binary {
            client.copy(copy::BINARY_TRAILER)?;
        }
        client.end_copy()?;
        // Before version 14, FREEZE leaves the visibility map as it is.
        load.frozen.lock().extend((self.route.freeze && client.version() >= 14).then_some(self.shape.table));
        if let Some(occupied) = load.occupied.as_ref().filter(|_| self.route.is_staged) {
            occupied.finish_staging(client, load.blueprint, self.shape.table)?;
        }
        self.indexes.restore(client)?;
        load.build(client, self.shape.table, self.rows, true).map_err(|error| load.server.explained(error))?;
        drop(self.client);
        load.writing.fetch_sub(1, Ordering::Relaxed);
        if self.rows < MANY_ROWS {
            Ok(())
        } else {
            load.add_keys_meanwhile().map_err(|error| load.server.explained(error))
        }
    }
}
