//! Checks this binary, the installed agents and the model APIs, and writes a report.

mod offline;
mod own;
mod report;
mod vendors;

use std::fs;
use std::path::{self, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::config::Config;
use crate::error::{Context, Error, Kind, Result};
use crate::event::Redactor;
use crate::files;

pub struct Plan {
    pub out: PathBuf,
    pub config_dir: Option<PathBuf>,
    pub offline: bool,
    pub cli_scope: Option<Vec<String>>,
    pub include_api: bool,
    pub include_manual: bool,
    pub synthetic_only: bool,
    pub timeout: Duration,
}

/// In order of weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Pass,
    /// Something outside, such as a missing program or key, kept it from being checked.
    Blocked,
    Fail,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["PASS", "BLOCKED", "FAIL"][self as usize]
    }
}

#[derive(Serialize)]
pub struct Scenario {
    pub name: String,
    pub status: Status,
    pub detail: String,
    pub duration_ms: u64,
    pub log: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Report {
    pub status: Status,
    pub path: PathBuf,
    pub scenarios: Vec<Scenario>,
}

/// A scenario's status, and what was seen.
type Finding = (Status, String);

fn pass_if(passed: bool, detail: String) -> Finding {
    (if passed { Status::Pass } else { Status::Fail }, detail)
}

struct Run<'a> {
    plan: &'a Plan,
    config: Config,
    redactor: Redactor,
    folder: PathBuf,
    warn: fn(&Error),
    show: &'a dyn Fn(&Scenario),
    scenarios: Vec<Scenario>,
}

impl Run<'_> {
    /// Runs one scenario, which is given the path of its log.
    fn check(&mut self, name: &str, scenario: impl FnOnce(&Self, &str) -> Result<Finding>) -> Result<Status> {
        let (log, started) = (self.folder.join(format!("{}.jsonl", name.replace(' ', "-"))), Instant::now());
        let (status, detail) = match scenario(self, &log.to_string_lossy()) {
            Ok(finding) => finding,
            Err(error) if error.kind == Kind::Cancelled => return Err(error),
            Err(error) if matches!(error.kind, Kind::NoKey | Kind::NotLaunched) => (Status::Blocked, error.message),
            Err(error) => (Status::Fail, error.message),
        };
        crate::process::fail_if_stopped()?;
        let detail = self.redactor.redact(&detail).shortened(1000);
        let log = log.metadata().is_ok_and(|found| found.len() > 0).then_some(log);
        let scenario =
            Scenario { name: name.into(), status, detail, duration_ms: started.elapsed().as_millis() as u64, log };
        (self.show)(&scenario);
        self.scenarios.push(scenario);
        Ok(status)
    }
}

/// `show` is given each scenario as it ends.
pub fn run(plan: &Plan, warn: fn(&Error), show: &dyn Fn(&Scenario)) -> Result<Report> {
    let config = Config::load(plan.config_dir.as_deref())?;
    let stamp = format!("{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), fastrand::u16(..));
    let folder = fs::create_dir_all(&plan.out).and_then(|()| path::absolute(plan.out.join(format!("run-{stamp}"))));
    let folder = folder.and_then(|folder| files::create_private_folder(&folder).map(|()| folder));
    let folder = folder.or_refuse(format_args!("cannot write to --out {}", plan.out.display()))?;
    let mut run = Run {
        plan,
        redactor: Redactor::new(&config.settings.redact),
        config,
        folder,
        warn,
        show,
        scenarios: Vec::new(),
    };
    own::synthetic(&mut run)?;
    if !plan.synthetic_only {
        own::sessions(&mut run)?;
        if plan.offline { offline::check(&mut run)? } else { vendors::check(&mut run)? }
    }
    let status = run.scenarios.iter().map(|scenario| scenario.status).max().unwrap_or(Status::Pass);
    let report = Report {
        status,
        path: plan.out.join(format!("AIMUX-17-cr002-validation-{stamp}.md")),
        scenarios: run.scenarios,
    };
    fs::write(&report.path, report::markdown(&report, plan))
        .or_fail(format_args!("cannot write {}", report.path.display()))?;
    Ok(report)
}
