//! The files of a plugin's `cases` folder.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::files;

/// The built-in plugins' cases, by their paths under `plugins/`.
const BUILT_IN: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));
const MAX_FILE_BYTES: u64 = 64 << 20;
const KINDS: [&str; 4] = ["turns", "replies", "screens", "hooks"];

#[derive(Default)]
pub struct Cases {
    folder: Option<PathBuf>,
    files: BTreeMap<String, Cow<'static, [u8]>>,
}

impl Cases {
    pub fn built_in(name: &str) -> Self {
        let prefix = format!("{name}/cases/");
        let own = BUILT_IN.iter().filter_map(|&(path, bytes)| Some((path.strip_prefix(&prefix)?.into(), bytes.into())));
        Self { folder: None, files: own.collect() }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let mut cases = Self { folder: Some(folder.into()), ..Self::default() };
        cases.add(folder, "").or_refuse(format_args!("cannot read the cases in {}", folder.display()))?;
        let mut kinds = cases.files.keys().filter_map(|path| Some(path.split_once('/')?.0));
        match kinds.find(|kind| !KINDS.contains(kind)) {
            Some(kind) => Err(Error::unknown("folder of cases", kind, &KINDS)),
            None => Ok(cases),
        }
    }

    fn add(&mut self, folder: &Path, prefix: &str) -> std::io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type()?.is_dir() {
                self.add(&entry.path(), &format!("{prefix}{name}/"))?;
            } else if !name.starts_with('.') {
                let bytes = files::read_bounded(File::open(entry.path())?, MAX_FILE_BYTES)?;
                self.files.insert(format!("{prefix}{name}"), bytes.into());
            }
        }
        Ok(())
    }

    /// The paths of the entries of one kind's folder.
    pub(super) fn of_kind(&self, kind: &str) -> BTreeSet<String> {
        let inside = self.files.keys().filter_map(|path| path.strip_prefix(kind)?.strip_prefix('/')?.split('/').next());
        inside.map(|name| format!("{kind}/{name}")).collect()
    }

    pub(super) fn bytes(&self, path: &str) -> Option<&[u8]> {
        self.files.get(path).map(|bytes| &**bytes)
    }

    /// A file that people edit.
    pub(super) fn text(&self, path: &str) -> Result<Option<String>> {
        let text = self.bytes(path).map(|bytes| files::read_text(bytes, MAX_FILE_BYTES)).transpose();
        text.or_refuse(format_args!("cannot read the case file {path}"))
    }

    pub(super) fn write(&self, path: &str, text: &str) -> Result<()> {
        let folder = self.folder.as_ref().ok_or_else(|| Error::refused("built-in cases cannot be updated"))?;
        fs::write(folder.join(path), text).or_fail(format_args!("cannot write {path}"))
    }
}
