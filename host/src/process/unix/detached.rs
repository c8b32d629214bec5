//! Processes of ours that outlive the command which started them, and are known later by their identity.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::system;
use crate::process::{Identity, Pid, Presence, Recorded};

/// Starts this binary again, gives it its input, and returns the first line that it prints.
pub fn start_detached(arguments: &[&str], input: &[u8]) -> io::Result<String> {
    let mut command = Command::new(system::own_program()?);
    command.arg0("launcher").args(arguments).current_dir("/");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    child.stdin.take().map(|mut stdin| stdin.write_all(input)).transpose()?;
    let mut line = String::new();
    child.stdout.take().map(|stdout| BufReader::new(stdout).read_line(&mut line)).transpose()?;
    // If it ends before we do, it must not linger as a zombie.
    thread::spawn(move || child.wait());
    Ok(line)
}

/// Cuts this process loose from its parent's terminal and open files. Call it first, before anything is opened.
pub fn leave_parent() -> io::Result<()> {
    rustix::process::setsid()?;
    system::settle_in();
    Ok(())
}

impl Identity {
    pub fn own() -> Option<Self> {
        Some(system::process(Pid::try_from(i64::from(std::process::id())).ok()?)?.identity)
    }

    pub fn cwd(self) -> Option<PathBuf> {
        system::cwd(self.pid)
    }

    /// This process and its descendants.
    pub fn family(self) -> Vec<Pid> {
        self.members().into_iter().map(|member| member.pid).collect()
    }

    /// The same, parents first.
    pub fn members(self) -> Vec<Self> {
        system::family(|found| found.identity == self).into_iter().map(|member| member.identity).collect()
    }

    /// The other processes that started with this variable, and their descendants.
    pub fn marked(name: &str, value: &str) -> Vec<Self> {
        let (entry, own) = (format!("{name}={value}"), Self::own());
        let members = system::family(|found| system::started_with(found.identity.pid, &entry));
        members.into_iter().map(|member| member.identity).filter(|&member| Some(member) != own).collect()
    }

    /// Asks all descendants to stop, and kills those that have not within the grace.
    pub fn end_descendants(self, grace: Duration) {
        let (deadline, descendants) = (Instant::now() + grace, || self.members().into_iter().skip(1));
        let asked: Vec<_> = descendants().inspect(|&member| system::signal(member, Signal::TERM)).collect();
        asked.iter().for_each(|member| member.await_end(deadline.saturating_duration_since(Instant::now())));
        // Frozen first, since a child whose parent is killed could no longer be found.
        let mut frozen = HashSet::new();
        while descendants().filter(|&member| frozen.insert(member)).inspect(|member| member.freeze(true)).count() > 0 {}
        frozen.iter().for_each(|&member| system::signal(member, Signal::KILL));
        frozen.iter().for_each(|member| member.await_end(grace));
    }

    pub fn freeze(self, frozen: bool) {
        system::signal(self, if frozen { Signal::STOP } else { Signal::CONT });
    }

    pub fn await_end(self, patience: Duration) {
        system::await_end(self, patience);
    }

    /// Asks the process to stop, and waits. If that takes too long, it is killed.
    pub fn end(self, patience: Duration) {
        system::signal(self, Signal::TERM);
        system::signal(self, Signal::CONT);
        if !system::await_end(self, patience) {
            system::signal(self, Signal::KILL);
            system::await_end(self, patience);
        }
    }
}

impl Recorded {
    pub fn own() -> crate::error::Result<Self> {
        let own = Identity::own().ok_or_else(|| crate::error::Error::failed("cannot read this process's identity"))?;
        Ok(Self { pid: own.pid.get().into(), started: own.started, boot: own.boot })
    }

    /// Looks, and sends nothing.
    pub fn presence(self) -> Presence {
        let identity = match Pid::try_from(self.pid) {
            Ok(pid) => Identity { pid, started: self.started, boot: self.boot },
            Err(why) => return Presence::Foreign(why),
        };
        match system::process(identity.pid) {
            Some(found) if found.identity != identity => {
                Presence::Foreign(format!("{} is now another process", self.pid))
            }
            Some(found) if !found.zombie => Presence::Alive(identity),
            _ => Presence::Gone,
        }
    }
}
