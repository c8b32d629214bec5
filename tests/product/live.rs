//! A live session's life: launching, joining, listing and closing.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::door::{self, received};
use crate::support::*;

#[test]
fn the_receipt_has_every_key_and_close_ends_the_whole_tree() {
    let home = Home::new();
    home.agent("demo", &format!("(setsid sleep 600 &); exec {LAUNCHER} demo-agent \"$@\""), "");
    let receipt = home.launch("demo", "hello", &["--model", "m", "--permission", "edit"]);
    let expected = json!({
        "unit_name": "t", "agent_name": "t", "vendor": "demo", "kind": "demo", "owned": true, "reused": false,
        "permission": "edit", "permission_resolved": ["--may-write"], "provider": null, "model": "m", "variant": null,
        "account": null, "account_evidence": "none", "variant_confirmed_from": null, "working_directory": home.path("work"),
        "workspace": "default", "readiness": "idle", "verified": true, "prompt_delivered": true, "input_box": "empty",
        "confirmed_against_host": ["kind", "working_directory", "workspace", "readiness"], "requested_only": ["permission", "model"],
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(receipt.get(key), Some(value), "{key}"));
    assert_has(&receipt["pane"], "/dev/pts/");
    assert!(receipt.get("input_box_text_chars").is_none());
    home.run(&["wait", "t"]).success();
    assert_has(home.run(&["read", "t"]).success(), "scripted reply");

    home.with_receipt("close", &receipt, &[]).success();
    assert_eq!((home.processes(), home.sessions()), (vec![], vec![]));
    let later = home.launch("demo", "hello", &[]);
    home.with_receipt("close", &receipt, &[]).success();
    assert_eq!(home.sessions()[0]["tab_id"], later["tab_id"]);
}

#[test]
fn preview_shows_the_command_and_creates_nothing_and_neither_does_a_refusal() {
    let home = Home::new();
    let flags = ["--vendor", "codex", "--task", "t", "--model", "m", "--effort", "xhigh", "--workspace", "w"];
    let preview = home.run(&[&["preview"][..], &flags].concat()).exits(0).json();
    assert_eq!(preview, home.run(&[&["launch", "--dry-run"][..], &flags].concat()).json());
    assert_has(&preview["command"], r#"["codex","--no-daemon","--sandbox","read-only","--model=m""#);
    assert_eq!(
        [&preview["cwd"], &preview["workspace"], &preview["plugins"]["input_box"]],
        [&json!(home.path("work")), &json!("w"), &json!("codex")]
    );
    for (flags, cause) in [
        (&[][..], "prompt"),
        (&["--prompt", "x", "--role", "boss"], "planner"),
        (&["--prompt", "x", "--account", "a"], "[accounts"),
    ] {
        home.run(&[&["launch", "--vendor", "demo", "--task", "t"], flags].concat()).refused(&[cause]);
    }
    assert!(!home.path(".local").exists());
    home.config("cli.d/demo.toml", "command = ['not-installed']");
    home.run(&["launch", "--vendor", "demo", "--task", "t", "--prompt", "x"]).refused(&["spawn not-installed ENOENT"]);
    assert_eq!(home.sessions(), [] as [Value; 0]);
}

#[test]
fn racing_launches_make_one_session_that_only_one_of_them_owns() {
    let home = door::home(&[]);
    let launches = ["a", "b", "c", "d"]
        .map(|prompt| home.command(&["launch", "--vendor", "claude", "--task", "t", "--prompt", prompt]).start());
    let receipts = launches.map(|launch| launch.finish().receipt());
    receipts.iter().for_each(assert_delivered);
    let (owners, joiners): (Vec<_>, Vec<_>) = receipts.iter().partition(|receipt| receipt["owned"] == true);
    assert_eq!((owners.len(), home.sessions().len(), received(&home).len()), (1, 1, 4));
    home.with_receipt("close", joiners[0], &[]).refused(&["does not own"]);
    let other = home.launch("claude", "e", &["--permission", "edit"]);
    assert_has(&other["message"], "live with the permission read-only");
    assert_eq!(received(&home).len(), 4);
}

#[test]
fn a_receipt_that_is_incomplete_or_for_another_session_is_refused() {
    let home = door::launched(&[]);
    home.keys(&["draft"]);
    let receipt = home.send("second", &[]);
    for key in ["unit_name", "pane", "tab_id", "owned", "agent_name"] {
        let mut without = receipt.clone();
        without.as_object_mut().unwrap().remove(key);
        home.with_receipt("redeliver", &without, &["--prompt", "second"]).refused(&[key]);
    }
    for claim in [["--vendor", "codex"], ["--task", "u"], ["--cwd", ".."]] {
        home.with_receipt("redeliver", &receipt, &[&["--prompt", "second"][..], &claim].concat()).exits(2);
    }
    home.with_receipt("close", &json!("text"), &[]).refused(&["cannot read the receipt"]);
}

#[test]
fn any_task_name_and_a_long_state_path_work_and_stay_private() {
    let mut home = Home::new();
    let state = home.path(&"deep/".repeat(40));
    home.set("XDG_STATE_HOME", &state);
    let task = format!("../../{} $(x) é", "long".repeat(200));
    let receipt =
        home.run(&["launch", "--vendor", "demo", "--task", &task, "--prompt", "hi", "--role", "reviewer"]).receipt();
    assert_eq!(receipt["unit_name"], task);
    assert_has(home.run(&["read", &task]).success(), "You are the reviewer");
    let folder = state.join("launcher/sessions");
    for path in std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).chain([folder.clone()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    home.with_receipt("close", &receipt, &[]).success();
}

#[test]
fn a_session_outlives_the_terminal_that_launched_it() {
    let home = Home::new();
    let mut terminal = Terminal::run(home.program("sh").args([
        "-c",
        "\"$0\" launch --vendor demo --task t --prompt hi; sleep 600",
        LAUNCHER,
    ]));
    terminal.expect("\"prompt_delivered\":true");
    drop(terminal);
    assert_delivered(&home.send("again", &["--wait"]));
}

#[test]
fn a_killed_keeper_is_dead_and_cleaned_up_and_harms_no_other_session() {
    let home = Home::new();
    home.run(&["launch", "--vendor", "demo", "--task", "victim", "--prompt", "hi"]).success();
    assert_eq!(home.launch("demo", "hi", &[])["reused"], true);
    let [keeper, agent] = ["keeper_pid", "pid"].map(|key| Watched::new(&home.sessions()[0][key]));
    keeper.kill();
    agent.await_end();
    home.run(&["wait", "victim"]).exits(1);
    assert_eq!(home.sessions()[0]["state"], "dead");
    assert_eq!(home.sessions().len(), 1);
    assert_delivered(&home.send("again", &[]));
}

#[test]
fn a_keeper_of_another_build_is_refused_and_can_still_be_closed() {
    let home = Home::new();
    let receipt = home.launch("demo", "hi", &[]);
    let files =
        std::fs::read_dir(home.path(".local/state/launcher/sessions")).unwrap().map(|entry| entry.unwrap().path());
    let record = files.into_iter().find(|path| path.extension().is_some_and(|extension| extension == "json")).unwrap();
    std::fs::write(&record, std::fs::read_to_string(&record).unwrap().replace(env!("LAUNCHER_BUILD"), "another"))
        .unwrap();
    home.run(&["send", "t", "--prompt", "x"]).refused(&["another build", "launcher close"]);
    home.with_receipt("close", &receipt, &[]).success();
    assert_eq!(home.processes(), [""; 0]);
}

#[test]
fn an_account_is_checked_against_the_status_line_and_a_mismatch_stops_the_launch() {
    for (account, delivered) in [("work", true), ("home", false)] {
        let home = door::home(&["status=signed in as me@work.example"]);
        let accounts =
            "\n[accounts.work]\nlabel = 'me@work.example'\n[accounts.home]\nenv.CLAUDE_CONFIG_DIR = '~/other'";
        home.config("cli.d/claude.toml", &(home.read(".config/launcher/cli.d/claude.toml") + accounts));
        let receipt = home.launch("claude", "first", &["--account", account]);
        assert_eq!(
            (&receipt["prompt_delivered"], &receipt["account_evidence"]),
            (&json!(delivered), &json!("statusline")),
            "{receipt}"
        );
        if !delivered {
            assert_has(&home.redeliver(&receipt, "first")["message"], "shows the account work, not home");
        }
        assert_eq!(received(&home).len(), usize::from(delivered));
    }
}

#[test]
fn an_agent_that_runs_in_another_folder_is_not_written_to() {
    let home = Home::posing_as("demo", &format!("cd /; exec {LAUNCHER} demo-agent \"$@\""));
    assert_has(&home.launch("demo", "hi", &[])["message"], "runs in /,");
}

#[test]
fn roster_says_what_is_installed_and_a_user_can_replace_a_role() {
    let mut home = Home::posing_as("claude", "echo '9.9.9 (fake)'");
    home.set("PATH", "/usr/bin:/bin").config("cli.d/codex.toml", "command = ['not-installed']");
    home.config("cli.d/broken.toml", "command = ");
    let roster = home.run(&["roster", "--json"]).exits(0).json();
    let entry = |name: &str| roster.as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap();
    assert_eq!(
        (&entry("claude")["version"], &entry("claude")["roles"]["input_box"]),
        (&json!("9.9.9 (fake)"), &json!("claude"))
    );
    assert_eq!([&entry("demo")["installed"], &entry("codex")["installed"]], [true, false]);
    assert_has(&entry("broken")["error"], "broken.toml:1");
    home.config("roles/tester.md", "Break things.\n");
    assert_has(&home.turn("demo", "hi", &["--role", "tester"])["text"], "Break things. hi");
}
