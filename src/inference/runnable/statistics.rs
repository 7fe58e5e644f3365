//! Samples of the tables, and what they show about links and columns.

use foldhash::HashSet;

use super::Request;
use crate::context::Context;
use crate::db::{Field, Source};
use crate::error::Result;
use crate::inference::names::{ColumnName, TableNames};
use crate::inference::sample::{SampleValue, TableSample, can_sample, sample_tables};
use crate::inference::table_kinds::{ConfigurationHint, detect_configuration_hint, is_category_column};
use crate::rows::{Cell, KeyCounts};
use crate::schema::{Column, Kind, LinkId, Operand, Schema, TableId};

/// Words of the columns that hold an account's name.
pub const LOGIN_WORDS: &[&str] = &["login", "username", "name", "user", "nickname", "handle"];

/// A text column of at most this length may hold a code that classifies rows.
const MAX_CODE_LENGTH: u32 = 32;

/// How the sampled rows of a child use a link.
#[derive(Debug, Clone, Copy, Default)]
pub struct LinkUsage {
    /// The share of the rows that use it.
    pub used_share: f64,
    /// The number of distinct parents.
    pub parent_count: usize,
    /// The share of the rows that have the most frequent parent.
    pub top_parent_share: f64,
}

pub struct Statistics<'a> {
    schema: &'a Schema,
    pub table_names: TableNames<'a>,
    /// By table and column.
    pub column_names: Vec<Vec<ColumnName>>,
    /// By table: the links that start there, and those that end there. Only tables with rows have any, and a link that
    /// is declared twice is listed once.
    pub outgoing: Vec<Vec<LinkId>>,
    pub incoming: Vec<Vec<LinkId>>,
    /// By table.
    pub samples: Vec<TableSample>,
    /// By link.
    pub usage: Vec<LinkUsage>,
}

impl<'a> Statistics<'a> {
    pub fn collect(source: &dyn Source, context: &Context, request: &Request<'a>) -> Result<Self> {
        let schema = &*request.plan.schema;
        let has_rows = |table: TableId| {
            request.row_counts[table] > 0
                && request.plan.tables[table].emptied.is_none()
                && !schema.tables[table].is_foreign
        };
        let column_names: Vec<Vec<ColumnName>> = schema.tables.iter().map(ColumnName::parse_all).collect();
        let mut outgoing = vec![Vec::<LinkId>::new(); schema.tables.len()];
        let mut incoming = outgoing.clone();
        for (id, link) in
            schema.links.iter().enumerate().filter(|(_, link)| has_rows(link.child) && has_rows(link.parent))
        {
            let is_same = |&other: &LinkId| {
                let other = &schema.links[other];
                (&other.columns, other.parent) == (&link.columns, link.parent)
                    && (other.when == link.when || link.declared)
            };
            if !outgoing[link.child].iter().any(is_same) {
                outgoing[link.child].push(id);
                incoming[link.parent].push(id);
            }
        }
        let list_fields = |id: TableId| {
            let table = &schema.tables[id];
            if !has_rows(id) || table.is_metadata || !can_sample(table) {
                return Vec::new();
            }
            let is_linked = |column: usize| {
                outgoing[id].iter().any(|&link| schema.links[link].columns == [Operand::Column(column)])
            };
            let columns = (0..table.columns.len()).filter(|&column| {
                is_informative(&table.columns[column], &column_names[id][column]) || is_linked(column)
            });
            let mut fields: Vec<Field> = columns.map(Field::Excerpt).collect();
            fields.extend(outgoing[id].iter().map(|&link| Field::Spelling(link)));
            for key in incoming[id].iter().map(|&link| Field::Key(schema.links[link].key)) {
                if !fields.contains(&key) {
                    fields.push(key);
                }
            }
            fields
        };
        let samples = sample_tables(source, context, schema, (0..schema.tables.len()).map(list_fields).collect())?;
        let usage = (0..schema.links.len())
            .map(|link| measure_usage(schema, &samples[schema.links[link].child], link))
            .collect();
        Ok(Self { schema, table_names: TableNames::new(schema), column_names, outgoing, incoming, samples, usage })
    }

    pub fn get_configuration_hint(&self, table: TableId) -> ConfigurationHint {
        detect_configuration_hint(self.table_names.get_own_words(table)).max(
            match detect_configuration_hint(self.table_names.get_words(table)) {
                ConfigurationHint::Migrations => ConfigurationHint::Migrations,
                _ => ConfigurationHint::None,
            },
        )
    }

    pub fn has_configuration_hint(&self, table: TableId) -> bool {
        self.get_configuration_hint(table) != ConfigurationHint::None
    }

    /// Whether the table's rows were written at many different times.
    pub fn is_written_over_time(&self, table: TableId) -> bool {
        let sample = &self.samples[table];
        let has_many_values = |column: usize| {
            let values: HashSet<SampleValue<'_>> = sample.list_values(column).collect();
            is_time_column(&self.schema.tables[table].columns[column], &self.column_names[table][column])
                && values.len() * 4 > sample.rows.len()
        };
        (0..self.column_names[table].len()).any(has_many_values)
    }

    /// Whether no two children can have the same parent.
    pub fn is_one_to_one(&self, link: LinkId) -> bool {
        let link = &self.schema.links[link];
        self.schema.tables[link.child].is_unique(&link.plain_columns().collect::<Vec<_>>())
    }

    /// The last word of the name of the link's last column, or "" for an expression.
    pub fn get_link_word(&self, link: LinkId) -> &str {
        let link = &self.schema.links[link];
        link.columns
            .last()
            .and_then(Operand::column)
            .map_or("", |column| self.column_names[link.child][column].last_word())
    }
}

fn is_time_column(column: &Column, name: &ColumnName) -> bool {
    let is_named = |word: &String| ["created", "timestamp", "ts", "time"].contains(&word.as_str());
    matches!(column.kind, Kind::Timestamp { .. }) || name.stem.iter().any(is_named)
}

fn is_informative(column: &Column, name: &ColumnName) -> bool {
    let is_login =
        matches!(column.kind, Kind::Text { .. } | Kind::Bytes { .. }) && LOGIN_WORDS.contains(&name.last_word());
    let is_scalar =
        matches!(column.kind, Kind::Timestamp { .. } | Kind::Text { .. } | Kind::Bytes { .. }) && !column.structured;
    !column.internal
        && (matches!(column.kind, Kind::Int { .. } | Kind::Bool)
            || (is_scalar && is_time_column(column, name))
            || is_category_column(column, name)
            || matches!(column.kind, Kind::Text { max_chars: Some(..=MAX_CODE_LENGTH), .. })
            || (is_login && !column.structured))
}

fn measure_usage(schema: &Schema, sample: &TableSample, link: LinkId) -> LinkUsage {
    let Some(field) = sample.find_field(&Field::Spelling(link)).filter(|_| !sample.rows.is_empty()) else {
        let used_share = if schema.is_always_used(&schema.links[link]) { 1.0 } else { 0.5 };
        return LinkUsage { used_share, parent_count: usize::MAX, top_parent_share: 0.0 };
    };
    let mut parents = KeyCounts::default();
    sample.rows.rows().for_each(|row| parents.add_row(row, field));
    let used_count = sample.rows.rows().filter(|row| row.cell(field) != Cell::Null).count();
    let row_count = sample.rows.len() as f64;
    LinkUsage {
        used_share: used_count as f64 / row_count,
        parent_count: parents.counts().count(),
        top_parent_share: parents.counts().max().unwrap_or(0) as f64 / row_count,
    }
}
