//! PostgreSQL's part of a [merge](crate::db::existing::merge). The staging tables are temporary tables.

use super::{Occupied, Survey};
use crate::config::OnConflict;
use crate::db::Blueprint;
use crate::db::existing::merge::{CombineMethod, MergeSession, MergeTable, TableReference, explain_unique_violation};
use crate::db::existing::renumber::{IncomingRows, NEW_ID, OLD_ID, RenumberSession, renumber_conflicts};
use crate::db::postgres::obstacles::Removed;
use crate::db::postgres::wire::Client;
use crate::db::postgres::{literal, quote, session, with_oids};
use crate::error::{Error, Result};
use crate::report::MergeCounts;
use crate::schema::{Column, TableId};

const ID_MAP: &str = "pg_temp.offcut_id_map";
/// ON CONFLICT is refused on a table with a deferrable key, or with a rule.
const ON_CONFLICT_UNSUPPORTED: [&str; 2] = ["55000", "0A000"];
/// Violations of a unique key, and of an exclusion constraint.
const KEY_VIOLATIONS: [&str; 2] = ["23505", "23P01"];
/// From this many incoming rows, the indexes of a table that has fewer are better built anew.
const REINDEX_ROW_COUNT: u64 = 20_000;

/// The staging table for one of the source's tables.
pub fn get_staging_name(table: TableId) -> String {
    format!("pg_temp.offcut_rows_{table}")
}

fn has_code(error: &Error, codes: &[&str]) -> bool {
    error.code().is_some_and(|code| codes.contains(&code))
}

fn list_column_names(table: &MergeTable<'_>, columns: &[usize]) -> String {
    columns.iter().map(|&column| quote(&table.definition.columns[column].name)).collect::<Vec<_>>().join(", ")
}

impl Occupied<'_> {
    /// `None` unless the rows of the source's `table` go to a staging table.
    fn describe_merge<'s>(&'s self, blueprint: &'s Blueprint, table: TableId) -> Option<MergeTable<'s>> {
        let counterpart = self.survey.counterpart(table).filter(|found| !self.emptied.contains(&found.table))?;
        let source_table = &blueprint.schema.tables[table];
        let stored = source_table.stored_columns();
        Some(MergeTable {
            name: &source_table.name,
            definition: &self.survey.theirs.schema.tables[counterpart.table],
            counterpart,
            columns: stored.into_iter().filter_map(|column| counterpart.columns[column]).collect(),
            existing: TableReference::with_alias(&self.survey.alone(counterpart.table), "_offcut_existing"),
            incoming: TableReference::with_alias(&get_staging_name(table), &quote(&source_table.bare_name)),
            may_show_values: blueprint.masked[table].is_empty(),
        })
    }

    /// A statement that creates the staging table for the source's `table`, if it needs one.
    pub(super) fn build_create_staging(&self, blueprint: &Blueprint, table: TableId) -> Option<String> {
        let merge = self.describe_merge(blueprint, table)?;
        let names = list_column_names(&merge, &merge.columns);
        let staging = get_staging_name(table);
        Some(format!("CREATE TABLE {staging} AS SELECT {names} FROM {} WITH NO DATA;", merge.existing.from))
    }

    /// Operators and the functions of checks are found on the search paths of both databases.
    pub(super) fn build_set_merge_search_path(&self) -> String {
        let paths = [&*self.survey.source.catalog.search_path, &self.survey.theirs.search_path];
        session::set_search_path(
            "LOCAL",
            &paths.into_iter().filter(|path| !path.is_empty()).collect::<Vec<_>>().join(", "),
        )
    }

    /// Called once a table's rows are in its staging table. `renumber` must wait for the rows of all tables.
    pub fn finish_staging(&self, client: &mut Client, blueprint: &Blueprint, table: TableId) -> Result<()> {
        client.execute(&format!("ANALYZE {}", get_staging_name(table)))?;
        if self.survey.source.context.config.on_conflict == OnConflict::Renumber {
            return Ok(());
        }
        self.merge_table(client, blueprint, table, 0)
    }

    /// With `on_conflict: renumber`, renumbers and merges all tables. `row_counts` is indexed by the source's tables.
    pub fn renumber_and_merge(&self, client: &mut Client, blueprint: &Blueprint, row_counts: &[u64]) -> Result<()> {
        let source = self.survey.source;
        if source.context.config.on_conflict != OnConflict::Renumber {
            return Ok(());
        }
        let locate_rows = |table: TableId| match self.describe_merge(blueprint, table) {
            Some(merge) => IncomingRows::Staged(merge),
            None => {
                let root = source.catalog.root(table);
                let only = if root.kind == 'p' { "" } else { "ONLY " };
                IncomingRows::Loaded(TableReference::with_alias(
                    &format!("{only}{}", root.qualified()),
                    &quote(&root.name),
                ))
            }
        };
        let tables: Vec<_> =
            (0..row_counts.len()).map(|table| (row_counts[table] > 0).then(|| locate_rows(table))).collect();
        let is_staged = |table: &TableId| matches!(tables[*table], Some(IncomingRows::Staged(_)));
        let staged: Vec<TableId> = (0..tables.len()).filter(is_staged).collect();
        if staged.is_empty() {
            return Ok(());
        }
        client.execute(&self.build_set_merge_search_path())?;
        let renumbered_counts = renumber_conflicts(&mut Session { client, survey: &self.survey }, blueprint, &tables)?;
        for table in staged {
            self.merge_table(client, blueprint, table, renumbered_counts.get(&table).copied().unwrap_or(0))?;
            client.execute(&format!("ANALYZE {}", source.catalog.root(table).qualified()))?;
        }
        client.execute(&session::set_search_path("LOCAL", ""))
    }

    fn merge_table(&self, client: &mut Client, blueprint: &Blueprint, table: TableId, renumbered: u64) -> Result<()> {
        let merge = self.describe_merge(blueprint, table).expect("the table has a staging table");
        let on_conflict = self.survey.source.context.config.on_conflict;
        let counts = merge.merge(&mut Session { client, survey: &self.survey }, on_conflict)?;
        self.merge_counts.lock().insert(table, MergeCounts { renumbered, ..counts });
        client.execute(&format!("DROP TABLE {}", get_staging_name(table)))
    }
}

struct Session<'a> {
    client: &'a mut Client,
    survey: &'a Survey<'a>,
}

impl Session<'_> {
    /// Runs `work` under a savepoint. Returns `None`, with nothing changed, if it fails with one of `codes`.
    fn try_in_savepoint<T>(
        &mut self,
        codes: &[&str],
        work: impl FnOnce(&mut Client) -> Result<T>,
    ) -> Result<Option<T>> {
        self.client.execute("SAVEPOINT offcut_merge")?;
        match work(self.client) {
            Ok(value) => self.client.execute("RELEASE offcut_merge").map(|()| Some(value)),
            Err(error) if has_code(&error, codes) => {
                self.client.execute("ROLLBACK TO offcut_merge; RELEASE offcut_merge").map(|()| None)
            }
            Err(error) => Err(error),
        }
    }

    /// A condition, starting with AND, that no existing row has the incoming row's values of `key`.
    fn build_key_absence(&self, table: &MergeTable<'_>, key: &[usize]) -> String {
        let build_equality = |&index: &usize| {
            let column = &table.definition.columns[index];
            format!(
                "{} = {}",
                self.qualify_column(&table.existing, column),
                self.qualify_column(&table.incoming, column)
            )
        };
        let equalities: Vec<String> = key.iter().map(build_equality).collect();
        format!(" AND NOT EXISTS (SELECT FROM {} WHERE {})", table.existing.from, equalities.join(" AND "))
    }

    /// A statement that overwrites the existing rows with the incoming rows of the same key.
    fn build_update(&self, table: &MergeTable<'_>) -> String {
        let oid = self.survey.theirs.members[table.counterpart.table][0];
        let is_updated = |&&index: &&usize| {
            let column = &table.definition.columns[index];
            // A key's spelling may differ where its type finds several equal.
            (!table.get_key().contains(&index) || column.loose_equality)
                && !self.survey.always_generated.contains(&(oid, column.name.clone()))
        };
        let columns = table.columns.iter().filter(is_updated).map(|&index| &table.definition.columns[index]);
        let assignments: Vec<String> = columns
            .map(|column| format!("{} = {}", quote(&column.name), self.qualify_column(&table.incoming, column)))
            .collect();
        if assignments.is_empty() {
            return String::new();
        }
        let key_match = table.build_key_match(self);
        format!(
            "UPDATE {} SET {} FROM {} WHERE {key_match};",
            table.existing.from,
            assignments.join(", "),
            table.incoming.from
        )
    }

    /// Runs `sql` with the table's indexes dropped, if it has far fewer rows than it gets, and builds them again.
    /// Returns `None`, with nothing changed, if it does not, or if a unique key is violated.
    fn try_without_indexes(&mut self, table: &MergeTable<'_>, incoming_count: u64, sql: &str) -> Result<Option<u64>> {
        let oid = self.survey.theirs.members[table.counterpart.table][0];
        // Row-level security could hide the rows that are there.
        let is_plain = self.survey.theirs.relations[&oid].kind == 'r' && table.definition.barrier.is_none();
        if !is_plain || incoming_count < REINDEX_ROW_COUNT || table.definition.rows >= incoming_count {
            return Ok(None);
        }
        self.try_in_savepoint(&KEY_VIOLATIONS, |client| {
            let indexes = Removed::indexes(client, &[oid])?;
            // With no index, a nested loop would read the table for each row.
            let count = query_optional_count(client, &format!("SET LOCAL enable_nestloop = off; {sql}"))?;
            client.execute("SET LOCAL enable_nestloop TO DEFAULT")?;
            indexes.restore(client).map(|()| count.unwrap_or(incoming_count))
        })
    }
}

/// Runs `sql`, and returns its count if it is a query.
fn query_optional_count(client: &mut Client, sql: &str) -> Result<Option<u64>> {
    Ok(client.records(sql)?.first().map(|row| row.number(0)))
}

impl MergeSession for Session<'_> {
    fn execute(&mut self, sql: &str) -> Result<()> {
        self.client.execute(sql)
    }

    fn query_value(&mut self, sql: &str) -> Result<String> {
        Ok(self.client.records(sql)?.first().map(|row| row.text(0).to_owned()).unwrap_or_default())
    }

    fn quote(&self, name: &str) -> String {
        quote(name)
    }

    fn build_row_equality(&self, existing: &TableReference, incoming: &TableReference, columns: &[&Column]) -> String {
        // Not every type has an equality, but each has a text.
        let [existing, incoming] = [existing, incoming].map(|table| {
            let values: Vec<String> = columns.iter().map(|column| self.qualify_column(table, column)).collect();
            format!("ROW({})::text COLLATE \"C\"", values.join(", "))
        });
        // IS TRUE keeps the planner from computing the text of every existing row as a join key.
        format!("({existing} = {incoming}) IS TRUE")
    }

    fn delete_equal_keyless_rows(&mut self, table: &MergeTable<'_>) -> Result<()> {
        let content = format!("ROW({})::text COLLATE \"C\"", list_column_names(table, &table.columns));
        self.client.execute(&format!(
            "DELETE FROM {incoming} WHERE ctid = ANY (ARRAY(SELECT address \
             FROM (SELECT ctid, {content}, row_number() OVER (PARTITION BY {content}) FROM {incoming}) incoming (address, content, number) \
             JOIN (SELECT {content}, count(*) FROM {existing} GROUP BY 1) existing (content, row_count) USING (content) \
             WHERE number <= row_count))",
            incoming = table.incoming.from,
            existing = table.existing.from,
        ))
    }

    fn combine_rows(&mut self, table: &MergeTable<'_>, method: CombineMethod, incoming_count: u64) -> Result<u64> {
        let names = list_column_names(table, &table.columns);
        let column_list = if names.is_empty() { String::new() } else { format!("({names})") };
        let insert = format!(
            "INSERT INTO {} {column_list} OVERRIDING SYSTEM VALUE SELECT {names} FROM {} WHERE true",
            self.survey.theirs.root(table.counterpart.table).qualified(),
            table.incoming.from
        );
        let build_count =
            |insert: &str| format!("WITH inserted AS ({insert} RETURNING 1) SELECT count(*) FROM inserted");
        let sql = match method {
            CombineMethod::Insert => insert.clone(),
            CombineMethod::InsertOrUpdate => {
                format!("{}{insert}{}", self.build_update(table), self.build_key_absence(table, table.get_key()))
            }
            CombineMethod::InsertOrSkip => {
                let keys =
                    table.definition.keys().filter(|key| key.iter().all(|column| table.columns.contains(column)));
                build_count(&keys.fold(insert.clone(), |sql, key| sql + &self.build_key_absence(table, key)))
            }
        };
        if let Some(count) = self.try_without_indexes(table, incoming_count, &sql)? {
            return Ok(count);
        }
        if method == CombineMethod::InsertOrSkip {
            // Only ON CONFLICT knows unique indexes on expressions, and exclusion constraints.
            let skipping = build_count(&format!("{insert} ON CONFLICT DO NOTHING"));
            let count =
                self.try_in_savepoint(&ON_CONFLICT_UNSUPPORTED, |client| query_optional_count(client, &skipping))?;
            if let Some(count) = count.flatten() {
                return Ok(count);
            }
        }
        match query_optional_count(self.client, &sql) {
            Ok(count) => Ok(count.unwrap_or(incoming_count)),
            Err(error) if has_code(&error, &KEY_VIOLATIONS) && method != CombineMethod::InsertOrSkip => {
                Err(explain_unique_violation(error))
            }
            Err(error) => Err(error),
        }
    }
}

impl RenumberSession for Session<'_> {
    fn create_id_map(&mut self) -> Result<String> {
        self.client.execute(&format!("CREATE TABLE {ID_MAP} ({OLD_ID} bigint PRIMARY KEY, {NEW_ID} bigint)"))?;
        Ok(ID_MAP.to_owned())
    }

    fn get_last_generated_id(&mut self, table: &MergeTable<'_>, column: &Column) -> Result<Option<i128>> {
        let catalog = &self.survey.theirs;
        let sequences = catalog.relations.iter().filter(|(_, relation)| relation.kind == 'S').map(|(oid, _)| oid);
        let users = with_oids(include_str!("../../sql/sequence_users.sql"), sequences);
        let sql = format!(
            "SELECT COALESCE(pg_catalog.pg_sequence_last_value(sequence), 0) \
             FROM ({}) users (sequence, step, relation, relation_name, column_name) \
             WHERE relation = {} AND column_name = pg_catalog.quote_ident({})",
            users.trim_end().trim_end_matches(';'),
            catalog.members[table.counterpart.table][0],
            literal(&column.name)
        );
        Ok(self.query_value(&sql)?.parse().ok())
    }

    fn analyze_table(&mut self, name: &str) -> Result<()> {
        self.client.execute(&format!("ANALYZE {name}"))
    }
}
