//! Starts programs, and ends their whole trees. Only this folder spawns or signals.

mod command;
pub mod detached;
mod identity;
#[cfg(not(target_os = "linux"))]
mod no_sandbox;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;
mod program;
mod run;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod sandbox;
mod scratch;
mod stopwatch;
mod table;
mod waiter;

pub use command::{Command, LaunchError, Leftover, SELF, Status, USUAL_PATH, locate};
pub use identity::{Identity, Pid, Presence, Recorded};
#[cfg(not(target_os = "linux"))]
pub use no_sandbox::{run_contained, sandbox_mechanism};
#[cfg(target_os = "linux")]
pub use platform::system::{run_contained, sandbox_mechanism};
pub use platform::{
    Deferral, Interrupts, Supervisor, TERMINAL, address_space_is_limited, carry_on, local, owe_json, own_path, shell,
    stop_on_signals, supervise, thread_time,
};
use platform::{Endpoint, Stdio, Tree};
pub use program::{Happening, Program};
pub use run::{Finished, Run, run, run_with};
pub use sandbox::{
    Access, AllowedHost, Blocked, Commands, Mechanism, Rule, STAND_IN_FOLDER, Sandbox, SecretVariables, Sockets,
    access_to,
};
pub use scratch::Scratch;
pub use stopwatch::Stopwatch;
pub use waiter::{Waiter, fail_if_stopped};

/// The first argument that makes this binary a supervisor.
pub const SUPERVISOR_COMMAND: &str = "__supervise";
/// The first argument with which a stand-in has this binary run a command inside the commands' sandbox.
pub const CONTAIN_COMMAND: &str = "__contain";
