//! Short ways to make the interface's records.

use crate::{Pair, Refusal, Subject, VendorError};

impl Refusal {
    /// Refuses a part of the request, and says what to do instead.
    pub fn new(subject: Subject, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { subject, message: message.into(), hint: Some(hint.into()) }
    }
}

impl VendorError {
    /// An error of which only the words are known.
    pub fn new(message: impl Into<String>) -> Self {
        Self { code: None, status: None, message: message.into(), retry_after_ms: None, details: None }
    }

    /// An error with the HTTP status behind it, if that is known.
    pub fn with_status(status: Option<u16>, message: impl Into<String>) -> Self {
        Self { status, ..Self::new(message) }
    }

    /// An error with a name.
    pub fn coded(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: Some(code.into()), ..Self::new(message) }
    }

    /// Whether the message holds any of these lower-case phrases, in whatever case.
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let message = self.message.to_ascii_lowercase();
        phrases.iter().any(|phrase| message.contains(phrase))
    }
}

impl Pair {
    /// A variable or a header.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into() }
    }
}
