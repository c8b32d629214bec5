//! What clients and a keeper say to each other: one line of JSON each way, or frames after `Attach`.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::look::Look;
use super::registry::Record;
use crate::config::{Grants, PluginRef};
use crate::error::Error;
use crate::process::{Command, Pid};
use crate::terminal::Size;

/// What a new keeper reads on its stdin.
#[derive(Serialize, Deserialize)]
pub struct Spec {
    pub record: Record,
    pub command: Command,
    pub size: Size,
    pub reader: Option<ReaderSpec>,
    /// Commands that go in before the first prompt, whoever delivers that.
    pub setup: Vec<String>,
    /// Whether the project's hooks are to be told when a turn ends.
    pub watches_turns: bool,
    /// Secrets to keep out of the last screen.
    pub redact: crate::config::Redact,
}

/// An input-box plugin, as a profile names it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReaderSpec {
    pub plugin: PluginRef,
    pub grants: Grants,
    pub settings: String,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Answered with a `Status` once the screen is as asked, or the time is up.
    Await(Until, Duration),
    /// Answered with `Delivered`.
    Deliver(Delivery),
    /// Answered with a `Screen`.
    Read(View),
    /// A key's name, or with `literal` or no such key, text.
    Key {
        word: String,
        literal: bool,
    },
    Attach {
        size: Option<Size>,
        read_only: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Until {
    /// A whole frame has been read.
    Now,
    /// It has finished starting, for better or worse.
    Started,
    /// The screen names the model's variant.
    VariantShown,
    /// No turn is running, or a dialog is open.
    TurnOver,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum View {
    Text,
    WithHistory,
    /// What draws the same screen in a terminal.
    Ansi,
}

#[derive(Serialize, Deserialize)]
pub struct Delivery {
    /// The same for a launch and its redeliveries.
    pub id: String,
    pub setup: Vec<String>,
    pub prompt: String,
    pub timeout: Duration,
    /// Whether to write without an input box to check.
    pub unchecked: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Status(Status),
    Delivered {
        look: Look,
        stop: Option<Stop>,
    },
    /// The text cannot be delivered at any time.
    Refused(Error),
    Screen(String, Size),
    Done,
    /// The agent has ended, for this reason.
    Ended(String),
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub look: Look,
    pub timed_out: bool,
    /// The agent's real working folder, and its processes. Only `Until::Started` asks for them.
    pub cwd: Option<PathBuf>,
    pub pids: Vec<Pid>,
}

/// Why a prompt was not delivered.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stop {
    pub message: String,
    pub hint: String,
}

impl Stop {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }
}

/// From an attached client.
#[derive(Serialize, Deserialize)]
pub enum Input {
    Keys(Vec<u8>),
    Resize(Size),
}

/// A frame to an attached client is one of these bytes, a length of four bytes, and that much content.
pub mod frame {
    pub const OUTPUT: u8 = b'o';
    /// The session's columns and rows, two bytes each, then what draws its screen from scratch.
    pub const REDRAW: u8 = b'r';

    pub fn new(kind: u8, content: &[&[u8]]) -> Vec<u8> {
        let content = content.concat();
        [&[kind][..], &(content.len() as u32).to_be_bytes(), &content].concat()
    }
}

pub fn line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}
