//! Codex's arguments.

use launcher_sdk::cli_adapter::{Abilities, Description, HookRegistration, Launch, Mode, OutputKind, Request, strings};
use launcher_sdk::{Permission, Refusal, Subject, commands, project};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::mcp::{self, Approvals};
use crate::{log, shell};

const PERMISSION_FLAGS: [&str; 5] =
    ["--sandbox", "-s", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox", "--yolo"];

const LOG_VARIABLE: &str = "RUST_LOG";

pub fn describe() -> Description {
    // A write that the sandbox refuses leaves no event, so denials cannot be told.
    let abilities = Abilities::all() - Abilities::DENIALS - Abilities::COST - Abilities::RUNNING_COST;
    Description {
        efforts: Some(strings(&["none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra"])),
        permissions: vec![Permission::ReadOnly, Permission::Edit, Permission::Full],
        variables: strings(&[LOG_VARIABLE, mcp::HOME_VARIABLE]),
        hooks: Some(HookRegistration {
            file: "hooks.json".into(),
            folder: ".codex".into(),
            folder_variable: Some(mcp::HOME_VARIABLE.into()),
            events: strings(&["SessionStart", "PreToolUse", "Stop", "Interrupt"]),
            note: Some("Codex skips it until you have started `codex` once and trusted the hooks".into()),
        }),
        ..Description::new(OutputKind::Structured, abilities)
    }
}

pub fn build(request: &Request, launch: &mut Launch) -> Result<(), Refusal> {
    request.forbid_permission_flags(&PERMISSION_FLAGS)?;
    let headless = request.mode != Mode::Interactive;
    let mut tables = Vec::from_iter(request.trust_folder.then(|| trusted_projects(&request.cwd)));
    if headless && request.permission == Some(Permission::ReadOnly) {
        let mut approvals = Approvals::of_user(request);
        let of_project = Approvals::of_project(request);
        if let Some(listing) = &request.probed {
            approvals.add_listed(of_project, listing);
        } else if !of_project.is_empty() {
            launch.probe(&["mcp", "list", "--json"]);
            tables.iter().for_each(|table| launch.flags(&["-c", table]));
            return Ok(());
        }
        tables.extend(approvals.withdrawal());
    }
    // Without `--no-daemon` the turns run in a shared process that outlives the session.
    launch.flags(if headless { &["exec", "--json"] } else { &["--no-daemon"] });
    // After the user's own overrides, a whole table would replace them.
    tables.iter().for_each(|table| launch.flags(&["-c", table]));
    launch.arguments.extend(request.arguments.iter().cloned());
    launch.permission_flags(match request.permission {
        Some(Permission::Full) => &["--sandbox", "danger-full-access"],
        Some(Permission::Edit) => &["--sandbox", "workspace-write"],
        _ => &["--sandbox", "read-only"],
    });
    shell::configure(request, launch);
    let is_contained = commands::contained().is_some();
    if headless && (request.permission == Some(Permission::ReadOnly) || is_contained) {
        // A command that a rule allows runs outside the sandbox.
        launch.flags(&["--ignore-rules"]);
    }
    if headless && request.granted.iter().any(|name| name == LOG_VARIABLE) {
        turn_on_log(request, launch);
    }
    if headless && request.trust_folder {
        launch.flags(&["--skip-git-repo-check"]);
    }
    launch.option("--model", request.model.as_deref());
    let approval =
        if headless || is_contained || request.permission == Some(Permission::Full) { "never" } else { "on-request" };
    configure(launch, "approval_policy", Some(approval));
    configure(launch, "model_reasoning_effort", request.effort.as_deref());
    configure(launch, "developer_instructions", request.system_prompt.as_deref());
    request.hook_command.iter().for_each(|command| add_hooks(launch, command));
    if let Some(id) = &request.resume {
        if !is_uuid(id) {
            let message = format!("{id:?} is not a thread id, and Codex would silently start a new thread");
            return Err(Refusal::new(Subject::Resume, message, "pass the conversation_id of an earlier result"));
        }
        if request.system_prompt.is_some() && !request.continuing {
            let message = "Codex keeps a resumed thread's instructions, and would ignore the addition";
            return Err(Refusal::new(Subject::SystemPrompt, message, "put the text into the prompt"));
        }
        launch.flags(&["resume", id]);
    }
    if headless {
        launch.flags(&["-"]);
    }
    Ok(())
}

/// Whether the thread may have earlier turns.
pub fn resumes(request: &Request) -> bool {
    request.resume.is_some() || request.own_flag(&["resume", "fork"]).is_some()
}

/// Adds our part of the log to the user's. Codex's commands get the variable as the user had it.
fn turn_on_log(request: &Request, launch: &mut Launch) {
    let users = request.variable(LOG_VARIABLE);
    let base = users.filter(|filter| !filter.is_empty()).unwrap_or("error");
    launch.variable(LOG_VARIABLE, format!("{base},{}", log::filter()));
    match users {
        Some(_) => configure(launch, "shell_environment_policy.set.RUST_LOG", users),
        None => configure(launch, "shell_environment_policy.filters.RUST_LOG", Some("exclude")),
    }
}

/// Adds our hook for this run, with the hash by which Codex trusts this one hook and no other.
fn add_hooks(launch: &mut Launch, command: &str) {
    const TIMEOUT_S: u32 = 60;
    let mut trusted = Vec::new();
    for (event, key) in [("SessionStart", "session_start"), ("PreToolUse", "pre_tool_use")] {
        launch.flags(&[
            "-c",
            &format!("hooks.{event}=[{{hooks=[{{type=\"command\",command={},timeout={TIMEOUT_S}}}]}}]", json!(command)),
        ]);
        // The hash is of this JSON, with its keys in order.
        let identity = json!({ "event_name": key, "hooks": [{ "async": false, "command": command, "timeout": TIMEOUT_S, "type": "command" }] });
        let hash = Sha256::digest(identity.to_string());
        trusted.push(format!(
            "\"/<session-flags>/config.toml:{key}:0:0\"={{enabled=true,trusted_hash=\"sha256:{hash:x}\"}}"
        ));
    }
    launch.flags(&["-c", &format!("hooks.state={{{}}}", trusted.join(",")), "--enable", "hooks"]);
}

/// The override that trusts a folder and its repository, for this run alone.
fn trusted_projects(cwd: &str) -> String {
    let folders = project::with_top(cwd);
    let entries: Vec<_> =
        folders.iter().map(|folder| format!("{}={{trust_level='trusted'}}", toml_string(folder))).collect();
    format!("projects={{{}}}", entries.join(","))
}

/// Overrides a key of `config.toml`.
fn configure(launch: &mut Launch, key: &str, value: Option<&str>) {
    if let Some(value) = value {
        launch.flags(&["-c", &format!("{key}={}", toml_string(value))]);
    }
}

/// A JSON string is also a TOML string, once DEL is escaped.
pub fn toml_string(text: &str) -> String {
    Value::from(text).to_string().replace('\x7f', "\\u007f")
}

fn is_uuid(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && id.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}
