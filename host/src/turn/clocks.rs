//! A turn's time limits.

use std::time::{Duration, Instant};

use super::Limits;
use super::verdict::Stop;
use crate::process::Stopwatch;

/// About as long as the vendors' own programs go on trying.
const RETRY_FOR: Duration = Duration::from_secs(300);
/// While another vendor could take over, waiting long is the slower way to an answer.
const RETRY_BEFORE_FALLBACK: Duration = Duration::from_secs(30);

/// All its times are since the turn began, without the time for which we were suspended.
pub struct Clocks {
    pub limits: Limits,
    stopwatch: Stopwatch,
    /// When the vendor's silence began to count, or will.
    silent_since: Duration,
    heard_at: Duration,
    failing: Option<Failing>,
}

/// A run of failed attempts.
#[derive(Clone, Copy)]
pub struct Failing {
    since: Duration,
    pub attempts: u32,
    pub lasted: Duration,
}

impl Clocks {
    pub fn start(limits: Limits) -> Self {
        let zero = Duration::ZERO;
        Self { limits, stopwatch: Stopwatch::start(), silent_since: zero, heard_at: zero, failing: None }
    }

    pub fn elapsed(&mut self) -> Duration {
        self.stopwatch.elapsed()
    }

    pub fn silence(&mut self) -> Duration {
        self.elapsed() - self.heard_at
    }

    /// Notes that the vendor is not silent.
    pub fn heard(&mut self) {
        self.heard_at = self.elapsed();
        self.silent_since = self.silent_since.max(self.heard_at);
    }

    /// Notes that there is a reason to hear nothing, for this long from now.
    pub fn excuse_silence(&mut self, length: Duration) {
        self.silent_since = self.silent_since.max(self.elapsed().saturating_add(length));
    }

    /// Fails if a limit has passed. Otherwise it says when to look again.
    pub fn check(&mut self) -> Result<Instant, Stop> {
        let now = self.elapsed();
        let timeout = self.limits.timeout.map(|limit| (limit, Stop::Timeout(limit)));
        let idle = self.limits.idle_timeout.map(|limit| (self.silent_since.saturating_add(limit), Stop::Silent(limit)));
        let mut earliest = Duration::MAX;
        for (deadline, stop) in timeout.into_iter().chain(idle) {
            if deadline <= now {
                return Err(stop);
            }
            earliest = earliest.min(deadline);
        }
        Ok(self.stopwatch.next_reading(earliest))
    }

    /// Counts one more failed attempt.
    pub fn failed(&mut self) -> Failing {
        let now = self.elapsed();
        let earlier = self.failing.unwrap_or(Failing { since: now, attempts: 0, lasted: Duration::ZERO });
        *self.failing.insert(Failing { attempts: earlier.attempts + 1, lasted: now - earlier.since, ..earlier })
    }

    /// Ends a run of failed attempts, and any wait that was announced for it.
    pub fn recovered(&mut self) {
        if self.failing.take().is_some() {
            self.silent_since = self.elapsed();
        }
    }

    /// How long a run of failed attempts may last.
    pub fn retry_limit(&self, can_fall_back: bool) -> Duration {
        self.limits.retry_for.unwrap_or(if can_fall_back { RETRY_BEFORE_FALLBACK } else { RETRY_FOR })
    }
}
