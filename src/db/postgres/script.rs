//! A dump for psql: the steps of a load, in one transaction.

use std::collections::HashSet;
use std::io::Write;

use super::definition::{Definition, Object, QUERY_ERRORS, unchecked_on_leaves};
use super::extras::{self, LargeObjects};
use super::source::PgSource;
use super::{block, copy, hooks, literal, policies, sequences, session};
use crate::db::{Blueprint, Loaded, Script, Shape};
use crate::error::Result;
use crate::rows::Batch;

/// If psql went on after a COPY that failed to start, it would take the rows for commands.
const START: &str = "\\set ON_ERROR_STOP on\n\\set QUIET on\nSET client_encoding = 'UTF8';\nBEGIN;\n";
/// A dump may be loaded into any version.
const ANY_VERSION: u32 = 12;

pub struct PgScript<'a> {
    source: &'a PgSource,
    blueprint: &'a Blueprint,
    definition: Definition,
    large_objects: LargeObjects,
}

impl<'a> PgScript<'a> {
    pub fn new(source: &'a PgSource, blueprint: &'a Blueprint) -> Result<Self> {
        let definition = Definition::read(source, blueprint, &HashSet::new())?;
        policies::validate_dropped_tables(source, blueprint, &definition.relations)?;
        Ok(Self { source, blueprint, definition, large_objects: LargeObjects::default() })
    }

    fn own_search_path(&self) -> String {
        session::set_search_path("LOCAL", &self.source.catalog.search_path)
    }
}

fn warning(text: &str) -> String {
    format!("RAISE WARNING '%: %', {}, SQLERRM;", literal(text))
}

fn write<'o>(out: &mut dyn Write, objects: impl IntoIterator<Item = &'o Object>) -> Result<()> {
    for object in objects {
        if let Some(sql) = policies::build_restrictive_policy_script(object) {
            writeln!(out, "{sql}")?;
        } else if object.dispensable {
            let missed = if object.is_missed() { warning(&object.failure()) } else { "NULL;".into() };
            writeln!(out, "{}", block(&object.sql, &format!("EXCEPTION WHEN OTHERS THEN {missed}")))?;
        } else {
            writeln!(out, "{}\n", object.sql.trim_end())?;
        }
    }
    Ok(())
}

impl Script for PgScript<'_> {
    fn header(&self, out: &mut Vec<u8>) -> Result<()> {
        let settings =
            session::apply("LOCAL", ANY_VERSION, &[session::PATIENCE, session::TEXT_FORMS, session::WRITING]);
        writeln!(out, "-- A subset written by Offcut. Load it with psql.\n{START}{settings}")?;
        writeln!(out, "SET LOCAL client_min_messages = warning;\n{}", session::set_search_path("LOCAL", ""))?;
        write(out, &hooks::statements("before", &self.source.context.config.sql.before))?;
        for (_, schema) in &self.definition.schemas {
            writeln!(out, "{}", schema.sql.replacen("CREATE SCHEMA ", "CREATE SCHEMA IF NOT EXISTS ", 1))?;
        }
        write(out, &self.definition.before_rows)?;
        Ok(writeln!(out, "{}", self.own_search_path())?)
    }

    fn rows(&self, shape: &Shape, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        let (catalog, encoding) = (&self.source.catalog, self.source.snapshot.encoding);
        self.large_objects.note(catalog, shape, batch);
        let options = if encoding == "UTF8" { String::new() } else { format!(" (ENCODING '{encoding}')") };
        writeln!(out, "COPY {} FROM stdin{options};", copy::target(catalog, shape))?;
        copy::push_lines(batch, out);
        Ok(writeln!(out, "\\.\n")?)
    }

    fn footer(&self, loaded: &Loaded, out: &mut dyn Write) -> Result<()> {
        let (source, definition) = (self.source, &self.definition);
        let (catalog, sql) = (&source.catalog, &source.context.config.sql);
        let no_search_path = session::set_search_path("LOCAL", "");
        writeln!(out, "{no_search_path}")?;
        write(out, definition.indexes.iter().flatten())?;
        writeln!(out, "{}", self.own_search_path())?;
        for table in (0..loaded.rows.len()).filter(|&table| loaded.rows[table] > 0) {
            writeln!(out, "ANALYZE {};", catalog.root(table).qualified())?;
        }
        writeln!(out, "{no_search_path}")?;
        write(out, &hooks::statements("before_constraints", &sql.before_constraints))?;
        for (key, object) in &definition.foreign_keys {
            // A key that the source calls valid may hide orphans, which only the load can find.
            let instead = literal(&unchecked_on_leaves(&object.sql, key, catalog));
            let warning = warning(&format!("{} is not validated", object.label));
            let handler = format!("EXCEPTION WHEN foreign_key_violation THEN {warning} EXECUTE {instead};");
            writeln!(out, "{}", if key.validated { block(&object.sql, &handler) } else { object.sql.clone() })?;
        }
        write(out, &extras::extension_data(source, self.blueprint)?)?;
        write(out, &sequences::statements(source, definition)?)?;
        write(out, &definition.after_rows)?;
        LargeObjects::copy(source, &self.large_objects.found(source)?, |sql| Ok(out.write_all(sql.as_bytes())?))?;
        writeln!(out, "{}", self.own_search_path())?;
        for view in definition.materialized.iter().map(|oid| catalog.relations[oid].qualified()) {
            let errors = QUERY_ERRORS.map(|class| format!("SQLSTATE '{class:0<5}'")).join(" OR ");
            let handler = format!("EXCEPTION WHEN {errors} THEN {}", warning(&format!("{view} is left unpopulated")));
            writeln!(out, "{}", block(&format!("REFRESH MATERIALIZED VIEW {view};\nANALYZE {view};"), &handler))?;
        }
        writeln!(out, "{no_search_path}")?;
        write(out, definition.last.iter().chain(&hooks::statements("after", &sql.after)))?;
        writeln!(out, "SET LOCAL synchronous_commit TO DEFAULT;\nCOMMIT;")?;
        hooks::after_commit(&sql.after).try_for_each(|sql| Ok(writeln!(out, "{sql}\n;")?))
    }
}
