//! What a `result` line says of how the turn ended.

use launcher_sdk::VendorError;
use launcher_sdk::json::{items, status, text};
use serde_json::Value;

use crate::errors::{BLOCKED_BY_HOOK, class_of_code};

pub struct Ending {
    /// The last block of the answer, if the line holds that and not an error's message.
    pub answer: Option<String>,
    pub error: Option<VendorError>,
}

/// `error_code` is from the made-up `assistant` line that comes before a failed `result`.
pub fn read(line: &Value, error_code: Option<&str>) -> Ending {
    let result = text(&line["result"]);
    if line["prompt_ending"]["kind"] == BLOCKED_BY_HOOK {
        let reason = result.split("\n\nOriginal prompt:").next().unwrap_or_default();
        return Ending { answer: None, error: Some(VendorError::coded(BLOCKED_BY_HOOK, reason.trim())) };
    }
    // An API failure has the subtype `success` too.
    if line["is_error"] == true || !matches!(text(&line["subtype"]), "" | "success") {
        return Ending { answer: None, error: Some(failure(line, error_code)) };
    }
    Ending { answer: Some(result.to_owned()), error: abnormal_stop(line) }
}

fn failure(line: &Value, error_code: Option<&str>) -> VendorError {
    let subtype = text(&line["subtype"]);
    let mut message = text(&line["result"]).to_owned();
    if message.is_empty() {
        message = items(&line["errors"]).iter().map(text).collect::<Vec<_>>().join("; ");
    }
    if message.is_empty() {
        message = format!("Claude Code ended the turn with `{subtype}`");
    }
    let reasons = ["terminal_reason", "stop_reason", "api_error", "startup_failure_reason"].map(|key| text(&line[key]));
    let telling = reasons.into_iter().find(|reason| class_of_code(reason).is_some());
    let code = telling.or(error_code).unwrap_or(subtype);
    VendorError { status: status(&line["api_error_status"]), ..VendorError::coded(code, message) }
}

/// Claude Code calls a turn a success for whatever reason it stopped. A slash command gives neither reason.
fn abnormal_stop(line: &Value) -> Option<VendorError> {
    match text(&line["terminal_reason"]) {
        // A `Stop` hook runs only when the answer is whole.
        "" | "completed" | "stop_hook_prevented" => {}
        reason => return Some(VendorError::coded(reason, format!("Claude Code ended the turn early: {reason}"))),
    }
    match text(&line["stop_reason"]) {
        // Some tools end the turn, such as the one that takes a structured answer.
        "" | "end_turn" | "stop_sequence" | "tool_use" => None,
        "max_tokens" => Some(VendorError::cut_short()),
        "refusal" => Some(VendorError::refused("")),
        reason => Some(VendorError::coded(reason, format!("the model stopped before the answer's end: {reason}"))),
    }
}
