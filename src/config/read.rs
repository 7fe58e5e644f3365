//! Fills Rust types from a tree of nodes, taking values as people write them.
//!
//! These rules hold for every key of every format, so no type needs an attribute for them:
//! - one value stands for a list of one, and no value for an empty list or map;
//! - a number where text is wanted is that text, as typed, and a quoted number is that number;
//! - a fraction may end in `%`, and a choice is matched in any letter case.
//!
//! Messages do not repeat a value, as it may be a password under the wrong key.

use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Expected, Unexpected, Visitor};

use super::forms::{parse_count, parse_percent};
use super::node::{Entry, Node, Scalar, Span, Value, word};
use crate::error::Error;

/// An error, and the part of the text that it is about.
#[derive(Debug)]
pub struct Fault {
    pub error: Error,
    pub span: Option<Span>,
}

/// Reads a `T` from the root of a document.
pub fn read<T: DeserializeOwned>(root: &Node) -> Result<T, Fault> {
    T::deserialize(Reader(root))
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, span: None }
    }
}

impl Fault {
    /// Puts one more step in front of the fault's path, as it passes up through a map or a list.
    fn under(self, step: &str) -> Self {
        let place = match self.error.place() {
            Some(rest) if rest.starts_with('[') => format!("{step}{rest}"),
            Some(rest) => format!("{step}.{rest}"),
            None => step.to_owned(),
        };
        Self { error: self.error.at(place), span: self.span }
    }

    fn unknown(what: &str, name: &str, known: &[&str]) -> Self {
        let error = Error::usage(format!("unknown {what} `{}`", word(name))).suggesting(name, known.iter().copied());
        match error.hint() {
            None if !known.is_empty() => error.with_hint(format!("expected one of: {}", known.join(", "))).into(),
            _ => error.into(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Error::usage(message.to_string()).into()
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("expected {expected}"))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("out of range for {expected}"))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown("value", variant, expected)
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown("key", field, expected)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format_args!("`{field}` is missing"))
    }
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a Node);

impl<'a> Reader<'a> {
    fn expected(self, what: &str) -> Fault {
        let found = match &self.0.value {
            Value::Null => ", found no value",
            Value::List(_) => ", found a list",
            Value::Map(_) => ", found keys and values",
            Value::Scalar { .. } => "",
        };
        Error::usage(format!("expected {what}{found}")).into()
    }

    fn text(self, what: &str) -> Result<&'a str, Fault> {
        self.0.text().ok_or_else(|| self.expected(what))
    }
}

macro_rules! read_as {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.0.value {
            Value::Null => visitor.visit_unit(),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
            Value::Scalar { text, kind } => match *kind {
                Scalar::Text => visitor.visit_str(text),
                Scalar::Bool(value) => visitor.visit_bool(value),
                Scalar::Unsigned(value) => visitor.visit_u64(value),
                Scalar::Signed(value) => visitor.visit_i64(value),
                Scalar::Float(value) => visitor.visit_f64(value),
            },
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_str(self.text("text")?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let what = "`true` or `false`";
        match self.text(what)?.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(self.expected(what)),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let what = "a whole number, such as 5000 or 5_000";
        let number = match self.0.value {
            Value::Scalar { kind: Scalar::Unsigned(number), .. } => Some(number),
            _ => parse_count(self.text(what)?).ok(),
        };
        visitor.visit_u64(number.ok_or_else(|| self.expected(what))?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let what = "a number, such as 5 or 0.5";
        visitor.visit_f64(parse_percent(self.text(what)?).map_err(|_| self.expected(what))?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_seq(Items(self.0.items().iter().enumerate()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0.value {
            Value::Null | Value::Map(_) => visitor.visit_map(Entries { rest: self.0.entries().iter(), current: None }),
            _ => Err(self.expected("keys and values, as in `key: value`")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let written = match &self.0.value {
            // YAML reads the choice `null` as no value.
            Value::Null if choices.contains(&"null") => "null",
            Value::Map(entries) if entries.len() == 1 => {
                let entries = Entries { rest: entries.iter(), current: None };
                return visitor.visit_enum(de::value::MapAccessDeserializer::new(entries));
            }
            _ => self.text(&format!("one of: {}", choices.join(", ")))?.trim(),
        };
        let choice = choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(written));
        visitor.visit_enum(StrDeserializer::new(choice.unwrap_or(written)))
    }

    read_as!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    read_as!(deserialize_u64: deserialize_u8 deserialize_u16 deserialize_u32);
    read_as!(deserialize_f64: deserialize_f32);
    serde::forward_to_deserialize_any! { i8 i16 i32 i64 bytes byte_buf unit unit_struct tuple tuple_struct ignored_any }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Node>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Fault;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Fault> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(Reader(item)).map(Some).map_err(|fault| fault.under(&format!("[{index}]")))
    }
}

struct Entries<'a> {
    rest: std::slice::Iter<'a, Entry>,
    current: Option<&'a Entry>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Fault;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Fault> {
        self.current = self.rest.next();
        let Some(entry) = self.current else { return Ok(None) };
        let key = seed.deserialize(StrDeserializer::<Fault>::new(&entry.key));
        key.map(Some).map_err(|fault| Fault { span: Some(entry.key_span.clone()), ..fault.under(word(&entry.key)) })
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Fault> {
        let entry = self.current.expect("serde asks for a key before its value");
        seed.deserialize(Reader(&entry.node)).map_err(|fault| fault.under(&entry.key))
    }
}
