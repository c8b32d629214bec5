//! Failures that pass.

use super::*;
use crate::for_vendors;

for_vendors!(an_outage_after_a_tool_is_outlasted_and_each_retry_has_its_delay: claude, codex);
fn an_outage_after_a_tool_is_outlasted_and_each_retry_has_its_delay(rig: Rig) {
    // Codex repeats a request four times, and then the stream. Claude Code's waits would add up to minutes by then.
    let failures = if rig.vendor == "codex" { 6 } else { 3 };
    let (rig, model) = rig.scripted(move |request| match request.number {
        0 => run("true"),
        number if number <= failures => Reply::cue("500"),
        _ => Reply::say("FINAL"),
    });
    let result = rig.turn("hi", &["--permission", "full", "--fallback", "demo", "--log", "log"]);
    assert_answer(&result, "FINAL");
    model.assert_served(&result);
    assert_eq!(result["retries"], failures, "{result}");
    for retry in rig.home.events("retry") {
        assert!(retry["delay_ms"].as_u64() > Some(0), "{retry}");
    }
}

for_vendors!(a_wait_that_would_outlast_the_window_is_not_begun: claude, codex);
fn a_wait_that_would_outlast_the_window_is_not_begun(rig: Rig) {
    let (rig, _model) = play(rig, [Reply::http(503, &[("retry-after", "50")], "{}")]);
    let result = rig.turn("hi", &["--retry-for", "20s", "--timeout", "45s"]);
    assert_class(&result, "transient");
    assert!(result["retry_after_s"].as_u64() >= Some(50), "{result}");
}

#[test]
fn a_subagents_bad_luck_does_not_end_codexs_turn() {
    let main = [spawn("codex"), await_subagent("codex"), Reply::say("FINAL")];
    let (rig, _model) = play_with_subagent(Rig::new("codex"), main, ["500", "401", "say done"].map(Reply::cue));
    assert_answer(&rig.turn("hi", &FULL), "FINAL");
}
