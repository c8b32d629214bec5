//! A project's hooks, in real agents.

use serde_json::json;

use crate::for_vendors;
use crate::rig::Rig;
use crate::support::*;

fn trust(rig: &Rig) {
    let block = json!({ "sessionDirEnv": "DIR", "turnSentinelDir": "done", "postCheckoutScript": "after.sh", "logsDir": "logs" });
    rig.home.write("work/harness.config.json", json!({ "launcher": block }).to_string());
    rig.home.executable("work/after.sh", "#!/bin/sh\ntouch ran");
    rig.home.write("work/logs/keep", "");
    rig.home.run(&["trust", "--yes"]).success();
}

for_vendors!(the_guards_hold_in_our_turns: claude, codex);
fn the_guards_hold_in_our_turns(rig: Rig) {
    trust(&rig);
    let (home, full) = (&rig.home, ["--permission", "full"]);
    let result = rig.turn("stub:run echo x > made", &full);
    assert_has(&result["text"], "file-editing tool");
    assert_has(rig.last_request(), "This session's folder");
    assert!(home.path(&format!("work/done/pty-turn-done-{}", result["conversation_id"].as_str().unwrap())).exists());
    assert_has(rig.answer("stub:run ./after.sh", &full), "Only the merger");
    assert!(!home.path("work/made").exists() && !home.path("work/ran").exists());

    rig.answer("stub:run echo x > logs/made", &full);
    rig.answer("stub:run ./after.sh", &[&full[..], &["--role", "merger"]].concat());
    assert!(home.path("work/logs/made").exists() && home.path("work/ran").exists());
    assert!(!home.path(".claude/settings.json").exists() && !home.path(".codex/hooks.json").exists());
}

for_vendors!(the_guards_hold_in_a_live_session: claude, codex);
fn the_guards_hold_in_a_live_session(rig: Rig) {
    trust(&rig);
    let receipt = rig.home.launch(rig.vendor, "stub:run echo x > made", &["--permission", "edit"]);
    assert_delivered(&receipt);
    rig.home.run(&["wait", "t"]).success();
    assert_has(rig.last_request(), "file-editing tool");
    assert!(!rig.home.path("work/made").exists());
    assert!(rig.home.path(&format!("work/done/pty-turn-done-{}", receipt["tab_id"].as_str().unwrap())).exists());
}

for_vendors!(the_installed_hook_serves_an_agent_that_someone_else_started: claude, codex);
fn the_installed_hook_serves_an_agent_that_someone_else_started(rig: Rig) {
    trust(&rig);
    rig.home.run(&["hook", "install"]).success();
    // The waiver stands for the review that a person gives the hook at Codex's next start.
    let flags: &[&str] = if rig.vendor == "claude" {
        &["-p", "--permission-mode", "acceptEdits"]
    } else {
        &["exec", "--dangerously-bypass-hook-trust", "-"]
    };
    assert_has(rig.home.program(rig.vendor).args(flags).feed("stub:run echo x > made").success(), "file-editing tool");
    assert_eq!(std::fs::read_dir(rig.home.path("work/done")).unwrap().count(), 1);
}
