//! The source's schema as statements, sorted by when they run.

use std::collections::{BTreeSet, HashMap, HashSet};

use libpgdump::{Entry, Section};

use super::catalog::{Catalog, ForeignKey};
use super::entries::{self, Id, PG_CLASS, catalog_id, is_remark, is_table, label, tag};
use super::obstacles::UNSTEADY_CHECKS;
use super::source::PgSource;
use super::{foreign, quote, session, with_oids};
use crate::db::Blueprint;
use crate::error::{Doing, Error, Result};
use crate::schema::TableId;

/// What describes the server or the database rather than the schema, or would let the copy reach other servers.
const LEFT_OUT: &[&str] = &[
    "ENCODING",
    "STDSTRINGS",
    "SEARCHPATH",
    "DATABASE",
    "DATABASE PROPERTIES",
    "FOREIGN DATA WRAPPER",
    "SERVER",
    "USER MAPPING",
    "BLOB",
    "BLOB METADATA",
    "STATISTICS DATA",
];
const GRANTS: &[&str] = &["ACL", "DEFAULT ACL"];

/// What an ordinary owner may be unable to create, and the copy works without.
const DISPENSABLE: &[&str] = &["EVENT TRIGGER", "POLICY"];

/// The classes of error with which a view's query may fail on a subset: a division by a count that is now zero, say,
/// or another view that was left unpopulated.
pub const QUERY_ERRORS: [&str; 4] = ["21", "22", "55", "P0"];

const VALIDATING: &str = "validating";

/// What follows the table's name in pg_dump's statement for a constraint.
pub const ADD_CONSTRAINT: &str = "\n    ADD CONSTRAINT ";

/// One object's statements.
#[derive(Debug, Clone)]
pub struct Object {
    /// With `label`, what is being done: `creating index public.film_title`.
    pub verb: &'static str,
    pub label: String,
    pub sql: String,
    /// If it cannot be created, the run says so and goes on.
    pub dispensable: bool,
    /// For a check: a query for a row of the source that fails it too. With no such row, it is not dispensable.
    pub excuse: Option<String>,
}

impl Object {
    /// Statements of our own.
    pub fn new(label: impl Into<String>, sql: impl Into<String>) -> Self {
        Self { verb: "creating", label: label.into(), sql: sql.into(), dispensable: false, excuse: None }
    }

    /// What to say if it is dispensable, and fails.
    pub fn failure(&self) -> String {
        format!("{} was not {}", self.label, if self.verb == VALIDATING { "validated" } else { "created" })
    }

    /// Comments on a schema or an extension belong to whoever made it, and are nearly always there already.
    pub fn is_missed(&self) -> bool {
        !self.label.starts_with("comment ")
    }
}

/// A foreign key's statement, such that it checks no row.
pub fn unchecked(sql: &str, key: &ForeignKey) -> String {
    format!("{}{};\n", sql.trim_end().trim_end_matches(';'), if key.validated { " NOT VALID" } else { "" })
}

/// As [`unchecked`], on each of the child's partitions: before version 18, a partitioned table cannot have such a key.
pub fn unchecked_on_leaves(sql: &str, key: &ForeignKey, catalog: &Catalog) -> String {
    let clause = sql.split_once(ADD_CONSTRAINT).map_or(sql, |(_, clause)| clause);
    let add = |oid: &u32| {
        format!("ALTER TABLE {}{ADD_CONSTRAINT}{}", catalog.relations[oid].qualified(), unchecked(clause, key))
    };
    catalog.leaves(key.child).iter().map(add).collect()
}

/// Each list is in an order in which it can be run, with an empty search path.
#[derive(Default)]
pub struct Definition {
    /// By name.
    pub schemas: Vec<(String, Object)>,
    /// Types, functions, bare tables and views.
    pub before_rows: Vec<Object>,
    /// By table: its indexes and the constraints that they enforce.
    pub indexes: Vec<Vec<Object>>,
    pub foreign_keys: Vec<(ForeignKey, Object)>,
    /// Triggers, rules and the rest.
    pub after_rows: Vec<Object>,
    /// The materialized views to refresh.
    pub materialized: Vec<u32>,
    /// Row-level security, which would hide rows from the steps before, then owners and grants.
    pub last: Vec<Object>,
    /// The tables, partitions, views and sequences that are created.
    pub relations: Vec<u32>,
    /// All that is created.
    pub ids: HashSet<Id>,
}

impl Definition {
    /// `unneeded` are [entries](entries::unneeded) that the destination does without.
    pub fn read(source: &PgSource, blueprint: &Blueprint, unneeded: &HashSet<i32>) -> Result<Self> {
        let (catalog, config) = (&source.catalog, &source.context.config);
        let entries = wanted(source, blueprint)?;
        let users = entries.iter().filter(|entry| !is_remark(entry));
        let used: HashSet<i32> = users.flat_map(|entry| entry.dependencies.iter().copied()).collect();
        let of_kind = |kind: &str| -> HashSet<i32> {
            entries.iter().filter(|entry| entry.desc.as_str() == kind).map(|entry| entry.dump_id).collect()
        };
        let (foreign, functions) = (of_kind("FOREIGN TABLE"), of_kind("FUNCTION"));

        let mut definition = Self { indexes: vec![Vec::new(); catalog.members.len()], ..Self::default() };
        let (mut dispensable, mut tables, mut owners, mut grants) = (HashSet::new(), HashMap::new(), vec![], vec![]);
        for entry in entries.into_iter().filter(|entry| !unneeded.contains(&entry.dump_id)) {
            let (kind, id) = (entry.desc.as_str(), catalog_id(entry));
            let follows = |others: &HashSet<i32>| entry.dependencies.iter().any(|other| others.contains(other));
            let mut object = Object::new(label(entry), statements(entry));
            object.dispensable = DISPENSABLE.contains(&kind)
                || (kind == "EXTENSION" && !used.contains(&entry.dump_id))
                || (kind == "COMMENT" && ["EXTENSION ", "SCHEMA "].iter().any(|on| tag(entry).starts_with(on)))
                || follows(&dispensable);
            dispensable.extend(object.dispensable.then_some(entry.dump_id));
            if foreign.contains(&entry.dump_id) {
                source.context.note(format!("{} becomes an ordinary table", object.label));
            }
            if foreign.contains(&entry.dump_id)
                || (follows(&foreign) && matches!(kind, "COMMENT" | "DEFAULT" | "CHECK CONSTRAINT" | "TRIGGER"))
            {
                object.sql = foreign::as_ordinary(&object.sql);
            }
            // These evaluate a function, whose body may name things as only the source's search path finds them.
            if (matches!(kind, "TABLE" | "INDEX" | "CONSTRAINT") && follows(&functions))
                || (matches!(kind, "TABLE ATTACH" | "INDEX ATTACH") && !functions.is_empty())
            {
                object.sql = session::with_search_path(&catalog.search_path, &object.sql);
            }
            if let Some(sql) = entries::ownership(entry).filter(|_| config.keep_owners) {
                owners.push(Object { verb: "setting the owner of", sql, ..object.clone() });
            }
            let table = match kind {
                "TABLE" | "FOREIGN TABLE" => catalog.relations.get(&id.1).and_then(|relation| relation.table),
                "INDEX" | "INDEX ATTACH" | "CONSTRAINT" => {
                    entry.dependencies.iter().find_map(|other| tables.get(other).copied())
                }
                _ => None,
            };
            tables.extend(table.map(|table| (entry.dump_id, table)));
            if GRANTS.contains(&kind) {
                grants.push(object);
            } else {
                definition.add(catalog, entry, table, object);
            }
        }
        definition.last.extend(owners.into_iter().chain(grants));
        definition.put_off_checks(source).doing(|| "reading the CHECK constraints")?;
        super::isolation::disconnect_from_source(source, &mut definition);
        Ok(definition)
    }

    /// A check that reads other tables holds only once all rows are in, and one that reads the clock may hold no more.
    fn put_off_checks(&mut self, source: &PgSource) -> Result<()> {
        let mut checks = source.client()?.records(&with_oids(UNSTEADY_CHECKS, &self.relations))?;
        // One that has an entry of its own comes after the rows already.
        checks.retain(|check| !self.ids.contains(&(check.number(5), check.number(6))));
        if checks.is_empty() {
            return Ok(());
        }
        let path = |path: &str| Object::new("the checks", session::set_search_path("LOCAL", path));
        let mut later = vec![path(&source.catalog.search_path)];
        for check in &checks {
            let object = |verb, sql: &str| Object { verb, ..Object::new(check.text(0), sql) };
            self.before_rows.push(object("setting aside", check.text(1)));
            later.push(object("creating", &format!("{} NOT VALID;", check.text(2).trim_end_matches(';'))));
            let is_binding = check.flag(3) && !source.context.config.no_constraints;
            let excuse = is_binding.then(|| check.text(7).to_owned());
            later.push(Object { dispensable: true, excuse, ..object(VALIDATING, check.text(4)) });
        }
        // Ahead of the comments, which may be on them.
        self.after_rows.splice(..0, later.into_iter().chain([path("")]));
        Ok(())
    }

    fn add(&mut self, catalog: &Catalog, entry: &Entry, table: Option<TableId>, object: Object) {
        let ((class, oid), kind) = (catalog_id(entry), entry.desc.as_str());
        let is_new = self.ids.insert((class, oid));
        if let Some(relation) = catalog.relations.get(&oid).filter(|_| class == PG_CLASS && is_new) {
            self.relations.push(oid);
            self.materialized.extend((relation.kind == 'm' && relation.populated).then_some(oid));
        }
        match (kind, table, catalog.foreign_keys.get(&oid)) {
            _ if object.sql.trim().is_empty() => {}
            ("SCHEMA", ..) => self.schemas.push((tag(entry).to_owned(), object)),
            // The body of a function that an index or a check calls may need it.
            ("EXTENSION", ..) => self.before_rows.push(object),
            ("ROW SECURITY", ..) => self.last.push(object),
            _ if object.dispensable => self.last.push(object),
            ("FK CONSTRAINT", _, Some(key)) => self.foreign_keys.push((key.clone(), object)),
            ("INDEX" | "INDEX ATTACH" | "CONSTRAINT", Some(table), _) => self.indexes[table].push(object),
            // A comment has no section of its own, and may be on an object of any.
            ("COMMENT", ..) => self.after_rows.push(object),
            _ if entry.section == Section::PreData => self.before_rows.push(object),
            _ => self.after_rows.push(object),
        }
    }
}

fn statements(entry: &Entry) -> String {
    let sql = entry.defn.clone().unwrap_or_default();
    match entry.tableam.as_deref().filter(|method| !matches!(*method, "heap" | "")) {
        Some(method) => format!(
            "SET LOCAL default_table_access_method = {};\n{sql}SET LOCAL default_table_access_method TO DEFAULT;\n",
            quote(method)
        ),
        None => sql,
    }
}

/// The entries that the config does not leave out.
fn wanted<'a>(source: &'a PgSource, blueprint: &Blueprint) -> Result<Vec<&'a Entry>> {
    let (members, config) = (&source.catalog.members, &source.context.config);
    let dropped: BTreeSet<u32> =
        (0..members.len()).filter(|&id| blueprint.dropped[id]).flat_map(|id| members[id].clone()).collect();
    let all = source.pg_dump.entries()?;
    let gone = dependents(source, &dropped).doing(|| "finding what depends on the dropped tables")?;
    let (mut skipped, mut wanted) = (HashSet::new(), Vec::new());
    for entry in all {
        let (kind, id) = (entry.desc.as_str(), catalog_id(entry));
        let is_gone = gone.contains(&id);
        if is_gone && is_table(entry) && !dropped.contains(&id.1) {
            return Err(Error::usage(format!("{} depends on a table under `drop`", label(entry)))
                .with_hint("drop it too, or list the other table under `empty`"));
        }
        if is_gone && matches!(kind, "VIEW" | "MATERIALIZED VIEW" | "FUNCTION") {
            source.context.note(format!("{} is left out, as it depends on a dropped table", label(entry)));
        }
        let is_left_out = is_gone
            || LEFT_OUT.contains(&kind)
            || (GRANTS.contains(&kind) && !config.keep_owners)
            || (is_remark(entry) && ["DATABASE ", "LARGE OBJECT"].iter().any(|on| tag(entry).starts_with(on)))
            || (kind != "FOREIGN TABLE" && entry.dependencies.iter().any(|other| skipped.contains(other)));
        if is_left_out || (kind == "FK CONSTRAINT" && config.no_constraints) {
            skipped.insert(entry.dump_id);
        } else {
            wanted.push(entry);
        }
    }
    Ok(wanted)
}

fn dependents(source: &PgSource, relations: &BTreeSet<u32>) -> Result<HashSet<Id>> {
    if relations.is_empty() {
        return Ok(HashSet::new());
    }
    let rows = source.client()?.records(&with_oids(include_str!("sql/dependents.sql"), relations.iter().copied()))?;
    Ok(rows.iter().map(|row| (row.number(0), row.number(1))).collect())
}
