//! An index of our own, so that nothing is staged for an agent or a person.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

use super::git::Git;
use crate::error::{Context, Result};
use crate::files;

pub struct Index<'r> {
    /// Git, with this index.
    pub git: Git<'r>,
    pub folder: TempDir,
    /// Whether it is a copy that lacks some of its original's marks, such as `assume-unchanged`.
    pub lacks_marks: bool,
}

impl<'r> Index<'r> {
    pub fn empty(git: Git<'r>, folder: TempDir) -> Self {
        Self { git: git.with_variable("GIT_INDEX_FILE", folder.path().join("index")), folder, lacks_marks: false }
    }

    /// Becomes a copy of another index, if that exists.
    pub fn filled_from(self, original: &Path) -> Result<Self> {
        let copy = self.folder.path().join("index");
        // Git judges by the index's own time which files it must read again.
        let copied = fs::copy(original, &copy)
            .and_then(|_| File::options().write(true).open(&copy)?.set_modified(original.metadata()?.modified()?));
        files::if_found(copied).or_fail("cannot copy git's index")?;
        Ok(self)
    }

    /// Takes the place of another index, under git's own lock. It fails if that is held, or where files have no links.
    pub fn replace(self, other: &Path) -> io::Result<()> {
        let lock = other.with_extension("lock");
        fs::hard_link(self.folder.path().join("index"), &lock)?;
        fs::rename(&lock, other).inspect_err(|_| drop(fs::remove_file(&lock)))
    }
}
