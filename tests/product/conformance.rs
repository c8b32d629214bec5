//! `plugin test`.

use serde_json::Value;

use crate::support::*;

fn named<'a>(report: &'a Value, status: &str) -> Vec<&'a str> {
    let checks = report["checks"].as_array().unwrap().iter();
    checks.filter(|check| check["status"] == status).map(|check| check["name"].as_str().unwrap()).collect()
}

#[test]
fn every_built_in_plugin_passes() {
    let (home, mut screens) = (Home::new(), 0);
    let plugins = home.run(&["plugin", "list", "--json"]).json();
    assert!(plugins.as_array().unwrap().len() >= 16);
    for plugin in plugins.as_array().unwrap() {
        let report = home.run(&["plugin", "test", plugin["name"].as_str().unwrap(), "--json"]).exits(0).json();
        let passed = named(&report, "passed");
        screens += passed.iter().filter(|name| name.starts_with("screens/")).count();
        if ["claude", "codex", "gemini", "opencode", "openai", "anthropic", "google"]
            .iter()
            .any(|name| plugin["name"] == *name)
        {
            assert!(passed.contains(&"law/answer-never-changes-class"), "{report}");
        }
    }
    assert_eq!(screens, 140);
}

#[test]
#[cfg(unix)]
fn a_wrong_plugin_is_caught_by_its_law_alone() {
    let home = Home::new();
    plain_plugin(&home, "");
    let lawful = home.run(&["plugin", "test", "plain", "--json"]).exits(0).json();
    let laws: Vec<_> = named(&lawful, "passed").iter().filter_map(|name| name.strip_prefix("law/")).collect();
    assert_eq!(laws.len(), 7);
    for law in laws {
        plain_plugin(&home, law);
        let report = home.run(&["plugin", "test", "plain", "--json"]).exits(1).json();
        assert_eq!(named(&report, "failed"), [format!("law/{law}")], "{report}");
    }
}

#[test]
#[cfg(unix)]
fn a_failure_shows_the_case_and_a_diff() {
    let home = Home::new();
    plain_plugin(&home, "");
    home.write("work/plain/cases/turns/ok/events", "text \"Goodbye\"\ncompleted\n");
    let report = home.run(&["plugin", "test", "plain"]).exits(1).stdout;
    ["FAIL  turns/ok", "-text \"Goodbye\"", "+text \"Hello there\""].iter().for_each(|part| assert_has(&report, part));

    home.run(&["plugin", "test", "plain", "--update"]).success();
    let saved_on_windows = format!("\u{feff}{}", home.read("work/plain/cases/turns/ok/events").replace('\n', "\r\n"));
    home.write("work/plain/cases/turns/ok/events", saved_on_windows);
    home.run(&["plugin", "test", "plain"]).success();
}

#[test]
#[cfg(unix)]
fn a_log_and_a_screen_become_cases_without_secrets() {
    let (mut home, secret) = (Home::new(), "a-secret-of-no-known-shape");
    home.set("MY_API_KEY", secret);
    home.cli("demo", &format!("say {secret}"), &["--bypass", "--log", "log"]).finish().success();
    assert_has(home.read("work/log"), secret);
    home.run(&["plugin", "record", "first", "--log", "log"]).success();
    home.run(&["plugin", "record", "first", "--log", "log"]).refused(&["exists"]);
    home.launch("demo", &format!("say {secret}"), &[]);
    home.run(&["wait", "t"]).success();
    home.run(&["plugin", "record", "idle", "--session", "t"]).success();
    for file in ["turns/first/stdout", "screens/idle.ansi"] {
        let recorded = home.read(&format!("work/cases/{file}"));
        assert!(recorded.contains("say") && !recorded.contains(secret), "{recorded}");
    }
    let report = home.run(&["plugin", "test", "demo", "--cases", "cases", "--json"]).exits(0).json();
    assert_eq!(named(&report, "passed")[..2], ["turns/first", "screens/idle.ansi"]);
}
