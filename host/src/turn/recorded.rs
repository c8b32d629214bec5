//! The outcome that a turn would have, given what its adapter made of a recording.

use super::record::Record;
use super::verdict::Judge;
use super::{Limits, Outcome, Runner, Subject};
use crate::config::PluginRef;
use crate::error::Result;
use crate::plugin::wit::Action;
use crate::process::Status;

pub struct Recorded<'a> {
    pub classifier: Option<&'a PluginRef>,
    pub settings: &'a str,
    pub structured: bool,
    pub actions: Vec<Action>,
    pub stderr: &'a [u8],
    pub exit: Option<Status>,
}

impl Recorded<'_> {
    pub fn outcome(self, runner: &mut Runner) -> Result<Outcome> {
        let mut judge = Judge::load(&runner.host.plugins, self.classifier, self.settings.into(), self.structured)?;
        judge.hear_stderr(self.stderr);
        judge.exit = self.exit;
        let mut record = Record::new(runner, &mut judge, Limits::default(), Outcome::default());
        let followed = self.actions.into_iter().try_for_each(|action| match action {
            Action::Emit(event) => record.take(event),
            Action::TurnOver(error) => {
                record.turn_over(error);
                Ok(())
            }
            Action::GiveUp(obstacle) => Err(record.give_up(obstacle)),
            Action::Write(_) | Action::CloseStdin | Action::WakeAfter(_) => Ok(()),
        });
        let verdict = record.verdict(followed.err());
        Ok(record.conclude(verdict, &Subject::new("recording", None, None)))
    }
}
