//! A YAML or JSON document as a tree whose nodes know where they stand in the text.

use std::ops::Range;

/// A range of bytes in the text.
pub type Span = Range<usize>;

#[derive(Debug, Clone, Default)]
pub struct Node {
    /// For an alias or a merged key, where the value was first written.
    pub span: Span,
    pub value: Value,
}

#[derive(Debug, Clone, Default)]
pub enum Value {
    #[default]
    Null,
    /// `text` is as it was typed, so that a seed of `007` or `1.10` is not respelled.
    Scalar {
        text: String,
        kind: Scalar,
    },
    List(Vec<Node>),
    Map(Vec<Entry>),
}

/// What YAML makes of a scalar.
#[derive(Debug, Clone, Copy)]
pub enum Scalar {
    Text,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: String,
    pub key_span: Span,
    pub node: Node,
}

impl Node {
    pub fn entries(&self) -> &[Entry] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.node)
    }

    /// The items of a list. Any other value stands for a list of itself.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// Where to point for a path such as `targets[0].where`: at its value, else at its nearest ancestor.
    pub fn locate(&self, path: &str) -> Option<Span> {
        let (mut node, mut rest, mut found) = (self, path, None);
        while let Some((child, key_span, tail)) = node.step(rest) {
            let first_key = child.entries().first().map(|entry| &entry.key_span);
            let at_scalar = child.text().map(|_| &child.span);
            found = Some(at_scalar.or(key_span).or(first_key).unwrap_or(&child.span).clone());
            (node, rest) = (child, tail.strip_prefix('.').unwrap_or(tail));
        }
        found
    }

    /// Follows the first part of a path.
    fn step<'a>(&self, path: &'a str) -> Option<(&Node, Option<&Span>, &'a str)> {
        if let Some(indexed) = path.strip_prefix('[') {
            let (index, rest) = indexed.split_once(']')?;
            return Some((self.items().get(index.parse::<usize>().ok()?)?, None, rest));
        }
        // A key may itself hold dots, so the longest that fits is the one that is meant.
        let fitting = self.entries().iter().filter(|entry| !entry.key.is_empty() && is_within(path, &entry.key));
        let entry = fitting.max_by_key(|entry| entry.key.len())?;
        Some((&entry.node, Some(&entry.key_span), &path[entry.key.len()..]))
    }
}

/// A key or a choice, for a message. Other text, such as a URL in the wrong place, may hold a password.
pub fn word(text: &str) -> &str {
    if text.contains([':', '@', '=']) { "***" } else { text }
}

/// Whether a path such as `targets[0].where` is `ancestor` or lies beneath it.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
