//! What a new user runs first.

use crate::support::*;

#[test]
fn the_overview_groups_the_commands_and_each_has_an_example_and_completes() {
    let home = Home::new();
    let (overview, completions) = (home.run(&[]).exits(2).stderr, home.run(&["completions", "bash"]).success());
    assert_has(&overview, "Live sessions:\n  roster");
    let listed = overview
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| *name != "launcher");
    let commands: Vec<_> = listed.collect();
    assert!(commands.len() > 25, "{overview}");
    for command in commands {
        assert_has(home.run(&[command, "--help"]).success(), "Example");
        assert_has(&completions, command);
    }
    assert_has(completions, "--prompt-file");
    assert_has(home.run(&["completions", "--man"]).success(), ".TH launcher");
}

#[test]
fn doctor_tells_what_is_missing_from_what_is_broken_and_prints_no_key() {
    let mut home = Home::new();
    home.set("OPENAI_API_KEY", "the-value-of-the-key").set("PATH", "/nowhere");
    let report = home.run(&["doctor"]).success();
    ["ok      api openai", "absent  api anthropic", "absent  agent claude", "ok      agent demo"]
        .iter()
        .for_each(|it| assert_has(&report, it));
    assert!(!report.contains("the-value"));
    home.config("cli.d/mine.toml", "comand = ['x']");
    assert_has(home.run(&["doctor"]).exits(1).stdout, "mine.toml:1");
}

#[test]
fn config_show_gives_each_values_origin_without_secrets() {
    let home = Home::new();
    let path = home.config("cli.d/claude.toml", "model = 'mine'\nenv.MY_TOKEN = 'a-private-value'");
    home.config("api.d/openai.toml", "settings.headers.x-auth = 'another-private-value'");
    let shown = home.run(&["config", "show"]).success();
    assert_has(&shown, &format!("model = \"mine\"  # {}", path.display()));
    assert_has(&shown, "adapter = \"claude\"  # built-in");
    assert!(!shown.contains("private-value"), "{shown}");
    home.run(&["config", "show", "clade"]).refused(&["claude"]);
}
