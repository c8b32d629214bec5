//! The console's requests to stop, and those of our other processes, which come by a named event.

use std::os::windows::io::AsRawHandle;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{io, ptr, thread};

use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};
use tokio::sync::watch;
use windows_sys::Win32::Foundation::WAIT_OBJECT_0;
use windows_sys::Win32::System::Threading::{
    CreateEventW, EVENT_MODIFY_STATE, INFINITE, OpenEventW, SetEvent, WaitForSingleObject,
};

use super::{owned, wide};
use crate::process::Pid;

static ASKED: LazyLock<watch::Sender<()>> = LazyLock::new(|| {
    // SAFETY: the name outlives the call, and the handle is new.
    if let Ok(event) = unsafe { owned(CreateEventW(ptr::null(), 0, 0, event_name(std::process::id()).as_ptr())) } {
        thread::spawn(move || {
            // SAFETY: the handle is open.
            while unsafe { WaitForSingleObject(event.as_raw_handle(), INFINITE) } == WAIT_OBJECT_0 {
                ASKED.send_replace(());
            }
        });
    }
    watch::Sender::new(())
});

fn event_name(pid: u32) -> Vec<u16> {
    wide(format!(r"Local\launcher-stop-{pid}"))
}

/// Returns whether the process listens.
pub fn ask_to_stop(pid: Pid) -> bool {
    // SAFETY: the name outlives the call, and the handle is new and stays open.
    unsafe {
        owned(OpenEventW(EVENT_MODIFY_STATE, 0, event_name(pid.get() as u32).as_ptr()))
            .is_ok_and(|event| SetEvent(event.as_raw_handle()) != 0)
    }
}

static RECEIVED: Mutex<Option<&str>> = Mutex::new(None);

/// The system itself ends a process in which nobody listens.
pub fn stop_on_signals() {}

pub fn owe_json(_owed: bool) {}

/// The name of the request that a waiter has heard, if one has.
pub fn stop_requested() -> Option<&'static str> {
    *RECEIVED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn carry_on() {
    *RECEIVED.lock().unwrap_or_else(PoisonError::into_inner) = None;
}

/// Only a waiter puts a request off here.
pub struct Deferral(());

impl Deferral {
    pub fn begin() -> Self {
        Self(())
    }
}

pub struct Interrupts(CtrlC, CtrlBreak, CtrlClose, watch::Receiver<()>);

impl Interrupts {
    pub const CTRL_C: &str = "Ctrl-C";

    /// Starts catching them. Must be called inside a runtime.
    pub fn catch() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_break()?, ctrl_close()?, ASKED.subscribe()))
    }

    /// The name of the next one. It is safe to cancel.
    pub async fn next(&mut self) -> &'static str {
        let name = tokio::select! {
            _ = self.0.recv() => Self::CTRL_C,
            _ = self.1.recv() => "Ctrl-Break",
            _ = self.2.recv() => "the console's closing",
            _ = self.3.changed() => "another command",
        };
        *RECEIVED.lock().unwrap_or_else(PoisonError::into_inner) = Some(name);
        name
    }
}
