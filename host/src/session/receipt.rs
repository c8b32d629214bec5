//! What `launch`, `send` and `redeliver` print, and `redeliver` and `close` read.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::look::{Look, State, Verdict};
use super::protocol::Stop;
use super::registry::{FORMAT, Record};
use crate::error::{Error, Result};
use crate::text;

/// Every key is optional when it is read, so that a command can name just the one that it misses.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub format: u32,
    pub unit_name: Option<String>,
    pub vendor: Option<String>,
    pub tab_id: Option<String>,
    pub pane: Option<String>,
    pub agent_name: Option<String>,
    pub owned: Option<bool>,
    pub reused: bool,
    pub permission: Option<String>,
    pub permission_resolved: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<crate::sandbox::Held>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub variant: Option<String>,
    pub account: Option<String>,
    pub account_evidence: String,
    pub variant_confirmed_from: Option<String>,
    pub role: Option<String>,
    pub kind: Option<String>,
    pub working_directory: Option<PathBuf>,
    pub workspace: Option<String>,
    pub readiness: Option<State>,
    pub observed_model: Option<String>,
    pub confirmed_against_host: Vec<String>,
    pub requested_only: Vec<String>,
    pub verified: bool,
    pub delivery_id: String,
    pub prompt_delivered: Option<bool>,
    pub input_box: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_box_text_chars: Option<u32>,
    /// The agent's state at the last look.
    pub state: Option<State>,
    /// Why the prompt was not delivered, and what to do.
    pub message: Option<String>,
    pub hint: Option<String>,
}

impl Receipt {
    /// A receipt for a new delivery into a session.
    pub(super) fn new(record: &Record, owned: bool) -> Self {
        Self {
            format: FORMAT,
            unit_name: Some(record.task.clone()),
            vendor: Some(record.vendor.clone()),
            tab_id: Some(record.tab_id.clone()),
            pane: record.pane.clone(),
            agent_name: Some(record.task.clone()),
            owned: Some(owned),
            reused: !owned,
            permission: Some(record.permission.clone()),
            permission_resolved: record.permission_resolved.clone(),
            sandbox: record.sandbox,
            model: record.model.clone(),
            variant: record.effort.clone(),
            account: record.account.clone(),
            account_evidence: "none".into(),
            workspace: Some(record.workspace.clone()),
            delivery_id: text::random_id(),
            ..Self::default()
        }
    }

    pub(super) fn conclude(self, look: &Look, stop: Option<Stop>) -> Self {
        let (message, hint) = stop.map(|stop| (stop.message, stop.hint)).unzip();
        Self {
            prompt_delivered: Some(message.is_none()),
            input_box: Some(look.input_box),
            input_box_text_chars: look.input_box_text_chars,
            state: Some(look.state),
            message,
            hint,
            ..self
        }
    }

    /// The id of the session that this receipt may close.
    pub fn owned_session(&self) -> Result<&str> {
        let tab_id = required(&self.tab_id, "tab_id")?;
        if !*required(&self.owned, "owned")? {
            let error = Error::refused("this receipt does not own its session, which was already there");
            return Err(error.hint("close it with the receipt of the launch that created it"));
        }
        Ok(tab_id)
    }

    /// The task and session of a receipt that may be delivered again.
    pub(super) fn retryable(&self) -> Result<(&str, &str)> {
        required(&self.pane, "pane")
            .and(required(&self.agent_name, "agent_name"))
            .and(required(&self.owned, "owned"))?;
        let named = (required(&self.unit_name, "unit_name")?.as_str(), required(&self.tab_id, "tab_id")?.as_str());
        match (self.prompt_delivered, self.input_box) {
            (Some(false), _) | (None, Some(Verdict::Staged)) => Ok(named),
            _ => Err(Error::refused("this receipt does not say that its prompt was left undelivered")
                .hint("use `launcher send` for a new prompt")),
        }
    }
}

fn required<'a, T>(value: &'a Option<T>, key: &str) -> Result<&'a T> {
    value.as_ref().ok_or_else(|| {
        Error::refused(format!("the receipt has no `{key}`")).hint("give the JSON that `launcher launch` printed")
    })
}
