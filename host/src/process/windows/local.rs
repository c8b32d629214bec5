//! Named pipes between this user's own processes. A pipe's name is random, and kept in a private file.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeClient, NamedPipeServer, ServerOptions};
use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep;
use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;

use crate::{files, text};

/// For a listener to offer its next instance.
const BUSY_PAUSE: Duration = Duration::from_millis(10);
const BUSY_TRIES: usize = 500;

pub type Connection = NamedPipeServer;

pub async fn connect_without_blocking(path: &Path) -> io::Result<NamedPipeClient> {
    let name = fs::read_to_string(path)?;
    for _ in 0..BUSY_TRIES {
        match ClientOptions::new().open(&name) {
            Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY as i32) => sleep(BUSY_PAUSE).await,
            opened => return opened,
        }
    }
    Err(io::ErrorKind::TimedOut.into())
}

pub fn connect(path: &Path) -> io::Result<Client> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    Ok(Client { pipe: runtime.block_on(connect_without_blocking(path))?, runtime, patience: Duration::MAX })
}

/// A pipe has no timeout of its own.
pub struct Client {
    pipe: NamedPipeClient,
    runtime: Runtime,
    patience: Duration,
}

impl Client {
    pub fn set_read_timeout(&mut self, patience: Option<Duration>) -> io::Result<()> {
        self.patience = patience.unwrap_or(Duration::MAX);
        Ok(())
    }
}

impl Read for Client {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.runtime.block_on(async { tokio::time::timeout(self.patience, self.pipe.read(buffer)).await? })
    }
}

impl Write for Client {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.runtime.block_on(self.pipe.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Another user cannot write to such a pipe, so can ask nothing of it.
pub struct Listener {
    name: String,
    next: NamedPipeServer,
}

impl Listener {
    /// Replaces whatever is at the path. Must be called inside a runtime.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let name = format!(r"\\.\pipe\launcher-{}", text::random_id());
        let next = ServerOptions::new().first_pipe_instance(true).create(&name)?;
        files::write_atomically(path, name.as_bytes()).map(|()| Self { name, next })
    }

    /// The next connection. It is safe to cancel.
    pub async fn accept(&mut self) -> Connection {
        // A client that has already left is an error here, and the end of the stream later.
        let _ = self.next.connect().await;
        loop {
            match ServerOptions::new().create(&self.name) {
                Ok(next) => return std::mem::replace(&mut self.next, next),
                Err(_) => sleep(BUSY_PAUSE).await,
            }
        }
    }
}
