//! Failed attempts. The log tells of each, but not whether another follows, nor when.

use launcher_sdk::{Actions, Event, VendorError};

/// A failed attempt is a retry only if OpenCode has not given up within this time.
const GIVES_UP_WITHIN_MS: u32 = 250;
/// A long wait is reported this often.
const STILL_WAITING_MS: u32 = 12_000;

#[derive(Default)]
pub struct Retries {
    /// Until its session tries again or gives up.
    failed: Option<Attempt>,
}

struct Attempt {
    session: String,
    cause: String,
    reported: bool,
}

impl Retries {
    pub fn attempt_failed(&mut self, session: String, cause: &str, out: &mut Actions) {
        let cause = cause.trim_start_matches("AI_APICallError: ").to_owned();
        self.failed = Some(Attempt { session, cause, reported: false });
        out.wake_after(GIVES_UP_WITHIN_MS);
    }

    pub fn attempt_began(&mut self, session: &str, out: &mut Actions) {
        if let Some(attempt) = self.failed.take_if(|attempt| attempt.session == session)
            && !attempt.reported
        {
            out.emit(Event::Retry(VendorError::new(attempt.cause)));
        }
    }

    pub fn gave_up(&mut self, session: &str) {
        self.failed.take_if(|attempt| attempt.session == session);
    }

    pub fn wake(&mut self, out: &mut Actions) {
        let Some(attempt) = &mut self.failed else { return };
        out.emit(Event::Retry(if attempt.reported {
            VendorError::coded(VendorError::STILL_WAITING, format!("still waiting after: {}", attempt.cause))
        } else {
            VendorError::new(&attempt.cause)
        }));
        attempt.reported = true;
        out.wake_after(STILL_WAITING_MS);
    }
}
