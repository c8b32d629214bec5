//! Moves on to another vendor after a failure that was the vendor's.

use serde::Serialize;

use super::health::{Health, Subject, wait_until};
use super::outcome::{Class, Outcome};
use super::{Notice, Runner, Spending};
use crate::error::Result;
use crate::text;

/// A vendor, and the model to ask it for.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct Candidate {
    pub vendor: String,
    pub model: Option<String>,
}

impl std::str::FromStr for Candidate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (vendor, model) =
            text.trim().split_once(':').map_or((text.trim(), None), |(vendor, model)| (vendor, Some(model)));
        if vendor.is_empty() || model == Some("") {
            return Err("write VENDOR or VENDOR:MODEL".into());
        }
        Ok(Self { vendor: vendor.into(), model: model.map(Into::into) })
    }
}

/// A vendor that was passed over, or did not answer.
#[derive(Serialize)]
pub struct Attempt {
    vendor: String,
    model: String,
    class: Class,
    message: Option<String>,
    skipped: bool,
    #[serde(flatten)]
    spending: Spending,
}

/// Asks the first subject that is in good health, and the next for as long as that is safe. `ask` is given its index.
pub fn first_to_answer(
    runner: &mut Runner,
    subjects: &[Subject],
    mut ask: impl FnMut(&mut Runner, usize) -> Result<Outcome>,
) -> Outcome {
    let mut ask = |runner: &mut Runner, index: usize| {
        ask(runner, index).unwrap_or_else(|error| runner.host.failed(&subjects[index].vendor, error))
    };
    if subjects.len() == 1 {
        return ask(runner, 0);
    }
    let mut attempts = Vec::new();
    // The outcomes so far, of which the last is the result.
    let mut outcomes = Vec::new();
    for (index, subject) in subjects.iter().enumerate() {
        let Subject { vendor, model, .. } = subject.clone();
        // Health that cannot be read is no reason to pass a vendor over.
        if let Ok(Some(hold)) = Health::admit(subject, &runner.host.config.settings.health) {
            let message = format!("{} for another {}", hold.reason, text::duration(wait_until(hold.until)));
            (runner.audience.notify)(Notice::Diagnostic(&format!("skipping {vendor}: {message}")));
            let spending = Spending::default();
            attempts.push(Attempt {
                vendor,
                model,
                class: hold.class,
                message: Some(message),
                skipped: true,
                spending,
            });
            continue;
        }
        runner.has_fallback = any_is_healthy(&subjects[index + 1..]);
        let outcome = ask(runner, index);
        runner.has_fallback = false;
        // A fallback that refuses the request must not hide the failure that led to it.
        let unusable = outcome.class == Class::Refused && index > 0;
        if !unusable && !may_move_on(&outcome, runner.audience.live.is_some()) {
            outcomes.push(outcome);
            break;
        }
        let Outcome { class, spending, .. } = outcome;
        let message = outcome.message.clone();
        let cause = message.as_deref().unwrap_or_default();
        (runner.audience.notify)(Notice::Diagnostic(&format!("{vendor} failed ({class}): {cause}")));
        attempts.push(Attempt { vendor, model, class, message, skipped: false, spending });
        if !unusable {
            outcomes.push(outcome);
        }
    }
    // With nobody else to ask, the first is tried whatever its health.
    let last = outcomes.pop().unwrap_or_else(|| ask(runner, 0));
    Outcome { attempts, ..with_spending_of(&outcomes, last) }
}

fn any_is_healthy(subjects: &[Subject]) -> bool {
    let health = Health::load().unwrap_or_default();
    subjects.iter().any(|subject| health.hold(subject).is_none())
}

/// Only when it is known that nothing was done or printed, which a second vendor would do again.
fn may_move_on(outcome: &Outcome, streaming: bool) -> bool {
    outcome.class == Class::LaunchFailed
        || outcome.class.is_vendor_side() && outcome.tool_calls == Some(0) && !(streaming && outcome.partial)
}

/// Adds what the earlier vendors spent, and says whose share is missing from the sum.
fn with_spending_of(earlier: &[Outcome], mut last: Outcome) -> Outcome {
    let total = earlier.iter().fold(last.spending, |total, outcome| total + outcome.spending);
    let mut gaps = Vec::new();
    for outcome in earlier.iter().chain([&last]) {
        let Spending { usage, cost_usd } = outcome.spending;
        let has_spent = outcome.class == Class::Ok || outcome.partial || usage.is_some_and(|usage| usage.tokens() > 0);
        if has_spent && (usage.is_none() && total.usage.is_some() || cost_usd.is_none() && total.cost_usd.is_some()) {
            gaps.push(format!("what `{}` does not report", outcome.vendor));
        }
    }
    for outcome in earlier.iter().filter(|outcome| outcome.usage_incomplete) {
        gaps.push(format!("some of the attempt with `{}`", outcome.vendor));
    }
    gaps.iter().for_each(|gap| last.usage_leaves_out(gap));
    Outcome { spending: total, ..last }
}
