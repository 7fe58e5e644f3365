//! The source: one snapshot, through one connection or several.

use std::sync::Arc;

use mysql_common::packets::Column as WireColumn;

use super::catalog::{self, Catalog, SYSTEM_DATABASES};
use super::codec::Cells;
use super::connect::Server;
use super::design::Furniture;
use super::destination::MySqlDestination;
use super::dialect::{Spelling, are_integers, bitmap_length};
use super::grants::{self, Grant};
use super::lock_probe::MySqlLockProbe;
use super::locks::TableLocks;
use super::reading::Reading;
use super::script::MySqlScript;
use super::shrink::Guard;
use super::snapshot::Snapshot;
use super::text::{literal, qualified, quote};
use super::time_zones::{TimeZonePlans, plan_time_zones};
use super::types::{self, Class};
use super::wire::{self, Connection, shaped};
use super::{identity, isolation, objects, snapshot};
use crate::config::Config;
use crate::context::Context;
use crate::db::blocking::{BlockingMonitor, create_modification_error};
use crate::db::checks::{check_with_nulls, expression_checks, snippet_checks};
use crate::db::pool::Lease;
use crate::db::query::{self, Dialect};
use crate::db::{
    Blueprint, Codec, Destination, InPlace, Purpose, Read, Script, Sink, Snippet, SnippetKind, Source, Via,
};
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::rows::KeySet;
use crate::schema::{Check, Column, Lookup, Operand, Schema, TableId};

/// Under these, the server prints definitions as a writing session parses them. A TIMESTAMP default is in UTC.
const CATALOG_SETTINGS: &str = "SET sql_mode = '', time_zone = '+00:00'";

pub struct MySql {
    monitor: BlockingMonitor,
    pub server: Arc<Server>,
    pub catalog: Catalog,
    pub furniture: Furniture,
    /// See [`identity::mark`].
    pub mark: String,
    snapshot: Snapshot,
    pub locks: Arc<TableLocks>,
    /// Empty unless rows will be written to a database or a dump.
    pub time_zones: TimeZonePlans,
    /// Dropped after the readers, whose transactions would hold it up.
    pub guard: Option<Guard>,
}

impl MySql {
    pub fn open(location: &str, purpose: Purpose, context: Arc<Context>) -> Result<Self> {
        let (server, mut first) = Server::reach(location, context.config.ssh.as_deref(), context.clone())?;
        snapshot::wait_for_contended_tables(&mut first, &context)?;
        let (catalog, collations) = read_catalog(&server, &mut first)?;
        let guard = (purpose == Purpose::Shrink).then(|| Guard::take(&server, &catalog)).transpose()?;
        let mut furniture = Furniture { collations, ..Furniture::default() };
        if purpose == Purpose::Copy {
            furniture.objects = objects::read(&mut first, &catalog)?;
            grants::note_what_is_hidden(&mut first, &catalog.databases, &server.context)?;
            for database in catalog.databases.iter().filter(|_| server.context.config.keep_owners) {
                furniture.grants.extend(Grant::read(&mut first, database)?);
            }
        }
        let mut time_zones = TimeZonePlans::new();
        if purpose != Purpose::Read && catalog.schema.tables.iter().any(|table| !table.formulas.is_empty()) {
            first.execute(server.login_settings())?;
            time_zones = plan_time_zones(&mut first, &catalog, server.facts().utc)?;
        }
        let mark = identity::mark(&mut first)?;
        let snapshot = Snapshot::take(&server, first, &catalog, guard.is_some()).doing(|| "taking a snapshot")?;
        let locks = Arc::new(TableLocks::new(&catalog.schema.tables));
        let monitor = match purpose {
            Purpose::Shrink => BlockingMonitor::default(),
            _ => {
                let probe = MySqlLockProbe::new(server.clone(), locks.clone(), catalog.databases[0].clone());
                BlockingMonitor::start(context, probe)
            }
        };
        Ok(Self { monitor, server, catalog, furniture, mark, snapshot, locks, time_zones, guard })
    }

    pub fn reader(&self) -> Result<Lease<'_, Connection>> {
        self.snapshot.get_reader()
    }

    pub fn end_snapshot(&self) -> Result<()> {
        let readers = (0..self.parallelism()).map(|_| self.reader()).collect::<Result<Vec<_>>>()?;
        readers.into_iter().try_for_each(|mut reader| reader.execute("COMMIT"))
    }

    pub fn spelling(&self) -> Spelling<'_> {
        self.catalog.spelling(self.server.facts().utc)
    }

    /// What each database's copy is called, unless a destination says otherwise.
    pub fn copy_names(&self) -> Vec<String> {
        let renamed =
            |name: &String| self.server.settings.databases.iter().find(|(of, _)| of == name).map(|(_, copy)| copy);
        self.catalog.databases.iter().map(|name| renamed(name).unwrap_or(name).clone()).collect()
    }

    /// Whether a query on `table` returns any row.
    fn has_row(&self, table: TableId, sql: &str) -> Result<bool> {
        let mut reader = self.reader()?;
        let query_locks = self.locks.begin_query([table]);
        let has_row = !reader.rows(sql)?.is_empty();
        query_locks.release(&mut reader).map(|()| has_row)
    }

    /// Has the server prepare each statement, and describes the result of the last.
    fn prepare_all(&self, statements: &[String]) -> Result<Vec<WireColumn>> {
        let (mut reader, mut columns) = (self.reader()?, Vec::new());
        for sql in statements {
            let prepared = reader.prepare(sql)?;
            reader.close(&prepared)?;
            if prepared.parameters > 0 {
                return Err(Error::usage("the SQL holds a `?`").with_hint("write :'NAME', and give it with --set"));
            }
            columns = prepared.columns;
        }
        Ok(columns)
    }
}

/// Reads the URL's database, those that the URL or the config names, and those that their keys lead to. Gives each
/// one's default collation too.
fn read_catalog(server: &Server, connection: &mut Connection) -> Result<(Catalog, Vec<String>)> {
    let settings = &server.settings;
    let listing = "SELECT schema_name, default_collation_name FROM information_schema.schemata";
    let visible: Vec<[String; 2]> = shaped(connection.rows(&format!("{CATALOG_SETTINGS}; {listing}"))?)?;
    let names: Vec<String> = visible
        .iter()
        .map(|[name, _]| name.clone())
        .filter(|name| !SYSTEM_DATABASES.contains(&name.as_str()))
        .collect();
    let mut databases = Vec::new();
    for asked in [&settings.database]
        .into_iter()
        .chain(settings.databases.iter().map(|(name, _)| name))
        .filter(|name| !name.is_empty())
    {
        let Some([name, _]) = visible.iter().find(|[name, _]| server.fold(name) == server.fold(asked)) else {
            let error =
                Error::failed(format!("{} has no database {asked}, or hides it from this login", settings.address));
            return Err(error.with_code("1049").suggesting(asked, names.iter().map(String::as_str)));
        };
        databases.push(name.clone());
    }
    databases.extend(names.iter().filter(|name| is_named_in(&server.context.config, name)).cloned());
    let mut seen = std::collections::HashSet::new();
    databases.retain(|name| seen.insert(name.clone()));
    if databases.is_empty() {
        return Err(Error::usage("the URL names no database").with_hint("write mysql://user@host/DATABASE"));
    }
    let (mut catalog, mut hidden) = (Catalog::read(server, connection, databases, &names)?, Vec::new());
    for id in 0..catalog.definitions.len() {
        for key in catalog.definitions[id].foreign_keys.iter().filter(|key| catalog.parent_of(key).is_none()) {
            let parent = catalog.label(&key.parent_database, &key.parent);
            let child = &catalog.schema.tables[id].name;
            let is_hidden = catalog::is_hidden(connection, &key.parent_database, &key.parent)?;
            let why = if is_hidden { "hidden from this login" } else { "missing" };
            server.context.note(format!("key {} of {child} is left out: {parent} is {why}", key.name));
            hidden.extend(is_hidden.then_some((id, parent)));
        }
    }
    hidden.into_iter().for_each(|(id, parent)| catalog.schema.tables[id].hidden_parents.push(parent));
    let collation =
        |database: &String| visible.iter().find(|[name, _]| name == database).map(|[_, collation]| collation.clone());
    let collations = catalog.databases.iter().filter_map(collation).collect();
    Ok((catalog, collations))
}

/// Whether the config writes a table or a glob as `database.table`.
fn is_named_in(config: &Config, database: &str) -> bool {
    let rules = config.targets.iter().chain(&config.filters).chain(&config.gather_filters).map(|rule| &rule.tables);
    let patterns = rules.chain(&config.whole).chain(&config.empty).chain(&config.drop);
    let mut linked = config.links.iter().flat_map(|link| link.parent.iter().chain([&link.child]));
    isolation::is_named_by_patterns(patterns, database) || linked.any(|name| isolation::is_qualified_by(name, database))
}

impl Source for MySql {
    fn schema(&self) -> &Schema {
        &self.catalog.schema
    }

    fn parallelism(&self) -> usize {
        self.snapshot.count_readers()
    }

    fn cheapest(
        &self,
        schema: &Schema,
        table: TableId,
        (via, lookup): (Via, Lookup),
        keys: &KeySet,
        rows: u64,
    ) -> Lookup {
        // A search of an index, for a key or for a row, takes as long as passing over this many rows.
        const SEARCH: u64 = 9;
        let (table, count) = (&schema.tables[table], keys.len() as u64);
        let (key, first) = match via {
            Via::Address => return lookup,
            Via::Key(key) => (key, Operand::Column(schema.keys[key].columns[0])),
            Via::Link(link) => (schema.links[link].key, schema.links[link].columns[0].clone()),
        };
        // The optimizer sorts and searches a list of texts or tuples several times over. To match a link's texts
        // itself, though, the client would need the server to look up each row's parent.
        let is_slow = match schema.key_columns(key).any(|column| column.loose_equality) {
            true => via == Via::Key(key),
            false => schema.keys[key].columns.len() > 1,
        };
        if is_slow && count * 8 > table.rows.max(table.bytes / 512) {
            return Lookup::Client;
        }
        let is_clustered = table.primary_key.first().is_some_and(|&column| first == Operand::Column(column));
        let searches = count + if is_clustered { 0 } else { rows };
        let (own, parent) = (table.column_of(&first), schema.key_columns(key).collect::<Vec<_>>());
        let bitmap = keys.span().and_then(|span| bitmap_length(span, keys.len()));
        let fits = matches!(parent[..], [parent] if are_integers(own, parent))
            && bitmap.is_some_and(|length| 4 * length < self.server.facts().max_packet);
        if fits && searches * SEARCH > table.rows + table.bytes / 400 { Lookup::Scan } else { lookup }
    }

    fn has_room_for(&self, keys: &KeySet) -> bool {
        // Hexadecimal doubles a key.
        keys.len() * 24 + keys.bytes() * 2 < self.server.facts().max_packet / 2
    }

    fn read(&self, schema: &Schema, reads: &[Read], sink: &mut Sink<'_>) -> Result<()> {
        Reading { source: self, schema, connection: &mut *self.reader()? }.all(reads, sink)
    }

    fn lookup(&self, schema: &Schema, table: TableId, via: Via) -> Lookup {
        // An index is of no use on a column that must be converted first.
        let is_converted = |(child, parent): (&Column, &Column)| {
            let are_lists = Class::of(child).is_list() && Class::of(parent).is_list();
            !are_lists && !self.spelling().comparable("", child, parent).is_empty()
        };
        match via {
            Via::Link(link) if schema.column_pairs(link).any(is_converted) => Lookup::Scan,
            _ => query::lookup_by_indexes(schema, table, via),
        }
    }

    fn identifier(&self, name: &str) -> String {
        quote(name)
    }

    fn literal(&self, text: &str) -> String {
        literal(text)
    }

    fn check(&self, snippets: &[Snippet]) -> Result<()> {
        snippets.iter().try_for_each(|snippet| {
            let is_its_fault = |error: &Error| wire::is_refusal(error) || error.kind() == ErrorKind::Usage;
            let checked = self.prepare_all(&snippet_checks(&self.spelling(), snippet));
            checked.map_err(|error| if is_its_fault(&error) { error.at(&snippet.place) } else { error })?;
            self.locks.register_sql(snippet.table, snippet.kind, &snippet.sql);
            Ok(())
        })
    }

    fn describe(&self, table: TableId, sql: &str) -> Result<Column> {
        let columns = self.prepare_all(&expression_checks(&self.spelling(), table, sql))?;
        self.locks.register_sql(table, SnippetKind::Condition, &format!("{sql}\nIS NULL"));
        Ok(types::column(sql, wire::type_name(columns.first().ok_or_else(wire::garbled)?), None))
    }

    fn rejects_nulls(&self, table: TableId, check: &Check, nulls: &[usize]) -> Result<bool> {
        let sql = check_with_nulls(&self.spelling(), &self.catalog.schema, table, check, nulls);
        self.has_row(table, &sql)
    }

    fn find_violated_unique_index(&self, table: TableId, nulls: &[usize]) -> Result<Option<String>> {
        let names: Vec<&str> = nulls.iter().map(|&column| &*self.schema().tables[table].columns[column].name).collect();
        for index in self.catalog.definitions[table].indexes.iter().filter_map(|index| index.as_null_sensitive(&names))
        {
            let sql = index.build_duplicate_query(&self.spelling(), self.schema(), table, nulls);
            if self.has_row(table, &sql).doing(|| format!("testing the unique index {}", index.name))? {
                return Ok(Some(index.name));
            }
        }
        Ok(None)
    }

    /// Starts a new snapshot with the tables pinned, and verifies them against the catalog, which is older.
    fn prepare_tables(&self, tables: &[TableId]) -> Result<()> {
        let tables = snapshot::list_readable_tables(&self.catalog, tables.iter().copied());
        self.snapshot.start(&self.catalog, &tables, &self.locks.pin(&tables)).doing(|| "taking a snapshot")?;
        let mut reader = self.reader()?;
        reader.execute(CATALOG_SETTINGS)?;
        if let Some(table) = self.catalog.find_altered(&mut reader, tables.into_iter())? {
            return Err(create_modification_error(&table.name, Some(qualified(&table.namespace, &table.bare_name))));
        }
        reader.execute(self.server.login_settings())
    }

    fn release(&self) {
        self.snapshot.close();
        self.monitor.stop();
    }

    fn blank(&self, column: &Column) -> Option<String> {
        types::blank(column)
    }

    fn codec(&self) -> &dyn Codec {
        &Cells
    }

    fn destination<'a>(&'a self, location: &str, blueprint: &'a Blueprint) -> Result<Box<dyn Destination + 'a>> {
        Ok(Box::new(MySqlDestination::open(self, location, blueprint)?))
    }

    fn in_place(&self) -> Result<&dyn InPlace> {
        Ok(self)
    }

    fn script<'a>(&'a self, blueprint: &'a Blueprint) -> Result<Box<dyn Script + 'a>> {
        Ok(Box::new(MySqlScript::new(self, blueprint)?))
    }
}
