//! The user's own terminal, on Unix.

use std::io;

use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Size;

pub fn own_size() -> Option<Size> {
    let size = termios::tcgetwinsize(stdout()).or_else(|_| termios::tcgetwinsize(stdin())).ok()?;
    (size.ws_col > 0 && size.ws_row > 0).then_some((size.ws_col, size.ws_row))
}

/// Puts stdin's modes back as they were, when dropped. It does nothing if stdin is no terminal.
pub struct RawMode(Option<Termios>);

impl RawMode {
    pub fn enter() -> io::Result<Self> {
        let restorer = Self::restore_only();
        if let Some(mut modes) = restorer.0.clone() {
            modes.make_raw();
            termios::tcsetattr(stdin(), OptionalActions::Now, &modes)?;
        }
        Ok(restorer)
    }

    /// For when something else changes the modes, and may not get to put them back.
    pub fn restore_only() -> Self {
        Self(termios::tcgetattr(stdin()).ok())
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        if let Some(modes) = &self.0 {
            let _ = termios::tcsetattr(stdin(), OptionalActions::Now, modes);
        }
    }
}

pub fn takes_sequences() -> bool {
    std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub struct Resizes(Signal);

impl Resizes {
    /// Must be called inside a runtime.
    pub fn watch() -> io::Result<Self> {
        signal(SignalKind::window_change()).map(Self)
    }

    /// The next new size. It is safe to cancel.
    pub async fn next(&mut self) -> Size {
        loop {
            self.0.recv().await;
            if let Some(size) = own_size() {
                return size;
            }
        }
    }
}
