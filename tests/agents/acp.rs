//! Real agents through the `acp` adapter.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::for_vendors;
use crate::rig::Rig;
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
