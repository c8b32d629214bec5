//! Tells what a checkout, a set-up step or a check has left from anybody's work.
//!
//! A file that git would show is known by its content. An ignored one is known by its times, since there may be
//! millions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::Workspace;
use super::changes::{Change, ChangeKind};
use super::git::RepoPath;
use crate::error::{Context, Result};
use crate::files;

/// A larger file is known by its size and time alone.
const MAX_HASHED_BYTES: u64 = 16 << 20;
/// What git rewrites in a repository when it is only looked at.
const RESTLESS_GIT_FILES: [&str; 3] = ["index", "FETCH_HEAD", "ORIG_HEAD"];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ByProducts {
    checkout: Option<Checkout>,
    /// When set-up steps and checks ran.
    runs: Vec<Range<SystemTime>>,
    /// By each path's key.
    files: BTreeMap<String, ByProduct>,
    /// Patterns of untracked files that are never work, such as an agent's cache.
    caches: BTreeSet<String>,
    open_set_up: Option<OpenSetUp>,
}

#[derive(Serialize, Deserialize)]
struct Checkout {
    commit: String,
    /// By the file system's clock.
    during: Range<SystemTime>,
}

#[derive(Serialize, Deserialize)]
struct OpenSetUp {
    since: SystemTime,
    /// The keys of the paths that were work before it.
    work: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct ByProduct {
    maker: Maker,
    version: Version,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Maker {
    /// Later steps need it.
    SetUp,
    /// It goes before the next check.
    Check,
}

#[derive(Serialize, Deserialize)]
enum Version {
    Absent,
    /// A nested repository or a submodule, whose files are known by their times.
    Folder,
    File {
        bytes: u64,
        changed_at: SystemTime,
        sha256: Option<String>,
    },
}

impl Version {
    fn of(path: &Path) -> Self {
        match path.symlink_metadata() {
            Err(_) => Self::Absent,
            Ok(found) if found.is_dir() => Self::Folder,
            Ok(found) => {
                Self::File { bytes: found.len(), changed_at: files::changed_at(&found), sha256: digest(path, &found) }
            }
        }
    }
}

fn digest(path: &Path, found: &Metadata) -> Option<String> {
    if found.is_symlink() {
        return Some(files::sha256(fs::read_link(path).ok()?.as_os_str().as_encoded_bytes()));
    }
    (found.is_file() && found.len() <= MAX_HASHED_BYTES).then(|| Some(files::sha256(&fs::read(path).ok()?)))?
}

fn are_alike(one: &Path, other: &Path) -> io::Result<bool> {
    let (found, other_found) = (one.symlink_metadata()?, other.symlink_metadata()?);
    if found.file_type() != other_found.file_type() || found.len() != other_found.len() {
        return Ok(false);
    }
    if found.is_symlink() {
        return Ok(fs::read_link(one)? == fs::read_link(other)?);
    }
    Ok(found.permissions() == other_found.permissions() && fs::read(one)? == fs::read(other)?)
}

impl ByProducts {
    pub fn checked_out(&mut self, commit: String, during: Range<SystemTime>) {
        self.checkout = Some(Checkout { commit, during });
    }

    pub fn add_run(&mut self, run: Range<SystemTime>) {
        self.runs.push(run);
    }

    pub fn has_no_files(&self) -> bool {
        self.files.is_empty()
    }

    pub fn has_leftovers(&self) -> bool {
        self.files.values().any(|by_product| by_product.maker == Maker::Check)
    }

    pub fn maker(&self, path: &RepoPath) -> Option<Maker> {
        self.files.get(&path.key()).map(|by_product| by_product.maker)
    }

    pub fn forget(&mut self, path: &RepoPath) {
        self.files.remove(&path.key());
    }

    /// Whether the checkout was the last to write a file. It may have moved since, with its folder.
    fn is_from_checkout(&self, found: &Metadata) -> bool {
        self.checkout.as_ref().is_some_and(|checkout| checkout.during.contains(&files::changed_at(found)))
    }

    /// Whether a file was both made and last changed while one of our commands ran.
    fn made(&self, found: &Metadata) -> bool {
        let checkout = self.checkout.as_ref().map(|checkout| &checkout.during);
        let is_in_a_run = |time: SystemTime| self.runs.iter().chain(checkout).any(|run| run.contains(&time));
        // A clone of an included file may have the birth time of its original.
        let is_older_than_worktree = |time: SystemTime| checkout.is_some_and(|during| time < during.start);
        is_in_a_run(files::changed_at(found))
            && found.created().ok().is_none_or(|time| is_in_a_run(time) || is_older_than_worktree(time))
    }
}

/// Judges paths, with the patterns compiled once.
pub struct Sorter<'w> {
    folder: &'w Path,
    known: &'w ByProducts,
    caches: Gitignore,
    build_outputs: Gitignore,
    /// Git shows some files as changed as soon as it has written them, as when their line ends break its own rules.
    as_checked_out: BTreeSet<RepoPath>,
    is_checkout_of_base: bool,
}

impl Sorter<'_> {
    pub fn is_work(&self, change: &Change) -> bool {
        let is_untracked = matches!(change.kind, ChangeKind::Untracked | ChangeKind::NestedRepository);
        let is_as_checked_out = match change.submodule {
            None => self.as_checked_out.contains(&change.path),
            Some(_) => change.kind == ChangeKind::Modified && self.has_times_of_checkout(&change.path),
        };
        !(self.is_recorded(&change.path) || is_as_checked_out || is_untracked && self.is_cache(&change.path))
    }

    /// For a path in which the index differs from the base, as after an agent's `git add --all`.
    pub fn is_staged_work(&self, path: &RepoPath, is_new: bool) -> bool {
        let is_as_checked_out = self.is_checkout_of_base && self.as_checked_out.contains(path);
        !(self.is_recorded(path) || is_as_checked_out || is_new && self.is_cache(path))
    }

    /// Whether a path is still as a set-up step or a check left it.
    pub fn is_recorded(&self, path: &RepoPath) -> bool {
        let Some(ByProduct { version, .. }) = self.known.files.get(&path.key()) else { return false };
        let path = path.under(self.folder);
        match (version, path.symlink_metadata()) {
            (Version::Absent, found) => found.is_err(),
            (Version::Folder, Ok(found)) => found.is_dir() && self.written_under(&path).is_none(),
            (Version::File { bytes, changed_at, sha256 }, Ok(found)) => {
                let has_same_content = || sha256.is_some() && *sha256 == digest(&path, &found);
                *bytes == found.len() && (*changed_at == files::changed_at(&found) || has_same_content())
            }
            (_, Err(_)) => false,
        }
    }

    fn has_times_of_checkout(&self, path: &RepoPath) -> bool {
        path.under(self.folder).symlink_metadata().is_ok_and(|found| !found.is_dir() && self.is_from_checkout(&found))
    }

    fn is_cache(&self, path: &RepoPath) -> bool {
        self.caches.matched_path_or_any_parents(path.relative(), false).is_ignore()
    }

    fn is_build_output(&self, entry: &DirEntry) -> bool {
        let relative = entry.path().strip_prefix(self.folder).unwrap_or(entry.path());
        let is_folder = entry.file_type().is_dir();
        let matches = |patterns: &Gitignore| patterns.matched_path_or_any_parents(relative, is_folder).is_ignore();
        matches(&self.caches) || matches(&self.build_outputs) || is_folder && has_build_tag(entry.path())
    }

    pub fn is_build_folder(&self, entry: &DirEntry) -> bool {
        entry.file_type().is_dir() && self.is_build_output(entry)
    }

    pub fn is_from_checkout(&self, found: &Metadata) -> bool {
        self.known.is_from_checkout(found)
    }

    /// Whether set-up steps and checks wrote every file in a folder, whatever its name.
    pub fn is_all_made_by_commands(&self, folder: &Path) -> bool {
        let entries = WalkDir::new(folder).into_iter().flatten();
        let mut files = entries.filter(|entry| entry.file_type().is_file() && !is_restless(entry));
        files.all(|entry| entry.metadata().is_ok_and(|found| self.known.made(&found)))
    }

    /// The first file at or under an ignored path that no command or build can make again.
    pub fn written_under(&self, path: &Path) -> Option<PathBuf> {
        let is_disposable = |entry: &DirEntry| self.is_build_output(entry) || is_restless(entry);
        WalkDir::new(path).follow_root_links(false).into_iter().filter_entry(|entry| !is_disposable(entry)).find_map(
            |entry| match entry {
                Ok(entry) if !entry.file_type().is_file() && !entry.file_type().is_symlink() => None,
                Ok(entry) => (!entry.metadata().is_ok_and(|found| self.known.made(&found))).then(|| entry.into_path()),
                // What cannot be looked into is judged as a whole.
                Err(error) => {
                    let path = error.path()?;
                    (!self.known.made(&path.symlink_metadata().ok()?)).then(|| path.into())
                }
            },
        )
    }
}

/// Whether a folder says of itself that a tool can make it again.
pub fn has_build_tag(folder: &Path) -> bool {
    ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|tag| folder.join(tag).exists())
}

fn is_restless(entry: &DirEntry) -> bool {
    let is_in_git_folder = entry.path().parent().is_some_and(|parent| parent.ends_with(".git"));
    is_in_git_folder && RESTLESS_GIT_FILES.iter().any(|name| entry.file_name() == *name)
}

impl Workspace<'_> {
    pub(super) fn sorter(&self) -> Result<Sorter<'_>> {
        let (known, settings) = (&self.state.by_products, &self.repository.settings);
        Ok(Sorter {
            folder: &self.folder,
            known,
            caches: compile(settings.caches.iter().chain(&known.caches))?,
            build_outputs: compile(&settings.build_outputs)?,
            as_checked_out: BTreeSet::new(),
            is_checkout_of_base: known.checkout.as_ref().is_some_and(|checkout| checkout.commit == self.base),
        })
    }

    /// A sorter that also knows which of these paths are still as the checkout left them.
    pub(super) fn sorter_for<'p>(&self, paths: impl IntoIterator<Item = &'p RepoPath>) -> Result<Sorter<'_>> {
        let mut sorter = self.sorter()?;
        let unwritten = paths.into_iter().filter(|path| sorter.has_times_of_checkout(path));
        let (included, others): (Vec<_>, Vec<_>) = unwritten.partition(|path| self.state.includes.has(path));
        sorter.as_checked_out = included.into_iter().chain(self.same_as_in_checkout(others)?).cloned().collect();
        Ok(sorter)
    }

    /// Checks some paths out once more, and compares. Times cannot tell, since a file keeps them when its folder moves.
    fn same_as_in_checkout<'p>(&self, mut paths: Vec<&'p RepoPath>) -> Result<Vec<&'p RepoPath>> {
        let Some(checkout) = self.state.by_products.checkout.as_ref().filter(|_| !paths.is_empty()) else {
            return Ok(Vec::new());
        };
        let index = self.empty_index()?;
        // The commit may have been amended, and then collected as garbage.
        if index.git.commit_of(&checkout.commit)?.is_none() {
            return Ok(Vec::new());
        }
        index.git.run(&["read-tree", &checkout.commit])?;
        let tracked: BTreeSet<_> = index.git.paths(&["ls-files", "-z"])?.into_iter().collect();
        paths.retain(|path| tracked.contains(path));
        let copies = index.folder.path().join("files");
        let prefix = format!("--prefix={}/", files::with_slashes(&copies));
        index.git.feed(&["checkout-index", &prefix, "-z", "--stdin"], paths.iter().copied())?;
        paths.retain(|path| are_alike(&path.under(&copies), &path.under(&self.folder)).unwrap_or(false));
        Ok(paths)
    }

    /// Names untracked files that are never work, in the syntax of `.gitignore`.
    pub fn add_caches(&mut self, patterns: impl IntoIterator<Item = String>) -> Result<()> {
        let known = &mut self.state.by_products.caches;
        let before = known.len();
        known.extend(patterns);
        if known.len() == before { Ok(()) } else { self.save() }
    }

    /// Notes a path's present state as a by-product.
    pub(super) fn record(&mut self, path: &RepoPath, maker: Maker) {
        let version = Version::of(&path.under(&self.folder));
        self.state.by_products.files.insert(path.key(), ByProduct { maker, version });
    }

    /// A step that was killed goes on where it began, so that its first files are not taken for work.
    pub(super) fn begin_set_up(&mut self) -> Result<()> {
        if self.state.by_products.open_set_up.is_none() {
            let work = self.work_on_disk()?.iter().map(|change| change.path.key()).collect();
            self.state.by_products.open_set_up = Some(OpenSetUp { since: self.now()?, work });
        }
        self.save()
    }

    pub(super) fn end_set_up(&mut self) -> Result<()> {
        let (now, changes) = (self.now()?, self.work_on_disk()?);
        let Some(OpenSetUp { since, work }) = self.state.by_products.open_set_up.take() else { return Ok(()) };
        self.state.by_products.add_run(since..now);
        for change in changes.iter().filter(|change| !work.contains(&change.path.key())) {
            self.record(&change.path, Maker::SetUp);
            if change.kind == ChangeKind::Modified {
                self.keep_set_up_version(&change.path)?;
            }
        }
        Ok(())
    }

    /// Where a tracked file is kept as a set-up step left it, by which its lines can later be told from the work.
    pub(super) fn set_up_version(&self, path: &RepoPath) -> PathBuf {
        self.own_folder().join(files::sha256(&path.0))
    }

    fn keep_set_up_version(&self, path: &RepoPath) -> Result<()> {
        let file = path.under(&self.folder);
        if file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_HASHED_BYTES) {
            fs::copy(&file, self.set_up_version(path)).or_fail(format_args!("cannot copy {path}"))?;
        }
        Ok(())
    }

    /// A time that is after every change to a file so far, and not after any that is to come.
    ///
    /// Files get their times from a coarser clock than ours, or from another machine's.
    pub(super) fn now(&self) -> Result<SystemTime> {
        let read = || -> io::Result<SystemTime> {
            let mut probe = tempfile::tempfile_in(self.folder.parent().unwrap_or(&self.folder))?;
            let first = files::changed_at(&probe.metadata()?);
            loop {
                probe.write_all(b".")?;
                let later = files::changed_at(&probe.metadata()?);
                if later != first {
                    return Ok(later);
                }
                std::thread::sleep(Duration::from_micros(500));
            }
        };
        read().or_fail(format_args!("cannot write beside {}", self.folder.display()))
    }
}

fn compile<'p>(patterns: impl IntoIterator<Item = &'p String>) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    for pattern in patterns {
        builder.add_line(None, pattern).or_refuse("bad pattern of by-products")?;
    }
    builder.build().or_refuse("bad pattern of by-products")
}
