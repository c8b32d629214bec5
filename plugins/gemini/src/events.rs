//! Gemini CLI's stream of JSON lines, and the retries that it reports on stderr.

use std::borrow::Cow;

use launcher_sdk::classifier::{RetryTime, retry_time_in};
use launcher_sdk::cli_adapter::{CliAdapter, Description, Launch, Request, as_text};
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Denial, Event, Refusal, Tool, ToolStatus, Usage, VendorError};
use serde::Deserialize;
use serde_json::Value;

use crate::command;

/// The frequent line.
#[derive(Deserialize)]
struct Message<'a> {
    role: &'a str,
    #[serde(borrow)]
    content: Cow<'a, str>,
}

#[derive(Default)]
pub struct Gemini {
    open_tools: Vec<Tool>,
    last_error: Option<String>,
    /// The first line of a report on stderr that has not yet said whether a retry follows.
    failed_attempt: Option<String>,
}

impl CliAdapter for Gemini {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(command::describe())
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        command::build(&request, launch)?;
        out.write(as_text(request.prompt));
        out.close_stdin();
        Ok(Self::default())
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let Some(source) = json::object_text(line) else { return };
        match json::borrowed::<Message>(&source) {
            Some(message) if message.role == "assistant" => out.text(message.content),
            Some(_) => {}
            None => self.event(&json::value(&source), out),
        }
    }

    fn stderr(&mut self, line: &str, out: &mut Actions) {
        if line.starts_with("Attempt ") && line.contains(" failed") {
            self.failed_attempt = Some(line.to_owned());
        }
        let Some(report) = self.failed_attempt.take_if(|_| line.contains("Retrying ")) else { return };
        let status = report.split_once("with status ").and_then(|(_, rest)| rest.get(..3)?.parse().ok());
        let cause = report.split_once(": ").map_or(&*report, |(_, cause)| cause);
        let body = json::value(cause);
        let wait = line.rfind("Retrying after").and_then(|start| retry_time_in(&line[start..]));
        let retry_after_ms = if let Some(RetryTime::AfterMs(wait)) = wait { Some(wait) } else { None };
        // It names a wait only for a limit that passes, although the words may speak of a quota.
        let code = retry_after_ms.map(|_| "perminute".to_owned());
        let message = body["error"]["message"].as_str().unwrap_or(cause);
        out.emit(Event::Retry(VendorError { status, code, retry_after_ms, ..VendorError::new(message) }));
    }
}

impl Gemini {
    fn event(&mut self, line: &Value, out: &mut Actions) {
        match text(&line["type"]) {
            "init" => {
                out.emit(Event::Conversation(text(&line["session_id"]).into()));
                out.emit(Event::Model(text(&line["model"]).into()));
            }
            "message" if line["role"] == "assistant" => out.text(text(&line["content"])),
            "tool_use" => {
                let (id, name) = (text(&line["tool_id"]).into(), text(&line["tool_name"]).into());
                let tool =
                    Tool { id, name, summary: json::tool_summary(&line["parameters"]), status: ToolStatus::Started };
                self.open_tools.push(tool.clone());
                out.emit(Event::Tool(tool));
            }
            "tool_result" => {
                let status = if line["status"] == "success" { ToolStatus::Completed } else { ToolStatus::Failed };
                for tool in self.open_tools.extract_if(.., |tool| line["tool_id"] == tool.id) {
                    // A tool that policy denies is not even registered.
                    if ["tool_not_registered", "policy_violation"].contains(&text(&line["error"]["type"])) {
                        out.emit(Event::Denial(Denial { tool: tool.name.clone(), summary: tool.summary.clone() }));
                    }
                    out.emit(Event::Tool(Tool { status, ..tool }));
                }
            }
            "error" if line["severity"] == "error" => self.last_error = Some(text(&line["message"]).into()),
            "error" => out.warn(text(&line["message"])),
            "result" => self.result(line, out),
            _ => {}
        }
    }

    fn result(&mut self, line: &Value, out: &mut Actions) {
        let stats = &line["stats"];
        if let (Some(input_tokens), Some(output_tokens)) =
            (stats["input_tokens"].as_u64(), stats["output_tokens"].as_u64())
        {
            let cached_input_tokens = stats["cached"].as_u64();
            out.emit(Event::Usage(Usage { input_tokens, output_tokens, cached_input_tokens, reasoning_tokens: None }));
        }
        if let Some(models) = stats["models"].as_object().filter(|models| models.len() == 1) {
            models.keys().for_each(|model| out.emit(Event::Model(model.clone())));
        }
        if line["status"] == "success" {
            self.last_error.take().into_iter().for_each(|error| out.warn(error));
            return out.completed();
        }
        let message = line["error"]["message"]
            .as_str()
            .or(self.last_error.as_deref())
            .unwrap_or("the turn failed, with no reason given");
        let bare = message.strip_prefix("[API Error: ").and_then(|rest| rest.rsplit_once(']')).map(|(bare, _)| bare);
        out.failed(VendorError::coded(text(&line["error"]["type"]), bare.unwrap_or(message)));
    }
}
