//! What a destination holds, and so what a run creates there and what it replaces.

mod access_control;

use std::collections::HashSet;

use super::catalog::{Catalog, about, same_column};
use super::connect::Server;
use super::design::{Design, TableDesign};
use super::objects::{self, Object};
use super::staging::replication::validate_single_writer;
use super::staging::{self, own_name};
use super::text::qualified;
use super::types::{Class, charset};
use super::wire::Connection;
use crate::config::IfExists;
use crate::db::Blueprint;
use crate::db::existing::{self, Counterpart, Existing, Rules};
use crate::error::{Error, Result};
use crate::schema::{Column, Kind, TableId};

pub struct Survey {
    pub theirs: Catalog,
    /// By table of the source, unless it is left alone.
    pub targets: Vec<Option<Target>>,
    /// The routines, views and events to create.
    pub objects: Vec<Object>,
    pub sequences: Vec<Object>,
    /// The destination's tables that go, with none in their place.
    pub dropped: Vec<TableId>,
    /// The destination's own.
    pub their_objects: Vec<Object>,
    /// For `replace`: the destination's earlier copies of the programs that are left out as they name the source.
    pub obsolete_objects: Vec<Object>,
    /// For `replace`: statements that grant again what dropping the old routines revokes.
    pub routine_grants: Vec<String>,
    /// By table of the destination: the source's table that takes its place.
    successors: Vec<Option<TableId>>,
    /// The names of the destination's constraints and triggers, with their databases and kinds.
    taken: HashSet<(String, Named, String)>,
    mariadb: bool,
}

/// What must have a name of its own in the whole database.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Named {
    Key,
    Check,
    Trigger,
}

/// A table that is built under another name, and then swapped in.
pub struct Target {
    pub design: TableDesign,
    /// The destination's table that it replaces.
    pub old: Option<Counterpart>,
}

impl Target {
    pub fn own(&self) -> String {
        qualified(&self.design.database, &self.design.name)
    }

    pub fn staged(&self) -> String {
        qualified(&self.design.database, &staging::staged(&self.design.name))
    }
}

impl Survey {
    /// Reads what the destination holds, and refuses it if it is not fit to load.
    pub fn take(server: &Server, connection: &mut Connection, design: &Design, blueprint: &Blueprint) -> Result<Self> {
        let mode = server.context.config.if_exists;
        let mut survey =
            Self::read(server, connection, design.databases.iter().map(|(name, _)| name.clone()).collect())?;
        let theirs = &mut survey.theirs;
        // Tables are lined up by the names that they have in the source.
        theirs.schema.tables.iter_mut().for_each(|table| table.name.insert(0, '\0'));
        for (ours, database) in blueprint.schema.tables.iter().zip(&design.table_databases) {
            if let Some(id) = theirs.table_named(database, &ours.bare_name).filter(|_| design.has_database(database)) {
                theirs.schema.tables[id].name = ours.name.clone();
            }
        }
        let has_default = |table: TableId, column: usize| theirs.has_default[table][column];
        let rules = Rules { same_table: |a, b| a == b, same_column, holds: &holds, has_default: &has_default };
        let existing = Existing::compare(blueprint, &theirs.schema, &server.context.config, &rules)?;
        theirs.schema.tables.iter_mut().for_each(|table| table.name.retain(|c| c != '\0'));

        let keeps = matches!(mode, IfExists::Truncate | IfExists::Merge);
        if mode == IfExists::Merge && existing.tables.iter().any(Option::is_some) {
            validate_single_writer(connection, &survey.theirs, "a merge")?;
        }
        for ((table, old), cleared) in design.tables.iter().zip(existing.tables).zip(existing.cleared) {
            // A table under `drop` is swapped for an empty one of its own definition.
            if let Some(table) = cleared.filter(|&table| !survey.theirs.definitions[table].is_remote()) {
                let old = Some(Counterpart { table, columns: Vec::new(), key: Vec::new(), content: Vec::new() });
                survey.add(Some(Target { design: survey.own_design(table, false)?, old }));
                continue;
            }
            let target = match (table, &old) {
                (Some(table), Some(old)) if keeps => {
                    let mut own = survey.own_design(old.table, mode == IfExists::Merge)?;
                    own.definition.raise_counter(table.definition.counter());
                    Some(own)
                }
                _ => table.clone(),
            };
            survey.add(target.map(|design| Target { design, old }));
        }
        survey.choose_objects(design, mode)?;
        if mode == IfExists::Replace {
            let source_databases = Vec::from_iter(blueprint.schema.tables.iter().map(|table| table.namespace.clone()));
            let programs = design.omitted_objects.iter().filter(|object| !object.is("TRIGGER"));
            let earlier = programs.filter_map(|object| survey.namesake(&object.kind, &object.database, &object.name));
            survey.obsolete_objects = earlier
                .filter(|object| design.find_source_reference(object, &source_databases).is_some())
                .cloned()
                .collect();
        }
        Ok(survey)
    }

    /// What some databases hold, with no targets yet. Databases with keys to or from them are read too.
    pub fn read(server: &Server, connection: &mut Connection, mut databases: Vec<String>) -> Result<Self> {
        let (visible, own) = (connection.rows("SHOW DATABASES")?.concat(), databases.clone());
        let mut theirs = Catalog::read(server, connection, own.clone(), &visible)?;
        for database in own.iter().filter(|_| !theirs.schema.tables.is_empty()) {
            let children = connection.rows(&about(database, include_str!("sql/children.sql")))?.concat();
            databases.extend(children.into_iter().filter(|child| !databases.contains(child)).collect::<Vec<_>>());
        }
        if databases != own {
            theirs = Catalog::read(server, connection, databases, &visible)?;
        }
        let their_objects = objects::read(connection, &theirs)?;
        let mut taken = HashSet::new();
        let mut take =
            |database: &str, kind, name: &str| taken.insert((database.to_lowercase(), kind, name.to_lowercase()));
        for (table, definition) in theirs.schema.tables.iter().zip(&theirs.definitions) {
            definition.foreign_keys.iter().for_each(|key| _ = take(&table.namespace, Named::Key, &key.name));
            definition.checks.iter().for_each(|check| _ = take(&table.namespace, Named::Check, &check.name));
        }
        let triggers = their_objects.iter().filter(|object| object.is("TRIGGER"));
        triggers.for_each(|trigger| _ = take(&trigger.database, Named::Trigger, &trigger.name));
        let (successors, mariadb) = (vec![None; theirs.schema.tables.len()], server.facts().mariadb);
        Ok(Self {
            theirs,
            their_objects,
            taken,
            successors,
            mariadb,
            targets: Vec::new(),
            objects: Vec::new(),
            sequences: Vec::new(),
            dropped: Vec::new(),
            obsolete_objects: Vec::new(),
            routine_grants: Vec::new(),
        })
    }

    /// Adds the entry for the source's next table.
    pub fn add(&mut self, target: Option<Target>) {
        if let Some(old) = target.as_ref().and_then(|target| target.old.as_ref()) {
            self.successors[old.table] = Some(self.targets.len());
        }
        self.targets.push(target);
    }

    pub fn triggers_of(&self, table: TableId) -> impl Iterator<Item = &Object> {
        let is_on_it = move |object: &&Object| self.theirs.table_named(&object.database, &object.table) == Some(table);
        self.their_objects.iter().filter(|object| object.is("TRIGGER")).filter(is_on_it)
    }

    /// One of the destination's tables as it is, to be built again.
    pub fn own_design(&self, id: TableId, keeps_rows: bool) -> Result<TableDesign> {
        let (table, mut definition) = (&self.theirs.schema.tables[id], self.theirs.definition(id)?.clone());
        if definition.is_remote() {
            let message = format!("{} is a {} table, whose rows are kept elsewhere", table.name, definition.engine());
            return Err(Error::usage(message).with_hint("leave it out, or make it an ordinary table"));
        }
        if keeps_rows && definition.has_history() {
            let message = format!("{} has system versioning, and its history would be lost", table.name);
            return Err(Error::usage(message).with_hint("drop its system versioning first"));
        }
        definition.foreign_keys.iter_mut().for_each(|key| key.name = own_name(&key.name).to_owned());
        definition.checks.iter_mut().for_each(|check| check.name = own_name(&check.name).to_owned());
        let triggers = self.triggers_of(id).map(|trigger| trigger.moved(own_name(&trigger.name), &trigger.table));
        Ok(TableDesign {
            database: table.namespace.clone(),
            name: table.bare_name.clone(),
            definition,
            triggers: triggers.collect(),
        })
    }

    /// Where the destination keeps its schema, routines come only with a table that may need them.
    fn choose_objects(&mut self, design: &Design, mode: IfExists) -> Result<()> {
        let is_taken = |object: &Object| {
            self.namesake(&object.kind, &object.database, &object.name).is_some()
                || object.is("VIEW") && self.theirs.table_named(&object.database, &object.name).is_some()
        };
        let on_a_view = self
            .each_target()
            .map(|target| &target.design)
            .filter(|table| self.namesake("VIEW", &table.database, &table.name).is_some());
        let on_a_view: Vec<&str> = on_a_view.map(|table| table.name.as_str()).collect();
        let (adds, keeps) = (
            self.each_target().any(|target| target.old.is_none()),
            self.each_target().any(|target| target.old.is_some()),
        );
        let objects = match mode {
            IfExists::Fail => {
                let taken = design.objects.iter().filter(|object| is_taken(object)).map(|object| object.name.as_str());
                existing::refuse_taken(&taken.chain(on_a_view).collect::<Vec<_>>())?;
                design.objects.clone()
            }
            IfExists::Replace => design.objects.clone(),
            IfExists::Truncate | IfExists::Merge => {
                if let Some(name) = on_a_view.first() {
                    let error = Error::usage(format!("{name} is a table in the source, but a view in the destination"));
                    return Err(error.with_hint("migrate the destination, or pass --if-exists replace"));
                }
                let is_wanted = |object: &&Object| {
                    adds && !is_taken(object) && !(keeps && (object.is("VIEW") || object.is("EVENT")))
                };
                design.objects.iter().filter(is_wanted).cloned().collect()
            }
        };
        (self.objects, self.sequences) = (objects, design.sequences.clone());
        Ok(())
    }

    pub fn namesake(&self, kind: &str, database: &str, name: &str) -> Option<&Object> {
        let same = |a: &str, b: &str| {
            a == b || (self.theirs.folds_names || kind != "VIEW") && a.to_lowercase() == b.to_lowercase()
        };
        self.their_objects.iter().find(|their| their.is(kind) && their.database == database && same(&their.name, name))
    }

    pub fn each_target(&self) -> impl Iterator<Item = &Target> + Clone {
        self.targets.iter().flatten()
    }

    /// The target that takes the place of one of the destination's tables.
    pub fn successor(&self, table: TableId) -> Option<&Target> {
        self.targets[self.successors[table]?].as_ref()
    }

    pub fn target_named(&self, database: &str, name: &str) -> Option<&Target> {
        match self.theirs.table_named(database, name) {
            Some(old) => self.successor(old),
            None => self.each_target().find(|target| target.design.name == name && target.design.database == database),
        }
    }

    /// What a constraint or a trigger of a staged table is called, if its own name cannot be kept through the swap.
    pub fn twin(&self, target: &Target, kind: Named, name: &str) -> Option<String> {
        let is_taken = self.taken.contains(&(target.design.database.to_lowercase(), kind, name.to_lowercase()));
        let is_shared = kind != Named::Check || !self.mariadb;
        (is_taken && is_shared && self.generated(target, kind, name).is_none()).then(|| staging::twin(name))
    }

    /// The end of a name that the server made from the table's, and changes along with it.
    pub fn generated<'n>(&self, target: &Target, kind: Named, name: &'n str) -> Option<&'n str> {
        let rest = name.strip_prefix(&target.design.name)?;
        let number = match kind {
            Named::Key => rest.strip_prefix("_ibfk_")?,
            Named::Check if !self.mariadb => rest.strip_prefix("_chk_")?,
            _ => return None,
        };
        number.parse::<u32>().is_ok().then_some(rest)
    }

    /// What a constraint or a trigger is called while its table is staged.
    pub fn staged_name(&self, target: &Target, kind: Named, name: &str) -> String {
        let generated = self.generated(target, kind, name).map(|end| staging::staged(&target.design.name) + end);
        generated.or_else(|| self.twin(target, kind, name)).unwrap_or_else(|| name.to_owned())
    }
}

/// Whether the second type is of a kind that can store the first's values. A value that does not fit is an error
/// of the load, so only what the server would change in silence is refused.
fn holds(ours: &Column, theirs: &Column) -> bool {
    let fraction =
        |column: &Column| column.type_name.split(['(', ')']).nth(1).and_then(|digits| digits.parse::<u8>().ok());
    match (Class::of(ours), Class::of(theirs)) {
        _ if ours.type_name == theirs.type_name && charset(ours) == charset(theirs) => true,
        (Class::Int, Class::Int) => (ours.kind == Kind::Other) == (theirs.kind == Kind::Other),
        (Class::Int | Class::Decimal, Class::Decimal)
        | (Class::Bit, Class::Bit | Class::Int)
        | (Class::Int, Class::Bit) => true,
        (Class::Float, Class::Float) => theirs.type_name == "double",
        (Class::Text | Class::Enum | Class::Set | Class::Json | Class::Spelled, Class::Text) => true,
        (Class::Text | Class::Enum, Class::Enum) | (Class::Set, Class::Set) | (Class::Text, Class::Json) => true,
        (Class::Bytes, Class::Bytes) => !theirs.type_name.starts_with("binary"),
        (Class::Date | Class::Timestamp, Class::Date | Class::Timestamp) | (Class::Time, Class::Time) => {
            theirs.kind != Kind::Date && fraction(theirs) >= fraction(ours)
        }
        _ => false,
    }
}
