//! Real agents in the queue.

use crate::for_vendors;
use crate::rig::Rig;
use crate::support::*;

for_vendors!(an_edit_is_checked_and_merged: claude, codex, gemini, opencode);
fn an_edit_is_checked_and_merged(rig: Rig) {
    rig.home.commit("README", "");
    let id = rig.home.add(rig.vendor, "stub:write", &["--check", "grep -q tool made-by-tool.txt"]);
    let item = &rig.home.drain()[0];
    assert_item(item, "done", "");
    assert!(item["usage"]["input_tokens"].as_u64() > Some(0), "{item}");
    rig.home.autopilot(&["merge", &id]).success();
    assert_has(rig.home.read("work/made-by-tool.txt"), "written by a tool");
}

#[test]
fn a_worktree_has_its_repositorys_trust_and_no_more() {
    let rig = Rig::new("gemini");
    rig.home.commit("README", "");
    let (state, work) = (rig.home.path(".local"), rig.home.path("work"));
    for rules in ["{}".into(), format!(r#"{{{state:?}: "TRUST_FOLDER", {work:?}: "DO_NOT_TRUST"}}"#)] {
        rig.home.write(".gemini/trustedFolders.json", rules);
        rig.home.add("gemini", "stub:write", &[]);
        assert_item(rig.home.drain().last().unwrap(), "parked", "trust");
    }
    assert_eq!(rig.stub.requests().len(), 0);
}

for_vendors!(an_agent_that_only_talks_has_changed_nothing: aider, opencode);
fn an_agent_that_only_talks_has_changed_nothing(rig: Rig) {
    rig.home.commit("code.py", "def main():\n    pass\n");
    rig.home.add(rig.vendor, "hi", &[]);
    assert_item(&rig.home.drain()[0], "parked", "changed nothing");
    assert_has(rig.home.autopilot(&["clean", "1"]).success(), "cleaned");
}

for_vendors!(a_set_up_script_locks_out_no_vendor: gemini, opencode);
fn a_set_up_script_locks_out_no_vendor(rig: Rig) {
    rig.home.executable("work/set-up", "#!/bin/sh\ntouch installed\n");
    rig.home.commit("harness.config.json", r#"{"launcher": {"postCheckoutScript": "set-up"}}"#);
    rig.home.run(&["trust", "--yes"]).success();
    let id = rig.home.add(rig.vendor, "stub:write", &["--check", "test -e installed"]);
    assert_item(&rig.home.drain()[0], "done", "");
    rig.home.autopilot(&["merge", &id]).success();
    assert_eq!(rig.home.git(&["diff", "--name-only", "HEAD~"]), "made-by-tool.txt");
}
