//! Text for people: other people's made fit to show, and our own.

use std::borrow::Cow;
use std::time::Duration;

/// Writes control characters as escapes, apart from line ends and tabs, so that text cannot drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let drives = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !text.contains(drives) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if drives(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

/// Escapes the control characters that JSON allows in a string, and that some terminals obey.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    if !json.as_bytes().contains(&0xc2) {
        return json.into();
    }
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c.is_control() && !c.is_ascii() { safe += &format!("\\u{:04x}", c as u32) } else { safe.push(c) }
    }
    safe.into()
}

/// The start of a text, printable and on one line.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    let start: String = words.take(max_chars + 2).collect();
    shortened(&printable(start.trim_end()), max_chars).into_owned()
}

/// A text cut to a length, with an ellipsis if it was longer.
pub fn shortened(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// A duration as people say it, such as `1m 30s`.
pub fn duration(duration: Duration) -> String {
    let rounded = if duration.as_secs() >= 10 { duration.as_secs() * 1000 } else { duration.as_millis() as u64 };
    format!("{:#}", jiff::SignedDuration::from_millis(rounded.try_into().unwrap_or(i64::MAX)))
}

/// A count with its noun, such as `2 processes`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// A message, followed by the last few lines of what a program said.
pub fn with_last_lines(message: String, said: &str) -> String {
    let mut last: Vec<_> = said.lines().rev().filter(|line| !line.trim().is_empty()).take(5).collect();
    last.reverse();
    let last: Vec<_> = last.into_iter().map(|line| shortened(line.trim_end(), 350)).collect();
    if last.is_empty() { message } else { format!("{message}: {}", last.join("\n")) }
}

/// A heading and its items, each printable and on a line of its own.
pub fn list(heading: &str, items: impl IntoIterator<Item = String>) -> String {
    let lines = [heading.to_owned()].into_iter().chain(items.into_iter().map(|item| format!("  - {item}")));
    lines.map(|line| printable(&line).replace('\n', "\\n")).collect::<Vec<_>>().join("\n")
}

/// One line that Markdown shows as it is, also in a table.
pub fn markdown_text(text: &str) -> String {
    let line = one_line(text, 1000);
    let (mut safe, mut before) = (String::new(), ' ');
    for c in line.chars() {
        // An underscore inside a word means nothing, and `//` would make a link.
        if "\\`*[]<>|&#!~@$".contains(c) || c == '_' && !before.is_alphanumeric() || c == '/' && before == ':' {
            safe.push('\\');
        }
        safe.push(c);
        before = c;
    }
    safe
}

/// A name that nothing else has.
pub fn random_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}
