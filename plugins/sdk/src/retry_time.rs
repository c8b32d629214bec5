//! Finds the retry time in a limit message.

use crate::classifier::{ClockTime, RetryTime};

const CUES: [&str; 6] = ["try again", "retry", "retrying", "resets", "reset", "regain access"];
const FILLERS: [&str; 6] = ["at", "on", "in", "after", "and", "about"];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Reads times such as `resets 3pm (Europe/Paris)`, `try again at Feb 1st, 2027 9:30 AM` and `retry in 1m30s`.
pub fn retry_time_in(message: &str) -> Option<RetryTime> {
    let lower = message.to_ascii_lowercase();
    let mut after_cues =
        CUES.iter().flat_map(|cue| lower.match_indices(cue)).map(|(start, cue)| &message[start + cue.len()..]);
    after_cues.find_map(|rest| {
        let words = rest.split([' ', ',', '(', ')', '\u{202f}']).map(|word| word.trim_matches(['.', ':', '"', '\n']));
        let words: Vec<&str> = words.filter(|word| !word.is_empty() && !FILLERS.contains(word)).take(8).collect();
        duration(&words).map(RetryTime::AfterMs).or_else(|| clock_time(&words).map(RetryTime::AtClock))
    })
}

fn split_number(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()))
}

fn duration(words: &[&str]) -> Option<u64> {
    let text = words.join(" ");
    let (mut rest, mut total) = (text.as_str(), None);
    loop {
        let (number, after) = split_number(rest.trim_start());
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(after.len()));
        let unit_ms: u64 = match unit {
            "ms" | "milliseconds" => 1,
            "s" | "sec" | "secs" | "second" | "seconds" => 1000,
            "m" | "min" | "mins" | "minute" | "minutes" => 60_000,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3_600_000,
            "d" | "day" | "days" => 86_400_000,
            _ => return total,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let Ok(thousandths) = format!("{whole}{fraction:0<3.3}").parse::<u64>() else { return total };
        if number.is_empty() {
            return total;
        }
        total = Some(total.unwrap_or(0u64).saturating_add(thousandths.saturating_mul(unit_ms) / 1000));
        rest = after;
    }
}

fn clock_time(mut words: &[&str]) -> Option<ClockTime> {
    let mut time = ClockTime { year: None, month_day: None, hour: 0, minute: 0, zone: None };
    let first = words.first()?.to_ascii_lowercase();
    if let [year, month, day] = first.split('-').collect::<Vec<_>>()[..] {
        (time.year, time.month_day) = (Some(year.parse().ok()?), Some((month.parse().ok()?, day.parse().ok()?)));
        words = &words[1..];
    } else if let Some(month) = MONTHS.iter().position(|month| first.starts_with(month)) {
        time.month_day = Some((month as u8 + 1, split_number(words.get(1)?).0.parse().ok()?));
        time.year = words.get(2).and_then(|year| year.parse().ok()).filter(|&year| year >= 2000);
        words = &words[2 + usize::from(time.year.is_some())..];
    }
    match time_of_day(words) {
        Some((hour, minute, used)) => (time.hour, time.minute, words) = (hour, minute, &words[used..]),
        None if time.month_day.is_none() => return None,
        None => {}
    }
    let is_zone = |word: &&&str| word.contains('/') && !word.contains(':') || ["UTC", "GMT"].contains(word);
    time.zone = words.first().filter(is_zone).map(|&zone| zone.to_owned());
    Some(time)
}

/// Reads `15:30`, `3pm` or `3:30 PM`, and says how many words that took.
fn time_of_day(words: &[&str]) -> Option<(u8, u8, usize)> {
    let first = words.first()?;
    let (digits, joined) = first.split_at(first.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(first.len()));
    let mut parts = digits.split(':');
    let hour: u8 = parts.next()?.parse().ok()?;
    let minute = parts.next().map(str::parse::<u8>).transpose().ok()?;
    let (half, used) = if joined.is_empty() { (*words.get(1).unwrap_or(&""), 2) } else { (joined, 1) };
    match half.to_ascii_lowercase().as_str() {
        "am" => Some((hour % 12, minute.unwrap_or(0), used)),
        "pm" => Some((hour % 12 + 12, minute.unwrap_or(0), used)),
        _ => Some((hour, minute?, 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock(year: Option<u16>, month_day: Option<(u8, u8)>, hour: u8, minute: u8, zone: Option<&str>) -> RetryTime {
        RetryTime::AtClock(ClockTime { year, month_day, hour, minute, zone: zone.map(str::to_owned) })
    }

    #[test]
    fn each_vendors_wording_gives_its_time() {
        for (message, expected) in [
            (
                "You've hit your limit · resets 3pm (America/New_York)",
                clock(None, None, 15, 0, Some("America/New_York")),
            ),
            ("Your limit will reset at 12:30am (UTC).", clock(None, None, 0, 30, Some("UTC"))),
            ("resets Jan 5, 9am (Asia/Tokyo)", clock(None, Some((1, 5)), 9, 0, Some("Asia/Tokyo"))),
            ("or try again at 11:24 AM.", clock(None, None, 11, 24, None)),
            ("try again at Feb 1st, 2027 9:05 PM.", clock(Some(2027), Some((2, 1)), 21, 5, None)),
            ("You will regain access on 2027-02-01 at 00:00 UTC.", clock(Some(2027), Some((2, 1)), 0, 0, Some("UTC"))),
            ("Please try again in 1m30.5s.", RetryTime::AfterMs(90_500)),
            ("Try again in 2 days 3 hours and 1 minute", RetryTime::AfterMs(183_660_000)),
            ("Suggested retry after 2s.", RetryTime::AfterMs(2000)),
        ] {
            assert_eq!(retry_time_in(message), Some(expected), "{message}");
        }
    }

    #[test]
    fn a_message_without_a_time_gives_none() {
        for message in [
            "Please try again later.",
            "exceeded retry limit, last status: 429",
            "try again in a moment",
            "retry 3 times",
            "retry s",
        ] {
            assert_eq!(retry_time_in(message), None, "{message}");
        }
    }
}
