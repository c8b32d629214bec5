//! Confines a process with private, read-only mounts, for an agent whose own sandbox cannot start under Landlock.

use std::ffi::CString;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io, ptr};

use libc::{AT_FDCWD, AT_RECURSIVE, c_long};
use rustix::process::{getegid, geteuid};

use crate::files;

fn checked(result: impl Into<c_long>) -> io::Result<c_long> {
    Some(result.into()).filter(|&result| result >= 0).ok_or_else(io::Error::last_os_error)
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

/// Returns whether the system allows it.
fn enter_namespaces() -> io::Result<bool> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // SAFETY: it shares no memory, and fails if there is another thread.
    if unsafe { libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS) } != 0 {
        return Ok(false);
    }
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1")).map(|()| true)
}

/// A copy of the mounts at a path, which later changes leave alone.
fn copy_of(path: &Path) -> io::Result<OwnedFd> {
    let (path, flags) = (c_path(path)?, libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | AT_RECURSIVE as u32);
    // SAFETY: the path outlives the call, and the descriptor that it returns is new.
    unsafe {
        checked(libc::syscall(libc::SYS_open_tree, AT_FDCWD, path.as_ptr(), flags))
            .map(|copy| OwnedFd::from_raw_fd(copy as i32))
    }
}

fn put_back(copy: &OwnedFd, path: &Path) -> io::Result<()> {
    let (path, flags) = (c_path(path)?, libc::MOVE_MOUNT_F_EMPTY_PATH);
    // SAFETY: both strings outlive the call.
    checked(unsafe {
        libc::syscall(libc::SYS_move_mount, copy.as_raw_fd(), c"".as_ptr(), AT_FDCWD, path.as_ptr(), flags)
    })
    .map(drop)
}

fn make_read_only(path: &Path) -> io::Result<()> {
    let path = c_path(path)?;
    let change = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: libc::MS_PRIVATE,
        userns_fd: 0,
    };
    // SAFETY: the path and the attributes outlive the call, which is given their true size.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, AT_FDCWD, path.as_ptr(), AT_RECURSIVE, &change, size_of_val(&change))
    })
    .map(drop)
}

fn cover(folder: &Path) -> io::Result<()> {
    let folder = c_path(folder)?;
    // SAFETY: the strings outlive the call.
    checked(unsafe { libc::mount(c"tmpfs".as_ptr(), folder.as_ptr(), c"tmpfs".as_ptr(), 0, ptr::null()) }).map(drop)
}

/// Gives the same rights as `confine`. Returns false, with nothing changed, where there are no user namespaces.
pub fn confine_by_mounts(own: &Path, writable: &[PathBuf], hidden: &[PathBuf]) -> io::Result<bool> {
    if !enter_namespaces()? {
        return Ok(false);
    }
    // Namespaces are set up through /proc, by us below and by the agent's sandbox.
    let paths =
        writable.iter().map(|path| files::resolve(path)).chain([Ok("/proc".into())]).collect::<io::Result<Vec<_>>>()?;
    let copies = paths
        .iter()
        .filter(|path| path.exists())
        .map(|path| Ok((copy_of(path)?, path)))
        .collect::<io::Result<Vec<_>>>()?;
    let own_copy = copy_of(own)?;
    make_read_only("/".as_ref())?;
    copies.iter().try_for_each(|(copy, path)| put_back(copy, path))?;
    hidden.iter().try_for_each(|folder| cover(folder))?;
    fs::create_dir_all(own)?;
    hidden.iter().try_for_each(|folder| make_read_only(folder))?;
    put_back(&own_copy, own)?;
    env::set_current_dir(own)?;
    // Mounts that a less privileged namespace inherits cannot be undone from inside it.
    enter_namespaces()?.then_some(true).ok_or_else(io::Error::last_os_error)
}
