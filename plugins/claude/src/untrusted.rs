//! Without a terminal Claude Code trusts any folder, and runs its hooks, MCP servers and key helpers.
//!
//! The switch that stops this also drops the folder's instructions and deny rules, so those are given back.

use std::collections::BTreeMap;

use launcher_sdk::cli_adapter::{Launch, Mode, Request};
use launcher_sdk::json::{self, items, text};
use launcher_sdk::{Actions, project, questions};
use serde::Deserialize;

use crate::read_only::FOLDER_VARIABLE;

pub const INSTRUCTIONS_VARIABLE: &str = "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD";
const SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
const EXTENSIONS: [&str; 4] = [".mcp.json", ".claude/agents", ".claude/commands", ".claude/skills"];
/// Claude Code reads these from an added folder by itself, with their imports.
const SHARED_INSTRUCTIONS: [&str; 2] = ["CLAUDE.md", ".claude/CLAUDE.md"];
const NESTED_INSTRUCTIONS: &str = "Before you work in a subfolder of the project, read its CLAUDE.md if it has one.";

#[derive(Deserialize)]
struct State {
    projects: BTreeMap<String, Project>,
}

#[derive(Deserialize)]
struct Project {
    #[serde(default, rename = "hasTrustDialogAccepted")]
    is_trusted: bool,
}

/// Leaves out the configuration of a folder that nobody trusts. Returns what to add to the system prompt.
pub fn leave_out(request: &Request, launch: &mut Launch, out: &mut Actions) -> Option<String> {
    // The interface asks by itself.
    let is_settled =
        request.mode == Mode::Interactive || request.trust_folder || request.own_flag(&["--setting-sources"]).is_some();
    if is_settled || is_trusted_by_claude(request) {
        return None;
    }
    launch.flags(&["--setting-sources=user"]);
    launch.option("--add-dir", Some(&request.cwd));
    launch.variable(INSTRUCTIONS_VARIABLE, "1");

    let folders = project::folders(&request.cwd);
    let mut left_out = project::find(&folders, &SETTINGS);
    for rule in left_out.iter().flat_map(|file| restricting_rules(file)) {
        launch.option("--disallowedTools", Some(&rule));
    }
    left_out.extend(project::find(&project::ancestors(&request.cwd), &EXTENSIONS));
    project::left_out(&left_out).into_iter().for_each(|warning| out.warn(warning));
    // Claude Code refuses a second addition.
    let has_own_addition = request.own_flag(&["--append-system-prompt", "--append-system-prompt-file"]).is_some();
    instructions(&request.cwd).filter(|_| !has_own_addition)
}

fn is_trusted_by_claude(request: &Request) -> bool {
    let state = project::read(&format!("{}/.claude.json", request.variable(FOLDER_VARIABLE).unwrap_or("~")));
    let Some(State { projects }) = json::borrowed(&state) else { return false };
    let trusts = |folder: &&str| {
        // Its keys have slashes on Windows too.
        let key = if folder.starts_with('/') { folder.to_string() } else { folder.replace('\\', "/") };
        projects.get(&key).is_some_and(|project| project.is_trusted)
    };
    project::folders(request.worktree_of.as_ref().unwrap_or(&request.cwd)).iter().any(trusts)
}

/// The rules that deny or ask, which come to the same with nobody to answer.
fn restricting_rules(file: &str) -> Vec<String> {
    let settings = json::value(&project::read(file));
    let root = file.rsplit_once("/.claude/").map_or("", |(root, _)| root);
    let rules = items(&settings["permissions"]["deny"]).iter().chain(items(&settings["permissions"]["ask"]));
    rules.map(|rule| anchored(text(rule), root)).filter(|rule| !rule.is_empty()).collect()
}

/// In a rule, one leading slash stands for the project of the settings file, and two for the root.
fn anchored(rule: &str, root: &str) -> String {
    match rule.split_once("(/") {
        Some((tool @ ("Read" | "Edit" | "Write"), path)) if !path.starts_with('/') && root.starts_with('/') => {
            format!("{tool}(/{root}/{path}")
        }
        _ => rule.to_owned(),
    }
}

/// The instructions that adding the working folder does not bring. Adding those above it would make them writable.
fn instructions(cwd: &str) -> Option<String> {
    let mut folders = project::ancestors(cwd);
    folders.reverse();
    let shared = project::find(&folders, &SHARED_INSTRUCTIONS);
    let mut files = project::find(&folders[..folders.len() - 1], &SHARED_INSTRUCTIONS);
    files.extend(project::find(&folders, &["CLAUDE.local.md"]));
    if shared.is_empty() {
        files.extend(project::find(&folders, &["AGENTS.md"]));
    }
    // A link in a repository must not send one of the user's files to the model.
    let boundary = format!("{}/", project::top(cwd).unwrap_or(cwd));
    files.retain(|file| {
        !file.starts_with(&boundary) || questions::resolve_path(file).is_ok_and(|real| real.starts_with(&boundary))
    });
    let mut parts: Vec<String> =
        files.iter().map(|file| format!("The project's instructions in {file}:\n\n{}", project::read(file))).collect();
    if !shared.is_empty() {
        parts.push(NESTED_INSTRUCTIONS.into());
    }
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}
