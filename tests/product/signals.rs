//! A signal stops any command at any point, and an upgrade stops none.

use std::fs::File;
use std::process::Stdio;

use crate::support::*;

/// Starts a command that reads the named pipe `input`, and returns once it is doing so.
fn start_reading(home: &Home, arguments: &[&str]) -> (Running, File) {
    let running = home.command(arguments).stdin(Stdio::piped()).start();
    (running, File::options().write(true).open(home.path("input")).unwrap())
}

#[test]
fn a_command_that_waits_for_its_prompt_is_stopped() {
    let home = Home::new().with_commit();
    home.program("mkfifo").arg("../input").finish().success();
    let commands: [&[&str]; 4] = [
        &["autopilot", "add", "--cli", "demo"],
        &["cli", "--cli", "demo"],
        &["api", "--provider", "openai"],
        &["launch", "--vendor", "demo", "--task", "t"],
    ];
    for command in commands {
        for signal in [Signal::INT, Signal::TERM] {
            let (running, _input) = start_reading(&home, &[command, &["--prompt-file", "../input", "--json"]].concat());
            running.signal(signal);
            assert_class(&running.finish().result(), "cancelled");
        }
    }
    assert_eq!(home.items().len(), 0);
}

#[test]
fn a_stopped_launch_delivers_nothing_and_leaves_no_session() {
    for signal in [Signal::INT, Signal::TERM] {
        let home = Home::new();
        home.program("mkfifo").args(["../up", "../go"]).finish().success();
        let script = format!("echo $$ > ~/up; cat ~/go; exec {:?} demo-agent \"$@\"", launcher());
        home.agent("slow", &script, "adapter = 'demo'\ninput_box = 'demo'");
        let running = home.command(&["launch", "--vendor", "slow", "--task", "t", "--prompt", "hi"]).start();
        let agent = Watched::new(home.read("up"));
        running.signal(signal);
        assert_eq!(running.finish().exits(130).stdout, "");
        assert!(agent.has_ended());
        assert_eq!(home.run(&["ls", "--json"]).success(), "[]\n");
    }
}

#[test]
fn a_command_that_goes_on_past_failures_does_not_take_a_signal_for_one() {
    for command in ["roster", "doctor"] {
        let home = Home::posing_as("claude", "echo > ~/up; sleep 100");
        home.program("mkfifo").arg("../up").finish().success();
        let running = home.command(&[command]).start();
        home.read("up");
        running.signal(Signal::TERM);
        running.finish().exits(130);
    }
}

#[test]
fn a_turn_that_is_stuck_on_a_lock_is_stopped() {
    let home = Home::with_script("echo started; cat ~/go; sleep 100");
    home.program("mkfifo").arg("../go").finish().success();
    let mut running = home.cli("fake", "hi", &["--log", "log"]).start();
    assert_eq!(running.line(), "started");
    let log = File::open(home.path("work/log")).unwrap();
    log.lock().unwrap();
    running.signal(Signal::TERM);
    running.signal(Signal::INT);
    running.finish().exits(130);
}

#[test]
fn a_loop_goes_on_after_its_binary_is_replaced() {
    // It runs the hook command that it is given, as the real one does before a tool.
    let script = r#"for word; do case $word in --settings=*) settings=${word#*=};; esac; done
        hook=$(sed 's/.*"command":"\([^"]*\)".*/\1/' "$settings")
        echo '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls"}}' | sh -c "$hook" || exit
        touch made; echo '{"type":"result","result":"done"}'"#;
    let home = Home::posing_as("claude", script).with_commit();
    home.commit("harness.config.json", r#"{"launcher": {"logsDir": "logs"}}"#);
    home.run(&["trust", "--yes"]).success();
    let install =
        || home.program("sh").args(["-c", "cp $0 ~/new && mv ~/new ~/launcher"]).arg(launcher()).finish().success();
    install();
    home.add("demo", "demo:write", &["--no-guards"]);
    let mut running = home.program(home.path("launcher")).args(["autopilot", "run", "--foreground"]).start();
    while !running.line().contains("item 1 is done") {}
    install();
    home.add("claude", "hi", &[]);
    home.add("demo", "demo:write", &["--no-guards"]);
    let mut ended = 0;
    while ended < 2 {
        let line = running.line();
        assert!(!line.contains("parked"), "{line}");
        ended += usize::from(line.contains("is done"));
    }
    home.autopilot(&["stop"]).success();
}
