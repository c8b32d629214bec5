//! `launcher validate`.

use crate::support::*;

fn validate(home: &Home, flags: &[&str], code: i32) -> String {
    let printed = home.run(&[&["validate", "--timeout", "100s"], flags].concat()).exits(code).stdout;
    home.read(&format!("work/{}", printed.rsplit_once("report: ").unwrap().1.trim()))
}

#[test]
fn the_synthetic_scenarios_pass_with_their_evidence() {
    let report = validate(&Home::new(), &["--synthetic-only", "--include-manual=false"], 0);
    for part in ["**PASS**", "contains 1b5b: true", "output size 52480000 bytes", "log size", "peak memory"] {
        assert_has(&report, part);
    }
    assert!(!report.contains("TUI"));
}

#[test]
fn a_missing_program_or_key_blocks_and_a_refused_flag_fails() {
    let home = Home::posing_as("codex", "echo 'error: unexpected argument <b>|`--json`' >&2; exit 2");
    home.config("cli.d/claude.toml", "command = ['not-installed']");
    let report = validate(&home, &["--cli-scope", "claude,demo"], 2);
    for part in [
        "| cli claude | BLOCKED",
        "| cli demo | PASS",
        "| api openai | BLOCKED",
        "| TUI session | PASS",
        "classify: ok",
        "Manual TUI recipe",
    ] {
        assert_has(&report, part);
    }
    validate(&home, &["--cli-scope", "claude", "--allow-blocked"], 0);
    let report = validate(&home, &["--offline", "--cli-scope", "codex", "--allow-blocked"], 1);
    assert_has(&report, r"bad_invocation: error: unexpected argument \<b\>\|\`--json\`");
    assert_has(&report, "| api google | PASS");
}

#[test]
fn offline_an_agent_gets_nothing_of_the_users() {
    let mut home = Home::new();
    home.agent("claude", &format!("env >> {:?}", home.path("work/variables")), "env.CLAUDE_CONFIG_DIR = '/real'");
    home.set("ANTHROPIC_AUTH_TOKEN", "real-token");
    validate(&home, &["--offline", "--cli-scope", "claude", "--include-api=false"], 1);
    let variables = home.read("work/variables");
    assert!(
        !variables.contains("real") && !variables.contains(&format!("HOME={}\n", home.path("").display())),
        "{variables}"
    );
    assert_has(variables, "ANTHROPIC_BASE_URL=http://127.0.0.1:");
}
