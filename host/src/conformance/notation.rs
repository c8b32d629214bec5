//! Events and effects as the lines of a case file.

use serde_json::{Value, json};
use similar::TextDiff;

use crate::error::{Error, Result};
use crate::event::Redactor;
use crate::plugin::wit::hook::Effect;
use crate::plugin::wit::{Action, Event, Obstacle, ToolStatus, VendorError};

/// One line for each action. Neighbouring texts are joined, and what depends on timing is left out.
pub fn events(actions: &[Action]) -> String {
    let mut lines: Vec<(&str, Value)> = Vec::new();
    for (name, value) in actions.iter().filter_map(line) {
        match (lines.last_mut(), name, value) {
            (Some(("text", Value::String(so_far))), "text", Value::String(more)) => so_far.push_str(&more),
            (_, name, value) => lines.push((name, value)),
        }
    }
    lines
        .iter()
        .map(|(name, value)| if value.is_null() { format!("{name}\n") } else { format!("{name} {value}\n") })
        .collect()
}

fn error(error: &VendorError) -> Value {
    let mut value = json!({
        "code": error.code, "status": error.status, "retry_after_ms": error.retry_after_ms, "message": error.message,
    });
    value.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
    value
}

fn line(action: &Action) -> Option<(&'static str, Value)> {
    let event = match action {
        Action::Emit(event) => event,
        Action::TurnOver(None) => return Some(("completed", Value::Null)),
        Action::TurnOver(Some(cause)) => return Some(("failed", error(cause))),
        Action::GiveUp(Obstacle::Error(cause)) => return Some(("give-up", error(cause))),
        Action::GiveUp(Obstacle::EventTooLarge(_)) => return Some(("event-too-large", Value::Null)),
        Action::Write(_) | Action::CloseStdin | Action::WakeAfter(_) => return None,
    };
    Some(match event {
        Event::Progress => return None,
        Event::Text(text) if text.is_empty() => return None,
        Event::Text(text) => ("text", json!(text)),
        Event::NewMessage => ("new-message", Value::Null),
        Event::Tool(tool) => {
            let name = match tool.status {
                ToolStatus::Started => "tool-started",
                ToolStatus::Completed => "tool-completed",
                ToolStatus::Failed => "tool-failed",
            };
            (name, json!([tool.id, tool.name, tool.summary]))
        }
        Event::Denial(denial) => ("denial", json!([denial.tool, denial.summary])),
        Event::Retry(cause) => ("retry", error(cause)),
        Event::Error(cause) => ("error", error(cause)),
        Event::Warning(text) => ("warning", json!(text)),
        Event::Conversation(id) => ("conversation", json!(id)),
        Event::Model(model) => ("model", json!(model)),
        Event::AuthSource(source) => ("auth-source", json!(source)),
        Event::Usage(usage) => ("usage", json!({ "input": usage.input_tokens, "output": usage.output_tokens })),
        Event::Cost(usd) => ("cost", json!(usd)),
        Event::Other(other) => ("other", json!([other.name, other.payload])),
    })
}

/// An effect's name, and its text if it has one.
pub fn effect(effect: &Effect) -> String {
    match effect {
        Effect::Allow => "allow".into(),
        Effect::Deny(reason) => format!("deny {reason}"),
        Effect::AddContext(text) => format!("add-context {text}"),
        Effect::PrepareSessionFolder => "prepare-session-folder".into(),
        Effect::WriteMarker(name) => format!("write-marker {name}"),
        Effect::RunScript => "run-script".into(),
    }
}

/// Fails with a diff unless the lines are the same.
pub fn same(labels: [&str; 2], expected: &str, found: &str) -> Result<()> {
    let [expected, found] =
        [expected, found].map(|text| text.trim_end().lines().map(str::trim_end).collect::<Vec<_>>());
    if expected == found {
        return Ok(());
    }
    let diff = TextDiff::from_slices(&expected, &found).unified_diff().header(labels[0], labels[1]).to_string();
    let redactor = Redactor::new(&Default::default());
    let lines: Vec<_> = diff.lines().take(60).map(|line| redactor.redact(line).shortened(400)).collect();
    Err(Error::failed(lines.join("\n")))
}
