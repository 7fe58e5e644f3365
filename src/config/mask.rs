//! The config's `masks`. `docs/masking.md` describes each.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::forms::is_default;

/// An entry of `masks`. With none of `table`, `glob` and `regex`, it applies to every table that has the column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MaskRule {
    /// A table's name, with or without its schema.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: Option<String>,
    /// A table's name with `*`, `?` or `[abc]`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub glob: Option<String>,
    /// A regular expression that is searched for in each table's full name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub regex: Option<String>,
    /// The columns: names, or globs such as `*_email`.
    #[serde(serialize_with = "one_or_list")]
    pub column: Vec<String>,
    /// What their values become.
    pub with: With,
    /// The parts of a JSON value to mask, such as `contact.email`. The rest is kept.
    #[serde(default, skip_serializing_if = "is_default", serialize_with = "one_or_list")]
    pub path: Vec<String>,
    /// SQL: a row that passes it keeps its real value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unless: Option<String>,
    /// For `constant`: the value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Option<String>,
    /// For `sql`: an expression on the source row.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sql: Option<String>,
    /// For `date_shift`: the most days that a date moves. The default is 90.
    #[serde(default, skip_serializing_if = "is_default")]
    pub days: Option<u32>,
    /// For `date_shift`: move every date by the same number of days, so that order and intervals hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_order: bool,
    /// For `noise`: the most that a number changes by. The default is 10.
    #[serde(default, skip_serializing_if = "is_default")]
    pub percent: Option<f64>,
}

impl super::Config {
    /// Whether any column may be masked.
    pub fn has_masks(&self) -> bool {
        self.auto_mask || !self.masks.is_empty()
    }
}

impl MaskRule {
    /// A mask on one column of one table, or of every table that has it.
    pub fn new(table: Option<String>, column: String, with: With) -> Self {
        Self {
            table,
            glob: None,
            regex: None,
            column: vec![column],
            with,
            path: Vec::new(),
            unless: None,
            value: None,
            sql: None,
            days: None,
            keep_order: false,
            percent: None,
        }
    }
}

fn one_or_list<S: serde::Serializer>(items: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    match items {
        [item] => item.serialize(serializer),
        _ => items.serialize(serializer),
    }
}

/// A mask.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum With {
    /// The real value.
    Keep,
    /// NULL.
    Null,
    /// The rule's `value`.
    Constant,
    /// A keyed hash.
    Hash,
    /// Other letters and digits, in the same places.
    Scramble,
    /// An address at a reserved domain.
    Email,
    /// A first and a last name.
    Name,
    /// A first name.
    FirstName,
    /// A last name.
    LastName,
    /// A login name.
    Username,
    /// A phone number that cannot be dialled.
    Phone,
    /// A house number and a street.
    Address,
    /// A made-up town.
    City,
    /// A postal code of the same shape.
    Postcode,
    /// A made-up company.
    Company,
    /// A private or reserved IP address.
    Ip,
    /// A version 4 UUID.
    Uuid,
    /// Words, to about the same length.
    Text,
    /// Another day nearby, at the same time of day.
    DateShift,
    /// A number nearby.
    Noise,
    /// Another integer of about the same size. No two integers get the same one.
    Renumber,
    /// The rule's `sql`.
    Sql,
    /// A mask chosen by the column's name, or else by its type.
    Auto,
}

impl fmt::Display for With {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What to do about a column that no mask names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unmasked {
    /// Copy it as it is.
    #[default]
    Allow,
    /// Stop before any row is read.
    Refuse,
}
