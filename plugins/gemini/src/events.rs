//! Gemini CLI's stream of JSON lines.

use std::borrow::Cow;

use launcher_sdk::cli_adapter::{CliAdapter, Description, Launch, Mode, Request, as_text};
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Denial, Event, ExitStatus, Refusal, Tool, ToolStatus, VendorError};
use serde::Deserialize;
use serde_json::Value;

use crate::command;
use crate::errors::{STOPPED, TOO_LONG};
use crate::models::Models;
use crate::responses::{Reply, Responses, Tokens};
use crate::retries::Retries;

/// Gemini CLI takes four bytes for a token, and does not send a prompt of more than 2^20 tokens.
const LONGEST_SENT_PROMPT_BYTES: usize = 4 << 20;
/// A longer message could not be compared with its record.
const MAX_KEPT_MESSAGE_BYTES: usize = 4 << 20;

/// The frequent line.
#[derive(Deserialize)]
struct Message<'a> {
    role: &'a str,
    #[serde(borrow)]
    content: Cow<'a, str>,
}

#[derive(Default)]
pub struct Gemini {
    responses: Responses,
    models: Models,
    retries: Retries,
    prompt_is_too_long: bool,
    open_tools: Vec<Tool>,
    background_commands: Vec<String>,
    /// The text since the last tool call.
    message: String,
    /// The latest tool call, while no text has followed it.
    last_tool: Option<ToolEnding>,
    /// What stopped the agent, unless more text follows. The `result` may say `success` all the same.
    obstacle: Option<VendorError>,
}

#[derive(Clone, Copy, PartialEq)]
enum ToolEnding {
    Ran,
    Denied,
}

impl CliAdapter for Gemini {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(command::describe())
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        command::build(&request, launch)?;
        let mut gemini =
            Self { prompt_is_too_long: request.prompt.len() > LONGEST_SENT_PROMPT_BYTES, ..Self::default() };
        if request.mode != Mode::Interactive && !launch.probe {
            gemini.responses = Responses::record(&request, launch);
            gemini.models = Models::watch(&request, launch);
        }
        out.write(as_text(request.prompt));
        out.close_stdin();
        Ok(gemini)
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let Some(source) = json::object_text(line) else { return };
        match json::borrowed::<Message>(&source) {
            Some(message) if message.role == "assistant" => self.say(&message.content, out),
            Some(_) => {}
            None => self.event(&json::value(&source), out),
        }
    }

    fn stderr(&mut self, line: &str, out: &mut Actions) {
        let Some(cause) = self.retries.read(line) else { return };
        // A subagent's successes between its failures show nowhere else.
        if self.count_responses(out) && !self.open_tools.is_empty() {
            out.emit(Event::Progress);
        }
        out.emit(Event::Retry(cause));
    }

    fn cancel(&mut self, out: &mut Actions) {
        self.count_responses(out);
    }

    /// It may exit before it has printed its echo of so long a prompt, and the `result` after that.
    fn exit(&mut self, status: ExitStatus, out: &mut Actions) {
        if status == ExitStatus::Code(0)
            && self.prompt_is_too_long
            && self.message.is_empty()
            && self.last_tool.is_none()
        {
            out.failed(too_long());
        }
    }
}

fn too_long() -> VendorError {
    VendorError::coded(TOO_LONG, "the prompt does not fit the context, so Gemini CLI did not send it")
}

impl Gemini {
    fn event(&mut self, line: &Value, out: &mut Actions) {
        match text(&line["type"]) {
            "init" => {
                self.models.configured = text(&line["model"]).into();
                out.emit(Event::Conversation(text(&line["session_id"]).into()));
                out.emit(Event::Model(self.models.configured.clone()));
            }
            "message" if line["role"] == "assistant" => self.say(text(&line["content"]), out),
            "tool_use" => self.start_tool(line, out),
            "tool_result" => self.end_tool(line, out),
            "error" => self.note_error(line, out),
            "result" => self.result(line, out),
            _ => {}
        }
    }

    fn say(&mut self, piece: &str, out: &mut Actions) {
        if piece.is_empty() {
            return;
        }
        if let Some(overcome) = self.obstacle.take() {
            out.warn(overcome.message);
            out.emit(Event::NewMessage);
            self.message.clear();
        }
        self.last_tool = None;
        if self.message.len() < MAX_KEPT_MESSAGE_BYTES {
            self.message.push_str(piece);
        }
        out.text(piece);
    }

    fn start_tool(&mut self, line: &Value, out: &mut Actions) {
        let parameters = &line["parameters"];
        let tool = Tool {
            id: text(&line["tool_id"]).into(),
            name: text(&line["tool_name"]).into(),
            summary: parameters["agent_name"].as_str().map_or_else(|| json::tool_summary(parameters), String::from),
            status: ToolStatus::Started,
        };
        self.message.clear();
        self.open_tools.push(tool.clone());
        out.emit(Event::Tool(tool));
    }

    fn end_tool(&mut self, line: &Value, out: &mut Actions) {
        let Some(index) = self.open_tools.iter().position(|tool| line["tool_id"] == tool.id) else { return };
        let tool = self.open_tools.remove(index);
        // A tool that policy denies is not even registered.
        if ["tool_not_registered", "policy_violation"].contains(&text(&line["error"]["type"])) {
            self.last_tool = Some(ToolEnding::Denied);
            out.emit(Event::Denial(Denial { tool: tool.name.clone(), summary: tool.summary.clone() }));
        } else {
            self.last_tool.get_or_insert(ToolEnding::Ran);
        }
        let output = text(&line["output"]);
        if output.starts_with("Command moved to background") || output.starts_with("Background process started") {
            self.background_commands.push(tool.summary.clone());
        }
        let status = if line["status"] == "success" { ToolStatus::Completed } else { ToolStatus::Failed };
        out.emit(Event::Tool(Tool { status, ..tool }));
        self.count_responses(out);
    }

    fn note_error(&mut self, line: &Value, out: &mut Actions) {
        let message = text(&line["message"]);
        if message.starts_with("Loop detected") {
            out.usage_leaves_out("the requests that Gemini CLI broke off as a loop");
            self.obstacle = Some(VendorError::coded(STOPPED, message));
        } else if line["severity"] == "error" || message.starts_with("Agent execution blocked") {
            self.obstacle = Some(VendorError::new(message));
        } else {
            out.warn(message);
        }
    }

    /// Reports the usage so far, since a turn that we stop has no `result`. Returns whether it has grown.
    fn count_responses(&mut self, out: &mut Actions) -> bool {
        let grown = self.responses.catch_up();
        if grown {
            out.emit(Event::Usage(self.responses.tokens.usage()));
        }
        grown
    }

    fn result(&mut self, line: &Value, out: &mut Actions) {
        self.responses.catch_up();
        if let Some(counted) = Tokens::from_stats(&line["stats"]) {
            let recorded = self.responses.tokens;
            let tokens = if recorded.total() >= counted.total() { recorded } else { counted };
            out.emit(Event::Usage(tokens.usage()));
        }
        self.models.report(&line["stats"], out);
        // Gemini CLI ends these as it exits, and never says which had ended before.
        if !self.background_commands.is_empty() {
            out.pending(self.background_commands.iter().map(|command| format!("`{command}`, if it was still running")));
        }
        let failure = if line["status"] == "success" { self.hidden_failure() } else { Some(self.stated_failure(line)) };
        match failure {
            Some(error) => out.failed(error),
            None => {
                self.drop_abandoned_text(out);
                out.completed();
            }
        }
    }

    fn stated_failure(&mut self, line: &Value) -> VendorError {
        let Some(message) = line["error"]["message"].as_str() else {
            return self.obstacle.take().unwrap_or_else(|| VendorError::new("the turn failed, with no reason given"));
        };
        let bare = message.strip_prefix("[API Error: ").and_then(|rest| rest.rsplit_once(']')).map(|(bare, _)| bare);
        VendorError::coded(text(&line["error"]["type"]), bare.unwrap_or(message))
    }

    /// Why a turn that ended in `success` has no whole answer, if it has none.
    fn hidden_failure(&mut self) -> Option<VendorError> {
        if let Some(obstacle) = self.obstacle.take() {
            return Some(obstacle);
        }
        let last_reply = self.responses.replies.last();
        if let Some(failure) = last_reply.and_then(Reply::failure) {
            return Some(failure);
        }
        // A model may have nothing to add to what it said before its last tool call.
        let model_ended_the_turn = last_reply.is_some_and(|reply| !reply.calls_a_tool);
        match self.last_tool {
            Some(ToolEnding::Ran) if !model_ended_the_turn => Some(VendorError::coded(
                STOPPED,
                "Gemini CLI stopped after a tool call, as it does when a hook says so or the context is full",
            )),
            None if self.message.is_empty() && self.prompt_is_too_long => Some(too_long()),
            _ => None,
        }
    }

    /// When a reply breaks off, Gemini CLI asks again and prints the new one straight after it.
    fn drop_abandoned_text(&self, out: &mut Actions) {
        let [.., abandoned, last] = self.responses.replies.as_slice() else { return };
        let follows_other_text = self.message.strip_suffix(&last.text).is_some_and(|before| !before.is_empty());
        if abandoned.was_rejected() && follows_other_text && !last.text.is_empty() {
            out.emit(Event::NewMessage);
            out.text(last.text.as_str());
        }
    }
}
