//! How MySQL spells reads.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use super::text::{hex, literal, qualified, quote};
use super::types::{Class, charset, labels, may_be_raw, raw};
use crate::db::query::{Dialect, Wanted, WantedPart};
use crate::rows::{Encoding, Part};
use crate::schema::{Column, Kind, Table, TableId};

pub struct Spelling<'a> {
    pub tables: &'a [Table],
    /// By table: the name of each of [`Table::indexes`].
    pub index_names: &'a [Vec<String>],
    /// Whether the session's time zone is UTC.
    pub utc: bool,
    /// Whether rows pass through a temporary table, where the login's `sql_mode` may turn an invalid date into zero.
    pub buffered: bool,
    /// Whether a row matches if it has the first part of a key.
    pub only_first_parts: bool,
}

impl Spelling<'_> {
    /// A value in the form that [`codec`](super::codec) describes.
    fn exact(&self, value: &str, column: &Column) -> String {
        match Class::of(column) {
            Class::Int | Class::Decimal if column.type_name.ends_with("zerofill") => format!("({value} + 0)"),
            Class::Bit => format!("CAST({value} AS UNSIGNED)"),
            // A FLOAT is printed with six digits, and so is rounded.
            Class::Float if column.type_name != "double" => format!("({value} * 1e0)"),
            Class::Enum => format!("IF({value} + 0 = 0, X'FF', {})", in_utf8(value)),
            Class::Text if may_be_raw(column) => format!(
                "IF(CAST(CONVERT(CONVERT({value} USING utf8mb4) USING {}) AS BINARY) = CAST({value} AS BINARY), {}, \
                 CONCAT(X'FF', CAST({value} AS BINARY)))",
                charset(column),
                in_utf8(value)
            ),
            // Local time is ambiguous in the hour that a zone repeats. UNIX_TIMESTAMP reads the stored number.
            Class::Timestamp if !self.utc => format!(
                "IF({value} IS NULL AND CONCAT({value}) IS NULL, NULL, IF(UNIX_TIMESTAMP({value}) > 0, \
                 CONCAT(TIMESTAMP'1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({value}) SECOND), CONCAT({value})))"
            ),
            Class::Date | Class::Timestamp if self.buffered => format!("CONCAT({value})"),
            _ => value.to_owned(),
        }
    }

    /// A hash of a row's stored bytes.
    pub fn fingerprint<'c>(&self, columns: impl Iterator<Item = &'c Column>) -> String {
        let values = columns.filter(|column| !column.generated).map(|column| {
            let bytes = format!("CAST({} AS BINARY)", self.exact(&quote(&column.name), column));
            match column.kind {
                // CONCAT gives NULL past max_allowed_packet.
                Kind::Text { .. } | Kind::Bytes { .. } | Kind::Json => format!("IFNULL(SHA2({bytes}, 256), '-')"),
                _ => format!("IFNULL(HEX({bytes}), '-')"),
            }
        });
        format!("UNHEX(LEFT(SHA2(CONCAT_WS(',', {}), 256), 32))", values.collect::<Vec<_>>().join(", "))
    }

    /// The parts of a key, which for an address are the columns of the table's identity.
    fn sides(&self, wanted: &Wanted<'_>) -> Vec<Side> {
        let table = &self.tables[wanted.table];
        let own = table.identity().filter(|_| wanted.parts.is_empty()).unwrap_or_default().iter().map(|&column| {
            let column = &table.columns[column];
            WantedPart { value: quote(&column.name), column, parent: column }
        });
        let own: Vec<WantedPart<'_>> = own.collect();
        let width = own.len() + wanted.parts.len();
        let side = |(index, part): (usize, &WantedPart<'_>)| {
            self.side(part, wanted.keys.iter().filter_map(|key| key.parts(width).nth(index)))
        };
        own.iter().chain(&wanted.parts).enumerate().map(side).collect()
    }

    fn side<'k>(&self, part: &WantedPart<'_>, keys: impl Iterator<Item = Part<'k>>) -> Side {
        let (child, parent) = (Class::of(part.column), Class::of(part.parent));
        let value = if child.is_list() && parent.is_list() {
            part.value.clone()
        } else {
            self.comparable(&part.value, part.column, part.parent)
        };
        let members = if parent.is_list() && !child.is_list() { labels(&part.parent.type_name) } else { Vec::new() };
        let spell = |key| key_literal(key, part.parent, &members);
        if !matches!(parent, Class::Date | Class::Timestamp) {
            return Side { value, literals: keys.map(spell).collect(), bounds: None };
        }
        let literals: Vec<String> = keys.map(spell).collect();
        let regular =
            literals.iter().all(|text| text.get(1..11).is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok()));
        if parent == Class::Timestamp && !self.utc && child == Class::Timestamp {
            // An index can find the days around the instants, in any zone.
            let bounds = (literals.iter().min().zip(literals.iter().max()).filter(|_| regular))
                .map(|(first, last)| format!("{value} BETWEEN {first} - INTERVAL 1 DAY AND {last} + INTERVAL 1 DAY"));
            let instant = self.exact(&value, part.column);
            let same = part.column.type_name == part.parent.type_name;
            return Side {
                value: if same { instant } else { format!("CAST({instant} AS DATETIME(6))") },
                literals,
                bounds,
            };
        }
        let value = match parent {
            Class::Timestamp if !self.utc => format!("CONVERT_TZ({value}, @@time_zone, '+00:00')"),
            // The login's sql_mode may refuse a zero or invalid date as a date, but not as text.
            _ if !regular && part.column.type_name == part.parent.type_name => format!("CONCAT({value})"),
            _ => value,
        };
        Side { value, literals, bounds: None }
    }
}

/// One column of a comparison with a list of keys.
struct Side {
    value: String,
    literals: Vec<String>,
    /// A looser condition that an index can use, if `value` hides the column.
    bounds: Option<String>,
}

impl Side {
    fn in_list(&self) -> String {
        let distinct: Vec<&str> = self.literals.chunk_by(|a, b| a == b).map(|run| &*run[0]).collect();
        format!("{} IN ({})", self.value, distinct.join(","))
    }
}

fn in_utf8(value: &str) -> String {
    format!("CAST(CONVERT({value} USING utf8mb4) AS BINARY)")
}

/// A part of a key as SQL. With `members`, the number of an enum or a set becomes its text.
fn key_literal(key: Part<'_>, column: &Column, members: &[String]) -> String {
    let class = Class::of(column);
    match key {
        Part::Null => "NULL".into(),
        Part::Int(number) if !members.is_empty() => {
            let holds = |at: usize| if class == Class::Enum { number == at as i64 + 1 } else { number >> at & 1 == 1 };
            let held = members.iter().enumerate().filter(|(at, _)| holds(*at)).map(|(_, label)| label.as_str());
            literal(held.collect::<Vec<_>>().join(","))
        }
        Part::Int(int) => int.to_string(),
        Part::Real(real) => format!("{real:e}"),
        Part::Text(bytes) | Part::Bytes(bytes) => match raw(class, bytes) {
            Some(raw) => format!("_{} {}", charset(column), hex(raw)),
            None if class == Class::Bytes => hex(bytes),
            None if class == Class::Json => format!("CAST({} AS JSON)", literal(bytes)),
            None if (class.is_number() || class.is_list())
                && bytes.iter().all(|byte| b"0123456789.-".contains(byte)) =>
            {
                String::from_utf8_lossy(bytes).into_owned()
            }
            None => literal(bytes),
        },
    }
}

fn tuples(sides: &[Side], keys: Range<usize>) -> String {
    let values: Vec<&str> = sides.iter().map(|side| side.value.as_str()).collect();
    let row = |key: usize| sides.iter().map(|side| side.literals[key].as_str()).collect::<Vec<_>>().join(",");
    format!("({}) IN (({}))", values.join(", "), keys.map(row).collect::<Vec<_>>().join("),("))
}

/// Many orders have the same few lines. Such keys are looked up by their first part, and the rest is only tested.
fn by_first_part(sides: &[Side]) -> Option<String> {
    const MOST_GROUPS: usize = 32;
    let (first, rest) = sides.split_first()?;
    let (mut groups, mut start) = (BTreeMap::<String, Vec<&str>>::new(), 0);
    for run in first.literals.chunk_by(|a, b| a == b) {
        groups.entry(tuples(rest, start..start + run.len())).or_default().push(&run[0]);
        start += run.len();
        if groups.len() > MOST_GROUPS {
            return None;
        }
    }
    // Few first parts, such as tenants, may each have a great many other rows, which only the index can pass over.
    let firsts: usize = groups.values().map(Vec::len).sum();
    let is_hidden = firsts >= 100 && firsts * 3 <= start * 2;
    let term = |(rest, firsts): (&String, &Vec<&str>)| {
        let rest = if is_hidden { format!("IF({rest}, 1, 0)") } else { rest.clone() };
        format!("{} IN ({}) AND {rest}", first.value, firsts.join(","))
    };
    Some(format!("({})", groups.iter().map(term).collect::<Vec<_>>().join(" OR ")))
}

/// A condition on ascending integers. A run of them is one range, which an index reads without a search for each.
fn int_ranges(value: &str, ints: &[i64]) -> String {
    const LEAST_RUN: usize = 8;
    // Each row that is found is tested against the ranges one after another.
    const MOST_RANGES: usize = 64;
    let runs = || ints.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    let mut lengths: Vec<usize> = runs().map(<[i64]>::len).filter(|&length| length >= LEAST_RUN).collect();
    lengths.sort_unstable_by(|a, b| b.cmp(a));
    let least = lengths.get(MOST_RANGES).map_or(LEAST_RUN, |too_short| too_short + 1);
    let (mut ranges, mut singles) = (Vec::new(), String::new());
    for run in runs() {
        match run {
            [first, .., last] if run.len() >= least => ranges.push(format!("{value} BETWEEN {first} AND {last}")),
            _ => run.iter().for_each(|int| _ = write!(singles, ",{int}")),
        }
    }
    let list = singles.get(1..).map(|list| format!("{value} IN ({list})"));
    list.into_iter().chain(ranges).collect::<Vec<_>>().join(" OR ")
}

/// Whether ranges and bitmaps can stand for a list of keys. Not with a YEAR, to which the bound 1 means 2001.
pub fn are_integers(child: &Column, parent: &Column) -> bool {
    [child, parent].iter().all(|column| Class::of(column) == Class::Int && column.kind != Kind::Other)
}

/// The bytes of a bitmap for integers that lie so far apart, unless a list of them would be much shorter.
pub fn bitmap_length(span: u64, keys: usize) -> Option<usize> {
    (keys > 1_000 && span / 64 <= keys as u64).then(|| (span as usize / 8 + 2).next_power_of_two())
}

/// For a pass over the table: a test of one bit, which costs less than a search of a list. An integer's place is its
/// low bits, as a subtraction could overflow an unsigned one.
fn in_bitmap(value: &str, ints: &[i64]) -> Option<String> {
    let (low, high) = ints.first().zip(ints.last())?;
    let mut bitmap = vec![0; bitmap_length(high.abs_diff(*low), ints.len())?];
    let mask = bitmap.len() - 1;
    ints.iter().for_each(|&int| bitmap[(int >> 3) as usize & mask] |= 1 << (int & 7));
    let byte = format!("ASCII(SUBSTRING({}, (({value} >> 3) & {mask}) + 1, 1))", hex(&bitmap));
    Some(format!("{value} BETWEEN {low} AND {high} AND ({byte} >> ({value} & 7)) & 1"))
}

impl Dialect for Spelling<'_> {
    fn quote(&self, name: &str) -> String {
        quote(name)
    }

    fn relation(&self, table: TableId) -> String {
        qualified(&self.tables[table].namespace, &self.tables[table].bare_name)
    }

    fn address(&self, table: TableId) -> Vec<String> {
        let table = &self.tables[table];
        let Some(identity) = table.identity() else {
            // Exact duplicates pass or fail any condition together, so they are numbered alike in every read.
            let hash = self.fingerprint(table.columns.iter());
            return vec![hash.clone(), format!("ROW_NUMBER() OVER (PARTITION BY {hash})")];
        };
        let columns = identity.iter().map(|&column| &table.columns[column]);
        columns.map(|column| self.key_part(&quote(&column.name), column)).collect()
    }

    fn key_part(&self, value: &str, column: &Column) -> String {
        // A foreign key compares enums and sets by their numbers.
        if Class::of(column).is_list() { format!("CAST({value} AS UNSIGNED)") } else { self.exact(value, column) }
    }

    fn rank_part(&self, value: &str, column: &Column) -> String {
        self.exact(value, column)
    }

    fn cargo(&self, value: &str, column: &Column, _: Encoding) -> String {
        self.exact(value, column)
    }

    fn bytes_decide(&self, child: &Column, parent: &Column) -> bool {
        let scale = |column: &Column| match column.kind {
            Kind::Decimal { digits } => digits.map(|(_, scale)| scale),
            _ => None,
        };
        match (Class::of(child), Class::of(parent)) {
            (Class::Int | Class::Bit, Class::Int | Class::Bit) => true,
            (child, parent) if child != parent => false,
            (Class::Float | Class::Bytes | Class::Enum | Class::Set, _) => true,
            (Class::Decimal, _) => scale(child).is_some() && scale(child) == scale(parent),
            (Class::Text, _) => !parent.loose_equality,
            (Class::Json, _) => false,
            _ => child.type_name == parent.type_name,
        }
    }

    fn comparable(&self, value: &str, child: &Column, parent: &Column) -> String {
        let (from, to) = (Class::of(child), Class::of(parent));
        let value = match from {
            Class::Json if to != Class::Json => format!("JSON_UNQUOTE({value})"),
            Class::Float | Class::Bit if to == Class::Text => self.exact(value, child),
            _ => value.to_owned(),
        };
        match (&parent.collation, to) {
            _ if from.is_list() && to.is_list() => format!("CAST({value} AS UNSIGNED)"),
            (Some(collation), _) if child.collation != parent.collation => {
                format!("(CONVERT({value} USING {}) COLLATE {collation})", charset(parent))
            }
            // Text and a number would be compared as doubles, which cannot tell large keys apart.
            (_, Class::Int | Class::Bit | Class::Decimal) if !from.is_number() => {
                format!("CAST(CONCAT({value}) AS DECIMAL(65, 30))")
            }
            (_, Class::Bytes) if from != Class::Bytes => format!("CAST({value} AS BINARY)"),
            _ => value,
        }
    }

    fn is_null(&self, value: &str) -> String {
        // IS NULL also holds for the zero date in a NOT NULL column.
        format!("{value} <=> NULL")
    }

    fn least(&self, value: &str, column: &Column) -> String {
        let part = self.key_part(value, column);
        match Class::of(column) {
            // A collation finds the spellings equal, and so has no least one.
            Class::Text if may_be_raw(column) => format!("MIN({part})"),
            _ => format!("MIN({})", in_utf8(&part)),
        }
    }

    fn sum_of_counts(&self, counts: &str) -> Option<String> {
        Some(format!("CAST(COALESCE(SUM({counts}), 0) AS SIGNED)"))
    }

    fn matches(&self, wanted: &Wanted<'_>) -> String {
        if let ([part], Some(ints)) = (&wanted.parts[..], wanted.keys.as_ints())
            && are_integers(part.column, part.parent)
        {
            if self.index_for(wanted).is_some() {
                return int_ranges(&part.value, ints);
            } else if let Some(test) = in_bitmap(&part.value, ints) {
                return test;
            }
        }
        let sides = self.sides(wanted);
        let bounds = sides.iter().filter_map(|side| side.bounds.clone());
        let list = match &sides[..] {
            [only] => only.in_list(),
            [first, ..] if self.only_first_parts => first.in_list(),
            [first, ..] if wanted.first_part_will_do => {
                format!("{} AND IF({}, 1, 0)", first.in_list(), tuples(&sides, 0..wanted.keys.len()))
            }
            _ => by_first_part(&sides).unwrap_or_else(|| tuples(&sides, 0..wanted.keys.len())),
        };
        bounds.chain([list]).collect::<Vec<_>>().join(" AND ")
    }

    fn index_hint(&self, wanted: &Wanted<'_>) -> String {
        // Left to itself, the optimizer scans the table for each long list.
        self.index_for(wanted).map(|name| format!(" FORCE INDEX ({})", quote(name))).unwrap_or_default()
    }
}

impl Spelling<'_> {
    /// The index that has the most of the wanted columns at its start, unless the table is to be scanned.
    fn index_for(&self, wanted: &Wanted<'_>) -> Option<&str> {
        let table = &self.tables[wanted.table];
        let is_wanted = |column: &&usize| match &wanted.parts[..] {
            [] => table.identity().is_some_and(|identity| identity.contains(column)),
            parts => parts.iter().any(|part| part.value == quote(&table.columns[**column].name)),
        };
        let depths = table.indexes.iter().map(|index| index.iter().take_while(is_wanted).count());
        let best = depths.zip(&self.index_names[wanted.table]).rev().max_by_key(|(depth, _)| *depth);
        best.filter(|(depth, _)| *depth > 0 && !wanted.scan).map(|(_, name)| name.as_str())
    }
}
