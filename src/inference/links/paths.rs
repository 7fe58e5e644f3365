//! Links from a materialized path to the row whose path is one segment shorter.

use std::collections::BTreeSet;

use super::prober::Prober;
use super::reference::Reference;
use super::{FoundLinks, Inputs};
use crate::error::Result;
use crate::inference::names::{ColumnName, is_one_of};
use crate::inference::sample::SampleValue;
use crate::schema::{Column, KeyFormat, Kind, TableId};

const PATH_WORDS: &[&str] = &["path", "tree", "lineage", "hierarchy", "mpath", "ltree"];
const SEPARATORS: &[&str] = &["/", ".", ":", ">", "|", "\\"];
/// A path that is not unique by an index is looked up only in a table of up to this many rows.
const MAX_UNINDEXED_ROWS: u64 = 100_000;
const MIN_MATCH_RATIO: f64 = 0.95;

/// Whether the column's name or type, such as `ltree`, suggests a path.
pub fn is_path_column(column: &Column, name: &ColumnName) -> bool {
    match column.kind {
        Kind::Text { .. } | Kind::Bytes { .. } | Kind::Any => name.stem.iter().any(|word| is_one_of(word, PATH_WORDS)),
        Kind::Other => column.type_name.ends_with("ltree"),
        _ => false,
    }
}

pub fn find_links(inputs: &Inputs<'_>, prober: &mut Prober<'_>, found: &mut FoundLinks) -> Result<()> {
    let mut references = Vec::new();
    for (table, column) in inputs.list_open_columns(found) {
        for format in list_formats(inputs, table, column) {
            let reference = Reference::from_column(inputs, table, column, Some(format));
            reference.request_lookup(inputs, prober, &(table, vec![column]));
            references.push(reference);
        }
    }
    prober.execute()?;
    // A second path, such as a URL, describes the same tree.
    let mut linked_tables = BTreeSet::new();
    references.sort_by_key(|reference| !inputs.schema.tables[reference.table].is_unique(&[reference.column]));
    for reference in references {
        let parent = (reference.table, vec![reference.column]);
        let counts = reference.count_matches(inputs, prober, &parent);
        if counts.ratio() >= MIN_MATCH_RATIO && counts.row_count >= 2 && linked_tables.insert(reference.table) {
            let evidence = format!("a tree of paths; {}", counts.describe());
            found.add(reference.build_link(inputs, prober, &parent, false, evidence));
        }
    }
    Ok(())
}

/// The path formats that the column's sampled values could have.
fn list_formats(inputs: &Inputs<'_>, table: TableId, column: usize) -> Vec<KeyFormat> {
    let names = &inputs.column_names[table];
    let is_unique = inputs.schema.tables[table].is_unique(&[column]);
    let has_depth = names.iter().any(|name| matches!(name.last_word(), "depth" | "level"));
    let is_text = matches!(inputs.get_column(table, column).kind, Kind::Text { .. });
    let is_suggested =
        is_path_column(inputs.get_column(table, column), &names[column]) || (is_text && is_unique && has_depth);
    if !is_suggested || (!is_unique && inputs.estimate_row_count(table) > MAX_UNINDEXED_ROWS) {
        return Vec::new();
    }
    let paths: Vec<&str> = (inputs.samples[table].list_values(column))
        .filter_map(|value| if let SampleValue::Text(text) = value { Some(text) } else { None })
        .filter(|path| !path.is_empty())
        .collect();
    if paths.iter().collect::<BTreeSet<_>>().len() < paths.len() {
        return Vec::new();
    }
    let separators = SEPARATORS.iter().filter(|separator| paths.iter().any(|path| path.contains(**separator)));
    let mut formats: Vec<KeyFormat> = separators.map(|&separator| KeyFormat::PathSeparator(separator.into())).collect();
    let step = paths.iter().map(|path| path.chars().count()).min().unwrap_or(0);
    if formats.is_empty()
        && is_text
        && (2..=32).contains(&step)
        && paths.iter().all(|path| path.chars().count() % step == 0)
    {
        formats.push(KeyFormat::PathStep(step));
    }
    formats
}
