//! A destination that holds some of the source's objects already. All of it happens in one transaction.
//!
//! ```text
//! survey    line its objects up with ours, and refuse it if they do not fit
//! clear     take off the keys that reach our tables; drop (`replace`), or silence and empty (`truncate`, `merge`)
//!           ... the usual load, of what is missing and of all rows ...
//! restore   put back what was taken off, which checks the keys
//! ```
//!
//! Taking keys and triggers off needs only the tables' owner, where `session_replication_role` needs a superuser.

mod access_control;
mod fit;
mod merge;
mod refill;
mod replace;

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use self::access_control::AccessControl;
pub use self::refill::Route;
use self::replace::Swap;
use super::keys::{add_or_leave_unchecked, count_orphans};
use super::run::run;
use super::server::State;
use crate::config::{IfExists, OnConflict};
use crate::db::Blueprint;
use crate::db::existing::{self, Counterpart, Existing};
use crate::db::postgres::catalog::{Catalog, Relation};
use crate::db::postgres::definition::{ADD_CONSTRAINT, Definition, Object};
use crate::db::postgres::entries::{self, Id, PG_CLASS};
use crate::db::postgres::extras::LargeObjects;
use crate::db::postgres::obstacles::{ConstraintNames, Removed};
use crate::db::postgres::shrink::traces::{self, Statistics};
use crate::db::postgres::source::PgSource;
use crate::db::postgres::types::OID;
use crate::db::postgres::wire::{Client, Record};
use crate::db::postgres::{quote, session, with_oids};
use crate::error::{Doing, Error, Result};
use crate::report::MergeCounts;
use crate::schema::{LinkId, TableId};

/// What the destination holds.
pub struct Survey<'a> {
    source: &'a PgSource,
    theirs: Catalog,
    existing: Existing,
    /// Our objects, each with the destination's of the same name.
    namesakes: HashMap<Id, Id>,
    /// The columns that take no value in an UPDATE, by relation and name.
    always_generated: HashSet<(u32, String)>,
    /// For `replace`.
    swap: Option<Swap>,
}

/// The destination, ready for rows.
pub struct Occupied<'a> {
    survey: Survey<'a>,
    /// By table of the destination: it has no rows of its own left.
    emptied: HashSet<TableId>,
    keys: Vec<Key>,
    /// Triggers, checks and views.
    removed: Vec<Removed>,
    names: ConstraintNames,
    /// For `replace`: what the old objects had.
    access_control: Option<AccessControl>,
    /// The old objects are still to be dropped, after the commit.
    pub has_retired_objects: bool,
    /// These stay off until all is created.
    pub event_triggers: Removed,
    /// By table of the source, for those that were merged with existing rows.
    pub merge_counts: Mutex<HashMap<TableId, MergeCounts>>,
}

/// One of the destination's own foreign keys, while it is off.
struct Key {
    oid: u32,
    add: Object,
    comment: String,
    /// The orphans that it had in rows that stay.
    orphans: u64,
}

impl<'a> Survey<'a> {
    pub fn is_needed(source: &PgSource) -> bool {
        source.context.config.if_exists != IfExists::Fail
    }

    /// `None` if nothing of ours is there. The client is in a transaction.
    pub fn take(
        client: &mut Client,
        source: &'a PgSource,
        blueprint: &Blueprint,
        ours: &Definition,
    ) -> Result<Option<Self>> {
        const OBJECTS: &str = include_str!("../../sql/objects.sql");
        if !Self::is_needed(source) {
            return Ok(None);
        }
        let (id, name) = (
            |row: &Record| (row.number(0), row.number(1)),
            |row: &Record| (row.number::<u32>(0), row.text(3).to_owned()),
        );
        let objects = client.records(OBJECTS)?;
        let by_name: HashMap<_, Id> = objects.iter().map(|row| (name(row), id(row))).collect();
        let own = if objects.is_empty() { Vec::new() } else { source.client()?.records(OBJECTS)? };
        let is_dropped_table = |row: &&Record| {
            let table = source.catalog.relations.get(&row.number(1)).and_then(|relation| relation.table);
            row.number::<u32>(0) == PG_CLASS && table.is_some_and(|table| blueprint.dropped[table])
        };
        let clears_tables = existing::clears_dropped_tables(&source.context.config)
            && own.iter().filter(is_dropped_table).any(|row| by_name.contains_key(&name(row)));
        let own = own.iter().filter(|row| ours.ids.contains(&id(row)));
        let namesakes: HashMap<Id, Id> = own.filter_map(|row| Some((id(row), *by_name.get(&name(row))?))).collect();
        if namesakes.is_empty() && !clears_tables {
            return Ok(None);
        }
        client.execute("SET LOCAL lock_timeout = '60s'")?;
        let theirs = Catalog::read(client).doing(|| "reading the destination's schema")?;
        let (existing, always_generated) = fit::compare(client, source, blueprint, &theirs)?;
        let is_swapped = source.context.config.if_exists == IfExists::Replace;
        let swap =
            is_swapped.then(|| Swap::plan(client, &objects, namesakes.values().copied().collect())).transpose()?;
        Ok(Some(Self { source, theirs, existing, namesakes, always_generated, swap }))
    }

    /// The destination's tables that are written.
    fn written(&self) -> impl Iterator<Item = TableId> {
        self.existing.tables.iter().flatten().map(|their| their.table)
    }

    /// The destination's tables that lose their rows because they are under `drop`. A foreign table has none here.
    fn get_cleared_tables(&self) -> impl Iterator<Item = TableId> {
        let is_local =
            |table: &TableId| self.theirs.members[*table].iter().all(|oid| self.theirs.relations[oid].kind != 'f');
        self.existing.cleared.iter().flatten().copied().filter(is_local)
    }

    fn relations_of(&self, tables: impl Iterator<Item = TableId>) -> HashSet<u32> {
        tables.flat_map(|table| self.theirs.members[table].iter().copied()).collect()
    }

    /// The destination's table that takes the rows of one of ours, unless that is created.
    fn counterpart(&self, table: TableId) -> Option<&Counterpart> {
        self.existing.tables[table].as_ref().filter(|_| self.swap.is_none())
    }

    fn overwrites(&self) -> bool {
        let config = &self.source.context.config;
        config.if_exists != IfExists::Merge || config.on_conflict == OnConflict::Update
    }

    /// Takes out what the mode swaps, and whatever would act on the rows as they arrive.
    pub fn clear(self, client: &mut Client, state: &State) -> Result<Occupied<'a>> {
        let emptied = self.lock(client).doing(|| "locking the destination's tables")?;
        let (event_triggers, names) =
            (Removed::event_triggers(client, &self.source.context)?, ConstraintNames::read(client)?);
        let keys = self.take_keys_off(client, &emptied)?;
        let access_control = self.swap.as_ref().map(|_| AccessControl::read(client)).transpose()?;
        let has_retired_objects = self.swap.as_ref().is_some_and(|swap| swap.retires_objects(state));
        let removed = match &self.swap {
            Some(swap) => vec![swap.drop_all(client, state, &self.source.context)?, self.empty_dropped_tables(client)?],
            None => self.silence_and_empty(client, &emptied)?,
        };
        Ok(Occupied {
            survey: self,
            emptied,
            keys,
            removed,
            names,
            access_control,
            has_retired_objects,
            event_triggers,
            merge_counts: Mutex::default(),
        })
    }

    /// Empties the [cleared](Self::get_cleared_tables) tables. Returns their triggers, which are disabled.
    fn empty_dropped_tables(&self, client: &mut Client) -> Result<Removed> {
        let names: Vec<String> = self.get_cleared_tables().map(|table| self.alone(table)).collect();
        if names.is_empty() {
            return Ok(Removed::default());
        }
        let relations = Vec::from_iter(self.relations_of(self.get_cleared_tables()));
        let triggers = Removed::triggers(client, &relations)?;
        client.execute(&format!("TRUNCATE {}", names.join(", "))).doing(|| "emptying the tables under `drop`")?;
        Statistics::new(client)?.finish(client, &relations, &self.source.context)?;
        Ok(triggers)
    }

    /// Drops the keys of the written tables, and those into tables that may lose or change a row.
    fn take_keys_off(&self, client: &mut Client, emptied: &HashSet<TableId>) -> Result<Vec<Key>> {
        let (written, emptied) = (self.relations_of(self.written()), self.relations_of(emptied.iter().copied()));
        let (mut keys, mut drops) = (Vec::new(), Vec::new());
        let changed = written.union(&emptied);
        for row in client.records(&with_oids(include_str!("../../sql/their_keys.sql"), changed))? {
            let (oid, child, parent, table, name) =
                (row.number(0), row.number(1), row.number(2), row.text(3), row.text(4));
            let is_affected = match written.contains(&child) {
                true => self.swap.is_none(),
                false => emptied.contains(&parent) || self.overwrites(),
            };
            if !is_affected {
                continue;
            }
            let label = format!("the destination's key {name} on {table}");
            let unchecked =
                self.theirs.foreign_keys.get(&oid).filter(|key| !key.validated && !emptied.contains(&child));
            let orphans = unchecked.map_or(Ok(0), |key| count_orphans(client, &self.theirs, key.link))?;
            drops.push(Object {
                verb: "suspending",
                ..Object::new(&label, format!("ALTER TABLE {table} DROP CONSTRAINT {name}"))
            });
            let add = Object::new(label, format!("ALTER TABLE {table}{ADD_CONSTRAINT}{name} {}", row.text(5)));
            keys.push(Key { oid, add, comment: row.text(6).into(), orphans });
        }
        run(client, "", &drops, "").map(|()| keys)
    }
}

impl Occupied<'_> {
    /// The entries of the source's schema that are not created.
    pub fn unneeded(&self) -> Result<HashSet<i32>> {
        let Survey { source, namesakes, swap, .. } = &self.survey;
        let stays = |(our, their): &(&Id, &Id)| match swap {
            Some(swap) => swap.keeps(their),
            None => {
                our.0 != PG_CLASS
                    || source.catalog.relations.get(&our.1).is_none_or(|relation| relation.table.is_none())
            }
        };
        let kept = (0..source.catalog.members.len()).filter(|&table| self.survey.counterpart(table).is_some());
        let kept: Vec<Id> = kept.flat_map(|table| &source.catalog.members[table]).map(|&oid| (PG_CLASS, oid)).collect();
        let held = namesakes.iter().filter(stays).map(|(our, _)| *our).chain(kept.iter().copied()).collect();
        Ok(entries::unneeded(source.pg_dump.entries()?, &held, !kept.is_empty()))
    }

    /// Puts back what was taken off. Returns the orphans that the load brought, on the source's own links.
    pub fn restore(&self, client: &mut Client) -> Result<Vec<(LinkId, u64)>> {
        let Survey { source, theirs, .. } = &self.survey;
        let (ours, written): (_, HashSet<TableId>) = (&source.catalog.schema, self.survey.written().collect());
        let mut found = Vec::new();
        for Key { oid, add, comment, orphans } in &self.keys {
            let Some(key) = theirs.foreign_keys.get(oid) else {
                run(client, "", [add], comment)?;
                continue;
            };
            let is_broken = add_or_leave_unchecked(client, theirs, key, add)?;
            run(client, "", [], if is_broken && theirs.relations[&key.child].kind == 'p' { "" } else { comment })?;
            let now = if is_broken || !key.validated { count_orphans(client, theirs, key.link)? } else { 0 };
            let (added, label) = (now.saturating_sub(*orphans), theirs.schema.link_label(key.link));
            if added == 0 && !is_broken {
                continue;
            }
            // Whether they were orphans in the source too is for the caller to check.
            let is_written = written.contains(&theirs.schema.links[key.link].child);
            match (0..ours.links.len()).find(|&link| is_written && ours.link_label(link) == label) {
                Some(link) if added > 0 => found.push((link, added)),
                _ => return Err(existing::broken_link(&theirs.schema, key.link, added.max(1))),
            }
        }
        // A check may call a function whose body relies on the search path.
        client.execute(&session::set_search_path("LOCAL", &source.catalog.search_path))?;
        self.removed.iter().try_for_each(|removed| removed.restore(client))?;
        let cleared = Vec::from_iter(self.survey.relations_of(self.survey.get_cleared_tables()));
        if !cleared.is_empty() {
            traces::refresh_views(client, &cleared, &source.context)?;
        }
        client.execute(&session::set_search_path("LOCAL", ""))?;
        self.names.restore(client)?;
        if self.survey.swap.is_none() {
            self.survey.move_sequences(client)?;
        }
        Ok(found)
    }

    /// Gives the objects that were replaced their owners, grants and policies again.
    pub fn restore_access_control(&self, client: &mut Client) -> Result<()> {
        self.access_control.iter().try_for_each(|old| old.restore(client, &self.survey.source.context))
    }

    /// The source's materialized views that the destination keeps, and that still show the old rows.
    pub fn stale_views(&self, created: &Definition) -> impl Iterator<Item = &Relation> {
        let Survey { source, theirs, namesakes, .. } = &self.survey;
        let order = source.pg_dump.entries().unwrap_or_default().iter().map(entries::catalog_id);
        let kept = order.filter(|id| id.0 == PG_CLASS && !created.ids.contains(id));
        kept.filter_map(|id| theirs.relations.get(&namesakes.get(&id)?.1))
            .filter(|view| view.kind == 'm' && view.populated)
    }

    /// Removes the large objects that ours replace, and takes those that must stay out of `wanted`.
    pub fn make_room(&self, client: &mut Client, wanted: &mut Vec<u32>) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let (theirs, written): (_, HashSet<TableId>) = (&self.survey.theirs, self.survey.written().collect());
        let mut numbers = |sql: &str| -> Result<HashSet<u32>> {
            Ok(client.records(&with_oids(sql, wanted.iter().copied()))?.iter().map(|row| row.number(0)).collect())
        };
        let taken = numbers(LargeObjects::EXISTING)?;
        let mut staying = if self.survey.overwrites() { HashSet::new() } else { taken.clone() };
        for (id, table) in theirs
            .schema
            .tables
            .iter()
            .enumerate()
            .filter(|(id, table)| !written.contains(id) && table.barrier.is_none())
        {
            for column in
                table.columns.iter().filter(|column| column.type_code == OID).map(|column| quote(&column.name))
            {
                let used = numbers(&format!(
                    "SELECT {column} FROM {} WHERE {column} = ANY ($OIDS)",
                    theirs.root(id).qualified()
                ))?;
                if !used.is_disjoint(&taken) {
                    self.survey
                        .source
                        .context
                        .note(format!("large objects that {} also uses are left as they are", table.name));
                }
                staying.extend(used.intersection(&taken));
            }
        }
        if !self.survey.overwrites() && self.survey.source.context.config.on_conflict != OnConflict::Skip {
            self.validate_equal_large_objects(client, &taken)?;
        }
        wanted.retain(|oid| !staying.contains(oid));
        let unlink = "SELECT pg_catalog.lo_unlink(o) FROM pg_catalog.unnest($OIDS) o";
        client.execute(&with_oids(unlink, taken.difference(&staying).copied())).doing(|| "replacing large objects")
    }

    /// Fails if one of the destination's large objects `oids` differs from the source's. A merged row would refer to it.
    fn validate_equal_large_objects(&self, client: &mut Client, oids: &HashSet<u32>) -> Result<()> {
        let mut source_client = self.survey.source.client()?;
        for oid in oids {
            if LargeObjects::compute_digests(client, *oid)? != LargeObjects::compute_digests(&mut source_client, *oid)?
            {
                let message = format!("the destination has a different large object under the number {oid}");
                return Err(Error::failed(message).with_hint(
                    "nothing was changed; leave the row that refers to it out of the subset, or pass --on-conflict \
                     skip or update",
                ));
            }
        }
        Ok(())
    }
}
