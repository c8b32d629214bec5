//! Processes on Unix. Every program runs under a supervisor, which is this binary again.

mod endpoint;
mod interrupts;
pub mod local;
mod protocol;
mod stdio;
mod supervisor;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
pub mod system;
mod tree;

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;

pub use endpoint::Endpoint;
pub use interrupts::{Deferral, Interrupts, carry_on, owe_json, stop_on_signals, stop_requested};
use rustix::process::{self, Signal as Unix};
pub use stdio::Stdio;
pub use supervisor::supervise;
pub use system::{own_path, own_program};
pub use tree::{Supervisor, Tree};

use super::table::{self, Process, Signal};
use super::{Command, Identity, Pid};

/// The `--executor` that gives a program a terminal.
pub const TERMINAL: &str = "pty";
pub const NOT_A_PROGRAM: i32 = libc::ENOEXEC;
pub const ALWAYS_INHERITED: [&str; 0] = [];

pub fn is_same_variable(name: &OsStr, other: &str) -> bool {
    name == other
}

/// Whether `ulimit -v` is in force.
pub fn address_space_is_limited() -> bool {
    process::getrlimit(process::Resource::As).current.is_some()
}

/// The processor time that this thread has used.
pub fn thread_time() -> std::time::Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// A line for the system's shell.
pub fn shell(line: &str) -> Command {
    Command { program: "sh".into(), arguments: vec!["-c".into(), line.into()], ..Command::default() }
}

/// The names that a program's file may have.
pub fn file_names(program: &str) -> Vec<String> {
    vec![program.into()]
}

pub fn own_detached() -> io::Result<std::process::Command> {
    let mut command = std::process::Command::new(system::own_program()?);
    command.arg0("launcher");
    Ok(command)
}

pub fn leave_parent() -> io::Result<()> {
    process::setsid()?;
    system::settle_in();
    Ok(())
}

fn raw(pid: Pid) -> process::Pid {
    process::Pid::from_raw(pid.get()).expect("a pid is above zero")
}

/// Signals a process only if it is still the one meant.
pub fn signal(identity: Identity, signal: Signal) {
    // The handle is taken before the check, so the number cannot be reused in between.
    let handle = system::Handle::open(identity.pid);
    let signals = match signal {
        _ if !identity.is_running() => &[][..],
        Signal::End => &[Unix::TERM, Unix::CONT],
        Signal::Interrupt => &[Unix::INT],
        Signal::Kill => &[Unix::KILL],
        Signal::Freeze => &[Unix::STOP],
        Signal::Thaw => &[Unix::CONT],
    };
    for &signal in signals {
        let _ = match &handle {
            Some(handle) => handle.signal(signal),
            None => process::kill_process(raw(identity.pid), signal),
        };
    }
}

/// The processes in the session that a program began, and their descendants.
fn session_of(program: Identity) -> Vec<Process> {
    let reused = system::process(program.pid).is_some_and(|found| found.identity != program);
    table::family(|found| {
        let is_in_session = || process::getsid(Some(raw(found.identity.pid))) == Ok(raw(program.pid));
        !reused && found.identity.started >= program.started && is_in_session()
    })
}
