//! The agent's tool calls, and the answers to its requests for permission.

use std::path::{Component, Path};

use launcher_sdk::json::{self, items, text};
use launcher_sdk::{Actions, Denial, Event, Permission, Tool, ToolStatus, VendorError};
use serde_json::{Value, json};

use crate::UNASKED;

const READING: [&str; 4] = ["read", "search", "think", "fetch"];
const EDITING: [&str; 3] = ["edit", "delete", "move"];

#[derive(Default)]
struct Call {
    id: String,
    kind: String,
    title: String,
    paths: Vec<String>,
    asked: bool,
}

pub struct Tools {
    permission: Permission,
    cwd: String,
    open: Vec<Call>,
}

impl Tools {
    pub fn new(permission: Permission, cwd: String) -> Self {
        Self { permission, cwd, open: Vec::new() }
    }

    /// Takes a call out of the list, with whatever an update adds to it. Says whether it is new.
    fn take(&mut self, update: &Value) -> (Call, bool) {
        let known = self.open.extract_if(.., |call| update["toolCallId"] == call.id).next();
        let is_new = known.is_none();
        let mut call = known.unwrap_or_else(|| Call {
            id: text(&update["toolCallId"]).into(),
            kind: "other".into(),
            ..Call::default()
        });
        for (field, key) in [(&mut call.kind, "kind"), (&mut call.title, "title")] {
            update[key].as_str().into_iter().for_each(|value| value.clone_into(field));
        }
        if call.title.is_empty() {
            call.title = json::tool_summary(&update["rawInput"]);
        }
        let places = items(&update["locations"]).iter().chain(items(&update["content"]));
        call.paths.extend(places.filter_map(|place| place["path"].as_str()).map(Into::into));
        (call, is_new)
    }

    pub fn update(&mut self, update: &Value, out: &mut Actions) {
        let (call, is_new) = self.take(update);
        let status = match text(&update["status"]) {
            "completed" => ToolStatus::Completed,
            "failed" => ToolStatus::Failed,
            _ => ToolStatus::Started,
        };
        if is_new || status != ToolStatus::Started {
            out.emit(call.event(status));
        }
        if status == ToolStatus::Started {
            self.open.push(call);
        } else if status == ToolStatus::Completed && !call.asked && self.permission == Permission::ReadOnly {
            let message = format!("the agent ran `{}` without asking, so it may not have stayed read-only", call.title);
            match call.kind.as_str() {
                kind if EDITING.contains(&kind) => out.give_up(VendorError::coded(UNASKED, message)),
                // Several agents run commands that they know to be harmless without asking.
                "execute" => out.warn(message),
                _ => {}
            }
        }
    }

    /// The outcome of a `session/request_permission`.
    pub fn decide(&mut self, request: &Value, out: &mut Actions) -> Value {
        let (mut call, is_new) = self.take(&request["toolCall"]);
        let inside = |path: &String| {
            let path = Path::new(&self.cwd).join(path);
            path.starts_with(&self.cwd) && !path.components().any(|part| part == Component::ParentDir)
        };
        let allowed = match self.permission {
            Permission::Full => true,
            Permission::Edit if EDITING.contains(&call.kind.as_str()) => call.paths.iter().all(inside),
            _ => READING.contains(&call.kind.as_str()),
        };
        if is_new {
            out.emit(call.event(ToolStatus::Started));
        }
        // An "always" would outlast this turn in the agent's own settings.
        let kind = if allowed { "allow_once" } else { "reject_once" };
        let option = items(&request["options"]).iter().find(|option| option["kind"] == kind);
        if !allowed || option.is_none() {
            out.emit(Event::Denial(Denial { tool: call.kind.clone(), summary: call.title.clone() }));
        }
        call.asked = true;
        self.open.push(call);
        option.map_or(
            json!({ "outcome": "cancelled" }),
            |option| json!({ "outcome": "selected", "optionId": option["optionId"] }),
        )
    }
}

impl Call {
    fn event(&self, status: ToolStatus) -> Event {
        Event::Tool(Tool { id: self.id.clone(), name: self.kind.clone(), summary: self.title.clone(), status })
    }
}
