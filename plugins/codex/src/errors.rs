//! What Codex's errors mean. They are prose, with no code.

use launcher_sdk::VendorError;
use launcher_sdk::classifier::{Class, Classifier, Verdict};

/// Wordings that say more than a status does. None holds an apostrophe, which Codex writes in two ways.
const SPECIFIC: [(Class, &[&str]); 4] = [
    (
        Class::Quota,
        &[
            "hit your usage limit",
            "quota exceeded",
            "insufficient_quota",
            "out of credits",
            "spend cap",
            "upgrade to plus",
        ],
    ),
    (
        Class::ContextOverflow,
        &["ran out of room", "context_length_exceeded", "exceeds the context window", "maximum context length"],
    ),
    (
        Class::ModelUnavailable,
        &["model_not_found", "does not exist or you do not have access", "model is not supported"],
    ),
    (Class::OutputLimit, &["max_output_tokens"]),
];

const GENERAL: [(Class, &[&str]); 4] = [
    (
        Class::Auth,
        &["missing environment variable", "could not be refreshed", "sign in again", "not logged in", "api key"],
    ),
    (Class::RateLimit, &["rate limit"]),
    (Class::Denied, &["flagged", "content_filter"]),
    (
        Class::Transient,
        &[
            "high demand",
            "at capacity",
            "overloaded",
            "stream disconnected",
            "connection failed",
            "timed out",
            "reconnecting",
        ],
    ),
];

const REFUSED_INVOCATION: [&str; 5] = [
    "not inside a trusted directory",
    "no rollout found",
    "no prompt provided",
    "error loading config",
    "unknown feature flag",
];

pub struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        let worded =
            |table: &[(Class, &[&str])]| table.iter().find(|(_, phrases)| error.mentions(phrases)).map(|row| row.0);
        let class =
            worded(&SPECIFIC).or(error.status.map(Class::of_status)).or(worded(&GENERAL)).unwrap_or(Class::Unknown);
        let verdict = Verdict::on(error, class);
        match class {
            Class::Auth => verdict.hint("run `codex login`, or set CODEX_API_KEY or the provider's env_key"),
            _ => verdict,
        }
    }

    fn stderr(line: &str) -> Option<Verdict> {
        let refused = line.starts_with("error: ") || VendorError::new(line).mentions(&REFUSED_INVOCATION);
        let verdict = refused.then(|| Verdict::new(Class::BadInvocation, line))?;
        Some(match line.contains("--skip-git-repo-check") {
            true => verdict.hint("run in a git repository, or end the command with `-- --skip-git-repo-check`"),
            false => verdict,
        })
    }
}
