//! Aider's arguments.

use launcher_sdk::cli_adapter::{Abilities, Description, Launch, Mode, OutputKind, Request, strings};
use launcher_sdk::{Actions, Message, Permission, Refusal, Speaker, project};

use crate::{exchanges, untrusted};

const GIT_VARIABLE: &str = "GIT_CONFIG_SYSTEM";

pub fn describe() -> Description {
    Description {
        efforts: Some(strings(&["minimal", "low", "medium", "high", "xhigh"])),
        permissions: vec![Permission::ReadOnly, Permission::Edit, Permission::Full],
        variables: strings(&["COLUMNS", "BROWSER", GIT_VARIABLE, untrusted::DOTENV_VARIABLE]),
        ..Description::new(
            OutputKind::Prose,
            Abilities::MODEL | Abilities::TOOLS | Abilities::COST | Abilities::INTERACTIVE,
        )
    }
}

pub fn build(request: &Request, launch: &mut Launch, out: &mut Actions) -> Result<(), Refusal> {
    untrusted::leave_out(request, launch, out)?;
    launch.flags(&[
        "--no-check-update",
        "--no-show-release-notes",
        "--no-gitignore",
        "--no-auto-commits",
        "--no-dirty-commits",
    ]);
    // It would offer to make a repository, and take silence for a yes.
    if project::top(&request.cwd).is_none() {
        launch.flags(&["--no-git"]);
    } else if request.cwd.starts_with('/') {
        give_git_an_identity(request, launch);
    }
    // Both histories would otherwise be files in the working folder.
    let chat = launch.file(request, "chat.md", transcript(&request.history));
    launch.option("--chat-history-file", Some(&chat));
    launch.option("--input-history-file", Some(&format!("{}/input", request.files_folder)));
    if !request.history.is_empty() {
        launch.flags(&["--restore-chat-history"]);
    }
    if request.mode != Mode::Interactive {
        // A leading `/` or `!` would make the prompt a command.
        let guard = if request.prompt.starts_with(['/', '!']) { " " } else { "" };
        let message = launch.file(request, "message.md", format!("{guard}{}", request.prompt));
        launch.option("--message-file", Some(&message));
        launch.option("--llm-history-file", Some(&exchanges_path(request)));
        // After a long edit it would pay for a summary of the chat, which ends with this process.
        if request.history.is_empty() {
            launch.option("--max-chat-history-tokens", Some("1000000000"));
        }
        launch.flags(&[
            "--no-pretty",
            "--no-fancy-input",
            "--yes-always",
            "--no-detect-urls",
            "--no-show-model-warnings",
        ]);
        // No line is wrapped, and the help page that it offers after an error stays shut.
        launch.variable("COLUMNS", "100000");
        launch.variable("BROWSER", "true");
    }
    launch.option("--model", request.model.as_deref());
    if let Some(effort) = &request.effort {
        // Without the second flag it drops an effort that it does not expect the model to take.
        launch.flags(&[&format!("--reasoning-effort={effort}"), "--no-check-model-accepts-settings"]);
    }
    if request.permission == Some(Permission::ReadOnly) {
        request.forbid_permission_flags(&["--chat-mode", "--edit-format", "--architect", "--no-dry-run"])?;
        // The repository map's cache is a folder in the repository.
        launch.permission_flags(&["--chat-mode", "ask", "--dry-run", "--map-tokens", "0"]);
    }
    launch.arguments.extend(request.arguments.iter().cloned());
    Ok(())
}

/// Where git has none, Aider writes this one into the repository's configuration, and crashes if it may not.
fn give_git_an_identity(request: &Request, launch: &mut Launch) {
    let system = request.variable(GIT_VARIABLE).unwrap_or("/etc/gitconfig");
    let config = format!("[user]\nname = Your Name\nemail = you@example.com\n[include]\npath = {system:?}\n");
    let file = launch.file(request, "gitconfig", config);
    launch.variable(GIT_VARIABLE, file);
}

pub fn exchanges_path(request: &Request) -> String {
    format!("{}/{}", request.files_folder, exchanges::FILE_NAME)
}

/// Earlier turns, in the form of Aider's own history file.
fn transcript(history: &[Message]) -> String {
    let lines = history.iter().flat_map(|message| {
        message.text.lines().map(|line| match message.speaker {
            Speaker::User => format!("#### {line}\n"),
            // These starts mark the user's lines, Aider's own and headings.
            Speaker::Assistant if line.starts_with(['#', '>']) => format!(" {line}\n"),
            Speaker::Assistant => format!("{line}\n"),
        })
    });
    lines.collect()
}
