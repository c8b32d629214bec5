//! What only Linux offers: subreapers, `/proc` and process handles.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;

use rustix::process::{self, PidfdFlags, Signal};

use crate::process::{Identity, Pid};

pub struct Process {
    pub identity: Identity,
    pub parent: i32,
    pub session: i32,
    pub name: String,
    /// Ended, and not yet waited for.
    pub zombie: bool,
}

/// This very binary, even if its file has been replaced.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Makes every orphan of our tree our child, under a name that `pkill launcher` does not match.
pub fn become_supervisor() -> io::Result<()> {
    rustix::thread::set_name(c"agent-reaper")?;
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// For a child between fork and exec.
pub fn die_with_parent() -> io::Result<()> {
    Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

/// Lets a busy pipe hold more, so that its two ends wake each other less often.
pub fn widen_pipe(pipe: impl AsFd, bytes: usize) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, bytes);
}

pub fn process(pid: Pid) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    // From the third field of proc_pid_stat(5) on.
    let fields: Vec<&str> = rest.split(' ').take(20).collect();
    Some(Process {
        identity: Identity { pid, started: fields.get(19)?.parse().ok()? },
        parent: fields[1].parse().ok()?,
        session: fields[3].parse().ok()?,
        name: name.to_owned(),
        // A process whose first thread has ended looks the same, but for its other threads.
        zombie: fields[0] == "Z" && fields[17] == "1",
    })
}

/// The live processes that `is_root` picks, and all that descend from them.
pub fn family(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::try_from(entry.file_name().to_str()?.parse::<i64>().ok()?).ok());
    let (mut found, others): (Vec<_>, Vec<_>) = pids.filter_map(process).partition(is_root);
    let mut children = HashMap::<i32, Vec<Process>>::new();
    others.into_iter().for_each(|other| children.entry(other.parent).or_default().push(other));
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(&parent.identity.pid.get()).unwrap_or_default());
        next += 1;
    }
    found.retain(|member| !member.zombie);
    found
}

/// Signals a process only if it is still the one meant.
pub fn signal(identity: Identity, signal: Signal) {
    let Some(pid) = process::Pid::from_raw(identity.pid.get()) else { return };
    // The handle is taken before the check, so the number cannot be reused in between.
    let handle = process::pidfd_open(pid, PidfdFlags::empty());
    if process(identity.pid).is_some_and(|found| found.identity == identity) {
        let _ = match handle {
            Ok(handle) => process::pidfd_send_signal(handle, signal),
            // Old kernels and some containers have no handles.
            Err(_) => process::kill_process(pid, signal),
        };
    }
}

pub fn peak_memory_of_children_kb() -> u64 {
    let mut usage = std::mem::MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the call only fills in `usage`, for which zeroes are valid too.
    unsafe {
        libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr());
        usage.assume_init().ru_maxrss as u64
    }
}
