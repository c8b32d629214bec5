//! One pass of the scheduler: find the truth about each worker, and fill the free slots.

use std::time::Duration;

use jiff::Timestamp;

use super::Queue;
use super::item::{Item, State, Step};
use super::worker::{MARK_VARIABLE, Order, WORKER_COMMAND};
use crate::config::Config;
use crate::error::{Context, Error, Result};
use crate::process::{self, Command, Identity, LaunchError, detached};
use crate::turn::Health;

/// Longer than a supervisor takes to end its tree.
const PATIENCE: Duration = Duration::from_secs(6);

/// Every signal of the queue's leaves through this, so that a test can stand in for it.
pub trait Signals {
    fn end(&self, process: Identity);
    fn freeze(&self, process: Identity, frozen: bool);
}

pub struct System;

impl Signals for System {
    fn end(&self, process: Identity) {
        process.end(PATIENCE);
    }

    fn freeze(&self, process: Identity, frozen: bool) {
        process.freeze(frozen);
    }
}

/// Returns the items that it changed. Workers that it starts go on after it.
pub fn pass(queue: &Queue, signals: &dyn Signals) -> Result<Vec<Item>> {
    let (mut changed, mut busy, mut live) = (Vec::new(), 0, queue.live()?);
    for item in live.iter_mut().filter(|item| !item.is_queued() && item.is_live()) {
        match release(queue, signals, item)? {
            Some(released) => item.clone_from(changed.push_mut(released)),
            None => busy += 1,
        }
    }
    let settings = queue.settings()?;
    for item in live.into_iter().filter(Item::is_queued) {
        let mut next = item.clone();
        let has_slot = busy < settings.slots && settings.paused_since.is_none();
        if is_due(queue, &mut next) && has_slot && can_launch(queue, &mut next) {
            match start_worker(queue, item.id) {
                Ok(claimed) => {
                    let now = queue.item(item.id)?;
                    busy += usize::from(now.worker.is_some());
                    changed.extend(claimed.then_some(now));
                    continue;
                }
                // Such as a full process table, which passes.
                Err(error) => next.wait(Timestamp::now() + Duration::from_secs(1), error.message),
            }
        }
        let label = |item: &Item| (item.state, item.reason.clone(), item.not_before);
        if label(&next) != label(&item) {
            changed.push(queue.change(item.id, |stored| {
                if stored.is_queued() && label(stored) == label(&item) {
                    (stored.state, stored.reason, stored.not_before) = label(&next);
                }
                Ok(())
            })?);
        }
    }
    Ok(changed)
}

/// Takes an item back from a worker that is not there. Returns `None` if it is.
pub(super) fn release(queue: &Queue, signals: &dyn Signals, item: &Item) -> Result<Option<Item>> {
    match &item.worker {
        Some(worker) if worker.process.alive().is_some() => return Ok(None),
        // Its supervisors are ending these anyway, and no second agent may start before they are gone.
        Some(worker) => Identity::marked(MARK_VARIABLE, &worker.mark).into_iter().for_each(|left| signals.end(left)),
        None => {}
    }
    let released = queue.change(item.id, |stored| {
        stored.lose(item.worker.as_ref());
        Ok(())
    })?;
    Ok(Some(released).filter(|item| item.worker.is_none()))
}

/// Makes the item `ready`, or says what it waits for.
fn is_due(queue: &Queue, item: &mut Item) -> bool {
    match item.after.map(|id| (id, queue.item(id).map(|earlier| earlier.state))) {
        None | Some((_, Ok(State::Done))) if item.is_too_early() => {}
        None | Some((_, Ok(State::Done))) if item.state == State::Waiting => item.set(State::Ready, None),
        None | Some((_, Ok(State::Done))) => {}
        Some((id, Ok(State::Cancelled))) => item.park(format!("it comes after item {id}, which was cancelled")),
        Some((id, Ok(State::Parked))) => item.set(State::Waiting, format!("after item {id}, which is parked")),
        Some((id, Ok(_))) => item.set(State::Waiting, format!("after item {id}")),
        Some((_, Err(error))) => item.park(error.message),
    }
    item.state == State::Ready
}

/// Parks an item whose agents are all missing, and makes one wait whose vendors are all to be left alone.
fn can_launch(queue: &Queue, item: &mut Item) -> bool {
    if !matches!(item.step, Step::Check | Step::Commit) {
        hold_back(queue, item).unwrap_or_else(|error| item.park(error.message));
    }
    item.state == State::Ready
}

fn hold_back(queue: &Queue, item: &mut Item) -> Result<()> {
    let spec = queue.spec(item.id)?;
    let (mut holds, mut missing) = (Vec::new(), Vec::new());
    // Health that cannot be read is no reason to hold anything.
    let health = Health::load().ok();
    for (profile, request) in spec.chain(&Config::load(spec.config_dir.as_deref())?)? {
        let command = Command::of_profile(&profile);
        match (process::locate(&command), health.as_ref().and_then(|health| health.hold(&request.subject(&profile)))) {
            (Err(cause), _) => missing.push(Error::from(LaunchError::of_program(&command, None, &cause))),
            (Ok(_), Some(hold)) => holds.push((profile.name, hold)),
            (Ok(_), None) => return Ok(()),
        }
    }
    match holds.into_iter().min_by_key(|(_, hold)| hold.until) {
        Some((vendor, hold)) => item.wait(hold.until, format!("{vendor}: {}", hold.reason)),
        None => return Err(missing.swap_remove(0)),
    }
    Ok(())
}

/// Returns whether the worker claimed the item, which another pass's may have done first.
fn start_worker(queue: &Queue, id: i64) -> Result<bool> {
    detached::start(WORKER_COMMAND, &Order { queue: queue.folder.clone(), id }).or_fail("cannot start a worker")
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::autopilot::item::Worker;
    use crate::autopilot::{Spec, control};
    use crate::process::Recorded;

    #[derive(Default)]
    struct Recorder(RefCell<Vec<Identity>>);

    impl Signals for Recorder {
        fn end(&self, process: Identity) {
            self.0.borrow_mut().push(process);
        }

        fn freeze(&self, process: Identity, _: bool) {
            self.0.borrow_mut().push(process);
        }
    }

    fn building(process: Recorded) -> (tempfile::TempDir, Queue) {
        let folder = tempfile::tempdir().unwrap();
        let queue = Queue::open(folder.path().join("queue")).unwrap();
        let (id, worker) = (queue.insert(&Spec::default()).unwrap(), Some(Worker { process, mark: "unused".into() }));
        queue.save(&Item { id, state: State::Building, worker, ..Item::default() }).unwrap();
        (folder, queue)
    }

    fn strangers() -> [Recorded; 5] {
        let own = Recorded::own().unwrap();
        let reused = [Recorded { started: own.started + 1, ..own }, Recorded { boot: !own.boot, ..own }];
        let [zero, all, group] = [0, -1, -own.pid].map(|pid| Recorded { pid, ..own });
        [zero, all, group, reused[0], reused[1]]
    }

    #[test]
    fn a_stored_pid_that_is_not_ours_is_parked_at_the_first_pass() {
        for process in strangers() {
            let ((_folder, queue), signals) = (building(process), Recorder::default());
            pass(&queue, &signals).unwrap();
            let item = queue.item(1).unwrap();
            assert_eq!((item.state, item.worker.is_some()), (State::Parked, false), "{process:?}");
            assert!(item.reason.unwrap().contains("cannot be found"), "{process:?}");
            assert_eq!(signals.0.take(), []);
        }
    }

    #[test]
    fn only_a_matching_process_is_paused_stopped_or_cancelled() {
        type Act = fn(&Queue, &dyn Signals) -> Result<()>;
        let acts: [Act; 4] = [
            |queue, signals| control::set_paused(queue, signals, true),
            |queue, signals| control::set_paused(queue, signals, false),
            |queue, signals| control::stop(queue, signals),
            |queue, signals| control::cancel(queue, signals, 1),
        ];
        for (process, act) in
            strangers().into_iter().chain([Recorded::own().unwrap()]).flat_map(|it| acts.map(|act| (it, act)))
        {
            let ((_folder, queue), signals) = (building(process), Recorder::default());
            queue.change_settings(|settings| settings.looping = Some(process)).unwrap();
            act(&queue, &signals).unwrap();
            assert_eq!(signals.0.take().is_empty(), process != Recorded::own().unwrap(), "{process:?}");
        }
    }
}
