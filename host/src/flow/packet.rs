//! The scope that a person approves before anything runs.

use serde_json::{Value, json};

use super::plan::Execution;
use super::recipe::{Kind, Stage};
use super::run::Run;
use super::snapshot::Snapshot;
use crate::{files, text};

const CONFINED: &str = "the sandbox: a stage writes only in its own folder, its vendor's state and its writable paths, \
    and cannot read this run's folder or another stage's. It can read your other files, and use the network";
const UNCONFINED: &str =
    "a stage can read and change whatever you can, and keeping it from deciding a gate is best effort";

impl Run {
    /// What a person approves as the scope. It holds names of variables, and no values.
    pub(super) fn packet(&self) -> Value {
        let plan = &self.plan;
        let limits = &self.profile.limits;
        let sources: Value = plan.sources.iter().map(|(name, source)| describe_source(name, source)).collect();
        let recipients: Value =
            self.recipe.in_order().filter_map(|(name, stage)| self.describe_recipient(name, stage)).collect();
        let sealed: Value = plan.seals.iter().map(|seal| (seal.label.as_str(), seal.sha256.as_str())).collect();
        let isolation = match &plan.unconfined {
            None => CONFINED.into(),
            Some(why) => format!("NONE, since {why}: {UNCONFINED}"),
        };
        json!({
            "description": self.recipe.description,
            "execution": plan.execution,
            "recipe_sha256": files::sha256(plan.recipe.text.as_bytes()),
            "sources": sources,
            "recipients": recipients,
            "limits": {
                "attempt": text::duration(limits.attempt.0),
                "deadline": text::duration(limits.deadline.0),
                "stdout_bytes": limits.stdout_bytes,
                "stderr_bytes": limits.stderr_bytes,
                "reserved_bytes": limits.reserved_bytes,
            },
            "workspace_root": plan.workspace_root,
            "isolation": isolation,
            "isolation_note": self.profile.isolation_note,
            "sealed": sealed,
        })
    }

    /// `None` for a gate.
    fn describe_recipient(&self, name: &str, stage: &Stage) -> Option<Value> {
        let recipient = self.plan.recipients.get(name)?;
        let scripted = self.plan.execution == Execution::Synthetic && stage.kind != Kind::Check;
        let vendor = if scripted { Some("a scripted reply") } else { recipient.vendor.as_deref() };
        let runs_a_command = !scripted && stage.kind != Kind::Api;
        let command = runs_a_command.then(|| shell_words::join(recipient.command.iter().chain(&recipient.arguments)));
        Some(json!({
            "stage": name,
            "vendor": vendor,
            "command": command,
            "origin": recipient.origin,
            "requested_model": recipient.model,
            "effort": recipient.effort,
            "declared_version": recipient.version,
            "is_shown": stage.inputs,
            "variables": recipient.variables,
            "writable": recipient.writable,
        }))
    }
}

fn describe_source(name: &str, source: &Snapshot) -> Value {
    let warnings = if source.warnings.is_empty() { None } else { Some(&source.warnings) };
    json!({
        "name": name,
        "from": source.origin,
        "files": source.files,
        "warnings": warnings,
        "bytes": source.text.len(),
        "sha256": files::sha256(source.text.as_bytes()),
    })
}
