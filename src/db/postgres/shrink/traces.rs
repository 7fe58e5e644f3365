//! Where a removed row would live on outside its table: materialized views, large objects and statistics.

use std::time::{Duration, Instant};

use super::lock::Lock;
use crate::context::Context;
use crate::db::postgres::catalog::Catalog;
use crate::db::postgres::dialect::PgDialect;
use crate::db::postgres::quote;
use crate::db::postgres::transaction::{Transaction, attempt, refresh};
use crate::db::postgres::types::OID;
use crate::db::postgres::wire::Client;
use crate::db::postgres::with_oids;
use crate::db::query::Dialect;
use crate::error::{Doing, Result};
use crate::schema::TableId;

/// How long a shrink waits for older transactions before it vacuums the statistics, unless it has large objects too.
const STATISTICS_TIMEOUT: Duration = Duration::from_secs(2);

/// Returns the views that it refreshed.
pub fn refresh_views(client: &mut Client, relations: &[u32], context: &Context) -> Result<Vec<u32>> {
    let views = client.records(&with_oids(include_str!("sql/stale_views.sql"), relations))?;
    for name in views.iter().map(|view| view.text(1)) {
        refresh(client, "", name, context).doing(|| format!("refreshing materialized view {name}"))?;
    }
    Ok(views.iter().map(|view| view.number(0)).collect())
}

/// Statistics hold a sample of each column's values. ANALYZE replaces it, except where it finds no rows.
pub struct Statistics {
    /// This login may write to the catalogs.
    deletable: bool,
}

impl Statistics {
    pub fn new(client: &mut Client) -> Result<Self> {
        let sql = "SELECT pg_catalog.has_table_privilege('pg_catalog.pg_statistic', 'DELETE')";
        Ok(Self { deletable: client.record(sql)?.flag(0) })
    }

    /// Removes as many of these relations' statistics as this login can. Fewer can go once indexes are on a column.
    pub fn forget(&self, client: &mut Client, relations: &[u32]) -> Result<()> {
        if self.deletable {
            return client.execute(&with_oids(include_str!("sql/delete_statistics.sql"), relations));
        }
        for statement in client.records(&with_oids(include_str!("sql/forget_statistics.sql"), relations))? {
            // The server refuses some columns, such as inherited ones. `finish` names their tables.
            attempt(client, statement.text(0))?;
        }
        Ok(())
    }

    /// Removes the values of these relations' extended statistics, and keeps their definitions.
    pub fn reset_extended(client: &mut Client, relations: &[u32]) -> Result<()> {
        let statements = client.records(&with_oids(include_str!("sql/reset_extended_statistics.sql"), relations))?;
        statements.iter().try_for_each(|row| client.execute(row.text(0))).doing(|| "resetting extended statistics")
    }

    /// Analyzes these relations, and the tables that they inherit from, whose statistics cover them too.
    pub fn gather(&self, client: &mut Client, roots: &[u32]) -> Result<()> {
        let sql = "WITH RECURSIVE lineage (oid) AS (SELECT pg_catalog.unnest($OIDS) UNION
            SELECT inhparent FROM lineage JOIN pg_catalog.pg_inherits ON inhrelid = lineage.oid)
            SELECT 'ANALYZE ' || oid::regclass || ';' FROM lineage";
        let statements: String = client.records(&with_oids(sql, roots))?.iter().map(|row| row.text(0)).collect();
        client.execute(&statements).doing(|| "gathering statistics")
    }

    /// Has a last try at the relations that turned out empty, and tells the user of any whose sample is left.
    pub fn finish(&self, client: &mut Client, relations: &[u32], context: &Context) -> Result<()> {
        let stale =
            |client: &mut Client| client.records(&with_oids(include_str!("sql/stale_statistics.sql"), relations));
        let empty: Vec<u32> = stale(client)?.iter().map(|row| row.number(0)).collect();
        if empty.is_empty() {
            return Ok(());
        }
        self.forget(client, &empty)?;
        Self::reset_extended(client, &empty)?;
        let left: Vec<String> = stale(client)?.iter().map(|row| row.text(1).to_owned()).collect();
        if !left.is_empty() {
            context.note(format!(
                "the planner's statistics still hold sample values of {}: only a superuser may clear them, \
                 and ANALYZE replaces them once there are rows again",
                left.join(", ")
            ));
        }
        Ok(())
    }
}

/// The large objects that some tables' old rows refer to.
pub struct LargeObjects(Vec<u32>);

/// For each `oid` column of these tables, a query of its values.
fn references(catalog: &Catalog, tables: impl Iterator<Item = TableId>) -> Vec<String> {
    let dialect = PgDialect::new(catalog, None);
    let readable = tables.filter(|&table| catalog.root(table).readable && catalog.root(table).kind != 'f');
    let columns = readable.flat_map(|id| catalog.schema.tables[id].columns.iter().map(move |column| (id, column)));
    let columns = columns.filter(|(_, column)| column.type_code == OID);
    columns.map(|(id, column)| format!("SELECT {}::oid FROM {}", quote(&column.name), dialect.relation(id))).collect()
}

impl LargeObjects {
    pub fn of(client: &mut Client, catalog: &Catalog, tables: impl Iterator<Item = TableId>) -> Result<Self> {
        let references = references(catalog, tables).join(" UNION ALL ");
        if references.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let sql = format!("SELECT oid FROM pg_catalog.pg_largeobject_metadata WHERE oid IN ({references})");
        Ok(Self(client.records(&sql).doing(|| "listing large objects")?.iter().map(|row| row.number(0)).collect()))
    }

    /// Removes those that no row of `tables` refers to any more. Says whether there were any.
    pub fn unlink_unused(
        self,
        client: &mut Client,
        catalog: &Catalog,
        tables: impl Iterator<Item = TableId>,
    ) -> Result<bool> {
        if self.0.is_empty() {
            return Ok(false);
        }
        let used: String = references(catalog, tables).iter().map(|query| format!(" EXCEPT {query}")).collect();
        let all = with_oids("SELECT pg_catalog.unnest($OIDS)", &self.0);
        let sql = format!("SELECT pg_catalog.count(pg_catalog.lo_unlink(o)) FROM ({all}{used}) unused (o)");
        Ok(client.record(&sql).doing(|| "removing the large objects of removed rows")?.number::<u64>(0) > 0)
    }
}

/// After the commit, clears what is left in the catalogs, which no transaction can rewrite.
pub fn clear_catalogs(lock: &mut Lock, committed: &Transaction, unlinked_large_objects: bool, context: &Context) {
    let (client, patience) = (&mut lock.client, lock.patience);
    // VACUUM keeps what any transaction that was under way at the commit might still read.
    let is_past = format!(
        "SELECT pg_catalog.txid_snapshot_xmin(pg_catalog.txid_current_snapshot()) > {0} AND NOT EXISTS (
             SELECT FROM pg_catalog.pg_stat_activity WHERE datname = pg_catalog.current_database()
             AND pg_catalog.age(backend_xmin) >= pg_catalog.age(({0} % 4294967296)::text::xid))",
        committed.id
    );
    let timeout = if unlinked_large_objects { patience } else { patience.min(STATISTICS_TIMEOUT) };
    let started = Instant::now();
    let has_no_older_transaction = loop {
        match client.record(&is_past) {
            Ok(row) if row.flag(0) => break true,
            Ok(_) if started.elapsed() < timeout && !context.cancel.is_cancelled() => {
                std::thread::sleep(Duration::from_millis(20));
            }
            _ => break false,
        }
    };
    let mut clear = |table: &str| vacuum(client, table, patience).unwrap_or(false) && has_no_older_transaction;
    if unlinked_large_objects && !clear("pg_catalog.pg_largeobject") {
        context.note("the removed large objects take space until the database's owner runs VACUUM FULL pg_largeobject");
    }
    if ["pg_catalog.pg_statistic", "pg_catalog.pg_statistic_ext_data"].map(clear).contains(&false) {
        context.note(
            "sample values of the old rows may stay on disk until the database's owner runs \
             VACUUM FULL pg_statistic, pg_statistic_ext_data",
        );
    }
}

/// Says whether the table was rewritten. A login that does not own the database is only warned.
fn vacuum(client: &mut Client, table: &str, patience: Duration) -> Result<bool> {
    let file = format!("SELECT pg_catalog.pg_relation_filenode('{table}')");
    let before: u32 = client.record(&format!("SET lock_timeout = {}; {file}", patience.as_millis()))?.number(0);
    let vacuumed = client.execute(&format!("VACUUM FULL {table}"));
    let after: u32 = client.record(&format!("RESET lock_timeout; {file}"))?.number(0);
    vacuumed.map(|()| after != before)
}
