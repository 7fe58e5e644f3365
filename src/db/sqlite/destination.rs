//! Writing: a new file under a temporary name, or one transaction on a database that exists.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;

use super::catalog::{Catalog, Object, Role, same_name};
use super::codec::Affinity;
use super::ddl::Statement;
use super::definition::{Definition, Phase, dependants};
use super::dialect::{literal, quote};
use super::insert::Insert;
use super::merge::Merge;
use super::writer::Writer;
use super::{checks, connect, estimate, location, merge};
use crate::config::IfExists;
use crate::context::Context;
use crate::db::existing::{self, Counterpart, Existing, Rules};
use crate::db::proof::Proof;
use crate::db::{Blueprint, Destination, Loaded, Risk, Shape, TableWriter};
use crate::disk;
use crate::error::{Doing, Error, Result};
use crate::report::MergeCounts;
use crate::rows::Batch;
use crate::schema::{LinkId, TableId};

/// From this many rows, the indexes of a table that has fewer are better built anew.
const MANY_ROWS: u64 = 20_000;

pub struct SqliteDestination<'a> {
    path: PathBuf,
    ours: &'a Catalog,
    definition: Definition,
    blueprint: &'a Blueprint,
    context: &'a Context,
    proof: Proof<'a>,
    /// Whether statistics are gathered, which adds their tables to the schema.
    pub analyzes: bool,
    merge_counts: Mutex<HashMap<TableId, MergeCounts>>,
    // Fields drop in this order: the connection closes, and so rolls back, before its file is deleted.
    load: RwLock<Option<Load>>,
    /// The connection, while the writer does not have it.
    connection: Mutex<Option<Connection>>,
    /// The file, if it is new.
    partial: Mutex<Option<NamedTempFile>>,
}

/// What `begin` leaves for the rows and for `finish`.
struct Load {
    writer: Writer,
    survey: Survey,
    /// The objects that are still to be created.
    pending: Mutex<Vec<Object>>,
    /// By link's signature: the orphans in rows that stay.
    old_orphans: HashMap<String, u64>,
    /// For `if_exists: merge`.
    merge: Option<Merge>,
}

/// What the destination held.
struct Survey {
    theirs: Catalog,
    existing: Existing,
}

impl<'a> SqliteDestination<'a> {
    /// Opens nothing yet.
    pub fn new(
        path: PathBuf,
        ours: &'a Catalog,
        definition: Definition,
        blueprint: &'a Blueprint,
        context: &'a Context,
    ) -> Self {
        let (load, connection, partial) = Default::default();
        Self {
            path,
            ours,
            definition,
            blueprint,
            context,
            proof: checks::proof(&blueprint.schema),
            analyzes: true,
            merge_counts: Mutex::default(),
            load,
            connection,
            partial,
        }
    }

    /// Writes through a connection to an empty database that already has the source's format.
    pub fn scratch(self, connection: Connection) -> Self {
        Self { connection: Mutex::new(Some(connection)), ..self }
    }

    /// The connection after `finish`, with its transaction still open.
    pub fn finished(&self) -> Connection {
        self.connection.lock().take().expect("`finish` comes first")
    }

    pub fn open(
        path: PathBuf,
        ours: &'a Catalog,
        definition: Definition,
        blueprint: &'a Blueprint,
        context: &'a Context,
    ) -> Result<Self> {
        let destination = Self::new(path, ours, definition, blueprint, context);
        if destination.path.exists() {
            if !destination.path.is_file() {
                return Err(Error::usage(format!("the destination {} is not a file", destination.path.display())));
            }
            let opening = || {
                // SQLite checks the header of any other file, but takes this for an empty one.
                if destination.path.metadata()?.len() == 1 {
                    return Err(Error::failed("file is not a database"));
                }
                let connection = connect::open(&destination.path, OpenFlags::SQLITE_OPEN_READ_WRITE, &context.cancel)?;
                destination.survey(&connection).map(|_| connection)
            };
            *destination.connection.lock() = Some(opening().doing(|| destination.doing())?);
        }
        Ok(destination)
    }

    fn doing(&self) -> String {
        format!("writing to {}", self.path.display())
    }

    /// Commits, and closes the connection.
    fn close(&self) -> Result<()> {
        let connection = self.finished();
        connection.execute_batch("COMMIT")?;
        Ok(connection.close().map_err(|(_, error)| error)?)
    }

    fn mode(&self) -> IfExists {
        self.context.config.if_exists
    }

    /// Reads what the destination holds, and refuses it if it is not fit to load.
    fn survey(&self, connection: &Connection) -> Result<Survey> {
        let mut theirs = Catalog::read(connection)?;
        if self.mode() == IfExists::Merge {
            estimate::fill(connection, &mut theirs, false)?;
        }
        let rules = Rules {
            same_table: same_name,
            same_column: same_name,
            holds: &|our, their| Affinity::of(their).keeps(Affinity::of(our)),
            has_default: &|table, column| theirs.layouts[table].has_default[column],
        };
        let existing = Existing::compare(self.blueprint, &theirs.schema, &self.context.config, &rules)?;
        if self.mode() == IfExists::Fail {
            let taken = self.definition.objects.iter().filter(|object| namesake(&theirs, object).is_some());
            existing::refuse_taken(&taken.map(|object| object.name.as_str()).collect::<Vec<_>>())?;
        }
        Ok(Survey { theirs, existing })
    }

    /// The destination's own table that takes a table's rows, if it is not created.
    fn kept<'s>(&self, survey: &'s Survey, table: TableId) -> Option<&'s Counterpart> {
        survey.existing.tables[table].as_ref().filter(|_| self.mode() != IfExists::Replace)
    }

    fn tables(&self) -> impl Iterator<Item = TableId> {
        (0..self.ours.layouts.len()).filter(|&table| !self.blueprint.dropped[table])
    }

    fn name(&self, table: TableId) -> &str {
        &self.ours.schema.tables[table].name
    }

    /// Whether the run changes the rows of the destination's table of this name.
    fn is_written(&self, name: &str) -> bool {
        let clears_dropped = existing::clears_dropped_tables(&self.context.config);
        self.ours.table_named(name).is_some_and(|table| clears_dropped || !self.blueprint.dropped[table])
    }

    fn connect(&self) -> Result<Connection> {
        let format = self.definition.settings.format();
        let connection = if let Some(connection) = self.connection.lock().take() {
            // The rows that are replaced must not stay readable in free pages.
            connection.execute_batch("PRAGMA secure_delete = ON")?;
            if self.path.metadata()?.len() == 0 {
                connection.execute_batch(&format)?;
            }
            connection
        } else {
            let file = disk::partial_file(disk::folder_of(&self.path))?;
            let connection = connect::open(file.path(), OpenFlags::SQLITE_OPEN_READ_WRITE, &self.context.cancel)?;
            *self.partial.lock() = Some(file);
            // A file that fails is deleted, and one that does not is synced when it is published.
            connection.execute_batch(&format!("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {format}"))?;
            connection
        };
        let hooks = &self.context.config.sql;
        if !hooks.before_constraints.is_empty() || !hooks.after.is_empty() {
            // Nor must the values that a hook overwrites.
            connection.execute_batch("PRAGMA secure_delete = ON")?;
        }
        let threads = self.context.jobs();
        connection.execute_batch(&format!(
            "PRAGMA cache_size = -32768; PRAGMA threads = {threads}; PRAGMA analysis_limit = 1000"
        ))?;
        Ok(connection)
    }

    /// Runs the config's SQL. On a new file no transaction is open, so it may hold VACUUM or any pragma.
    fn hook(&self, connection: &mut Connection, name: &str, statements: &[String]) -> Result<()> {
        if statements.is_empty() {
            return Ok(());
        }
        let is_new = self.partial.lock().is_some();
        if is_new {
            // Without a journal, the SQL's own ROLLBACK would corrupt the file.
            connection.execute_batch("COMMIT; PRAGMA journal_mode = MEMORY")?;
        }
        if self.context.machine.confined {
            // ATTACH and VACUUM INTO would reach any file.
            connection.set_limit(rusqlite::limits::Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        }
        connection.authorizer(Some(move |call: AuthContext<'_>| match call.action {
            AuthAction::Transaction { .. } if !is_new => Authorization::Deny,
            // It would move the temporary files of every connection in the process.
            AuthAction::Pragma { pragma_name, .. } if pragma_name.eq_ignore_ascii_case("temp_store_directory") => {
                Authorization::Ignore
            }
            _ => Authorization::Allow,
        }))?;
        for (index, sql) in statements.iter().enumerate() {
            let outcome = connection.execute_batch(sql).map_err(|error| match error.sqlite_error_code() {
                Some(rusqlite::ErrorCode::AuthorizationForStatementDenied) => {
                    Error::failed("it cannot begin or end a transaction, since the whole run is one")
                }
                _ => error.into(),
            });
            outcome.doing(|| format!("running sql.{name}[{index}]"))?;
        }
        connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
        if is_new && connection.is_autocommit() {
            connection.execute_batch("PRAGMA foreign_keys = OFF; BEGIN")?;
        }
        Ok(())
    }

    /// Takes out what the mode swaps. With keys and triggers off, no other table is reached.
    fn clear(&self, connection: &Connection, survey: &Survey) -> Result<()> {
        // Indexes and triggers go with their tables, and what was made last may need what was made first.
        for ours in self.definition.objects.iter().rev().filter(|object| object.phase() == Phase::BeforeRows) {
            let Some(their) = namesake(&survey.theirs, ours) else { continue };
            let (keyword, name) = (their.role.keyword(), quote(&their.name));
            let sql = match (self.mode(), &their.role) {
                (IfExists::Replace, _) if keyword == ours.role.keyword() => format!("DROP {keyword} {name}"),
                _ if their.role != ours.role => continue,
                (IfExists::Truncate, Role::Contentless) => format!("DROP TABLE {name}; {}", their.sql),
                (IfExists::Truncate, Role::Table) => format!("DELETE FROM {name}; {}", emptied(&survey.theirs, their)),
                _ => continue,
            };
            connection.execute_batch(&sql).doing(|| format!("clearing {}", their.label()))?;
        }
        for &table in survey.existing.cleared.iter().flatten() {
            let name = &survey.theirs.schema.tables[table].name;
            let mut objects = survey.theirs.objects.iter();
            let Some(object) = objects.find(|object| object.role == Role::Table && object.name == *name) else {
                continue;
            };
            // ANALYZE removes the samples of the old rows.
            let sql =
                format!("DELETE FROM main.{0}; {1}; ANALYZE main.{0}", quote(name), emptied(&survey.theirs, object));
            connection.execute_batch(&sql).doing(|| format!("clearing {}", object.label()))?;
        }
        Ok(())
    }

    /// The objects to create. Where the destination keeps tables, those are only what hangs on a new one.
    fn to_create(&self, survey: &Survey) -> Vec<Object> {
        let objects = &self.definition.objects;
        if self.mode() == IfExists::Replace {
            return objects.clone();
        }
        let new: Vec<TableId> = self.tables().filter(|&table| self.kept(survey, table).is_none()).collect();
        let keeps_none = new.len() == self.tables().count();
        let on_new = dependants(objects, new.iter().map(|&table| self.name(table)));
        let relations = || survey.theirs.objects.iter().filter(|their| their.phase() == Phase::BeforeRows);
        let is_there = |name: &str| relations().any(|their| same_name(&their.name, name));
        let wanted =
            objects.iter().zip(on_new).filter(|(object, on_new)| (keeps_none || *on_new) && !is_there(&object.table));
        wanted.map(|(object, _)| object.clone()).collect()
    }

    fn create(&self, connection: &Connection, pending: &mut Vec<Object>, phase: Phase) -> Result<()> {
        pending.extract_if(.., |object| object.phase() == phase).try_for_each(|object| {
            connection.execute_batch(&self.definition.create(&object)).doing(|| format!("creating {}", object.label()))
        })
    }

    /// The orphans on each of a catalog's links that the run can affect and that `counted` accepts.
    fn orphans(
        &self,
        connection: &Connection,
        catalog: &Catalog,
        counted: impl Fn(LinkId) -> bool,
    ) -> Result<Vec<(LinkId, u64)>> {
        let schema = &catalog.schema;
        let affected = |&id: &LinkId| {
            [schema.links[id].child, schema.links[id].parent]
                .iter()
                .any(|&table| self.is_written(&schema.tables[table].name))
        };
        let links = (0..schema.links.len()).filter(|&id| counted(id)).filter(affected);
        links.map(|link| Ok((link, checks::orphans(connection, catalog, link)?))).collect()
    }

    /// Checks the keys as the destination now declares them. Returns the orphans on the source's own links.
    ///
    /// If it `is_fresh`, the source's tables hold just the rows that were written to them.
    fn check_keys(
        &self,
        connection: &Connection,
        now: &Catalog,
        old: &HashMap<String, u64>,
        is_fresh: bool,
        loaded: &Loaded,
    ) -> Result<Vec<(LinkId, u64)>> {
        let ours = &self.ours.schema;
        let ours: HashMap<String, LinkId> = (0..ours.links.len()).map(|id| (checks::signature(ours, id), id)).collect();
        let mut found = Vec::new();
        let is_proved = |link: LinkId| {
            let ours = ours.get(&checks::signature(&now.schema, link));
            ours.is_some_and(|&id| {
                is_fresh && !self.blueprint.dropped[self.ours.schema.links[id].child] && self.proof.holds(id)
            })
        };
        for (link, orphans) in self.orphans(connection, now, |link| !is_proved(link))? {
            let signature = checks::signature(&now.schema, link);
            let added = orphans.saturating_sub(old.get(&signature).copied().unwrap_or(0));
            let ours =
                ours.get(&signature).copied().filter(|&id| !self.blueprint.dropped[self.ours.schema.links[id].child]);
            let inherited = ours.map_or(0, |id| loaded.orphans[id]);
            if added > inherited {
                return Err(existing::broken_link(&now.schema, link, added - inherited));
            }
            found.extend(ours.filter(|_| added > 0).map(|id| (id, added)));
        }
        Ok(found)
    }

    /// Brings sequences, search indexes and statistics in line with the rows.
    fn refresh(&self, connection: &Connection, now: &Catalog) -> Result<()> {
        let stale = dependants(
            &now.objects,
            self.ours.schema.tables.iter().map(|table| &table.name).filter(|name| self.is_written(name)),
        );
        for (object, _) in
            now.objects.iter().zip(stale).filter(|(object, stale)| *stale && self.definition.can_rebuild(object))
        {
            connection.execute_batch(&object.rebuild()).doing(|| format!("rebuilding search index {}", object.name))?;
        }
        let mut written = Vec::new();
        for (table, their) in self.tables().filter_map(|table| Some((table, now.table_named(self.name(table))?))) {
            let name = &now.schema.tables[their].name;
            let sequence = self.definition.settings.sequence(self.name(table), name);
            connection.execute_batch(&sequence.filter(|_| now.layouts[their].autoincrement).unwrap_or_default())?;
            written.push(format!("ANALYZE main.{};", quote(name)));
        }
        if !self.analyzes {
            return Ok(());
        }
        // Each ANALYZE reloads every table's statistics, so one for all is much the quicker.
        let analyze = if written.len() == now.layouts.len() { "ANALYZE main".to_owned() } else { written.concat() };
        Ok(connection.execute_batch(&analyze)?)
    }
}

/// The destination's object that has the name of one of ours. Triggers have names of their own.
fn namesake<'c>(theirs: &'c Catalog, ours: &Object) -> Option<&'c Object> {
    let same_space = |their: &&Object| (their.role == Role::Trigger) == (ours.role == Role::Trigger);
    theirs.objects.iter().filter(same_space).find(|their| same_name(&their.name, &ours.name))
}

/// What must follow the deletion of all of a table's rows, so that nothing of them is left.
fn emptied(theirs: &Catalog, table: &Object) -> String {
    let layout = theirs.table_named(&table.name).map(|id| &theirs.layouts[id]);
    if layout.is_some_and(|layout| layout.autoincrement) {
        format!("DELETE FROM sqlite_sequence WHERE name = {}", literal(&table.name))
    } else if Statement::new(&table.sql).module().is_some_and(|module| module.starts_with("fts")) {
        table.rebuild()
    } else {
        String::new()
    }
}

impl Destination for SqliteDestination<'_> {
    fn takes_binary(&self, _: TableId) -> bool {
        true
    }

    fn begin(&self) -> Result<()> {
        let beginning = || {
            let mut connection = self.connect()?;
            // A reader that would block the commit is waited for now, before another destination is published.
            connection.execute_batch("BEGIN EXCLUSIVE")?;
            self.hook(&mut connection, "before", &self.context.config.sql.before)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
            // Only now is the database locked, and the hook may have changed it.
            let survey = self.survey(&connection)?;
            let stays = |link: LinkId| {
                self.mode() == IfExists::Merge
                    || !self.is_written(&survey.theirs.schema.tables[survey.theirs.schema.links[link].child].name)
            };
            let old_orphans = self.orphans(&connection, &survey.theirs, stays)?.into_iter();
            let old_orphans =
                old_orphans.map(|(link, count)| (checks::signature(&survey.theirs.schema, link), count)).collect();
            self.clear(&connection, &survey)?;
            let merge = match self.mode() {
                IfExists::Merge => Some(Merge::plan(&connection, self.blueprint, &survey.theirs, &survey.existing)?),
                _ => None,
            };
            let mut pending = self.to_create(&survey);
            self.create(&connection, &mut pending, Phase::BeforeRows)?;
            // These numbers say which schema the file has, so they are set only where it is now the source's.
            let unclaimed =
                "SELECT user_version = 0 AND application_id = 0 FROM pragma_user_version, pragma_application_id";
            let keeps_tables = survey.existing.tables.iter().any(Option::is_some);
            if self.mode() == IfExists::Replace
                || (!keeps_tables && connection.query_row(unclaimed, [], |row| row.get(0))?)
            {
                connection.execute_batch(&self.definition.settings.identity())?;
            }
            *self.load.write() = Some(Load {
                writer: Writer::start(connection),
                survey,
                pending: Mutex::new(pending),
                old_orphans,
                merge,
            });
            Ok::<_, Error>(())
        };
        beginning().doing(|| self.doing())
    }

    fn table(&self, shape: &Shape) -> Result<Box<dyn TableWriter + '_>> {
        let load = self.load.read();
        let Load { survey, writer, pending, merge, .. } = load.as_ref().expect("`begin` comes first");
        let target = format!("main.{}", quote(self.name(shape.table)));
        let staged_columns =
            merge.as_ref().and_then(|merge| merge.get_staged_columns(&survey.theirs, shape.table, &shape.columns));
        let is_staged = staged_columns.is_some();
        let insert = match (self.kept(survey, shape.table), staged_columns) {
            (None, _) => {
                let columns: Vec<Option<usize>> = shape.columns.iter().copied().map(Some).collect();
                Insert::new(&target, &self.ours.schema.tables[shape.table], &columns)
            }
            (Some(their), None) => {
                let columns: Vec<_> = shape.columns.iter().map(|&column| their.columns[column]).collect();
                Insert::new(&target, &survey.theirs.schema.tables[their.table], &columns)
            }
            (Some(their), Some(columns)) => {
                let table = &survey.theirs.schema.tables[their.table];
                let create = merge::build_create_staging(shape.table, table, &columns);
                writer.execute(create, format!("staging the rows of {}", table.name))?;
                Insert::new(&merge::get_staging_name(shape.table), table, &columns)
            }
        };
        let theirs = self.kept(survey, shape.table).map(|their| &survey.theirs.schema.tables[their.table]);
        let merges = self.mode() == IfExists::Merge;
        if let Some(theirs) = theirs.filter(|_| shape.expected_rows >= MANY_ROWS) {
            // A merge needs the unique ones to tell which rows are there. SQLite stores these words in this form.
            let may_go = |index: &&Object| {
                !merges || (!index.sql.starts_with("CREATE UNIQUE") && theirs.rows < shape.expected_rows)
            };
            for index in survey.theirs.objects.iter().filter(|object| object.is_index_of(&theirs.name)).filter(may_go) {
                writer.execute(
                    format!("DROP INDEX main.{}", quote(&index.name)),
                    format!("setting aside {}", index.label()),
                )?;
                pending.lock().push(index.clone());
            }
        }
        let rows = Box::new(Rows { destination: self, table: shape.table, insert: Arc::new(insert), is_staged });
        Ok(self.proof.watch(shape, self.kept(survey, shape.table).is_none(), rows))
    }

    fn finish(&self, loaded: &Loaded) -> Result<Vec<(LinkId, u64)>> {
        let Load { writer, pending, old_orphans, merge, survey } =
            self.load.write().take().expect("`begin` comes first");
        let hooks = &self.context.config.sql;
        let finishing = || {
            let (mut connection, mut pending) = (writer.finish()?, pending.into_inner());
            if let Some(merge) = merge {
                let on_conflict = self.context.config.on_conflict;
                *self.merge_counts.lock() =
                    merge.run(&connection, self.blueprint, &survey.theirs, &loaded.rows, on_conflict)?;
            }
            self.create(&connection, &mut pending, Phase::AfterRows)?;
            self.hook(&mut connection, "before_constraints", &hooks.before_constraints)?;
            let now = Catalog::read(&connection)?;
            self.refresh(&connection, &now)?;
            let is_fresh =
                hooks.before_constraints.is_empty() && self.tables().all(|id| self.kept(&survey, id).is_none());
            let orphans = self.check_keys(&connection, &now, &old_orphans, is_fresh, loaded)?;
            self.create(&connection, &mut pending, Phase::Last)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, true)?;
            self.hook(&mut connection, "after", &hooks.after)?;
            *self.connection.lock() = Some(connection);
            Ok::<_, Error>(orphans)
        };
        finishing().doing(|| self.doing())
    }

    fn get_merge_counts(&self) -> Option<HashMap<TableId, MergeCounts>> {
        Some(self.merge_counts.lock().clone())
    }

    fn prepare(&self) -> Result<()> {
        let preparing = || match &*self.partial.lock() {
            None => Ok(self.connection.lock().as_ref().expect("`finish` comes first").cache_flush()?),
            Some(_) if self.path.exists() => Err(disk::taken_meanwhile()),
            Some(file) => self.close().and_then(|()| Ok(file.as_file().sync_all()?)),
        };
        preparing().doing(|| self.doing())
    }

    fn risk(&self) -> Risk {
        Risk::Disk
    }

    fn commit(&self) -> Result<()> {
        let Some(file) = self.partial.lock().take() else { return self.close().doing(|| self.doing()) };
        // SQLite would play a deleted database's journal into the new one of the same name.
        let leftovers = location::COMPANIONS.map(|suffix| disk::with_suffix(&self.path, suffix));
        for leftover in leftovers.iter().filter(|leftover| leftover.exists() && !self.path.exists()) {
            std::fs::remove_file(leftover).doing(|| format!("removing {}", leftover.display()))?;
        }
        disk::publish(file.into_temp_path(), &self.path, false)
    }
}

struct Rows<'a> {
    destination: &'a SqliteDestination<'a>,
    table: TableId,
    insert: Arc<Insert>,
    /// The rows go to a staging table, and reach their own table in `finish`.
    is_staged: bool,
}

impl TableWriter for Rows<'_> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.destination.load.read().as_ref().expect("rows come before `finish`").writer.write(&self.insert, batch)
    }

    /// Has the table's indexes built while the next table is read.
    fn finish(self: Box<Self>) -> Result<()> {
        if self.is_staged {
            return Ok(());
        }
        let load = self.destination.load.read();
        let Load { writer, pending, .. } = load.as_ref().expect("rows come before `finish`");
        let is_its_index = |object: &mut Object| object.is_index_of(self.destination.name(self.table));
        let indexes: Vec<Object> = pending.lock().extract_if(.., is_its_index).collect();
        indexes.iter().try_for_each(|index| {
            writer.execute(self.destination.definition.create(index), format!("creating {}", index.label()))
        })
    }
}
