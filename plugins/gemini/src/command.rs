//! Gemini CLI's arguments.

use launcher_sdk::cli_adapter::{Abilities, Description, Launch, Mode, OutputKind, Request, strings};
use launcher_sdk::questions::{self, Unanswered};
use launcher_sdk::{Permission, Refusal, Subject};
use serde_json::json;

use crate::{models, responses, shell, trust};

pub const SETTINGS_VARIABLE: &str = "GEMINI_CLI_SYSTEM_SETTINGS_PATH";
const SYSTEM_SETTINGS: &str = "/etc/gemini-cli/settings.json";
/// Gemini CLI silently drops what comes after this much of stdin.
const MAX_PROMPT_BYTES: usize = 8 << 20;

pub fn describe() -> Description {
    let mut variables = strings(&[
        SETTINGS_VARIABLE,
        trust::FILE_VARIABLE,
        trust::HOME_VARIABLE,
        trust::WORKSPACE_VARIABLE,
        models::LOG_VARIABLE,
    ]);
    variables.extend(strings(&responses::OBSTACLE_VARIABLES));
    Description {
        efforts: Some(strings(&["low", "medium", "high"])),
        permissions: vec![Permission::ReadOnly, Permission::Edit, Permission::Full],
        variables,
        ..Description::new(
            OutputKind::Structured,
            Abilities::all() - Abilities::SYSTEM_PROMPT - Abilities::COST - Abilities::RUNNING_COST,
        )
    }
}

pub fn build(request: &Request, launch: &mut Launch) -> Result<(), Refusal> {
    request.forbid_permission_flags(&["--approval-mode", "--yolo", "-y"])?;
    if request.prompt.len() > MAX_PROMPT_BYTES {
        return Err(Refusal::new(Subject::Prompt, "Gemini CLI reads only the first 8 MiB of a prompt", "shorten it"));
    }
    if let Some(effort) = &request.effort {
        set_effort(request, effort, launch)?;
        if request.probed.is_none() {
            launch.probe(&["--list-extensions"]);
            return Ok(());
        }
    }
    let headless = request.mode != Mode::Interactive;
    launch.arguments.clone_from(&request.arguments);
    if headless {
        launch.flags(&["--output-format", "stream-json"]);
    }
    let rules = policy(request.permission, headless);
    if !rules.is_empty() {
        // An admin policy outranks whatever the user's own policies allow.
        let file = launch.file(request, "permission.toml", rules);
        launch.option("--admin-policy", Some(&file));
    }
    shell::allow(request, launch);
    launch.permission_flags(match request.permission {
        Some(Permission::Full) => &["--approval-mode", "yolo"],
        Some(Permission::Edit) if shell::needs_yolo(request) => &["--approval-mode", "yolo"],
        Some(Permission::Edit) => &["--approval-mode", "auto_edit"],
        _ => &["--approval-mode", "default"],
    });
    if request.trust_folder || trust::is_inherited(request)? {
        // The flag alone takes effect only after the folder's settings were passed over.
        launch.flags(&["--skip-trust"]);
        launch.variable(trust::WORKSPACE_VARIABLE, "true");
    }
    launch.option("--model", request.model.as_deref());
    launch.option("--resume", request.resume.as_deref());
    Ok(())
}

/// The rules that keep a run within its permission.
fn policy(permission: Option<Permission>, headless: bool) -> String {
    let mut subjects = Vec::new();
    if headless && permission != Some(Permission::Full) {
        // With nobody to ask, leaving plan mode approves everything from then on.
        subjects.push("toolName = ['enter_plan_mode', 'exit_plan_mode']");
    }
    if permission == Some(Permission::ReadOnly) {
        subjects.push("toolName = ['run_shell_command', 'write_file', 'replace']");
        subjects.push("toolName = '*'\nmcpName = '*'");
    }
    let decision = if headless { "deny" } else { "ask_user" };
    subjects.iter().map(|subject| format!("[[rule]]\n{subject}\ndecision = '{decision}'\npriority = 1\n")).collect()
}

/// Effort has no flag, and the only settings that a single run can bring are the system's.
fn set_effort(request: &Request, effort: &str, launch: &mut Launch) -> Result<(), Refusal> {
    let refuse = |why: &str| {
        let hint =
            "set thinkingConfig under modelConfigs.customOverrides in ~/.gemini/settings.json, and leave out --effort";
        Err(Refusal::new(Subject::Effort, format!("Gemini CLI cannot be given an effort for one run: {why}"), hint))
    };
    if request.variable(SETTINGS_VARIABLE).is_some()
        || questions::read_file(SYSTEM_SETTINGS, 0) != Err(Unanswered::NotFound)
    {
        return refuse("that would replace its system settings");
    }
    if request.probed.as_ref().is_some_and(|output| output.contains("Skipping system settings")) {
        return refuse("it accepts extra settings only from a file whose folders all belong to root");
    }
    let budget = match effort {
        "low" => 1024,
        "medium" => 8192,
        _ => 24576,
    };
    let thinking = |family: &str, config| json!({ "match": { "model": family }, "modelConfig": { "generateContentConfig": { "thinkingConfig": config } } });
    let overrides = [
        thinking("chat-base-2.5", json!({ "thinkingBudget": budget })),
        thinking("chat-base-3", json!({ "thinkingLevel": effort.to_ascii_uppercase() })),
    ];
    let file =
        launch.file(request, "settings.json", json!({ "modelConfigs": { "customOverrides": overrides } }).to_string());
    launch.variable(SETTINGS_VARIABLE, file);
    Ok(())
}
