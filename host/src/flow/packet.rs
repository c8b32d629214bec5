//! The scope that a person approves before anything runs.

use serde_json::{Value, json};

use super::plan::{Execution, Snapshot};
use super::recipe::{Kind, Stage};
use super::run::Run;
use crate::files;

impl Run {
    /// What a person approves as the scope. It holds names of variables, and no values.
    pub(super) fn packet(&self) -> Value {
        let (plan, limits) = (&self.plan, &self.profile.limits);
        let source = |(name, source): (&String, &Snapshot)| json!({ "name": name, "from": source.origin, "bytes": source.text.len(), "sha256": files::sha256(source.text.as_bytes()) });
        let recipient = |(name, stage): (&String, &Stage)| {
            let recipient = plan.recipients.get(name)?;
            let scripted = plan.execution == Execution::Synthetic && stage.kind != Kind::Check;
            let command = (!scripted && stage.kind != Kind::Api)
                .then(|| shell_words::join(recipient.command.iter().chain(&recipient.arguments)));
            Some(json!({
                "stage": name, "vendor": if scripted { Some("a scripted reply") } else { recipient.vendor.as_deref() },
                "command": command, "origin": recipient.origin, "requested_model": recipient.model, "effort": recipient.effort,
                "declared_version": recipient.version, "is_shown": stage.inputs, "variables": recipient.variables, "writable": recipient.writable,
            }))
        };
        let isolation = match &plan.unconfined {
            None => "Landlock, or private mounts for an agent with a sandbox of its own: a stage writes only in its own folder and its writable paths, and cannot read this run's folder or another stage's. It can read your other files, and use the network".into(),
            Some(why) => format!("NONE, since {why}: a stage can read and change whatever you can, and keeping it from deciding a gate is best effort"),
        };
        json!({
            "description": self.recipe.description, "execution": plan.execution, "recipe_sha256": files::sha256(plan.recipe.text.as_bytes()),
            "sources": plan.sources.iter().map(source).collect::<Value>(),
            "recipients": self.recipe.in_order().filter_map(recipient).collect::<Value>(),
            "limits": {
                "attempt": crate::text::duration(limits.attempt.0), "deadline": crate::text::duration(limits.deadline.0),
                "stdout_bytes": limits.stdout_bytes, "stderr_bytes": limits.stderr_bytes, "reserved_bytes": limits.reserved_bytes,
            },
            "workspace_root": plan.workspace_root, "isolation": isolation, "isolation_note": self.profile.isolation_note,
            "sealed": plan.seals.iter().map(|seal| (seal.label.clone(), Value::from(seal.sha256.as_str()))).collect::<Value>(),
        })
    }
}
