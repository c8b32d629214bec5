//! What Gemini CLI's errors mean. Limits are told apart as its own `classifyGoogleError` does.

use launcher_sdk::classifier::{Class, Classifier, Evidence, RetryTime, Stage, Verdict, retry_time_in, usual_verdict};
use launcher_sdk::{ExitStatus, VendorError};

use crate::responses;

/// The code of a turn that Gemini CLI ended before the model had answered.
pub const STOPPED: &str = "stopped";
/// The code of a prompt that it would not send.
pub const TOO_LONG: &str = "too_long";
/// Its own names for a limit that it waits out, and for one that it does not.
pub const PASSING_LIMIT: &str = "RetryableQuotaError";
const LASTING_LIMIT: &str = "TerminalQuotaError";
/// A limit that lasts longer than this is a spent quota to Gemini CLI.
const LONGEST_PASSING_LIMIT_MS: u64 = 300_000;

const AUTH_HINT: &str = "run `gemini` to sign in, or set GEMINI_API_KEY";

pub struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        if error.mentions(&[responses::FILE_NAME]) {
            return Verdict::on(error, Class::BadInvocation)
                .hint("set `record_responses = false` in the profile's [settings] table");
        }
        match class_of(error) {
            Class::Auth => Verdict::on(error, Class::Auth).hint(AUTH_HINT),
            class => Verdict::on(error, class),
        }
    }

    fn stderr(line: &str) -> Option<Verdict> {
        let usage = ["Unknown argument", "Not enough arguments", "Invalid values", "Cannot use both"];
        usage.iter().any(|start| line.starts_with(start)).then(|| Verdict::new(Class::BadInvocation, line))
    }

    fn classify(evidence: &Evidence) -> Option<Verdict> {
        if matches!(evidence.stage, Stage::Completed | Stage::Running) {
            return usual_verdict::<Self>(evidence);
        }
        if let Some(error) = evidence.errors.last() {
            return Some(Self::error(&with_lost_details(error, evidence)));
        }
        let said: Vec<_> = evidence.stderr_tail.lines().filter(|line| !line.starts_with("Warning")).collect();
        let said = said.join(" ");
        match evidence.exit {
            Some(ExitStatus::Code(41)) => Some(Verdict::new(Class::Auth, said.trim()).hint(AUTH_HINT)),
            Some(ExitStatus::Code(55)) => Some(
                Verdict::new(Class::BadInvocation, said.trim())
                    .hint("trust the folder in `gemini` or with `launcher trust`, or add --trust-folder"),
            ),
            Some(ExitStatus::Code(42 | 52)) => Some(Verdict::new(Class::BadInvocation, said.trim())),
            _ => usual_verdict::<Self>(evidence),
        }
    }
}

/// The `result` event has only an error's words. Its name is on stderr, and the exit code is its status modulo 256.
fn with_lost_details(error: &VendorError, evidence: &Evidence) -> VendorError {
    let mut error = error.clone();
    if let Some(ExitStatus::Code(code @ 144..=255)) = evidence.exit {
        error.status = u16::try_from(code + 256).ok();
    }
    let report = evidence.stderr_tail.rsplit_once("Error when talking to Gemini API").map_or("", |(_, report)| report);
    let first_line = error.message.lines().next().unwrap_or_default();
    for name in [LASTING_LIMIT, PASSING_LIMIT, "ModelNotFoundError", "ValidationRequiredError"] {
        if report.contains(&format!("{name}: {first_line}")) {
            let lacks_capacity = report.contains("reason: 'MODEL_CAPACITY_");
            error.code = Some(if lacks_capacity { "MODEL_CAPACITY_EXHAUSTED" } else { name }.into());
        }
    }
    error
}

fn class_of(error: &VendorError) -> Class {
    let general = Class::of_api_error(error);
    match error.code.as_deref().unwrap_or_default() {
        STOPPED => Class::NoAnswer,
        TOO_LONG => Class::ContextOverflow,
        "FatalTurnLimitedError" => Class::OutputLimit,
        "ModelNotFoundError" => Class::ModelUnavailable,
        "ValidationRequiredError" => Class::Auth,
        // Google's servers are full, which says nothing of this account.
        "MODEL_CAPACITY_EXHAUSTED" => Class::Transient,
        _ if error.mentions(&["no capacity available"]) => Class::Transient,
        _ if has_no_allowance(error) => Class::Quota,
        LASTING_LIMIT => class_by_wait(error).unwrap_or(Class::Quota),
        PASSING_LIMIT if error.status == Some(503) => Class::Transient,
        PASSING_LIMIT if error.retry_after_ms.is_some() => Class::RateLimit,
        _ if error.mentions(&["exhausted your capacity"]) => class_by_wait(error).unwrap_or(Class::Quota),
        _ if general == Class::RateLimit => class_by_wait(error).unwrap_or(general),
        _ if error.mentions(&["empty response", "no final response text"]) => Class::NoAnswer,
        _ if error.mentions(&["response was blocked", "execution blocked"]) => Class::Denied,
        _ if error.mentions(&["response was truncated", "session turns"]) => Class::OutputLimit,
        _ if error.mentions(&["without a finish reason", "incomplete json segment"]) => Class::Transient,
        _ => general,
    }
}

/// Google suggests a time to retry even where the limit is zero.
fn has_no_allowance(error: &VendorError) -> bool {
    let mut limits = error.message.split("limit:").skip(1).filter_map(|rest| rest.split([',', '\n']).next());
    limits.any(|limit| limit.trim().trim_end_matches('.') == "0") || error.mentions(&["spending cap", "spend cap"])
}

fn class_by_wait(error: &VendorError) -> Option<Class> {
    match retry_time_in(&error.message)? {
        RetryTime::AfterMs(..=LONGEST_PASSING_LIMIT_MS) => Some(Class::RateLimit),
        _ => Some(Class::Quota),
    }
}
