//! A cell decoded, for the few places that must look inside one: masks and files.

use std::borrow::Cow;

use crate::schema::Kind;

/// Which of an engine's two forms a table's cells are in. An engine with one form ignores it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// The fastest form. Only a like server is sure to read it.
    Binary,
    /// The form that scripts hold, and that any column can be decoded from.
    Text,
}

/// A value, the same on every engine.
///
/// Whatever has no variant of its own is `Text`: a decimal as its digits, a uuid in lower case with hyphens, a
/// date as `2024-01-31`, a timestamp as `2024-01-31 23:59:59.5`, and one with a zone likewise, in UTC, with no
/// offset. Values outside those forms (`infinity`, `0000-00-00`) keep the engine's own spelling.
#[derive(Debug, Clone, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i128),
    Real(f64),
    Text(Cow<'a, str>),
    /// Also text that is not valid UTF-8.
    Bytes(Cow<'a, [u8]>),
    /// An array; one of several dimensions nests.
    List(Vec<Value<'a>>),
}

impl Value<'_> {
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Value::Null => Value::Null,
            Value::Bool(flag) => Value::Bool(flag),
            Value::Int(int) => Value::Int(int),
            Value::Real(real) => Value::Real(real),
            Value::Text(text) => Value::Text(text.into_owned().into()),
            Value::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Value::List(items) => Value::List(items.into_iter().map(Value::into_owned).collect()),
        }
    }

    /// Appends the one spelling that equal values share, whatever their types and engines. Masks are made from it.
    pub fn spell(&self, kind: &Kind, out: &mut Vec<u8>) {
        match self {
            Value::Null => {}
            Value::Bool(flag) => out.push(b'0' + u8::from(*flag)),
            Value::Int(int) => out.extend_from_slice(itoa::Buffer::new().format(*int).as_bytes()),
            Value::Real(real) => out.extend_from_slice(spelled_real(kind, *real).as_bytes()),
            Value::Text(text) => out.extend_from_slice(trimmed(kind, text.as_bytes())),
            Value::Bytes(bytes) => out.extend_from_slice(bytes),
            Value::List(items) => items.iter().for_each(|item| item.spell(kind, out)),
        }
    }
}

/// The shortest digits that give the number back in its column's type.
pub fn spelled_real(kind: &Kind, real: f64) -> String {
    // Adding zero turns -0 into 0.
    if *kind == (Kind::Float { bits: 32 }) { (real as f32 + 0.0).to_string() } else { (real + 0.0).to_string() }
}

/// Drops what only the column's declared width adds: padding, and zeros that end a fraction.
pub fn trimmed<'a>(kind: &Kind, text: &'a [u8]) -> &'a [u8] {
    let without = |filler: u8| &text[..text.iter().rposition(|&byte| byte != filler).map_or(0, |last| last + 1)];
    match kind {
        Kind::Text { padded: true, .. } => without(b' '),
        Kind::Decimal { .. } | Kind::Time | Kind::Timestamp { .. } if text.contains(&b'.') => {
            without(b'0').strip_suffix(b".").unwrap_or(without(b'0'))
        }
        _ => text,
    }
}

/// Appends two lower-case hexadecimal digits for each byte.
pub fn push_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

/// Appends text between two `quote`s, with each one inside it doubled, as SQL and CSV both do.
pub fn push_quoted(out: &mut Vec<u8>, text: &[u8], quote: u8) {
    out.push(quote);
    for piece in text.split_inclusive(|&byte| byte == quote) {
        out.extend_from_slice(piece);
        out.extend(piece.last().filter(|&&last| last == quote));
    }
    out.push(quote);
}

/// For people to read.
impl std::fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Value::Null => f.write_str("NULL"),
            Value::Bool(flag) => flag.fmt(f),
            Value::Int(int) => int.fmt(f),
            Value::Real(real) => real.fmt(f),
            Value::Text(text) => text.fmt(f),
            Value::Bytes(bytes) => {
                f.write_str("\\x").and_then(|()| bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")))
            }
            Value::List(items) => write!(f, "[{}]", items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}
