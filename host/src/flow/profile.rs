//! Who runs a flow's stages, with what, and within which limits.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::document::Document;
use crate::config::Span;
use crate::error::{Error, Result};

const PLACEHOLDER: &str = "REPLACE_";
const MAX_STREAM_BYTES: u64 = 1 << 30;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub workspace_root: Option<String>,
    pub isolation_note: String,
    /// Turns the sandbox off.
    pub unconfined: bool,
    pub limits: Limits,
    pub agents: BTreeMap<String, Agent>,
    /// Text to add to a stage's prompt, by the stage's name.
    pub instructions: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub attempt: Span,
    /// From the approval of the scope.
    pub deadline: Span,
    pub stdout_bytes: u64,
    pub stderr_bytes: u64,
    /// Each running stage reserves its two caps out of this.
    pub reserved_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        let (attempt, deadline) = (Span(Duration::from_secs(600)), Span(Duration::from_secs(86_400)));
        Self { attempt, deadline, stdout_bytes: 8 << 20, stderr_bytes: 1 << 20, reserved_bytes: 36 << 20 }
    }
}

impl Limits {
    pub fn stages_at_once(&self) -> usize {
        (self.reserved_bytes / (self.stdout_bytes + self.stderr_bytes).max(1)) as usize
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    /// The name of a profile in `cli.d` or `api.d`, if it is not the agent's own.
    pub vendor: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// In place of the vendor's profile's.
    pub command: Vec<String>,
    /// The tool's version, as the user declares it.
    pub version: Option<String>,
    /// The only variables that it inherits.
    pub variables: Vec<String>,
    /// Where it may write, besides its own folder.
    pub writable: Vec<String>,
    pub policy: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
}

impl Profile {
    pub fn of(document: &Document) -> Result<Self> {
        if let Some(key) = placeholder(&document.parse()?) {
            return Err(Error::refused(format!("the profile's `{key}` is still a placeholder")).hint("replace it"));
        }
        let profile: Self = document.parse()?;
        if profile.limits.stdout_bytes.max(profile.limits.stderr_bytes) > MAX_STREAM_BYTES
            || profile.limits.stages_at_once() == 0
        {
            return Err(Error::refused(
                "stdout_bytes and stderr_bytes must each be at most 1 GiB, and fit in reserved_bytes",
            ));
        }
        Ok(profile)
    }
}

/// The key of the first value that was not filled in.
fn placeholder(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => text.contains(PLACEHOLDER).then(String::new),
        Value::Array(items) => items.iter().find_map(placeholder),
        Value::Object(fields) => fields
            .iter()
            .find_map(|(key, field)| Some(format!("{key}.{}", placeholder(field)?).trim_end_matches('.').into())),
        _ => None,
    }
}
