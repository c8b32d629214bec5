//! Where a vendor keeps its own state.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::places;
use crate::config::{self, CliProfile, Config, VendorState};
use crate::files;
use crate::process::Command;

/// Where programs keep their state, with `NAME` for their name.
const USUAL_STATE: [&str; 6] = [
    "~/.NAME",
    "~/.NAME-code",
    "${XDG_CONFIG_HOME:-~/.config}/NAME",
    "${XDG_DATA_HOME:-~/.local/share}/NAME",
    "${XDG_STATE_HOME:-~/.local/state}/NAME",
    "${XDG_CACHE_HOME:-~/.cache}/NAME",
];
const USUAL_SETTINGS: [&str; 8] =
    ["settings.json", "config.json", "config.toml", "config.yaml", "mcp.json", "hooks", "plugins", "extensions"];

/// Programs that start an agent, and whose own folders are no agent's state.
const RUNNERS: [&str; 14] =
    ["sh", "bash", "zsh", "env", "node", "npx", "npm", "pnpm", "bun", "bunx", "deno", "python3", "uv", "uvx"];

/// The built-in profile of the same agent.
pub fn kin(config: &Config, profile: &CliProfile) -> Option<CliProfile> {
    let adapter = profile.adapter.iter().map(ToString::to_string);
    let names = adapter.chain(profile.command.iter().cloned()).map(|word| first_word(&word));
    names
        .filter(|name| *name != profile.name && config::is_built_in_profile(name))
        .find_map(|name| config.cli(&name).ok())
}

/// What the profile says, or its kin's; or else the usual folders that bear its name or its program's.
pub fn state_of(config: &Config, profile: &CliProfile, kin: Option<CliProfile>, command: &Command) -> VendorState {
    if let Some(declared) = [profile].into_iter().chain(&kin).find(|profile| !profile.sandbox.state.is_empty()) {
        return declared.sandbox.clone();
    }
    let is_there = |written: &String| places::expand(written, command).is_some_and(|path| path.exists());
    let settings = &config.settings.sandbox;
    let is_anothers = |written: &String| {
        let listed =
            [&settings.protected, &settings.hidden, &settings.logins, &settings.throwaway].into_iter().flatten();
        let path = places::expand(written, command);
        listed.filter_map(|listed| places::expand(listed, command)).any(|listed| Some(listed) == path)
    };
    let names = BTreeSet::from([first_word(&profile.name), first_word(&command.program)]);
    let names =
        names.iter().filter(|name| !name.is_empty() && *name != "launcher" && !RUNNERS.contains(&name.as_str()));
    let usual = names.flat_map(|name| USUAL_STATE.map(|written| written.replace("NAME", name)));
    let state: Vec<_> = usual.filter(|written| is_there(written) && !is_anothers(written)).collect();
    let inside = state.iter().flat_map(|folder| USUAL_SETTINGS.map(|name| format!("{folder}/{name}")));
    let protected = inside.filter(is_there).chain(profile.sandbox.protected.iter().cloned()).collect();
    VendorState { state, protected, throwaway: profile.sandbox.throwaway.clone() }
}

/// Of a name such as `/opt/bin/agent-acp@1.2`.
fn first_word(name: &str) -> String {
    let file = name.rsplit('/').next().unwrap_or_default();
    file.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default().to_owned()
}

/// Makes what is written with a final slash, or as a settings file, since only what is there can have a rule.
///
/// The vendor reads an empty one as it reads none. What cannot be made is left to the vendor to complain of.
pub fn make_if_missing(written: &str, path: &Path) {
    let content = match path.extension().and_then(|extension| extension.to_str()) {
        _ if path.symlink_metadata().is_ok() => return,
        _ if written.ends_with('/') => return drop(files::create_private_folder(path)),
        Some("json") => "{}\n",
        Some("toml") => "",
        _ => return,
    };
    let _ = fs::File::create_new(path).and_then(|mut file| std::io::Write::write_all(&mut file, content.as_bytes()));
}
