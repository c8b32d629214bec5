//! Merges a workspace's branch into another, which moves only once the merged tree has passed.

use std::fs;
use std::path::{Path, PathBuf};

use super::changes::Snapshot;
use super::check::Verdict;
use super::commit::Hooks;
use super::git::listed;
use super::inspect::unfinished_operation;
use super::{Check, Gate, Repository, Workspace};
use crate::error::{Error, Result};

/// What is to move.
pub enum Target {
    /// By its full name.
    Branch(String),
    /// The HEAD of this worktree, which is on no branch.
    Detached(PathBuf),
}

pub struct Merge<'a> {
    pub target: &'a Target,
    pub gate: Gate<'a>,
    /// The commit whose tree has passed that gate already.
    pub passed: &'a str,
    /// Makes the worktree, if the merged tree has to be checked there.
    pub check_out: &'a dyn Fn(&mut Workspace) -> Result<()>,
    /// Runs the set-up steps that have not succeeded there.
    pub set_up: &'a dyn Fn(&mut Workspace) -> Result<()>,
}

impl Repository {
    /// The worktree whose files move with the target, if it is checked out. Fails unless it may move.
    fn checkout_of(&self, target: &Target) -> Result<Option<PathBuf>> {
        let folder = match target {
            Target::Detached(folder) => Some(folder.clone()),
            Target::Branch(branch) => {
                self.refuse_if_rewritten(branch)?;
                let has_it =
                    self.checkouts()?.into_iter().find(|it| it.branch.as_ref() == Some(branch) && it.folder.exists());
                has_it.map(|checkout| checkout.folder)
            }
        };
        let Some(folder) = folder else { return Ok(None) };
        let git_folder = self.git_in(&folder).run(&["rev-parse", "--absolute-git-dir"])?;
        if let Some(operation) = unfinished_operation(Path::new(&git_folder)) {
            return Err(Error::failed(format!("{} is in the middle of a {operation}", folder.display()))
                .hint("finish it first"));
        }
        if self.has_uncommitted_changes(&folder)? {
            return Err(
                Error::failed(format!("{} has uncommitted changes", folder.display())).hint("commit or stash them")
            );
        }
        Ok(Some(folder))
    }

    /// During a rebase no worktree is on the branch, and its end would put the branch back.
    fn refuse_if_rewritten(&self, branch: &str) -> Result<()> {
        let linked =
            fs::read_dir(self.git_folder.join("worktrees")).into_iter().flatten().flatten().map(|it| it.path());
        for git_folder in linked.chain([self.git_folder.clone()]) {
            let names = ["rebase-merge/head-name", "rebase-apply/head-name"]
                .map(|file| fs::read_to_string(git_folder.join(file)));
            if names.iter().flatten().any(|name| name.trim() == branch) {
                return Err(Error::failed(format!("{branch} is in the middle of a rebase")).hint("finish it first"));
            }
        }
        Ok(())
    }

    fn commit_of_target(&self, target: &Target) -> Result<String> {
        let (found, name) = match target {
            Target::Branch(branch) => (self.commit_of(branch)?, branch.as_str()),
            Target::Detached(folder) => (self.git_in(folder).commit_of("HEAD")?, "HEAD"),
        };
        found.ok_or_else(|| Error::failed(format!("{name} is gone")).hint("name another branch with --into"))
    }

    /// The tree of a merge, or else the paths that conflict. No file is touched.
    pub(super) fn merged_tree(&self, ours: &str, theirs: &str) -> Result<Result<String, Vec<String>>> {
        // Attributes, such as a changelog's merge driver, are read from a worktree.
        let git = self.git_in(&self.main_folder());
        let arguments = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
        let merged = git.attempt(&arguments)?;
        let mut parts = merged.stdout.split_terminator('\0').map(String::from);
        match (merged.status.code(), parts.next()) {
            (Some(0), Some(tree)) => Ok(Ok(tree)),
            (Some(1), Some(_)) => Ok(Err(parts.collect())),
            _ => Err(git.failure(&arguments, &merged)),
        }
    }
}

impl Workspace<'_> {
    /// Changes all or nothing. Returns the worktree whose files have moved with the target, if there is one.
    pub fn merge(&mut self, merge: &Merge) -> Result<Option<PathBuf>> {
        let repository = self.repository;
        let _alone = repository.lock("merge.lock")?;
        if matches!(merge.target, Target::Branch(branch) if *branch == self.branch) {
            return Err(Error::failed("a branch cannot be merged into itself").hint("name another with --into"));
        }
        // The branch, since a person may have added to it.
        let work = self.tip()?.unwrap_or(merge.passed.into());
        self.refuse_loose_work()?;
        let head = repository.commit_of_target(merge.target)?;
        if repository.git().contains(&head, &work)? {
            return Ok(None);
        }
        let mut checkout = repository.checkout_of(merge.target)?;
        let (merged, has_taken_time) = self.merged_commit(merge, &head, &work)?;
        if has_taken_time {
            checkout = repository.checkout_of(merge.target)?;
        }
        if repository.commit_of_target(merge.target)? != head {
            return Err(Error::failed("the target has moved meanwhile").hint("merge again"));
        }
        match (&checkout, merge.target) {
            (None, Target::Branch(branch)) => {
                repository.git().run(&[
                    "update-ref",
                    "-m",
                    &format!("merge {}", self.branch),
                    branch,
                    &merged,
                    &head,
                ])?;
            }
            (Some(folder), _) | (None, Target::Detached(folder)) => repository.fast_forward(folder, &head, &merged)?,
        }
        Ok(checkout)
    }

    /// Fails if the worktree has work that its branch lacks, such as a person's uncommitted fix.
    pub fn refuse_loose_work(&mut self) -> Result<()> {
        if !self.folder.exists() {
            return Ok(());
        }
        self.recover()?;
        let loose = match self.git().current_branch()? {
            Some(branch) if branch == self.branch => self.uncommitted_work()?,
            _ => Some("it is not on its branch".into()),
        };
        let Some(loose) = loose else { return Ok(()) };
        Err(Error::failed(format!("in {}, {loose}", self.folder.display())).hint("commit that there, or undo it"))
    }

    /// The commit that the target is to move to, and whether anything of the user's has run meanwhile.
    fn merged_commit(&mut self, merge: &Merge, head: &str, work: &str) -> Result<(String, bool)> {
        let git = self.repository.git();
        let fast_forwards = git.ask(&["config", "merge.ff"])?.unwrap_or_default();
        let is_fast_forward = git.contains(work, head)? && fast_forwards != "false";
        if fast_forwards == "only" && !is_fast_forward {
            return Err(Error::failed("git is set to merge.ff=only, and the target has moved on")
                .hint(format!("rebase onto it in {}", self.folder.display())));
        }
        let tree = match is_fast_forward {
            true => git.tree_of(work)?,
            false => self.repository.merged_tree(head, work)?.map_err(|paths| {
                let branch = self.branch.trim_start_matches("refs/heads/");
                Error::failed(format!("there is a conflict in {}", listed(paths)))
                    .hint(format!("resolve it by hand with: git merge {branch}"))
            })?,
        };
        if work != merge.passed {
            self.inspect_submodule_commits(&git.differences(&["diff-tree", head, &tree])?)?;
            self.inspect_lines(head, work, &tree)?;
        }
        let has_passed = git.commit_of(merge.passed)?.is_some() && git.tree_of(merge.passed)? == tree;
        let check = merge.gate.check.as_ref().filter(|_| !has_passed);
        let hooks =
            (merge.gate.hooks && !is_fast_forward).then(|| self.hooks(merge.gate.sandbox.as_ref())).transpose()?;
        let hooks =
            hooks.filter(|it| ["pre-merge-commit", "prepare-commit-msg", "commit-msg"].iter().any(|name| it.has(name)));
        let mut message = merge.gate.message.clone();
        let has_to_visit = check.is_some() || hooks.is_some();
        if has_to_visit {
            (merge.check_out)(self)?;
            (merge.set_up)(self)?;
            self.note_ignored_work(&self.ignored_under(&self.folder)?)?;
            let passed = self.visit(&tree).and_then(|snapshot| {
                self.check_merged(merge, check, &snapshot)?;
                hooks.map_or(Ok(message.clone()), |hooks| self.merge_hooks(&hooks, &snapshot, head, &message))
            });
            let returned = self.end_visit();
            message = passed?;
            returned?;
        }
        let commit = if is_fast_forward { work.into() } else { self.commit_tree(&tree, &[head, work], &message)? };
        Ok((commit, has_to_visit))
    }

    fn check_merged(&mut self, merge: &Merge, check: Option<&Check>, snapshot: &Snapshot) -> Result<()> {
        let mut verdict = self.check(check, snapshot)?;
        // The target may have changed the dependencies that were installed here.
        if matches!(verdict, Verdict::Failed(_)) && self.forget_set_up() {
            (merge.set_up)(self)?;
            verdict = self.check(check, &self.snapshot()?)?;
        }
        match verdict {
            Verdict::Passed(_) => Ok(()),
            Verdict::Failed(error) => Err(Error { message: format!("on the merged tree, {error}"), ..error }),
            Verdict::Overtaken => Err(Error::failed("the worktree was changed during the check")),
        }
    }

    /// Returns the message as they leave it.
    fn merge_hooks(&self, hooks: &Hooks, snapshot: &Snapshot, head: &str, message: &str) -> Result<String> {
        hooks.run(self.as_if_at(head, &snapshot.index)?, "pre-merge-commit", &[])?;
        self.message_after_hooks(hooks, &snapshot.index, message, "merge")
    }
}
