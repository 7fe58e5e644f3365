//! `date_shift`: the calendar is cut into blocks at a secret offset, and the days of each block trade places.

use super::dice::{MaskKey, scaled};
use super::fit::Room;
use super::permute::Cycle;
use super::{Made, Recipe};
use crate::rows::Value;
use crate::rows::calendar::{day_number, push_date, split_date};
use crate::schema::Kind;

/// The first and the last whole day that a 32-bit count of seconds can hold, as MySQL's TIMESTAMP is.
const UNIX_DAYS: [i64; 2] = [1, 24_854];

/// Gives `None` for text that is not a date.
pub fn shift(text: &str, recipe: &Recipe, key: &MaskKey, room: &Room, attempt: u32, out: &mut String) -> Option<Made> {
    if text.trim_start_matches('-') == "infinity" || text.starts_with("0000-00-00") {
        out.push_str(text);
        return Some(Made::Text);
    }
    let (day, time) = split_date(text).or_else(|| loosely(text))?;
    push_date(moved(day, room.kind == Kind::Timestamp { zoned: true }, recipe, key, attempt), time, out);
    Some(Made::Text)
}

/// Shifts a time that is kept as a number: Unix seconds or milliseconds, or a Julian day.
///
/// Gives `None` outside their usual ranges. There it may be a date's digits, which adding days would not hide.
pub fn shift_number(value: &Value<'_>, recipe: &Recipe, key: &MaskKey, attempt: u32) -> Option<Made> {
    const DAY: i128 = 86_400;
    const JULIAN_EPOCH: f64 = 2_440_587.5;
    let days_from = |day: i64, is_32_bit: bool| moved(day, is_32_bit, recipe, key, attempt) - day;
    let unix = |int: i128, day: i128| Value::Int(int + day * i128::from(days_from((int / day) as i64, day == DAY)));
    Some(Made::Value(match *value {
        // It stands for "never".
        Value::Int(0) => Value::Int(0),
        Value::Int(int @ 100_000_000..2_147_472_000) => unix(int, DAY),
        Value::Int(int @ 100_000_000_000..10_000_000_000_000) => unix(int, DAY * 1000),
        Value::Real(real @ 2.3e6..2.6e6) => {
            Value::Real(real + days_from((real - JULIAN_EPOCH).floor() as i64, false) as f64)
        }
        _ => return None,
    }))
}

fn moved(day: i64, is_32_bit: bool, recipe: &Recipe, key: &MaskKey, attempt: u32) -> i64 {
    let edges = [day_number(1, 1, 1), day_number(10_000, 1, 1)];
    let unix_edges = [UNIX_DAYS[0] - 1, UNIX_DAYS[0], UNIX_DAYS[1] + 1, UNIX_DAYS[1] + 2];
    // A day never crosses the limit of a type.
    let era =
        |day: i64| edges.iter().chain(unix_edges.iter().filter(|_| is_32_bit)).filter(|&&edge| day >= edge).count();
    let size = u64::from(recipe.days) + 1;
    let offset = scaled(key.mix(u64::MAX, size), size) as i64;
    let result = if recipe.keep_order {
        let roll = key.mix(u64::MAX - 1, size);
        let days = 1 + scaled(roll, size - 1) as i64;
        Some(if roll & 1 == 0 { day + days } else { day - days }).filter(|&result| era(result) == era(day))
    } else {
        let place = (day + offset).rem_euclid(size as i64);
        let first = day - place;
        let cycle = Cycle::new(key, first as u64, size);
        let results = (u64::from(attempt) + 1..).map(|steps| first + cycle.after(place as u64, steps) as i64);
        results.into_iter().find(|&result| era(result) == era(day))
    };
    result.unwrap_or(day)
}

/// A date that is not on the calendar, such as MySQL's `2020-00-00`, as the nearest one that is.
fn loosely(text: &str) -> Option<(i64, &str)> {
    let (date, time) =
        text.split_at_checked(10).filter(|(_, time)| time.bytes().all(|byte| !byte.is_ascii_alphabetic()))?;
    let mut numbers = date.split('-').map(|number| number.parse::<i64>().ok());
    let (year, month, day) = (numbers.next()??, numbers.next()??, numbers.next()??);
    Some((day_number(year, month.clamp(1, 12), day.clamp(1, 31)), time))
}
