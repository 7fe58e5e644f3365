//! Made-up text. It is all ASCII, so it fits any character set.

use std::fmt::Write;

use super::dice::Dice;
use super::fit::Room;
use super::{Made, words};
use crate::config::With;
use crate::rows::Value;
use crate::schema::Kind;

pub const DIGITS: &[u8] = b"0123456789";
const HEX: &[u8] = b"0123456789abcdef";
pub const LOWER: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
const UPPER: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// With no vowels, so that it spells no words.
const TAG: &[u8] = b"0123456789bcdfghjklmnpqrstvwxz";
/// Reserved by RFC 2606, as is `.test`.
const DOMAINS: [&str; 3] = ["@example.com", "@example.net", "@example.org"];
const SHORT_DOMAIN: &str = "@x.test";
/// From this attempt on, the word lists are taken to be used up, and a tag is added.
const FIRST_TAGGED: u32 = 4;

/// The fewest characters that a mask's results need.
pub fn least_length(with: With) -> u32 {
    match with {
        With::Email => SHORT_DOMAIN.len() as u32 + 3,
        With::Phone => 7,
        With::Ip => 14,
        With::Uuid => 32,
        _ => 1,
    }
}

/// Replaces each letter and digit with another of its class.
pub fn scramble(text: &str, dice: &mut Dice, out: &mut String) {
    out.extend(text.chars().map(|character| match character {
        _ if character.is_numeric() => char::from(dice.pick(DIGITS)),
        _ if character.is_uppercase() => char::from(dice.pick(UPPER)),
        _ if character.is_alphabetic() => char::from(dice.pick(LOWER)),
        _ => character,
    }));
}

pub fn make(with: With, spelling: &[u8], room: &Room, attempt: u32, mut dice: Dice, out: &mut String) -> Made {
    let (dice, most) = (&mut dice, room.length.map_or(usize::MAX, |length| length as usize));
    let is_bytes = matches!(room.kind, Kind::Bytes { .. });
    match with {
        With::Hash if is_bytes => return Made::Value(Value::Bytes(dice.bytes(most.min(16)).into())),
        With::Uuid if is_bytes && spelling.len() < 32 => return Made::Value(Value::Bytes(uuid(dice).to_vec().into())),
        With::Hash if room.kind != Kind::Uuid => dice.spell(HEX, most.min(32), out),
        With::Hash | With::Uuid => {
            for (index, byte) in uuid(dice).into_iter().enumerate() {
                out.extend((most >= 36 && [4, 6, 8, 10].contains(&index)).then_some('-'));
                out.extend([byte >> 4, byte & 15].map(|digit| char::from(HEX[usize::from(digit)])));
            }
        }
        // The name goes once its combinations run short in the part that a unique index compares.
        With::Email if attempt >= FIRST_TAGGED && room.compared.is_some() => email(most.min(18), dice, out),
        With::Email => email(most, dice, out),
        With::Phone => phone(spelling, most, attempt, dice, out),
        With::Ip => ip(spelling, most, dice, out),
        _ => {
            from_words(with, spelling, most, dice, out);
            // A tag has to lie within what a unique index compares.
            let most =
                most.min(room.compared.filter(|_| attempt >= FIRST_TAGGED).map_or(most, |length| length as usize));
            let tag = if attempt < FIRST_TAGGED { 0 } else { most.min(attempt as usize) };
            let gap = if tag == 0 || tag + 1 >= most || with == With::Username { "" } else { " " };
            out.truncate(if tag > 0 && tag + 1 >= most { 0 } else { most - tag - gap.len() });
            out.truncate(out.trim_end().len());
            out.push_str(gap);
            dice.spell(TAG, if out.is_empty() && tag > 0 { most } else { tag }, out);
        }
    }
    if is_bytes { Made::Value(Value::Bytes(out.as_bytes().to_vec().into())) } else { Made::Text }
}

fn uuid(dice: &mut Dice) -> [u8; 16] {
    let mut bytes = (u128::from(dice.roll()) << 64 | u128::from(dice.roll())).to_be_bytes();
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    bytes
}

/// `mia.novak.k3x9q2@example.com`. A short column loses the name first.
fn email(most: usize, dice: &mut Dice, out: &mut String) {
    out.extend([dice.pick(&words::FIRST_NAMES), ".", dice.pick(&words::LAST_NAMES), "."]);
    out.make_ascii_lowercase();
    let name = out.len();
    dice.spell(TAG, 6, out);
    let domain = dice.pick(&DOMAINS);
    let domain = if most < 6 + domain.len() { SHORT_DOMAIN } else { domain };
    if out.len() + domain.len() > most {
        out.drain(..name);
        out.truncate(most.saturating_sub(domain.len()));
    }
    out.push_str(domain);
}

/// In area code 555, which North America's numbering plan does not assign.
fn phone(spelling: &[u8], most: usize, attempt: u32, dice: &mut Dice, out: &mut String) {
    /// By now the area code is close to full.
    const FIRST_LONGER: u32 = 32;
    let dash = if most >= 12 && spelling[0] != b'+' && !spelling.iter().all(u8::is_ascii_digit) { "-" } else { "" };
    out.extend([if spelling[0] == b'+' && most >= 12 { "+1" } else { "" }, "555", dash]);
    dice.spell(&DIGITS[2..], 1, out);
    dice.spell(DIGITS, 2, out);
    out.push_str(dash);
    dice.spell(DIGITS, if attempt < FIRST_LONGER { 4 } else { 7 }, out);
    out.truncate(most);
}

/// In 10.0.0.0/8, or in 2001:db8::/32, which is kept for documentation.
fn ip(spelling: &[u8], most: usize, dice: &mut Dice, out: &mut String) {
    let [a, b, c, d, e, f, g, h] = dice.roll().to_be_bytes();
    let group = |high: u8, low: u8| u16::from_be_bytes([high, low]).max(1);
    let _ = if spelling.contains(&b':') && most >= 29 {
        write!(out, "2001:db8::{:x}:{:x}:{:x}:{:x}", group(a, b), group(c, d), group(e, f), group(g, h))
    } else {
        write!(out, "10.{a}.{b}.{c}")
    };
}

fn from_words(with: With, spelling: &[u8], most: usize, dice: &mut Dice, out: &mut String) {
    match with {
        With::FirstName => out.push_str(dice.pick(&words::FIRST_NAMES)),
        With::LastName => out.push_str(dice.pick(&words::LAST_NAMES)),
        With::Name => out.extend([dice.pick(&words::FIRST_NAMES), " ", dice.pick(&words::LAST_NAMES)]),
        With::Username => {
            out.extend([dice.pick(&words::FIRST_NAMES), "_"]);
            out.make_ascii_lowercase();
            out.truncate(most.saturating_sub(6));
            dice.spell(TAG, 6, out);
        }
        With::Address => {
            out.push_str(itoa::Buffer::new().format(1 + dice.below(9999)));
            out.extend([" ", dice.pick(&words::PLACES), " ", dice.pick(&words::ROADS)]);
        }
        With::City => out.extend([dice.pick(&words::PLACES), dice.pick(&words::TOWN_ENDINGS)]),
        With::Company => {
            out.extend([dice.pick(&words::PLACES), " ", dice.pick(&words::TRADES), " ", dice.pick(&words::FIRMS)]);
        }
        _ => prose(spelling.iter().filter(|&&byte| byte & 0xc0 != 0x80).count(), dice, out),
    }
}

/// Sentences of at least one word, and otherwise of at most `length` characters.
fn prose(length: usize, dice: &mut Dice, out: &mut String) {
    let mut left_in_sentence = 0;
    loop {
        let word = dice.pick(&words::PROSE);
        let gap = match left_in_sentence {
            _ if out.is_empty() => "",
            0 => ". ",
            _ => " ",
        };
        if !out.is_empty() && out.len() + gap.len() + word.len() > length {
            return;
        }
        out.extend([gap, word]);
        if left_in_sentence == 0 {
            let start = out.len() - word.len();
            out[start..=start].make_ascii_uppercase();
            left_in_sentence = 5 + dice.below(8);
        }
        left_in_sentence -= 1;
    }
}
