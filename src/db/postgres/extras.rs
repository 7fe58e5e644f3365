//! Data that lives outside tables: large objects, and what users put in extensions' tables.

use std::collections::BTreeSet;
use std::convert::Infallible;

use parking_lot::Mutex;

use super::catalog::Catalog;
use super::definition::Object;
use super::literal;
use super::source::PgSource;
use super::types::OID;
use super::wire::{Client, Record};
use crate::config::Unmasked;
use crate::db::{Blueprint, Shape};
use crate::error::{Doing, Result};
use crate::rows::{Batch, Encoding};
use crate::schema::Table;

const LARGE_OBJECT_PIECE: usize = 4 << 20;

/// Extension tables of job logs. They describe runs on the source, and their messages may quote rows.
const JOB_LOG_TABLES: [&str; 3] = ["cron.job_run_details", "pgagent.pga_joblog", "pgagent.pga_jobsteplog"];

/// For a scheduler's table of jobs: the SQL for a column in the copy. It disables the job, and points it at the
/// destination's server and database in case it is enabled again.
fn get_job_column_override(source: &PgSource, table: &str, column: &str) -> Option<String> {
    let sql = match (table, column) {
        ("cron.job", "active") | ("pgagent.pga_job", "jobenabled") => "false".to_owned(),
        ("cron.job", "nodename") => "COALESCE(pg_catalog.current_setting('cron.host', true), 'localhost')".to_owned(),
        ("cron.job", "nodeport") => "pg_catalog.current_setting('port')::int".to_owned(),
        ("cron.job", "database") => {
            let source_database = literal(&source.snapshot.identity.database);
            format!("CASE database WHEN {source_database} THEN pg_catalog.current_database()::text ELSE database END")
        }
        _ => return None,
    };
    Some(sql)
}

/// The tables that extensions mark as holding the user's data, by name only.
pub fn read_extension_tables(client: &mut Client) -> Result<Vec<Table>> {
    let rows = client.records(include_str!("sql/extension_data.sql"))?;
    let build_table = |row: &Record| Table {
        namespace: row.text(5).into(),
        bare_name: row.text(6).into(),
        name: format!("{}.{}", row.text(5), row.text(6)),
        ..Table::default()
    };
    Ok(rows.iter().filter(|row| !row.flag(1)).map(build_table).collect())
}

/// Statements that bring along the rows and positions that extensions mark as the user's, as pg_dump would.
pub fn extension_data(source: &PgSource, blueprint: &Blueprint) -> Result<Vec<Object>> {
    if !source.catalog.has_extension_data {
        return Ok(Vec::new());
    }
    let mut client = source.client()?;
    let mut objects = Vec::new();
    for row in client.records(include_str!("sql/extension_data.sql"))? {
        let name = row.text(0);
        let unquoted_name = format!("{}.{}", row.text(5), row.text(6));
        if JOB_LOG_TABLES.contains(&name) || blueprint.omitted_extension_tables.contains(&unquoted_name) {
            continue;
        }
        let note =
            |what: &str| source.context.note(format!("the rows of {name}, which belongs to an extension, {what}"));
        if !row.flag(2) {
            note("are left out: this login may not read them");
            continue;
        }
        let sql = if row.flag(1) {
            let position = client.record(&format!("SELECT last_value, is_called FROM {name}"))?;
            super::sequences::set(name, &(position.number(0), position.flag(1)))
        } else {
            let (columns, condition) = (row.text(3), row.text(4));
            let rows =
                client.records(&format!("SELECT ROW(kept.*)::text FROM (SELECT * FROM {name} {condition}\n) kept"));
            let rows: Vec<String> =
                rows.doing(|| format!("reading {name}"))?.iter().map(|row| literal(row.text(0))).collect();
            if rows.is_empty() {
                continue;
            } else if source.context.config.unmasked == Unmasked::Refuse {
                note("are left out: no mask can reach them, and the config says `unmasked: refuse`");
                continue;
            }
            note("are all copied, with no filter or mask");
            let values: Vec<String> = columns
                .split(", ")
                .map(|column| get_job_column_override(source, name, column).unwrap_or_else(|| column.to_owned()))
                .collect();
            let values = values.join(", ");
            if values != columns {
                source.context.note(format!("the jobs in {name} are disabled in the copy"));
            }
            format!(
                "INSERT INTO {name} ({columns}) OVERRIDING SYSTEM VALUE SELECT {values} \
                 FROM pg_catalog.unnest(ARRAY[{}]::{name}[]) ON CONFLICT DO NOTHING;\n",
                rows.join(",\n")
            )
        };
        objects.push(Object { dispensable: true, ..Object::new(format!("the data of {name}"), sql) });
    }
    Ok(objects)
}

/// The numbers seen in `oid` columns of the copied rows. Those that name a large object bring it along.
#[derive(Default)]
pub struct LargeObjects(Mutex<BTreeSet<u32>>);

impl LargeObjects {
    pub const EXISTING: &str = "SELECT oid FROM pg_catalog.pg_largeobject_metadata WHERE oid = ANY ($OIDS) ORDER BY 1";

    pub fn note(&self, catalog: &Catalog, shape: &Shape, batch: &Batch) {
        let is_oid = |column: &usize| catalog.schema.tables[shape.table].columns[*column].type_code == OID;
        if !shape.columns.iter().any(is_oid) {
            return;
        }
        let number = |cell: &[u8]| match shape.encoding {
            Encoding::Binary => cell.try_into().ok().map(u32::from_be_bytes),
            Encoding::Text => str::from_utf8(cell).ok()?.parse().ok(),
        };
        let mut seen = self.0.lock();
        let Ok(()) = batch.each_row(|cells| -> Result<(), Infallible> {
            seen.extend(
                cells.zip(&shape.columns).filter(|(_, column)| is_oid(column)).filter_map(|(cell, _)| number(cell?)),
            );
            Ok(())
        });
    }

    /// The numbers that do name a large object.
    pub fn found(&self, source: &PgSource) -> Result<Vec<u32>> {
        let seen = self.0.lock();
        if seen.is_empty() {
            return Ok(Vec::new());
        }
        let rows = source.client()?.records(&super::with_oids(Self::EXISTING, seen.iter().copied()))?;
        Ok(rows.iter().map(|row| row.number(0)).collect())
    }

    /// The SHA-256 digest of each piece of a large object.
    pub fn compute_digests(client: &mut Client, oid: u32) -> Result<Vec<String>> {
        let mut digests = Vec::new();
        for offset in (0..).step_by(LARGE_OBJECT_PIECE) {
            let piece = client.record(&format!(
                "SELECT pg_catalog.encode(pg_catalog.sha256(piece), 'hex'), pg_catalog.length(piece) \
                 FROM pg_catalog.lo_get({oid}, {offset}, {LARGE_OBJECT_PIECE}) piece"
            ));
            let piece = piece.doing(|| format!("reading large object {oid}"))?;
            digests.push(piece.text(0).to_owned());
            if piece.number::<usize>(1) < LARGE_OBJECT_PIECE {
                break;
            }
        }
        Ok(digests)
    }

    /// Passes to `run` the statements that create large objects, a few megabytes at a time.
    pub fn copy(source: &PgSource, oids: &[u32], mut run: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let mut script = String::new();
        for oid in oids {
            script += &format!("SELECT pg_catalog.lo_create({oid});\n");
            for offset in (0..).step_by(LARGE_OBJECT_PIECE) {
                let sql = format!(
                    "SELECT pg_catalog.encode(pg_catalog.lo_get({oid}, {offset}, {LARGE_OBJECT_PIECE}), 'hex')"
                );
                let piece = source.client()?.record(&sql).doing(|| format!("reading large object {oid}"))?;
                script += &format!(
                    "SELECT pg_catalog.lo_put({oid}, {offset}, pg_catalog.decode('{}', 'hex'));\n",
                    piece.text(0)
                );
                if script.len() >= LARGE_OBJECT_PIECE {
                    run(&std::mem::take(&mut script))?;
                }
                if piece.text(0).len() < 2 * LARGE_OBJECT_PIECE {
                    break;
                }
            }
        }
        if script.is_empty() { Ok(()) } else { run(&script) }
    }
}
