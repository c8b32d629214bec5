//! `usage` and `cost_usd` against what the model served.

use super::*;
use crate::for_vendors;

/// What Claude Code itself says that one of the stub's replies costs.
fn claudes_price() -> f64 {
    let rig = Rig::new("claude");
    let printed = rig.home.program("claude").args(["-p", "--output-format", "json"]).feed("hi").json();
    printed["total_cost_usd"].as_f64().filter(|&price| price > 0.0).unwrap()
}

#[track_caller]
fn assert_spent(rig: &Rig, model: &Model, result: &Value) {
    model.assert_served(result);
    let replies = result["usage"]["output_tokens"].as_u64().unwrap() / 7;
    assert_eq!(result["usage"]["cached_input_tokens"], replies * 5, "{result}");
    if rig.vendor == "claude" {
        let cost = result["cost_usd"].as_f64().unwrap_or_else(|| panic!("no cost: {result}"));
        assert!((cost - claudes_price() * replies as f64).abs() < 1e-9, "{result}");
    } else {
        assert_eq!(result["usage"]["reasoning_tokens"], replies * 2, "{result}");
    }
}

for_vendors!(a_resumed_turn_counts_only_itself: claude, codex);
fn a_resumed_turn_counts_only_itself(rig: Rig) {
    let (rig, model) = play(rig, [Reply::say("one"), run("true"), Reply::say("more")]);
    let first = rig.turn("hi", &[]);
    assert_spent(&rig, &model, &first);
    let id = first["conversation_id"].as_str().unwrap();
    let bare: &[&str] = if rig.vendor == "claude" { &["-p", "--resume", id] } else { &["exec", "resume", id, "-"] };
    for round in 0..3 {
        if round == 1 {
            rig.home.program(rig.vendor).args(bare).feed("in between").success();
            model.take_served();
        }
        let result = rig.turn("again", &["--resume", id, "--permission", "full"]);
        assert_answer(&result, "more");
        assert_spent(&rig, &model, &result);
        assert_ne!(result["usage_incomplete"], true, "{result}");
    }
}

for_vendors!(a_subagent_counts: claude, codex);
fn a_subagent_counts(rig: Rig) {
    let main = [spawn(rig.vendor), await_subagent(rig.vendor), Reply::say("FINAL")];
    let (rig, model) = play_with_subagent(rig, main, [run("true"), Reply::say("done")]);
    let result = rig.turn("hi", &FULL);
    assert_answer(&result, "FINAL");
    assert_spent(&rig, &model, &result);
    assert_eq!(result["warnings"], json!([]));
}

for_vendors!(a_turn_that_fails_after_a_tool_counts: claude, codex);
fn a_turn_that_fails_after_a_tool_counts(rig: Rig) {
    // The vendor ends the first of these itself, and we end the others.
    let replies = ["say one", "run true", "quota", "run true", "401", "run true", "500"].map(Reply::cue);
    let (rig, model) = play(rig, replies);
    let first = rig.turn("hi", &[]);
    model.assert_served(&first);
    let id = first["conversation_id"].as_str().unwrap();
    for class in ["quota", "auth", "transient"] {
        let result = rig.turn("again", &["--resume", id, "--permission", "full", "--retry-for", "10ms"]);
        assert_class(&result, class);
        assert_spent(&rig, &model, &result);
    }
}

for_vendors!(a_cancelled_turn_counts_its_subagent: claude, codex);
fn a_cancelled_turn_counts_its_subagent(rig: Rig) {
    // Nothing is served to an agent that is being stopped.
    let main = [spawn(rig.vendor), await_subagent(rig.vendor), Reply::cue("500")];
    let subagent = [run("true"), run("echo > started; tail -f /dev/null"), Reply::cue("500")];
    let (rig, model) = play_with_subagent(rig, main, subagent);
    rig.home.program("mkfifo").arg("started").finish().success();
    let running = rig.home.cli(rig.vendor, "hi", &["--permission", "full", "--json"]).start();
    rig.home.program("cat").arg("started").finish().success();
    running.signal(Signal::INT);
    let result = running.finish().exits(130).json();
    assert_spent(&rig, &model, &result);
    assert_has(&result["warnings"], "cut off at the turn's end: subagent");
    assert_eq!(rig.home.processes(), [""; 0]);
}

for_vendors!(an_item_sums_its_attempts_once: claude, codex);
fn an_item_sums_its_attempts_once(rig: Rig) {
    let (rig, model) = rig.scripted(|request| match request.number % 2 {
        0 => run(&format!("touch file{}", request.number)),
        _ => Reply::say("done"),
    });
    rig.home.commit("README", "");
    let id = rig.home.add(rig.vendor, "work", &["--permission", "full", "--check", "test -e file4"]);
    let mut item = rig.home.drain().remove(0);
    for _ in 0..2 {
        if item["state"] != "done" {
            rig.home.autopilot(&["retry", &id]).success();
            item = rig.home.drain().remove(0);
        }
    }
    assert_item(&item, "done", "");
    assert_spent(&rig, &model, &item);
}

#[test]
fn codex_counts_under_the_users_own_log_filter_which_its_commands_keep() {
    let (mut rig, model) =
        play(Rig::new("codex"), [Reply::say("one"), run("echo $RUST_LOG > seen"), Reply::say("two")]);
    rig.home.set("RUST_LOG", "debug");
    let first = rig.turn("hi", &[]);
    assert_spent(&rig, &model, &first);
    let result = rig.turn("hi", &["--resume", first["conversation_id"].as_str().unwrap(), "--permission", "full"]);
    assert_spent(&rig, &model, &result);
    assert_eq!(rig.home.read("work/seen"), "debug\n");
}

for_vendors!(each_turn_of_a_session_counts_only_itself: claude, codex);
fn each_turn_of_a_session_counts_only_itself(rig: Rig) {
    rig.home.command(&["session", "--cli", rig.vendor, "--log", "log"]).feed("one\ntwo\nthree\n").success();
    let turns = rig.home.events("complete");
    let inputs: Vec<_> = turns.iter().map(|turn| turn["usage"]["input_tokens"].as_u64()).collect();
    assert_eq!(inputs, [Some(25); 3]);
}
