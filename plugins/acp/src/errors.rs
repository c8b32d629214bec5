//! An agent's errors, and what they mean.

use launcher_sdk::VendorError;
use launcher_sdk::classifier::{Class, Classifier, Evidence, Verdict, usual_verdict};
use launcher_sdk::json::{self, text};
use serde_json::Value;

use crate::agent::Agent;
use crate::rules;

/// The protocol's code for "authentication required".
pub const AUTH_REQUIRED: i64 = -32000;

// The adapter's own codes.
/// The agent cannot do as asked.
pub const UNSUPPORTED: &str = "unsupported";
pub const NO_SUCH_MODEL: &str = "model_not_found";
/// The agent went beyond its permission.
pub const BREACH: &str = "acted_unasked";
/// The agent's request to its model failed. That may pass, unless the message says otherwise.
pub const REQUEST_FAILED: &str = "request_failed";

pub struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        let class = match error.code.as_deref().unwrap_or_default() {
            "-32000" | "oauth_org_not_allowed" | "verification_required" | "cloud_credential_error" => Class::Auth,
            "-32003" | "account_on_hold" => Class::Quota,
            BREACH => Class::Denied,
            UNSUPPORTED | "-32600" | "-32601" | "-32602" | "-32002" => Class::BadInvocation,
            code => match Class::of_api_error(error) {
                Class::Unknown if code == REQUEST_FAILED => Class::Transient,
                class => class,
            },
        };
        Verdict::on(error, class)
    }

    fn classify(evidence: &Evidence) -> Option<Verdict> {
        rules::verdict(evidence).or_else(|| usual_verdict::<Self>(evidence))
    }
}

/// The error of a JSON-RPC response.
pub fn of_response(error: &Value) -> VendorError {
    let data = &error["data"];
    let mut message = text(&error["message"]).to_owned();
    for detail in [data, &data["details"], &data["message"], &data["error"], &data["error"]["message"]].map(text) {
        if !message.contains(detail) {
            message = format!("{message} {detail}");
        }
    }
    // Claude's bridge names the kind of what it reports as an internal error.
    let kind = data["errorKind"].as_str().filter(|_| error["code"] == -32603);
    let code = kind.map_or_else(|| error["code"].to_string(), Into::into);
    // Gemini CLI gives the HTTP status as the code, but 500 for some that are not.
    let status = json::status(&error["code"]).filter(|&status| status != 500);
    VendorError { status, ..VendorError::coded(code, message.trim()) }
}

/// The failure that a prompt's stop reason stands for.
pub fn of_stop_reason(agent: Agent, result: &Value) -> Option<VendorError> {
    match text(&result["stopReason"]) {
        "end_turn" => None,
        // Gemini CLI gives this reason only for a request that it did not send.
        "max_tokens" if agent == Agent::Gemini => {
            Some(VendorError::coded("context_length_exceeded", "the conversation does not fit the context"))
        }
        "max_tokens" => Some(VendorError::cut_short()),
        "refusal" => Some(VendorError::refused("")),
        _ if result["error"].is_object() => Some(of_response(&result["error"])),
        reason => Some(VendorError::new(format!("the agent stopped early ({reason})"))),
    }
}

/// A failed request, with the status that words such as "unexpected status 404" give.
pub fn failed_request(cause: &str) -> VendorError {
    let status = cause.split("status").skip(1).find_map(|rest| {
        let digits = rest.trim_start_matches([':', ' ']).split(|c: char| !c.is_ascii_digit()).next()?;
        digits.parse().ok().filter(|status| (400..600).contains(status))
    });
    VendorError { status, ..VendorError::coded(REQUEST_FAILED, cause.trim()) }
}
