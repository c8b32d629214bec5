//! Every recorded turn of a real agent gets its class.

use std::fs;

use crate::support::*;

fn replay_all(vendor: &str, at_least: usize) {
    let cases = fs::read_dir(repository().join(format!("plugins/{vendor}/cases/turns"))).unwrap();
    let cases: Vec<_> = cases.map(|case| case.unwrap().path()).collect();
    assert!(cases.len() >= at_least, "only {} cases", cases.len());
    for case in cases {
        let home = Home::posing_as(vendor, &format!("cd {case:?}; cat stderr >&2; cat stdout; exit $(cat exit)"));
        let result = home.turn(vendor, "hello", &[]);
        let classes = fs::read_to_string(case.join("class")).unwrap();
        assert!(classes.lines().any(|class| result["class"] == class), "{case:?} is {classes}: {result}");
        assert_eq!(result["text"] != "" && result["partial"] == false, result["class"] == "ok", "{case:?}: {result}");
    }
}

#[test]
fn claude() {
    replay_all("claude", 32);
}

#[test]
fn codex() {
    replay_all("codex", 40);
}

#[test]
fn gemini() {
    replay_all("gemini", 24);
}

#[test]
fn opencode() {
    replay_all("opencode", 18);
}

#[test]
fn aider() {
    replay_all("aider", 5);
}

#[test]
fn a_log_that_is_read_after_opencodes_last_event_does_not_reopen_the_turn() {
    let case = repository().join("plugins/opencode/cases/turns/subagent");
    // More than a pipe holds, so that the events have been read before the log is written.
    let script = format!("cd {case:?}; cat stdout; head -c 3000000 /dev/zero | tr '\\0' ' '; echo; cat stderr >&2");
    assert_class(&Home::posing_as("opencode", &script).turn("opencode", "hello", &[]), "ok");
}
