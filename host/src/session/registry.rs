//! The sessions on disk. A keeper holds a lock on its record for as long as it lives.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::folders;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::process::{Identity, Pid};

pub const FORMAT: u32 = 1;
/// Keepers and clients speak only within one build.
pub const BUILD: &str = env!("LAUNCHER_BUILD");
const MAX_RECORD_BYTES: u64 = 8 << 20;

/// What a session is. Every build can read this much, and so can close it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub build: String,
    pub task: String,
    pub tab_id: String,
    pub workspace: String,
    pub vendor: String,
    pub cwd: PathBuf,
    pub permission: String,
    pub permission_resolved: Vec<String>,
    /// What holds it, if it was launched with `--sandbox`.
    pub sandbox: Option<crate::sandbox::Held>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub account: Option<String>,
    pub role: Option<String>,
    pub started: Timestamp,
    pub keeper: Option<Identity>,
    pub pid: Option<Pid>,
    pub pane: Option<String>,
    pub ended: Option<Ending>,
}

/// How an agent that nobody closed came to its end.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ending {
    pub at: Timestamp,
    pub reason: String,
    /// Its last screen, without secrets.
    pub screen: String,
}

/// A task's files. Their name is a digest, so that no task's name becomes a path.
pub struct Place(PathBuf);

impl Place {
    pub fn of(task: &str) -> Result<Self> {
        Ok(Self(folders::state_path("sessions")?.join(&files::sha256(task.as_bytes())[..32])))
    }

    pub fn socket(&self) -> PathBuf {
        self.0.with_extension("sock")
    }

    fn record(&self) -> PathBuf {
        self.0.with_extension("json")
    }

    /// The record, and whether its keeper lives.
    pub fn read(&self) -> Result<Option<(Record, bool)>> {
        read(&self.record()).or_fail(format_args!("cannot read {}", self.record().display()))
    }

    /// Writes the record. It counts as live for as long as the returned file is open.
    pub fn hold(&self, record: &Record) -> io::Result<File> {
        files::replace_atomically(&self.record(), |file| {
            files::hold(file)?;
            file.write_all(&serde_json::to_vec(record)?)
        })
    }

    /// Removes the files of a session whose keeper is gone, unless a later one has taken its place.
    pub fn forget(&self, tab_id: &str) -> Result<()> {
        let _lock = lock()?;
        if self.read()?.is_some_and(|(record, live)| !live && record.tab_id == tab_id) {
            let _ = fs::remove_file(self.socket());
            fs::remove_file(self.record()).or_fail("cannot remove a session's record")?;
        }
        Ok(())
    }
}

fn read(path: &Path) -> io::Result<Option<(Record, bool)>> {
    let Some(file) = files::if_found(File::open(path))? else { return Ok(None) };
    let live = files::is_held(&file);
    let bytes = files::read_bounded(&file, MAX_RECORD_BYTES)?;
    match serde_json::from_slice(&bytes) {
        Ok(record) => Ok(Some((record, live))),
        // A power cut can leave it empty.
        Err(_) if !live => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Held while a session is created or forgotten, so that two launches of one task make one session.
pub fn lock() -> Result<File> {
    files::lock(&folders::state("sessions")?.join("lock")).or_fail("cannot lock the list of sessions")
}

/// Every session, oldest first, and whether its keeper lives.
pub fn all() -> Result<Vec<(Record, bool)>> {
    let entries =
        fs::read_dir(folders::state_path("sessions")?).into_iter().flatten().flatten().map(|entry| entry.path());
    let records = entries.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    let mut all: Vec<_> = records.filter_map(|path| read(&path).ok()?).collect();
    all.sort_by_key(|(record, _)| record.started);
    Ok(all)
}

/// A name is shown and stored, and is never part of a path or a command.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.len() > 4096 || name.contains(char::is_control) {
        return Err(Error::refused(format!(
            "the {what}'s name is empty, longer than 4096 bytes, or holds a control character"
        )));
    }
    Ok(())
}
