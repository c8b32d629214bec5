//! Piped and redirected input is part of the prompt.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::*;

fn shell(home: &Home, line: &str) -> Finished {
    home.program("sh").env("launcher", launcher()).args(["-c", line]).finish()
}

#[test]
fn input_follows_the_prompt_or_is_the_prompt() {
    let home = Home::with_script("cat");
    assert_eq!(home.cli("fake", "Review this", &[]).feed("+ a line\n").success(), "Review this\n\n+ a line\n");
    assert_eq!(home.command(&["cli", "--cli", "fake"]).feed("alone").success(), "alone");
    assert_eq!(home.cli("fake", "no input", &[]).feed("").success(), "no input");
    home.write("work/diff", "from a file");
    for (flags, sent) in [
        ("--prompt hi", "hi\n\nfrom a file"),
        ("--prompt hi --no-stdin", "hi"),
        ("--prompt-file -", "from a file"),
        ("--prompt-file /dev/stdin", "from a file"),
    ] {
        assert_eq!(shell(&home, &format!("$launcher cli --cli fake {flags} < diff")).success(), sent, "{flags}");
    }
}

#[test]
fn input_reaches_an_api() {
    let (home, stub) = (Home::new(), Stub::start());
    let mut api = home.command(&["api", "--provider", "openai", "--base-url", &stub.url, "--prompt", "Review"]);
    api.feed("the diff").success();
    assert_eq!(stub.last_body()["messages"][0]["content"], "Review\n\nthe diff");
}

#[test]
fn a_loop_keeps_its_lines() {
    let home = Home::with_script("cat; echo");
    home.write("work/list", "one\ntwo\n");
    let body = "while read -r line; do $launcher cli --cli fake --prompt $line";
    assert_eq!(shell(&home, &format!("{body}; done < list")).success(), "one\ntwo\n");
    assert_eq!(shell(&home, &format!("cat list | {body} --no-stdin; done")).success(), "one\ntwo\n");
}

#[test]
fn a_silent_pipe_delays_a_turn_briefly_and_is_mentioned() {
    let home = Home::with_script("cat");
    let began = Instant::now();
    let result = home.cli("fake", "hi", &["--json"]).stdin(Stdio::piped()).finish().result();
    assert!(began.elapsed() < Duration::from_secs(10));
    assert_eq!(result["text"], "hi");
    assert_has(&result["warnings"], "--stdin");
}

#[test]
fn input_that_comes_after_the_turn_began_fails_it() {
    let home = Home::with_script("echo started; sleep 100");
    let mut running = home.cli("fake", "hi", &[]).stdin(Stdio::piped()).start();
    assert_eq!(running.line(), "started");
    running.child.stdin.as_ref().unwrap().write_all(b"the diff").unwrap();
    assert_has(running.finish().exits(1).stderr, "add --stdin");
}

#[test]
fn slow_input_is_awaited_once_it_has_begun_or_when_asked() {
    let home = Home::with_script("cat");
    // What is tested is that this time passes.
    let lines = [
        "(printf a; sleep 3.5; printf b) | $launcher cli --cli fake --prompt hi",
        "(sleep 3.5; printf ab) | $launcher cli --cli fake --prompt hi --stdin",
    ];
    let home = &home;
    std::thread::scope(|scope| {
        for line in lines {
            scope.spawn(move || assert_eq!(shell(home, line).success(), "hi\n\nab"));
        }
    });
}

#[test]
fn input_that_is_no_text_or_never_ends_is_refused() {
    let home = Home::with_script("touch ran");
    shell(&home, r"printf '\377\000' | $launcher cli --cli fake --prompt hi").refused(&["UTF-8", "--no-stdin"]);
    shell(&home, "yes | $launcher cli --cli fake --prompt hi").refused(&["16 MiB"]);
    assert_eq!(home.work_files(), [""; 0]);
}

#[test]
fn a_partly_read_file_that_is_left_alone_is_mentioned() {
    let home = Home::with_script("cat");
    home.write("work/table", "header\nrow\n");
    let turn = |flag: &str| {
        shell(&home, &format!("{{ read -r _; $launcher cli --cli fake --prompt sum --json {flag}; }} < table")).result()
    };
    assert_has(&turn("")["warnings"], "partly read");
    assert_eq!(turn("--stdin")["text"], "sum\n\nrow\n");
}
