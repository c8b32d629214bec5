//! The signals that ask us to stop.
//!
//! One that comes while an [`Interrupts`] or a [`Deferral`] exists is left to its owner, for a while. Any other ends
//! the process on the spot, which is safe: supervisors end their trees, and our files are replaced whole.

use std::ffi::c_int;
use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};
use std::task::Poll;

use libc::{SIGALRM, SIGHUP, SIGINT, SIGTERM};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// A process that has not looked at a signal by now is stuck, as on a lock or a full pipe.
const SECONDS_TO_NOTICE: u32 = 2;
/// Several times what ending a tree of processes can take.
const SECONDS_TO_WIND_UP: u32 = 30;
const EXIT_CODE: c_int = 130;

static DEFERRALS: AtomicUsize = AtomicUsize::new(0);
/// The latest signal, or 0.
static RECEIVED: AtomicI32 = AtomicI32::new(0);
static UNNOTICED: AtomicBool = AtomicBool::new(false);
static OWES_JSON: AtomicBool = AtomicBool::new(false);

fn name(signal: c_int) -> &'static str {
    match signal {
        SIGINT => Interrupts::CTRL_C,
        SIGTERM => "SIGTERM",
        _ => "SIGHUP",
    }
}

fn stopping_signals() -> &'static [c_int] {
    if under_nohup() { &[SIGINT, SIGTERM] } else { &[SIGINT, SIGTERM, SIGHUP] }
}

/// From now on, a signal stops this process whatever it is doing.
pub fn stop_on_signals() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        for &signal in stopping_signals() {
            // SAFETY: the handler only uses atomics, and system calls that a handler may make.
            let _ = unsafe { signal_hook::low_level::register(signal, move || receive(signal)) };
        }
        // SAFETY: the same.
        let _ = unsafe { signal_hook::low_level::register(SIGALRM, || exit_now()) };
    });
}

/// Says whether stdout still lacks the JSON that it was promised, which a stop then has to supply.
pub fn owe_json(owed: bool) {
    OWES_JSON.store(owed, SeqCst);
}

fn receive(signal: c_int) {
    RECEIVED.store(signal, SeqCst);
    let is_first = !UNNOTICED.swap(true, SeqCst);
    if DEFERRALS.load(SeqCst) == 0 {
        exit_now();
    }
    if is_first {
        exit_in(SECONDS_TO_NOTICE);
    }
}

/// Replaces any earlier deadline. Zero sets none.
fn exit_in(seconds: u32) {
    // SAFETY: the call has no requirements.
    unsafe { libc::alarm(seconds) };
}

fn exit_now() -> ! {
    let signal = name(RECEIVED.load(SeqCst));
    write_unless_stalled(libc::STDERR_FILENO, ["launcher: error: stopped by ", signal, "\n"]);
    if OWES_JSON.load(SeqCst) {
        let json = [r#"{"class":"cancelled","message":"stopped by "#, signal, "\",\"hint\":null}\n"];
        write_unless_stalled(libc::STDOUT_FILENO, json);
    }
    signal_hook::low_level::exit(EXIT_CODE)
}

fn write_unless_stalled(stream: c_int, pieces: [&str; 3]) {
    let mut ready = libc::pollfd { fd: stream, events: libc::POLLOUT, revents: 0 };
    let pieces = pieces.map(|piece| io::IoSlice::new(piece.as_bytes()));
    // SAFETY: both calls are given true lengths, and an `IoSlice` is laid out as an `iovec`.
    unsafe {
        if libc::poll(&mut ready, 1, 0) == 1 {
            libc::writev(stream, pieces.as_ptr().cast(), pieces.len() as c_int);
        }
    }
}

/// The name of the signal that has come, if one has. The caller is then to wind up.
pub fn stop_requested() -> Option<&'static str> {
    if UNNOTICED.swap(false, SeqCst) {
        exit_in(SECONDS_TO_WIND_UP);
    }
    Some(RECEIVED.load(SeqCst)).filter(|&signal| signal != 0).map(name)
}

/// Lets the process go on after a signal that has been dealt with, as the REPL does after Ctrl-C.
pub fn carry_on() {
    if !UNNOTICED.load(SeqCst) {
        RECEIVED.store(0, SeqCst);
        exit_in(0);
    }
}

/// Puts off a signal's effect until it is dropped, unless [`stop_requested`] is asked first.
pub struct Deferral(());

impl Deferral {
    pub fn begin() -> Self {
        DEFERRALS.fetch_add(1, SeqCst);
        stop_on_signals();
        Self(())
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        if DEFERRALS.fetch_sub(1, SeqCst) == 1 && UNNOTICED.load(SeqCst) {
            exit_now();
        }
    }
}

pub struct Interrupts {
    signals: Vec<Signal>,
    /// Whether a signal came before this was made. It is meant for this waiter too.
    inherited: bool,
    _deferral: Deferral,
}

impl Interrupts {
    /// The signal's name for Ctrl-C.
    pub const CTRL_C: &str = "SIGINT";

    /// Starts catching them. Must be called inside a runtime.
    pub fn catch() -> io::Result<Self> {
        let deferral = Deferral::begin();
        let signals = stopping_signals().iter().map(|&number| signal(SignalKind::from_raw(number)));
        let signals = signals.collect::<io::Result<_>>()?;
        Ok(Self { signals, inherited: RECEIVED.load(SeqCst) != 0, _deferral: deferral })
    }

    /// The name of the next one. It is safe to cancel.
    pub async fn next(&mut self) -> &'static str {
        poll_fn(|context| {
            let inherited = std::mem::take(&mut self.inherited);
            while self.signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready()) {
                if let Some(name) = stop_requested() {
                    return Poll::Ready(name);
                }
            }
            inherited.then(stop_requested).flatten().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

fn under_nohup() -> bool {
    let mut current = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in `current`, for which zeroes are valid too.
    unsafe {
        libc::sigaction(SIGHUP, std::ptr::null(), current.as_mut_ptr());
        current.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
