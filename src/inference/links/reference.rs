//! The sampled keys of one column, and how well they match a parent.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use super::Inputs;
use super::prober::{KeyColumns, KeyValue, Prober};
use crate::inference::sample::SampleValue;
use crate::report::counted;
use crate::schema::{Column, InferredLink, KeyFormat, Kind, Operand, TableId};

/// The most distinct values of one column that are looked up.
const MAX_DISTINCT_VALUES: usize = 200;
/// Real links have a few orphans.
pub const MIN_MATCH_RATIO: f64 = 0.9;
const NIL_UUID: &str = "00000000-0000-0000-0000-000000000000";

/// A column that may refer to a parent, or the part of it that passes a condition.
#[derive(Debug, Clone)]
pub struct Reference {
    pub table: TableId,
    pub column: usize,
    pub format: Option<KeyFormat>,
    pub when: Option<String>,
    /// Distinct keys in ascending order, each with its number of rows. Placeholders are not among them.
    pub values: Vec<(KeyValue, u64)>,
    /// The number of distinct keys in the sample, of which `values` may be a part.
    pub distinct_count: usize,
    /// All of those keys that are integers.
    pub distinct_ints: BTreeSet<i64>,
    /// The values that may stand for "none": 0, -1, the empty string and the nil UUID.
    placeholders: Vec<(KeyValue, u64)>,
    /// The number of rows whose value cannot be a key.
    pub malformed_count: u64,
}

/// How many of a reference's sampled rows find a parent.
#[derive(Debug, Clone, Copy, Default)]
pub struct MatchCounts {
    pub row_count: u64,
    pub matched_row_count: u64,
    pub matched_value_count: usize,
}

impl MatchCounts {
    /// 0 if there are no rows.
    pub fn ratio(self) -> f64 {
        self.matched_row_count as f64 / self.row_count.max(1) as f64
    }

    /// `100% of 3 sampled rows match`.
    pub fn describe(self) -> String {
        let percent = 100 * self.matched_row_count / self.row_count.max(1);
        format!("{percent}% of {} match", counted(self.row_count, "sampled row"))
    }
}

fn is_placeholder(value: &KeyValue) -> bool {
    match value {
        KeyValue::Int(int) => matches!(int, 0 | -1),
        KeyValue::Text(text) => matches!(text.as_str(), "" | "0" | "-1" | NIL_UUID),
        KeyValue::Bytes(_) => false,
    }
}

impl Reference {
    /// The keys of a whole column.
    pub fn from_column(inputs: &Inputs<'_>, table: TableId, column: usize, format: Option<KeyFormat>) -> Self {
        Self::from_values(table, column, format, inputs.samples[table].list_values(column))
    }

    pub fn from_values<'v>(
        table: TableId,
        column: usize,
        format: Option<KeyFormat>,
        values: impl Iterator<Item = SampleValue<'v>>,
    ) -> Self {
        let mut value_counts = BTreeMap::<SampleValue<'v>, u64>::new();
        values
            .filter(|value| *value != SampleValue::Null)
            .for_each(|value| *value_counts.entry(value).or_default() += 1);
        let mut key_counts = BTreeMap::<KeyValue, u64>::new();
        let mut malformed_count = 0;
        for (value, row_count) in value_counts {
            for key in decode_keys(value, format.as_ref()) {
                match key {
                    Some(key) => *key_counts.entry(key).or_default() += row_count,
                    None => malformed_count += row_count,
                }
            }
        }
        let (placeholders, mut values): (Vec<_>, Vec<_>) =
            key_counts.into_iter().partition(|(key, _)| is_placeholder(key));
        let distinct_count = values.len();
        let distinct_ints = values.iter().filter_map(|(value, _)| value.to_int()).collect();
        if distinct_count > MAX_DISTINCT_VALUES {
            // Evenly spaced, with the least and the greatest.
            let get_index = |rank: usize| rank * (distinct_count - 1) / (MAX_DISTINCT_VALUES - 1);
            values = (0..MAX_DISTINCT_VALUES).map(|rank| values[get_index(rank)].clone()).collect();
            malformed_count = (malformed_count * MAX_DISTINCT_VALUES as u64).div_ceil(distinct_count as u64);
        }
        Self { table, column, format, when: None, values, distinct_count, distinct_ints, placeholders, malformed_count }
    }

    /// The keys as integers, if there are some and all are integers.
    pub fn to_ints(&self) -> Option<Vec<i64>> {
        self.values
            .iter()
            .map(|(value, _)| value.to_int())
            .collect::<Option<Vec<i64>>>()
            .filter(|ints| !ints.is_empty())
    }

    /// Whether the keys are of a type that the `referenced` column can hold.
    pub fn is_compatible(&self, inputs: &Inputs<'_>, referenced: &Column) -> bool {
        let column = inputs.get_column(self.table, self.column);
        let holds_for_most = |test: fn(&KeyValue) -> bool| {
            2 * self.values.iter().filter(|(value, _)| test(value)).count() >= self.values.len().max(1)
        };
        match (column.kind.element(), &referenced.kind) {
            _ if self.format.is_none() && are_comparable(column, referenced) => true,
            (Kind::Int { .. } | Kind::Decimal { .. }, kind) => is_numeric(kind),
            (_, Kind::Int { .. } | Kind::Decimal { .. }) => holds_for_most(|value| value.to_int().is_some()),
            (_, Kind::Uuid) => holds_for_most(KeyValue::is_uuid),
            (_, Kind::Text { .. } | Kind::Bytes { .. } | Kind::Any) => {
                holds_for_most(|value| !matches!(value, KeyValue::Bytes(_)))
            }
            _ => false,
        }
    }

    /// Queues the lookup of the keys in `parent`.
    pub fn request_lookup(&self, inputs: &Inputs<'_>, prober: &mut Prober<'_>, parent: &KeyColumns) {
        let zero = KeyValue::Int(0);
        let keys = self.list_probed_values(inputs, parent).chain(&self.placeholders).map(|(key, _)| key);
        prober.request(parent, keys.chain([&zero]).map(slice::from_ref));
    }

    /// A server may reject text that the parent's character set lacks, so such values are not looked up.
    fn list_probed_values(&self, inputs: &Inputs<'_>, parent: &KeyColumns) -> impl Iterator<Item = &(KeyValue, u64)> {
        let referenced = inputs.get_column(parent.0, parent.1[0]);
        let is_safe = inputs.samples[parent.0].is_complete
            || referenced.collation.is_none()
            || referenced.collation == inputs.get_column(self.table, self.column).collation;
        self.values
            .iter()
            .filter(move |(value, _)| is_safe || !matches!(value, KeyValue::Text(text) if !text.is_ascii()))
    }

    /// Counts the outcome of [`request_lookup`](Self::request_lookup). A placeholder counts only if it has a parent.
    pub fn count_matches(&self, inputs: &Inputs<'_>, prober: &Prober<'_>, parent: &KeyColumns) -> MatchCounts {
        let has_parent = |key: &KeyValue| prober.contains(parent, slice::from_ref(key));
        let mut counts = MatchCounts { row_count: self.malformed_count, ..MatchCounts::default() };
        let real_placeholders = self.placeholders.iter().filter(|(key, _)| has_parent(key));
        for (key, row_count) in self.list_probed_values(inputs, parent).chain(real_placeholders) {
            counts.row_count += row_count;
            if has_parent(key) {
                counts.matched_row_count += row_count;
                counts.matched_value_count += 1;
            }
        }
        counts
    }

    /// The link to `parent`, whose keys were looked up.
    pub fn build_link(
        &self,
        inputs: &Inputs<'_>,
        prober: &Prober<'_>,
        parent: &KeyColumns,
        is_doubtful: bool,
        evidence: String,
    ) -> InferredLink {
        let column = inputs.get_column(self.table, self.column);
        let format = match &self.format {
            None if are_comparable(column, inputs.get_column(parent.0, parent.1[0])) => None,
            None => Some(KeyFormat::Prefixed(String::new())),
            Some(format) => Some(format.clone()),
        };
        let mut conditions = Vec::from_iter(self.when.clone());
        if self.format.is_none() {
            conditions.extend(self.build_placeholder_conditions(inputs, prober, parent, format.is_some()));
        }
        let operand = match format {
            Some(format) => Operand::Encoded { column: self.column, format },
            None => Operand::Column(self.column),
        };
        InferredLink {
            child: self.table,
            columns: vec![operand],
            parent: parent.0,
            references: parent.1.clone(),
            when: (!conditions.is_empty()).then(|| conditions.join(" AND ")),
            is_doubtful,
            evidence,
        }
    }

    /// SQL that excludes each placeholder which has no parent.
    fn build_placeholder_conditions(
        &self,
        inputs: &Inputs<'_>,
        prober: &Prober<'_>,
        parent: &KeyColumns,
        is_encoded: bool,
    ) -> Vec<String> {
        let mut placeholders: Vec<KeyValue> = self.placeholders.iter().map(|(key, _)| key.clone()).collect();
        // A row outside the sample may hold 0, and must not be removed as an orphan.
        let is_int = matches!(inputs.get_column(self.table, self.column).kind, Kind::Int { .. });
        let was_searched = inputs.samples[self.table].is_complete || inputs.can_search_column(self.table, self.column);
        if is_int && !was_searched && !placeholders.contains(&KeyValue::Int(0)) {
            placeholders.push(KeyValue::Int(0));
        }
        placeholders.retain(|key| !prober.contains(parent, slice::from_ref(key)));
        let name = inputs.quote_column(self.table, self.column);
        let build_condition = |key: KeyValue| match key {
            KeyValue::Int(int) => Some(format!("{name} <> {int}")),
            // An encoded empty string holds no key.
            KeyValue::Text(text) if !(is_encoded && text.is_empty()) => {
                Some(format!("{name} <> {}", inputs.source.literal(&text)))
            }
            _ => None,
        };
        placeholders.into_iter().filter_map(build_condition).collect()
    }
}

/// The keys in one sampled value. `None` is one that is malformed.
fn decode_keys(value: SampleValue<'_>, format: Option<&KeyFormat>) -> Vec<Option<KeyValue>> {
    let Some(format) = format else { return vec![KeyValue::from_sample(value)] };
    let text = match (value, format) {
        (SampleValue::Text(text), _) => text.to_owned(),
        (SampleValue::Int(int), _) => int.to_string(),
        // The elements before the last separator are whole.
        (SampleValue::Truncated(text), KeyFormat::Array) if let Some((start, _)) = text.rsplit_once(',') => {
            format!("{start}]")
        }
        (SampleValue::Truncated(text), KeyFormat::Separated(separator))
            if let Some((start, _)) = text.rsplit_once(separator.as_str()) =>
        {
            start.to_owned()
        }
        _ => return vec![None],
    };
    format
        .split_elements(&text)
        .into_iter()
        .map(|element| element.map(|text| KeyValue::Text(text.into_owned())))
        .collect()
}

fn is_numeric(kind: &Kind) -> bool {
    matches!(kind, Kind::Int { .. } | Kind::Decimal { .. } | Kind::Any)
}

/// Whether every server compares the two columns without a cast that could fail.
pub fn are_comparable(child: &Column, parent: &Column) -> bool {
    match (&child.kind, &parent.kind) {
        (Kind::Json | Kind::Array(_), _) => false,
        (Kind::Any, _) | (_, Kind::Any) => true,
        (Kind::Text { .. }, Kind::Text { .. })
        | (Kind::Bytes { .. }, Kind::Bytes { .. })
        | (Kind::Uuid, Kind::Uuid) => true,
        (child, parent) => is_numeric(child) && is_numeric(parent),
    }
}

/// The ways in which a column's sampled values may hold keys. There are several only for several prefixes.
pub fn detect_references(inputs: &Inputs<'_>, table: TableId, column: usize) -> Vec<Reference> {
    let build_reference = |format| Reference::from_column(inputs, table, column, format);
    let texts: Vec<&str> = (inputs.samples[table].list_values(column))
        .filter_map(|value| match value {
            SampleValue::Text(text) | SampleValue::Truncated(text) => Some(text).filter(|text| !text.is_empty()),
            _ => None,
        })
        .collect();
    let is_json_array = |text: &&str| (text.starts_with('[') && !text.starts_with("[{")) || *text == "null";
    match inputs.get_column(table, column).kind {
        Kind::Array(_) => return vec![build_reference(Some(KeyFormat::Array))],
        _ if !texts.is_empty() && texts.iter().all(is_json_array) => {
            return vec![build_reference(Some(KeyFormat::Array))];
        }
        Kind::Json => return Vec::new(),
        Kind::Text { .. } | Kind::Bytes { .. } | Kind::Any if !texts.is_empty() => {}
        _ => return vec![build_reference(None)],
    }
    if let Some(separator) = detect_separator(&texts) {
        return vec![build_reference(Some(KeyFormat::Separated(separator.into())))];
    }
    let prefixes = detect_prefixes(&texts, inputs.column_names[table][column].has_key_marker);
    let formats = prefixes.into_iter().map(|prefix| Some(KeyFormat::Prefixed(prefix.to_owned())));
    [None].into_iter().chain(formats).map(build_reference).collect()
}

/// The separator of a list of integers, or of a list of tokens if it is one that text rarely holds without a space.
fn detect_separator(texts: &[&str]) -> Option<&'static str> {
    [",", ";", "|", "/", " ", ".", ":"].into_iter().find(|&separator| {
        let is_element = |element: &str| {
            let element = element.trim();
            let is_token = [",", ";", "|"].contains(&separator) && !element.contains([' ', '{', '"', '=']);
            is_token || element.bytes().all(|byte| byte.is_ascii_digit())
        };
        texts.iter().any(|text| text.contains(separator))
            && texts.iter().all(|text| text.split(separator).all(is_element))
    })
}

/// The few prefixes that, followed by an integer or a UUID, make up nearly all of `texts`.
fn detect_prefixes<'t>(texts: &[&'t str], has_key_marker: bool) -> Vec<&'t str> {
    const MAX_PREFIXES: usize = 16;
    // Titles and slugs end in a number too, as `article-22` does.
    let delimiters: &[char] = if has_key_marker { &[':', '/', '#', '_', '-'] } else { &[':', '/', '#'] };
    let mut prefixes = Vec::new();
    let mut other_count = 0;
    for text in texts {
        let uuid_start = text
            .len()
            .checked_sub(36)
            .filter(|&start| text.get(start..).is_some_and(|end| KeyValue::Text(end.to_owned()).is_uuid()));
        let prefix = &text[..uuid_start.unwrap_or(text.trim_end_matches(|c: char| c.is_ascii_digit()).len())];
        let is_prefixed =
            prefix.len() < text.len() && prefix.ends_with(delimiters) && prefix.contains(char::is_alphabetic);
        if is_prefixed && !prefixes.contains(&prefix) {
            prefixes.push(prefix);
        }
        other_count += usize::from(!is_prefixed);
        if prefixes.len() > MAX_PREFIXES || other_count * 10 > texts.len() {
            return Vec::new();
        }
    }
    prefixes.sort_unstable();
    prefixes
}
