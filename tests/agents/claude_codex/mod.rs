//! Claude Code and Codex: when a turn is over, what it spent, and why it failed.

mod background;
mod classes;
mod retries;
mod spending;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::rig::Rig;
use crate::support::*;

const FULL: [&str; 2] = ["--permission", "full"];
const SUBTASK: &str = "SUBTASK";

/// Hands out its replies in order, and then the last one again and again.
struct Replies {
    replies: Vec<Reply>,
    given: AtomicUsize,
}

impl Replies {
    fn new(replies: impl Into<Vec<Reply>>) -> Self {
        Self { replies: replies.into(), given: AtomicUsize::new(0) }
    }

    fn next(&self) -> Reply {
        match &self.replies[self.given.fetch_add(1, Ordering::SeqCst).min(self.replies.len() - 1)] {
            Reply::Cue(cue) => Reply::Cue(cue.clone()),
            Reply::Raw(response) => Reply::Raw(response.clone()),
        }
    }
}

fn play(rig: Rig, replies: impl Into<Vec<Reply>>) -> (Rig, Model) {
    let replies = Replies::new(replies);
    rig.scripted(move |_| replies.next())
}

fn play_with_subagent(rig: Rig, main: impl Into<Vec<Reply>>, subagent: impl Into<Vec<Reply>>) -> (Rig, Model) {
    let main = Replies::new(main);
    let subagent = Replies::new(subagent);
    let main_went_on = OnceLock::new();
    rig.scripted(move |request| {
        if is_subagent(request) {
            // A subagent that ended sooner would not be waited for.
            main_went_on.wait();
            return subagent.next();
        }
        if request.number > 0 {
            main_went_on.get_or_init(|| ());
        }
        main.next()
    })
}

fn is_subagent(request: &ModelRequest) -> bool {
    let is_task = |item: &Value| item["type"] == "agent_message" && item.to_string().contains(SUBTASK);
    match request.body["input"].as_array() {
        Some(items) => items.iter().any(is_task),
        None => request.body["messages"][0].to_string().contains(SUBTASK),
    }
}

fn spawn(vendor: &str) -> Reply {
    if vendor == "claude" {
        Reply::call("Agent", json!({ "description": "look", "prompt": SUBTASK, "subagent_type": "general-purpose" }))
    } else {
        Reply::call("collaboration.spawn_agent", json!({ "task_name": "a", "message": SUBTASK, "fork_turns": "none" }))
    }
}

/// Claude Code's model waits by ending its message.
fn await_subagent(vendor: &str) -> Reply {
    if vendor == "claude" {
        Reply::say("waiting")
    } else {
        Reply::call("collaboration.wait_agent", json!({ "timeout_ms": 600_000 }))
    }
}

fn run(command: &str) -> Reply {
    Reply::Cue(format!("run {command}"))
}

#[track_caller]
fn assert_answer(result: &Value, text: &str) {
    assert_class(result, "ok");
    assert_eq!(result["text"], text, "{result}");
}
