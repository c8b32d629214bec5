//! The manual's commands run as written.

use std::fs;

use crate::support::*;

/// Runs a page's `sh` blocks in one shell, and returns what they printed.
fn run_page(mut home: Home, page: &str) -> String {
    let text = fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let script: String = text.split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect();
    home.for_an_author();
    home.program("sh").args(["-ec", &script]).finish().success()
}

#[test]
fn each_pages_commands_run_in_a_fresh_repository() {
    for (page, printed) in [
        ("turns.md", "classify"),
        ("live-sessions.md", "now the tests"),
        ("hooks.md", "redirect-guard"),
        ("autopilot.md", "cleaned item 1"),
        ("workspaces.md", "README\ndemo-notes.txt\n"),
        ("flows.md", "state: accepted"),
        ("plugins.md", "0 failed"),
    ] {
        assert_has(run_page(Home::new().with_commit(), page), printed);
    }
}

#[test]
fn an_author_gets_from_an_empty_folder_to_an_installed_plugin() {
    let printed = run_page(Home::new(), "writing-plugins.md");
    ["ok    turns/greeting", "installed my-agent", "removed my-agent"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
}
