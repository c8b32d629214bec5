//! Sockets between this user's own processes.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::geteuid;

use super::system;
use crate::files;

pub type Client = std::os::unix::net::UnixStream;
pub type Connection = tokio::net::UnixStream;

/// A socket's path may have about a hundred bytes, which a deep state folder alone can take.
fn by_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.as_os_str().len() >= 100 => {
            let folder = File::open(folder)?;
            act(&system::path_of(&folder)?.join(name))
        }
        _ => act(path),
    }
}

pub fn connect(path: &Path) -> io::Result<Client> {
    by_short_path(path, |path| Client::connect(path))
}

pub async fn connect_without_blocking(path: &Path) -> io::Result<Connection> {
    let client = connect(path)?;
    client.set_nonblocking(true)?;
    Connection::from_std(client)
}

pub struct Listener(tokio::net::UnixListener);

impl Listener {
    /// Replaces whatever is at the path. Must be called inside a runtime.
    pub fn bind(path: &Path) -> io::Result<Self> {
        files::if_found(fs::remove_file(path))?;
        let listener = by_short_path(path, |path| tokio::net::UnixListener::bind(path))?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        Ok(Self(listener))
    }

    /// The next connection from this same user.
    pub async fn accept(&mut self) -> Connection {
        loop {
            match self.0.accept().await {
                Ok((connection, _)) if connection.peer_cred().is_ok_and(|peer| peer.uid() == geteuid().as_raw()) => {
                    return connection;
                }
                Ok(_) => {}
                // Out of descriptors, for now.
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
            }
        }
    }
}
