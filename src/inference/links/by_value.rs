//! Links from strings and UUIDs that a unique column contains, whatever the column's name.
//!
//! A few values of each column are screened against an index of all sampled keys, and against the keys of large tables
//! that have the same shape. Only the pairs that pass are looked up in full.

use std::collections::BTreeSet;
use std::slice;

use foldhash::{HashMap, HashSet};

use super::prober::{KeyValue, Prober};
use super::reference::{Reference, detect_references};
use super::{FoundLinks, Inputs};
use crate::error::Result;
use crate::inference::sample::SampleValue;
use crate::schema::{InferredLink, Kind, TableId};

const SCREENED_VALUES: usize = 4;
const MIN_MATCH_RATIO: f64 = 0.95;
/// The most keys in which one column's values are looked up in full.
const MAX_PARENTS: usize = 12;

/// A table, and a unique column of strings.
type KeyColumn = (TableId, usize);

/// What all values of a column have in common. A key cannot contain values of another shape.
#[derive(Debug, Clone, Copy, Default)]
struct Shape {
    min_length: usize,
    max_length: usize,
    /// The ASCII punctuation that every value has, and that any value has, as bit sets.
    required_punctuation: u128,
    possible_punctuation: u128,
}

impl Shape {
    fn measure<'v>(values: impl Iterator<Item = &'v [u8]>) -> Option<Self> {
        let measure_one = |bytes: &[u8]| {
            let symbols = bytes.iter().filter(|byte| byte.is_ascii_punctuation() || **byte == b' ');
            let punctuation = symbols.fold(0, |set, &byte| set | 1 << byte);
            let length = bytes.len();
            Self {
                min_length: length,
                max_length: length,
                required_punctuation: punctuation,
                possible_punctuation: punctuation,
            }
        };
        values.map(measure_one).reduce(|a, b| Self {
            min_length: a.min_length.min(b.min_length),
            max_length: a.max_length.max(b.max_length),
            required_punctuation: a.required_punctuation & b.required_punctuation,
            possible_punctuation: a.possible_punctuation | b.possible_punctuation,
        })
    }

    fn may_contain(self, child: Self) -> bool {
        child.min_length <= self.max_length
            && child.max_length >= self.min_length
            && self.required_punctuation & !child.possible_punctuation == 0
            && child.required_punctuation & !self.possible_punctuation == 0
    }
}

fn get_bytes(value: &KeyValue) -> Option<&[u8]> {
    match value {
        KeyValue::Text(text) => Some(text.as_bytes()),
        KeyValue::Bytes(bytes) => Some(bytes),
        KeyValue::Int(_) => None,
    }
}

/// The unique string columns of all tables.
struct StringKeys<'a> {
    by_value: HashMap<&'a [u8], Vec<KeyColumn>>,
    /// Those of the tables whose samples are incomplete.
    large: Vec<(KeyColumn, Shape)>,
}

impl<'a> StringKeys<'a> {
    fn collect(inputs: &'a Inputs<'_>) -> Self {
        let mut keys = Self { by_value: HashMap::default(), large: Vec::new() };
        for (table, sample) in inputs.samples.iter().enumerate() {
            let is_string = |&column: &usize| {
                matches!(
                    inputs.get_column(table, column).kind,
                    Kind::Text { .. } | Kind::Bytes { .. } | Kind::Uuid | Kind::Any
                )
            };
            for column in inputs.list_key_columns(table).filter(is_string) {
                let list_strings = || {
                    sample.list_values(column).filter_map(|value| match value {
                        SampleValue::Text(text) => Some(text.as_bytes()),
                        SampleValue::Bytes(bytes) => Some(bytes),
                        _ => None,
                    })
                };
                if sample.is_complete {
                    list_strings().for_each(|bytes| keys.by_value.entry(bytes).or_default().push((table, column)));
                } else {
                    keys.large.extend(Shape::measure(list_strings()).map(|shape| ((table, column), shape)));
                }
            }
        }
        keys
    }
}

/// Whether the values are too long, or too many, to match a key by chance, and whether that is beyond doubt.
fn assess_values(reference: &Reference) -> Option<bool> {
    let strings: Vec<&[u8]> = reference.values.iter().filter_map(|(value, _)| get_bytes(value)).collect();
    let is_numeric = reference.to_ints().is_some_and(|ints| ints.iter().any(|int| int.unsigned_abs() < 1_000_000_000));
    if strings.is_empty() || strings.len() < reference.values.len() || is_numeric {
        return None;
    }
    let mean_length = strings.iter().map(|bytes| bytes.len()).sum::<usize>() / strings.len();
    let is_word_like = |bytes: &&[u8]| bytes.iter().all(|byte| byte.is_ascii_alphabetic() || b" _-.".contains(byte));
    let is_identifier = !strings.iter().all(is_word_like);
    match (mean_length, reference.distinct_count) {
        (16.., _) if is_identifier => Some(true),
        (8.., 3..) if is_identifier => Some(true),
        (8.., 10..) | (5.., 20..) => Some(true),
        (5.., 5..) | (2.., 20..) => Some(false),
        _ => None,
    }
}

pub fn find_links(inputs: &Inputs<'_>, prober: &mut Prober<'_>, found: &mut FoundLinks) -> Result<()> {
    let mut references = Vec::new();
    for (table, column) in inputs.list_open_columns(found) {
        if !matches!(
            inputs.get_column(table, column).kind.element(),
            Kind::Int { .. } | Kind::Decimal { .. } | Kind::Other
        ) {
            references.extend(detect_references(inputs, table, column));
        }
    }
    let mut plain_columns = HashSet::default();
    for link in resolve_references(inputs, prober, found, references)? {
        // A key that has a prefix is matched whole, if it can be.
        let column = (link.child, link.columns[0].column());
        if !plain_columns.contains(&column) {
            plain_columns.extend(link.columns[0].format().is_none().then_some(column));
            found.add(link);
        }
    }
    Ok(())
}

/// The link for each of `references` whose values some unique column contains.
pub fn resolve_references(
    inputs: &Inputs<'_>,
    prober: &mut Prober<'_>,
    found: &FoundLinks,
    mut references: Vec<Reference>,
) -> Result<Vec<InferredLink>> {
    references.retain(|reference| reference.malformed_count == 0 && assess_values(reference).is_some());
    if references.is_empty() {
        return Ok(Vec::new());
    }
    let keys = StringKeys::collect(inputs);
    let ranking = KeyRanking::new(inputs, found);
    let mut screenings = Vec::new();
    for reference in &references {
        inputs.context.cancel.check()?;
        let step = reference.values.len().div_ceil(SCREENED_VALUES);
        let screened: Vec<&KeyValue> = reference.values.iter().step_by(step).map(|(value, _)| value).collect();
        let shape =
            Shape::measure(reference.values.iter().filter_map(|(value, _)| get_bytes(value))).unwrap_or_default();
        let indexed = screened.iter().filter_map(|value| keys.by_value.get(get_bytes(value)?)).flatten().copied();
        let large = keys.large.iter().filter(|(_, key_shape)| key_shape.may_contain(shape)).map(|(key, _)| *key);
        let mut parents: Vec<KeyColumn> = indexed.chain(large).collect::<BTreeSet<_>>().into_iter().collect();
        parents.retain(|&parent| ranking.may_refer(reference, parent));
        // Tenants' schemas repeat each other's values.
        let is_near = |parent: &KeyColumn| {
            inputs.schema.tables[parent.0].namespace == inputs.schema.tables[reference.table].namespace
        };
        if parents.len() > MAX_PARENTS && parents.iter().any(is_near) {
            parents.retain(is_near);
        }
        let is_portable = |value: &&KeyValue| !matches!(value, KeyValue::Text(text) if !text.is_ascii());
        let screened: Vec<&KeyValue> = screened.into_iter().filter(is_portable).collect();
        for &(table, column) in &parents {
            prober.request(&(table, vec![column]), screened.iter().copied().map(slice::from_ref));
        }
        screenings.push((screened, parents));
    }
    prober.execute()?;

    for (reference, (screened, parents)) in references.iter().zip(&mut screenings) {
        parents.retain(|&(table, column)| {
            let parent = (table, vec![column]);
            2 * screened.iter().filter(|value| prober.contains(&parent, slice::from_ref(value))).count()
                >= screened.len()
        });
        parents.sort_by_key(|&parent| std::cmp::Reverse(ranking.rank(reference.table, parent)));
        parents.truncate(MAX_PARENTS);
        parents.iter().for_each(|&(table, column)| reference.request_lookup(inputs, prober, &(table, vec![column])));
    }
    prober.execute()?;

    let choose_link = |(reference, (_, parents)): (&Reference, &(_, Vec<KeyColumn>))| {
        parents.iter().find_map(|&(table, column)| {
            let parent = (table, vec![column]);
            let counts = reference.count_matches(inputs, prober, &parent);
            // A second column that leads to the same table is usually a copy of one of its values, such as a label.
            let is_copy = reference.format.is_none()
                && inputs.schema.tables[table].identity() != Some(&[column])
                && ranking.linked_tables.contains(&(reference.table, table));
            let is_doubtful = is_copy || assess_values(reference) == Some(false);
            let evidence = format!("by values; {}", counts.describe());
            (counts.ratio() >= MIN_MATCH_RATIO)
                .then(|| reference.build_link(inputs, prober, &parent, is_doubtful, evidence))
        })
    };
    Ok(references.iter().zip(&screenings).filter_map(choose_link).collect())
}

/// Orders the unique columns that hold the same values, so that all copies refer to the original and never in a cycle.
struct KeyRanking<'a> {
    inputs: &'a Inputs<'a>,
    /// The `(child, parent)` pairs that a link joins already.
    linked_tables: HashSet<(TableId, TableId)>,
    linked_columns: HashSet<KeyColumn>,
    /// By table.
    child_counts: Vec<usize>,
}

impl<'a> KeyRanking<'a> {
    fn new(inputs: &'a Inputs<'a>, found: &FoundLinks) -> Self {
        let declared = inputs.schema.links.iter().map(|link| (link.child, link.parent));
        let linked_tables: HashSet<_> =
            declared.chain(found.links.iter().map(|link| (link.child, link.parent))).collect();
        let mut child_counts = vec![0; inputs.schema.tables.len()];
        linked_tables.iter().for_each(|&(_, parent)| child_counts[parent] += 1);
        let linked_columns =
            found.list_plain_links(inputs.schema).iter().map(|link| (link.child, link.column)).collect();
        Self { inputs, linked_tables, linked_columns, child_counts }
    }

    /// Higher for a key that is more likely the original.
    fn rank(&self, child: TableId, (table, column): KeyColumn) -> impl Ord + use<> {
        let definition = &self.inputs.schema.tables[table];
        (
            definition.namespace == self.inputs.schema.tables[child].namespace,
            !self.linked_columns.contains(&(table, column)),
            self.inputs.people.iter().any(|(people, _)| *people == table),
            self.child_counts[table],
            self.inputs.estimate_row_count(table),
            definition.columns.len(),
            std::cmp::Reverse((table, column)),
        )
    }

    fn may_refer(&self, reference: &Reference, parent: KeyColumn) -> bool {
        let child = (reference.table, reference.column);
        let tables = &self.inputs.schema.tables;
        if child == parent
            || tables[parent.0].is_metadata
            || !reference.is_compatible(self.inputs, self.inputs.get_column(parent.0, parent.1))
        {
            return false;
        }
        if child.0 == parent.0 {
            // A column that repeats its own row's key, as a lower-case login does, refers to nothing.
            let sample = &self.inputs.samples[child.0];
            let pairs = sample.list_values(child.1).zip(sample.list_values(parent.1));
            let is_repeated = |pair: &(SampleValue<'_>, SampleValue<'_>)| match pair {
                (SampleValue::Text(a), SampleValue::Text(b)) => {
                    !b.is_empty() && a.to_lowercase().ends_with(&b.to_lowercase())
                }
                (a, b) => a == b && *a != SampleValue::Null,
            };
            return 2 * pairs.filter(is_repeated).count() < reference.distinct_count;
        }
        // The copy in a parent (`users.email`) does not refer to its child (`addresses.email`).
        let is_reversed =
            self.linked_tables.contains(&(parent.0, child.0)) && !self.linked_tables.contains(&(child.0, parent.0));
        let is_key = reference.format.is_none() && tables[child.0].is_unique(&[child.1]);
        let is_identifier = reference.values.iter().all(|(value, _)| value.is_uuid())
            || self.inputs.column_names[child.0][child.1].has_key_marker;
        if is_key {
            !is_reversed
                && (self.linked_tables.contains(&(child.0, parent.0))
                    || self.rank(child.0, parent) > self.rank(child.0, child))
        } else {
            !is_reversed || is_identifier
        }
    }
}
