//! Makes a pass whenever something happens, and sleeps in between.

use std::collections::HashSet;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::control::stop_workers;
use super::item::Item;
use super::{Queue, System, pass};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::process::{Recorded, Waiter, detached, local};
use crate::turn::wait_until;

/// The first argument that makes this binary a background loop.
pub const LOOP_COMMAND: &str = "__loop";
const LONGEST_SLEEP: Duration = Duration::from_secs(86_400);
/// Timers stand still while a laptop sleeps, so the time of day is looked at this often.
const CLOCK_INTERVAL: Duration = Duration::from_secs(2);
const PRESENCE_INTERVAL: Duration = Duration::from_secs(60);
const AFTER_A_FAILED_PASS: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Order {
    queue: PathBuf,
    until_idle: bool,
}

pub fn start_loop(queue: &Queue, until_idle: bool) -> Result<()> {
    let order = Order { queue: queue.folder.clone(), until_idle };
    detached::start(LOOP_COMMAND, &order).or_fail("cannot start the loop")?
}

/// The background loop's own process.
pub fn serve_loop() -> Result<()> {
    let Order { queue, until_idle } = detached::take_order()?;
    let tell = |started: Result<(), &Error>| detached::answer(&started);
    let ran = Queue::reopen(queue).and_then(|queue| run_loop(&queue, until_idle, || tell(Ok(())), |_| ()));
    ran.inspect_err(|error| tell(Err(error)))
}

/// Runs until it is stopped or, if asked, until nothing can go on without a person. `report` is given each pass's result.
pub fn run_loop(
    queue: &Queue,
    until_idle: bool,
    started: impl FnOnce(),
    mut report: impl FnMut(Result<Vec<Item>>),
) -> Result<()> {
    let lock = files::try_lock(&queue.folder.join("loop.lock")).or_fail("cannot lock the queue")?;
    let _alone =
        lock.ok_or_else(|| Error::refused("a loop is already running here; `launcher autopilot stop` ends it"))?;
    let (mut waiter, own) = (Waiter::new()?, Recorded::own()?);
    let mut doorbell = waiter.finish(async { local::Listener::bind(&queue.doorbell()) }).or_fail("cannot listen")?;
    queue.change_settings(|settings| settings.looping = Some(own))?;
    started();
    let mut watched = HashSet::new();
    // A pause that comes later is waited out.
    if until_idle && queue.settings()?.paused_since.is_some() {
        report(pass(queue, &System).and_then(|_| queue.live()));
        return Ok(());
    }
    loop {
        queue.check_presence()?;
        let passed = pass(queue, &System).and_then(|_| queue.live());
        let mut due = Some(Timestamp::now() + AFTER_A_FAILED_PASS);
        if let Ok(live) = &passed {
            let goes_on = |item: &Item| {
                item.is_live() && (item.state != super::State::Waiting || item.not_before.is_some())
                    || item
                        .after
                        .is_some_and(|id| queue.item(id).is_ok_and(|earlier| earlier.state == super::State::Done))
            };
            if until_idle && !live.iter().any(goes_on) {
                report(passed);
                return Ok(());
            }
            due = live.iter().filter_map(|item| item.not_before).min();
            let workers: HashSet<_> = live.iter().filter_map(|item| Some(item.worker.as_ref()?.process)).collect();
            workers.difference(&watched).for_each(|&worker| ring_at_end(worker, queue.doorbell()));
            watched = workers;
        }
        report(passed);
        let woken = waiter.wait(async {
            tokio::select! {
                _ = doorbell.accept() => {}
                () = sleep_until(due) => {}
                () = until_gone(queue) => {}
            }
        });
        if let Err(signal) = woken {
            stop_workers(queue, &System)?;
            return Err(Error::cancelled(signal));
        }
    }
}

/// Nobody could stop the loop of a repository that has been deleted.
async fn until_gone(queue: &Queue) {
    while queue.check_presence().is_ok() {
        tokio::time::sleep(PRESENCE_INTERVAL).await;
    }
}

async fn sleep_until(time: Option<Timestamp>) {
    let Some(time) = time else { return std::future::pending().await };
    while time > Timestamp::now() {
        tokio::time::sleep(wait_until(time).min(CLOCK_INTERVAL)).await;
    }
}

/// A worker that is killed cannot ring for itself.
fn ring_at_end(worker: Recorded, doorbell: PathBuf) {
    thread::spawn(move || {
        while let Some(identity) = worker.alive() {
            identity.await_end(LONGEST_SLEEP);
        }
        let _ = local::connect(&doorbell);
    });
}
