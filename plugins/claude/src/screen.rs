//! Claude Code's terminal interface: a box between two rules, with `❯` in its first column.

use std::ops::Range;

use launcher_sdk::input_box::{
    Account, AccountEvidence, AccountSource, AgentState, Attributes, BoxVerdict, Delivery, Draft, InputBox,
    Observation, Reading, Screen, Step, paste_and_submit,
};
use launcher_sdk::{Refusal, Subject, cli_adapter, questions};

use crate::read_only::FOLDER_VARIABLE;

const DIALOG: [&str; 9] = [
    "esc to cancel",
    "enter to confirm",
    "enter to select",
    "enter to continue",
    "esc to exit",
    "esc to close",
    "esc to go back",
    "do you want to",
    "❯ 1.",
];
const OTHER_VIEW: [&str; 3] = ["enter to return", "space to reply", "for a new session"];
const SPINNER: [char; 7] = ['·', '✢', '*', '✳', '✶', '✻', '✽'];

pub struct Composer;

/// The rows inside the box. In a tall draft the top rule has scrolled away.
fn find_box(screen: &Screen) -> Option<Range<usize>> {
    let is_rule = |&row: &usize| screen.is_rule(row, '─');
    // The cursor is parked at the caret. A program that only paints the caret has the box last on the screen.
    let painted = |&row: &usize| screen.cells(row).any(|cell| cell.is(Attributes::INVERSE));
    [Some(screen.caret().0), screen.used().rfind(painted)].into_iter().flatten().find_map(|caret| {
        let (top, bottom) = ((0..=caret).rfind(is_rule), (caret..screen.rows.len()).find(is_rule)?);
        let rows = top.map_or(0, |top| top + 1)..bottom;
        let marked = screen.line(rows.start).starts_with(['❯', '!']);
        let indented =
            rows.clone().skip(usize::from(marked)).all(|row| screen.cells(row).take(2).all(|cell| cell.is_blank()));
        (!rows.is_empty() && indented && (marked || top.is_none() || rows.len() > 3)).then_some(rows)
    })
}

impl InputBox for Composer {
    fn read(observation: &Observation) -> Reading {
        let screen = &observation.screen;
        let status = screen.status();
        let reported = status.and_then(|status| status.state());
        let Some(rows) = find_box(screen) else {
            return match screen.phrase(screen.bottom(14), &DIALOG) {
                Some(phrase) => Reading::without_box(AgentState::Blocked, format!("a dialog says \"{phrase}\"")),
                None if reported == Some(AgentState::Blocked) => {
                    Reading::without_box(AgentState::Blocked, "it reports a dialog")
                }
                None if reported == Some(AgentState::Working) => {
                    Reading::without_box(AgentState::Working, "it reports work")
                }
                None => Reading::unrecognised(screen),
            };
        };
        let footer = rows.end + 1..screen.rows.len();
        let own_marker = screen.cell(rows.start, 1).is_some_and(|cell| cell.character == '\u{a0}');
        if !own_marker && screen.phrase(rows.start..footer.end, &OTHER_VIEW).is_some() {
            return Reading::without_box(
                AgentState::Blocked,
                "the agents view is open, whose box starts another session",
            );
        }
        if let Some(phrase) = screen.phrase(footer.clone(), &DIALOG) {
            return Reading::without_box(AgentState::Blocked, format!("a dialog under the box says \"{phrase}\""));
        }
        let spinning = |row| {
            Some(screen.line(row)).is_some_and(|line| {
                line.starts_with(SPINNER) && line.split(" (").next().is_some_and(|verb| verb.ends_with('…'))
            })
        };
        let (state, evidence) = match reported {
            Some(AgentState::Blocked) if status.is_some_and(|status| status.field("kind") == "auth") => {
                (AgentState::Idle, "it reports a failed login")
            }
            // The box may stay in view, but the dialog has the keys.
            Some(AgentState::Blocked) => return Reading::without_box(AgentState::Blocked, "it reports a dialog"),
            Some(AgentState::Working) => (AgentState::Working, "it reports work"),
            _ if screen.phrase(footer.clone(), &["esc to interrupt"]).is_some() => {
                (AgentState::Working, "the footer offers to interrupt")
            }
            Some(_) => (AgentState::Idle, "it reports that it is idle"),
            None if screen.title.starts_with(['◐', '◑']) => (AgentState::Working, "the title spins"),
            None if (rows.start.saturating_sub(6)..rows.start).any(spinning) => {
                (AgentState::Working, "a spinner is above the box")
            }
            None => (AgentState::Idle, "nothing shows work"),
        };
        judge(Reading::without_box(state, evidence), observation, rows, footer).settled(observation, 400)
    }

    fn plan(delivery: Delivery) -> Result<Vec<Step>, Refusal> {
        Ok(match delivery {
            Delivery::Command(command) => paste_and_submit(command, 0),
            // A leading space does not stop it.
            Delivery::Prompt(prompt) if cli_adapter::starts_like_command(prompt.trim_start()) => {
                let hint = "begin the prompt with another word, or use --setup to run a command";
                return Err(Refusal::new(
                    Subject::Prompt,
                    "Claude Code would run a prompt that starts with `/` as a command",
                    hint,
                ));
            }
            Delivery::Prompt(prompt) if prompt.starts_with(['!', '?', '#', '&']) => {
                paste_and_submit(format!(" {prompt}"), 0)
            }
            Delivery::Prompt(prompt) => paste_and_submit(prompt, 0),
        })
    }

    fn account(screen: &Screen, accounts: &[Account], pids: &[u32]) -> Option<AccountEvidence> {
        let footer = find_box(screen).map(|rows| screen.words(rows.end + 1..screen.rows.len())).unwrap_or_default();
        let is_shown = |account: &&Account| {
            let label = account.label.to_ascii_lowercase();
            // A label inside a path or a longer name is not the account's.
            let joins = |c: char| c.is_alphanumeric() || "/_-.@".contains(c);
            footer
                .match_indices(&label)
                .any(|(at, _)| !footer[..at].ends_with(joins) && !footer[at + label.len()..].starts_with(joins))
        };
        if let [shown] = accounts.iter().filter(is_shown).collect::<Vec<_>>()[..] {
            return Some(AccountEvidence { name: shown.name.clone(), source: AccountSource::Statusline });
        }
        // Each login has a folder of its own, in which a session's record appears when it starts.
        let folder = |account: &Account| {
            account
                .variables
                .iter()
                .find(|pair| pair.name == FOLDER_VARIABLE)
                .map_or("~/.claude".into(), |pair| pair.value.clone())
        };
        let has_record = |folder: &str| {
            pids.iter().any(|pid| questions::read_file(&format!("{folder}/sessions/{pid}.json"), 0).is_ok())
        };
        let name = accounts.iter().find(|account| has_record(&folder(account))).map(|account| account.name.clone());
        let name = name.or_else(|| has_record("~/.claude").then(|| "the default login".into()))?;
        Some(AccountEvidence { name, source: AccountSource::Transcript })
    }
}

fn judge(reading: Reading, observation: &Observation, rows: Range<usize>, footer: Range<usize>) -> Reading {
    let screen = &observation.screen;
    let mut draft = Draft::new(screen, rows.clone(), 2..usize::MAX);
    let marker = screen.line(rows.start).chars().next();
    if marker == Some('!') {
        draft.text.insert(0, '!');
    }
    let painted_at_start = screen.cell(rows.start, 2).is_some_and(|cell| cell.is(Attributes::INVERSE));
    let at_start =
        marker == Some('❯') && (draft.caret_at_start || painted_at_start && !rows.contains(&screen.caret().0));
    // The first cell of a suggestion is the caret, and only the others are dim.
    let dim = draft.cells.iter().filter(|cell| cell.is(Attributes::DIM)).count();
    let plain = !screen
        .used()
        .any(|row| screen.cells(row).any(|cell| cell.foreground != launcher_sdk::input_box::Color::Default));
    match draft.cells.len() {
        0 if at_start && draft.rows == 1 => reading.verdict(BoxVerdict::Empty, "the box is blank"),
        count if at_start && dim > 0 && dim + usize::from(painted_at_start) >= count => {
            reading.verdict(BoxVerdict::Empty, "the box holds only a dim suggestion")
        }
        // Without colour a suggestion has the same cells as a draft with the caret at its start.
        2.. if at_start && plain && observation.pasted.is_none() => {
            match screen.phrase(footer, &["← for agents", "? for shortcuts"]) {
                Some(_) => reading.verdict(BoxVerdict::Empty, "the footer has a hint that a draft removes"),
                None if observation.typed == Some(false) => {
                    reading.verdict(BoxVerdict::Empty, "nothing was typed, so the text is a suggestion")
                }
                None => reading.verdict(BoxVerdict::Unclassifiable, "without colour, a suggestion looks like a draft"),
            }
        }
        _ => reading.staged(&draft, observation, "[Pasted text"),
    }
}
