//! How OpenCode's turns end.

use serde_json::{Value, json};

use crate::rig::Rig;
use crate::scripts::*;
use crate::support::*;

/// So many of the model's 128,000 tokens that OpenCode compacts the conversation.
const NEARLY_FULL: u64 = 126_000;
const FULL: [&str; 2] = ["--permission", "full"];

fn opencode(replies: impl IntoIterator<Item = Reply>) -> (Rig, Model) {
    replying(Rig::new("opencode"), replies)
}

fn answer_that_fills_the_context() -> Reply {
    chat_reply(json!({ "content": "The answer." }), "stop", NEARLY_FULL)
}

fn calls(calls: &[(&str, Value)], prompt_tokens: u64) -> Reply {
    let calls = calls.iter().enumerate().map(|(index, (name, input))| {
        let function = json!({ "name": name, "arguments": input.to_string() });
        json!({ "index": index, "id": format!("call{index}"), "type": "function", "function": function })
    });
    chat_reply(json!({ "tool_calls": calls.collect::<Vec<_>>() }), "tool_calls", prompt_tokens)
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command, "description": "Run it" }))
}

#[test]
fn the_answer_before_a_compaction_stands() {
    let script = || [answer_that_fills_the_context(), Reply::say("A summary."), Reply::say("Nothing more to do.")];
    let (rig, _model) = opencode(script().into_iter().chain(script()));
    let result = rig.turn("hi", &[]);
    assert_class(&result, "ok");
    assert_eq!(result["text"], "The answer.");
    assert_eq!(result["usage"]["input_tokens"], NEARLY_FULL + 50);
    assert_eq!(rig.home.cli("opencode", "hi", &["--stream"]).finish().success().trim(), "The answer.");
}

#[test]
fn the_answer_outlives_a_compaction_that_fails() {
    for failure in ["401", "overloaded"] {
        let (rig, _model) = opencode([answer_that_fills_the_context(), Reply::cue(failure)]);
        let result = rig.turn("hi", &[]);
        assert_class(&result, "ok");
        assert_eq!(result["text"], "The answer.");
        assert_has(&result["warnings"], "after it had answered");
    }
}

#[test]
fn after_a_compaction_in_mid_task_the_answer_is_what_follows() {
    let script = |last| [calls(&[bash("true")], NEARLY_FULL), Reply::say("A summary."), last];
    let (rig, _model) = opencode(script(Reply::say("Done.")).into_iter().chain(script(Reply::cue("empty"))));
    assert_eq!(rig.answer("hi", &FULL), "Done.");
    assert_class(&rig.turn("hi", &FULL), "no_answer");
}

#[test]
fn work_that_goes_on_after_a_compaction_has_the_last_word() {
    let (rig, _model) = opencode([
        answer_that_fills_the_context(),
        Reply::say("A summary."),
        calls(&[bash("true")], 25),
        Reply::say("Done."),
    ]);
    assert_eq!(rig.answer("hi", &FULL), "Done.");
}

#[test]
fn each_of_several_calls_in_one_step_counts_once_and_stops_the_idle_clock() {
    let write = ("write", json!({ "filePath": "made", "content": "x" }));
    let (rig, _model) = opencode([calls(&[bash("true; echo"), bash("sleep 15"), write], 25), Reply::say("Done.")]);
    let result = rig.turn("hi", &["--permission", "full", "--idle-timeout", "12s"]);
    assert_eq!(result["text"], "Done.", "{result}");
    assert_eq!(result["tool_calls"], 3);
    assert_eq!(result["warnings"], json!([]));
}

#[test]
fn a_subagents_failure_is_left_to_its_parent() {
    let task = ("task", json!({ "subagent_type": "general", "description": "Look", "prompt": "look" }));
    let (rig, _model) = opencode([calls(&[task], 25), Reply::cue("404"), Reply::say("Done.")]);
    assert_eq!(rig.answer("hi", &FULL), "Done.");
}

#[test]
fn a_background_subagent_that_is_cut_off_is_named() {
    let (mut rig, _model) = Rig::new("opencode").scripted(|request| {
        let task =
            json!({ "subagent_type": "general", "description": "Look", "prompt": "SUBTASK", "background": true });
        match request.number {
            0 => Reply::call("task", task),
            _ if request.mentions("PARENT") => Reply::say("It runs."),
            _ => Reply::cue("hang"),
        }
    });
    rig.home.set("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "true");
    let result = rig.turn("PARENT", &FULL);
    assert_class(&result, "ok");
    assert_has(&result["warnings"], "the subagent `Look`");
}

#[test]
fn half_an_answer_is_not_ok() {
    let cases = [("length", "output_limit"), ("content_filter", "denied"), ("something_new", "unknown")];
    for (finish_reason, class) in cases {
        let (rig, _model) =
            Rig::new("opencode").scripted(move |_| chat_reply(json!({ "content": "Half an" }), finish_reason, 25));
        let result = rig.turn("hi", &[]);
        assert_class(&result, class);
        assert_eq!(result["partial"], true);
    }
}

#[test]
fn a_reply_that_it_has_the_model_finish_is_whole() {
    let (rig, _model) = opencode([chat_reply(json!({ "content": "One." }), "something_new", 25), Reply::say("Two.")]);
    assert_eq!(rig.answer("hi", &[]), "One.\nTwo.");
}

#[test]
fn its_own_gateways_refusals_are_not_taken_for_a_bad_key() {
    for (name, class) in
        [("CreditsError", "quota"), ("MonthlyLimitError", "quota"), ("ModelError", "model_unavailable")]
    {
        let (rig, _model) = opencode([Reply::error(401, json!({ "error": { "type": name, "message": "No." } }))]);
        assert_fails_at_once(&rig.turn("hi", &[]), class);
    }
}

#[test]
fn cost_is_given_only_for_a_model_with_prices() {
    let (mut rig, _model) = opencode([Reply::say("one"), Reply::cue("run true"), Reply::say("two")]);
    assert_eq!(rig.turn("hi", &[])["cost_usd"], Value::Null);
    let prices = json!({ "cost": { "input": 1000, "output": 10_000, "cache_read": 100 } });
    let config = json!({ "provider": { "stub": { "models": { "stub-model": prices } } } });
    rig.home.set("OPENCODE_CONFIG_CONTENT", config.to_string());
    let cost = rig.turn("hi", &FULL)["cost_usd"].as_f64().unwrap();
    assert!((cost - 2.0 * (20.0 * 0.001 + 5.0 * 0.0001 + 7.0 * 0.01)).abs() < 1e-9, "{cost}");
}
