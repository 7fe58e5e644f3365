//! Keeps results distinct and acceptable, by giving some values a later attempt.
//!
//! It goes in rounds. In each, the values that have no result yet claim their next one, in the order of their
//! spellings. So the outcome depends on the set of values, and not on the order in which rows came.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use siphasher::sip::SipHasher13;

use super::Mask;
use crate::config::With;
use crate::error::Result;
use crate::rows::Value;

/// The results in a row that constraints may reject before the mask is taken not to fit. Once they have accepted
/// some, ten times as many.
const REJECTIONS: usize = 2_000;

/// When two results count as one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sameness {
    /// Never: results need not differ.
    Ignored,
    Exact,
    /// Whenever some collation, or an index on `lower()` or `trim()`, could find them equal.
    Loose,
}

/// The attempt of each value that does not get its first.
#[derive(Debug, Default)]
pub struct Settled(HashMap<Box<[u8]>, u32>);

impl Settled {
    #[inline]
    pub(super) fn attempt(&self, spelling: &[u8]) -> u32 {
        if self.0.is_empty() { 0 } else { self.0.get(spelling).copied().unwrap_or(0) }
    }
}

/// The leaves that one mask will meet.
#[derive(Default)]
pub struct Values {
    /// Each leaf is a byte for its variant, then its spelling.
    bytes: Vec<u8>,
    spans: Vec<(usize, u32)>,
    /// The fingerprints of values that are written without being masked.
    taken: HashSet<u64>,
    spelling: Vec<u8>,
}

const INT: u8 = 0;
const REAL: u8 = 1;
const TEXT: u8 = 2;
const BYTES: u8 = 3;

impl Values {
    /// Adds a value that will be masked.
    pub fn add(&mut self, mask: &Mask, value: &Value<'_>) {
        mask.leaves(value, &mut |leaf| {
            let start = self.bytes.len();
            self.bytes.push(match leaf {
                Value::Int(_) | Value::Bool(_) => INT,
                Value::Real(_) => REAL,
                Value::Bytes(_) => BYTES,
                _ => TEXT,
            });
            leaf.spell(&mask.room.kind, &mut self.bytes);
            self.spans.push((start, (self.bytes.len() - start) as u32));
        });
    }

    /// Adds a value that is written as it is, and says whether it is the first of its like.
    pub fn reserve(&mut self, mask: &Mask, sameness: Sameness, value: &Value<'_>) -> bool {
        let mut is_new = true;
        mask.leaves(value, &mut |leaf| {
            is_new &= self.taken.insert(fingerprint(mask, sameness, leaf, &mut self.spelling))
        });
        is_new
    }
}

fn leaf(bytes: &[u8]) -> Value<'_> {
    let text = String::from_utf8_lossy(&bytes[1..]);
    match (bytes[0], text.parse(), text.parse()) {
        (INT, Ok(int), _) => Value::Int(int),
        (REAL, _, Ok(real)) => Value::Real(real),
        (BYTES, ..) => Value::Bytes(Cow::Borrowed(&bytes[1..])),
        _ => Value::Text(text),
    }
}

/// Results that count as one have the same fingerprint. Should others by chance, one only takes a later attempt.
fn fingerprint(mask: &Mask, sameness: Sameness, value: &Value<'_>, spelling: &mut Vec<u8>) -> u64 {
    spelling.clear();
    let compared = mask.room.compared.map_or(usize::MAX, |length| length as usize);
    match value {
        Value::Bytes(bytes) => spelling.extend(bytes.iter().take(compared)),
        Value::Text(text) if sameness == Sameness::Loose && !mask.room.is_numeric() => {
            let end =
                mask.room.compared.and_then(|_| text.char_indices().nth(compared)).map_or(text.len(), |(at, _)| at);
            let plain = deunicode::deunicode_with_tofu_cow(&text[..end], "");
            spelling.extend(plain.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase()));
        }
        _ => value.spell(&mask.room.kind, spelling),
    }
    SipHasher13::new().hash(spelling)
}

/// Says of each pair of a value and a result whether the result is acceptable.
pub type Judge<'a> = dyn FnMut(&[(Value<'_>, Value<'_>)]) -> Result<Vec<bool>> + 'a;

/// Finds each value a result. Gives `None` if some value has none.
pub fn settle(mask: &Mask, values: Values, sameness: Sameness, judge: &mut Judge<'_>) -> Result<Option<Settled>> {
    /// Results are made and judged this many at a time.
    const CHUNK: usize = 10_000;
    let Values { bytes, spans, mut taken, .. } = values;
    let mut waiting: Vec<&[u8]> = spans.into_iter().map(|(start, length)| &bytes[start..][..length as usize]).collect();
    waiting.sort_unstable_by(|a, b| a[1..].cmp(&b[1..]).then(a[0].cmp(&b[0])));
    waiting.dedup_by(|a, b| a[1..] == b[1..]);
    // Enough for the last of the values to find the last free result.
    let patience = u32::try_from(64 + 16 * (waiting.len() + taken.len())).unwrap_or(u32::MAX / 2);
    let (mut spelling, mut text, mut settled) = (Vec::new(), String::new(), Settled::default());
    let (mut fruitless, mut rejections, mut most_rejections) = (0, 0, REJECTIONS);
    for attempt in 0.. {
        let (mut left, mut any_accepted) = (Vec::new(), false);
        for chunk in waiting.chunks(CHUNK) {
            let pairs = chunk.iter().map(|bytes| {
                let value = leaf(bytes);
                let result = mask.leaf(&value, &bytes[1..], attempt, &mut text).with(&text).into_owned();
                (value, result)
            });
            let pairs: Vec<(Value<'_>, Value<'_>)> = pairs.collect();
            let verdicts = judge(&pairs)?;
            for ((bytes, (value, result)), is_accepted) in chunk.iter().zip(&pairs).zip(verdicts) {
                any_accepted |= is_accepted;
                // A first result that is the value itself has no other: it is empty, zero or the like.
                let is_bound = attempt == 0 && value == result;
                // A permutation comes back to the value only after trying all else.
                let is_last_resort =
                    fruitless > patience || matches!(mask.recipe.with, With::Renumber | With::DateShift);
                let is_usable = is_accepted && (value != result || is_bound || is_last_resort);
                let is_free = is_usable
                    && (sameness == Sameness::Ignored
                        || taken.insert(fingerprint(mask, sameness, result, &mut spelling)));
                if !is_free && !is_bound {
                    left.push(*bytes);
                } else if attempt > 0 {
                    settled.0.insert(bytes[1..].into(), attempt);
                }
            }
        }
        fruitless = if left.len() == waiting.len() { fruitless + 1 } else { 0 };
        (rejections, most_rejections) =
            if any_accepted { (0, 10 * REJECTIONS) } else { (rejections + waiting.len(), most_rejections) };
        waiting = left;
        // With many values waiting, a few rounds without success show that no result is left.
        let tries = u64::from(fruitless) * waiting.len() as u64;
        let is_hopeless = tries > 4 * u64::from(patience) + 1000 || rejections > most_rejections;
        if waiting.is_empty() || is_hopeless {
            break;
        }
    }
    Ok(waiting.is_empty().then_some(settled))
}
