//! A project's hooks, its guards, and trust.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::plugin_sandbox::ROGUE;
use crate::support::*;

const SCRIPT: &str = "scripts/after.sh";

pub fn configure(home: &Home, block: Value) {
    home.executable(&format!("work/{SCRIPT}"), "#!/bin/sh\necho ran; touch ran");
    home.write("work/harness.config.json", format!("{:#}", json!({ "other": { "tool": 1 }, "launcher": block })));
}

fn trusted(block: Value) -> Home {
    let home = Home::new();
    configure(&home, block);
    home.run(&["trust", "--yes"]).success();
    home
}

fn call(home: &Home, event: &str, more: Value) -> Finished {
    let mut payload = json!({ "session_id": "s1", "cwd": home.path("work"), "hook_event_name": event });
    payload.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    home.command(&["hook", "--log", "../work/log"]).feed(&payload.to_string()).exits(0)
}

/// The reason, if the command is denied.
fn denial(home: &Home, command: &str, more: Value) -> Option<String> {
    let mut payload = json!({ "tool_name": "Bash", "tool_input": { "command": command } });
    payload.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let finished = call(home, "PreToolUse", payload);
    (!finished.stdout.is_empty()).then(|| {
        let output = &finished.json()["hookSpecificOutput"];
        assert_eq!([&output["hookEventName"], &output["permissionDecision"]], ["PreToolUse", "deny"]);
        output["permissionDecisionReason"].to_string()
    })
}

#[track_caller]
fn assert_guard(home: &Home, allowed: &[&str], denied: &[&str]) {
    let verdicts = allowed.iter().chain(denied).map(|command| (command, denial(home, command, json!({}))));
    let wrong: Vec<_> = verdicts.filter(|(command, denial)| denial.is_some() != denied.contains(command)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_redirect_guard_parses_the_command() {
    let home = trusted(json!({ "logsDir": "logs" }));
    home.write("work/logs/old.log", "");
    symlink("..", home.path("work/logs/up")).unwrap();
    symlink("../new", home.path("work/logs/dangling")).unwrap();
    let allowed = [
        r#"echo "a > b" 'c > d' e\>f"#,
        "make 2>&1 >&2 2>&- | tee x",
        "[[ a > b ]] && (( 2 > 1 )); echo $((1 > 0)) # > c",
        "sort < in",
        "cat <<'END'\na > b $(c > d)\nEND",
        "git commit -m \"$(cat <<'END'\nit's a -> b\nEND\n)\"",
        "x > /dev/null 2>>logs/a.log",
        "x &> './logs/new/b c'",
        "cd logs && x > a",
        "(cd /tmp); x > logs/a",
        "diff <(a) <(b) > >(cat)",
        "bash -c 'x > logs/a'",
        "awk '$1 > 2'",
        "python3 -c 'print(1 > 0)'",
    ];
    let denied = [
        "x > a",
        "x>>a",
        "x &> a",
        "x &>> a",
        "x >| a",
        "x 2> a",
        "x >& a",
        "x <> a",
        "> a",
        "{ x; } > a",
        "while x; do y; done > a",
        "echo $(x > a)",
        "echo \"`x > a`\"",
        "echo ${v:-$(x > a)}",
        "v=$(x > a)",
        "cat <<END\n$(x > a)\nEND",
        "cat <<END > a\nx\nEND",
        "bash -lc 'x > a'",
        r#"sudo -u me env A=1 sh -c "x > a""#,
        "eval 'x > a'",
        "bash <<'END'\nx > a\nEND",
        "find . -exec sh -c 'x > a' \\;",
        "f() { x > a; }",
        "if x; then y > a; fi",
        "case x in y) z > a ;; esac",
        "x > logs/../a",
        "x > logs/up/a",
        "x > logs/dangling",
        "x > logs-not/a",
        "x > $LOG",
        "x > logs/$name",
        "x > logs/*",
        "x > ~/a",
        "cd /tmp && x > logs/a",
        "cd $D; x > logs/a",
        "cd logs/missing; x > a",
        "x > 'logs/a",
    ];
    assert_guard(&home, &allowed, &denied);
    assert_has(denial(&home, "x > a", json!({})).unwrap(), "use your file-editing tool");
    assert_eq!(denial(&home, "a > b", json!({ "tool_name": "apply_patch" })), None);
    assert_guard(&trusted(json!({ "redirectGuard": true })), &["x > /dev/null"], &["x > logs/a"]);
}

#[test]
fn only_the_merger_may_run_the_script() {
    let mut home = trusted(json!({ "postCheckoutScript": SCRIPT }));
    let allowed = [
        "cat scripts/after.sh",
        "git add scripts/after.sh",
        "echo launcher hook post-checkout",
        "bash -n scripts/after.sh",
        "other/after.sh",
    ];
    let denied = [
        "scripts/after.sh",
        "./scripts/../scripts/after.sh x",
        "cd scripts && ./after.sh",
        "bash -e scripts/after.sh",
        ". scripts/after.sh",
        "A=1 timeout 5 sh -c 'scripts/after.sh'",
        "sh < scripts/after.sh",
        "cat scripts/after.sh | bash",
        "$PWD/scripts/after.sh",
        "git merge x && /usr/bin/launcher hook post-checkout",
    ];
    assert_guard(&home, &allowed, &denied);
    assert_eq!(denial(&home, SCRIPT, json!({ "agent_type": "merger" })), None);
    assert_eq!(home.run(&["hook", "post-checkout"]).success(), "ran\n");
    home.set("LAUNCHER_ROLE", "tester");
    assert!(denial(&home, SCRIPT, json!({ "agent_type": "merger" })).is_some());
}

#[test]
fn an_unset_key_loads_nothing_and_writes_nothing() {
    let keys = [
        ("sessionDirEnv", "DIR", "session-dir"),
        ("turnSentinelDir", "done", "turn-sentinel"),
        ("postCheckoutScript", SCRIPT, "post-checkout"),
        ("logsDir", "logs", "redirect-guard"),
    ];
    for set in keys.iter().map(Some).chain([None]) {
        let home = trusted(set.map_or(json!({}), |(key, value, _)| json!({ *key: value })));
        call(&home, "SessionStart", json!({}));
        denial(&home, "x > a", json!({}));
        call(&home, "Stop", json!({}));
        home.run(&["hook", "post-checkout", "--log", "log"]).success();
        let mut loaded: Vec<_> = home.events("plugin_load").iter().map(|event| event["name"].clone()).collect();
        loaded.dedup();
        assert_eq!(loaded, set.iter().map(|key| key.2).collect::<Vec<_>>());
        let written =
            ["tmp/work/s1", "work/done/pty-turn-done-s1", "work/ran", "work/logs"].map(|path| home.path(path).exists());
        assert_eq!(written, keys.map(|key| set == Some(&key) && key.0 != "logsDir"));
    }
}

#[test]
fn our_own_turns_get_the_folder_and_leave_a_sentinel_also_in_failure() {
    let home = trusted(json!({ "sessionDirEnv": "DIR", "turnSentinelDir": "done" }));
    home.agent("fake", "test -d \"$DIR\" && echo $DIR", "adapter = 'text'");
    assert_has(&home.turn("fake", "hi", &[])["text"], "/tmp/work/");
    let id = home.turn("demo", "demo:500", &[])["conversation_id"].as_str().unwrap().to_owned();
    assert!(home.path(&format!("work/done/pty-turn-done-{id}")).exists());
    let receipt = home.launch("demo", "hi", &[]);
    home.run(&["wait", "t"]).success();
    assert!(home.path(&format!("work/done/pty-turn-done-{}", receipt["tab_id"].as_str().unwrap())).exists());
}

#[test]
fn a_session_id_never_escapes_its_folder_and_the_agent_is_told_of_the_folder() {
    let mut home = trusted(json!({ "sessionDirEnv": "DIR", "turnSentinelDir": "done" }));
    for event in ["SessionStart", "StopFailure"] {
        call(&home, event, json!({ "session_id": "../../x" }));
    }
    for folder in ["tmp/work", "work/done"] {
        assert_eq!(std::fs::read_dir(home.path(folder)).unwrap().count(), 1);
    }
    home.set("CHAT_SESSION_DIR", home.path("chat"));
    assert_has(&call(&home, "SessionStart", json!({})).json()["hookSpecificOutput"]["additionalContext"], "/chat");
    assert!(home.path("chat").is_dir());
}

#[test]
fn a_guard_that_a_vendor_cannot_enforce_refuses_the_start_and_one_that_it_skipped_ends_the_turn() {
    let home = trusted(json!({ "logsDir": "logs" }));
    home.cli("demo", "hi", &[]).finish().refused(&["cannot enforce", "--no-guards"]);
    home.run(&["launch", "--vendor", "demo", "--task", "t", "--prompt", "hi"]).refused(&["cannot enforce"]);
    assert_class(&home.turn("demo", "hi", &["--no-guards"]), "ok");
    home.agent(
        "claude",
        r#"echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Bash"}]}}'; sleep 600"#,
        "",
    );
    assert_has(&home.turn("claude", "hi", &[])["message"], "guards are not in force");
}

#[test]
fn an_untrusted_project_runs_nothing() {
    let home = Home::new();
    configure(&home, json!({ "postCheckoutScript": SCRIPT, "logsDir": "logs", "turnSentinelDir": "done" }));
    for finished in
        [home.cli("demo", "hi", &[]).finish(), home.run(&["hook", "post-checkout"]), call(&home, "Stop", json!({}))]
    {
        assert!(finished.stderr.lines().count() == 1 && finished.stderr.contains("launcher trust"), "{finished:?}");
    }
    assert_has(home.run(&["trust"]).exits(2).stdout, "RUN scripts/after.sh");
    assert!(
        denial(&home, "x > a", json!({})).is_none()
            && !home.path("work/ran").exists()
            && !home.path("work/done").exists()
    );
    assert_eq!(Terminal::run(&home.command(&["trust"])).expect("Trust them?").press("y\r").finish(), 0);
    assert_has(home.run(&["hook", "list"]).success(), "redirect-guard");
    home.run(&["trust", "--revoke"]).success();
    assert_eq!(denial(&home, "x > a", json!({})), None);
}

#[test]
fn editing_deleting_or_shadowing_the_file_switches_no_guard_off() {
    let home = trusted(json!({ "logsDir": "logs", "postCheckoutScript": SCRIPT }));
    home.write("work/inner/harness.config.json", r#"{"launcher":{}}"#);
    assert!(denial(&home, "x > a", json!({ "cwd": home.path("work/inner") })).is_some());
    for content in [r#"{"launcher":{}}"#, "{ broken"] {
        home.write("work/harness.config.json", content);
        assert!(denial(&home, "x > a", json!({})).is_some());
    }
    std::fs::remove_file(home.path("work/harness.config.json")).unwrap();
    assert!(denial(&home, "x > a", json!({})).is_some());
    assert_has(home.command(&["hook"]).feed("not json").success(), "deny");

    home.executable(&format!("work/{SCRIPT}"), "#!/bin/sh\ntouch changed");
    assert_has(home.run(&["hook", "post-checkout"]).exits(1).stderr, "has changed");
    assert!(!home.path("work/changed").exists());
}

#[test]
fn a_further_hook_is_held_to_its_key_and_denies_when_it_faults_or_has_changed() {
    for (act, verdict) in [("allow", None), ("trap", Some("panicked")), ("marker", Some("its key does not name"))] {
        let home = Home::new();
        let plugin = home.write("work/own.wasm", std::fs::read(&*ROGUE).unwrap());
        configure(&home, json!({ "hooks": { "own.wasm": { "act": act } } }));
        home.run(&["trust", "--yes"]).success();
        assert_eq!(
            denial(&home, "ls", json!({})).map(|reason| reason.contains(verdict.unwrap())),
            verdict.map(|_| true)
        );
        std::fs::write(&plugin, [std::fs::read(&plugin).unwrap(), vec![0, 2, 1, b'x']].concat()).unwrap();
        assert_has(denial(&home, "ls", json!({})).unwrap(), "has changed");
    }
}

#[test]
fn a_worktree_of_a_trusted_project_is_trusted_and_a_folder_that_claims_to_be_one_is_not() {
    let home = trusted(json!({ "logsDir": "logs" }));
    for arguments in
        [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "first"], &["worktree", "add", "-q", "../tree"]]
    {
        home.git(arguments);
    }
    home.write("forged/.git", home.read("tree/.git"));
    assert!(denial(&home, "x > a", json!({ "cwd": home.path("tree/scripts") })).is_some());
    assert_eq!(denial(&home, "x > logs/a", json!({ "cwd": home.path("tree") })), None);
    assert_eq!(denial(&home, "x > a", json!({ "cwd": home.path("forged") })), None);
}

#[test]
fn a_file_saved_on_windows_reads_the_same_and_a_bad_one_names_line_and_cause() {
    let home = Home::new();
    home.write("work/harness.config.json", "\u{feff}{\r\n\"launcher\": {\r\n\"logsDir\": \"logs\"}}\r\n");
    assert_has(home.run(&["trust", "--yes"]).success(), "logsDir");
    for (content, parts) in [
        ("{\n\"launcher\": {\n\"logDir\": \"x\"}}", [":3: unknown key `logDir`", "did you mean `logsDir`"]),
        ("{\n\"a\": 1,\n}", [":3:", "trailing comma"]),
    ] {
        home.write("work/harness.config.json", content);
        home.run(&["trust", "--yes"]).refused(&parts);
    }
}

#[test]
fn install_keeps_every_other_setting_and_can_be_repeated_and_undone() {
    let home = Home::new();
    let own =
        json!({ "z": 1, "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": "say done" }] }] }, "a": [2] });
    std::fs::create_dir(home.path(".claude")).unwrap();
    symlink(home.write("dotfiles/settings.json", own.to_string()), home.path(".claude/settings.json")).unwrap();
    home.run(&["hook", "install"]).success();
    let once = home.read("dotfiles/settings.json");
    assert_has(home.run(&["hook", "install", "--vendor", "claude"]).success(), "already");
    assert_eq!((once.matches("launcher hook").count(), &once), (4, &home.read(".claude/settings.json")));
    assert_has(home.read(".codex/hooks.json"), "PreToolUse");
    home.run(&["hook", "uninstall"]).success();
    assert_eq!(home.read("dotfiles/settings.json"), format!("{own:#}\n"));
    home.write(".codex/hooks.json", "{ broken");
    home.run(&["hook", "install", "--vendor", "codex"]).refused(&["hooks.json"]);
    assert_eq!(home.read(".codex/hooks.json"), "{ broken");
}
