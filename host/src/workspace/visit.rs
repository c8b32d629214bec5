//! Shows another tree in a worktree for a moment, since all that a check needs is already built there.

use std::collections::BTreeSet;

use super::Workspace;
use super::changes::{ChangeKind, Snapshot};
use crate::error::Result;

impl<'r> Workspace<'r> {
    /// The branch stays as it is.
    pub(super) fn visit(&mut self, tree: &str) -> Result<Snapshot<'r>> {
        let git = self.git().with_setting("user.name=launcher").with_setting("user.email=launcher@localhost");
        let commit =
            git.run(&["commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "A merge that is being checked", tree])?;
        self.state.own_commits.insert(commit.clone());
        self.state.is_visiting = true;
        self.save()?;
        self.switch(&["--detach", &commit], &commit)?;
        self.snapshot()
    }

    pub(super) fn end_visit(&mut self) -> Result<()> {
        if !self.state.is_visiting {
            return Ok(());
        }
        self.put_back_set_aside()?;
        let branch = self.branch.clone();
        self.switch(&[branch.trim_start_matches("refs/heads/")], &branch)?;
        self.state.is_visiting = false;
        self.state.unsettled_check = None;
        self.save()
    }

    /// Git refuses to switch over a changed file, so the by-products that are in the way go first.
    fn switch(&mut self, arguments: &[&str], commit: &str) -> Result<()> {
        let git = self.git().without_hooks();
        let differences = git.differences(&["diff-tree", "HEAD", commit])?;
        let differing: BTreeSet<_> = differences.iter().map(|difference| &difference.path).collect();
        let index = self.working_index()?;
        let mut in_the_way = self.changes(&index)?;
        let sorter = self.sorter_for(in_the_way.iter().map(|change| &change.path))?;
        // A file with both work and a set-up step's lines has its work in the branch.
        in_the_way.retain(|change| {
            let is_by_product = !sorter.is_work(change) || self.set_up_version(&change.path).exists();
            differing.contains(&change.path) && change.kind != ChangeKind::NestedRepository && is_by_product
        });
        self.restore(&index, &in_the_way)?;
        in_the_way.iter().for_each(|change| self.state.by_products.forget(&change.path));
        git.run(&[&["switch", "--quiet", "--no-overwrite-ignore"], arguments].concat())?;
        if differences.iter().any(|difference| difference.new.is_submodule()) {
            self.check_out_submodules(&self.repository.main_folder())?;
        }
        Ok(())
    }
}
