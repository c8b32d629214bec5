//! The one engine, and the clock that ends a call which runs too long.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::{Config, Engine};

use crate::process;

const TICK: Duration = Duration::from_millis(100);

pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        // Windows cannot do without it.
        .native_unwind_info(cfg!(windows))
        .generate_address_map(false)
        .debug_symbols(false)
        .wasm_backtrace_max_frames(None);
    if process::address_space_is_limited() {
        // Reserving 4 GiB for each memory saves bounds checks, but `ulimit -v` counts it.
        config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
    }
    Engine::new(&config).expect("this configuration is valid wherever the compiler runs")
});

static CALLS: AtomicUsize = AtomicUsize::new(0);

/// Ticks only while a call is running, so that an idle process never wakes.
static CLOCK: LazyLock<Thread> = LazyLock::new(|| {
    let clock = thread::spawn(|| {
        loop {
            thread::sleep(TICK);
            if CALLS.load(Ordering::SeqCst) == 0 {
                thread::park();
            }
            ENGINE.increment_epoch();
        }
    });
    clock.thread().clone()
});

/// Runs a call with the clock ticking.
pub fn timed<T>(call: impl FnOnce() -> T) -> T {
    CALLS.fetch_add(1, Ordering::SeqCst);
    CLOCK.unpark();
    let result = call();
    CALLS.fetch_sub(1, Ordering::SeqCst);
    result
}
