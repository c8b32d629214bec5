//! Live sessions, beside tmux.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::inputs::{self, TEXTS};
use crate::measure::{Target::*, commands, compare, limit, median_ms, once, side_by_side};
use crate::support::*;

fn tmux(home: &Home, arguments: &[&str]) -> std::process::Command {
    let mut command = home.program("tmux");
    command.args(["-f", "/dev/null", "-S", "socket"]).args(arguments);
    command
}

/// Starts the same script in a session of ours and in one of tmux's.
fn start_both(home: &Home, name: &str) {
    home.run(&["launch", "--vendor", "script", "--task", name, "--prompt", "hi", "--", "ours"]).exits(1);
    tmux(home, &["new-session", "-d", "-x", "120", "-y", "40", "sh", "../script.sh", "tmux"]).finish().success();
}

/// The sum of a field over all threads of some processes.
pub fn total(pids: &[u64], file: &str, field: impl Fn(&str) -> u64) -> u64 {
    let threads = pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap());
    threads.map(|thread| field(&fs::read_to_string(thread.unwrap().path().join(file)).unwrap())).sum()
}

pub fn number_after(text: &str, label: &str) -> u64 {
    text.split_once(label).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// Each session's keeper and supervisor.
fn our_processes(home: &Home) -> Vec<u64> {
    let parent = |pid: u64| number_after(&fs::read_to_string(format!("/proc/{pid}/status")).unwrap(), "PPid:");
    home.sessions()
        .iter()
        .flat_map(|session| [session["keeper_pid"].as_u64().unwrap(), parent(session["pid"].as_u64().unwrap())])
        .collect()
}

pub fn run() {
    throughput();
    latency();
    idle();
    redrawing();
}

fn throughput() {
    let home = Home::new();
    home.agent("script", "while cat go-$1; do cat input; echo > done-$1; done", "adapter = 'text'");
    home.program("mkfifo").args(["go-ours", "done-ours", "go-tmux", "done-tmux"]).finish().success();
    start_both(&home, "t");
    let pass = |who: &str| {
        home.write(&format!("work/go-{who}"), "");
        let started = Instant::now();
        home.read(&format!("work/done-{who}"));
        started.elapsed().into()
    };
    for (name, line) in [TEXTS[0], TEXTS[1], TEXTS[4]] {
        inputs::generate(&home.path("work/input"), line, "");
        compare(
            &format!("50 MB through a session, {name}"),
            "tmux",
            side_by_side(3, || pass("ours"), || pass("tmux")),
            Within(0.5),
        );
    }
    let frames = fs::read(repository().join("plugins/opencode/cases/screens/variant-after-turn-120x40.ansi")).unwrap();
    // Nothing reads the answers to its queries, so the start of the recording is left out.
    home.write("work/input", frames[4000..].repeat(inputs::SIZE / frames.len()));
    compare(
        "50 MB through a session, recorded frames",
        "tmux",
        side_by_side(3, || pass("ours"), || pass("tmux")),
        Within(0.5),
    );
    for command in [&["read", "t"][..], &["ls"], &["keys", "t", "x"]] {
        let samples = commands(100, &mut home.command(command), &mut tmux(&home, &["capture-pane", "-p"]));
        compare(&format!("`{}`", command[0]), "tmux capture-pane", (samples.0.time.into(), samples.1), Within(1.5));
    }
    tmux(&home, &["kill-server"]).finish();
}

fn latency() {
    let home = Home::new();
    home.launch("demo", "hi", &[]);
    limit(
        "`send`, until the agent has taken the prompt",
        median_ms(21, || once(&mut home.command(&["send", "t", "--prompt", "hi"])).time),
        100.0,
        "ms",
    );

    let home = Home::posing_as(
        "demo",
        r"state() { printf '\r\033[Kdemo> \033]7501;state=%s\007' $1; }; while state working; cat go; do state idle; cat again; done",
    );
    home.program("mkfifo").args(["go", "again"]).finish().success();
    home.launch("demo", "hi", &["--timeout", "200ms"]);
    let woken = median_ms(11, || {
        let waiting = home.command(&["wait", "t"]).start();
        sleep(Duration::from_millis(100));
        home.write("work/go", "");
        let ended = Instant::now();
        waiting.finish().success();
        let took = ended.elapsed();
        home.write("work/again", "");
        sleep(Duration::from_millis(50));
        took
    });
    limit("`wait`, from the turn's end", woken, 50.0, "ms");
}

fn idle() {
    let home = Home::new();
    (0..100).for_each(|index| {
        drop(home.run(&["launch", "--vendor", "demo", "--task", &index.to_string(), "--prompt", "hi"]).success())
    });
    let processes = our_processes(&home);
    assert_eq!(processes.len(), 200, "100 sessions run at once");
    sleep(Duration::from_secs(1));
    let switches = || total(&processes, "status", |status| number_after(status, "\nvoluntary_ctxt_switches:"));
    let before = switches();
    sleep(Duration::from_secs(5));
    limit("100 idle sessions: wake-ups in 5 s", (switches() - before) as f64, 0.0, "times");
    let private = |pid| {
        let memory = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
        number_after(&memory, "Private_Clean:") + number_after(&memory, "Private_Dirty:")
    };
    limit(
        "Private memory of each, keeper and supervisor",
        processes.iter().map(private).sum::<u64>() as f64 / 100.0 / 1024.0,
        3.0,
        "MB",
    );
}

fn redrawing() {
    let home = Home::new();
    let frame = r"\033[?2026h\033[H".to_owned()
        + &format!(r"\033[2K\033[36m%d\033[m {}\n", "status ".repeat(8)).repeat(8)
        + r"\033[?2026l";
    let script =
        format!("exec bash -c 'exec 3<>never; while :; do printf \"{frame}\" $RANDOM; read -t 0.016 -u 3; done'");
    home.agent("script", &script, "adapter = 'text'");
    home.program("mkfifo").arg("never").finish().success();
    (0..50).for_each(|index| start_both(&home, &index.to_string()));
    let server = tmux(&home, &["display-message", "-p", "#{pid}"]).finish().success().trim().parse().unwrap();
    let (ours, cpu) = (our_processes(&home), |pids: &[u64]| total(pids, "schedstat", |times| number_after(times, "")));
    let before = (cpu(&ours), cpu(&[server]));
    sleep(Duration::from_secs(5));
    let samples =
        (Duration::from_nanos(cpu(&ours) - before.0).into(), Duration::from_nanos(cpu(&[server]) - before.1).into());
    compare("CPU for 50 sessions at 60 Hz, in 5 s", "tmux", samples, Within(0.5));
    tmux(&home, &["kill-server"]).finish();
}
