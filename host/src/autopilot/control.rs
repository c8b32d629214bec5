//! What a user does to the queue.

use jiff::Timestamp;

use super::Queue;
use super::item::{Item, Spec, State, Step};
use super::pass::{Signals, release};
use crate::config::folders;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::plugin::wit::cli_adapter::Abilities;
use crate::process::{Identity, Recorded};
use crate::turn::{Host, Permission, Vendor};
use crate::workspace::Repository;

/// Refuses what the vendor could not honour, and warns of what will not be as the user may expect.
pub fn add(queue: &Queue, host: &Host, mut spec: Spec, after: Option<i64>) -> Result<i64> {
    let warn = |message: String| (host.warn)(&Error::failed(message));
    host.config.briefed(spec.role.as_deref(), "")?;
    for (flag, command) in [("--check", &spec.check), ("--prepare", &spec.prepare)] {
        if command.as_ref().is_some_and(|command| command.trim().is_empty()) {
            let empty = Error::refused(format!("{flag} is empty, and would pass anything"));
            return Err(empty.hint("give a command, or leave the flag out"));
        }
    }
    let (profile, request) = spec.chain(&host.config)?.swap_remove(0);
    let vendor = Vendor::load(host, profile, request)?;
    if spec.permission.is_none() && vendor.description.permissions.contains(&Permission::Edit.into()) {
        spec.permission = Some(Permission::Edit);
    }
    spec.permission = spec.permission.or(vendor.request.permission);
    match (spec.budget.max_usd, &spec.vendor) {
        (Some(_), name) if !vendor.can(Abilities::COST) => {
            warn(format!("`{name}` never reports cost, so --max-cost cannot stop it; --max-tokens and --timeout may"))
        }
        (Some(_), name) if !vendor.can(Abilities::RUNNING_COST) => warn(format!(
            "`{name}` reports cost only at the end of a turn, so --max-cost parks the item then, and cannot stop the turn sooner"
        )),
        _ => {}
    }
    if spec.budget.max_tokens.is_some() {
        warn(
            "--max-tokens acts when the vendor reports usage, which may be only at the end of a turn, or never".into(),
        );
    }
    let repository = Repository::at(queue.repository(), &host.config, &host.log.redactor)?;
    let here = repository.position(&std::env::current_dir().or_refuse("cannot find the current folder")?)?;
    let has_uncommitted_changes = repository.has_uncommitted_changes(&here.top)?;
    spec.start = here.head;
    spec.source = Some(here.top);
    spec.subfolder = here.subfolder;
    if has_uncommitted_changes {
        warn("the item starts from the branch's last commit, without your uncommitted changes".into());
    }
    let first_line = spec.prompt.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let title = host.log.redactor.redact(first_line).one_line(72);
    let worktrees = files::canonicalize(folders::state("worktrees")?).unwrap_or_default();
    crate::process::fail_if_stopped()?;
    let id = queue.alone(|| {
        after.map(|id| queue.item(id)).transpose()?;
        let id = queue.insert(&spec)?;
        // No branch or folder of the user's, or of an earlier queue, can have this name.
        let name = format!("{id}-{:08x}", fastrand::u32(..));
        let (branch, worktree) = (format!("autopilot/{name}"), worktrees.join(name));
        let mut item = Item { id, vendor: spec.vendor.clone(), title, after, branch, worktree, ..Item::default() };
        after.into_iter().for_each(|earlier| item.set(State::Waiting, format!("after item {earlier}")));
        queue.save(&item).map(|()| id)
    })?;
    queue.ring();
    Ok(id)
}

fn worker_of(item: &Item) -> Option<Identity> {
    item.worker.as_ref()?.process.alive()
}

fn freeze(signals: &dyn Signals, worker: Identity, frozen: bool) {
    let signal = |member| signals.freeze(member, frozen);
    // What starts after a thaw was never frozen.
    if frozen { worker.visit_family(signal) } else { worker.family().into_iter().for_each(signal) }
}

pub fn set_paused(queue: &Queue, signals: &dyn Signals, paused: bool) -> Result<()> {
    let _deferral = crate::process::Deferral::begin();
    // As the only writer, so that no worker is frozen while it holds the database.
    queue.alone(|| {
        let mut settings = queue.settings()?;
        settings.paused_since = paused.then(|| settings.paused_since.unwrap_or_else(Timestamp::now));
        queue.live()?.iter().filter_map(worker_of).for_each(|worker| freeze(signals, worker, paused));
        queue.save_settings(&settings)
    })?;
    queue.ring();
    Ok(())
}

fn end_worker(queue: &Queue, signals: &dyn Signals, item: &Item) -> Result<()> {
    if let Some(worker) = worker_of(item) {
        freeze(signals, worker, false);
        signals.end(worker);
    }
    let item = queue.item(item.id)?;
    if item.worker.is_some() { release(queue, signals, &item).map(drop) } else { Ok(()) }
}

/// Ends the loop and the workers. Their items go on from the same step at a later pass.
pub fn stop(queue: &Queue, signals: &dyn Signals) -> Result<()> {
    queue.settings()?.looping.and_then(Recorded::alive).into_iter().for_each(|looping| signals.end(looping));
    stop_workers(queue, signals)
}

pub(super) fn stop_workers(queue: &Queue, signals: &dyn Signals) -> Result<()> {
    queue.live()?.iter().try_for_each(|item| end_worker(queue, signals, item))
}

pub fn cancel(queue: &Queue, signals: &dyn Signals, id: i64) -> Result<()> {
    let item = queue.change(id, |item| match item.state {
        State::Done => Err(Error::refused(format!("item {id} is already done"))),
        _ => {
            item.set(State::Cancelled, None);
            Ok(())
        }
    })?;
    end_worker(queue, signals, &item)?;
    queue.ring();
    Ok(())
}

/// Queues an item again. Work that did not pass goes back to its agent, with the reason.
pub fn retry(queue: &Queue, id: i64) -> Result<()> {
    queue.change(id, |item| {
        if !matches!(item.state, State::Parked | State::Cancelled | State::Waiting) || item.cleaned {
            let state = if item.cleaned { "cleaned away".into() } else { item.state.to_string() };
            return Err(Error::refused(format!("item {id} is {state}"))
                .hint("only a parked, cancelled or waiting item is retried"));
        }
        if item.step == Step::Check && item.state == State::Parked {
            (item.step, item.setback) = (Step::Turn, item.reason.clone());
        }
        (item.failures, item.crashes) = (0, 0);
        item.set(State::Ready, None);
        Ok(())
    })?;
    queue.ring();
    Ok(())
}
