//! The demo agent's terminal interface: `demo> ` under a rule, and its state in OSC 7501.

use launcher_sdk::Refusal;
use launcher_sdk::input_box::{
    AgentState, BoxVerdict, Delivery, Draft, InputBox, Observation, Reading, Step, paste_and_submit,
};

const PROMPT: &str = "demo>";

pub struct Prompt;

impl InputBox for Prompt {
    fn read(observation: &Observation) -> Reading {
        let (screen, row) = (&observation.screen, observation.screen.caret().0);
        let reading = match screen.status().and_then(|status| status.state()) {
            Some(AgentState::Blocked) => return Reading::without_box(AgentState::Blocked, "it reports a dialog"),
            Some(state) if screen.line(row).starts_with(PROMPT) => Reading::without_box(state, "it reports its state"),
            _ => return Reading::unrecognised(screen),
        };
        let draft = Draft::new(screen, row..row + 1, PROMPT.len() + 1..usize::MAX);
        let reading = match draft.caret_at_start && draft.cells.is_empty() {
            true => reading.verdict(BoxVerdict::Empty, "the prompt is bare"),
            false => reading.staged(&draft, observation, "["),
        };
        reading.settled(observation, 50)
    }

    fn plan(delivery: Delivery) -> Result<Vec<Step>, Refusal> {
        let (Delivery::Prompt(text) | Delivery::Command(text)) = delivery;
        Ok(paste_and_submit(text, 0))
    }
}
