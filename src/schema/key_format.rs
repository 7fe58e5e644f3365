//! Keys that are embedded in a text value: in a list, behind a prefix, or as the ancestor in a path.
//!
//! The client decodes these formats, so they behave identically on every engine, and a malformed value never causes a
//! server error.

use std::borrow::Cow;

use serde_json::Value as Json;

/// How a child column's value encodes the keys of its parents.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum KeyFormat {
    /// An SQL array, or a JSON array. Nested arrays are flattened, and a JSON scalar is a list of one.
    Array,
    /// Keys separated by this text. Surrounding whitespace and empty elements are ignored.
    Separated(String),
    /// This prefix, then one key. A value without the prefix does not use the link.
    Prefixed(String),
    /// A path whose segments are separated by this text. The key is the path without its last segment.
    PathSeparator(String),
    /// A path whose segments have this many characters. The key is the path without its last segment.
    PathStep(usize),
}

/// The text of one embedded key, or `None` for an element that cannot be a key, such as a JSON object.
pub type Element<'a> = Option<Cow<'a, str>>;

impl KeyFormat {
    /// Whether one value can refer to several parents.
    pub fn is_list(&self) -> bool {
        matches!(self, Self::Array | Self::Separated(_))
    }

    pub fn is_path(&self) -> bool {
        matches!(self, Self::PathSeparator(_) | Self::PathStep(_))
    }

    /// The keys in `text`. There are none if the value does not use the link.
    pub fn split_elements<'a>(&self, text: &'a str) -> Vec<Element<'a>> {
        let key = match self {
            Self::Array => return split_json(text),
            Self::Separated(separator) => {
                let elements = text.split(separator.as_str()).map(str::trim);
                return elements.filter(|element| !element.is_empty()).map(|element| Some(element.into())).collect();
            }
            Self::Prefixed(prefix) => text.strip_prefix(prefix.as_str()),
            Self::PathSeparator(separator) => strip_last_segment(text, separator),
            Self::PathStep(step) => text.char_indices().nth_back(step - 1).map(|(index, _)| &text[..index]),
        };
        key.filter(|key| !key.is_empty()).map(|key| Some(key.into())).into_iter().collect()
    }

    /// `text` with each key replaced by the result of `replace`. A path is returned unchanged.
    pub fn replace_elements(&self, text: &str, replace: &mut dyn FnMut(&str) -> String) -> String {
        match self {
            Self::Array => match serde_json::from_str(text) {
                Ok(mut document) => {
                    replace_json_elements(&mut document, replace);
                    document.to_string()
                }
                Err(_) if text.trim().is_empty() => text.to_owned(),
                Err(_) => replace(text),
            },
            Self::Separated(separator) => {
                let elements = text.split(separator.as_str()).map(|element| match element.trim() {
                    "" => element.to_owned(),
                    key => element.replacen(key, &replace(key), 1),
                });
                elements.collect::<Vec<_>>().join(separator)
            }
            Self::Prefixed(prefix) => match text.strip_prefix(prefix.as_str()) {
                Some(key) if !key.is_empty() => format!("{prefix}{}", replace(key)),
                _ => text.to_owned(),
            },
            Self::PathSeparator(_) | Self::PathStep(_) => text.to_owned(),
        }
    }
}

/// `/a/b` gives `/a`, and `/a/b/` gives `/a/`. A path of one segment has no parent.
fn strip_last_segment<'a>(path: &'a str, separator: &str) -> Option<&'a str> {
    let trimmed = path.strip_suffix(separator).unwrap_or(path);
    let (parent, _) = trimmed.rsplit_once(separator)?;
    let terminator_length = path.len() - trimmed.len();
    (!parent.is_empty()).then(|| &path[..parent.len() + terminator_length])
}

fn split_json(text: &str) -> Vec<Element<'static>> {
    fn collect_elements(value: Json, elements: &mut Vec<Element<'static>>) {
        match value {
            Json::Null => {}
            Json::String(key) if key.is_empty() => {}
            Json::String(key) => elements.push(Some(key.into())),
            Json::Number(number) => elements.push(Some(number.to_string().into())),
            Json::Array(items) => items.into_iter().for_each(|item| collect_elements(item, elements)),
            Json::Bool(_) | Json::Object(_) => elements.push(None),
        }
    }
    let mut elements = Vec::new();
    match serde_json::from_str(text) {
        Ok(document) => collect_elements(document, &mut elements),
        Err(_) if text.trim().is_empty() => {}
        Err(_) => elements.push(None),
    }
    elements
}

fn replace_json_elements(value: &mut Json, replace: &mut dyn FnMut(&str) -> String) {
    match value {
        Json::String(key) if !key.is_empty() => *key = replace(key),
        Json::Number(number) => {
            let replaced = replace(&number.to_string());
            *value = replaced.parse().map_or(Json::String(replaced), Json::Number);
        }
        Json::Array(items) => items.iter_mut().for_each(|item| replace_json_elements(item, replace)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_to_text(format: &KeyFormat, text: &str) -> String {
        let elements = format.split_elements(text);
        elements.iter().map(|element| element.as_deref().unwrap_or("?")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_format_yields_its_keys() {
        let slash = KeyFormat::PathSeparator("/".into());
        let cases = [
            (KeyFormat::Array, r#"[1, "a", [2, null], {}, ""]"#, "1 a 2 ?"),
            (KeyFormat::Array, "7", "7"),
            (KeyFormat::Array, "[1,", "?"),
            (KeyFormat::Array, " ", ""),
            (KeyFormat::Separated(",".into()), ",1, 2,,", "1 2"),
            (KeyFormat::Prefixed("tt:".into()), "tt:221", "221"),
            (KeyFormat::Prefixed("tt:".into()), "es:221", ""),
            (KeyFormat::Prefixed(String::new()), "", ""),
            (slash.clone(), "/a/b", "/a"),
            (slash.clone(), "/a/b/", "/a/"),
            (slash.clone(), "/a/", ""),
            (slash, "a", ""),
            (KeyFormat::PathStep(2), "éa01", "éa"),
            (KeyFormat::PathStep(2), "01", ""),
            (KeyFormat::PathStep(2), "0", ""),
        ];
        for (format, text, expected) in cases {
            assert_eq!(split_to_text(&format, text), expected, "{format:?} of {text}");
        }
    }

    #[test]
    fn replacing_keys_preserves_the_container() {
        let replace = |format: KeyFormat, text: &str| format.replace_elements(text, &mut |key| format!("{key}0"));
        assert_eq!(replace(KeyFormat::Array, r#"[1,["2",null]]"#), r#"[10,["20",null]]"#);
        assert_eq!(replace(KeyFormat::Separated(",".into()), ",1, 2"), ",10, 20");
        assert_eq!(replace(KeyFormat::Prefixed("u:".into()), "u:1"), "u:10");
        assert_eq!(replace(KeyFormat::Prefixed("u:".into()), "g:1"), "g:1");
    }
}
