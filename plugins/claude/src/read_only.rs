//! Makes `read-only` true although the user's or the project's settings allow more.
//!
//! Claude Code has no switch that drops allow rules and keeps deny rules. But an `ask` rule beats an `allow` rule,
//! so each allow rule that could write is repeated as one that asks.

use launcher_sdk::cli_adapter::Request;
use launcher_sdk::json::{self, items, text};
use launcher_sdk::project;
use launcher_sdk::questions::{self, Unanswered};
use serde_json::{Value, json};

use crate::untrusted::SETTINGS;

pub const FOLDER_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

const READING_TOOLS: [&str; 8] = ["Read", "Glob", "Grep", "WebFetch", "WebSearch", "Skill", "Task", "Agent"];
const READING_COMMANDS: [&str; 11] =
    ["ls", "cat", "grep", "head", "tail", "wc", "pwd", "git status", "git diff", "git log", "git show"];

pub fn config_folder(request: &Request) -> &str {
    request.variable(FOLDER_VARIABLE).unwrap_or("~/.claude")
}

/// The settings that take back what the files allow, if they allow anything.
pub fn settings(request: &Request) -> Option<Value> {
    let user = format!("{}/settings.json", config_folder(request));
    let of_project =
        project::ancestors(&request.cwd).into_iter().flat_map(|folder| SETTINGS.map(|name| format!("{folder}/{name}")));
    let (mut ask, mut sandboxed) = (Vec::new(), false);
    for file in of_project.chain([user]) {
        match questions::read_file(&file, u32::MAX) {
            Ok(bytes) => {
                let settings = json::value(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'));
                ask.extend(items(&settings["permissions"]["allow"]).iter().map(text).filter_map(asking_rule));
                sandboxed |= settings["sandbox"]["enabled"] == true;
            }
            Err(Unanswered::NotGranted) => {
                ask.extend(["Bash", "PowerShell", "Edit", "Write", "NotebookEdit"].map(String::from))
            }
            // Then Claude Code cannot read it either.
            Err(Unanswered::NotFound | Unanswered::Unreadable) => {}
        }
    }
    ask.sort();
    ask.dedup();
    (sandboxed || !ask.is_empty())
        .then(|| json!({ "permissions": { "ask": ask }, "sandbox": { "autoAllowBashIfSandboxed": false } }))
}

fn asking_rule(allowed: &str) -> Option<String> {
    let (tool, pattern) = allowed.split_once('(').unwrap_or((allowed, ""));
    let command = pattern.trim_end_matches([')', '*', ':', ' ']);
    match tool {
        _ if READING_TOOLS.contains(&tool) => None,
        "Bash" if READING_COMMANDS.contains(&command) => {
            command.starts_with("git").then(|| "Bash(git *--output*)".into())
        }
        _ => Some(allowed.to_owned()),
    }
}
