//! What Aider's errors mean. Their codes are the names of LiteLLM's exceptions.

use launcher_sdk::VendorError;
use launcher_sdk::classifier::{Class, Classifier, Evidence, Stage, Verdict, usual_verdict};

/// The code of a turn whose last reply had no text.
pub const EMPTY_REPLY: &str = "empty_reply";
const TRACEBACK: &str = "Traceback (most recent call last):";

/// Whether Aider may be reporting a failure from this line on. A reply can hold the same words.
pub fn may_report_failure(line: &str) -> bool {
    exception_in(line).is_some() || is_token_limit(line) || line.ends_with(TRACEBACK)
}

pub fn is_token_limit(line: &str) -> bool {
    line.starts_with("Model ") && line.ends_with("has hit a token limit!")
}

pub fn is_reflection_limit(line: &str) -> bool {
    line.starts_with("Only ") && line.ends_with(" reflections allowed, stopping.")
}

/// The last of LiteLLM's exceptions in what Aider printed, with its words up to a blank line.
pub fn last_exception(printed: &str) -> Option<VendorError> {
    let lines: Vec<&str> = printed.lines().collect();
    let index = lines.iter().rposition(|line| exception_in(line).is_some())?;
    let (name, first_line) = exception_in(lines[index])?;
    let more = lines[index + 1..].iter().copied().take_while(|line| !line.is_empty());
    let words: Vec<&str> = [first_line].into_iter().chain(more).flat_map(str::split_whitespace).collect();
    Some(VendorError::coded(name, words.join(" ")))
}

/// The name and the rest of `litellm.SomeError: ...`, which may follow half a reply on its line.
fn exception_in(line: &str) -> Option<(&str, &str)> {
    line.match_indices("litellm.").find_map(|(start, prefix)| {
        let (name, rest) = line[start + prefix.len()..].split_once(':')?;
        let is_exception = name.ends_with("Error") || name == "Timeout";
        (is_exception && name.bytes().all(|byte| byte.is_ascii_alphabetic())).then_some((name, rest))
    })
}

/// Any other exception, which Aider prints before it ends as if all were well.
pub fn crash(printed: &str) -> Option<VendorError> {
    let (_, traceback) = printed.rsplit_once(TRACEBACK)?;
    let cause = traceback.lines().find(|line| !line.is_empty() && !line.starts_with(' '))?;
    Some(VendorError::new(cause))
}

fn class_of(error: &VendorError) -> Class {
    let status = match error.code.as_deref().unwrap_or_default() {
        EMPTY_REPLY => return Class::NoAnswer,
        // LiteLLM wraps these in other exceptions, and Aider tries most of them again.
        _ if error.mentions(&["contentpolicyviolationerror"]) => return Class::Denied,
        _ if error.mentions(&["budget has been exceeded", "exceededbudget", "insufficient credits"]) => Some(402),
        _ if error.mentions(&["unable to locate credentials", "default credentials were not found"]) => Some(401),
        _ if error.mentions(&["no module named"]) => Some(400),
        "ContentPolicyViolationError" => return Class::Denied,
        "AuthenticationError" | "PermissionDeniedError" => Some(401),
        "BudgetExceededError" => Some(402),
        "NotFoundError" => Some(404),
        "ContextWindowExceededError" => Some(413),
        "RateLimitError" | "RouterRateLimitError" => Some(429),
        "BadRequestError"
        | "InvalidRequestError"
        | "UnprocessableEntityError"
        | "UnsupportedParamsError"
        | "ImageFetchError" => Some(400),
        "InternalServerError"
        | "ServiceUnavailableError"
        | "MidStreamFallbackError"
        | "BadGatewayError"
        | "APIConnectionError"
        | "Timeout" => Some(500),
        _ => None,
    };
    Class::of_api_error(&VendorError { status, ..error.clone() })
}

pub struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        Verdict::on(error, class_of(error))
    }

    fn stderr(line: &str) -> Option<Verdict> {
        line.contains(": error: ").then(|| Verdict::new(Class::BadInvocation, line))
    }

    fn classify(evidence: &Evidence) -> Option<Verdict> {
        let unanswered = Verdict::new(Class::NoAnswer, "Aider ended without an answer");
        match (evidence.stage, usual_verdict::<Self>(evidence)) {
            (Stage::Completed, _) if !evidence.has_answer => Some(unanswered),
            (Stage::Unfinished, None) if evidence.exit == Some(launcher_sdk::ExitStatus::Code(0)) => Some(unanswered),
            (_, verdict) => verdict,
        }
    }
}
