//! What the stub replies, as a word such as `stub:429` in the latest prompt chooses.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::Value;

use super::Message;

pub const GREETING: &str = "Hello from the stub.";
/// The file that `stub:tool` and `stub:write` make.
const MADE_BY_TOOL: &str = "made-by-tool.txt";

/// A request, in no API's terms.
#[derive(Default)]
pub struct Conversation {
    pub model: String,
    pub stream: bool,
    /// The user's messages, oldest first.
    pub prompts: Vec<String>,
    /// The result of a tool call since the last of them.
    pub tool_result: Option<String>,
    /// Whether tools are on offer. An agent's side requests, as for a title, have none.
    pub agentic: bool,
    /// Whether the reply has to be JSON.
    pub wants_json: bool,
}

impl Conversation {
    pub fn hear(&mut self, prompt: Option<String>) {
        if let Some(prompt) = prompt {
            self.prompts.push(prompt);
            self.tool_result = None;
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Failure {
    BadKey,
    Forbidden,
    NoModel,
    RateLimit { retry_after_s: u32 },
    Quota,
    UsageLimit,
    Context,
    Server,
    Overloaded,
}

impl Failure {
    pub fn retry_after_s(self) -> Option<u32> {
        if let Self::RateLimit { retry_after_s } = self { Some(retry_after_s) } else { None }
    }
}

pub enum Call {
    Shell(String),
    Write {
        path: &'static str,
        content: &'static str,
    },
    /// Any tool that the agent has.
    Named {
        name: String,
        input: Value,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Stop,
    Length,
    Refusal,
    /// An error event inside the stream.
    StreamFailure,
    /// The body ends in good order, without the end marker.
    NoEnd,
    Drop,
    Hang,
}

pub enum Play {
    Fail(Failure),
    /// A proxy's HTML error page.
    Page,
    Say {
        message: Message,
        pause: Option<Duration>,
    },
}

#[derive(Default)]
pub struct Scripts {
    replies: AtomicU64,
    /// The prompts whose `-then-ok` failure has been played.
    failed_once: Mutex<HashSet<String>>,
}

impl Scripts {
    pub fn play(&self, conversation: &Conversation) -> Play {
        let prompt = conversation.prompts.last().map_or("", String::as_str);
        let line = prompt.rsplit_once("stub:").and_then(|(_, rest)| rest.lines().next()).unwrap_or_default();
        let (mut cue, argument) = line.split_once(' ').unwrap_or((line, ""));
        if let Some(failure) = cue.strip_suffix("-then-ok") {
            let first = self
                .failed_once
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(format!("{}{prompt}", conversation.agentic));
            cue = if first { failure } else { "ok" };
        }
        let id = self.replies.fetch_add(1, Ordering::Relaxed);
        let say = |text: &str, ending| Play::Say {
            message: Message { id, text: text.into(), call: None, ending },
            pause: None,
        };
        let call = |call| match &conversation.tool_result {
            Some(result) => say(&format!("The tool call is finished: {}", result.trim()), Ending::Stop),
            None if !conversation.agentic => say(GREETING, Ending::Stop),
            None => Play::Say {
                message: Message { id, text: String::new(), call: Some(call), ending: Ending::Stop },
                pause: None,
            },
        };
        match cue {
            _ if conversation.wants_json => {
                say(r#"{"title":"Stub","complexity_reasoning":"stub","complexity_score":1}"#, Ending::Stop)
            }
            "401" => Play::Fail(Failure::BadKey),
            "403" => Play::Fail(Failure::Forbidden),
            "404" => Play::Fail(Failure::NoModel),
            "429" => Play::Fail(Failure::RateLimit { retry_after_s: 1 }),
            "429-long" => Play::Fail(Failure::RateLimit { retry_after_s: 3600 }),
            "quota" => Play::Fail(Failure::Quota),
            "usage-limit" => Play::Fail(Failure::UsageLimit),
            "context" => Play::Fail(Failure::Context),
            "500" => Play::Fail(Failure::Server),
            "overloaded" => Play::Fail(Failure::Overloaded),
            "html" => Play::Page,
            "stream-error" => say("", Ending::StreamFailure),
            "late-error" => say("Half an ", Ending::StreamFailure),
            "drop" => say("Half an ", Ending::Drop),
            "no-end" => say("Half an ", Ending::NoEnd),
            "hang" => say("Half an ", Ending::Hang),
            "length" => say("Half an ", Ending::Length),
            "refusal" => say("", Ending::Refusal),
            "empty" => say("", Ending::Stop),
            "say" => say(argument, Ending::Stop),
            "echo" => say(prompt, Ending::Stop),
            "history" => say(&conversation.prompts.join(" | "), Ending::Stop),
            "words" => say(&words(argument.trim().parse().unwrap_or(5)), Ending::Stop),
            "slow" => {
                let message = Message { id, text: words(12), call: None, ending: Ending::Stop };
                Play::Say { message, pause: Some(Duration::from_millis(150)) }
            }
            "run" => call(Call::Shell(argument.to_owned())),
            "call" => {
                let (name, input) = argument.split_once(' ').unwrap_or((argument, "{}"));
                call(Call::Named { name: name.into(), input: serde_json::from_str(input).unwrap_or_default() })
            }
            "tool" => call(Call::Shell(format!("touch {MADE_BY_TOOL} && echo tool-ran"))),
            "write" => call(Call::Write { path: MADE_BY_TOOL, content: "written by a tool\n" }),
            _ => say(GREETING, Ending::Stop),
        }
    }
}

fn words(count: usize) -> String {
    (0..count.min(1_000_000)).map(|index| format!("word{index} ")).collect()
}
