//! Aider trusts any folder, and has no switch to ignore its configuration, which can name commands and servers.
//!
//! So each key of an untrusted folder must be harmless or be overruled by a flag. Any other is refused.

use launcher_sdk::cli_adapter::{Launch, Request};
use launcher_sdk::{Actions, Refusal, Subject, project};

pub const DOTENV_VARIABLE: &str = "PYTHON_DOTENV_DISABLED";

/// Each key that names a command, and the flags that overrule it.
const OVERRULED: [(&str, &[&str]); 5] = [
    ("load", &["--load="]),
    ("test-cmd", &["--test-cmd=", "--no-auto-test"]),
    ("lint-cmd", &["--lint-cmd=none: true"]),
    ("notifications-command", &["--notifications-command="]),
    ("editor", &["--editor="]),
];
const HARMLESS: [&str; 48] = [
    "model",
    "weak-model",
    "editor-model",
    "alias",
    "edit-format",
    "editor-edit-format",
    "architect",
    "auto-accept-architect",
    "reasoning-effort",
    "thinking-tokens",
    "timeout",
    "show-model-warnings",
    "max-chat-history-tokens",
    "cache-prompts",
    "cache-keepalive-pings",
    "map-tokens",
    "map-refresh",
    "map-multiplier-no-files",
    "restore-chat-history",
    "dark-mode",
    "light-mode",
    "pretty",
    "stream",
    "code-theme",
    "show-diffs",
    "git",
    "gitignore",
    "aiderignore",
    "subtree-only",
    "auto-commits",
    "dirty-commits",
    "commit-prompt",
    "dry-run",
    "watch-files",
    "auto-lint",
    "auto-test",
    "check-update",
    "show-release-notes",
    "file",
    "read",
    "vim",
    "chat-language",
    "commit-language",
    "encoding",
    "line-endings",
    "suggest-shell-commands",
    "multiline",
    "notifications",
];

pub fn leave_out(request: &Request, launch: &mut Launch, out: &mut Actions) -> Result<(), Refusal> {
    if request.trust_folder {
        return Ok(());
    }
    let folders = project::with_top(&request.cwd);
    // It can send the user's key to any server.
    if let Some(file) = project::find(&folders, &[".aider.model.settings.yml"]).first() {
        return Err(refusal(file));
    }
    let mut left_out = Vec::new();
    for file in project::find(&folders, &[".aider.conf.yml"]) {
        let text = project::read_whole(&file).ok_or_else(|| refusal(&file))?;
        for key in keys(&text).ok_or_else(|| refusal(&file))? {
            if let Some((_, flags)) = OVERRULED.iter().find(|(name, _)| *name == key) {
                launch.flags(flags);
                left_out.push(format!("`{key}` of {file}"));
            } else if !is_harmless(key) {
                return Err(refusal(&format!("`{key}` of {file}")));
            }
        }
    }
    if let Some(file) = project::find(&folders, &[".env"]).first() {
        launch.variable(DOTENV_VARIABLE, "1");
        left_out.push(format!("{file} and every other .env file"));
    }
    project::left_out(&left_out).into_iter().for_each(|warning| out.warn(warning));
    Ok(())
}

fn is_harmless(key: &str) -> bool {
    HARMLESS.contains(&key) || key.starts_with("attribute-") || key.ends_with("-color")
}

fn refusal(what: &str) -> Refusal {
    let message = format!("the folder is not trusted, and Aider cannot be made to ignore {what}");
    Refusal::new(Subject::Other, message, project::TRUST_HINT)
}

/// The top-level keys of a YAML file, or `None` unless each of them plainly starts a line.
fn keys(yaml: &str) -> Option<Vec<&str>> {
    let mut keys = Vec::new();
    for line in yaml.split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']) {
        let content = line.trim_matches([' ', '\t']);
        let continues_a_value = !keys.is_empty() && (line.starts_with(' ') || line.starts_with("- "));
        if content.is_empty() || content.starts_with('#') || content == "---" || continues_a_value {
            continue;
        }
        let (key, _) = line.split_once(':')?;
        if !key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-') {
            return None;
        }
        keys.push(key);
    }
    Some(keys)
}
