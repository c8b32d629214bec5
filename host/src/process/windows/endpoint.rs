//! A program's streams: pipes, or a pseudo-console. Both block, so each of our ends has a thread.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::thread;

use portable_pty::{MasterPty, PtySize, SlavePty};
use tokio::sync::mpsc;
use windows_sys::Win32::System::LibraryLoader::SetDllDirectoryW;

use super::{checked, wide};

const PIECE_BYTES: usize = 64 << 10;

/// The program's ends of its streams.
pub enum Stdio {
    Pipes(PipeReader, PipeWriter, PipeWriter),
    Console(Box<dyn SlavePty + Send>),
}

impl Stdio {
    /// One console for all three streams, with our ends for writing and reading.
    pub fn terminal((cols, rows): (u16, u16)) -> io::Result<(Self, [Endpoint; 2])> {
        // The library loads any conpty.dll that it finds, and the current folder must not choose what runs.
        // SAFETY: the string outlives the call.
        checked(unsafe { SetDllDirectoryW(wide("").as_ptr()) })?;
        let opened = portable_pty::native_pty_system()
            .openpty(PtySize { rows, cols, ..PtySize::default() })
            .and_then(|pair| Ok((pair.master.take_writer()?, pair.master.try_clone_reader()?, pair)));
        let (writer, reader, pair) = opened.map_err(io::Error::other)?;
        let output = Endpoint { console: Some(pair.master), ..Endpoint::reading(reader) };
        Ok((Self::Console(pair.slave), [Endpoint::writing(writer), output]))
    }

    /// Streams for a headless turn, with our ends as stdin, stdout and stderr.
    pub fn headless(terminal: bool) -> io::Result<(Self, [Endpoint; 3])> {
        if terminal {
            return Err(io::Error::other("a pseudo-console would wrap a turn's output; use --executor pipe"));
        }
        let (input, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let ours = [Endpoint::writing(input.1), Endpoint::reading(stdout.0), Endpoint::reading(stderr.0)];
        Ok((Self::Pipes(input.0, stdout.1, stderr.1), ours))
    }
}

#[derive(Default)]
pub struct Endpoint {
    incoming: Option<mpsc::Receiver<Vec<u8>>>,
    outgoing: Option<mpsc::Sender<Vec<u8>>>,
    console: Option<Box<dyn MasterPty + Send>>,
}

impl Endpoint {
    fn reading(mut source: impl Read + Send + 'static) -> Self {
        let (sender, incoming) = mpsc::channel(1);
        thread::spawn(move || {
            let mut buffer = vec![0; PIECE_BYTES];
            // It reads on when nobody listens, since a console cannot close until it has been drained.
            while let Ok(length @ 1..) = source.read(&mut buffer) {
                let _ = sender.blocking_send(buffer[..length].to_vec());
            }
        });
        Self { incoming: Some(incoming), ..Self::default() }
    }

    fn writing(mut sink: impl Write + Send + 'static) -> Self {
        let (outgoing, mut receiver) = mpsc::channel::<Vec<u8>>(1);
        thread::spawn(move || while receiver.blocking_recv().is_some_and(|bytes| sink.write_all(&bytes).is_ok()) {});
        Self { outgoing: Some(outgoing), ..Self::default() }
    }

    /// The next bytes, or `None` at the end. It is safe to cancel.
    pub async fn read(&mut self) -> Option<Vec<u8>> {
        self.incoming.as_mut()?.recv().await
    }

    /// Writes some of the bytes, and returns how many. It is safe to cancel.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let (outgoing, length) =
            (self.outgoing.as_ref().ok_or(io::ErrorKind::Unsupported)?, bytes.len().min(PIECE_BYTES));
        outgoing.reserve().await.map_err(|_| io::ErrorKind::BrokenPipe)?.send(bytes[..length].to_vec());
        Ok(length)
    }

    pub fn terminal_name(&self) -> Option<String> {
        self.console.as_ref().map(|_| super::TERMINAL.into())
    }

    /// A console does not tell.
    pub fn edits_lines(&self) -> bool {
        false
    }

    /// A console does not tell.
    pub fn unread_input(&self) -> usize {
        0
    }

    pub fn resize(&self, (cols, rows): (u16, u16)) {
        let _ = self.console.as_ref().map(|console| console.resize(PtySize { rows, cols, ..PtySize::default() }));
    }
}
