//! Headless turns and their logs.

use std::fs;

use crate::inputs::{self, TEXTS};
use crate::measure::{self, Target::*, commands, compare, limit, once, side_by_side};
use crate::support::Home;

pub fn run() {
    let home = Home::new();
    let profile =
        |command: &[&str]| home.config("cli.d/bench.toml", &format!("command = {command:?}\nadapter = 'text'"));
    let turn = |flags: &[&str]| home.cli("bench", "hi", flags);
    let cat = || {
        let mut cat = home.program("/bin/cat");
        cat.arg("input");
        cat
    };

    profile(&["/bin/echo", "ok"]);
    let mut direct = home.program("/bin/echo");
    compare("One turn, instant program", "direct", commands(300, &mut turn(&[]), direct.arg("ok")), Within(4.0));
    compare("The same with `--log`", "direct", commands(300, &mut turn(&["--log", "log"]), &mut direct), Within(4.0));

    let repository = Home::new().with_commit();
    repository.config("cli.d/bench.toml", "command = ['/bin/echo', 'ok']\nadapter = 'text'");
    repository.write(".cargo/config.toml", "");
    let confined = |permission| repository.cli("bench", "hi", &["--permission", permission]);
    for permission in ["read-only", "edit"] {
        let (with, without) = commands(200, &mut confined(permission), &mut repository.cli("bench", "hi", &[]));
        let added = with.time.saturating_sub(without.time).as_secs_f64() * 1000.0;
        limit(&format!("What the sandbox adds to it, `{permission}`"), added, 3.0, "ms");
    }
    let samples = commands(15, &mut confined("edit"), repository.program("srt").arg("true"));
    compare("That turn, confined", "`srt true`", samples, Faster(40.0));

    home.agent("claude", r#"echo '{"type":"result","result":"ok"}'"#, "");
    let cold = || {
        let _ = fs::remove_dir_all(home.path("cache"));
        once(home.cli("claude", "hi", &[]).env("XDG_CACHE_HOME", home.path("cache")))
    };
    let (cold, warm) = side_by_side(5, cold, || once(&mut home.cli("claude", "hi", &[])));
    limit("First turn, empty cache: extra time", (cold.time - warm.time).as_secs_f64() * 1000.0, 250.0, "ms");

    let guarded = Home::new();
    guarded.executable("work/after.sh", "#!/bin/sh");
    guarded.write("work/harness.config.json", r#"{"launcher":{"logsDir":"logs","postCheckoutScript":"after.sh"}}"#);
    guarded.run(&["trust", "--yes"]).success();
    let command = "cd src && cargo test 2>&1 | grep -v \"ok$\" > ../logs/test.log";
    let call = serde_json::json!({ "hook_event_name": "PreToolUse", "cwd": guarded.path("work"), "tool_name": "Bash", "tool_input": { "command": command } });
    let call = guarded.write("call.json", call.to_string());
    let hook = || once(guarded.command(&["hook"]).stdin(fs::File::open(&call).unwrap()));
    compare(
        "Hook call, both guards",
        "node -e 0",
        side_by_side(50, hook, || once(guarded.program("node").args(["-e", "0"]))),
        Faster(20.0),
    );

    profile(&["/bin/cat", "input"]);
    for (name, line) in TEXTS.into_iter().rev() {
        inputs::generate(&home.path("work/input"), line, "");
        compare(&format!("50 MB, {name}"), "cat", commands(9, &mut turn(&[]), &mut cat()), Within(5.0));
    }
    let logged = || {
        let _ = fs::remove_file(home.path("work/log"));
        once(&mut turn(&["--bypass", "--log", "log"]))
    };
    compare("The last with `--bypass --log`", "cat", side_by_side(5, logged, || once(&mut cat())), Within(25.0));

    let mut jq = home.program("jq");
    jq.args(["-c", r#"select(.kind == "classify")"#, "log"]);
    let size = home.path("work/log").metadata().unwrap().len() / 1_000_000;
    let samples = commands(3, &mut home.command(&["replay", "--log", "log", "--filter", "classify", "--raw"]), &mut jq);
    compare(&format!("`replay --filter`, {size} MB log"), "jq", samples, Faster(8.0));

    limit("Peak memory, 50 MB of text", once(&mut turn(&[])).peak_mb, 32.0, "MB");
    limit("Peak memory, the same with `--json`", once(&mut turn(&["--json"])).peak_mb, 32.0, "MB");
    profile(&[&["/bin/cat"][..], &["input"; 10]].concat());
    limit("Peak memory, 500 MB of text", once(&mut turn(&[])).peak_mb, 32.0, "MB");

    inputs::generate(&home.path("work/input"), inputs::vendor_event, "{\"type\":\"result\",\"result\":\"\"}\n");
    home.config("cli.d/claude.toml", "command = ['sh', '-c', 'exec cat input']");
    let mut jq = home.program("jq");
    let samples = measure::commands(
        5,
        &mut home.cli("claude", "hi", &[]),
        jq.args(["-j", ".event.delta.text // empty", "input"]),
    );
    assert_eq!(samples.0.output_bytes, samples.1.output_bytes + 1, "both extract the same text");
    compare("50 MB of vendor JSON events", "jq", samples, Faster(3.0));
}
