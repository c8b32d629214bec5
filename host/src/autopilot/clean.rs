//! Clears away the worktrees and branches that are no longer needed.

use serde::Serialize;

use super::Queue;
use super::item::{BRANCH_PREFIX, Item, State};
use super::steps;
use crate::error::{Error, Kind, Result};
use crate::turn::Host;
use crate::workspace::{Repository, Workspace};

/// What became of one item.
#[derive(Default, Serialize)]
pub struct Cleaning {
    pub id: String,
    pub cleaned: bool,
    /// Why it was kept.
    pub reason: Option<String>,
    /// Whether that is an error, and not work that would be lost.
    pub failed: bool,
    /// The refs that now hold its commits which nothing else leads to.
    pub kept_refs: Vec<String>,
}

/// One item's trouble does not keep the others from being cleaned.
pub fn clean(queue: &Queue, host: &Host, only: Option<i64>, force: bool) -> Result<Vec<Cleaning>> {
    let _alone = queue.lock_finished_items()?;
    let is_finished = |item: &Item| matches!(item.state, State::Done | State::Cancelled);
    let mut items = match only {
        Some(id) => vec![queue.item(id)?],
        None => queue.all()?.into_iter().filter(is_finished).collect(),
    };
    // A removal may have been cut off.
    items.retain(|item| !item.cleaned || item.worktree.exists());
    let repository = Repository::at(queue.repository(), &host.config, &host.log.redactor)?;
    let cleaner = Cleaner { queue, repository: &repository, force };
    let mut cleanings = Vec::new();
    for item in items {
        let cleaning = match cleaner.clean(&item) {
            Ok(cleaning) => cleaning,
            Err(error) if error.kind == Kind::Cancelled => return Err(error),
            Err(error) => Cleaning { reason: Some(error.message), failed: true, ..Cleaning::default() },
        };
        cleanings.push(Cleaning { id: item.id.to_string(), ..cleaning });
    }
    Ok(cleanings)
}

struct Cleaner<'a> {
    queue: &'a Queue,
    repository: &'a Repository,
    force: bool,
}

impl Cleaner<'_> {
    fn clean(&self, item: &Item) -> Result<Cleaning> {
        let kept = |reason: String| Ok(Cleaning { reason: Some(reason), ..Cleaning::default() });
        if item.is_live() {
            return kept("it is still in the queue".into());
        }
        if !item.merged && self.queue.live()?.iter().any(|later| later.after == Some(item.id) && later.base.is_none()) {
            return kept("another item is to start from it".into());
        }
        let Some(base) = &item.base else {
            return self.mark(item, false).map(|()| Cleaning { cleaned: true, ..Cleaning::default() });
        };
        let mut workspace = Workspace::open(self.repository, &item.worktree, &item.branch, base)?;
        if !self.force && !item.cleaned {
            workspace = steps::workspace(self.repository, item)?;
            if let Some(reason) = self.loss(item, &self.queue.spec(item.id)?.start, &mut workspace)? {
                return kept(format!("{reason}; --force discards that"));
            }
        }
        self.mark(item, !self.force)?;
        let kept_refs = workspace.remove(self.force)?;
        Ok(Cleaning { cleaned: true, kept_refs, ..Cleaning::default() })
    }

    /// Says what removing it would lose, if anything.
    fn loss(&self, item: &Item, start: &str, workspace: &mut Workspace) -> Result<Option<String>> {
        if let Some(only_copy) = workspace.only_copy()? {
            return Ok(Some(only_copy));
        }
        let here = self.repository.position(&self.repository.main_folder()).ok().map(|position| position.head);
        let mut targets: Vec<String> =
            [Some(start.to_owned()), item.merged_into.clone(), here].into_iter().flatten().collect();
        targets.dedup();
        for tip in workspace.tips()? {
            if !workspace.has_landed(&tip, &targets, BRANCH_PREFIX)? {
                return Ok(Some("it has unmerged work".into()));
            }
        }
        Ok(None)
    }

    /// Comes before the removal, so that no `retry` can start in a worktree that is going.
    fn mark(&self, judged: &Item, has_landed: bool) -> Result<()> {
        let marked = self.queue.change(judged.id, |item| {
            if item.is_live() || item.state != judged.state || item.attempts != judged.attempts {
                return Err(Error::failed("it was retried meanwhile"));
            }
            item.merged |= has_landed && !item.cleaned && item.state == State::Done;
            item.cleaned = true;
            Ok(())
        });
        marked.map(drop)
    }
}
