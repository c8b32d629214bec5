//! One thread's way of waiting.

use tokio::runtime::{Builder, Runtime};

use super::Interrupts;
use crate::error::{Context, Error, Result};

const DRIVER_INTERVAL: u32 = 8;

/// Runs futures for synchronous code, which calls plugins between the waits, and hears requests to stop.
pub struct Waiter {
    interrupts: Interrupts,
    runtime: Runtime,
    waits: u32,
}

impl Waiter {
    pub fn new() -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build().or_fail("cannot start waiting")?;
        let interrupts = runtime.block_on(async { Interrupts::catch() }).or_fail("cannot catch signals")?;
        Ok(Self { interrupts, runtime, waits: 0 })
    }

    /// Waits for the future, or fails with the name of a signal that asks us to stop.
    pub fn wait<T>(&mut self, future: impl Future<Output = T>) -> Result<T, &'static str> {
        self.waits = self.waits.wrapping_add(1);
        self.runtime.block_on(async {
            // Without a turn of the driver, a source that is always ready would starve signals and timers.
            if self.waits.is_multiple_of(DRIVER_INTERVAL) {
                tokio::task::yield_now().await;
            }
            tokio::select! {
                biased;
                signal = self.interrupts.next() => Err(signal),
                value = future => Ok(value),
            }
        })
    }

    /// Waits for something short that must not be left half done.
    pub fn finish<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }
}

/// For work that goes on past a failed part, and so would take a signal for one more failure.
pub fn fail_if_stopped() -> Result<()> {
    match super::platform::stop_requested() {
        Some(signal) => Err(Error::cancelled(signal)),
        None => Ok(()),
    }
}
