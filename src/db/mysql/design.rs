//! The schema of a copy: the source's, less what is dropped, under the names that its databases get there.

use std::collections::{HashMap, HashSet};

use super::catalog::{Catalog, column_named};
use super::definition::Definition;
use super::grants::Grant;
use super::isolation::find_referenced_databases;
use super::objects::Object;
use super::text::{edited, quote, tokens};
use super::views::in_order;
use crate::context::Context;
use crate::db::Blueprint;
use crate::error::{Error, Result};

/// What is read of a source besides its tables.
#[derive(Default)]
pub struct Furniture {
    pub objects: Vec<Object>,
    pub grants: Vec<Grant>,
    /// By database: its default collation.
    pub collations: Vec<String>,
}

#[derive(Clone)]
pub struct TableDesign {
    pub database: String,
    pub name: String,
    pub definition: Definition,
    pub triggers: Vec<Object>,
}

pub struct Design {
    /// By database of the source: its name here, and its default collation. An empty name is the one in use.
    pub databases: Vec<(String, String)>,
    /// By table of the source, unless it is dropped.
    pub tables: Vec<Option<TableDesign>>,
    /// By table of the source, dropped or not: the database of its copy.
    pub table_databases: Vec<String>,
    pub sequences: Vec<Object>,
    /// Routines, views and events, in an order in which they can be created.
    pub objects: Vec<Object>,
    pub grants: Vec<Grant>,
    /// The objects that are left out because they name the source.
    pub omitted_objects: Vec<Object>,
}

/// Gives the source's databases their new names wherever SQL spells them.
struct Mover<'a> {
    catalog: &'a Catalog,
    names: HashMap<&'a str, &'a str>,
    /// The database and the name of everything that can follow a database's name.
    members: HashSet<(String, String)>,
}

impl Design {
    /// The design for a dump, whose server is not known. `names` has the copy's name for each of the catalog's databases.
    pub fn new(
        catalog: &Catalog,
        furniture: &Furniture,
        names: &[String],
        blueprint: &Blueprint,
        context: &Context,
    ) -> Result<Self> {
        let design = Self::build(catalog, furniture, names, blueprint, context)?;
        design.note_external_references(&catalog.databases, context);
        Ok(design)
    }

    /// As [`new`](Self::new), for a caller that goes on to remove what must not reach its server.
    pub fn build(
        catalog: &Catalog,
        furniture: &Furniture,
        names: &[String],
        blueprint: &Blueprint,
        context: &Context,
    ) -> Result<Self> {
        if let Some((_, name)) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name)) {
            let error = Error::usage(format!("two of the source's databases would both be copied to {name}"));
            return Err(error.with_hint("give one another name in the URL: ?databases=NAME:COPY"));
        }
        let tables =
            catalog.schema.tables.iter().map(|table| (table.namespace.clone(), table.bare_name.to_lowercase()));
        let others = furniture.objects.iter().map(|object| (object.database.clone(), object.name.to_lowercase()));
        let mover = Mover {
            catalog,
            names: catalog.databases.iter().map(String::as_str).zip(names.iter().map(String::as_str)).collect(),
            members: tables.chain(others).collect(),
        };
        let mut design = Self {
            databases: names.iter().cloned().zip(furniture.collations.iter().cloned()).collect(),
            tables: Vec::new(),
            table_databases: catalog.schema.tables.iter().map(|table| mover.name(&table.namespace)).collect(),
            omitted_objects: Vec::new(),
            sequences: Vec::new(),
            objects: Vec::new(),
            grants: Vec::new(),
        };
        for (id, table) in catalog.schema.tables.iter().enumerate() {
            let kept = (!blueprint.dropped[id])
                .then(|| catalog.definition(id).map(|source| mover.definition(source, blueprint, context)))
                .transpose()?;
            let (database, name) = (mover.name(&table.namespace), table.bare_name.clone());
            design.tables.push(kept.map(|definition| TableDesign { database, name, definition, triggers: Vec::new() }));
        }
        let is_dropped =
            |database: &str, name: &str| catalog.table_named(database, name).is_some_and(|id| blueprint.dropped[id]);
        let (copied, left_out) = in_order(&furniture.objects, catalog, &blueprint.dropped);
        for (object, why) in left_out {
            context.note(format!("{} is not copied: {why}", object.label()));
        }
        for source in copied {
            let mut object = source.clone();
            (object.sql, object.database) = (mover.sql(&source.sql, &source.sql_mode), mover.name(&source.database));
            object.disable();
            if !context.config.keep_owners {
                object.disown();
            }
            match source.kind.as_str() {
                "SEQUENCE" => design.sequences.push(object),
                "TRIGGER" => {
                    let table = catalog.table_named(&source.database, &source.table);
                    table
                        .and_then(|id| design.tables[id].as_mut())
                        .into_iter()
                        .for_each(|table| table.triggers.push(object.clone()));
                }
                _ => design.objects.push(object),
            }
        }
        for grant in furniture.grants.iter().filter(|grant| !is_dropped(&grant.database, &grant.table)) {
            let mut grant = grant.clone();
            grant.database = mover.name(&grant.database);
            design.grants.push(grant);
        }
        Ok(design)
    }

    /// Removes a database whose tables are all dropped, so that nothing is written to it.
    pub fn remove_database(&mut self, database: &str) {
        self.databases.retain(|(name, _)| name != database);
        self.sequences.retain(|sequence| sequence.database != database);
        self.objects.retain(|object| object.database != database);
        self.grants.retain(|grant| grant.database != database);
    }

    pub fn has_database(&self, database: &str) -> bool {
        self.databases.iter().any(|(name, _)| name == database)
    }

    /// The routines, views, events and triggers.
    fn list_programs(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().chain(self.tables.iter().flatten().flat_map(|table| &table.triggers))
    }

    /// The databases outside the copy that `object` refers to.
    fn find_external_databases(&self, object: &Object, source_databases: &[String]) -> Vec<String> {
        let is_external = |database: &String| self.databases.iter().all(|(name, _)| name.to_lowercase() != *database);
        find_referenced_databases(object, source_databases).into_iter().filter(is_external).collect()
    }

    /// The one of `source_databases` that `object` refers to under its own name, if there is any.
    pub fn find_source_reference<'a>(&self, object: &Object, source_databases: &'a [String]) -> Option<&'a String> {
        let external = self.find_external_databases(object, source_databases);
        source_databases.iter().find(|name| external.contains(&name.to_lowercase()))
    }

    pub fn refers_to_source(&self, source_databases: &[String]) -> bool {
        self.list_programs().any(|object| self.find_source_reference(object, source_databases).is_some())
    }

    /// Leaves out the programs that would act on `source_databases`, which are on the destination's server too.
    pub fn omit_source_references(&mut self, source_databases: &[String], context: &Context) {
        let mut omitted = Vec::new();
        for object in self.list_programs() {
            if let Some(database) = self.find_source_reference(object, source_databases) {
                context.note(format!(
                    "{} is not copied: it names {database}, and would act on the source",
                    object.label()
                ));
                omitted.push(object.clone());
            }
        }
        let is_kept = |object: &Object| {
            !omitted.iter().any(|other| {
                (&other.kind, &other.database, &other.name) == (&object.kind, &object.database, &object.name)
            })
        };
        self.objects.retain(is_kept);
        self.tables.iter_mut().flatten().for_each(|table| table.triggers.retain(is_kept));
        self.omitted_objects = omitted;
    }

    /// Lists the programs that reach outside the copy.
    pub fn note_external_references(&self, source_databases: &[String], context: &Context) {
        for object in self.list_programs() {
            let databases = self.find_external_databases(object, source_databases);
            if !databases.is_empty() {
                context.note(format!("{} reaches outside the copy, into {}", object.label(), databases.join(", ")));
            }
        }
    }
}

impl Mover<'_> {
    fn name(&self, database: &str) -> String {
        self.names.get(database).copied().unwrap_or(database).to_owned()
    }

    fn definition(&self, source: &Definition, blueprint: &Blueprint, context: &Context) -> Definition {
        let mut definition = source.clone();
        definition.make_portable();
        definition.columns.iter_mut().for_each(|column| *column = self.sql(column, ""));
        let is_kept = |parent: Option<usize>| parent.is_some_and(|id| !blueprint.dropped[id]);
        definition.foreign_keys.retain(|key| !context.config.no_constraints && is_kept(self.catalog.parent_of(key)));
        definition.foreign_keys.iter_mut().for_each(|key| key.parent_database = self.name(&key.parent_database));
        definition
    }

    fn sql(&self, sql: &str, sql_mode: &str) -> String {
        let all = tokens(sql, sql_mode);
        let edit = |at: usize| {
            let [first, dot, second, rest @ ..] = &all[at..] else { return None };
            let (database, member) = (first.name().filter(|_| dot.is("."))?, second.name()?);
            let new_name = self.names.get(database.as_str()).filter(|name| **name != database)?;
            let before = at.checked_sub(1).map(|before| &all[before]);
            // `shop.orders` may also be a column of a table that has the database's name.
            let namesake = self.catalog.table_named(&database, &database).map(|id| &self.catalog.schema.tables[id]);
            let is_column = namesake.is_some_and(|table| column_named(table, &member).is_some());
            let is_table = rest.first().is_some_and(|token| token.is_any(&[".", "("]))
                || all[..at]
                    .iter()
                    .rfind(|token| !token.is("("))
                    .is_some_and(|token| token.is_any(&["FROM", "JOIN", "INTO", "UPDATE", "TABLE", "VIEW"]));
            let is_member = self.members.contains(&(database.clone(), member.to_lowercase()));
            if before.is_some_and(|token| token.is_any(&[".", "@"])) || !is_table && (is_column || !is_member) {
                return None;
            }
            Some(if new_name.is_empty() {
                (first.span.start..dot.span.end, String::new())
            } else {
                (first.span.clone(), quote(new_name))
            })
        };
        edited(sql, (0..all.len()).filter_map(edit))
    }
}
