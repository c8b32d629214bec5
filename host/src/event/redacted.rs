//! Text that holds no secret. Only such text can be cut, since half a secret is no longer recognised.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::Deref;

use crate::text;

/// What a [`super::Redactor`] gives.
#[derive(Debug)]
pub struct Redacted<'a>(pub(super) Cow<'a, str>);

impl Redacted<'_> {
    pub fn into_owned(self) -> String {
        self.0.into_owned()
    }

    /// Its start, with an ellipsis if it was longer.
    pub fn shortened(&self, max_chars: usize) -> String {
        shortened(self, max_chars)
    }

    /// Its start, printable and on one line.
    pub fn one_line(&self, max_chars: usize) -> String {
        let words = self.split_whitespace().flat_map(|word| word.chars().chain([' ']));
        let start: String = words.take(max_chars + 2).collect();
        shortened(&text::printable(start.trim_end()), max_chars)
    }

    pub fn end(&self, max_bytes: usize) -> &str {
        &self[self.ceil_char_boundary(self.len().saturating_sub(max_bytes))..]
    }

    /// A message, followed by the last few lines of this text if it has any.
    pub fn last_lines_after(&self, message: impl Display) -> String {
        let lines = self.lines().rev().filter(|line| !line.trim().is_empty());
        let mut last: Vec<_> = lines.take(5).map(|line| shortened(line.trim_end(), 350)).collect();
        last.reverse();
        if last.is_empty() { message.to_string() } else { format!("{message}: {}", last.join("\n")) }
    }
}

fn shortened(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

impl Deref for Redacted<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Display for Redacted<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self)
    }
}
