//! The tables' sizes.

use super::Catalog;
use crate::db::postgres::wire::Client;
use crate::db::postgres::with_oids;
use crate::error::Result;
use crate::schema::Lookup;

const PAGE_BYTES: u64 = 8192;
const REMOTE_BYTES: u64 = 8 << 20;

impl Catalog {
    pub(super) fn describe_unaddressed(&mut self) {
        for id in 0..self.members.len() {
            if self.lacks_addresses(id) {
                let known: i64 = self.members[id].iter().map(|oid| self.relations[oid].rows.max(0)).sum();
                let table = &mut self.schema.tables[id];
                table.address_lookup = if table.identity().is_some() { Lookup::Index } else { Lookup::Client };
                // The rows are elsewhere. Taken for large, the table is not read just to be counted.
                table.rows = table.rows.max(known as u64);
                table.bytes = table.bytes.max(REMOTE_BYTES);
            }
        }
    }

    /// The size functions lock each table only while they run. One that DDL holds or awaits is not waited for, and
    /// has the size that the statistics give.
    pub(super) fn measure_tables(&mut self, client: &mut Client) -> Result<()> {
        let readable = (0..self.members.len()).filter(|&table| self.root(table).readable);
        let oids = readable.flat_map(|table| &self.members[table]).filter(|oid| self.relations[oid].kind == 'r');
        for row in client.records(&with_oids(include_str!("../sql/sizes.sql"), oids))? {
            let relation = &self.relations[&row.number(0)];
            let Some(table) = relation.table else { continue };
            let known_bytes = relation.pages * PAGE_BYTES;
            let [heap_bytes, total_bytes] = [1, 2].map(|column| row.text(column).parse().unwrap_or(known_bytes));
            let pages = heap_bytes / PAGE_BYTES;
            // As the planner does: the last known density, or a typical one, times the present size.
            let is_measured = relation.pages > 0 && relation.rows > 0;
            let density = if is_measured { relation.rows as f64 / relation.pages as f64 } else { 80.0 };
            self.schema.tables[table].rows_are_measured &=
                pages == 0 || (is_measured && pages.abs_diff(relation.pages) <= pages / 10);
            self.schema.tables[table].rows += (density * pages as f64).round() as u64;
            self.schema.tables[table].bytes += total_bytes;
        }
        Ok(())
    }
}
