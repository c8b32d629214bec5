//! Where a check's and a build's leftovers stay for a while, since somebody may have written one of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::folders;
use crate::error::{Context, Result};
use crate::{files, text};

const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);

/// Moves files out of a worktree, into a folder of the trash that is named after it.
pub fn discard(worktree: &Path, paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let trash = folders::state("trash")?;
    empty_old(&trash);
    let name = worktree.file_name().unwrap_or_default().to_string_lossy();
    let folder = trash.join(format!("{name}-{}", text::random_id()));
    for path in paths {
        let (from, to) = (worktree.join(path), folder.join(path));
        fs::create_dir_all(to.parent().unwrap_or(&folder))
            .and_then(|()| fs::rename(&from, &to))
            // It cannot leave a folder without write permission, or go to another file system.
            .or_else(|_| files::remove_entry(&from))
            .or_fail(format_args!("cannot remove {}", from.display()))?;
        files::remove_empty_parents(&from, worktree);
    }
    Ok(())
}

fn empty_old(trash: &Path) {
    for entry in fs::read_dir(trash).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            let _ = files::remove_tree(&entry.path());
        }
    }
}
