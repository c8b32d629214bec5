//! The retries that Gemini CLI reports on stderr.

use launcher_sdk::classifier::{RetryTime, retry_time_in};
use launcher_sdk::{VendorError, json};

use crate::errors::PASSING_LIMIT;

#[derive(Default)]
pub struct Retries {
    /// The first line of a report that has not yet said whether a retry follows.
    failed_attempt: Option<String>,
}

impl Retries {
    /// Returns the cause of a retry, if this line announces one.
    pub fn read(&mut self, line: &str) -> Option<VendorError> {
        if line.starts_with("Attempt ") && line.contains(" failed") {
            self.failed_attempt = Some(line.to_owned());
        }
        if !line.contains("Retrying ") {
            return None;
        }
        let report = self.failed_attempt.take()?;
        let cause = report.split_once(": ").map_or(report.as_str(), |(_, cause)| cause);
        let body = json::value(cause);
        let mut error = VendorError::new(body["error"]["message"].as_str().unwrap_or(cause));
        error.status = report.split_once("with status ").and_then(|(_, rest)| rest.get(..3)?.parse().ok());
        // It names a wait only for a limit that passes, although the words may speak of a quota.
        if let Some(start) = line.rfind("Retrying after")
            && let Some(RetryTime::AfterMs(wait)) = retry_time_in(&line[start..])
        {
            error.code = Some(PASSING_LIMIT.into());
            error.retry_after_ms = Some(wait);
        }
        Some(error)
    }
}
