//! What is stored of one item.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::{CliProfile, Config};
use crate::error::Result;
use crate::process::{Presence, Recorded};
use crate::sandbox;
use crate::turn::{Budget, Candidate, Denial, Limits, Permission, Request, Usage};
use crate::workspace::Format1;

/// What the full name of every item's branch starts with.
pub const BRANCH_PREFIX: &str = "refs/heads/autopilot/";
/// A step that kills its worker every time must not do so for ever.
const MAX_CRASHES: u32 = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Ready,
    Waiting,
    Building,
    Done,
    Parked,
    Cancelled,
}

impl std::fmt::Display for State {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// The next thing to do. Each can be done again after a crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    #[default]
    Worktree,
    Script,
    Turn,
    Check,
    Commit,
}

/// What was asked for. It never changes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Spec {
    pub vendor: String,
    pub prompt: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub account: Option<String>,
    pub role: Option<String>,
    pub permission: Option<Permission>,
    pub check: Option<String>,
    pub prepare: Option<String>,
    /// Whether git's commit hooks are skipped.
    #[serde(default)]
    pub no_verify: bool,
    /// Of its commit.
    pub message: Option<String>,
    pub budget: Budget,
    pub timeout: Option<Duration>,
    pub fallback: Vec<Candidate>,
    pub no_guards: bool,
    #[serde(default)]
    pub trust_folder: bool,
    #[serde(default)]
    pub sandbox: sandbox::Options,
    pub config_dir: Option<PathBuf>,
    /// The branch or commit on which it was added. It starts there, unless it comes after another item.
    pub start: String,
    /// The top of the checkout in which it was added.
    pub source: Option<PathBuf>,
    /// The folder of the repository in which it was added.
    pub subfolder: PathBuf,
}

impl Spec {
    /// The request for the vendor, and for each fallback.
    pub fn chain(&self, config: &Config) -> Result<Vec<(CliProfile, Request)>> {
        let request = Request {
            model: self.model.clone(),
            effort: self.effort.clone(),
            permission: self.permission,
            role: self.role.clone(),
            no_guards: self.no_guards,
            trust_folder: self.trust_folder,
            sandbox: self.sandbox.clone(),
            check: self.check.clone(),
            limits: Limits { timeout: self.timeout, ..Limits::default() },
            ..Request::default()
        };
        request.with_fallback(config, &self.vendor, self.account.as_deref(), &self.fallback)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub process: Recorded,
    /// In the environment of all that it starts, which can thus be found after its death.
    pub mark: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Item {
    #[serde(skip)]
    pub id: i64,
    pub state: State,
    pub reason: Option<String>,
    pub vendor: String,
    /// The start of the prompt.
    pub title: String,
    pub after: Option<i64>,
    pub not_before: Option<Timestamp>,
    pub worker: Option<Worker>,
    pub step: Step,
    pub branch: String,
    pub worktree: PathBuf,
    pub attempts: u32,
    /// Transient failures since it was added or retried.
    pub failures: u32,
    /// Deaths of its worker in the present step.
    pub crashes: u32,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    pub usage_incomplete: bool,
    /// The vendor, and its conversation's id.
    pub conversation: Option<(String, String)>,
    /// Why the last turn was not the end of it, to tell the agent.
    pub setback: Option<String>,
    pub answer: Option<String>,
    /// The commit that it started from.
    pub base: Option<String>,
    #[serde(flatten)]
    pub format_1: Format1,
    /// The tool calls that were refused in its last turn.
    pub denials: Option<Vec<Denial>>,
    pub sandbox: Option<sandbox::Held>,
    pub warnings: Vec<String>,
    /// Whether it is done without a check.
    pub unverified: bool,
    pub commit: Option<String>,
    pub merged: bool,
    pub merged_into: Option<String>,
    pub cleaned: bool,
}

impl Item {
    pub fn set(&mut self, state: State, reason: impl Into<Option<String>>) {
        (self.state, self.reason, self.not_before) = (state, reason.into(), None);
    }

    pub fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    pub fn park(&mut self, reason: impl ToString) {
        self.set(State::Parked, reason.to_string());
    }

    pub fn wait(&mut self, until: Timestamp, reason: String) {
        self.set(State::Waiting, reason);
        self.not_before = Some(until);
    }

    /// Takes the item back from a worker that is not there, unless that has since let go of it.
    pub fn lose(&mut self, worker: Option<&Worker>) {
        if self.worker.as_ref() != worker {
            return;
        }
        (self.worker, self.crashes) = (None, self.crashes + 1);
        if self.step == Step::Turn {
            self.setback = Some("it was interrupted.".into());
        }
        match worker.map(|worker| worker.process.presence()) {
            _ if self.state != State::Building => {}
            Some(Presence::Foreign(why)) => self.park(format!("its worker cannot be found: {why}")),
            _ if self.crashes >= MAX_CRASHES => self.park(format!("its worker died {MAX_CRASHES} times in one step")),
            _ => self.set(State::Ready, "its worker died".to_owned()),
        }
    }

    pub fn is_too_early(&self) -> bool {
        self.not_before.is_some_and(|time| time > Timestamp::now())
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.state, State::Ready | State::Waiting) && self.worker.is_none()
    }

    /// Whether a pass has to look at it.
    pub fn is_live(&self) -> bool {
        self.is_queued() || self.state == State::Building || self.worker.is_some()
    }
}
