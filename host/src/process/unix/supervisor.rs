//! The small process between an owner and its program. It ends the program's tree when the owner says so, or dies.

use std::collections::HashMap;
use std::ffi::{CString, OsStr};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, ptr};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, WaitOptions};
use rustix::stdio;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::protocol::{self, Launch, Report, SPARE};
use super::{session_of, signal, system};
use crate::files;
use crate::process::table::{self, Process, Signal};
use crate::process::{Command, Identity, LaunchError, Leftover, Sandbox, Scratch, Status, locate};

/// Time to save and leave after SIGTERM. With it, a hopeless turn is still reported within 3 s.
const GRACE: Duration = Duration::from_secs(2);
/// How long after that a process that SIGKILL does not end is given up on.
const LAST_WAIT: Duration = Duration::from_secs(3);
/// How often an ending tree is searched for new members.
const SWEEP: Duration = Duration::from_millis(50);
/// How often a sandbox's forbidden paths are looked at. An editor or another agent may soon read what is planted there.
const PATROL: Duration = Duration::from_millis(500);

/// Serves the owner on stdin.
pub fn supervise() -> io::Result<()> {
    // In a session of its own, a signal to the owner's group or terminal does not reach it.
    process::setsid()?;
    system::become_supervisor()?;
    let owner = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (signals, wake) = UnixStream::pair()?;
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    for signal in [SIGTERM, SIGINT, SIGHUP, SIGCHLD] {
        signal_hook::low_level::pipe::register(signal, wake.try_clone()?)?;
    }
    let streams = protocol::receive_streams(&owner)?;
    let (mut orders, mut line) = (BufReader::new(&owner), String::new());
    orders.read_line(&mut line)?;
    let launch: Launch = serde_json::from_str(&line)?;
    let Command { scratch, sandbox, .. } = &launch.command;
    let has_files = scratch.is_some() || sandbox.is_some();
    let last = match spawn(&launch, streams) {
        Ok(program) => {
            let sandbox = sandbox.as_ref().filter(|sandbox| !sandbox.forbidden.is_empty());
            Report::Ended(Watch { owner: &owner, signals, program, exited: false, has_files, sandbox }.run(&stop))
        }
        Err(error) => Report::NotStarted(error),
    };
    scratch.iter().for_each(Scratch::remove);
    if let Some(sandbox) = sandbox {
        sandbox.set_aside_planted();
        let _ = files::remove_tree(&sandbox.folder);
    }
    protocol::send(&owner, &last)
}

fn spawn(launch: &Launch, [stdin, stdout, stderr]: [OwnedFd; 3]) -> Result<Identity, LaunchError> {
    let (command, terminal) = (&launch.command, launch.terminal);
    command.scratch.iter().try_for_each(Scratch::write)?;
    let path = locate(command).map_err(|error| LaunchError::of_program(command, None, &error))?;
    env::set_current_dir(&command.cwd).map_err(|error| LaunchError::of_cwd(&command.cwd, &error))?;
    let exec = Exec::new(&path, launch).map_err(|error| LaunchError::of_program(command, Some(&path), &error))?;
    let (arguments, environment) = (pointers(&exec.arguments), pointers(&exec.environment));
    let mut become_program = || {
        stdio::dup2_stdin(&stdin)
            .and_then(|()| stdio::dup2_stdout(&stdout))
            .and_then(|()| stdio::dup2_stderr(&stderr))?;
        process::setsid()?;
        system::die_with_parent()?;
        if terminal {
            process::ioctl_tiocsctty(stdio::stdout())?;
        }
        // SAFETY: both lists end in null, and their strings outlive the call.
        unsafe {
            // Rust has it ignored, which a program would inherit.
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            libc::execve(arguments[0], arguments.as_ptr(), environment.as_ptr());
        }
        Err(io::Error::last_os_error())
    };
    // SAFETY: this process has one thread.
    let started = unsafe {
        match &command.sandbox {
            #[cfg(target_os = "linux")]
            Some(sandbox) => system::Confinement { sandbox, command, program: &path }.spawn(&mut become_program)?,
            #[cfg(not(target_os = "linux"))]
            Some(_) => Err(io::ErrorKind::Unsupported.into()),
            None => system::spawn(&mut become_program),
        }
    };
    let pid = started.map_err(|error| LaunchError::of_program(command, Some(&path), &error))?;
    Ok(system::process(pid).map_or(Identity { pid, started: 0, boot: 0 }, |found| found.identity))
}

/// A plain `execve`. The library's `execvp` would hand a file that is no program to the shell, and hide the cause.
struct Exec {
    arguments: Vec<CString>,
    environment: Vec<CString>,
}

impl Exec {
    fn new(path: &Path, launch: &Launch) -> io::Result<Self> {
        let words = [path.as_os_str()].into_iter().chain(launch.command.arguments.iter().map(OsStr::new));
        let variables =
            launch.command.environment().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
        Ok(Self {
            arguments: words.map(|word| CString::new(word.as_bytes())).collect::<Result<_, _>>()?,
            environment: variables.map(CString::new).collect::<Result<_, _>>()?,
        })
    }
}

fn pointers(strings: &[CString]) -> Vec<*const libc::c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

struct Watch<'a> {
    owner: &'a UnixStream,
    /// Readable after any signal.
    signals: UnixStream,
    program: Identity,
    exited: bool,
    /// The owner may still be reading what the program wrote in its private folder, which goes when we do.
    has_files: bool,
    /// Its sandbox, if that has forbidden paths to look at.
    sandbox: Option<&'a Sandbox>,
}

impl Watch<'_> {
    fn run(mut self, stop: &AtomicBool) -> Vec<Leftover> {
        self.report(&Report::Started(self.program));
        let mut patrolled = Instant::now();
        loop {
            let ordered = self.wait(self.sandbox.map(|_| PATROL), true);
            if let Some(sandbox) = self.sandbox.filter(|_| patrolled.elapsed() >= PATROL) {
                sandbox.set_aside_planted();
                patrolled = Instant::now();
            }
            if !self.reap() && !self.has_files {
                return Vec::new();
            }
            if ordered || stop.load(Ordering::SeqCst) {
                let mut order = [0];
                let spare_children = ordered && self.owner.read(&mut order).is_ok() && order == [SPARE];
                return self.end_tree(spare_children);
            }
        }
    }

    /// A dead owner needs no report.
    fn report(&self, report: &Report) {
        let _ = protocol::send(self.owner, report);
    }

    /// Waits for a signal, the time given, or perhaps the owner. Returns whether the owner spoke or left.
    fn wait(&mut self, limit: Option<Duration>, for_owner: bool) -> bool {
        let mut watched = [PollFd::new(&self.signals, PollFlags::IN), PollFd::new(&self.owner, PollFlags::IN)];
        let count = if for_owner { 2 } else { 1 };
        let _ = poll(&mut watched[..count], limit.and_then(|limit| limit.try_into().ok()).as_ref());
        let [signalled, ordered] = watched.map(|watched| !watched.revents().is_empty());
        if signalled {
            let _ = self.signals.read(&mut [0; 256]);
        }
        ordered
    }

    /// Collects the children that have ended, and returns whether any of the tree is left.
    fn reap(&mut self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if !self.exited && pid.as_raw_pid() == self.program.pid.get() => {
                    let signal = || Status::Signal(status.terminating_signal().unwrap_or_default());
                    self.report(&Report::Exited(
                        status.exit_status().map_or_else(signal, Status::Code),
                        peak_memory_of_children_kb(),
                    ));
                    self.exited = true;
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return !system::ADOPTS_ORPHANS && !self.members().is_empty(),
            }
        }
    }

    fn members(&self) -> Vec<Process> {
        let own_pid = process::getpid().as_raw_pid();
        if system::ADOPTS_ORPHANS { table::family(|found| found.parent == own_pid) } else { session_of(self.program) }
    }

    fn end_tree(&mut self, spare_children: bool) -> Vec<Leftover> {
        let began = Instant::now();
        let mut seen = HashMap::<Identity, Leftover>::new();
        while self.reap() && !(spare_children && self.exited) {
            let (mut members, elapsed) = (self.members(), began.elapsed());
            members.retain(|member| !spare_children || member.identity == self.program);
            for member in members {
                let leftover =
                    Leftover { pid: member.identity.pid, name: member.name, survived: elapsed > GRACE + LAST_WAIT };
                let is_new = seen.insert(member.identity, leftover).is_none();
                if elapsed >= GRACE {
                    signal(member.identity, Signal::Kill);
                } else if is_new {
                    signal(member.identity, Signal::End);
                }
            }
            if elapsed > GRACE + LAST_WAIT {
                break;
            }
            self.wait(Some(SWEEP), false);
        }
        seen.retain(|identity, leftover| *identity != self.program || leftover.survived);
        seen.into_values().collect()
    }
}

fn peak_memory_of_children_kb() -> u64 {
    let mut usage = std::mem::MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the call only fills in `usage`, for which zeroes are valid too.
    unsafe {
        libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr());
        usage.assume_init().ru_maxrss as u64 / system::PEAK_MEMORY_PER_KB
    }
}
