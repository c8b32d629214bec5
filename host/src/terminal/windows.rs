//! The user's own console, on Windows.

use std::io;
use std::os::windows::io::{AsRawHandle, RawHandle};
use std::time::Duration;

use windows_sys::Win32::System::Console::{
    CONSOLE_SCREEN_BUFFER_INFO, ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, ENABLE_PROCESSED_INPUT,
    ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode, GetConsoleScreenBufferInfo,
    SetConsoleMode,
};

use super::Size;

/// A resize comes only among the keys, which are read as text, so the size is looked at this often.
const RESIZE_POLL: Duration = Duration::from_millis(200);

pub fn own_size() -> Option<Size> {
    let mut screen = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: the call only fills in `screen`.
    let known = unsafe { GetConsoleScreenBufferInfo(io::stdout().as_raw_handle(), &mut screen) } != 0;
    let window = screen.srWindow;
    known.then(|| ((window.Right - window.Left + 1) as u16, (window.Bottom - window.Top + 1) as u16))
}

fn mode(stream: RawHandle) -> Option<u32> {
    let mut mode = 0;
    // SAFETY: the call only fills in `mode`.
    (unsafe { GetConsoleMode(stream, &mut mode) } != 0).then_some(mode)
}

fn set_mode(stream: RawHandle, mode: u32) -> io::Result<()> {
    // SAFETY: the call takes any value, and fails on one that is no console's handle.
    crate::windows::checked(unsafe { SetConsoleMode(stream, mode) })
}

/// Has the console obey escape sequences. Returns whether it does.
pub fn takes_sequences() -> bool {
    let enable =
        |stream| mode(stream).is_none_or(|mode| set_mode(stream, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING).is_ok());
    enable(io::stdout().as_raw_handle()) && enable(io::stderr().as_raw_handle())
}

/// Puts stdin's modes back as they were, when dropped. It does nothing if stdin is no console.
pub struct RawMode(Option<u32>);

impl RawMode {
    pub fn enter() -> io::Result<Self> {
        let (restorer, cooked) = (Self::restore_only(), ENABLE_ECHO_INPUT | ENABLE_LINE_INPUT | ENABLE_PROCESSED_INPUT);
        takes_sequences();
        if let Some(mode) = restorer.0 {
            set_mode(io::stdin().as_raw_handle(), mode & !cooked | ENABLE_VIRTUAL_TERMINAL_INPUT)?;
        }
        Ok(restorer)
    }

    /// For when something else changes the modes, and may not get to put them back.
    pub fn restore_only() -> Self {
        Self(mode(io::stdin().as_raw_handle()))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = self.0.map(|mode| set_mode(io::stdin().as_raw_handle(), mode));
    }
}

pub struct Resizes(Option<Size>);

impl Resizes {
    pub fn watch() -> io::Result<Self> {
        Ok(Self(own_size()))
    }

    /// The next new size. It is safe to cancel.
    pub async fn next(&mut self) -> Size {
        loop {
            match own_size().filter(|&size| Some(size) != self.0) {
                Some(size) => return *self.0.insert(size),
                None => tokio::time::sleep(RESIZE_POLL).await,
            }
        }
    }
}
