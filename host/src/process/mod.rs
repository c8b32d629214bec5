//! Starts programs, and ends their whole trees. Only this folder spawns or signals.

mod command;
pub mod detached;
mod identity;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;
mod program;
mod run;
mod scratch;
mod stopwatch;
mod table;
#[cfg(not(target_os = "linux"))]
mod unconfined;
mod waiter;

pub use command::{Command, LaunchError, Leftover, SELF, Status, locate};
pub use identity::{Identity, Pid, Presence, Recorded};
#[cfg(target_os = "linux")]
pub use platform::system::{confine, confine_by_mounts, confinement_obstacle};
pub use platform::{
    Deferral, Interrupts, Supervisor, TERMINAL, address_space_is_limited, carry_on, local, owe_json, own_path, shell,
    stop_on_signals, supervise, thread_time,
};
use platform::{Endpoint, Stdio, Tree};
pub use program::{Happening, Program};
pub use run::{Finished, Run, run, run_with};
pub use scratch::Scratch;
pub use stopwatch::Stopwatch;
#[cfg(not(target_os = "linux"))]
pub use unconfined::{confine, confine_by_mounts, confinement_obstacle};
pub use waiter::{Waiter, fail_if_stopped};

/// The first argument that makes this binary a supervisor.
pub const SUPERVISOR_COMMAND: &str = "__supervise";
