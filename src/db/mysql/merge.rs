//! MySQL's part of a [merge](crate::db::existing::merge). The staged table holds the incoming rows, and the
//! destination's own rows are copied into it.
//!
//! The session holds table locks, under which a statement can name a table only once and under no other alias.

use std::collections::HashMap;

use super::builder::Builder;
use super::catalog::same_column;
use super::staging;
use super::store::check_warnings;
use super::survey::{Survey, Target};
use super::text::{qualified, quote, quote_all};
use super::wire::Connection;
use crate::config::OnConflict;
use crate::db::Blueprint;
use crate::db::existing::merge::{CombineMethod, MergeSession, MergeTable, TableReference, explain_unique_violation};
use crate::db::existing::renumber::{IncomingRows, NEW_ID, OLD_ID, RenumberSession, renumber_conflicts};
use crate::error::{Error, Result};
use crate::report::MergeCounts;
use crate::schema::{Column, Kind, TableId};

const DUPLICATE_KEY: &str = "1062";

/// Merges each of the destination's tables into its staged table. `row_counts` is indexed by the source's tables.
pub fn merge_tables(
    connection: &mut Connection,
    builder: &Builder<'_>,
    survey: &Survey,
    blueprint: &Blueprint,
    row_counts: &[u64],
    on_conflict: OnConflict,
) -> Result<HashMap<TableId, MergeCounts>> {
    let mut session = Session { connection, builder, survey, blueprint, current_table: None };
    let mut renumbered_counts = HashMap::new();
    if on_conflict == OnConflict::Renumber {
        let tables: Vec<Option<IncomingRows<'_>>> = (0..row_counts.len())
            .map(|id| locate_incoming_rows(survey, blueprint, id).filter(|_| row_counts[id] > 0))
            .collect();
        renumbered_counts = renumber_conflicts(&mut session, blueprint, &tables)?;
    }
    let mut merge_counts = HashMap::new();
    for id in 0..row_counts.len() {
        let Some(IncomingRows::Staged(table)) = locate_incoming_rows(survey, blueprint, id) else { continue };
        session.current_table = Some(id);
        let renumbered = renumbered_counts.get(&id).copied().unwrap_or(0);
        merge_counts.insert(id, MergeCounts { renumbered, ..table.merge(&mut session, on_conflict)? });
    }
    Ok(merge_counts)
}

fn locate_incoming_rows<'a>(survey: &'a Survey, blueprint: &'a Blueprint, id: TableId) -> Option<IncomingRows<'a>> {
    let target = survey.targets[id].as_ref()?;
    let incoming = TableReference::without_alias(target.staged());
    let Some(counterpart) = &target.old else { return Some(IncomingRows::Loaded(incoming)) };
    let source_table = &blueprint.schema.tables[id];
    Some(IncomingRows::Staged(MergeTable {
        name: &source_table.name,
        definition: &survey.theirs.schema.tables[counterpart.table],
        counterpart,
        columns: source_table.stored_columns().into_iter().filter_map(|column| counterpart.columns[column]).collect(),
        existing: TableReference::without_alias(target.own()),
        incoming,
        may_show_values: blueprint.masked[id].is_empty(),
    }))
}

/// The second name of a staged table, which must be locked along with it.
pub fn alias(target: &Target) -> String {
    quote(&staging::staged(&target.own()))
}

struct Session<'a> {
    connection: &'a mut Connection,
    builder: &'a Builder<'a>,
    survey: &'a Survey,
    blueprint: &'a Blueprint,
    /// The table that is being written, whose masks decide what an error may show.
    current_table: Option<TableId>,
}

impl<'a> Session<'a> {
    fn get_target(&self, table: &MergeTable<'_>) -> &'a Target {
        self.survey.successor(table.counterpart.table).expect("a merged table has a target")
    }

    /// Runs an INSERT, REPLACE or UPDATE on a staged table, and fails if the server had to change a value.
    fn write_rows(&mut self, sql: &str) -> Result<()> {
        // The server computes generated columns again, and one may depend on the time zone.
        self.execute("SET time_zone = @offcut_time_zone")?;
        self.execute(sql)?;
        check_warnings(self.connection, 0).map_err(|error| self.explain_error(error))?;
        self.execute("SET time_zone = '+00:00'")
    }

    fn explain_error(&self, error: Error) -> Error {
        let error = if error.code() == Some(DUPLICATE_KEY) { explain_unique_violation(error) } else { error };
        match self.current_table.and_then(|id| Some((id, self.survey.targets[id].as_ref()?))) {
            Some((id, target)) => self.builder.label(id, target).explain(error),
            None => error,
        }
    }

    /// Statements that keep the incoming rows, fill their other columns from the rows that they update, and add the
    /// destination's remaining rows.
    fn build_update_statements(&self, table: &MergeTable<'_>) -> Vec<String> {
        let existing = &table.existing.from;
        let staged = &table.incoming.from;
        let key_match = table.build_key_match(self);
        let stored = table.definition.stored_columns();
        let get_name = |column: usize| quote(&table.definition.columns[column].name);
        let mut statements = Vec::new();
        if !stored.iter().all(|column| table.columns.contains(column)) {
            // Every column is assigned, or ON UPDATE CURRENT_TIMESTAMP would change it.
            let assignments = stored.iter().map(|&column| {
                let origin = if table.columns.contains(&column) { staged } else { existing };
                format!("{staged}.{0} = {origin}.{0}", get_name(column))
            });
            let assignments = assignments.collect::<Vec<_>>().join(", ");
            statements.push(format!("UPDATE {staged} JOIN {existing} ON {key_match} SET {assignments}"));
        }
        let alias = alias(self.get_target(table));
        let names: Vec<String> = stored.iter().map(|&column| get_name(column)).collect();
        let values: Vec<String> = names.iter().map(|name| format!("{existing}.{name}")).collect();
        statements.push(format!(
            "INSERT INTO {staged} ({}) SELECT {} FROM {existing} LEFT JOIN {staged} AS {alias} ON {} WHERE {alias}.{} <=> NULL",
            names.join(", "),
            values.join(", "),
            key_match.replace(staged, &alias),
            get_name(table.get_key()[0]),
        ));
        statements
    }
}

impl MergeSession for Session<'_> {
    fn execute(&mut self, sql: &str) -> Result<()> {
        self.connection.execute(sql).map_err(|error| self.explain_error(error))
    }

    fn query_value(&mut self, sql: &str) -> Result<String> {
        self.connection.value(sql)
    }

    fn quote(&self, name: &str) -> String {
        quote(name)
    }

    fn build_row_equality(&self, existing: &TableReference, incoming: &TableReference, columns: &[&Column]) -> String {
        let build_equality = |column: &&Column| {
            let values = [existing, incoming].map(|table| self.qualify_column(table, column));
            // A collation finds different texts equal. A cast of a long value is NULL, while its hash is not.
            let is_string = matches!(column.kind, Kind::Text { .. } | Kind::Bytes { .. } | Kind::Json);
            let [existing, incoming] =
                if is_string || column.structured { values.map(|value| format!("SHA2({value}, 256)")) } else { values };
            format!("{existing} <=> {incoming}")
        };
        format!("({})", columns.iter().map(build_equality).collect::<Vec<_>>().join(" AND "))
    }

    /// Equal rows cannot be deleted one by one, so those that stay are copied to a temporary table and back.
    fn delete_equal_keyless_rows(&mut self, table: &MergeTable<'_>) -> Result<()> {
        let existing = &table.existing.from;
        let staged = &table.incoming.from;
        if self.query_value(&format!("SELECT 1 FROM {existing} LIMIT 1"))?.is_empty() {
            return Ok(());
        }
        let columns = table.columns.iter().map(|&column| &table.definition.columns[column]);
        let hash = self.survey.theirs.spelling(true).fingerprint(columns.clone());
        let names = quote_all(columns.map(|column| &column.name));
        let new_rows = qualified(&table.definition.namespace, &staging::twin("new rows"));
        self.execute(&format!(
            "CREATE TEMPORARY TABLE {new_rows} AS SELECT {names} \
             FROM (SELECT {names}, {hash} AS _offcut_hash, ROW_NUMBER() OVER (PARTITION BY {hash}) AS _offcut_nth FROM {staged}) ours \
             LEFT JOIN (SELECT {hash} AS _offcut_hash, COUNT(*) AS _offcut_copies FROM {existing} GROUP BY 1) theirs USING (_offcut_hash) \
             WHERE _offcut_nth > IFNULL(_offcut_copies, 0)"
        ))?;
        self.execute(&format!("DELETE FROM {staged}"))?;
        self.write_rows(&format!("INSERT INTO {staged} ({names}) SELECT {names} FROM {new_rows}"))?;
        self.execute(&format!("DROP TEMPORARY TABLE {new_rows}"))
    }

    fn combine_rows(&mut self, table: &MergeTable<'_>, method: CombineMethod, incoming_count: u64) -> Result<u64> {
        let stored = table.definition.stored_columns();
        let names = quote_all(stored.iter().map(|&column| &table.definition.columns[column].name));
        let copy = format!("INTO {} ({names}) SELECT {names} FROM {}", table.incoming.from, table.existing.from);
        match method {
            CombineMethod::Insert => self.write_rows(&format!("INSERT {copy}"))?,
            CombineMethod::InsertOrUpdate => {
                self.build_update_statements(table).iter().try_for_each(|sql| self.write_rows(sql))?;
            }
            CombineMethod::InsertOrSkip => {
                self.write_rows(&format!("REPLACE {copy}"))?;
                let combined_count = self.query_count(&table.incoming.from)?;
                return Ok(combined_count.saturating_sub(self.query_count(&table.existing.from)?));
            }
        }
        Ok(incoming_count)
    }
}

impl RenumberSession for Session<'_> {
    fn create_id_map(&mut self) -> Result<String> {
        let name = qualified(&self.survey.theirs.databases[0], &staging::twin("id_map"));
        self.execute(&format!("CREATE TEMPORARY TABLE {name} ({OLD_ID} bigint PRIMARY KEY, {NEW_ID} bigint)"))?;
        Ok(name)
    }

    fn get_last_generated_id(&mut self, table: &MergeTable<'_>, column: &Column) -> Result<Option<i128>> {
        let definition = &self.survey.theirs.definitions[table.counterpart.table];
        let auto_column = definition.auto_column.as_ref().filter(|name| same_column(name, &column.name));
        Ok(auto_column.map(|_| i128::from(definition.counter()) - 1))
    }

    fn rewrite_ids(
        &mut self,
        table: TableId,
        incoming: &TableReference,
        column: &Column,
        id_map: &str,
        condition: &str,
    ) -> Result<()> {
        self.current_table = Some(table);
        let counterpart = self.survey.targets[table].as_ref().and_then(|target| target.old.as_ref());
        let definition = counterpart
            .map_or(&self.blueprint.schema.tables[table], |found| &self.survey.theirs.schema.tables[found.table]);
        let mut assignments = vec![format!("{} = {NEW_ID}", self.qualify_column(incoming, column))];
        // Unless it is assigned, a column with ON UPDATE CURRENT_TIMESTAMP changes.
        let is_timestamp = |other: &&Column| {
            !other.generated && ["timestamp", "datetime"].iter().any(|name| other.type_name.starts_with(name))
        };
        for timestamp in definition.columns.iter().filter(is_timestamp) {
            assignments.push(format!("{0} = {0}", self.qualify_column(incoming, timestamp)));
        }
        self.write_rows(&format!(
            "UPDATE {} JOIN {id_map} ON {condition} SET {}",
            incoming.from,
            assignments.join(", ")
        ))
    }
}
