//! Codex's log on stderr, which tells what its JSON leaves out: each request's tokens, subagents, code cells and delays.

/// Telemetry's events, in the form that holds no prompt, command or account.
const EVENTS: &str = "codex_otel.trace_safe";
const STREAM_RETRIES: &str = "codex_core::responses_retry";

/// The name that [`Entry`] gives to a line on a retried stream, which has none of its own.
pub const STREAM_RETRY: &str = "stream_retry";

/// What `RUST_LOG` must hold.
pub fn filter() -> String {
    format!("{STREAM_RETRIES}=warn,{EVENTS}=trace")
}

pub struct Entry<'a> {
    pub name: &'a str,
    /// Words of the form `key=value`.
    fields: &'a str,
}

impl<'a> Entry<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        // A line starts with its time and level. The user's own filter may add spans before the target.
        if !line.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let (target, fields) = split_at_target(line)?;
        let mut entry = Self { name: STREAM_RETRY, fields };
        match target {
            EVENTS => entry.name = entry.field("event.name")?,
            STREAM_RETRIES => {}
            _ => return None,
        }
        Some(entry)
    }

    /// A value of one word.
    pub fn field(&self, key: &str) -> Option<&'a str> {
        let value = self.fields.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))?;
        Some(value.trim_matches('"'))
    }

    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.field(key)?.parse().ok()
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.fields.contains(text)
    }
}

/// The line's target, which is its first word of the form `codex_NAME:`, and all that follows.
fn split_at_target(line: &str) -> Option<(&str, &str)> {
    let mut rest = line;
    loop {
        let (word, after) = rest.split_once(' ')?;
        if let Some(target) = word.strip_suffix(':').filter(|word| word.starts_with("codex_") && !word.contains('{')) {
            return Some((target, after));
        }
        rest = after;
    }
}
