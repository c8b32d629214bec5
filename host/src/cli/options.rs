//! Flags that several commands share.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use serde::Serialize;

use super::{console, printer};
use crate::config::{Config, folders, parse_duration};
use crate::error::{Context, Error, Result};
use crate::process::AllowedHost;
use crate::turn::{self, ApiOptions, Host, Limits, Permission, Request};
use crate::{files, sandbox};

/// The flags that every command takes.
#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// Print JSON and nothing else on stdout, also on failure
    #[arg(long, global = true)]
    pub json: bool,
    /// A folder of configuration, laid over the built-in and the user's
    #[arg(long, value_name = "DIR", global = true)]
    config_dir: Option<PathBuf>,
}

impl Common {
    pub fn host(&self, log: Option<&Path>) -> Result<Host> {
        Host::new(Config::load(self.config_dir.as_deref())?, log, console::warning)
    }

    /// For a process that runs later, and elsewhere.
    pub fn config_dir(&self) -> Option<PathBuf> {
        self.config_dir.as_ref().and_then(|folder| std::path::absolute(folder).ok())
    }

    /// Prints a result for a script, or the same for a person if there is anything to say.
    pub fn show(&self, result: &impl Serialize, text: impl Display) -> Result<()> {
        match self.json {
            true => printer::print_json(result),
            false => Some(text.to_string()).filter(|text| !text.is_empty()).map_or(Ok(()), printer::line),
        }
    }

    /// Shows what someone is to agree to, in full.
    pub fn offer(&self, heading: &str, items: impl IntoIterator<Item = String>) -> Result<()> {
        let list = crate::text::list(heading, items);
        if !self.json {
            return printer::line(list);
        }
        console::say(list);
        Ok(())
    }

    pub fn refuse_json(&self, what: &str) -> Result<()> {
        if self.json {
            Err(Error::refused(format!("{what} has no JSON form")).hint("leave out --json"))
        } else {
            Ok(())
        }
    }
}

#[derive(Args)]
#[group(multiple = false)]
pub struct PromptOptions {
    /// The prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// A file that holds the prompt, or - for stdin
    #[arg(long, value_name = "FILE")]
    prompt_file: Option<PathBuf>,
}

impl PromptOptions {
    pub fn read(&self) -> Result<String> {
        let prompt = self.text()?;
        turn::check_prompt(&prompt)?;
        Ok(prompt)
    }

    /// What was given, which may be nothing.
    pub fn text(&self) -> Result<String> {
        match &self.prompt_file {
            None => Ok(self.prompt.clone().unwrap_or_default()),
            Some(path) => read_file_or_stdin(path, turn::MAX_PROMPT_BYTES)
                .or_refuse(format_args!("cannot read the prompt from {}", path.display())),
        }
    }

    pub fn is_on_stdin(&self) -> bool {
        self.prompt_file.as_ref().is_some_and(|path| path == "-")
    }
}

pub fn read_file_or_stdin(path: &Path, limit: u64) -> io::Result<String> {
    if path == "-" { files::read_text(io::stdin(), limit) } else { files::read_text(File::open(path)?, limit) }
}

#[derive(Args)]
pub struct LimitOptions {
    /// The longest a turn may take, such as 90s or 2h [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// The longest the vendor may be silent while no tool runs [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    idle_timeout: Option<Duration>,
    /// The longest that failed attempts may be retried [default: 5m, or 30s while a fallback can take over]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    retry_for: Option<Duration>,
}

impl From<&LimitOptions> for Limits {
    fn from(options: &LimitOptions) -> Self {
        Self { timeout: options.timeout, idle_timeout: options.idle_timeout, retry_for: options.retry_for }
    }
}

#[derive(Args)]
pub struct OutputOptions {
    /// Print text as it comes, commentary included
    #[arg(long)]
    pub stream: bool,
    /// Append events to this file
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
}

#[derive(Args)]
pub struct ApiServerOptions {
    /// Another server that speaks the provider's protocol
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The variable that holds the key [default: the profile's]
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// The most tokens that a reply may take
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_tokens: Option<u32>,
}

impl ApiServerOptions {
    pub fn options(&self) -> ApiOptions {
        ApiOptions {
            base_url: self.base_url.clone(),
            api_key_env: self.api_key_env.clone(),
            max_tokens: self.max_tokens,
            ..ApiOptions::default()
        }
    }
}

#[derive(Args)]
pub struct SandboxOptions {
    /// Let the agent's commands reach this host; with no port, 80 and 443. May be repeated
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_host: Vec<AllowedHost>,
    /// Let the agent write this file or folder too, or reach this socket. May be repeated
    #[arg(long, value_name = "PATH", value_parser = parse_writable)]
    writable: Vec<PathBuf>,
    /// Let it run these commands where they cannot be contained, such as "npm test*". May be repeated
    #[arg(long, value_name = "PATTERN", value_parser = NonEmptyStringValueParser::new())]
    allow_command: Vec<String>,
    /// Leave the permission to the vendor alone
    #[arg(long, conflicts_with_all = ["allow_host", "writable"])]
    no_sandbox: bool,
}

impl SandboxOptions {
    pub fn options(&self) -> sandbox::Options {
        sandbox::Options {
            off: self.no_sandbox,
            hosts: self.allow_host.clone(),
            writable: self.writable.clone(),
            commands: self.allow_command.clone(),
        }
    }
}

/// A path that leads down from the working folder need not exist, since that may be a worktree yet to be made.
fn parse_writable(text: &str) -> Result<PathBuf, String> {
    let path = folders::expand_home(text);
    if !text.is_empty() && path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Ok(path);
    }
    files::canonicalize(path).map_err(|error| format!("{error}; make it first"))
}

/// How an agent is to run.
#[derive(Args)]
pub struct AgentOptions {
    /// The model [default: the profile's, else the vendor's]
    #[arg(long)]
    pub model: Option<String>,
    /// The reasoning effort, such as low, medium or high
    #[arg(long)]
    effort: Option<String>,
    /// What the agent may do [default: read-only]
    #[arg(long)]
    permission: Option<Permission>,
    /// The folder in which the agent runs
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// One of the profile's [accounts]
    #[arg(long, value_name = "NAME")]
    pub account: Option<String>,
    /// Text to add to the vendor's system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append_system_prompt: Option<String>,
    /// Run without the project's guards, as a vendor that has no hooks must
    #[arg(long)]
    no_guards: bool,
    /// Let the folder's own hooks, MCP servers and plugins run, in this run alone
    #[arg(long)]
    trust_folder: bool,
    #[command(flatten)]
    sandbox: SandboxOptions,
    /// Arguments for the vendor's program
    #[arg(last = true, value_name = "VENDOR_ARGUMENTS")]
    arguments: Vec<String>,
}

impl AgentOptions {
    pub fn request(&self) -> Request {
        Request {
            model: self.model.clone(),
            effort: self.effort.clone(),
            permission: self.permission,
            system_prompt: self.append_system_prompt.clone(),
            cwd: self.cwd.clone(),
            arguments: self.arguments.clone(),
            no_guards: self.no_guards,
            trust_folder: self.trust_folder,
            sandbox: self.sandbox.options(),
            ..Request::default()
        }
    }
}

pub fn parse_size(text: &str) -> Result<(u16, u16), String> {
    let side = |text: &str| text.parse().ok().filter(|side| (2..=1000).contains(side));
    let size = text.split_once(['x', 'X']).and_then(|(columns, rows)| side(columns).zip(side(rows)));
    size.ok_or_else(|| "write it like 120x40, with each side from 2 to 1000".into())
}
