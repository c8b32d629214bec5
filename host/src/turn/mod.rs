//! One prompt to one outcome. Every command that runs a prompt does it here.

mod agent;
mod answer;
mod api;
mod blocked;
mod clocks;
mod confinement;
mod conversation;
mod endpoint;
mod fallback;
mod health;
mod hooks;
mod invocation;
mod meter;
mod outcome;
mod record;
mod recorded;
mod request;
mod retry_time;
mod spending;
mod verdict;
mod work;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use crate::plugin::wit::cli_adapter::Mode;
pub use agent::{Agent, end_program};
pub use api::Api;
pub use conversation::Conversation;
pub use fallback::{Candidate, first_to_answer};
pub use health::{Breaker, Cooldown, Health, Subject, wait_until};
pub use invocation::{Invocation, Vendor};
pub use meter::Meter;
pub use outcome::{Class, Denial, Outcome};
pub use recorded::Recorded;
pub use request::{ApiOptions, Executor, Limits, MAX_PROMPT_BYTES, Permission, Request, check_prompt};
pub use spending::{Budget, Spending, Usage};
use tokio::sync::mpsc::Sender;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::event::{Capture, Kind, Log, Redactor};
use crate::plugin::Plugins;
use crate::plugin::wit::{Message, Speaker};
use crate::process::Waiter;

/// What all the turns of one command share.
pub struct Host {
    pub config: Config,
    pub log: Log,
    pub plugins: Plugins,
    /// Whether turns count towards their vendors' health.
    pub keeps_health: bool,
    /// Tells the user of trouble that stops nothing.
    pub warn: fn(&Error),
}

impl Host {
    pub fn new(config: Config, log: Option<&Path>, warn: fn(&Error)) -> Result<Self> {
        let log = Log::open(log, Redactor::new(&config.settings.redact))?;
        Ok(Self { config, plugins: Plugins::new(log.clone(), warn), log, keeps_health: true, warn })
    }

    /// Makes sure of a log, so that it can be saved later. Call it before any plugin is loaded.
    pub fn keep_a_log(&mut self) -> Result<()> {
        if !self.log.is_on() {
            self.log = Log::unnamed(self.log.redactor.clone())?;
            self.plugins.log = self.log.clone();
        }
        Ok(())
    }

    /// The outcome of a turn that an error kept from starting. It is logged like any other.
    pub fn failed(&self, vendor: &str, error: Error) -> Outcome {
        let outcome = Outcome::of_error(vendor, self.log.redactor.redact_error(error));
        self.log.emit(Kind::Classify, || serde_json::json!({ "class": outcome.class, "message": outcome.message }));
        outcome
    }
}

/// Something worth showing while a turn runs. Its text holds no secret.
pub enum Notice<'a> {
    /// The turn has run for this long.
    Elapsed(Duration),
    /// This tool is running, or none is.
    Tool(Option<&'a str>),
    Retry(&'a str),
    Warning(&'a str),
    /// The conversation's id has changed, or what the runner's turns have spent together.
    Progress {
        outcome: &'a Outcome,
        spent: Spending,
    },
    /// A line of the program's stderr, or a heartbeat.
    Diagnostic(&'a str),
}

/// Who follows a turn, and how closely.
pub struct Audience {
    pub notify: Box<dyn Fn(Notice)>,
    /// Whether to be told the elapsed time every second.
    pub ticks: bool,
    /// Takes text as it comes. The outcome then holds none of it, unless `keep_text` is set.
    pub live: Option<Sender<String>>,
    pub keep_text: bool,
    /// Whether each piece of text is a `chunk` event.
    pub chunks: bool,
    /// Whether to show stderr and heartbeats.
    pub diagnose: bool,
    pub capture: Capture,
    pub budget: Budget,
    /// Of stdout, or a reply's body, and of stderr.
    pub meters: Option<[Meter; 2]>,
    /// Becomes true if input comes that should have been part of the prompt.
    pub late_input: Option<Arc<AtomicBool>>,
}

impl Default for Audience {
    fn default() -> Self {
        let notify = Box::new(|_: Notice| ());
        Self {
            notify,
            ticks: false,
            live: None,
            keep_text: false,
            chunks: false,
            diagnose: false,
            capture: Capture::Nothing,
            budget: Budget::default(),
            meters: None,
            late_input: None,
        }
    }
}

/// Runs one thread's turns.
pub struct Runner<'h> {
    pub host: &'h Host,
    pub waiter: Waiter,
    pub audience: Audience,
    /// What counts against the budget so far, apart from the turn in progress.
    pub spent: Spending,
    /// Whether another vendor is to be tried if this turn's fails.
    has_fallback: bool,
}

impl<'h> Runner<'h> {
    pub fn new(host: &'h Host, audience: Audience) -> Result<Self> {
        Ok(Self { host, waiter: Waiter::new()?, audience, spent: Spending::default(), has_fallback: false })
    }
}

/// Adds a turn to a conversation, if it was answered.
fn remember(history: &mut Vec<Message>, prompt: &str, outcome: &Outcome) {
    if outcome.class == Class::Ok {
        history.push(Message { speaker: Speaker::User, text: prompt.to_owned() });
        history.push(Message { speaker: Speaker::Assistant, text: outcome.text.to_string() });
    }
}
