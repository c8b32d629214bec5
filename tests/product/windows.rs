//! What is particular to Windows: jobs, `.exe` files, npm's shims and the pseudo-console.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

const AWKWARD: [&str; 8] = ["two words", "\"quoted\"", "a&echo b", "%PATH%", "^caret", "ends\\", "two\nlines", "日本"];
const SHIM_HEAD: &str = "@ECHO off\nGOTO start\n:find_dp0\nSET dp0=%~dp0\nEXIT /b\n:start\nSETLOCAL\nCALL :find_dp0\n";
const NODE_SHIM: &str = r#"
IF EXIST "%dp0%\node.exe" (
  SET "_prog=%dp0%\node.exe"
) ELSE (
  SET "_prog=node"
  SET PATHEXT=%PATHEXT:;.JS;=;%
)

endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%" --no-warnings "%dp0%\node_modules\agent\cli.js" %*
"#;

fn fake_program() -> PathBuf {
    launcher().with_file_name("examples").join("fake-program.exe")
}

fn playing(role: &str) -> Home {
    let home = Home::new();
    home.config("cli.d/fake.toml", &format!("command = [{:?}, '{role}']\nadapter = 'text'", fake_program()));
    home
}

/// A home whose profile `fake` names the program `agent`, with a folder that has a space on its PATH.
fn searching() -> Home {
    let mut home = Home::new();
    home.config("cli.d/fake.toml", "command = ['agent']\nadapter = 'text'");
    home.set("PATH", home.path("my tools"));
    home
}

fn install(home: &Home, relative: &str) {
    home.write(&format!("my tools/{relative}"), fs::read(fake_program()).unwrap());
}

fn arguments_seen(home: &Home) -> Vec<String> {
    serde_json::from_str(&home.cli("fake", "hi", &[&["--"][..], &AWKWARD].concat()).finish().success()).unwrap()
}

#[test]
fn a_long_prompt_and_its_answer_pass_unchanged() {
    let (home, prompt) = (playing("cat"), "é\r\n\x1a日本\n".repeat(200_000));
    assert!(home.command(&["cli", "--cli", "fake", "--prompt-file", "-"]).feed(&prompt).success() == prompt);
}

#[test]
fn each_vendors_recorded_turns_get_their_class() {
    for (vendor, case) in
        [("claude", "http-401"), ("codex", "http-401"), ("gemini", "bad-key-400"), ("opencode", "bad-key-401")]
            .into_iter()
            .flat_map(|it| [(it.0, "ok"), it])
    {
        let (home, case) = (Home::new(), repository().join(format!("plugins/{vendor}/cases/turns/{case}")));
        home.config(&format!("cli.d/{vendor}.toml"), &format!("command = [{:?}, 'play', {case:?}]", fake_program()));
        let result = home.turn(vendor, "hi", &["--log", "log", "--permission", "full"]);
        assert_class(&result, fs::read_to_string(case.join("class")).unwrap().lines().next().unwrap());
        assert_eq!(home.events("classify")[0]["class"], result["class"]);
    }
}

#[test]
fn the_tree_ends_at_a_timeout_and_when_we_are_killed_outright() {
    for killed in [false, true] {
        let home = playing("family");
        let mut running = home.cli("fake", "hi", &["--idle-timeout", if killed { "1h" } else { "5s" }]).start();
        let family = [(); 2].map(|()| Watched::new(running.line()));
        if killed {
            running.child.kill().unwrap();
            family.iter().for_each(Watched::await_end);
        } else {
            running.finish().exits(124);
            assert!(family.iter().all(Watched::has_ended));
        }
    }
}

#[test]
fn leftovers_are_ended_and_reported_unless_they_are_to_be_kept() {
    let home = playing("leave");
    let result = home.turn("fake", "hi", &[]);
    let pid: Value = serde_json::from_str(result["text"].as_str().unwrap()).unwrap();
    assert_eq!(result["ended_processes"], json!([{ "pid": pid, "name": "fake-program.exe", "survived": false }]));
    let spared = Watched::new(home.cli("fake", "hi", &["--keep-children"]).finish().success());
    assert!(!spared.has_ended());
    spared.kill();
}

#[test]
fn an_exe_is_found_on_the_path_and_never_in_the_current_folder() {
    let home = searching();
    home.write("work/agent.exe", fs::read(fake_program()).unwrap());
    assert_has(&home.turn("fake", "hi", &[])["message"], "spawn agent ENOENT");
    install(&home, "agent.exe");
    assert_eq!(arguments_seen(&home), AWKWARD);
    assert_has(&home.turn("fake", "hi", &["--cwd", "missing"])["message"], "missing ENOENT");
}

#[test]
fn an_npm_shim_is_gone_round_so_that_no_shell_reads_the_arguments() {
    let home = searching();
    let shim = |rest: &str| home.write("my tools/agent.cmd", format!("{SHIM_HEAD}{rest}").replace('\n', "\r\n"));
    home.write("my tools/agent", "#!/bin/sh");
    install(&home, "node.exe");
    shim(NODE_SHIM);
    let seen = arguments_seen(&home);
    assert_eq!((&*seen[0], Path::new(&seen[1])), ("--no-warnings", &*home.path("my tools/node_modules/agent/cli.js")));
    assert_eq!(seen[2..], AWKWARD);

    install(&home, "node_modules/agent/agent.exe");
    shim("\"%dp0%\\node_modules\\agent\\agent.exe\"   %*\n");
    assert_eq!(arguments_seen(&home), AWKWARD);
}

#[test]
fn another_batch_file_runs_unless_an_argument_cannot_be_quoted_for_it() {
    let home = searching();
    home.write("my tools/agent.bat", "@echo from the batch file\r\n");
    assert_has(home.cli("fake", "hi", &[]).finish().success(), "from the batch file");
    assert_class(&home.turn("fake", "hi", &["--", "two\nlines"]), "launch_failed");
}

#[test]
fn a_plugin_is_compiled_once() {
    let home = Home::new();
    home.cli("demo", "hi", &[]).finish().success();
    assert_eq!(home.cli("demo", "hi", &["--log", "log"]).finish().exits(0).stderr, "");
    assert_eq!(home.events("plugin_load")[0]["cached"], true);
}

#[test]
fn a_session_is_read_and_written_through_a_pseudo_console() {
    let home = Home::new();
    assert_delivered(&home.launch("demo", "first", &[]));
    assert_delivered(&home.send("second", &["--wait"]));
    assert_has(home.run(&["read", "t"]).success(), "You said: \"second\"");
}

#[test]
fn validate_passes_its_own_scenarios() {
    assert_has(Home::new().run(&["validate", "--offline", "--cli-scope", ""]).success(), "PASS    TUI session");
}

#[test]
fn a_plugin_that_never_returns_is_stopped() {
    let home = Home::new();
    home.write("work/stderr", "a".repeat(30_000) + "\n");
    home.write("work/exit", "1");
    // On so long a line, this pattern takes billions of steps.
    let rules = "settings.rules = [{ stderr = '(?:(?:a?){250}){250}b', class = 'auth' }]";
    let program = format!("command = [{:?}, 'play', '.']", fake_program());
    home.config("cli.d/fake.toml", &format!("{program}\nadapter = 'text'\nclassifier = 'patterns'\n{rules}"));
    assert_has(&home.turn("fake", "hi", &[])["message"], "did not return within 2s");
}

#[test]
fn a_turn_takes_no_pseudo_console() {
    let home = Home::new();
    home.cli("demo", "hi", &["--executor", "pty"]).finish().refused(&["no pty"]);
    assert_has(&home.turn("demo", "hi", &["--executor", "conpty"])["message"], "--executor pipe");
}

#[test]
fn a_sessions_tree_ends_with_it() {
    let home = Home::new();
    home.config("cli.d/demo.toml", &format!("command = [{:?}, 'family']\ninput_box = false", fake_program()));
    let receipt = home.launch("demo", "hi", &["--unchecked"]);
    assert_delivered(&receipt);
    let pids = |screen: String| screen.split_whitespace().filter_map(|word| word.parse().ok()).collect::<Vec<u32>>();
    let family = std::iter::repeat_with(|| pids(home.run(&["read", "t"]).success())).take(500).find(|it| it.len() == 2);
    let family: Vec<_> = family.expect("the screen shows two ids").into_iter().map(Watched::new).collect();
    home.with_receipt("close", &receipt, &[]).success();
    assert!(family.iter().all(Watched::has_ended) && home.sessions().is_empty());
}

#[test]
fn a_conversation_a_guard_and_a_flow_work() {
    let home = Home::new();
    assert_has(home.command(&["session", "--cli", "demo"]).feed("one\r\n/dump\r\n").success(), "classify: ok");

    home.flow("new", &["--recipe", "implementation", "--execution", "synthetic"]).success();
    let last = std::iter::repeat_with(|| home.approve_and_run()).find(|status| status["state"] != "awaiting_decision");
    assert_eq!(last.unwrap()["state"], "accepted");

    home.write("work/harness.config.json", r#"{"launcher":{"logsDir":"logs"}}"#);
    home.run(&["trust", "--yes"]).success();
    for (command, denied) in [("make > out.txt", true), ("make > logs/out.txt 2>/dev/null", false)] {
        let call =
            json!({ "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": { "command": command } });
        let reply = home.command(&["hook"]).feed(&call.to_string()).success();
        assert_eq!(reply.contains("deny"), denied, "{command}: {reply}");
    }
}
