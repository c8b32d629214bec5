//! From what happened to a class.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use launcher_streams::strip_ansi;
use serde_json::json;

use super::health::{Health, Subject};
use super::outcome::{Class, Outcome};
use super::record::Record;
use super::retry_time::wait_until;
use crate::config::{Grants, PluginRef};
use crate::error::{Error, Result};
use crate::event::{Kind, RedactedStream};
use crate::plugin::wit::ExitStatus;
use crate::plugin::wit::classifier::{self, Evidence, Stage};
use crate::plugin::{Classifier, Plugins};
use crate::process::Status;
use crate::text;

/// Enough for an error above a long usage text or stack trace.
const STDERR_TAIL_BYTES: usize = 32 << 10;

/// Why we ended a turn that the vendor had not.
pub enum Stop {
    Signal(&'static str),
    OutputClosed,
    Timeout(Duration),
    Silent(Duration),
    TooLarge(String),
    LateInput,
    RetriedTooLong(Duration),
    /// The verdict is already known.
    Decided(Verdict),
    GaveUp,
    Fault(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

pub struct Verdict {
    pub class: Class,
    pub message: String,
    pub hint: Option<String>,
    pub retry_after: Option<Duration>,
    pub retryable: bool,
}

impl Verdict {
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), hint: None, retry_after: None, retryable: false }
    }

    pub fn hint(self, hint: impl Into<Option<String>>) -> Self {
        Self { hint: hint.into(), ..self }
    }
}

/// A profile's classifier, and the evidence that does not come from the adapter.
pub struct Judge {
    classifier: Option<Classifier>,
    settings: String,
    /// Whether only the adapter's word completes a turn.
    structured: bool,
    /// The program's `TZ`, if the profile sets one.
    pub zone: Option<String>,
    stderr: Vec<u8>,
    pub exit: Option<Status>,
}

impl Judge {
    pub fn load(plugins: &Plugins, classifier: Option<&PluginRef>, settings: String, structured: bool) -> Result<Self> {
        let classifier = classifier.map(|plugin| Classifier::load(plugins, plugin, &Grants::default())).transpose()?;
        Ok(Self { classifier, settings, structured, zone: None, stderr: Vec::new(), exit: None })
    }

    pub fn begin_turn(&mut self) {
        self.stderr.clear();
        self.exit = None;
    }

    pub fn hear_stderr(&mut self, bytes: &[u8]) {
        self.stderr.extend_from_slice(bytes);
        text::keep_end(&mut self.stderr, STDERR_TAIL_BYTES);
    }

    fn zone(&self) -> TimeZone {
        self.zone.as_deref().and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(TimeZone::system)
    }
}

impl From<Status> for ExitStatus {
    fn from(status: Status) -> Self {
        match status {
            Status::Code(code) => Self::Code(code),
            Status::Signal(signal) => Self::Signal(signal),
        }
    }
}

impl Record<'_, '_> {
    /// The classifier's verdict, if there is a classifier and it has one.
    pub fn classify(&mut self, stage: Stage) -> Result<Option<Verdict>> {
        if self.judge.classifier.is_none() {
            return Ok(None);
        }
        // Finding the zone reads the system's database, which a turn with no trouble need not pay for.
        let troubled = stage != Stage::Completed && (stage != Stage::Running || !self.errors.is_empty());
        let (now, zone) = (Timestamp::now(), troubled.then(|| self.judge.zone()));
        let evidence = Evidence {
            stage,
            errors: self.errors.clone(),
            stderr_tail: self.stderr_tail(),
            exit: self.judge.exit.map(Into::into),
            has_answer: self.text.visible,
            now_ms: now.as_millisecond(),
            zone: zone.as_ref().and_then(TimeZone::iana_name).map(Into::into),
            settings: self.judge.settings.clone(),
        };
        let verdict =
            self.judge.classifier.as_mut().map(|classifier| classifier.classify(&evidence)).transpose()?.flatten();
        Ok(verdict.map(|verdict| Verdict {
            class: verdict.class.into(),
            message: verdict.message,
            hint: verdict.hint,
            retry_after: verdict.retry_time.and_then(|time| wait_until(time, now, self.judge.zone())),
            retryable: verdict.retryable,
        }))
    }

    /// Stops a running turn whose evidence says that retrying cannot help.
    pub fn stop_if_hopeless(&mut self) -> Result<(), Stop> {
        match self.classify(Stage::Running)? {
            Some(verdict) if !verdict.retryable && verdict.class != Class::Ok => Err(Stop::Decided(verdict)),
            _ => Ok(()),
        }
    }

    fn stderr_tail(&self) -> String {
        self.runner.host.log.redactor.redact(&strip_ansi(&self.judge.stderr)).into_owned()
    }

    pub fn verdict(&mut self, stop: Option<Stop>) -> Verdict {
        let interrupts = !matches!(stop, None | Some(Stop::GaveUp | Stop::Decided(_) | Stop::RetriedTooLong(_)));
        if interrupts && self.stage == Stage::Running && self.errors.is_empty() && self.outcome.spending.usage.is_some()
        {
            self.outcome.usage_leaves_out("any request that was cut off");
        }
        let verdict = match stop {
            None | Some(Stop::GaveUp) => self.vendor_verdict(),
            Some(Stop::Decided(verdict)) => Ok(verdict),
            Some(Stop::Fault(error)) => Err(error),
            Some(Stop::TooLarge(message)) => Ok(Verdict::new(Class::OutputLimit, message)),
            Some(Stop::LateInput) => Ok(Verdict::new(
                Class::BadInvocation,
                "input came on stdin after the turn had begun, so the prompt lacked it",
            )
            .hint("add --stdin to wait for it, or --no-stdin to leave it alone".to_owned())),
            Some(Stop::Signal(signal)) => {
                self.outcome.cancelled_by = Some(signal);
                Ok(Verdict::new(Class::Cancelled, format!("stopped by {signal}")))
            }
            Some(Stop::OutputClosed) => Ok(Verdict::new(Class::Cancelled, "stdout stopped taking the answer")),
            Some(Stop::Timeout(limit)) => Ok(self.timed_out("the turn took longer than", limit, "--timeout")),
            Some(Stop::Silent(limit)) => Ok(self.timed_out("the vendor was silent for", limit, "--idle-timeout")),
            Some(Stop::RetriedTooLong(limit)) => self.classify(Stage::Failed).map(|verdict| {
                let verdict = verdict.unwrap_or_else(|| Verdict::new(Class::Transient, self.last_error()));
                let hint =
                    format!("retrying would outlast {}; try again later, or raise --retry-for", text::duration(limit));
                verdict.hint(hint)
            }),
        };
        verdict.unwrap_or_else(|error| Verdict::new(error.kind.into(), error.message).hint(error.hint))
    }

    fn timed_out(&self, what: &str, limit: Duration, flag: &str) -> Verdict {
        let after =
            if self.errors.is_empty() { String::new() } else { format!("; its last error was: {}", self.last_error()) };
        Verdict::new(Class::Timeout, format!("{what} {}{after}", text::duration(limit)))
            .hint(format!("if that is too short, raise {flag}"))
    }

    fn last_error(&self) -> String {
        self.errors.last().map(|error| error.message.clone()).unwrap_or_default()
    }

    /// The verdict on a turn that the vendor ended, one way or another.
    fn vendor_verdict(&mut self) -> Result<Verdict> {
        let stage = if self.stage == Stage::Running { Stage::Unfinished } else { self.stage };
        let bad_exit = self.judge.exit.filter(|&status| status != Status::Code(0));
        let verdict = match (self.classify(stage)?, bad_exit) {
            (Some(verdict), _) => verdict,
            (None, _) if stage != Stage::Completed && !self.errors.is_empty() => {
                Verdict::new(Class::Unknown, self.last_error())
            }
            (None, Some(status)) => Verdict::new(Class::Unknown, self.with_stderr(format!("the program {status}"))),
            (None, None) => Verdict::new(Class::Ok, ""),
        };
        if verdict.class != Class::Ok || !self.judge.structured {
            return Ok(verdict);
        }
        let denied = self.outcome.denials.as_ref().is_some_and(|denials| !denials.is_empty());
        Ok(if denied && (!self.text.visible || self.text.before_tool) {
            Verdict::new(Class::Denied, "a tool call was refused, and no answer followed")
                .hint("allow more with --permission".to_owned())
        } else if stage != Stage::Completed {
            Verdict::new(Class::NoAnswer, self.with_stderr("the program ended without finishing the turn".into()))
        } else if !self.text.visible {
            Verdict::new(Class::NoAnswer, "the turn ended with an empty answer")
        } else {
            if self.text.before_tool {
                self.warn("the agent said nothing after its last tool call, so the text is from before that");
            }
            verdict
        })
    }

    fn with_stderr(&self, message: String) -> String {
        self.runner.host.log.redactor.redact(&strip_ansi(&self.judge.stderr)).last_lines_after(message)
    }

    /// Completes the outcome, and logs it.
    pub fn conclude(mut self, mut verdict: Verdict, subject: &Subject) -> Outcome {
        let flushed = self.flush_text(matches!(verdict.class, Class::Cancelled | Class::Timeout));
        if let (Err(stop), Class::Ok) = (flushed.and(self.check_input()), verdict.class) {
            verdict = self.verdict(Some(stop));
        }
        self.runner.spent = self.runner.spent + self.outcome.spending;
        let batch = self.runner.host.log.batch();
        let (class, failed) = (verdict.class, verdict.class != Class::Ok);
        self.outcome.class = class;
        self.outcome.partial = failed && self.text.bytes > 0;
        self.outcome.message = failed.then(|| self.safe(&verdict.message));
        self.outcome.hint = verdict.hint.as_deref().or(class.hint()).map(|hint| self.safe(hint));
        self.outcome.retry_after_s = verdict.retry_after.map(|wait| wait.as_millis().div_ceil(1000) as u64);
        self.outcome.exit_code = self.judge.exit.and_then(Status::code);
        self.outcome.duration_ms = self.started.elapsed().as_millis() as u64;
        let outcome = &self.outcome;
        self.log(Kind::Complete, || {
            // Where the text is cut, the start of a secret is held back.
            let mut redacted = RedactedStream::new(self.runner.host.log.redactor.clone());
            let whole = self.text.start.len() as u64 == self.text.bytes;
            let text = if whole { self.text.start.clone() } else { redacted.feed(&self.text.start) };
            json!({
                "vendor": outcome.vendor, "text": text, "text_bytes": self.text.bytes, "model": outcome.model,
                "conversation_id": outcome.conversation_id, "auth_source": outcome.auth_source, "usage": outcome.spending.usage,
                "cost_usd": outcome.spending.cost_usd, "exit_code": outcome.exit_code, "duration_ms": outcome.duration_ms,
                "warnings": outcome.warnings,
            })
        });
        self.log(
            Kind::Classify,
            || json!({ "class": class, "message": outcome.message, "retry_after_s": outcome.retry_after_s }),
        );
        drop(batch);
        if self.runner.host.keeps_health {
            self.keep_health(subject);
        }
        self.flush_log();
        self.outcome
    }

    fn keep_health(&mut self, subject: &Subject) {
        let health = match Health::record(subject, &self.outcome, &self.runner.host.config.settings.health) {
            Ok(health) => health,
            Err(error) => return self.warn(&error.message),
        };
        self.log(Kind::BreakerState, || health.breaker(subject).to_json());
        self.log(Kind::CooldownState, || {
            let until = health.cooldown(subject).map(|cooldown| cooldown.until);
            json!({ "vendor": subject.vendor, "model": subject.model, "active": until.is_some(), "until": until })
        });
    }
}

impl From<classifier::Class> for Class {
    fn from(class: classifier::Class) -> Self {
        use classifier::Class as Theirs;
        match class {
            Theirs::Ok => Self::Ok,
            Theirs::Unknown => Self::Unknown,
            Theirs::NoAnswer => Self::NoAnswer,
            Theirs::Denied => Self::Denied,
            Theirs::ContextOverflow => Self::ContextOverflow,
            Theirs::BadInvocation => Self::BadInvocation,
            Theirs::OutputLimit => Self::OutputLimit,
            Theirs::ModelUnavailable => Self::ModelUnavailable,
            Theirs::RateLimit => Self::RateLimit,
            Theirs::Quota => Self::Quota,
            Theirs::Transient => Self::Transient,
            Theirs::Auth => Self::Auth,
        }
    }
}
