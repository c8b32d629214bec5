//! Systems on which a process cannot confine itself.

use std::io;
use std::path::{Path, PathBuf};

pub fn confinement_obstacle() -> Option<String> {
    Some("only Linux has Landlock".into())
}

/// Only a run that was made on Linux asks for it.
pub fn confine(_own: &Path, _writable: &[PathBuf], _hidden: &[PathBuf]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn confine_by_mounts(_own: &Path, _writable: &[PathBuf], _hidden: &[PathBuf]) -> io::Result<bool> {
    Ok(false)
}
