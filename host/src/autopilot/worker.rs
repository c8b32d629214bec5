//! The process that claims one item, and takes it through its steps.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::item::{Item, State, Step, Worker};
use super::steps::{self, Steps};
use super::{Queue, attempt};
use crate::config::Config;
use crate::error::{Error, Kind, Result};
use crate::event::Kind as Event;
use crate::process::{Recorded, detached};
use crate::text;
use crate::turn::{Audience, Host, Notice, Outcome, Runner, Spending};
use crate::workspace::{Repository, Workspace};

/// The first argument that makes this binary a worker.
pub const WORKER_COMMAND: &str = "__work";
pub const MARK_VARIABLE: &str = "LAUNCHER_WORKER";

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub queue: PathBuf,
    pub id: i64,
}

/// A claimed item. It is saved only while the claim stands.
struct Claim {
    queue: Queue,
    item: RefCell<Item>,
}

impl Claim {
    fn save(&self, change: impl FnOnce(&mut Item)) -> Result<()> {
        let mut own = self.item.borrow_mut();
        let worker = own.worker.clone();
        change(&mut own);
        let saved = self.queue.change(own.id, |stored| {
            if stored.state != State::Building || stored.worker != worker {
                return Err(Error::cancelled("another command"));
            }
            stored.clone_from(&own);
            Ok(())
        });
        saved.map(drop)
    }
}

/// Reads its order from stdin, and answers once it has claimed the item, or could not.
pub fn work() -> Result<()> {
    let (Order { queue, id }, mark) = (detached::take_order()?, text::random_id());
    // SAFETY: no other thread exists yet.
    unsafe { std::env::set_var(MARK_VARIABLE, &mark) };
    let (queue, worker) = (Queue::reopen(queue)?, Worker { process: Recorded::own()?, mark });
    let claimed = queue.alone(|| {
        let (mut item, settings) = (queue.item(id)?, queue.settings()?);
        let busy = queue.live()?.iter().filter(|other| other.worker.is_some()).count();
        if !item.is_queued() || item.is_too_early() || settings.paused_since.is_some() || busy >= settings.slots {
            return Ok(None);
        }
        item.set(State::Building, None);
        item.worker = Some(worker);
        queue.save(&item).map(|()| Some(item))
    })?;
    detached::answer(&claimed.is_some());
    let Some(item) = claimed else { return Ok(()) };
    let claim = Rc::new(Claim { queue, item: item.into() });
    let built = build(&claim);
    let saved = claim.save(|item| {
        match built {
            Ok(()) => {}
            Err(error) if error.kind == Kind::Cancelled => item.set(State::Ready, "stopped".to_owned()),
            Err(error) => item.park(error.message),
        }
        item.worker = None;
    });
    claim.queue.ring();
    saved
}

/// Leaves the item's last state for its caller to save, together with the end of the claim.
fn build(claim: &Rc<Claim>) -> Result<()> {
    let id = claim.item.borrow().id;
    let spec = claim.queue.spec(id)?;
    let host = Host::new(Config::load(spec.config_dir.as_deref())?, Some(&claim.queue.log(id)), |_| ())?;
    let mut runner = Runner::new(&host, Audience::default())?;
    let repository = Repository::at(claim.queue.repository(), &host.config, &host.log.redactor)?;
    let steps = Steps { host: &host, repository: &repository, spec: &spec };
    let built = take_steps(claim, &mut runner, steps).map_err(|error| host.log.redactor.redact_error(error));
    if let Err(error) = &built {
        host.log.emit(Event::Error, || json!({ "message": error.message }));
    }
    built.and(host.log.flush())
}

fn take_steps(claim: &Rc<Claim>, runner: &mut Runner, steps: Steps) -> Result<()> {
    let host = steps.host;
    let item = || claim.item.borrow().clone();
    let begin = |step: Step| {
        host.log.emit(Event::Step, || json!({ "step": step }));
        claim.save(|item| {
            // A commit that was cut off begins again with its check, which is no progress.
            if step > item.step && step != Step::Commit {
                item.crashes = 0;
            }
            item.step = step;
        })
    };
    let resumed_at = item().step;
    if resumed_at == Step::Worktree {
        host.log.emit(Event::Step, || json!({ "step": Step::Worktree }));
        let base = item().base.map_or_else(|| starting_point(&claim.queue, steps, &item()), Ok)?;
        claim.save(|item| item.base = Some(base))?;
    }
    let mut workspace = steps::workspace(steps.repository, &item())?;
    let mut warnings = steps.check_out(&mut workspace)?;
    if resumed_at <= Step::Script {
        begin(Step::Script)?;
    }
    warnings.extend(steps.set_up(&mut workspace)?);
    claim.item.borrow_mut().warn(warnings);
    if resumed_at <= Step::Turn {
        begin(Step::Turn)?;
        let outcome = watched_turn(claim, runner, steps, &workspace)?;
        let mut item = claim.item.borrow_mut();
        attempt::settle(&mut item, &outcome, &host.log.redactor);
        if item.state != State::Building {
            return Ok(());
        }
    }
    begin(Step::Check)?;
    let Item { id, title, vendor, .. } = item();
    let gate =
        steps.gate(steps.spec.message.clone().unwrap_or(format!("{title}\n\nAutopilot item {id}, by {vendor}.")))?;
    let passed = workspace.verify(&gate, steps.if_unchanged(&item()).as_deref())?;
    claim.item.borrow_mut().unverified = !passed.is_verified;
    claim.item.borrow_mut().warn(passed.warnings.iter().map(|warning| host.log.redactor.redact(warning).into_owned()));
    begin(Step::Commit)?;
    let commit = workspace.commit(passed)?;
    let mut item = claim.item.borrow_mut();
    item.commit = Some(commit);
    item.set(State::Done, None);
    Ok(())
}

/// The last commit of the branch on which the item was added, or of the work that it comes after.
fn starting_point(queue: &Queue, steps: Steps, item: &Item) -> Result<String> {
    let mut start = steps.spec.start.clone();
    if let Some(earlier) = item.after.map(|id| queue.item(id)).transpose()? {
        let landed_on = earlier.merged_into.clone().unwrap_or(queue.spec(earlier.id)?.start);
        let mut tip = earlier.commit.clone();
        if !earlier.cleaned {
            // A person may have added to it.
            let _alone = queue.lock_finished_items()?;
            let mut workspace = steps::workspace(steps.repository, &earlier)?;
            workspace.refuse_loose_work().map_err(|error| Error {
                message: format!("item {} has work that is not committed: {error}", earlier.id),
                ..error
            })?;
            tip = workspace.tip()?.or(tip);
        }
        let has_all_landed = match &tip {
            _ if !earlier.merged || !landed_on.starts_with("refs/") => false,
            Some(tip) if !earlier.cleaned => steps.repository.contains(&landed_on, tip)?,
            _ => true,
        };
        start = if has_all_landed { landed_on } else { tip.unwrap_or(start) };
    }
    steps.repository.commit_of(&start)?.ok_or_else(|| Error::failed(format!("{start}, which it starts from, is gone")))
}

/// Runs the turn under what is left of the budget, and stores its conversation and spending as they come.
fn watched_turn(claim: &Rc<Claim>, runner: &mut Runner, steps: Steps, workspace: &Workspace) -> Result<Outcome> {
    let before = claim.item.borrow().clone();
    let note = move |item: &mut Item, outcome: &Outcome, spent: Spending| {
        item.usage = spent.usage.unwrap_or_default();
        item.cost_usd = spent.cost_usd;
        item.conversation =
            outcome.conversation_id.clone().map(|id| (outcome.vendor.clone(), id)).or(item.conversation.take());
    };
    let watcher = claim.clone();
    runner.audience.budget = steps.spec.budget;
    runner.spent = Spending { usage: Some(before.usage), cost_usd: before.cost_usd };
    runner.audience.notify = Box::new(move |notice| {
        if let Notice::Progress { outcome, spent } = notice {
            // If this fails, so will the save at the turn's end.
            let _ = watcher.save(|item| note(item, outcome, spent));
        }
    });
    let outcome = attempt::turn(runner, steps, workspace, &before)?;
    let mut item = claim.item.borrow_mut();
    note(&mut item, &outcome, runner.spent);
    item.usage_incomplete |= outcome.usage_incomplete;
    item.vendor.clone_from(&outcome.vendor);
    Ok(outcome)
}
