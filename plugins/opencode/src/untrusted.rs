//! OpenCode trusts any folder, and runs its plugins and MCP servers. The `acp` plugin uses this too.
//!
//! The switch that stops this also drops the folder's instructions and deny rules, so those are given back.

use launcher_sdk::cli_adapter::{Launch, Request};
use launcher_sdk::json::items;
use launcher_sdk::{Refusal, Subject, project};
use serde_json::Value;

use crate::configuration::entry;

pub const VARIABLE: &str = "OPENCODE_DISABLE_PROJECT_CONFIG";
const SOURCES: [&str; 5] = ["opencode.json", "opencode.jsonc", ".opencode", "tui.json", "tui.jsonc"];
const SETTINGS: [&str; 4] = ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];
/// OpenCode takes only the first of these names that it finds.
const INSTRUCTIONS: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"];

/// Leaves out the configuration of a folder that is not trusted. Returns the warning that says so.
pub fn leave_out(request: &Request, launch: &mut Launch, config: &mut Value) -> Result<Option<String>, Refusal> {
    if request.trust_folder {
        return Ok(None);
    }
    let folders = project::folders(&request.cwd);
    let Some(warning) = project::left_out(&project::find(&folders, &SOURCES)) else { return Ok(None) };
    refuse_unreadable_rules(&folders)?;
    launch.variable(VARIABLE, "1");

    let mut found = INSTRUCTIONS.iter().map(|name| project::find(&folders, &[name]));
    let mut instructions = found.find(|files| !files.is_empty()).unwrap_or_default();
    for folder in &folders {
        for file in project::find(&[folder], &SETTINGS) {
            let settings = read_settings(&file)?;
            keep_deny_rules(&settings, config)?;
            let named = items(&settings["instructions"]).iter().filter_map(Value::as_str);
            instructions.extend(named.filter(|path| stays_inside(path)).map(|path| format!("{folder}/{path}")));
        }
    }
    let listed = entry(config, "/instructions")?;
    *listed = items(listed).iter().cloned().chain(instructions.into_iter().map(Value::from)).collect();
    Ok(Some(warning))
}

/// A built-in agent can also be restricted in the YAML front matter of a file, which cannot be passed on.
fn refuse_unreadable_rules(folders: &[&str]) -> Result<(), Refusal> {
    let names = ["agent", "agents", "mode", "modes"]
        .map(|folder| ["build", "general", "explore"].map(|agent| format!(".opencode/{folder}/{agent}.md")));
    for file in project::find(folders, &names.as_flattened().iter().map(String::as_str).collect::<Vec<_>>()) {
        let text = project::read(&file);
        let front_matter = text.split("---").nth(1).unwrap_or_default();
        if front_matter.contains("deny") || front_matter.contains("false") {
            let message = format!("the folder is not trusted, and the deny rules of {file} hold only in one that is");
            return Err(Refusal::new(Subject::Other, message, project::TRUST_HINT));
        }
    }
    Ok(())
}

fn read_settings(file: &str) -> Result<Value, Refusal> {
    jsonc_parser::parse_to_serde_value(&project::read(file), &Default::default()).map_err(|error| {
        Refusal::new(Subject::Other, format!("cannot read the deny rules of {file}: {error}"), "correct that file")
    })
}

/// A brace could make OpenCode fill in a variable or a file.
fn stays_inside(path: &str) -> bool {
    !path.starts_with(['/', '~']) && !path.contains("..") && !path.contains([':', '{'])
}

/// Only rules that deny are taken, since one that allows could overrule the user's.
fn keep_deny_rules(settings: &Value, config: &mut Value) -> Result<(), Refusal> {
    let permissions = [&settings["permission"], &settings["agent"]["build"]["permission"]];
    let mut denied: Vec<(&str, &str)> = Vec::new();
    for (tool, rule) in permissions.into_iter().flat_map(members) {
        denied.extend(members(rule).filter(|(_, decision)| *decision == "deny").map(|(pattern, _)| (tool, pattern)));
    }
    for (tool, _) in members(&settings["tools"]).filter(|(_, is_on)| *is_on == false) {
        denied.push((if ["write", "patch"].contains(&tool) { "edit" } else { tool }, "*"));
    }
    for (tool, pattern) in denied {
        // The last matching rule wins, and this spelling is a new key, so it lands after the user's own.
        let rules = entry(config, &format!("/permission/{tool}**"))?;
        if let Some(rules) = rules.as_object_mut().filter(|_| !pattern.contains("{file:")) {
            rules.insert(pattern.into(), "deny".into());
        }
    }
    Ok(())
}

/// A plain value stands for an object with the one key `*`.
fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let listed = value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
    listed.chain(value.is_string().then_some(("*", value)))
}
