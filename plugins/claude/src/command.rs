//! Claude Code's arguments.

use launcher_sdk::cli_adapter::{Abilities, Description, Launch, Mode, OutputKind, Request, strings};
use launcher_sdk::{Permission, Refusal, Subject};

pub fn describe() -> Description {
    Description {
        efforts: Some(strings(&["low", "medium", "high", "xhigh", "max"])),
        permissions: vec![Permission::ReadOnly, Permission::Edit, Permission::Full],
        ..Description::new(OutputKind::Structured, Abilities::all())
    }
}

pub fn build(request: &Request, launch: &mut Launch) -> Result<(), Refusal> {
    if let Some(flag) = request.own_flag(&["--permission-mode", "--dangerously-skip-permissions"]) {
        let message = format!("{flag} would override the permission that the result reports");
        return Err(Refusal::new(Subject::Arguments, message, "use --permission"));
    }
    // The user's arguments come first, so that a flag of many values stops at ours.
    launch.arguments.clone_from(&request.arguments);
    if request.mode != Mode::Interactive {
        launch.flags(&["--print", "--output-format", "stream-json", "--verbose", "--include-partial-messages"]);
    }
    launch.flags(match request.permission {
        Some(Permission::Full) => &["--permission-mode", "bypassPermissions"],
        Some(Permission::Edit) => &["--permission-mode", "acceptEdits"],
        _ => &["--permission-mode", "default"],
    });
    launch.option("--model", request.model.as_deref());
    launch.option("--effort", request.effort.as_deref());
    launch.option("--resume", request.resume.as_deref());
    if let Some(text) = &request.system_prompt {
        let file = launch.file(request, "system-prompt.md", text);
        launch.option("--append-system-prompt-file", Some(&file));
        if request.resume.is_some() {
            // A resumed conversation otherwise keeps the system prompt of its first request.
            launch.flags(&["--system-prompt-snapshot", "off"]);
        }
    }
    Ok(())
}
