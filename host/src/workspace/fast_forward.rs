//! Moves a user's checkout forward, all or nothing.
//!
//! Git stops where it is when the disk fills up. It replaces files and never writes into them, so a second link to
//! each keeps it, and putting it back takes no space.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Repository;
use crate::error::{Context, Error, Result};
use crate::files;

/// A path that the move will change, and where what is there now is kept.
struct Saved {
    path: PathBuf,
    backup: Option<PathBuf>,
}

impl Repository {
    pub(super) fn fast_forward(&self, folder: &Path, from: &str, to: &str) -> Result<()> {
        let git = self.git_in(folder).with_setting("submodule.recurse=false");
        let git_folder = PathBuf::from(git.run(&["rev-parse", "--absolute-git-dir"])?);
        let differences = git.differences(&["diff-tree", from, to])?;
        let paths = differences.iter().map(|difference| difference.path.under(folder));
        let failed = "cannot keep the files that the merge replaces";
        let backups = tempfile::tempdir_in(&git_folder).or_fail(failed)?;
        let saved = save(paths.chain([git_folder.join("index")]), backups.path()).or_fail(failed)?;
        let merge = ["merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", to];
        let Err(error) = git.clone().sparing_children().run(&merge) else { return Ok(()) };
        if git.commit_of("HEAD")?.is_some_and(|head| head == to) {
            return Ok(());
        }
        if let Err(cause) = roll_back(&saved, folder) {
            let kept = backups.keep();
            return Err(Error::failed(format!("{error}; and its files could not all be put back: {cause}"))
                .hint(format!("see `git status`; the earlier files are in {}", kept.display())));
        }
        Err(error)
    }
}

fn save(paths: impl Iterator<Item = PathBuf>, backups: &Path) -> io::Result<Vec<Saved>> {
    let mut saved = Vec::new();
    for (number, path) in paths.enumerate() {
        let backup = match path.symlink_metadata() {
            Ok(found) if found.is_dir() => None,
            Ok(found) => {
                let backup = backups.join(number.to_string());
                // A worktree may be on another file system than its git folder.
                fs::hard_link(&path, &backup).or_else(|_| match found.is_symlink() {
                    true => files::copy_link(&path, &backup),
                    false => fs::copy(&path, &backup).map(drop),
                })?;
                Some(backup)
            }
            Err(_) => None,
        };
        saved.push(Saved { path, backup });
    }
    Ok(saved)
}

fn roll_back(saved: &[Saved], top: &Path) -> io::Result<()> {
    for Saved { path, .. } in saved.iter().filter(|saved| saved.backup.is_none()) {
        if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(path)?;
        }
        files::remove_empty_parents(path, top);
    }
    for Saved { path, backup } in saved {
        let Some(backup) = backup else { continue };
        fs::create_dir_all(path.parent().unwrap_or(top))?;
        fs::rename(backup, path).or_else(|_| {
            files::if_found(fs::remove_file(path))?;
            if backup.is_symlink() { files::copy_link(backup, path) } else { fs::copy(backup, path).map(drop) }
        })?;
    }
    Ok(())
}
