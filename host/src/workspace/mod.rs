//! A worktree with its branch: making it ready, taking its changes, checking, committing, merging and removing it.
//!
//! Two laws hold for any repository and any agent. What is committed is exactly what was checked, and holds only the
//! work. And without force, nothing of which there is no other copy is deleted.
//!
//! Every step can be repeated after a crash. One caller at a time may use a workspace.

mod by_products;
mod changes;
mod check;
mod commit;
mod diff;
mod fast_forward;
mod git;
mod ignored;
mod includes;
mod index;
mod inspect;
mod landed;
mod merge;
mod migrate;
mod port;
mod prepare;
mod remove;
mod repository;
mod submodules;
mod trash;
mod visit;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use by_products::ByProducts;
pub use check::Check;
pub use commit::Gate;
pub use diff::Diff;
use git::Git;
pub use merge::{Merge, Target};
pub use migrate::Format1;
pub use repository::Repository;
use serde::{Deserialize, Serialize};

use crate::config::Variable;
use crate::error::{Context, Error, Result};
use crate::files;

pub const PORT_VARIABLE: &str = "LAUNCHER_PORT";

/// What a user may have set to make git faster, and that would hide changes from us or outlive our commands.
const THOROUGH: [&str; 7] = [
    "core.ignoreStat=false",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.trustctime=true",
    "index.sparse=false",
    "submodule.recurse=false",
];

pub struct Workspace<'r> {
    repository: &'r Repository,
    pub folder: PathBuf,
    /// Its full name, from `refs/`.
    branch: String,
    /// The commit that the work started from.
    base: String,
    state: State,
    /// The ignored paths that `only_copy` has judged, for the removal that follows.
    judged_ignored: Option<Vec<PathBuf>>,
}

/// What is kept of a workspace between its steps.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    /// Whether the worktree is still being made, so that nothing in it is anybody's work.
    is_being_made: bool,
    port: Option<u16>,
    /// The set-up steps that have succeeded.
    set_up: BTreeSet<String>,
    by_products: ByProducts,
    includes: includes::Includes,
    /// Ignored files that were somebody's work when a check began.
    ignored_work: BTreeSet<String>,
    /// A check whose changes to the files have not been accounted for.
    unsettled_check: Option<check::Unsettled>,
    /// The commits that we made, and that hold nothing but a checked tree.
    own_commits: BTreeSet<String>,
    /// Whether the worktree shows a merge for a moment, in place of its branch.
    is_visiting: bool,
}

impl<'r> Workspace<'r> {
    /// Reads what is known of it. The worktree need not exist.
    pub fn open(repository: &'r Repository, folder: &Path, branch: &str, base: &str) -> Result<Self> {
        let branch = format!("refs/heads/{branch}");
        let mut workspace = Self {
            repository,
            folder: folder.into(),
            branch,
            base: base.into(),
            state: State::default(),
            judged_ignored: None,
        };
        let path = workspace.state_file();
        let failed = format_args!("cannot read {}", path.display());
        if let Some(stored) = files::if_found(fs::read(&path)).or_fail(failed)? {
            workspace.state = serde_json::from_slice(&stored).or_fail(failed)?;
        }
        Ok(workspace)
    }

    /// For all that runs in it.
    pub fn variables(&self) -> BTreeMap<String, Variable> {
        let port = self.state.port.map(|port| port.to_string());
        [(PORT_VARIABLE.to_owned(), Variable(port))].into()
    }

    /// The branch's last commit, unless the branch is gone.
    pub fn tip(&self) -> Result<Option<String>> {
        self.repository.commit_of(&self.branch)
    }

    fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Where we keep our own files of it.
    fn own_folder(&self) -> PathBuf {
        self.repository.own_folder().join("workspaces").join(self.name())
    }

    fn state_file(&self) -> PathBuf {
        self.own_folder().join("state.json")
    }

    fn save(&self) -> Result<()> {
        let write = || {
            files::create_private_folder(&self.own_folder())?;
            files::write_atomically(&self.state_file(), &serde_json::to_vec(&self.state)?)
        };
        write().or_fail(format_args!("cannot write {}", self.state_file().display()))
    }

    /// Keeps an object from `git gc` for as long as the workspace exists, or until another takes the name.
    fn hold(&self, name: &str, object: &str) -> Result<()> {
        self.git().run(&["update-ref", &format!("{}{name}", self.held_prefix()), object]).map(drop)
    }

    fn held_prefix(&self) -> String {
        format!("refs/launcher/workspaces/{}/", self.name())
    }

    fn git(&self) -> Git<'r> {
        self.git_in(&self.folder)
    }

    fn git_in(&self, folder: &Path) -> Git<'r> {
        let git = THOROUGH.iter().fold(self.repository.git_in(folder), |git, setting| git.with_setting(setting));
        git.with_variables(self.variables())
    }

    /// The folder in which git keeps this worktree's HEAD and index, if the repository has one for it.
    fn find_git_folder(&self) -> Option<PathBuf> {
        let is_ours = |folder: &PathBuf| {
            let named = fs::read_to_string(folder.join("gitdir")).unwrap_or_default();
            files::resolve(&folder.join(named.trim())).is_ok_and(|named| named == self.folder.join(".git"))
        };
        let worktrees = self.repository.git_folder.join("worktrees");
        let others = || Some(fs::read_dir(&worktrees).ok()?.flatten().map(|entry| entry.path()));
        Some(worktrees.join(self.name())).filter(is_ours).or_else(|| others()?.find(is_ours))
    }

    fn git_folder(&self) -> Result<PathBuf> {
        let unknown = || Error::failed(format!("{} is no longer a worktree of this repository", self.folder.display()));
        self.find_git_folder().ok_or_else(unknown)
    }
}
