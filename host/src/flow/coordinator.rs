//! Runs every stage that may run, until a gate, a failure or a request to stop.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;
use tokio::sync::mpsc;

use super::answer::{self, Inputs};
use super::recipe::{Kind, SCOPE};
use super::run::{Entry, Run, State};
use super::stage::{Order, Report, STAGE_COMMAND, STAGE_VARIABLE};
use crate::config::folders;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::process::{self, Command, Identity, Recorded, Waiter};
use crate::turn::wait_until;

/// Leaves time, within a second, to kill what ignores the request to stop.
const STOP_GRACE: Duration = Duration::from_millis(500);
/// How long after its own timeout a stage may take to end its tree and report.
const REPORT_GRACE: Duration = Duration::from_secs(15);

/// `tell` is given a line as each stage starts and ends.
pub fn advance(run: &mut Run, tell: impl Fn(String)) -> Result<()> {
    let _alone = files::try_lock(&run.folder.join("coordinator.lock"))
        .or_fail("cannot lock the run")?
        .ok_or_else(|| Error::refused("another `flow run` is at work on this folder"))?;
    let (mut waiter, coordinator) = (Waiter::new()?, Recorded::own()?);
    let (sender, mut reports) = mpsc::unbounded_channel();
    // After trouble nothing more starts, and what is running is still heard.
    let (mut running, mut trouble, mut unconfirmed) = (0, None, false);
    loop {
        let has_room = |running| running < run.profile.limits.stages_at_once();
        let next: Vec<String> = {
            let progress = run.progress();
            let stopped = progress
                .stages
                .values()
                .any(|stage| matches!(stage.0, State::NeedsReconciliation | State::Failed | State::Rejected));
            let go = !stopped && !unconfirmed && trouble.is_none() && progress.state != State::Cancelled;
            progress
                .all_in(State::Ready)
                .zip(running..)
                .take_while(|&(_, at)| go && has_room(at))
                .map(|it| it.0.into())
                .collect()
        };
        let verified = if next.is_empty() { Ok(()) } else { run.plan.verify() };
        let started = verified.and_then(|()| {
            next.into_iter().try_for_each(|name| {
                let Some(order) = begin(run, &name, coordinator)? else { return Ok(()) };
                tell(format!("{name}: started"));
                let sender = sender.clone();
                thread::spawn(move || sender.send((name, dispatch(&order))).is_ok());
                running += 1;
                Ok(())
            })
        });
        trouble = trouble.or(started.err());
        if running == 0 {
            return trouble.map_or(Ok(()), Err);
        }
        let Ok(Some((stage, report))) = waiter.wait(reports.recv()) else {
            Identity::own().into_iter().for_each(|own| own.end_descendants(STOP_GRACE));
            return run.append(|_| Ok(None));
        };
        running -= 1;
        unconfirmed |= report.is_none();
        if let Some(report) = report {
            tell(format!("{stage}: {}", report.failure.as_deref().unwrap_or("accepted")));
            run.append(|_| Ok(Some(Entry::Finished { stage, report })))?;
        }
    }
}

/// Records that a stage starts, unless the run has just been cancelled or is out of time.
fn begin(run: &mut Run, name: &str, coordinator: Recorded) -> Result<Option<Order>> {
    let (progress, stage, limits) = (run.progress(), &run.recipe.stages[name], &run.profile.limits);
    let left = progress.stages[SCOPE].1.map_or(Duration::ZERO, |approval| wait_until(approval.at + limits.deadline.0));
    if left.is_zero() {
        let report = Report::failed("the run's deadline has passed");
        run.append(|_| Ok(Some(Entry::Finished { stage: name.into(), report })))?;
        return Ok(None);
    }
    let input = |name: &String| {
        let source = run.plan.sources.get(name).map(|source| Value::from(source.text.as_str()));
        Some((name.clone(), source.or_else(|| progress.output(name).cloned())?))
    };
    let (inputs, schema): (Inputs, _) =
        (stage.inputs.iter().filter_map(input).collect(), stage.schema.clone().unwrap_or_default());
    let instructions = run.profile.instructions.get(name).map_or("", String::as_str);
    let prompt = match stage.kind {
        Kind::Check => serde_json::json!(inputs).to_string(),
        _ => answer::prompt(stage.prompt.as_deref().unwrap_or_default(), &schema, &inputs, instructions),
    };
    let (root, failed) = (&run.plan.workspace_root, "cannot make a folder under workspace_root");
    let folder = root.join(format!("{name}-{}", crate::text::random_id()));
    files::create_private_folder(&folder)
        .and_then(|()| ["work", "tmp"].iter().try_for_each(|it| fs::create_dir(folder.join(it))))
        .or_fail(failed)?;
    let order = Order {
        recipient: run.plan.recipients[name].clone(),
        config_dir: run.plan.config_dir.clone(),
        hidden: run.plan.unconfined.is_none().then(|| vec![run.folder.clone(), root.clone()]),
        timeout: limits.attempt.0.min(left),
        caps: [limits.stdout_bytes, limits.stderr_bytes],
        folder: folder.clone(),
        prompt,
        schema,
        inputs,
    };
    let mut order = Some(order);
    run.append(|progress| {
        order.take_if(|_| progress.state == State::Cancelled);
        Ok(order.as_ref().map(|_| Entry::Started { stage: name.into(), coordinator, folder }))
    })?;
    Ok(order)
}

/// Returns nothing if it is not known how the attempt ended.
fn dispatch(order: &Order) -> Option<Report> {
    let text = |path: &Path| Some(path.to_string_lossy().into_owned());
    let mut variables: BTreeMap<String, _> =
        folders::variables().iter().map(|(name, path)| (name.to_string(), text(path))).collect();
    let own = [
        ("XDG_STATE_HOME", order.folder.join("state")),
        ("TMPDIR", order.folder.join("tmp")),
        (STAGE_VARIABLE, order.folder.clone()),
    ];
    variables.extend(own.map(|(name, path)| (name.into(), text(&path))));
    // An agent can read its parent's environment, so that holds no more than the agent's own, and where our files are.
    let listed = order.recipient.variables.iter().cloned().chain(["HOME", "XDG_CONFIG_HOME"].map(String::from));
    let inherit_only = order.recipient.origin.is_none().then(|| listed.collect());
    let command = Command { variables, inherit_only, ..Command::new(process::SELF, &[STAGE_COMMAND], &order.folder) };
    let input = serde_json::to_string(order).ok()?;
    let finished = process::run(&mut Waiter::new().ok()?, &command, &input, order.timeout + REPORT_GRACE).ok()?;
    serde_json::from_str(&finished.stdout).ok()
}
