//! `if_exists: merge`, written once for every engine.
//!
//! The subset's rows of a table are first loaded into a staging table. SQL then compares them with the destination's:
//!
//! 1. Incoming rows that equal an existing row in every written column are deleted, and count as skipped.
//! 2. Each remaining row whose key matches an existing row is a conflict, which `on_conflict` resolves.
//! 3. The engine combines the two tables.
//!
//! With `on_conflict: renumber`, [`renumber`](super::renumber) runs on all tables before step 1 runs on any.

use super::Counterpart;
use crate::config::OnConflict;
use crate::error::{Doing, Error, Result};
use crate::report::{MergeCounts, counted};
use crate::schema::{Column, Table};

/// A table as a statement refers to it.
#[derive(Debug, Clone)]
pub struct TableReference {
    /// The item of a FROM clause, with its alias if it has one.
    pub from: String,
    /// What precedes the dot in a reference to one of its columns.
    pub qualifier: String,
}

impl TableReference {
    pub fn with_alias(table: &str, alias: &str) -> Self {
        Self { from: format!("{table} AS {alias}"), qualifier: alias.to_owned() }
    }

    pub fn without_alias(table: String) -> Self {
        Self { from: table.clone(), qualifier: table }
    }
}

/// The SQL that differs between engines, and a connection to run it on.
pub trait MergeSession {
    fn execute(&mut self, sql: &str) -> Result<()>;

    /// The first value of the first row, as text. Empty if it is NULL or there is no row.
    fn query_value(&mut self, sql: &str) -> Result<String>;

    fn quote(&self, name: &str) -> String;

    /// A condition that is true if a unique index of `column` finds the two values equal.
    fn build_key_equality(&self, existing: &str, incoming: &str, _column: &Column) -> String {
        format!("{existing} = {incoming}")
    }

    /// A condition that is true if the two rows hold exactly the same values in `columns`. It is never NULL.
    fn build_row_equality(&self, existing: &TableReference, incoming: &TableReference, columns: &[&Column]) -> String;

    /// Deletes one incoming row for each existing row that equals it in all written columns.
    fn delete_equal_keyless_rows(&mut self, table: &MergeTable<'_>) -> Result<()>;

    /// Combines the incoming rows with the existing ones, and returns how many it inserted or updated.
    fn combine_rows(&mut self, table: &MergeTable<'_>, method: CombineMethod, incoming_count: u64) -> Result<u64>;

    fn query_count(&mut self, from: &str) -> Result<u64> {
        let count = self.query_value(&format!("SELECT count(*) FROM {from}"))?;
        count.parse().map_err(|_| Error::failed("the server returned no row count"))
    }

    fn qualify_column(&self, table: &TableReference, column: &Column) -> String {
        format!("{}.{}", table.qualifier, self.quote(&column.name))
    }
}

/// What [`MergeSession::combine_rows`] does with an incoming row that violates a unique key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CombineMethod {
    /// It fails.
    Insert,
    /// It leaves the row out.
    InsertOrSkip,
    /// It updates the row with the same [key](Counterpart::key), and fails on any other unique key.
    InsertOrUpdate,
}

/// A destination table, and the staging table that holds the subset's rows for it.
pub struct MergeTable<'a> {
    /// The name in reports.
    pub name: &'a str,
    /// The destination's definition, which `counterpart` and `columns` index.
    pub definition: &'a Table,
    pub counterpart: &'a Counterpart,
    /// The columns that the subset provides.
    pub columns: Vec<usize>,
    pub existing: TableReference,
    pub incoming: TableReference,
    /// Whether an error may show a key's value.
    pub may_show_values: bool,
}

impl MergeTable<'_> {
    /// The columns that identify an existing row. Empty if there are none, or if one is generated.
    pub fn get_key(&self) -> &[usize] {
        let key = &self.counterpart.key;
        if key.iter().all(|column| self.columns.contains(column)) { key } else { &[] }
    }

    /// A condition that is true if the existing and the incoming row have the same [key](Self::get_key).
    pub fn build_key_match(&self, session: &dyn MergeSession) -> String {
        let build_equality = |&index: &usize| {
            let column = &self.definition.columns[index];
            let existing = session.qualify_column(&self.existing, column);
            session.build_key_equality(&existing, &session.qualify_column(&self.incoming, column), column)
        };
        self.get_key().iter().map(build_equality).collect::<Vec<_>>().join(" AND ")
    }

    /// A FROM clause that pairs each incoming row with the existing row of the same key.
    fn build_key_join(&self, session: &dyn MergeSession) -> String {
        format!("{} JOIN {} ON {}", self.incoming.from, self.existing.from, self.build_key_match(session))
    }

    /// A condition that is true if the existing and the incoming row are equal in all written columns.
    pub fn build_row_match(&self, session: &dyn MergeSession) -> String {
        let columns: Vec<&Column> = self.columns.iter().map(|&index| &self.definition.columns[index]).collect();
        session.build_row_equality(&self.existing, &self.incoming, &columns)
    }

    /// Merges the incoming rows into the destination's table.
    pub fn merge(&self, session: &mut dyn MergeSession, on_conflict: OnConflict) -> Result<MergeCounts> {
        self.run_steps(session, on_conflict).doing(|| format!("merging {}", self.name))
    }

    fn run_steps(&self, session: &mut dyn MergeSession, on_conflict: OnConflict) -> Result<MergeCounts> {
        let total_count = session.query_count(&self.incoming.from)?;
        if total_count > 0 && (self.get_key().is_empty() || !self.counterpart.content.is_empty()) {
            session.delete_equal_keyless_rows(self)?;
        }
        let mut conflict_count = 0;
        if on_conflict != OnConflict::Skip && self.count_key_matches(session)? > 0 {
            let condition = format!("{} AND {}", self.build_key_match(session), self.build_row_match(session));
            let exists = format!("EXISTS (SELECT 1 FROM {} WHERE {condition})", self.existing.from);
            session.execute(&format!("DELETE FROM {} WHERE {exists}", self.incoming.from))?;
            conflict_count = self.count_key_matches(session)?;
        }
        let method = match on_conflict {
            OnConflict::Skip => CombineMethod::InsertOrSkip,
            _ if conflict_count == 0 => CombineMethod::Insert,
            OnConflict::Update => CombineMethod::InsertOrUpdate,
            OnConflict::Fail | OnConflict::Renumber => {
                return Err(self.create_conflict_error(session, on_conflict, conflict_count)?);
            }
        };
        let incoming_count = session.query_count(&self.incoming.from)?;
        let written_count = session.combine_rows(self, method, incoming_count)?;
        Ok(MergeCounts {
            inserted: written_count.saturating_sub(conflict_count),
            skipped: total_count.saturating_sub(written_count),
            updated: conflict_count,
            renumbered: 0,
        })
    }

    fn count_key_matches(&self, session: &mut dyn MergeSession) -> Result<u64> {
        if self.get_key().is_empty() {
            return Ok(0);
        }
        session.query_count(&self.build_key_join(session))
    }

    fn create_conflict_error(
        &self,
        session: &mut dyn MergeSession,
        on_conflict: OnConflict,
        conflict_count: u64,
    ) -> Result<Error> {
        let key: Vec<&Column> = self.get_key().iter().map(|&index| &self.definition.columns[index]).collect();
        let key_names = key.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
        let rows = counted(conflict_count, "row");
        let mut message = format!("the destination has a different row under the key ({key_names}) of {rows}");
        if self.may_show_values {
            let qualified: Vec<String> =
                key.iter().map(|column| session.qualify_column(&self.incoming, column)).collect();
            let rest = format!("FROM {} ORDER BY {} LIMIT 1", self.build_key_join(session), qualified.join(", "));
            let values = qualified.iter().map(|column| session.query_value(&format!("SELECT {column} {rest}")));
            message += &format!(", such as ({})", values.collect::<Result<Vec<_>>>()?.join(", "));
        }
        let hint = if on_conflict == OnConflict::Renumber {
            "nothing was changed; `renumber` assigns new values only to a key of one integer column that refers to no \
             other table, or to a key's column that a sequence fills: leave these rows out of the subset, or delete the destination's"
        } else {
            "nothing was changed; pass --on-conflict renumber to give these rows new ids, skip to keep the \
             destination's rows, or update to overwrite them"
        };
        Ok(Error::failed(message).with_hint(hint))
    }
}

/// Adds a hint to the server's error for an incoming row that violates a unique key other than the table's own key.
pub fn explain_unique_violation(error: Error) -> Error {
    error.with_hint(
        "nothing was changed; a different row of the destination has this unique value: leave the row out of the \
         subset, or pass --on-conflict skip",
    )
}
