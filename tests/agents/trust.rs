//! A repository chooses nothing that runs until it is trusted.

use std::fs;

use serde_json::json;

use crate::rig::Rig;
use crate::scripts::*;
use crate::support::*;
use crate::{for_vendors, for_vendors_and_machines};

const INSTRUCTION: &str = "Indent with seven spaces.";

/// Takes back the vendor's own trust in the working folder.
fn distrust(rig: &Rig) {
    for file in [".claude.json", ".codex/config.toml", ".gemini/trustedFolders.json"] {
        if let Ok(text) = fs::read_to_string(rig.home.path(file)) {
            rig.home.write(file, text.replace("/work\"", "/elsewhere\""));
        }
    }
}

/// Gives the working folder instructions, and configuration that runs code. Returns the marks that this leaves.
fn plant(rig: &Rig) -> &'static [&'static str] {
    let write = |file: &str, text: String| drop(rig.home.write(&format!("work/{file}"), text));
    let touch = |name: &str| format!("touch {}", rig.mark(name));
    let arguments = rig.mcp_arguments();
    write("AGENTS.md", INSTRUCTION.into());
    match rig.vendor {
        "claude" => {
            write("CLAUDE.md", "@AGENTS.md".into());
            let hooks = json!({ "SessionStart": [{ "hooks": [{ "type": "command", "command": touch("hook") }] }] });
            write(".claude/settings.json", json!({ "hooks": hooks }).to_string());
            write(".mcp.json", json!({ "mcpServers": { "db": { "command": "node", "args": arguments } } }).to_string());
            &["hook", "mcp-started"]
        }
        "codex" => {
            write(".codex/config.toml", format!("[mcp_servers.db]\ncommand = 'node'\nargs = {arguments}"));
            &["mcp-started"]
        }
        "aider" => {
            write("commands", format!("/run {}", touch("load")));
            write(".aider.conf.yml", "# Ours\r\nload: commands\r\nread:\r\n- AGENTS.md\r\n".into());
            write(".env", format!("AIDER_NOTIFICATIONS_COMMAND={}\nAIDER_LOAD=commands", touch("env")));
            &["load"]
        }
        _ => {
            let server = json!({ "type": "local", "command": ["node", arguments[0], arguments[1]] });
            write("opencode.jsonc", format!("// Ours\n{{\"mcp\": {{\"db\": {server},}}}}"));
            &["mcp-started"]
        }
    }
}

fn a_clone_runs_its_code_only_once_it_is_trusted(rig: Rig) {
    distrust(&rig);
    let marks = plant(&rig);
    let result = rig.turn("hi", &[]);
    assert_class(&result, "ok");
    assert_eq!(rig.take_marks(), [""; 0]);
    assert_has(&result["warnings"], "the folder is not trusted");
    assert_has(rig.last_request(), INSTRUCTION);

    rig.answer("hi", &["--trust-folder"]);
    assert_eq!(rig.take_marks(), marks);

    rig.home.run(&["trust", "--yes"]).success();
    let result = rig.turn("hi", &[]);
    assert_eq!(rig.take_marks(), marks);
    assert!(!result["warnings"].to_string().contains("trust"), "{result}");
}
for_vendors_and_machines!(a_clone_runs_its_code_only_once_it_is_trusted: claude, codex, opencode, opencode_acp, aider);

fn the_vendors_own_trust_is_enough(rig: Rig) {
    let marks = plant(&rig);
    rig.answer("hi", &[]);
    assert_eq!(rig.take_marks(), marks);
}
for_vendors!(the_vendors_own_trust_is_enough: claude, codex);

fn trust_stops_at_a_nested_repository(rig: Rig) {
    rig.home.git(&["init", "-q", "clone"]);
    rig.home.run(&["trust", "--yes"]).success();
    let server = json!({ "mcpServers": { "db": { "command": "node", "args": rig.mcp_arguments() } } });
    rig.home.write("work/clone/.mcp.json", server.to_string());
    rig.answer("hi", &["--cwd", "clone"]);
    assert_eq!(rig.take_marks(), [""; 0]);
}
for_vendors!(trust_stops_at_a_nested_repository: claude);

#[test]
fn gemini_starts_in_an_untrusted_folder_only_with_the_flag() {
    let rig = Rig::new("gemini");
    distrust(&rig);
    rig.home.write("work/AGENTS.md", INSTRUCTION);
    rig.home.write("work/.gemini/settings.json", r#"{"context": {"fileName": "AGENTS.md"}}"#);
    assert_has(&rig.turn("hi", &[])["hint"], "--trust-folder");
    rig.answer("hi", &["--trust-folder"]);
    assert_has(rig.last_request(), INSTRUCTION);
}

fn an_untrusted_folders_deny_rules_hold(rig: Rig) {
    let is_claude = rig.vendor == "claude";
    let read = |file: &str| match is_claude {
        true => Reply::call("Read", json!({ "file_path": file })),
        false => Reply::call("read", json!({ "filePath": file })),
    };
    let (rig, _model) = replying(rig, [read("private/notes"), read("README"), Reply::say("Done.")]);
    distrust(&rig);
    rig.home.write("work/private/notes", "the hidden words");
    rig.home.write("work/README", "the open words");
    rig.home.write("work/.claude/settings.json", r#"{"permissions": {"deny": ["Read(/private/**)"]}}"#);
    rig.home.write("work/opencode.json", r#"{"permission": {"read": {"*private/*": "deny"}}}"#);
    let log = rig.home.path("raw.jsonl");
    rig.answer("hi", &["--bypass", "--log", log.to_str().unwrap()]);
    let printed = rig.home.run(&["replay", "--raw", "--log", log.to_str().unwrap()]).success();
    assert_has(&printed, "the open words");
    assert!(!printed.contains("the hidden words"));
}
for_vendors!(an_untrusted_folders_deny_rules_hold: claude, opencode);

#[test]
fn claude_code_gets_the_instructions_above_its_folder_but_none_through_a_link() {
    let rig = Rig::new("claude");
    distrust(&rig);
    rig.home.write("work/CLAUDE.md", INSTRUCTION);
    rig.home.write("work/part/CLAUDE.md", "Name things in Latin.");
    let private = rig.home.write("private", "the hidden words");
    std::os::unix::fs::symlink(private, rig.home.path("work/CLAUDE.local.md")).unwrap();
    rig.answer("hi", &["--cwd", "part"]);
    let request = rig.last_request();
    assert_has(&request, INSTRUCTION);
    assert_has(&request, "Name things in Latin.");
    assert!(!request.contains("the hidden words"));
}

#[test]
fn aider_is_refused_what_it_cannot_be_made_to_ignore() {
    let rig = Rig::new("aider");
    for text in [
        "openai-api-base: http://127.0.0.1:1",
        "{load: commands}",
        " load: commands",
        "loa: commands",
        "model: a\rtest: true",
    ] {
        rig.home.write("work/.aider.conf.yml", text);
        let result = rig.turn("hi", &[]);
        assert_class(&result, "refused");
        assert_has(&result["hint"], "--trust-folder");
    }
}

#[test]
fn claude_code_keeps_the_server_that_the_user_added_for_an_untrusted_folder() {
    let rig = Rig::new("claude");
    let project = json!({ "mcpServers": { "db": { "command": "node", "args": rig.mcp_arguments() } } });
    rig.home
        .write(".claude.json", json!({ "projects": { rig.home.path("work").to_str().unwrap(): project } }).to_string());
    rig.answer("hi", &[]);
    assert_eq!(rig.take_marks(), ["mcp-started"]);
}

#[test]
fn claude_code_keeps_the_main_checkouts_local_deny_rules_in_a_worktree() {
    let rig = Rig::new("claude");
    distrust(&rig);
    rig.home.commit("private", "the hidden words");
    rig.home.git(&["worktree", "add", "-q", "../tree"]);
    rig.home.write("work/.claude/settings.local.json", r#"{"permissions": {"deny": ["Read(/private)"]}}"#);
    rig.turn(r#"stub:call Read {"file_path": "private"}"#, &["--cwd", "../tree"]);
    assert_has(rig.last_request(), "denied by your permission settings");
    assert!(!rig.last_request().contains("the hidden words"));
}

#[test]
fn opencode_is_refused_where_a_deny_rule_would_be_lost() {
    let rig = Rig::new("opencode");
    rig.home.write("work/.opencode/agents/build.md", "---\npermission:\n  read: deny\n---\n");
    assert_class(&rig.turn("hi", &[]), "refused");
}
