//! Codex's retries. It repeats a request, which only the log tells, and then the whole stream. For that, stdout has
//! the cause and the log has the delay, and either may be read first.

use launcher_sdk::{Actions, Event, VendorError};

use crate::log::{self, Entry};

/// How long to wait for the other half of a retry. Codex keeps some of them off stdout.
const OTHER_HALF_MS: u32 = 500;

#[derive(Default)]
pub struct Retries {
    announced: Option<VendorError>,
    logged: Option<VendorError>,
    /// Of the latest failed request, since the entry on its retry names neither.
    failed_status: Option<u16>,
    failed_in_subagent: bool,
}

impl Retries {
    pub fn announced(&mut self, error: VendorError, out: &mut Actions) {
        if self.announced.is_some() {
            self.flush(out);
        }
        self.announced = Some(error);
        self.pair_up(out);
    }

    pub fn logged(&mut self, entry: &Entry, in_subagent: bool, out: &mut Actions) {
        match entry.name {
            // If a subagent fails, its parent is told and goes on.
            "codex.retry" | log::STREAM_RETRY if self.failed_in_subagent => {}
            "codex.retry" if entry.field("retry.layer") == Some("http") => {
                self.flush(out);
                out.emit(Event::Retry(failure(self.failed_status, entry.number("retry.delay_ms"))));
            }
            log::STREAM_RETRY => {
                let Some(delay) = entry.field("delay").or(entry.field("retry_delay")) else { return };
                if self.logged.is_some() {
                    self.flush(out);
                }
                self.logged = Some(failure(entry.number("http_status_code"), milliseconds(delay)));
                self.pair_up(out);
            }
            // A reply that only runs a code cell does not show on stdout, yet it ends a run of failures.
            "codex.sse_event" if entry.field("input_token_count").is_some() && !in_subagent => {
                self.flush(out);
                out.emit(Event::Progress);
            }
            _ if entry.field("error.message").is_some() => {
                self.failed_status = entry.number("http.response.status_code");
                self.failed_in_subagent = in_subagent;
            }
            _ => {}
        }
    }

    /// Reports the retry of which one or both halves have come.
    pub fn flush(&mut self, out: &mut Actions) {
        let error = match (self.announced.take(), self.logged.take()) {
            (Some(announced), Some(logged)) => VendorError { retry_after_ms: logged.retry_after_ms, ..announced },
            (Some(half), None) | (None, Some(half)) => half,
            (None, None) => return,
        };
        out.emit(Event::Retry(error));
    }

    fn pair_up(&mut self, out: &mut Actions) {
        if self.announced.is_some() && self.logged.is_some() {
            self.flush(out);
        } else {
            out.wake_after(OTHER_HALF_MS);
        }
    }
}

fn failure(status: Option<u16>, retry_after_ms: Option<u64>) -> VendorError {
    let message = match status {
        Some(status) => format!("the API answered with status {status}"),
        None => "the connection failed".into(),
    };
    VendorError { status, retry_after_ms, ..VendorError::new(message) }
}

/// Reads a duration as Rust prints it, such as `998.7ms` or `5s`.
fn milliseconds(duration: &str) -> Option<u64> {
    let (number, unit) = duration.split_at(duration.find(char::is_alphabetic)?);
    let scale = match unit {
        "s" => 1000.0,
        "ms" => 1.0,
        _ => 0.0,
    };
    Some((number.parse::<f64>().ok()? * scale).ceil() as u64)
}
