//! A profile's `settings.rules`. The `acp` plugin uses them too.

use launcher_sdk::classifier::{Class, Evidence, Stage, Verdict};
use launcher_sdk::{ExitStatus, json};
use regex_lite::{Regex, RegexBuilder};
use serde::Deserialize;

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
    rules: Vec<WrittenRule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRule {
    class: String,
    stderr: Option<String>,
    stdout: Option<String>,
    exit_code: Option<i32>,
    hint: Option<String>,
    #[serde(default)]
    fail_fast: bool,
}

/// All of the conditions that it gives must hold.
pub struct Rule {
    pub class: Class,
    pub stderr: Option<Regex>,
    /// Matches the adapter's errors, among which `text` and `acp` put the end of the answer.
    pub stdout: Option<Regex>,
    pub exit_code: Option<i32>,
    hint: Option<String>,
    /// Whether a match ends the program while it still runs.
    fail_fast: bool,
}

/// The rules in a profile's settings, or what is wrong with them.
pub fn read(settings: &str) -> Result<Vec<Rule>, String> {
    let settings: Settings = json::settings(settings).map_err(|refusal| refusal.message)?;
    settings.rules.into_iter().map(Rule::compile).collect()
}

/// The verdict of the first rule that holds.
pub fn verdict(evidence: &Evidence) -> Option<Verdict> {
    match read(&evidence.settings) {
        Ok(rules) => rules.iter().find_map(|rule| rule.apply(evidence)),
        Err(message) => Some(Verdict::new(Class::BadInvocation, message).hint("correct the profile's settings.rules")),
    }
}

pub fn last_matching_line<'a>(pattern: &Regex, text: &'a str) -> Option<&'a str> {
    text.lines().rfind(|line| pattern.is_match(line))
}

impl Rule {
    fn compile(rule: WrittenRule) -> Result<Self, String> {
        let Some(&(_, class)) = CLASSES.iter().find(|(name, _)| *name == rule.class) else {
            return Err(format!("a rule has the unknown class `{}`", rule.class));
        };
        let regex = |pattern: String| {
            let built = RegexBuilder::new(&pattern).case_insensitive(true).build();
            built.map_err(|error| format!("the pattern {pattern:?} is bad: {error}"))
        };
        Ok(Self {
            class,
            stdout: rule.stdout.map(regex).transpose()?,
            stderr: rule.stderr.map(regex).transpose()?,
            exit_code: rule.exit_code,
            hint: rule.hint,
            fail_fast: rule.fail_fast,
        })
    }

    fn apply(&self, evidence: &Evidence) -> Option<Verdict> {
        if evidence.stage == Stage::Running && !self.fail_fast {
            return None;
        }
        let mut message = None;
        if let Some(code) = self.exit_code {
            if evidence.exit != Some(ExitStatus::Code(code)) {
                return None;
            }
            message = Some(format!("the program exited with code {code}"));
        }
        if let Some(pattern) = &self.stdout {
            let line = evidence.errors.iter().rev().find_map(|error| last_matching_line(pattern, &error.message))?;
            message = Some(line.trim().to_owned());
        }
        if let Some(pattern) = &self.stderr {
            message = Some(last_matching_line(pattern, &evidence.stderr_tail)?.trim().to_owned());
        }
        Some(Verdict { hint: self.hint.clone(), retryable: false, ..Verdict::new(self.class, message?) })
    }
}
