//! Building a reading, and the usual way to deliver a text.

use std::ops::Range;

use super::{AgentState, BoxVerdict, Cell, Observation, Reading, Screen, Step};

/// A few frames: long enough for a redraw that comes in several writes.
const USUAL_SETTLE_MS: u32 = 20;

/// What is inside an input box.
pub struct Draft {
    /// The cells that are not blank.
    pub cells: Vec<Cell>,
    /// The text, with each row's trailing spaces left out.
    pub text: String,
    pub rows: usize,
    /// Whether the cursor is on the first cell of the first row.
    pub caret_at_start: bool,
}

impl Draft {
    pub fn new(screen: &Screen, rows: Range<usize>, columns: Range<usize>) -> Self {
        let row = |row| screen.cells(row).filter(|cell| columns.contains(&cell.column));
        let text = rows
            .clone()
            .map(|index| row(index).map(|cell| cell.character).collect::<String>().trim_end().to_owned())
            .collect();
        let cells = rows.clone().flat_map(row).filter(|cell| !cell.is_blank()).collect();
        Self { cells, text, rows: rows.len(), caret_at_start: screen.caret() == (rows.start, columns.start) }
    }

    /// Whether it is the pasted text: all of it, or its end in a box that has scrolled.
    fn shows(&self, pasted: &str) -> bool {
        // Wrapping moves spaces, and terminals differ on joiners and selectors.
        let squeezed = |text: &str| {
            text.replace(
                |c: char| c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{fe0f}' | '\u{feff}'),
                "",
            )
        };
        let (shown, pasted) = (squeezed(&self.text), squeezed(pasted));
        !shown.is_empty() && (shown == pasted || self.rows >= 3 && pasted.ends_with(&shown))
    }
}

impl Reading {
    /// A screen on which no box takes keys.
    pub fn without_box(state: AgentState, evidence: impl Into<String>) -> Self {
        Self {
            state,
            verdict: BoxVerdict::NotFound,
            text_chars: 0,
            is_pasted: false,
            worked: state == AgentState::Working,
            settle_ms: USUAL_SETTLE_MS,
            evidence: vec![evidence.into()],
            model: None,
            model_variant: None,
        }
    }

    /// A screen with neither a box nor a known dialog.
    pub fn unrecognised(screen: &Screen) -> Self {
        match screen.used().is_empty() {
            true => Self::without_box(AgentState::Starting, "nothing is drawn yet"),
            false => Self::without_box(AgentState::Unknown, "no input box and no known dialog"),
        }
    }

    /// Adds the verdict on a box.
    pub fn verdict(mut self, verdict: BoxVerdict, evidence: &str) -> Self {
        self.evidence.push(evidence.into());
        Self { verdict, ..self }
    }

    /// Adds a box that holds a draft. A long paste may be shown as a bracket that starts with `collapsed`.
    pub fn staged(self, draft: &Draft, observation: &Observation, collapsed: &str) -> Self {
        let label = draft.text.trim().strip_prefix(collapsed).filter(|_| !collapsed.is_empty());
        let is_collapsed = label.is_some_and(|rest| rest.find(']') == Some(rest.len().saturating_sub(1)));
        let is_pasted = observation.pasted.as_deref().is_some_and(|pasted| is_collapsed || draft.shows(pasted));
        let evidence =
            if draft.cells.is_empty() { "the box is blank, but the cursor has moved" } else { "the box holds text" };
        Self { is_pasted, text_chars: draft.text.chars().count() as u32, ..self.verdict(BoxVerdict::Staged, evidence) }
    }

    /// Adds what every vendor's reading ends with. Until the first submit, a dialog may still follow an empty box.
    pub fn settled(self, observation: &Observation, at_start_ms: u32) -> Self {
        let early = observation.fresh && observation.pasted.is_none() && self.state == AgentState::Idle;
        Self {
            settle_ms: if early { at_start_ms } else { self.settle_ms },
            worked: self.worked || observation.reported_work(),
            ..self
        }
    }
}

/// Pastes and submits. A space follows an ending that would swallow the Enter: a backslash, or a word that opens a menu.
pub fn paste_and_submit(mut text: String, pause_ms: u32) -> Vec<Step> {
    let last_word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
    if last_word.ends_with('\\') || last_word.contains('@') || last_word.starts_with(['$', '#', ':', '/']) {
        text.push(' ');
    }
    [Step::Paste(text)]
        .into_iter()
        .chain((pause_ms > 0).then_some(Step::Pause(pause_ms)))
        .chain([Step::Submit])
        .collect()
}
