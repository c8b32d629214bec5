//! Live sessions: an agent's own interface in a detached terminal, behind one door for scripted writes.

mod attach;
mod client;
mod keeper;
mod launch;
mod look;
mod protocol;
mod receipt;
mod registry;
mod roster;
mod screen;
mod verify;

pub use attach::attach;
pub use client::{Session, close, list};
pub use keeper::{KEEPER_COMMAND, keep};
pub use launch::{Launch, Sending, launch, preview, redeliver, send};
pub use look::{Look, State, Verdict, explain_recording};
pub use receipt::Receipt;
pub use roster::roster;
pub use screen::screen;
