//! The repository that workspaces belong to.

use std::cell::RefCell;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::git::{Git, fields};
use crate::config::{Config, WorkspaceSettings};
use crate::error::{Context, Error, Result};
use crate::event::Redactor;
use crate::files;
use crate::process::Waiter;

pub struct Repository {
    /// The folder that all of its worktrees share.
    pub git_folder: PathBuf,
    pub(super) waiter: RefCell<Waiter>,
    pub(super) redactor: Redactor,
    pub(super) settings: WorkspaceSettings,
}

/// Where a user stands in a repository.
pub struct Position {
    /// The branch, by its full name, or else the commit.
    pub head: String,
    /// The top of the worktree.
    pub top: PathBuf,
    /// The folder, from there.
    pub subfolder: PathBuf,
}

/// One of the repository's worktrees, the main one included.
pub(super) struct Checkout {
    pub folder: PathBuf,
    pub branch: Option<String>,
}

impl Repository {
    pub fn at(git_folder: &Path, config: &Config, redactor: &Redactor) -> Result<Self> {
        Ok(Self {
            git_folder: git_folder.into(),
            waiter: Waiter::new()?.into(),
            redactor: redactor.clone(),
            settings: config.settings.workspace.clone(),
        })
    }

    /// The shared git folder of the repository that a folder is in.
    pub fn locate(folder: &Path) -> Result<PathBuf> {
        let unlocated = Self {
            git_folder: folder.into(),
            waiter: Waiter::new()?.into(),
            redactor: Redactor::default(),
            settings: WorkspaceSettings::default(),
        };
        let git = unlocated.git();
        let arguments = ["rev-parse", "--path-format=absolute", "--git-common-dir"];
        let finished = git.attempt(&arguments)?;
        if !finished.succeeded() {
            return Err(
                Error::refused(git.failure(&arguments, &finished).to_string()).hint("run this inside a repository")
            );
        }
        let found = finished.stdout;
        files::canonicalize(&found).or_fail(found)
    }

    pub(super) fn git(&self) -> Git<'_> {
        self.git_in(&self.git_folder)
    }

    pub(super) fn git_in(&self, folder: &Path) -> Git<'_> {
        Git::new(self, folder)
    }

    /// The main worktree, or the git folder of a repository that has none beside it.
    pub fn main_folder(&self) -> PathBuf {
        let parent = self.git_folder.parent().filter(|_| self.git_folder.ends_with(".git"));
        parent.unwrap_or(&self.git_folder).into()
    }

    pub(super) fn own_folder(&self) -> PathBuf {
        self.git_folder.join("launcher")
    }

    /// Waits for the only lock of this name.
    pub(super) fn lock(&self, name: &str) -> Result<File> {
        let path = self.own_folder().join(name);
        files::create_private_folder(&self.own_folder())
            .and_then(|()| files::lock(&path))
            .or_fail(format_args!("cannot lock {}", path.display()))
    }

    pub fn commit_of(&self, name: &str) -> Result<Option<String>> {
        self.git().commit_of(name)
    }

    /// Whether a branch exists, and has this commit.
    pub fn contains(&self, branch: &str, commit: &str) -> Result<bool> {
        self.commit_of(branch)?.map_or(Ok(false), |tip| self.git().contains(&tip, commit))
    }

    pub fn position(&self, folder: &Path) -> Result<Position> {
        let git = self.git_in(folder);
        let commit =
            git.commit_of("HEAD")?.ok_or_else(|| Error::refused("the repository has no commit to start from"))?;
        let places = git.run(&["rev-parse", "--show-toplevel", "--show-prefix"])?;
        let (top, subfolder) = places.split_once('\n').unwrap_or((&places, ""));
        Ok(Position { head: git.current_branch()?.unwrap_or(commit), top: top.into(), subfolder: subfolder.into() })
    }

    /// Whether a tracked file of a worktree differs from its last commit. Submodules are left to their users.
    pub fn has_uncommitted_changes(&self, folder: &Path) -> Result<bool> {
        let status = ["status", "--porcelain", "--untracked-files=no", "--ignore-submodules=all"];
        Ok(!self.git_in(folder).run(&status)?.is_empty())
    }

    pub(super) fn checkouts(&self) -> Result<Vec<Checkout>> {
        let _alone = self.lock_worktrees()?;
        let listing = self.git().pipe(&["worktree", "list", "--porcelain", "-z"], Vec::new())?;
        let mut checkouts = Vec::new();
        for field in fields(&listing) {
            if let Some(folder) = field.strip_prefix(b"worktree ") {
                checkouts.push(Checkout { folder: files::path_from_bytes(folder), branch: None });
            } else if let (Some(branch), Some(checkout)) = (field.strip_prefix(b"branch "), checkouts.last_mut()) {
                checkout.branch = Some(String::from_utf8_lossy(branch).into());
            }
        }
        Ok(checkouts)
    }

    /// Git reads the other worktrees' records, and fails on one that is half written.
    pub(super) fn lock_worktrees(&self) -> Result<File> {
        self.lock("worktrees.lock")
    }
}
