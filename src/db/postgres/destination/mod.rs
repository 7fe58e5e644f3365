//! Writing: bare tables, then each table's rows and indexes side by side, then foreign keys, then the rest.
//!
//! In this order no trigger or rule exists while rows arrive, and nothing needs a superuser. A database that holds
//! some of the objects already is [brought to the same state](occupied) first.

mod batches;
mod indexes;
mod keys;
mod occupied;
mod run;
mod server;
mod writer;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use self::occupied::{Occupied, Survey};
use self::run::{run, run_or_skip};
use self::server::{Server, State};
use self::writer::Writer;
use super::definition::{Definition, Object};
use super::extras::{self, LargeObjects};
use super::source::PgSource;
use super::staging::{self, Staging};
use super::transaction::{self, Transaction};
use super::wire::Client;
use super::{hooks, policies, sequences, session};
use crate::db::pool::{Lease, Pool};
use crate::db::{Blueprint, Destination, Loaded, Shape, TableWriter};
use crate::error::{Doing, Result};
use crate::machine;
use crate::report::MergeCounts;
use crate::schema::{LinkId, TableId};

pub struct PgDestination<'a> {
    source: &'a PgSource,
    blueprint: &'a Blueprint,
    definition: Arc<Definition>,
    // Fields drop in this order: the connections close before the server undoes their work.
    load: OnceLock<Load<'a>>,
    transaction: OnceLock<Transaction>,
    server: Arc<Server<'a>>,
}

/// What `begin` leaves for the rows and for `finish`.
struct Load<'a> {
    source: &'a PgSource,
    blueprint: &'a Blueprint,
    /// What is created.
    definition: Arc<Definition>,
    staging: Staging<'a>,
    occupied: Option<Occupied<'a>>,
    /// By table: its rows and indexes are there.
    built: Mutex<Vec<bool>>,
    /// The tables whose rows were written frozen, so that an index alone can answer a query.
    frozen: Mutex<HashSet<TableId>>,
    large_objects: LargeObjects,
    has_masks: bool,
    /// How many tables are being loaded or indexed.
    writing: AtomicUsize,
    keys: Mutex<keys::Added>,
    /// How many keys are checked at once.
    threads: usize,
    /// How many locks the server's lock table holds.
    lock_slots: usize,
    /// One for each job, and one that helps with a large table.
    pool: Pool<Client>,
    /// The process of the connection that keeps other runs out.
    claimant: i32,
    server: Arc<Server<'a>>,
}

impl<'a> PgDestination<'a> {
    pub fn open(source: &'a PgSource, location: &str, blueprint: &'a Blueprint) -> Result<Self> {
        let server = Arc::new(Server::open(source, location, blueprint)?);
        let definition = Arc::new(Definition::read(source, blueprint, &HashSet::new())?);
        server.look(|client| Survey::take(client, source, blueprint, &definition).map(drop))?;
        Ok(Self { source, blueprint, definition, load: OnceLock::new(), transaction: OnceLock::new(), server })
    }

    fn load(&self) -> &Load<'a> {
        self.load.get().expect("`begin` comes first")
    }

    fn start(&self) -> Result<Load<'a>> {
        let (source, blueprint, sql) = (self.source, self.blueprint, &self.source.context.config.sql);
        let (mut client, mut state) = self.server.begin()?;
        let has_masks = blueprint.masked.iter().any(|columns| !columns.is_empty());
        client.discreet = has_masks;
        // The config's SQL must find the tables under their names, and be undone with the rest.
        let has_hooks = !sql.before.is_empty() || !sql.before_constraints.is_empty();
        let mut occupied = None;
        if has_hooks || Survey::is_needed(source) {
            state.begin(&mut client)?;
            run(&mut client, "", &hooks::statements("before", &sql.before), "")?;
            state = State { is_in_transaction: true, ..State::read(&mut client)? };
            let survey = Survey::take(&mut client, source, blueprint, &self.definition)?;
            occupied = survey.map(|survey| survey.clear(&mut client, &state)).transpose()?;
        }
        let definition = match &occupied {
            Some(occupied) => Arc::new(Definition::read(source, blueprint, &occupied.unneeded()?)?),
            None => self.definition.clone(),
        };
        policies::validate_dropped_tables(source, blueprint, &definition.relations)?;
        let can_commit_steps = state.can_create_schemas && !self.server.is_pooled() && !has_hooks && occupied.is_none();
        let staging = if can_commit_steps && !source.catalog.rows_name_tables {
            Staging::Hidden(&source.catalog)
        } else if can_commit_steps && sql.after.is_empty() && batches::exceeds_lock_table(&definition, state.lock_slots)
        {
            source.context.note(
                "the destination's lock table has no room for this load in one transaction, so its tables are \
                 visible while they are filled; raise max_locks_per_transaction to publish them at once",
            );
            Staging::Visible
        } else {
            Staging::Uncommitted
        };
        let is_hidden = staging.is_hidden();
        let jobs = source.context.jobs();
        let threads = if client.socket.is_crowded(jobs) { machine::cores() } else { jobs };
        let load = Load {
            threads: if is_hidden { threads } else { 1 },
            lock_slots: state.lock_slots,
            source,
            blueprint,
            definition,
            staging,
            occupied,
            built: Mutex::new(blueprint.dropped.clone()),
            frozen: Mutex::default(),
            large_objects: LargeObjects::default(),
            has_masks,
            writing: AtomicUsize::new(0),
            keys: Mutex::default(),
            claimant: client.process,
            pool: Pool::new(vec![client], if is_hidden && jobs > 1 { jobs + 1 } else { 1 }),
            server: self.server.clone(),
        };
        load.create(&state).map(|()| load)
    }
}

impl Load<'_> {
    /// A connection for work on any table.
    fn client(&self) -> Result<Lease<'_, Client>> {
        let mut client = self.pool.get(|| self.server.connect())?;
        client.discreet = self.has_masks;
        Ok(client)
    }

    /// A connection that no table is waiting for.
    fn idle_client(&self) -> Option<Lease<'_, Client>> {
        self.pool.get_if_free(|| self.server.connect())
    }

    /// The tables and views, which must not be seen under their names too soon.
    fn visible_relations(&self) -> Vec<u32> {
        let is_visible = |oid: &u32| matches!(self.source.catalog.relations[oid].kind, 'r' | 'p' | 'f' | 'v');
        self.definition.relations.iter().copied().filter(is_visible).collect()
    }

    /// Lets a table's rows, or a view's, call functions and name objects as they do in the source.
    fn own_search_path(&self) -> String {
        session::set_search_path("LOCAL", &self.source.catalog.search_path)
    }

    /// Creates all that comes before the rows.
    fn create(&self, state: &State) -> Result<()> {
        let mut client = self.client()?;
        let schemas = self.definition.schemas.iter().filter(|(name, _)| !state.schemas.contains(name));
        let objects: Vec<&Object> = schemas.map(|(_, object)| object).chain(&self.definition.before_rows).collect();
        state.begin(&mut client)?;
        if !self.staging.commits_steps() {
            return run_or_skip(&mut client, "", &objects, "", self.source);
        }
        self.create_staged(&mut client, &objects)
    }

    fn finish(&self, loaded: &Loaded) -> Result<Vec<(LinkId, u64)>> {
        let (source, definition) = (self.source, &*self.definition);
        let (catalog, sql) = (&source.catalog, &source.context.config.sql);
        if let Some(occupied) = &self.occupied {
            occupied.renumber_and_merge(&mut *self.client()?, self.blueprint, &loaded.rows)?;
        }
        self.build_the_rest()?;
        run(&mut *self.client()?, "", &hooks::statements("before_constraints", &sql.before_constraints), "")?;
        let broken = self.add_foreign_keys()?;
        let (extension_data, sequences) =
            (extras::extension_data(source, self.blueprint)?, sequences::statements(source, definition)?);

        // The transaction that publishes stays open, on the one connection left, until `commit`.
        let mut client = self.client()?;
        if let Some(mut claimant) = self.pool.drain().into_iter().find(|other| other.process == self.claimant) {
            claimant.discreet = client.discreet;
            *client = claimant;
        }
        let objects: Vec<&Object> = sequences.iter().chain(&definition.after_rows).collect();
        self.begin_publishing(&mut client, &objects)?;
        run_or_skip(&mut client, "", &Vec::from_iter(&extension_data), "", self.source)?;
        let (mut orphans, mut large_objects) = (Vec::new(), self.large_objects.found(source)?);
        let mut views: Vec<_> = definition.materialized.iter().map(|oid| &catalog.relations[oid]).collect();
        if let Some(occupied) = &self.occupied {
            orphans = occupied.restore(&mut client)?;
            occupied.make_room(&mut client, &mut large_objects)?;
            views = occupied.stale_views(&self.definition).chain(views).collect();
        }
        LargeObjects::copy(source, &large_objects, |sql| client.execute(sql).doing(|| "writing large objects"))?;
        for link in broken {
            orphans.push((link, keys::count_orphans(&mut client, catalog, link)?));
        }
        for view in views {
            transaction::refresh(&mut client, &self.own_search_path(), &view.qualified(), &source.context)
                .doing(|| format!("refreshing {}.{}", view.namespace, view.name))?;
        }
        let unmark = if self.staging.commits_steps() { staging::DROP_MARKER } else { "" };
        let unmark = Object::new("the result", format!("{unmark}{}", session::set_search_path("LOCAL", "")));
        run_or_skip(
            &mut client,
            "",
            &[&unmark].into_iter().chain(&definition.last).collect::<Vec<_>>(),
            "",
            self.source,
        )?;
        if let Some(occupied) = &self.occupied {
            occupied.restore_access_control(&mut client)?;
            occupied.event_triggers.restore(&mut client)?;
        }
        run(&mut client, "", &hooks::statements("after", &sql.after), "").map(|()| orphans)
    }
}

impl Destination for PgDestination<'_> {
    fn takes_binary(&self, table: TableId) -> bool {
        // Binary text is taken to be in the session's encoding, which COPY can override only for lines.
        let occupied = self.load.get().and_then(|load| load.occupied.as_ref());
        self.source.snapshot.encoding == "UTF8" && occupied.is_none_or(|occupied| occupied.has_same_types(table))
    }

    fn begin(&self) -> Result<()> {
        let load = self.start().map_err(|error| self.server.explained(error))?;
        self.load.get_or_init(|| load);
        Ok(())
    }

    fn table(&self, shape: &Shape) -> Result<Box<dyn TableWriter + '_>> {
        Ok(Box::new(Writer::start(self.load(), shape)?))
    }

    fn finish(&self, loaded: &Loaded) -> Result<Vec<(LinkId, u64)>> {
        self.load().finish(loaded).map_err(|error| self.server.explained(error))
    }

    fn get_merge_counts(&self) -> Option<HashMap<TableId, MergeCounts>> {
        Some(self.load().occupied.as_ref().map(|occupied| occupied.merge_counts.lock().clone()).unwrap_or_default())
    }

    fn prepare(&self) -> Result<()> {
        let transaction = Transaction::of(&mut *self.load().client()?).doing(|| "committing the destination")?;
        self.transaction.get_or_init(|| transaction);
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        let (mut client, transaction) = (self.load().client()?, self.transaction.get().expect("`prepare` comes first"));
        let committed = transaction.commit(&mut client, "SET LOCAL synchronous_commit = on;", &self.server.settings);
        committed.doing(|| "committing the destination").map(|()| self.server.keep())
    }

    fn tidy(&self) {
        let load = self.load();
        if !load.occupied.as_ref().is_some_and(|occupied| occupied.has_retired_objects) {
            return;
        }
        if let Err(error) = load.client().and_then(|mut client| staging::clean_up(&mut client)) {
            let cause = error.message();
            self.source.context.note(format!("the next run will drop the old tables, in offcut_retired_*: {cause}"));
        }
    }

    fn run_post_commit_hooks(&self) -> Result<()> {
        let hooks = &self.source.context.config.sql.after;
        if hooks::after_commit(hooks).next().is_none() {
            return Ok(());
        }
        hooks::run_after_commit(&mut *self.load().client()?, hooks)
    }
}
