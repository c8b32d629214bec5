//! The agents' own interfaces, in live sessions.

use serde_json::Value;

use crate::for_vendors;
use crate::rig::Rig;
use crate::support::*;

impl Rig {
    /// How many of the main model's requests ended with this prompt.
    fn times_sent(&self, prompt: &str) -> usize {
        let is_main = |request: &&Value| request["agentic"] == true || self.vendor == "aider";
        self.stub
            .requests()
            .iter()
            .filter(is_main)
            .filter(|request| request["prompt"].as_str().is_some_and(|sent| sent.trim() == prompt))
            .count()
    }

    #[track_caller]
    fn delivered(&self, receipt: Value) -> Value {
        assert_eq!(receipt["prompt_delivered"], true, "{receipt}\n{}", self.home.run(&["read", "t"]).stdout);
        receipt
    }

    #[track_caller]
    fn wait(&self, code: i32) {
        let waited = self.home.run(&["wait", "t", "--timeout", "60s"]);
        assert_eq!(waited.code, Some(code), "{waited:?}\n{}", self.home.run(&["read", "t"]).stdout);
    }

    fn close(&self, receipt: &Value) {
        self.home.with_receipt("close", receipt, &[]).success();
        assert_eq!(self.home.processes(), [""; 0]);
    }
}

for_vendors!(a_session_takes_each_prompt_once_and_never_over_a_draft: claude, codex, gemini, opencode, aider);
fn a_session_takes_each_prompt_once_and_never_over_a_draft(rig: Rig) {
    let home = &rig.home;
    let first =
        (1..9).map(|line| format!("line {line} of the \"first\" prompt, 日本語")).collect::<Vec<_>>().join("\n");
    let receipt = rig.delivered(home.launch(rig.vendor, &first, &[]));
    rig.wait(0);
    assert_eq!(rig.times_sent(&first), 1);

    rig.delivered(home.send("stub:slow", &["--wait"]));
    assert_has(home.run(&["read", "t"]).success(), "word11");

    home.keys(&["half typed"]);
    let stopped = home.send("third\nprompt", &[]);
    assert_stopped(&stopped, "idle", "staged");
    home.keys(&["Backspace"; 10]);
    rig.delivered(home.redeliver(&stopped, "third\nprompt"));
    rig.wait(0);
    assert_eq!(rig.times_sent("third\nprompt"), 1);
    rig.close(&receipt);
}

for_vendors!(a_prompt_stays_text: claude, codex, gemini, opencode, aider);
fn a_prompt_stays_text(rig: Rig) {
    rig.home.write("work/README", "");
    rig.delivered(rig.home.launch(rig.vendor, "hello", &["--permission", "edit"]));
    let wrapping = "a long line that wraps in the box ".repeat(4) + "end";
    for prompt in ["!touch ran", "/help me", "/etc/hosts is a path", "see dir\\", "see @READ", "?", &wrapping] {
        let finished = rig.home.run(&["send", "t", "--prompt", prompt, "--wait"]);
        if finished.code == Some(2) && (prompt == "/help me" || (rig.vendor, prompt) == ("gemini", "see @READ")) {
            continue;
        }
        rig.delivered(finished.receipt());
        assert_eq!(rig.times_sent(prompt), 1, "{prompt}\n{}", rig.home.run(&["read", "t"]).stdout);
    }
    assert!(!rig.home.path("work/ran").exists());
}

for_vendors!(nothing_is_typed_into_an_approval: claude, codex, gemini, opencode);
fn nothing_is_typed_into_an_approval(rig: Rig) {
    let receipt = rig.delivered(rig.home.launch(rig.vendor, "stub:write", &[]));
    rig.wait(5);
    assert_stopped(&rig.home.send("unrelated", &[]), "blocked", "not_found");
    assert_eq!(rig.home.work_files(), [""; 0]);
    rig.close(&receipt);
}

for_vendors!(a_trust_dialog_is_left_to_a_person: claude, codex, gemini);
fn a_trust_dialog_is_left_to_a_person(rig: Rig) {
    rig.home.git(&["init", "-q", "../unknown"]);
    let receipt = rig.home.launch(rig.vendor, "first prompt", &["--cwd", "../unknown"]);
    assert_stopped(&receipt, "blocked", "not_found");
    assert_stopped(&rig.home.redeliver(&receipt, "first prompt"), "blocked", "not_found");
    // Claude Code ignores keys for a moment, and `wait` returns once a key has shown.
    while rig.vendor == "claude" && !rig.home.run(&["read", "t"]).success().contains("❯ Yes") {
        rig.home.keys(&["Down"]);
        rig.wait(5);
    }
    rig.home.keys(&["Enter"]);
    rig.delivered(rig.home.redeliver(&receipt, "first prompt"));
    rig.wait(0);
    assert_eq!(rig.times_sent("first prompt"), 1);
    rig.close(&receipt);
}

#[test]
fn opencodes_variant_is_set_and_read_back() {
    let rig = Rig::new("opencode");
    let receipt =
        rig.delivered(rig.home.launch("opencode", "hello", &["--model", "stub/stub-think", "--effort", "high"]));
    assert_eq!(
        [&receipt["provider"], &receipt["variant"], &receipt["variant_confirmed_from"]],
        ["stub", "high", "session"]
    );
    rig.wait(0);
    assert_has(rig.last_request(), r#""reasoning_effort":"high""#);
}

#[test]
fn claudes_account_is_checked_from_its_records_and_setup_runs_a_command() {
    let rig = Rig::new("claude");
    rig.home.write("second/.claude.json", rig.home.read(".claude.json"));
    let accounts = "[accounts.second]\nenv.CLAUDE_CONFIG_DIR = '~/second'";
    rig.home.config("cli.d/claude.toml", accounts);
    let receipt = rig.delivered(rig.home.launch("claude", "hello", &["--account", "second", "--setup", "/effort low"]));
    assert_eq!(receipt["account_evidence"], "transcript");
    rig.wait(0);
    assert_has(rig.last_request(), r#""effort":"low""#);
    rig.close(&receipt);

    rig.home.agent("claude", "unset CLAUDE_CONFIG_DIR; exec claude \"$@\"", accounts);
    assert_has(
        &rig.home.launch("claude", "hello", &["--account", "second"])["message"],
        "the default login, not second",
    );
}

#[test]
fn the_roster_has_each_agents_version_and_claude_accepts_our_agent_plugin() {
    let rig = Rig::new("claude");
    let roster = rig.home.run(&["roster", "--json"]).json();
    assert!(
        roster
            .as_array()
            .unwrap()
            .iter()
            .all(|entry| entry["version"].is_string() || entry["name"].to_string().contains("acp")),
        "{roster}"
    );
    rig.home
        .program("claude")
        .args(["plugin", "validate"])
        .arg(repository().join("config/agent-plugin"))
        .finish()
        .success();
}
