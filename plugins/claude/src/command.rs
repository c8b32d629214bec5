//! Claude Code's arguments.

use launcher_sdk::cli_adapter::{Abilities, Description, HookRegistration, Launch, Mode, OutputKind, Request, strings};
use launcher_sdk::{Actions, Permission, Refusal, Subject, json};
use serde::Deserialize;
use serde_json::json;

use crate::{read_only, shell, untrusted};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Whether a headless prompt such as `/review` runs that command, in place of reaching the model as text.
    slash_commands: bool,
}

pub fn describe() -> Description {
    Description {
        efforts: Some(strings(&["low", "medium", "high", "xhigh", "max"])),
        permissions: vec![Permission::ReadOnly, Permission::Edit, Permission::Full],
        variables: strings(&[
            read_only::FOLDER_VARIABLE,
            untrusted::INSTRUCTIONS_VARIABLE,
            shell::SHELL_VARIABLE,
            shell::TEMPORARY_VARIABLE,
        ]),
        hooks: Some(HookRegistration {
            file: "settings.json".into(),
            folder: ".claude".into(),
            folder_variable: Some(read_only::FOLDER_VARIABLE.into()),
            events: strings(&["SessionStart", "PreToolUse", "Stop", "StopFailure"]),
            note: None,
        }),
        ..Description::new(OutputKind::Structured, Abilities::all() - Abilities::RUNNING_COST)
    }
}

pub fn build(request: &Request, launch: &mut Launch, out: &mut Actions) -> Result<(), Refusal> {
    request.forbid_permission_flags(&["--permission-mode", "--dangerously-skip-permissions"])?;
    // The user's arguments come first, so that a flag of many values stops at ours.
    launch.arguments.clone_from(&request.arguments);
    if request.mode != Mode::Interactive {
        launch.flags(&["--print", "--output-format", "stream-json", "--verbose", "--include-partial-messages"]);
    }
    launch.permission_flags(match request.permission {
        Some(Permission::Full) => &["--permission-mode", "bypassPermissions"],
        Some(Permission::Edit) => &["--permission-mode", "acceptEdits"],
        _ => &["--permission-mode", "default"],
    });
    hold_subagents(request, launch);
    let instructions = untrusted::leave_out(request, launch, out);
    let mut settings =
        (request.permission == Some(Permission::ReadOnly)).then(|| read_only::settings(request)).flatten();
    shell::configure(request, launch, &mut settings);
    if let Some(command) = &request.hook_command {
        if let Some(flag) = request.own_flag(&["--bare", "--safe-mode"]) {
            return Err(Refusal::new(
                Subject::Hooks,
                format!("{flag} would turn the project's hooks off"),
                "leave it out, or add --no-guards",
            ));
        }
        let (settings, entry) =
            (settings.get_or_insert_default(), json!([{ "hooks": [{ "type": "command", "command": command }] }]));
        (settings["hooks"], settings["disableAllHooks"]) =
            (json!({ "SessionStart": entry, "PreToolUse": entry }), false.into());
    }
    if let Some(settings) = settings {
        if request.own_flag(&["--settings"]).is_some() {
            let message = "--settings would replace those that keep this run read-only or guarded";
            return Err(Refusal::new(
                Subject::Arguments,
                message,
                "move your settings into one of Claude Code's settings files",
            ));
        }
        let file = launch.file(request, "settings.json", settings.to_string());
        launch.option("--settings", Some(&file));
    }
    launch.option("--model", request.model.as_deref());
    launch.option("--effort", request.effort.as_deref());
    launch.option("--resume", request.resume.as_deref());
    let additions: Vec<&str> =
        [&instructions, &request.system_prompt].into_iter().flatten().map(String::as_str).collect();
    if !additions.is_empty() {
        let file = launch.file(request, "system-prompt.md", additions.join("\n\n"));
        launch.option("--append-system-prompt-file", Some(&file));
    }
    if request.system_prompt.is_some() && request.resume.is_some() && !request.continuing {
        // A resumed conversation otherwise keeps the system prompt of its first request.
        launch.flags(&["--system-prompt-snapshot", "off"]);
    }
    Ok(())
}

/// A subagent's own `permissionMode` outranks ours.
fn hold_subagents(request: &Request, launch: &mut Launch) {
    if request.mode == Mode::Interactive || request.permission == Some(Permission::Full) {
        return;
    }
    launch.option("--managed-settings", Some(r#"{"permissions":{"disableAutoMode":"disable"}}"#));
    if request.permission == Some(Permission::ReadOnly) {
        // This rule also holds for the shell commands and redirects that `acceptEdits` lets through.
        launch.option("--disallowedTools", Some("Edit(//**),EnterWorktree"));
    }
}

/// Whether the conversation may have earlier turns.
pub fn resumes(request: &Request) -> bool {
    request.resume.is_some() || request.own_flag(&["--resume", "-r", "--continue", "-c", "--from-pr"]).is_some()
}

/// What to write to stdin.
pub fn prompt(request: Request) -> Result<String, Refusal> {
    let settings: Settings = json::settings(&request.settings)?;
    Ok(if settings.slash_commands { request.prompt } else { launcher_sdk::cli_adapter::as_text(request.prompt) })
}
