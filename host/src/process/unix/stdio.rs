//! A program's three streams: pipes, or PTYs.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use portable_pty::PtySize;
use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, OptionalActions, OutputModes};

use super::Endpoint;

/// Wide, so that a program which wraps its output seldom does.
const HEADLESS_SIZE: (u16, u16) = (200, 50);

/// The program's ends of its streams.
pub struct Stdio {
    pub(super) streams: [OwnedFd; 3],
    pub(super) terminal: bool,
}

impl Stdio {
    /// One terminal for all three streams, with our ends for writing and reading. Must be called inside a runtime.
    pub fn terminal(size: (u16, u16)) -> io::Result<(Self, [Endpoint; 2])> {
        let (ours, theirs) = open_pty(size)?;
        let streams = [theirs.try_clone()?, theirs.try_clone()?, theirs];
        Ok((Self { streams, terminal: true }, [Endpoint::new(ours.try_clone()?)?, Endpoint::new(ours)?]))
    }

    /// Streams for a headless turn, with our ends as stdin, stdout and stderr. Must be called inside a runtime.
    ///
    /// With `terminal`, stdout and stderr each get a PTY, so that they stay apart. Stdin is a pipe either way.
    pub fn headless(terminal: bool) -> io::Result<(Self, [Endpoint; 3])> {
        let output = || -> io::Result<(OwnedFd, OwnedFd)> {
            if !terminal {
                return io::pipe().map(|(reader, writer)| (reader.into(), writer.into()));
            }
            let (ours, theirs) = open_pty(HEADLESS_SIZE)?;
            // No line end becomes CRLF, so the answer is the same as on a pipe.
            let mut modes = termios::tcgetattr(&theirs)?;
            modes.output_modes.remove(OutputModes::OPOST);
            termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
            Ok((ours, theirs))
        };
        let (input, stdout, stderr) = (io::pipe()?, output()?, output()?);
        let ours = [Endpoint::new(input.1.into())?, Endpoint::new(stdout.0)?, Endpoint::new(stderr.0)?];
        Ok((Self { streams: [input.0.into(), stdout.1, stderr.1], terminal }, ours))
    }
}

/// Our end and the program's. The library's own reader and writer block, and type an EOT when dropped.
fn open_pty((cols, rows): (u16, u16)) -> io::Result<(OwnedFd, OwnedFd)> {
    let pair = portable_pty::native_pty_system()
        .openpty(PtySize { rows, cols, ..PtySize::default() })
        .map_err(io::Error::other)?;
    let (master, name) = pair.master.as_raw_fd().zip(pair.master.tty_name()).ok_or(io::ErrorKind::Unsupported)?;
    // SAFETY: `pair` keeps the descriptor open until after it is cloned.
    let ours = unsafe { BorrowedFd::borrow_raw(master) }.try_clone_to_owned()?;
    Ok((ours, rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?))
}
