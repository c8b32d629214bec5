//! Picks the answer and the errors out of what Aider prints: a banner, then replies, each closed by a token count.

use launcher_sdk::cli_adapter::{CliAdapter, Description, Launch, Request};
use launcher_sdk::streams::strip_ansi;
use launcher_sdk::{Actions, Event, ExitStatus, Refusal, Tool, ToolStatus, VendorError};

use crate::command;

#[derive(Default, PartialEq)]
enum Part {
    #[default]
    Preamble,
    Banner,
    Reply,
    /// What follows a token count: Aider's own notes, up to a blank line.
    Notes,
}

#[derive(Default)]
pub struct Aider {
    part: Part,
    /// Lines from what looks like an error on, or after a reply. A token count proves them to be part of an answer.
    suspect: String,
    /// Line ends that are given only if more text follows.
    gap: String,
    replied: bool,
    limit: Option<VendorError>,
    nothing_received: bool,
}

impl CliAdapter for Aider {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(command::describe())
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        command::build(&request, launch)?;
        out.close_stdin();
        Ok(Self::default())
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let line = strip_ansi(line);
        // A spinner is overwritten in place.
        let line = line.rsplit('\r').next().unwrap_or_default();
        match self.part {
            Part::Preamble if line.starts_with("Aider v") => self.part = Part::Banner,
            Part::Preamble if line.contains("no API keys") => {
                out.give_up(VendorError::coded("AuthenticationError", line))
            }
            Part::Preamble => {}
            _ if self.limit.is_some() => {}
            Part::Banner | Part::Notes if line.is_empty() => self.part = Part::Reply,
            Part::Banner | Part::Notes => note(line, out),
            Part::Reply => self.reply(line, out),
        }
    }

    fn exit(&mut self, status: ExitStatus, out: &mut Actions) {
        match self.limit.take().or_else(|| self.take_error()) {
            Some(error) => out.failed(error),
            None if status == ExitStatus::Code(0) && self.replied => out.completed(),
            None => {}
        }
    }
}

impl Aider {
    fn reply(&mut self, line: &str, out: &mut Actions) {
        if line.starts_with("Tokens: ") && line.contains(" sent, ") && line.contains(" received.") {
            let suspect = std::mem::take(&mut self.suspect);
            suspect.lines().for_each(|line| self.say(line, out));
            (self.part, self.replied, self.nothing_received) = (Part::Notes, true, line.contains(" 0 received"));
            self.gap.truncate(2);
            note(line, out);
        } else if self.replied && line.starts_with("Model ") && line.ends_with("has hit a token limit!") {
            self.limit = Some(if self.nothing_received {
                VendorError::coded("ContextWindowExceededError", line)
            } else {
                VendorError::cut_short()
            });
        } else if let Some(wait) = line.strip_prefix("Retrying in ").filter(|_| error_start(&self.suspect).is_some()) {
            let retry_after_ms = wait
                .split(' ')
                .next()
                .and_then(|seconds| seconds.parse::<f32>().ok())
                .map(|seconds| (seconds * 1000.0) as u64);
            self.take_error()
                .into_iter()
                .for_each(|error| out.emit(Event::Retry(VendorError { retry_after_ms, ..error })));
        } else if self.replied || !self.suspect.is_empty() || error_start(line).is_some() {
            if self.replied {
                note(line, out);
            }
            self.suspect += &format!("{line}\n");
        } else if !line.starts_with("Empty response received from LLM") {
            self.say(line, out);
        }
    }

    fn say(&mut self, line: &str, out: &mut Actions) {
        if !line.is_empty() {
            out.text(std::mem::take(&mut self.gap) + line);
            self.gap.push('\n');
        } else if !self.gap.is_empty() {
            self.gap.push('\n');
        }
    }

    fn take_error(&mut self) -> Option<VendorError> {
        let suspect = std::mem::take(&mut self.suspect);
        let (name, message) = error_start(&suspect)?;
        let words: Vec<&str> = message.split("\n\n").next().unwrap_or_default().split_whitespace().collect();
        Some(VendorError::coded(name, words.join(" ")))
    }
}

/// The name and the rest of `litellm.SomeError: ...`, which may follow half a reply on its line.
fn error_start(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_once("litellm.")?.1.split_once(':')?;
    ((name.ends_with("Error") || name == "Timeout") && name.bytes().all(|byte| byte.is_ascii_alphabetic()))
        .then_some((name, rest))
}

fn note(line: &str, out: &mut Actions) {
    if let Some(model) = line.strip_prefix("Main model: ").or(line.strip_prefix("Model: ")) {
        out.emit(Event::Model(model.split(' ').next().unwrap_or_default().into()));
    } else if let Some(path) = line.strip_prefix("Applied edit to ") {
        out.emit(Event::Tool(Tool {
            id: path.into(),
            name: "edit".into(),
            summary: path.into(),
            status: ToolStatus::Completed,
        }));
    } else if let Some(cost) =
        line.strip_suffix(" session.").and_then(|rest| rest.rsplit_once('$')?.1.parse::<f32>().ok())
    {
        out.emit(Event::Cost((f64::from(cost) * 1e6).round() / 1e6));
    }
}
