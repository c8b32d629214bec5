//! A run's append-only journal. Each record's digest covers the one before it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Context, Error, Result};
use crate::files;

const FORMAT: u32 = 1;
pub const FILE: &str = "journal.jsonl";

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    format: u32,
    sha256: String,
    #[serde(borrow)]
    record: &'a RawValue,
}

#[derive(Serialize, Deserialize)]
pub struct Record<T> {
    pub at: Timestamp,
    pub entry: T,
    /// The digest of this record and all before it.
    #[serde(skip)]
    pub digest: String,
}

pub struct Journal<T> {
    path: PathBuf,
    file: File,
    /// The length of the records that have been read. Anything after them is torn.
    length: u64,
    pub records: Vec<Record<T>>,
}

impl<T: Serialize + DeserializeOwned> Journal<T> {
    pub fn open(folder: &Path, create: bool) -> Result<Self> {
        let path = folder.join(FILE);
        let file = files::private_file().read(true).write(true).create_new(create).open(&path);
        let file = file
            .or_refuse(format_args!("cannot open {}", path.display()))
            .map_err(|error| error.hint("give a folder made by `flow new`"))?;
        let mut journal = Self { path, file, length: 0, records: Vec::new() };
        journal.append(|_| Ok(None)).map(|()| journal)
    }

    /// Reads what others have added, then appends what `decide` makes of it all. No one writes in between.
    pub fn append(&mut self, decide: impl FnOnce(&[Record<T>]) -> Result<Option<T>>) -> Result<()> {
        files::hold(&self.file).or_fail("cannot lock the journal")?;
        let appended = self.catch_up().and_then(|()| decide(&self.records)?.map_or(Ok(()), |entry| self.write(entry)));
        appended.and(files::release(&self.file).or_fail("cannot unlock the journal"))
    }

    fn digest_of(&self, record: &RawValue) -> String {
        files::sha256(format!("{}{record}", self.records.last().map_or("", |last| &last.digest)).as_bytes())
    }

    fn catch_up(&mut self) -> Result<()> {
        let mut bytes = Vec::new();
        let read = self.file.seek(SeekFrom::Start(self.length)).and_then(|_| self.file.read_to_end(&mut bytes));
        read.or_fail(format_args!("cannot read {}", self.path.display()))?;
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let parsed = serde_json::from_slice::<Line>(line);
            if parsed.is_err() && !line.ends_with(b"\n") {
                break;
            }
            if parsed.as_ref().is_ok_and(|line| line.format > FORMAT) {
                return Err(Error::refused("this run was written by a newer launcher").hint("upgrade launcher"));
            }
            let whole = parsed.ok().filter(|line| line.sha256 == self.digest_of(line.record));
            let record = whole
                .and_then(|line| Some(Record { digest: line.sha256, ..serde_json::from_str(line.record.get()).ok()? }));
            let record = record.ok_or_else(|| {
                Error::failed(format!(
                    "{}:{}: this record was edited, or one before it removed",
                    self.path.display(),
                    self.records.len() + 1
                ))
                .hint("restore the file, or make a new run")
            })?;
            self.records.push(record);
            self.length += line.len() as u64;
            if !line.ends_with(b"\n") {
                self.file.write_all(b"\n").or_fail("cannot complete the journal's last line")?;
                self.length += 1;
            }
        }
        Ok(())
    }

    fn write(&mut self, entry: T) -> Result<()> {
        let failed = format_args!("cannot write {}", self.path.display());
        let record = serde_json::value::to_raw_value(&Record { at: Timestamp::now(), entry, digest: String::new() })
            .or_fail(failed)?;
        let line = serde_json::to_string(&Line { format: FORMAT, sha256: self.digest_of(&record), record: &record })
            .or_fail(failed)?
            + "\n";
        let at_end = self.file.set_len(self.length).and_then(|()| self.file.seek(SeekFrom::End(0)));
        let written = at_end.and_then(|_| self.file.write_all(line.as_bytes()));
        written.and_then(|()| self.file.sync_data()).or_fail(failed)?;
        self.catch_up()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn entries(folder: &Path) -> Result<Vec<String>> {
        Ok(Journal::open(folder, false)?.records.into_iter().map(|record| record.entry).collect())
    }

    fn written() -> (tempfile::TempDir, Vec<u8>) {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = Journal::open(folder.path(), true).unwrap();
        ["one", "twö"].iter().for_each(|entry| journal.append(|_| Ok(Some(entry.to_string()))).unwrap());
        let bytes = fs::read(folder.path().join(FILE)).unwrap();
        (folder, bytes)
    }

    #[test]
    fn a_journal_cut_anywhere_keeps_its_whole_records_and_goes_on() {
        let (folder, bytes) = written();
        for length in 0..bytes.len() {
            fs::write(folder.path().join(FILE), &bytes[..length]).unwrap();
            Journal::open(folder.path(), false).unwrap().append(|_| Ok(Some("next".to_owned()))).unwrap();
            let whole = bytes[..=length].iter().filter(|&&byte| byte == b'\n').count();
            assert_eq!(entries(folder.path()).unwrap(), [&["one", "twö"][..whole], &["next"]].concat());
        }
    }

    #[test]
    fn a_change_to_any_byte_of_a_record_is_detected() {
        let (folder, bytes) = written();
        for at in 0..bytes.len() - 1 {
            let mut edited = bytes.clone();
            edited[at] ^= 2;
            fs::write(folder.path().join(FILE), edited).unwrap();
            assert!(entries(folder.path()).is_err(), "byte {at}");
        }
    }
}
