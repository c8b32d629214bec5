//! An item's steps. Each can be repeated after a crash, and none knows of the queue or the scheduler.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::git::Git;
use super::item::{Item, Spec, Step};
use crate::error::{Context, Error, Result};
use crate::event::Kind;
use crate::files;
use crate::hook::{self, Project};
use crate::process::{self, Command, Waiter};
use crate::turn::{Host, Permission};

const CHECK_TIMEOUT: Duration = Duration::from_secs(3600);

fn known(value: &Option<String>) -> Result<&str> {
    value.as_deref().ok_or_else(|| Error::failed("its record lacks the result of an earlier step"))
}

/// Makes the worktree anew. No agent has run in it yet, so nothing is lost.
pub fn worktree(waiter: &mut Waiter, repository: &Path, item: &Item) -> Result<()> {
    // Git cannot remove one that it had only begun to make.
    let entries = fs::read_dir(repository.join("worktrees")).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_ours = |entry: &Path| {
        fs::read_to_string(entry.join("gitdir"))
            .is_ok_and(|named| Path::new(named.trim()).parent() == Some(&item.worktree))
    };
    for folder in entries.filter(|entry| is_ours(entry)).chain([item.worktree.clone()]) {
        files::if_found(fs::remove_dir_all(&folder)).or_fail(format_args!("cannot remove {}", folder.display()))?;
    }
    let (mut git, path) = (Git::new(waiter, repository), item.worktree.to_string_lossy());
    // Git reads the other worktrees' records, and fails on one that is half written.
    let _alone = files::lock(&repository.join("launcher/worktrees.lock")).or_fail("cannot lock the worktrees")?;
    git.run(&["worktree", "add", "--quiet", "--no-track", "-B", &item.branch, &path, known(&item.base)?]).map(drop)
}

/// A git that was killed leaves its locks, and the item's worker is their only user.
pub fn recover(waiter: &mut Waiter, repository: &Path, item: &Item) -> Result<()> {
    let _ = fs::remove_file(repository.join(format!("refs/heads/{}.lock", item.branch)));
    if item.step != Step::Worktree {
        let own = Git::new(waiter, &item.worktree).own_folder()?;
        ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"].iter().for_each(|lock| drop(fs::remove_file(own.join(lock))));
    }
    Ok(())
}

/// Runs the project's script. Returns the tree that it leaves, if there is a script.
pub fn script(host: &Host, waiter: &mut Waiter, spec: &Spec, item: &Item) -> Result<Option<String>> {
    let (Some(project), _) = Project::find(&item.worktree.join(&spec.subfolder))? else { return Ok(None) };
    let output = hook::post_checkout(&project, &host.plugins)?;
    host.log.emit(
        Kind::Step,
        || json!({ "step": "script", "output": host.log.redactor.redact(&output).last_lines_after("ran") }),
    );
    Git::new(waiter, &item.worktree).snapshot().map(Some)
}

/// The tree that the turn left. It fails if the agent could have changed something, and did not.
pub fn work(waiter: &mut Waiter, spec: &Spec, item: &Item) -> Result<String> {
    let mut git = Git::new(waiter, &item.worktree);
    let (tree, base) = (git.snapshot()?, git.tree_of(known(&item.base)?)?);
    if spec.permission != Some(Permission::ReadOnly) && tree == *item.prepared_tree.as_ref().unwrap_or(&base) {
        let answer = crate::text::single_line(item.answer.as_deref().unwrap_or_default());
        return Err(Error::failed(format!("the agent changed nothing, and said: {answer}")));
    }
    let Some(prepared) = item.prepared_tree.as_ref().filter(|prepared| **prepared != base) else { return Ok(tree) };
    // What the script made is not the agent's work, unless the agent went on to change it.
    git.with_spare_index(|git| {
        git.run(&["read-tree", &tree])?;
        git.run(&["read-tree", "-i", "-m", "--aggressive", prepared, &tree, &base])?;
        if let Some(merged) = git.ask(&["write-tree"])? {
            return Ok(merged);
        }
        let both = git.run(&["diff", "--name-only", "-z", "--diff-filter=U"])?;
        let paths = both.split_terminator('\0').map(|path| format!(":(literal){path}")).collect::<Vec<_>>();
        git.run(&["add", "--all", "--"].into_iter().chain(paths.iter().map(String::as_str)).collect::<Vec<_>>())?;
        git.run(&["write-tree"])
    })
}

pub fn check(host: &Host, waiter: &mut Waiter, spec: &Spec, item: &Item) -> Result<()> {
    let Some(check) = &spec.check else { return Ok(()) };
    let cwd = item.worktree.join(&spec.subfolder);
    let command = Command { cwd, ..process::shell(check) };
    let finished = process::run(waiter, &command, "", spec.timeout.unwrap_or(CHECK_TIMEOUT))?;
    let end = |text: &str| host.log.redactor.redact(text).end(16 << 10).to_owned();
    host.log.emit(Kind::Step, || {
        json!({ "step": "check", "exit_code": finished.status.code(), "stdout": end(&finished.stdout), "stderr": end(&finished.stderr) })
    });
    finished
        .succeeded()
        .then_some(())
        .ok_or_else(|| Error::failed(format!("the check {}", finished.complaint(&host.log.redactor))))
}

/// Commits the turn's tree, without what the check left. Returns the branch's tip, and the worktree's whole tree.
pub fn commit(waiter: &mut Waiter, item: &Item) -> Result<(String, String)> {
    let (mut git, tree) = (Git::new(waiter, &item.worktree), known(&item.worked_tree)?);
    let mut tip = git.run(&["rev-parse", "HEAD"])?;
    if git.tree_of(&tip)? != tree {
        tip =
            git.commit(tree, &[&tip], &format!("{}\n\nAutopilot item {}, by {}.", item.title, item.id, item.vendor))?;
    }
    let branch = format!("refs/heads/{}", item.branch);
    git.run(&["update-ref", &branch, &tip])?;
    git.run(&["symbolic-ref", "HEAD", &branch])?;
    git.run(&["reset", "--quiet"])?;
    Ok((tip, git.snapshot()?))
}
