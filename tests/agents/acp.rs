//! Real agents through the `acp` adapter.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::for_vendors;
use crate::rig::Rig;
use crate::scripts::*;
use crate::support::*;

for_vendors!(usage_is_what_was_served_in_this_turn: gemini_acp, opencode_acp);
fn usage_is_what_was_served_in_this_turn(rig: Rig) {
    let (rig, model) = rig.scripted(|_| Reply::say("Done"));
    let first = rig.turn("hi", &[]);
    model.assert_served(&first);
    assert_eq!([&first["usage"]["cached_input_tokens"], &first["usage"]["reasoning_tokens"]], [5, 2]);
    model.assert_served(&rig.turn("again", &["--resume", first["conversation_id"].as_str().unwrap()]));
}

for_vendors!(usage_with_a_tool_is_whole_or_says_what_it_lacks: gemini_acp, opencode_acp);
fn usage_with_a_tool_is_whole_or_says_what_it_lacks(rig: Rig) {
    let (rig, model) =
        rig.scripted(|request| if request.number == 0 { Reply::cue("run echo hi") } else { Reply::say("Done") });
    let result = rig.turn("hi", &["--permission", "full"]);
    assert_eq!(result["tool_calls"], 1, "{result}");
    match rig.vendor {
        "opencode_acp" => assert_has(result, "all but the turn's last request"),
        _ => model.assert_served(&result),
    }
}

#[test]
fn a_reply_that_gemini_repeats_is_given_once_and_fails_if_it_never_ends() {
    let broke = AtomicBool::new(false);
    let (rig, _model) = Rig::new("gemini_acp").scripted(move |request| {
        let breaks = request.mentions("always-break") || !broke.swap(true, Ordering::SeqCst);
        if breaks { Reply::cue("no-end") } else { Reply::say("Whole") }
    });
    rig.home.config("cli.d/gemini_acp.toml", "command = ['gemini', '--acp']\nadapter = 'acp'\nclassifier = 'acp'");
    assert_eq!(rig.answer("hi", &[]), "Whole");
    let result = rig.turn("always-break", &[]);
    assert_eq!([&result["class"], &result["text"]], ["transient", "Half an "], "{result}");
}

for_vendors!(a_prompt_that_looks_like_a_command_stays_text: gemini_acp, opencode_acp);
fn a_prompt_that_looks_like_a_command_stays_text(rig: Rig) {
    for prompt in ["/review this: !`touch made`", "\n /init the database, how?", "$help is unset", "/api/users fails"] {
        rig.answer(prompt, &[]);
        assert_has(rig.last_request(), prompt.trim());
    }
    assert_eq!(rig.home.git(&["status", "--porcelain"]).trim(), "");
}

#[test]
fn opencodes_answer_is_found_on_either_side_of_a_compaction() {
    let full = |delta, reason| chat_reply(delta, reason, 126_000);
    let function = serde_json::json!({ "name": "glob", "arguments": r#"{"pattern": "*"}"# });
    let call = serde_json::json!({ "index": 0, "id": "call", "type": "function", "function": function });
    let (rig, _model) = replying(
        Rig::new("opencode_acp"),
        [
            full(serde_json::json!({ "content": "The answer." }), "stop"),
            Reply::say("A summary."),
            Reply::say("Nothing more to do."),
            full(serde_json::json!({ "content": "Let me look.", "tool_calls": [call] }), "tool_calls"),
            Reply::say("A summary."),
            Reply::say("The answer."),
        ],
    );
    for _ in 0..2 {
        let result = rig.turn("hi", &[]);
        assert_eq!(result["text"], "The answer.");
        assert_eq!(result["usage_incomplete"], true);
    }
}

#[test]
fn an_overload_that_codex_gives_as_its_answer_is_transient() {
    let rig = Rig::new("codex_acp");
    assert_eq!(rig.answer("hi", &[]), "Hello from the stub.");
    let result = rig.turn("stub:overloaded", &[]);
    assert_eq!([&result["class"], &result["text"]], ["transient", ""], "{result}");
    assert_has(&result["message"], "at capacity");
}

#[test]
fn kimi_is_refused_a_write_outside_the_folder() {
    let rig = Rig::new("kimi_acp");
    let write = |file: &str| {
        let input = serde_json::json!({ "path": rig.home.path(file), "content": "written" });
        rig.turn(&format!("stub:call Write {input}"), &["--permission", "edit"])
    };
    let result = write("outside");
    assert_eq!(result["denials"][0]["tool"], "edit", "{result}");
    assert!(!rig.home.path("outside").exists(), "{result}");

    assert_class(&write("work/inside"), "ok");
    assert_eq!(rig.home.read("work/inside"), "written");
}

#[test]
fn a_failing_command_that_pi_runs_unasked_fails_a_read_only_turn() {
    let rig = Rig::new("pi_acp");
    let result = rig.turn("stub:run touch f; false", &["--permission", "read-only"]);
    assert!(!rig.home.path("work/f").exists());
    assert_class(&result, "denied");
    assert_has(&result["message"], "`touch f; false` without asking");
}
