//! Codex's stream of JSON lines.

use std::borrow::Cow;

use launcher_sdk::cli_adapter::{CliAdapter, Description, Launch, Request};
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Event, Refusal, Tool, ToolStatus, Usage, VendorError};
use serde::Deserialize;
use serde_json::Value;

use crate::command;

/// A shorter wait is reported only by its event on stdout, which does not give its length.
const LONG_WAIT_S: u64 = 10;

/// The parts of the frequent lines. Rare lines are read as a `Value`, so that a new shape cannot hide them.
#[derive(Deserialize)]
struct ItemLine<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    item: Item<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Item<'a> {
    id: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow, alias = "message", alias = "command", alias = "query", alias = "tool")]
    text: Cow<'a, str>,
    status: &'a str,
}

pub struct Codex {
    resumed: Option<String>,
}

impl CliAdapter for Codex {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(command::describe())
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        command::build(&request, launch)?;
        out.write(request.prompt);
        out.close_stdin();
        Ok(Self { resumed: request.resume })
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let Some(source) = json::object_text(line) else { return };
        if let Some(line) = json::borrowed::<ItemLine>(&source) {
            return item(line.kind == "item.completed", line.item, out);
        }
        let line = json::value(&source);
        match text(&line["type"]) {
            "thread.started" => {
                let id = text(&line["thread_id"]);
                out.emit(Event::Conversation(id.to_owned()));
                if let Some(asked) = self.resumed.as_ref().filter(|asked| !asked.eq_ignore_ascii_case(id)) {
                    out.warn(format!("Codex is in thread {id}, not in {asked}"));
                }
            }
            "error" => match text(&line["message"]).strip_prefix("Reconnecting...") {
                Some(rest) => {
                    let cause = rest.split_once('(').and_then(|(_, cause)| cause.strip_suffix(')'));
                    out.emit(Event::Retry(error(cause.unwrap_or(text(&line["message"])))));
                }
                None => out.emit(Event::Error(error(text(&line["message"])))),
            },
            "turn.failed" => out.failed(error(text(&line["error"]["message"]))),
            "turn.completed" => {
                usage(&line["usage"]).into_iter().for_each(|usage| out.emit(usage));
                out.completed();
            }
            kind @ ("item.started" | "item.completed") => {
                let field = |key: &str| text(&line["item"][key]);
                let known =
                    Item { id: field("id"), kind: field("type"), text: field("text").into(), status: field("status") };
                item(kind == "item.completed", known, out);
            }
            _ => {}
        }
    }

    fn stderr(&mut self, line: &str, out: &mut Actions) {
        let field = |name: &str| line.split(' ').find_map(|word| word.strip_prefix(name));
        let seconds = field("delay=").and_then(|delay| delay.strip_suffix('s')?.split('.').next()?.parse::<u64>().ok());
        if let Some(seconds) = seconds.filter(|&seconds| seconds >= LONG_WAIT_S && line.contains(command::RETRY_LOG)) {
            let status = field("http_status_code=").and_then(|status| status.parse().ok());
            let message = status
                .map_or("the connection failed".into(), |status| format!("the API answered with status {status}"));
            out.emit(Event::Retry(VendorError {
                status,
                retry_after_ms: Some((seconds + 1) * 1000),
                ..VendorError::new(message)
            }));
        }
    }
}

fn item(completed: bool, item: Item, out: &mut Actions) {
    match item.kind {
        "agent_message" if completed => {
            out.emit(Event::NewMessage);
            out.text(item.text);
        }
        "error" => out.warn(item.text),
        "agent_message" | "reasoning" | "todo_list" => out.emit(Event::Progress),
        name => {
            let status = match item.status {
                _ if !completed => ToolStatus::Started,
                "failed" | "declined" => ToolStatus::Failed,
                _ => ToolStatus::Completed,
            };
            out.emit(Event::Tool(Tool { id: item.id.into(), name: name.into(), summary: item.text.into(), status }));
        }
    }
}

/// Codex words its failures as prose, in which a status follows `status`.
fn error(message: &str) -> VendorError {
    let after = ["unexpected status ", "last status: ", "\"status\":"].iter().find_map(|cue| message.split_once(cue));
    let status = after.and_then(|(_, rest)| rest.trim_start().get(..3)?.parse().ok());
    VendorError { status, ..VendorError::new(message) }
}

fn usage(usage: &Value) -> Option<Event> {
    Some(Event::Usage(Usage {
        input_tokens: usage["input_tokens"].as_u64()?,
        output_tokens: usage["output_tokens"].as_u64()?,
        cached_input_tokens: usage["cached_input_tokens"].as_u64(),
        reasoning_tokens: usage["reasoning_output_tokens"].as_u64(),
    }))
}
