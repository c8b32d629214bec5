//! Durations, as flags and keys write them.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

/// Longer than any run, and short enough to add to any clock.
const LONGEST: Duration = Duration::from_secs(3650 * 86_400);

/// Reads `90` (seconds), `500ms`, `1.5s`, `10m`, `1h30m` or `2d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text
            .parse::<jiff::Span>()
            .ok()
            .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()),
    };
    match parsed {
        Some(duration) if !duration.is_zero() => Ok(duration.min(LONGEST)),
        _ => Err(format!("{text:?} is not a duration above zero, such as 30s, 10m or 1h30m")),
    }
}

/// A duration in a file.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Span(pub Duration);

impl TryFrom<Value> for Span {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        parse_duration(&value.as_str().map_or_else(|| value.to_string(), str::to_owned)).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_write_them() {
        for (text, milliseconds) in
            [("90", 90_000), ("0.5", 500), ("500ms", 500), ("1.5s", 1500), ("1h30m", 5_400_000), ("2d", 172_800_000)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(milliseconds)), "{text}");
        }
        for text in ["", "0", "-5s", "soon", "NaN", "1e400"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
