//! Starts programs, and ends their whole trees. Only this folder spawns or signals.

mod command;
mod identity;
mod program;
mod run;
mod unix;
mod waiter;

pub use command::{Command, LaunchError, SELF, Status, locate};
pub use identity::{Identity, Pid, Presence, Recorded};
pub use program::{Happening, Program};
pub use run::{Finished, run};
pub use unix::{
    Endpoint, Interrupts, Leftover, SUPERVISOR_COMMAND, Stdio, Supervisor, Tree, address_space_is_limited, confine,
    confine_by_mounts, confinement_obstacle, leave_parent, local, start_detached, supervise,
};
pub use waiter::Waiter;
