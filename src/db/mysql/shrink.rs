//! Shrinking in place: the kept rows go to staged tables, which are [swapped](super::swap) in.
//!
//! LOCK TABLES cannot keep writers out for that long. A READ lock cannot be raised for the swap without letting the
//! waiting writers through, and under a WRITE lock no query can read a table twice or by an alias. So each table
//! gets [fences](super::staging::fences), which stop refusing as soon as this session is gone.

use std::sync::Arc;

use parking_lot::Mutex;

use super::builder::Builder;
use super::catalog::Catalog;
use super::connect::Server;
use super::definition::alter;
use super::isolation::may_shrink_database;
use super::objects::Object;
use super::source::MySql;
use super::staging::replication::validate_single_writer;
use super::steps::{self, step};
use super::survey::{Named, Survey, Target};
use super::swap::Swap;
use super::text::{qualified, quote};
use super::views::views_lost;
use super::wire::Connection;
use super::{keys, staging};
use crate::db::existing::Counterpart;
use crate::db::shrink::lock_timed_out;
use crate::db::{Blueprint, Destination, InPlace, Loaded, Shape, TableWriter};
use crate::error::{Doing, Error, Result};
use crate::schema::{LinkId, Table, TableId};

/// How many are fenced between two looks for a cancel.
const TABLES_AT_ONCE: usize = 4;

/// Keeps writers out of a source until it is dropped.
pub struct Guard {
    server: Arc<Server>,
    /// Those that the user named. The source's other databases are only read.
    databases: Vec<String>,
    /// Holds the claim that the fences ask for. It is gone once they are.
    control: Mutex<Option<Connection>>,
}

impl Guard {
    pub fn take(server: &Arc<Server>, catalog: &Catalog) -> Result<Self> {
        let mut control = server.connect_to_write()?;
        control.execute(format!("SET lock_wait_timeout = {}", server.context.lock_timeout().as_secs().max(1)))?;
        validate_single_writer(&mut control, catalog, "a shrink")?;
        let databases: Vec<String> =
            catalog.databases.iter().filter(|database| may_shrink_database(server, database)).cloned().collect();
        staging::claim(server, &mut control, &databases)?;
        let guard = Self { server: server.clone(), databases, control: Mutex::new(Some(control)) };
        guard.in_control(|control| {
            guard.databases.iter().try_for_each(|database| staging::sweep(control, database))?;
            let fence = |table: &Table| {
                step(
                    format!("locking writers out of {}", table.name),
                    staging::fences(server, &table.namespace, &table.bare_name),
                )
            };
            let tables = catalog.schema.tables.iter().filter(|table| guard.databases.contains(&table.namespace));
            let fences: Vec<_> = tables.map(fence).collect();
            fences.chunks(TABLES_AT_ONCE).try_for_each(|steps| server.gently(|| steps::run(server, control, steps)))
        })?;
        Ok(guard)
    }

    fn in_control<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        self.control.lock().as_mut().ok_or_else(Error::cancelled).and_then(work).map_err(|error| match error.code() {
            Some("1205") => lock_timed_out(self.server.context.lock_timeout()),
            _ => error,
        })
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if self.control.get_mut().take().is_some() {
            staging::clean_up(&self.server, &self.databases, |_| Ok(()));
        }
    }
}

/// Fails unless the user named the database of `table`, which the shrink would change.
fn validate_database_is_named(server: &Server, table: &Table) -> Result<()> {
    let database = &table.namespace;
    if may_shrink_database(server, database) {
        return Ok(());
    }
    let message = format!("the shrink would change {}, in the database {database}, which was not named", table.name);
    Err(Error::usage(message).with_hint(format!(
        "nothing was changed; add ?databases={database} to the URL to shrink it too, or leave it as it is: list \
         '{database}.*' under `whole`, and mask none of its columns"
    )))
}

impl InPlace for MySql {
    fn name(&self) -> String {
        self.catalog.databases[0].clone()
    }

    fn validate(&self, blueprint: &Blueprint, changed: &[bool]) -> Result<()> {
        validate_single_writer(&mut *self.reader()?, &self.catalog, "a shrink")?;
        let tables = self.catalog.schema.tables.iter().enumerate();
        let mut changed_tables = tables.filter(|(id, _)| changed[*id] || blueprint.dropped[*id]);
        changed_tables.try_for_each(|(_, table)| validate_database_is_named(&self.server, table))
    }

    fn replace<'a>(&'a self, blueprint: &'a Blueprint, changed: &'a [bool]) -> Result<Box<dyn Destination + 'a>> {
        let guard = self.guard.as_ref().expect("the source is open for a shrink");
        let mut survey =
            guard.in_control(|control| Survey::read(&self.server, control, self.catalog.databases.clone()))?;
        let mut dropped = vec![false; survey.theirs.schema.tables.len()];
        let mut ids = Vec::new();
        for (id, table) in self.catalog.schema.tables.iter().enumerate() {
            let now = survey.theirs.table_named(&table.namespace, &table.bare_name);
            let Some(now) = now.filter(|&now| survey.theirs.schema.tables[now].columns == table.columns) else {
                return Err(Error::failed(format!("{} was altered during the shrink", table.name))
                    .with_hint("nothing was changed"));
            };
            dropped[now] = blueprint.dropped[id];
            ids.push(now);
        }
        for (&table, &changes) in ids.iter().zip(changed) {
            let mut design = changes.then(|| survey.own_design(table, true)).transpose()?;
            let is_dropped = |key: &_| survey.theirs.parent_of(key).is_some_and(|parent| dropped[parent]);
            design.iter_mut().for_each(|design| design.definition.foreign_keys.retain(|key| !is_dropped(key)));
            let old = Some(Counterpart { table, columns: Vec::new(), key: Vec::new(), content: Vec::new() });
            survey.add(design.map(|design| Target { design, old }));
        }
        // A table that stays loses its keys into the dropped tables.
        for (table, definition) in survey.theirs.schema.tables.iter().zip(&survey.theirs.definitions) {
            if definition
                .foreign_keys
                .iter()
                .any(|key| survey.theirs.parent_of(key).is_some_and(|parent| dropped[parent]))
            {
                validate_database_is_named(&self.server, table)?;
            }
        }
        survey.dropped = (0..dropped.len()).filter(|&table| dropped[table]).collect();
        let builder = Builder::new(self.server.clone(), blueprint, &self.time_zones);
        Ok(Box::new(Rewrite { source: self, guard, blueprint, builder, survey: survey.into(), dropped }))
    }
}

struct Rewrite<'a> {
    source: &'a MySql,
    guard: &'a Guard,
    blueprint: &'a Blueprint,
    builder: Builder<'a>,
    survey: parking_lot::RwLock<Survey>,
    /// By table of the survey.
    dropped: Vec<bool>,
}

impl Rewrite<'_> {
    fn swap<'s>(&'s self, survey: &'s Survey) -> Swap<'s> {
        Swap { server: &self.source.server, survey, keeps_rows: false, keeps_schema: true }
    }

    /// Statements that drop the views of the dropped tables, and the keys into them from tables that stay.
    fn dependants(&self, survey: &Survey) -> Vec<String> {
        let theirs = &survey.theirs;
        let views = views_lost(&survey.their_objects, theirs, &self.dropped).into_iter();
        let mut statements: Vec<String> =
            views.filter(|view| self.guard.databases.contains(&view.database)).map(Object::drop).collect();
        for (id, table) in theirs
            .schema
            .tables
            .iter()
            .enumerate()
            .filter(|(id, _)| !self.dropped[*id] && survey.successor(*id).is_none())
        {
            let keys = theirs.definitions[id].foreign_keys.iter();
            let keys = keys.filter(|key| theirs.parent_of(key).is_some_and(|parent| self.dropped[parent]));
            let clauses = keys.map(|key| format!("DROP FOREIGN KEY {}", quote(&key.name)));
            statements.extend(alter(&qualified(&table.namespace, &table.bare_name), clauses));
        }
        statements
    }
}

impl Destination for Rewrite<'_> {
    fn takes_binary(&self, _: TableId) -> bool {
        true
    }

    fn begin(&self) -> Result<()> {
        Ok(())
    }

    fn table(&self, shape: &Shape) -> Result<Box<dyn TableWriter + '_>> {
        Ok(self.builder.table(&self.survey.read(), shape))
    }

    fn finish(&self, loaded: &Loaded) -> Result<Vec<(LinkId, u64)>> {
        let server = &self.source.server;
        self.builder.finish(&self.survey.read())?;
        self.guard.in_control(|control| Swap::probe(server, control, &mut self.survey.write(), true))?;
        let survey = self.survey.read();
        let checks = keys::checks(&survey, &self.blueprint.schema, loaded, true);
        self.builder.each(&checks, |check, connection| check.run(connection).map(drop))?;
        // An open transaction holds up any change to the tables that it has read.
        self.source.end_snapshot().doing(|| "ending the snapshot")?;
        let swap = self.swap(&survey);
        self.guard.in_control(|control| {
            steps::run(server, control, &swap.add_keys(true))?;
            steps::run_apart(control, &swap.add_triggers(true))?;
            // Until the commit has brought back the keys of the tables that stay, a write could break one.
            let fence = |target: &Target| {
                staging::fences(server, &target.design.database, &staging::staged(&target.design.name))
            };
            steps::run(server, control, &[step("locking writers out", survey.each_target().flat_map(fence))])
        })?;
        Ok(Vec::new())
    }

    fn prepare(&self) -> Result<()> {
        self.guard.in_control(|control| {
            // A node may have joined since the start.
            validate_single_writer(control, &self.source.catalog, "a shrink")?;
            self.swap(&self.survey.read()).prepare(control)
        })
    }

    fn commit(&self) -> Result<()> {
        let survey = self.survey.read();
        let swap = self.swap(&survey);
        let mut steps = swap.rename();
        steps.extend([swap.drop_old(), step("dropping what needs the dropped tables", self.dependants(&survey))]);
        steps.extend(swap.untwin(&[Named::Key, Named::Check, Named::Trigger], self.builder.time_zones));
        let tables = self.source.catalog.schema.tables.iter().zip(&survey.targets);
        let tables = tables.filter(|(table, _)| self.guard.databases.contains(&table.namespace));
        let fences = tables.flat_map(|(table, target)| {
            let name = if target.is_some() { staging::staged(&table.bare_name) } else { table.bare_name.clone() };
            staging::unfence(&table.namespace, &name)
        });
        steps.push(step("letting writers in", fences));
        self.guard.in_control(|control| swap.commit(control, &steps, &self.guard.databases))?;
        self.guard.control.lock().take();
        Ok(())
    }
}

impl Drop for Rewrite<'_> {
    fn drop(&mut self) {
        self.builder.close();
    }
}
