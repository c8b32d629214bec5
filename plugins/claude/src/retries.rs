//! Claude Code's retries. Its stream gives only their status, and its transcript has the server's words.

use launcher_sdk::json::{self, status, text};
use launcher_sdk::{Actions, Event, VendorError, questions};
use serde_json::Value;

use crate::errors::{CLOUD_CREDENTIALS, LOGIN_REFRESH, USAGE_LIMIT};

/// A failed attempt's row is among the last few.
const TRANSCRIPT_TAIL_BYTES: u32 = 64 << 10;
/// Claude Code writes its transcript about ten times a second.
const TRANSCRIPT_DELAY_MS: u32 = 300;

#[derive(Default)]
pub struct Retries {
    config_folder: String,
    transcript: Option<String>,
    logged_in: bool,
    /// The `api_retry` lines of the present run of like failures.
    attempts: Vec<Value>,
    /// Whether the latest was reported without the server's words.
    lacks_cause: bool,
}

impl Retries {
    pub fn new(config_folder: &str) -> Self {
        Self { config_folder: config_folder.to_owned(), ..Self::default() }
    }

    pub fn init(&mut self, line: &Value) {
        let project = text(&line["cwd"]).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let session = text(&line["session_id"]);
        self.transcript = Some(format!("{}/projects/{project}/{session}.jsonl", self.config_folder));
        self.logged_in = line["apiKeySource"] == "none";
    }

    pub fn retry(&mut self, line: &Value, out: &mut Actions) {
        self.attempts.retain(|earlier| earlier["error_status"] == line["error_status"]);
        self.attempts.push(line.clone());
        let cause = self.cause();
        self.lacks_cause = cause.is_none();
        if self.lacks_cause {
            out.wake_after(TRANSCRIPT_DELAY_MS);
        }
        out.emit(Event::Retry(self.error(line, cause)));
    }

    /// Tells the cause of the latest retry, if the transcript has it by now.
    pub fn wake(&mut self, out: &mut Actions) {
        if std::mem::take(&mut self.lacks_cause)
            && let Some(line) = self.attempts.last()
            && let Some(cause) = self.cause()
        {
            out.emit(Event::Error(self.error(line, Some(cause))));
        }
    }

    pub fn clear(&mut self) {
        self.attempts.clear();
    }

    fn error(&self, line: &Value, cause: Option<String>) -> VendorError {
        let status = status(&line["error_status"]);
        let code = text(&line["error"]);
        let message = match (cause, status) {
            (Some(cause), _) => cause,
            (None, Some(status)) => format!("HTTP {status} ({code})"),
            (None, None) if code == CLOUD_CREDENTIALS => "the cloud provider's credentials cannot be loaded".into(),
            (None, None) => "no response from the API".into(),
        };
        // A login's token and a cloud's credentials are renewed between the first attempt and the second.
        let renewable = (self.logged_in && status == Some(401)) || code == CLOUD_CREDENTIALS;
        let code = if renewable && line["attempt"] == 1 {
            LOGIN_REFRESH
        } else if line["usage_limit"].is_object() {
            USAGE_LIMIT
        } else {
            code
        };
        let retry_after_ms = line["retry_delay_ms"].as_f64().map(|delay| delay as u64);
        VendorError { status, retry_after_ms, ..VendorError::coded(code, message) }
    }

    fn cause(&self) -> Option<String> {
        let tail = questions::read_file(self.transcript.as_ref()?, TRANSCRIPT_TAIL_BYTES).ok()?;
        let tail = String::from_utf8_lossy(&tail);
        let mut rows = tail.lines().rev().filter(|row| row.contains("\"api_error\"")).map(json::value);
        // The delay is random, which tells these failures from those of an earlier turn.
        let is_recent = |row: &Value| {
            let is_same =
                |line: &Value| row["retryAttempt"] == line["attempt"] && row["retryInMs"] == line["retry_delay_ms"];
            row["subtype"] == "api_error" && self.attempts.iter().any(is_same)
        };
        rows.find(is_recent)?["error"]["formatted"].as_str().map(String::from)
    }
}
