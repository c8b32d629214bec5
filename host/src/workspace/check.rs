//! Runs a check on a snapshot, and keeps what the check writes out of the work.
//!
//! A file that appears during a check is the check's. One of the work's own files that changes meanwhile may be a
//! formatter's doing, or a person's fix. So the change is set aside and the check is run again: what it writes again
//! is the check's, and the rest is put back as work.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::by_products::Maker;
use super::changes::{Change, ChangeKind, Snapshot};
use super::git::{Difference, RepoPath};
use super::index::Index;
use super::{Workspace, trash};
use crate::error::{Context, Error, Kind, Result};
use crate::files;
use crate::process::{self, Command, Finished};
use crate::sandbox::Policy;

/// A user's shell command.
pub struct Check<'a> {
    pub line: &'a str,
    /// Where it runs, from the top of the worktree.
    pub subfolder: PathBuf,
    pub timeout: Duration,
    pub sandbox: Option<Policy>,
    /// Is told of each run.
    pub report: Box<dyn Fn(&Finished) + 'a>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Unsettled {
    /// The tree that the check was given.
    tree: String,
    /// That tree with the changes whose author is in doubt, while they are off the disk.
    set_aside: Option<String>,
}

impl Unsettled {
    pub fn of(tree: String) -> Self {
        Self { tree, set_aside: None }
    }
}

/// What became of a check on one tree.
pub enum Verdict {
    /// With the files that it rewrote on its way, and that are now as it found them.
    Passed(Vec<RepoPath>),
    Failed(Error),
    /// Somebody else has changed the files, so it says nothing of them.
    Overtaken,
}

impl<'r> Workspace<'r> {
    /// Fails unless the command passes. `what` names it in the error.
    pub(super) fn run_command(&self, check: &Check, what: &str) -> Result<()> {
        let mut command = Command { cwd: self.folder.join(&check.subfolder), ..process::shell(check.line) };
        command.variables.extend(self.variables().into_iter().map(|(name, value)| (name, value.0)));
        check.sandbox.iter().for_each(|policy| policy.confine_check(&mut command, &self.folder, &[]));
        let finished = process::run(&mut self.repository.waiter.borrow_mut(), &command, "", check.timeout)?;
        (check.report)(&finished);
        if finished.succeeded() {
            return Ok(());
        }
        let output = [&*finished.stdout, &finished.stderr].concat();
        let cause = check.sandbox.as_ref().and_then(|policy| policy.explain(&output));
        let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
        Err(Error::failed(format!("{what} {}{cause}", finished.complaint(&self.repository.redactor))))
    }

    pub(super) fn check(&mut self, check: Option<&Check>, snapshot: &Snapshot) -> Result<Verdict> {
        let Some(check) = check else { return Ok(Verdict::Passed(Vec::new())) };
        let (index, tree) = (&snapshot.index, &snapshot.tree_on_disk);
        self.hold("checked", tree)?;
        self.state.unsettled_check = Some(Unsettled::of(tree.clone()));
        let (mut result, changed) = self.observe(check, index)?;
        let mut is_overtaken = false;
        let mut rewritten = Vec::new();
        if !changed.is_empty() {
            let aside = self.set_aside(index, tree, &changed)?;
            let (second_result, changed_again) = self.observe(check, index)?;
            result = result.and(second_result);
            self.restore(index, &changed_again)?;
            let written: BTreeSet<_> = changed_again.iter().map(|change| &change.path).collect();
            let others: Vec<_> = aside.into_iter().filter(|difference| !written.contains(&difference.path)).collect();
            self.put_back(&others)?;
            is_overtaken = !others.is_empty();
            rewritten = written.into_iter().cloned().collect();
        }
        self.state.unsettled_check = None;
        self.save()?;
        Ok(match result {
            _ if is_overtaken => Verdict::Overtaken,
            Ok(()) => Verdict::Passed(rewritten),
            Err(error) => Verdict::Failed(error),
        })
    }

    /// Accounts for a check that was cut off. Anybody may have written since, so it is run again to see what it writes.
    pub(super) fn settle_check(&mut self, check: Option<&Check>) -> Result<()> {
        let Some(Unsettled { tree, .. }) = self.state.unsettled_check.clone() else { return Ok(()) };
        let index = self.working_index()?;
        index.git.run(&["read-tree", "-i", "--reset", &tree])?;
        let mut changed = self.work_against(&index)?;
        changed.retain(|change| change.submodule.is_none() && change.kind != ChangeKind::NestedRepository);
        if let Some(check) = check.filter(|_| !changed.is_empty()) {
            let aside = self.set_aside(&index, &tree, &changed)?;
            let (_, changed_again) = self.observe(check, &index)?;
            let written = self.differences_on_disk(&index, &tree, &changed_again)?.1;
            self.restore(&index, &changed_again)?;
            // A person's fix to a file that the check also rewrites is not what the check makes of it.
            let is_the_checks = |difference: &Difference| match difference.old.is_absent() {
                true => self.sorter().is_ok_and(|sorter| sorter.is_recorded(&difference.path)),
                false => written.iter().any(|it| it.path == difference.path && it.new.id == difference.new.id),
            };
            let others: Vec<_> = aside.into_iter().filter(|difference| !is_the_checks(difference)).collect();
            self.put_back(&others)?;
        }
        self.state.unsettled_check = None;
        self.save()
    }

    /// Runs the check once. Returns its result, and the index's files that it or somebody else has changed.
    fn observe(&mut self, check: &Check, index: &Index) -> Result<(Result<()>, Vec<Change>)> {
        let by_products = self.remove_leftovers(index)?;
        self.save()?;
        let began = self.now()?;
        let result = self.run_command(check, "the check");
        let ended = self.now()?;
        self.state.by_products.add_run(began..ended);
        let mut changed = Vec::new();
        for change in self.work_against(index)? {
            match change.kind {
                _ if by_products.contains(&change.path) => self.record(&change.path, Maker::SetUp),
                ChangeKind::Modified | ChangeKind::Deleted if change.submodule.is_none() => changed.push(change),
                _ => self.record(&change.path, Maker::Check),
            }
        }
        match result {
            Err(error) if error.kind == Kind::Cancelled => {
                // A visit must leave the files as it found them, and no later run will tell whose these are.
                if self.state.is_visiting {
                    let modified = changed.iter().filter(|change| change.kind == ChangeKind::Modified);
                    trash::discard(&self.folder, &modified.map(|change| change.path.relative()).collect::<Vec<_>>())?;
                    self.restore(index, &changed)?;
                } else if changed.is_empty() {
                    self.state.unsettled_check.take_if(|unsettled| unsettled.set_aside.is_none());
                }
                self.save().and(Err(error))
            }
            result => self.save().map(|()| (result, changed)),
        }
    }

    /// Removes what earlier checks left, which must not help this one to pass. Returns the by-products that stay.
    pub(super) fn remove_leftovers(&mut self, index: &Index) -> Result<BTreeSet<RepoPath>> {
        let mut staying = BTreeSet::new();
        if self.state.by_products.has_no_files() {
            return Ok(staying);
        }
        let sorter = self.sorter()?;
        let mut removed = Vec::new();
        for Change { path, kind, .. } in self.changes(index)?.into_iter().filter(|it| sorter.is_recorded(&it.path)) {
            let is_untracked = matches!(kind, ChangeKind::Untracked | ChangeKind::NestedRepository);
            if is_untracked && self.state.by_products.maker(&path) == Some(Maker::Check) {
                removed.push(path);
            } else {
                staying.insert(path);
            }
        }
        trash::discard(&self.folder, &removed.iter().map(RepoPath::relative).collect::<Vec<_>>())?;
        removed.iter().for_each(|path| self.state.by_products.forget(path));
        Ok(staying)
    }

    /// Removes a file, and the folders that this leaves empty.
    fn remove_file(&self, path: &RepoPath) -> Result<()> {
        files::remove_entry(&path.under(&self.folder)).or_fail(format_args!("cannot remove {path}"))?;
        files::remove_empty_parents(&path.under(&self.folder), &self.folder);
        Ok(())
    }

    /// A tree of the index with these changes, and how that differs from `tree`, which is the index's.
    fn differences_on_disk(&self, index: &Index, tree: &str, changed: &[Change]) -> Result<(String, Vec<Difference>)> {
        let copy = self.copy_of_index(&index.folder.path().join("index"))?;
        self.stage(&copy, changed)?;
        let changed_tree = copy.git.run(&["write-tree"])?;
        let differences = copy.git.differences(&["diff-tree", tree, &changed_tree])?;
        Ok((changed_tree, differences))
    }

    /// Stores some changes, and then undoes them.
    fn set_aside(&mut self, index: &Index, tree: &str, changed: &[Change]) -> Result<Vec<Difference>> {
        let (aside, differences) = self.differences_on_disk(index, tree, changed)?;
        self.hold("aside", &aside)?;
        self.state.unsettled_check = Some(Unsettled { tree: tree.into(), set_aside: Some(aside) });
        self.save()?;
        self.restore(index, changed).map(|()| differences)
    }

    /// Makes the files at these paths as the index has them.
    pub(super) fn restore(&self, index: &Index, changed: &[Change]) -> Result<()> {
        let (untracked, tracked): (Vec<_>, Vec<_>) = changed.iter().partition(|it| it.kind == ChangeKind::Untracked);
        untracked.iter().try_for_each(|change| self.remove_file(&change.path))?;
        index
            .git
            .feed(&["checkout-index", "--force", "-u", "-z", "--stdin"], tracked.iter().map(|it| &it.path))
            .map(drop)
    }

    fn put_back(&self, differences: &[Difference]) -> Result<()> {
        let (deleted, written): (Vec<_>, Vec<_>) = differences.iter().partition(|it| it.new.is_absent());
        deleted.iter().try_for_each(|difference| self.remove_file(&difference.path))?;
        let index = self.empty_index()?;
        index.git.set_entries(written.iter().map(|it| (&it.path, &it.new)))?;
        index.git.feed(&["checkout-index", "--force", "-z", "--stdin"], written.iter().map(|it| &it.path)).map(drop)
    }

    /// After a crash, puts back what was set aside, except where a file has changed since.
    pub(super) fn put_back_set_aside(&mut self) -> Result<()> {
        let Some(Unsettled { tree, set_aside: Some(aside) }) = self.state.unsettled_check.clone() else {
            return Ok(());
        };
        let index = self.working_index()?;
        index.git.run(&["read-tree", "-i", "--reset", &tree])?;
        let changed: BTreeSet<_> = self.changes(&index)?.into_iter().map(|change| change.path).collect();
        let mut differences = index.git.differences(&["diff-tree", &tree, &aside])?;
        differences.retain(|difference| !changed.contains(&difference.path));
        self.put_back(&differences)?;
        self.state.unsettled_check = Some(Unsettled::of(tree));
        self.save()
    }
}
