//! A port for each worktree on this machine, so that their servers do not collide.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::Path;

use crate::config::folders;
use crate::error::{Context, Error, Result};
use crate::files;

/// Above the usual ports of development servers, and below those that systems give to outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;

/// A file named by the port names the worktree that has it.
pub fn reserve(worktree: &Path) -> Result<u16> {
    let folder = folders::state("ports")?;
    let failed = "cannot reserve a port";
    let _alone = files::lock(&folder.join("lock")).or_fail(failed)?;
    let first = fastrand::u16(PORTS);
    for port in (first..PORTS.end).chain(PORTS.start..first) {
        let record = folder.join(port.to_string());
        let is_taken = fs::read(&record).is_ok_and(|owner| files::path_from_bytes(&owner).exists());
        if !is_taken && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() {
            return files::write_atomically(&record, worktree.as_os_str().as_encoded_bytes())
                .map(|()| port)
                .or_fail(failed);
        }
    }
    Err(Error::failed(format!("{failed}: none from {} to {} is free", PORTS.start, PORTS.end - 1)))
}

pub fn release(port: u16, worktree: &Path) {
    let Ok(record) = folders::state_path("ports").map(|folder| folder.join(port.to_string())) else { return };
    if fs::read(&record).is_ok_and(|owner| files::path_from_bytes(&owner) == worktree) {
        let _ = fs::remove_file(record);
    }
}
