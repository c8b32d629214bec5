//! A result says so when its text is not a whole answer.

use crate::for_vendors;
use crate::rig::Rig;
use crate::scripts::*;
use crate::support::*;

#[test]
fn a_reply_that_claude_code_continued_is_named() {
    let (rig, _model) = replying(Rig::new("claude"), [Reply::cue("length"), Reply::say("answer.")]);
    let result = rig.turn("hi", &[]);
    assert_eq!(result["text"], "answer.");
    assert_has(&result["warnings"], "reached the token limit");
}

#[test]
fn text_from_before_the_last_tool_call_is_named() {
    let function = serde_json::json!({ "name": "glob", "arguments": r#"{"pattern": "*"}"# });
    let call = serde_json::json!({ "index": 0, "id": "call", "type": "function", "function": function });
    let looks = chat_reply(serde_json::json!({ "content": "Let me look.", "tool_calls": [call] }), "tool_calls", 25);
    let (rig, _model) = replying(Rig::new("opencode"), [looks, Reply::cue("empty")]);
    assert_has(&rig.turn("hi", &[])["warnings"], "nothing after its last tool call");
}

for_vendors!(a_prompt_that_is_not_sent_for_its_length_is_an_overflow: gemini, gemini_acp);
fn a_prompt_that_is_not_sent_for_its_length_is_an_overflow(rig: Rig) {
    rig.home.write("work/long", "a b c\n".repeat(900_000));
    let result = rig.home.run(&["cli", "--cli", rig.vendor, "--prompt-file", "long", "--json"]).result();
    assert_class(&result, "context_overflow");
}
