//! A JSON Schema for editors, made from the config's types.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{Schema, json_schema};
use serde_json::{Value, json};

use super::model::Config;

impl Config {
    /// A JSON Schema (draft 7) of the config.
    pub fn json_schema() -> Value {
        let generator = SchemaSettings::draft07().with_transform(loosen).into_generator();
        let mut schema = generator.into_root_schema_for::<Self>();
        schema.insert("title".into(), "Offcut config".into());
        schema.insert("patternProperties".into(), json!({r"^(\$schema$|x-|_|\.|//)": {}}));
        schema.to_value()
    }
}

/// Allows what `read.rs` does: one value for a list, a number for text, and `5%` or `5_000` for a number.
fn loosen(schema: &mut Schema) {
    transform_subschemas(&mut loosen, schema);
    schema.remove("format");
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    let mut types: Vec<Value> = match schema.get("type") {
        Some(Value::Array(types)) => types.clone(),
        other => other.cloned().into_iter().collect(),
    };
    let has = |name: &str| types.contains(&name.into());
    if has("array")
        && let Some(items) = schema.remove("items")
    {
        schema.remove("type");
        schema.insert("anyOf".into(), json!([json_schema!({"type": ["array", "null"], "items": items}), items]));
    } else if schema.get("const") == Some(&json!("null")) {
        schema.remove("type");
        schema.remove("const");
        schema.insert("enum".into(), json!(["null", null]));
    } else if has("string") && schema.get("const").or(schema.get("enum")).is_none() {
        types.extend(["number".into(), "boolean".into()]);
        schema.insert("type".into(), types.into());
    } else if has("number") || has("integer") {
        schema.insert("pattern".into(), if has("number") { r"^[0-9_.]+ ?%?$" } else { "^[0-9_]+$" }.into());
        types.push("string".into());
        schema.insert("type".into(), types.into());
    }
}
