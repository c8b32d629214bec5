//! `launcher attach`.

use crate::door::{launched, received};
use crate::support::*;

fn attach(home: &Home, columns: u16, flags: &[&str]) -> Terminal {
    let mut terminal = Terminal::sized(&home.command(&[&["attach", "t"], flags].concat()), columns, 24);
    terminal.expect("turns");
    terminal
}

#[test]
fn every_mode_is_replayed_and_then_undone() {
    let home = launched(&["every-mode"]);
    let mut terminal = attach(&home, 80, &[]);
    terminal.press("hello\r").expect("turns 2");
    assert_eq!(terminal.press("\x1b[93;5u").finish(), 0);
    let printed = terminal.printed();
    for (on, off) in
        [("?1049h", "?1049l"), ("?2004h", "?2004l"), ("?1003h", "?1003l"), ("?1006h", "?1006l"), (">1u", "<1u")]
    {
        assert!(printed.find(on).is_some() && printed.rfind(on) < printed.rfind(off), "{on} in {printed:?}");
    }
    assert_delivered(&home.send("again", &[]));
}

#[test]
fn a_split_query_gets_one_reply_attached_or_not() {
    let home = launched(&[]);
    home.keys(&["C-q"]);
    assert_delivered(&home.send("detached", &["--wait"]));
    let mut terminal = attach(&home, 120, &[]);
    terminal.press("\x11");
    assert_delivered(&home.send("attached", &["--wait"]));
    assert!(!terminal.expect("turns 3").printed().contains("6n"));
    terminal.press("x\r").expect("turns 4");
    assert_eq!(received(&home).iter().filter(|line| *line == "reply").count(), 2);
}

#[test]
fn the_client_that_types_sets_the_size_and_a_read_only_one_changes_nothing() {
    let home = launched(&[]);
    let (mut wide, mut narrow, mut watcher) =
        (attach(&home, 150, &[]), attach(&home, 60, &[]), attach(&home, 40, &["--read-only"]));
    narrow.press("a").expect("columns 60");
    assert_eq!(watcher.press("z\r\x1d").finish(), 0);
    wide.press("b").expect("columns 150").resize(100, 30).press("\r").expect("turns 2, columns 100");
    assert_eq!(received(&home), [r#"submit "ab""#]);
}

#[test]
fn a_client_that_stalls_does_not_block_the_agent_and_catches_up() {
    let home = launched(&[]);
    let mut terminal = attach(&home, 120, &[]);
    let client = rustix::process::Pid::from_raw(terminal.child.process_id().unwrap() as i32).unwrap();
    rustix::process::kill_process(client, Signal::STOP).unwrap();
    home.keys(&["C-f", "after", "Enter"]);
    home.run(&["wait", "t"]).success();
    assert_delivered(&home.send("again", &["--wait"]));
    rustix::process::kill_process(client, Signal::CONT).unwrap();
    terminal.expect("turns 3");
    assert_eq!(terminal.press("die\r").expect("exited with code 3").finish(), 0);
}
