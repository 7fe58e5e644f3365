//! YAML and JSON to and from text. No other module knows the YAML library.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

use super::node::{Entry, Node, Scalar, Span, Value, word};
use super::read::Fault;
use crate::error::{Error, Result};

/// The longest config that is read.
pub const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 32;
/// Keys, values, lists and maps, each counted again wherever an alias repeats it.
const MAX_NODES: usize = 1_000_000;
/// Their text, counted in the same way.
const MAX_EXPANDED_BYTES: usize = 64 << 20;

/// Parses one document. The text has no byte order mark.
pub fn parse(text: &str) -> Result<Node, Fault> {
    if text.len() > MAX_BYTES {
        return Err(Error::usage(format!("the config is larger than the limit of {} MiB", MAX_BYTES >> 20)).into());
    }
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        emit_comments: false,
        reject_unsupported_tags: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_aliases: MAX_NODES,
            max_anchors: MAX_NODES,
            max_merge_keys: MAX_NODES,
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            // One anchor that hundreds of tables share is how TDK files are written.
            enforce_alias_anchor_ratio: false,
        },
    };
    let parsed = serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| Node::deserialize(yaml));
    let mut root = parsed.map_err(|error| explain(&error, text))?;
    restore_spelling(&mut root, text);
    Ok(root)
}

/// Block-style YAML.
pub fn write(value: &serde_json::Value) -> Result<String> {
    let options = serde_saphyr::ser_options! { compact_list_indent: false, prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(value, options).map_err(|error| Error::failed(error.to_string()))
}

/// Flow-style YAML, on one line.
pub fn write_inline(value: &serde_json::Value) -> Result<String> {
    let text =
        serde_saphyr::to_string(&serde_saphyr::FlowMap(value)).map_err(|error| Error::failed(error.to_string()))?;
    Ok(text.trim_end().to_owned())
}

fn span_of(location: serde_saphyr::Location) -> Span {
    let span = location.span();
    let start = span.byte_offset().unwrap_or(0) as usize;
    start..start + span.byte_len().unwrap_or(0) as usize
}

fn restore_spelling(node: &mut Node, source: &str) {
    match &mut node.value {
        Value::Null | Value::Scalar { kind: Scalar::Text, .. } => {}
        Value::Scalar { text, .. } => *text = source.get(node.span.clone()).unwrap_or_default().to_owned(),
        Value::List(items) => items.iter_mut().for_each(|item| restore_spelling(item, source)),
        Value::Map(entries) => entries.iter_mut().for_each(|entry| restore_spelling(&mut entry.node, source)),
    }
}

/// Puts the library's error in the user's terms.
fn explain(error: &serde_saphyr::Error, text: &str) -> Fault {
    use serde_saphyr::Error as Yaml;
    let offset = error.location().map(|location| {
        let characters = location.span().offset() as usize;
        text.char_indices().nth(characters).map_or(text.trim_end().len(), |(offset, _)| offset)
    });
    let line = offset.map_or("", |offset| {
        let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        text[start..].lines().next().unwrap_or_default()
    });
    let too_deep = || Error::usage(format!("the config is nested deeper than the limit of {MAX_DEPTH} levels"));
    let too_many = || {
        let size = MAX_EXPANDED_BYTES >> 20;
        Error::usage(format!(
            "with its aliases expanded, the config is past the limit of {MAX_NODES} values or {size} MiB"
        ))
    };
    let error = match (error.original_error(), error.budget_breach()) {
        (_, Some(BudgetBreach::Depth { .. })) => too_deep(),
        (_, Some(_)) | (Yaml::AliasReplayLimitExceeded { .. }, _) => too_many(),
        (Yaml::DuplicateMappingKey { key, .. }, _) => {
            Error::usage(format!("duplicate key `{}`", word(key.as_deref().unwrap_or_default())))
                .with_hint("join the two, or start a new list item with `- `")
        }
        (Yaml::MultipleDocuments { .. }, _) => {
            Error::usage("the config holds more than one document").with_hint("remove the `---` between them")
        }
        (Yaml::UnknownAnchor { .. }, _) => Error::usage("an alias names no anchor")
            .with_hint("a value that starts with `*`, such as a glob, needs quotes"),
        (Yaml::UnsupportedTag { .. }, _) => {
            Error::usage("YAML tags are not supported").with_hint("a value that starts with `!` needs quotes")
        }
        // The scanner looks ahead through brackets, and so meets its own limit before the depth is counted.
        (other, _) if other.to_string().contains("recursion limit") => too_deep(),
        (other, _) => syntax_error(&UserMessageFormatter.format_message(other), line, text),
    };
    Fault { error, span: offset.map(|offset| offset..offset) }
}

fn syntax_error(said: &str, line: &str, text: &str) -> Error {
    let indentation = &line[..line.len() - line.trim_start().len()];
    let json = text.trim_start().starts_with(['{', '[']);
    let has_comments =
        text.lines().any(|line| line.trim_start().starts_with("//") || line.trim_start().starts_with("/*"));
    if has_comments && (json || text.trim_start().starts_with('/')) {
        Error::usage(format!("this is not valid JSON: {said}"))
            .with_hint("JSON and YAML have no `//` comments; `#` starts one here")
    } else if json {
        Error::usage(format!("this is not valid JSON: {said}"))
            .with_hint("look for a missing comma, quote or bracket, here or on the line above")
    } else if indentation.contains('\t') {
        Error::usage("this line is indented with a tab").with_hint("YAML is indented with spaces")
    } else {
        Error::usage(format!("this is not valid YAML: {said}")).with_hint(
            "check the indentation of this line and the one above, and quote any value that holds `: ` or starts with a symbol",
        )
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<Value>::deserialize(deserializer)?;
        Ok(Self { span: span_of(spanned.defined), value: spanned.value })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

/// Its text is filled in by [`restore_spelling`].
fn typed<E>(kind: Scalar) -> Result<Value, E> {
    Ok(Value::Scalar { text: String::new(), kind })
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Value, E> {
        typed(Scalar::Bool(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        typed(Scalar::Unsigned(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Value, E> {
        typed(u64::try_from(value).map_or(Scalar::Signed(value), Scalar::Unsigned))
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Value, E> {
        typed(Scalar::Float(value as f64))
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Value, E> {
        typed(Scalar::Float(value as f64))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        typed(Scalar::Float(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Scalar { text: text.to_owned(), kind: Scalar::Text })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, node)) = map.next_entry::<Spanned<String>, Node>()? {
            entries.push(Entry { key: key.value, key_span: span_of(key.defined), node });
        }
        Ok(Value::Map(entries))
    }
}
