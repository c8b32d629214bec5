//! What the model providers' errors mean, whichever agent or server passes them on.

use crate::VendorError;
use crate::classifier::{Class, RetryTime, retry_time_in};

/// Gemini CLI takes a longer wait than this for a spent allowance.
const LONGEST_GOOGLE_RATE_LIMIT_MS: u64 = 300_000;

/// Classes with their lower-case phrases. The first row that matches decides.
type Wordings = [(Class, &'static [&'static str])];

/// Codes and wordings that say more than the status does.
const SPECIFIC: &Wordings = &[
    (Class::Auth, &["api key not valid", "api_key_invalid", "api key expired", "incorrect api key"]),
    (
        Class::Denied,
        &[
            "content_filter",
            "content filter",
            "content_policy",
            "content policy",
            "content management policy",
            "contentpolicyviolation",
            "responsibleaipolicyviolation",
            "prompt was flagged",
            "input was flagged",
            "prohibited_content",
            "data_inspection_failed",
            "content exists risk",
        ],
    ),
    (
        Class::ContextOverflow,
        &[
            "context_length_exceeded",
            "context length",
            "context limit",
            "context window",
            "context size",
            "maximum model length",
            "maximum prompt length",
            "prompt is too long",
            "input is too long",
            "input token count",
            "request_too_large",
            "request too large",
        ],
    ),
    (
        Class::Quota,
        &[
            // Allowances that last a day or more.
            "per day",
            "per-day",
            "per_day",
            "perday",
            "daily quota",
            "daily limit",
            "weekly limit",
            "per month",
            "monthly quota",
            "monthly limit",
            "usage limit",
            "usage_limit",
            "quota_exhausted",
            "model_capacity_ex",
            // Money.
            "insufficient_quota",
            "exceeded_current_quota",
            "credit balance",
            "credits_balance",
            "insufficient balance",
            "insufficient_balance",
            "insufficient credit",
            "insufficient_credit",
            "insufficient funds",
            "out of credits",
            "more credits",
            "available credits",
            "credits are depleted",
            "billing_error",
            "billing_hard_limit",
            "billing_not_active",
            "spending cap",
            "spend cap",
            "spending limit",
            "spend limit",
            "spend_limit",
            "key limit exceeded",
            "budget_exceeded",
            "budget has been exceeded",
            "package has expired",
            "plan has expired",
            "subscription has expired",
            // "Insufficient balance" and "in arrears", as Chinese providers word them.
            "余额不足",
            "欠费",
        ],
    ),
    (Class::Transient, &["capacity_exceeded"]),
];

/// For an error that has lost its status on the way.
const GENERAL: &Wordings = &[
    (
        Class::Auth,
        &[
            "api key",
            "api_key",
            "api-key",
            "authentication",
            "unauthorized",
            "permission_error",
            "does not have permission",
            "territory not supported",
        ],
    ),
    (
        Class::ModelUnavailable,
        &[
            "model_not_found",
            "model not found",
            "not_found_error",
            "does not exist or you do not have access",
            "is not found for api version",
        ],
    ),
    (Class::RateLimit, &["rate limit", "rate_limit", "too many requests", "resource_exhausted"]),
    (
        Class::Transient,
        &[
            "overloaded",
            "server_error",
            "high demand",
            "api_error",
            "server had an error",
            "internal error has",
            "internal server error",
            "unavailable",
            "bad gateway",
            "timeout",
            "timed out",
            "fetch failed",
            "cannot connect",
            "connection",
            "econn",
            "terminated",
        ],
    ),
    (Class::BadInvocation, &["invalid_request_error"]),
];

impl VendorError {
    /// The code of an answer that reached the token limit.
    pub const CUT_SHORT: &str = "cut_short";
    /// The code of an answer that the model or its filters refused.
    pub const REFUSED: &str = "refused";
    /// The code of a `Retry` that is no further attempt, and only says that the wait for one goes on.
    pub const STILL_WAITING: &str = "still_waiting";

    /// An answer that reached the token limit.
    pub fn cut_short() -> Self {
        Self::coded(Self::CUT_SHORT, "the answer was cut short at the token limit")
    }

    /// An answer that the model or its filters refused, with any reason given.
    pub fn refused(reason: &str) -> Self {
        Self::coded(
            Self::REFUSED,
            format!("the model refused to answer{}{reason}", if reason.is_empty() { "" } else { ": " }),
        )
    }
}

impl Class {
    /// The class of a provider's error, by its code, status and words.
    pub fn of_api_error(error: &VendorError) -> Self {
        let code = error.code.as_deref().unwrap_or_default();
        match code {
            VendorError::CUT_SHORT => return Self::OutputLimit,
            VendorError::REFUSED => return Self::Denied,
            VendorError::UNREADABLE => return Self::Unknown,
            _ => {}
        }
        let words = format!("{code} {}", error.message).to_ascii_lowercase();
        let status = error.status.filter(|&status| status >= 400);
        unreachable_limit(&words)
            .or_else(|| first_match(SPECIFIC, &words))
            .or_else(|| google_limit(error, &words))
            .or_else(|| status.map(Self::of_status))
            .or_else(|| first_match(GENERAL, &words))
            .unwrap_or(Self::Unknown)
    }
}

fn first_match(wordings: &Wordings, words: &str) -> Option<Class> {
    wordings.iter().find(|(_, phrases)| has_any(words, phrases)).map(|(class, _)| *class)
}

fn has_any(words: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| words.contains(phrase))
}

/// A rate limit that this request can never fit, however long it waits.
fn unreachable_limit(words: &str) -> Option<Class> {
    // Google: "Quota exceeded for metric: …, limit: 0".
    if numbers_after(words, "limit:").any(|limit| limit == 0.0) {
        return Some(Class::Quota);
    }
    // OpenAI and Groq: "Limit 30000, Requested 61337".
    let limit = numbers_after(words, ": limit ").next()?;
    let requested = numbers_after(words, ", requested ").next()?;
    if limit == 0.0 {
        Some(Class::Quota)
    } else if requested > limit {
        Some(Class::ContextOverflow)
    } else {
        None
    }
}

fn numbers_after<'a>(words: &'a str, label: &'a str) -> impl Iterator<Item = f64> + 'a {
    words.split(label).skip(1).filter_map(|rest| {
        let number = rest.trim_start().split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        number.trim_end_matches('.').parse().ok()
    })
}

/// Google words every limit as a quota. The time to wait tells which kind it is.
fn google_limit(error: &VendorError, words: &str) -> Option<Class> {
    let spent = has_any(words, &["exceeded your current quota", "exhausted your capacity"]);
    let names_a_wait = has_any(words, &["please retry in", "suggested retry after"]);
    let has_googles_words = spent || names_a_wait || has_any(words, &["resource_exhausted", "perminute"]);
    let is_server_failure = error.status.is_some_and(|status| status >= 500);
    if !has_googles_words || is_server_failure && !spent {
        return None;
    }
    let wait_ms = match retry_time_in(&error.message) {
        Some(RetryTime::AfterMs(wait_ms)) => Some(wait_ms),
        _ => error.retry_after_ms,
    };
    match wait_ms {
        Some(wait_ms) if wait_ms > LONGEST_GOOGLE_RATE_LIMIT_MS => Some(Class::Quota),
        _ if names_a_wait || words.contains("perminute") => Some(Class::RateLimit),
        // An agent's own back-off also comes as a wait, so only Google's status or reason can vouch for one.
        Some(_) if has_any(words, &["resource_exhausted", "rate_limit_exceeded"]) => Some(Class::RateLimit),
        _ if spent || words.contains("daily") => Some(Class::Quota),
        _ => None,
    }
}

/// Google names the next minute as the time to retry, even when the limit is zero or one per day.
pub(crate) fn is_false_hope(error: &VendorError, time: &RetryTime) -> bool {
    let is_soon = matches!(time, RetryTime::AfterMs(..=LONGEST_GOOGLE_RATE_LIMIT_MS));
    let words = format!("{} {}", error.code.as_deref().unwrap_or_default(), error.message).to_ascii_lowercase();
    is_soon && (words.contains("perday") || unreachable_limit(&words).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_all(class: Class, errors: &[(u16, &str, &str)]) {
        for &(status, code, message) in errors {
            let error = VendorError { status: Some(status), ..VendorError::coded(code, message) };
            assert_eq!(Class::of_api_error(&error), class, "{message}");
        }
    }

    #[test]
    fn a_limit_that_waiting_cannot_mend_is_a_quota() {
        let errors = [
            (429, "RESOURCE_EXHAUSTED", "Quota exceeded for metric: x, limit: 0, model: m\nPlease retry in 41.5s."),
            (429, "RESOURCE_EXHAUSTED", "Your project has exceeded its monthly spending cap."),
            (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted. Please retry in 301s."),
            (429, "RESOURCE_EXHAUSTED QUOTA_EXHAUSTED", "Your quota will reset after 20s."),
            (429, "RESOURCE_EXHAUSTED INSUFFICIENT_G1_CREDITS_BALANCE", "Resource has been exhausted"),
            (429, "", "You have exhausted your capacity on this model. Your quota will reset after 12h3m4s."),
            (429, "", "Rate limit exceeded: free-models-per-day"),
            (429, "", "Request too large for m on tokens per min (TPM): Limit 0, Requested 12."),
            (429, "1113", "Insufficient balance or no resource package. Please recharge."),
            (429, "1113", "余额不足或无可用资源包,请充值。"),
            (429, "1309", "Your GLM Coding Plan package has expired and is temporarily unavailable."),
            (403, "", "Your team has either used all available credits or reached its monthly spending limit."),
            (400, "budget_exceeded", "Budget has been exceeded! Current cost: 11, Max budget: 10"),
        ];
        assert_all(Class::Quota, &errors);
    }

    #[test]
    fn a_limit_that_passes_is_a_rate_limit() {
        let errors = [
            (429, "", "You exceeded your current quota. Quota exceeded, limit: 10\nPlease retry in 41.5s."),
            (429, "RESOURCE_EXHAUSTED", "Quota exceeded, limit: 0.5"),
            (429, "RATE_LIMIT_EXCEEDED", "You have exhausted your capacity. Your quota will reset after 2s."),
            (429, "", "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000."),
            (429, "", "Rate limit reached. Add a payment method at https://example.invalid/account/billing."),
        ];
        assert_all(Class::RateLimit, &errors);
    }

    #[test]
    fn a_request_above_the_limit_per_minute_is_an_overflow() {
        let errors = [
            (429, "rate_limit_exceeded", "Request too large for m on tokens per min (TPM): Limit 3, Requested 6."),
            (429, "rate_limit_exceeded", "Rate limit reached on tokens per min: Limit 3, Used 0, Requested 6."),
        ];
        assert_all(Class::ContextOverflow, &errors);
    }

    #[test]
    fn the_words_outrank_an_unusual_status() {
        assert_all(Class::Auth, &[(400, "", "Incorrect API key provided: xa***12.")]);
        assert_all(Class::Transient, &[(498, "capacity_exceeded", "The flex tier is at capacity")]);
    }

    #[test]
    fn a_content_filter_is_a_denial() {
        let errors = [
            (400, "content_filter", "The response was filtered"),
            (400, "invalid_request_error", "Output blocked by content filtering policy"),
            (400, "invalid_prompt", "Invalid prompt: your prompt was flagged as potentially violating our policy"),
            (403, "", "m requires moderation on OpenAI. Your input was flagged for \"violence\"."),
        ];
        assert_all(Class::Denied, &errors);
    }
}
