//! `docs/openapi.yaml` says what the server does: every call that a test makes is checked against it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::site::{Reply, Site};

pub static API: LazyLock<Value> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("../../../docs/openapi.yaml")).unwrap());

/// Each as its method and its path.
pub fn operations() -> BTreeSet<(String, String)> {
    let methods = |(path, item): (&String, &Value)| -> Vec<_> {
        let keys = item.as_object().unwrap().keys().filter(|key| *key != "parameters");
        keys.map(|method| (method.to_uppercase(), path.clone())).collect()
    };
    API["paths"].as_object().unwrap().iter().flat_map(methods).collect()
}

fn resolved(value: &Value) -> &Value {
    value["$ref"].as_str().map_or(value, |path| API.pointer(&path[1..]).unwrap())
}

fn fits(schema: &Value, value: &Value) -> bool {
    let schema = resolved(schema);
    let is_of = |kind: &Value| match kind.as_str().unwrap() {
        "integer" => value.is_i64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => value.is_null(),
    };
    let is_open = schema["properties"].is_null() || schema["additionalProperties"] == true;
    let has =
        |(key, value): (&String, &Value)| schema["properties"].get(key).map_or(is_open, |schema| fits(schema, value));
    schema
        .get("type")
        .is_none_or(|kinds| kinds.as_array().map_or_else(|| is_of(kinds), |kinds| kinds.iter().any(is_of)))
        && schema["enum"].as_array().is_none_or(|choices| choices.contains(value))
        && schema["oneOf"].as_array().is_none_or(|forms| forms.iter().any(|form| fits(form, value)))
        && value.as_array().is_none_or(|items| items.iter().all(|item| fits(&schema["items"], item)))
        && value.as_object().is_none_or(|keys| keys.iter().all(has))
}

#[track_caller]
pub fn check(method: &str, path: &str, request: &Value, reply: &Reply) {
    let mut names = ["{id}", "{index}"].into_iter();
    let parts = path.split('?').next().unwrap().split('/');
    let template: Vec<_> = parts.map(|part| part.parse::<i64>().map_or(part, |_| names.next().unwrap())).collect();
    let operation = &API["paths"][template.join("/")][method.to_lowercase()];
    let status = if reply.status < 400 { reply.status.to_string() } else { "default".into() };
    let response = resolved(&operation["responses"][status]);
    let is_documented = |holder: &Value, body: &Value| fits(&holder["content"]["application/json"]["schema"], body);
    assert!(
        !response.is_null() && is_documented(response, &reply.json()),
        "{method} {path} gave {}: {}",
        reply.status,
        reply.json()
    );
    assert!(reply.status >= 400 || is_documented(&operation["requestBody"], request), "{method} {path} took {request}");
}

#[test]
fn every_route_is_documented() {
    let (route, method) =
        (Regex::new(r#""(/api/[^"]*)",\s*(.*)"#).unwrap(), Regex::new(r"(?:^|\.)(get|put|post|delete)\(").unwrap());
    let mut routed = BTreeSet::new();
    for line in route.captures_iter(include_str!("../../../src/web/routes.rs")) {
        routed.extend(method.captures_iter(&line[2]).map(|found| (found[1].to_uppercase(), line[1].to_owned())));
    }
    assert_eq!(routed, operations());
    assert_eq!(Site::start().get("/openapi.json").ok(), *API);
}
