//! Copies in the ignored files that `.worktreeinclude` names, such as `.env`.

use std::fs;
use std::io;
use std::path::Path;

use super::Workspace;
use super::git::{RepoPath, fields};
use crate::error::{Context, Result};
use crate::files;

const FILE: &str = ".worktreeinclude";
const MAX_FILE_BYTES: u64 = 1 << 20;

impl Workspace<'_> {
    pub(super) fn copy_includes(&self, source: &Path) -> Result<()> {
        let Some(patterns) = files::text_at(&source.join(FILE), MAX_FILE_BYTES)? else { return Ok(()) };
        // Git reads only UTF-8.
        let decoded = self.own_folder().join("includes");
        fs::write(&decoded, patterns).or_fail(format_args!("cannot write {}", decoded.display()))?;
        let git = self.git_in(source);
        let from = format!("--exclude-from={}", decoded.display());
        let named = git.paths(&["ls-files", "-z", "--others", "--ignored", &from])?;
        // In front of a path, `./` keeps a colon from being read as git's magic.
        let plain: Vec<_> = named.iter().map(|path| RepoPath(b".".into()).join(path)).collect();
        let ignored = git.feed(&["check-ignore", "-z", "--stdin"], &plain)?;
        for path in fields(&ignored).map(RepoPath::from) {
            copy(&path.under(source), &path.under(&self.folder), &self.folder)
                .or_fail(format_args!("cannot copy {path}, which {FILE} names"))?;
        }
        Ok(())
    }
}

fn copy(from: &Path, to: &Path, worktree: &Path) -> io::Result<()> {
    let parent = to.parent().unwrap_or(worktree);
    // What the branch tracks stays, and a link in it must not lead the copy elsewhere.
    if to.symlink_metadata().is_ok() || !files::resolve(parent)?.starts_with(worktree) {
        return Ok(());
    }
    fs::create_dir_all(parent)?;
    let found = from.symlink_metadata()?;
    if found.is_symlink() {
        files::copy_link(from, to)
    } else if found.is_dir() {
        // Git does not look into another repository, and names it whole.
        fs::create_dir(to)?;
        fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name), worktree)
        })
    } else if found.is_file() {
        reflink_copy::reflink_or_copy(from, to)?;
        fs::set_permissions(to, found.permissions())
    } else {
        Ok(())
    }
}
