//! Follows a turn through OpenCode's stream of JSON lines, and its log on stderr.
//!
//! The stream has no end event: a step that stops may be a summary, after which the turn goes on.

use std::collections::BTreeSet;

use launcher_sdk::cli_adapter::{CliAdapter, Description, Launch, Request};
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Event, ExitStatus, Permission, Refusal, VendorError};
use serde_json::Value;

use crate::answer::Answer;
use crate::command;
use crate::errors::{self, OVERFLOW};
use crate::log::Entry;
use crate::retries::Retries;
use crate::tools::Tools;
use crate::usage::Totals;

/// OpenCode asks again after a reply that ends for no reason that it knows, and would do so for ever.
const MAX_UNKNOWN_ENDINGS: u32 = 3;
const SUBAGENTS: &str = "the subagents' requests";

#[derive(Default)]
pub struct OpenCode {
    session: String,
    approves_when_asked: bool,
    answer: Answer,
    tools: Tools,
    totals: Totals,
    retries: Retries,
    log: LogState,
    /// How the turn ends, unless another step follows.
    ending: Option<Result<(), VendorError>>,
    /// Whether the next step is the summary that follows an overflow.
    overflowed: bool,
    step_has_tools: bool,
    unknown_endings: u32,
    /// Whether the turn was ended while OpenCode was still at its compaction.
    left_early: bool,
    /// Whether the turn was ended, and no step has begun since.
    has_ended: bool,
    /// A step is known by its message's id.
    finished_steps: BTreeSet<String>,
}

/// What the log has said of the turn's own session. It may be ahead of the events, or behind them.
#[derive(Default)]
struct LogState {
    is_coming: bool,
    step: String,
    summary_steps: BTreeSet<String>,
    loop_exited: bool,
    error: Option<String>,
}

impl CliAdapter for OpenCode {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(command::describe())
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        command::build(&request, launch, out)?;
        out.write(request.prompt);
        out.close_stdin();
        Ok(Self { approves_when_asked: request.permission == Some(Permission::Full), ..Self::default() })
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        if self.left_early {
            return;
        }
        let Some(line) = json::object_text(line).map(|source| json::value(&source)) else { return };
        self.note_session(text(&line["sessionID"]), out);
        let part = &line["part"];
        let is_summary = self.overflowed || self.log.summary_steps.contains(text(&part["messageID"]));
        match text(&line["type"]) {
            "step_start" => self.start_step(is_summary, out),
            "text" if part["metadata"]["compaction_continue"] == true => {
                self.answer.note_compaction();
                self.ending.take_if(|ending| ending.is_ok());
            }
            "text" if part["synthetic"] != true && !is_summary => self.answer.add_text(text(&part["text"]), out),
            "tool_use" => self.end_tool(part, out),
            "step_finish" => self.finish_step(part, is_summary, out),
            "error" => self.fail(errors::from_event(&line["error"]), out),
            _ => {}
        }
        self.end_if_over(out);
    }

    fn stderr(&mut self, line: &str, out: &mut Actions) {
        let Some(entry) = Entry::parse(line).filter(|_| !self.left_early) else { return };
        self.log.is_coming |= entry.field("level") == "INFO";
        let session = entry.field("session.id");
        let message = entry.field("message");
        if message == "loop" {
            self.note_session(&session, out);
        }
        let is_own = session == self.session;
        let is_main_model = entry.field("small") == "false";
        match message.as_str() {
            "loop" if is_own => self.tools.step_work_ended(out),
            // A subagent's successes between its failures show nowhere else.
            "loop" if self.ending.is_none() && !self.has_ended => out.emit(Event::Progress),
            "exiting loop" if is_own => self.log.loop_exited = true,
            "exiting loop" => self.tools.subagent_ended(session, out),
            "process" if entry.field("level") == "ERROR" => self.retries.gave_up(&session),
            "process" if is_own => self.log.step = entry.field("messageID"),
            "stream" if is_main_model => self.log_request(&entry, &session, out),
            "stream" => out.usage_leaves_out("the request for a title"),
            "stream error" if is_main_model => self.log_failed_attempt(session, &entry.field("error.error"), out),
            "evaluated" => self.log_permission(&entry, out),
            "failed" => self.log.error = Some(entry.field("error")),
            _ => {}
        }
        self.end_if_over(out);
    }

    fn wake(&mut self, out: &mut Actions) {
        self.retries.wake(out);
    }

    fn exit(&mut self, _status: ExitStatus, out: &mut Actions) {
        if !self.left_early {
            self.totals.abandon_step(out);
            self.end(out);
        }
    }
}

impl OpenCode {
    fn note_session(&mut self, id: &str, out: &mut Actions) {
        if self.session.is_empty() && !id.is_empty() {
            self.session = id.to_owned();
            out.emit(Event::Conversation(id.to_owned()));
        }
    }

    fn start_step(&mut self, is_summary: bool, out: &mut Actions) {
        // A step that broke off is begun again from the start.
        if self.totals.step_is_open() {
            self.answer.end_message();
        }
        self.totals.start_step(out);
        self.answer.start_step();
        self.step_has_tools = false;
        self.has_ended = false;
        if is_summary {
            self.answer.note_compaction();
        } else {
            self.ending = None;
        }
    }

    fn end_tool(&mut self, part: &Value, out: &mut Actions) {
        // The provider's own tools, such as a web search, end inside the step and ask for no other.
        self.step_has_tools |= part["metadata"]["providerExecuted"] != true;
        self.answer.note_tool(out);
        self.tools.ended(part, out);
        if part["tool"] == "task" && part["state"]["metadata"]["sessionId"].is_string() {
            out.usage_leaves_out(SUBAGENTS);
        }
    }

    fn finish_step(&mut self, part: &Value, is_summary: bool, out: &mut Actions) {
        let step = text(&part["messageID"]);
        self.finished_steps.insert(step.into());
        self.tools.step_finished(step, out);
        self.totals.finish_step(part, out);
        self.overflowed = false;
        let reason = text(&part["reason"]);
        if reason == "unknown" && !self.step_has_tools {
            // The next step goes on with the same message.
            self.unknown_endings += 1;
        } else {
            self.unknown_endings = 0;
            self.answer.end_message();
        }
        if self.unknown_endings >= MAX_UNKNOWN_ENDINGS {
            out.give_up(VendorError::coded(
                errors::ABNORMAL_END,
                "the model's replies keep ending for no known reason",
            ));
        }
        if is_summary {
            return;
        }
        self.ending = match reason {
            "tool-calls" | "unknown" => None,
            "stop" if self.step_has_tools => None,
            "stop" => {
                self.answer.stop(out);
                Some(Ok(()))
            }
            "length" => Some(Err(VendorError::cut_short())),
            "content-filter" => Some(Err(VendorError::refused("content filter"))),
            _ => Some(Err(VendorError::coded(errors::ABNORMAL_END, format!("the answer ended abnormally: {reason}")))),
        };
    }

    fn fail(&mut self, error: VendorError, out: &mut Actions) {
        if self.answer.is_settled() || self.ending == Some(Ok(())) {
            return self.leave_with_answer(&error.message, out);
        }
        self.retries.gave_up(&self.session);
        self.overflowed = error.code.as_deref() == Some(OVERFLOW);
        self.ending = Some(Err(error.clone()));
        out.emit(Event::Error(error));
    }

    /// What fails after the answer does not undo it, and is not worth waiting for.
    fn leave_with_answer(&mut self, cause: &str, out: &mut Actions) {
        out.warn(format!("OpenCode failed after it had answered: {cause}"));
        self.totals.abandon_step(out);
        self.answer.finish(out);
        self.left_early = true;
        out.completed();
    }

    fn log_request(&mut self, entry: &Entry, session: &str, out: &mut Actions) {
        self.retries.attempt_began(session, out);
        if session != self.session {
            out.usage_leaves_out(SUBAGENTS);
        } else if entry.field("agent") == "compaction" {
            self.log.summary_steps.insert(self.log.step.clone());
        } else {
            out.emit(Event::Model(format!("{}/{}", entry.field("providerID"), entry.field("modelID"))));
        }
    }

    fn log_failed_attempt(&mut self, session: String, cause: &str, out: &mut Actions) {
        let is_summary = session == self.session && self.log.summary_steps.contains(&self.log.step);
        if self.answer.is_settled() || is_summary && self.ending == Some(Ok(())) {
            self.leave_with_answer(cause, out);
        } else if self.overflowed || !matches!(self.ending, Some(Err(_))) {
            self.retries.attempt_failed(session, cause, out);
        }
    }

    fn log_permission(&mut self, entry: &Entry, out: &mut Actions) {
        let action = entry.field("action.action");
        let is_allowed = action == "allow" || action == "ask" && self.approves_when_asked;
        if is_allowed && !self.finished_steps.contains(&self.log.step) {
            self.tools.allowed(&self.log.step, &entry.field("permission"), &entry.field("pattern"), out);
        }
    }

    fn end_if_over(&mut self, out: &mut Actions) {
        let is_over = if self.log.is_coming {
            self.log.loop_exited && self.finished_steps.contains(&self.log.step)
        } else {
            self.ending == Some(Ok(()))
        };
        if is_over {
            self.end(out);
        }
    }

    fn end(&mut self, out: &mut Actions) {
        self.tools.step_work_ended(out);
        let Some(ending) = self.ending.take() else { return };
        self.has_ended = true;
        self.answer.finish(out);
        match (ending, self.log.error.take()) {
            (Ok(()), _) => out.completed(),
            (Err(_), _) if self.answer.is_settled() => out.completed(),
            // The event says only "Unexpected server error".
            (Err(error), Some(cause)) if error.code.as_deref() == Some("UnknownError") => {
                out.failed(VendorError::new(cause))
            }
            (Err(error), _) => out.failed(error),
        }
    }
}
