//! What OpenCode's errors mean.

use launcher_sdk::VendorError;
use launcher_sdk::classifier::{Class, Classifier, Evidence, Stage, Verdict, usual_verdict};
use launcher_sdk::json::{self, text};
use serde_json::Value;

pub const OVERFLOW: &str = "ContextOverflowError";
/// The code of a step whose finish reason is none of the usual ones.
pub const ABNORMAL_END: &str = "abnormal_end";

/// The error of an `error` event. Where a provider refused, its own name for the cause becomes the code.
pub fn from_event(error: &Value) -> VendorError {
    let data = &error["data"];
    let name = text(&error["name"]);
    let body = json::value(text(&data["responseBody"]));
    let providers_code = body["error"]["code"].as_str().or(body["error"]["type"].as_str());
    let code = providers_code.filter(|_| name == "APIError").unwrap_or(name);
    let seconds = text(&data["responseHeaders"]["retry-after"]).parse::<u64>().ok();
    VendorError {
        status: json::status(&data["statusCode"]),
        retry_after_ms: seconds.map(|seconds| seconds.saturating_mul(1000)),
        ..VendorError::coded(code, data["message"].as_str().unwrap_or(name))
    }
}

fn class_of(error: &VendorError) -> Class {
    let general = Class::of_api_error(error);
    match error.code.as_deref() {
        Some(OVERFLOW) => Class::ContextOverflow,
        Some("ProviderAuthError") => Class::Auth,
        Some("MessageOutputLengthError") => Class::OutputLimit,
        Some("ContentFilterError") => Class::Denied,
        // OpenCode's own gateway sends these with the status 401 or 429.
        Some("CreditsError" | "MonthlyLimitError" | "UserLimitError") => Class::Quota,
        Some(code) if code.ends_with("UsageLimitError") => Class::Quota,
        Some("ModelError") => Class::ModelUnavailable,
        _ if error.mentions(&["free usage exceeded", "subscription quota exceeded"]) => Class::Quota,
        _ if error.mentions(&["no providers"]) => Class::Auth,
        // A failed attempt, which OpenCode repeats only if it may pass.
        None if general == Class::Unknown && !error.mentions(&["error: "]) => Class::Transient,
        _ => general,
    }
}

pub struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        let class = class_of(error);
        let verdict = Verdict::on(error, class);
        if class == Class::Auth {
            verdict.hint("run `opencode auth login`, or check the provider's key")
        } else {
            verdict
        }
    }

    fn stderr(line: &str) -> Option<Verdict> {
        match line {
            // It prints its help, and not what it disliked.
            "opencode run [message..]" => Some(Verdict::new(Class::BadInvocation, "OpenCode refused its arguments")),
            _ if line.contains("Session not found") || line.contains("Configuration is invalid") => {
                Some(Verdict::new(Class::BadInvocation, line))
            }
            _ => None,
        }
    }

    fn classify(evidence: &Evidence) -> Option<Verdict> {
        // After an overflow it summarises the conversation and tries again.
        usual_verdict::<Self>(evidence)
            .filter(|verdict| evidence.stage != Stage::Running || verdict.class != Class::ContextOverflow)
    }
}
