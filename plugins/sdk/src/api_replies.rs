//! Reading how a model's reply failed: error objects, finish reasons and content that is not text.

use serde_json::Value;

use crate::classifier::{RetryTime, retry_time_in};
use crate::json::{self, has_content, items};
use crate::{VendorError, excerpt};

/// Enough of what could not be read to tell what it is.
const SAMPLE_BYTES: usize = 400;

/// Where replies keep their content, in any of the protocols.
const CONTENT_KEYS: [&str; 9] =
    ["choices", "candidates", "content", "content_block", "delta", "text", "parts", "response", "output"];
const MESSAGE_KEYS: [&str; 5] = ["message", "detail", "msg", "error_message", "error_msg"];

impl VendorError {
    /// The code of a reply with content that the adapter cannot give as text.
    pub const UNREADABLE: &str = "unreadable";

    /// A reply with content that the adapter cannot give as text.
    pub fn unreadable(content: impl ToString) -> Self {
        let content = content.to_string();
        let message = match excerpt::start(content.trim(), SAMPLE_BYTES) {
            "" => "the reply has content that cannot be read as text".to_owned(),
            sample => format!("the reply has content that cannot be read as text: {sample}"),
        };
        Self::coded(Self::UNREADABLE, message)
    }

    /// The failure that a finish reason stands for, unless it is known to be a normal ending.
    ///
    /// Gateways pass on each other's reasons, so one list serves every protocol.
    pub fn of_finish_reason(reason: &str) -> Option<Self> {
        let early = format!("the answer ended early ({reason})");
        match reason.to_ascii_lowercase().as_str() {
            // `eos` is Together's, `eos_token` TGI's, `complete` Cohere's and `completed` the Responses API's.
            "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "end" | "complete" | "completed" => None,
            "length" | "max_tokens" | "max_output_tokens" => Some(Self::cut_short()),
            "model_length" | "model_context_window_exceeded" => {
                Some(Self::new(format!("the answer was cut short at the end of the context window ({reason})")))
            }
            "refusal" => Some(Self::refused("")),
            "content_filter"
            | "content_filtered"
            | "guardrail_intervened"
            | "sensitive"
            | "safety"
            | "recitation"
            | "language"
            | "blocklist"
            | "prohibited_content"
            | "spii"
            | "model_armor"
            | "image_safety"
            | "image_prohibited_content"
            | "image_recitation" => Some(Self::refused(reason)),
            "error" | "abort" | "aborted" | "network_error" | "timeout" | "insufficient_system_resource" => {
                Some(Self::coded("server_error", early))
            }
            "tool_calls" | "tool_use" | "function_call" => {
                Some(Self::new(format!("the model called a tool, which nothing here runs ({reason})")))
            }
            _ => Some(Self::new(early)),
        }
    }

    /// The error that a body or an event reports, in any of the shapes that servers use.
    pub fn in_reply(reply: &Value) -> Option<Self> {
        let reply = reply.get(0).unwrap_or(reply);
        // The last two are Cloudflare's and Groq's.
        let nested = [&reply["error"], &reply["errors"][0], &reply["x_groq"]["error"]];
        if let Some(error) = nested.into_iter().find(|error| has_content(error)) {
            return Some(match error.as_str() {
                Some(message) => {
                    let beside = Self::of_object(reply);
                    match reply["message"].as_str() {
                        Some(more) => Self { message: format!("{message}: {more}"), ..beside },
                        None => Self { message: message.into(), ..beside },
                    }
                }
                None if error.is_object() => Self::of_object(error),
                None => Self::of_object(reply),
            });
        }
        // MiniMax.
        if reply["base_resp"]["status_code"].as_i64().is_some_and(|code| code != 0) {
            return Some(Self::new(json::text(&reply["base_resp"]["status_msg"])));
        }
        let kind = reply["type"].as_str().or(reply["object"].as_str());
        let is_error = match kind {
            Some(kind) => kind.to_ascii_lowercase().ends_with("error"),
            None => {
                let explains = |key: &&str| reply[key].is_string() || reply[key].is_array();
                MESSAGE_KEYS.iter().any(explains) && !CONTENT_KEYS.iter().any(|key| reply.get(key).is_some())
            }
        };
        is_error.then(|| Self::of_object(reply))
    }

    /// Reads text that is known to report an error, whether or not it is JSON.
    pub(crate) fn of_text(text: &str) -> Self {
        let value = json::value(text);
        match Self::in_reply(&value) {
            Some(error) => error,
            None if value.is_object() => Self::of_object(&value),
            None if text.trim().is_empty() => Self::new("the server reported an error, and no cause"),
            None => Self::new(value.as_str().unwrap_or(text)),
        }
    }

    fn of_object(error: &Value) -> Self {
        let message = MESSAGE_KEYS.iter().find_map(|key| error[key].as_str().filter(|text| !text.is_empty()));
        let mut message = message.map_or_else(|| error.to_string(), Into::into);
        let mut names = names(error);
        let mut retry_after_ms = items(&error["details"]).iter().find_map(retry_delay_ms);
        // OpenRouter's own message is only "Provider returned error".
        let raw = &error["metadata"]["raw"];
        if has_content(raw) {
            let cause = Self::of_text(&raw.as_str().map_or_else(|| raw.to_string(), Into::into));
            message = format!("{message}: {}", cause.message);
            names.extend(cause.code);
            retry_after_ms = retry_after_ms.or(cause.retry_after_ms);
        }
        let status = ["code", "status", "status_code", "http_status_code"].iter().find_map(|key| {
            let digits = error[key].as_str().and_then(|text| text.parse::<u16>().ok());
            json::status(&digits.map_or_else(|| error[key].clone(), Into::into))
        });
        Self { status, retry_after_ms, ..Self::coded(names.join(" "), message) }
    }
}

/// An error's codes. Google has the ones that tell its limits apart among the details.
fn names(error: &Value) -> Vec<String> {
    let code = ["code", "type", "error_type", "status"].iter().map(|key| &error[key]).find(|name| name.is_string());
    let mut names = Vec::from_iter(code);
    for detail in items(&error["details"]) {
        names.extend([&detail["reason"], &detail["metadata"]["quota_limit"]]);
        names.extend(items(&detail["violations"]).iter().map(|violation| &violation["quotaId"]));
    }
    names.into_iter().filter_map(Value::as_str).map(Into::into).collect()
}

fn retry_delay_ms(detail: &Value) -> Option<u64> {
    match retry_time_in(&format!("retry in {}", detail["retryDelay"].as_str()?))? {
        RetryTime::AfterMs(delay) => Some(delay),
        _ => None,
    }
}

/// Parses an event's data, and fails if it is an error or no JSON object.
pub fn parse_event(data: &str) -> Result<Value, VendorError> {
    let event = json::value(data);
    match VendorError::in_reply(&event) {
        Some(error) => Err(error),
        None if event.is_object() => Ok(event),
        None => Err(VendorError::unreadable(data)),
    }
}

/// Lets an event of an unknown kind pass, unless it may hold a part of the answer.
pub fn pass_over(event: &Value) -> Result<(), VendorError> {
    if CONTENT_KEYS.iter().any(|key| has_content(&event[key])) || has_content(&event["message"]["content"]) {
        return Err(VendorError::unreadable(event));
    }
    Ok(())
}

/// How a reply says that it ended. A later reason does not undo an abnormal one.
#[derive(Default)]
pub struct Ending {
    given: bool,
    failure: Option<VendorError>,
}

impl Ending {
    /// Takes a finish reason. In mid-stream servers send `null`, `""` or `"null"`.
    pub fn take(&mut self, reason: &Value) {
        let failure = match reason {
            Value::Null => return,
            Value::String(reason) if reason.is_empty() || reason == "null" => return,
            Value::String(reason) => VendorError::of_finish_reason(reason),
            other => VendorError::of_finish_reason(&other.to_string()),
        };
        self.given = true;
        self.failure = self.failure.take().or(failure);
    }

    /// Notes a tool call. Some servers end such a reply with a normal reason.
    pub fn tool_call(&mut self) {
        self.failure = self.failure.take().or(VendorError::of_finish_reason("tool_calls"));
    }

    /// Whether any finish reason has come.
    pub fn is_given(&self) -> bool {
        self.given
    }

    /// The failure, if the ending was not a normal one.
    pub fn failure(&self) -> Option<VendorError> {
        self.failure.clone()
    }
}
