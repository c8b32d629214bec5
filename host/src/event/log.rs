//! Appends events to a file that other processes may be appending to.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::{Kind, Redactor};
use crate::error::{Context, Error, Result};
use crate::files;

/// The events of a batch are written at its end, and also when this many bytes have gathered.
const FLUSH_BYTES: usize = 256 << 10;

/// A handle on the log, or on none. Clones share one sequence.
#[derive(Clone)]
pub struct Log {
    writer: Option<Arc<Mutex<Writer>>>,
    pub redactor: Redactor,
}

struct Writer {
    file: File,
    path: PathBuf,
    /// Whether it is a regular file, which can be read back and may have other writers.
    regular: bool,
    /// Tells this process's events from another's in the same file.
    run: String,
    sequence: u64,
    /// How many batches are open. Outside one, each event is written at once.
    batches: u32,
    pending: Vec<u8>,
    failure: Option<Error>,
}

impl Log {
    pub fn open(path: Option<&Path>, redactor: Redactor) -> Result<Self> {
        let Some(path) = path else { return Ok(Self { writer: None, redactor }) };
        // Holding a pipe open for reading too would hide that its reader has gone.
        let regular = path.metadata().map_or(true, |found| found.is_file());
        let file = files::private_file().append(true).read(regular).open(path);
        let file = file.or_refuse(format_args!("cannot open the log {}", path.display()));
        let file = file.map_err(|error| error.hint("give --log a file in a folder that you can write to"))?;
        if regular {
            files::make_private(path).or_refuse(format_args!("cannot make the log {} private", path.display()))?;
        }
        Ok(Self::to(file, path, regular, redactor))
    }

    /// A log in a file that has no name, and so goes when we do.
    pub fn unnamed(redactor: Redactor) -> Result<Self> {
        Ok(Self::to(
            tempfile::tempfile().or_refuse("cannot make a temporary file")?,
            &std::env::temp_dir(),
            true,
            redactor,
        ))
    }

    fn to(file: File, path: &Path, regular: bool, redactor: Redactor) -> Self {
        let run = format!("{:08x}", fastrand::u32(..));
        let writer = Writer {
            file,
            path: path.into(),
            regular,
            run,
            sequence: 0,
            batches: 0,
            pending: Vec::new(),
            failure: None,
        };
        Self { writer: Some(Arc::new(Mutex::new(writer))), redactor }
    }

    /// Copies the log so far. It replaces only an earlier copy.
    pub fn snapshot(&self, path: &Path) -> Result<()> {
        self.flush()?;
        let Some(mut writer) = self.writer() else { return Ok(()) };
        let mut copy = || {
            let start = files::if_found(File::open(path).and_then(|file| files::read_bounded(file.take(7), 7)))?
                .unwrap_or_default();
            if !b"{\"seq\":".starts_with(&start)
                || files::resolve(&std::path::absolute(path)?).ok() == files::canonicalize(&writer.path).ok()
            {
                return Err(io::Error::other("it is the log itself, or a file that is no log"));
            }
            writer.file.rewind()?;
            files::replace_atomically(path, |file| io::copy(&mut writer.file, file).map(drop)).map(drop)
        };
        copy().or_refuse(format_args!("cannot save to {}", path.display()))
    }

    pub fn is_on(&self) -> bool {
        self.writer.is_some()
    }

    /// Adds an event, without its secrets. The payload is made only if there is a log.
    pub fn emit(&self, kind: Kind, payload: impl FnOnce() -> Value) {
        if self.is_on() {
            let mut payload = payload();
            self.redactor.redact_json(&mut payload);
            self.emit_unredacted(kind, &timestamp(), |line| {
                for (key, value) in payload.as_object().into_iter().flatten() {
                    let _ = write!(line, "\"{key}\":{value},");
                }
            });
        }
    }

    /// Adds an event whose `fields` are written as they are, each followed by a comma.
    pub(super) fn emit_unredacted(&self, kind: Kind, timestamp: &str, fields: impl FnOnce(&mut Vec<u8>)) {
        let Some(mut writer) = self.writer() else { return };
        let Writer { sequence, batches, pending, run, .. } = &mut *writer;
        *sequence += 1;
        pending.extend_from_slice(b"{\"seq\":");
        let _ = serde_json::to_writer(&mut *pending, sequence);
        for piece in [",\"ts\":\"", timestamp, "\",\"kind\":\"", kind.name(), "\",\"payload\":{"] {
            pending.extend_from_slice(piece.as_bytes());
        }
        fields(pending);
        for piece in ["\"run\":\"", run, "\"}}\n"] {
            pending.extend_from_slice(piece.as_bytes());
        }
        if *batches == 0 || pending.len() >= FLUSH_BYTES {
            writer.flush();
        }
    }

    /// Gathers events into one write, until the batch is dropped. Nothing may wait meanwhile.
    pub fn batch(&self) -> Batch {
        if let Some(mut writer) = self.writer() {
            writer.batches += 1;
        }
        Batch(self.clone())
    }

    /// Hands what has gathered to the system, where it survives a kill. Fails if any write has failed.
    pub fn flush(&self) -> Result<()> {
        let Some(mut writer) = self.writer() else { return Ok(()) };
        writer.flush();
        writer.failure.clone().map_or(Ok(()), Err)
    }

    fn writer(&self) -> Option<MutexGuard<'_, Writer>> {
        self.writer.as_ref().map(|writer| writer.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(super) fn timestamp() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

pub struct Batch(Log);

impl Drop for Batch {
    fn drop(&mut self) {
        if let Some(mut writer) = self.0.writer() {
            writer.batches -= 1;
            if writer.batches == 0 {
                writer.flush();
            }
        }
    }
}

impl Writer {
    fn flush(&mut self) {
        if !self.pending.is_empty() {
            let written = self.append().or_refuse(format_args!("cannot write the log {}", self.path.display()));
            if let Err(error) = written {
                self.failure.get_or_insert(error.hint("free some space, or give --log another file"));
            }
        }
        self.pending.clear();
    }

    fn append(&mut self) -> io::Result<()> {
        if !self.regular {
            return self.file.write_all(&self.pending);
        }
        files::hold(&self.file)?;
        // A writer that was killed in mid-line must not take our first event with it.
        let mut last = [b'\n'];
        if self.file.seek(SeekFrom::End(-1)).and_then(|_| self.file.read(&mut last)).is_ok() && last != [b'\n'] {
            self.pending.insert(0, b'\n');
        }
        let written = self.file.write_all(&self.pending);
        files::release(&self.file).and(written)
    }
}
