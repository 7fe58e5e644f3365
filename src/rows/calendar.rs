//! Days since 1970-01-01, to and from a [`Value`](super::Value)'s spelling.
//!
//! PostgreSQL's years run far past those of any date library, and before year 1, where they end in ` BC`.

use jiff::civil::Date;

/// The calendar repeats every 400 years.
const ERA_DAYS: i64 = 146_097;
/// The days from 0000-03-01 to 1970-01-01. Years that start in March end with their leap day.
const EPOCH: i64 = 719_468;

/// Year 0 is 1 BC.
pub const fn day_number(year: i64, month: i64, day: i64) -> i64 {
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let in_era = year.rem_euclid(400);
    year.div_euclid(400) * ERA_DAYS + in_era * 365 + in_era / 4 - in_era / 100 + (153 * month + 2) / 5 + day - 1 - EPOCH
}

/// The day that the text starts with, and what follows it, less any ` BC`.
pub fn split_date(text: &str) -> Option<(i64, &str)> {
    let (text, is_bc) = text.strip_suffix(" BC").map_or((text, false), |text| (text, true));
    let (year, rest) = text.split_once('-').filter(|(year, _)| (4..=7).contains(&year.len()))?;
    let (month, rest) = rest.split_once('-')?;
    let (day, time) = rest.split_at_checked(2)?;
    let (year, month, day): (i64, i8, i8) = (year.parse().ok()?, month.parse().ok()?, day.parse().ok()?);
    let year = if is_bc { 1 - year } else { year };
    Date::new(year.rem_euclid(400) as i16, month, day).ok()?;
    let is_time = time.bytes().all(|byte| byte.is_ascii_digit() || b" T:.+-Z".contains(&byte));
    is_time.then(|| (day_number(year, month.into(), day.into()), time))
}

/// The inverse of [`split_date`].
pub fn push_date(day: i64, time: &str, out: &mut String) {
    let (era, in_era) = ((day + EPOCH).div_euclid(ERA_DAYS), (day + EPOCH).rem_euclid(ERA_DAYS));
    let year = (in_era - in_era / 1460 + in_era / 36_524 - in_era / 146_096) / 365;
    let in_year = in_era - (365 * year + year / 4 - year / 100);
    let month = (5 * in_year + 2) / 153;
    let day = in_year - (153 * month + 2) / 5 + 1;
    let (year, month) = if month < 10 { (era * 400 + year, month + 3) } else { (era * 400 + year + 1, month - 9) };
    for (before, number, width) in [("", if year > 0 { year } else { 1 - year }, 4), ("-", month, 2), ("-", day, 2)] {
        out.push_str(before);
        push_padded(number, width, out);
    }
    out.extend([time, if year > 0 { "" } else { " BC" }]);
}

/// Appends a number with zeros in front, up to a width.
pub fn push_padded(number: i64, width: usize, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_agree_with_the_date_library() {
        for day in (-719_162..2_932_896).step_by(97) {
            let mut text = String::new();
            push_date(day, " 12:00:00", &mut text);
            let expected = jiff::civil::date(1970, 1, 1) + jiff::Span::new().days(day);
            assert_eq!(text, format!("{expected} 12:00:00"));
            assert_eq!(split_date(&text), Some((day, " 12:00:00")));
        }
        assert_eq!(split_date("0001-12-31 BC"), Some((-719_163, "")));
        assert_eq!([split_date("2023-02-29"), split_date("2024-01-01 Ann")], [None, None]);
    }
}
