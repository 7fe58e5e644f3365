//! Fills the staged tables, for a destination or for a shrink.

use std::sync::Arc;

use parking_lot::Mutex;

use super::connect::Server;
use super::definition::alter;
use super::insert::Insert;
use super::loader::{Label, Load, Loader};
use super::staging;
use super::survey::{Named, Survey, Target};
use super::time_zones::TimeZonePlans;
use super::wire::Connection;
use crate::db::pool::Pool;
use crate::db::{Blueprint, Shape, TableWriter};
use crate::error::Result;
use crate::parallel;
use crate::schema::TableId;

/// From this many rows, it is faster to build indexes afterwards.
const MANY_ROWS: u64 = 3_000;
/// How many times as long text takes to sort under a collation.
const COLLATED_SORT: u64 = 3;

pub struct Builder<'a> {
    server: Arc<Server>,
    blueprint: &'a Blueprint,
    pub time_zones: &'a TimeZonePlans,
    pool: Arc<Pool<Connection>>,
    loader: Loader,
    /// By table.
    started: Mutex<Vec<bool>>,
}

impl<'a> Builder<'a> {
    pub fn new(server: Arc<Server>, blueprint: &'a Blueprint, time_zones: &'a TimeZonePlans) -> Self {
        let pool = Arc::new(Pool::new(Vec::new(), server.context.jobs()));
        let started = Mutex::new(vec![false; blueprint.dropped.len()]);
        Self { loader: Loader::start(server.clone(), pool.clone()), server, blueprint, time_zones, pool, started }
    }

    pub fn label(&self, id: TableId, target: &Target) -> Label {
        let (table, definition) = (&self.blueprint.schema.tables[id], &target.design.definition);
        let keys =
            definition.indexes.iter().map(|index| &index.name).chain(definition.checks.iter().map(|check| &check.name));
        let words = table.columns.iter().map(|column| &column.name).chain(keys).cloned();
        let safe_words = (!self.blueprint.masked[id].is_empty()).then(|| words.collect());
        Label { name: table.name.clone(), staged: staging::staged(&target.design.name), safe_words }
    }

    pub fn table(&self, survey: &Survey, shape: &Shape) -> Box<dyn TableWriter + '_> {
        self.start(survey, shape.table, &shape.columns, shape.expected_rows)
    }

    fn start(&self, survey: &Survey, id: TableId, columns: &[usize], rows: u64) -> Box<dyn TableWriter + '_> {
        self.started.lock()[id] = true;
        let target = survey.targets[id].as_ref().expect("only a table that is written gets rows");
        let (definition, table) = (&target.design.definition, target.staged());
        let (source, is_large) = (&self.blueprint.schema.tables[id], rows >= MANY_ROWS);
        let bare = is_large && definition.can_defer_indexes();
        let indexes = alter(&table, definition.deferred_indexes()).filter(|_| bare);
        // The server would get round to it only after a while. It does analyse an index that is added.
        let analyze = (!columns.is_empty()).then(|| format!("ANALYZE TABLE {table}"));
        // Entries that are alike are told apart by the primary key.
        let is_collated = |index: &[usize]| {
            [index, &source.primary_key]
                .iter()
                .filter_map(|key| key.first())
                .any(|&first| source.columns[first].loose_equality)
        };
        let sorted = source.indexes.iter().filter(|index| bare && **index != source.primary_key);
        self.loader.table(Load {
            urgency: sorted.map(|index| if is_collated(index) { COLLATED_SORT * rows } else { rows }).sum(),
            label: self.label(id, target),
            create: definition.create(&table, bare, |name| survey.staged_name(target, Named::Check, name)),
            insert: Insert::new(&table, columns.iter().map(|&column| &source.columns[column]))
                .with_time_zone(self.time_zones.get(&id)),
            afterwards: analyze.into_iter().chain(indexes).collect(),
        })
    }

    /// Creates the tables that got no rows, and waits for all.
    pub fn finish(&self, survey: &Survey) -> Result<()> {
        let started = self.started.lock().clone();
        for table in (0..started.len()).filter(|&table| !started[table] && survey.targets[table].is_some()) {
            self.start(survey, table, &[], 0).finish()?;
        }
        self.loader.finish()
    }

    /// Works on the items side by side, each with a connection.
    pub fn each<T: Sync>(&self, items: &[T], work: impl Fn(&T, &mut Connection) -> Result<()> + Sync) -> Result<()> {
        let connection = || self.pool.get(|| self.server.connect_to_write());
        parallel::for_each(items, self.server.context.jobs(), |item| work(item, &mut *connection()?))
    }

    /// Stops loading, and closes the connections.
    pub fn close(&self) {
        self.loader.abandon();
        self.pool.drain();
    }
}
