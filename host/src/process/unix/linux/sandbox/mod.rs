//! Has the kernel hold a program to its [`Sandbox`].

mod commands;
mod landlock;
mod mounts;
mod namespaces;
mod network;
mod relay;
mod sockets;
mod view;

use std::path::Path;
use std::sync::OnceLock;
use std::{env, fs, io, mem};

pub use commands::run_contained;
use rustix::thread::UnshareFlags;

use crate::files;
use crate::process::{Command, LaunchError, Mechanism, Pid, Sandbox};

/// The best that this machine gives.
pub fn sandbox_mechanism() -> Option<Mechanism> {
    static BEST: OnceLock<Option<Mechanism>> = OnceLock::new();
    let mut trial = None;
    let best = *BEST.get_or_init(|| {
        trial = namespaces::try_out();
        match trial {
            Some(_) => Some(Mechanism::Namespaces),
            None => landlock::is_available().then_some(Mechanism::Landlock),
        }
    });
    // Its end takes a while, which another thread that wants the answer need not wait for.
    trial.into_iter().for_each(super::reap);
    best
}

/// A command on its way into its sandbox.
pub struct Confinement<'a> {
    pub sandbox: &'a Sandbox,
    pub command: &'a Command,
    pub program: &'a Path,
}

impl Confinement<'_> {
    /// Runs `become_program` in a new, confined process. The inner error is that function's.
    ///
    /// # Safety
    /// No other thread may exist.
    pub unsafe fn spawn(
        &self,
        become_program: &mut dyn FnMut() -> io::Result<()>,
    ) -> Result<io::Result<Pid>, LaunchError> {
        let mut listeners = None;
        let mut task = || {
            listeners = Some(self.enter()?);
            // Descriptors were shared so far, for the listeners to be ours.
            namespaces::unshare(UnshareFlags::FILES)?;
            become_program()
        };
        // SAFETY: the caller promises that there is one thread.
        match (unsafe { super::run_in_child(libc::CLONE_FILES, &mut task) }, listeners) {
            (Err(error), None) => Err(LaunchError::of_sandbox(&error)),
            (started, listeners) => {
                listeners.flatten().into_iter().for_each(|listeners| relay::serve(listeners, self.sandbox));
                Ok(started)
            }
        }
    }

    /// Confines this process. Returns where its commands' network ends, if they have one of their own.
    fn enter(&self) -> io::Result<Option<network::Listeners>> {
        let sandbox = self.sandbox;
        if !sandbox.in_memory {
            files::create_private_folder(&sandbox.folder)?;
            fs::create_dir(sandbox.temporary_folder())?;
        }
        if sandbox.mechanism == Mechanism::Landlock {
            return landlock::limit_files(sandbox).map(|()| None);
        }
        namespaces::enter_user_namespace()?;
        namespaces::unshare(UnshareFlags::NEWNS)?;
        // The supervisor keeps it to its own end, so that the program's exit does not wait for the mounts to go.
        mem::forget(fs::File::open("/proc/self/ns/mnt")?);
        view::build(self)?;
        let listeners = sandbox.commands.as_ref().map(|commands| commands::prepare(sandbox, commands)).transpose()?;
        // The folder that we were in is that of the mounts below.
        env::set_current_dir(&self.command.cwd)?;
        namespaces::give_up_mounting()?;
        landlock::limit_reach(sandbox)?;
        Ok(listeners)
    }
}
