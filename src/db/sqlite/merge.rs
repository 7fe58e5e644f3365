//! SQLite's part of a [merge](crate::db::existing::merge). The staging tables are temporary tables.

use std::collections::HashMap;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, ffi};

use super::catalog::{Catalog, same_name};
use super::dialect::{literal, quote};
use crate::config::OnConflict;
use crate::db::Blueprint;
use crate::db::existing::merge::{CombineMethod, MergeSession, MergeTable, TableReference, explain_unique_violation};
use crate::db::existing::renumber::{IncomingRows, NEW_ID, OLD_ID, RenumberSession, renumber_conflicts};
use crate::db::existing::{Counterpart, Existing};
use crate::error::{Error, Result};
use crate::report::MergeCounts;
use crate::schema::{Column, Kind, Table, TableId};

const ID_MAP: &str = "temp._offcut_id_map";

/// The merge into one database.
pub struct Merge {
    /// By table of the source: the destination's table, if it has rows.
    counterparts: Vec<Option<Counterpart>>,
}

impl Merge {
    /// Finds the tables of `destination` that have rows.
    pub fn plan(
        connection: &Connection,
        blueprint: &Blueprint,
        destination: &Catalog,
        existing: &Existing,
    ) -> Result<Self> {
        let mut counterparts = Vec::new();
        for counterpart in &existing.tables {
            let mut counterpart = counterpart.clone();
            if let Some(found) = &mut counterpart {
                destination.readable(found.table)?;
                let layout = &destination.layouts[found.table];
                if layout.is_virtual {
                    // A search index identifies its rows by their rowids.
                    found.key.clone_from(&layout.address);
                    found.content.clear();
                }
                let name = quote(&destination.schema.tables[found.table].name);
                if !connection.prepare(&format!("SELECT 1 FROM main.{name}"))?.exists([])? {
                    counterpart = None;
                }
            }
            counterparts.push(counterpart);
        }
        let merge = Self { counterparts };
        merge.validate_rowid_links(blueprint, destination)?;
        Ok(merge)
    }

    /// Merged rows get new rowids, unless the rowid is a declared column. A link to or from one would break.
    fn validate_rowid_links(&self, blueprint: &Blueprint, destination: &Catalog) -> Result<()> {
        let schema = &blueprint.schema;
        let gets_new_rowid = |table: TableId, column: usize| {
            let counterpart = self.counterparts[table].as_ref();
            schema.tables[table].columns[column].internal
                && counterpart.is_some_and(|found| !destination.layouts[found.table].is_virtual)
        };
        for (id, link) in schema.links.iter().enumerate().filter(|(_, link)| !blueprint.dropped[link.child]) {
            if schema.keys[link.key].columns.iter().any(|&column| gets_new_rowid(link.parent, column))
                || link.plain_columns().any(|column| gets_new_rowid(link.child, column))
            {
                let message = format!("the link {} uses rowids, which a merge does not keep", schema.link_label(id));
                return Err(Error::usage(message).with_hint("give the table an INTEGER PRIMARY KEY"));
            }
        }
        Ok(())
    }

    /// By column of the source in `columns`: the destination's column, unless it is not written. `None` for a table
    /// whose rows need no staging table.
    pub fn get_staged_columns(
        &self,
        destination: &Catalog,
        table: TableId,
        columns: &[usize],
    ) -> Option<Vec<Option<usize>>> {
        let counterpart = self.counterparts[table].as_ref()?;
        let definition = &destination.schema.tables[counterpart.table];
        let is_virtual = destination.layouts[counterpart.table].is_virtual;
        let is_written = |column: &usize| is_virtual || !definition.columns[*column].internal;
        Some(columns.iter().map(|&column| counterpart.columns[column].filter(is_written)).collect())
    }

    /// Merges the staged rows. `row_counts` is indexed by the source's tables.
    pub fn run(
        &self,
        connection: &Connection,
        blueprint: &Blueprint,
        destination: &Catalog,
        row_counts: &[u64],
        on_conflict: OnConflict,
    ) -> Result<HashMap<TableId, MergeCounts>> {
        let mut session = Session { connection, destination };
        let tables: Vec<Option<IncomingRows<'_>>> = (0..row_counts.len())
            .map(|id| (row_counts[id] > 0).then(|| self.locate_incoming_rows(blueprint, destination, id)))
            .collect();
        let mut renumbered_counts = HashMap::new();
        if on_conflict == OnConflict::Renumber {
            renumbered_counts = renumber_conflicts(&mut session, blueprint, &tables)?;
        }
        let mut merge_counts = HashMap::new();
        for (id, rows) in tables.iter().enumerate() {
            let Some(IncomingRows::Staged(table)) = rows else { continue };
            let renumbered = renumbered_counts.get(&id).copied().unwrap_or(0);
            merge_counts.insert(id, MergeCounts { renumbered, ..table.merge(&mut session, on_conflict)? });
            connection.execute_batch(&format!("DROP TABLE {}", get_staging_name(id)))?;
        }
        Ok(merge_counts)
    }

    fn locate_incoming_rows<'a>(
        &'a self,
        blueprint: &'a Blueprint,
        destination: &'a Catalog,
        id: TableId,
    ) -> IncomingRows<'a> {
        let source_table = &blueprint.schema.tables[id];
        let name = quote(&source_table.name);
        let Some(counterpart) = &self.counterparts[id] else {
            return IncomingRows::Loaded(TableReference::with_alias(&format!("main.{name}"), &name));
        };
        let columns = self.get_staged_columns(destination, id, &source_table.stored_columns());
        IncomingRows::Staged(MergeTable {
            name: &source_table.name,
            definition: &destination.schema.tables[counterpart.table],
            counterpart,
            columns: columns.into_iter().flatten().flatten().collect(),
            existing: TableReference::with_alias(&format!("main.{name}"), "_offcut_existing"),
            incoming: TableReference::with_alias(&get_staging_name(id), &name),
            may_show_values: blueprint.masked[id].is_empty(),
        })
    }
}

/// The staging table for one of the source's tables.
pub fn get_staging_name(table: TableId) -> String {
    format!("temp._offcut_rows_{table}")
}

/// A statement that creates a staging table, whose `columns` have the affinities of those of `definition`.
pub fn build_create_staging(table: TableId, definition: &Table, columns: &[Option<usize>]) -> String {
    let names = columns.iter().flatten().map(|&column| format!("{0} AS {0}", quote(&definition.columns[column].name)));
    let names = names.collect::<Vec<_>>().join(", ");
    format!("CREATE TABLE {} AS SELECT {names} FROM main.{} LIMIT 0", get_staging_name(table), quote(&definition.name))
}

struct Session<'a> {
    connection: &'a Connection,
    destination: &'a Catalog,
}

/// Expressions that are equal in two rows only if `value` has the same bytes and the same storage class in both.
fn build_exact_values(value: &str, column: &Column) -> String {
    // 1 equals 1.0, and only an untyped column can hold both.
    let class = if column.kind == Kind::Any { format!(", typeof({value})") } else { String::new() };
    format!("{value} COLLATE BINARY{class}")
}

fn list_column_names(table: &MergeTable<'_>, columns: &[usize]) -> String {
    columns.iter().map(|&column| quote(&table.definition.columns[column].name)).collect::<Vec<_>>().join(", ")
}

impl MergeSession for Session<'_> {
    fn execute(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection.execute(sql, []).map(drop)?)
    }

    fn query_value(&mut self, sql: &str) -> Result<String> {
        let value = self.connection.query_row(sql, [], |row| {
            Ok(match row.get_ref(0)? {
                ValueRef::Null => String::new(),
                ValueRef::Integer(integer) => integer.to_string(),
                ValueRef::Real(real) => real.to_string(),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            })
        });
        Ok(value.optional()?.unwrap_or_default())
    }

    fn quote(&self, name: &str) -> String {
        quote(name)
    }

    fn build_key_equality(&self, existing: &str, incoming: &str, column: &Column) -> String {
        let collation = column.collation.as_ref().filter(|_| column.loose_equality);
        format!(
            "{existing} = {incoming}{}",
            collation.map(|name| format!(" COLLATE {}", quote(name))).unwrap_or_default()
        )
    }

    fn build_row_equality(&self, existing: &TableReference, incoming: &TableReference, columns: &[&Column]) -> String {
        let [existing, incoming] = [existing, incoming].map(|table| {
            let values = columns.iter().map(|column| build_exact_values(&self.qualify_column(table, column), column));
            values.collect::<Vec<_>>().join(", ")
        });
        // Inside CASE, the planner does not look rows up by these values instead of by the key.
        format!("CASE WHEN ({existing}) IS ({incoming}) THEN 1 ELSE 0 END")
    }

    fn delete_equal_keyless_rows(&mut self, table: &MergeTable<'_>) -> Result<()> {
        let columns: Vec<&Column> = table.columns.iter().map(|&index| &table.definition.columns[index]).collect();
        let is_free = |name: &&str| !columns.iter().any(|column| same_name(&column.name, name));
        let rowid = ["rowid", "_rowid_", "oid"].into_iter().find(is_free).unwrap_or("rowid");
        let names = list_column_names(table, &table.columns);
        let exact: Vec<String> =
            columns.iter().map(|column| build_exact_values(&quote(&column.name), column)).collect();
        // Within each group of equal rows the existing ones, whose position is NULL, sort first.
        self.execute(&format!(
            "DELETE FROM {incoming} WHERE {rowid} IN (SELECT _offcut_position FROM (
                 SELECT _offcut_position, row_number() OVER equal AS number, sum(_offcut_position IS NULL) OVER equal AS existing_count
                 FROM (SELECT NULL AS _offcut_position, {names} FROM {existing} UNION ALL SELECT {rowid}, {names} FROM {incoming})
                 WINDOW equal AS (PARTITION BY {exact} ORDER BY _offcut_position)
             ) WHERE number > existing_count AND number <= 2 * existing_count)",
            incoming = table.incoming.from,
            existing = table.existing.from,
            exact = exact.join(", "),
        ))
    }

    fn combine_rows(&mut self, table: &MergeTable<'_>, method: CombineMethod, _incoming_count: u64) -> Result<u64> {
        let is_virtual = self.destination.layouts[table.counterpart.table].is_virtual;
        // FAIL overrides a table's own ON CONFLICT, which could lose rows unseen. Virtual tables take no upsert.
        let (action, suffix) = match method {
            CombineMethod::Insert => ("FAIL", String::new()),
            CombineMethod::InsertOrSkip if is_virtual => {
                let match_query =
                    format!("SELECT 1 FROM {} WHERE {}", table.existing.from, table.build_key_match(self));
                ("FAIL", format!("AND NOT EXISTS ({match_query})"))
            }
            CombineMethod::InsertOrSkip => ("FAIL", "ON CONFLICT DO NOTHING".to_owned()),
            CombineMethod::InsertOrUpdate if is_virtual => ("REPLACE", String::new()),
            CombineMethod::InsertOrUpdate => {
                let names = table.columns.iter().map(|&column| quote(&table.definition.columns[column].name));
                let assignments: Vec<String> = names.map(|name| format!("{name} = excluded.{name}")).collect();
                let key = list_column_names(table, table.get_key());
                ("FAIL", format!("ON CONFLICT ({key}) DO UPDATE SET {}", assignments.join(", ")))
            }
        };
        let names = list_column_names(table, &table.columns);
        let sql = format!(
            "INSERT OR {action} INTO main.{} AS _offcut_target ({names}) SELECT {names} FROM {} WHERE true {suffix}",
            quote(&table.definition.name),
            table.incoming.from
        );
        match self.connection.execute(&sql, []) {
            Ok(row_count) => Ok(row_count as u64),
            Err(error)
                if error
                    .sqlite_error()
                    .is_some_and(|cause| cause.extended_code.get() == ffi::SQLITE_CONSTRAINT_UNIQUE) =>
            {
                Err(explain_unique_violation(error.into()))
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl RenumberSession for Session<'_> {
    fn create_id_map(&mut self) -> Result<String> {
        self.execute(&format!("CREATE TABLE {ID_MAP} ({OLD_ID} INTEGER PRIMARY KEY, {NEW_ID} INTEGER)"))?;
        Ok(ID_MAP.to_owned())
    }

    /// A virtual table's ids usually mirror another table's, and no foreign key says which.
    fn can_assign_ids(&self, table: &MergeTable<'_>) -> bool {
        !self.destination.layouts[table.counterpart.table].is_virtual
    }

    fn get_last_generated_id(&mut self, table: &MergeTable<'_>, _column: &Column) -> Result<Option<i128>> {
        if !self.destination.layouts[table.counterpart.table].autoincrement {
            return Ok(None);
        }
        let sql = format!("SELECT seq FROM main.sqlite_sequence WHERE name = {}", literal(&table.definition.name));
        Ok(Some(self.query_value(&sql)?.parse().unwrap_or(0)))
    }
}
