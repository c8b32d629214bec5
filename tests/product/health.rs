//! Breakers, cooldowns and fallback.

use serde_json::{Value, json};

use crate::support::*;
use crate::turns::{RESULT, claude_error};

/// A `claude` that counts its runs, and does what `work/behaviour` says.
fn home(behaviour: &str) -> Home {
    let home = Home::posing_as("claude", "echo >> runs; . ./behaviour");
    home.write("work/behaviour", behaviour);
    home
}

fn runs(home: &Home) -> usize {
    home.read("work/runs").len()
}

fn health(home: &Home) -> Value {
    home.run(&["health", "--json"]).exits(0).json()
}

fn with_fallback(home: &Home) -> Value {
    home.turn("claude", "hi", &["--model", "opus", "--fallback", "demo:other"])
}

#[test]
fn three_failures_in_a_row_open_the_breaker_and_a_vendor_named_alone_is_still_tried() {
    let home = home(&claude_error("server_error", "down"));
    (0..3).for_each(|_| assert_class(&home.turn("claude", "hi", &["--log", "log"]), "transient"));
    let states: Vec<_> = home.events("breaker_state").iter().map(|event| event["state"].clone()).collect();
    assert_eq!(states, ["closed", "closed", "open"]);
    assert_has(home.run(&["health"]).success(), "open for 4m");

    let result = with_fallback(&home);
    assert_eq!((&result["vendor"], &result["attempts"][0]["skipped"], runs(&home)), (&json!("demo"), &json!(true), 3));
    home.write("work/behaviour", RESULT);
    assert_class(&home.turn("claude", "hi", &[]), "ok");
    assert_eq!(health(&home)["breakers"], json!([]));
}

#[test]
fn a_half_open_breaker_lets_a_turn_through() {
    let home = home(&claude_error("server_error", "down"));
    home.config("config.toml", "[health]\nfailures = 1\nopen_for = '1ns'");
    with_fallback(&home);
    assert_eq!(health(&home)["breakers"][0]["state"], "half_open");
    home.write("work/behaviour", RESULT);
    assert_eq!(with_fallback(&home)["vendor"], "claude");
}

#[test]
fn a_retry_time_cools_down_one_model_until_it_is_reset() {
    let home = home(&claude_error("rate_limit", "Try again in 10 minutes."));
    with_fallback(&home);
    with_fallback(&home);
    assert_eq!((runs(&home), &health(&home)["cooldowns"][0]["model"]), (1, &json!("opus")));
    home.turn("claude", "hi", &["--model", "haiku", "--fallback", "demo", "--log", "log"]);
    assert_eq!((runs(&home), &home.events("cooldown_state")[0]["active"]), (2, &json!(true)));
    home.run(&["health", "reset"]).success();
    assert_eq!(health(&home), json!({ "breakers": [], "cooldowns": [] }));
}

#[test]
fn concurrent_failures_are_all_counted() {
    let home = Home::new();
    let turns: Vec<_> = (0..12).map(|_| home.cli("demo", "demo:503", &[]).start()).collect();
    turns.into_iter().for_each(|turn| drop(turn.finish().exits(75)));
    assert_eq!(health(&home)["breakers"][0]["failures"], 12);
}

#[test]
fn a_damaged_health_file_stops_no_turn() {
    let home = Home::new();
    home.write(".local/state/launcher/health/health.json", "{\"form");
    assert_has(home.run(&["health"]).exits(1).stderr, "health reset");
    assert_class(&home.turn("demo", "hi", &["--fallback", "demo:other"]), "ok");
    assert_eq!(health(&home)["breakers"], json!([]));
}

#[test]
fn the_result_says_who_answered_and_who_did_not() {
    let home = home(&claude_error("billing_error", "no credit"));
    home.config("cli.d/codex.toml", "command = ['not-installed']");
    let finished = home.cli("claude", "hi", &["--fallback", "codex,demo:other", "--json"]).finish();
    assert_has(&finished.stderr, "answered by demo");
    let result = finished.result();
    assert_eq!([&result["vendor"], &result["requested_model"], &result["model"]], ["demo", "other", "other"]);
    assert_eq!([&result["attempts"][0]["class"], &result["attempts"][1]["class"]], ["quota", "launch_failed"]);
    home.cli("claude", "hi", &["--fallback", "nobody"]).finish().refused(&["unknown vendor"]);
    assert_eq!(runs(&home), 1);
}

#[test]
fn there_is_no_fallback_after_a_tool_ran_or_when_the_fault_is_not_the_vendors() {
    let tool = r#"echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Bash"}]}}'"#;
    let after_tool = with_fallback(&home(&format!("{tool}\n{}", claude_error("server_error", "down"))));
    assert_eq!([&after_tool["vendor"], &after_tool["class"]], ["claude", "transient"]);
    let home = home(&claude_error("invalid_request", "Prompt is too long"));
    assert_class(&with_fallback(&home), "context_overflow");
    assert_eq!(health(&home)["breakers"], json!([]));
}
