//! Codex's terminal interface: a band with a bold `›` in its first column, and the cursor inside.

use std::ops::Range;

use launcher_sdk::Refusal;
use launcher_sdk::input_box::{
    AgentState, Attributes, BoxVerdict, Cell, Color, Delivery, Draft, InputBox, Observation, Reading, Screen, Step,
    paste_and_submit,
};

const DIALOG: [&str; 9] = [
    "esc back",
    "esc skip",
    "esc quit",
    "esc cancel",
    "esc to cancel",
    "esc to go back",
    "enter confirm",
    "enter to confirm",
    "enter to continue",
];

pub struct Composer;

/// A dot of the animation that is sprinkled over a new, empty box.
fn is_dot(cell: &Cell) -> bool {
    ('\u{2800}'..='\u{28ff}').contains(&cell.character) && cell.foreground != Color::Default
}

/// The rows of the draft. Dialogs and menus also use `›`, but hide the cursor or leave it elsewhere.
fn find_box(screen: &Screen) -> Option<Range<usize>> {
    let caret = Some(screen.caret().0).filter(|_| screen.cursor.visible)?;
    let is_clear =
        |row: usize, cells: usize| screen.cells(row).take(cells).all(|cell| cell.is_blank() || is_dot(&cell));
    let top = (0..=caret).rfind(|&row| !is_clear(row, 2))?;
    let marker =
        screen.cell(top, 0).filter(|cell| ['›', '!'].contains(&cell.character) && !cell.is(Attributes::DIM))?;
    let below = caret + 1..screen.rows.len();
    let end = match marker.background {
        // The band has a blank row of its own colour at the bottom.
        Color::Default => below
            .clone()
            .find(|&row| screen.is_rule(row, '─'))
            .or(below.clone().rfind(|&row| row < screen.used().end && is_clear(row, usize::MAX))),
        band => below.take_while(|&row| screen.cell(row, 0).is_some_and(|cell| cell.background == band)).last(),
    };
    Some(top..end.unwrap_or(caret + 1))
}

impl InputBox for Composer {
    fn read(observation: &Observation) -> Reading {
        let screen = &observation.screen;
        let reported = screen.status().and_then(|status| status.state());
        let needs_person = reported == Some(AgentState::Blocked) || screen.title.contains("Action Required");
        let Some(rows) = find_box(screen) else {
            return match screen.phrase(screen.bottom(4), &DIALOG) {
                Some(phrase) => Reading::without_box(AgentState::Blocked, format!("a dialog says \"{phrase}\"")),
                None if needs_person => Reading::without_box(AgentState::Blocked, "it reports a dialog"),
                None if reported == Some(AgentState::Working) => {
                    Reading::without_box(AgentState::Working, "it reports work")
                }
                None => Reading::unrecognised(screen),
            };
        };
        let footer = rows.end + 1..screen.rows.len();
        if needs_person || screen.phrase(footer.clone(), &DIALOG).is_some() {
            return Reading::without_box(AgentState::Blocked, "a dialog has the keys");
        }
        let (state, evidence) = match reported {
            Some(AgentState::Working) => (AgentState::Working, "it reports work"),
            _ if screen.phrase(footer.clone(), &["esc to interrupt"]).is_some() => {
                (AgentState::Working, "the footer offers to interrupt")
            }
            Some(_) => (AgentState::Idle, "it reports that it is idle"),
            None if screen.phrase(rows.start.saturating_sub(6)..rows.start, &["esc to interrupt)"]).is_some() => {
                (AgentState::Working, "a status row shows work")
            }
            None if screen.line(footer.start).contains(" · ") && !screen.line(footer.start).contains("shortcuts") => {
                (AgentState::Idle, "the footer names a model")
            }
            None => (AgentState::Starting, "the box is provisional: nothing is reported yet"),
        };
        let model = screen
            .line(footer.start)
            .split_once(" · ")
            .and_then(|(start, _)| start.split_whitespace().next().map(String::from));
        let reading = Reading {
            model: model.filter(|model| model.starts_with(char::is_alphanumeric)),
            ..Reading::without_box(state, evidence)
        };
        let mut draft = Draft::new(screen, rows.clone(), 2..usize::MAX);
        let shell = screen.line(rows.start).starts_with('!');
        if shell {
            draft.text.insert(0, '!');
        }
        let ghost = |cell: &Cell| cell.is(Attributes::DIM) || is_dot(cell);
        // An empty box always has its placeholder.
        let empty = !shell
            && draft.caret_at_start
            && draft.cells.iter().all(ghost)
            && draft.cells.iter().any(|cell| !is_dot(cell));
        let reading = match empty {
            true => reading.verdict(BoxVerdict::Empty, "the box holds only its dim placeholder"),
            false => reading.staged(&draft, observation, "[Pasted Content"),
        };
        reading.settled(observation, 400)
    }

    fn plan(delivery: Delivery) -> Result<Vec<Step>, Refusal> {
        Ok(match delivery {
            Delivery::Prompt(prompt) if prompt.trim_start().starts_with(['!', '/', '?']) => {
                paste_and_submit(format!(" {}", prompt.trim_start()), 0)
            }
            Delivery::Prompt(text) | Delivery::Command(text) => paste_and_submit(text, 0),
        })
    }
}
