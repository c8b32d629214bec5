//! A worktree's submodules. Each is a clone of its own, which goes with the worktree.

use std::fs;
use std::path::{Path, PathBuf};

use super::Workspace;
use super::git::{Git, RepoPath, fields};
use crate::error::{Context, Kind, Result};
use crate::files;

/// Marks the commit that we checked out as one that the clone did not bring forth.
const PINNED: &str = "refs/remotes/launcher/pinned";

/// An entry of `.gitmodules`.
pub(super) struct Submodule {
    pub name: String,
    pub path: String,
}

impl<'r> Workspace<'r> {
    /// Brings each to the commit that the index names. Returns a warning for each that the user lacks too.
    pub(super) fn check_out_submodules(&self, source: &Path) -> Result<Vec<String>> {
        self.check_out_submodules_of(&self.folder, source, &self.repository.git_folder)
    }

    /// `source` and `source_git_folder` are the user's own copy of the repository in `folder`.
    fn check_out_submodules_of(&self, folder: &Path, source: &Path, source_git_folder: &Path) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for submodule in self.submodules_of(folder)? {
            let (inner, inner_source) = (folder.join(&submodule.path), source.join(&submodule.path));
            let stored = source_git_folder.join("modules").join(&submodule.name);
            let local = git_folder_of(&inner_source).or(stored.join("HEAD").exists().then(|| stored.clone()));
            match self.update(folder, &submodule, local.as_deref()) {
                Err(error) if local.is_none() && error.kind != Kind::Cancelled => {
                    warnings.push(format!("the submodule {} is empty: {error}", submodule.path));
                }
                updated => updated.or_fail(format_args!("cannot check out the submodule {}", submodule.path))?,
            }
            if inner.join(".git").exists() {
                self.git_in(&inner).run(&["update-ref", "--create-reflog", PINNED, "HEAD"])?;
                warnings.extend(self.check_out_submodules_of(&inner, &inner_source, &local.unwrap_or(stored))?);
            }
        }
        Ok(warnings)
    }

    fn update(&self, folder: &Path, submodule: &Submodule, local: Option<&Path>) -> Result<()> {
        let git = self.git_in(folder).with_variable("GIT_TERMINAL_PROMPT", "0");
        let path = format!(":(literal){}", submodule.path);
        let Some(local) = local else {
            return git.run(&["submodule", "-q", "update", "--init", "--", &path]).map(drop);
        };
        let setting = |key: &str, value: &str| format!("submodule.{}.{key}={value}", submodule.name);
        let git = git.with_setting(&setting("active", "true")).with_setting(&setting("update", "checkout"));
        let git = git.with_setting(&setting("url", &local.to_string_lossy()));
        let update = ["submodule", "-q", "update", "--checkout", "--no-recommend-shallow", "--", &path];
        let from_local = git.clone().with_setting("protocol.file.allow=always").run(&update);
        let inner = folder.join(&submodule.path);
        let origin = self.git_of_folder(local).ask(&["config", "remote.origin.url"])?;
        let Some(origin) = origin.filter(|_| inner.join(".git").exists()) else { return from_local.map(drop) };
        self.git_in(&inner).run(&["config", "remote.origin.url", &origin])?;
        // The user's copy may be behind.
        from_local.or_else(|_| git.run(&update)).map(drop)
    }

    /// Those that the index has, and that a sparse checkout has not left out.
    pub(super) fn submodules_of(&self, folder: &Path) -> Result<Vec<Submodule>> {
        if !folder.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let git = self.git_in(folder);
        let listing = git.ask(&["config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"])?;
        let staged = git.pipe(&["ls-files", "-z", "--stage"], Vec::new())?;
        let links = fields(&staged).filter(|entry| entry.starts_with(b"160000"));
        let links: Vec<&[u8]> = links.filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1)).collect();
        let read = |entry: &str| {
            let (key, path) = entry.split_once('\n')?;
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            // A cloned repository's name for it must not lead to another repository on this machine.
            let is_plain = Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)));
            let is_there = links.contains(&path.as_bytes()) && folder.join(path).is_dir();
            (is_plain && is_there).then(|| Submodule { name: name.into(), path: path.into() })
        };
        Ok(listing.unwrap_or_default().split('\0').filter_map(read).collect())
    }

    /// Git in a repository whose worktree may be gone.
    fn git_of_folder(&self, git_folder: &Path) -> Git<'r> {
        self.git_in(git_folder).with_variable("GIT_DIR", git_folder).with_variable("GIT_WORK_TREE", git_folder)
    }

    /// Whether a submodule's commit would still exist without this worktree: upstream, or in the user's own copy.
    pub(super) fn is_shared_submodule_commit(&self, path: &RepoPath, commit: &str) -> Result<bool> {
        let Some(submodule) = self.submodules_of(&self.folder)?.into_iter().find(|it| it.path.as_bytes() == path.0)
        else {
            return Ok(false);
        };
        let reaches = |git_folder: &Path, refs: &str| -> Result<bool> {
            let git = self.git_of_folder(git_folder);
            Ok(git.commit_of(commit)?.is_some() && git.run(&["rev-list", "-1", commit, "--not", refs])?.is_empty())
        };
        let users = self.repository.git_folder.join("modules").join(&submodule.name);
        if users.join("HEAD").exists() && reaches(&users, "--all")? {
            return Ok(true);
        }
        git_folder_of(&path.under(&self.folder)).map_or(Ok(false), |own| reaches(&own, "--remotes"))
    }

    /// Says which of this worktree's submodules has a commit or a stash that is nowhere else.
    pub(super) fn unshared_submodule_commits(&self) -> Result<Option<String>> {
        let Some(modules) = self.find_git_folder().map(|folder| folder.join("modules")) else { return Ok(None) };
        for clone in clones_under(&modules) {
            let name = clone.strip_prefix(&modules).unwrap_or(&clone);
            let own = self.git_of_folder(&clone).run(&[
                "rev-list",
                "--branches",
                "--reflog",
                "HEAD",
                "--not",
                "--remotes",
            ])?;
            // The clone's own log begins at what was the tip of the user's copy.
            let users = self.repository.git_folder.join("modules").join(name);
            let mut unshared = own.lines().map(String::from).collect::<Vec<_>>();
            if !unshared.is_empty() && users.join("HEAD").exists() {
                let git = self.git_of_folder(&users);
                let shared = git.run(&["rev-list", "--all", "--reflog"])?;
                unshared.retain(|commit| !shared.contains(commit));
            }
            if let Some(commit) = unshared.first() {
                return Ok(Some(format!("the submodule {} has the only copy of commit {commit:.12}", name.display())));
            }
        }
        Ok(None)
    }

    /// A submodule and its clone name each other by relative paths, which are wrong once the repository has moved.
    pub(super) fn reconnect_submodules(&self) -> Result<()> {
        self.reconnect_submodules_of(&self.folder, &self.git_folder()?)
    }

    fn reconnect_submodules_of(&self, folder: &Path, git_folder: &Path) -> Result<()> {
        for Submodule { name, path } in self.submodules_of(folder)? {
            let (inner, clone) = (folder.join(&path), git_folder.join("modules").join(name));
            if inner.join(".git").is_file() && clone.exists() {
                fs::write(inner.join(".git"), format!("gitdir: {}\n", files::with_slashes(&clone)))
                    .or_fail(format_args!("cannot connect the submodule {path}"))?;
                self.git_of_folder(&clone).run(&["config", "core.worktree", &inner.to_string_lossy()])?;
                self.reconnect_submodules_of(&inner, &clone)?;
            }
        }
        Ok(())
    }
}

/// The git folder of the repository whose top is this folder.
fn git_folder_of(top: &Path) -> Option<PathBuf> {
    let link = top.join(".git");
    if link.is_dir() {
        return Some(link);
    }
    files::canonicalize(top.join(fs::read_to_string(link).ok()?.trim().strip_prefix("gitdir: ")?)).ok()
}

/// A submodule's name may have slashes, and its own submodules are inside its clone.
fn clones_under(folder: &Path) -> Vec<PathBuf> {
    if folder.join("HEAD").is_file() {
        return [folder.to_owned()].into_iter().chain(clones_under(&folder.join("modules"))).collect();
    }
    fs::read_dir(folder).into_iter().flatten().flatten().flat_map(|entry| clones_under(&entry.path())).collect()
}
