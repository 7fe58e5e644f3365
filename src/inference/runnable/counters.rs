//! Finds the integer columns that equal a number of children in every sampled row.

use std::collections::BTreeSet;

use super::Model;
use super::children::{ChildCounts, ParentRow};
use crate::db::Field;
use crate::inference::names::{is_one_of, split_words};
use crate::inference::sample::SampleValue;
use crate::schema::{Kind, LinkId};

const COUNT_WORDS: &[&str] = &["count", "num", "total", "n", "nb", "cnt"];
/// A version or a sequence also equals a count until a row is deleted, and lowering it would reuse numbers.
const SEQUENCE_WORDS: &[&str] = &[
    "version", "revision", "index", "seq", "sequence", "next", "last", "max", "position", "order", "id", "depth",
    "level",
];

/// Whether the link's parent has a column that could count its children.
pub fn may_have_counter(model: &Model<'_>, id: LinkId) -> bool {
    let link = &model.request.plan.schema.links[id];
    let can_lose_children = model.roles[link.child].is_data() || model.request.plan.tables[link.child].restricted;
    can_lose_children && !link.is_doubtful && list_candidate_columns(model, id).next().is_some()
}

/// Each link with the parent's column that counts its children.
pub fn find_counters(model: &Model<'_>, child_counts: &ChildCounts) -> Vec<(LinkId, usize)> {
    let plan = model.request.plan;
    let configured =
        (0..plan.links.len()).filter_map(|link| Some((plan.schema.links[link].parent, plan.links[link].counter?)));
    let mut taken_columns: BTreeSet<_> = configured.collect();
    let mut matches = Vec::new();
    for (&link, parents) in child_counts.iter().filter(|(link, _)| may_have_counter(model, **link)) {
        let columns =
            list_candidate_columns(model, link).filter(|&column| counts_children(model, link, column, parents));
        matches.extend(columns.map(|column| (!names_child(model, link, column), link, column)));
    }
    // Several links may have the same counts. The column's name then says which is meant.
    matches.sort_unstable();
    let mut taken_links: BTreeSet<LinkId> =
        (0..plan.links.len()).filter(|&link| plan.links[link].counter.is_some()).collect();
    let mut counters = Vec::new();
    for (_, link, column) in matches {
        if !taken_links.contains(&link) && taken_columns.insert((plan.schema.links[link].parent, column)) {
            taken_links.insert(link);
            counters.push((link, column));
        }
    }
    counters
}

fn list_candidate_columns(model: &Model<'_>, link: LinkId) -> impl Iterator<Item = usize> {
    let schema = &model.request.plan.schema;
    let parent = schema.links[link].parent;
    let table = &schema.tables[parent];
    let sample = &model.statistics.samples[parent];
    let child_row_count = model.request.row_counts[schema.links[link].child] as i64;
    (0..table.columns.len()).filter(move |&index| {
        let column = &table.columns[index];
        let sum_values = || sample.list_values(index).try_fold(0_i64, |sum, value| match value {
            SampleValue::Int(count @ 0..) => sum.checked_add(count),
            SampleValue::Null => Some(sum),
            _ => None,
        });
        matches!(column.kind, Kind::Int { .. })
            && !column.generated
            && !split_words(&column.name).iter().any(|word| SEQUENCE_WORDS.contains(&word.as_str()))
            && !table.keys().chain(&table.other_unique).any(|key| key.contains(&index))
            // Only a check that the column is not negative is sure to hold for a smaller count.
            && table.checks.iter().all(|check| !check.columns.contains(&index) || (check.columns.len() == 1 && check.sql.contains(">= 0")))
            && sum_values().is_some_and(|sum| sum > 0 && sum <= child_row_count.saturating_mul(2))
            && !schema.is_linked(parent, index)
    })
}

fn counts_children(model: &Model<'_>, link: LinkId, column: usize, parents: &[ParentRow]) -> bool {
    let parent_table = model.request.plan.schema.links[link].parent;
    let sample = &model.statistics.samples[parent_table];
    let Some(field) = sample.find_field(&Field::Excerpt(column)) else { return false };
    let is_equal = |parent: &ParentRow| match SampleValue::from_cell(sample.rows.row(parent.sample_index).cell(field)) {
        SampleValue::Int(value) => value as u64 == parent.child_count,
        _ => parent.child_count == 0,
    };
    let distinct_counts: BTreeSet<u64> = parents.iter().map(|parent| parent.child_count).collect();
    let name = &model.request.plan.schema.tables[parent_table].columns[column].name;
    let is_named = split_words(name)
        .iter()
        .any(|word| COUNT_WORDS.contains(&word.as_str()) || word.ends_with("count") || word.starts_with("num"));
    // A constant such as `status = 1` may equal a count by chance.
    let is_telling = (distinct_counts.len() >= 3 && parents.len() >= 5)
        || names_child(model, link, column)
        || (is_named && distinct_counts.len() >= 2);
    is_telling && distinct_counts.iter().any(|&count| count > 0) && parents.iter().all(is_equal)
}

/// Whether the column's name has a word of the child table's, as `comment_count` and `num_stars` do.
fn names_child(model: &Model<'_>, link: LinkId, column: usize) -> bool {
    let link = &model.request.plan.schema.links[link];
    let parent_words = model.statistics.table_names.get_words(link.parent);
    let child_words =
        || model.statistics.table_names.get_own_words(link.child).iter().filter(|word| !parent_words.contains(word));
    let words = model.statistics.column_names[link.parent][column].own_words();
    let is_child = |word: &String| child_words().any(|own| is_one_of(word, &[own]) || is_one_of(own, &[word]));
    words.iter().any(is_child) && (words.len() > 1 || words[0].ends_with('s'))
}
