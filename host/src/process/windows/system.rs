//! The table of processes, and handles on them.

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::time::Duration;

use windows_sys::Win32::Foundation::{FILETIME, HANDLE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentThread, GetExitCodeProcess, GetProcessTimes, GetThreadTimes, INFINITE, OpenProcess,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SUSPEND_RESUME, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE,
    TerminateProcess, WaitForSingleObject,
};

use super::{interrupts, owned};
use crate::process::table::{Process, Signal};
use crate::process::{Identity, Pid, Status};

/// The exit code of a process that we end, as a shell reports SIGKILL.
pub const KILLED: u32 = 137;

#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtSuspendProcess(process: HANDLE) -> i32;
    fn NtResumeProcess(process: HANDLE) -> i32;
}

/// While it is open, no other process gets the number.
pub struct Handle(OwnedHandle, Pid);

impl Handle {
    pub fn open(pid: Pid) -> Option<Self> {
        let rights =
            PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE | PROCESS_TERMINATE | PROCESS_SUSPEND_RESUME;
        // SAFETY: the handle is new.
        unsafe { owned(OpenProcess(rights, 0, pid.get() as u32)) }.ok().map(|handle| Self(handle, pid))
    }

    pub fn identity(&self) -> Option<Identity> {
        let mut times = [FILETIME::default(); 4];
        let [created, exited, kernel, user] = &mut times;
        // SAFETY: the handle is open, and the call only fills in the times.
        let known = unsafe { GetProcessTimes(self.0.as_raw_handle(), created, exited, kernel, user) } != 0;
        // The start is a time of day, so no other boot has it.
        let started = ticks(created);
        known.then_some(Identity { pid: self.1, started, boot: 0 })
    }

    /// How the process ended, if it does in time.
    pub fn status_within(&self, patience: Duration) -> Option<Status> {
        let (handle, mut code) = (self.0.as_raw_handle(), 0);
        // SAFETY: the handle is open, and the call only fills in the code.
        let ended = unsafe {
            WaitForSingleObject(handle, patience.as_millis().try_into().unwrap_or(INFINITE)) == WAIT_OBJECT_0
                && GetExitCodeProcess(handle, &mut code) != 0
        };
        ended.then_some(Status::Code(code as i32))
    }

    pub fn await_end(&self, patience: Duration) {
        self.status_within(patience);
    }

    pub fn signal(&self, signal: Signal) {
        let handle = self.0.as_raw_handle();
        // SAFETY: the handle is open, and has the rights.
        unsafe {
            // Freezes add up, so each begins by undoing the last.
            NtResumeProcess(handle);
            match signal {
                Signal::Thaw | Signal::Interrupt => {}
                Signal::Freeze => drop(NtSuspendProcess(handle)),
                // Only a process of ours can be asked.
                Signal::End if interrupts::ask_to_stop(self.1) => {}
                Signal::End | Signal::Kill => drop(TerminateProcess(handle, KILLED)),
            }
        }
    }
}

/// In tenths of a microsecond.
fn ticks(time: &FILETIME) -> u64 {
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

/// The processor time that this thread has used.
pub fn thread_time() -> Duration {
    let mut times = [FILETIME::default(); 4];
    let [created, exited, kernel, user] = &mut times;
    // SAFETY: the call only fills in the times.
    unsafe { GetThreadTimes(GetCurrentThread(), created, exited, kernel, user) };
    Duration::from_nanos((ticks(kernel) + ticks(user)) * 100)
}

/// Signals a process only if it is still the one meant.
pub fn signal(identity: Identity, signal: Signal) {
    let meant = Handle::open(identity.pid).filter(|handle| handle.identity() == Some(identity));
    meant.iter().for_each(|handle| handle.signal(signal));
}

/// Only `all` knows its parent and name.
pub fn process(pid: Pid) -> Option<Process> {
    let handle = Handle::open(pid)?;
    let zombie = handle.status_within(Duration::ZERO).is_some();
    Some(Process { identity: handle.identity()?, parent: 0, name: String::new(), zombie })
}

pub fn all() -> impl Iterator<Item = Process> {
    // SAFETY: the handle is new.
    let snapshot = unsafe { owned(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0)) }.ok();
    let mut read: unsafe extern "system" fn(HANDLE, *mut PROCESSENTRY32W) -> i32 = Process32FirstW;
    let entries = std::iter::from_fn(move || {
        let mut entry = PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..Default::default() };
        // SAFETY: the snapshot is open, and the entry states its size.
        let found =
            unsafe { std::mem::replace(&mut read, Process32NextW)(snapshot.as_ref()?.as_raw_handle(), &mut entry) };
        (found != 0).then_some(entry)
    });
    entries.filter_map(|entry| {
        let name = String::from_utf16_lossy(entry.szExeFile.split(|&unit| unit == 0).next()?);
        let found = process(Pid::try_from(i64::from(entry.th32ProcessID)).ok()?)?;
        Some(Process { parent: entry.th32ParentProcessID as i32, name, ..found })
    })
}

/// It is not read: a job ends with its owner, so nothing is left to find by a mark.
pub fn environment(_pid: Pid) -> Vec<u8> {
    Vec::new()
}

/// The system does not tell.
pub fn cwd(_pid: Pid) -> Option<PathBuf> {
    None
}
