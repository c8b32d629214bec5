//! Brings an item's work into the user's tree, and clears away what is no longer needed.

use std::path::Path;

use super::Queue;
use super::git::Git;
use super::item::{Item, State};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::hook::{self, Project};
use crate::plugin::Plugins;
use crate::process::Waiter;

/// Merges into the current branch, and runs the project's script. Returns what that printed.
pub fn merge(queue: &Queue, plugins: &Plugins, id: i64) -> Result<String> {
    let item = queue.item(id)?;
    let Some(commit) = item.commit.as_ref().filter(|_| item.state == State::Done) else {
        return Err(Error::refused(format!("item {id} is {}, not done", item.state)));
    };
    let _alone = files::lock(&queue.folder.join("merge.lock")).or_fail("cannot lock the queue")?;
    let mut waiter = Waiter::new()?;
    let mut git = Git::new(&mut waiter, Path::new("."));
    let unchanged = |why: String, hint: String| Err(Error::failed(format!("nothing was merged: {why}")).hint(hint));
    if !git.run(&["status", "--porcelain", "--untracked-files=no"])?.is_empty() {
        return unchanged("the working tree has uncommitted changes".into(), "commit or stash them".into());
    }
    // The branch, since a person may have added to it.
    let work = git.commit_of(&format!("refs/heads/{}", item.branch))?.unwrap_or(commit.clone());
    let head = git.run(&["rev-parse", "HEAD"])?;
    let target = if git.contains(&work, &head)? || git.contains(&head, &work)? {
        work
    } else {
        // The merge is made away from the tree, which then only has to move forward.
        let merged = git.attempt(&["merge-tree", "--write-tree", "--name-only", "--no-messages", &head, &work])?;
        let mut lines = merged.stdout.lines();
        match (merged.status.code(), lines.next()) {
            (Some(0), Some(tree)) => git.commit(tree, &[&head, &work], &format!("Merge item {id}: {}", item.title))?,
            (Some(1), Some(_)) => {
                let why = format!("there is a conflict in {}", lines.collect::<Vec<_>>().join(", "));
                return unchanged(why, format!("resolve it by hand with: git merge {}", item.branch));
            }
            _ => {
                return unchanged(
                    format!("git merge-tree {}", merged.complaint(&plugins.log.redactor)),
                    "git 2.38 or later is needed".into(),
                );
            }
        }
    };
    if let Err(error) = git.run(&["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", &target]) {
        return unchanged(error.message, "move those files away".into());
    }
    queue.change(id, |item| {
        item.merged = true;
        Ok(())
    })?;
    let (project, _) = Project::find(&std::env::current_dir().unwrap_or_default())?;
    let printed = project.map(|project| hook::post_checkout(&project, plugins)).transpose();
    Ok(printed.or_fail(format_args!("item {id} was merged, but the project's script failed"))?.unwrap_or_default())
}

/// Removes worktrees and branches. Returns each item that it looked at, with the reason if it was kept.
pub fn clean(queue: &Queue, only: Option<i64>, force: bool) -> Result<Vec<(i64, Option<&'static str>)>> {
    let finished = |item: &Item| matches!(item.state, State::Done | State::Cancelled);
    let items = match only {
        Some(id) => vec![queue.item(id)?],
        None => queue.all()?.into_iter().filter(finished).collect(),
    };
    let (mut waiter, live) = (Waiter::new()?, queue.live()?);
    let mut clean_one = |item: Item| {
        let kept = if item.is_live() {
            Some("it is still in the queue")
        } else if live.iter().any(|later| later.after == Some(item.id) && later.base.is_none()) {
            Some("another item is to start from it")
        } else if !force && has_unmerged_work(&mut waiter, &item)? {
            Some("it has unmerged work; --force discards that")
        } else {
            remove(queue, &mut waiter, &item).map(|()| None)?
        };
        Ok((item.id, kept))
    };
    items.into_iter().filter(|item| !item.cleaned).map(&mut clean_one).collect()
}

fn has_unmerged_work(waiter: &mut Waiter, item: &Item) -> Result<bool> {
    let mut tips: Vec<String> =
        Git::new(waiter, Path::new(".")).commit_of(&format!("refs/heads/{}", item.branch))?.into_iter().collect();
    if item.worktree.join(".git").exists() {
        let mut git = Git::new(waiter, &item.worktree);
        let tree = Some(git.snapshot()?);
        if tree != item.final_tree && tree != item.prepared_tree && tree != Some(git.tree_of("HEAD")?) {
            return Ok(true);
        }
        tips.extend(git.commit_of("HEAD")?);
    }
    for tip in tips.iter().filter(|tip| Some(*tip) != item.base.as_ref()) {
        // Only a branch of the user's counts, since `clean` may be run from the item's own worktree.
        let holders = Git::new(waiter, Path::new(".")).run(&[
            "for-each-ref",
            "--contains",
            tip,
            "--format=%(refname)",
            "refs/heads",
        ])?;
        if holders.lines().all(|branch| branch.starts_with("refs/heads/autopilot/")) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn remove(queue: &Queue, waiter: &mut Waiter, item: &Item) -> Result<()> {
    let _alone = files::lock(&queue.folder.join("worktrees.lock")).or_fail("cannot lock the worktrees")?;
    let mut git = Git::new(waiter, queue.repository());
    let removed = git.run(&["worktree", "remove", "--force", "--force", &item.worktree.to_string_lossy()]);
    if item.worktree.exists() {
        removed?;
    }
    git.run(&["update-ref", "-d", &format!("refs/heads/{}", item.branch)])?;
    let marked = queue.change(item.id, |item| {
        item.cleaned = true;
        Ok(())
    });
    marked.map(drop)
}
