//! The steps of a fresh load that touch every table, within the limit of the server's lock table.
//!
//! A transaction holds a lock on each object that it creates, alters or drops. All sessions share one table of
//! `max_locks_per_transaction` × `max_connections` locks, and once it is full, the other sessions' queries fail too.
//! So a large schema is worked on in many transactions, and the one that publishes takes one lock for each table.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::Load;
use super::run::{run, run_or_skip};
use crate::db::postgres::definition::{Definition, Object};
use crate::db::postgres::wire::Client;
use crate::db::postgres::{session, staging};
use crate::error::Result;

/// About how many locks creating one object takes: a table, its TOAST table and index, its types.
const LOCKS_PER_OBJECT: usize = 6;

/// Whether creating and filling all of `definition` would take more than `lock_slots` locks in one transaction.
pub fn exceeds_lock_table(definition: &Definition, lock_slots: usize) -> bool {
    // Most tables have a TOAST table, which has an index.
    let table_count = definition.indexes.len();
    let index_count: usize = definition.indexes.iter().map(Vec::len).sum();
    definition.relations.len() + 2 * table_count + index_count > lock_slots
}

impl Load<'_> {
    /// How many objects one of many transactions works on. They take at most a quarter of the lock table.
    fn get_batch_size(&self) -> usize {
        (self.lock_slots / LOCKS_PER_OBJECT / 4).max(1)
    }

    /// Creates `objects`, and hides the tables and views if the load does. A transaction is open, and is committed.
    pub(super) fn create_staged(&self, client: &mut Client, objects: &[&Object]) -> Result<()> {
        let relations = self.visible_relations();
        if objects.len() * LOCKS_PER_OBJECT <= self.lock_slots {
            let after = format!("{}{}", staging::NOTE_CREATED, self.staging.leave(&relations));
            return run_or_skip(client, staging::CREATE_MARKER, objects, &after, self.source);
        }
        let mut before = staging::CREATE_MARKER;
        let after = format!("{}COMMIT; BEGIN", staging::NOTE_CREATED);
        for batch in objects.chunks(self.get_batch_size()) {
            run_or_skip(client, std::mem::take(&mut before), batch, &after, self.source)?;
        }
        for batch in relations.chunks(self.get_batch_size()) {
            client.execute(&format!("{}BEGIN", self.staging.leave(batch)))?;
        }
        client.execute("COMMIT")
    }

    /// Opens the transaction that publishes, gives all relations their names in it, and creates `objects`.
    pub(super) fn begin_publishing(&self, client: &mut Client, objects: &[&Object]) -> Result<()> {
        let relations = self.visible_relations();
        let mut hidden_relations = &relations[..];
        let mut remaining_objects = objects;
        if self.staging.commits_steps() && relations.len() + objects.len() > self.lock_slots / 2 {
            self.create_in_batches(client, &relations, std::mem::take(&mut remaining_objects))?;
            // The rows must not be visible before `sql.after` has run, whatever the number of tables.
            if self.staging.is_hidden()
                && relations.len() > self.lock_slots * 3 / 4
                && self.source.context.config.sql.after.is_empty()
            {
                self.source.context.note(
                    "the destination's lock table has no room for all tables in one transaction, so they get their \
                     names in several; raise max_locks_per_transaction to publish them at once",
                );
                for batch in std::mem::take(&mut hidden_relations).chunks(self.get_batch_size()) {
                    client.execute(&format!("{}COMMIT", self.staging.enter(batch)))?;
                }
            }
        }
        let before = self.staging.enter(hidden_relations) + &session::set_search_path("LOCAL", "");
        run_or_skip(client, &before, remaining_objects, "", self.source)
    }

    /// Creates `objects` in many transactions, each of which shows only those of `relations` that its statements name.
    fn create_in_batches(&self, client: &mut Client, relations: &[u32], objects: &[&Object]) -> Result<()> {
        let catalog = &self.source.catalog;
        let get_name = |oid: &u32| (catalog.relations[oid].namespace.clone(), catalog.relations[oid].name.clone());
        let oids_by_name: HashMap<(String, String), u32> = relations.iter().map(|oid| (get_name(oid), *oid)).collect();
        // A statement may set the search path for those that follow it.
        let mut search_path = String::new();
        for batch in objects.chunks(self.get_batch_size()) {
            let names = batch.iter().flat_map(|object| find_qualified_names(&object.sql));
            let named: BTreeSet<u32> = names.filter_map(|name| oids_by_name.get(&name).copied()).collect();
            let named = Vec::from_iter(named);
            let before = self.staging.enter(&named) + &session::set_search_path("LOCAL", &search_path);
            run_or_skip(client, &before, batch, "", self.source)?;
            search_path = client.record("SELECT pg_catalog.current_setting('search_path')")?.text(0).to_owned();
            run(client, staging::NOTE_CREATED, [], &self.staging.leave(&named))?;
        }
        Ok(())
    }
}

/// Each `schema.name` in `sql`, unquoted. Those inside strings count, as a `regclass` constant is one.
fn find_qualified_names(sql: &str) -> impl Iterator<Item = (String, String)> {
    static QUALIFIED_NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"((?:"[^"]*")+|[a-z0-9_]+)\.((?:"[^"]*")+|[a-z0-9_]+)"#).expect("a valid pattern")
    });
    QUALIFIED_NAME.captures_iter(sql).flat_map(|found| {
        let (_, parts) = found.extract::<2>();
        let [namespace, name] =
            parts.map(|part| match part.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                Some(quoted) => quoted.replace("\"\"", "\""),
                None => part.to_owned(),
            });
        [(namespace.replace("''", "'"), name.replace("''", "'")), (namespace, name)]
    })
}
