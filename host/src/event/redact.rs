//! Keeps secrets out of logs and messages: known values, and words shaped like keys.

use std::borrow::Cow;
use std::env;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input};
use serde_json::Value;

use super::Redacted;
use crate::config::Redact;
use crate::error::Error;

const MASK: &str = "[REDACTED]";
/// A shorter value would mask ordinary words.
const MIN_SECRET_BYTES: usize = 6;
/// What must follow a key's prefix. Real keys have more, and words such as `sk-learn` less.
const MIN_KEY_BODY_BYTES: usize = 12;
/// The most that a stream holds back. The rest of a longer key-shaped word is dropped as it comes.
const MAX_HELD_KEY_BYTES: usize = 4096;

/// Masks secrets. Clones share what they know.
#[derive(Clone, Default)]
pub struct Redactor(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    /// The keys' prefixes, then the secret values.
    patterns: Vec<String>,
    prefix_count: usize,
    /// The variable that holds each secret value.
    holders: Vec<String>,
    variables: Vec<String>,
    /// Built on first use, since most runs show nothing that needs it.
    searcher: Option<AhoCorasick>,
}

/// A secret variable, and one line of its value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Secret {
    pub variable: String,
    pub value: String,
}

impl Redactor {
    /// Knows the configured key shapes, and the secrets in our own environment.
    pub fn new(settings: &Redact) -> Self {
        let redactor = Self::with_prefixes(settings.prefixes.clone());
        redactor.known().variables.clone_from(&settings.variables);
        for (name, value) in env::vars_os() {
            redactor.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        redactor
    }

    fn with_prefixes(mut patterns: Vec<String>) -> Self {
        patterns.push("Bearer ".into());
        patterns.retain(|prefix| !prefix.is_empty());
        Self(Arc::new(Mutex::new(Known { prefix_count: patterns.len(), patterns, ..Known::default() })))
    }

    /// Learns a variable's value if its name says that it is secret, and the password of any URL in it.
    pub fn learn_variable(&self, name: &str, value: &str) {
        if crate::text::names_a_secret(name) || self.known().variables.iter().any(|listed| listed == name) {
            self.learn(name, value);
        }
        let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        if let Some((_, password)) = authority.and_then(|authority| authority.rsplit_once('@')?.0.split_once(':')) {
            self.learn(name, password);
        }
    }

    /// Learns a secret. Each line counts alone, since output is often logged by the line.
    pub fn learn(&self, variable: &str, secret: &str) {
        let mut known = self.known();
        for line in secret.lines().map(str::trim).filter(|line| line.len() >= MIN_SECRET_BYTES) {
            let quoted = Value::from(line).to_string();
            for form in [line, &quoted[1..quoted.len() - 1]] {
                if !known.patterns[known.prefix_count..].iter().any(|pattern| pattern == form) {
                    known.patterns.push(form.to_owned());
                    known.holders.push(variable.to_owned());
                    known.searcher = None;
                }
            }
        }
    }

    pub fn redact<'a>(&self, text: &'a str) -> Redacted<'a> {
        Redacted(if text.len() < MIN_SECRET_BYTES { text.into() } else { masked(text, &self.known().find(text, 0)) })
    }

    /// The variables' values that a text holds. A word that is only shaped like a key does not count.
    pub fn secrets_in(&self, text: &str) -> Vec<Secret> {
        let mut known = self.known();
        if known.holders.is_empty() {
            return Vec::new();
        }
        let hits: Vec<usize> =
            known.searcher().find_overlapping_iter(text).map(|hit| hit.pattern().as_usize()).collect();
        let secret = |pattern: usize| {
            let variable = known.holders[pattern.checked_sub(known.prefix_count)?].clone();
            Some(Secret { variable, value: known.patterns[pattern].clone() })
        };
        hits.into_iter().filter_map(secret).collect()
    }

    pub fn redact_error(&self, error: Error) -> Error {
        let safe = |text: String| self.redact(&text).into_owned();
        Error { message: safe(error.message), hint: error.hint.map(safe), ..error }
    }

    /// Masks every string in a document.
    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Redacted(Cow::Owned(safe)) = self.redact(text) {
                    *text = safe;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.redact_json(field)),
            _ => {}
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_key_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)
}

fn key_length(text: &str) -> usize {
    text.bytes().take_while(|&byte| is_key_byte(byte)).count()
}

/// Whether a word may start here. An escape such as `\n` or `ESC[1m` ends the word before it.
fn starts_word(before: &str) -> bool {
    let after_style = || {
        before
            .strip_suffix('m')
            .is_some_and(|rest| rest.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';').ends_with('['))
    };
    !before.ends_with(|c: char| c.is_ascii_alphanumeric()) || before.bytes().nth_back(1) == Some(b'\\') || after_style()
}

impl Known {
    fn searcher(&mut self) -> &AhoCorasick {
        self.searcher.get_or_insert_with(|| {
            let mut builder = AhoCorasick::builder();
            builder
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .build(&self.patterns)
                .expect("an environment is far below its limits")
        })
    }

    /// Where the secrets are from an offset on, in order and apart.
    fn find(&mut self, text: &str, from: usize) -> Vec<Range<usize>> {
        let prefix_count = self.prefix_count;
        let (mut found, mut word_end) = (Vec::<Range<usize>>::new(), 0);
        for hit in self.searcher().find_overlapping_iter(Input::new(text).range(from..)) {
            let mut range = hit.range();
            if hit.pattern().as_usize() < prefix_count {
                if range.end >= word_end {
                    word_end = range.end + key_length(&text[range.end..]);
                }
                if word_end - range.end < MIN_KEY_BODY_BYTES || !starts_word(&text[..range.start]) {
                    continue;
                }
                range.end = word_end;
            }
            while let Some(earlier) = found.pop_if(|earlier| earlier.end > range.start) {
                range = earlier.start.min(range.start)..earlier.end.max(range.end);
            }
            found.push(range);
        }
        found
    }

    /// Where the end of a text starts to look like a secret that has not fully arrived.
    fn unfinished(&self, text: &str, from: usize) -> usize {
        let word_start = text.len() - text.bytes().rev().take_while(|&byte| is_key_byte(byte)).count();
        let starts = self.patterns.iter().enumerate().flat_map(|(index, pattern)| {
            let nearby = text.len().saturating_sub(pattern.len() - 1).max(from)..text.len();
            let cut = nearby.into_iter().find(|&start| pattern.as_bytes().starts_with(&text.as_bytes()[start..]));
            let from = text.floor_char_boundary(word_start.saturating_sub(pattern.len()).max(from));
            let open_keys = (index < self.prefix_count).then(|| text[from..].match_indices(pattern.as_str()));
            let open_key =
                open_keys.into_iter().flatten().map(|(at, _)| from + at).find(|&at| starts_word(&text[..at]));
            cut.into_iter().chain(open_key)
        });
        starts.min().unwrap_or(text.len())
    }
}

fn masked<'a>(text: &'a str, secrets: &[Range<usize>]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return text.into();
    }
    let (mut safe, mut end) = (String::new(), 0);
    for secret in secrets {
        safe.extend([&text[end..secret.start], MASK]);
        end = secret.end;
    }
    (safe + &text[end..]).into()
}

/// Redacts text that arrives in pieces, holding back an end that may be the start of a secret.
pub struct RedactedStream {
    redactor: Redactor,
    /// A little text that was already given, which tells whether a word starts, and then what is held.
    window: String,
    given: usize,
    inside_long_key: bool,
}

impl RedactedStream {
    /// Enough for the longest colour sequence.
    const CONTEXT_BYTES: usize = 48;

    pub fn new(redactor: Redactor) -> Self {
        Self { redactor, window: String::new(), given: 0, inside_long_key: false }
    }

    pub fn feed(&mut self, mut piece: &str) -> String {
        if self.inside_long_key {
            piece = &piece[key_length(piece)..];
            self.inside_long_key = piece.is_empty();
        }
        self.window.push_str(piece);
        let mut held = self.redactor.known().unfinished(&self.window, self.given);
        let rest = &self.window[held..];
        if rest.bytes().rev().take_while(|&byte| is_key_byte(byte)).count() > MAX_HELD_KEY_BYTES {
            (held, self.inside_long_key) = (self.window.len(), true);
        }
        self.release(held)
    }

    pub fn finish(&mut self) -> String {
        self.release(self.window.len())
    }

    fn release(&mut self, mut end: usize) -> String {
        let secrets = self.redactor.known().find(&self.window, self.given);
        end = secrets.iter().find(|secret| secret.contains(&end)).map_or(end, |straddling| straddling.start);
        let inside = secrets.iter().filter(|secret| secret.end <= end);
        let inside: Vec<_> = inside.map(|secret| secret.start - self.given..secret.end - self.given).collect();
        let safe = masked(&self.window[self.given..end], &inside).into_owned();
        let dropped = self.window.floor_char_boundary(end.saturating_sub(Self::CONTEXT_BYTES));
        self.window.drain(..dropped);
        self.given = end - dropped;
        safe
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn redactor() -> Redactor {
        let redactor = Redactor::with_prefixes(vec!["sk-".into(), "AIza".into()]);
        redactor.learn_variable("MY_TOKEN", "hunter2 hunter2\n");
        redactor.learn_variable("https_proxy", "http://me:pr0xy-pw@proxy:8080/");
        redactor.learn_variable("MAX_OUTPUT_TOKENS", "1000000");
        redactor
    }

    #[test]
    fn values_and_key_shapes_are_masked_and_ordinary_words_are_not() {
        let text = r"hunter2 hunter2, pr0xy-pw, x\nsk-0123456789abcdef Bearer abcdefghijklmnop";
        assert_eq!(&*redactor().redact(text), r"[REDACTED], [REDACTED], x\n[REDACTED] [REDACTED]");
        let ordinary = "task-0123456789abcdef sk-learn 1000000 Bearer of news";
        assert_eq!(&*redactor().redact(ordinary), ordinary);
    }

    #[test]
    fn an_endless_key_is_masked_in_bounded_memory() {
        let mut stream = RedactedStream::new(redactor());
        let mut safe = stream.feed("a sk-");
        (0..100).for_each(|_| safe += &stream.feed(&"x".repeat(1000)));
        assert!(stream.window.len() < 2 * MAX_HELD_KEY_BYTES);
        assert_eq!(safe + &stream.feed(" b") + &stream.finish(), "a [REDACTED] b");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

        #[test]
        fn a_stream_is_redacted_the_same_however_it_is_cut(
            words in prop::collection::vec(prop::sample::select(&["hunter2", " ", "sk-", "AIza", "0123456789", "ta", "é", "\n", "Bearer ", "pr0xy-pw", "\x1b[1m"][..]), 0..24),
            size in 1..12usize,
        ) {
            let (text, mut stream) = (words.concat(), RedactedStream::new(redactor()));
            let characters: Vec<char> = text.chars().collect();
            let safe: String = characters.chunks(size).map(|piece| stream.feed(&piece.iter().collect::<String>())).collect();
            prop_assert_eq!(safe + &stream.finish(), redactor().redact(&text).into_owned());
        }
    }
}
