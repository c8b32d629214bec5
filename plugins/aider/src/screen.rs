//! Aider's terminal interface: a `> ` prompt under a rule. Sent prompts look the same, so the cursor decides.

use launcher_sdk::input_box::{
    AgentState, BoxVerdict, Delivery, Draft, InputBox, Modes, Observation, Reading, Screen, Step, paste_and_submit,
};
use launcher_sdk::{Refusal, Subject};

pub struct Prompt;

/// The width of a row's prompt, such as `> ` or `ask> `.
fn prompt_width(screen: &Screen, row: usize) -> Option<usize> {
    let line = screen.line(row);
    let (mode, rest) = line.split_once('>')?;
    let is_mode = mode.len() < 24
        && !mode.starts_with(' ')
        && mode.bytes().all(|byte| byte.is_ascii_lowercase() || b" -".contains(&byte));
    (is_mode && (rest.is_empty() || rest.starts_with(' '))).then_some(mode.len() + 2)
}

impl InputBox for Prompt {
    fn read(observation: &Observation) -> Reading {
        let (screen, (row, column)) = (&observation.screen, observation.screen.caret());
        // Its line editor turns bracketed paste on for just as long as it reads.
        let editing = screen.modes.contains(Modes::BRACKETED_PASTE);
        let width = prompt_width(screen, row).filter(|&width| editing && column >= width);
        let Some(width) = width else {
            let asking = screen.phrase(row.saturating_sub(1)..row + 1, &["[yes]:", "[no]:", "(y)es/(n)o"]).is_some();
            let has_prompted = screen.used().any(|row| prompt_width(screen, row).is_some());
            return match asking {
                true if editing => Reading::without_box(AgentState::Blocked, "it asks a question"),
                _ if has_prompted || !observation.fresh || screen.line(row).contains("Waiting for") => {
                    Reading::without_box(AgentState::Working, "no prompt is reading")
                }
                _ if screen.phrase(screen.used(), &["aider"]).is_some() => {
                    Reading::without_box(AgentState::Starting, "no prompt has been drawn yet")
                }
                _ => Reading::unrecognised(screen),
            };
        };
        let is_draft = |row: &usize| prompt_width(screen, *row) == Some(width);
        let top = (0..=row).rev().take_while(is_draft).last().unwrap_or(row);
        let end = (row..screen.rows.len()).take_while(is_draft).last().unwrap_or(row) + 1;
        let draft = Draft::new(screen, top..end, width..usize::MAX);
        let reading = Reading::without_box(AgentState::Idle, "the prompt is reading");
        let reading = match draft.caret_at_start && draft.cells.is_empty() && draft.rows == 1 {
            true => reading.verdict(BoxVerdict::Empty, "the prompt is bare"),
            false => reading.staged(&draft, observation, ""),
        };
        reading.settled(observation, 200)
    }

    fn plan(delivery: Delivery) -> Result<Vec<Step>, Refusal> {
        match delivery {
            Delivery::Prompt(prompt) if prompt.starts_with('{') && prompt[1..].chars().all(char::is_alphanumeric) => {
                Err(Refusal::new(
                    Subject::Prompt,
                    "Aider would take this prompt as the start of a block",
                    "add a word to it",
                ))
            }
            Delivery::Prompt(prompt) if prompt.starts_with(['/', '!']) => Ok(paste_and_submit(format!(" {prompt}"), 0)),
            Delivery::Prompt(text) | Delivery::Command(text) => Ok(paste_and_submit(text, 0)),
        }
    }
}
