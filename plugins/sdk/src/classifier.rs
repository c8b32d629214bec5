//! The role that says what a turn's errors mean.

use std::marker::PhantomData;

use crate::VendorError;
use crate::api_errors::is_false_hope;
use crate::bindings::classifier::interface::Guest;
pub use crate::bindings::classifier::interface::{Class, ClockTime, Evidence, RetryTime, Stage, Verdict};
pub use crate::retry_time::retry_time_in;

/// Gives a turn its class.
pub trait Classifier {
    /// Says what one of the vendor's errors means.
    fn error(error: &VendorError) -> Verdict;

    /// Says what a line of stderr means, when the program ended without reporting an error.
    fn stderr(_line: &str) -> Option<Verdict> {
        None
    }

    /// Judges a turn.
    fn classify(evidence: &Evidence) -> Option<Verdict> {
        usual_verdict::<Self>(evidence)
    }
}

/// A completed turn is `ok`. Otherwise the last error decides, and then stderr.
pub fn usual_verdict<C: Classifier + ?Sized>(evidence: &Evidence) -> Option<Verdict> {
    match (evidence.stage, evidence.errors.last()) {
        (Stage::Completed, _) => Some(Verdict::new(Class::Ok, "")),
        (_, Some(error)) => Some(C::error(error)),
        (Stage::Running, None) => None,
        (_, None) => evidence.stderr_tail.lines().rev().find_map(|line| C::stderr(line.trim())),
    }
}

/// A classifier for the errors of model APIs.
pub struct ApiErrors;

impl Classifier for ApiErrors {
    fn error(error: &VendorError) -> Verdict {
        Verdict::on(error, Class::of_api_error(error))
    }
}

impl Class {
    /// What an HTTP status usually means, when nothing says more.
    pub fn of_status(status: u16) -> Self {
        match status {
            401 | 403 | 407 => Self::Auth,
            402 => Self::Quota,
            404 => Self::ModelUnavailable,
            413 => Self::ContextOverflow,
            429 => Self::RateLimit,
            408 | 409 | 499..=599 => Self::Transient,
            400..=498 => Self::BadInvocation,
            _ => Self::Unknown,
        }
    }
}

impl Verdict {
    /// A verdict with any retry time that its message names. Only a passing or unknown failure is retryable.
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        let message = message.into();
        let passes = matches!(class, Class::RateLimit | Class::Transient);
        let retry_time = if passes || class == Class::Quota { retry_time_in(&message) } else { None };
        Self { class, message, hint: None, retry_time, retryable: passes || class == Class::Unknown }
    }

    /// The verdict on a vendor's error, in its words and with its retry time.
    pub fn on(error: &VendorError, class: Class) -> Self {
        let verdict = Self::new(class, &error.message);
        let waits = matches!(class, Class::RateLimit | Class::Transient | Class::Quota);
        let announced = error.retry_after_ms.filter(|_| waits).map(RetryTime::AfterMs);
        let retry_time = verdict.retry_time.or(announced).filter(|time| !is_false_hope(error, time));
        Self { retry_time, ..verdict }
    }

    /// Adds what the user can do next.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

#[doc(hidden)]
pub struct Exported<T>(PhantomData<T>);

impl<T: Classifier> Guest for Exported<T> {
    fn classify(evidence: Evidence) -> Option<Verdict> {
        T::classify(&evidence)
    }
}
