//! The commands that have no peer, on a usual input and on ten times as much.

use std::fs::{self, File};
use std::time::Duration;

use serde_json::json;

use crate::inputs::{TEXTS, words};
use crate::measure::{median, milliseconds, once};
use crate::support::*;

const RUNS: usize = 7;

/// Times commands in one home.
struct Bench {
    home: Home,
    times: Vec<(String, Duration)>,
}

impl Bench {
    /// `{}` in the line is the run's number.
    fn time(&mut self, line: &str) {
        self.time_with_input(line, "/dev/null");
    }

    fn time_with_input(&mut self, line: &str, input: &str) {
        let run = |number: usize| {
            let (line, input) = (line.replace("{}", &number.to_string()), self.home.path("work").join(input));
            once(self.home.command(&[]).args(line.split(' ')).stdin(File::open(input).unwrap()))
        };
        let time = median((1..=RUNS).map(run).collect()).time;
        let name =
            line.split(' ').take_while(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()) && word.len() > 1);
        self.times.push((name.take(2).collect::<Vec<_>>().join(" "), time));
    }

    fn text(&self, name: &str, bytes: usize, line: crate::inputs::Line) -> String {
        let (mut rng, mut text) = (fastrand::Rng::with_seed(3), String::new());
        while text.len() < bytes {
            text += &line(&mut rng);
        }
        self.home.write(&format!("work/{name}"), &text);
        text
    }

    fn prose(&self, name: &str, bytes: usize) -> String {
        self.text(name, bytes, |rng| words(rng, 3..14) + "\n")
    }
}

pub fn run() {
    println!("\n| Usual input | Command: its time, and with ten times the input, in ms |\n|---|---|");
    for (input, usual, group) in [
        ("10 more profiles", 10, profiles as fn(&mut Bench, usize)),
        ("3 installed plugins", 3, plugins),
        ("A prompt or command of 20 KB", 20_000, prompts),
        ("A log or recording of 2 MB", 2_000_000, logs),
        ("10 sessions", 10, sessions),
        ("10 turns", 10, conversation),
        ("100 items", 100, queue),
        ("10 stages, a source of 100 KB", 10, flows),
    ] {
        let [usual, large] = [usual, usual * 10].map(|size| {
            let mut bench = Bench { home: Home::new(), times: Vec::new() };
            // Whichever real agents are installed would be what is timed.
            bench.home.set("PATH", "/usr/bin:/bin");
            group(&mut bench, size);
            bench.times
        });
        let figure = |time| milliseconds(time).replace(" ms", "");
        let cells = usual
            .into_iter()
            .zip(large)
            .map(|((name, usual), (_, large))| format!("`{name}` {}, {}", figure(usual), figure(large)));
        println!("| {input} | {} |", cells.collect::<Vec<_>>().join("; "));
    }
}

fn profiles(bench: &mut Bench, count: usize) {
    for index in 0..count {
        bench.home.agent(&format!("agent{index}"), "exit 1", "adapter = 'text'\nenv.NAME = 'value'");
        bench.home.turn("demo", "demo:429", &["--model", &index.to_string()]);
    }
    let lines = "doctor|roster|config show|health|preview --cli demo --task t|hook install|completions --man|help";
    lines.split('|').for_each(|line| bench.time(line));
    bench.time("validate --offline --cli-scope=");
}

fn plugins(bench: &mut Bench, count: usize) {
    for index in 0..count {
        bench.home.write(&format!("work/p{index}.wasm"), fs::read(&*UNLAWFUL).unwrap());
        bench.home.run(&["plugin", "install", "--yes", &format!("p{index}.wasm")]).success();
    }
    let lines = "plugin list|plugin info p0|plugin install --yes p0.wasm|plugin test claude|plugin new n{}";
    lines.split('|').for_each(|line| bench.time(line));
}

fn prompts(bench: &mut Bench, bytes: usize) {
    let (prompt, stub) = (bench.prose("prompt", bytes), Stub::start());
    bench.time("cli --cli demo --prompt-file prompt --log log");
    bench.time(&format!("api --provider openai --base-url {} --prompt-file prompt", stub.url));
    bench.time("launch --cli demo --task t{} --prompt-file prompt");
    bench.time("send t{} --prompt-file prompt");
    bench.home.write("work/harness.config.json", r#"{"launcher":{"logsDir":"logs"}}"#);
    bench.time("trust --yes");
    let command = format!("cat > logs/notes <<END\n{prompt}END");
    let call = json!({ "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": { "command": command } });
    bench.home.write("work/call", call.to_string());
    assert_eq!(bench.home.command(&["hook"]).feed(&call.to_string()).success(), "", "the call is allowed");
    bench.time_with_input("hook", "call");
}

fn logs(bench: &mut Bench, bytes: usize) {
    bench.text("screen", bytes, TEXTS[0].1);
    bench.time("explain --cli claude --screen screen");
    bench.text("output", bytes / 5, TEXTS[0].1);
    bench.home.agent("fake", "cat output", "adapter = 'text'");
    bench.home.cli("fake", "hi", &["--bypass", "--log", "log"]).finish().success();
    bench.time("replay --log log");
    bench.time("plugin record c{} --log log");
}

fn sessions(bench: &mut Bench, count: usize) {
    for index in 0..count {
        let receipt = bench.home.run(&["launch", "--cli", "demo", "--task", &format!("t{index}"), "--prompt", "hi"]);
        bench.home.write(&format!("work/r{index}"), receipt.success());
    }
    let lines =
        "ls|read t{} --history|wait t{}|explain t{}|launch --cli demo --task n{} --prompt hi|close --receipt-json r{}";
    lines.split('|').for_each(|line| bench.time(line));
}

fn conversation(bench: &mut Bench, turns: usize) {
    bench.home.write("work/lines", "hello there\n".repeat(turns));
    bench.time_with_input("session --cli demo", "lines");
}

fn queue(bench: &mut Bench, count: usize) {
    bench.home.git(&["init", "-q"]);
    bench.home.commit("README", "first\n");
    bench.home.agent("fake", "echo > $(basename $PWD)", "adapter = 'text'");
    (0..RUNS).for_each(|_| drop(bench.home.add("fake", "hi", &[])));
    bench.home.drain();
    // The rest wait for a vendor whose breaker is open.
    (0..3).for_each(|_| drop(bench.home.turn("demo", "demo:429", &[])));
    (RUNS..count).for_each(|_| drop(bench.home.add("demo", "hi", &[])));
    let actions =
        "tick|status|add --cli demo --prompt hi|logs {}|merge {}|clean {}|retry 1{}|cancel 1{}|pause|resume|stop";
    actions.split('|').for_each(|action| bench.time(&format!("autopilot {action}")));
}

fn flows(bench: &mut Bench, count: usize) {
    bench.prose("notes", count * 10_000);
    let stage = |index| {
        format!(
            "[stages.s{index}]\nkind = 'cli'\nagent = 'a'\nprompt = 'go'\ninputs = ['notes']\nschema = {{}}\nsynthetic = 1\n"
        )
    };
    bench
        .home
        .write("work/r.toml", "sources.notes.file = 'notes'\n".to_owned() + &(0..count).map(stage).collect::<String>());
    bench.time("flow new r{} --recipe r.toml --execution synthetic");
    let decide = |number| {
        let (folder, home) = (format!("r{number}"), &bench.home);
        let digest = home.run(&["flow", "status", &folder, "--json"]).json()["digest"].take();
        let flags = ["--gate", "scope", "--decision", "approve", "--by", "me", "--digest", digest.as_str().unwrap()];
        once(home.command(&["flow", "decide", &folder]).args(flags))
    };
    let decided = median((1..=RUNS).map(decide).collect()).time;
    bench.times.push(("flow decide".into(), decided));
    bench.time("flow run r{}");
    bench.time("flow status r{}");
}
