//! An item's steps. Each can be repeated after a crash, and none knows of the queue or the scheduler.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::item::{Item, Spec};
use crate::error::{Context, Error, Result};
use crate::event::Kind;
use crate::hook::{self, Moment, Project};
use crate::process::Finished;
use crate::sandbox::Policy;
use crate::turn::{Host, Permission};
use crate::workspace::{Check, Gate, Repository, Workspace};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(3600);
const LOGGED_OUTPUT_BYTES: usize = 16 << 10;
const SCRIPT: &str = "script";

/// What an item's steps share.
#[derive(Clone, Copy)]
pub struct Steps<'a> {
    pub host: &'a Host,
    pub repository: &'a Repository,
    pub spec: &'a Spec,
}

/// An item's workspace, whose worktree need not exist.
pub fn workspace<'r>(repository: &'r Repository, item: &Item) -> Result<Workspace<'r>> {
    let base = item.base.as_deref().ok_or_else(|| Error::failed("it has not started"))?;
    let mut workspace = Workspace::open(repository, &item.worktree, &item.branch, base)?;
    workspace.migrate(&item.format_1, SCRIPT)?;
    Ok(workspace)
}

impl<'a> Steps<'a> {
    /// The user's checkout in which the item was added, or the main one if that is gone.
    pub fn source(self) -> PathBuf {
        self.spec.source.clone().filter(|folder| folder.exists()).unwrap_or_else(|| self.repository.main_folder())
    }

    /// Makes the worktree, if it is not there. Returns warnings.
    pub fn check_out(self, workspace: &mut Workspace) -> Result<Vec<String>> {
        let warnings = workspace.make_ready(&self.source())?;
        // The folder in which it was added need not be tracked.
        let cwd = workspace.folder.join(&self.spec.subfolder);
        fs::create_dir_all(&cwd).or_fail(format_args!("cannot make {}", cwd.display()))?;
        Ok(warnings)
    }

    /// Runs the project's script and `--prepare`, each unless it has succeeded in this worktree. Returns warnings.
    pub fn set_up(self, workspace: &mut Workspace) -> Result<Vec<String>> {
        let host = self.host;
        let (project, note) = Project::find(&workspace.folder.join(&self.spec.subfolder))?;
        let mut caches: Vec<String> = project.iter().flat_map(|it| it.marker_patterns(&workspace.folder)).collect();
        for (profile, _) in self.spec.chain(&host.config)? {
            caches.extend(profile.caches);
            for (name, value) in &profile.env {
                host.log.redactor.learn_variable(name, value.0.as_deref().unwrap_or_default());
            }
        }
        workspace.add_caches(caches)?;
        let has_script = |project: &Project| project.at(Moment::PostCheckout).next().is_some();
        if let Some(project) = project.filter(|project| has_script(project) && !workspace.is_set_up(SCRIPT)) {
            let project = Project { variables: workspace.variables(), ..project };
            workspace.set_up(SCRIPT, |_| {
                let output = hook::post_checkout(&project, &host.plugins)?;
                let output = host.log.redactor.redact(&output).last_lines_after("ran");
                host.log.emit(Kind::Step, || json!({ "step": SCRIPT, "output": output }));
                Ok(())
            })?;
        }
        if let Some(line) = &self.spec.prepare {
            workspace.prepare(&self.command(line, "prepare"))?;
        }
        Ok(note.into_iter().collect())
    }

    /// What the item's work has to pass.
    pub fn gate(self, message: String) -> Result<Gate<'a>> {
        // They run what the agent wrote, so they are confined as it is.
        let is_limited = matches!(self.spec.permission, Some(Permission::ReadOnly | Permission::Edit));
        let mut sandbox = None;
        if is_limited {
            let profile = self.host.config.cli_as(&self.spec.vendor, self.spec.account.as_deref())?;
            sandbox = Policy::new(&self.host.config, &profile, self.spec.sandbox.with_profile(&profile)?);
        }
        let check =
            self.spec.check.as_ref().map(|line| Check { sandbox: sandbox.clone(), ..self.command(line, "check") });
        Ok(Gate { check, hooks: !self.spec.no_verify, sandbox, message })
    }

    /// The reason to park an item that could edit, if its agent has changed nothing.
    pub fn if_unchanged(self, item: &Item) -> Option<String> {
        let answer = self.host.log.redactor.redact(item.answer.as_deref().unwrap_or_default()).one_line(300);
        (self.spec.permission != Some(Permission::ReadOnly))
            .then(|| format!("the agent changed nothing, and said: {answer}"))
    }

    fn command(self, line: &'a str, step: &'static str) -> Check<'a> {
        let log = &self.host.log;
        let report = move |finished: &Finished| {
            let end = |text: &str| log.redactor.redact(text).end(LOGGED_OUTPUT_BYTES).to_owned();
            log.emit(Kind::Step, || {
                json!({ "step": step, "exit_code": finished.status.code(), "stdout": end(&finished.stdout), "stderr": end(&finished.stderr) })
            });
        };
        let timeout = self.spec.timeout.unwrap_or(COMMAND_TIMEOUT);
        Check { line, subfolder: self.spec.subfolder.clone(), timeout, sandbox: None, report: Box::new(report) }
    }
}
