//! Picks the answer and the errors out of what Aider prints: a banner, then replies, each closed by a token count.
//!
//! Aider asks again by itself when a reply names a file, or an edit fails to apply or to lint. The last reply is the
//! answer.

use launcher_sdk::cli_adapter::{CliAdapter, Description, Launch, Request};
use launcher_sdk::streams::strip_ansi;
use launcher_sdk::{Actions, Event, ExitStatus, Permission, Refusal, Tool, ToolStatus, VendorError};

use crate::usage::{self, Totals};
use crate::{command, errors, exchanges};

#[derive(Default, PartialEq)]
enum Part {
    #[default]
    Preamble,
    Banner,
    Reply,
    Thinking,
    /// The line after a token count, which may hold the cost.
    Cost,
}

#[derive(Default)]
pub struct Aider {
    part: Part,
    exchanges_path: String,
    read_only: bool,
    /// An architect's reply is followed by its editor's, and the two make the answer.
    is_architect: bool,
    has_thinking: bool,
    /// The text that was passed on as the answer.
    said: String,
    /// Line ends that are given only if more text follows.
    gap: String,
    /// Lines that may be Aider's own: all after the first reply, or from what looks like an error on.
    held: String,
    last_reply: Option<String>,
    nothing_received: bool,
    has_edited: bool,
    /// Aider's line about an edit that it would not make.
    skipped_edit: Option<String>,
    totals: Totals,
}

impl CliAdapter for Aider {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(command::describe())
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        command::build(&request, launch, out)?;
        out.close_stdin();
        Ok(Self {
            exchanges_path: command::exchanges_path(&request),
            read_only: request.permission == Some(Permission::ReadOnly),
            totals: Totals::new(&request),
            ..Self::default()
        })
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
            Part::Banner if line.is_empty() => self.part = Part::Reply,
            Part::Banner => self.read_banner(line, out),
            _ if usage::is_token_count(line) => self.end_reply(line, out),
            Part::Cost => {
                self.totals.read_cost(line, out);
                self.read_reply(line, out);
            }
            Part::Thinking if line == "► **ANSWER**" => self.part = Part::Reply,
            Part::Thinking if !errors::may_report_failure(line) => {}
            Part::Thinking | Part::Reply => self.read_reply(line, out),
        }
    }

    fn exit(&mut self, status: ExitStatus, out: &mut Actions) {
        let failure = self.failure(out);
        if let Some(reply) = self.last_reply.take() {
            self.correct_answer(reply, out);
        } else if failure.is_none() {
            return;
        }
        match failure {
            Some(error) => out.failed(error),
            None if status == ExitStatus::Code(0) => out.completed(),
            None => {}
        }
    }
}

impl Aider {
    fn read_banner(&mut self, line: &str, out: &mut Actions) {
        if let Some(model) = line.strip_prefix("Main model: ").or(line.strip_prefix("Model: ")) {
            self.is_architect = model.contains(" with architect edit format");
            out.emit(Event::Model(model.split(' ').next().unwrap_or_default().into()));
        }
    }

    fn read_reply(&mut self, line: &str, out: &mut Actions) {
        self.part = Part::Reply;
        if let Some(wait) = line.strip_prefix("Retrying in ")
            && let Some(error) = errors::last_exception(&self.held)
        {
            let seconds = wait.split(' ').next().and_then(|seconds| seconds.parse::<f32>().ok());
            let retry_after_ms = seconds.map(|seconds| (seconds * 1000.0) as u64);
            out.emit(Event::Retry(VendorError { retry_after_ms, ..error }));
            self.held.clear();
        } else if line == "► **THINKING**" {
            self.part = Part::Thinking;
            self.has_thinking = true;
            self.held.clear();
        } else if self.last_reply.is_some()
            || !self.held.is_empty()
            || errors::may_report_failure(line)
            // This rule comes before the heading of a model's thinking.
            || self.said.is_empty() && line == "--------------"
        {
            self.hold(line, out);
        } else if !line.starts_with("Empty response received from LLM") {
            self.say(line, out);
        }
    }

    fn hold(&mut self, line: &str, out: &mut Actions) {
        if let Some(path) = line.strip_prefix("Applied edit to ").filter(|_| self.last_reply.is_some()) {
            let tool =
                Tool { id: path.into(), name: "edit".into(), summary: path.into(), status: ToolStatus::Completed };
            out.emit(Event::Tool(tool));
            self.has_edited = true;
        }
        let is_skip = line.starts_with("Skipping edits to ") || line.ends_with(", skipping edits.");
        if is_skip && self.last_reply.is_some() {
            out.warn(line);
            self.skipped_edit = Some(line.into());
        }
        self.held.push_str(line);
        self.held.push('\n');
    }

    fn say(&mut self, line: &str, out: &mut Actions) {
        if !line.is_empty() {
            let text = std::mem::take(&mut self.gap) + line;
            self.said.push_str(&text);
            out.text(text);
        }
        if !self.said.is_empty() {
            self.gap.push('\n');
        }
    }

    /// A token count proves that what looked like an error was part of a reply.
    fn end_reply(&mut self, token_count: &str, out: &mut Actions) {
        let held = std::mem::take(&mut self.held);
        let printed = if self.last_reply.is_none() {
            held.lines().for_each(|line| self.say(line, out));
            self.said.clone()
        } else {
            out.emit(Event::Progress);
            held.trim().to_owned()
        };
        self.last_reply = Some(exchanges::last_reply(&self.exchanges_path, self.has_thinking).unwrap_or(printed));
        self.part = Part::Cost;
        self.has_thinking = false;
        // Aider prints a count even for a request that was refused as too long.
        self.nothing_received = token_count.contains(" 0 received");
        if !self.nothing_received {
            self.totals.add_tokens(token_count, out);
            self.totals.read_cost(token_count, out);
        }
    }

    /// What was passed on may be an earlier reply, or hold Aider's notes or the start of a reply that broke off.
    fn correct_answer(&self, reply: String, out: &mut Actions) {
        if self.said.split_whitespace().eq(reply.split_whitespace()) && self.said.contains('\t') == reply.contains('\t')
        {
            return;
        }
        if self.is_architect {
            out.text("\n\n");
        } else {
            out.emit(Event::NewMessage);
        }
        out.text(reply);
    }

    /// What Aider said had gone wrong, after its last reply.
    fn failure(&mut self, out: &mut Actions) -> Option<VendorError> {
        let held = std::mem::take(&mut self.held);
        if let Some(line) = held.lines().rfind(|line| errors::is_reflection_limit(line)) {
            // Here it can only have been about to add files that the answer names.
            if self.read_only {
                out.warn(format!("Aider did not read the files that its answer names: {line}"));
                return None;
            }
            let message = format!("Aider gave up with an edit that does not apply, lint or pass its tests: {line}");
            return Some(VendorError::coded(VendorError::CUT_SHORT, message));
        }
        if let Some(line) = held.lines().rfind(|line| errors::is_token_limit(line)) {
            if self.nothing_received {
                return Some(VendorError::coded("ContextWindowExceededError", line));
            }
            out.usage_leaves_out("the request that reached the token limit");
            return Some(VendorError::cut_short());
        }
        let failure = errors::last_exception(&held).or_else(|| errors::crash(&held));
        let is_empty = self.last_reply.as_ref().is_some_and(|reply| reply.trim().is_empty());
        if failure.is_none() && is_empty && !self.said.is_empty() {
            return Some(VendorError::coded(errors::EMPTY_REPLY, "the model's last reply was empty"));
        }
        let skipped = self.skipped_edit.take().filter(|_| !self.has_edited);
        failure
            .or(skipped.map(|line| VendorError::coded(VendorError::REFUSED, format!("Aider changed nothing: {line}"))))
    }
}
