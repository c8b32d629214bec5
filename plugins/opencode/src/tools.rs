//! Tool calls. An event tells of one only when it has ended, but the log shows its permission being checked.
//!
//! The two arrive on different pipes, so either may come first.

use std::collections::{BTreeMap, BTreeSet};

use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Denial, Event, Tool, ToolStatus};
use serde_json::Value;

/// Permissions that are checked beside a tool's own.
const NOT_TOOLS: [&str; 2] = ["external_directory", "doom_loop"];

#[derive(Default)]
pub struct Tools {
    /// Calls that the log has shown to start, and that no event has ended.
    started: Vec<Started>,
    /// The steps and permissions of which a call has been reported. A call checks once for each part of its command,
    /// so a second check does not prove a second call.
    reported: BTreeSet<(String, String)>,
    /// What the present step was allowed to do. Some of it runs until the step ends.
    step_work: BTreeSet<String>,
    /// The descriptions of background subagents, by session.
    background: BTreeMap<String, String>,
    ended_sessions: BTreeSet<String>,
}

struct Started {
    step: String,
    tool: Tool,
}

impl Tools {
    /// Takes a permission that the log shows to be given during a step.
    pub fn allowed(&mut self, step: &str, permission: &str, pattern: &str, out: &mut Actions) {
        if NOT_TOOLS.contains(&permission) {
            return;
        }
        // The log does not say whose call it is.
        let may_be_a_subagents = !self.background.is_empty() || self.reported.contains(&(step.into(), "task".into()));
        if !may_be_a_subagents && self.reported.insert((step.into(), permission.into())) {
            let id = format!("{step}/{permission}");
            let tool = Tool { id, name: permission.into(), summary: pattern.into(), status: ToolStatus::Started };
            out.emit(Event::Tool(tool.clone()));
            self.started.push(Started { step: step.into(), tool });
        } else if self.step_work.insert(format!("a `{permission}` call")) {
            self.report_pending(out);
        }
    }

    /// Takes a `tool_use` event's part.
    pub fn ended(&mut self, part: &Value, out: &mut Actions) {
        let state = &part["state"];
        // A call to a tool that the rules have taken away is turned into one to `invalid`.
        let unavailable = part["tool"] == "invalid" && text(&state["input"]["error"]).contains("unavailable tool");
        let name = text(if unavailable { &state["input"]["tool"] } else { &part["tool"] });
        let summary = json::tool_summary(&state["input"]);
        let refusals = ["rejected permission", "rule which prevents", "unavailable tool"];
        if unavailable || refusals.iter().any(|words| text(&state["error"]).contains(words)) {
            out.emit(Event::Denial(Denial { tool: name.into(), summary: summary.clone() }));
        }
        let step = text(&part["messageID"]);
        let permission = if ["write", "apply_patch"].contains(&name) { "edit" } else { name };
        self.reported.insert((step.into(), permission.into()));
        let id = match self.started.iter().position(|call| call.step == step && call.tool.name == permission) {
            Some(index) => self.started.remove(index).tool.id,
            None => text(&part["callID"]).into(),
        };
        let status =
            if state["status"] == "completed" && !unavailable { ToolStatus::Completed } else { ToolStatus::Failed };
        let session = text(&state["metadata"]["sessionId"]);
        if state["metadata"]["background"] == true && !self.ended_sessions.contains(session) {
            self.background.insert(session.into(), format!("the subagent `{summary}`"));
            self.report_pending(out);
        }
        out.emit(Event::Tool(Tool { id, name: name.into(), summary, status }));
    }

    /// Takes a `step_finish` event. What is still open was a permission under another name than its tool's.
    pub fn step_finished(&mut self, step: &str, out: &mut Actions) {
        for call in self.started.extract_if(.., |call| call.step == step) {
            out.emit(Event::Tool(Tool { status: ToolStatus::Completed, ..call.tool }));
        }
    }

    /// No tool of the present step runs any longer.
    pub fn step_work_ended(&mut self, out: &mut Actions) {
        if !self.step_work.is_empty() {
            self.step_work.clear();
            self.report_pending(out);
        }
    }

    pub fn subagent_ended(&mut self, session: String, out: &mut Actions) {
        if self.background.remove(&session).is_some() {
            self.report_pending(out);
        }
        self.ended_sessions.insert(session);
    }

    fn report_pending(&self, out: &mut Actions) {
        out.pending(self.step_work.iter().chain(self.background.values()));
    }
}
