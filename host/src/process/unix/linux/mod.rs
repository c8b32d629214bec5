//! What only Linux offers: subreapers, `/proc`, process handles and the sandbox.

mod sandbox;

use std::ffi::{c_int, c_void};
use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, PidfdFlags, Signal};

pub use self::sandbox::{Confinement, run_contained, sandbox_mechanism};
use crate::process::table::Process;
use crate::process::{Identity, Pid};

pub const ADOPTS_ORPHANS: bool = true;
/// The unit of `ru_maxrss` is the KB.
pub const PEAK_MEMORY_PER_KB: u64 = 1;

/// This very binary, even if its file has been replaced.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// A path by which other programs can run `launcher`, also after an upgrade has replaced or removed our file.
pub fn own_path() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    let replacement = path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(PathBuf::from);
    Ok(match replacement {
        None => path,
        Some(replacement) if replacement.exists() => replacement,
        Some(_) => format!("/proc/{}/exe", std::process::id()).into(),
    })
}

/// Makes every orphan of our tree our child, under a name that `pkill launcher` does not match.
pub fn become_supervisor() -> io::Result<()> {
    rustix::thread::set_name(c"agent-reaper")?;
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// Runs `become_program` in a new process, and fails with its error.
///
/// # Safety
/// As for [`run_in_child`].
pub unsafe fn spawn(become_program: &mut dyn FnMut() -> io::Result<()>) -> io::Result<Pid> {
    // SAFETY: the caller's promise is the same.
    unsafe { run_in_child(0, become_program) }
}

/// Runs `task` in a new process, until it returns or becomes a program. Copying our memory would take as long as a
/// small program, so the child borrows it, and this thread is suspended meanwhile.
///
/// # Safety
/// If another thread exists, the task may only make system calls.
unsafe fn run_in_child(clone_flags: c_int, task: &mut dyn FnMut() -> io::Result<()>) -> io::Result<Pid> {
    const STACK_BYTES: usize = 512 << 10;
    type Call<'a> = (&'a mut dyn FnMut() -> io::Result<()>, io::Result<()>);
    extern "C" fn enter(call: *mut c_void) -> c_int {
        // SAFETY: it is the parent's `call`, and the parent is suspended.
        let (task, result) = unsafe { &mut *call.cast::<Call>() };
        *result = task();
        127
    }
    let mut call: Call = (task, Ok(()));
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = clone_flags | libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the stack and `call` outlive the child's use of them, which ends before this returns.
    let child = unsafe { libc::clone(enter, top.cast(), flags, (&raw mut call).cast()) };
    let child = Pid::try_from(i64::from(child)).map_err(|_| io::Error::last_os_error())?;
    call.1.inspect_err(|_| reap(child)).map(|()| child)
}

fn reap(child: Pid) {
    let _ = rustix::io::retry_on_intr(|| process::waitpid(Some(super::raw(child)), process::WaitOptions::empty()));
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
        name: name.to_owned(),
        // A process whose first thread has ended looks the same, but for its other threads.
        zombie: fields[0] == "Z" && fields[17] == "1",
    })
}

pub fn all() -> impl Iterator<Item = Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| process(Pid::try_from(entry.file_name().to_str()?.parse::<i64>().ok()?).ok()?))
}

/// It stands for one process, and never a later one with its number.
pub struct Handle(OwnedFd);

impl Handle {
    pub fn open(pid: Pid) -> Option<Self> {
        process::pidfd_open(super::raw(pid), PidfdFlags::empty()).ok().map(Self)
    }

    pub fn signal(&self, signal: Signal) -> rustix::io::Result<()> {
        process::pidfd_send_signal(&self.0, signal)
    }

    pub fn await_end(&self, patience: Duration) {
        let _ = poll(&mut [PollFd::new(&self.0, PollFlags::IN)], patience.try_into().ok().as_ref());
    }
}

/// The variables that a process started with, each followed by a zero.
pub fn environment(pid: Pid) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()
}

pub fn cwd(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// A short path to an open folder.
pub fn path_of(folder: &fs::File) -> io::Result<PathBuf> {
    Ok(format!("/proc/self/fd/{}", folder.as_raw_fd()).into())
}

/// Takes our own name back from `/proc/self/exe`, and closes what a careless parent left open.
pub fn settle_in() {
    let _ = rustix::thread::set_name(c"launcher");
    // SAFETY: nothing in this process has opened a descriptor yet.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}
