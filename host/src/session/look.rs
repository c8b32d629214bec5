//! What an input-box plugin makes of a screen.

use std::fmt::{self, Display};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use vt100::Cell;

use super::protocol::ReaderSpec;
use crate::config::CliProfile;
use crate::error::Result;
use crate::plugin::wit::input_box::{
    self as wit, AgentState, Attributes, BoxVerdict, Color, Modes, Observation, Reading, Run,
};
use crate::plugin::{InputBox, Plugins};
use crate::terminal::{Model, Size};
use crate::text;

/// No plugin can make the door wait longer than this on one reading.
const LONGEST_SETTLE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Starting,
    Idle,
    Working,
    Blocked,
    Unknown,
    /// The agent or its keeper has ended.
    Dead,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Empty,
    Staged,
    Unclassifiable,
    NotFound,
    UnsupportedVendor,
    ReadFailed,
    ReadTimeout,
}

impl Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// One reading of a screen. It never holds a draft's text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Look {
    pub state: State,
    pub input_box: Verdict,
    #[serde(skip_serializing_if = "Option::is_none", default)]
    pub input_box_text_chars: Option<u32>,
    pub evidence: Vec<String>,
    pub model: Option<String>,
    pub variant: Option<String>,
    #[serde(skip)]
    pub is_pasted: bool,
    #[serde(skip)]
    pub worked: bool,
    #[serde(skip)]
    pub settle: Duration,
}

impl Look {
    /// A look that has no plugin's reading behind it.
    pub fn unread(state: State, input_box: Verdict, why: impl Into<String>) -> Self {
        let evidence = vec![why.into()];
        Self {
            state,
            input_box,
            input_box_text_chars: None,
            evidence,
            model: None,
            variant: None,
            is_pasted: false,
            worked: false,
            settle: Duration::ZERO,
        }
    }

    pub fn unsupported() -> Self {
        Self::unread(State::Unknown, Verdict::UnsupportedVendor, "the profile has no `input_box`")
    }
}

impl From<Reading> for Look {
    fn from(reading: Reading) -> Self {
        let short = |text: String| text::one_line(&text, 200);
        Self {
            state: match reading.state {
                AgentState::Starting => State::Starting,
                AgentState::Idle => State::Idle,
                AgentState::Working => State::Working,
                AgentState::Blocked => State::Blocked,
                AgentState::Unknown => State::Unknown,
            },
            input_box: match reading.verdict {
                BoxVerdict::Empty => Verdict::Empty,
                BoxVerdict::Staged => Verdict::Staged,
                BoxVerdict::Unclassifiable => Verdict::Unclassifiable,
                BoxVerdict::NotFound => Verdict::NotFound,
            },
            input_box_text_chars: (reading.verdict == BoxVerdict::Staged).then_some(reading.text_chars),
            evidence: reading.evidence.into_iter().take(8).map(short).collect(),
            model: reading.model.map(short),
            variant: reading.model_variant.map(short),
            is_pasted: reading.is_pasted && reading.verdict == BoxVerdict::Staged,
            worked: reading.worked,
            settle: Duration::from_millis(reading.settle_ms.into()).min(LONGEST_SETTLE),
        }
    }
}

impl ReaderSpec {
    pub fn of(profile: &CliProfile) -> Option<Self> {
        let settings = serde_json::Value::from(profile.settings.clone()).to_string();
        Some(Self { plugin: profile.input_box.clone()?, grants: profile.grants.clone(), settings })
    }

    pub fn load(&self, plugins: &Plugins) -> Result<InputBox> {
        InputBox::load(plugins, &self.plugin, &self.grants)
    }
}

/// Reads the last screen of a raw recording.
pub fn explain_recording(plugins: &Plugins, profile: &CliProfile, recording: &[u8], size: Size) -> Result<Look> {
    let Some(reader) = ReaderSpec::of(profile) else { return Ok(Look::unsupported()) };
    let mut model = Model::new(size);
    model.feed(recording);
    let observation = Observation {
        screen: screen(&model),
        pasted: None,
        typed: None,
        fresh: true,
        new_sequences: 0,
        settings: reader.settings.clone(),
    };
    Ok(reader.load(plugins)?.read(&observation)?.into())
}

pub fn screen(model: &Model) -> wit::Screen {
    let (screen, (columns, rows)) = (model.screen(), model.size());
    let mut modes = Modes::empty();
    for (mode, on) in [
        (Modes::ALTERNATE_SCREEN, screen.alternate_screen()),
        (Modes::BRACKETED_PASTE, screen.bracketed_paste()),
        (Modes::MOUSE, screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None),
    ] {
        modes |= if on { mode } else { Modes::empty() };
    }
    let (row, column) = screen.cursor_position();
    wit::Screen {
        columns,
        rows: (0..rows)
            .map(|row| runs((0..columns).filter_map(|column| Some((column, screen.cell(row, column)?)))))
            .collect(),
        cursor: wit::Cursor { row, column, visible: !screen.hide_cursor() },
        modes,
        title: model.title().to_owned(),
        status_sequences: model.status_sequences().map(Into::into).collect(),
    }
}

fn runs<'a>(cells: impl Iterator<Item = (u16, &'a Cell)>) -> Vec<Run> {
    let style = |cell: &Cell| {
        (
            cell.fgcolor(),
            cell.bgcolor(),
            [cell.bold(), cell.dim(), cell.italic(), cell.underline(), cell.inverse()],
            cell.is_wide(),
        )
    };
    let (mut runs, mut open) = (Vec::<Run>::new(), None);
    for (column, cell) in cells.filter(|(_, cell)| !cell.is_wide_continuation()) {
        let (text, width) = (if cell.has_contents() { cell.contents() } else { " " }, 1 + u16::from(cell.is_wide()));
        // A cell with combining marks stands alone, so that a plugin can still count columns.
        let joins = (text.chars().nth(1).is_none()).then(|| style(cell));
        match runs.last_mut().filter(|_| joins.is_some() && joins == open) {
            Some(run) => {
                run.width += width;
                run.text.push_str(text);
            }
            None => {
                let all =
                    [Attributes::BOLD, Attributes::DIM, Attributes::ITALIC, Attributes::UNDERLINE, Attributes::INVERSE];
                let attributes = all
                    .into_iter()
                    .zip(style(cell).2)
                    .filter(|(_, on)| *on)
                    .fold(Attributes::empty(), |set, (one, _)| set | one);
                runs.push(Run {
                    column,
                    width,
                    text: text.into(),
                    foreground: color(cell.fgcolor()),
                    background: color(cell.bgcolor()),
                    attributes,
                });
            }
        }
        open = joins;
    }
    runs
}

fn color(color: vt100::Color) -> Color {
    match color {
        vt100::Color::Default => Color::Default,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(red, green, blue) => Color::Rgb(u32::from_be_bytes([0, red, green, blue])),
    }
}
