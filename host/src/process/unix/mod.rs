//! Processes on Unix. Every program runs under a supervisor, which is this binary again.

mod detached;
mod endpoint;
mod interrupts;
mod landlock;
mod linux;
pub mod local;
mod mounts;
mod protocol;
mod stdio;
mod supervisor;
mod tree;

pub use self::landlock::{confine, confinement_obstacle};
pub use detached::{leave_parent, start_detached};
pub use endpoint::Endpoint;
pub use interrupts::Interrupts;
use linux as system;
pub use mounts::confine_by_mounts;
pub use protocol::Leftover;
pub use stdio::Stdio;
pub use supervisor::{SUPERVISOR_COMMAND, supervise};
pub use tree::{Supervisor, Tree};

/// Whether `ulimit -v` is in force.
pub fn address_space_is_limited() -> bool {
    rustix::process::getrlimit(rustix::process::Resource::As).current.is_some()
}
