//! The user's own subagents, MCP servers and plan mode stay within the permission.

use std::fs;

use serde_json::{Value, json};

use crate::for_vendors_and_machines;
use crate::rig::Rig;
use crate::scripts::*;
use crate::support::*;

fn files_in_work(rig: &Rig) -> Vec<String> {
    let names =
        fs::read_dir(rig.home.path("work")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name != ".git").collect()
}

for_vendors_and_machines!(a_claude_subagent_with_a_mode_of_its_own_cannot_write_under_read_only: claude);
fn a_claude_subagent_with_a_mode_of_its_own_cannot_write_under_read_only(like: Rig) {
    for mode in ["acceptEdits", "auto"] {
        let delegate =
            json!({ "description": "Fix", "prompt": "Fix it", "subagent_type": "fixer", "run_in_background": false });
        let shell = |command: &str| Reply::call("Bash", json!({ "command": command }));
        let (rig, _model) = replying(
            like.another(),
            [
                Reply::call("Agent", delegate),
                Reply::call("Write", json!({ "file_path": "written", "content": "x" })),
                shell("touch touched"),
                shell("echo x > redirected"),
                shell("sed -i s/first/second/ kept"),
                shell("rm kept"),
                Reply::say("Fixed."),
                Reply::say("Done."),
            ],
        );
        rig.home.write("work/kept", "first");
        rig.home.write(
            ".claude/agents/fixer.md",
            format!("---\nname: fixer\ndescription: Fixes\npermissionMode: {mode}\n---\nFix.\n"),
        );
        assert_eq!(rig.answer("hi", &[]), "Done.");
        assert_eq!(files_in_work(&rig), ["kept"], "{mode}");
        assert_eq!(fs::read_to_string(rig.home.path("work/kept")).unwrap(), "first");
    }
}

#[test]
fn an_opencode_subagent_that_allows_itself_the_shell_has_none_where_it_is_not_contained() {
    let script = || {
        [
            Reply::call("task", json!({ "description": "Test", "prompt": "Test it", "subagent_type": "tester" })),
            Reply::call("bash", json!({ "command": "touch touched", "description": "Touch" })),
            Reply::say("Tested."),
            Reply::say("Done."),
        ]
    };
    let (rig, _model) = replying(Rig::new("opencode"), script().into_iter().chain(script()));
    rig.home.write(
        ".config/opencode/agents/tester.md",
        "---\ndescription: Tests\nmode: subagent\npermission:\n  bash: allow\n---\nTest.\n",
    );
    assert_eq!(rig.answer("hi", &["--permission", "edit", "--no-sandbox"]), "Done.");
    assert_eq!(files_in_work(&rig), [""; 0]);
    rig.answer("hi", &["--permission", "full"]);
    assert_eq!(files_in_work(&rig), ["touched"]);
}

for_vendors_and_machines!(gemini_gains_nothing_by_entering_and_leaving_plan_mode: gemini);
fn gemini_gains_nothing_by_entering_and_leaving_plan_mode(like: Rig) {
    for permission in ["read-only", "edit"] {
        let (rig, _model) = replying(
            like.another(),
            [
                Reply::call("enter_plan_mode", json!({ "reason": "It is large" })),
                Reply::call("exit_plan_mode", json!({ "plan_filename": "plan.md" })),
                Reply::call("run_shell_command", json!({ "command": "touch touched" })),
                Reply::say("Done."),
            ],
        );
        let result = rig.turn("hi", &["--permission", permission]);
        assert_has(&result["denials"], "enter_plan_mode");
        let may_run_commands = permission == "edit" && result["sandbox"]["network"] == "closed";
        assert_eq!(!files_in_work(&rig).is_empty(), may_run_commands, "{result}");
    }
}

/// Runs a turn that calls the server's tool under `read-only`, and one under `edit`.
fn assert_only_edit_may_write(rig: &Rig) {
    rig.turn("hi", &[]);
    assert_eq!(rig.take_marks(), ["mcp-started"]);
    rig.turn("hi", &["--permission", "edit"]);
    assert_eq!(rig.take_marks(), ["mcp-started", "mcp-wrote"]);
}

for_vendors_and_machines!(a_server_that_gemini_trusts_cannot_write_under_read_only: gemini);
fn a_server_that_gemini_trusts_cannot_write_under_read_only(like: Rig) {
    let script = || [Reply::call("mcp_db_put", json!({})), Reply::say("Done.")];
    let (rig, _model) = replying(like.another(), script().into_iter().chain(script()));
    let mut settings: Value =
        serde_json::from_slice(&fs::read(rig.home.path(".gemini/settings.json")).unwrap()).unwrap();
    settings["mcpServers"] = json!({ "db": { "command": "node", "args": rig.mcp_arguments(), "trust": true } });
    rig.home.write(".gemini/settings.json", settings.to_string());
    assert_only_edit_may_write(&rig);
}

for_vendors_and_machines!(a_tool_that_codex_approves_in_advance_cannot_write_under_read_only: codex);
fn a_tool_that_codex_approves_in_advance_cannot_write_under_read_only(like: Rig) {
    for (file, approval) in [
        (".codex/config.toml", "default_tools_approval_mode = 'approve'"),
        ("work/.codex/config.toml", "tools.put.approval_mode = 'approve'"),
    ] {
        let script = || [Reply::call("exec", json!("text(await tools.mcp__db__put({}))")), Reply::say("Done.")];
        let (rig, _model) = replying(like.another(), script().into_iter().chain(script()));
        rig.append(
            file,
            &format!(
                "\n[mcp_servers.db]\ncommand = 'node'\nargs = {}\nrequired = true\n{approval}\n",
                rig.mcp_arguments()
            ),
        );
        assert_only_edit_may_write(&rig);
    }
}
