//! Reading: read-only connections, each in a transaction that sees the same rows.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;

use super::catalog::{self, BINARY, Catalog, Object, Role};
use super::codec::{Affinity, SqliteCodec, push_value};
use super::ddl::Statement;
use super::definition::{Definition, Settings};
use super::destination::SqliteDestination;
use super::script::SqliteScript;
use super::shrink::Lock;
use super::snapshot::Snapshot;
use super::{dialect, estimate, location};
use crate::cancel::CancelHook;
use crate::context::Context;
use crate::db::blocking::BlockingMonitor;
use crate::db::checks::{check_with_nulls, expression_checks, snippet_checks};
use crate::db::pool::{Lease, Pool};
use crate::db::query::Query;
use crate::db::unique_index::UniqueIndex;
use crate::db::{
    Access, Blueprint, Codec, Destination, InPlace, Purpose, Read, Script, SearchCopy, Sink, Snippet, Source, Via,
};
use crate::error::{Doing, Error, Result};
use crate::rows::{Frame, KeySet, push_row_header};
use crate::schema::{Check, Column, Lookup, Schema, TableId};

/// For a smaller file, more connections cost more than they save.
const WORTH_SHARING: u64 = 4 << 20;

pub struct Sqlite {
    /// With every link resolved.
    pub path: PathBuf,
    monitor: BlockingMonitor,
    readers: Arc<Pool<Snapshot>>,
    _close_hook: CancelHook,
    parallelism: usize,
    /// The write lock, for a shrink.
    pub lock: Mutex<Option<Lock>>,
    pub catalog: Catalog,
    settings: Settings,
    pub context: Arc<Context>,
}

impl Sqlite {
    pub fn open(location: &str, purpose: Purpose, context: Arc<Context>) -> Result<Self> {
        let path = location::path(location)?;
        let opening = || {
            let path = path.canonicalize().map_err(|error| match error.kind() {
                std::io::ErrorKind::NotFound => Error::failed("there is no such file")
                    .with_hint("check the path; a server's URL starts with postgres:// or mysql://"),
                _ => error.into(),
            })?;
            if !path.is_file() {
                return Err(Error::usage("it is not a file"));
            }
            let lock = Mutex::new((purpose == Purpose::Shrink).then(|| Lock::take(&path, &context)).transpose()?);
            let is_small = path.metadata()?.len() < WORTH_SHARING;
            let is_shared = purpose != Purpose::Shrink && !is_small;
            let reader_count = if is_shared { context.jobs() } else { 1 };
            let (mut readers, monitor) = Snapshot::open_all(&path, reader_count, purpose, &context)?;
            let description = read_description(&readers[0].connection, is_small || context.config.size.is_some());
            let (catalog, settings) = readers[0].check().and(description)?;
            readers.iter_mut().try_for_each(|reader| guard(&mut reader.connection))?;
            catalog.notes.iter().for_each(|note| context.note(note));
            let parallelism = readers.len();
            let readers = Arc::new(Pool::new(readers, 0));
            Ok(Self {
                path,
                monitor,
                parallelism,
                _close_hook: readers.close_on_cancel(&context.cancel),
                readers,
                lock,
                catalog,
                settings,
                context,
            })
        };
        opening().doing(|| format!("opening the SQLite database {}", path.display()))
    }

    pub fn reader(&self) -> Result<Lease<'_, Snapshot>> {
        self.readers.get(|| Err(Error::failed("the snapshot has ended")))
    }

    /// Prepares each of the statements, which hold some of the config's SQL.
    fn accepts(&self, table: TableId, statements: &[String]) -> Result<()> {
        self.catalog.readable(table)?;
        let snapshot = self.reader()?;
        for sql in statements {
            // SQLite would read a parameter as NULL.
            if snapshot.connection.prepare(sql)?.parameter_count() > 0 {
                return Err(Error::usage("the SQL holds a parameter that has no value")
                    .with_hint("write :'NAME' and pass --set NAME=VALUE"));
            }
        }
        Ok(())
    }

    /// Whether a query returns any row. It holds the schema's SQL, in which a string may be in double quotes.
    fn has_row(&self, sql: &str) -> Result<bool> {
        let snapshot = self.reader()?;
        let connection = &snapshot.connection;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, true)?;
        let has_row = connection.prepare(sql).and_then(|mut statement| statement.exists([]));
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        snapshot.check()?;
        Ok(has_row?)
    }

    fn read_one(
        &self,
        connection: &Connection,
        schema: &Schema,
        index: usize,
        read: &Read,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let name = || format!("reading {}", schema.tables[read.table].name);
        self.catalog.readable(read.table).doing(name)?;
        let query = Query::new(&self.catalog, schema, read);
        let mut statement = connection.prepare_cached(&query.sql).doing(name)?;
        if let Access::Matching { keys, .. } = &read.access {
            statement.raw_bind_parameter(1, dialect::key_array(keys)).doing(name)?;
        }
        let cargo =
            query.field_columns..query.field_columns + read.cargo.as_ref().map_or(0, |cargo| cargo.columns.len());
        let (mut frame, mut rows) = (Frame::default(), statement.raw_query());
        while let Some(row) = rows.next().map_err(row_error).doing(name)? {
            query.decode(&mut frame, |column| dialect::part_of_value(row.get_ref_unwrap(column)));
            sink(index, frame.row(0), &mut |out| {
                push_row_header(out, cargo.len());
                cargo.clone().for_each(|column| push_value(out, row.get_ref_unwrap(column)));
            })?;
        }
        Ok(())
    }

    pub fn definition(&self, blueprint: &Blueprint) -> Result<Definition> {
        Definition::new(&self.catalog, &self.settings, blueprint, &self.context)
    }
}

/// The catalog with its size estimates, and the file's settings.
fn read_description(connection: &Connection, estimates_closely: bool) -> Result<(Catalog, Settings)> {
    let mut catalog = Catalog::read(connection)?;
    estimate::fill(connection, &mut catalog, estimates_closely)?;
    let settings = Settings::read(connection, &catalog)?;
    Ok((catalog, settings))
}

/// An error of no particular class comes from a function, which may have quoted its argument.
fn row_error(error: rusqlite::Error) -> Error {
    let is_general = error.sqlite_error_code() == Some(rusqlite::ErrorCode::Unknown);
    if is_general { Error::from(error).quoting_rows() } else { error.into() }
}

/// Readies a read-only connection for the config's SQL.
fn guard(connection: &mut Connection) -> rusqlite::Result<()> {
    dialect::install(connection)?;
    connection.execute_batch("PRAGMA query_only = ON")?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    // Otherwise a misspelt "name" is a string. The schema's own statements are exempt.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    // A second statement is refused only once it is prepared, and by then a pragma has taken effect.
    connection.authorizer(Some(|call: AuthContext<'_>| match call.action {
        AuthAction::Pragma { pragma_value: Some(_), .. } => Authorization::Deny,
        _ => Authorization::Allow,
    }))
}

impl Source for Sqlite {
    fn schema(&self) -> &Schema {
        &self.catalog.schema
    }

    fn parallelism(&self) -> usize {
        self.parallelism
    }

    fn read(&self, schema: &Schema, reads: &[Read], sink: &mut Sink<'_>) -> Result<()> {
        let snapshot = self.reader()?;
        let outcome = reads.iter().enumerate().try_for_each(|(index, read)| {
            self.context.cancel.check()?;
            self.read_one(&snapshot.connection, schema, index, read, sink)
        });
        snapshot.check().and(outcome)
    }

    fn lookup(&self, schema: &Schema, table: TableId, via: Via) -> Lookup {
        dialect::lookup(schema, table, via)
    }

    fn cheapest(&self, _: &Schema, _: TableId, lookup: (Via, Lookup), _: &KeySet, _: u64) -> Lookup {
        // SQLite would keep the keys in a b-tree, which is slower to search than our hash table.
        if lookup.1 == Lookup::Scan { Lookup::Client } else { lookup.1 }
    }

    fn literal(&self, text: &str) -> String {
        dialect::literal(text)
    }

    fn check(&self, snippets: &[Snippet]) -> Result<()> {
        snippets.iter().try_for_each(|snippet| {
            let table = &self.catalog.schema.tables[snippet.table];
            self.accepts(snippet.table, &snippet_checks(&self.catalog, snippet)).map_err(|error| {
                let unknown = error.message().strip_prefix("no such column: ").map(str::to_owned).unwrap_or_default();
                let unknown = unknown.split(" - ").next().unwrap_or_default().trim_matches('"');
                let error = error.suggesting(unknown, table.columns.iter().map(|column| column.name.as_str()));
                error.doing(format!("checking the SQL for {}", table.name)).at(&snippet.place)
            })
        })
    }

    fn describe(&self, table: TableId, sql: &str) -> Result<Column> {
        self.accepts(table, &expression_checks(&self.catalog, table, sql))?;
        Ok(catalog::column(sql.to_owned(), String::new(), Affinity::None, BINARY.into()))
    }

    fn rejects_nulls(&self, table: TableId, check: &Check, nulls: &[usize]) -> Result<bool> {
        let sql = check_with_nulls(&self.catalog, &self.catalog.schema, table, check, nulls);
        self.has_row(&sql).doing(|| format!("trying {} of {}", check.name, self.catalog.schema.tables[table].name))
    }

    fn find_violated_unique_index(&self, id: TableId, nulls: &[usize]) -> Result<Option<String>> {
        let table = &self.catalog.schema.tables[id];
        let is_own_index =
            |object: &&Object| object.role == Role::Index && self.catalog.table_named(&object.table) == Some(id);
        for object in self.catalog.objects.iter().filter(is_own_index) {
            let Some((keys, predicate)) = Statement::new(&object.sql).split_unique_index() else { continue };
            let reads_null =
                |sql: &str| catalog::columns_in(table, &format!("({sql}\n)")).iter().any(|it| nulls.contains(it));
            // A plain key that is NULL makes no duplicate.
            let has_null_key = keys.iter().any(|key| reads_null(key) && !key.contains(['(', ' ']));
            if has_null_key || !keys.iter().chain(&predicate).any(|sql| reads_null(sql)) {
                continue;
            }
            let index = UniqueIndex {
                name: object.name.clone(),
                keys: keys.into_iter().map(str::to_owned).collect(),
                predicate: predicate.map(str::to_owned),
                are_nulls_equal: false,
            };
            let sql = index.build_duplicate_query(&self.catalog, &self.catalog.schema, id, nulls);
            if self.has_row(&sql).doing(|| format!("testing the unique index {}", index.name))? {
                return Ok(Some(index.name));
            }
        }
        Ok(None)
    }

    fn release(&self) {
        self.readers.close();
        self.monitor.stop();
    }

    fn codec(&self) -> &dyn Codec {
        &SqliteCodec
    }

    fn search_copies(&self) -> Vec<SearchCopy> {
        let catalog = &self.catalog;
        let is_search = |table: &TableId| catalog.layouts[*table].is_virtual;
        let triggers = catalog.objects.iter().filter(|object| object.role == Role::Trigger);
        let pairs = triggers.filter_map(|trigger| Some((trigger, catalog.table_named(&trigger.table)?)));
        let copies = pairs.flat_map(|(trigger, original)| {
            let named = Statement::new(&trigger.sql).relations().into_iter();
            let columns = catalog::columns_in(&catalog.schema.tables[original], &trigger.sql);
            let found = move |copy| SearchCopy { copy, original, columns: columns.clone() };
            named.filter_map(|name| catalog.table_named(&name)).filter(is_search).map(found)
        });
        copies.collect()
    }

    fn is_stored_at(&self, path: &Path) -> bool {
        location::belongs_to(&self.path, path)
    }

    fn destination<'a>(&'a self, location: &str, blueprint: &'a Blueprint) -> Result<Box<dyn Destination + 'a>> {
        let path = crate::disk::resolve(&location::path(location)?)?;
        if self.is_stored_at(&path) || location::belongs_to(&path, &self.path) {
            return Err(Error::usage(format!("the destination {location} is the source"))
                .with_hint("write to another file, or use `offcut shrink` to cut a database down in place"));
        }
        let definition = self.definition(blueprint)?;
        Ok(Box::new(SqliteDestination::open(path, &self.catalog, definition, blueprint, &self.context)?))
    }

    fn in_place(&self) -> Result<&dyn InPlace> {
        Ok(self)
    }

    fn script<'a>(&'a self, blueprint: &'a Blueprint) -> Result<Box<dyn Script + 'a>> {
        Ok(Box::new(SqliteScript::new(self.definition(blueprint)?, blueprint, &self.context.config.sql)))
    }
}
