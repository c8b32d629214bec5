//! The `acp` adapter, against an agent that does what the real ones do not.

use serde_json::{Value, json};

use crate::support::*;

/// An agent that sends these messages during its prompt, and keeps what it is sent in `work/received`.
fn agent(during: &[Value]) -> Home {
    let say = |message: &Value| format!("echo '{message}'\n");
    let respond = |id: u8, result: Value| {
        format!(
            "read -r line; echo \"$line\" >> received\n{}",
            say(&json!({ "jsonrpc": "2.0", "id": id, "result": result }))
        )
    };
    let during: String = during.iter().map(say).collect();
    let script = respond(1, json!({ "protocolVersion": 1 })) + &respond(2, json!({ "sessionId": "s" })) + &during;
    let home = Home::new();
    home.agent(
        "agent",
        &(script + &respond(3, json!({ "stopReason": "end_turn" })) + "cat >> received"),
        "adapter = 'acp'\nclassifier = 'acp'",
    );
    home
}

fn update(update: Value) -> Value {
    json!({ "method": "session/update", "params": { "update": update } })
}

#[test]
fn a_request_for_permission_is_answered_by_the_permission() {
    let options = ["allow_always", "allow_once", "reject_once"].map(|kind| json!({ "kind": kind, "optionId": kind }));
    for (permission, kind, path, chosen) in [
        ("read-only", "read", "a", "allow_once"),
        ("read-only", "edit", "a", "reject_once"),
        ("edit", "edit", "a", "allow_once"),
        ("edit", "edit", "../a", "reject_once"),
        ("edit", "edit", "/etc/a", "reject_once"),
        ("edit", "execute", "a", "reject_once"),
        ("full", "execute", "a", "allow_once"),
    ] {
        let call = json!({ "toolCallId": "t", "kind": kind, "locations": [{ "path": path }] });
        let home = agent(&[
            json!({ "id": 0, "method": "session/request_permission", "params": { "toolCall": call, "options": options } }),
        ]);
        let result = home.turn("agent", "hi", &["--permission", permission]);
        assert_eq!(
            json_lines(&home.read("work/received"))[3]["result"]["outcome"]["optionId"],
            chosen,
            "{permission} {kind} {path}"
        );
        assert_class(&result, if chosen == "allow_once" { "no_answer" } else { "denied" });
    }
}

#[test]
fn an_agent_that_edits_unasked_is_not_reported_as_read_only() {
    let edit = update(
        json!({ "sessionUpdate": "tool_call", "toolCallId": "t", "kind": "edit", "title": "write a", "status": "completed" }),
    );
    let result = agent(&[edit]).turn("agent", "hi", &[]);
    assert_class(&result, "denied");
    assert_has(&result["message"], "without asking");
}

#[test]
fn a_model_or_resume_that_the_agent_does_not_offer_is_not_ignored() {
    for flags in [["--model", "m"], ["--effort", "high"], ["--resume", "s"]] {
        assert_class(&agent(&[]).turn("agent", "hi", &flags), "bad_invocation");
    }
}
