//! Usage, clocks and retries in turns of Gemini CLI and OpenCode that call tools.

use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::for_vendors;
use crate::rig::Rig;
use crate::scripts::*;
use crate::support::*;

const FULL: [&str; 2] = ["--permission", "full"];
/// Long enough for an agent to start on a busy machine.
const IDLE_TIMEOUT: [&str; 2] = ["--idle-timeout", "12s"];

fn shell(rig: &Rig, command: &str) -> Reply {
    let tool = if rig.vendor == "gemini" { "run_shell_command" } else { "bash" };
    Reply::call(tool, json!({ "command": command, "description": "Run it" }))
}

fn subagent(rig: &Rig) -> Reply {
    match rig.vendor {
        "gemini" => Reply::call("invoke_agent", json!({ "agent_name": "generalist", "prompt": "look" })),
        _ => Reply::call("task", json!({ "subagent_type": "general", "description": "Look", "prompt": "look" })),
    }
}

fn subagents_answer(rig: &Rig) -> Reply {
    match rig.vendor {
        "gemini" => Reply::call("complete_task", json!({ "result": { "response": "seen" } })),
        _ => Reply::say("seen"),
    }
}

for_vendors!(usage_is_what_was_served_in_this_turn: gemini, opencode);
fn usage_is_what_was_served_in_this_turn(rig: Rig) {
    let replies = [Reply::say("one"), shell(&rig, "true"), Reply::say("two"), shell(&rig, "true"), Reply::cue("quota")];
    let (rig, model) = replying(rig, replies);
    let plain = rig.turn("hi", &[]);
    model.assert_served(&plain);
    assert_eq!(plain["usage"]["cached_input_tokens"], 5);
    assert_eq!(plain["usage"]["reasoning_tokens"], 2);
    assert_eq!(plain["warnings"], json!([]));

    let id = plain["conversation_id"].as_str().unwrap();
    let resumed = rig.turn("again", &["--permission", "full", "--resume", id]);
    assert_eq!(resumed["text"], "two", "{resumed}");
    assert_eq!(resumed["tool_calls"], 1);
    assert_eq!(resumed["warnings"], json!([]));
    model.assert_served(&resumed);

    let failed = rig.turn("hi", &FULL);
    assert_fails_at_once(&failed, "quota");
    model.assert_served(&failed);
}

for_vendors!(a_turn_that_we_stop_keeps_its_usage: gemini, opencode);
fn a_turn_that_we_stop_keeps_its_usage(rig: Rig) {
    let replies = [shell(&rig, "true"), Reply::cue("500"), Reply::cue("500"), Reply::cue("500"), Reply::cue("500")];
    let (rig, model) = replying(rig, replies);
    let result = rig.turn("hi", &["--permission", "full", "--retry-for", "100ms"]);
    assert_class(&result, "transient");
    model.assert_served(&result);
}

for_vendors!(a_subagent_is_counted_or_said_to_be_left_out: gemini, opencode);
fn a_subagent_is_counted_or_said_to_be_left_out(rig: Rig) {
    let replies = [subagent(&rig), subagents_answer(&rig), Reply::say("done")];
    let (rig, model) = replying(rig, replies);
    let result = rig.turn("hi", &FULL);
    assert_eq!(result["text"], "done", "{result}");
    assert_eq!(result["tool_calls"], 1);
    if rig.vendor == "gemini" {
        model.assert_served(&result);
    } else {
        assert_eq!(result["usage"]["input_tokens"], 50);
        assert_has(&result, "the subagents' requests");
    }
}

for_vendors!(a_quiet_command_is_not_idle: gemini, opencode);
fn a_quiet_command_is_not_idle(rig: Rig) {
    let replies = [shell(&rig, "sleep 15"), Reply::say("done")];
    let (rig, _model) = replying(rig, replies);
    let result = rig.turn("hi", &[FULL, IDLE_TIMEOUT].concat());
    assert_eq!(result["text"], "done", "{result}");
    assert_eq!(result["tool_calls"], 1);
}

for_vendors!(a_quiet_subagent_is_not_idle_but_a_silent_model_is: gemini, opencode);
fn a_quiet_subagent_is_not_idle_but_a_silent_model_is(rig: Rig) {
    let replies = std::sync::Mutex::new(vec![subagents_answer(&rig), subagent(&rig)]);
    let (rig, _model) = rig.scripted(move |request| {
        if request.number == 1 {
            thread::sleep(Duration::from_secs(15));
        }
        replies.lock().unwrap().pop().unwrap_or_else(|| Reply::cue("hang"))
    });
    let result = rig.turn("hi", &[FULL, IDLE_TIMEOUT, ["--timeout", "120s"], ["--log", "log"]].concat());
    assert_has(&result["message"], "silent for");
    assert_eq!(rig.home.events("tool").pop().unwrap()["status"], "completed");
}

for_vendors!(a_turn_that_is_stopped_during_a_command_counts_it: gemini, opencode);
fn a_turn_that_is_stopped_during_a_command_counts_it(rig: Rig) {
    let replies = [shell(&rig, "tail -f /dev/null")];
    let (rig, _model) = replying(rig, replies);
    let result = rig.turn("hi", &["--permission", "full", "--timeout", "20s"]);
    assert_class(&result, "timeout");
    assert_eq!(result["tool_calls"], 1, "{result}");
}

for_vendors!(an_outage_after_a_tool_is_outlasted: gemini, opencode);
fn an_outage_after_a_tool_is_outlasted(rig: Rig) {
    // The last of these failures comes more than 30 s after the first.
    let failures = (0..5).map(|_| Reply::cue("overloaded"));
    let replies: Vec<_> = [shell(&rig, "true")].into_iter().chain(failures).chain([Reply::say("done")]).collect();
    let (rig, model) = replying(rig, replies);
    let result = rig.turn("hi", &FULL);
    assert_eq!(result["text"], "done", "{result}");
    model.assert_served(&result);
}
