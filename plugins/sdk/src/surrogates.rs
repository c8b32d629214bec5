//! A gateway that is written in JavaScript or Java may cut a character in two, between one event's text and the next's.

use std::borrow::Cow;

const ESCAPE_BYTES: usize = r"\ud83d".len();

#[derive(Default)]
pub struct SplitPairs {
    /// The escape of a first half that waits for its second.
    held: Option<String>,
}

impl SplitPairs {
    /// Moves a first half from the end of a string in this JSON to its second half in a later one.
    pub fn join<'a>(&mut self, json: &'a str) -> Cow<'a, str> {
        let mut json = Cow::Borrowed(json);
        if !json.contains(r"\u") {
            return json;
        }
        let second = halves(&json, 0xdc00).find(|&start| json[..start].ends_with('"'));
        if let Some(start) = second
            && let Some(first) = self.held.take()
        {
            json.to_mut().insert_str(start, &first);
        }
        let first = halves(&json, 0xd800).find(|start| json[start + ESCAPE_BYTES..].starts_with('"'));
        if let Some(start) = first {
            self.held = Some(json.to_mut().drain(start..start + ESCAPE_BYTES).collect());
        }
        json
    }
}

/// Where the escapes of the 1,024 halves from `lowest` on start.
fn halves(json: &str, lowest: u16) -> impl Iterator<Item = usize> {
    json.match_indices(r"\u").map(|(start, _)| start).filter(move |&start| {
        let unit = json.get(start + 2..start + ESCAPE_BYTES).and_then(|digits| u16::from_str_radix(digits, 16).ok());
        let is_escape = || json[..start].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0;
        unit.is_some_and(|unit| unit & 0xfc00 == lowest) && is_escape()
    })
}
