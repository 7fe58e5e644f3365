//! Table locks that last only as long as the statements that need them.
//!
//! Statements run in scopes. A scope locks its tables, verifies that they are as the snapshot's catalog has them, runs
//! its statements, and releases the locks with a rollback to a savepoint, which keeps the snapshot. So the server's
//! shared lock table never holds more than one scope for each connection, and DDL waits only for a running query.
//! Between scopes, DDL may invalidate a table; the next scope on it detects that, and the job restarts.
//!
//! A scope never waits for one lock while it holds another. That could deadlock with a migration, and the server might
//! choose the migration as the victim.

use std::collections::BTreeSet;

use super::catalog::Catalog;
use super::wire::{Answer, Client, Statement};
use super::{qualified, with_oids};
use crate::db::blocking::create_modification_error;
use crate::error::{Doing, Error, Result};
use crate::rows::Cells;
use crate::schema::TableId;

/// Run once on each of the snapshot's connections, after its settings.
pub const CREATE_SAVEPOINT: &str = "SAVEPOINT unlocked";
/// Releases the locks, and undoes the settings, of all statements since [`CREATE_SAVEPOINT`].
pub const RELEASE_LOCKS: &str = "ROLLBACK TO unlocked";
pub const LOCK_NOT_AVAILABLE: &str = "55P03";
/// The SQLSTATEs of a missing table and a missing schema.
const UNDEFINED_RELATION: [&str; 2] = ["42P01", "3F000"];
/// With their indexes, about as many locks as the default `max_locks_per_transaction` reserves for one session.
const MAX_SCOPE_RELATIONS: usize = 16;

/// Statements whose locks are released together.
#[derive(Default)]
pub struct LockScope {
    /// The tables to lock and verify before the statements.
    pub tables: BTreeSet<TableId>,
    /// The statements may read further tables, which are verified afterwards.
    pub has_unknown_dependencies: bool,
    pub statements: Vec<Statement>,
}

/// What a statement of the pipeline is for.
#[derive(Clone, Copy)]
enum StatementRole {
    Lock {
        scope_index: usize,
    },
    Verify,
    Release,
    /// One of the scopes' own statements, numbered across all scopes.
    Caller {
        index: usize,
    },
}

impl LockScope {
    pub fn is_full(&self, catalog: &Catalog) -> bool {
        self.tables.iter().map(|&table| catalog.members[table].len()).sum::<usize>() >= MAX_SCOPE_RELATIONS
    }

    fn list_lockable_tables(&self, catalog: &Catalog) -> impl Iterator<Item = TableId> {
        self.tables.iter().copied().filter(|&table| catalog.root(table).readable && catalog.root(table).kind != 'f')
    }

    fn build_lock_sql(&self, catalog: &Catalog) -> Option<String> {
        let targets: Vec<String> =
            self.list_lockable_tables(catalog).map(|id| build_lock_target(catalog, id)).collect();
        (!targets.is_empty()).then(|| format!("LOCK TABLE {} IN ACCESS SHARE MODE NOWAIT", targets.join(", ")))
    }

    fn build_verification_sql(&self, catalog: &Catalog) -> Option<String> {
        if self.tables.is_empty() {
            return None;
        }
        let mut sql = build_altered_sql("$OIDS", true);
        sql = with_oids(&sql, self.tables.iter().flat_map(|&table| &catalog.members[table]));
        let partitioned = self.tables.iter().filter(|&&table| catalog.root(table).kind == 'p');
        let partitioned: Vec<u32> = partitioned.map(|&table| catalog.members[table][0]).collect();
        if !partitioned.is_empty() {
            sql += &format!("UNION ALL\n{}", with_oids(include_str!("sql/attached.sql"), partitioned));
        }
        Some(sql)
    }

    /// After the scope's LOCK has failed, waits for each table in turn with no other lock held.
    fn wait_for_tables(&self, client: &mut Client, catalog: &Catalog) -> Result<()> {
        for table in self.list_lockable_tables(catalog) {
            let target = build_lock_target(catalog, table);
            match client.execute(&format!("{RELEASE_LOCKS}; LOCK TABLE {target} IN ACCESS SHARE MODE; {RELEASE_LOCKS}"))
            {
                Err(error) if is_undefined_relation(&error) => {
                    return Err(create_altered_error(catalog, catalog.members[table][0]));
                }
                outcome => outcome.doing(|| format!("waiting for a lock on {}", catalog.schema.tables[table].name))?,
            }
        }
        Ok(())
    }
}

/// Runs the scopes' statements as [`Client::pipeline`] does. Indexes count the statements of all scopes.
#[inline]
pub fn run_scopes(
    client: &mut Client,
    catalog: &Catalog,
    mut scopes: Vec<LockScope>,
    mut take: impl FnMut(usize, Answer<'_>) -> Result<()>,
) -> Result<(), (usize, Error)> {
    let (statements, roles) = build_pipeline(catalog, &mut scopes);
    let mut start = 0;
    loop {
        let outcome = client.pipeline(&statements[start..], |offset, answer| match (roles[start + offset], answer) {
            (StatementRole::Caller { index }, answer) => take(index, answer),
            (StatementRole::Verify, Answer::Row(row)) => Err(create_altered_error(catalog, parse_oid(row))),
            _ => Ok(()),
        });
        let Err((offset, error)) = outcome else { return Ok(()) };
        start += offset;
        let caller_index = roles[..start].iter().filter(|role| matches!(role, StatementRole::Caller { .. })).count();
        match roles[start] {
            StatementRole::Lock { scope_index }
                if error.code() == Some(LOCK_NOT_AVAILABLE) || is_undefined_relation(&error) =>
            {
                scopes[scope_index].wait_for_tables(client, catalog).map_err(|error| (caller_index, error))?;
            }
            _ => return Err((caller_index, error)),
        }
    }
}

/// Moves the statements out of `scopes`, and surrounds them with those that lock, verify and release.
fn build_pipeline(catalog: &Catalog, scopes: &mut [LockScope]) -> (Vec<Statement>, Vec<StatementRole>) {
    let mut pipeline = Vec::new();
    let mut caller_indexes = 0..;
    for (scope_index, scope) in scopes.iter_mut().enumerate() {
        let lock = scope.build_lock_sql(catalog);
        pipeline.extend(lock.map(|sql| (Statement::control(sql), StatementRole::Lock { scope_index })));
        let verification = scope.build_verification_sql(catalog);
        pipeline.extend(verification.map(|sql| (Statement::control(sql + "LIMIT 1"), StatementRole::Verify)));
        let own = scope.statements.drain(..).zip(&mut caller_indexes);
        pipeline.extend(own.map(|(statement, index)| (statement, StatementRole::Caller { index })));
        if scope.has_unknown_dependencies {
            let altered = build_altered_sql("ARRAY(TABLE locked)", true);
            let sql = include_str!("sql/locked_altered.sql").replace("$ALTERED", &altered);
            pipeline.push((Statement::control(sql + "LIMIT 1"), StatementRole::Verify));
        }
        pipeline.push((Statement::control(RELEASE_LOCKS), StatementRole::Release));
    }
    pipeline.into_iter().unzip()
}

/// Fails if any relation's definition has changed since the snapshot. It takes no lock.
pub fn verify_definitions(client: &mut Client) -> Result<()> {
    // Namespace 99 is pg_toast, whose tables a rewrite replaces.
    let relations = "ARRAY(SELECT oid FROM pg_catalog.pg_class
                           WHERE oid >= 16384 AND relpersistence <> 't' AND relnamespace <> 99)";
    let sql = format!(
        "SELECT n.nspname, c.relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
         WHERE c.oid = ({} LIMIT 1)",
        build_altered_sql(relations, false)
    );
    match client.records(&sql)?.first() {
        Some(row) => Err(create_relation_error(row.text(0), row.text(1))),
        None => Ok(()),
    }
}

/// `oids` is an SQL array. With `reads_rows`, a rewritten table counts as altered.
fn build_altered_sql(oids: &str, reads_rows: bool) -> String {
    include_str!("sql/altered.sql").replace("$READS_ROWS", &reads_rows.to_string()).replace("$OIDS", oids)
}

fn build_lock_target(catalog: &Catalog, table: TableId) -> String {
    let root = catalog.root(table);
    format!("{}{}", if root.kind == 'p' { "" } else { "ONLY " }, root.qualified())
}

fn is_undefined_relation(error: &Error) -> bool {
    error.code().is_some_and(|code| UNDEFINED_RELATION.contains(&code))
}

fn parse_oid(row: &[u8]) -> u32 {
    let cell = Cells::of_row(row).next().flatten().unwrap_or_default();
    String::from_utf8_lossy(cell).parse().unwrap_or_default()
}

fn create_altered_error(catalog: &Catalog, oid: u32) -> Error {
    match catalog.relations.get(&oid) {
        Some(relation) => {
            let root = relation.table.map_or(relation, |table| catalog.root(table));
            create_relation_error(&root.namespace, &root.name)
        }
        None => create_modification_error("a table that the config's SQL reads", None),
    }
}

fn create_relation_error(namespace: &str, name: &str) -> Error {
    create_modification_error(&format!("{namespace}.{name}"), Some(qualified(namespace, name)))
}
