//! How Aider's turns end.

use serde_json::json;

use crate::rig::Rig;
use crate::scripts::*;
use crate::support::*;

const EDIT: [&str; 2] = ["--permission", "edit"];

fn aider(replies: impl IntoIterator<Item = Reply>) -> (Rig, Model) {
    replying(Rig::new("aider"), replies)
}

fn edit(path: &str, old: &str, new: &str) -> String {
    format!("{path}\n```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```")
}

fn refusal(status: u16, code: &str, message: &str) -> Reply {
    Reply::error(status, json!({ "error": { "message": message, "type": "invalid_request_error", "code": code } }))
}

#[test]
fn the_answer_is_the_reply_after_it_has_added_a_file() {
    let (rig, model) = aider([Reply::say("Please add notes.txt"), Reply::say("It says hello.")]);
    rig.home.write("work/notes.txt", "hello\n");
    rig.home.git(&["add", "."]);
    let result = rig.turn("hi", &["--", "--no-stream"]);
    assert_eq!(result["text"], "It says hello.", "{result}");
    model.assert_served(&result);
}

#[test]
fn the_linters_output_is_not_part_of_the_answer() {
    let fix = format!("Fixed.\n\n{}", edit("a.py", "print(\n", "print()\n"));
    let (rig, _model) = aider([chat_text(&edit("a.py", "", "print(\n")), chat_text(&fix)]);
    let result = rig.turn("hi", &EDIT);
    assert_class(&result, "ok");
    assert_eq!(result["text"], fix);
    assert_eq!(result["tool_calls"], 2);
}

#[test]
fn an_edit_that_never_applies_is_not_ok() {
    let (rig, _model) = Rig::new("aider").scripted(|_| chat_text(&edit("a.txt", "absent\n", "new\n")));
    rig.home.write("work/a.txt", "old\n");
    let result = rig.turn("hi", &["--permission", "edit", "--", "a.txt"]);
    assert_class(&result, "output_limit");
    assert_has(&result["message"], "reflections");
}

#[test]
fn a_failure_after_an_edit_is_not_ok_and_keeps_the_usage() {
    let (rig, _model) = Rig::new("aider").scripted(|request| match request.number {
        0 => chat_text(&edit("a.py", "", "print(\n")),
        _ => Reply::cue("quota"),
    });
    let result = rig.turn("hi", &EDIT);
    assert_fails_at_once(&result, "quota");
    assert_eq!(result["tool_calls"], 1);
    assert!(result["usage"]["output_tokens"].as_u64() > Some(0), "{result}");
}

#[test]
fn an_outage_after_an_edit_is_outlasted() {
    // Aider's waits double from 0.25 s, so the last failure comes 32 s after the first.
    let outage = std::sync::OnceLock::new();
    let (rig, _model) = Rig::new("aider").scripted(move |request| match request.number {
        0 => chat_text(&edit("a.py", "", "print(\n")),
        _ if outage.get_or_init(std::time::Instant::now).elapsed().as_secs() < 45 => Reply::cue("overloaded"),
        _ => Reply::say("Done."),
    });
    assert_eq!(rig.answer("hi", &EDIT), "Done.");
}

#[test]
fn thinking_and_a_reply_that_broke_off_are_not_part_of_the_answer() {
    let thoughtful = event_stream(&[
        json!({ "choices": [{ "index": 0, "delta": { "reasoning_content": "Hmm." } }] }),
        json!({ "choices": [{ "index": 0, "delta": { "content": "Whole." }, "finish_reason": "stop" }] }),
    ]);
    let broken = event_stream(&[
        json!({ "choices": [{ "index": 0, "delta": { "content": "Half\nan " } }] }),
        json!({ "error": { "message": "The server is overloaded.", "type": "server_error" } }),
    ]);
    let (rig, _model) = aider([thoughtful, broken, Reply::say("Whole.")]);
    assert_eq!(rig.home.cli("aider", "hi", &["--stream"]).finish().success().trim(), "Whole.");
    assert_eq!(rig.answer("hi", &[]), "Whole.");
}

#[test]
fn what_waiting_cannot_mend_fails_at_once() {
    for (status, code, message, class) in [
        (400, "content_policy_violation", "Rejected as a result of our safety system.", "denied"),
        (400, "budget_exceeded", "Budget has been exceeded! Current cost: 11, Max budget: 10", "quota"),
        (402, "402", "Insufficient credits.", "quota"),
        // LiteLLM crashes on this one.
        (422, "422", "That field is not known.", "unknown"),
    ] {
        let (rig, _model) = Rig::new("aider").scripted(move |_| refusal(status, code, message));
        assert_fails_at_once(&rig.turn("hi", &[]), class);
    }
}

#[test]
fn half_an_answer_is_not_ok() {
    let result = Rig::new("aider").turn("stub:length", &[]);
    assert_class(&result, "output_limit");
    assert_eq!(result["text"].as_str().unwrap().trim(), "Half an");
}

#[test]
fn usage_is_exact_without_streaming_and_otherwise_said_to_be_an_estimate() {
    let (rig, model) = aider([Reply::say("one"), Reply::say("two")]);
    let exact = rig.turn("hi", &["--", "--no-stream"]);
    model.assert_served(&exact);
    assert_eq!(exact["usage_incomplete"], false);
    let streamed = rig.turn("hi", &[]);
    assert!(streamed["usage"]["input_tokens"].as_u64() > Some(0), "{streamed}");
    assert_has(&streamed, "Aider estimates");
}

#[test]
fn a_long_edit_is_not_followed_by_a_request_for_a_summary() {
    let long_edit = edit("a.txt", "", &"many different words\n".repeat(4000));
    let (rig, model) = Rig::new("aider").scripted(move |request| match request.number {
        0 => chat_text(&long_edit),
        _ => Reply::say("A summary."),
    });
    assert_class(&rig.turn("hi", &EDIT), "ok");
    assert_eq!(model.take_served()["input_tokens"], 0);
}

#[test]
fn cost_covers_every_request_and_is_said_to_be_rounded() {
    let (rig, _model) = aider([Reply::say("Please add notes.txt"), Reply::say("Done.")]);
    rig.home.write("work/notes.txt", "hello\n");
    rig.home.git(&["add", "."]);
    let prices = json!({ "litellm_provider": "openai", "input_cost_per_token": 0.01, "output_cost_per_token": 0.1 });
    rig.home.write(".aider.model.metadata.json", json!({ "openai/priced": prices }).to_string());
    let result = rig.turn("hi", &["--model", "openai/priced", "--", "--no-stream"]);
    // Twice 25 tokens in and 7 out.
    assert_eq!(result["cost_usd"], 1.9, "{result}");
    assert_has(&result["warnings"], "rounds off");
}

#[test]
fn an_edit_that_it_skips_is_not_ok() {
    let (rig, _model) = aider([chat_text(&edit("made.py", "x = 1\n", "x = 2\n"))]);
    rig.home.write("work/.gitignore", "made.py\n");
    rig.home.write("work/made.py", "x = 1\n");
    let result = rig.turn("hi", &EDIT);
    assert_class(&result, "denied");
    assert_has(&result["message"], "made.py");
}
