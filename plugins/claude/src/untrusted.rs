//! Without a terminal Claude Code trusts any folder, and runs its hooks, MCP servers and key helpers.
//!
//! The switch that stops this also drops the folder's instructions and deny rules, so those are given back.

use std::collections::BTreeMap;

use launcher_sdk::cli_adapter::{Launch, Mode, Request};
use launcher_sdk::json::{self, items, text};
use launcher_sdk::{Actions, project, questions};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::read_only::FOLDER_VARIABLE;

pub const INSTRUCTIONS_VARIABLE: &str = "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD";
const LOCAL_SETTINGS: &str = ".claude/settings.local.json";
pub const SETTINGS: [&str; 2] = [".claude/settings.json", LOCAL_SETTINGS];
const EXTENSIONS: [&str; 4] = [".mcp.json", ".claude/agents", ".claude/commands", ".claude/skills"];
/// Claude Code reads these from an added folder by itself, with their imports.
const SHARED_INSTRUCTIONS: [&str; 2] = ["CLAUDE.md", ".claude/CLAUDE.md"];
const NESTED_INSTRUCTIONS: &str = "Before you work in a subfolder of the project, read its CLAUDE.md if it has one.";

/// What Claude Code keeps of each project in the user's own files.
#[derive(Default, Deserialize)]
struct State {
    projects: BTreeMap<String, Project>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Project {
    has_trust_dialog_accepted: bool,
    mcp_servers: Map<String, Value>,
    disabled_mcp_servers: Vec<String>,
}

impl State {
    fn read(request: &Request) -> Self {
        let file = format!("{}/.claude.json", request.variable(FOLDER_VARIABLE).unwrap_or("~"));
        json::borrowed(&project::read(&file)).unwrap_or_default()
    }

    fn of(&self, folder: &str) -> Option<&Project> {
        // Its keys have slashes on Windows too.
        self.projects.get(&if folder.starts_with('/') { folder.into() } else { folder.replace('\\', "/") })
    }
}

/// Leaves out the configuration of a folder that nobody trusts. Returns what to add to the system prompt.
pub fn leave_out(request: &Request, launch: &mut Launch, out: &mut Actions) -> Option<String> {
    // The interface asks by itself.
    if request.mode == Mode::Interactive || request.trust_folder || request.own_flag(&["--setting-sources"]).is_some() {
        return None;
    }
    let state = State::read(request);
    let original = request.worktree_of.as_ref().unwrap_or(&request.cwd);
    if project::folders(original).iter().filter_map(|folder| state.of(folder)).any(|it| it.has_trust_dialog_accepted) {
        return None;
    }
    launch.flags(&["--setting-sources=user"]);
    if !project::find(&[&request.cwd], &[&SHARED_INSTRUCTIONS[..], &[".claude/rules"]].concat()).is_empty() {
        launch.option("--add-dir", Some(&request.cwd));
        launch.variable(INSTRUCTIONS_VARIABLE, "1");
    }
    if let Some(project) = state.of(project::top(original).unwrap_or(original)) {
        keep_users_servers(project, request, launch);
    }

    let mut left_out = keep_deny_rules(&request.cwd, launch);
    left_out.extend(project::find(&project::ancestors(&request.cwd), &EXTENSIONS));
    let mut addition = instructions(&request.cwd);
    // Claude Code refuses a second addition.
    if let Some(flag) = request.own_flag(&["--append-system-prompt", "--append-system-prompt-file"])
        && addition.take().is_some()
    {
        left_out.push(format!("any instructions but its own CLAUDE.md and rules, since {flag} takes their place"));
    }
    project::left_out(&left_out).into_iter().for_each(|warning| out.warn(warning));
    addition
}

/// The servers that the user added for this project alone go with the folder's settings, though they are not its own.
fn keep_users_servers(project: &Project, request: &Request, launch: &mut Launch) {
    let mut servers = project.mcp_servers.clone();
    servers.retain(|name, _| !project.disabled_mcp_servers.contains(name));
    if !servers.is_empty() && request.own_flag(&["--strict-mcp-config"]).is_none() {
        let file = launch.file(request, "mcp.json", json!({ "mcpServers": servers }).to_string());
        launch.option("--mcp-config", Some(&file));
    }
}

/// Returns the files of settings that there are.
fn keep_deny_rules(cwd: &str, launch: &mut Launch) -> Vec<String> {
    let mut files = Vec::new();
    let mut keep = |folder: &str, names: &[&str], root: &str| {
        for file in project::find(&[folder], names) {
            restricting_rules(&file, root).iter().for_each(|rule| launch.option("--disallowedTools", Some(rule)));
            files.push(file);
        }
    };
    for folder in project::folders(cwd) {
        keep(folder, &SETTINGS, folder);
    }
    // A worktree shares the local settings of its main checkout.
    if let Some(main) = project::claimed_main_checkout(cwd) {
        keep(&main, &[LOCAL_SETTINGS], project::top(cwd).unwrap_or(cwd));
    }
    files
}

/// The rules that deny or ask, which come to the same with nobody to answer.
fn restricting_rules(file: &str, root: &str) -> Vec<String> {
    let settings = json::value(&project::read(file));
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
    for rules in project::find(&folders, &[".claude/rules"]) {
        parts
            .push(format!("Before you work on a file, read those of the project's rules in {rules} that apply to it."));
    }
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}
