//! Links to multi-column keys, from tables that repeat the key's column names.
//!
//! `lines(order_id, no)` is matched by `(order_id, no)`, by `(order_id, line_no)` and by `(from_order_id, from_no)`.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::prober::{KeyColumns, KeyValue, Prober};
use super::reference::{MIN_MATCH_RATIO, MatchCounts, are_comparable};
use super::{FoundLinks, Inputs};
use crate::error::Result;
use crate::inference::names::{list_singular_forms, split_words};
use crate::schema::{InferredLink, Operand, TableId};

const MAX_DISTINCT_KEYS: usize = 200;
/// Words that end the name of a column which numbers rows within a group.
const ORDINAL_WORDS: &[&str] = &["id", "no", "nr", "num", "number", "code", "line", "seq", "version", "uuid", "sku"];

struct Proposal {
    child: TableId,
    columns: Vec<usize>,
    parent: KeyColumns,
    /// The distinct sampled keys, each with its number of rows.
    keys: Vec<(Vec<KeyValue>, u64)>,
}

pub fn find_links(inputs: &Inputs<'_>, prober: &mut Prober<'_>, found: &mut FoundLinks) -> Result<()> {
    let proposals = list_proposals(inputs, found)?;
    for proposal in &proposals {
        prober.request(&proposal.parent, proposal.keys.iter().map(|(key, _)| key.as_slice()));
    }
    prober.execute()?;

    let mut accepted: Vec<(&Proposal, MatchCounts)> = Vec::new();
    for proposal in &proposals {
        let mut counts = MatchCounts::default();
        for (key, row_count) in &proposal.keys {
            counts.row_count += row_count;
            counts.matched_row_count += if prober.contains(&proposal.parent, key) { *row_count } else { 0 };
        }
        if counts.ratio() >= MIN_MATCH_RATIO {
            accepted.push((proposal, counts));
        }
    }
    // The longest key implies those of the parent's own parents. Of equal keys, the first table's name is shortest.
    accepted.sort_by_key(|(proposal, _)| {
        (proposal.child, std::cmp::Reverse(proposal.columns.len()), rank_as_parent(inputs, proposal.parent.0))
    });
    let mut child_keys = BTreeMap::<TableId, Vec<Vec<usize>>>::new();
    for link in &inputs.schema.links {
        child_keys.entry(link.child).or_default().push(link.plain_columns().collect());
    }
    for (proposal, counts) in accepted {
        let known_keys = child_keys.entry(proposal.child).or_default();
        if known_keys.iter().any(|known| proposal.columns.iter().all(|column| known.contains(column))) {
            continue;
        }
        known_keys.push(proposal.columns.clone());
        found.add(InferredLink {
            child: proposal.child,
            columns: proposal.columns.iter().copied().map(Operand::Column).collect(),
            parent: proposal.parent.0,
            references: proposal.parent.1.clone(),
            when: None,
            is_doubtful: false,
            evidence: format!("by name; {}", counts.describe()),
        });
    }
    Ok(())
}

/// Lower for the table that is more likely the original of a key that several have.
fn rank_as_parent(inputs: &Inputs<'_>, table: TableId) -> impl Ord {
    (std::cmp::Reverse(inputs.estimate_row_count(table)), inputs.schema.tables[table].bare_name.len(), table)
}

fn list_proposals(inputs: &Inputs<'_>, found: &FoundLinks) -> Result<Vec<Proposal>> {
    let schema = inputs.schema;
    let linked_columns: BTreeSet<(TableId, usize)> = (found.explained_columns.iter().copied())
        .chain(schema.links.iter().flat_map(|link| link.plain_columns().map(|column| (link.child, column))))
        .collect();
    // Each candidate under every suffix of its name, with the words before that suffix.
    let mut columns_by_suffix = HashMap::<(&str, String), Vec<(TableId, String)>>::default();
    for &(table, column) in &inputs.candidates {
        let words = split_words(&inputs.get_column(table, column).name);
        for start in 0..words.len() {
            let suffix = (schema.tables[table].namespace.as_str(), words[start..].concat());
            columns_by_suffix.entry(suffix).or_default().push((table, words[..start].concat()));
        }
    }

    let mut proposals = Vec::new();
    for (parent, table) in schema.tables.iter().enumerate() {
        inputs.context.cancel.check()?;
        let is_sampled =
            |key: &&Vec<usize>| key.len() > 1 && key.iter().all(|&column| inputs.samples[parent].has_column(column));
        for key in table.keys().filter(is_sampled) {
            // The key of a junction table only pairs other tables' keys, and other tables repeat such pairs by chance.
            let is_own_identifier = |&&column: &&usize| {
                let words = split_words(&table.columns[column].name);
                let is_ordinal =
                    words.last().is_some_and(|word| ORDINAL_WORDS.contains(&word.as_str()) || word.ends_with("id"));
                is_ordinal && !linked_columns.contains(&(parent, column))
            };
            let mut children = BTreeSet::new();
            for &own_column in key.iter().filter(is_own_identifier) {
                let suffix = (table.namespace.as_str(), split_words(&table.columns[own_column].name).concat());
                children.extend(columns_by_suffix.get(&suffix).into_iter().flatten().map(|entry| (entry, own_column)));
            }
            let mut seen = BTreeSet::new();
            for ((child, prefix), own_column) in children {
                let Some(columns) = match_columns(inputs, *child, prefix, (parent, key), own_column) else { continue };
                let is_same_key = schema.tables[*child]
                    .keys()
                    .any(|own| own.len() == columns.len() && own.iter().all(|column| columns.contains(column)));
                let is_original = is_same_key && rank_as_parent(inputs, *child) < rank_as_parent(inputs, parent);
                if (*child != parent || columns != *key) && !is_original && seen.insert((*child, columns.clone())) {
                    let keys = collect_keys(inputs, *child, &columns);
                    proposals.push(Proposal { child: *child, columns, parent: (parent, key.clone()), keys });
                }
            }
        }
    }
    Ok(proposals)
}

/// The child's column for each column of the parent's `key`, given that `own_column`'s name follows `prefix` there.
fn match_columns(
    inputs: &Inputs<'_>,
    child: TableId,
    prefix: &str,
    (parent, key): (TableId, &[usize]),
    own_column: usize,
) -> Option<Vec<usize>> {
    let get_joined_name = |table: TableId, column: usize| split_words(&inputs.get_column(table, column).name).concat();
    let find_column = |name: String| {
        let mut columns = 0..inputs.schema.tables[child].columns.len();
        columns.find(|&column| inputs.samples[child].has_column(column) && get_joined_name(child, column) == name)
    };
    // A bare `id` or `code` is the child's own. It refers to the parent only behind the parent's name.
    let is_generic = split_words(&inputs.get_column(parent, own_column).name).len() == 1
        && ["id", "uuid", "code", "version"].contains(&get_joined_name(parent, own_column).as_str());
    let last_word = inputs.table_names.get_words(parent).last()?;
    let names_parent =
        list_singular_forms(last_word).any(|form| prefix.ends_with(&form)) || (child == parent && prefix == "parent");
    if is_generic && !names_parent {
        return None;
    }
    let match_one = |&referenced: &usize| {
        let name = get_joined_name(parent, referenced);
        let unprefixed = || find_column(name.clone()).filter(|_| referenced != own_column);
        let column = find_column(format!("{prefix}{name}")).or_else(unprefixed)?;
        are_comparable(inputs.get_column(child, column), inputs.get_column(parent, referenced)).then_some(column)
    };
    key.iter().map(match_one).collect()
}

fn collect_keys(inputs: &Inputs<'_>, table: TableId, columns: &[usize]) -> Vec<(Vec<KeyValue>, u64)> {
    let sample = &inputs.samples[table];
    let mut values: Vec<_> = columns.iter().map(|&column| sample.list_values(column)).collect();
    let mut counts = BTreeMap::<Vec<KeyValue>, u64>::new();
    for _ in 0..sample.rows.len() {
        let parts: Vec<Option<KeyValue>> =
            values.iter_mut().map(|column| column.next().and_then(KeyValue::from_sample)).collect();
        if let Some(key) = parts.into_iter().collect() {
            *counts.entry(key).or_default() += 1;
        }
    }
    let step = counts.len().div_ceil(MAX_DISTINCT_KEYS).max(1);
    counts.into_iter().step_by(step).collect()
}
