//! Layered configuration: built-in or installed, the user's folder, then `--config-dir`.

mod duration;
pub mod folders;
mod installed;
mod layer;
mod origins;
mod schema;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

pub use duration::{Span, parse_duration};
pub use installed::{Installed, Profile, ProfileKind};
use layer::Source;
pub use layer::explain_serde;
pub use schema::{
    ApiProfile, CliProfile, Grants, HealthSettings, Offline, PluginRef, Redact, SandboxSettings, Settings, Variable,
    VendorState, WorkspaceSettings,
};

use crate::error::{Context, Error, Result};
use crate::files;

/// Each built-in file's path under `config/`, and its text.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/config.rs"));

/// Far above any real profile, and quick to refuse.
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Config {
    /// The layers above the built-in one, lowest first.
    folders: Vec<PathBuf>,
    /// Each layer's `config.toml`.
    general: Vec<Source>,
    /// A plugin's own profile while it is examined: its file's name, and its text.
    offered: Option<(String, Source)>,
    pub settings: Settings,
}

impl Config {
    pub fn load(config_dir: Option<&Path>) -> Result<Self> {
        let mut folders: Vec<PathBuf> = folders::config().into_iter().collect();
        if let Some(folder) = config_dir {
            let found = fs::read_dir(folder).and_then(|_| files::canonicalize(folder));
            folders.push(found.or_refuse(format_args!("cannot read --config-dir {}", folder.display()))?);
        }
        Self::of_layers(folders)
    }

    /// The built-in layer with at most a plugin's own profile, so that nothing of the user's counts.
    pub fn of_plugin(name: &str, profile: Option<&Profile>) -> Result<Self> {
        let offered = profile.map(|profile| (profile.file(name), profile.source("/profile.toml".into())));
        Ok(Self { offered, ..Self::of_layers(Vec::new())? })
    }

    fn of_layers(folders: Vec<PathBuf>) -> Result<Self> {
        let general = sources(&folders, "config.toml")?;
        let settings = layer::merge(general.iter().map(|source| (source, None)))?;
        Ok(Self { folders, general, offered: None, settings })
    }

    /// The profile of a vendor's program.
    pub fn cli(&self, name: &str) -> Result<CliProfile> {
        self.cli_as(name, None)
    }

    /// The same, with an account's variables laid over its own.
    pub fn cli_as(&self, name: &str, account: Option<&str>) -> Result<CliProfile> {
        let mut profile: CliProfile = self.profile("cli", "vendor", name)?;
        if let Some(account) = account {
            let known = || Error::unknown("account", account, &profile.accounts.keys().collect::<Vec<_>>());
            let none = || known().hint(format!("add an [accounts.NAME] table to cli.d/{name}.toml"));
            let block = profile
                .accounts
                .get(account)
                .ok_or_else(|| if profile.accounts.is_empty() { none() } else { known() })?;
            profile.env.extend(block.env.clone());
            profile.account = Some(account.to_owned());
        }
        // No shell stands between a profile and its program to do this.
        for value in profile.env.values_mut().filter_map(|value| value.0.as_mut()) {
            *value = folders::expand_home(value).to_string_lossy().into_owned();
        }
        name.clone_into(&mut profile.name);
        if profile.command.first().is_none_or(String::is_empty) {
            return Err(missing_key("cli", name, r#"command = ["PROGRAM"]"#));
        }
        let adapter = profile.adapter.as_ref().ok_or_else(|| missing_key("cli", name, r#"adapter = "text""#))?;
        for granted in [adapter]
            .into_iter()
            .chain(&profile.input_box)
            .filter_map(|plugin| self.settings.grants.get(&plugin.to_string()))
        {
            profile.grants.variables.extend_from_slice(&granted.variables);
            profile.grants.read.extend_from_slice(&granted.read);
            profile.grants.resolve |= granted.resolve;
        }
        profile.grants.variables.sort();
        profile.grants.variables.dedup();
        profile.read_as_written = std::mem::take(&mut profile.grants.read);
        profile.grants.read = profile.read_as_written.iter().filter_map(|root| profile.with_variable(root)).collect();
        Ok(profile)
    }

    /// The profile of a model API.
    pub fn api(&self, name: &str) -> Result<ApiProfile> {
        let profile: ApiProfile = self.profile("api", "provider", name)?;
        profile.adapter.as_ref().ok_or_else(|| missing_key("api", name, r#"adapter = "PLUGIN""#))?;
        Ok(ApiProfile { name: name.to_owned(), ..profile })
    }

    /// The file of the highest layer that has one, such as `roles/planner.md`.
    pub fn text(&self, subfolder: &str, noun: &str, name: &str, extension: &str) -> Result<String> {
        let found =
            if is_name(name) { sources(&self.folders, &format!("{subfolder}/{name}{extension}"))?.pop() } else { None };
        found
            .map(|source| source.text.into_owned())
            .ok_or_else(|| Error::unknown(noun, name, &self.names(subfolder, extension)))
    }

    /// A digest of all that makes up a profile, such as `cli.d/claude.toml`.
    pub fn digest(&self, file: &str) -> Result<String> {
        let name = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
        let own = self.own_sources(file, &name)?;
        let texts: Vec<_> = self.general.iter().chain(&own).map(|source| &*source.text).collect();
        Ok(files::sha256(texts.join("\0").as_bytes()))
    }

    /// A prompt, after the briefing of its role if it has one.
    pub fn briefed(&self, role: Option<&str>, prompt: &str) -> Result<String> {
        let briefing = role.map(|role| self.text("roles", "role", role, ".md")).transpose()?;
        Ok(briefing.map_or_else(|| prompt.to_owned(), |briefing| format!("{}\n\n{prompt}", briefing.trim())))
    }

    /// The names of the files in a subfolder of any layer, without their extension.
    pub fn names(&self, subfolder: &str, extension: &str) -> Vec<String> {
        let built_in =
            BUILT_IN.iter().filter_map(|(path, _)| Path::new(path).strip_prefix(subfolder).ok().map(PathBuf::from));
        let entries = self.folders.iter().filter_map(|folder| fs::read_dir(folder.join(subfolder)).ok()).flatten();
        let installed =
            Installed::all().into_iter().flatten().filter_map(|plugin| Some(plugin.profile?.file(&plugin.name)));
        let installed = installed.filter(|file| file.starts_with(subfolder)).map(PathBuf::from);
        let paths = built_in.chain(installed).chain(entries.flatten().map(|entry| entry.path()));
        let stems = paths.filter_map(|path| Some(path.file_name()?.to_str()?.strip_suffix(extension)?.to_owned()));
        stems.filter(|name| is_name(name)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The layers of a profile's own file, lowest first.
    fn own_sources(&self, file: &str, name: &str) -> Result<Vec<Source>> {
        Ok(match &self.offered {
            Some((offered, source)) if offered == file => vec![source.clone()],
            _ if !is_name(name) => Vec::new(),
            _ if is_built_in_profile(name) => sources(&self.folders, file)?,
            _ => Installed::profile_in(name, file)?.into_iter().chain(sources(&self.folders, file)?).collect(),
        })
    }

    /// Merges the defaults under `[kind]` in `config.toml` with each layer's `kind.d/NAME.toml`.
    fn profile<T: serde::de::DeserializeOwned>(&self, kind: &str, noun: &str, name: &str) -> Result<T> {
        let own = self.own_sources(&format!("{kind}.d/{name}.toml"), name)?;
        if own.is_empty() {
            return Err(Error::unknown(noun, name, &self.names(&format!("{kind}.d"), ".toml")));
        }
        let defaults = self.general.iter().map(|source| (source, Some(kind)));
        layer::merge(defaults.chain(own.iter().map(|source| (source, None))))
    }
}

pub fn is_built_in_profile(name: &str) -> bool {
    BUILT_IN.iter().any(|(path, _)| {
        path.strip_suffix(".toml").and_then(|path| path.split_once(".d/")).is_some_and(|it| it.1 == name)
    })
}

/// Whether a word can name a file of ours without becoming a path.
pub fn is_name(word: &str) -> bool {
    word.len() <= 100
        && word.starts_with(|c| c != '.')
        && word.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
}

fn missing_key(kind: &str, name: &str, example: &str) -> Error {
    let key = example.split(' ').next().unwrap_or_default();
    Error::refused(format!("profile `{name}` has no `{key}`"))
        .hint(format!("add a line such as {example} to {kind}.d/{name}.toml"))
}

/// One file from each layer that has it, lowest first.
fn sources(folders: &[PathBuf], relative: &str) -> Result<Vec<Source>> {
    let built_in = BUILT_IN.iter().filter(|(path, _)| *path == relative);
    let mut sources: Vec<_> = built_in.map(|&(path, text)| Source { path: path.into(), text: text.into() }).collect();
    for path in folders.iter().map(|folder| relative.split('/').fold(folder.clone(), |path, part| path.join(part))) {
        let text = files::text_at(&path, MAX_FILE_BYTES)?;
        sources.extend(text.map(|text| Source { path, text: text.into() }));
    }
    Ok(sources)
}
