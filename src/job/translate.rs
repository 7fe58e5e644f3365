//! Finishing another tool's config, where its meaning depends on the source's schema.

use crate::config::{Catalog, Pattern};
use crate::error::Result;
use crate::plan::names;
use crate::schema::{Schema, TableId};

pub struct SourceCatalog(pub Schema);

impl Catalog for SourceCatalog {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn tables(&self, pattern: &Pattern) -> Result<Vec<TableId>> {
        names::tables(&self.0, pattern).map(|matches| matches.tables)
    }

    fn column(&self, table: TableId, name: &str) -> Result<usize> {
        names::column(&self.0.tables[table], name)
    }

    fn spelling(&self, table: TableId) -> String {
        names::spelling(&self.0, table)
    }

    fn is_ledger(&self, table: TableId) -> bool {
        self.0.tables[table].is_metadata
    }
}
