//! A classifier whose rules are in the profile: `settings.rules`, of which the first that matches decides.

use launcher_sdk::classifier::{Class, Classifier, Evidence, Stage, Verdict};
use launcher_sdk::{ExitStatus, VendorError, json};
use regex_lite::RegexBuilder;
use serde::Deserialize;

launcher_sdk::export!(classifier: Patterns);

const CLASSES: [(&str, Class); 12] = [
    ("ok", Class::Ok),
    ("unknown", Class::Unknown),
    ("no_answer", Class::NoAnswer),
    ("denied", Class::Denied),
    ("context_overflow", Class::ContextOverflow),
    ("bad_invocation", Class::BadInvocation),
    ("output_limit", Class::OutputLimit),
    ("model_unavailable", Class::ModelUnavailable),
    ("rate_limit", Class::RateLimit),
    ("quota", Class::Quota),
    ("transient", Class::Transient),
    ("auth", Class::Auth),
];

#[derive(Deserialize)]
struct Settings {
    #[serde(default)]
    rules: Vec<Rule>,
}

/// All of the conditions that it gives must hold.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    class: String,
    stderr: Option<String>,
    /// Matches the adapter's errors, which for `text` are the end of stdout.
    stdout: Option<String>,
    exit_code: Option<i32>,
    hint: Option<String>,
    /// Whether a match ends the program while it still runs.
    #[serde(default)]
    fail_fast: bool,
}

struct Patterns;

impl Classifier for Patterns {
    fn error(error: &VendorError) -> Verdict {
        Verdict::on(error, Class::Unknown)
    }

    fn classify(evidence: &Evidence) -> Option<Verdict> {
        let rules = json::settings::<Settings>(&evidence.settings).map_err(|refusal| refusal.message);
        let verdicts = rules
            .and_then(|settings| settings.rules.iter().map(|rule| rule.apply(evidence)).collect::<Result<Vec<_>, _>>());
        match verdicts {
            Ok(verdicts) => verdicts.into_iter().flatten().next().or_else(|| {
                let clean = evidence.stage == Stage::Unfinished && evidence.exit == Some(ExitStatus::Code(0));
                clean.then(|| Verdict::new(Class::Ok, ""))
            }),
            Err(message) => {
                Some(Verdict::new(Class::BadInvocation, message).hint("correct the profile's settings.rules"))
            }
        }
    }
}

impl Rule {
    fn apply(&self, evidence: &Evidence) -> Result<Option<Verdict>, String> {
        let class = CLASSES
            .iter()
            .find(|(name, _)| *name == self.class)
            .ok_or_else(|| format!("a rule has the unknown class `{}`", self.class))?
            .1;
        let errors: Vec<&str> = evidence.errors.iter().map(|error| error.message.as_str()).collect();
        let mut message = self.exit_code.map(|code| format!("the program exited with code {code}"));
        let mut holds = self.exit_code.is_none_or(|code| evidence.exit == Some(ExitStatus::Code(code)));
        for (pattern, text) in [(&self.stdout, &errors.join("\n")), (&self.stderr, &evidence.stderr_tail)] {
            let Some(pattern) = pattern else { continue };
            let regex = RegexBuilder::new(pattern)
                .case_insensitive(true)
                .build()
                .map_err(|error| format!("the pattern {pattern:?} is bad: {error}"))?;
            message = text.lines().rfind(|line| regex.is_match(line)).map(|line| line.trim().to_owned());
            holds &= message.is_some();
        }
        holds &= evidence.stage != Stage::Running || self.fail_fast;
        Ok(message.filter(|_| holds).map(|message| Verdict {
            hint: self.hint.clone(),
            retryable: false,
            ..Verdict::new(class, message)
        }))
    }
}
