//! TDK's `mode: MASKING` and its transformers.
//!
//! The most exact mask wins, so a table's mode overrides the default, and a transformation overrides both.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;

use super::{File, Mode};
use crate::config::foreign::draft::{Draft, Unused, placed, refusal};
use crate::config::{MaskRule, With};
use crate::error::Result;

/// Settings that only say what made-up values look like.
const STYLES: [&str; 1] = ["locale"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transformation {
    columns: Vec<String>,
    pub mode: Option<Mode>,
    /// Which keys it may have depends on its `type`.
    #[serde(default)]
    params: BTreeMap<String, Json>,
    /// The casts that TDK needs to read and write a type.
    mapping: Unused,
}

pub fn translate(file: &File, draft: &mut Draft<'_>) -> Result<()> {
    let masks_by_default = file.default_config.mode == Some(Mode::Masking);
    if masks_by_default {
        draft.mask(MaskRule::new(None, "*".into(), With::Auto), "default_config.mode", &[]);
    }
    for (place, table) in placed("tables", &file.tables) {
        let name = || Some(table.table_name_with_schema.clone());
        let is_masked = table.mode.map_or(masks_by_default, |mode| mode == Mode::Masking);
        if is_masked != masks_by_default {
            let rule = MaskRule::new(name(), "*".into(), if is_masked { With::Auto } else { With::Keep });
            draft.mask(rule, &place, &[("table", "table_name_with_schema")]);
        }
        for (its_place, transformation) in placed(&format!("{place}.transformations"), &table.transformations) {
            draft.without_effect([("mapping", transformation.mapping)]);
            draft.without_effect(STYLES.map(|key| (key, transformation.params.get(key).map(|_| IgnoredAny))));
            for (index, column) in transformation.columns.iter().enumerate() {
                let Some((with, value)) = transformation.mask(index, &its_place)? else { continue };
                draft.trace(
                    format!("masks[{}].table", draft.config.masks.len()),
                    format!("{place}.table_name_with_schema"),
                );
                let rule = MaskRule { value, ..MaskRule::new(name(), column.clone(), with) };
                draft.mask(rule, &its_place, &[("column", &format!("columns[{index}]"))]);
            }
        }
    }
    Ok(())
}

impl Transformation {
    /// The mask for one of its columns, and the value of a constant.
    fn mask(&self, column: usize, place: &str) -> Result<Option<(With, Option<String>)>> {
        if self.params.is_empty() {
            return Ok(self.mode.map(|mode| (if mode == Mode::Keep { With::Keep } else { With::Auto }, None)));
        }
        let place = |key: &str| format!("{place}.params.{key}");
        let kind = self
            .params
            .get("type")
            .and_then(Json::as_str)
            .ok_or_else(|| refusal(place("type"), "`type` is missing"))?;
        let (with, setting) = match kind.trim().to_lowercase().as_str() {
            "passthrough" => (With::Keep, None),
            "null_generator" => (With::Null, None),
            "uuid_generator" => (With::Uuid, None),
            "format_preserving_hashing" => (With::Scramble, None),
            "unique_hashing" => (With::Renumber, None),
            "noising" => (With::Noise, None),
            "constant" | "constant_numeric" | "constant_string" | "constant_date" | "constant_boolean" => {
                (With::Constant, Some("value"))
            }
            "person_generator" | "address_generator" => {
                (self.templated(column, &place("column_templates"))?, Some("column_templates"))
            }
            _ => {
                return Err(refusal(place("type"), format!("the transformer `{kind}` is not supported"))
                    .with_hint("`mode: MASKING` in place of `params` chooses a mask by the column's name and type"));
            }
        };
        if let Some(key) = self
            .params
            .keys()
            .find(|key| *key != "type" && !STYLES.contains(&key.as_str()) && Some(key.as_str()) != setting)
        {
            return Err(refusal(place(key), format!("`{key}` of `{kind}` is not supported")));
        }
        let value =
            self.params.get("value").map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        Ok(Some((with, value)))
    }

    /// What the column's entry of `column_templates` asks for.
    fn templated(&self, column: usize, place: &str) -> Result<With> {
        let Some(templates) = self.params.get("column_templates") else { return Ok(With::Auto) };
        let template = templates.get(column).and_then(Json::as_str);
        let template = template.ok_or_else(|| refusal(place, "`column_templates` needs an entry for each column"))?;
        Ok(match template.trim() {
            "${email}" => With::Email,
            "${first_name}" => With::FirstName,
            "${last_name}" => With::LastName,
            "${full_name}" | "${first_name} ${last_name}" => With::Name,
            "${username}" => With::Username,
            "${company}" => With::Company,
            "${phone_national}" | "${phone_international}" => With::Phone,
            "${street_address}" | "${full_address}" => With::Address,
            "${city}" => With::City,
            "${zip_code}" => With::Postcode,
            "${ssn}" => With::Scramble,
            other => {
                return Err(refusal(format!("{place}[{column}]"), format!("the template `{other}` is not supported")));
            }
        })
    }
}
