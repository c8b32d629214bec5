//! The owner's side of a supervised program.

use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio as Redirect};
use std::sync::{Mutex, PoisonError};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};

use super::protocol::{self, END, Launch, Report, SPARE};
use super::{Stdio, session_of, signal, system};
use crate::process::table::Signal;
use crate::process::{Command, Identity, LaunchError, Leftover, SUPERVISOR_COMMAND, Status};

/// A supervisor with no program yet. Starting it early lets it load while we do.
pub struct Supervisor {
    socket: UnixStream,
    process: Option<Child>,
    /// Whether it has said that its tree has ended.
    done: bool,
}

/// Supervisors that had nothing left to do but exit. They are reaped at the next start, or at our own end.
static LEAVING: Mutex<Vec<Child>> = Mutex::new(Vec::new());

static AHEAD: Mutex<Option<Supervisor>> = Mutex::new(None);

impl Supervisor {
    /// Has a supervisor load meanwhile, for the next `start` to take.
    pub fn prepare() {
        let supervisor = Self::start().ok();
        *AHEAD.lock().unwrap_or_else(PoisonError::into_inner) = supervisor;
    }

    /// Makes sure that none outlives us.
    pub fn await_leaving() {
        drop(AHEAD.lock().unwrap_or_else(PoisonError::into_inner).take());
        LEAVING.lock().unwrap_or_else(PoisonError::into_inner).drain(..).for_each(|mut child| drop(child.wait()));
    }

    pub fn start() -> Result<Self, LaunchError> {
        if let Some(supervisor) = AHEAD.lock().unwrap_or_else(PoisonError::into_inner).take() {
            return Ok(supervisor);
        }
        LEAVING.lock().unwrap_or_else(PoisonError::into_inner).retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        let started = UnixStream::pair().and_then(|(socket, theirs)| {
            let mut command = std::process::Command::new(system::own_program()?);
            command.arg0("agent-reaper").arg(SUPERVISOR_COMMAND);
            let process =
                command.stdin(OwnedFd::from(theirs)).stdout(Redirect::null()).stderr(Redirect::null()).spawn()?;
            Ok(Self { socket, process: Some(process), done: false })
        });
        started.map_err(|error| LaunchError::new("start its supervisor", &error))
    }

    /// Runs the program.
    pub async fn launch(self, command: &Command, stdio: Stdio) -> Result<Tree, LaunchError> {
        let launch = Launch { command: command.clone(), terminal: stdio.terminal };
        let connect = async {
            protocol::send_streams(&self.socket, &stdio.streams)?;
            drop(stdio);
            protocol::send(&self.socket, &launch)?;
            self.socket.set_nonblocking(true)?;
            let mut reports = BufReader::new(tokio::net::UnixStream::from_std(self.socket.try_clone()?)?).lines();
            let first = next_report(&mut reports).await.ok_or(io::ErrorKind::UnexpectedEof)?;
            io::Result::Ok((reports, first))
        };
        match connect.await.map_err(|error| LaunchError::new("reach its supervisor", &error))? {
            (reports, Report::Started(program)) => {
                Ok(Tree { program, peak_memory_kb: 0, reports, exit: None, supervisor: self })
            }
            (_, Report::NotStarted(error)) => Err(error),
            _ => Err(LaunchError::new("reach its supervisor", &io::ErrorKind::InvalidData.into())),
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        match self.process.take() {
            Some(process) if self.done => LEAVING.lock().unwrap_or_else(PoisonError::into_inner).push(process),
            process => drop(process.map(|mut process| process.wait())),
        }
    }
}

type Reports = Lines<BufReader<tokio::net::UnixStream>>;

async fn next_report(reports: &mut Reports) -> Option<Report> {
    serde_json::from_str(&reports.next_line().await.ok()??).ok()
}

/// A running program and all its descendants. Dropping it ends them.
pub struct Tree {
    pub program: Identity,
    /// Known once the program has ended.
    pub peak_memory_kb: u64,
    reports: Reports,
    exit: Option<Status>,
    supervisor: Supervisor,
}

impl Tree {
    /// Waits until the program itself has ended. It is safe to cancel.
    pub async fn exit(&mut self) -> Status {
        if let Some(status) = self.exit {
            return status;
        }
        let status = match next_report(&mut self.reports).await {
            Some(Report::Exited(status, peak_memory_kb)) => {
                self.peak_memory_kb = peak_memory_kb;
                status
            }
            _ => self.orphaned(),
        };
        *self.exit.insert(status)
    }

    /// Ends whatever still runs, or the program alone. Returns how it ended, and the descendants that had to be ended.
    pub async fn end(mut self, spare_children: bool) -> (Status, Vec<Leftover>) {
        let by_itself = self.exit.is_some();
        let _ = self.reports.get_mut().write_all(&[if spare_children { SPARE } else { END }]).await;
        loop {
            match next_report(&mut self.reports).await {
                Some(Report::Exited(status, _)) => self.exit = Some(status),
                Some(Report::Ended(leftovers)) => {
                    self.supervisor.done = by_itself && leftovers.is_empty();
                    return (self.exit.unwrap_or(KILLED), leftovers);
                }
                _ => return (self.exit.unwrap_or(self.orphaned()), Vec::new()),
            }
        }
    }

    /// With the supervisor killed, the program's session is all that can still be found.
    fn orphaned(&self) -> Status {
        session_of(self.program).iter().for_each(|member| signal(member.identity, Signal::Kill));
        KILLED
    }
}

const KILLED: Status = Status::Signal(libc::SIGKILL);
