//! The entries of `include`, `skip`, `drop` and `truncate`. Each must spell out its schema.

use serde::Deserialize;

use crate::config::Pattern;
use crate::config::foreign::draft::{Catalog, refusal};
use crate::error::Result;
use crate::schema::TableId;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    table: Option<String>,
    glob: Option<String>,
    regex: Option<String>,
    pub target_percent: Option<f64>,
}

/// An entry in our terms.
struct Parsed<'a> {
    pattern: Pattern,
    /// Which of the three keys it has.
    key: &'static str,
    text: &'a str,
    /// As written, so perhaps in quotes.
    schema: String,
}

impl Entry {
    pub fn is_name(&self) -> bool {
        self.table.is_some()
    }

    pub fn check(&self, place: &str) -> Result<()> {
        self.parse(place).map(drop)
    }

    pub fn tables(&self, catalog: &dyn Catalog, place: &str) -> Result<Vec<TableId>> {
        let Parsed { pattern, key, text, schema } = self.parse(place)?;
        let place = format!("{place}.{key}");
        let mut tables = catalog.tables(&pattern).map_err(|error| error.at(&place))?;
        tables.retain(|&table| {
            let namespace = &catalog.schema().tables[table].namespace;
            match schema.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                Some(exact) => *namespace == exact,
                None => self.is_name() || namespace.to_lowercase() == schema.to_lowercase(),
            }
        });
        if tables.is_empty() { Err(refusal(place, format!("`{text}` matches no table"))) } else { Ok(tables) }
    }

    fn parse(&self, place: &str) -> Result<Parsed<'_>> {
        let (key, text, pattern, schema) = match (&self.table, &self.glob, &self.regex) {
            (Some(text), None, None) => ("table", text, Pattern::Table(text.clone()), schema_of_name(text)),
            (None, Some(text), None) => {
                ("glob", text, Pattern::Glob(text.trim().replace('"', "")), schema_of_name(text))
            }
            (None, None, Some(text)) => ("regex", text, Pattern::Regex(anchored(text)), schema_of_regex(text)),
            _ => return Err(refusal(place, "this entry needs exactly one of `table`, `glob` and `regex`")),
        };
        let schema = schema.filter(|schema| !schema.is_empty()).ok_or_else(|| {
            let example = match key {
                "table" => "sales.orders",
                "glob" => "sales.order*",
                _ => r"sales\.order.*",
            };
            refusal(format!("{place}.{key}"), format!("`{text}` does not start with a literal schema"))
                .with_hint(format!("write the schema in full, as in `{example}`"))
        })?;
        Ok(Parsed { pattern, key, text, schema })
    }
}

/// What stands before the first dot outside quotes, if it has no wildcard.
fn schema_of_name(text: &str) -> Option<String> {
    let mut quoted = false;
    let (schema, _) = text.trim().split_once(|character| {
        quoted ^= character == '"';
        character == '.' && !quoted
    })?;
    matches!(Pattern::from_name(schema), Pattern::Table(_)).then(|| schema.to_owned())
}

/// What stands before the first dot, escaped or not, if none of it has a meaning in a regular expression.
fn schema_of_regex(text: &str) -> Option<String> {
    let (schema, _) = text.trim_start_matches("(?i)").trim_start_matches('^').split_once('.')?;
    let schema = schema.strip_suffix(['\\', '[']).unwrap_or(schema);
    (!schema.contains(|character| r"\+*?()|[]{}^$".contains(character))).then(|| schema.to_owned())
}

/// One with no anchor of its own must match the whole name, as a looser match could drop more than was meant.
fn anchored(regex: &str) -> String {
    let regex = regex.trim_start_matches("(?i)").replace('"', "");
    if regex.starts_with('^') { format!("(?i){regex}") } else { format!("(?i)^(?:{regex})$") }
}
