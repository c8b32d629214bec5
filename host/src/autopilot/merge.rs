//! Brings a done item's work into its branch.

use std::path::Path;

use super::Queue;
use super::item::{BRANCH_PREFIX, State};
use super::steps::{self, Steps};
use crate::error::{Context, Error, Result};
use crate::hook::{self, Project};
use crate::turn::Host;
use crate::workspace::{Merge, Repository, Target, Workspace};

pub struct MergeOptions {
    /// A branch, or `HEAD` for whatever is checked out in the current folder.
    pub into: Option<String>,
    pub no_check: bool,
    pub no_verify: bool,
    pub message: Option<String>,
}

pub struct Merged {
    /// The branch's short name, or `HEAD`.
    pub target: String,
    /// What the project's script printed.
    pub output: String,
}

pub fn merge(queue: &Queue, host: &Host, id: i64, options: &MergeOptions) -> Result<Merged> {
    let _alone = queue.lock_finished_items()?;
    let (item, spec) = (queue.item(id)?, queue.spec(id)?);
    let Some(passed) = item.commit.as_ref().filter(|_| item.state == State::Done) else {
        return Err(Error::refused(format!("item {id} is {}, not done", item.state)));
    };
    if item.cleaned {
        return Err(Error::refused(format!("item {id} is cleaned away")));
    }
    let repository = Repository::at(queue.repository(), &host.config, &host.log.redactor)?;
    let steps = Steps { host, repository: &repository, spec: &spec };
    let target = target(&repository, options.into.as_deref(), &spec.start)?;
    // Hooks that check a message know git's own subject.
    let usual_message = || format!("Merge branch '{}'\n\nItem {id}: {}", item.branch, item.title);
    let mut gate = steps.gate(options.message.clone().unwrap_or_else(usual_message))?;
    gate.check.take_if(|_| options.no_check);
    gate.hooks &= !options.no_verify;
    let check_out = |workspace: &mut Workspace| steps.check_out(workspace).map(drop);
    let set_up = |workspace: &mut Workspace| steps.set_up(workspace).map(drop);
    let merge = Merge { target: &target, gate, passed, check_out: &check_out, set_up: &set_up };
    let moved = steps::workspace(&repository, &item).and_then(|mut workspace| workspace.merge(&merge));
    let moved = moved.map_err(|error| Error { message: format!("nothing was merged: {error}"), ..error })?;

    let name = match &target {
        Target::Branch(branch) => branch.clone(),
        Target::Detached(_) => "HEAD".into(),
    };
    let noted = queue.change(id, |item| {
        item.merged = true;
        item.merged_into = Some(name.clone()).filter(|name| name != "HEAD");
        Ok(())
    });
    noted.or_fail(format_args!("item {id} was merged, but the queue could not note it"))?;
    let project =
        moved.map(|folder| Project::find(&folder.join(&spec.subfolder))).transpose()?.and_then(|(project, _)| project);
    let output = project.map(|project| hook::post_checkout(&project, &host.plugins)).transpose();
    let output = output.or_fail(format_args!("item {id} was merged, but the project's script failed"))?;
    Ok(Merged { target: name.trim_start_matches("refs/heads/").into(), output: output.unwrap_or_default() })
}

/// `start` is the branch on which the item was added, or a commit if that was on none.
fn target(repository: &Repository, into: Option<&str>, start: &str) -> Result<Target> {
    match into {
        None if start.starts_with("refs/") => return Ok(Target::Branch(start.into())),
        Some(branch) if branch != "HEAD" => {
            return Ok(Target::Branch(format!("refs/heads/{}", branch.trim_start_matches("refs/heads/"))));
        }
        _ => {}
    }
    let here =
        repository.position(&std::path::absolute(Path::new(".")).or_refuse("cannot find the current folder")?)?;
    if into.is_none() && here.head.starts_with(BRANCH_PREFIX) {
        return Err(Error::refused("the item was added on no branch").hint("name one with --into"));
    }
    Ok(if here.head.starts_with("refs/") { Target::Branch(here.head) } else { Target::Detached(here.top) })
}
