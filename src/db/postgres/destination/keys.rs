//! Foreign keys: added without a check, which is quick and needs one connection, then validated side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::Load;
use super::run::run;
use crate::db::Read;
use crate::db::postgres::catalog::{Catalog, ForeignKey};
use crate::db::postgres::definition::{Object, unchecked, unchecked_on_leaves};
use crate::db::postgres::dialect::PgDialect;
use crate::db::postgres::transaction::attempt;
use crate::db::postgres::wire::Client;
use crate::db::postgres::{merge_join, quote, session, temporal};
use crate::db::query::Query;
use crate::error::{Doing, Error, Result};
use crate::parallel;
use crate::schema::{LinkId, TableId};

const ORPHANS: &str = "23503";
/// Few enough for any server's lock table.
const KEYS_PER_STEP: usize = 250;

type Key = (ForeignKey, Object);

/// The keys that have been created.
#[derive(Default)]
pub struct Added {
    /// By their places in the definition.
    places: BTreeSet<usize>,
    /// The links whose keys were valid in the source, and turned out to have orphans.
    broken: BTreeSet<LinkId>,
}

impl Load<'_> {
    /// While the last large table is still at work, uses an idle core for the keys between the others.
    pub(super) fn add_keys_meanwhile(&self) -> Result<()> {
        let has_idle_core = (1..self.threads).contains(&self.writing.load(Ordering::Relaxed));
        let Some(mut added) = self.keys.try_lock().filter(|_| has_idle_core) else { return Ok(()) };
        let (links, built) = (&self.source.catalog.schema.links, self.built.lock().clone());
        self.add_plain(&mut added, 1, |key| built[links[key.link].child] && built[links[key.link].parent])
    }

    /// Creates the keys that are left. Returns the links that turned out to have orphans.
    pub(super) fn add_foreign_keys(&self) -> Result<BTreeSet<LinkId>> {
        let mut added = self.keys.lock();
        for key in self.definition.foreign_keys.iter().filter(|(key, _)| !self.is_plain(key)) {
            added.broken.extend(self.add_checked(&mut *self.client()?, key)?);
        }
        self.add_plain(&mut added, self.threads, |_| true).map(|()| added.broken.clone())
    }

    /// Before version 18, a key to or from a partitioned table cannot be validated later.
    fn is_plain(&self, key: &ForeignKey) -> bool {
        [key.child, key.parent].iter().all(|oid| self.source.catalog.relations[oid].kind != 'p')
    }

    fn add_plain(&self, added: &mut Added, threads: usize, is_ready: impl Fn(&ForeignKey) -> bool) -> Result<()> {
        let (catalog, all) = (&self.source.catalog, self.definition.foreign_keys.iter().enumerate());
        let due = all.filter(|(place, (key, _))| self.is_plain(key) && is_ready(key) && added.places.insert(*place));
        let plain: Vec<&Key> = due.map(|(_, key)| key).collect();
        for keys in plain.chunks(KEYS_PER_STEP) {
            let (objects, relations): (Vec<Object>, _) = (
                keys.iter().map(|(key, object)| Object::new(&object.label, unchecked(&object.sql, key))).collect(),
                self.ends(keys),
            );
            run(&mut *self.client()?, &self.staging.enter(&relations), &objects, &self.staging.leave(&relations))?;
        }

        // Validating takes a lock on the child that excludes itself.
        let mut by_child = BTreeMap::<u32, Vec<&Key>>::new();
        plain
            .into_iter()
            .filter(|(key, _)| key.validated)
            .for_each(|key| by_child.entry(key.0.child).or_default().push(key));
        let mut by_child: Vec<Vec<&Key>> = by_child.into_values().collect();
        by_child.sort_by_key(|keys| {
            std::cmp::Reverse(catalog.schema.tables[self.child(&keys[0].0)].rows * keys.len() as u64)
        });
        let broken = Mutex::new(&mut added.broken);
        parallel::for_each(&by_child, threads, |keys| {
            let failed = self.validate(&mut *self.client()?, keys)?;
            broken.lock().extend(failed);
            Ok(())
        })
    }

    fn child(&self, key: &ForeignKey) -> TableId {
        self.source.catalog.schema.links[key.link].child
    }

    /// The relations of the tables that these keys join.
    fn ends(&self, keys: &[&Key]) -> Vec<u32> {
        let catalog = &self.source.catalog;
        let links = keys.iter().map(|(key, _)| &catalog.schema.links[key.link]);
        let tables: BTreeSet<TableId> = links.flat_map(|link| [link.child, link.parent]).collect();
        tables.into_iter().flat_map(|table| catalog.members[table].iter().copied()).collect()
    }

    /// Adds a key in one go. If orphans forbid that, each of the child's partitions gets it, not validated.
    fn add_checked(&self, client: &mut Client, whole @ (key, object): &Key) -> Result<Option<LinkId>> {
        let (catalog, relations) = (&self.source.catalog, self.ends(&[whole]));
        client.execute(&self.staging.enter(&relations))?;
        let broken = add_or_leave_unchecked(client, catalog, key, object)?;
        client.execute(&self.staging.leave(&relations))?;
        Ok(broken.then_some(key.link))
    }

    fn merges_well(&self, key: &ForeignKey) -> bool {
        self.frozen.lock().contains(&self.child(key)) && merge_join::suits(&self.source.catalog.schema, key.link)
    }

    fn validate(&self, client: &mut Client, keys: &[&Key]) -> Result<Vec<LinkId>> {
        let scripts: Vec<String> = (keys.iter())
            .map(|(key, _)| {
                let (catalog, name) = (&self.source.catalog, quote(&key.name));
                let sql = format!("ALTER TABLE {} VALIDATE CONSTRAINT {name};", self.staging.name(catalog, key.child));
                let sql = if self.merges_well(key) {
                    merge_join::START.concat() + &sql + &merge_join::END.concat()
                } else {
                    sql
                };
                // Planning the check expands the functions in either table's indexes.
                session::with_search_path(&catalog.search_path, &sql)
            })
            .collect();
        let errors: Vec<Option<Error>> = if self.staging.commits_steps() {
            client
                .execute_each(&scripts.iter().map(String::as_str).collect::<Vec<_>>())?
                .into_iter()
                .map(Result::err)
                .collect()
        } else {
            scripts.iter().map(|sql| attempt(client, sql)).collect::<Result<_>>()?
        };
        let mut broken = Vec::new();
        for ((key, object), error) in keys.iter().zip(errors) {
            broken.extend(has_orphans(error, object)?.then_some(key.link));
        }
        Ok(broken)
    }
}

/// Adds a key in the open transaction, and returns whether orphans kept it from being validated.
pub fn add_or_leave_unchecked(
    client: &mut Client,
    catalog: &Catalog,
    key: &ForeignKey,
    object: &Object,
) -> Result<bool> {
    let broken = has_orphans(attempt(client, &session::with_search_path(&catalog.search_path, &object.sql))?, object)?;
    if broken {
        run(client, "", [&Object::new(&object.label, unchecked_on_leaves(&object.sql, key, catalog))], "")?;
    }
    Ok(broken)
}

fn has_orphans(error: Option<Error>, key: &Object) -> Result<bool> {
    match error {
        Some(error) if error.code() != Some(ORPHANS) => Err(error.doing(format!("validating {}", key.label))),
        error => Ok(error.is_some()),
    }
}

/// Counts the orphans on a link. The tables must have their true names.
pub fn count_orphans(client: &mut Client, catalog: &Catalog, link: LinkId) -> Result<u64> {
    let schema = &catalog.schema;
    let read = Read::orphans(schema, link);
    let read = temporal::rewrite_orphan_read(catalog, schema, &read).unwrap_or(read);
    let query = Query::new(&PgDialect::new(catalog, None), schema, &read).sql;
    let [own, none] = [&catalog.search_path, ""].map(|path| session::set_search_path("LOCAL", path));
    let results =
        client.query(&format!("{own}{query};{none}")).doing(|| format!("checking {}", schema.link_label(link)))?;
    Ok(results.concat().get(1).map_or(0, |row| row.number(0)))
}
