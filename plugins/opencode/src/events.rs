//! OpenCode's stream of JSON lines, and its log on stderr.
//!
//! The stream has no end event: a step that stops may be a summary, after which the turn goes on.

use launcher_sdk::cli_adapter::{CliAdapter, Description, Launch, Request};
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Denial, Event, ExitStatus, Refusal, Tool, ToolStatus, Usage, VendorError};
use serde_json::Value;

use crate::command;
use crate::errors::OVERFLOW;

/// A failed attempt is a retry only if no `error` event follows within this time.
const ERROR_FOLLOWS_MS: u32 = 250;
/// OpenCode does not say how long it waits, so a long wait is reported this often.
const STILL_WAITING_MS: u32 = 12_000;

#[derive(Default)]
pub struct OpenCode {
    session: String,
    /// Whether the log is coming, and whether it has said that the turn's loop is over.
    logging: bool,
    loop_exited: bool,
    /// How the turn ends, unless another step follows.
    ending: Option<Result<(), VendorError>>,
    /// Whether the next step is the summary that follows an overflow.
    summarising: bool,
    /// The cause of a failed attempt, until the next attempt begins.
    failed_attempt: Option<String>,
    retry_reported: bool,
    logged_error: Option<String>,
    /// Input, output, cached and reasoning tokens.
    tokens: [u64; 4],
    cost: f64,
}

impl CliAdapter for OpenCode {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(command::describe())
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        command::build(&request, launch)?;
        out.write(request.prompt);
        out.close_stdin();
        Ok(Self::default())
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let Some(line) = json::object_text(line).map(|source| json::value(&source)) else { return };
        self.note_session(text(&line["sessionID"]), out);
        let part = &line["part"];
        match text(&line["type"]) {
            "step_start" if !self.summarising => self.ending = None,
            "text" if part["synthetic"] != true && !self.summarising => {
                out.emit(Event::NewMessage);
                out.text(text(&part["text"]));
            }
            "tool_use" => tool(part, out),
            "step_finish" => self.finish_step(part, out),
            "error" => {
                let error = error(&line["error"]);
                (self.summarising, self.failed_attempt) = (error.code.as_deref() == Some(OVERFLOW), None);
                self.ending = Some(Err(error.clone()));
                out.emit(Event::Error(error));
            }
            _ => {}
        }
        self.end_if_over(out);
    }

    fn stderr(&mut self, line: &str, out: &mut Actions) {
        if !line.starts_with("timestamp=") {
            return;
        }
        self.logging |= field(line, "level") == "INFO";
        let main_model = field(line, "small") == "false";
        match field(line, "message").as_str() {
            "loop" => self.note_session(&field(line, "session.id"), out),
            "exiting loop" => self.loop_exited |= field(line, "session.id") == self.session,
            "stream" if main_model => {
                if !self.retry_reported {
                    self.wake(out);
                }
                self.failed_attempt = None;
                if field(line, "session.id") == self.session {
                    out.emit(Event::Model(format!("{}/{}", field(line, "providerID"), field(line, "modelID"))));
                }
            }
            "stream error" if main_model && self.ending.as_ref().is_none_or(Result::is_ok) => {
                (self.failed_attempt, self.retry_reported) = (Some(field(line, "error.error")), false);
                out.wake_after(ERROR_FOLLOWS_MS);
            }
            "failed" => self.logged_error = Some(field(line, "error")),
            _ => {}
        }
        self.end_if_over(out);
    }

    fn wake(&mut self, out: &mut Actions) {
        let Some(cause) = &self.failed_attempt else { return };
        let cause = cause.trim_start_matches("AI_APICallError: ");
        let message = if std::mem::replace(&mut self.retry_reported, true) {
            format!("still waiting after: {cause}")
        } else {
            cause.into()
        };
        out.emit(Event::Retry(VendorError::new(message)));
        if self.logging {
            out.wake_after(STILL_WAITING_MS);
        }
    }

    fn exit(&mut self, _status: ExitStatus, out: &mut Actions) {
        self.end(out);
    }
}

impl OpenCode {
    fn note_session(&mut self, id: &str, out: &mut Actions) {
        if self.session.is_empty() && !id.is_empty() {
            self.session = id.to_owned();
            out.emit(Event::Conversation(id.to_owned()));
        }
    }

    fn finish_step(&mut self, part: &Value, out: &mut Actions) {
        let count = |path: &str| part["tokens"].pointer(path).and_then(Value::as_u64).unwrap_or(0);
        let [cached, reasoning] = ["/cache/read", "/reasoning"].map(count);
        let step = [count("/input") + cached + count("/cache/write"), count("/output") + reasoning, cached, reasoning];
        self.tokens.iter_mut().zip(step).for_each(|(total, step)| *total += step);
        self.cost += part["cost"].as_f64().unwrap_or(0.0);
        let [input_tokens, output_tokens, cached, reasoning] = self.tokens;
        out.emit(Event::Usage(Usage {
            input_tokens,
            output_tokens,
            cached_input_tokens: Some(cached),
            reasoning_tokens: Some(reasoning),
        }));
        out.emit(Event::Cost(self.cost));
        if !std::mem::take(&mut self.summarising) {
            self.ending = match text(&part["reason"]) {
                "stop" => Some(Ok(())),
                "length" => Some(Err(VendorError::cut_short())),
                "content-filter" => Some(Err(VendorError::refused("content filter"))),
                _ => None,
            };
        }
    }

    fn end_if_over(&mut self, out: &mut Actions) {
        if self.loop_exited || !self.logging && self.ending == Some(Ok(())) {
            self.end(out);
        }
    }

    fn end(&mut self, out: &mut Actions) {
        match (self.ending.take(), self.logged_error.take()) {
            (Some(Ok(())), _) => out.completed(),
            // The event says only "Unexpected server error".
            (Some(Err(error)), Some(cause)) if error.code.as_deref() == Some("UnknownError") => {
                out.failed(VendorError::new(cause))
            }
            (Some(Err(error)), _) => out.failed(error),
            (None, cause) => self.logged_error = cause,
        }
    }
}

fn tool(part: &Value, out: &mut Actions) {
    let (state, failure) = (&part["state"], text(&part["state"]["error"]));
    // A call to a tool that the rules have taken away is turned into one to `invalid`.
    let unavailable = part["tool"] == "invalid" && text(&state["input"]["error"]).contains("unavailable tool");
    let name = text(if unavailable { &state["input"]["tool"] } else { &part["tool"] });
    let summary = json::tool_summary(&state["input"]);
    if unavailable
        || ["rejected permission", "rule which prevents", "unavailable tool"]
            .iter()
            .any(|words| failure.contains(words))
    {
        out.emit(Event::Denial(Denial { tool: name.into(), summary: summary.clone() }));
    }
    let status =
        if state["status"] == "completed" && !unavailable { ToolStatus::Completed } else { ToolStatus::Failed };
    out.emit(Event::Tool(Tool { id: text(&part["callID"]).into(), name: name.into(), summary, status }));
}

fn error(error: &Value) -> VendorError {
    let data = &error["data"];
    let seconds = text(&data["responseHeaders"]["retry-after"]).parse::<u64>().ok();
    VendorError {
        status: json::status(&data["statusCode"]),
        retry_after_ms: seconds.map(|seconds| seconds.saturating_mul(1000)),
        ..VendorError::coded(text(&error["name"]), data["message"].as_str().unwrap_or(text(&error["name"])))
    }
}

/// One value of a log line, which is a bare word or a JSON string.
fn field(line: &str, key: &str) -> String {
    let Some((_, rest)) = line.split_once(&format!(" {key}=")) else { return String::new() };
    let quoted = serde_json::Deserializer::from_str(rest).into_iter::<String>().next().and_then(Result::ok);
    quoted.unwrap_or_else(|| rest.split(' ').next().unwrap_or_default().to_owned())
}
