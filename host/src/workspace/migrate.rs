//! Takes over a worktree of which format 1 of the queue has stored only trees.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Workspace;
use super::by_products::Maker;
use super::check::Unsettled;
use crate::error::Result;

/// The worktree's content after the project's script, after the turn, and after the commit.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Format1 {
    #[serde(skip_serializing_if = "Option::is_none")]
    prepared_tree: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worked_tree: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    final_tree: Option<String>,
}

impl Workspace<'_> {
    /// Learns the by-products from those trees, unless more is known. `git gc` may have taken any of them.
    pub fn migrate(&mut self, stored: &Format1, script_step: &str) -> Result<()> {
        if self.state_file().exists() || !self.folder.exists() {
            return Ok(());
        }
        self.recover()?;
        self.state.set_up.insert("post-checkout".into());
        let git = self.git();
        let existing = |tree: &Option<String>| tree.clone().filter(|tree| git.tree_of(tree).is_ok());
        if stored.prepared_tree.is_some() {
            self.state.set_up.insert(script_step.into());
        }
        if let Some(prepared) = existing(&stored.prepared_tree) {
            self.record_between(&self.base.clone(), &prepared, Maker::SetUp)?;
        }
        match (existing(&stored.worked_tree), existing(&stored.final_tree)) {
            (Some(worked), Some(last)) => self.record_between(&worked, &last, Maker::Check)?,
            (Some(worked), None) if stored.final_tree.is_none() => {
                self.hold("checked", &worked)?;
                self.state.unsettled_check = Some(Unsettled::of(worked));
            }
            _ => {}
        }
        self.save()
    }

    /// Records the paths in which `later` differs from `earlier`, where the files are still as in `later`.
    fn record_between(&mut self, earlier: &str, later: &str, maker: Maker) -> Result<()> {
        let index = self.working_index()?;
        index.git.run(&["read-tree", "-i", "--reset", later])?;
        let changed: BTreeSet<_> = self.changes(&index)?.into_iter().map(|change| change.path).collect();
        for difference in index.git.differences(&["diff-tree", earlier, later])? {
            if !changed.contains(&difference.path) && self.state.by_products.maker(&difference.path).is_none() {
                self.record(&difference.path, maker);
            }
        }
        Ok(())
    }
}
