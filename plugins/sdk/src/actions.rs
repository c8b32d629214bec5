//! What an adapter asks of the host in one step.

use crate::{Action, Event, MAX_EVENT_BYTES, Obstacle, OtherEvent, VendorError};

/// The actions of one step, in order.
#[derive(Default)]
pub struct Actions(Vec<Action>);

impl Actions {
    /// Reports an event.
    pub fn emit(&mut self, event: Event) {
        self.0.push(Action::Emit(event));
    }

    /// Adds to the current message. Neighbouring pieces cross to the host as one.
    pub fn text(&mut self, text: impl AsRef<str> + Into<String>) {
        match self.0.last_mut() {
            _ if text.as_ref().is_empty() => {}
            Some(Action::Emit(Event::Text(so_far))) => so_far.push_str(text.as_ref()),
            _ => self.emit(Event::Text(text.into())),
        }
    }

    /// Tells the user something, whatever the outcome.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.emit(Event::Warning(message.into()));
    }

    /// Names all that the vendor is busy with and that no started tool shows, such as subagents and background
    /// commands. Each call replaces the last. The idle clock stops meanwhile, and what is still named when the turn
    /// ends is reported as cut off.
    pub fn pending(&mut self, work: impl IntoIterator<Item = impl Into<String>>) {
        self.other("pending", work.into_iter().map(Into::into).collect::<Vec<String>>().into());
    }

    /// Says that the usage and cost of this turn leave something out, such as "the subagents' requests".
    pub fn usage_leaves_out(&mut self, what: &str) {
        self.other("usage_leaves_out", what.into());
    }

    /// Says whether the program has spent more than was reported, and would print the figures on SIGINT. If the turn
    /// is stopped meanwhile, the host interrupts it and takes them. If they do not come, the result says so.
    pub fn usage_awaits_interrupt(&mut self, awaits: bool) {
        self.other("usage_awaits_interrupt", awaits.into());
    }

    fn other(&mut self, name: &str, payload: serde_json::Value) {
        self.emit(Event::Other(OtherEvent { name: name.into(), payload: payload.to_string() }));
    }

    /// Writes to the program's stdin.
    pub fn write(&mut self, bytes: impl Into<Vec<u8>>) {
        self.0.push(Action::Write(bytes.into()));
    }

    /// Writes one line of JSON to the program's stdin.
    pub fn write_json(&mut self, value: &serde_json::Value) {
        self.write(format!("{value}\n"));
    }

    /// Closes the program's stdin, after what was written.
    pub fn close_stdin(&mut self) {
        self.0.push(Action::CloseStdin);
    }

    /// Asks for a call to `wake`, in place of any earlier request.
    pub fn wake_after(&mut self, milliseconds: u32) {
        self.0.push(Action::WakeAfter(milliseconds));
    }

    /// Says that the vendor completed the turn.
    pub fn completed(&mut self) {
        self.0.push(Action::TurnOver(None));
    }

    /// Says that the vendor ended the turn in failure.
    pub fn failed(&mut self, error: VendorError) {
        self.0.push(Action::TurnOver(Some(error)));
    }

    /// Ends the turn and the program, which would not end by themselves.
    pub fn give_up(&mut self, error: VendorError) {
        self.0.push(Action::GiveUp(Obstacle::Error(error)));
    }

    pub(crate) fn event_too_large(&mut self) {
        self.0.push(Action::GiveUp(Obstacle::EventTooLarge(MAX_EVENT_BYTES as u64)));
    }
}

impl From<Actions> for Vec<Action> {
    fn from(actions: Actions) -> Self {
        actions.0
    }
}
