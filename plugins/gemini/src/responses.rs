//! The model's own responses, which `--record-responses` writes to a file.
//!
//! The event stream says `success` whatever the model's finish reason, and has no usage before its last line.

use launcher_sdk::cli_adapter::{Launch, Request};
use launcher_sdk::json::{self, items, text};
use launcher_sdk::questions::{self, Unanswered};
use launcher_sdk::{Usage, VendorError};
use serde_json::Value;

pub const FILE_NAME: &str = "gemini-responses.jsonl";
/// These choose a Google login or the sandbox.
pub const OBSTACLE_VARIABLES: [&str; 4] =
    ["GOOGLE_GENAI_USE_GCA", "GEMINI_CLI_USE_COMPUTE_ADC", "CLOUD_SHELL", "GEMINI_SANDBOX"];
const OBSTACLE_SETTINGS: [&str; 4] =
    [r#""oauth-personal""#, r#""compute-default-credentials""#, r#""cloud-shell""#, r#""sandbox":"#];
/// The host gives no more than this of a file's end.
const WINDOW_BYTES: u32 = 4 << 20;

#[derive(Default)]
pub struct Responses {
    path: Option<String>,
    bytes_read: usize,
    /// The place to go on from, once the file is longer than the window.
    last_line: Vec<u8>,
    pub tokens: Tokens,
    /// The last two streamed responses, oldest first.
    pub replies: Vec<Reply>,
}

#[derive(Default, Clone, Copy)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cached: u64,
    pub thinking: u64,
}

#[derive(Default)]
pub struct Reply {
    /// Without its thinking.
    pub text: String,
    pub calls_a_tool: bool,
    finish_reason: String,
}

impl Responses {
    /// Asks for the file, where that does no harm.
    pub fn record(request: &Request, launch: &mut Launch) -> Self {
        if !can_record(request) {
            return Self::default();
        }
        let path = launch.file(request, FILE_NAME, "");
        launch.option("--record-responses", Some(&path));
        Self { path: Some(path), ..Self::default() }
    }

    /// Takes in what was added to the file. Returns whether there was anything.
    pub fn catch_up(&mut self) -> bool {
        let Some(Ok(window)) = self.path.as_ref().map(|path| questions::read_file(path, WINDOW_BYTES)) else {
            return false;
        };
        let start = if window.len() < WINDOW_BYTES as usize { self.bytes_read } else { self.place_in(&window) };
        let unread = window.get(start..).unwrap_or_default();
        let mut found = false;
        for line in unread.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            self.take(&json::line(line));
            self.bytes_read += line.len();
            self.last_line = line.to_vec();
            found = true;
        }
        found
    }

    /// Where the unread lines begin. Token counts make each line unlike the others.
    fn place_in(&self, window: &[u8]) -> usize {
        let mut end = window.len();
        for line in window.split_inclusive(|&byte| byte == b'\n').rev() {
            if line == self.last_line {
                break;
            }
            end -= line.len();
        }
        end
    }

    fn take(&mut self, record: &Value) {
        match text(&record["method"]) {
            "generateContent" => self.tokens.add(&record["response"]["usageMetadata"]),
            "generateContentStream" => {
                let chunks = items(&record["response"]);
                // Each chunk has the totals so far.
                if let Some(usage) = chunks.iter().rev().find_map(|chunk| chunk.get("usageMetadata")) {
                    self.tokens.add(usage);
                }
                self.replies.drain(..self.replies.len().saturating_sub(1));
                self.replies.push(Reply::from_chunks(chunks));
            }
            _ => {}
        }
    }
}

/// Recording hides the Code Assist server from the rest of Gemini CLI, which then skips a Google account's admin
/// controls. And inside its sandbox the file cannot be written, which fails the request.
fn can_record(request: &Request) -> bool {
    if json::value(&request.settings)["record_responses"] == false
        || request.own_flag(&["--record-responses", "--sandbox", "-s"]).is_some()
        || OBSTACLE_VARIABLES.iter().any(|name| !matches!(request.variable(name), None | Some("" | "0" | "false")))
    {
        return false;
    }
    if questions::read_file(&crate::settings::users_file(request), 0).is_err_and(|why| why != Unanswered::NotFound) {
        return false;
    }
    let settings = crate::settings::texts(request).replace(r#""sandbox":false"#, "");
    !OBSTACLE_SETTINGS.iter().any(|words| settings.contains(words))
}

impl Tokens {
    /// The totals of a `result` event, in which thinking is only what the other two figures leave.
    pub fn from_stats(stats: &Value) -> Option<Self> {
        let input = stats["input_tokens"].as_u64()?;
        let visible = stats["output_tokens"].as_u64()?;
        let output = stats["total_tokens"].as_u64().unwrap_or(0).saturating_sub(input).max(visible);
        Some(Self { input, output, cached: stats["cached"].as_u64().unwrap_or(0), thinking: output - visible })
    }

    fn add(&mut self, usage: &Value) {
        let count = |name: &str| usage[name].as_u64().unwrap_or(0);
        self.input += count("promptTokenCount") + count("toolUsePromptTokenCount");
        self.output += count("candidatesTokenCount") + count("thoughtsTokenCount");
        self.cached += count("cachedContentTokenCount");
        self.thinking += count("thoughtsTokenCount");
    }

    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub fn usage(self) -> Usage {
        Usage {
            input_tokens: self.input,
            output_tokens: self.output,
            cached_input_tokens: Some(self.cached),
            reasoning_tokens: Some(self.thinking),
        }
    }
}

impl Reply {
    fn from_chunks(chunks: &[Value]) -> Self {
        let mut reply = Self::default();
        for candidate in chunks.iter().map(|chunk| &chunk["candidates"][0]) {
            for part in items(&candidate["content"]["parts"]).iter().filter(|part| part["thought"] != true) {
                reply.text.push_str(text(&part["text"]));
                reply.calls_a_tool |= part["functionCall"].is_object();
            }
            if let Some(reason) = candidate["finishReason"].as_str() {
                reply.finish_reason = reason.into();
            }
        }
        reply
    }

    /// Whether Gemini CLI asks again after such a reply.
    pub fn was_rejected(&self) -> bool {
        !self.calls_a_tool && ["", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"].contains(&&*self.finish_reason)
    }

    /// Why the reply is not whole, if it is not.
    pub fn failure(&self) -> Option<VendorError> {
        match self.finish_reason.as_str() {
            "STOP" => None,
            "MAX_TOKENS" => Some(VendorError::cut_short()),
            reason @ ("SAFETY"
            | "RECITATION"
            | "LANGUAGE"
            | "BLOCKLIST"
            | "PROHIBITED_CONTENT"
            | "SPII"
            | "IMAGE_SAFETY"
            | "IMAGE_PROHIBITED_CONTENT") => Some(VendorError::refused(reason)),
            "" => Some(VendorError::new("the connection closed before the answer had ended")),
            reason => Some(VendorError::new(format!("the answer ended abnormally: {reason}"))),
        }
    }
}
