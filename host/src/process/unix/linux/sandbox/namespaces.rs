//! User namespaces, which let any user make mounts and a network of their own.

use std::ffi::{CStr, c_int, c_void};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::ptr;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::process::{Signal, getegid, geteuid, kill_process};
use rustix::thread::{self, CapabilitySet, LinkNameSpaceType, UnshareFlags};

use super::super::{reap, run_in_child};
use super::mounts;
use crate::process::Pid;
use crate::process::platform::raw;

pub fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: every caller is a process with one thread.
    Ok(unsafe { thread::unshare_unsafe(flags) }?)
}

/// Docker and Ubuntu each refuse a different step. Returns the process that has passed them all, which is to be reaped.
pub fn try_out() -> Option<Pid> {
    let own_ids = OwnIds::read();
    let mut trial = || own_ids.map().and_then(|()| mounts::set_attributes(CWD, c"/", libc::MOUNT_ATTR_RDONLY));
    // SAFETY: the trial only makes system calls.
    unsafe { run_in_child(libc::CLONE_NEWUSER | libc::CLONE_NEWNS, &mut trial) }.ok()
}

/// Enters a new user namespace as the same user.
pub fn enter_user_namespace() -> io::Result<()> {
    // Root must still be able to own files as others, as `tar` has it do.
    if geteuid().is_root() && enter_with_all_ids().is_ok() {
        return Ok(());
    }
    let own_ids = OwnIds::read();
    unshare(UnshareFlags::NEWUSER)?;
    own_ids.map()
}

/// The lines that map our own user and group to themselves.
struct OwnIds {
    user: String,
    group: String,
}

impl OwnIds {
    fn read() -> Self {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        Self { user: format!("{user} {user} 1"), group: format!("{group} {group} 1") }
    }

    /// It allocates nothing.
    fn map(&self) -> io::Result<()> {
        let write = |path: &CStr, text: &str| {
            rustix::io::write(rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text.as_bytes())
        };
        write(c"/proc/self/setgroups", "deny")?;
        write(c"/proc/self/uid_map", &self.user)?;
        write(c"/proc/self/gid_map", &self.group)?;
        Ok(())
    }
}

/// Only a process outside a namespace can map more than its own id, so a child holds the namespace meanwhile.
fn enter_with_all_ids() -> io::Result<()> {
    extern "C" fn hold(_: *mut c_void) -> c_int {
        let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
        loop {
            rustix::event::pause();
        }
    }
    let mut stack = Vec::<u128>::with_capacity(2048);
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_FILES | libc::CLONE_NEWUSER | libc::SIGCHLD;
    // SAFETY: the child touches no memory but its stack, and has ended before that is freed.
    let holder = unsafe { libc::clone(hold, top.cast(), flags, ptr::null_mut()) };
    let holder = Pid::try_from(i64::from(holder)).map_err(|_| io::Error::last_os_error())?;
    let map_all = |file: &str| {
        let ours = fs::read_to_string(format!("/proc/self/{file}"))?;
        let range = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [first, _, count] => format!("{first} {first} {count}\n"),
            _ => String::new(),
        };
        fs::write(format!("/proc/{holder}/{file}"), ours.lines().map(range).collect::<String>())
    };
    let mapped = map_all("uid_map").and_then(|()| map_all("gid_map"));
    let namespace = mapped.and_then(|()| File::open(format!("/proc/{holder}/ns/user")));
    kill_process(raw(holder), Signal::KILL)?;
    reap(holder);
    Ok(thread::move_into_link_name_space(namespace?.as_fd(), Some(LinkNameSpaceType::User))?)
}

/// Makes the mounts final. Root would otherwise keep the right to change them, and any user could gain it by `sudo`.
pub fn give_up_mounting() -> io::Result<()> {
    thread::remove_capability_from_bounding_set(CapabilitySet::SYS_ADMIN)?;
    Ok(thread::set_no_new_privs(true)?)
}
