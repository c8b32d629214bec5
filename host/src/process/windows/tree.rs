//! A program and its descendants, in a job of their own.

use std::ffi::OsString;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use portable_pty::CommandBuilder;
use tokio::sync::watch;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED, GetCurrentProcess};

use super::job::Job;
use super::system::{self, Handle, KILLED};
use super::{Stdio, keep_own_streams, shim};
use crate::process::table::Signal;
use crate::process::{Command, Identity, LaunchError, Leftover, Pid, SUPERVISOR_COMMAND, Scratch, Status, locate};
use crate::text;

/// How long a killed process may take to go.
const LAST_WAIT: Duration = Duration::from_secs(3);
/// The system's own process behind each console.
const CONSOLE_HOST: &str = "conhost.exe";

/// A job with no program yet.
pub struct Supervisor {
    name: String,
    job: Job,
    scratch: Option<Scratch>,
}

impl Supervisor {
    /// A job is made at once, so there is nothing to do ahead.
    pub fn prepare() {}

    pub fn await_leaving() {}

    pub fn start() -> Result<Self, LaunchError> {
        let name = format!(r"Local\launcher-job-{}", text::random_id());
        let job = Job::named(&name).map_err(|error| LaunchError::new("make its job", &error))?;
        Ok(Self { name, job, scratch: None })
    }

    /// Runs the program.
    pub async fn launch(mut self, command: &Command, stdio: Stdio) -> Result<Tree, LaunchError> {
        self.scratch.clone_from(&command.scratch);
        self.scratch.iter().try_for_each(Scratch::write)?;
        let path = locate(command).map_err(|error| LaunchError::of_program(command, None, &error))?;
        fs::read_dir(&command.cwd).map_err(|error| LaunchError::of_cwd(&command.cwd, &error))?;
        let started = shim::unwrap(&path, command).and_then(|words| self.spawn(&words, command, stdio));
        let (handle, program) = started.map_err(|error| LaunchError::of_program(command, Some(&path), &error))?;
        let (ended, exit) = watch::channel(None);
        thread::spawn(move || ended.send(handle.status_within(Duration::MAX)));
        Ok(Tree { program, peak_memory_kb: 0, exit, supervisor: self })
    }

    /// The program is in the job before its first instruction, so none of its children can be outside.
    fn spawn(&self, words: &[OsString], command: &Command, stdio: Stdio) -> io::Result<(Handle, Identity)> {
        let opened = |id: Option<u32>| {
            let handle = id.and_then(|id| Handle::open(Pid::try_from(i64::from(id)).ok()?));
            let known = handle.and_then(|handle| handle.identity().map(|identity| (handle, identity)));
            known.ok_or_else(io::Error::last_os_error)
        };
        match stdio {
            Stdio::Pipes(stdin, stdout, stderr) => {
                keep_own_streams();
                let mut spawned = std::process::Command::new(&words[0]);
                spawned.args(&words[1..]).env_clear().envs(command.environment()).current_dir(&command.cwd);
                spawned.stdin(stdin).stdout(stdout).stderr(stderr).creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW);
                let mut child = spawned.spawn()?;
                let joined = self.job.add(child.as_raw_handle()).and_then(|()| opened(Some(child.id())));
                joined.inspect(|(handle, _)| handle.signal(Signal::Thaw)).inspect_err(|_| drop(child.kill()))
            }
            // The library cannot start a process frozen, so this binary goes first, and joins the job by itself.
            Stdio::Console(console) => {
                let mut spawned = CommandBuilder::new(env::current_exe()?);
                spawned.args([SUPERVISOR_COMMAND, &self.name]);
                spawned.args(words);
                spawned.cwd(&command.cwd);
                spawned.env_clear();
                command.environment().for_each(|(name, value)| spawned.env(name, value));
                let child = console.spawn_command(spawned).map_err(io::Error::other)?;
                opened(child.process_id())
            }
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.scratch.iter().for_each(Scratch::remove);
    }
}

/// Joins the job that the arguments name, runs the program that follows, and exits as it does.
pub fn supervise() -> io::Result<()> {
    unsafe extern "system" fn leave_to_the_program(_event: u32) -> i32 {
        1
    }
    let mut words = env::args_os().skip(2);
    let (name, program) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidInput)?;
    // Our handle closes at once, so if the owner has died meanwhile, this process ends with the job.
    // SAFETY: the call has no requirements.
    Job::named(&name.to_string_lossy())?.add(unsafe { GetCurrentProcess() })?;
    // SAFETY: the handler does nothing.
    unsafe { SetConsoleCtrlHandler(Some(leave_to_the_program), 1) };
    // The library starts us with no standard streams, which not every console fills in.
    let console = |name| fs::File::options().read(true).write(true).open(name);
    let (input, output) = (console("CONIN$")?, console("CONOUT$")?);
    let status = std::process::Command::new(&program)
        .args(words)
        .stdin(input)
        .stdout(output.try_clone()?)
        .stderr(output)
        .status();
    let status = status.inspect_err(|error| eprintln!("launcher: cannot start {}: {error}", program.display()));
    std::process::exit(status.ok().and_then(|status| status.code()).unwrap_or(127))
}

/// A running program and all its descendants. Dropping it ends them.
pub struct Tree {
    pub program: Identity,
    /// Known once the program has ended.
    pub peak_memory_kb: u64,
    exit: watch::Receiver<Option<Status>>,
    supervisor: Supervisor,
}

impl Tree {
    /// Waits until the program itself has ended. It is safe to cancel.
    pub async fn exit(&mut self) -> Status {
        let status = self.exit.wait_for(Option::is_some).await.ok().and_then(|status| *status);
        self.peak_memory_kb = self.supervisor.job.peak_memory_kb();
        status.unwrap_or(Status::Code(KILLED as i32))
    }

    /// Ends whatever still runs, or the program alone. Returns how it ended, and the descendants that had to be ended.
    pub async fn end(mut self, spare_children: bool) -> (Status, Vec<Leftover>) {
        let job = &self.supervisor.job;
        let pids: Vec<_> =
            job.members().into_iter().filter(|&pid| !spare_children && pid != self.program.pid).collect();
        let listed = (!pids.is_empty()).then(system::all).into_iter().flatten();
        let members: Vec<_> = listed.filter(|found| pids.contains(&found.identity.pid) && !found.zombie).collect();
        if spare_children {
            job.release()
        } else {
            job.kill()
        }
        system::signal(self.program, Signal::Kill);
        let deadline = Instant::now() + LAST_WAIT;
        let leftovers = members.into_iter().filter(|member| member.name != CONSOLE_HOST).map(|member| {
            member.identity.await_end(deadline.saturating_duration_since(Instant::now()));
            Leftover { pid: member.identity.pid, name: member.name, survived: member.identity.is_running() }
        });
        let leftovers = leftovers.collect();
        (self.exit().await, leftovers)
    }
}
