//! The system's processes: finding one and its descendants, and signalling only those that are meant.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::platform::{signal, system};
use super::{Identity, Pid, Presence, Recorded};
use crate::error::{Error, Result};

pub struct Process {
    pub identity: Identity,
    pub parent: i32,
    pub name: String,
    /// Ended, and not yet waited for.
    pub zombie: bool,
}

#[derive(Clone, Copy)]
pub enum Signal {
    /// A request, which even a frozen process gets.
    End,
    /// What Ctrl-C sends.
    Interrupt,
    Kill,
    Freeze,
    Thaw,
}

/// The live processes that `is_root` picks, and all that descend from them.
pub fn family(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut found, others): (Vec<_>, Vec<_>) = system::all().partition(is_root);
    let mut children = HashMap::<i32, Vec<Process>>::new();
    others.into_iter().for_each(|other| children.entry(other.parent).or_default().push(other));
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|parent| parent.identity) {
        // An orphan on Windows still names its parent's number, which a later process may have.
        let named = children.remove(&parent.pid.get()).into_iter().flatten();
        found.extend(named.filter(|child| child.identity.started >= parent.started));
        next += 1;
    }
    found.retain(|member| !member.zombie);
    found
}

impl Identity {
    pub fn own() -> Option<Self> {
        Some(system::process(Pid::try_from(i64::from(std::process::id())).ok()?)?.identity)
    }

    /// Does nothing on Windows, where Ctrl-C cannot be sent to one process.
    pub fn interrupt(self) {
        signal(self, Signal::Interrupt);
    }

    pub fn cwd(self) -> Option<PathBuf> {
        system::cwd(self.pid)
    }

    /// This process and its descendants, parents first.
    pub fn family(self) -> Vec<Self> {
        family(|found| found.identity == self).into_iter().map(|member| member.identity).collect()
    }

    /// The other processes that started with this variable, and their descendants.
    pub fn marked(name: &str, value: &str) -> Vec<Self> {
        let (entry, own) = (format!("{name}={value}"), Self::own());
        let has_mark = |pid| system::environment(pid).split(|&byte| byte == 0).any(|it| it == entry.as_bytes());
        let members = family(|found| has_mark(found.identity.pid));
        members.into_iter().map(|member| member.identity).filter(|&member| Some(member) != own).collect()
    }

    /// Visits each of the family once, until none has started another meanwhile.
    pub fn visit_family(self, mut visit: impl FnMut(Self)) {
        let mut seen = HashSet::new();
        while self.family().into_iter().filter(|&it| seen.insert(it)).inspect(|&it| visit(it)).count() > 0 {}
    }

    /// Asks all descendants to stop, and kills those that have not within the grace.
    pub fn end_descendants(self, grace: Duration) {
        let (deadline, asked) = (Instant::now() + grace, self.family().into_iter().skip(1));
        asked.clone().for_each(|member| signal(member, Signal::End));
        asked.for_each(|member| member.await_end(deadline.saturating_duration_since(Instant::now())));
        // Frozen first, since a child whose parent is killed could no longer be found.
        let mut frozen = Vec::new();
        self.visit_family(|member| frozen.extend(Some(member).filter(|&it| it != self).inspect(|it| it.freeze(true))));
        frozen.iter().for_each(|&member| signal(member, Signal::Kill));
        frozen.iter().for_each(|member| member.await_end(grace));
    }

    pub fn freeze(self, frozen: bool) {
        signal(self, if frozen { Signal::Freeze } else { Signal::Thaw });
    }

    pub(super) fn is_running(self) -> bool {
        system::process(self.pid).is_some_and(|found| found.identity == self && !found.zombie)
    }

    /// Waits for a process that need not be our child.
    pub fn await_end(self, patience: Duration) {
        // The handle is taken before the check, so the number cannot be reused in between.
        let (handle, deadline) = (system::Handle::open(self.pid), Instant::now() + patience);
        while self.is_running()
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            match &handle {
                Some(handle) => handle.await_end(left),
                // Old kernels and some containers have no handles.
                None => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    /// Asks the process to stop, and waits. If that takes too long, it is killed.
    pub fn end(self, patience: Duration) {
        for step in [Signal::End, Signal::Kill] {
            signal(self, step);
            self.await_end(patience);
        }
    }
}

impl Recorded {
    pub fn own() -> Result<Self> {
        let own = Identity::own().ok_or_else(|| Error::failed("cannot read this process's identity"))?;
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

    pub fn alive(self) -> Option<Identity> {
        if let Presence::Alive(identity) = self.presence() { Some(identity) } else { None }
    }
}
