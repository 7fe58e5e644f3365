//! Neosync's `mappings`: which tables get rows, and each column's transformer.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value as Json;

use super::{SourceOptions, chosen};
use crate::config::foreign::draft::{Catalog, Draft, placed, qualified, refusal};
use crate::config::{IfExists, MaskRule, Pattern, Unmasked, With};
use crate::error::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    schema: Option<String>,
    table: String,
    column: String,
    transformer: Json,
}

/// Settings that only say what made-up values look like.
const STYLES: [&str; 7] =
    ["email_type", "invalid_email_action", "include_hyphens", "include_hyphen", "min", "max", "preserve_length"];

/// Stands for `generate_default` until the schema is known. Neosync asks for it on generated columns.
const DEFAULT: With = With::Auto;

/// What happens to a column that has no mapping. Neosync copies one only if it is told to.
#[derive(Clone, Copy, PartialEq)]
enum Unmapped {
    Masked,
    Refused,
    Copied,
}

/// One of a table's mappings.
struct Column<'a> {
    place: String,
    name: &'a str,
    with: With,
}

/// By the table's name: the place that first names it, and its mappings.
type Tables<'a> = BTreeMap<String, (String, Vec<Column<'a>>)>;

/// The draft already has its `if_exists`.
pub fn translate(mappings: &[Mapping], list: &str, source: &SourceOptions, draft: &mut Draft<'_>) -> Result<()> {
    if mappings.is_empty() {
        return Err(refusal(list, "the job has no `mappings`, so no table would get rows"));
    }
    let mut tables = Tables::new();
    for (place, mapping) in placed(list, mappings) {
        let with = mask(&mapping.transformer, &format!("{place}.transformer"), draft)?;
        let name = qualified(mapping.schema.as_deref(), &mapping.table);
        let (_, columns) = tables.entry(name).or_insert_with(|| (format!("{place}.table"), Vec::new()));
        columns.push(Column { place, name: &mapping.column, with });
    }
    let unmapped = match chosen(&source.new_column_addition_strategy) {
        Some(("halt_job", _)) => Unmapped::Refused,
        _ if source.halt_on_new_column_addition => Unmapped::Refused,
        Some(("passthrough", _)) => Unmapped::Copied,
        _ => Unmapped::Masked,
    };
    if unmapped == Unmapped::Refused {
        draft.config.unmasked = Unmasked::Refuse;
        draft.trace("unmasked", list);
    }
    let forgives_removal = matches!(chosen(&source.column_removal_strategy), Some(("continue_job", _)));
    let mut complete = BTreeSet::new();
    let has_defaults = tables.values().flat_map(|(_, columns)| columns).any(|column| column.with == DEFAULT);
    if let Some(catalog) = if has_defaults { draft.catalog() } else { draft.optional_catalog() } {
        complete = fit_to_schema(&mut tables, forgives_removal, unmapped, catalog, draft)?;
    }
    let mut wrapped = Vec::new();
    for (table, (place, columns)) in tables {
        let is_wrapped = unmapped == Unmapped::Masked && !complete.contains(&table);
        if is_wrapped {
            wrapped.push(table.clone());
            draft.mask(MaskRule::new(Some(table.clone()), "*".into(), With::Auto), &place, &[]);
        }
        // `keep` is needed only to hold off the rule for the other columns.
        for column in
            columns.iter().filter(|column| column.with != With::Keep || is_wrapped || unmapped == Unmapped::Refused)
        {
            let rule = MaskRule::new(Some(table.clone()), column.name.to_owned(), column.with);
            draft.mask(rule, &column.place, &[("table", "table"), ("column", "column"), ("with", "transformer")]);
        }
        draft.whole(Pattern::Table(table), &place);
    }
    if !wrapped.is_empty() {
        draft.note(format!("any column with no mapping is masked by its name or type, in: {}", wrapped.join(", ")));
    }
    // A name wins over a pattern, so this matches just the tables that have no mapping.
    let unmapped_tables = Pattern::Glob("*".into());
    if draft.config.if_exists == IfExists::Truncate {
        // Neosync truncates only the mapped tables. Under `empty`, the others would lose the destination's rows.
        draft.drop(unmapped_tables, list);
    } else {
        draft.empty(unmapped_tables, list);
    }
    Ok(())
}

/// Checks the mappings against the schema, and returns the tables in which every column has one.
///
/// In Neosync a key that is passed through still takes its parent's new values, so its `keep` is taken out.
fn fit_to_schema(
    tables: &mut Tables<'_>,
    forgives_removal: bool,
    unmapped: Unmapped,
    catalog: &dyn Catalog,
    draft: &mut Draft<'_>,
) -> Result<BTreeSet<String>> {
    let (schema, mut complete, mut found) = (catalog.schema(), BTreeSet::new(), Vec::new());
    for (name, (place, columns)) in tables.iter_mut() {
        let id = catalog.table(name).map_err(|error| error.at(&*place))?;
        let mut bare = schema.tables[id].stored_columns();
        for column in std::mem::take(columns) {
            match catalog.column(id, column.name) {
                Ok(index) if column.with == DEFAULT => {
                    if !schema.tables[id].columns[index].generated {
                        let message = "the transformer `generate_default` is supported only on generated columns";
                        return Err(refusal(format!("{}.transformer", column.place), message));
                    }
                }
                Ok(index) => {
                    bare.retain(|&other| other != index);
                    found.push((name.clone(), (id, index), column));
                }
                Err(_) if forgives_removal => draft.note(format!("{name} has no column `{}` any more", column.name)),
                Err(error) => return Err(error.at(format!("{}.column", column.place))),
            }
        }
        if bare.iter().all(|&index| schema.tables[id].columns[index].internal) {
            complete.insert(name.clone());
        }
    }
    let mut parent_of = Vec::new();
    for link in &schema.links {
        let pairs = link.plain_columns().zip(&schema.keys[link.key].columns);
        parent_of.extend(pairs.map(|(child, &parent)| ((link.child, child), (link.parent, parent))));
    }
    let mut masked: BTreeSet<_> =
        found.iter().filter(|(.., column)| column.with != With::Keep).map(|(_, at, _)| *at).collect();
    while let Some((child, _)) =
        parent_of.iter().find(|(child, parent)| masked.contains(parent) && !masked.contains(child))
    {
        masked.insert(*child);
    }
    // Only `unmasked: refuse` needs a rule for a key that no mask reaches.
    let follows =
        |at| masked.contains(&at) || (unmapped != Unmapped::Refused && parent_of.iter().any(|(child, _)| *child == at));
    for (name, _, column) in found.into_iter().filter(|(_, at, column)| column.with != With::Keep || !follows(*at)) {
        tables.entry(name).or_default().1.push(column);
    }
    Ok(complete)
}

/// A transformer is `{config: {NAME_config: SETTINGS}}`, or in older jobs `{source: NAME}` or just a name.
fn mask(transformer: &Json, place: &str, draft: &mut Draft<'_>) -> Result<With> {
    let older = ["source", "value"].iter().find_map(|key| transformer.get(key).and_then(chosen));
    let found = transformer.get("config").and_then(chosen).or(older).or_else(|| chosen(transformer));
    let (name, settings) = found.ok_or_else(|| refusal(place, "the mapping names no transformer"))?;
    let plain = name.to_lowercase().replace('_', "");
    let plain = plain.trim_start_matches("transformersource").trim_end_matches("config");
    let mut with = match plain.trim_start_matches("generate").trim_start_matches("transform") {
        "passthrough" => With::Keep,
        "default" => DEFAULT,
        "null" => With::Null,
        "email" | "realisticemail" => With::Email,
        "firstname" => With::FirstName,
        "lastname" => With::LastName,
        "fullname" => With::Name,
        "username" => With::Username,
        "phone" | "phonenumber" | "e164phone" | "e164number" | "e164phonenumber" | "stringphone"
        | "stringphonenumber" | "intphone" | "intphonenumber" | "int64phone" | "int64phonenumber" => With::Phone,
        "utctimestamp" | "unixtimestamp" => With::DateShift,
        "streetaddress" | "fulladdress" => With::Address,
        "city" => With::City,
        "zipcode" => With::Postcode,
        "businessname" => With::Company,
        "ipaddress" => With::Ip,
        "uuid" => With::Uuid,
        "sha256hash" => With::Hash,
        "characterscramble" | "string" | "randomstring" | "ssn" | "cardnumber" => With::Scramble,
        "scrambleidentity" => With::Renumber,
        _ => return Err(refusal(place, format!("the transformer `{name}` is not supported"))),
    };
    let is_set = |value: &Json| {
        !matches!(value, Json::Null | Json::Bool(false))
            && value != ""
            && value.as_array().is_none_or(|items| !items.is_empty())
    };
    for (key, _) in settings.as_object().into_iter().flatten().filter(|(_, value)| is_set(value)) {
        match STYLES.iter().find(|style| *style == key) {
            // A scrambled email could be at a real domain.
            Some(&"preserve_length") if with != With::Email => with = With::Scramble,
            Some(style) => draft.without_effect([(*style, Some(serde::de::IgnoredAny))]),
            None => return Err(refusal(place, format!("`{key}` of `{name}` is not supported"))),
        }
    }
    Ok(with)
}
