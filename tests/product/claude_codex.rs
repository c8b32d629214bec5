//! What Claude Code and Codex can print, and a stub cannot make them print at will.

use serde_json::{Value, json};

use crate::hooks::configure;
use crate::support::*;

const THREAD: &str = "00000000-0000-4000-8000-000000000000";

/// A turn of a program that prints these lines, and then runs `last`.
fn turn(vendor: &str, lines: &[Value], last: &str, flags: &[&str]) -> Value {
    let home = Home::posing_as(vendor, &format!("cat ../lines; {last}"));
    home.write("lines", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    home.turn(vendor, "hello", flags)
}

fn init() -> Value {
    json!({ "type": "system", "subtype": "init", "session_id": "s" })
}

fn result(text: &str) -> Value {
    json!({ "type": "result", "subtype": "success", "result": text, "stop_reason": "end_turn" })
}

fn tasks(tasks: Value) -> Value {
    json!({ "type": "system", "subtype": "background_tasks_changed", "tasks": tasks })
}

fn server() -> Value {
    tasks(json!([{ "task_id": "1", "task_type": "local_bash", "description": "serve" }]))
}

fn streamed(event: Value) -> Value {
    json!({ "type": "stream_event", "event": event })
}

#[test]
fn a_vendor_that_answers_with_nothing_pending_and_never_exits_is_ok() {
    let watcher = tasks(json!([{ "task_id": "2", "description": "watch", "ambient": true }]));
    let message = json!({ "type": "item.completed", "item": { "id": "1", "type": "agent_message", "text": "done" } });
    for (vendor, lines) in [
        ("claude", vec![init(), watcher, result("done")]),
        ("claude", vec![init(), server(), result("done"), tasks(json!([]))]),
        ("codex", vec![message, json!({ "type": "turn.completed" })]),
    ] {
        let outcome = turn(vendor, &lines, "exec tail -f /dev/null", &["--timeout", "40s"]);
        assert_class(&outcome, "ok");
        assert_eq!(outcome["text"], "done");
    }
}

#[test]
fn what_claude_said_before_it_died_waiting_is_no_answer() {
    let outcome = turn("claude", &[init(), server(), result("waiting")], "exit 137", &[]);
    assert_class(&outcome, "unknown");
    assert_has(&outcome["warnings"], "background command `serve`");
}

#[test]
fn a_spent_quota_does_not_wait_for_a_server() {
    let failed = json!({ "type": "result", "subtype": "success", "is_error": true, "result": "You've hit your limit" });
    let outcome = turn("claude", &[init(), server(), failed], "exec tail -f /dev/null", &["--timeout", "40s"]);
    assert_class(&outcome, "quota");
    assert_has(&outcome["warnings"], "background command `serve`");
}

#[test]
fn claude_is_awaited_until_the_wakeup_that_it_scheduled() {
    let call = json!({ "type": "tool_use", "id": "t", "name": "ScheduleWakeup", "input": {} });
    let called = json!({
        "type": "user", "message": { "content": [{ "type": "tool_result", "tool_use_id": "t" }] },
        "tool_use_result": { "scheduledFor": 1_798_913_940_000_u64 },
    });
    let lines = [init(), json!({ "type": "assistant", "message": { "content": [call] } }), called, result("later")];
    let woken = json!({ "type": "command_lifecycle", "state": "started", "wakeup_source": "loop_wakeup" });
    let rest = format!("sleep 6; echo '{woken}\n{}\n{}'", init(), result("done"));
    let outcome = turn("claude", &lines, &rest, &[]);
    assert_class(&outcome, "ok");
    assert_eq!(outcome["text"], "done");
    assert_eq!(outcome["warnings"], json!([]));
}

#[test]
fn a_subagents_tool_does_not_cut_a_streaming_answer_in_two() {
    let delta =
        |text| streamed(json!({ "type": "content_block_delta", "delta": { "type": "text_delta", "text": text } }));
    let call = json!({ "type": "tool_use", "id": "t", "name": "Bash", "input": {} });
    let lines = [
        streamed(json!({ "type": "message_start" })),
        delta("Do not "),
        json!({ "type": "assistant", "parent_tool_use_id": "p", "message": { "content": [call] } }),
        delta("delete it"),
        result("Do not delete it"),
    ];
    let outcome = turn("claude", &lines, "", &[]);
    assert_eq!(outcome["text"], "Do not delete it");
    assert_eq!(outcome["tool_calls"], 1);
}

#[test]
fn only_a_known_good_ending_is_ok() {
    for (key, value, class) in [
        ("terminal_reason", "completed", "ok"),
        ("terminal_reason", "never_heard_of", "unknown"),
        ("terminal_reason", "aborted_tools", "unknown"),
        ("terminal_reason", "hook_stopped", "denied"),
        ("terminal_reason", "blocking_limit", "context_overflow"),
        ("terminal_reason", "max_turns", "output_limit"),
        ("stop_reason", "pause_turn", "unknown"),
        ("subtype", "never_heard_of", "unknown"),
    ] {
        let mut line = result("words");
        line[key] = value.into();
        assert_class(&turn("claude", &[line], "", &[]), class);
    }
}

#[test]
fn an_account_that_claude_cannot_use_is_auth() {
    for code in ["account_on_hold", "verification_required"] {
        let failed = json!({ "type": "result", "subtype": "success", "is_error": true, "result": "See the site" });
        assert_class(&turn("claude", &[json!({ "type": "assistant", "error": code }), failed], "exit 1", &[]), "auth");
    }
}

#[test]
fn a_running_total_is_never_given_as_a_resumed_turns() {
    let mut line = result("done");
    line["total_cost_usd"] = 9.into();
    line["usage"] = json!({ "input_tokens": 25, "output_tokens": 7 });
    let claude = turn("claude", &[line], "", &["--resume", THREAD]);
    assert_eq!(claude["usage"]["input_tokens"], 25);
    assert_eq!(claude["cost_usd"], Value::Null);
    assert_eq!(claude["usage_incomplete"], true);

    let line = json!({ "type": "turn.completed", "usage": { "input_tokens": 50, "output_tokens": 14 } });
    let codex = turn("codex", &[line], "", &["--resume", THREAD]);
    assert_eq!(codex["usage"], Value::Null);
    assert_eq!(codex["usage_incomplete"], true);
}

#[test]
fn a_cost_that_never_came_is_said_to_be_missing() {
    let usage = json!({ "input_tokens": 25, "output_tokens": 1 });
    let started = streamed(json!({ "type": "message_start", "message": { "id": "m", "usage": usage } }));
    let rejected = json!({ "type": "system", "subtype": "api_retry", "error": "authentication_failed" });
    let outcome = turn("claude", &[started, rejected], "trap '' INT; exec tail -f /dev/null", &[]);
    assert_class(&outcome, "auth");
    assert_eq!(outcome["usage"]["input_tokens"], 25);
    assert_eq!(outcome["usage_incomplete"], true);
}

#[test]
fn the_guards_read_a_powershell_command() {
    let home = Home::new();
    configure(&home, json!({ "logsDir": "logs", "postCheckoutScript": "scripts/after.sh" }));
    home.run(&["trust", "--yes"]).success();
    for (command, denied) in [
        (r"Get-ChildItem .\src | Select-Object Name", false),
        (r"npm test > logs\test.log 2>$null", false),
        ("echo a `> b", false),
        ("echo x > made", true),
        ("npm test *>> made", true),
        (r#"echo "C:\" > made; echo "\""#, true),
        (r"Set-Location ..; echo x > logs\made", true),
        ("if ($true) { echo x > made }", true),
        ("iex 'echo x > made'", true),
        (r".\scripts\after.sh", true),
        (r"& .\scripts\after.sh", true),
    ] {
        let call = json!({
            "session_id": "s", "cwd": home.path("work"), "hook_event_name": "PreToolUse",
            "tool_name": "PowerShell", "tool_input": { "command": command },
        });
        let reply = home.command(&["hook"]).feed(&call.to_string()).success();
        assert_eq!(reply.contains("\"deny\""), denied, "{command}: {reply}");
    }
}
