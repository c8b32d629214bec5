//! The time that counts towards a limit.

use std::time::{Duration, Instant};

/// Counts time only while this process runs: not while it is suspended or frozen, or the machine sleeps.
///
/// No system tells of all three, so it goes by the gaps between its readings.
pub struct Stopwatch {
    read_at: Instant,
    elapsed: Duration,
}

impl Stopwatch {
    /// How often it has to be read.
    pub const INTERVAL: Duration = Duration::from_millis(250);
    /// Far more than a busy machine delays a wake-up.
    const LONGEST_GAP: Duration = Duration::from_secs(1);

    pub fn start() -> Self {
        Self { read_at: Instant::now(), elapsed: Duration::ZERO }
    }

    pub fn elapsed(&mut self) -> Duration {
        let now = Instant::now();
        let gap = now - self.read_at;
        self.read_at = now;
        self.elapsed += if gap > Self::LONGEST_GAP { Self::INTERVAL } else { gap };
        self.elapsed
    }

    /// When to read it next, on the way to this much elapsed time.
    pub fn next_reading(&self, deadline: Duration) -> Instant {
        self.read_at + deadline.saturating_sub(self.elapsed).min(Self::INTERVAL)
    }
}
