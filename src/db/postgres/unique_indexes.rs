//! Finds the [unique indexes](crate::db::unique_index) that setting a column to NULL can violate.

use super::catalog::Catalog;
use super::wire::{Client, Record};
use super::{literal, with_oids};
use crate::db::unique_index::UniqueIndex;
use crate::error::Result;
use crate::schema::TableId;

/// Those of `table` that involve one of the columns `nulls`.
pub fn read_null_sensitive_indexes(
    client: &mut Client,
    catalog: &Catalog,
    table: TableId,
    nulls: &[usize],
) -> Result<Vec<UniqueIndex>> {
    let columns = &catalog.schema.tables[table].columns;
    let names: Vec<String> = nulls.iter().map(|&column| literal(&columns[column].name)).collect();
    let sql = with_oids(include_str!("sql/null_sensitive_indexes.sql"), &catalog.members[table])
        .replace("$NULLS_NOT_DISTINCT", get_nulls_not_distinct_sql(client))
        .replace("$COLUMNS", &names.join(", "));
    let build_index = |key_rows: &[Record]| UniqueIndex {
        name: key_rows[0].text(0).into(),
        keys: key_rows.iter().map(|row| row.text(1).into()).collect(),
        predicate: Some(key_rows[0].text(2).to_owned()).filter(|sql| !sql.is_empty()),
        are_nulls_equal: key_rows[0].flag(3),
    };
    Ok(client.records(&sql)?.chunk_by(|a, b| a.text(0) == b.text(0)).map(build_index).collect())
}

/// Whether the row `i` of `pg_index` has NULLS NOT DISTINCT, which exists from version 15.
pub fn get_nulls_not_distinct_sql(client: &Client) -> &'static str {
    if client.version() >= 15 { "i.indnullsnotdistinct" } else { "false" }
}
