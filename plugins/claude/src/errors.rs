//! What Claude Code's errors mean.

use launcher_sdk::VendorError;
use launcher_sdk::classifier::{Class, Classifier, Verdict};

/// The adapter's code for a 401 that renewing the login may mend.
pub const LOGIN_REFRESH: &str = "login_refresh";
pub const BLOCKED_BY_HOOK: &str = "blocked_by_hook";

const SPENT: [&str; 7] =
    ["usage limit", "hit your", "limit reached", "out of extra usage", "credit balance", "spend limit", "weekly limit"];
const TOO_LONG: [&str; 3] = ["prompt is too long", "context window", "request too large"];
const REFUSED_INVOCATION: [&str; 7] = [
    "no conversation found",
    "--resume requires",
    "is already in use",
    "input must be provided",
    "when using --print",
    "cannot be used with",
    "can only be used with",
];

pub struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        let class = match error.code.as_deref().unwrap_or_default() {
            LOGIN_REFRESH => return Verdict { retryable: true, ..Verdict::on(error, Class::Auth) },
            BLOCKED_BY_HOOK | "refusal" | VendorError::REFUSED => Class::Denied,
            "prompt_too_long" => Class::ContextOverflow,
            "billing_error" => Class::Quota,
            "authentication_failed" | "oauth_org_not_allowed" => Class::Auth,
            "model_not_found" => Class::ModelUnavailable,
            "max_output_tokens" | VendorError::CUT_SHORT => Class::OutputLimit,
            "server_error" | "overloaded" => Class::Transient,
            _ if error.mentions(&SPENT) && !error.mentions(&["not your usage limit", "rate limit reached"]) => {
                Class::Quota
            }
            "rate_limit" => Class::RateLimit,
            _ if error.mentions(&TOO_LONG) => Class::ContextOverflow,
            _ if error.mentions(&REFUSED_INVOCATION) => Class::BadInvocation,
            _ if error.mentions(&["invalid api key", "not logged in", "/login"]) => Class::Auth,
            _ => match error.status {
                // Claude Code mends some rejected requests, such as an oversized `max_tokens`, and sends them again.
                Some(400) => Class::Unknown,
                Some(status) => Class::of_status(status),
                None if error.retry_after_ms.is_some() => Class::Transient,
                None => Class::Unknown,
            },
        };
        let verdict = Verdict::on(error, class);
        match class {
            Class::Auth => verdict.hint("run `claude auth login`, or check ANTHROPIC_API_KEY, which displaces a login"),
            _ => verdict,
        }
    }

    fn stderr(line: &str) -> Option<Verdict> {
        let refused = line.starts_with("error: ") || VendorError::new(line).mentions(&REFUSED_INVOCATION);
        refused.then(|| Verdict::new(Class::BadInvocation, line))
    }
}
