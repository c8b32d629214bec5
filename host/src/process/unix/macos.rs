//! What macOS has in place of subreapers, `/proc` and process handles.

use std::ffi::{CStr, c_char, c_int};
use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{io, ptr};

use rustix::process::Signal;

use crate::process::table::Process;
use crate::process::{Identity, Pid};

pub const ADOPTS_ORPHANS: bool = false;
/// The unit of `ru_maxrss` is the byte.
pub const PEAK_MEMORY_PER_KB: u64 = 1024;

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn own_path() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn become_supervisor() -> io::Result<()> {
    Ok(())
}

/// Runs `become_program` in a new process, and fails with its error.
///
/// # Safety
/// No other thread may exist.
pub unsafe fn spawn(become_program: &mut dyn FnMut() -> io::Result<()>) -> io::Result<Pid> {
    // SAFETY: it is called only in the child's copy of our memory, before `spawn` returns there.
    let become_program: &'static mut (dyn FnMut() -> io::Result<()> + Send + Sync) =
        unsafe { std::mem::transmute(become_program) };
    // The library brings the error back. Its own exec is never reached.
    // SAFETY: with one thread, a fork may do anything.
    let child = unsafe { std::process::Command::new("/").pre_exec(become_program).spawn() }?;
    Pid::try_from(i64::from(child.id())).map_err(io::Error::other)
}

pub fn die_with_parent() -> io::Result<()> {
    Ok(())
}

pub fn widen_pipe(_pipe: impl AsFd, _bytes: usize) {}

/// # Safety
/// `T` must be the plain C structure that `flavor` fills in.
unsafe fn information<T>(pid: Pid, flavor: c_int) -> Option<T> {
    let (mut found, size) = (MaybeUninit::<T>::uninit(), size_of::<T>() as c_int);
    // SAFETY: the call is given the true size, and says when it has written all of it.
    unsafe {
        (libc::proc_pidinfo(pid.get(), flavor, 0, found.as_mut_ptr().cast(), size) == size).then(|| found.assume_init())
    }
}

fn text(characters: &[c_char]) -> Option<String> {
    let bytes: Vec<u8> = characters.iter().map(|&character| character as u8).collect();
    Some(CStr::from_bytes_until_nul(&bytes).ok()?.to_string_lossy().into_owned())
}

pub fn process(pid: Pid) -> Option<Process> {
    // SAFETY: that is the flavor's structure.
    let found: libc::proc_bsdinfo = unsafe { information(pid, libc::PROC_PIDTBSDINFO) }?;
    Some(Process {
        // The start is a time of day, so no other boot has it.
        identity: Identity { pid, started: found.pbi_start_tvsec * 1_000_000 + found.pbi_start_tvusec, boot: 0 },
        parent: found.pbi_ppid as i32,
        name: text(&found.pbi_comm).unwrap_or_default(),
        zombie: found.pbi_status == libc::SZOMB,
    })
}

pub fn all() -> impl Iterator<Item = Process> {
    // No pid is above 99999.
    let mut pids = vec![0; 100_000];
    // SAFETY: the call is given the buffer's size in bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val::<[c_int]>(&pids) as c_int) };
    pids.truncate(count.max(0) as usize);
    pids.into_iter().filter_map(|pid| process(Pid::try_from(i64::from(pid)).ok()?))
}

/// There are none, so callers go by the number.
pub enum Handle {}

impl Handle {
    pub fn open(_pid: Pid) -> Option<Self> {
        None
    }

    pub fn signal(&self, _signal: Signal) -> rustix::io::Result<()> {
        match *self {}
    }

    pub fn await_end(&self, _patience: Duration) {
        match *self {}
    }
}

/// The variables that a process started with, after its arguments, each followed by a zero.
pub fn environment(pid: Pid) -> Vec<u8> {
    let (mut name, mut bytes) = ([libc::CTL_KERN, libc::KERN_PROCARGS2, pid.get()], vec![0; 1 << 20]);
    let mut length = bytes.len();
    // SAFETY: the call is given the true lengths of the name and the buffer.
    let read =
        unsafe { libc::sysctl(name.as_mut_ptr(), 3, bytes.as_mut_ptr().cast(), &mut length, ptr::null_mut(), 0) };
    bytes.truncate(if read == 0 { length } else { 0 });
    bytes
}

pub fn cwd(pid: Pid) -> Option<PathBuf> {
    // SAFETY: that is the flavor's structure.
    let found: libc::proc_vnodepathinfo = unsafe { information(pid, libc::PROC_PIDVNODEPATHINFO) }?;
    text(found.pvi_cdir.vip_path.as_flattened()).map(PathBuf::from)
}

pub fn path_of(_folder: &File) -> io::Result<PathBuf> {
    Err(io::Error::other("the path is too long for a socket"))
}

/// Closes what a careless parent left open.
pub fn settle_in() {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<c_int> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor yet.
        unsafe { libc::close(descriptor) };
    }
}
