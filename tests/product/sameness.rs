//! Flags, JSON, durations, colour and errors behave the same in every command.

use crate::support::*;

/// Every command and subcommand, with its help.
fn commands(home: &Home, words: Vec<String>) -> Vec<(Vec<String>, String)> {
    let help = home.command(&[]).args(&words).arg("--help").finish().success();
    let list = if words.is_empty() { &help } else { help.split("Commands:").nth(1).unwrap_or_default() };
    let lines = list.lines().skip(1).take_while(|line| words.is_empty() || !line.is_empty());
    let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let inner = names.filter(|name| !["", "help", "launcher"].contains(name));
    let inner: Vec<_> = inner.flat_map(|name| commands(home, [&words[..], &[name.into()]].concat())).collect();
    (!words.is_empty()).then_some((words, help)).into_iter().chain(inner).collect()
}

#[test]
fn every_command_takes_the_common_flags_and_refuses_bad_usage_alike() {
    let home = Home::new();
    let all = commands(&home, Vec::new());
    assert!(all.len() > 55);
    for (words, help) in all {
        ["--json", "--config-dir"].iter().for_each(|flag| assert_has(&help, flag));
        assert_eq!(
            help.contains("--cli <") || help.contains(": --cli]"),
            help.contains("--vendor <") || help.contains(": --vendor]"),
            "{words:?}"
        );
        let durations = help.lines().filter_map(|line| line.trim().split_once(" <DURATION>"));
        let bad = durations.map(|(flag, _)| (format!("{flag}=soon"), "such as 30s"));
        for (flag, said) in bad.chain([("--no-such\x1b[2J\x07".into(), "--no-such")]) {
            let refused = home.command(&[]).args(&words).args([&flag, "--json"]).finish().exits(2);
            assert_class(&refused.json(), "refused");
            assert_has(&refused.json()["message"], said);
            assert!(
                refused.stderr.starts_with("launcher: error: ") && refused.stderr.contains("\n  hint: "),
                "{refused:?}"
            );
            assert!(!refused.stderr.contains(['\x1b', '\x07']), "{refused:?}");
        }
    }
}

#[test]
fn with_json_stdout_holds_nothing_else() {
    let home = Home::new().with_commit();
    home.commit("harness.config.json", r#"{"launcher":{"turnSentinelDir":"../turns"}}"#);
    let lines = "trust --yes|hook list|hook post-checkout|hook install|hook uninstall|trust --revoke|health|health reset|\
        doctor|config show|roster|cli --cli demo --prompt hi --log ../log|replay --log ../log|\
        launch --cli demo --task t --prompt hi|wait t|read t|keys t x|explain t|ls|\
        autopilot add --cli demo --prompt demo:write|autopilot pause|autopilot tick|autopilot resume|autopilot cancel 1|\
        autopilot retry 1|autopilot run --foreground --until-idle|autopilot status|autopilot logs 1|autopilot merge 1|\
        autopilot clean|autopilot run --until-idle|autopilot stop|flow example ../example|\
        flow new ../run --recipe implementation --execution synthetic|flow cancel ../run --by me|\
        plugin list|plugin info demo|plugin test demo|plugin wit ../wit|plugin new mine|plugin record one --session t";
    for line in lines.split('|') {
        // The flag may come before the command too.
        let printed = home.command(&["--json"]).args(line.split(' ')).finish().success();
        assert!(!json_lines(&printed).is_empty(), "{line}");
    }
    let conversation =
        json_lines(&home.command(&["session", "--cli", "demo", "--json"]).feed("hi\n/dump\n/what\n").stdout);
    assert_eq!(
        [&conversation[0]["class"], &conversation[1]["command"], &conversation[2]["class"]],
        ["ok", "dump", "refused"]
    );
    assert_class(&home.run(&["attach", "t", "--json"]).result(), "refused");
}

#[test]
fn only_help_on_a_terminal_has_colour_and_no_color_turns_it_off() {
    let home = Home::new();
    assert!(!home.run(&["cli", "--help"]).success().contains('\x1b'));
    Terminal::run(&home.command(&["cli", "--help"])).expect("\x1b[4mUsage:");
    Terminal::run(home.command(&["cli", "--help"]).env("NO_COLOR", "1")).expect("\nUsage: launcher cli");
}

#[test]
fn an_agents_words_drive_no_terminal_from_any_report() {
    let said = r"a\u001b[2Jb\u009b2Jc\u0007";
    let result = format!(r#"{{"type":"result","is_error":true,"api_error_status":401,"result":"{said}"}}"#);
    let home = Home::posing_as("claude", &format!("printf '%s\\n' '{result}'")).with_commit();
    home.add("claude", "a\x1b[2J", &[]);
    home.drain();
    for line in ["cli --cli claude --prompt hi --log log", "replay --log log", "autopilot status", "autopilot logs 1"] {
        for flags in [&[][..], &["--json"]] {
            let Finished { stdout, stderr, .. } = home.command(flags).args(line.split(' ')).finish();
            let printed = stdout + &stderr;
            assert!(
                printed.contains("2Jc") && !printed.contains(|c: char| c.is_control() && c != '\n'),
                "{line}: {printed:?}"
            );
        }
    }
}
