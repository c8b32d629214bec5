//! Makes a worktree that is ready to build.

use std::fs;
use std::path::Path;

use super::{Check, State, Workspace, port};
use crate::error::{Context, Error, Result};
use crate::files;

impl Workspace<'_> {
    /// Makes the worktree if it is not there, and mends what a crash or a move has left of one that is.
    ///
    /// `source` is the user's own checkout. Returns warnings of what is missing.
    pub fn make_ready(&mut self, source: &Path) -> Result<Vec<String>> {
        self.remove_stale_locks();
        let mut warnings = Vec::new();
        if self.state.is_being_made || !self.folder.exists() {
            warnings = self.check_out(source)?;
        }
        self.learn_included_secrets();
        self.recover()?;
        if self.state.port.is_none() {
            self.state.port = Some(port::reserve(&self.folder)?);
            self.save()?;
        }
        if !self.is_set_up("post-checkout") {
            self.run_post_checkout_hook()?;
        }
        Ok(warnings)
    }

    /// Puts an existing worktree back into the state in which our steps leave it.
    pub(super) fn recover(&mut self) -> Result<()> {
        self.reconnect()?;
        self.end_visit()?;
        self.put_back_set_aside()
    }

    /// A git that was killed leaves its locks, and our caller is their only user.
    fn remove_stale_locks(&self) {
        let shared = [self.branch.clone(), self.held_prefix() + "checked", self.held_prefix() + "aside"];
        let shared = shared.map(|name| self.repository.git_folder.join(name + ".lock"));
        let own = self
            .find_git_folder()
            .map(|folder| ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"].map(|it| folder.join(it)));
        for lock in shared.into_iter().chain(own.into_iter().flatten()) {
            let _ = fs::remove_file(lock);
        }
    }

    /// A worktree names its repository by a path, which is wrong once that has moved.
    fn reconnect(&self) -> Result<()> {
        let (link, git_folder) = (self.folder.join(".git"), self.git_folder()?);
        let failed = format_args!("cannot connect {} to its repository", self.folder.display());
        let named = files::if_found(fs::read_to_string(&link)).or_fail(failed)?.unwrap_or_default();
        let named = named.trim().strip_prefix("gitdir: ").map(|path| files::canonicalize(self.folder.join(path)));
        match named {
            Some(Ok(named)) if named == git_folder => Ok(()),
            Some(Ok(_)) => Err(Error::failed(format!("{} belongs to another repository", self.folder.display()))),
            _ => {
                fs::write(&link, format!("gitdir: {}\n", files::with_slashes(&git_folder))).or_fail(failed)?;
                self.reconnect_submodules()
            }
        }
    }

    fn check_out(&mut self, source: &Path) -> Result<Vec<String>> {
        if !self.state.is_being_made {
            // Somebody has deleted the folder, but git's own folder for it may hold commits.
            if let Some(copy) = self.unshared_submodule_commits()? {
                return Err(Error::failed(format!("its worktree is gone, and {copy}")));
            }
            self.keep_commits(false)?;
            let own_commits = std::mem::take(&mut self.state.own_commits);
            self.state = State { is_being_made: true, port: self.state.port, own_commits, ..State::default() };
            self.save()?;
        }
        self.delete_worktree()?;
        let start = self.tip()?.unwrap_or(self.base.clone());
        let (folder, branch) = (self.folder.to_string_lossy(), self.branch.trim_start_matches("refs/heads/"));
        let alone = self.repository.lock_worktrees()?;
        let add = ["worktree", "add", "--quiet", "--no-checkout", "--no-track", "-B", branch, &folder, &start];
        self.repository.git().run(&add)?;
        drop(alone);
        let began = self.now()?;
        // Zero is one worker for each processor.
        self.git().with_setting("checkout.workers=0").run(&["read-tree", "--reset", "-u", "HEAD"])?;
        let warnings = self.check_out_submodules(source)?;
        self.copy_includes(source)?;
        self.state.by_products.checked_out(start, began..self.now()?);
        self.state.is_being_made = false;
        self.save().map(|()| warnings)
    }

    /// `git worktree add` would have run it, but its failure must not cost us the worktree.
    fn run_post_checkout_hook(&mut self) -> Result<()> {
        let hooks = self.hooks(None)?;
        if !hooks.has("post-checkout") {
            self.state.set_up.insert("post-checkout".into());
            return self.save();
        }
        self.set_up("post-checkout", |workspace| {
            let head = workspace.git().run(&["rev-parse", "HEAD"])?;
            hooks.run(workspace.git(), "post-checkout", &[&"0".repeat(head.len()), &head, "1"])
        })
    }

    pub fn is_set_up(&self, step: &str) -> bool {
        self.state.set_up.contains(step)
    }

    /// Has the project's own steps run again. Returns whether there are any.
    pub(super) fn forget_set_up(&mut self) -> bool {
        self.state.set_up.extract_if(.., |step| !step.starts_with("post-")).count() > 0
    }

    /// Runs a step that makes the worktree ready, and remembers its success. What it writes is nobody's work.
    pub fn set_up(&mut self, step: &str, run: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        self.begin_set_up()?;
        let result = run(self);
        self.end_set_up()?;
        if result.is_ok() {
            self.state.set_up.insert(step.into());
        }
        self.save().and(result)
    }

    /// Runs a user's command as a set-up step, unless it has succeeded here.
    pub fn prepare(&mut self, command: &Check) -> Result<()> {
        if self.is_set_up("prepare") {
            return Ok(());
        }
        self.set_up("prepare", |workspace| workspace.run_command(command, "--prepare"))
    }
}
