//! What has changed in a worktree, and the tree of the work in it.

use std::fs;
use std::path::{Path, PathBuf};

use super::Workspace;
use super::by_products::Maker;
use super::git::{Difference, Entry, Git, RepoPath, fields};
use super::index::Index;
use crate::error::{Context, Result};
use crate::files;

const STATUS: [&str; 6] =
    ["status", "--porcelain=v2", "-z", "--untracked-files=all", "--ignore-submodules=none", "--no-renames"];

/// A path at which the files differ from the index.
pub struct Change {
    pub path: RepoPath,
    pub kind: ChangeKind,
    /// The submodule that it is inside.
    pub submodule: Option<RepoPath>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ChangeKind {
    Untracked,
    Modified,
    Deleted,
    Conflicted,
    NestedRepository,
}

/// The work at one moment.
pub struct Snapshot<'r> {
    /// What is to be committed.
    pub tree: String,
    /// The same, but whole where a file also has a set-up step's lines. A check is run on this.
    pub tree_on_disk: String,
    /// Of `tree_on_disk`.
    pub index: Index<'r>,
    /// From the base to `tree_on_disk`.
    pub differences: Vec<Difference>,
    /// Work that no tree can hold: conflicts, nested repositories, and changes inside submodules.
    pub stranded: Vec<Change>,
    /// The files and folders that git ignores.
    pub ignored: Vec<PathBuf>,
}

impl<'r> Workspace<'r> {
    pub(super) fn empty_index(&self) -> Result<Index<'r>> {
        let folder =
            files::create_private_folder(&self.own_folder()).and_then(|()| tempfile::tempdir_in(self.own_folder()));
        Ok(Index::empty(self.git(), folder.or_fail("cannot make an index")?))
    }

    pub(super) fn copy_of_index(&self, original: &Path) -> Result<Index<'r>> {
        self.empty_index()?.filled_from(original)
    }

    /// A copy of the worktree's index in which no entry is taken on trust.
    pub(super) fn working_index(&self) -> Result<Index<'r>> {
        let mut index = self.copy_of_index(&self.git_folder()?.join("index"))?;
        let listing = index.git.pipe(&["ls-files", "-z", "-v"], Vec::new())?;
        let flagged = |is_flagged: fn(&u8) -> bool| {
            fields(&listing).filter(move |entry| is_flagged(&entry[0])).map(|entry| RepoPath::from(&entry[2..]))
        };
        let assumed: Vec<_> = flagged(u8::is_ascii_lowercase).collect();
        index.git.feed(&["update-index", "--no-assume-unchanged", "-z", "--stdin"], &assumed)?;
        let skipped = flagged(|tag| tag.eq_ignore_ascii_case(&b'S'));
        let present: Vec<_> = skipped.filter(|path| path.under(&self.folder).symlink_metadata().is_ok()).collect();
        index.git.feed(&["update-index", "--no-skip-worktree", "-z", "--stdin"], &present)?;
        index.lacks_marks = !assumed.is_empty() || !present.is_empty();
        Ok(index)
    }

    /// Every change against an index, by-products too.
    pub(super) fn changes(&self, index: &Index) -> Result<Vec<Change>> {
        self.changes_in(&status(index.git.clone())?, &self.folder, false)
    }

    /// Reads a status of a folder. Inside a submodule, what is only staged is a change too.
    fn changes_in(&self, listing: &[u8], folder: &Path, is_submodule: bool) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for line in fields(listing) {
            let Some(entry) = StatusEntry::parse(line, is_submodule) else { continue };
            if entry.is_dirty_submodule {
                let inner = entry.path.under(folder);
                for change in self.changes_in(&status(self.git_in(&inner))?, &inner, true)? {
                    let submodule = Some(entry.path.clone());
                    changes.push(Change { path: entry.path.join(&change.path), kind: change.kind, submodule });
                }
            }
            if let Some(kind) = entry.kind {
                changes.push(Change { path: entry.path, kind, submodule: None });
            }
        }
        Ok(changes)
    }

    /// The changes against the worktree's own index that are no by-products.
    pub(super) fn work_on_disk(&self) -> Result<Vec<Change>> {
        self.work_against(&self.working_index()?)
    }

    pub(super) fn work_against(&self, index: &Index) -> Result<Vec<Change>> {
        self.work_among(self.changes(index)?)
    }

    fn work_among(&self, mut changes: Vec<Change>) -> Result<Vec<Change>> {
        if !changes.is_empty() {
            let sorter = self.sorter_for(changes.iter().map(|change| &change.path))?;
            changes.retain(|change| sorter.is_work(change));
        }
        Ok(changes)
    }

    /// Takes the files at these paths into an index, as they are.
    pub(super) fn stage(&self, index: &Index, changes: &[Change]) -> Result<()> {
        let paths = |are_deleted: bool| {
            changes
                .iter()
                .filter(move |change| (change.kind == ChangeKind::Deleted) == are_deleted)
                .map(|change| &change.path)
        };
        index.git.feed(&["update-index", "--force-remove", "-z", "--stdin"], paths(true))?;
        index.git.feed(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], paths(false)).map(drop)
    }

    pub(super) fn snapshot(&self) -> Result<Snapshot<'r>> {
        let index = self.working_index()?;
        let (mut stranded, mut staged) = (self.files_in_empty_submodules()?, Vec::new());
        // Git reads each file that is no older than the index, as thousands are after a checkout. This status saves
        // what it finds, so that the commands after it need not read them again.
        let listing = index.git.pipe(&[&STATUS[..], &["--ignored=matching"]].concat(), Vec::new())?;
        let ignored = self.ignored_in_status(&listing)?;
        let changes = self.changes_in(&listing, &self.folder, false)?;
        for change in self.work_among(changes)? {
            match change.kind {
                _ if change.submodule.is_some() => stranded.push(change),
                ChangeKind::NestedRepository => stranded.push(change),
                ChangeKind::Conflicted => {
                    // No tree can be written while the index has a conflict.
                    staged.push(Change { path: change.path.clone(), kind: ChangeKind::Modified, submodule: None });
                    stranded.push(change);
                }
                _ => staged.push(change),
            }
        }
        self.stage(&index, &staged)?;
        let differences = index.git.differences(&["diff-index", "--cached", &self.base])?;
        let sorter = self.sorter_for(differences.iter().map(|difference| &difference.path))?;
        let (differences, by_products): (Vec<_>, Vec<_>) = differences
            .into_iter()
            .partition(|difference| sorter.is_staged_work(&difference.path, difference.old.is_absent()));
        index.git.set_entries(by_products.iter().map(|difference| (&difference.path, &difference.old)))?;
        let tree_on_disk = index.git.run(&["write-tree"])?;
        let tree = self.without_set_up_lines(&index, &differences)?.unwrap_or(tree_on_disk.clone());
        Ok(Snapshot { tree, tree_on_disk, index, differences, stranded, ignored })
    }

    /// Git does not look into a submodule that is not checked out.
    fn files_in_empty_submodules(&self) -> Result<Vec<Change>> {
        let sorter = self.sorter()?;
        let mut changes = Vec::new();
        for submodule in self.submodules_of(&self.folder)? {
            let (folder, path) = (self.folder.join(&submodule.path), RepoPath(submodule.path.into()));
            if !folder.join(".git").exists() && sorter.written_under(&folder).is_some() {
                changes.push(Change { path: path.clone(), kind: ChangeKind::Untracked, submodule: Some(path) });
            }
        }
        Ok(changes)
    }

    /// The index's tree without a set-up step's lines, if a tracked file has both those and work.
    fn without_set_up_lines(&self, index: &Index, differences: &[Difference]) -> Result<Option<String>> {
        let mut cleaned = Vec::new();
        for difference in differences.iter().filter(|it| it.old.is_file() && it.new.is_file()) {
            if self.state.by_products.maker(&difference.path) == Some(Maker::SetUp)
                && let Some(id) = self.work_alone(index, difference)?
            {
                cleaned.push((&difference.path, Entry { id, mode: difference.new.mode.clone() }));
            }
        }
        if cleaned.is_empty() {
            return Ok(None);
        }
        let copy = self.copy_of_index(&index.folder.path().join("index"))?;
        copy.git.set_entries(cleaned.iter().map(|(path, entry)| (*path, entry)))?;
        copy.git.run(&["write-tree"]).map(Some)
    }

    /// A blob of the base's file with the changes since set-up. There is none where those touch the step's own lines.
    fn work_alone(&self, index: &Index, difference: &Difference) -> Result<Option<String>> {
        let (git, set_up) = (&index.git, self.set_up_version(&difference.path));
        if !set_up.exists() {
            return Ok(None);
        }
        let path = format!("--path={}", difference.path);
        let result = index.folder.path().join("merged");
        fs::write(&result, git.pipe(&["cat-file", "--filters", &path, &difference.old.id], Vec::new())?)
            .or_fail("cannot write a temporary file")?;
        let [result, set_up, current] =
            [result, set_up, difference.path.under(&self.folder)].map(|file| file.to_string_lossy().into_owned());
        if !git.attempt(&["merge-file", "-q", &result, &set_up, &current])?.succeeded() {
            return Ok(None);
        }
        git.run(&["hash-object", "-w", &path, "--", &result]).map(Some)
    }
}

/// Leaves the index unwritten, since writing it takes a third of the time.
fn status(git: Git) -> Result<Vec<u8>> {
    git.with_variable("GIT_OPTIONAL_LOCKS", "0").pipe(&STATUS, Vec::new())
}

/// A line of `git status --porcelain=v2`.
struct StatusEntry {
    path: RepoPath,
    /// None if only the files inside a submodule have changed.
    kind: Option<ChangeKind>,
    is_dirty_submodule: bool,
}

impl StatusEntry {
    fn parse(line: &[u8], counts_staged: bool) -> Option<Self> {
        let fields_before_path = match line[0] {
            b'?' => 1,
            b'1' => 8,
            b'u' => 10,
            _ => return None,
        };
        let parts: Vec<&[u8]> = line.splitn(fields_before_path + 1, |&byte| byte == b' ').collect();
        let path = *parts.get(fields_before_path)?;
        let mut is_dirty_submodule = false;
        let kind = match parts[..] {
            [b"?", _] if path.ends_with(b"/") => Some(ChangeKind::NestedRepository),
            [b"?", _] => Some(ChangeKind::Untracked),
            [b"u", ..] => Some(ChangeKind::Conflicted),
            [_, [_, b'D'], ..] => Some(ChangeKind::Deleted),
            [_, [_, b'M' | b'.'], &[b'S', commit, tracked, untracked], ..] => {
                is_dirty_submodule = tracked == b'M' || untracked == b'U';
                (commit == b'C').then_some(ChangeKind::Modified)
            }
            [_, [_, b'.'], ..] if !counts_staged => None,
            _ => Some(ChangeKind::Modified),
        };
        Some(Self { path: path.into(), kind, is_dirty_submodule })
    }
}
