//! Scripts for a model, and replies that the stub has no cue for.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::rig::Rig;
use crate::support::*;

/// An agent whose model gives these replies in turn, and refuses any further request.
pub fn replying(rig: Rig, replies: impl IntoIterator<Item = Reply>) -> (Rig, Model) {
    let replies = Mutex::new(replies.into_iter().collect::<Vec<_>>().into_iter());
    rig.scripted(move |_| replies.lock().unwrap().next().unwrap_or_else(|| Reply::cue("404")))
}

pub fn event_stream(events: &[Value]) -> Reply {
    let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    Reply::http(200, &[("content-type", "text/event-stream")], body)
}

/// A streamed chat completion.
pub fn chat_reply(delta: Value, finish_reason: &str, prompt_tokens: u64) -> Reply {
    let usage = json!({ "prompt_tokens": prompt_tokens, "completion_tokens": 7, "total_tokens": prompt_tokens + 7 });
    event_stream(&[
        json!({ "choices": [{ "index": 0, "delta": delta }] }),
        json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": finish_reason }], "usage": usage }),
    ])
}

pub fn chat_text(text: &str) -> Reply {
    chat_reply(json!({ "content": text }), "stop", 25)
}

/// Checks a turn's class, and that no retry was waited for.
#[track_caller]
pub fn assert_fails_at_once(result: &Value, class: &str) {
    assert_class(result, class);
    assert_eq!(result["retries"], 0, "{result}");
}
