//! The tables of some databases, as the neutral schema and as the server defines them.

use std::collections::HashMap;

use super::connect::Server;
use super::definition::{Definition, ForeignKey, Index, mentions};
use super::dialect::Spelling;
use super::show_create::{DENIED, read_definitions};
use super::staging;
use super::text::{literal, qualified, quote};
use super::types::{self, Class};
use super::wire::{Connection, shaped};
use crate::error::{Doing, Error, Result};
use crate::schema::{Barrier, Check, Kind, Link, Lookup, NonTable, Operand, Schema, Table, TableId};

/// Databases that every server has.
pub const SYSTEM_DATABASES: &[&str] = &["information_schema", "mysql", "performance_schema", "sys"];

#[derive(Default)]
pub struct Catalog {
    /// The first is the URL's own.
    pub databases: Vec<String>,
    pub schema: Schema,
    /// By table.
    pub definitions: Vec<Definition>,
    pub index_names: Vec<Vec<String>>,
    pub has_default: Vec<Vec<bool>>,
    /// Views and sequences: the kind, the database and the name.
    pub others: Vec<[String; 3]>,
    ids: HashMap<(String, String), TableId>,
    pub folds_names: bool,
}

struct Found {
    table: Table,
    definition: Definition,
    index_names: Vec<String>,
    has_default: Vec<bool>,
}

/// A catalog query, for one database.
pub fn about(database: &str, sql: &str) -> String {
    sql.replace(":database", &literal(database))
}

/// The position of a column, whose name ignores letter case.
pub fn column_named(table: &Table, name: &str) -> Option<usize> {
    let exact = table.columns.iter().position(|column| column.name == name);
    exact.or_else(|| table.columns.iter().position(|column| same_column(&column.name, name)))
}

fn columns_in(table: &Table, sql: &str) -> Vec<usize> {
    let mut columns: Vec<usize> = mentions(sql).iter().filter_map(|name| column_named(table, name)).collect();
    columns.sort_unstable();
    columns.dedup();
    columns
}

pub fn same_column(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

/// For a table that the catalog does not list: whether that is because the login has no right to it.
pub fn is_hidden(connection: &mut Connection, database: &str, table: &str) -> Result<bool> {
    match connection.rows(&format!("SELECT 1 FROM {} LIMIT 0", qualified(database, table))) {
        Err(error) if !super::wire::is_refusal(&error) => Err(error),
        outcome => Ok(outcome.is_err_and(|error| error.code().is_some_and(|code| DENIED.contains(&code)))),
    }
}

impl Catalog {
    /// Reads `databases`, and those of `reachable` that their keys lead to. The session's `sql_mode` must not
    /// change how definitions are printed.
    pub fn read(
        server: &Server,
        connection: &mut Connection,
        databases: Vec<String>,
        reachable: &[String],
    ) -> Result<Self> {
        let mut catalog = Self { databases, folds_names: server.facts().folds_names, ..Self::default() };
        let (mut found, mut next) = (Vec::new(), 0);
        while let Some(database) = catalog.databases.get(next).cloned() {
            let tables =
                catalog.read_tables(connection, &database).doing(|| format!("reading the tables of {database}"))?;
            for key in tables.iter().flat_map(|found| &found.definition.foreign_keys) {
                if reachable.contains(&key.parent_database) && !catalog.databases.contains(&key.parent_database) {
                    catalog.databases.push(key.parent_database.clone());
                }
            }
            found.extend(tables);
            next += 1;
        }
        found.sort_by(|a, b| a.table.name.cmp(&b.table.name));
        for (id, found) in found.into_iter().enumerate() {
            catalog.ids.insert(catalog.id_key(&found.table.namespace, &found.table.bare_name), id);
            catalog.schema.tables.push(found.table);
            catalog.definitions.push(found.definition);
            catalog.index_names.push(found.index_names);
            catalog.has_default.push(found.has_default);
        }
        for (child, definition) in catalog.definitions.clone().iter().enumerate() {
            definition.foreign_keys.iter().for_each(|key| _ = catalog.add_link(child, key));
        }
        Ok(catalog)
    }

    fn id_key(&self, database: &str, name: &str) -> (String, String) {
        if self.folds_names { (database.to_lowercase(), name.to_lowercase()) } else { (database.into(), name.into()) }
    }

    pub fn table_named(&self, database: &str, name: &str) -> Option<TableId> {
        self.ids.get(&self.id_key(database, name)).copied()
    }

    pub fn parent_of(&self, key: &ForeignKey) -> Option<TableId> {
        self.table_named(&key.parent_database, &key.parent)
    }

    pub fn spelling(&self, utc: bool) -> Spelling<'_> {
        Spelling {
            tables: &self.schema.tables,
            index_names: &self.index_names,
            utc,
            buffered: false,
            only_first_parts: false,
        }
    }

    /// A name as reports give it.
    pub fn label(&self, database: &str, name: &str) -> String {
        if database == self.databases[0] { name.to_owned() } else { format!("{database}.{name}") }
    }

    fn read_tables(&mut self, connection: &mut Connection, database: &str) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        let relations = connection.rows(&about(database, include_str!("sql/tables.sql")))?;
        for [name, kind, rows, bytes, data_bytes] in shaped(relations)? {
            match kind.as_str() {
                _ if staging::is_ours(&name) => continue,
                "BASE TABLE" | "SYSTEM VERSIONED" => {}
                "VIEW" | "SEQUENCE" => {
                    let view = NonTable { namespace: database.into(), name: name.clone(), partition_of: None };
                    self.schema.non_tables.extend((kind == "VIEW").then_some(view));
                    self.others.push([kind, database.to_owned(), name]);
                    continue;
                }
                _ => continue,
            }
            let number = |text: &str| text.parse::<u64>().unwrap_or(0);
            // InnoDB counts a table's rows some seconds after they are loaded.
            let rows =
                if number(&rows) == 0 { number(&data_bytes).saturating_sub(16_384) / 100 } else { number(&rows) };
            let table = Table {
                name: self.label(database, &name),
                namespace: database.into(),
                bare_name: name,
                rows,
                bytes: number(&bytes),
                ..Table::default()
            };
            found.push(Found {
                table,
                definition: Definition::default(),
                index_names: Vec::new(),
                has_default: Vec::new(),
            });
        }
        // With no database in use, MariaDB prints every parent with its database, and MySQL those of other ones.
        let names: Vec<(&str, &str)> = found.iter().map(|found| (database, &*found.table.bare_name)).collect();
        let definitions = read_definitions(connection, &names)?;
        // The columns come last, so that `find_altered` also vouches for them.
        let mut columns: HashMap<String, Vec<[String; 8]>> = HashMap::new();
        for row in shaped::<8>(connection.rows(&about(database, include_str!("sql/columns.sql")))?)? {
            columns.entry(row[0].clone()).or_default().push(row);
        }
        for (found, definition) in found.iter_mut().zip(definitions) {
            columns.remove(&found.table.bare_name).into_iter().flatten().for_each(|row| found.add_column(row));
            match definition {
                Ok(definition) => found.define(definition),
                Err(error) if error.code().is_some_and(|code| DENIED.contains(&code)) => {
                    found.table.barrier = Some(Barrier::NoPrivilege);
                }
                Err(error) => return Err(error.doing(found.table.bare_name.clone())),
            }
        }
        Ok(found)
    }

    /// A key whose parent is missing makes no link.
    fn add_link(&mut self, child: TableId, key: &ForeignKey) -> Option<()> {
        let parent = self.parent_of(key)?;
        let find = |table: TableId, names: &[String]| {
            names.iter().map(|name| column_named(&self.schema.tables[table], name)).collect::<Option<Vec<_>>>()
        };
        let (columns, references) = (find(child, &key.columns)?, find(parent, &key.references)?);
        let key = self.schema.key(parent, references, None);
        self.schema.links.push(Link::declared(child, columns.into_iter().map(Operand::Column).collect(), parent, key));
        Some(())
    }

    /// The first of `tables` that now has other columns or keys. The session is as for [`read`](Self::read).
    pub fn find_altered(
        &self,
        connection: &mut Connection,
        tables: impl Iterator<Item = TableId>,
    ) -> Result<Option<&Table>> {
        let known = tables.filter(|&id| !self.definitions[id].columns.is_empty());
        let (tables, before): (Vec<&Table>, Vec<&Definition>) =
            known.map(|id| (&self.schema.tables[id], &self.definitions[id])).unzip();
        let names: Vec<(&str, &str)> = tables.iter().map(|table| (&*table.namespace, &*table.bare_name)).collect();
        for ((table, before), now) in tables.into_iter().zip(before).zip(read_definitions(connection, &names)?) {
            if now.doing(|| format!("checking that {} was not altered", table.name))?.outline() != before.outline() {
                return Ok(Some(table));
            }
        }
        Ok(None)
    }

    /// Fails if [`find_altered`](Self::find_altered) finds a table.
    pub fn refuse_altered(&self, connection: &mut Connection, tables: impl Iterator<Item = TableId>) -> Result<()> {
        match self.find_altered(connection, tables)? {
            Some(table) => Err(Error::failed(format!("{} was altered during the run", table.name))
                .with_hint("nothing was changed; run again once the migration is done")),
            None => Ok(()),
        }
    }

    /// Fails unless the login can see the table's whole definition.
    pub fn definition(&self, table: TableId) -> Result<&Definition> {
        Some(&self.definitions[table]).filter(|definition| !definition.columns.is_empty()).ok_or_else(|| {
            Error::usage(format!("this login cannot read the definition of {}", self.schema.tables[table].name))
                .with_hint("grant it SELECT on the whole table, or list the table under `drop`")
        })
    }
}

impl Found {
    fn add_column(&mut self, [_, name, type_name, collation, nullable, expression, rights, default]: [String; 8]) {
        let (table, generated) = (&mut self.table, !expression.is_empty());
        let column = types::column(&name, &type_name, Some(collation).filter(|name| !name.is_empty()));
        table.formulas.extend(generated.then_some((table.columns.len(), expression)));
        table.columns.push(crate::schema::Column { nullable: nullable == "YES", generated, ..column });
        table.barrier = table.barrier.or((!rights.contains("select")).then_some(Barrier::NoPrivilege));
        self.has_default.push(default == "1");
    }

    fn define(&mut self, definition: Definition) {
        definition.indexes.iter().for_each(|index| self.add_index(index));
        let table = &mut self.table;
        // The catalog's labels have a `?` for each four-byte character.
        for column in table.columns.iter_mut().filter(|column| column.type_name.contains('?')) {
            if let Some(type_name) = definition.find_list_type(&column.name) {
                column.kind = types::column(&column.name, type_name, None).kind;
                column.type_name = type_name.to_owned();
            }
        }
        let own = definition.checks.iter().filter(|check| check.enforced).map(|check| (&check.name, &check.condition));
        for (name, sql) in definition.column_checks.iter().map(|(name, sql)| (name, sql)).chain(own) {
            let columns = columns_in(table, sql);
            // MariaDB's JSON is text with this check.
            if let [only] = columns[..]
                && Class::of(&table.columns[only]) == Class::Text
                && *sql == format!("json_valid({})", quote(&table.columns[only].name))
            {
                table.columns[only].kind = Kind::Json;
                continue;
            }
            table.checks.push(Check { name: name.clone(), columns, sql: sql.clone() });
        }
        if let Some(sql) = definition.partition_bounds() {
            table.bounds.push(Check { name: "the partition bounds".into(), columns: columns_in(table, &sql), sql });
        }
        table.is_foreign = definition.is_remote();
        table.address_lookup = match table.identity() {
            Some(identity) if table.is_indexed(identity) => Lookup::Index,
            Some(_) => Lookup::Scan,
            None => Lookup::Client,
        };
        self.definition = definition;
    }

    fn add_index(&mut self, index: &Index) {
        let table = &mut self.table;
        let leading: Vec<usize> = index.parts.iter().map_while(|part| column_named(table, part.as_ref()?)).collect();
        let is_plain = leading.len() == index.parts.len();
        if index.unique && (!is_plain || !index.prefixes.is_empty()) {
            let prefixes =
                index.prefixes.iter().filter_map(|(name, length)| Some((column_named(table, name)?, *length)));
            table.unique_prefixes.extend(prefixes.collect::<Vec<_>>());
            table.other_unique.push(index.mentions.iter().filter_map(|name| column_named(table, name)).collect());
        }
        if index.name == "PRIMARY" && is_plain {
            table.primary_key = leading.clone();
        } else if index.unique && is_plain {
            table.unique_keys.push(leading.clone());
        }
        if index.is_tree && index.visible && !leading.is_empty() {
            table.indexes.push(leading);
            self.index_names.push(index.name.clone());
        }
    }
}
