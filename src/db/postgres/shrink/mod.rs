//! Shrinking: one transaction, which gives each table that changes a new file.
//!
//! ```text
//! LOCK ── others read the kept rows into a file ── set keys, triggers and indexes aside ── TRUNCATE ── COPY
//!      ── put them back ── ANALYZE, refresh views, unlink large objects ── COMMIT
//! ```
//!
//! The tables themselves stay, and with them all that hangs on one: grants, policies, views, publications. The
//! server removes the old files as part of the commit.

mod lock;
mod stage;
pub mod traces;
mod validation;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

pub use lock::Lock;

use self::stage::{Stage, Staged};
use self::traces::{LargeObjects, Statistics};
use super::catalog::Catalog;
use super::dialect::PgDialect;
use super::obstacles::{ConstraintNames, Removed};
use super::source::PgSource;
use super::transaction::Transaction;
use super::wire::Client;
use super::{copy, sequences, session};
use crate::db::query::Dialect;
use crate::db::{Blueprint, Destination, InPlace, Loaded, Shape, TableWriter};
use crate::error::{Doing, Result};
use crate::report::{self, Event};
use crate::rows::Encoding;
use crate::schema::{LinkId, TableId};

/// From this many rows, building a table's indexes afresh saves more than its statements cost.
const REBUILD_ROWS: u64 = 2_000;

struct Replacement<'a> {
    source: &'a PgSource,
    blueprint: &'a Blueprint,
    changed: Vec<TableId>,
    dropped: Vec<TableId>,
    stage: Stage,
    unlinked_large_objects: AtomicBool,
    transaction: OnceLock<Transaction>,
}

impl InPlace for PgSource {
    fn name(&self) -> String {
        self.snapshot.identity.database.clone()
    }

    fn validate(&self, blueprint: &Blueprint, changed: &[bool]) -> Result<()> {
        validation::validate_shrink(
            self,
            blueprint,
            &list_marked_tables(changed),
            &list_marked_tables(&blueprint.dropped),
        )
    }

    fn replace<'a>(&'a self, blueprint: &'a Blueprint, changed: &'a [bool]) -> Result<Box<dyn Destination + 'a>> {
        let replacement = Replacement {
            source: self,
            blueprint,
            changed: list_marked_tables(changed),
            dropped: list_marked_tables(&blueprint.dropped),
            stage: Stage::new()?,
            unlinked_large_objects: AtomicBool::new(false),
            transaction: OnceLock::new(),
        };
        Ok(Box::new(replacement))
    }
}

fn list_marked_tables(marks: &[bool]) -> Vec<TableId> {
    (0..marks.len()).filter(|&table| marks[table]).collect()
}

/// The tables' relations, partitions included.
fn list_relations(catalog: &Catalog, tables: &[TableId]) -> Vec<u32> {
    tables.iter().flat_map(|&table| &catalog.members[table]).copied().collect()
}

impl Replacement<'_> {
    fn locked<T>(&self, work: impl FnOnce(&mut Lock) -> T) -> T {
        work(&mut self.source.lock.as_ref().expect("the source was opened to be shrunk").lock())
    }

    fn transaction(&self) -> &Transaction {
        self.transaction.get().expect("`prepare` comes first")
    }

    fn relations(&self, tables: &[TableId]) -> Vec<u32> {
        list_relations(&self.source.catalog, tables)
    }

    /// The tables as LOCK and TRUNCATE take them.
    fn list(&self, tables: &[TableId]) -> String {
        let dialect = PgDialect::new(&self.source.catalog, None);
        tables.iter().map(|&table| dialect.relation(table)).collect::<Vec<_>>().join(", ")
    }

    fn swap(&self, lock: &mut Lock, loaded: &Loaded) -> Result<()> {
        let (catalog, context) = (&self.source.catalog, &self.source.context);
        let affected = [&self.changed[..], &self.dropped].concat();
        lock.tables(&self.list(&affected), "ACCESS EXCLUSIVE").doing(|| "waiting for readers")?;
        let client = &mut lock.client;
        // Errors may quote a row, and a check that is put off would forbid altering its table.
        client.discreet = self.blueprint.masked.iter().any(|columns| !columns.is_empty());
        client.execute(&(session::set_search_path("LOCAL", &catalog.search_path) + "SET CONSTRAINTS ALL IMMEDIATE"))?;
        let event_triggers = Removed::event_triggers(client, context)?;
        let large_objects = LargeObjects::of(client, catalog, affected.iter().copied())?;
        for &table in &self.dropped {
            // An earlier one takes those that inherit from it along.
            let sql = format!("DROP TABLE IF EXISTS {} CASCADE", catalog.root(table).qualified());
            client.execute(&sql).doing(|| format!("dropping {}", catalog.schema.tables[table].name))?;
        }
        let (mut relations, statistics) = (self.relations(&self.changed), Statistics::new(client)?);
        if !self.changed.is_empty() {
            self.rewrite(client, loaded, &statistics)?;
        }
        let masked: Vec<TableId> =
            self.changed.iter().copied().filter(|&table| !self.blueprint.masked[table].is_empty()).collect();
        if !masked.is_empty() {
            sequences::advance_in_place(self.source, client, &self.relations(&masked))?;
        }
        relations.extend(traces::refresh_views(client, &relations, context)?);
        statistics.finish(client, &relations, context)?;
        let remaining = (0..catalog.members.len()).filter(|&table| !self.blueprint.dropped[table]);
        self.unlinked_large_objects.store(large_objects.unlink_unused(client, catalog, remaining)?, Ordering::Relaxed);
        event_triggers.restore(client)
    }

    fn rewrite(&self, client: &mut Client, loaded: &Loaded, statistics: &Statistics) -> Result<()> {
        let changed_where = |test: &dyn Fn(u64) -> bool| {
            self.relations(&Vec::from_iter(self.changed.iter().copied().filter(|&table| test(loaded.rows[table]))))
        };
        let (all, emptied) = (changed_where(&|_| true), changed_where(&|rows| rows == 0));
        let names = ConstraintNames::read(client)?;
        let checks = Removed::broken_checks(client, &all)?;
        let across = Removed::checks_across_tables(client, &all)?;
        let foreign_keys = Removed::foreign_keys(client, &all)?;
        let triggers = Removed::triggers(client, &all)?;
        let indexes = Removed::indexes(client, &changed_where(&|rows| rows == 0 || rows >= REBUILD_ROWS))?;
        client.execute(&format!("TRUNCATE {}", self.list(&self.changed))).doing(|| "emptying the tables")?;
        self.load(client)?;
        statistics.forget(client, &emptied)?;
        Statistics::reset_extended(client, &all)?;
        indexes.restore(client)?;
        // Before the keys, whose checks are planned from them.
        let roots: Vec<u32> = self.changed.iter().map(|&table| self.source.catalog.members[table][0]).collect();
        statistics.gather(client, &roots)?;
        [triggers, foreign_keys, checks, across].into_iter().try_for_each(|removed| removed.restore(client))?;
        names.restore(client)
    }

    fn load(&self, client: &mut Client) -> Result<()> {
        let (tables, mut done, mut bytes) = (self.stage.take_tables(), 0, Vec::new());
        let total = Some(tables.iter().flat_map(|table| &table.pieces).map(|piece| piece.rows).sum());
        client.execute(&session::apply("LOCAL", client.version(), &[session::TEXT_FORMS]))?;
        for Staged { shape, pieces } in &tables {
            let mut loading = || {
                let is_binary = shape.encoding == Encoding::Binary;
                let freeze = self.source.catalog.root(shape.table).kind == 'r';
                client.start_copy(&copy::from_stdin(
                    &copy::target(&self.source.catalog, shape),
                    shape,
                    self.source.snapshot.encoding,
                    freeze,
                ))?;
                client.copy(if is_binary { copy::BINARY_HEADER } else { &[] })?;
                for piece in pieces {
                    self.stage.read(piece, &mut bytes)?;
                    client.copy(&bytes)?;
                    done += piece.rows;
                    self.source.context.emit(Event::Progress { stage: report::Stage::Finish, done, total });
                }
                client.copy(if is_binary { copy::BINARY_TRAILER } else { &[] })?;
                client.end_copy()
            };
            loading().doing(|| format!("rewriting {}", self.blueprint.schema.tables[shape.table].name))?;
        }
        // Materialized views are refreshed as this login would refresh them.
        let defaults = session::TEXT_FORMS.iter().map(|(name, ..)| format!("SET LOCAL {name} TO DEFAULT;"));
        client.execute(&defaults.collect::<String>())
    }
}

impl Destination for Replacement<'_> {
    fn takes_binary(&self, _: TableId) -> bool {
        true
    }

    fn begin(&self) -> Result<()> {
        Ok(())
    }

    fn table(&self, shape: &Shape) -> Result<Box<dyn TableWriter + '_>> {
        Ok(self.stage.writer(shape))
    }

    /// The server checks each key as it is added again, so no orphans are left to report.
    fn finish(&self, loaded: &Loaded) -> Result<Vec<(LinkId, u64)>> {
        self.source.snapshot.end()?;
        self.locked(|lock| self.swap(lock, loaded).map_err(|error| lock.explained(error)))?;
        Ok(Vec::new())
    }

    fn prepare(&self) -> Result<()> {
        let transaction = self.locked(|lock| Transaction::of(&mut lock.client)).doing(|| "committing")?;
        self.transaction.get_or_init(|| transaction);
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        let settings = &self.source.snapshot.settings;
        self.locked(|lock| self.transaction().commit(&mut lock.client, "", settings)).doing(|| "committing")
    }

    fn tidy(&self) {
        let unlinked = self.unlinked_large_objects.load(Ordering::Relaxed);
        self.locked(|lock| traces::clear_catalogs(lock, self.transaction(), unlinked, &self.source.context));
    }
}
