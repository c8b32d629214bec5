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

/// A text, printable and on one line.
pub fn single_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
}

/// Bounds a stream that is still to be redacted. The line that is cut goes whole, since the end of a secret would not
/// be recognised. If that is the only line, the word does.
pub fn keep_end(bytes: &mut Vec<u8>, max_bytes: usize) {
    let Some(excess @ 1..) = bytes.len().checked_sub(max_bytes) else { return };
    let kept = &bytes[excess..];
    let line_end = memchr::memchr(b'\n', kept.trim_ascii_end());
    let cut_part = line_end.or_else(|| kept.iter().position(u8::is_ascii_whitespace)).unwrap_or(kept.len());
    bytes.drain(..excess + cut_part);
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

/// A heading and its items, each printable and on a line of its own.
pub fn list(heading: &str, items: impl IntoIterator<Item = String>) -> String {
    let lines = [heading.to_owned()].into_iter().chain(items.into_iter().map(|item| format!("  - {item}")));
    lines.map(|line| printable(&line).replace('\n', "\\n")).collect::<Vec<_>>().join("\n")
}

/// One line that Markdown shows as it is, also in a table.
pub fn markdown_text(text: &str) -> String {
    let line = single_line(text);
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

/// Whether a variable's name says that its value is secret.
pub fn names_a_secret(variable: &str) -> bool {
    const SECRET_NAMES: [&str; 7] = ["APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIAL", "COOKIE"];
    const SECRET_NAME_PARTS: [&str; 6] = ["KEY", "KEYS", "PASS", "PAT", "AUTH", "HEADERS"];
    /// Endings of variables that only speak of a secret.
    const HARMLESS_ENDINGS: [&str; 8] = ["_FILE", "_PATH", "_DIR", "_SOCK", "_TOKENS", "_ENV", "_URL", "_METHOD"];

    let upper = variable.to_ascii_uppercase();
    let is_named = SECRET_NAMES.iter().any(|word| upper.contains(word))
        || upper.split('_').any(|part| SECRET_NAME_PARTS.contains(&part));
    is_named && !HARMLESS_ENDINGS.iter().any(|ending| upper.ends_with(ending))
}
