//! OpenCode's terminal interface: rows that start with `┃`, then the model's row and a foot of `╹▀▀▀`.

use std::ops::Range;

use launcher_sdk::input_box::{
    AgentState, BoxVerdict, Color, Delivery, Draft, InputBox, Observation, Reading, Screen, Step, paste_and_submit,
};
use launcher_sdk::{Refusal, cli_adapter};

const DIALOG: [&str; 6] =
    ["permission required", "allow once", "enter confirm", "enter submit", "esc dismiss", "connect a provider"];
const WORKING: [&str; 4] = ["esc interrupt", "again to interrupt", "[retrying", "attempt #"];

pub struct Composer;

struct Frame {
    rows: Range<usize>,
    columns: Range<usize>,
    /// Such as `Build · Model Provider · variant`.
    caption: String,
    footer: Range<usize>,
}

fn find_frame(screen: &Screen) -> Option<Frame> {
    let (foot, left) = screen.used().rev().find_map(|row| {
        let corner = screen.cells(row).find(|cell| !cell.is_blank()).filter(|cell| cell.character == '╹')?;
        Some((row, corner.column))
    })?;
    let is_side = |&row: &usize| screen.cell(row, left).is_some_and(|cell| cell.character == '┃');
    // The slash menu sits on top of the box, and has a right side too.
    let right = screen
        .cells(foot)
        .filter(|cell| cell.character == '▀')
        .last()
        .map_or(usize::from(screen.columns), |cell| cell.column + 1);
    let is_menu = |&row: &usize| screen.cell(row, right - 1).is_some_and(|cell| cell.character == '┃');
    let top = (0..foot).rev().take_while(|row| is_side(row) && !is_menu(row)).last()?;
    let text = |row: usize| Draft::new(screen, row..row + 1, left + 1..right).text.trim().to_owned();
    // A long caption wraps, and a blank row parts it from the draft.
    let gap = (top..foot).rfind(|&row| text(row).is_empty())?;
    let caption = (gap + 1..foot).map(text).collect::<Vec<_>>().join(" ");
    (top + 1 < gap && !caption.is_empty()).then(|| Frame {
        rows: top + 1..gap,
        columns: left + 3..right,
        caption,
        footer: foot + 1..screen.rows.len(),
    })
}

/// The frameless box of `--mini`: the rows around the cursor, above a status row.
fn find_mini(screen: &Screen) -> Option<Frame> {
    let (status, caret) = (screen.used().last()?, screen.caret().0);
    let agent = screen.line(status).split_whitespace().next()?.to_owned();
    let is_status = agent.len() > 2
        && agent.bytes().all(|byte| byte.is_ascii_uppercase())
        && screen.cell(status, 1)?.background != Color::Default;
    let top = (0..caret).rev().take_while(|&row| !screen.line(row).is_empty()).last().unwrap_or(caret);
    let caption = if agent == "SHELL" { "Shell".into() } else { agent };
    (is_status && caret + 1 < status).then(|| Frame {
        rows: top..status - 1,
        columns: 0..usize::MAX,
        caption,
        footer: status..status + 1,
    })
}

impl InputBox for Composer {
    fn read(observation: &Observation) -> Reading {
        let (screen, (row, column)) = (&observation.screen, observation.screen.caret());
        let Some(frame) = find_frame(screen).or_else(|| find_mini(screen)) else {
            return match screen.phrase(screen.used(), &DIALOG) {
                Some(phrase) => Reading::without_box(AgentState::Blocked, format!("a dialog says \"{phrase}\"")),
                None if screen.used().any(|row| screen.line(row).ends_with("  esc")) => {
                    Reading::without_box(AgentState::Blocked, "a picker is open")
                }
                None => Reading::unrecognised(screen),
            };
        };
        // A picker is drawn over the box, and takes the cursor.
        if !screen.cursor.visible || !frame.rows.contains(&row) || !frame.columns.contains(&column) {
            return Reading {
                settle_ms: 300,
                ..Reading::without_box(AgentState::Blocked, "the box is drawn, but something else has the cursor")
            };
        }
        let busy = screen.phrase(frame.footer.clone(), &WORKING).is_some()
            || screen.line(frame.footer.start).contains(['⬝', '■']);
        let mut parts = frame.caption.split(" · ").skip(1).map(String::from);
        let (model, variant) = (parts.next(), parts.next());
        let reading = match busy {
            true => Reading::without_box(AgentState::Working, "the footer shows work"),
            false => Reading::without_box(AgentState::Idle, "nothing shows work"),
        };
        let reading = Reading { model_variant: model.as_ref().map(|_| variant.unwrap_or_default()), model, ..reading };
        let draft = Draft::new(screen, frame.rows, frame.columns);
        let is_grey = |colour| {
            matches!(colour, Color::Rgb(rgb) if (0x40..0xb8).contains(&(rgb >> 16)))
                || matches!(colour, Color::Indexed(8 | 238..=249))
        };
        let placeholder = ["Ask anything", "Run a command"].iter().any(|start| draft.text.starts_with(start));
        let ghost = placeholder
            && (draft.cells.iter().all(|cell| is_grey(cell.foreground)) || observation.typed == Some(false));
        let reading = match draft.caret_at_start && (ghost || draft.cells.is_empty() && draft.rows == 1) {
            true if frame.caption == "Shell" => {
                reading.verdict(BoxVerdict::Unclassifiable, "it is in shell mode, where text would run as a command")
            }
            true => reading
                .verdict(BoxVerdict::Empty, "the box is blank or holds its placeholder, with the cursor at its start"),
            false => reading.staged(&draft, observation, "[Pasted"),
        };
        reading.settled(observation, 700)
    }

    fn plan(delivery: Delivery) -> Result<Vec<Step>, Refusal> {
        match delivery {
            Delivery::Prompt(prompt) if ["exit", "quit", ":q"].contains(&prompt.trim()) => Err(Refusal::new(
                launcher_sdk::Subject::Prompt,
                "OpenCode would take this prompt as the command to quit",
                "add a word to it",
            )),
            Delivery::Prompt(prompt) => Ok(paste_and_submit(cli_adapter::as_text(prompt), 0)),
            Delivery::Command(command) => Ok(paste_and_submit(command, 0)),
        }
    }
}
