//! Watching processes on Windows.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::time::Duration;

use windows_sys::Win32::Foundation::WAIT_OBJECT_0;
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE, TerminateProcess, WaitForSingleObject,
};

use super::PATIENCE;

/// A pipe cannot be polled, so the read that follows does the waiting.
pub fn is_ready<T>(_source: T) -> bool {
    true
}

/// A handle on a process that a test's program started, which no later process can be mistaken for.
pub struct Watched(OwnedHandle);

impl Watched {
    pub fn new(pid: impl ToString) -> Self {
        let pid = pid.to_string().trim().parse().unwrap();
        // SAFETY: the call has no requirements.
        let handle = unsafe { OpenProcess(PROCESS_SYNCHRONIZE | PROCESS_TERMINATE, 0, pid) };
        assert!(!handle.is_null(), "the process is not there");
        // SAFETY: the handle is new.
        Self(unsafe { OwnedHandle::from_raw_handle(handle) })
    }

    fn ends_within(&self, patience: Duration) -> bool {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.0.as_raw_handle(), patience.as_millis() as u32) == WAIT_OBJECT_0 }
    }

    pub fn await_end(&self) {
        assert!(self.ends_within(PATIENCE), "the process is still running");
    }

    pub fn has_ended(&self) -> bool {
        self.ends_within(Duration::ZERO)
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(self.0.as_raw_handle(), 1) };
        self.await_end();
    }
}
