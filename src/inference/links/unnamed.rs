//! Links from integers whose name spells no table.
//!
//! Small integers are contained in almost any key, so containment is not enough. One of these must hold as well:
//!
//! - **Back reference.** The parent row refers back to the child row: `page.latest` is a revision of that page.
//! - **Sparse key.** The key has gaps, and the values avoid them although their successors do not.
//! - **Coverage.** The column is marked as a key, and refers to nearly every row of one table, or to nearly every row of
//!   one type in it and to no other.

use std::collections::BTreeSet;
use std::slice;

use super::prober::{KeyColumns, KeyValue, Prober};
use super::reference::{Reference, detect_references};
use super::{FoundLinks, Inputs, PlainLink};
use crate::db::{Field, Read};
use crate::error::Result;
use crate::inference::names::is_one_of;
use crate::inference::sample::{SampleValue, read_probes};
use crate::inference::table_kinds::is_category_column;
use crate::schema::{InferredLink, KeyFormat, Kind, TableId};

const MIN_DISTINCT_VALUES: usize = 10;
const MIN_MATCH_RATIO: f64 = 0.98;
const MIN_COVERAGE: f64 = 0.8;
const MAX_PARENTS: usize = 8;
/// The parent keys that are looked for in the child, to measure coverage.
const COVERAGE_KEYS: usize = 50;
const MAX_COVERAGE_ROWS: u64 = 50_000;

/// Words that name a quantity or an ordinal, never a reference.
const MEASURE_WORDS: &[&str] = &[
    "count",
    "total",
    "num",
    "number",
    "size",
    "length",
    "len",
    "amount",
    "price",
    "cost",
    "quantity",
    "qty",
    "version",
    "position",
    "order",
    "rank",
    "index",
    "depth",
    "level",
    "weight",
    "width",
    "height",
    "score",
    "year",
    "month",
    "day",
    "time",
    "ts",
    "at",
    "date",
    "timestamp",
    "duration",
    "age",
    "port",
    "lft",
    "rgt",
    "cent",
    "percent",
    "seq",
];

/// A table's integer key, and the range of its sampled values.
struct IntegerKey {
    table: TableId,
    column: usize,
    min: i64,
    max: i64,
}

/// A parent that contains a reference's values.
struct Contender {
    key: KeyColumns,
    /// The share of its keys that the reference uses, or of those of one type if it uses no others.
    coverage: f64,
    is_one_type: bool,
}

pub fn find_links(inputs: &Inputs<'_>, prober: &mut Prober<'_>, found: &mut FoundLinks) -> Result<()> {
    let mut references = Vec::new();
    for (table, column) in inputs.list_open_columns(found) {
        let name = &inputs.column_names[table][column];
        let is_measure = !name.has_key_marker && name.stem.iter().any(|word| is_one_of(word, MEASURE_WORDS));
        // `chain_id` in `event_auth_chains` is the table's own sequence. In a junction table's key, it is not.
        let is_own_name =
            inputs.table_names.get_own_words(table).iter().any(|word| is_one_of(word, &[name.last_word()]))
                && inputs.schema.tables[table].keys().all(|key| {
                    !key.contains(&column)
                        || key
                            .iter()
                            .all(|&other| other == column || !found.explained_columns.contains(&(table, other)))
                });
        if is_measure || is_own_name || inputs.schema.tables[table].identity() == Some(&[column]) {
            continue;
        }
        let is_int = matches!(inputs.get_column(table, column).kind, Kind::Int { .. });
        let is_eligible = |reference: &Reference| match &reference.format {
            None => is_int,
            // `run_7` is a name unless its prefix spells a table.
            Some(KeyFormat::Prefixed(prefix)) => !prefix.ends_with(['_', '-']),
            Some(_) => name.has_key_marker,
        };
        references.extend(detect_references(inputs, table, column).into_iter().filter(is_eligible));
    }
    resolve_references(inputs, prober, found, references)?.into_iter().for_each(|link| found.add(link));
    Ok(())
}

/// The link for each of `references`, which hold integers, for which the values give enough evidence.
pub fn resolve_references(
    inputs: &Inputs<'_>,
    prober: &mut Prober<'_>,
    found: &FoundLinks,
    references: Vec<Reference>,
) -> Result<Vec<InferredLink>> {
    let keys = list_integer_keys(inputs);
    let plain_links = found.list_plain_links(inputs.schema);
    let mut proposals = Vec::new();
    for reference in references {
        inputs.context.cancel.check()?;
        let Some(ints) = reference.to_ints().filter(|ints| ints.len() >= 3 && reference.malformed_count == 0) else {
            continue;
        };
        let parents = select_parents(inputs, &keys, &plain_links, &reference, &ints);
        let successors: Vec<KeyValue> = ints.iter().map(|int| KeyValue::Int(int.saturating_add(1))).collect();
        for parent in &parents {
            reference.request_lookup(inputs, prober, parent);
            prober.request(parent, successors.iter().map(slice::from_ref));
        }
        proposals.push((reference, parents, successors));
    }
    prober.execute()?;

    let mut links = Vec::new();
    for (reference, mut parents, successors) in proposals {
        parents.retain(|parent| reference.count_matches(inputs, prober, parent).ratio() >= MIN_MATCH_RATIO);
        let is_sparse = |parent: &&KeyColumns| {
            let hit_count = successors.iter().filter(|key| prober.contains(parent, slice::from_ref(key))).count();
            // The probability that all values would match by chance.
            ((hit_count as f64 + 1.0) / (successors.len() as f64 + 2.0)).powi(successors.len() as i32) < 1e-6
                && 2 * hit_count <= successors.len()
        };
        let choice = if let Some(parent) =
            parents.iter().find(|parent| refers_back(inputs, prober, &plain_links, &reference, parent))
        {
            Some((parent.clone(), false, "its parent rows refer back"))
        } else if let Some(parent) = parents.iter().find(is_sparse) {
            Some((parent.clone(), false, "by values in a sparse key"))
        } else {
            choose_by_coverage(inputs, prober, &plain_links, &reference, parents)?
                .map(|(parent, is_doubtful)| (parent, is_doubtful, "its values cover the table"))
        };
        if let Some((parent, is_doubtful, reason)) = choice {
            let evidence = format!("{reason}; {}", reference.count_matches(inputs, prober, &parent).describe());
            links.push(reference.build_link(inputs, prober, &parent, is_doubtful, evidence));
        }
    }
    Ok(links)
}

/// Sorted by their greatest value.
fn list_integer_keys(inputs: &Inputs<'_>) -> Vec<IntegerKey> {
    let describe_key = |table: TableId| {
        let definition = &inputs.schema.tables[table];
        let &[column] = definition.identity().filter(|_| !definition.is_metadata)? else { return None };
        let list_ints = || {
            let values = inputs.samples[table].list_values(column);
            values.filter_map(|value| if let SampleValue::Int(int) = value { Some(int) } else { None })
        };
        let key = IntegerKey { table, column, min: list_ints().min()?, max: list_ints().max()? };
        (!definition.columns[column].internal).then_some(key)
    };
    let mut keys: Vec<IntegerKey> = (0..inputs.samples.len()).filter_map(describe_key).collect();
    keys.sort_by_key(|key| key.max);
    keys
}

/// The keys whose range the values fill best, and those of the tables that refer to the child.
fn select_parents(
    inputs: &Inputs<'_>,
    keys: &[IntegerKey],
    plain_links: &[PlainLink],
    reference: &Reference,
    ints: &[i64],
) -> Vec<KeyColumns> {
    let (Some(&min), Some(&max)) = (ints.iter().min(), ints.iter().max()) else { return Vec::new() };
    let child = reference.table;
    let children: BTreeSet<TableId> =
        plain_links.iter().filter(|link| link.parent == child).map(|link| link.child).collect();
    // A table whose key refers to another table's is that table's extension.
    let is_extension =
        |key: &IntegerKey| plain_links.iter().any(|link| (link.child, link.column) == (key.table, key.column));
    let enclosing = keys[keys.partition_point(|key| key.max < max)..].iter().filter(|key| {
        key.min <= min
            && key.table != child
            && inputs.schema.tables[key.table].namespace == inputs.schema.tables[child].namespace
    });
    let (referring, others): (Vec<_>, Vec<_>) = enclosing.partition(|key| children.contains(&key.table));
    let fills_range = |key: &&IntegerKey| max.abs_diff(key.min) >= key.max.abs_diff(key.min) / 2 || key.min > 100_000;
    let others = others.into_iter().filter(fills_range).filter(|key| !is_extension(key));
    let parents = referring.into_iter().take(MAX_PARENTS).chain(others.take(MAX_PARENTS));
    parents.map(|key| (key.table, vec![key.column])).collect()
}

/// Whether each parent row has a link back to the child row that refers to it.
fn refers_back(
    inputs: &Inputs<'_>,
    prober: &Prober<'_>,
    plain_links: &[PlainLink],
    reference: &Reference,
    parent: &KeyColumns,
) -> bool {
    let sample = &inputs.samples[reference.table];
    let is_back_link = |link: &&PlainLink| link.child == parent.0 && link.parent == reference.table;
    let is_plain = reference.format.is_none() && reference.when.is_none();
    // A column that another table refers to is an identifier of its own row.
    let is_identifier =
        plain_links.iter().any(|link| link.parent == reference.table && link.referenced_column == reference.column);
    plain_links.iter().filter(is_back_link).filter(|_| is_plain && !is_identifier).any(|link| {
        let Some(field) = inputs.samples[parent.0].find_field(&Field::Excerpt(link.column)) else { return false };
        let mut compared_count = 0;
        let mut equal_count = 0;
        let mut differs_from_own_key = false;
        for (value, own_key) in sample.list_values(reference.column).zip(sample.list_values(link.referenced_column)) {
            let Some(row) = KeyValue::from_sample(value).and_then(|key| prober.find_row(parent, &[key])) else {
                continue;
            };
            compared_count += 1;
            equal_count += usize::from(SampleValue::from_cell(row.cell(field)) == own_key);
            differs_from_own_key |= value != own_key;
        }
        compared_count >= 3
            && equal_count * 100 >= compared_count * 98
            && (differs_from_own_key || compared_count >= MIN_DISTINCT_VALUES)
    })
}

/// The parent of which the values cover the most, and whether that is doubtful.
fn choose_by_coverage(
    inputs: &Inputs<'_>,
    prober: &Prober<'_>,
    plain_links: &[PlainLink],
    reference: &Reference,
    parents: Vec<KeyColumns>,
) -> Result<Option<(KeyColumns, bool)>> {
    let prefix = if let Some(KeyFormat::Prefixed(prefix)) = &reference.format { Some(prefix) } else { None };
    let is_marked = inputs.column_names[reference.table][reference.column].has_key_marker || prefix.is_some();
    let is_indexed = inputs.schema.tables[reference.table].has_index_on(&[reference.column]);
    // A column that repeats its own row's key covers any table of the same size.
    let sample = &inputs.samples[reference.table];
    if let Some(&[own_key]) = inputs.schema.tables[reference.table].identity()
        && own_key != reference.column
        && sample.list_values(reference.column).eq(sample.list_values(own_key))
    {
        return Ok(None);
    }
    let mut contenders = Vec::new();
    for key in parents.into_iter().filter(|_| is_marked || is_indexed) {
        let type_keys = find_keys_of_shared_type(inputs, prober, reference, &key);
        let is_one_type = type_keys.is_some();
        if reference.distinct_count >= MIN_DISTINCT_VALUES / 2
            && (is_one_type || (is_marked && reference.distinct_count >= MIN_DISTINCT_VALUES))
        {
            let parent_keys = type_keys.unwrap_or_else(|| list_sampled_keys(inputs, &key).flatten().collect());
            contenders.push(Contender {
                coverage: measure_coverage(inputs, reference, &parent_keys)?,
                key,
                is_one_type,
            });
        }
    }
    contenders.retain(|contender| contender.coverage >= MIN_COVERAGE);
    contenders.sort_by(|a, b| b.coverage.total_cmp(&a.coverage));
    let Some(best_coverage) = contenders.first().map(|best| best.coverage) else { return Ok(None) };
    contenders.retain(|contender| contender.coverage >= best_coverage - 0.1);
    if let [only] = &contenders[..] {
        let is_certain = is_marked
            && reference.distinct_count >= if only.is_one_type { MIN_DISTINCT_VALUES } else { 3 * MIN_DISTINCT_VALUES };
        return Ok(Some((only.key.clone(), !is_certain)));
    }
    // Tables that are filled in step have the same keys. Prefer the one that a prefix abbreviates, else the best known.
    let abbreviates = |table: TableId| {
        let name = inputs.table_names.get_own_words(table).concat();
        let mut letters = name.chars();
        let mut abbreviation = prefix.into_iter().flat_map(|prefix| prefix.chars()).filter(|c| c.is_alphabetic());
        abbreviation.next().is_some_and(|first| letters.next() == Some(first))
            && abbreviation.all(|c| letters.any(|letter| letter == c))
    };
    let count_children = |table: TableId| plain_links.iter().filter(|link| link.parent == table).count();
    let rank = |contender: &Contender| (abbreviates(contender.key.0), count_children(contender.key.0));
    contenders.sort_by_key(|contender| std::cmp::Reverse(rank(contender)));
    let (best, runner_up) = (rank(&contenders[0]), rank(&contenders[1]));
    let is_abbreviated = best.0 && !runner_up.0;
    Ok((is_abbreviated || best.1 > 2 * runner_up.1).then(|| (contenders[0].key.clone(), !is_abbreviated)))
}

/// The parent's key in each sampled row.
fn list_sampled_keys<'a>(inputs: &'a Inputs<'_>, parent: &KeyColumns) -> impl Iterator<Item = Option<i64>> + use<'a> {
    let values = inputs.samples[parent.0].list_values(parent.1[0]);
    values.map(|value| if let SampleValue::Int(int) = value { Some(int) } else { None })
}

/// If all referenced rows have one type that other rows lack: the keys of the sampled rows of that type.
fn find_keys_of_shared_type(
    inputs: &Inputs<'_>,
    prober: &Prober<'_>,
    reference: &Reference,
    parent: &KeyColumns,
) -> Option<Vec<i64>> {
    let sample = &inputs.samples[parent.0];
    let table = &inputs.schema.tables[parent.0];
    let mut type_columns = (0..table.columns.len())
        .filter(|&column| is_category_column(&table.columns[column], &inputs.column_names[parent.0][column]));
    type_columns.find_map(|column| {
        let field = sample.find_field(&Field::Excerpt(column))?;
        let rows = reference.values.iter().filter_map(|(key, _)| prober.find_row(parent, slice::from_ref(key)));
        let types: BTreeSet<SampleValue<'_>> = rows.map(|row| SampleValue::from_cell(row.cell(field))).collect();
        let shared_type = types.first().filter(|_| types.len() == 1)?;
        let rows_of_type =
            list_sampled_keys(inputs, parent).zip(sample.list_values(column)).filter(|(_, own)| own == shared_type);
        let keys: Vec<i64> = rows_of_type.filter_map(|(key, _)| key).collect();
        // Any column of small numbers would match a type that only the first few rows have.
        let is_first_rows = keys.iter().max().is_some_and(|&max| max <= keys.len() as i64 + 1 && max < 100);
        (!keys.is_empty() && keys.len() * 10 <= sample.rows.len() * 9 && !is_first_rows).then_some(keys)
    })
}

/// The share of `parent_keys` that the reference uses. If its sample is incomplete, some are looked for in its table.
fn measure_coverage(inputs: &Inputs<'_>, reference: &Reference, parent_keys: &[i64]) -> Result<f64> {
    let child = reference.table;
    let is_list = reference.format.as_ref().is_some_and(KeyFormat::is_list);
    let is_plain_int =
        reference.format.is_none() && matches!(inputs.get_column(child, reference.column).kind, Kind::Int { .. });
    let is_searchable =
        !is_list && !inputs.samples[child].is_complete && inputs.can_search_column(child, reference.column);
    if !is_searchable || parent_keys.is_empty() {
        let used_count = parent_keys.iter().filter(|key| reference.distinct_ints.contains(key)).count();
        return Ok(used_count as f64 / parent_keys.len().max(1) as f64);
    }
    let format_key = |key: &i64| match &reference.format {
        _ if is_plain_int => key.to_string(),
        Some(KeyFormat::Prefixed(prefix)) => inputs.source.literal(&format!("{prefix}{key}")),
        _ => inputs.source.literal(&key.to_string()),
    };
    let literals: Vec<String> =
        parent_keys.iter().step_by(parent_keys.len().div_ceil(COVERAGE_KEYS)).map(format_key).collect();
    let condition = format!("{} IN ({})", inputs.quote_column(child, reference.column), literals.join(", "));
    let read = Read {
        conditions: [condition].into_iter().chain(reference.when.clone()).collect(),
        ..Read::probe(child, vec![Field::Excerpt(reference.column)], MAX_COVERAGE_ROWS)
    };
    let mut used_keys = BTreeSet::new();
    read_probes(inputs.source, inputs.context, inputs.schema, &[read], &mut |_, row| {
        used_keys.extend(KeyValue::from_sample(SampleValue::from_cell(row.cell(0))));
    })?;
    Ok(used_keys.len() as f64 / literals.len() as f64)
}
