//! Terminals: a model of a program's screen, the keys that people press, and the user's own terminal.

mod backlog;
mod key_names;
pub mod keys;
mod model;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
mod queries;
mod sequences;

use std::io::{self, Read};
use std::thread;

pub use backlog::Backlog;
pub use key_names::encode as encode_key;
pub use model::Model;
pub use platform::{RawMode, Resizes, own_size, takes_sequences};
pub use sequences::{WholeSequences, without_queries};
use tokio::sync::mpsc;

/// Columns and rows.
pub type Size = (u16, u16);

/// Stdin's bytes as they come. A thread reads them, since making stdin non-blocking would affect the user's shell.
pub fn keyboard() -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel(1);
    thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = io::stdin().read(&mut buffer)
            && sender.blocking_send(buffer[..length].to_vec()).is_ok()
        {}
    });
    receiver
}
