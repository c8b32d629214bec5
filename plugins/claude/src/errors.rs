//! What Claude Code's errors mean. The codes and the limits' wordings are those that its Agent SDK lists.

use launcher_sdk::VendorError;
use launcher_sdk::classifier::{Class, Classifier, Verdict};

/// The adapter's code for a rejection that renewing the credentials may mend.
pub const LOGIN_REFRESH: &str = "login_refresh";
pub const BLOCKED_BY_HOOK: &str = "blocked_by_hook";
pub const CLOUD_CREDENTIALS: &str = "cloud_credential_error";
pub const USAGE_LIMIT: &str = "usage_limit_reached";

/// Wordings that say more than the status does. The first row that matches decides.
const WORDINGS: [(Class, &[&str]); 7] = [
    (Class::ContextOverflow, &["prompt is too long", "input is too long", "context window", "request too large"]),
    (Class::Denied, &["content filter"]),
    (Class::Auth, &["disabled for your org", "disabled organization", "organization has been disabled"]),
    (Class::RateLimit, &["not your usage limit", "tokens per min", "requests per min"]),
    (
        Class::Quota,
        &[
            "hit your",
            "reached your",
            "out of usage",
            "out of extra usage",
            "usage credits",
            "your seat type",
            "usage allocation",
            "usage limit",
            "weekly limit",
            "spend limit",
            "spending cap",
            "credit balance",
            "per day",
        ],
    ),
    (Class::BadInvocation, &REFUSED_INVOCATION),
    (Class::Auth, &["invalid api key", "not logged in", "/login"]),
];

const REFUSED_INVOCATION: [&str; 7] = [
    "no conversation found",
    "--resume requires",
    "is already in use",
    "input must be provided",
    "when using --print",
    "cannot be used with",
    "can only be used with",
];

/// The class of an error's code, or of a reason for ending, where that alone tells it.
pub fn class_of_code(code: &str) -> Option<Class> {
    Some(match code {
        BLOCKED_BY_HOOK | "hook_stopped" | "tool_deferred" | "refusal" | VendorError::REFUSED => Class::Denied,
        "prompt_too_long"
        | "request_too_large"
        | "blocking_limit"
        | "rapid_refill_breaker"
        | "model_context_window_exceeded" => Class::ContextOverflow,
        USAGE_LIMIT | "billing_error" | "long_context_credits_required" | "five_hour_line_reached" => Class::Quota,
        LOGIN_REFRESH
        | CLOUD_CREDENTIALS
        | "authentication_failed"
        | "oauth_org_not_allowed"
        | "account_on_hold"
        | "verification_required"
        | "gateway_signin_required"
        | "gateway_access_denied"
        | "org_signin_ended" => Class::Auth,
        "model_not_found" => Class::ModelUnavailable,
        "max_output_tokens" | "max_turns" | "budget_exhausted" | VendorError::CUT_SHORT => Class::OutputLimit,
        "server_error" | "overloaded" => Class::Transient,
        _ => return None,
    })
}

fn class_of(error: &VendorError) -> Class {
    let code = error.code.as_deref().unwrap_or_default();
    // An answer is also cut short when the context fills up.
    if code == "max_output_tokens" && error.mentions(&["context window"]) {
        return Class::ContextOverflow;
    }
    if let Some(class) = class_of_code(code) {
        return class;
    }
    if let Some((class, _)) = WORDINGS.iter().find(|(_, phrases)| error.mentions(phrases)) {
        return *class;
    }
    if error.mentions(&["limit reached"]) && !error.mentions(&["rate limit"]) {
        return Class::Quota;
    }
    match error.status {
        // Claude Code mends some rejected requests, such as an oversized `max_tokens`, and sends them again.
        Some(400) => Class::Unknown,
        Some(_) => Class::of_api_error(error),
        None if code == "rate_limit" => Class::RateLimit,
        None if error.retry_after_ms.is_some() => Class::Transient,
        None => Class::Unknown,
    }
}

pub struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        let code = error.code.as_deref().unwrap_or_default();
        let verdict = match class_of(error) {
            // Claude Code took it for a passing failure, so its delay is not the time until the quota renews.
            Class::Quota if code != USAGE_LIMIT => Verdict::new(Class::Quota, &error.message),
            class => Verdict::on(error, class),
        };
        match code {
            LOGIN_REFRESH => Verdict { retryable: true, ..verdict },
            CLOUD_CREDENTIALS => {
                verdict.hint("sign in to the cloud provider, as with `aws sso login` or `gcloud auth`")
            }
            "account_on_hold" | "verification_required" => verdict.hint("settle it on the account's web page"),
            _ if verdict.class == Class::Auth => {
                verdict.hint("run `claude auth login`, or check ANTHROPIC_API_KEY, which displaces a login")
            }
            _ => verdict,
        }
    }

    fn stderr(line: &str) -> Option<Verdict> {
        let refused = line.starts_with("error: ") || VendorError::new(line).mentions(&REFUSED_INVOCATION);
        refused.then(|| Verdict::new(Class::BadInvocation, line))
    }
}
