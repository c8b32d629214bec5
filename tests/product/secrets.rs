//! Text is redacted before it is cut, so no part of a secret shows.

use crate::support::*;

const SECRET: &str = "Zq8abcdefghijklmnopqrstuvwxyz0123456789END";

/// Prints lines in which the secret lies across each length at which messages are cut.
fn lines_with_the_secret_at(offsets: &[usize]) -> String {
    offsets.iter().map(|offset| format!("printf '%0{offset}d token=%s more\\n' 0 $MY_TOKEN >&2; ")).collect()
}

#[track_caller]
fn assert_no_part_in(text: &str) {
    assert_has(text, "[REDACT");
    assert!(!text.contains(&SECRET[..8]) && !text.contains(&SECRET[SECRET.len() - 8..]), "{text}");
}

#[test]
fn a_failed_turn_shows_no_part_of_a_secret() {
    let mut home = Home::with_script(&(lines_with_the_secret_at(&[0, 170, 305, 330]) + "exit 1"));
    home.set("MY_TOKEN", SECRET);
    let finished = home.cli("fake", "hi", &["--json", "--diag", "--log", "log"]).finish().exits(1);
    assert_no_part_in(&format!("{finished:?}{}", home.read("work/log")));
}

#[test]
fn a_failed_check_script_or_hook_shows_no_part_of_a_secret() {
    let failure = lines_with_the_secret_at(&[0, 140, 305, 330]) + "exit 1";
    let mut home = Home::with_script("touch made").with_commit();
    home.set("MY_TOKEN", SECRET);
    home.add("fake", &format!("{:050} {SECRET}", 0), &["--check", &failure]);
    let followed = home.autopilot(&["run", "--foreground", "--until-idle"]).success();
    let shown =
        [home.autopilot(&["status"]).success(), home.items()[0].to_string(), home.autopilot(&["logs", "1"]).success()];
    assert_no_part_in(&(followed + &shown.concat()));

    home.executable("work/setup", &format!("#!/bin/sh\n{failure}"));
    home.write("work/harness.config.json", r#"{"launcher": {"postCheckoutScript": "setup"}}"#);
    home.run(&["trust", "--yes"]).success();
    assert_no_part_in(&home.run(&["hook", "post-checkout"]).exits(1).stderr);
}
