//! Processes on Windows. Every program runs in a job, which the system ends when our handle on it closes.

mod endpoint;
mod interrupts;
mod job;
pub mod local;
mod shim;
pub mod system;
mod tree;

use std::ffi::OsStr;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;

pub use endpoint::{Endpoint, Stdio};
pub use interrupts::{Deferral, Interrupts, carry_on, owe_json, stop_on_signals, stop_requested};
pub use system::{signal, thread_time};
pub use tree::{Supervisor, Tree, supervise};
use windows_sys::Win32::Foundation::{
    ERROR_BAD_EXE_FORMAT, HANDLE, HANDLE_FLAG_INHERIT, INVALID_HANDLE_VALUE, SetHandleInformation,
};
use windows_sys::Win32::System::Threading::DETACHED_PROCESS;

use super::Command;
use crate::windows::{checked, wide};

/// The `--executor` that gives a program a terminal.
pub const TERMINAL: &str = "conpty";
pub const NOT_A_PROGRAM: i32 = ERROR_BAD_EXE_FORMAT as i32;
const EXTENSIONS: [&str; 4] = ["exe", "com", "cmd", "bat"];
/// Without it a program can open no socket.
pub const ALWAYS_INHERITED: [&str; 1] = ["SystemRoot"];

pub fn is_same_variable(name: &OsStr, other: &str) -> bool {
    name.eq_ignore_ascii_case(other)
}

pub fn address_space_is_limited() -> bool {
    false
}

/// A line for the system's shell. It goes in a variable, since `cmd` does not read quoted arguments as others do.
pub fn shell(line: &str) -> Command {
    let arguments = ["/d", "/c", "%LAUNCHER_SHELL_LINE%"].map(String::from).into();
    let variables = [("LAUNCHER_SHELL_LINE".into(), Some(line.into()))].into();
    Command { program: "cmd".into(), arguments, variables, ..Command::default() }
}

/// The names that a program's file may have. The bare one comes last, since npm gives it to a script for `sh`.
pub fn file_names(program: &str) -> Vec<String> {
    let has_extension = |path: &str| EXTENSIONS.iter().any(|it| has_extension(path.as_ref(), it));
    let extended = EXTENSIONS.iter().filter(|_| !has_extension(program)).map(|it| format!("{program}.{it}"));
    extended.chain([program.into()]).collect()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

pub fn own_path() -> io::Result<std::path::PathBuf> {
    std::env::current_exe()
}

pub fn own_program() -> io::Result<std::path::PathBuf> {
    own_path()
}

pub fn own_detached() -> io::Result<std::process::Command> {
    keep_own_streams();
    let mut command = std::process::Command::new(std::env::current_exe()?);
    command.creation_flags(DETACHED_PROCESS);
    Ok(command)
}

pub fn leave_parent() -> io::Result<()> {
    Ok(())
}

/// A child gets every inheritable handle, and would keep whoever reads our output waiting.
fn keep_own_streams() {
    for stream in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call takes any value, and fails on one that is no handle.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// # Safety
/// The handle must be new, or say that its call failed.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    checked((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: nothing else owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
