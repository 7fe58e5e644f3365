//! Links between the versions of one document, in a table that has no parent table for the document.
//!
//! In `wiki(name, version)`, the link from `name` to `name` makes each kept version bring the others. It is doubtful, so
//! a filter on old versions does not remove the newest.

use super::{FoundLinks, Inputs};
use crate::schema::{InferredLink, Kind, Operand};

pub fn find_links(inputs: &Inputs<'_>, found: &mut FoundLinks) {
    let open_columns = inputs.list_open_columns(found);
    for (id, table) in inputs.schema.tables.iter().enumerate() {
        let is_open = |column: usize| open_columns.binary_search(&(id, column)).is_ok();
        let is_version = |column: usize| {
            matches!(table.columns[column].kind, Kind::Int { .. })
                && matches!(inputs.column_names[id][column].own_words(), [word] if ["version", "revision", "rev"].contains(&word.as_str()))
        };
        let document_column =
            table.identity().into_iter().chain(table.keys().map(Vec::as_slice)).find_map(|key| match *key {
                [document, version] if is_version(version) && is_open(document) && is_open(version) => Some(document),
                _ => None,
            });
        if let Some(column) = document_column {
            found.add(InferredLink {
                child: id,
                columns: vec![Operand::Column(column)],
                parent: id,
                references: vec![column],
                when: None,
                is_doubtful: true,
                evidence: "versions of one document".into(),
            });
        }
    }
}
