//! Past a stated limit comes a quick refusal, within 400 MB of memory and 20 s of processor time.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::*;

fn capped(home: &Home, line: &str) -> Finished {
    let script = format!("ulimit -d 400000; ulimit -t 20; exec \"$0\" {line}");
    home.program("sh").args(["-c", &script, LAUNCHER]).finish()
}

#[test]
fn an_endless_input_is_refused_at_its_limit() {
    let home = Home::new();
    let profile = home.config("cli.d/endless.toml", "");
    std::fs::remove_file(&profile).unwrap();
    for link in [profile, home.path("work/harness.config.json"), home.path("work/a.wasm"), home.path("work/a.toml")] {
        symlink("/dev/zero", link).unwrap();
    }
    for (line, limit) in [
        ("cli --cli demo --prompt-file /dev/zero", "16 MiB"),
        ("api --provider openai --prompt-file - < /dev/zero", "16 MiB"),
        ("session --cli demo < /dev/zero", "16 MiB"),
        ("cli --cli endless --prompt hi", "1 MiB"),
        ("trust --yes", "16 MiB"),
        ("plugin install a.wasm --yes", "64 MiB"),
        ("replay --log /dev/zero", "64 MiB"),
        ("close --receipt-json /dev/zero", "1 MiB"),
        ("flow new run --recipe a.toml --execution synthetic", "1 MiB"),
        ("explain --vendor demo --screen /dev/zero", "64 MiB"),
    ] {
        capped(&home, line).refused(&[limit]);
    }
}

#[test]
fn an_input_at_its_limit_is_taken_whole() {
    let home = Home::with_script("wc -c");
    home.write("work/prompt", "x".repeat(16 << 20));
    home.config("config.toml", format!("#{}\n", "x".repeat((1 << 20) - 2)).as_str());
    assert_eq!(capped(&home, "cli --cli fake --prompt-file prompt --log log").success().trim(), "16777216");
    capped(&home, "launch --vendor demo --task t --prompt-file prompt").refused(&["1 MiB"]);
}

#[test]
fn an_endless_event_is_an_output_limit() {
    let home = Home::posing_as("claude", r#"printf '{"type":"result","result":"'; tr '\0' x < /dev/zero"#);
    assert_class(&capped(&home, "cli --cli claude --prompt hi --json").result(), "output_limit");
}

#[test]
fn deep_nesting_is_refused() {
    let (home, deep) = (Home::new(), "[".repeat(100_000) + &"]".repeat(100_000));
    home.config("cli.d/deep.toml", &format!("settings.a = {deep}"));
    home.write("work/keys/cli.d/demo.toml", format!("settings{} = 1", ".a".repeat(100_000)));
    home.write("work/deep.json", format!(r#"{{"stages":{{"a":{{"schema":{deep}}}}}}}"#));
    home.write("work/harness.config.json", format!(r#"{{"launcher":{{"hooks":{{"a":{deep}}}}}}}"#));
    for line in [
        "cli --cli deep --prompt hi",
        "cli --cli demo --prompt hi --config-dir keys",
        "flow new run --recipe deep.json --execution synthetic",
        "trust --yes",
    ] {
        capped(&home, line).refused(&["recurs"]);
    }
}

#[test]
fn a_guard_denies_what_is_too_deep_or_too_long_to_check() {
    let home = Home::new();
    home.write("work/harness.config.json", r#"{"launcher":{"redirectGuard":true}}"#);
    home.run(&["trust", "--yes"]).success();
    let nested = |open: &str| format!("{}echo > file{}", open.repeat(50_000), ")".repeat(50_000));
    // A parser that backtracks never ends on these.
    let endless = ["cat > file <<'' $(".into(), format!("echo {}x{} > file", "${a[".repeat(20), "]}".repeat(20))];
    for command in ["$(", "( ", "{ ", "eval ", "${a:-"].map(nested).into_iter().chain(endless) {
        let call =
            json!({ "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": { "command": command } });
        home.write("work/call", call.to_string());
        assert_has(capped(&home, "hook < call").success(), r#""permissionDecision":"deny""#);
    }
    assert_has(capped(&home, "hook < /dev/zero").success(), "64 MiB");
}
