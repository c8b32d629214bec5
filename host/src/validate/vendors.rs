//! One real turn with each agent and API, on the user's own accounts.

use super::{Finding, Run, Status};
use crate::config::{ApiProfile, CliProfile};
use crate::error::{Context, Error, Result};
use crate::turn::{Agent, Api, ApiOptions, Audience, Class, Host, Limits, Outcome, Request, Runner};

pub const PROMPT: &str = "Reply with the single word: ok";

pub fn check(run: &mut Run) -> Result<()> {
    for vendor in run.scope().unwrap_or_else(|| run.config.settings.validate.cli_scope.clone()) {
        run.check(&format!("cli {vendor}"), |run, log| {
            let folder = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
            let request =
                Request { cwd: Some(folder.path().into()), trust_folder: true, no_project: true, ..Request::default() };
            Ok(finding(&run.ask_agent(log, run.config.cli(&vendor)?, request, PROMPT)?))
        })?;
    }
    for provider in run.providers() {
        run.check(&format!("api {provider}"), |run, log| {
            Ok(finding(&run.ask_api(log, run.config.api(&provider)?, None)?))
        })?;
    }
    Ok(())
}

fn finding(outcome: &Outcome) -> Finding {
    match outcome.class {
        Class::Ok => (
            Status::Pass,
            format!("answered{}", outcome.model.as_ref().map(|model| format!(" as {model}")).unwrap_or_default()),
        ),
        class if class.is_vendor_side() || class == Class::LaunchFailed => (Status::Blocked, failure(outcome)),
        _ => (Status::Fail, failure(outcome)),
    }
}

pub fn failure(outcome: &Outcome) -> String {
    format!("{}: {}", outcome.class, outcome.message.as_deref().unwrap_or_default())
}

impl Run<'_> {
    /// The vendors that `--cli-scope` names.
    pub fn scope(&self) -> Option<Vec<String>> {
        let named = self.plan.cli_scope.as_ref()?.iter().map(|name| name.trim().to_owned());
        Some(named.filter(|name| !name.is_empty()).collect())
    }

    pub fn providers(&self) -> Vec<String> {
        if self.plan.include_api { self.config.names("api.d", ".toml") } else { Vec::new() }
    }

    fn limits(&self) -> Limits {
        Limits { timeout: Some(self.plan.timeout), retry_for: Some(self.plan.timeout / 3), idle_timeout: None }
    }

    fn turn(&self, log: &str, ask: impl FnOnce(&mut Runner) -> Result<Outcome>) -> Result<Outcome> {
        let mut host = Host::new(self.config.clone(), Some(log.as_ref()), self.warn)?;
        // Scripted failures say nothing of a vendor.
        host.keeps_health = !self.plan.offline;
        let outcome = ask(&mut Runner::new(&host, Audience::default())?)?;
        outcome.cancelled_by.map_or(Ok(outcome), |signal| Err(Error::cancelled(signal)))
    }

    pub fn ask_agent(&self, log: &str, profile: CliProfile, request: Request, prompt: &str) -> Result<Outcome> {
        self.turn(log, |runner| {
            Agent::open(runner.host, profile, Request { limits: self.limits(), ..request })?.ask(runner, prompt)
        })
    }

    pub fn ask_api(&self, log: &str, profile: ApiProfile, base_url: Option<String>) -> Result<Outcome> {
        let options = ApiOptions { base_url, limits: self.limits(), ..ApiOptions::default() };
        self.turn(log, |runner| Api::open(runner.host, profile, options)?.ask(runner, PROMPT))
    }
}
