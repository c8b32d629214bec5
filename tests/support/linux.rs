//! Signalling and watching processes on Linux.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::event::{PollFd, PollFlags, poll};
pub use rustix::process::Signal;
use rustix::process::{Pid, PidfdFlags, kill_process, pidfd_open};

use super::{Home, PATIENCE, Run, Running};

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Home {
    /// Written by another process, since a file that this one has open for writing cannot be run by its forks.
    pub fn executable(&self, relative: &str, content: &str) -> PathBuf {
        let (draft, path) = (self.write(&format!("{relative}.draft"), content), self.path(relative));
        assert!(Command::new("cp").args([&draft, &path]).status().unwrap().success());
        fs::remove_file(draft).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// The `/proc` folders of the processes that run with this home.
    fn process_folders(&self) -> impl Iterator<Item = PathBuf> {
        let folders = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        folders.filter(|folder| self.is_home_of(folder))
    }

    fn is_home_of(&self, process: &Path) -> bool {
        let marker = format!("HOME={}\0", self.root.path().display());
        fs::read(process.join("environ")).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(&marker))
    }

    /// Their command lines.
    pub fn processes(&self) -> Vec<String> {
        let line = |folder: PathBuf| fs::read_to_string(folder.join("cmdline")).unwrap_or_default().replace('\0', " ");
        self.process_folders().map(line).collect()
    }

    /// A handle on each. It is checked again once it is held, since a number can be reused.
    pub fn watch_processes(&self) -> Vec<Watched> {
        let watch = |folder: PathBuf| Watched::open(folder.file_name()?.to_str()?).filter(|_| self.is_home_of(&folder));
        self.process_folders().filter_map(watch).collect()
    }
}

pub fn is_ready(source: impl std::os::fd::AsFd) -> bool {
    let patience = PATIENCE.try_into().unwrap();
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&source, PollFlags::IN)], Some(&patience))).unwrap() > 0
}

/// A handle on a process that a test's script started, which no later process can be mistaken for.
pub struct Watched(std::os::fd::OwnedFd);

impl Watched {
    pub fn new(pid: impl ToString) -> Self {
        Self::open(&pid.to_string()).expect("the process is not there")
    }

    pub fn open(pid: &str) -> Option<Self> {
        let pid = Pid::from_raw(pid.trim().parse().ok()?)?;
        pidfd_open(pid, PidfdFlags::empty()).ok().map(Self)
    }

    pub fn await_end(&self) {
        assert!(is_ready(&self.0), "the process is still running");
    }

    pub fn has_ended(&self) -> bool {
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&Default::default())).unwrap() > 0
    }

    pub fn kill(&self) {
        // It may have just ended.
        let _ = rustix::process::pidfd_send_signal(&self.0, Signal::KILL);
        self.await_end();
    }
}

/// The kinds of machine on which the sandbox works differently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    AsItIs,
    AsRoot,
    AsAnotherUser,
    /// As in Docker, so that only Landlock is left.
    WithoutUserNamespaces,
}

impl Machine {
    pub const WITH_NAMESPACES: [Self; 3] = [Self::AsItIs, Self::AsRoot, Self::AsAnotherUser];
    pub const ALL: [Self; 4] = [Self::AsItIs, Self::AsRoot, Self::AsAnotherUser, Self::WithoutUserNamespaces];
}

impl Home {
    /// `launcher`, on a machine of that kind.
    pub fn command_on(&self, machine: Machine, arguments: &[&str]) -> Command {
        // The limit is the new namespace's own.
        let forbid = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$0" "$@""#;
        let options: &[&str] = match machine {
            Machine::AsItIs => return self.command(arguments),
            Machine::AsRoot => &["--map-root-user"],
            Machine::AsAnotherUser => &["--map-user=1000", "--map-group=1000"],
            Machine::WithoutUserNamespaces => &["--map-root-user", "sh", "-c", forbid],
        };
        let mut command = self.program("unshare");
        command.args(options).arg(super::launcher()).args(arguments);
        command
    }

    pub fn turn_on(&self, machine: Machine, vendor: &str, prompt: &str, flags: &[&str]) -> serde_json::Value {
        let arguments = [&["cli", "--json", "--cli", vendor, "--prompt", prompt], flags].concat();
        self.command_on(machine, &arguments).finish().result()
    }
}
