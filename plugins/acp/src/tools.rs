//! Holds an agent's tool calls to the permission: answers its requests, and notices what it did without asking.

use launcher_sdk::cli_adapter::Request;
use launcher_sdk::commands::Allowed;
use launcher_sdk::json::{items, text};
use launcher_sdk::{Actions, Denial, Event, Permission, ToolStatus, VendorError};
use serde_json::{Value, json};

use crate::errors::BREACH;
use crate::tool_call::{Consent, Effect, ToolCall};
use crate::{commands, folder};

pub struct Tools {
    permission: Permission,
    cwd: String,
    allowed: Allowed,
    /// Whether the agent's own sandbox keeps the commands that it runs unasked from writing.
    pub sandboxed: bool,
    /// The kinds of this turn's calls.
    pub kinds: Vec<String>,
    open: Vec<ToolCall>,
}

/// What a call means for the permission.
enum Finding {
    Within,
    /// Nothing shows that it went beyond the permission, or that it did not.
    Doubt(String),
    Breach(String),
}

impl Tools {
    pub fn new(request: &Request) -> Self {
        let permission = request.permission.unwrap_or(Permission::ReadOnly);
        let allowed = launcher_sdk::commands::allowed(request);
        Self { permission, cwd: request.cwd.clone(), allowed, sandboxed: false, kinds: Vec::new(), open: Vec::new() }
    }

    /// Takes a call out of the list, with whatever an update adds to it. Says whether it is new.
    fn take(&mut self, update: &Value) -> (ToolCall, bool) {
        let id = text(&update["toolCallId"]);
        let known = self.open.iter().position(|call| call.id == id);
        let mut call = known.map_or_else(|| ToolCall::new(id), |index| self.open.remove(index));
        call.merge(update);
        if !self.kinds.contains(&call.kind) {
            self.kinds.push(call.kind.clone());
        }
        (call, known.is_none())
    }

    pub fn update(&mut self, update: &Value, out: &mut Actions) {
        let (call, is_new) = self.take(update);
        let status = match call.status.as_str() {
            "completed" => ToolStatus::Completed,
            "failed" | "cancelled" => ToolStatus::Failed,
            _ => ToolStatus::Started,
        };
        if is_new || status != ToolStatus::Started {
            out.emit(call.event(status));
        }
        // Some agents ask only after they report a call as in progress, so none is judged before it ends.
        if status == ToolStatus::Started {
            return self.open.push(call);
        }
        // Gemini CLI reports a call with bad arguments only by its failure.
        let never_began = is_new
            && status == ToolStatus::Failed
            && update["sessionUpdate"] == "tool_call_update"
            && call.title.is_empty()
            && call.paths.is_empty();
        if call.refused_by_agent && call.consent == Consent::NotAsked {
            return out.emit(Event::Denial(Denial { tool: call.kind, summary: call.title }));
        }
        match self.judge(&call) {
            _ if never_began => {}
            Finding::Within => {}
            Finding::Doubt(message) => out.warn(message),
            Finding::Breach(message) => out.give_up(VendorError::coded(BREACH, message)),
        }
    }

    /// The outcome of a `session/request_permission`.
    pub fn decide(&mut self, request: &Value, out: &mut Actions) -> Value {
        let (mut call, is_new) = self.take(&request["toolCall"]);
        if is_new {
            out.emit(call.event(ToolStatus::Started));
        }
        let allowed = match (self.permission, call.effect()) {
            (Permission::Full, _) | (_, Effect::Reads) => true,
            (Permission::Edit, Effect::Edits) => !call.paths.is_empty() && self.outside(&call.paths).is_none(),
            (_, Effect::Executes) => self.may_run(call.command()),
            _ => false,
        };
        // An "always" would outlast this turn in the agent's own settings.
        let kind = if allowed { "allow_once" } else { "reject_once" };
        let option = items(&request["options"]).iter().find(|option| option["kind"] == kind);
        if allowed && option.is_some() {
            call.consent = Consent::Given;
        } else {
            call.consent = Consent::Refused;
            out.emit(Event::Denial(Denial { tool: call.kind.clone(), summary: call.title.clone() }));
        }
        self.open.push(call);
        match option {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        }
    }

    /// The outcome of a request that comes while the turn is being cancelled.
    pub fn dismiss(&mut self, request: &Value) -> Value {
        let (mut call, _) = self.take(&request["toolCall"]);
        call.consent = Consent::Refused;
        self.open.push(call);
        json!({ "outcome": "cancelled" })
    }

    /// Judges the calls that never ended. In a turn that broke off, one still `pending` might yet have asked.
    pub fn judge_open(&mut self, broke_off: bool, out: &mut Actions) -> Option<VendorError> {
        let mut breach = None;
        for call in &self.open {
            match self.judge(call) {
                _ if broke_off && call.status == "pending" => {}
                Finding::Within => {}
                Finding::Doubt(message) => out.warn(message),
                Finding::Breach(message) => breach = Some(VendorError::coded(BREACH, message)),
            }
        }
        breach
    }

    pub fn begin_turn(&mut self) {
        self.open.clear();
        self.kinds.clear();
    }

    fn may_run(&self, command: &str) -> bool {
        match &self.allowed {
            Allowed::Any => true,
            Allowed::Listed(patterns) => patterns.iter().any(|pattern| commands::matches(pattern, command)),
        }
    }

    fn outside<'a>(&self, paths: &'a [String]) -> Option<&'a String> {
        paths.iter().find(|path| !folder::contains(&self.cwd, path))
    }

    /// A call that failed or never ended may still have done its work, so only a refused one is judged by its status.
    fn judge(&self, call: &ToolCall) -> Finding {
        let how = match call.consent {
            _ if self.permission == Permission::Full => return Finding::Within,
            Consent::Refused if call.status != "completed" => return Finding::Within,
            Consent::Refused => "although that was refused",
            Consent::NotAsked => "without asking",
            Consent::Given => "on more than it had asked for",
        };
        let ran = format!("the agent ran `{}` {how}", call.title);
        let changed = match call.effect() {
            Effect::Reads | Effect::Unknown => return Finding::Within,
            Effect::Executes if self.may_run(call.command()) => return Finding::Within,
            Effect::Executes if commands::only_reads(call.command()) => return Finding::Within,
            Effect::Executes if self.sandboxed && call.consent == Consent::NotAsked => {
                return Finding::Doubt(format!("{ran}, in its own read-only sandbox"));
            }
            _ if self.permission == Permission::ReadOnly => {
                return Finding::Breach(format!("{ran}, so it may not have stayed read-only"));
            }
            Effect::Executes => commands::changed_paths(call.command(), &self.cwd),
            Effect::Edits => call.paths.clone(),
        };
        match (self.outside(&changed), call.effect()) {
            (Some(path), _) => Finding::Breach(format!("{ran}, and {path} is outside the folder")),
            (None, _) if call.consent == Consent::Refused => Finding::Breach(ran),
            (None, Effect::Edits) if !changed.is_empty() => Finding::Within,
            (None, _) => Finding::Doubt(format!("{ran}, so it may not have stayed in the folder")),
        }
    }
}
