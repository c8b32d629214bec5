//! Removes a workspace, once nothing in it is the only copy.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::git::{Difference, listed};
use super::inspect::unfinished_operation;
use super::{Workspace, port};
use crate::error::{Context, Error, Result};
use crate::files;

impl Workspace<'_> {
    /// Says what the worktree has that no commit holds, if anything.
    pub fn only_copy(&mut self) -> Result<Option<String>> {
        if self.state.is_being_made {
            return Ok(None);
        }
        if self.find_git_folder().is_some_and(|folder| folder.join("locked").exists()) {
            return Ok(Some("its worktree is locked".into()));
        }
        if self.folder.exists() {
            self.recover()?;
            if let Some(work) = self.uncommitted_work()? {
                return Ok(Some(work));
            }
            let ignored = self.ignored_under(&self.folder)?;
            let written = self.ignored_work(&ignored)?;
            if !written.is_empty() {
                return Ok(Some(format!("it has ignored files that no script or check made: {}", listed(written))));
            }
            if let Some(repository) = self.ignored_repository_with_work(&ignored)? {
                return Ok(Some(format!("the ignored repository {repository} has work that no remote holds")));
            }
            self.judged_ignored = Some(ignored);
        }
        self.unshared_submodule_commits()
    }

    /// The last commits of the branch and of the worktree.
    pub fn tips(&self) -> Result<BTreeSet<String>> {
        let head = match self.find_git_folder().filter(|_| !self.state.is_being_made) {
            Some(folder) => self.repository.git().with_variable("GIT_DIR", folder).commit_of("HEAD")?,
            None => None,
        };
        Ok(self.tip()?.into_iter().chain(head).collect())
    }

    pub(super) fn uncommitted_work(&self) -> Result<Option<String>> {
        if let Some(operation) = unfinished_operation(&self.git_folder()?) {
            return Ok(Some(format!("an unfinished {operation} is left")));
        }
        let snapshot = self.snapshot()?;
        if let Some(change) = snapshot.stranded.first() {
            return Ok(Some(change.obstacle()));
        }
        let git = self.git();
        let head = git.commit_of("HEAD")?.unwrap_or(self.base.clone());
        // A version that is only staged is a copy too.
        let mut differences = git.differences(&["diff-index", "--cached", &head])?;
        differences.extend(git.differences(&["diff-tree", &head, &snapshot.tree])?);
        let sorter = self.sorter_for(differences.iter().map(|difference| &difference.path))?;
        let is_new = |difference: &Difference| difference.old.is_absent() || difference.new.is_absent();
        differences.retain(|difference| sorter.is_staged_work(&difference.path, is_new(difference)));
        let paths: BTreeSet<_> = differences.iter().map(|difference| &difference.path).collect();
        Ok((!paths.is_empty()).then(|| format!("there is unmerged work that no commit holds: {}", listed(paths))))
    }

    /// Gives a ref to each commit of an agent's or a person's that only this workspace leads to, as one that was
    /// amended or squashed. Returns the refs.
    pub(super) fn keep_commits(&self, is_branch_going: bool) -> Result<Vec<String>> {
        let git = self.repository.git();
        let branch_log = self.repository.git_folder.join("logs").join(&self.branch);
        let logs = self.find_git_folder().map(|folder| folder.join("logs/HEAD")).into_iter().chain([branch_log]);
        let logs: Vec<String> =
            logs.filter_map(|log| fs::read(log).ok()).map(|log| String::from_utf8_lossy(&log).into()).collect();
        let mut visited = self.tips()?;
        visited.extend(
            logs.iter().flat_map(|log| log.lines()).filter_map(|entry| entry.split(' ').nth(1)).map(String::from),
        );
        if visited.is_empty() {
            return Ok(Vec::new());
        }
        let own_branch = format!("--exclude={}", self.branch);
        let mut list = vec!["rev-list", "--topo-order", "--parents", "--ignore-missing", "--stdin", "--not"];
        list.extend(is_branch_going.then_some(own_branch.as_str()));
        list.push("--glob=refs/*");
        let unreached = git.pipe(&list, visited.into_iter().map(|commit| commit + "\n").collect::<String>().into())?;
        // Children come first, so a commit that a kept one leads to is known by the time that it is met.
        let (mut kept, mut reached) = (Vec::new(), BTreeSet::new());
        for line in String::from_utf8_lossy(&unreached).lines() {
            let mut commits = line.split(' ').map(String::from);
            let commit = commits.next().unwrap_or_default();
            if !reached.contains(&commit) {
                if self.state.own_commits.contains(&commit) {
                    continue;
                }
                let name = format!("refs/launcher/kept/{}/{commit:.12}", self.name());
                git.run(&["update-ref", &name, &commit])?;
                kept.push(name);
            }
            reached.extend(commits);
        }
        Ok(kept)
    }

    /// Removes the worktree and the branch. Unless `force` is set, it returns the refs that now keep their commits.
    pub fn remove(mut self, force: bool) -> Result<Vec<String>> {
        let checkouts = self.repository.checkouts()?;
        let elsewhere =
            checkouts.iter().find(|it| it.branch.as_ref() == Some(&self.branch) && it.folder != self.folder);
        if let Some(checkout) = elsewhere {
            return Err(Error::failed(format!("its branch is checked out in {}", checkout.folder.display())));
        }
        let kept = if force { Vec::new() } else { self.keep_commits(true)? };
        if !force && !self.state.is_being_made && self.folder.exists() {
            let ignored = match self.judged_ignored.take() {
                Some(ignored) => ignored,
                None => self.ignored_under(&self.folder)?,
            };
            self.trash_ignored_files(&ignored)?;
        }
        self.delete_worktree()?;
        let refs = [self.branch.clone(), self.held_prefix() + "checked", self.held_prefix() + "aside"];
        let deletions: String = refs.iter().map(|name| format!("delete {name}\n")).collect();
        self.repository.git().pipe(&["update-ref", "--stdin"], deletions.into())?;
        if let Some(port) = self.state.port {
            port::release(port, &self.folder);
        }
        remove_tree(&self.own_folder()).map(|()| kept)
    }

    /// Git's own command fails on a worktree that is half made, or that has a folder without write permission.
    pub(super) fn delete_worktree(&self) -> Result<()> {
        let half_made = self.repository.git_folder.join("worktrees").join(self.name());
        let git_folder = self.find_git_folder().or(Some(half_made).filter(|it| !it.join("gitdir").exists()));
        remove_tree(&self.folder)?;
        let _alone = self.repository.lock_worktrees()?;
        git_folder.map_or(Ok(()), |folder| remove_tree(&folder))
    }
}

fn remove_tree(folder: &Path) -> Result<()> {
    files::remove_tree(folder).or_fail(format_args!("cannot remove {}", folder.display()))
}
