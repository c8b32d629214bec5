//! A turn's whole process tree ends with it, and a launch that never happened says why.

use crate::support::*;
use crate::turns::RESULT;

/// Prints the pids of itself, a child, and a grandchild that left the session and ignores SIGTERM.
const FAMILY: &str = r#"echo $$; sleep 600 & echo $!
(setsid sh -c 'trap "" TERM; echo $$; exec sleep 600' &)
"#;

fn start_family(home: &Home, flags: &[&str]) -> (Running, [Watched; 3]) {
    let mut running = home.cli("fake", "hi", flags).start();
    let family = [(); 3].map(|()| Watched::new(running.line()));
    (running, family)
}

#[test]
fn a_signal_ends_the_whole_tree_before_we_exit() {
    for (signal, executor) in [(Signal::INT, "pipe"), (Signal::TERM, "pty"), (Signal::HUP, "pipe")] {
        let home = Home::with_script(&format!("{FAMILY}wait"));
        let (running, family) = start_family(&home, &["--executor", executor]);
        running.signal(signal);
        running.finish().exits(130);
        assert!(family.iter().all(Watched::has_ended));
    }
}

#[test]
fn a_timeout_ends_the_whole_tree() {
    let home = Home::with_script(&format!("{FAMILY}wait"));
    home.cli("fake", "hi", &["--timeout", "500ms"]).finish().exits(124);
    assert_eq!(home.processes(), [""; 0]);
}

#[test]
fn the_tree_ends_when_we_are_killed_outright() {
    for executor in ["pipe", "pty"] {
        let home = Home::with_script(&format!("{FAMILY}wait"));
        let (running, family) = start_family(&home, &["--executor", executor]);
        running.signal(Signal::KILL);
        family.iter().for_each(Watched::await_end);
    }
}

#[test]
fn a_killed_supervisor_is_a_failure_and_leaves_nothing_in_the_session() {
    let home = Home::with_script("echo $PPID; sleep 600 & echo $!; wait");
    let mut running = home.cli("fake", "hi", &[]).start();
    let [supervisor, child] = [(); 2].map(|()| Watched::new(running.line()));
    supervisor.kill();
    assert_has(running.finish().exits(1).stderr, "killed by signal 9");
    child.await_end();
}

#[test]
fn leftovers_of_a_normal_turn_are_ended_and_reported() {
    let home = Home::with_script("(setsid sleep 600 &); echo answer");
    let finished = home.cli("fake", "hi", &["--json"]).finish();
    assert_has(&finished.stderr, "ended 1 leftover process");
    assert_eq!(finished.result()["text"], "answer\n");
    assert_eq!(home.processes(), [""; 0]);
}

#[test]
fn keep_children_spares_them_only_after_success() {
    let home = Home::with_script("sleep 600 >/dev/null 2>&1 & echo $!; exit $1");
    let spared = Watched::new(home.cli("fake", "hi", &["--keep-children", "--", "0"]).finish().success());
    assert!(!spared.has_ended());
    spared.kill();
    home.cli("fake", "hi", &["--keep-children", "--", "1"]).finish().exits(1);
    assert_eq!(home.processes(), [""; 0]);
}

#[test]
fn an_agent_that_never_exits_after_its_result_is_ok_and_is_ended() {
    let home = Home::posing_as("claude", &format!("{RESULT}; sleep 600"));
    let result = home.turn("claude", "hi", &[]);
    assert_class(&result, "ok");
    assert!(result["exit_code"].is_null());
    assert_eq!(home.processes(), [""; 0]);
}

#[test]
fn a_reader_that_has_stalled_does_not_hold_off_the_timeout() {
    let home = Home::with_script("echo $$; exec yes");
    let mut running = home.cli("fake", "hi", &["--timeout", "2s"]).start();
    Watched::new(running.line()).await_end();
    running.finish().exits(124);
}

#[test]
fn the_adapters_temporary_files_go_even_when_we_are_killed() {
    let home = Home::posing_as("claude", &format!("{}; sleep 600", RESULT.replace("done", "'$PPID'\\\\n")));
    let mut running = home.cli("claude", "hi", &["--stream", "--append-system-prompt", "be brief"]).start();
    let supervisor = Watched::new(running.line());
    assert_eq!(std::fs::read_dir(home.path(".local/state/launcher/files")).unwrap().count(), 1);
    running.signal(Signal::KILL);
    supervisor.await_end();
    assert_eq!(std::fs::read_dir(home.path(".local/state/launcher/files")).unwrap().count(), 0);
}

#[test]
fn a_launch_that_never_happened_gives_the_systems_reason() {
    let home = Home::new();
    for (program, cwd, reason) in [
        ("no-such-agent".into(), ".", "spawn no-such-agent ENOENT: No such file"),
        (home.write("plain", "#!/bin/sh\n"), ".", "EACCES: Permission denied"),
        (home.executable("orphan", "#!/no/such/shell\n"), ".", "its interpreter is not"),
        (home.executable("garbage", "\x7fELF garbage"), ".", "ENOEXEC"),
        ("true".into(), "missing", "missing ENOENT: No such file"),
    ] {
        home.config("cli.d/fake.toml", &format!("command = [{program:?}]\nadapter = 'text'"));
        for executor in ["pipe", "pty"] {
            let finished =
                home.cli("fake", "hi", &["--json", "--executor", executor, "--cwd", cwd, "--log", "log"]).finish();
            assert_has(&finished.stderr, reason);
            assert_class(&finished.result(), "launch_failed");
        }
    }
    assert!(home.events("spawn").is_empty());
}

#[test]
fn a_program_starts_with_a_broken_pipe_fatal_as_it_would_from_a_shell() {
    let home = Home::with_script("sh -c 'kill -PIPE $$; echo survived'; echo $?");
    assert_eq!(home.cli("fake", "hi", &[]).finish().success(), "141\n");
}
