//! Finds the links that the schema does not declare, from names and values together.
//!
//! Every pass proposes parents for some columns, and has the `prober` look their sampled values up in those parents.
//!
//! | Pass | Proposes |
//! |---|---|
//! | `named` | The tables that a column's name spells, for plain keys, lists and keys behind a prefix. |
//! | `polymorphic` | For an id beside a type column, the table that each class names. |
//! | `paths` | A table's own rows, for a column of materialized paths. |
//! | `by_value` | Any unique column that contains a column's strings or UUIDs. |
//! | `composite` | Multi-column keys whose names the child repeats. |
//! | `unnamed` | For integers with no telling name: a table that refers back, has gaps that match, or is covered. |
//! | `versions` | The other versions of a row, in a table whose key ends in a version number. |
//!
//! A later pass skips the columns that an earlier one explained. The server only returns text and looks up well-formed
//! keys, so no value can cause an error.

mod by_value;
mod composite;
mod named;
mod paths;
mod polymorphic;
mod prober;
mod reference;
mod unnamed;
mod versions;

use foldhash::{HashMap, HashSet};

use self::prober::Prober;
use super::names::{ColumnName, TableNames};
use super::sample::{SampleValue, TableSample, can_sample, read_probes, sample_tables};
use super::table_kinds::{PersonKind, detect_person_kind};
use crate::context::Context;
use crate::db::{Field, Read, Source};
use crate::error::Result;
use crate::schema::{Column, InferredLink, Kind, Operand, Schema, TableId};

/// A probe may scan a table of up to this many rows for values that the sample lacks.
const MAX_SCANNED_ROWS: u64 = 1_000_000;
/// The most rows that such a probe returns.
const EXTRA_SAMPLE_ROWS: u64 = 200;

/// The inputs that all passes share.
struct Inputs<'a> {
    source: &'a dyn Source,
    context: &'a Context,
    schema: &'a Schema,
    table_names: TableNames<'a>,
    /// By table and column.
    column_names: Vec<Vec<ColumnName>>,
    /// The tables with a primary key of one column, by that column's name in lower case.
    tables_by_key_name: HashMap<String, Vec<TableId>>,
    /// The tables of people.
    people: Vec<(TableId, PersonKind)>,
    /// By table.
    samples: Vec<TableSample>,
    /// The columns that may start a link: sampled, not part of a declared key, and in a table that keeps rows.
    candidates: Vec<(TableId, usize)>,
}

/// The links found so far.
#[derive(Default)]
struct FoundLinks {
    links: Vec<InferredLink>,
    explained_columns: HashSet<(TableId, usize)>,
}

impl FoundLinks {
    fn add(&mut self, link: InferredLink) {
        self.explained_columns
            .extend(link.columns.iter().filter_map(Operand::column).map(|column| (link.child, column)));
        self.links.push(link);
    }

    /// The declared or inferred links that consist of one plain column, as `(child, column, parent, referenced column)`.
    fn list_plain_links(&self, schema: &Schema) -> Vec<PlainLink> {
        let declared =
            schema.links.iter().map(|link| (link.child, &link.columns, link.parent, &schema.keys[link.key].columns));
        let inferred = self.links.iter().map(|link| (link.child, &link.columns, link.parent, &link.references));
        let plain = declared.chain(inferred).filter_map(|(child, columns, parent, references)| match columns[..] {
            [Operand::Column(column)] => Some(PlainLink { child, column, parent, referenced_column: references[0] }),
            _ => None,
        });
        plain.collect()
    }
}

#[derive(Debug, Clone, Copy)]
struct PlainLink {
    child: TableId,
    column: usize,
    parent: TableId,
    referenced_column: usize,
}

/// The undeclared links of `schema`. No link starts in a table for which `is_emptied` holds.
pub fn infer_links(
    source: &dyn Source,
    context: &Context,
    schema: &Schema,
    is_emptied: &[bool],
) -> Result<Vec<InferredLink>> {
    let mut inputs = Inputs::collect(source, context, schema, is_emptied)?;
    inputs.extend_samples(named::list_missing_values)?;
    for _ in 0..polymorphic::MAX_CLASS_SEARCHES {
        if !inputs.extend_samples(polymorphic::list_unseen_classes)? {
            break;
        }
    }
    let mut prober = Prober::new(&inputs);
    let mut found = FoundLinks::default();
    named::find_links(&inputs, &mut prober, &mut found)?;
    polymorphic::find_links(&inputs, &mut prober, &mut found)?;
    paths::find_links(&inputs, &mut prober, &mut found)?;
    by_value::find_links(&inputs, &mut prober, &mut found)?;
    composite::find_links(&inputs, &mut prober, &mut found)?;
    unnamed::find_links(&inputs, &mut prober, &mut found)?;
    versions::find_links(&inputs, &mut found);
    found.links.sort_by_key(|link| (link.child, link.columns[0].column()));
    Ok(found.links)
}

/// Whether a column's type can hold keys.
fn can_hold_keys(column: &Column) -> bool {
    match column.kind.element() {
        Kind::Int { .. } | Kind::Text { .. } | Kind::Uuid | Kind::Any | Kind::Json | Kind::Enum { .. } => true,
        Kind::Bytes { .. } => !column.structured,
        Kind::Decimal { digits } => digits.is_some_and(|(_, scale)| scale == 0),
        _ => false,
    }
}

impl<'a> Inputs<'a> {
    fn collect(source: &'a dyn Source, context: &'a Context, schema: &'a Schema, is_emptied: &[bool]) -> Result<Self> {
        let column_names: Vec<Vec<ColumnName>> = schema.tables.iter().map(ColumnName::parse_all).collect();
        let declared: HashSet<(TableId, usize)> =
            schema.links.iter().flat_map(|link| link.plain_columns().map(|column| (link.child, column))).collect();
        let mut candidates = Vec::new();
        let mut fields = vec![Vec::new(); schema.tables.len()];
        for (id, table) in schema.tables.iter().enumerate().filter(|(_, table)| can_sample(table)) {
            for (index, column) in table.columns.iter().enumerate() {
                let is_key = table.keys().any(|key| key.contains(&index));
                let is_sampled = can_hold_keys(column) || paths::is_path_column(column, &column_names[id][index]);
                if is_sampled && (is_key || !(column.internal || is_emptied[id])) {
                    fields[id].push(Field::Excerpt(index));
                    let is_open = !(declared.contains(&(id, index)) || is_emptied[id] || table.is_metadata);
                    candidates.extend((is_open && !column.internal).then_some((id, index)));
                }
            }
        }
        let samples = sample_tables(source, context, schema, fields)?;
        candidates.retain(|&(table, _)| !samples[table].rows.is_empty());

        let mut table_names = TableNames::new(schema);
        for (table, sample) in samples.iter().enumerate() {
            let type_column = column_names[table].iter().position(|name| name.own_words() == ["type"]);
            let classes: HashSet<SampleValue<'_>> =
                type_column.into_iter().flat_map(|column| sample.list_values(column)).collect();
            for class in classes {
                // Single-table inheritance stores class names, which start with a capital.
                if let SampleValue::Text(name) = class
                    && name.starts_with(char::is_uppercase)
                    && name.contains(char::is_lowercase)
                {
                    table_names.add_class_alias(table, name);
                }
            }
        }
        let detect_people = |(id, table)| Some((id, detect_person_kind(table, table_names.get_own_words(id))?));
        let people = schema.tables.iter().enumerate().filter_map(detect_people).collect();
        let mut tables_by_key_name = HashMap::<String, Vec<TableId>>::default();
        for (id, table) in schema.tables.iter().enumerate() {
            if let [key] = table.primary_key[..] {
                tables_by_key_name.entry(table.columns[key].name.to_lowercase()).or_default().push(id);
            }
        }
        Ok(Self { source, context, schema, table_names, column_names, tables_by_key_name, people, samples, candidates })
    }

    /// Adds rows that pass each of the conditions that `list_conditions` gives. Returns whether any was found.
    fn extend_samples(&mut self, list_conditions: fn(&Self) -> Vec<(TableId, String)>) -> Result<bool> {
        let build_read = |(table, condition): (TableId, String)| Read {
            conditions: vec![condition],
            ..Read::probe(table, self.samples[table].fields.clone(), EXTRA_SAMPLE_ROWS)
        };
        let reads: Vec<Read> = list_conditions(self).into_iter().map(build_read).collect();
        let mut is_extended = false;
        read_probes(self.source, self.context, self.schema, &reads, &mut |index, row| {
            self.samples[reads[index].table].rows.push_row(row);
            is_extended = true;
        })?;
        Ok(is_extended)
    }

    /// Whether the sample lacks some rows of the table, and a scan for them is affordable.
    fn can_search(&self, table: TableId) -> bool {
        !self.samples[table].is_complete && self.schema.tables[table].rows <= MAX_SCANNED_ROWS
    }

    /// Whether a value of the column can be looked for: through an index, or by an affordable scan.
    fn can_search_column(&self, table: TableId, column: usize) -> bool {
        self.can_search(table) || self.schema.tables[table].has_index_on(&[column])
    }

    fn get_column(&self, table: TableId, column: usize) -> &'a Column {
        &self.schema.tables[table].columns[column]
    }

    /// The column's name as SQL.
    fn quote_column(&self, table: TableId, column: usize) -> String {
        self.source.identifier(&self.get_column(table, column).name)
    }

    /// The table's row count: exact if the sample is complete.
    fn estimate_row_count(&self, table: TableId) -> u64 {
        let sample = &self.samples[table];
        let sampled_count = sample.rows.len() as u64;
        if sample.is_complete { sampled_count } else { sampled_count.max(self.schema.tables[table].rows) }
    }

    /// The sampled columns that are a unique key by themselves, the primary key first.
    fn list_key_columns(&self, table: TableId) -> impl Iterator<Item = usize> {
        let single_columns = self.schema.tables[table].keys().filter(|key| key.len() == 1).map(|key| key[0]);
        single_columns.filter(move |&column| self.samples[table].has_column(column))
    }

    /// The candidates that no link explains yet.
    fn list_open_columns(&self, found: &FoundLinks) -> Vec<(TableId, usize)> {
        self.candidates.iter().copied().filter(|column| !found.explained_columns.contains(column)).collect()
    }
}
