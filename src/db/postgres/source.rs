//! Reading: any number of connections, all in one read-only snapshot.

use std::sync::Arc;

use parking_lot::Mutex;

use super::catalog::Catalog;
use super::connect::Settings;
use super::destination::PgDestination;
use super::dialect::{self, PgDialect};
use super::lock_probe::PgLockProbe;
use super::locks::{self, LockScope};
use super::pg_dump::PgDump;
use super::script::PgScript;
use super::shrink::Lock;
use super::snapshot::Snapshot;
use super::wire::{Answer, Client, Statement};
use super::{literal, merge_join, temporal, unique_indexes};
use crate::context::Context;
use crate::db::blocking::BlockingMonitor;
use crate::db::checks::{check_with_nulls, expression_checks, snippet_checks};
use crate::db::dependencies::{has_unknown_dependencies, list_queried_tables};
use crate::db::pool::Lease;
use crate::db::query::{self, Query};
use crate::db::source::PROBE_LENGTH;
use crate::db::{
    Access, Blueprint, Codec, Destination, Field, InPlace, Purpose, Read, Script, Sink, Snippet, Source, Via,
};
use crate::error::{ConflictKind, Doing, Error, Result};
use crate::rows::{Cells, Encoding, Frame, Key, KeyList, KeySet, Part, push_row_header};
use crate::schema::{Barrier, Check, Column, LinkId, Lookup, Schema, Table, TableId};

pub struct PgSource {
    /// Dropped first, as it may borrow a connection of the snapshot.
    monitor: BlockingMonitor,
    pub catalog: Catalog,
    pub context: Arc<Context>,
    pub snapshot: Arc<Snapshot>,
    pub pg_dump: PgDump,
    /// The transaction that locks out writers, for a shrink.
    pub lock: Option<Mutex<Lock>>,
    /// The server and the name of each destination so far.
    pub destinations: Mutex<Vec<(String, String)>>,
}

/// One statement of a read.
struct Piece {
    read: usize,
    query: Query,
}

impl PgSource {
    pub fn open(location: &str, purpose: Purpose, context: Arc<Context>) -> Result<Self> {
        let settings = Settings::parse(location, context.config.ssh.as_deref(), &context)?;
        let lock = || Lock::take(settings.connect(Some(&context.cancel))?, &context);
        let lock = (purpose == Purpose::Shrink).then(lock).transpose()?;
        let (snapshot, pg_dump) = (Arc::new(Snapshot::take(settings, &context)?), PgDump::default());
        let monitor = match purpose {
            Purpose::Shrink => BlockingMonitor::default(),
            _ => BlockingMonitor::start(context.clone(), PgLockProbe::new(snapshot.clone(), context.clone())),
        };
        let mut client = snapshot.client()?;
        if purpose == Purpose::Copy {
            pg_dump.start(&snapshot)?;
        }
        let catalog = Catalog::read(&mut client).map_err(explained).doing(|| "reading the source's schema");
        // This stops pg_dump, which may be waiting for the same lock.
        let mut catalog = catalog.map_err(|error| context.fail(error))?;
        snapshot.search_path.get_or_init(|| catalog.search_path.clone());
        drop(client);
        if context.config.has_masks() {
            let mut client = snapshot.client()?;
            catalog.add_bounds(&mut client).doing(|| "reading the source's partitions and domains")?;
            client.execute(locks::RELEASE_LOCKS)?;
        }
        if purpose == Purpose::Shrink {
            (0..catalog.members.len()).try_for_each(|table| catalog.validate_partitions(table))?;
        }
        let lock = lock.map(|lock| lock.covers(&catalog).map(|()| Mutex::new(lock))).transpose()?;
        for relation in catalog.relations.values().filter(|relation| relation.is_blank && relation.table.is_some()) {
            let name = format!("{}.{}", relation.namespace, relation.name);
            context.note(format!("{name} is unlogged, so the standby has none of its rows"));
        }
        Ok(Self { monitor, catalog, context, snapshot, pg_dump, lock, destinations: Mutex::default() })
    }

    /// A connection in the snapshot.
    pub fn client(&self) -> Result<Lease<'_, Client>> {
        self.snapshot.client()
    }

    /// Checks statements without running them, and returns the last one's columns.
    fn prepare(&self, statements: impl IntoIterator<Item = String>) -> Result<Vec<(u32, i32)>, (usize, Error)> {
        let build_scope = |sql| {
            let statement = Statement { dry: true, ..Statement::new(sql) };
            LockScope { statements: vec![statement], ..LockScope::default() }
        };
        let scopes = statements.into_iter().map(build_scope).collect();
        let mut client = self.client().map_err(|error| (0, error))?;
        let mut columns = Vec::new();
        locks::run_scopes(&mut client, &self.catalog, scopes, |_, answer| {
            if let Answer::Columns(types) = answer {
                columns = types;
            }
            Ok(())
        })?;
        Ok(columns)
    }

    /// Whether a query on `table` returns any row.
    fn has_row(&self, table: TableId, sql: String) -> Result<bool> {
        let scope = LockScope { tables: [table].into(), statements: vec![Statement::new(sql)], ..LockScope::default() };
        let mut has_row = false;
        let outcome = locks::run_scopes(&mut *self.client()?, &self.catalog, vec![scope], |_, answer| {
            has_row |= matches!(answer, Answer::Row(_));
            Ok(())
        });
        outcome.map(|()| has_row).map_err(|(_, error)| explained(error))
    }

    /// A read by address of a partitioned table, as one read of each partition, so that none is asked for another's.
    fn by_partition(&self, read: &Read) -> Option<Vec<(u32, Read)>> {
        let Access::Matching { via: Via::Address, keys, .. } = &read.access else { return None };
        let is_divisible = !read.fields.iter().any(Field::spans_keys);
        let is_open = self.catalog.members[read.table].iter().all(|oid| self.catalog.relations[oid].readable);
        if self.catalog.root(read.table).kind != 'p'
            || self.catalog.lacks_addresses(read.table)
            || !is_divisible
            || !is_open
        {
            return None;
        }
        let partition = |key: &Key<'_>| if let Some(Part::Int(oid)) = key.parts(2).next() { oid as u32 } else { 0 };
        let keys: Vec<Key<'_>> = keys.iter().collect();
        let parts = keys.chunk_by(|a, b| partition(a) == partition(b)).map(|keys| {
            let access = Access::Matching {
                via: Via::Address,
                keys: Arc::new(keys.iter().copied().collect::<KeyList>()),
                scan: false,
            };
            (partition(&keys[0]), Read { access, ..read.clone() })
        });
        Some(parts.collect())
    }

    fn merges_well(&self, schema: &Schema, id: LinkId) -> bool {
        let ends = [schema.links[id].child, schema.links[id].parent];
        ends.iter().all(|&table| self.catalog.root(table).is_all_visible) && merge_join::suits(schema, id)
    }

    /// The scopes that do the reads, and the piece of each of their statements, unless it only changes a setting.
    fn build_scopes(&self, schema: &Schema, reads: &[Read]) -> Result<(Vec<LockScope>, Vec<Option<Piece>>)> {
        let mut scopes: Vec<LockScope> = Vec::new();
        let mut pieces = Vec::new();
        let mut scope = LockScope::default();
        let mut scans_are_off = false;
        for (index, read) in reads.iter().enumerate() {
            if scope.is_full(&self.catalog) {
                scopes.push(std::mem::take(&mut scope));
                scans_are_off = false;
            }
            // A sample, or the count for the report, may be of a table that is not in the subset.
            let is_plain_count = matches!(read.access, Access::All) && read.fields == [Field::Count];
            if !read.is_probe && !is_plain_count {
                self.catalog.validate_partitions(read.table)?;
            }
            let temporal_read = temporal::rewrite_orphan_read(&self.catalog, schema, read);
            let read = temporal_read.as_ref().unwrap_or(read);
            let has_policies = schema.tables[read.table].barrier == Some(Barrier::RowSecurity);
            scope.has_unknown_dependencies |= has_policies || has_unknown_dependencies(schema, read);
            let parts = self.by_partition(read);
            let parts = parts
                .iter()
                .flatten()
                .map(|(oid, read)| (Some(*oid), read))
                .chain(parts.is_none().then_some((None, read)));
            for (partition, read) in parts {
                let dialect = PgDialect::new(&self.catalog, partition);
                let mut query = Query::new(&dialect, schema, read);
                scope.tables.extend(list_queried_tables(&dialect, schema, read, &query.sql));
                let mut push = |statement, piece| {
                    scope.statements.push(statement);
                    pieces.push(piece);
                };
                if scans_are_off != dialect.needs_index.get() {
                    scans_are_off = !scans_are_off;
                    push(Statement::control(format!("SET LOCAL enable_seqscan = {}", !scans_are_off)), None);
                }
                let binary = match &read.cargo {
                    Some(cargo) if cargo.encoding == Encoding::Text && !cargo.columns.is_empty() => {
                        (0..query.field_columns + cargo.columns.len())
                            .map(|column| column < query.field_columns)
                            .collect()
                    }
                    _ => vec![true],
                };
                let statement = Statement {
                    parameters: dialect.parameters.take(),
                    binary,
                    ..Statement::new(std::mem::take(&mut query.sql))
                };
                let merges = matches!(read.access, Access::Orphans(link) if self.merges_well(schema, link));
                let settings =
                    |list: [&'static str; 2]| list.into_iter().filter(move |_| merges).map(Statement::control);
                settings(merge_join::START).for_each(|setting| push(setting, None));
                push(statement, Some(Piece { read: index, query }));
                settings(merge_join::END).for_each(|setting| push(setting, None));
            }
        }
        scopes.push(scope);
        Ok((scopes, pieces))
    }
}

impl Source for PgSource {
    fn schema(&self) -> &Schema {
        &self.catalog.schema
    }

    fn parallelism(&self) -> usize {
        self.context.jobs()
    }

    fn cheapest(
        &self,
        schema: &Schema,
        table: TableId,
        (_, lookup): (Via, Lookup),
        keys: &KeySet,
        rows: u64,
    ) -> Lookup {
        // In units of a row that is passed over. Dense keys are tested in a bitmap, and others in a hash table.
        let (probe, fetch) = if keys.is_dense() { (30, 4) } else { (15, 2) };
        let partitions = self.catalog.members[table].len().saturating_sub(1).max(1) as u64;
        let (probing, table) = (keys.len() as u64 * probe * partitions + rows * fetch, &schema.tables[table]);
        if probing > table.rows.max(table.bytes / 256) { Lookup::Scan } else { lookup }
    }

    fn probe_length(&self, table: &Table, keys: &KeySet, rows_per_key: usize) -> usize {
        // Our `work_mem` holds a bitmap of so many pages. Past that, their rows are tested against each key in turn.
        const BITMAP_PAGES: usize = 1_000_000;
        if table.bytes / 8192 > BITMAP_PAGES as u64 {
            return (BITMAP_PAGES / 2 / rows_per_key.max(1)).clamp(1, PROBE_LENGTH);
        }
        // The rows of one key may lie all over the table, and each list then costs a pass over its pages.
        PROBE_LENGTH * if keys.is_dense() { (rows_per_key / 8).clamp(1, 4) } else { 1 }
    }

    fn read(&self, schema: &Schema, reads: &[Read], sink: &mut Sink<'_>) -> Result<()> {
        if reads.is_empty() {
            return Ok(());
        }
        let (scopes, pieces) = self.build_scopes(schema, reads)?;
        let (mut types, mut frame, mut spans) = (Vec::new(), Frame::default(), Vec::new());
        let done = locks::run_scopes(&mut *self.client()?, &self.catalog, scopes, |index, answer| {
            let (row, Some(Piece { read, query })) = (answer, &pieces[index]) else { return Ok(()) };
            let row = match row {
                Answer::Row(row) => row,
                Answer::Columns(columns) => {
                    types = columns;
                    return Ok(());
                }
            };
            let mut cells = Cells::of_row(row);
            spans.clear();
            let mut cargo: &[u8] = &[];
            for column in 0..=query.columns_needed {
                if column == query.field_columns {
                    cargo = cells.rest();
                }
                if column < query.columns_needed {
                    let length = cells.next().flatten().map(<[u8]>::len);
                    let end = row.len() - cells.rest().len();
                    spans.push(length.map(|length| end - length..end));
                }
            }
            query.decode(&mut frame, |column| {
                dialect::part(types[column].0, spans[column].clone().map(|span| &row[span]))
            });
            sink(*read, frame.row(0), &mut |out| {
                let width = reads[*read].cargo.as_ref().map_or(0, |cargo| cargo.columns.len());
                push_row_header(out, width);
                out.extend_from_slice(if width == 0 { &[] } else { cargo });
            })
        });
        done.map_err(|(_, error)| explained(error))
    }

    fn lookup(&self, schema: &Schema, table: TableId, via: Via) -> Lookup {
        let dialect = PgDialect::new(&self.catalog, None);
        match via {
            Via::Link(link)
                if !schema.column_pairs(link).all(|(child, parent)| dialect.compares_in_place(child, parent)) =>
            {
                Lookup::Scan
            }
            _ => query::lookup_by_indexes(schema, table, via),
        }
    }

    fn literal(&self, text: &str) -> String {
        literal(text)
    }

    fn check(&self, snippets: &[Snippet]) -> Result<()> {
        let dialect = PgDialect::new(&self.catalog, None);
        let checked = self.prepare(snippets.iter().flat_map(|snippet| snippet_checks(&dialect, snippet)));
        checked.map(drop).map_err(|(index, error)| {
            let Some(snippet) = snippets.get(index / 2) else { return error };
            let error = error.doing(format!("checking the SQL for {}", self.catalog.schema.tables[snippet.table].name));
            if is_from_the_sql(&error) { error.at(&snippet.place) } else { error }
        })
    }

    fn describe(&self, table: TableId, sql: &str) -> Result<Column> {
        let checks = expression_checks(&PgDialect::new(&self.catalog, None), table, sql);
        let columns = self.prepare(checks).map_err(|(_, error)| error)?;
        let &(oid, modifier) = columns.first().ok_or_else(|| Error::usage("the expression has no value"))?;
        Ok(self.catalog.types.column(oid, modifier, None))
    }

    fn rejects_nulls(&self, table: TableId, check: &Check, nulls: &[usize]) -> Result<bool> {
        let sql = check_with_nulls(&PgDialect::new(&self.catalog, None), self.schema(), table, check, nulls);
        self.has_row(table, sql)
    }

    fn find_violated_unique_index(&self, table: TableId, nulls: &[usize]) -> Result<Option<String>> {
        if !self.catalog.null_sensitive_tables.contains(&table) {
            return Ok(None);
        }
        let indexes = unique_indexes::read_null_sensitive_indexes(&mut *self.client()?, &self.catalog, table, nulls)?;
        for index in indexes {
            let sql = index.build_duplicate_query(&PgDialect::new(&self.catalog, None), self.schema(), table, nulls);
            if self.has_row(table, sql).doing(|| format!("testing the unique index {}", index.name))? {
                return Ok(Some(index.name));
            }
        }
        Ok(None)
    }

    fn build_coverage_condition(&self, schema: &Schema, link: LinkId, parent_conditions: &[String]) -> Option<String> {
        temporal::build_coverage_condition(&self.catalog, schema, link, parent_conditions)
    }

    fn prepare_tables(&self, tables: &[TableId]) -> Result<()> {
        tables.iter().try_for_each(|&table| self.catalog.validate_partitions(table))
    }

    /// Sequences, large objects and extensions' rows are read then. No table lock is held meanwhile.
    fn is_read_during_finish(&self) -> bool {
        true
    }

    fn release(&self) {
        self.snapshot.close();
        self.monitor.stop();
    }

    fn blank(&self, column: &Column) -> Option<String> {
        self.catalog.types.blank(column)
    }

    fn codec(&self) -> &dyn Codec {
        &self.catalog.types
    }

    fn in_place(&self) -> Result<&dyn InPlace> {
        Ok(self)
    }

    fn destination<'a>(&'a self, location: &str, blueprint: &'a Blueprint) -> Result<Box<dyn Destination + 'a>> {
        Ok(Box::new(PgDestination::open(self, location, blueprint)?))
    }

    fn script<'a>(&'a self, blueprint: &'a Blueprint) -> Result<Box<dyn Script + 'a>> {
        Ok(Box::new(PgScript::new(self, blueprint)?))
    }
}

/// Whether the statement is at fault, not the connection or the server's state.
fn is_from_the_sql(error: &Error) -> bool {
    error.code().is_some_and(|code| !["40", "53", "55", "57", "58"].iter().any(|class| code.starts_with(class)))
}

/// Adds what to try, where the server's own message does not say.
fn explained(error: Error) -> Error {
    match error.code() {
        Some("25006") => Error::usage(error.message()).with_hint("the config's SQL may only read"),
        Some("40P01") => error.with_conflict(ConflictKind::Blocking, None),
        Some(locks::LOCK_NOT_AVAILABLE) => {
            error.with_hint("DDL on the source holds or awaits a lock on the table; run again once it is done")
        }
        // Foreign-data wrappers' own class, and their failures to connect.
        Some(code) if code.starts_with("HV") || code == "08001" => {
            error.with_hint("if this is a foreign table that the subset can do without, list it under `empty`")
        }
        // Bad data, a name or a pattern made from data, or whatever a function chose to say.
        Some(code)
            if code != "42501"
                && ["22", "23", "2F", "38", "39", "3F", "42", "P0", "XX"]
                    .iter()
                    .any(|class| code.starts_with(class)) =>
        {
            error.quoting_rows()
        }
        _ => error,
    }
}
