//! Our end of a pipe or a PTY.

use std::io;
use std::os::fd::OwnedFd;

use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, OFlags};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::system;

/// What a pipe holds by default.
const FIRST_READ_BYTES: usize = 64 << 10;
/// What a busy pipe is widened to. More no longer fits the processor's cache.
const BUSY_READ_BYTES: usize = 256 << 10;
/// No pipe or PTY gives less while it has more, so another read would only be told to wait.
const SURELY_ALL_BYTES: usize = 1000;
/// Up to this much, a copy costs less than a new buffer.
const COPIED_BYTES: usize = 8 << 10;

pub struct Endpoint {
    fd: AsyncFd<OwnedFd>,
    read_bytes: usize,
    buffer: Vec<u8>,
}

impl Endpoint {
    /// Must be called inside a runtime.
    pub(super) fn new(fd: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&fd, true)?;
        // SAFETY: the descriptor is owned, and never replaced.
        Ok(Self { fd: unsafe { AsyncFd::register(fd) }?, read_bytes: FIRST_READ_BYTES, buffer: Vec::new() })
    }

    /// The next bytes, or `None` at the end. It is safe to cancel.
    pub async fn read(&mut self) -> Option<Vec<u8>> {
        self.buffer.reserve_exact(self.read_bytes);
        let length = loop {
            let mut ready = self.fd.readable().await.ok()?;
            let Ok(read) = ready
                .try_io(|fd| Ok(rustix::io::retry_on_intr(|| rustix::io::read(fd, spare_capacity(&mut self.buffer)))?))
            else {
                continue;
            };
            // A PTY ends with an error where a pipe ends with no bytes.
            let length = read.ok().filter(|&length| length > 0)?;
            if length < SURELY_ALL_BYTES {
                ready.clear_ready();
            }
            break length;
        };
        let bytes = if length <= COPIED_BYTES {
            self.buffer.drain(..).as_slice().into()
        } else {
            std::mem::take(&mut self.buffer)
        };
        if bytes.len() == FIRST_READ_BYTES && self.read_bytes == FIRST_READ_BYTES {
            self.read_bytes = BUSY_READ_BYTES;
            system::widen_pipe(&self.fd, BUSY_READ_BYTES);
        }
        Some(bytes)
    }

    /// The path of a PTY's other end.
    pub fn terminal_name(&self) -> Option<String> {
        rustix::pty::ptsname(&self.fd, Vec::new()).ok()?.into_string().ok()
    }

    /// Whether a PTY is in the mode in which it gathers a line before the program sees any of it.
    pub fn edits_lines(&self) -> bool {
        rustix::termios::tcgetattr(&self.fd)
            .is_ok_and(|modes| modes.local_modes.contains(rustix::termios::LocalModes::ICANON))
    }

    /// How many bytes wait in a PTY for its program.
    pub fn unread_input(&self) -> usize {
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let other_end = self.terminal_name().and_then(|name| rustix::fs::open(name, flags, Mode::empty()).ok());
        other_end.and_then(|other_end| rustix::io::ioctl_fionread(other_end).ok()).unwrap_or(0) as usize
    }

    pub fn resize(&self, (ws_col, ws_row): (u16, u16)) {
        let _ = rustix::termios::tcsetwinsize(
            &self.fd,
            rustix::termios::Winsize { ws_col, ws_row, ws_xpixel: 0, ws_ypixel: 0 },
        );
    }

    /// Writes some of the bytes, and returns how many. It is safe to cancel.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.fd.async_io(Interest::WRITABLE, |fd| Ok(rustix::io::retry_on_intr(|| rustix::io::write(fd, bytes))?)).await
    }
}
