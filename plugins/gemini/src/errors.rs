//! What Gemini CLI's errors mean.

use launcher_sdk::classifier::{Class, Classifier, Evidence, Stage, Verdict, usual_verdict};
use launcher_sdk::{ExitStatus, VendorError};

const AUTH_HINT: &str = "run `gemini` to sign in, or set GEMINI_API_KEY";

pub struct Errors;

impl Classifier for Errors {
    fn error(error: &VendorError) -> Verdict {
        match Class::of_api_error(error) {
            _ if error.mentions(&["empty response"]) => Verdict::on(error, Class::NoAnswer),
            _ if error.mentions(&["safety", "recitation"]) => Verdict::on(error, Class::Denied),
            _ if error.mentions(&["token limit"]) => Verdict::on(error, Class::OutputLimit),
            Class::Auth => Verdict::on(error, Class::Auth).hint(AUTH_HINT),
            class => Verdict::on(error, class),
        }
    }

    fn stderr(line: &str) -> Option<Verdict> {
        let usage = ["Unknown argument", "Not enough arguments", "Invalid values", "Cannot use both"];
        usage.iter().any(|start| line.starts_with(start)).then(|| Verdict::new(Class::BadInvocation, line))
    }

    fn classify(evidence: &Evidence) -> Option<Verdict> {
        let Some(ExitStatus::Code(code)) = evidence.exit.filter(|_| evidence.stage != Stage::Completed) else {
            return usual_verdict::<Self>(evidence);
        };
        if let Some(error) = evidence.errors.last() {
            // The exit code is the HTTP status modulo 256, and the only place that has it.
            let status = u16::try_from(code + 256).ok().filter(|status| (400..512).contains(status));
            return Some(Self::error(&VendorError { status: status.or(error.status), ..error.clone() }));
        }
        let said =
            evidence.stderr_tail.lines().filter(|line| !line.starts_with("Warning")).collect::<Vec<_>>().join(" ");
        match code {
            41 => Some(Verdict::new(Class::Auth, said.trim()).hint(AUTH_HINT)),
            55 => Some(
                Verdict::new(Class::BadInvocation, said.trim())
                    .hint("trust the folder in `gemini`, or end the command with `-- --skip-trust`"),
            ),
            42 | 52 => Some(Verdict::new(Class::BadInvocation, said.trim())),
            _ => usual_verdict::<Self>(evidence),
        }
    }
}
