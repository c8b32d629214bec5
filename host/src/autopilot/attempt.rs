//! One turn of an item, and what its outcome means for the item.

use std::time::Duration;

use jiff::Timestamp;

use super::item::{Item, State};
use super::steps::Steps;
use crate::error::Result;
use crate::event::Redactor;
use crate::turn::{Agent, Class, Outcome, Request, Runner, first_to_answer};
use crate::workspace::Workspace;

const TRANSIENT_TRIES: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_secs(2);
/// How long to wait where the vendor names no time.
const RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);
const QUOTA_WAIT: Duration = Duration::from_secs(1800);

pub fn turn(runner: &mut Runner, steps: Steps, workspace: &Workspace, item: &Item) -> Result<Outcome> {
    let Steps { host, spec, .. } = steps;
    let task = host.config.briefed(spec.role.as_deref(), &spec.prompt)?;
    let prompt = match &item.setback {
        Some(setback) => format!(
            "An earlier attempt at this task stopped: {setback}\n\nKeep what is already done in this folder, and finish the task:\n\n{task}"
        ),
        None => task,
    };
    let mut chain = spec.chain(&host.config)?;
    for (profile, _) in &mut chain {
        profile.env.extend(workspace.variables());
    }
    let subjects: Vec<_> = chain.iter().map(|(profile, request)| request.subject(profile)).collect();
    let cwd = workspace.folder.join(&spec.subfolder);
    let worktree_of = Some(steps.repository.main_folder().join(&spec.subfolder));
    Ok(first_to_answer(runner, &subjects, |runner, index| {
        let (profile, request) = &chain[index];
        let mut ask = |resume: Option<String>| {
            let (cwd, worktree_of) = (Some(cwd.clone()), worktree_of.clone());
            let request = Request { continuing: resume.is_some(), resume, cwd, worktree_of, ..request.clone() };
            Agent::open(host, profile.clone(), request)?.ask(runner, &prompt)
        };
        let Some((_, id)) = item.conversation.clone().filter(|(vendor, _)| *vendor == profile.name) else {
            return ask(None);
        };
        match ask(Some(id)) {
            // The vendor may have saved nothing under that id, or be unable to resume.
            Ok(outcome) if outcome.class != Class::BadInvocation || outcome.tool_calls > Some(0) => Ok(outcome),
            _ => ask(None),
        }
    }))
}

/// Leaves the item `building` only if the turn was `ok`.
pub fn settle(item: &mut Item, outcome: &Outcome, redactor: &Redactor) {
    item.denials.clone_from(&outcome.denials);
    item.sandbox = outcome.sandbox;
    item.warn(outcome.warnings.iter().cloned());
    let message = outcome.message.clone().unwrap_or_default();
    let reason = format!("{}: {message}", outcome.class);
    let after = |usual: Duration| {
        Timestamp::now()
            + outcome.retry_after_s.map_or(usual, |seconds| Duration::from_secs(seconds.clamp(1, 31 * 86_400)))
    };
    match outcome.class {
        Class::LaunchFailed | Class::Refused => return item.park(message),
        Class::Cancelled => item.set(State::Ready, "stopped".to_owned()),
        Class::RateLimit => item.wait(after(RATE_LIMIT_WAIT), reason),
        Class::Quota => item.wait(after(QUOTA_WAIT), reason),
        class => {
            item.attempts += 1;
            item.failures += u32::from(class == Class::Transient);
            match class {
                Class::Ok => item.answer = Some(redactor.redact(&outcome.text.to_string()).shortened(4000)),
                Class::Transient if item.failures < TRANSIENT_TRIES => {
                    item.wait(after(FIRST_BACKOFF * 2u32.pow(item.failures - 1)), reason)
                }
                _ => item.park(reason),
            }
        }
    }
    // The vendor's own words are left out, lest the agent take its own limit for a fault in the task.
    item.setback = (outcome.class != Class::Ok).then(|| format!("it was interrupted ({}).", outcome.class));
}
