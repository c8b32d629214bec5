//! The process that claims one item, and takes it through its steps.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::git::Git;
use super::item::{Item, Spec, State, Step, Worker};
use super::{Queue, attempt, steps};
use crate::config::Config;
use crate::error::{Error, Kind, Result};
use crate::event::Kind as Event;
use crate::process::{Recorded, detached};
use crate::text;
use crate::turn::{Audience, Host, Notice, Outcome, Runner, Spending};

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
    let (queue, worker) = (Queue::open(queue)?, Worker { process: Recorded::own()?, mark });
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
    let built = take_steps(claim, &mut runner, &spec).map_err(|error| host.log.redactor.redact_error(error));
    if let Err(error) = &built {
        host.log.emit(Event::Error, || json!({ "message": error.message }));
    }
    built.and(host.log.flush())
}

fn take_steps(claim: &Rc<Claim>, runner: &mut Runner, spec: &Spec) -> Result<()> {
    let (host, repository) = (runner.host, claim.queue.repository());
    let advance = |step, change: &dyn Fn(&mut Item)| {
        claim.save(|item| {
            change(item);
            (item.step, item.crashes) = (step, 0);
        })
    };
    steps::recover(&mut runner.waiter, repository, &claim.item.borrow().clone())?;
    loop {
        let item = claim.item.borrow().clone();
        if item.state != State::Building {
            return Ok(());
        }
        host.log.emit(Event::Step, || json!({ "step": item.step }));
        match item.step {
            Step::Worktree if item.base.is_none() => {
                let earlier = item.after.map(|id| claim.queue.item(id)).transpose()?.and_then(|earlier| earlier.commit);
                let start = earlier.unwrap_or(spec.start.clone());
                let base = Git::new(&mut runner.waiter, repository).commit_of(&start)?;
                let base = base.ok_or_else(|| Error::failed(format!("{start}, which it starts from, is gone")))?;
                claim.item.borrow_mut().base = Some(base);
            }
            Step::Worktree => {
                steps::worktree(&mut runner.waiter, repository, &item)?;
                advance(Step::Script, &|_| ())?;
            }
            Step::Script => {
                let tree = steps::script(host, &mut runner.waiter, spec, &item)?;
                advance(Step::Turn, &|item| item.prepared_tree.clone_from(&tree))?;
            }
            Step::Turn => {
                let outcome = watched_turn(claim, runner, spec, &item)?;
                let mut own = claim.item.borrow_mut();
                attempt::settle(&mut own, &outcome, &host.log.redactor);
                if own.state == State::Building {
                    drop(own);
                    advance(Step::Check, &|item| item.worked_tree = None)?;
                }
            }
            Step::Check => {
                let checked = match item.worked_tree {
                    // Stored before the check runs, so that what a check leaves is never taken for the agent's.
                    None => steps::work(&mut runner.waiter, spec, &item)
                        .and_then(|tree| claim.save(|item| item.worked_tree = Some(tree))),
                    Some(_) => steps::check(host, &mut runner.waiter, spec, &item)
                        .and_then(|()| advance(Step::Commit, &|_| ())),
                };
                checked?;
            }
            Step::Commit => {
                let (commit, tree) = steps::commit(&mut runner.waiter, &item)?;
                let mut item = claim.item.borrow_mut();
                (item.commit, item.final_tree) = (Some(commit), Some(tree));
                item.set(State::Done, None);
            }
        }
    }
}

/// Runs the turn under what is left of the budget, and stores its conversation and spending as they come.
fn watched_turn(claim: &Rc<Claim>, runner: &mut Runner, spec: &Spec, before: &Item) -> Result<Outcome> {
    let note = move |item: &mut Item, outcome: &Outcome, spent: Spending| {
        item.usage = spent.usage.unwrap_or_default();
        item.cost_usd = spent.cost_usd;
        item.conversation =
            outcome.conversation_id.clone().map(|id| (outcome.vendor.clone(), id)).or(item.conversation.take());
    };
    let watcher = claim.clone();
    runner.audience.budget = spec.budget;
    runner.spent = Spending { usage: Some(before.usage), cost_usd: before.cost_usd };
    runner.audience.notify = Box::new(move |notice| {
        if let Notice::Progress { outcome, spent } = notice {
            // If this fails, so will the save at the turn's end.
            let _ = watcher.save(|item| note(item, outcome, spent));
        }
    });
    let outcome = attempt::turn(runner, claim.queue.repository(), spec, before)?;
    let mut item = claim.item.borrow_mut();
    note(&mut item, &outcome, runner.spent);
    item.usage_incomplete |= outcome.usage_incomplete;
    item.vendor.clone_from(&outcome.vendor);
    Ok(outcome)
}
