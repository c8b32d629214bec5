//! `launcher session`.

use std::io::Write;
use std::process::Stdio;

use crate::support::*;

#[test]
fn an_api_session_is_one_conversation_until_it_is_reset() {
    let (home, stub) = (Home::new(), Stub::start());
    for provider in ["openai", "anthropic", "google"] {
        let mut session = home.command(&["session", "--provider", provider, "--base-url", &stub.url]);
        let printed = session.feed("one\r\n\nstub:history\n/reset\n//two stub:history\n/quit\nnever\n").success();
        assert_eq!(
            printed,
            "Hello from the stub.\none | stub:history\na new conversation has begun\n/two stub:history\n"
        );
    }
}

#[test]
fn the_commands_show_and_save_the_session() {
    let home = Home::new();
    home.write("work/notes", "not a log");
    let input = "/help\nfirst\n/raw on\nsecond\n/raw off\n/history\n/dump\n/save notes\n/save log\n/sav\n/quit\n";
    let finished = home.command(&["session", "--cli", "demo"]).feed(input).exits(0);
    for part in
        ["/save <path>", "user: first\nagent: This is a scripted", "breaker: closed", "cooldown: none", "classify: ok"]
    {
        assert_has(&finished.stdout, part);
    }
    for part in ["UNREDACTED", "no log", "did you mean `/save`"] {
        assert_has(&finished.stderr, part);
    }
    assert_eq!(home.read("work/notes"), "not a log");
    assert_eq!(
        home.events("turn").iter().map(|turn| turn["role"].clone()).collect::<Vec<_>>(),
        ["user", "agent", "user", "agent"]
    );
    assert_eq!(home.events("stdout").iter().filter(|event| event["content"].to_string().contains("start")).count(), 2);
    let ids = home.events("complete");
    assert_eq!(ids[0]["conversation_id"], ids[1]["conversation_id"]);
}

#[test]
fn piped_input_ends_with_the_code_of_a_turn_that_failed() {
    let finished = Home::new().command(&["session", "--cli", "demo"]).feed("demo:401\nhi").exits(77);
    assert_has(finished.stdout, "scripted reply");
}

#[test]
fn a_turn_ends_on_the_vendors_event_not_on_its_exit() {
    let home = Home::posing_as("claude", &format!("{}; sleep 600", crate::turns::RESULT));
    assert_eq!(home.command(&["session", "--cli", "claude"]).feed("a\nb\n").success(), "done\ndone\n");
    assert_eq!(home.processes(), [""; 0]);
}

#[test]
fn a_text_program_keeps_running_between_turns_or_is_given_eof_if_it_needs_that() {
    let home = Home::with_script("n=0; while read line; do n=$((n+1)); echo $n $line; done");
    home.agent("counter", "wc -w", "adapter = 'text'\nsettings.patience_ms = 100");
    assert_eq!(home.command(&["session", "--cli", "fake"]).feed("a\nb\n").success(), "1 a\n2 b\n");
    assert_eq!(home.command(&["session", "--cli", "counter"]).feed("a b\nc\n").success(), "2\n1\n");
}

#[test]
fn a_person_edits_recalls_and_cancels_a_turn_without_leaving() {
    let (home, stub) = (Home::new(), Stub::start());
    let session = || Terminal::run(&home.command(&["session", "--provider", "openai", "--base-url", &stub.url]));
    let mut terminal = session();
    terminal.expect("openai> ").press("stub:hang\r").expect("Half an").press("\x03").expect("cancelled");
    terminal.expect("openai> ").press("say edited\x01stub:\r").expect("edited\r\n");
    assert_eq!(terminal.expect("openai> ").press("\x04").finish(), 0);
    let mut terminal = session();
    terminal.expect("openai> ").press("\x1b[A").expect("stub:say edited");
    rustix::process::kill_process(
        rustix::process::Pid::from_raw(terminal.child.process_id().unwrap() as i32).unwrap(),
        Signal::TERM,
    )
    .unwrap();
    assert_eq!(terminal.finish(), 130);
}

const TUI: &str = r"stty raw -echo; printf '\033[?1049h\033[?2004h\033[?1003h\033[>1u'
trap 'stty size' WINCH; echo $$ > pid; echo ready; while :; do sleep 600 & wait; done";

fn passthrough(home: &Home) -> Terminal {
    let mut terminal = Terminal::run(&home.command(&["session", "--cli", "fake", "--executor", "pty", "--log", "log"]));
    terminal.expect("ready");
    terminal
}

#[test]
fn the_passthrough_restores_the_terminal_on_every_way_out() {
    for way_out in ["quit", "crash", "signal"] {
        let home = Home::with_script(TUI);
        let mut terminal = passthrough(&home);
        terminal.resize(100, 30).expect("30 100");
        match way_out {
            "quit" => drop(terminal.press("/help\r").expect("/quit ends").press("/quit\r")),
            "crash" => Watched::new(home.read("work/pid")).kill(),
            _ => terminal.child.clone_killer().kill().unwrap(),
        }
        assert_eq!(
            terminal.finish(),
            [("quit", 0), ("crash", 137), ("signal", 130)].into_iter().find(|way| way.0 == way_out).unwrap().1
        );
        for undone in ["\x1b[<1u", "\x1b[?1049l", "\x1b[?2004l", "\x1b[?1003l"] {
            assert_has(terminal.printed(), undone);
        }
        assert!(home.events("stdout").is_empty(), "an interactive log holds no bytes without --bypass");
        assert_eq!(home.processes(), [""; 0]);
    }
}

#[test]
fn the_passthrough_passes_other_keys_as_they_are() {
    let home = Home::with_script("stty raw -echo; echo ready; head -c 25 > keys");
    let mut running = home.command(&["session", "--cli", "fake", "--executor", "pty"]).stdin(Stdio::piped()).start();
    running.line();
    let keys = "\x03/model\r\x1b[200~/quit\x1b[201~";
    running.child.stdin.take().unwrap().write_all(format!("/help\r{keys}").as_bytes()).unwrap();
    running.finish().exits(0);
    assert_eq!(home.read("work/keys"), keys);
}
