//! The one door: never over a person, never into a dialog, never twice.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::*;

static FAKE_TUI: LazyLock<PathBuf> = LazyLock::new(|| {
    let profile = Path::new(LAUNCHER).parent().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "-q", "--locked", "--example", "fake-tui", "--target-dir"]).arg(profile.parent().unwrap());
    // `cargo test` builds it, unless one test target is named.
    let built = profile.join("examples/fake-tui");
    assert!(built.exists() || cargo.current_dir(repository()).status().unwrap().success());
    built
});

/// A home whose `claude` is the fake interface.
pub fn home(quirks: &[&str]) -> Home {
    let home = Home::new();
    home.config("cli.d/claude.toml", &format!("command = {:?}", [&[FAKE_TUI.to_str().unwrap()], quirks].concat()));
    home.write("work/received", "");
    home
}

pub fn launched(quirks: &[&str]) -> Home {
    let home = home(quirks);
    assert_delivered(&home.launch("claude", "first", &[]));
    home.write("work/received", "");
    home
}

pub fn received(home: &Home) -> Vec<String> {
    home.read("work/received").lines().map(String::from).collect()
}

#[test]
fn a_prompt_is_submitted_exactly_once_whatever_the_interface_does_with_it() {
    for quirk in ["has-a-dim-suggestion", "drops-enter", "freezes"] {
        let home = home(&[quirk]);
        let receipt = home.launch("claude", "one\r\ntwo\n", &[]);
        assert_delivered(&receipt);
        assert_eq!(receipt["input_box"], "empty");
        home.run(&["wait", "t"]).success();
        assert_eq!(received(&home), [r#"submit "one\ntwo""#], "{quirk}");
    }
}

#[test]
fn a_draft_stops_the_write_and_is_intact_and_unquoted() {
    let home = launched(&[]);
    home.keys(&["half typed"]);
    let finished = home.run(&["send", "t", "--prompt", "second"]);
    assert!(!format!("{finished:?}{:?}", home.run(&["explain", "t"])).contains("half"));
    let receipt = finished.receipt();
    assert_stopped(&receipt, "idle", "staged");
    assert_eq!(receipt["input_box_text_chars"], 10);
    assert_has(home.run(&["read", "t"]).success(), "❯\u{a0}half typed\n");

    assert_stopped(&home.redeliver(&receipt, "second"), "idle", "staged");
    home.keys(&["C-u"]);
    let delivered = home.redeliver(&receipt, "second");
    assert_delivered(&delivered);
    assert_delivered(&home.redeliver(&receipt, "second"));
    home.with_receipt("redeliver", &delivered, &["--prompt", "second"]).refused(&["left undelivered"]);
    assert_eq!(received(&home), [r#"submit "second""#]);
}

#[test]
fn nothing_reaches_an_open_dialog() {
    let home = launched(&[]);
    home.run(&["send", "t", "--prompt", "ask", "--wait"]).exits(5);
    assert_stopped(&home.send("second", &[]), "blocked", "not_found");
    assert_eq!(received(&home), [r#"submit "ask""#]);
}

#[test]
fn no_enter_reaches_a_dialog_that_opens_after_the_paste() {
    let home = home(&["asks-on-paste"]);
    let receipt = home.launch("claude", "first", &[]);
    assert_stopped(&receipt, "blocked", "not_found");
    assert_eq!(received(&home), [""; 0]);
    // A person has typed since, so the paste is no longer ours to submit.
    home.keys(&["Enter"]);
    assert_stopped(&home.redeliver(&receipt, "first"), "idle", "staged");
}

#[test]
fn our_own_stranded_paste_is_submitted_and_not_pasted_again() {
    let home = home(&["ignores-three-enters"]);
    let receipt = home.launch("claude", "first", &[]);
    assert_stopped(&receipt, "idle", "staged");
    assert_stopped(&home.send("other", &[]), "idle", "staged");
    assert_delivered(&home.redeliver(&receipt, "first"));
    assert_eq!(received(&home), [r#"submit "first""#]);
}

#[test]
fn a_late_trust_dialog_is_left_to_a_person_and_setup_still_comes_first() {
    let home = home(&["asks-for-trust"]);
    let receipt = home.launch("claude", "first", &["--setup", "/model x"]);
    assert_stopped(&receipt, "blocked", "not_found");
    assert_eq!(received(&home), [""; 0]);
    home.keys(&["Enter"]);
    assert_delivered(&home.redeliver(&receipt, "first"));
    assert_eq!(received(&home), [r#"dialog "\r""#, r#"submit "/model x""#, r#"submit "first""#]);
}

#[test]
fn a_long_prompt_reaches_a_slow_reader_whole() {
    let (home, prompt) = (home(&["reads-slowly"]), "0123456 ".repeat(8 << 10));
    assert_delivered(&home.launch("claude", &prompt, &[]));
    assert_eq!(received(&home), [format!("submit {prompt:?}")]);
}

#[test]
fn a_prompt_stays_text_or_is_refused() {
    let home = launched(&[]);
    assert_delivered(&home.send("!rm x", &[]));
    assert_delivered(&home.send("see dir\\", &[]));
    assert_eq!(received(&home), [r#"submit " !rm x""#, r#"submit "see dir\\ ""#]);
    for (prompt, cause) in
        [(" /model x", "--setup"), ("a\x1b[201~\rb", "control character"), ("a\u{9b}b", "control character")]
    {
        home.run(&["launch", "--vendor", "claude", "--task", "other", "--prompt", prompt]).refused(&[cause]);
        home.run(&["send", "t", "--prompt", prompt]).refused(&[cause]);
    }
    assert_eq!(home.sessions().len(), 1);
}

#[test]
fn a_persons_keys_wait_while_a_prompt_goes_in_and_are_handed_on() {
    let home = home(&["tells-of-paste"]);
    home.program("mkfifo").args(["pasted", "go"]).finish().success();
    let launching = home.command(&["launch", "--vendor", "claude", "--task", "t", "--prompt", "first"]).start();
    home.read("work/pasted");
    home.keys(&["mine"]);
    home.write("work/go", "");
    assert_delivered(&launching.finish().receipt());
    assert_eq!(home.send("second", &[])["input_box_text_chars"], 4);
    assert_eq!(received(&home), [r#"submit "first""#]);
}

#[test]
fn send_waits_its_turn_and_a_frozen_busy_screen_stays_working() {
    let home = launched(&[]);
    assert_delivered(&home.send("work", &[]));
    let sending = home.command(&["send", "t", "--prompt", "next"]).start();
    home.run(&["wait", "t", "--timeout", "10s"]).exits(124);
    assert_stopped(&home.send("impatient", &["--timeout", "100ms"]), "working", "empty");
    assert_eq!(received(&home).len(), 1);
    home.keys(&["Escape"]);
    assert_delivered(&sending.finish().receipt());
    assert_eq!(received(&home), [r#"submit "work""#, r#"submit "next""#]);
}

#[test]
fn send_wait_returns_for_its_own_turn_although_that_starts_late() {
    let home = launched(&["starts-late"]);
    assert_delivered(&home.send("second", &["--wait"]));
    assert_has(home.run(&["read", "t"]).success(), "turns 2");
}

#[test]
fn wait_returns_whenever_it_begins_and_death_has_its_own_result() {
    let home = launched(&[]);
    home.run(&["wait", "t"]).success();
    assert_delivered(&home.send("work", &[]));
    let waiting = home.command(&["wait", "t"]).start();
    home.keys(&["Escape"]);
    waiting.finish().success();

    assert_delivered(&home.send("work", &[]));
    let waiting = home.command(&["wait", "t"]).start();
    home.keys(&["die", "Enter"]);
    for finished in [waiting.finish(), home.run(&["wait", "t"])] {
        assert_has(finished.exits(1).stderr, "exited with code 3");
    }
    assert_has(home.run(&["read", "t"]).success(), "turns 3");
    assert_stopped(&home.send("late", &[]), "dead", "read_failed");
}

#[test]
fn a_screen_that_no_parser_knows_is_unknown_and_the_wait_is_bounded() {
    let home = Home::posing_as("claude", "echo something else entirely; cat > received");
    let receipt = home.launch("claude", "first", &[]);
    assert_stopped(&receipt, "unknown", "not_found");
    assert!(receipt["kind"].is_null());
    for said in [receipt["hint"].to_string(), home.run(&["wait", "t"]).exits(124).stderr] {
        assert!(said.contains("launcher read") && said.contains("launcher explain"), "{said}");
    }
    assert_eq!(received(&home), [""; 0]);
}

#[test]
fn without_an_input_box_only_unchecked_writes() {
    let home = Home::with_script("echo ready; read line; echo \"$line\" > received; sleep 600");
    home.program("mkfifo").arg("received").finish().success();
    let receipt = home.launch("fake", "first", &[]);
    assert_stopped(&receipt, "unknown", "unsupported_vendor");
    for prompt in ["two\nlines", &"x".repeat(5000)] {
        assert_stopped(&home.send(prompt, &["--unchecked"]), "unknown", "unsupported_vendor");
    }
    assert_delivered(&home.with_receipt("redeliver", &receipt, &["--prompt", "first", "--unchecked"]).receipt());
    assert_eq!(received(&home), ["first"]);
}

#[test]
fn a_reader_that_faults_or_a_frame_that_never_ends_shuts_the_door() {
    let home = Home::new();
    home.agent(
        "faulty",
        "echo ready; sleep 600",
        &format!("adapter = 'text'\ninput_box = {:?}", *crate::plugin_sandbox::ROGUE),
    );
    assert_stopped(&home.launch("faulty", "first", &[]), "unknown", "read_failed");
    let home = Home::posing_as("claude", r"printf '\033[?2026h'; sleep 600");
    assert_stopped(&home.launch("claude", "first", &["--timeout", "3s"]), "unknown", "read_timeout");
}
