//! The JSON in which agents call a hook, and in which they take its answer.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Answer, Moment};
use crate::plugin::wit::hook::{Event, ToolCall};

/// Where an agent keeps its first folder, which it may since have left.
pub const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";
/// Other tools have a `command` too, such as a patch.
const SHELL_TOOLS: [&str; 8] =
    ["Bash", "PowerShell", "Monitor", "shell", "shell_command", "exec_command", "local_shell", "run_shell_command"];

pub struct Payload(pub Value);

impl Payload {
    fn text(&self, key: &str) -> Option<&str> {
        self.0[key].as_str().filter(|text| !text.is_empty())
    }

    pub fn session_id(&self) -> &str {
        self.text("session_id").unwrap_or_default()
    }

    pub fn cwd(&self) -> Option<PathBuf> {
        let cwd = PathBuf::from(self.text("cwd")?);
        Some(self.0["tool_input"]["workdir"].as_str().map_or(cwd.clone(), |folder| cwd.join(folder)))
    }

    /// The kind of subagent, without the name of the package that it came in.
    pub fn agent_type(&self) -> Option<&str> {
        self.text("agent_type")?.rsplit(':').next()
    }

    pub fn event(&self) -> Option<(Option<Moment>, Event)> {
        Some(match self.text("hook_event_name")? {
            "SessionStart" => (Some(Moment::SessionStart), Event::SessionStart),
            "PreToolUse" | "BeforeTool" => (Some(Moment::BeforeTool), Event::BeforeTool(self.tool_call()?)),
            "Stop" | "StopFailure" | "Interrupt" | "AfterAgent" => (Some(Moment::TurnEnd), Event::TurnEnd),
            other => (None, Event::Other(other.into())),
        })
    }

    fn tool_call(&self) -> Option<ToolCall> {
        let (name, input) = (self.text("tool_name")?, &self.0["tool_input"]);
        let command = match input.get("command").or(input.get("cmd")) {
            _ if !SHELL_TOOLS.contains(&name) => None,
            Some(Value::String(command)) if name == "PowerShell" => Some(powershell_as_posix(command)),
            Some(Value::String(command)) => Some(command.clone()),
            Some(Value::Array(words)) => Some(shell_words::join(words.iter().filter_map(Value::as_str))),
            _ if name == "Monitor" => None,
            _ => return None,
        };
        Some(ToolCall { name: name.into(), command, input: input.to_string() })
    }

    /// Nothing is said to allow a call, since that would also skip the agent's own permission check.
    pub fn reply(&self, answer: &Answer) -> Option<Value> {
        let name = self.text("hook_event_name").unwrap_or("PreToolUse");
        match (&answer.denial, name) {
            (Some(reason), "BeforeTool") => Some(json!({ "decision": "deny", "reason": reason })),
            (Some(reason), "PreToolUse") => Some(
                json!({ "hookSpecificOutput": { "hookEventName": name, "permissionDecision": "deny", "permissionDecisionReason": reason } }),
            ),
            (_, "SessionStart" | "PreToolUse") if !answer.context.is_empty() => Some(
                json!({ "hookSpecificOutput": { "hookEventName": name, "additionalContext": answer.context.join("\n") } }),
            ),
            _ => None,
        }
    }
}

/// Guards read a POSIX shell's syntax, so this respells what PowerShell writes otherwise. What is left, such as a
/// script block, fails to parse, and a guard denies a command that it cannot parse if that may hold what it guards.
fn powershell_as_posix(command: &str) -> String {
    // There a backslash parts a path, and a backtick escapes.
    let command = command.replace('\\', "/").replace('`', "\\");
    let ends_word = |c: char| c.is_whitespace() || ";|&<>()".contains(c);
    let mut respelled = String::new();
    for piece in command.split_inclusive(ends_word) {
        let word = piece.trim_end_matches(ends_word);
        respelled += match word.to_ascii_lowercase().as_str() {
            "$null" => "/dev/null",
            "set-location" | "push-location" | "chdir" | "sl" => "cd",
            "invoke-expression" | "iex" => "eval",
            _ => word,
        };
        respelled += &piece[word.len()..];
    }
    respelled
}

/// Adds our entry for each event to an agent's settings, or with no command takes it out. `None` if they have another shape.
pub fn set_entries(
    settings: &mut Value,
    events: &[String],
    command: Option<&str>,
    is_ours: impl Fn(&str) -> bool,
) -> Option<()> {
    let hooks = settings.as_object_mut()?.entry("hooks").or_insert(json!({})).as_object_mut()?;
    for event in events {
        let groups = hooks.entry(event).or_insert(json!([])).as_array_mut()?;
        let ours = |hook: &Value| hook["command"].as_str().is_some_and(&is_ours);
        let entry = command.map(|command| json!({ "hooks": [{ "type": "command", "command": command }] }));
        if entry.as_ref().is_some_and(|entry| groups.contains(entry)) {
            continue;
        }
        groups.retain_mut(|group| {
            let Some(list) = group.get_mut("hooks").and_then(Value::as_array_mut).filter(|list| list.iter().any(ours))
            else {
                return true;
            };
            list.retain(|hook| !ours(hook));
            !list.is_empty()
        });
        groups.extend(entry);
        if groups.is_empty() {
            hooks.shift_remove(event);
        }
    }
    if hooks.is_empty() {
        settings.as_object_mut()?.shift_remove("hooks");
    }
    Some(())
}
