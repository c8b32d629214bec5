//! What OpenCode's errors mean.

use launcher_sdk::VendorError;
use launcher_sdk::classifier::{Class, Classifier, Evidence, Stage, Verdict, usual_verdict};

pub const OVERFLOW: &str = "ContextOverflowError";

pub struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        let class = match error.code.as_deref() {
            Some(OVERFLOW) => Class::ContextOverflow,
            Some("ProviderAuthError") => Class::Auth,
            Some("MessageOutputLengthError") => Class::OutputLimit,
            Some("ContentFilterError") => Class::Denied,
            _ if error.mentions(&["no providers"]) => Class::Auth,
            // A failed attempt, which OpenCode repeats only if it may pass.
            None if Class::of_api_error(error) == Class::Unknown && !error.mentions(&["error: "]) => Class::Transient,
            _ => Class::of_api_error(error),
        };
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
