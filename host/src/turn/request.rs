//! What a user asks of a turn.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{Candidate, Subject};
use crate::config::{ApiProfile, CliProfile, Config, Span};
use crate::error::{Error, Result};
use crate::plugin::wit;
use crate::process::TERMINAL;
use crate::{http, sandbox};

/// Several times the largest context window.
pub const MAX_PROMPT_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Permission {
    /// Read, and change nothing
    ReadOnly,
    /// Change files in the working folder
    Edit,
    /// Anything, without asking
    Full,
}

impl Permission {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Edit => "edit",
            Self::Full => "full",
        }
    }
}

impl From<Permission> for wit::Permission {
    fn from(permission: Permission) -> Self {
        match permission {
            Permission::ReadOnly => Self::ReadOnly,
            Permission::Edit => Self::Edit,
            Permission::Full => Self::Full,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Executor {
    /// Pipes
    #[default]
    Pipe,
    /// A Unix pseudo-terminal
    Pty,
    /// A Windows pseudo-console
    Conpty,
    /// Whatever suits: pipes for a turn
    Auto,
}

impl Executor {
    pub fn is_terminal(self) -> Result<bool> {
        let name = match self {
            Self::Pipe | Self::Auto => return Ok(false),
            Self::Pty => "pty",
            Self::Conpty => "conpty",
        };
        let absent = Error::refused(format!("this system has no {name} executor"));
        (name == TERMINAL).then_some(true).ok_or(absent.hint(format!("use --executor {TERMINAL}")))
    }
}

/// How long a turn may take. What is not set comes from the profile.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    /// How long failed attempts may go on.
    pub retry_for: Option<Duration>,
}

impl Limits {
    pub(super) fn or(self, [timeout, idle_timeout, retry_for]: [Option<Span>; 3]) -> Self {
        let or = |given: Option<Duration>, profile: Option<Span>| given.or(profile.map(|span| span.0));
        Self {
            timeout: or(self.timeout, timeout),
            idle_timeout: or(self.idle_timeout, idle_timeout),
            retry_for: or(self.retry_for, retry_for),
        }
    }
}

/// Everything about a turn but its vendor and prompt.
#[derive(Clone, Default)]
pub struct Request {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub permission: Option<Permission>,
    pub resume: Option<String>,
    /// Whether `resume` names a conversation that was begun with this same request.
    pub continuing: bool,
    pub system_prompt: Option<String>,
    pub cwd: Option<PathBuf>,
    /// The user's own arguments for the vendor.
    pub arguments: Vec<String>,
    pub executor: Executor,
    pub limits: Limits,
    /// Whether to spare what a successful turn leaves running.
    pub keep_children: bool,
    /// Whether more prompts may follow.
    pub conversation: bool,
    /// Whether the folder is our own or trusted by the user, so that the vendor's trust checks are waived.
    pub trust_folder: bool,
    /// The folder that `cwd` is a worktree's copy of.
    pub worktree_of: Option<PathBuf>,
    /// The role that the project's guards see.
    pub role: Option<String>,
    pub no_guards: bool,
    /// Whether the run is no project's work, so that no hooks apply.
    pub no_project: bool,
    pub sandbox: sandbox::Options,
    /// Folders that it must not see into. With these it is confined, whatever its permission.
    pub hidden: Option<Vec<PathBuf>>,
    /// The command by which its work will be judged, and which it may therefore run.
    pub check: Option<String>,
}

pub fn check_prompt(prompt: &str) -> Result<()> {
    if prompt.trim().is_empty() {
        return Err(Error::refused("the prompt is empty").hint("give it with --prompt TEXT or --prompt-file FILE"));
    }
    if prompt.len() as u64 > MAX_PROMPT_BYTES {
        return Err(Error::refused(format!("the prompt is larger than the limit of {} MiB", MAX_PROMPT_BYTES >> 20)));
    }
    Ok(())
}

/// Everything about an API turn but its provider and prompt.
#[derive(Clone, Default)]
pub struct ApiOptions {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub system_prompt: Option<String>,
    pub max_tokens: Option<u32>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub limits: Limits,
    /// Whether more prompts may follow.
    pub conversation: bool,
}

impl ApiOptions {
    /// Another server or key than the profile's is another account.
    pub fn subject(&self, profile: &ApiProfile) -> Subject {
        let origin = self
            .base_url
            .as_deref()
            .and_then(|url| http::parse_url(url).ok())
            .map(|url| url.origin().ascii_serialization());
        let account =
            [self.api_key_env.clone(), origin].into_iter().flatten().reduce(|name, origin| format!("{name}@{origin}"));
        Subject::new(&profile.name, account.as_deref(), self.model.as_deref().or(profile.model.as_deref()))
    }
}

impl Request {
    /// This request for a vendor, then one for each fallback. The model and the vendor's arguments are the first's alone.
    pub fn with_fallback(
        self,
        config: &Config,
        vendor: &str,
        account: Option<&str>,
        fallback: &[Candidate],
    ) -> Result<Vec<(CliProfile, Self)>> {
        let others = fallback.iter().map(|next| {
            Ok((
                config.cli(&next.vendor)?,
                Self { model: next.model.clone(), arguments: Vec::new(), resume: None, ..self.clone() },
            ))
        });
        [Ok((config.cli_as(vendor, account)?, self.clone()))].into_iter().chain(others).collect()
    }

    pub fn subject(&self, profile: &CliProfile) -> Subject {
        Subject::new(&profile.name, profile.account.as_deref(), self.model.as_deref().or(profile.model.as_deref()))
    }
}
