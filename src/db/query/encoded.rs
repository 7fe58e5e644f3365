//! Converts the keys that are [embedded in text](KeyFormat) to the form in which the parent's keys are fetched.

use crate::rows::{Cell, Frame, Part};
use crate::schema::{Element, KeyFormat, Kind};

/// The form in which an engine returns a key column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyPartType {
    Integer,
    /// An integer as decimal digits.
    IntegerText,
    /// An integer if the text is one, and otherwise text.
    IntegerOrText,
    Text,
    Bytes,
    /// In lower case, with hyphens.
    UuidText,
    UuidBytes,
}

impl KeyPartType {
    /// For an engine that returns all values but integers as text.
    pub fn from_kind(kind: &Kind) -> Self {
        match kind {
            Kind::Int { .. } => Self::Integer,
            Kind::Decimal { .. } => Self::IntegerText,
            Kind::Uuid => Self::UuidText,
            _ => Self::Text,
        }
    }

    /// Calls `visit` with the element as a key part, or with `Part::Null` if it is not a value of this type.
    fn convert<T>(self, element: &Element<'_>, visit: impl FnOnce(Part<'_>) -> T) -> T {
        let Some(text) = element.as_deref().filter(|text| !text.contains('\0')) else { return visit(Part::Null) };
        match self {
            Self::Integer | Self::IntegerOrText if let Ok(int) = text.parse() => visit(Part::Int(int)),
            Self::IntegerText if let Ok(int) = text.parse::<i128>() => visit(Part::Text(int.to_string().as_bytes())),
            Self::Text | Self::IntegerOrText => visit(Part::Text(text.as_bytes())),
            Self::Bytes => visit(Part::Bytes(text.as_bytes())),
            Self::UuidBytes if let Some(bytes) = parse_uuid(text.as_bytes()) => visit(Part::Bytes(&bytes)),
            Self::UuidText if let Some(bytes) = parse_uuid(text.as_bytes()) => {
                let mut formatted = format!("{:032x}", u128::from_be_bytes(bytes));
                [20, 16, 12, 8].into_iter().for_each(|index| formatted.insert(index, '-'));
                visit(Part::Text(formatted.as_bytes()))
            }
            Self::Integer | Self::IntegerText | Self::UuidBytes | Self::UuidText => visit(Part::Null),
        }
    }
}

/// Parses 32 hexadecimal digits, with or without hyphens.
pub fn parse_uuid(text: &[u8]) -> Option<[u8; 16]> {
    let mut number = 0_u128;
    let mut digit_count = 0;
    for &byte in text.iter().filter(|&&byte| byte != b'-') {
        number = number << 4 | u128::from(char::from(byte).to_digit(16)?);
        digit_count += 1;
    }
    (digit_count == 32).then(|| number.to_be_bytes())
}

/// Adds one cell to `frame`, with the keys that `value` embeds.
pub fn push_keys(frame: &mut Frame, value: Part<'_>, format: &KeyFormat, part_type: KeyPartType) {
    let text = match value {
        Part::Null => return frame.push_cell(Cell::Null),
        Part::Text(bytes) | Part::Bytes(bytes) => String::from_utf8_lossy(bytes),
        Part::Int(int) => int.to_string().into(),
        Part::Real(real) => real.to_string().into(),
    };
    match &format.split_elements(&text)[..] {
        [] => frame.push_cell(Cell::Null),
        [element] if !format.is_list() => {
            part_type.convert(element, |part| frame.push_key(1, |_| part, Some(Cell::Orphan)));
        }
        elements => {
            let mut packed_parts = Vec::new();
            elements.iter().for_each(|element| part_type.convert(element, |part| part.pack(&mut packed_parts)));
            frame.push_list(&packed_parts);
        }
    }
}
