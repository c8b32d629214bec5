//! Gemini CLI's terminal interface. Sent messages have the same frame as the box, which is the one with the caret.

use std::ops::Range;

use launcher_sdk::input_box::{
    AgentState, Attributes, BoxVerdict, Delivery, Draft, InputBox, Observation, Reading, Screen, Step, paste_and_submit,
};
use launcher_sdk::{Refusal, Subject, cli_adapter};

const PLACEHOLDER: &str = "Type your message";
/// An Enter that follows a paste within 40 ms is taken for a line end.
const PAUSE_MS: u32 = 80;
/// In an untrusted folder the box is drawn first, and the dialog a moment later.
const SETTLE_AT_START_MS: u32 = 1000;

pub struct Composer;

fn find_box(screen: &Screen) -> Option<Range<usize>> {
    let is_edge = |row: usize, shade| screen.is_rule(row, shade) || screen.is_rule(row, '─');
    let bottom = screen.used().rfind(|&row| is_edge(row, '▀'))?;
    let top = (0..bottom).rfind(|&row| is_edge(row, '▄'));
    let rows = top.map_or(0, |top| top + 1)..bottom;
    let has_caret = rows.contains(&screen.caret().0)
        || rows.clone().any(|row| screen.cells(row).any(|cell| cell.is(Attributes::INVERSE)));
    let marked = [" >", " *", " !"].iter().any(|marker| screen.line(rows.start).starts_with(marker));
    (has_caret && (marked || top.is_none())).then_some(rows)
}

impl InputBox for Composer {
    fn read(observation: &Observation) -> Reading {
        let screen = &observation.screen;
        if screen.phrase(screen.bottom(2), &["is restarting"]).is_some() {
            return Reading::without_box(AgentState::Starting, "it is restarting");
        }
        let found = find_box(screen);
        // A dialog is a rounded frame with nothing after it but, at most, the footer.
        let after = found.as_ref().map_or(screen.bottom(4).start, |rows| rows.end);
        if (after..screen.rows.len()).any(|row| screen.line(row).trim_start().starts_with('╰'))
            || screen.title.contains("Action Required")
        {
            return Reading::without_box(AgentState::Blocked, "a dialog is open");
        }
        let Some(rows) = found else {
            return if screen.title.contains("Working") {
                Reading::without_box(AgentState::Working, "the title says so")
            } else {
                Reading::unrecognised(screen)
            };
        };
        let above = rows.start.saturating_sub(7)..rows.start;
        let spinning = above
            .clone()
            .any(|row| screen.line(row).trim_start().starts_with(|c| ('\u{2800}'..='\u{28ff}').contains(&c)));
        let bare = rows.start > 1
            && (0..rows.start).filter(|&row| !screen.line(row).is_empty()).count() <= 4
            && rows.start < 7
            && rows.len() < 3;
        let (state, evidence) =
            match screen.phrase(above, &["initializing", "waiting for auth", "resuming", "connecting to mcp"]) {
                Some(_) if spinning => (AgentState::Starting, "it is still initializing"),
                _ if screen.title.starts_with('✦') => (AgentState::Working, "the title says so"),
                _ if spinning => (AgentState::Working, "a spinner is above the box"),
                // A recording cannot show that a bare box lasts, as it does when the banner is turned off.
                _ if bare && observation.typed.is_none() => {
                    (AgentState::Starting, "no banner is drawn yet, so a dialog may follow")
                }
                _ => (AgentState::Idle, "nothing shows work"),
            };
        let model = (screen.line(rows.end + 1).ends_with("/model"))
            .then(|| screen.line(rows.end + 2).rsplit("  ").next().unwrap_or_default().trim().to_owned());
        let reading = Reading { model, ..Reading::without_box(state, evidence) };
        let draft = Draft::new(screen, rows.clone(), 3..usize::MAX);
        // The caret has a cell of its own before the placeholder, which typed text never has.
        let painted = screen.cell(rows.start, 3).is_some_and(|cell| cell.is(Attributes::INVERSE));
        let at_start = draft.caret_at_start || painted;
        let colour = |cell: &launcher_sdk::input_box::Cell| is_white(cell.foreground);
        let ghost = at_start
            && draft.text.trim_start().starts_with("Type your")
            && draft.text.starts_with(' ')
            && !draft.cells.iter().any(colour);
        let reading = match screen.line(rows.start).starts_with(" !") {
            true if ghost => {
                reading.verdict(BoxVerdict::Unclassifiable, "it is in shell mode, where text would run as a command")
            }
            false if ghost && draft.text.trim_start().starts_with(PLACEHOLDER) => {
                reading.verdict(BoxVerdict::Empty, "the box holds only its placeholder")
            }
            _ => reading.staged(&draft, observation, "[Pasted Text"),
        };
        reading.settled(observation, SETTLE_AT_START_MS * if bare { 3 } else { 1 })
    }

    fn plan(delivery: Delivery) -> Result<Vec<Step>, Refusal> {
        match delivery {
            // It trims the text before it looks for a command.
            Delivery::Prompt(prompt) if cli_adapter::starts_like_command(prompt.trim_start()) => {
                let hint = "begin the prompt with another word, or use --setup to run a command";
                Err(Refusal::new(
                    Subject::Prompt,
                    "Gemini CLI would run a prompt that starts with `/` as a command",
                    hint,
                ))
            }
            Delivery::Prompt(prompt) if prompt.split_whitespace().last().is_some_and(|word| word.starts_with('@')) => {
                let message = "Gemini CLI would complete the @name at the prompt's end to a file of its choice";
                Err(Refusal::new(Subject::Prompt, message, "put the name in backticks"))
            }
            Delivery::Prompt(prompt) if prompt.starts_with(['!', '?']) => {
                Ok(paste_and_submit(format!(" {prompt}"), PAUSE_MS))
            }
            Delivery::Prompt(text) | Delivery::Command(text) => Ok(paste_and_submit(text, PAUSE_MS)),
        }
    }
}

/// The colour of typed text in the default theme.
fn is_white(colour: launcher_sdk::input_box::Color) -> bool {
    use launcher_sdk::input_box::Color;
    matches!(colour, Color::Rgb(0xffffff) | Color::Indexed(15 | 231))
}
