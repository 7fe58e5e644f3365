//! A source's tables and columns, for an editor to offer.

use serde::Serialize;

use crate::db::Source;
use crate::plan::names;

/// A table, as the source describes it.
#[derive(Debug, Clone, Serialize)]
pub struct TableOutline {
    /// As reports print it.
    pub name: String,
    /// Without its schema.
    pub bare_name: String,
    /// How a config names this table and no other.
    pub spelling: String,
    /// An estimate.
    pub rows: u64,
    pub columns: Vec<ColumnOutline>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ColumnOutline {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// Whether it is part of the primary key.
    pub key: bool,
    /// The table that a declared link on this column leads to.
    pub parent: Option<String>,
}

pub fn tables(source: &dyn Source) -> Vec<TableOutline> {
    let schema = source.schema();
    let outline = |id: usize| {
        let table = &schema.tables[id];
        let links: Vec<_> = schema.links.iter().filter(|link| link.child == id).collect();
        let parent = |index| links.iter().find(|link| link.plain_columns().any(|column| column == index));
        let columns = table.columns.iter().enumerate().filter(|(_, column)| !column.internal);
        let columns = columns.map(|(index, column)| ColumnOutline {
            name: column.name.clone(),
            type_name: column.type_name.clone(),
            key: table.primary_key.contains(&index),
            parent: parent(index).map(|link| schema.tables[link.parent].name.clone()),
        });
        TableOutline {
            name: table.name.clone(),
            bare_name: table.bare_name.clone(),
            spelling: names::spelling(schema, id),
            rows: table.rows,
            columns: columns.collect(),
        }
    };
    (0..schema.tables.len()).map(outline).collect()
}
