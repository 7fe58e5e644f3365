//! A dump that the stock clients load.

use std::io::Write;

use super::connect::WRITING;
use super::definition::alter;
use super::design::{Design, TableDesign};
use super::insert::{Insert, Statement};
use super::objects::Object;
use super::source::MySql;
use super::text::{qualified, quote};
use super::time_zones::TimeZonePlans;
use crate::config::Hooks;
use crate::db::{Blueprint, Loaded, Script, Shape};
use crate::error::Result;
use crate::rows::Batch;

/// Under any server's default max_allowed_packet.
const STATEMENT: usize = 1_000_000;
/// The `sql_mode` of the rows. No client checks for warnings, so the server must turn them into errors.
const STRICT_MODE: &str = "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'";
const LAX_MODE: &str = "'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'";

pub struct MySqlScript<'a> {
    design: Design,
    blueprint: &'a Blueprint,
    hooks: &'a Hooks,
    time_zones: &'a TimeZonePlans,
}

impl<'a> MySqlScript<'a> {
    /// The dump of one database names none, and so loads into any.
    pub fn new(source: &'a MySql, blueprint: &'a Blueprint) -> Result<Self> {
        let context = &source.server.context;
        let names = Some(source.copy_names()).filter(|names| names.len() > 1).unwrap_or(vec![String::new()]);
        let design = Design::new(&source.catalog, &source.furniture, &names, blueprint, context)?;
        Ok(Self { design, blueprint, hooks: &context.config.sql, time_zones: &source.time_zones })
    }

    fn tables(&self) -> impl Iterator<Item = &TableDesign> {
        self.design.tables.iter().flatten()
    }

    /// A hook runs under the login's own settings.
    fn hook(&self, statements: &[String]) -> String {
        let run = |sql: &String| {
            let settings = "SET sql_mode = @offcut_sql_mode, time_zone = @offcut_time_zone, foreign_key_checks = 1";
            format!("{}{settings};\n{}{WRITING};\n", using(&self.design.databases[0].0), delimited(sql))
        };
        statements.iter().map(run).collect()
    }
}

fn named(database: &str, name: &str) -> String {
    if database.is_empty() { quote(name) } else { qualified(database, name) }
}

fn using(database: &str) -> String {
    if database.is_empty() { String::new() } else { format!("USE {};\n", quote(database)) }
}

/// SQL that the client passes on whole, whatever `;` it holds.
fn delimited(sql: &str) -> String {
    let delimiter = (2..).map(|length| "$".repeat(length) + ";").find(|mark| !sql.contains(mark)).unwrap_or_default();
    format!("DELIMITER {delimiter}\n{sql}\n{delimiter}\nDELIMITER ;\n")
}

fn create(object: &Object) -> String {
    let [enter, sql, leave] = object.create();
    format!("{}{enter};\n{}{leave};\n", using(&object.database), delimited(&sql))
}

/// A statement that must give warnings runs in a lax mode. The one after it fails if it gave more, by naming a mode
/// that does not exist.
fn write_statement(out: &mut Vec<u8>, statement: &Statement<'_>) -> std::io::Result<()> {
    if statement.warnings > 0 {
        writeln!(out, "SET sql_mode = {LAX_MODE};")?;
    }
    out.extend_from_slice(statement.sql);
    out.extend_from_slice(b";\n");
    if statement.warnings > 0 {
        let is_changed = format!("@@warning_count > {}", statement.warnings);
        writeln!(out, "SET sql_mode = IF({is_changed}, 'the last INSERT changed a value', {STRICT_MODE});")?;
    }
    Ok(())
}

impl Script for MySqlScript<'_> {
    fn header(&self, out: &mut Vec<u8>) -> Result<()> {
        writeln!(out, "-- A subset made by Offcut. Load it with: mysql --comments DATABASE < FILE")?;
        writeln!(out, "SET @offcut_sql_mode = @@sql_mode, @offcut_time_zone = @@time_zone;\n{WRITING};")?;
        for (name, collation) in self.design.databases.iter().filter(|(name, _)| !name.is_empty()) {
            writeln!(out, "CREATE DATABASE IF NOT EXISTS {} COLLATE {collation};", quote(name))?;
        }
        out.write_all(self.hook(&self.hooks.before).as_bytes())?;
        for sequence in &self.design.sequences {
            writeln!(out, "{}DO SETVAL({}, {}, 0);", create(sequence), quote(&sequence.name), sequence.next)?;
        }
        for TableDesign { database, name, definition, .. } in self.tables() {
            writeln!(
                out,
                "{};",
                definition.create(&named(database, name), definition.can_defer_indexes(), str::to_owned)
            )?;
        }
        Ok(writeln!(out, "SET sql_mode = {STRICT_MODE};")?)
    }

    fn rows(&self, shape: &Shape, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        let Some(table) = &self.design.tables[shape.table] else { return Ok(()) };
        let columns = shape.columns.iter().map(|&column| &self.blueprint.schema.tables[shape.table].columns[column]);
        let insert = Insert::new(&named(&table.database, &table.name), columns)
            .with_time_zone(self.time_zones.get(&shape.table));
        let mut statements = insert.statements(STATEMENT);
        let mut emit = |statement: Statement<'_>| write_statement(out, &statement);
        batch.each_row(|cells| statements.push(cells.clone(), &mut emit))?;
        Ok(statements.flush(&mut emit)?)
    }

    fn footer(&self, _: &Loaded, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{WRITING};")?;
        for table in self.tables().filter(|table| table.definition.can_defer_indexes()) {
            let indexes = alter(&named(&table.database, &table.name), table.definition.deferred_indexes());
            indexes.iter().try_for_each(|sql| writeln!(out, "{sql};"))?;
        }
        out.write_all(self.hook(&self.hooks.before_constraints).as_bytes())?;
        writeln!(out, "/*M! SET system_versioning_alter_history = KEEP */;")?;
        writeln!(out, "/*!80400 SET restrict_fk_on_non_standard_key = 0 */;")?;
        for table in self.tables() {
            let keys = table
                .definition
                .foreign_keys
                .iter()
                .map(|key| key.add(&key.name, &named(&key.parent_database, &key.parent)));
            alter(&named(&table.database, &table.name), keys).iter().try_for_each(|sql| writeln!(out, "{sql};"))?;
        }
        for object in self.design.objects.iter().chain(self.tables().flat_map(|table| &table.triggers)) {
            out.write_all(create(object).as_bytes())?;
        }
        for grant in &self.design.grants {
            writeln!(out, "{}{};", using(&grant.database), grant.sql())?;
        }
        Ok(out.write_all(self.hook(&self.hooks.after).as_bytes())?)
    }
}
