//! The binary forms of dates, uuids and numerics, to and from the text that a [`Value`](crate::rows::Value) holds.

use crate::rows::calendar::{day_number, push_date, push_padded, split_date};
use crate::rows::push_hex;

/// PostgreSQL counts from here.
const EPOCH: i64 = day_number(2000, 1, 1);
const DAY_MICROSECONDS: i64 = 86_400_000_000;

/// The values of a numeric's sign word, other than 0.
const NEGATIVE: u16 = 0x4000;
const SPECIAL_NUMBERS: [(u16, &str); 3] = [(0xc000, "NaN"), (0xd000, "Infinity"), (0xf000, "-Infinity")];

pub fn date_text(cell: &[u8]) -> Option<String> {
    let mut text = String::with_capacity(13);
    match i32::from_be_bytes(cell.try_into().ok()?) {
        i32::MAX => text.push_str("infinity"),
        i32::MIN => text.push_str("-infinity"),
        day => push_date(EPOCH + i64::from(day), "", &mut text),
    }
    Some(text)
}

pub fn push_date_cell(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let day = match text {
        "infinity" => i32::MAX,
        "-infinity" => i32::MIN,
        _ => (split_date(text)?.0 - EPOCH).try_into().ok()?,
    };
    out.extend(day.to_be_bytes());
    Some(())
}

/// `zoned` matters only before year 1, where the text is the server's own.
pub fn timestamp_text(cell: &[u8], zoned: bool) -> Option<String> {
    let microseconds = match i64::from_be_bytes(cell.try_into().ok()?) {
        i64::MAX => return Some("infinity".into()),
        i64::MIN => return Some("-infinity".into()),
        microseconds => microseconds,
    };
    let (day, time) = (microseconds.div_euclid(DAY_MICROSECONDS), microseconds.rem_euclid(DAY_MICROSECONDS));
    let (mut text, seconds) = (String::with_capacity(32), time / 1_000_000);
    push_date(EPOCH + day, "", &mut text);
    let is_bc = text.ends_with(" BC");
    text.truncate(text.trim_end_matches(" BC").len());
    for (before, number) in [(' ', seconds / 3600), (':', seconds / 60 % 60), (':', seconds % 60)] {
        text.push(before);
        push_padded(number, 2, &mut text);
    }
    if time % 1_000_000 > 0 {
        text.push('.');
        push_padded(time % 1_000_000, 6, &mut text);
        text.truncate(text.trim_end_matches('0').len());
    }
    text.extend(is_bc.then_some(if zoned { "+00 BC" } else { " BC" }));
    Some(text)
}

pub fn push_timestamp_cell(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let microseconds = match text {
        "infinity" => i64::MAX,
        "-infinity" => i64::MIN,
        _ => {
            let (day, time) = split_date(text)?;
            let time = time.trim_start().trim_end_matches("+00");
            let time = if time.is_empty() { jiff::civil::Time::midnight() } else { time.parse().ok()? };
            let time = time.duration_since(jiff::civil::Time::midnight()).as_micros() as i64;
            (day - EPOCH).checked_mul(DAY_MICROSECONDS)?.checked_add(time)?
        }
    };
    out.extend(microseconds.to_be_bytes());
    Some(())
}

pub fn uuid_text(cell: &[u8]) -> Option<String> {
    let mut text = Vec::with_capacity(36);
    for group in [0..4, 4..6, 6..8, 8..10, 10..16] {
        text.extend((group.start > 0).then_some(b'-'));
        push_hex(&mut text, cell.get(group)?);
    }
    String::from_utf8(text).ok()
}

pub fn push_uuid_cell(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let mut digits = text.chars().filter(|&digit| digit != '-');
    let number = digits.try_fold(0_u128, |number, digit| Some(number << 4 | u128::from(digit.to_digit(16)?)))?;
    out.extend(number.to_be_bytes());
    Some(())
}

/// A numeric is four words: its count of base-10000 digits, the first one's power, its sign and its scale. The
/// digits follow.
pub fn numeric_text(cell: &[u8]) -> Option<String> {
    let (words, _) = cell.as_chunks();
    let (header, digits) = words.split_first_chunk()?;
    let [_, weight, sign, scale] = header.map(u16::from_be_bytes);
    if let Some((_, name)) = SPECIAL_NUMBERS.iter().find(|(own, _)| *own == sign) {
        return Some((*name).into());
    }
    let (weight, scale) = (i32::from(weight as i16), usize::from(scale));
    let digit = |power: i32| {
        let digit = usize::try_from(weight - power).ok().and_then(|index| digits.get(index));
        digit.map_or(0, |digit| u16::from_be_bytes(*digit).into())
    };
    let mut text = String::with_capacity(24);
    text.extend((sign == NEGATIVE).then_some('-'));
    (0..=weight.max(0))
        .rev()
        .for_each(|power| push_padded(digit(power), if power < weight { 4 } else { 1 }, &mut text));
    if scale > 0 {
        text.push('.');
        let end = text.len() + scale;
        (1..=scale.div_ceil(4) as i32).for_each(|place| push_padded(digit(-place), 4, &mut text));
        text.truncate(end);
    }
    Some(text)
}

pub fn push_numeric_cell(text: &str, out: &mut Vec<u8>) -> Option<()> {
    if let Some((sign, _)) = SPECIAL_NUMBERS.iter().find(|(_, name)| *name == text) {
        out.extend([0, 0, *sign, 0].into_iter().flat_map(u16::to_be_bytes));
        return Some(());
    }
    let (sign, digits) = text.strip_prefix('-').map_or((0, text), |digits| (NEGATIVE, digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (before, after) = (whole.len().div_ceil(4), fraction.len().div_ceil(4));
    let header = [(before + after).try_into().ok()?, (before as u16).wrapping_sub(1), sign, fraction.len() as u16];
    out.extend(header.into_iter().flat_map(u16::to_be_bytes));
    // The server strips the zeros at either end.
    let padded = std::iter::repeat_n('0', before * 4 - whole.len()).chain(whole.chars()).chain(fraction.chars());
    let mut padded = padded.chain(std::iter::repeat('0'));
    for _ in 0..before + after {
        let digit = padded.by_ref().take(4).try_fold(0, |number, digit| Some(number * 10 + digit.to_digit(10)?))?;
        out.extend((digit as u16).to_be_bytes());
    }
    Some(())
}
