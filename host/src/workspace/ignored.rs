//! Ignored files, which no commit holds and of which the worktree may have the only copy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::by_products::has_build_tag;
use super::git::{RepoPath, fields};
use super::{Workspace, trash};
use crate::error::Result;
use crate::files;

/// Bounds on what a removal puts into the trash. People write few and small files, and builds many and large ones.
const MAX_TRASHED_FILES: usize = 1000;
const MAX_TRASHED_FILE_BYTES: u64 = 4 << 20;

impl Workspace<'_> {
    /// For each ignored file or folder with something that somebody wrote, one such file.
    pub(super) fn ignored_work(&self, ignored: &[PathBuf]) -> Result<BTreeSet<String>> {
        let sorter = self.sorter()?;
        let written = ignored.iter().filter_map(|path| sorter.written_under(path));
        let noted = self.state.ignored_work.iter().filter(|path| self.folder.join(path).symlink_metadata().is_ok());
        Ok(written.map(|path| self.shown(&path)).chain(noted.cloned()).collect())
    }

    /// Call it before a check, since a file that the check touches looks like the check's own afterwards.
    pub(super) fn note_ignored_work(&mut self, ignored: &[PathBuf]) -> Result<()> {
        let work = self.ignored_work(ignored)?;
        if work == self.state.ignored_work {
            return Ok(());
        }
        self.state.ignored_work = work;
        self.save()
    }

    /// An ignored repository with work of its own, also among build output, where package managers clone.
    pub(super) fn ignored_repository_with_work(&self, ignored: &[PathBuf]) -> Result<Option<String>> {
        let sorter = self.sorter()?;
        for path in ignored {
            let mut entries = WalkDir::new(path).follow_root_links(false).into_iter();
            while let Some(entry) = entries.next() {
                let Ok(entry) = entry else { continue };
                if entry.file_name() != ".git" || !entry.file_type().is_dir() {
                    continue;
                }
                entries.skip_current_dir();
                let top = entry.path().parent().unwrap_or(&self.folder);
                if !sorter.is_all_made_by_commands(top) && self.has_unshared_work(top)? {
                    return Ok(Some(self.shown(top)));
                }
            }
        }
        Ok(None)
    }

    fn has_unshared_work(&self, repository: &Path) -> Result<bool> {
        let git = self.git_in(repository);
        let commits = git.attempt(&["rev-list", "-1", "--all", "--not", "--remotes"])?;
        let changes = git.attempt(&["status", "--porcelain", "--untracked-files=no"])?;
        Ok(!commits.stdout.is_empty() || !changes.stdout.is_empty())
    }

    /// Names and times can only suggest that a file is a build's, so the small ones stay in the trash for a while.
    pub(super) fn trash_ignored_files(&self, ignored: &[PathBuf]) -> Result<()> {
        let sorter = self.sorter()?;
        let mut small = Vec::new();
        for path in ignored {
            let entries = WalkDir::new(path).follow_root_links(false).into_iter();
            for entry in entries.filter_entry(|entry| !sorter.is_build_folder(entry)).flatten() {
                let Ok(found) = entry.metadata() else { continue };
                if found.is_file() && found.len() <= MAX_TRASHED_FILE_BYTES && !sorter.is_from_checkout(&found) {
                    small.push((files::changed_at(&found), entry.into_path()));
                }
            }
        }
        // The oldest come first: the agent wrote before the check built.
        small.sort();
        let relative = small.iter().filter_map(|(_, path)| path.strip_prefix(&self.folder).ok());
        trash::discard(&self.folder, &relative.take(MAX_TRASHED_FILES).map(PathBuf::from).collect::<Vec<_>>())
    }

    /// The ignored files and folders of a checkout and of its submodules.
    pub(super) fn ignored_under(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let ignored = self.git_in(folder).paths(&list)?.iter().map(|path| path.under(folder)).collect();
        self.with_ignored_of_submodules(folder, ignored)
    }

    /// The same, from the `!` lines of `git status --ignored=matching`, which spares git a walk of the worktree.
    pub(super) fn ignored_in_status(&self, listing: &[u8]) -> Result<Vec<PathBuf>> {
        let listed = fields(listing).filter_map(|line| line.strip_prefix(b"! "));
        // Of a folder that ignores its own content, as a virtual environment does, it names only the entries.
        let whole = listed.map(|path| RepoPath::from(path).under(&self.folder)).map(|path| {
            let tagged = path.ancestors().take_while(|&it| it != self.folder).find(|it| has_build_tag(it));
            tagged.unwrap_or(&path).to_owned()
        });
        self.with_ignored_of_submodules(&self.folder, whole.collect())
    }

    fn with_ignored_of_submodules(&self, folder: &Path, mut ignored: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        for inner in self.submodules_of(folder)?.into_iter().map(|submodule| folder.join(submodule.path)) {
            if inner.join(".git").exists() {
                ignored.extend(self.ignored_under(&inner)?);
            }
        }
        // Git may name both a folder and the files in it.
        ignored.sort();
        ignored.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(ignored)
    }

    fn shown(&self, path: &Path) -> String {
        files::with_slashes(path.strip_prefix(&self.folder).unwrap_or(path))
    }
}
