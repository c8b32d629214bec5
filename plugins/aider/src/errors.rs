//! What Aider's errors mean. Their codes are the names of LiteLLM's exceptions.

use launcher_sdk::VendorError;
use launcher_sdk::classifier::{Class, Classifier, Evidence, Stage, Verdict, usual_verdict};

pub struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        let status = match error.code.as_deref().unwrap_or_default() {
            "AuthenticationError" | "PermissionDeniedError" => Some(401),
            "NotFoundError" => Some(404),
            "ContextWindowExceededError" => Some(413),
            "RateLimitError" => Some(429),
            "BadRequestError" | "UnsupportedParamsError" => Some(400),
            "InternalServerError"
            | "ServiceUnavailableError"
            | "BadGatewayError"
            | "APIConnectionError"
            | "Timeout" => Some(500),
            _ => None,
        };
        Verdict::on(error, Class::of_api_error(&VendorError { status, ..error.clone() }))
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
