//! `truncate` and `merge`: our rows into the destination's own tables.

use std::collections::{HashMap, HashSet};

use super::super::run::run;
use super::merge::get_staging_name;
use super::{Occupied, Survey, fit};
use crate::config::IfExists;
use crate::db::postgres::catalog::Catalog;
use crate::db::postgres::definition::Object;
use crate::db::postgres::entries::PG_CLASS;
use crate::db::postgres::obstacles::Removed;
use crate::db::postgres::sequences::{self, Users};
use crate::db::postgres::wire::Client;
use crate::db::postgres::{copy, with_oids};
use crate::db::{Blueprint, Shape};
use crate::error::{Doing, Result};
use crate::schema::TableId;

/// How one table's rows get in.
#[derive(Default)]
pub struct Route {
    /// Statements that come before the COPY.
    pub before: String,
    pub target: String,
    pub freeze: bool,
    /// The target is a staging table for a merge.
    pub is_staged: bool,
    /// The table, if it is empty and its indexes are better built anew.
    pub reindexed: Option<u32>,
}

impl Survey<'_> {
    /// Tables as LOCK and TRUNCATE take them, without any that inherit from them.
    pub(super) fn alone(&self, table: TableId) -> String {
        let root = self.theirs.root(table);
        format!("{}{}", if root.kind == 'p' { "" } else { "ONLY " }, root.qualified())
    }

    /// Locks the written tables, all at once, and returns those that keep no row.
    pub(super) fn lock(&self, client: &mut Client) -> Result<HashSet<TableId>> {
        let changed = || self.written().chain(self.get_cleared_tables());
        let local: Vec<TableId> = changed().filter(|&table| self.theirs.root(table).kind != 'f').collect();
        if !local.is_empty() {
            let names: Vec<String> = local.iter().map(|&table| self.alone(table)).collect();
            // A check that stayed deferred would stop any later ALTER TABLE.
            client.execute(&format!("SET CONSTRAINTS ALL IMMEDIATE; LOCK TABLE {}", names.join(", ")))?;
        }
        if self.source.context.config.if_exists != IfExists::Merge {
            return Ok(changed().collect());
        }
        // Row-level security could make a full table look empty.
        let open: Vec<TableId> =
            local.into_iter().filter(|&table| self.theirs.schema.tables[table].barrier.is_none()).collect();
        let probes: String = open.iter().map(|&table| format!("SELECT FROM {} LIMIT 1;", self.alone(table))).collect();
        Ok(open
            .into_iter()
            .zip(client.query(&probes)?)
            .filter(|(_, rows)| rows.is_empty())
            .map(|(table, _)| table)
            .collect())
    }

    /// Turns off triggers and the like, and empties tables.
    pub(super) fn silence_and_empty(&self, client: &mut Client, emptied: &HashSet<TableId>) -> Result<Vec<Removed>> {
        let written = Vec::from_iter(self.relations_of(self.written()));
        let removed = [Removed::triggers, Removed::rules, Removed::checks].map(|remove| remove(client, &written));
        let mut removed = removed.into_iter().collect::<Result<Vec<_>>>()?;
        removed
            .push(Removed::checks_across_tables(client, &Vec::from_iter(self.relations_of(emptied.iter().copied())))?);
        let names: Vec<String> =
            self.written().filter(|table| emptied.contains(table)).map(|table| self.alone(table)).collect();
        if !names.is_empty() {
            client.execute(&format!("TRUNCATE {}", names.join(", "))).doing(|| "emptying the destination's tables")?;
        }
        Ok(removed)
    }

    /// Moves the destination's own sequences past the new rows. One that fills only swapped tables may go back.
    pub(super) fn move_sequences(&self, client: &mut Client) -> Result<()> {
        let (source, theirs, written) = (self.source, &self.theirs, self.relations_of(self.written()));
        let is_sequence =
            |catalog: &Catalog, oid: &u32| catalog.relations.get(oid).is_some_and(|relation| relation.kind == 'S');
        let by_name: HashMap<String, u32> = source
            .catalog
            .relations
            .iter()
            .filter(|(oid, _)| is_sequence(&source.catalog, oid))
            .map(|(oid, own)| (own.qualified(), *oid))
            .collect();
        let all: Vec<u32> = theirs.relations.keys().copied().filter(|oid| is_sequence(theirs, oid)).collect();
        let ours = |oid: &u32| by_name.get(&theirs.relations[oid].qualified()).copied();
        let positions = sequences::positions(source, &all.iter().filter_map(ours).collect::<Vec<_>>())?;
        let mut users = Users::read(client, all.iter().copied())?;
        let steps =
            with_oids("SELECT seqrelid, seqincrement FROM pg_catalog.pg_sequence WHERE seqrelid = ANY ($OIDS)", all);
        client.records(&steps)?.iter().for_each(|row| users.entry(row.number(0)).or_default().step = row.number(1));
        let mut objects = Vec::new();
        for (oid, users) in &users {
            let (name, position) = (theirs.relations[oid].qualified(), ours(oid).and_then(|our| positions.get(&our)));
            let served = users.columns.iter().filter(|(table, _)| written.contains(table)).count();
            let is_ours = served > 0
                || (users.columns.is_empty() && self.namesakes.values().any(|their| *their == (PG_CLASS, *oid)));
            if !is_ours {
                continue;
            }
            let is_swapped = source.context.config.if_exists == IfExists::Truncate && served == users.columns.len();
            let moved = match position {
                Some(position) if is_swapped => {
                    // A masked key may lie past the source's position.
                    let is_masked = |table| source.context.config.has_masks() && written.contains(&table);
                    sequences::set(&name, position) + &users.advance(&name, is_masked, None)
                }
                _ => users.advance(
                    &name,
                    |table| written.contains(&table),
                    position.filter(|own| own.1).map(|own| own.0),
                ),
            };
            // A rollback does not undo setval, unless the sequence was rewritten first.
            let sql = format!("ALTER SEQUENCE {name} INCREMENT BY {};{moved}", users.step);
            objects.push(Object { verb: "setting", ..Object::new(format!("sequence {name}"), sql) });
        }
        run(client, "", &objects, "")
    }
}

impl Occupied<'_> {
    /// Whether the table that takes these rows would read their binary form as it was meant.
    pub fn has_same_types(&self, table: TableId) -> bool {
        let Survey { source, theirs, .. } = &self.survey;
        self.survey.counterpart(table).is_none_or(|their| {
            source.catalog.schema.tables[table].columns.iter().zip(&their.columns).all(|(our, column)| {
                let column = column.map(|column| &theirs.schema.tables[their.table].columns[column]);
                column.is_none_or(|column| fit::is_same_type(our, &source.catalog.types, column, &theirs.types))
            })
        })
    }

    /// `None` for a table that the run created.
    pub fn route(&self, blueprint: &Blueprint, shape: &Shape, is_large: bool) -> Option<Route> {
        let counterpart = self.survey.counterpart(shape.table)?;
        if let Some(create) = self.build_create_staging(blueprint, shape.table) {
            let before = create + &self.build_set_merge_search_path();
            return Some(Route { before, target: get_staging_name(shape.table), is_staged: true, ..Route::default() });
        }
        let oid = self.survey.theirs.members[counterpart.table][0];
        let reindexed = Some(oid).filter(|oid| is_large && self.survey.theirs.relations[oid].kind == 'r');
        let target = copy::target(&self.survey.source.catalog, shape);
        Some(Route { target, freeze: reindexed.is_some(), reindexed, ..Route::default() })
    }
}
