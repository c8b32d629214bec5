//! Qwen Code, through `--output-format stream-json`.

use launcher_sdk::classifier::{Class, Classifier, Verdict};
use launcher_sdk::cli_adapter::{Abilities, CliAdapter, Description, Launch, OutputKind, Request, as_text};
use launcher_sdk::json::{self, items, text};
use launcher_sdk::{Actions, Event, Refusal, Tool, ToolStatus, Usage, VendorError};
use serde_json::Value;

launcher_sdk::export!(cli_adapter: Qwen, classifier: Qwen);

struct Qwen;

impl CliAdapter for Qwen {
    /// It lists no permissions, since the user's own allow rules outrank `--approval-mode`.
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        let abilities = Abilities::MODEL | Abilities::RESUME | Abilities::SYSTEM_PROMPT | Abilities::TOOLS;
        Ok(Description::new(OutputKind::Structured, abilities))
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        launch.arguments = request.arguments;
        launch.flags(&["--output-format", "stream-json"]);
        launch.option("--model", request.model.as_deref());
        launch.option("--resume", request.resume.as_deref());
        launch.option("--append-system-prompt", request.system_prompt.as_deref());
        out.write(as_text(request.prompt));
        out.close_stdin();
        Ok(Self)
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let event = json::line(line);
        match text(&event["type"]) {
            "system" if event["subtype"] == "init" => {
                out.emit(Event::Conversation(text(&event["session_id"]).into()));
                out.emit(Event::Model(text(&event["model"]).into()));
            }
            // Its errors also come as assistant text, so the answer is taken from the result alone.
            "assistant" | "user" => {
                items(&event["message"]["content"]).iter().filter_map(tool).for_each(|it| out.emit(it))
            }
            "result" if event["is_error"] == false => {
                let tokens = |key: &str| event["usage"][key].as_u64();
                out.emit(Event::Usage(Usage {
                    input_tokens: tokens("input_tokens").unwrap_or(0),
                    output_tokens: tokens("output_tokens").unwrap_or(0),
                    cached_input_tokens: tokens("cache_read_input_tokens"),
                    reasoning_tokens: None,
                }));
                out.text(text(&event["result"]));
                out.completed();
            }
            "result" => {
                let message = text(&event["error"]["message"]);
                let status = message.strip_prefix("[API Error: ").and_then(|rest| rest.get(..3)?.parse().ok());
                out.failed(VendorError::with_status(status, message));
            }
            _ => {}
        }
    }
}

fn tool(block: &Value) -> Option<Event> {
    let (id, status) = match text(&block["type"]) {
        "tool_use" => (&block["id"], ToolStatus::Started),
        "tool_result" if block["is_error"] == true => (&block["tool_use_id"], ToolStatus::Failed),
        "tool_result" => (&block["tool_use_id"], ToolStatus::Completed),
        _ => return None,
    };
    let (name, summary) = (text(&block["name"]).into(), json::tool_summary(&block["input"]));
    Some(Event::Tool(Tool { id: text(id).into(), name, summary, status }))
}

impl Classifier for Qwen {
    fn error(error: &VendorError) -> Verdict {
        Verdict::on(error, Class::of_api_error(error))
    }

    fn stderr(line: &str) -> Option<Verdict> {
        let refused = ["Unknown argument", "No saved session found"].iter().any(|start| line.starts_with(start));
        refused.then(|| Verdict::new(Class::BadInvocation, line))
    }
}
