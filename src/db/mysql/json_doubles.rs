//! Doubles in JSON documents that MySQL's parser would change.
//!
//! Older servers compute a double as its digits times a power of ten. That is exact only if both are exact doubles
//! themselves; otherwise the last bit may differ. The parser of SQL literals is always exact, so such a number is put
//! into the parsed document again with JSON_REPLACE.

use super::text::quoted_length;

/// An integer of so many digits is below 2^53, and this is the largest power of ten that is an exact double.
const MAX_EXACT_DIGITS: usize = 15;
const MAX_EXACT_EXPONENT: u32 = 22;

/// A query that gives 1 on a server whose JSON parser is exact.
pub const EXACTNESS_QUERY: &str = "SELECT CAST('[90.57697559760601, 1.2345678901234567e-300]' AS JSON) \
                                   = JSON_ARRAY(90.57697559760601e0, 1.2345678901234567e-300)";

/// A number of a document that the server may not parse exactly.
#[derive(Debug, PartialEq)]
pub struct InexactDouble {
    /// Its JSON path.
    pub path: Vec<u8>,
    /// The number as an SQL literal of type DOUBLE.
    pub literal: String,
}

/// One step of the path to the current value.
enum PathLeg<'a> {
    Index(usize),
    /// With its quotes. `None` until the member's key has been read.
    Key(Option<&'a [u8]>),
}

/// `document` is JSON text. If it is malformed, the server rejects it whatever this returns.
pub fn find_inexact_doubles(document: &[u8]) -> Vec<InexactDouble> {
    let mut doubles = Vec::new();
    let mut path = Vec::new();
    let mut rest = document;
    while let Some(&first) = rest.first() {
        let length = match first {
            b'"' => quoted_length(rest, true),
            b'-' | b'0'..=b'9' => rest.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count(),
            _ => 1,
        };
        let (token, tail) = rest.split_at(length);
        match (first, path.last_mut()) {
            (b'{', _) => path.push(PathLeg::Key(None)),
            (b'[', _) => path.push(PathLeg::Index(0)),
            (b'}' | b']', _) => _ = path.pop(),
            (b',', Some(PathLeg::Index(index))) => *index += 1,
            (b',', Some(PathLeg::Key(key))) => *key = None,
            (b'"', Some(PathLeg::Key(key @ None))) => *key = Some(token),
            (b'-' | b'0'..=b'9', _) => {
                let literal = build_literal_if_inexact(&String::from_utf8_lossy(token));
                doubles.extend(literal.map(|literal| InexactDouble { path: format_path(&path), literal }));
            }
            _ => {}
        }
        rest = tail;
    }
    doubles
}

fn build_literal_if_inexact(number: &str) -> Option<String> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, ""));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if fraction.is_empty() && exponent.is_empty() {
        return None;
    }
    let digits = whole.bytes().chain(fraction.bytes()).skip_while(|digit| matches!(digit, b'-' | b'0'));
    let power = exponent.parse::<i32>().unwrap_or(0).saturating_sub(fraction.len() as i32);
    if digits.count() <= MAX_EXACT_DIGITS && power.unsigned_abs() <= MAX_EXACT_EXPONENT {
        return None;
    }
    number.parse::<f64>().ok().filter(|value| value.is_finite()).map(|value| format!("{value:e}"))
}

fn format_path(legs: &[PathLeg<'_>]) -> Vec<u8> {
    let mut path = b"$".to_vec();
    for leg in legs {
        match leg {
            PathLeg::Index(index) => path.extend(format!("[{index}]").bytes()),
            PathLeg::Key(key) => path.extend(b".".iter().chain(key.unwrap_or_default())),
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_doubles_with_many_digits_or_a_large_exponent_are_found() {
        let document =
            br#"{"a\"": [1.5, "1e99", {"b": 90.57697559760601}, -1e23], "c": 12345678901234567890, "": 1e-30}"#;
        let found = find_inexact_doubles(document);
        let found: Vec<_> = found.iter().map(|it| (str::from_utf8(&it.path).unwrap(), &*it.literal)).collect();
        let expected = [(r#"$."a\""[2]."b""#, "9.057697559760601e1"), (r#"$."a\""[3]"#, "-1e23"), (r#"$."""#, "1e-30")];
        assert_eq!(found, expected);
    }
}
