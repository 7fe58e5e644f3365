//! How patterns, rules, sizes and numbers are written, in a config and on the command line.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::model::{Pattern, Rule, Size};

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads `5`, `0.5` or `5%`.
pub fn parse_percent(text: &str) -> Result<f64, String> {
    let text = text.trim();
    let number = text.strip_suffix('%').unwrap_or(text).trim_end().replace('_', "").parse::<f64>();
    number.ok().filter(|number| number.is_finite()).ok_or_else(|| "expected a number, such as 5 or 0.5".into())
}

/// Reads `5000` or `5_000`.
pub fn parse_count(text: &str) -> Result<u64, String> {
    text.trim().replace('_', "").parse().map_err(|_| "expected a whole number, such as 5000 or 5_000".into())
}

impl Pattern {
    /// A glob if the text has `*`, `?` or `[` outside double quotes, and otherwise a table's name.
    pub fn from_name(text: &str) -> Self {
        let wild = text.split('"').step_by(2).any(|unquoted| unquoted.contains(['*', '?', '[']));
        if wild { Self::Glob(text.to_owned()) } else { Self::Table(text.to_owned()) }
    }
}

/// Declares a form that starts with the keys of a pattern. Serde's `flatten` would let unknown keys pass.
macro_rules! form_with_pattern {
    ($(#[$($meta:tt)*])* $visibility:vis struct $name:ident { $($fields:tt)* }) => {
        #[derive(Default, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        $(#[$($meta)*])*
        $visibility struct $name {
            /// A table's name, with or without its schema.
            #[serde(skip_serializing_if = "is_default")]
            table: Option<String>,
            /// A name with `*`, `?` or `[abc]`.
            #[serde(skip_serializing_if = "is_default")]
            glob: Option<String>,
            /// A regular expression that is searched for in each table's full name.
            #[serde(skip_serializing_if = "is_default")]
            regex: Option<String>,
            /// Every table that has this column.
            #[serde(skip_serializing_if = "is_default")]
            column: Option<String>,
            $($fields)*
        }
    };
}

form_with_pattern! {
    /// Some tables: exactly one of these keys.
    struct PatternForm {}
}

impl TryFrom<PatternForm> for Pattern {
    type Error = &'static str;

    fn try_from(form: PatternForm) -> Result<Self, Self::Error> {
        let PatternForm { table, glob, regex, column } = form;
        let given = [table.map(Self::Table), glob.map(Self::Glob), regex.map(Self::Regex), column.map(Self::Column)];
        let mut given = given.into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(pattern), None) => Ok(pattern),
            (None, _) => Err("this entry needs one of `table`, `glob`, `regex` or `column`"),
            _ => Err("this entry takes only one of `table`, `glob`, `regex` and `column`"),
        }
    }
}

impl From<Pattern> for PatternForm {
    fn from(pattern: Pattern) -> Self {
        match pattern {
            Pattern::Table(text) => Self { table: Some(text), ..Self::default() },
            Pattern::Glob(text) => Self { glob: Some(text), ..Self::default() },
            Pattern::Regex(text) => Self { regex: Some(text), ..Self::default() },
            Pattern::Column(text) => Self { column: Some(text), ..Self::default() },
        }
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Table(text) | Self::Glob(text) if Self::from_name(text) == *self => text.serialize(serializer),
            _ => PatternForm::from(self.clone()).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrMap;

        impl<'de> de::Visitor<'de> for NameOrMap {
            type Value = Pattern;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a table's name or a glob (in quotes if it looks like a number), or `{regex: ...}`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Pattern, E> {
                Ok(Pattern::from_name(text))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Pattern, A::Error> {
                PatternForm::deserialize(MapAccessDeserializer::new(map))?.try_into().map_err(de::Error::custom)
            }
        }

        deserializer.deserialize_any(NameOrMap)
    }
}

impl JsonSchema for Pattern {
    fn schema_name() -> Cow<'static, str> {
        "Pattern".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let name = json_schema!({"type": "string", "description": "A table's name, or a glob."});
        json_schema!({"anyOf": [name, PatternForm::json_schema(generator)]})
    }
}

form_with_pattern! {
    /// Some rows of some tables, which are named by exactly one of `table`, `glob`, `regex` and `column`.
    #[schemars(inline)]
    pub struct RuleForm {
        /// SQL that a row must pass. A leading `WHERE`, a closing semicolon and comments are fine.
        #[serde(rename = "where", skip_serializing_if = "is_default", deserialize_with = "required")]
        #[schemars(with = "String")]
        condition: Option<String>,
        /// About this share of the rows, from 0 to 100.
        #[serde(skip_serializing_if = "is_default", deserialize_with = "required")]
        #[schemars(with = "f64")]
        percent: Option<f64>,
        /// With `percent`: exactly that share, rounded up.
        #[serde(skip_serializing_if = "is_default")]
        exact: bool,
        /// This many rows, in place of `percent`.
        #[serde(skip_serializing_if = "is_default", deserialize_with = "required")]
        #[schemars(with = "u64")]
        rows: Option<u64>,
        /// With `rows`: an ORDER BY list that says which come first.
        #[serde(skip_serializing_if = "is_default")]
        order_by: Option<String>,
        /// With a target's `rows`: take that many for each value of this column.
        #[serde(skip_serializing_if = "is_default")]
        per: Option<String>,
        /// For a target: `false` keeps the picks and what they need, and gathers nothing from them.
        #[serde(skip_serializing_if = "is_default")]
        gather: Option<bool>,
    }
}

/// For a key that may be left out, but not left blank: a blank `where:` would let every row through.
pub fn required<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl TryFrom<RuleForm> for Rule {
    type Error = &'static str;

    fn try_from(form: RuleForm) -> Result<Self, Self::Error> {
        let RuleForm { table, glob, regex, column, condition, percent, exact, rows, order_by, per, gather } = form;
        let tables = PatternForm { table, glob, regex, column }.try_into()?;
        Ok(Self { tables, condition, percent, exact, rows, order_by, per, gather: gather.unwrap_or(true) })
    }
}

impl From<Rule> for RuleForm {
    fn from(rule: Rule) -> Self {
        let Rule { tables, condition, percent, exact, rows, order_by, per, gather } = rule;
        let PatternForm { table, glob, regex, column } = tables.into();
        Self {
            table,
            glob,
            regex,
            column,
            condition,
            percent,
            exact,
            rows,
            order_by,
            per,
            gather: (!gather).then_some(false),
        }
    }
}

/// Largest first.
const UNITS: [(&str, u64); 9] = [
    ("TiB", 1 << 40),
    ("TB", 1_000_000_000_000),
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("KiB", 1 << 10),
    ("kB", 1_000),
    ("B", 1),
];

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
        let unit = &text[number.len()..];
        let is_unit =
            |name: &str| [name, name.trim_end_matches('B')].iter().any(|name| name.eq_ignore_ascii_case(unit));
        let factor = UNITS.iter().find(|(name, _)| !unit.is_empty() && is_unit(name));
        match (parse_percent(number), factor) {
            (Ok(percent), _) if unit == "%" && percent > 0.0 && percent <= 100.0 => Ok(Self::Percent(percent)),
            (Ok(_), _) if unit == "%" => Err("a share is above 0% and at most 100%".into()),
            (Ok(count), Some(&(_, factor))) if count >= 0.0 => Ok(Self::Bytes((count * factor as f64).round() as u64)),
            _ => Err("expected a share such as 10%, or a size such as 500MB or 2GiB".into()),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Bytes(bytes) => {
                let (name, factor) = UNITS.into_iter().find(|(_, factor)| bytes % factor == 0).unwrap_or(("B", 1));
                write!(f, "{}{name}", bytes / factor)
            }
        }
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "examples": ["10%", "500MB"]})
    }
}
