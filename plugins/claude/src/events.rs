//! Claude Code's stream of JSON lines.

use std::borrow::Cow;

use launcher_sdk::cli_adapter::{CliAdapter, Description, Launch, Request};
use launcher_sdk::json::{self, items, text};
use launcher_sdk::{Actions, Denial, Event, ExitStatus, Refusal, Tool, ToolStatus};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::background::Background;
use crate::ending::{self, Ending};
use crate::retries::Retries;
use crate::spending::Spending;
use crate::{command, read_only};

/// Once its background work has ended, Claude Code calls the model again or exits, well within this time.
const FOLLOW_UP_MS: u32 = 3000;

/// The parts of the frequent lines. Rare lines are read as a `Value`, so that a new shape cannot hide them.
#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    event: Option<Partial<'a>>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    /// Set on a subagent's lines, whose text is not the answer.
    parent_tool_use_id: Option<&'a str>,
    error: Option<&'a RawValue>,
    tool_use_result: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Partial<'a> {
    #[serde(rename = "type", default)]
    kind: &'a str,
    #[serde(borrow, default)]
    delta: Block<'a>,
    message: Option<&'a RawValue>,
    usage: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Message<'a> {
    id: Option<&'a str>,
    model: Option<&'a str>,
    #[serde(borrow)]
    content: Vec<Block<'a>>,
    usage: Option<&'a RawValue>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Block<'a> {
    /// Only in the delta that ends a message.
    stop_reason: Option<&'a str>,
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    text: Cow<'a, str>,
    #[serde(alias = "tool_use_id")]
    id: &'a str,
    name: &'a str,
    input: Option<&'a RawValue>,
    is_error: Option<bool>,
}

#[derive(Default)]
pub struct Claude {
    /// The text of the current message, as it was reported.
    said: String,
    /// Whether deltas have given the text that the next `assistant` line repeats.
    streamed: bool,
    message_id: String,
    model: String,
    /// The `error` of the made-up `assistant` line that comes before a failed `result`.
    error_code: Option<String>,
    open_tools: Vec<Tool>,
    /// While a message streams, the subagents' tool calls wait here. Reported at once, they would cut it in two.
    held_tools: Option<Vec<Tool>>,
    /// Each call of the model's loop has an `init` and a `result`, but a `result` can come after a later `init`.
    results_due: usize,
    /// The latest `result`, until it is known to be the last.
    ending: Option<Ending>,
    background: Background,
    retries: Retries,
    spending: Spending,
}

impl CliAdapter for Claude {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(command::describe())
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        command::build(&request, launch, out)?;
        let retries = Retries::new(read_only::config_folder(&request));
        let spending = Spending::new(command::resumes(&request));
        out.write(command::prompt(request)?);
        out.close_stdin();
        Ok(Self { retries, spending, ..Self::default() })
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let Some(source) = json::object_text(line) else { return };
        match json::borrowed::<Line>(&source) {
            Some(line @ Line { kind: "stream_event", .. }) => self.partial(line, out),
            Some(line @ Line { kind: "assistant" | "user", .. }) => self.message(line, out),
            _ => self.rare_line(&json::value(&source), out),
        }
    }

    fn wake(&mut self, out: &mut Actions) {
        self.retries.wake(out);
        if self.is_idle() {
            self.end_turn(out);
        }
    }

    fn exit(&mut self, status: ExitStatus, out: &mut Actions) {
        self.release_tools(out);
        // If it was killed while it waited, what it had said was not yet its answer.
        let failed = self.ending.as_ref().is_some_and(|ending| ending.error.is_some());
        if self.is_idle() || failed || matches!(status, ExitStatus::Code(0)) {
            self.end_turn(out);
        }
    }
}

impl Claude {
    fn begin_message(&mut self, out: &mut Actions) {
        self.said.clear();
        self.streamed = false;
        out.emit(Event::NewMessage);
    }

    fn say(&mut self, text: &str, out: &mut Actions) {
        self.said.push_str(text);
        out.text(text);
    }

    fn partial(&mut self, line: Line, out: &mut Actions) {
        let Some(event) = line.event.filter(|_| line.parent_tool_use_id.is_none()) else { return };
        match (event.kind, event.delta.kind) {
            ("message_start", _) => {
                self.release_tools(out);
                self.held_tools = Some(Vec::new());
                self.retries.clear();
                self.begin_message(out);
                let message = parsed(event.message);
                self.message_id = text(&message["id"]).to_owned();
                self.spending.message(&self.message_id, &message["usage"], out);
            }
            ("message_delta", _) => {
                self.spending.message(&self.message_id, &parsed(event.usage), out);
                if event.delta.stop_reason == Some("max_tokens") {
                    out.warn(
                        "a reply reached the token limit; if the model went on, the text holds only what followed",
                    );
                }
            }
            ("message_stop", _) => self.release_tools(out),
            (_, "text_delta") => {
                self.streamed = true;
                self.say(&event.delta.text, out);
            }
            _ => {}
        }
    }

    fn message(&mut self, line: Line, out: &mut Actions) {
        let is_main = line.parent_tool_use_id.is_none();
        if let Some(error) = line.error {
            if is_main {
                self.error_code = json::borrowed(error.get());
            }
            return;
        }
        let Some(message) = line.message.and_then(|raw| json::borrowed::<Message>(raw.get())) else { return };
        let id = message.id.unwrap_or_default();
        let answers = line.kind == "assistant" && is_main;
        if answers {
            self.error_code = None;
            self.retries.clear();
            if let Some(model) = message.model.filter(|&model| model != self.model && model != "<synthetic>") {
                self.model = model.to_owned();
                out.emit(Event::Model(self.model.clone()));
            }
        }
        if line.kind == "assistant" {
            out.emit(Event::Progress);
            self.spending.message(id, &parsed(message.usage), out);
        }
        for block in message.content {
            match block.kind {
                "text" if answers && !self.streamed => {
                    if id != self.message_id || id.is_empty() {
                        self.message_id = id.to_owned();
                        self.begin_message(out);
                    }
                    self.say(&block.text, out);
                }
                "tool_use" => self.tool_use(&block, is_main, out),
                "tool_result" => self.tool_result(&block, &line, out),
                _ => {}
            }
        }
    }

    fn tool_use(&mut self, block: &Block, is_main: bool, out: &mut Actions) {
        let input = parsed(block.input);
        self.background.tool_called(block.name, &input);
        let summary = json::tool_summary(&input);
        let tool = Tool { id: block.id.into(), name: block.name.into(), summary, status: ToolStatus::Started };
        self.open_tools.push(tool.clone());
        self.report_tool(tool, is_main, out);
    }

    fn tool_result(&mut self, block: &Block, line: &Line, out: &mut Actions) {
        let Some(index) = self.open_tools.iter().position(|tool| tool.id == block.id) else { return };
        let mut tool = self.open_tools.remove(index);
        if block.is_error == Some(true) {
            tool.status = ToolStatus::Failed;
        } else {
            tool.status = ToolStatus::Completed;
            self.background.tool_succeeded(&tool.name, || parsed(line.tool_use_result), out);
        }
        self.report_tool(tool, line.parent_tool_use_id.is_none(), out);
    }

    fn report_tool(&mut self, tool: Tool, is_main: bool, out: &mut Actions) {
        match &mut self.held_tools {
            Some(held) if !is_main => held.push(tool),
            _ => out.emit(Event::Tool(tool)),
        }
    }

    fn release_tools(&mut self, out: &mut Actions) {
        for tool in self.held_tools.take().unwrap_or_default() {
            out.emit(Event::Tool(tool));
        }
    }

    fn rare_line(&mut self, line: &Value, out: &mut Actions) {
        match text(&line["type"]) {
            "system" => self.system(line, out),
            "result" => self.result(line, out),
            "command_lifecycle" if line["wakeup_source"] == "loop_wakeup" => self.background.set_wakeup(false, out),
            "rate_limit_event" if line["rate_limit_info"]["isUsingOverage"] == true => {
                out.warn(
                    "the plan's usage limit is reached, and Claude Code is drawing on paid usage credits (overage)",
                );
            }
            _ => {}
        }
    }

    fn system(&mut self, line: &Value, out: &mut Actions) {
        match text(&line["subtype"]) {
            "init" => self.init(line, out),
            "api_retry" => {
                self.release_tools(out);
                self.retries.retry(line, out);
            }
            "background_tasks_changed" => {
                self.background.tasks_changed(line, out);
                if self.ending.is_some() && self.is_idle() {
                    out.wake_after(FOLLOW_UP_MS);
                }
            }
            "task_notification" => self.background.task_ended(line, out),
            // Not every agent's messages are passed on.
            "task_progress" => self.spending.set_owed(true, out),
            "model_fallback" => out.warn(text(&line["content"])),
            _ => {}
        }
    }

    fn init(&mut self, line: &Value, out: &mut Actions) {
        self.results_due += 1;
        self.ending = None;
        self.retries.init(line);
        if let Some(id) = line["session_id"].as_str() {
            out.emit(Event::Conversation(id.to_owned()));
        }
        if let Some(model) = line["model"].as_str() {
            out.emit(Event::Model(model.to_owned()));
        }
        for server in json::items(&line["mcp_servers"]).iter().filter(|server| server["status"] == "failed") {
            let is_sandboxed = launcher_sdk::commands::temporary_folder().is_some();
            let hint = if is_sandboxed { "; if it writes outside the folder, it needs --writable" } else { "" };
            out.warn(format!("the MCP server `{}` did not start{hint}", json::text(&server["name"])));
        }
        match line["apiKeySource"].as_str() {
            Some("none") => out.emit(Event::AuthSource("no API key (a login, token or cloud provider)".into())),
            Some(source) => out.emit(Event::AuthSource(source.to_owned())),
            None => {}
        }
    }

    fn result(&mut self, line: &Value, out: &mut Actions) {
        self.release_tools(out);
        self.retries.clear();
        if let Some(id) = line["session_id"].as_str() {
            out.emit(Event::Conversation(id.to_owned()));
        }
        self.spending.result(line, out);
        for denial in items(&line["permission_denials"]) {
            let summary = json::tool_summary(&denial["tool_input"]);
            out.emit(Event::Denial(Denial { tool: text(&denial["tool_name"]).into(), summary }));
        }
        self.results_due = self.results_due.saturating_sub(1);
        let ending = self.ending.insert(ending::read(line, self.error_code.as_deref()));
        if !self.background.was_used() {
            return self.end_turn(out);
        }
        // The host ends the turn on an error that a later call cannot get past.
        if let Some(error) = ending.error.clone().filter(|_| self.results_due == 0) {
            out.emit(Event::Error(error));
        }
        if self.is_idle() {
            out.wake_after(FOLLOW_UP_MS);
        }
    }

    fn is_idle(&self) -> bool {
        self.results_due == 0 && !self.background.is_pending()
    }

    fn end_turn(&mut self, out: &mut Actions) {
        let Some(ending) = self.ending.take() else { return };
        // Where a line was missed, the `result` is all that there is of the answer.
        if let Some(answer) = ending.answer.filter(|answer| !self.said.trim_end().ends_with(answer.trim())) {
            self.begin_message(out);
            self.say(&answer, out);
        }
        self.background.turn_ended(out);
        match ending.error {
            Some(error) => out.failed(error),
            None => out.completed(),
        }
    }
}

fn parsed(raw: Option<&RawValue>) -> Value {
    raw.map(|raw| json::value(raw.get())).unwrap_or_default()
}
