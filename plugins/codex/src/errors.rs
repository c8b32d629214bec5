//! What Codex's errors mean. They are prose, with no code.

use launcher_sdk::VendorError;
use launcher_sdk::classifier::{Class, Classifier, Verdict};

/// Wordings that say more than a status does. None holds an apostrophe, which Codex writes in two ways.
const SPECIFIC: [(Class, &[&str]); 6] = [
    (
        Class::Quota,
        &[
            "hit your usage limit",
            "quota exceeded",
            "insufficient_quota",
            "out of credits",
            "spend cap",
            "spend limit",
            "upgrade to plus",
        ],
    ),
    (
        Class::ContextOverflow,
        &[
            "ran out of room",
            "context_length_exceeded",
            "exceeds the context window",
            "maximum context length",
            // It is worded as a rate limit, but one request is above all that a minute allows.
            "request too large",
        ],
    ),
    (
        Class::ModelUnavailable,
        &["model_not_found", "does not exist or you do not have access", "model is not supported"],
    ),
    (Class::OutputLimit, &["max_output_tokens", "budget reached", "budget exhausted"]),
    (
        Class::Denied,
        &["content_filter", "content_policy", "flagged", "invalid_prompt", "policy violation", "blocked this request"],
    ),
    (Class::Auth, &SIGNED_OUT),
];

const SIGNED_OUT: [&str; 4] =
    ["missing environment variable", "could not be refreshed", "sign in again", "not logged in"];

/// For an error that names no status.
const GENERAL: [(Class, &[&str]); 2] = [
    (Class::RateLimit, &["rate limit"]),
    (
        Class::Transient,
        &[
            "high demand",
            "at capacity",
            "capacity is unavailable",
            "stream disconnected",
            "error while reading the server response",
            "connection failed",
            "reconnecting",
        ],
    ),
];

/// The code of an error of ours.
pub const NO_SANDBOX: &str = "no_sandbox";

const REFUSED_INVOCATION: [&str; 5] = [
    "not inside a trusted directory",
    "no rollout found",
    "no prompt provided",
    "error loading config",
    "unknown feature flag",
];

fn class_of(error: &VendorError) -> Class {
    let worded =
        |table: &[(Class, &[&str])]| table.iter().find(|(_, phrases)| error.mentions(phrases)).map(|(class, _)| *class);
    if let Some(class) = worded(&SPECIFIC) {
        return class;
    }
    // Codex passes on the words of whichever provider it talks to.
    match Class::of_api_error(error) {
        Class::Unknown => worded(&GENERAL).unwrap_or(Class::Unknown),
        class => class,
    }
}

pub struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        match class_of(error) {
            _ if error.code.as_deref() == Some(NO_SANDBOX) => Verdict::on(error, Class::BadInvocation)
                .hint("allow user namespaces; or, in a container that you trust, give --permission full"),
            Class::Auth => Verdict::on(error, Class::Auth)
                .hint("run `codex login`, or set CODEX_API_KEY or the provider's env_key"),
            // The delay before Codex's next attempt is not the time until the quota renews.
            Class::Quota => Verdict::new(Class::Quota, &error.message),
            class => Verdict::on(error, class),
        }
    }

    fn stderr(line: &str) -> Option<Verdict> {
        let error = VendorError::new(line);
        if line.starts_with("Error: ") && error.mentions(&SIGNED_OUT) {
            return Some(Self::error(&error));
        }
        if !line.starts_with("error: ") && !error.mentions(&REFUSED_INVOCATION) {
            return None;
        }
        let verdict = Verdict::new(Class::BadInvocation, line);
        if line.contains("--skip-git-repo-check") {
            return Some(verdict.hint("run in a git repository, or add --trust-folder"));
        }
        Some(verdict)
    }
}
