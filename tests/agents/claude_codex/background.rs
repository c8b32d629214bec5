//! Work that outlives a message, or that prints nothing.

use std::time::Duration;

use super::*;
use crate::for_vendors;

/// Longer than the grace after a turn, and than `IDLE`.
const SLOW: &str = "sleep 9; touch finished";
/// Long enough for an agent to start on a busy machine.
const IDLE: [&str; 4] = ["--permission", "full", "--idle-timeout", "7s"];

/// The model calls the tool, says that it is waiting, and answers once it is told of the end.
fn claude_after(tool: &str, input: Value) -> (Rig, Value) {
    let (rig, model) = play(Rig::new("claude"), [Reply::call(tool, input), Reply::say("waiting"), Reply::say("FINAL")]);
    let result = rig.turn("hi", &IDLE);
    assert_answer(&result, "FINAL");
    model.assert_served(&result);
    (rig, result)
}

#[track_caller]
fn assert_claude_awaits(tool: &str, input: Value) {
    let (rig, result) = claude_after(tool, input);
    assert!(rig.home.path("work/finished").exists());
    assert_eq!(result["warnings"], json!([]));
}

#[test]
fn claude_awaits_a_background_command() {
    assert_claude_awaits("Bash", json!({ "command": SLOW, "run_in_background": true }));
}

#[test]
fn claude_awaits_a_command_that_it_moved_to_the_background() {
    assert_claude_awaits("Bash", json!({ "command": format!("sh -c '{SLOW}'"), "timeout": 1000 }));
}

#[test]
fn claude_awaits_a_monitor() {
    assert_claude_awaits("Monitor", json!({ "command": SLOW, "description": "watch", "timeout_ms": 60_000 }));
}

#[test]
fn a_server_that_claude_stops_at_its_time_limit_is_named() {
    let server = json!({ "command": "tail -f /dev/null", "run_in_background": true, "timeout": 5000 });
    assert_has(&claude_after("Bash", server).1["warnings"], "cut off by Claude Code: background command `tail -f");
}

#[test]
fn a_subagent_that_claude_abandons_is_named() {
    let main = [spawn("claude"), Reply::say("waiting")];
    let (mut rig, _model) = play_with_subagent(Rig::new("claude"), main, [run("tail -f /dev/null")]);
    rig.home.set("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", "1000");
    let result = rig.turn("hi", &FULL);
    assert_answer(&result, "waiting");
    assert_has(&result["warnings"], "subagent `look`");
}

#[test]
fn what_codex_leaves_running_is_named() {
    let server = r#"text(await tools.exec_command({cmd: "tail -f /dev/null", yield_time_ms: 500}))"#;
    let main = [spawn("codex"), Reply::call("exec", server.into()), Reply::say("FINAL")];
    let (rig, _model) = play_with_subagent(Rig::new("codex"), main, [Reply::cue("hang")]);
    let result = rig.turn("hi", &FULL);
    assert_answer(&result, "FINAL");
    assert_has(&result["warnings"], "cut off at the turn's end: subagent");
    assert_has(&result["warnings"], "tail -f /dev/null");
    assert_eq!(result["usage_incomplete"], true);
}

for_vendors!(a_silent_subagent_stops_the_idle_clock: claude, codex);
fn a_silent_subagent_stops_the_idle_clock(rig: Rig) {
    let main = Replies::new([spawn(rig.vendor), await_subagent(rig.vendor), Reply::say("FINAL")]);
    let (rig, _model) = rig.scripted(move |request| {
        if !is_subagent(request) {
            return main.next();
        }
        std::thread::sleep(Duration::from_secs(9));
        Reply::say("found it")
    });
    let printed = rig.home.cli(rig.vendor, "hi", &[&IDLE[..], &["--stream"]].concat()).finish().success();
    assert_eq!(printed.trim(), if rig.vendor == "claude" { "waiting\nFINAL" } else { "FINAL" });
}

#[test]
fn a_silent_code_cell_stops_the_idle_clock() {
    let cell = "// @exec: {\"yield_time_ms\": 60000}\nawait new Promise(done => setTimeout(done, 9000))";
    let (rig, _model) = play(Rig::new("codex"), [Reply::call("exec", cell.into()), Reply::say("FINAL")]);
    let result = rig.turn("hi", &IDLE);
    assert_answer(&result, "FINAL");
    assert_eq!(result["warnings"], json!([]));
}

for_vendors!(a_subagents_edit_counts_and_bars_a_fallback: claude, codex);
fn a_subagents_edit_counts_and_bars_a_fallback(rig: Rig) {
    let main = [spawn(rig.vendor), await_subagent(rig.vendor), Reply::cue("quota")];
    let (rig, _model) = play_with_subagent(rig, main, [run("touch edited"), Reply::say("done")]);
    let result = rig.turn("hi", &["--permission", "full", "--fallback", "demo", "--log", "log"]);
    assert_class(&result, "quota");
    assert!(rig.home.path("work/edited").exists());
    let shell = if rig.vendor == "claude" { "Bash" } else { "exec_command" };
    let tools = rig.home.events("tool");
    assert!(tools.iter().any(|tool| tool["name"] == shell && tool["status"] == "completed"), "{tools:?}");
}

#[test]
fn a_command_that_codexs_sandbox_stops_half_way_bars_a_fallback() {
    let (rig, _model) = play(Rig::new("codex"), [run("touch edited; touch ../outside"), Reply::cue("quota")]);
    let result = rig.turn("hi", &["--permission", "edit", "--fallback", "demo"]);
    assert_eq!(rig.home.work_files(), ["edited"]);
    assert_class(&result, "quota");
    assert_eq!(result["tool_calls"], 1);
}
