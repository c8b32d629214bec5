//! What the model providers' errors mean, whichever agent or server passes them on.

use crate::VendorError;
use crate::classifier::Class;

/// Codes and wordings that say more than the status does. The first row that matches decides.
const SPECIFIC: [(Class, &[&str]); 5] = [
    (Class::Auth, &["api key not valid", "api_key_invalid", "api key expired"]),
    (
        Class::ContextOverflow,
        &[
            "context_length_exceeded",
            "maximum context length",
            "context window",
            "context size",
            "prompt is too long",
            "input token count",
            "request_too_large",
        ],
    ),
    (
        Class::Quota,
        &[
            "per day",
            "perday",
            "daily quota",
            "insufficient_quota",
            "credit balance",
            "billing_error",
            "usage limit",
            "usage_limit",
        ],
    ),
    // Google words a limit per minute as a quota, and gives it away by a time to retry.
    (Class::RateLimit, &["perminute", "please retry in", "suggested retry after"]),
    (Class::Quota, &["exceeded your current quota"]),
];

/// For an error that has lost its status on the way.
const GENERAL: [(Class, &[&str]); 4] = [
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
];

impl VendorError {
    /// The code of an answer that reached the token limit.
    pub const CUT_SHORT: &str = "cut_short";
    /// The code of an answer that the model or its filters refused.
    pub const REFUSED: &str = "refused";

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
        let words = format!("{code} {}", error.message).to_ascii_lowercase();
        let worded = |table: &[(Class, &[&str])]| {
            table.iter().find(|row| row.1.iter().any(|phrase| words.contains(phrase))).map(|row| row.0)
        };
        let status = error.status.filter(|&status| status >= 400).map(Self::of_status);
        match code {
            VendorError::CUT_SHORT => Self::OutputLimit,
            VendorError::REFUSED => Self::Denied,
            _ => worded(&SPECIFIC).or(status).or(worded(&GENERAL)).unwrap_or(Self::Unknown),
        }
    }
}
