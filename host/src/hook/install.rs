//! Registers `launcher hook` in an agent's own settings.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::payload;
use crate::config::folders;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::plugin::wit::cli_adapter::HookRegistration;
use crate::process::{self, Command};

const MAX_SETTINGS_BYTES: u64 = 16 << 20;

/// The shell command that runs `launcher hook`.
pub fn own_command() -> Result<String> {
    let program = process::own_path().or_fail("cannot find this program's own path")?;
    Ok(format!("{} hook", shell_words::quote(&files::with_slashes(&program))))
}

/// Adds or removes our entries, and keeps every other setting. Returns the file, and whether it changed.
pub fn register(registration: &HookRegistration, agent: &Command, installed: bool) -> Result<(PathBuf, bool)> {
    let named =
        registration.folder_variable.as_ref().and_then(|name| agent.variable(name)).filter(|value| !value.is_empty());
    let folder = named.map_or_else(|| folders::expand_home(&format!("~/{}", registration.folder)), PathBuf::from);
    // A settings file is often a link into the user's dotfiles, and has to stay one.
    let path = std::path::absolute(folder.join(&registration.file))
        .and_then(|path| files::resolve(&path))
        .or_refuse("cannot find the agent's settings")?;
    let reading = format!("cannot change {}", path.display());
    let text = files::text_at(&path, MAX_SETTINGS_BYTES)?;
    let before: Value = text
        .filter(|text| !text.trim().is_empty())
        .map_or(Ok(json!({})), |text| serde_json::from_str(&text))
        .or_refuse(&reading)?;
    let (mut after, command) = (before.clone(), own_command()?);
    let is_ours = |other: &str| {
        let words = shell_words::split(other).unwrap_or_default();
        other == command
            || matches!(&words[..], [program, hook] if hook == "hook" && Path::new(program).file_stem().is_some_and(|name| name == "launcher"))
    };
    payload::set_entries(&mut after, &registration.events, installed.then_some(&command), is_ours)
        .ok_or_else(|| Error::refused(format!("{reading}: its `hooks` are not an object of lists")))?;
    if after != before {
        let write = |file: &mut File| {
            fs::metadata(&path).map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            writeln!(file, "{after:#}")
        };
        fs::create_dir_all(&folder).and_then(|()| files::replace_atomically(&path, write)).or_fail(&reading)?;
    }
    Ok((path, after != before))
}
