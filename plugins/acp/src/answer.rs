//! A turn's messages, and the signs that an `end_turn` hides a failure.

use launcher_sdk::classifier::Class;
use launcher_sdk::excerpt::Tail;
use launcher_sdk::json::text;
use launcher_sdk::{Actions, Event, VendorError};
use serde_json::Value;

use crate::agent::Agent;
use crate::compaction::Compaction;
use crate::errors::failed_request;
use crate::rules::{Rule, last_matching_line};

/// How much of the end of the answer the rules see: enough for an error with a stack trace.
const JUDGED_BYTES: usize = 16 << 10;

pub struct Answer {
    agent: Agent,
    /// What pi's bridge says at a session's start, as if the model had.
    banner: String,
    message_id: Value,
    pub has_text: bool,
    /// The end of the last message, if a rule looks at it.
    tail: Option<Tail>,
    /// Whether the next text begins a new message.
    superseded: bool,
    trouble: Option<Trouble>,
    compaction: Compaction,
}

enum Trouble {
    /// Codex's thread has failed. The text that follows is the cause.
    SystemError(Tail),
    /// A request is being repeated, and has not yet succeeded.
    Retrying,
}

impl Answer {
    pub fn new(agent: Agent, banner: &str, rules: &[Rule]) -> Self {
        Self {
            agent,
            banner: banner.to_owned(),
            message_id: Value::Null,
            has_text: false,
            tail: rules.iter().any(|rule| rule.stdout.is_some()).then(|| Tail::new(JUDGED_BYTES)),
            superseded: false,
            trouble: None,
            compaction: Compaction::default(),
        }
    }

    /// Takes any update of the session.
    pub fn update(&mut self, update: &Value, out: &mut Actions) {
        self.codex_status(&update["_meta"]["codex"], out);
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => self.chunk(update, out),
            // Gemini CLI starts a broken reply again, and after the last try ends the turn as if it were whole.
            "agent_thought_chunk" if update["_meta"]["retry"] == true => {
                self.trouble = Some(Trouble::Retrying);
                self.new_message(out);
            }
            "agent_thought_chunk" => out.emit(Event::Progress),
            // It reports usage only for a reply that finished.
            "usage_update" if self.agent != Agent::Pi => self.recovered(),
            "tool_call" => {
                self.superseded = true;
                self.compaction = Compaction::default();
                self.recovered();
            }
            _ => {}
        }
    }

    fn codex_status(&mut self, status: &Value, out: &mut Actions) {
        match text(&status["threadStatus"]["type"]) {
            "systemError" if !matches!(self.trouble, Some(Trouble::SystemError(_))) => {
                self.trouble = Some(Trouble::SystemError(Tail::new(JUDGED_BYTES)));
            }
            "active" => self.trouble = None,
            _ => {}
        }
        let error = &status["error"];
        if error["willRetry"] == true {
            let cause = error["additionalDetails"].as_str().unwrap_or(text(&error["message"]));
            out.emit(Event::Retry(failed_request(cause)));
        }
    }

    fn recovered(&mut self) {
        self.trouble.take_if(|trouble| matches!(trouble, Trouble::Retrying));
    }

    fn new_message(&mut self, out: &mut Actions) {
        self.superseded = true;
        out.emit(Event::NewMessage);
    }

    fn chunk(&mut self, update: &Value, out: &mut Actions) {
        let content = &update["content"];
        let texts = [&content["text"], &content["resource"]["text"], &content["uri"]];
        let Some(piece) = texts.into_iter().find_map(Value::as_str) else {
            return out.warn(format!("the answer leaves out content of type {}", content["type"]));
        };
        if let Some(Trouble::SystemError(cause)) = &mut self.trouble {
            return cause.push(piece.as_bytes());
        }
        if piece.is_empty() || self.agent == Agent::Pi && self.is_pi_notice(piece, out) {
            return;
        }
        if update["messageId"] != self.message_id {
            self.message_id = update["messageId"].clone();
            self.new_message(out);
            self.compaction.begin_message();
        }
        if self.agent == Agent::OpenCode {
            self.compaction.add_text(piece);
        }
        if let Some(tail) = &mut self.tail {
            if self.superseded {
                tail.take();
            }
            tail.push(piece.as_bytes());
        }
        self.superseded = false;
        self.has_text = true;
        out.text(piece);
    }

    /// pi's bridge sends each of its own notices as one chunk of the answer.
    fn is_pi_notice(&mut self, piece: &str, out: &mut Actions) -> bool {
        if piece.starts_with("Retrying (attempt ") && piece.ends_with("s)...") {
            self.trouble = Some(Trouble::Retrying);
            self.new_message(out);
            out.emit(Event::Retry(failed_request("the agent's request to its model failed")));
            return true;
        }
        let is_notice = piece == self.banner || piece == "Retry finished, resuming.";
        if !is_notice {
            self.recovered();
        }
        is_notice
    }

    pub fn settle_compaction(&mut self, out: &mut Actions) {
        if self.agent == Agent::OpenCode {
            std::mem::take(&mut self.compaction).settle(out);
        }
    }

    /// The failure that the agent signalled, or that a rule finds in the answer.
    pub fn failure(&mut self, rules: &[Rule], out: &mut Actions) -> Option<VendorError> {
        match self.trouble.take() {
            Some(Trouble::SystemError(mut cause)) => Some(match cause.take().trim() {
                "" => failed_request("the agent reported a system error, and no cause"),
                cause => failed_request(cause),
            }),
            // Gemini CLI also repeats an empty reply, which is no failure of the server.
            Some(Trouble::Retrying) if self.has_text || self.agent == Agent::Pi => {
                Some(failed_request("the agent's request to its model failed on every try"))
            }
            _ => self.judge(rules, out),
        }
    }

    /// A classifier sees no answer, so the lines that the rules match are reported as errors.
    fn judge(&mut self, rules: &[Rule], out: &mut Actions) -> Option<VendorError> {
        let tail = self.tail.as_mut()?;
        let is_whole = !tail.is_cut();
        let message = tail.take();
        for rule in rules {
            let Some(pattern) = &rule.stdout else { continue };
            let Some(line) = last_matching_line(pattern, &message) else { continue };
            if rule.stderr.is_some() || rule.exit_code.is_some() {
                // Only the classifier knows whether the other conditions hold.
                out.emit(Event::Error(VendorError::new(line)));
                continue;
            }
            if rule.class == Class::Ok {
                out.emit(Event::Error(VendorError::new(line)));
                return None;
            }
            if is_whole && message.trim_start().lines().next().is_some_and(|first| pattern.is_match(first)) {
                // The message is the error, and not a partial answer. An empty one takes its place.
                out.emit(Event::NewMessage);
                out.emit(Event::Text(String::new()));
            }
            return Some(VendorError::new(line));
        }
        None
    }
}
