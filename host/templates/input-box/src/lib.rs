//! Reads a terminal interface whose input box is one line, after a prompt.

use launcher_sdk::Refusal;
use launcher_sdk::input_box::{self, AgentState, BoxVerdict, Delivery, Draft, InputBox, Observation, Reading, Step};

launcher_sdk::export!(input_box: Line);

const PROMPT: &str = "demo>";

struct Line;

impl InputBox for Line {
    /// The host types only into a box that is `Empty`, so say that only on positive evidence.
    fn read(observation: &Observation) -> Reading {
        let screen = &observation.screen;
        let row = screen.caret().0;
        let state = screen.status().and_then(|status| status.state());
        let Some(state) = state.filter(|&state| state != AgentState::Blocked && screen.line(row).starts_with(PROMPT)) else {
            return Reading::unrecognised(screen);
        };
        let reading = Reading::without_box(state, "the cursor is after the prompt");
        let draft = Draft::new(screen, row..row + 1, PROMPT.len() + 1..usize::MAX);
        if draft.caret_at_start && draft.cells.is_empty() {
            reading.verdict(BoxVerdict::Empty, "nothing follows the prompt")
        } else {
            reading.staged(&draft, observation, "[")
        }
    }

    fn plan(delivery: Delivery) -> Result<Vec<Step>, Refusal> {
        let (Delivery::Prompt(text) | Delivery::Command(text)) = delivery;
        Ok(input_box::paste_and_submit(text, 0))
    }
}
