//! Many turns at once on one state folder and one log, while some are killed or cancelled.

#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::support::*;

const TURNS: u64 = 2000;
const AT_ONCE: u64 = 32;
const SECRET: &str = "planted-value-of-no-known-shape";
const KEY: &str = "sk-planted0123456789abcdef";

/// It says its prompt and its variable everywhere, and notes its descriptors.
const AGENT: &str = r#"prompt=$(cat | grep -o 'cue:[^"]*'); said="$prompt $MY_TOKEN"
(cd /proc/$$/fd && echo * >> ~/descriptors)
echo "$said" >&2
result() { echo '{"type":"result","is_error":'$1',"api_error_status":'$2',"result":"'"$said"'"}'; }
case $prompt in
    cue:ok*) result false null ;;
    cue:leftover*) (setsid sleep 600 &); result false null ;;
    cue:rate_limit*) result true 429 ;;
    cue:auth*) result true 401; exit 1 ;;
    cue:unknown*) exit 3 ;;
    cue:endless*) (setsid sleep 600 &); exec sleep 600 ;;
esac"#;

/// Returns the class, unless the turn was killed before it told one.
fn one_turn(home: &Home, random: &mut fastrand::Rng) -> Option<String> {
    let (cue, class) = *random
        .choice(&[
            ("ok", "ok"),
            ("leftover", "ok"),
            ("rate_limit", "rate_limit"),
            ("auth", "auth"),
            ("unknown", "unknown"),
            ("endless", "cancelled"),
        ])
        .unwrap();
    let flags = ["--json", "--diag", "--log", "log", "--append-system-prompt", SECRET];
    let running = home.cli("claude", &format!("cue:{cue} {SECRET} {KEY}"), &flags).start();
    let disturbed = cue == "endless" || random.u8(..4) == 0;
    if disturbed {
        // Spread from before its first instruction to after its last.
        std::thread::sleep(Duration::from_micros(2f64.powf(random.f64() * 20.0) as u64));
        // A test that runs in the background hands on SIGINT ignored, so an early one would not end an endless turn.
        let signals = [Signal::KILL, Signal::TERM, Signal::INT];
        running.signal(signals[random.usize(..if cue == "endless" { 2 } else { 3 })]);
    }
    let finished = running.finish();
    assert_no_secret("stderr", &finished.stderr);
    assert!(disturbed || finished.code.is_some(), "{finished:?}");
    finished.code?;
    let mut result = finished.result();
    assert!(result["class"] == class || disturbed && result["class"] == "cancelled", "{cue}: {result}");
    result["text"].take();
    assert_no_secret("a result", &result.to_string());
    result["class"].as_str().map(Into::into)
}

#[track_caller]
fn assert_no_secret(place: &str, text: &str) {
    let line = text.lines().find(|line| line.contains(SECRET) || line.contains(KEY));
    assert_eq!(line, None, "in {place}");
}

fn assert_no_secret_under(path: &Path) {
    match fs::read_dir(path) {
        Ok(entries) => entries.for_each(|entry| assert_no_secret_under(&entry.unwrap().path())),
        Err(_) => assert_no_secret(path.to_str().unwrap(), &fs::read_to_string(path).unwrap_or_default()),
    }
}

#[test]
fn two_thousand_turns_leave_no_orphan_no_damage_no_wrong_class_and_no_secret() {
    let mut home = Home::posing_as("claude", AGENT);
    let home = &*home.set("MY_TOKEN", SECRET);
    let lane = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        (seed..TURNS).step_by(AT_ONCE as usize).map(|_| one_turn(home, &mut random)).collect::<Vec<_>>()
    };
    let classes: Vec<_> = std::thread::scope(|scope| {
        let lanes: Vec<_> = (0..AT_ONCE).map(|seed| scope.spawn(move || lane(seed))).collect();
        lanes.into_iter().flat_map(|lane| lane.join().unwrap()).collect()
    });
    for class in [None, Some("ok"), Some("rate_limit"), Some("auth"), Some("unknown"), Some("cancelled")] {
        assert!(classes.iter().any(|it| it.as_deref() == class), "no turn ended as {class:?}");
    }

    home.watch_processes().iter().for_each(Watched::await_end);
    assert_eq!(home.processes(), [""; 0]);
    // Run with no launcher, it has only what this test has itself inherited.
    home.program("sh").arg("../claude.sh").finish().success();
    let noted = home.read("descriptors");
    let inherited: Vec<_> = noted.lines().last().unwrap().split(' ').chain(["*"]).collect();
    assert_eq!(noted.split_whitespace().find(|descriptor| !inherited.contains(descriptor)), None);
    for folder in [".local/state/launcher/files", "tmp"] {
        assert_eq!(fs::read_dir(home.path(folder)).unwrap().count(), 0, "{folder}");
    }
    assert!(home.run(&["health", "--json"]).exits(0).json()["breakers"].is_array());
    let logged = json_lines(&home.run(&["replay", "--log", "log", "--filter", "classify", "--json"]).success());
    let count = |class: &Value| logged.iter().filter(|event| event["payload"]["class"] == *class).count();
    assert!(count(&"auth".into()) >= classes.iter().filter(|it| it.as_deref() == Some("auth")).count());
    assert_no_secret_under(&home.path("work"));
    assert_no_secret_under(&home.path(".local"));
}

#[test]
fn a_long_conversation_keeps_no_descriptor_of_its_turns() {
    let home = Home::new();
    let mut running = home.command(&["session", "--cli", "demo"]).stdin(std::process::Stdio::piped()).start();
    let mut after = |turns: usize| {
        let lines = "hi\n".repeat(turns) + "/reset\n";
        std::io::Write::write_all(running.child.stdin.as_mut().unwrap(), lines.as_bytes()).unwrap();
        while !running.line().contains("new conversation") {}
        fs::read_dir(format!("/proc/{}/fd", running.child.id())).unwrap().count()
    };
    // The next supervisor may be half way through starting.
    assert!(after(2) + 5 >= after(100));
}

#[test]
fn a_secret_is_in_no_receipt_last_screen_or_refusal() {
    let mut home = Home::new().with_commit();
    let (home, said) = (&*home.set("MY_TOKEN", SECRET), format!("{SECRET} {KEY}"));
    assert_no_secret("a receipt", &home.launch("demo", &said, &["--workspace", "w"]).to_string());
    home.keys(&["C-d"]);
    while home.run(&["wait", "t"]).code == Some(0) {}
    assert_no_secret_under(&home.path(".local"));
    home.add("demo", &said, &["--check", &format!("echo {said}; false"), "--permission", "read-only"]);
    assert_no_secret("an item", &home.drain()[0].to_string());
    assert_no_secret("an item's log", &home.autopilot(&["logs", "1"]).success());
    for words in [
        &["read", SECRET][..],
        &["cli", "--cli", "demo", "--prompt-file", KEY],
        &["ls", &said],
        &["plugin", "info", KEY],
    ] {
        let refused = home.run(&[words, &["--json"]].concat()).exits(2);
        assert_no_secret("a refusal", &(refused.stderr + &refused.stdout));
    }
}
