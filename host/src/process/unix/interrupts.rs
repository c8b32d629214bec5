//! The signals that ask us to stop.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Interrupts(Vec<(Signal, &'static str)>);

impl Interrupts {
    /// The signal's name for Ctrl-C.
    pub const CTRL_C: &str = "SIGINT";

    /// Starts catching them. Must be called inside a runtime.
    pub fn catch() -> io::Result<Self> {
        let mut caught =
            vec![(signal(SignalKind::interrupt())?, Self::CTRL_C), (signal(SignalKind::terminate())?, "SIGTERM")];
        if !under_nohup() {
            caught.push((signal(SignalKind::hangup())?, "SIGHUP"));
        }
        Ok(Self(caught))
    }

    /// The name of the next one. It is safe to cancel.
    pub async fn next(&mut self) -> &'static str {
        poll_fn(|context| {
            let arrived =
                self.0.iter_mut().find_map(|(signal, name)| signal.poll_recv(context).is_ready().then_some(*name));
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

fn under_nohup() -> bool {
    let mut current = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in `current`, for which zeroes are valid too.
    unsafe {
        libc::sigaction(libc::SIGHUP, std::ptr::null(), current.as_mut_ptr());
        current.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
