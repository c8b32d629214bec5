//! Which commands Claude Code may run, and in which shell.

use launcher_sdk::cli_adapter::{Launch, Request};
use launcher_sdk::commands::{self, Allowed, Commands, Containment};
use serde_json::{Value, json};

pub const TEMPORARY_VARIABLE: &str = "CLAUDE_CODE_TMPDIR";
pub const SHELL_VARIABLE: &str = "CLAUDE_CODE_SHELL";

pub struct Shell;

impl Commands for Shell {
    fn containment(_program: &[String]) -> Option<Containment> {
        Some(Containment::through_bash(&["Bash"], false))
    }
}

/// `settings` are this run's, which outrank the user's.
pub fn configure(request: &Request, launch: &mut Launch, settings: &mut Option<Value>) {
    let mut rules = match commands::allowed(request) {
        Allowed::Any => vec!["Bash".to_owned()],
        Allowed::Listed(patterns) => patterns.iter().flat_map(|pattern| rules_for(pattern)).collect(),
    };
    for path in commands::opened(request) {
        let inside = if path.ends_with('/') { "**" } else { "" };
        rules.extend(["Read", "Edit"].map(|tool| format!("{tool}(/{path}{inside})")));
    }
    // Changes there go with the turn. The rule also lets it read there, which must not uncover what is hidden.
    let tmp_is_harmless =
        commands::contained().is_some_and(|it| !it.hidden.iter().any(|path| path.starts_with("/tmp/")));
    if commands::allowed(request) == Allowed::Any && tmp_is_harmless {
        rules.push("Edit(//tmp/**)".into());
    }
    rules.iter().for_each(|rule| launch.option("--allowedTools", Some(rule)));
    // It does not heed TMPDIR.
    if let Some(folder) = commands::temporary_folder() {
        launch.variable(TEMPORARY_VARIABLE, folder);
    }
    // Its prefix for commands would also cut its hooks and MCP servers off the network.
    if let Some(bash) = commands::bash() {
        if request.own_flag(&["--settings"]).is_none() {
            settings.get_or_insert_default()["env"] = json!({ SHELL_VARIABLE: bash });
        }
        launch.variable(SHELL_VARIABLE, bash);
    }
}

/// It judges each part of a compound command by itself.
fn rules_for(pattern: &str) -> Vec<String> {
    commands::parts(pattern).map(|part| format!("Bash({})", part.replace('(', "\\(").replace(')', "\\)"))).collect()
}
