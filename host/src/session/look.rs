//! What an input-box plugin makes of a screen.

use std::fmt::{self, Display};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::protocol::ReaderSpec;
use super::screen;
use crate::config::CliProfile;
use crate::error::Result;
use crate::event::Redactor;
use crate::plugin::wit::input_box::{AgentState, BoxVerdict, Observation, Reading};
use crate::plugin::{InputBox, Plugins};
use crate::terminal::{Model, Size};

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

    pub fn of(reading: Reading, redactor: &Redactor) -> Self {
        let short = |text: String| redactor.redact(&text).one_line(200);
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
    Ok(Look::of(reader.load(plugins)?.read(&observation)?, &plugins.log.redactor))
}
