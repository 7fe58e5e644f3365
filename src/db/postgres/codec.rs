//! PostgreSQL's cells as values, and back.

use std::borrow::Cow;
use std::io::Write;

use super::binary;
use super::types::{JSONB, Types};
use crate::db::Codec;
use crate::error::{Error, Result};
use crate::rows::{Encoding, Value};
use crate::schema::{Column, Kind};

/// The version that starts a binary jsonb value. Its text follows.
const JSONB_VERSION: u8 = 1;
/// The server's own limit on an array.
const MOST_DIMENSIONS: usize = 6;

impl Codec for Types {
    fn allows_binary(&self, column: &Column, decoded: bool) -> bool {
        let is_simple = matches!(
            column.kind,
            Kind::Bool
                | Kind::Int { .. }
                | Kind::Float { .. }
                | Kind::Text { .. }
                | Kind::Bytes { .. }
                | Kind::Json
                | Kind::Enum { .. }
                | Kind::Decimal { .. }
                | Kind::Uuid
                | Kind::Date
                | Kind::Timestamp { .. }
        );
        self.is_portable(column.type_code) && (is_simple || !decoded)
    }

    fn decode<'a>(&self, column: &Column, encoding: Encoding, cell: &'a [u8]) -> Result<Value<'a>> {
        let value = match (encoding, &column.kind) {
            (Encoding::Text, Kind::Array(element)) => {
                let delimiter = self.get(self.get(column.type_code).element).delimiter as u8;
                // Bounds other than the usual ones come first, as in `[0:1]={a,b}`.
                memchr::memchr(b'{', cell).and_then(|start| array(element, delimiter, &mut &cell[start + 1..], 1))
            }
            (Encoding::Text, kind) => from_text(kind, Cow::Borrowed(cell)),
            (Encoding::Binary, kind) => {
                from_binary(kind, if column.type_code == JSONB { cell.get(1..).unwrap_or(cell) } else { cell })
            }
        };
        value.ok_or_else(|| Error::failed(format!("a value of {} is not a valid {}", column.name, column.type_name)))
    }

    fn encode(&self, column: &Column, encoding: Encoding, value: &Value<'_>, out: &mut Vec<u8>) -> Result<()> {
        let misfit = || Error::failed(format!("a value does not fit {} ({})", column.name, column.type_name));
        match (encoding, &column.kind, value) {
            (Encoding::Text, ..) => {
                to_text(&column.kind, self.get(self.get(column.type_code).element).delimiter as u8, value, out)?
            }
            (_, Kind::Bool, Value::Bool(flag)) => out.push(u8::from(*flag)),
            (_, Kind::Int { bits, .. }, Value::Int(int)) if matches!(int >> (bits - 1), 0 | -1) => {
                out.extend_from_slice(&int.to_be_bytes()[16 - usize::from(bits / 8)..]);
            }
            (_, Kind::Float { bits: 32 }, Value::Real(real)) => out.extend_from_slice(&(*real as f32).to_be_bytes()),
            (_, Kind::Float { .. }, Value::Real(real)) => out.extend_from_slice(&real.to_be_bytes()),
            (_, Kind::Decimal { .. }, Value::Int(int)) => {
                binary::push_numeric_cell(itoa::Buffer::new().format(*int), out).ok_or_else(misfit)?
            }
            (_, Kind::Decimal { .. }, Value::Text(text)) => binary::push_numeric_cell(text, out).ok_or_else(misfit)?,
            (_, Kind::Uuid, Value::Text(text)) => binary::push_uuid_cell(text, out).ok_or_else(misfit)?,
            (_, Kind::Date, Value::Text(text)) => binary::push_date_cell(text, out).ok_or_else(misfit)?,
            (_, Kind::Timestamp { .. }, Value::Text(text)) => {
                binary::push_timestamp_cell(text, out).ok_or_else(misfit)?
            }
            (_, Kind::Bool | Kind::Int { .. } | Kind::Float { .. } | Kind::Decimal { .. }, _)
            | (_, Kind::Uuid | Kind::Date | Kind::Timestamp { .. }, _) => return Err(misfit()),
            _ => {
                out.extend((column.type_code == JSONB).then_some(JSONB_VERSION));
                to_text(&Kind::Other, b',', value, out)?;
            }
        }
        Ok(())
    }
}

fn text(bytes: Cow<'_, [u8]>) -> Value<'_> {
    match bytes {
        Cow::Borrowed(bytes) => {
            str::from_utf8(bytes).map_or(Value::Bytes(bytes.into()), |text| Value::Text(text.into()))
        }
        Cow::Owned(bytes) => String::from_utf8(bytes)
            .map_or_else(|error| Value::Bytes(error.into_bytes().into()), |text| Value::Text(text.into())),
    }
}

fn from_binary<'a>(kind: &Kind, cell: &'a [u8]) -> Option<Value<'a>> {
    Some(match kind {
        Kind::Bool => Value::Bool(*cell.first()? != 0),
        Kind::Int { .. } => Value::Int(
            cell.get(1..)?.iter().fold(i128::from(*cell.first()? as i8), |int, &byte| int << 8 | i128::from(byte)),
        ),
        Kind::Float { bits: 32 } => Value::Real(f32::from_be_bytes(cell.try_into().ok()?).into()),
        Kind::Float { .. } => Value::Real(f64::from_be_bytes(cell.try_into().ok()?)),
        Kind::Bytes { .. } => Value::Bytes(cell.into()),
        Kind::Decimal { .. } => Value::Text(binary::numeric_text(cell)?.into()),
        Kind::Uuid => Value::Text(binary::uuid_text(cell)?.into()),
        Kind::Date => Value::Text(binary::date_text(cell)?.into()),
        Kind::Timestamp { zoned } => Value::Text(binary::timestamp_text(cell, *zoned)?.into()),
        _ => text(cell.into()),
    })
}

fn from_text<'a>(kind: &Kind, cell: Cow<'a, [u8]>) -> Option<Value<'a>> {
    let string = || str::from_utf8(&cell).ok();
    Some(match kind {
        Kind::Bool => Value::Bool(*cell == *b"t"),
        Kind::Int { .. } => Value::Int(string()?.parse().ok()?),
        Kind::Float { bits: 32 } => Value::Real(string()?.parse::<f32>().ok()?.into()),
        Kind::Float { .. } => Value::Real(string()?.parse().ok()?),
        Kind::Bytes { .. } => {
            let digit = |byte: u8| char::from(byte).to_digit(16);
            let bytes = cell
                .strip_prefix(b"\\x")?
                .as_chunks::<2>()
                .0
                .iter()
                .map(|pair| Some((digit(pair[0])? << 4 | digit(pair[1])?) as u8));
            Value::Bytes(bytes.collect::<Option<Vec<u8>>>()?.into())
        }
        Kind::Timestamp { zoned: true } => match cell {
            Cow::Borrowed([utc @ .., b'+', b'0', b'0']) => text(utc.into()),
            _ => match string()?.parse::<jiff::Timestamp>() {
                Ok(instant) => Value::Text(instant.strftime("%Y-%m-%d %H:%M:%S%.f").to_string().into()),
                Err(_) => text(cell),
            },
        },
        _ => text(cell),
    })
}

/// Reads an array's items, from after its opening brace to after its closing one.
fn array(element: &Kind, delimiter: u8, rest: &mut &[u8], depth: usize) -> Option<Value<'static>> {
    let mut items = Vec::new();
    loop {
        match *rest.split_off_first()? {
            b'}' => return Some(Value::List(items)),
            b'{' if depth == MOST_DIMENSIONS => return None,
            b'{' => items.push(array(element, delimiter, rest, depth + 1)?),
            b'"' => {
                let mut item = Vec::new();
                while let Some(&byte) = rest.split_off_first().filter(|byte| **byte != b'"') {
                    item.push(if byte == b'\\' { *rest.split_off_first()? } else { byte });
                }
                items.push(from_text(element, item.into())?);
            }
            byte if byte == delimiter => {}
            byte => {
                let item = [&[byte], rest.split_off(..memchr::memchr2(delimiter, b'}', rest)?)?].concat();
                items.push(if item == b"NULL" { Value::Null } else { from_text(element, item.into())? });
            }
        }
    }
}

fn to_text(kind: &Kind, delimiter: u8, value: &Value<'_>, out: &mut Vec<u8>) -> Result<()> {
    match (kind, value) {
        (_, Value::Null) => out.extend_from_slice(b"NULL"),
        (_, Value::Bool(flag)) => out.push(if *flag { b't' } else { b'f' }),
        (_, Value::Int(int)) => out.extend_from_slice(itoa::Buffer::new().format(*int).as_bytes()),
        (_, Value::Real(real)) if real.is_infinite() => write!(out, "{}Infinity", if *real < 0.0 { "-" } else { "" })?,
        (_, Value::Real(real)) => write!(out, "{real:?}")?,
        (Kind::Bytes { .. }, Value::Bytes(bytes)) => {
            out.extend_from_slice(b"\\x");
            bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
        }
        (Kind::Bytes { .. }, Value::Text(text)) => {
            to_text(kind, delimiter, &Value::Bytes(text.as_bytes().into()), out)?
        }
        (_, Value::Bytes(bytes)) => out.extend_from_slice(bytes),
        (Kind::Timestamp { zoned: true }, Value::Text(text))
            if text.parse::<jiff::Timestamp>().is_err() && text.parse::<jiff::civil::DateTime>().is_ok() =>
        {
            write!(out, "{text}{}+00", if text.contains([' ', 'T', 't']) { "" } else { " 00:00:00" })?;
        }
        (_, Value::Text(text)) => out.extend_from_slice(text.as_bytes()),
        (_, Value::List(items)) => {
            out.push(b'{');
            for (index, item) in items.iter().enumerate() {
                out.extend((index > 0).then_some(delimiter));
                match (kind, item) {
                    (Kind::Array(element), item) if !matches!(item, Value::Null | Value::List(_)) => {
                        let mut bare = Vec::new();
                        to_text(element, delimiter, item, &mut bare)?;
                        let escaped = bare
                            .into_iter()
                            .flat_map(|byte| matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
                        out.extend(b"\"".iter().copied().chain(escaped).chain(*b"\""));
                    }
                    _ => to_text(kind, delimiter, item, out)?,
                }
            }
            out.push(b'}');
        }
    }
    Ok(())
}
