//! Moves on to another vendor after a failure that was the vendor's.

use serde::Serialize;

use super::health::{Health, Subject, wait_until};
use super::outcome::{Class, Outcome};
use super::{Notice, Runner};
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
    let (mut attempts, mut last) = (Vec::new(), None::<Outcome>);
    for (index, subject) in subjects.iter().enumerate().filter(|_| subjects.len() > 1) {
        let Subject { vendor, model, .. } = subject.clone();
        // Health that cannot be read is no reason to pass a vendor over.
        if let Ok(Some(hold)) = Health::admit(subject, &runner.host.config.settings.health) {
            let message = format!("{} for another {}", hold.reason, text::duration(wait_until(hold.until)));
            (runner.audience.notify)(Notice::Diagnostic(&format!("skipping {vendor}: {message}")));
            attempts.push(Attempt { vendor, model, class: hold.class, message: Some(message), skipped: true });
            continue;
        }
        let outcome = ask(runner, index);
        // A fallback that refuses the request must not hide the failure that led to it.
        let unusable = outcome.class == Class::Refused && index > 0;
        if !unusable && !may_move_on(&outcome, runner.audience.live.is_some()) {
            return Outcome { attempts, ..outcome };
        }
        let message = outcome.message.clone();
        (runner.audience.notify)(Notice::Diagnostic(&format!(
            "{vendor} failed ({}): {}",
            outcome.class,
            message.as_deref().unwrap_or_default()
        )));
        attempts.push(Attempt { vendor, model, class: outcome.class, message, skipped: false });
        last = if unusable { last } else { Some(outcome) };
    }
    // With nobody else to ask, the first is tried whatever its health.
    Outcome { attempts, ..last.unwrap_or_else(|| ask(runner, 0)) }
}

/// Only when it is known that nothing was done or printed, which a second vendor would do again.
fn may_move_on(outcome: &Outcome, streaming: bool) -> bool {
    outcome.class == Class::LaunchFailed
        || outcome.class.is_vendor_side() && outcome.tool_calls == Some(0) && !(streaming && outcome.partial)
}
