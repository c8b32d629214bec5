//! Claude Code's stream of JSON lines.

use std::borrow::Cow;

use launcher_sdk::cli_adapter::{CliAdapter, Description, Launch, Request};
use launcher_sdk::json::{self, items, status, text};
use launcher_sdk::{Actions, Denial, Event, Refusal, Tool, ToolStatus, Usage, VendorError};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::command;
use crate::errors::{BLOCKED_BY_HOOK, LOGIN_REFRESH};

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
}

#[derive(Deserialize)]
struct Partial<'a> {
    #[serde(rename = "type", default)]
    kind: &'a str,
    #[serde(borrow, default)]
    delta: Block<'a>,
}

#[derive(Deserialize)]
struct Message<'a> {
    id: Option<&'a str>,
    model: Option<&'a str>,
    #[serde(borrow)]
    content: Vec<Block<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Block<'a> {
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
    logged_in: bool,
    open_tools: Vec<Tool>,
}

impl CliAdapter for Claude {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(command::describe())
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        command::build(&request, launch)?;
        out.write(command::prompt(request)?);
        out.close_stdin();
        Ok(Self::default())
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let Some(source) = json::object_text(line) else { return };
        match json::borrowed::<Line>(&source) {
            Some(line @ Line { kind: "stream_event", .. }) => self.partial(line, out),
            Some(line @ Line { kind: "assistant" | "user", .. }) => self.message(line, out),
            _ => {
                let line = json::value(&source);
                match text(&line["type"]) {
                    "system" => self.system(&line, out),
                    "result" => self.result(&line, out),
                    _ => {}
                }
            }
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
            ("message_start", _) => self.begin_message(out),
            (_, "text_delta") => {
                self.streamed = true;
                self.say(&event.delta.text, out);
            }
            _ => {}
        }
    }

    fn message(&mut self, line: Line, out: &mut Actions) {
        if let Some(error) = line.error {
            self.error_code = json::borrowed(error.get());
            return;
        }
        let Some(message) = line.message.and_then(|raw| json::borrowed::<Message>(raw.get())) else { return };
        let answers = line.kind == "assistant" && line.parent_tool_use_id.is_none();
        if line.kind == "assistant" {
            self.error_code = None;
            out.emit(Event::Progress);
        }
        if let Some(model) = message.model.filter(|&model| answers && model != self.model && model != "<synthetic>") {
            self.model = model.to_owned();
            out.emit(Event::Model(self.model.clone()));
        }
        for block in message.content {
            match block.kind {
                "text" if answers && !self.streamed => {
                    if message.id != Some(&self.message_id) {
                        self.message_id = message.id.unwrap_or_default().to_owned();
                        self.begin_message(out);
                    }
                    self.say(&block.text, out);
                }
                "tool_use" => {
                    let summary =
                        block.input.map(|input| json::tool_summary(&json::value(input.get()))).unwrap_or_default();
                    let tool =
                        Tool { id: block.id.into(), name: block.name.into(), summary, status: ToolStatus::Started };
                    self.open_tools.push(tool.clone());
                    out.emit(Event::Tool(tool));
                }
                "tool_result" => {
                    let status = if block.is_error == Some(true) { ToolStatus::Failed } else { ToolStatus::Completed };
                    for tool in self.open_tools.extract_if(.., |tool| tool.id == block.id) {
                        out.emit(Event::Tool(Tool { status, ..tool }));
                    }
                }
                _ => {}
            }
        }
    }

    fn system(&mut self, line: &Value, out: &mut Actions) {
        match text(&line["subtype"]) {
            "init" => {
                let mut report = |key: &str, event: fn(String) -> Event| {
                    line[key].as_str().into_iter().for_each(|value| out.emit(event(value.to_owned())));
                };
                report("session_id", Event::Conversation);
                report("model", Event::Model);
                self.logged_in = line["apiKeySource"] == "none";
                if self.logged_in {
                    out.emit(Event::AuthSource("no API key (a login, token or cloud provider)".into()));
                } else {
                    report("apiKeySource", Event::AuthSource);
                }
            }
            "api_retry" => {
                let (code, status) = (text(&line["error"]), status(&line["error_status"]));
                let message = match status {
                    Some(status) => format!("HTTP {status} ({code})"),
                    None => "no response from the API".to_owned(),
                };
                // A login's token is renewed between the first attempt and the second.
                let renews = self.logged_in && status == Some(401) && line["attempt"] == 1;
                out.emit(Event::Retry(VendorError {
                    status,
                    retry_after_ms: line["retry_delay_ms"].as_f64().map(|delay| delay as u64),
                    ..VendorError::coded(if renews { LOGIN_REFRESH } else { code }, message)
                }));
            }
            "model_fallback" => out.warn(text(&line["content"])),
            _ => {}
        }
    }

    fn result(&mut self, line: &Value, out: &mut Actions) {
        if let Some(id) = line["session_id"].as_str() {
            out.emit(Event::Conversation(id.to_owned()));
        }
        usage(&line["usage"])
            .into_iter()
            .chain(line["total_cost_usd"].as_f64().map(Event::Cost))
            .for_each(|e| out.emit(e));
        for denial in items(&line["permission_denials"]) {
            let summary = json::tool_summary(&denial["tool_input"]);
            out.emit(Event::Denial(Denial { tool: text(&denial["tool_name"]).into(), summary }));
        }
        let result = text(&line["result"]);
        if line["prompt_ending"]["kind"] == BLOCKED_BY_HOOK {
            let reason = result.split("\n\nOriginal prompt:").next().unwrap_or_default();
            return out.failed(VendorError::coded(BLOCKED_BY_HOOK, reason.trim()));
        }
        // An API failure has the subtype `success` too.
        if line["is_error"] == true || text(&line["subtype"]).starts_with("error") {
            let listed: Vec<&str> = items(&line["errors"]).iter().map(text).collect();
            let message = if result.is_empty() { listed.join("; ") } else { result.to_owned() };
            let reasons = [&line["terminal_reason"], &line["stop_reason"]].map(text);
            let ending = reasons.into_iter().find(|reason| ["prompt_too_long", "refusal"].contains(reason));
            let code = ending.or(self.error_code.as_deref()).unwrap_or(text(&line["subtype"]));
            return out.failed(VendorError {
                status: status(&line["api_error_status"]),
                ..VendorError::coded(code, message)
            });
        }
        // `result` is the last block of the answer, and all of it where a line was missed.
        if !self.said.trim_end().ends_with(result.trim()) {
            self.begin_message(out);
            self.say(result, out);
        }
        match text(&line["stop_reason"]) {
            "max_tokens" => out.failed(VendorError::cut_short()),
            "refusal" => out.failed(VendorError::refused("")),
            _ => out.completed(),
        }
    }
}

fn usage(usage: &Value) -> Option<Event> {
    let cached = usage["cache_read_input_tokens"].as_u64();
    let written = usage["cache_creation_input_tokens"].as_u64();
    Some(Event::Usage(Usage {
        input_tokens: usage["input_tokens"].as_u64()? + cached.unwrap_or(0) + written.unwrap_or(0),
        output_tokens: usage["output_tokens"].as_u64()?,
        cached_input_tokens: cached,
        reasoning_tokens: usage["output_tokens_details"]["thinking_tokens"].as_u64(),
    }))
}
