//! What only Linux offers: subreapers, `/proc` and process handles.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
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

static BOOT: LazyLock<u32> =
    LazyLock::new(|| crc32fast::hash(&fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()));

pub fn process(pid: Pid) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    // From the third field of proc_pid_stat(5) on.
    let fields: Vec<&str> = rest.split(' ').take(20).collect();
    Some(Process {
        identity: Identity { pid, started: fields.get(19)?.parse().ok()?, boot: *BOOT },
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

/// Waits for a process that need not be our child. Returns whether it has ended.
pub fn await_end(identity: Identity, patience: Duration) -> bool {
    let is_gone = || process(identity.pid).is_none_or(|found| found.identity != identity || found.zombie);
    let handle =
        process::Pid::from_raw(identity.pid.get()).and_then(|pid| process::pidfd_open(pid, PidfdFlags::empty()).ok());
    let deadline = std::time::Instant::now() + patience;
    while !is_gone() {
        let Some(left) = deadline.checked_duration_since(std::time::Instant::now()) else { return false };
        // Without a handle there is nothing to wait on but time.
        let step = if handle.is_some() { left } else { Duration::from_millis(20) };
        let mut watched: Vec<_> = handle.iter().map(|handle| PollFd::new(handle, PollFlags::IN)).collect();
        let _ = poll(&mut watched, step.try_into().ok().as_ref());
    }
    true
}

/// Whether `NAME=VALUE` was in a process's environment when it started.
pub fn started_with(pid: Pid, entry: &str) -> bool {
    fs::read(format!("/proc/{pid}/environ"))
        .is_ok_and(|all| all.split(|&byte| byte == 0).any(|it| it == entry.as_bytes()))
}

pub fn cwd(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// A short path to an open folder.
pub fn path_of(folder: &fs::File) -> PathBuf {
    format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
}

/// Takes our own name back from `/proc/self/exe`, and closes what a careless parent left open.
pub fn settle_in() {
    let _ = rustix::thread::set_name(c"launcher");
    // SAFETY: nothing in this process has opened a descriptor yet.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}
