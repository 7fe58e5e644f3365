//! Writing: tables are built under other names, and [swapped](super::swap) in at the commit.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::builder::Builder;
use super::catalog::SYSTEM_DATABASES;
use super::connect::Server;
use super::design::Design;
use super::identity::{self, Identity};
use super::isolation::may_copy_database;
use super::objects::Object;
use super::source::MySql;
use super::staging::replication::validate_single_writer;
use super::steps::{self, Step, step};
use super::survey::{Named, Survey};
use super::swap::Swap;
use super::text::{qualified, quote};
use super::wire::Connection;
use super::{keys, merge, staging};
use crate::config::IfExists;
use crate::db::proof::Proof;
use crate::db::{Blueprint, Destination, Loaded, Risk, Shape, TableWriter};
use crate::error::{Doing, Error, Result};
use crate::report::MergeCounts;
use crate::schema::{LinkId, TableId};

pub struct MySqlDestination<'a> {
    server: Arc<Server>,
    blueprint: &'a Blueprint,
    design: Design,
    /// Holds the claim on the databases, and commits.
    control: Mutex<Option<Connection>>,
    builder: Builder<'a>,
    proof: Proof<'a>,
    survey: RwLock<Survey>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Whether there may be something to clean up.
    unfinished: bool,

    new_databases: Vec<String>,
    /// Statements that drop the sequences that were created.
    new_sequences: Vec<String>,
    /// The checks of keys that must wait for a hook.
    late_checks: Vec<Step>,
    merge_counts: HashMap<TableId, MergeCounts>,
}

impl<'a> MySqlDestination<'a> {
    pub fn open(source: &'a MySql, location: &str, blueprint: &'a Blueprint) -> Result<Self> {
        let context = &source.server.context;
        let (server, mut control) = Server::reach(location, context.config.to_ssh.as_deref(), context.clone())?;
        control.execute(server.writing_settings())?;
        let names = database_names(source, &server)?;
        let mut design = Design::build(&source.catalog, &source.furniture, &names, blueprint, context)?;
        for index in find_unnamed_databases(source, &server, blueprint)? {
            design.remove_database(&names[index]);
        }
        let names: Vec<String> = design.databases.iter().map(|(name, _)| name.clone()).collect();
        refuse_the_source(source, &server, &mut control, &names)?;
        let source_databases = &source.catalog.databases;
        if design.refers_to_source(source_databases) && can_reach_source(source, &server, &mut control)? {
            design.omit_source_references(source_databases, context);
        }
        design.note_external_references(source_databases, context);
        staging::claim(&server, &mut control, &names)?;
        let survey = RwLock::new(Survey::take(&server, &mut control, &design, blueprint)?);
        let (builder, control) =
            (Builder::new(server.clone(), blueprint, &source.time_zones), Mutex::new(Some(control)));
        Ok(Self {
            server,
            blueprint,
            design,
            control,
            builder,
            proof: keys::proof(&blueprint.schema),
            survey,
            state: Mutex::default(),
        })
    }

    fn mode(&self) -> IfExists {
        self.server.context.config.if_exists
    }

    fn keeps_schema(&self) -> bool {
        matches!(self.mode(), IfExists::Truncate | IfExists::Merge)
    }

    fn databases(&self) -> Vec<String> {
        self.design.databases.iter().map(|(name, _)| name.clone()).collect()
    }

    fn in_control<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let outcome = self.control.lock().as_mut().ok_or_else(Error::cancelled).and_then(work);
        outcome.doing(|| self.doing())
    }

    fn doing(&self) -> String {
        format!("writing to {}/{}", self.server.settings.address, self.design.databases[0].0)
    }

    fn hook(&self, name: &str, statements: &[String]) -> Vec<Step> {
        steps::hook(&self.server, &self.design.databases[0].0, name, statements)
    }

    fn swap<'s>(&'s self, survey: &'s Survey) -> Swap<'s> {
        let keeps_rows = self.mode() == IfExists::Merge && survey.each_target().any(|target| target.old.is_some());
        Swap { server: &self.server, survey, keeps_rows, keeps_schema: self.keeps_schema() }
    }
}

/// By database of the source: the name of its copy.
fn database_names(source: &MySql, server: &Server) -> Result<Vec<String>> {
    let (settings, ours) = (&server.settings, &source.catalog.databases);
    let mut names = source.copy_names();
    for (name, copy) in &settings.databases {
        let unknown = || {
            Error::usage(format!("the destination's URL renames {name}, which is not one of the source's databases"))
        };
        names[ours
            .iter()
            .position(|own| own == name)
            .ok_or_else(|| unknown().suggesting(name, ours.iter().map(String::as_str)))?] = copy.clone();
    }
    if !settings.database.is_empty() {
        names[0] = settings.database.clone();
    } else if names.len() == 1 && settings.databases.is_empty() {
        return Err(
            Error::usage("the destination's URL names no database").with_hint("write mysql://user@host/DATABASE")
        );
    }
    match names.iter().find(|name| SYSTEM_DATABASES.contains(&name.to_lowercase().as_str())) {
        Some(name) => Err(Error::usage(format!("{name} is the server's own database, and cannot be a destination"))),
        None => Ok(names.iter().map(|name| server.fold(name)).collect()),
    }
}

/// The indexes of the source's databases that the user did not name. Fails unless all of their tables are dropped.
fn find_unnamed_databases(source: &MySql, server: &Server, blueprint: &Blueprint) -> Result<Vec<usize>> {
    let mut unnamed = Vec::new();
    for (index, database) in source.catalog.databases.iter().enumerate().skip(1) {
        if may_copy_database(&source.server, server, database) {
            continue;
        }
        let mut tables = blueprint.schema.tables.iter().zip(&blueprint.dropped);
        if let Some((table, _)) = tables.find(|(table, is_dropped)| table.namespace == *database && !**is_dropped) {
            let message =
                format!("the run would write {}, in the database {database}, which was not named", table.name);
            return Err(Error::usage(message).with_hint(format!(
                "name its copy in the destination's URL: ?databases={database}:COPY, or ?databases={database} for \
                 the same name; or leave it out with --drop '{database}.*'"
            )));
        }
        unnamed.push(index);
    }
    Ok(unnamed)
}

/// Whether a write to a source database's name on `server` may reach the source.
fn can_reach_source(source: &MySql, server: &Server, connection: &mut Connection) -> Result<bool> {
    if identity::is_marked(connection, &source.mark)? {
        return Ok(true);
    }
    let source_identity = Identity::ask(&source.server, &mut *source.reader()?)?;
    let identity = Identity::ask(server, connection)?;
    Ok(identity.kinship(&source_identity).is_some() || source_identity.may_follow(&identity))
}

fn refuse_the_source(source: &MySql, server: &Server, connection: &mut Connection, names: &[String]) -> Result<()> {
    let is_ours = |name: &&String| source.catalog.databases.iter().any(|own| server.fold(own) == **name);
    let Some(name) = names.iter().find(is_ours) else { return Ok(()) };
    let what = if identity::is_marked(connection, &source.mark)? {
        Some("the source")
    } else {
        let mut reader = source.reader()?;
        let (theirs, ours) = (Identity::ask(server, connection)?, Identity::ask(&source.server, &mut reader)?);
        let kinship = theirs.kinship(&ours);
        // A primary holds all that its replica does, and an earlier subset far less.
        if kinship.is_none()
            && ours.may_follow(&theirs)
            && 2 * identity::size(connection, name)? > identity::size(&mut reader, name)?
        {
            return Err(Error::usage(format!("the destination {name} may be the source's primary")).with_hint(
                "grant the source's login REPLICATION CLIENT, so that it can tell, or choose a database of another name",
            ));
        }
        kinship
    };
    let hint = if *name == names[0] {
        "choose another database".into()
    } else {
        format!("name its copy in the destination's URL: ?databases={name}:COPY")
    };
    what.map_or(Ok(()), |what| Err(Error::usage(format!("the destination {name} is {what}")).with_hint(hint)))
}

impl Destination for MySqlDestination<'_> {
    fn takes_binary(&self, _: TableId) -> bool {
        true
    }

    fn begin(&self) -> Result<()> {
        self.in_control(|control| {
            let (mut state, present) = (self.state.lock(), control.rows("SHOW DATABASES")?.concat());
            state.unfinished = true;
            for (name, collation) in &self.design.databases {
                if present.iter().any(|other| self.server.fold(other) == *name) {
                    staging::sweep(control, name)?;
                } else {
                    control
                        .execute(format!("CREATE DATABASE {} COLLATE {collation}", quote(name)))
                        .doing(|| "creating it")?;
                    state.new_databases.push(name.clone());
                }
            }
            let before = self.hook("before", &self.server.context.config.sql.before);
            steps::run(&self.server, control, &before)?;
            let mut survey = self.survey.write();
            // The hook may have changed the destination, as may anyone while the rows were chosen.
            if !before.is_empty() || !survey.theirs.schema.tables.is_empty() {
                *survey = Survey::take(&self.server, control, &self.design, self.blueprint)?;
            }
            // A table's default may need its sequence.
            for sequence in
                survey.sequences.iter().filter(|ours| survey.namesake(&ours.kind, &ours.database, &ours.name).is_none())
            {
                steps::run(
                    &self.server,
                    control,
                    &[step(format!("creating {}", sequence.label()), steps::create(sequence))],
                )?;
                state.new_sequences.push(sequence.drop());
            }
            Ok(())
        })
    }

    fn table(&self, shape: &Shape) -> Result<Box<dyn TableWriter + '_>> {
        let survey = self.survey.read();
        let is_new = survey.targets[shape.table].as_ref().is_some_and(|target| target.old.is_none());
        Ok(self.proof.watch(shape, is_new || self.mode() == IfExists::Replace, self.builder.table(&survey, shape)))
    }

    fn finish(&self, loaded: &Loaded) -> Result<Vec<(LinkId, u64)>> {
        let server = &self.server;
        self.builder.finish(&self.survey.read()).doing(|| self.doing())?;
        self.in_control(|control| {
            if self.mode() == IfExists::Replace {
                self.survey.write().keep_access_control(server, control)?;
            }
            Swap::probe(server, control, &mut self.survey.write(), self.keeps_schema())?;
            let survey = self.survey.read();
            let (swap, waits) = (self.swap(&survey), !server.context.config.sql.before_constraints.is_empty());
            let mut checks = keys::checks(&survey, &self.blueprint.schema, loaded, swap.keeps_rows);
            checks.retain(|check| waits || swap.keeps_rows || !check.link.is_some_and(|link| self.proof.holds(link)));
            let found = Mutex::new(Vec::new());
            let check = |check: &keys::KeyCheck<'_>, connection: &mut Connection| {
                if waits {
                    let (sql, error) = check.assertion(check.old_orphans(connection)?);
                    self.state.lock().late_checks.push(step("checking keys", [sql]).meaning(error));
                } else {
                    let orphans = check.run(connection)?;
                    found.lock().extend(check.link.filter(|_| orphans > 0).map(|link| (link, orphans)));
                }
                Ok(())
            };
            if !swap.keeps_rows {
                self.builder.each(&checks, check)?;
            }
            steps::run(server, control, &if waits { Vec::new() } else { swap.add_keys(true) })?;
            if swap.keeps_rows {
                let aliases =
                    survey.each_target().map(|target| format!("{} AS {}", target.staged(), merge::alias(target)));
                let lock = swap.lock(checks.iter().flat_map(keys::KeyCheck::locks).chain(aliases));
                steps::run(server, control, &[lock])?;
                let on_conflict = server.context.config.on_conflict;
                let merge_counts =
                    merge::merge_tables(control, &self.builder, &survey, self.blueprint, &loaded.rows, on_conflict)?;
                self.state.lock().merge_counts = merge_counts;
                checks.iter().try_for_each(|one| check(one, control))?;
            }
            steps::run_apart(control, &if waits { Vec::new() } else { swap.add_triggers(true) })?;
            Ok(found.into_inner())
        })
    }

    fn get_merge_counts(&self) -> Option<HashMap<TableId, MergeCounts>> {
        Some(self.state.lock().merge_counts.clone())
    }

    fn prepare(&self) -> Result<()> {
        let survey = self.survey.read();
        self.in_control(|control| {
            // The connection may have been lost while another destination was finishing.
            control.execute("DO 0")?;
            if self.swap(&survey).keeps_rows {
                validate_single_writer(control, &survey.theirs, "a merge")?;
            }
            self.swap(&survey).prepare(control)
        })
    }

    fn risk(&self) -> Risk {
        Risk::Statements
    }

    fn commit(&self) -> Result<()> {
        let (survey, hooks) = (self.survey.read(), &self.server.context.config.sql);
        let swap = self.swap(&survey);
        let mut steps = swap.rename();
        steps.extend(swap.objects(&self.design.grants));
        // Hooks see the keys and the triggers under their own names, or not yet at all.
        let has_hooks = !(hooks.before_constraints.is_empty() && hooks.after.is_empty());
        steps.extend(has_hooks.then(|| swap.strip()));
        if !hooks.before_constraints.is_empty() {
            steps.extend(self.hook("before_constraints", &hooks.before_constraints));
            steps.append(&mut self.state.lock().late_checks);
            steps.extend(swap.add_keys(false).into_iter().chain(swap.add_triggers(false)));
        } else if has_hooks {
            steps.extend(swap.untwin(&[Named::Key, Named::Trigger], self.builder.time_zones));
        }
        for sequence in &survey.sequences {
            let raise = format!("DO SETVAL({}, {}, 0)", qualified(&sequence.database, &sequence.name), sequence.next);
            steps.push(step(format!("setting {}", sequence.label()), [raise]));
        }
        steps.extend(self.hook("after", &hooks.after));
        steps.push(swap.drop_old());
        steps.push(step("dropping what would act on the source", survey.obsolete_objects.iter().map(Object::drop)));
        let twinned = if has_hooks { &[Named::Check][..] } else { &[Named::Key, Named::Check, Named::Trigger] };
        steps.extend(swap.untwin(twinned, self.builder.time_zones));
        self.in_control(|control| swap.commit(control, &steps, &self.databases()))?;
        self.state.lock().unfinished = false;
        Ok(())
    }
}

impl Drop for MySqlDestination<'_> {
    fn drop(&mut self) {
        self.builder.close();
        self.control.get_mut().take();
        let state = self.state.lock();
        if !state.unfinished {
            return;
        }
        staging::clean_up(&self.server, &self.databases(), |connection| {
            state.new_sequences.iter().try_for_each(|sql| connection.execute(sql))?;
            for database in &state.new_databases {
                if staging::relations(connection, database)?.is_empty() {
                    connection.execute(format!("DROP DATABASE {}", quote(database)))?;
                }
            }
            Ok(())
        });
    }
}
