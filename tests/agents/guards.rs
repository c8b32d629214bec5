//! The guards read the commands of real agents as their shells do.

use serde_json::json;

use crate::for_vendors;
use crate::rig::Rig;
use crate::support::*;

const MESSAGE: &str = "Steps:\n\n1) don't run `after.sh` > \"twice\n\nCo-Authored-By: A <a@example.invalid>";

for_vendors!(a_commit_message_passes_the_guards_and_a_wrapped_redirect_does_not: claude, codex);
fn a_commit_message_passes_the_guards_and_a_wrapped_redirect_does_not(rig: Rig) {
    let commit = "git -c user.name=A -c user.email=a@example.invalid commit --allow-empty";
    let commands =
        [format!("{commit} -m \"$(cat <<'EOF'\n{MESSAGE}\nEOF\n)\""), "T=60; timeout $T sh -c 'ls > made'".into()];
    let is_claude = rig.vendor == "claude";
    let (rig, _model) = rig.scripted(move |request| match commands.get(request.number as usize) {
        Some(command) if is_claude => Reply::call("Bash", json!({ "command": command })),
        Some(command) => Reply::call("exec_command", json!({ "cmd": command })),
        None if request.mentions("file-editing tool") => Reply::say("denied"),
        None => Reply::say("allowed"),
    });
    let block = json!({ "launcher": { "postCheckoutScript": "after.sh", "logsDir": "logs" } });
    rig.home.write("work/harness.config.json", block.to_string());
    rig.home.executable("work/after.sh", "#!/bin/sh\n");
    rig.home.run(&["trust", "--yes"]).success();

    assert_eq!(rig.turn("commit", &["--permission", "full"])["text"], "denied");
    assert_eq!(rig.home.git(&["log", "-1", "--format=%B"]), MESSAGE);
    assert!(!rig.home.path("work/made").exists());
}
