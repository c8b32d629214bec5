//! What an agent has told of one tool call.

use launcher_sdk::json::{self, has_content, items, text};
use launcher_sdk::{Event, Tool, ToolStatus};
use serde_json::Value;

const READING: [&str; 4] = ["read", "search", "think", "fetch"];
const EDITING: [&str; 3] = ["edit", "delete", "move"];

/// How agents say that they did not run a call. "Permission denied" is not among them: a command can print that.
const OWN_REFUSALS: [&str; 12] = [
    "denied by policy",
    "blocked by policy",
    "rule which prevents you",
    "permission to use",
    "permission rule",
    "user rejected",
    "rejected by user",
    "rejected by the user",
    "canceled by the user",
    "not allowed in",
    "<tool_use_error>",
    "you must provide an absolute path",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    NotAsked,
    Given,
    Refused,
}

pub enum Effect {
    Reads,
    Edits,
    Executes,
    Unknown,
}

pub struct ToolCall {
    pub id: String,
    pub kind: String,
    pub title: String,
    pub status: String,
    pub paths: Vec<String>,
    pub consent: Consent,
    /// Whether the agent says that it refused the call itself.
    pub refused_by_agent: bool,
    command: Option<String>,
    has_diff: bool,
}

impl ToolCall {
    pub fn new(id: &str) -> Self {
        Self {
            id: id.into(),
            kind: "other".into(),
            title: String::new(),
            status: String::new(),
            paths: Vec::new(),
            consent: Consent::NotAsked,
            refused_by_agent: false,
            command: None,
            has_diff: false,
        }
    }

    /// Adds what an update, or a request for permission, tells.
    pub fn merge(&mut self, update: &Value) {
        for (field, key) in [(&mut self.kind, "kind"), (&mut self.title, "title"), (&mut self.status, "status")] {
            if let Some(value) = update[key].as_str() {
                value.clone_into(field);
            }
        }
        let input = &update["rawInput"];
        if self.title.is_empty() {
            self.title = json::tool_summary(input);
        }
        self.command = command_in(input).or(self.command.take());
        let content = items(&update["content"]);
        self.has_diff |= content.iter().any(|item| item["type"] == "diff");
        let places = items(&update["locations"]).iter().chain(content);
        self.paths.extend(places.filter_map(|place| place["path"].as_str()).map(Into::into));
        self.paths.extend(paths_in(input));
        self.paths.retain(|path| !path.is_empty());
        self.paths.sort();
        self.paths.dedup();
        self.refused_by_agent = self.status == "failed" && is_own_refusal(update);
    }

    pub fn effect(&self) -> Effect {
        match self.kind.as_str() {
            "execute" => Effect::Executes,
            kind if EDITING.contains(&kind) || self.has_diff => Effect::Edits,
            kind if READING.contains(&kind) => Effect::Reads,
            _ if self.command.is_some() => Effect::Executes,
            _ => Effect::Unknown,
        }
    }

    /// The command that it runs. Several agents give that only as the title.
    pub fn command(&self) -> &str {
        self.command.as_deref().unwrap_or(&self.title)
    }

    pub fn event(&self, status: ToolStatus) -> Event {
        Event::Tool(Tool { id: self.id.clone(), name: self.kind.clone(), summary: self.title.clone(), status })
    }
}

fn command_in(input: &Value) -> Option<String> {
    match input.get("command").or(input.get("cmd"))? {
        Value::String(command) => Some(command.clone()),
        Value::Array(words) => {
            let quoted = words.iter().map(|word| format!("'{}'", text(word).replace('\'', r"'\''")));
            Some(quoted.collect::<Vec<_>>().join(" "))
        }
        _ => None,
    }
}

/// The paths among a tool's arguments, by the names that tools give them.
fn paths_in(input: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    for (key, value) in input.as_object().into_iter().flatten() {
        let key = key.to_ascii_lowercase();
        let names_paths = ["path", "paths", "file", "files", "filename"].iter().any(|end| key.ends_with(end))
            || ["source", "destination", "dest", "target", "from", "to"].contains(&key.as_str());
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for value in values {
            match value {
                Value::String(path) if names_paths => paths.push(path.clone()),
                // Codex's patches are a map from each path to its change.
                Value::Object(changes) if key == "changes" && changes.values().all(Value::is_object) => {
                    paths.extend(changes.keys().cloned());
                    paths.extend(changes.values().flat_map(paths_in));
                }
                _ => paths.extend(paths_in(value)),
            }
        }
    }
    paths
}

fn is_own_refusal(update: &Value) -> bool {
    let output = &update["rawOutput"];
    let said = format!("{} {output}", update["content"]).to_ascii_lowercase();
    let has_exit_code = has_content(&update["_meta"]["terminal_exit"])
        || ["exit code", "exit_code", "exitcode", "exited with"].iter().any(|words| said.contains(words));
    !has_exit_code && OWN_REFUSALS.iter().any(|words| said.contains(words))
}
