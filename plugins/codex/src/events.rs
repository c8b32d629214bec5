//! Codex's stream of JSON lines.

use std::borrow::Cow;

use launcher_sdk::cli_adapter::{CliAdapter, Description, Launch, Request};
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Event, ExitStatus, Refusal, Tool, ToolStatus, VendorError};
use serde::Deserialize;
use serde_json::Value;

use crate::command;
use crate::log::Entry;
use crate::retries::Retries;
use crate::spending::Spending;
use crate::work::Work;

/// The log is another pipe, so its last lines can be read after the line that ends the turn.
const LAST_LOG_MS: u32 = 50;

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
    #[serde(borrow)]
    aggregated_output: Cow<'a, str>,
}

enum Stage {
    Running,
    /// The line that ends the turn has come, and the log is catching up.
    Ending(Value),
    Over,
}

pub struct Codex {
    resumed: Option<String>,
    stage: Stage,
    retries: Retries,
    spending: Spending,
    work: Work,
}

impl CliAdapter for Codex {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(command::describe())
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        command::build(&request, launch)?;
        let spending = Spending::new(command::resumes(&request));
        out.write(request.prompt);
        out.close_stdin();
        Ok(Self {
            resumed: request.resume,
            stage: Stage::Running,
            retries: Retries::default(),
            spending,
            work: Work::default(),
        })
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let Some(source) = json::object_text(line) else { return };
        if let Some(line) = json::borrowed::<ItemLine>(&source) {
            return self.item(line.kind == "item.completed", line.item, out);
        }
        let line = json::value(&source);
        match text(&line["type"]) {
            "thread.started" => self.thread_started(text(&line["thread_id"]), out),
            "error" => self.error(text(&line["message"]), out),
            "turn.completed" | "turn.failed" => {
                self.retries.flush(out);
                self.stage = Stage::Ending(line);
                out.wake_after(LAST_LOG_MS);
            }
            kind @ ("item.started" | "item.completed") => {
                let field = |key: &str| text(&line["item"][key]);
                let known = Item {
                    id: field("id"),
                    kind: field("type"),
                    text: field("text").into(),
                    status: field("status"),
                    aggregated_output: field("aggregated_output").into(),
                };
                self.item(kind == "item.completed", known, out);
            }
            _ => {}
        }
    }

    fn stderr(&mut self, line: &str, out: &mut Actions) {
        if line.starts_with("warning: Untrusted project-local configuration is disabled") {
            launcher_sdk::project::left_out(&["its .codex folder".into()])
                .into_iter()
                .for_each(|warning| out.warn(warning));
        }
        let Some(entry) = Entry::parse(line) else { return };
        self.spending.logged(&entry, out);
        if !matches!(self.stage, Stage::Over) {
            self.work.logged(&entry, out);
        }
        if matches!(self.stage, Stage::Running) {
            self.retries.logged(&entry, self.work.is_from_subagent(&entry), out);
        }
    }

    fn wake(&mut self, out: &mut Actions) {
        self.catch_up(out);
    }

    fn exit(&mut self, _status: ExitStatus, out: &mut Actions) {
        self.catch_up(out);
    }
}

impl Codex {
    fn thread_started(&self, id: &str, out: &mut Actions) {
        out.emit(Event::Conversation(id.to_owned()));
        if let Some(asked) = self.resumed.as_ref().filter(|asked| !asked.eq_ignore_ascii_case(id)) {
            out.warn(format!("Codex is in thread {id}, not in {asked}"));
        }
    }

    fn error(&mut self, message: &str, out: &mut Actions) {
        if let Some(rest) = message.strip_prefix("Reconnecting...") {
            let cause = rest.split_once('(').and_then(|(_, cause)| cause.strip_suffix(')'));
            self.retries.announced(vendor_error(cause.unwrap_or(message)), out);
        } else {
            self.retries.flush(out);
            out.emit(Event::Error(vendor_error(message)));
        }
    }

    fn item(&mut self, completed: bool, item: Item, out: &mut Actions) {
        self.retries.flush(out);
        if item.kind != "error" {
            self.spending.model_responded(item.kind == "collab_tool_call");
        }
        match item.kind {
            "agent_message" if completed => {
                out.emit(Event::NewMessage);
                out.text(item.text);
            }
            "error" => out.warn(item.text),
            "agent_message" | "reasoning" | "todo_list" => out.emit(Event::Progress),
            // Its edits fail the same way, so whatever the model goes on to say, nothing was done.
            "command_execution" if item.status == "failed" && is_sandbox_failure(&item.aggregated_output) => {
                let message = format!("Codex's own sandbox cannot start here: {}", item.aggregated_output.trim());
                out.give_up(VendorError::coded(crate::errors::NO_SANDBOX, message));
            }
            name => {
                let status = match item.status {
                    _ if !completed => ToolStatus::Started,
                    "failed" | "declined" => ToolStatus::Failed,
                    _ => ToolStatus::Completed,
                };
                self.work.tool(Tool { id: item.id.into(), name: name.into(), summary: item.text.into(), status }, out);
            }
        }
    }

    /// Reports what was held back in case the other pipe had more to say.
    fn catch_up(&mut self, out: &mut Actions) {
        self.retries.flush(out);
        let Stage::Ending(line) = &self.stage else { return };
        if self.work.cuts_off_subagent() {
            out.usage_leaves_out("any request of a subagent that was cut off");
        }
        self.work.turn_ended(out);
        self.spending.turn_ended(&line["usage"], out);
        if line["type"] == "turn.completed" {
            out.completed();
        } else {
            out.failed(vendor_error(text(&line["error"]["message"])));
        }
        self.stage = Stage::Over;
    }
}

/// Codex words its failures as prose, in which a status follows `status`.
fn vendor_error(message: &str) -> VendorError {
    let after = ["unexpected status ", "last status: ", "\"status\":"].iter().find_map(|cue| message.split_once(cue));
    let status = after.and_then(|(_, rest)| rest.trim_start().get(..3)?.parse().ok());
    VendorError { status, ..VendorError::new(message) }
}

/// A command that runs `bwrap` itself may say the same, but not as all of its output.
fn is_sandbox_failure(output: &str) -> bool {
    let causes = ["namespace", "uid map", "loopback: Failed"];
    output.starts_with("bwrap: ") && output.lines().count() == 1 && causes.iter().any(|cause| output.contains(cause))
}
