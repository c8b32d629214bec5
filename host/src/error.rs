//! The one error type: a kind, a cause, and what to do next.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// Whose fault an error is, which decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Bad usage or input. Nothing was started.
    Refused,
    /// A plugin trapped, overran a limit or gave a bad answer.
    PluginFault,
    /// The work was begun and could not be finished.
    Failed,
    /// A program could not be started.
    NotLaunched,
    /// An API's key is not set.
    NoKey,
    /// A signal asked us to stop.
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub hint: Option<String>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn refused(message: impl Into<String>) -> Self {
        Self { kind: Kind::Refused, message: message.into(), hint: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self { kind: Kind::Failed, ..Self::refused(message) }
    }

    pub fn cancelled(signal: &str) -> Self {
        Self { kind: Kind::Cancelled, ..Self::refused(format!("stopped by {signal}")) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Refuses a name that is not among the known ones.
    pub fn unknown(what: &str, name: &str, known: &[impl AsRef<str>]) -> Self {
        let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        let suggestion = nearest(name, &known).map(|nearest| format!("did you mean `{nearest}`? ")).unwrap_or_default();
        Self::refused(format!("unknown {what} `{name}`")).hint(format!("{suggestion}known: {}", known.join(", ")))
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// The known name that a misspelt one most likely means.
fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let scored = known
        .iter()
        .map(|candidate| (strsim::jaro_winkler(&name.to_lowercase(), &candidate.to_lowercase()), *candidate));
    scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// Says what was being done when another error happened.
pub trait Context<T> {
    fn or_refuse(self, doing: impl Display) -> Result<T>;
    fn or_fail(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn or_refuse(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::refused(format!("{doing}: {cause}")))
    }

    fn or_fail(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::failed(format!("{doing}: {cause}")))
    }
}
