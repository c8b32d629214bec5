//! The event log, redaction and `replay`.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const SECRET: &str = "correct-horse-battery";
const SHAPED: &str = "sk-ant-api03-abcdefghijklmnopqrstuvwx";

#[test]
fn a_turn_is_logged_in_order_and_in_private() {
    let home = Home::new();
    home.cli("demo", "hi", &["--log", "log", "--stream"]).finish().success();
    let events = json_lines(&home.read("work/log"));
    let mut kinds: Vec<_> =
        events.iter().map(|event| event["kind"].as_str().unwrap()).filter(|kind| *kind != "chunk").collect();
    kinds.dedup();
    assert_eq!(
        kinds,
        [
            "plugin_load",
            "spawn_args",
            "spawn",
            "tool",
            "exit",
            "complete",
            "classify",
            "breaker_state",
            "cooldown_state"
        ]
    );
    assert_eq!(home.events("plugin_load").len(), 1, "one component with two roles is loaded once");
    let chunks: String = home.events("chunk").iter().map(|chunk| chunk["content"].as_str().unwrap()).collect();
    assert_eq!(home.events("complete")[0]["text"], chunks);
    for (index, event) in events.iter().enumerate() {
        assert_eq!(event["seq"], index + 1);
        event["ts"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    }
    assert_eq!(home.path("work/log").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn secrets_reach_the_answer_and_no_log_or_message() {
    // Each character is a write of its own, to cross chunk borders.
    let script = format!(
        r#"for c in $(echo "$MY_TOKEN,{SHAPED}," | fold -w1); do printf %s $c; sleep 0.001; done; echo "$MY_TOKEN" >&2; exit 1"#
    );
    let mut home = Home::with_script(&script);
    home.set("MY_TOKEN", format!("{SECRET}\n"));
    let finished = home.cli("fake", SECRET, &["--log", "log", "--stream", "--diag", "--", SHAPED]).finish().exits(1);
    assert_eq!(finished.stdout, format!("{SECRET},{SHAPED},"));
    let chunks: String = home.events("chunk").iter().map(|chunk| chunk["content"].as_str().unwrap()).collect();
    assert_eq!(chunks, "[REDACTED],[REDACTED],");
    for text in [finished.stderr, home.read("work/log")] {
        assert!(text.contains("[REDACTED]") && !text.contains(SECRET) && !text.contains(SHAPED), "{text}");
    }
}

#[test]
fn a_token_of_a_spawn_that_fails_is_in_no_log_or_message() {
    let home = Home::new();
    home.config(
        "cli.d/fake.toml",
        &format!("command = ['missing', '--key={SECRET}']\nadapter = 'text'\nenv.SERVICE_TOKEN = '{SECRET}'"),
    );
    let finished = home.cli("fake", "hi", &["--log", "log", "--json"]).finish().exits(127);
    assert!(!format!("{finished:?}{}", home.read("work/log")).contains(SECRET));
    assert_eq!(home.events("spawn_args")[0]["env_set"][0], "SERVICE_TOKEN");
}

#[test]
fn bypass_logs_raw_bytes_beside_stripped_lines_with_a_warning() {
    for executor in ["pipe", "pty"] {
        let home = Home::with_script(&format!(r"printf '\033[31m{SHAPED}\033[0m\n'; printf last >&2"));
        let finished = home.cli("fake", "hi", &["--bypass", "--log", "log", "--executor", executor]).finish().exits(0);
        assert_has(finished.stderr, "UNREDACTED");
        let stdout = home.events("stdout");
        assert_eq!(stdout[0]["stream"], "raw");
        assert_has(&stdout[0]["bytes_hex"], "1b5b33316d736b2d");
        assert_eq!((stdout[1]["stream"].as_str(), stdout[1]["content"].as_str()), (Some("line"), Some(SHAPED)));
        assert_eq!(home.events("stderr")[1]["content"], "last");
    }
}

#[test]
fn two_writers_never_interleave_within_a_line() {
    let home = Home::with_script("seq 20000");
    let writers = [(); 2]
        .map(|()| home.cli("fake", "hi", &["--bypass", "--log", "log"]).stdout(std::process::Stdio::null()).start());
    writers.into_iter().for_each(|writer| drop(writer.finish().exits(0)));
    assert_eq!(home.events("stdout").iter().filter(|event| event["stream"] == "line").count(), 40_000);
}

#[test]
fn what_was_logged_survives_a_kill() {
    let home = Home::with_script("echo working; sleep 600");
    let mut running = home.cli("fake", "hi", &["--bypass", "--log", "log"]).start();
    assert_eq!(running.line(), "working");
    running.signal(Signal::KILL);
    running.finish();
    assert_eq!(home.events("stdout")[1]["content"], "working");
}

#[test]
fn a_full_disk_under_the_log_stops_a_turn_from_starting() {
    let home = Home::with_script("touch ran");
    home.cli("fake", "hi", &["--log", "/dev/full"]).finish().refused(&["No space left", "another file"]);
    home.cli("fake", "hi", &["--log", "missing/log"]).finish().refused(&["missing/log"]);
    assert!(home.work_files().is_empty());
}

#[test]
fn a_log_that_fails_in_mid_turn_does_not_lose_the_answer() {
    let home = Home::with_script("seq 5000");
    let limited = [
        "-c",
        "trap '' XFSZ; ulimit -f 20000; head -c 10230000 /dev/zero > log; exec \"$0\" cli --cli fake --prompt hi --bypass --log log",
        LAUNCHER,
    ];
    let finished = home.program("sh").args(limited).finish();
    assert_has(&finished.stderr, "cannot write the log");
    assert_eq!(finished.success().lines().count(), 5000);
}

#[test]
fn replay_filters_and_gives_raw_lines_byte_for_byte() {
    let home = Home::new();
    home.cli("demo", "hi", &["--log", "log"]).finish().success();
    assert_eq!(home.run(&["replay", "--log", "log", "--raw"]).success(), home.read("work/log"));
    let shown = home.run(&["replay", "--log", "log", "--filter", "spawn, classify"]).success();
    assert_eq!(shown.lines().count(), 2);
    assert_has(shown, "class=ok");
    home.run(&["replay", "--log", "log", "--filter", "stdot"]).refused(&["did you mean `stdout`"]);
    home.run(&["replay", "--log", "nothing"]).refused(&["nothing"]);
}

#[test]
fn a_cut_last_line_is_a_warning_and_does_not_damage_the_next_run() {
    let home = Home::new();
    let whole = "{\"seq\":1,\"ts\":\"t\",\"kind\":\"chunk\",\"payload\":{\"content\":\"\\u001b[2J\\u009b\"}}\n";
    home.write("work/log", format!("{whole}{{\"seq\":2,\"ts"));
    let finished = home.run(&["replay", "--log", "log", "--raw"]);
    assert_has(&finished.stderr, "cut short");
    assert_eq!(finished.success(), whole);
    home.cli("demo", "hi", &["--log", "log"]).finish().success();
    let shown = home.run(&["replay", "--log", "log"]).success();
    assert!(shown.contains("plugin_load") && !shown.contains(['\x1b', '\u{9b}']), "{shown}");
}

#[test]
fn follow_prints_events_as_they_are_appended() {
    let home = Home::new();
    home.write("work/log", "");
    let mut following = home.command(&["replay", "--log", "log", "--follow", "--filter", "classify"]).start();
    for (prompt, class) in [("hi", "class=ok"), ("demo:401", "class=auth")] {
        home.cli("demo", prompt, &["--log", "log"]).finish();
        assert_has(following.line(), class);
    }
}

#[test]
fn a_log_whose_line_ends_were_lost_is_refused_and_not_taken_for_one_cut_short() {
    let home = Home::new();
    home.turn("demo", "hi", &["--log", "log"]);
    home.write("work/log", home.read("work/log").replace('\n', "\r"));
    home.run(&["replay", "--log", "log"]).refused(&["LF or CRLF"]);
}
