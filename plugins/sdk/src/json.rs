//! Reading vendors' JSON.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Refusal, Subject};

/// Returns the JSON object on a line of output, without the escape sequences that a terminal attracts.
pub fn object_text(line: &[u8]) -> Option<Cow<'_, str>> {
    let text = match str::from_utf8(line.trim_ascii()) {
        Ok(text) if text.starts_with('{') && text.ends_with('}') => return Some(text.into()),
        _ => crate::streams::strip_ansi(line),
    };
    let text = text.trim_start_matches('\u{feff}').trim();
    text.starts_with('{').then(|| text.to_owned().into())
}

/// Parses JSON into a type that may borrow from it.
pub fn borrowed<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    serde_json::from_str(text).ok()
}

/// Parses JSON of any shape, or gives `null`. Half of a surrogate pair, which JavaScript can write, becomes U+FFFD.
pub fn value(text: &str) -> Value {
    borrowed(text).or_else(|| borrowed(&without_lone_surrogates(text))).unwrap_or_default()
}

/// The object on a line of output, or null if there is none.
pub fn line(line: &[u8]) -> Value {
    value(&object_text(line).unwrap_or_default())
}

/// Returns a string's text, or nothing for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns an array's items, or none for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether a value is anything but `null`, `false`, zero or empty.
pub fn has_content(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_u64() != Some(0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// Returns a number that can be an HTTP status.
pub fn status(value: &Value) -> Option<u16> {
    value.as_u64().filter(|status| (100..600).contains(status))?.try_into().ok()
}

/// Returns the argument that says most about a tool call, such as its command or path.
pub fn tool_summary(input: &Value) -> String {
    let keys = ["command", "cmd", "file_path", "filePath", "path", "pattern", "url", "query", "description"];
    keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default().to_owned()
}

/// Reads a profile's `settings`, or refuses them with the cause.
pub fn settings<T: DeserializeOwned>(settings: &str) -> Result<T, Refusal> {
    serde_json::from_str(settings).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        Refusal::new(Subject::Settings, format!("bad settings: {cause}"), "correct the profile's [settings] table")
    })
}

fn without_lone_surrogates(mut rest: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(rest.len());
    while let Some(start) = rest.find('\\') {
        mended.push_str(&rest[..start]);
        rest = &rest[start..];
        let (kept, used) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (&rest[..12], 12),
            (Some(0xd800..=0xdfff), _) => ("\u{fffd}", 6),
            _ if rest.starts_with("\\\\") => ("\\\\", 2),
            _ => ("\\", 1),
        };
        mended.push_str(kept);
        rest = &rest[used..];
    }
    mended + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_does_not_lose_the_event() {
        assert_eq!(value(r#"{"a":"\ud83d \ud83d\ude00 \\ud83d"}"#)["a"], "\u{fffd} 😀 \\ud83d");
    }

    #[test]
    fn an_object_is_found_among_escape_sequences() {
        assert_eq!(object_text(b"\x1b[?25l{\"a\":1}\x1b[0m\r").unwrap(), r#"{"a":1}"#);
        assert_eq!(object_text(b"Loading {1}"), None);
    }
}
