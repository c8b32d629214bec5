//! The record of an installed plugin. Renaming it into place is what installs the plugin and its profile.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::layer::Source;
use super::{folders, is_name};
use crate::error::{Context, Error, Result};
use crate::files;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProfileKind {
    Cli,
    Api,
}

/// The profile that comes with a plugin, and takes its name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Profile {
    pub kind: ProfileKind,
    pub text: String,
}

impl Profile {
    pub fn file(&self, name: &str) -> String {
        format!("{}.d/{name}.toml", if self.kind == ProfileKind::Api { "api" } else { "cli" })
    }

    pub(super) fn source(&self, path: PathBuf) -> Source {
        Source { path, text: self.text.clone().into() }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Installed {
    pub format: u32,
    pub name: String,
    pub sha256: String,
    /// Where it came from.
    pub source: String,
    /// What the user agreed to, one line each.
    pub rights: BTreeSet<String>,
    pub profile: Option<Profile>,
}

impl Installed {
    pub const FORMAT: u32 = 1;

    pub fn record(name: &str) -> Result<PathBuf> {
        Ok(folders::plugins()?.join(format!("{name}.json")))
    }

    pub fn component(&self) -> Result<PathBuf> {
        Ok(folders::plugins()?.join(format!("{}-{}.wasm", self.name, self.sha256)))
    }

    pub fn find(name: &str) -> Result<Option<Self>> {
        let Some(path) = Self::record(name).ok().filter(|_| is_name(name)) else { return Ok(None) };
        let unreadable = format_args!("cannot read {}", path.display());
        let Some(bytes) = files::if_found(fs::read(&path)).or_refuse(unreadable)? else { return Ok(None) };
        let again = |error: Error| error.hint(format!("run `launcher plugin remove {name}`, and install it again"));
        let record: Self = serde_json::from_slice(&bytes).or_refuse(unreadable).map_err(again)?;
        if record.format > Self::FORMAT {
            return Err(Error::refused(format!("plugin `{name}` was installed by a newer launcher")).hint("upgrade"));
        }
        Ok(Some(record))
    }

    /// Every record, by name.
    pub fn all() -> Vec<Result<Self>> {
        let entries = folders::plugins().ok().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
        let names = entries.filter_map(|entry| Some(entry.ok()?.file_name().to_str()?.strip_suffix(".json")?.into()));
        names.collect::<BTreeSet<String>>().iter().filter_map(|name| Self::find(name).transpose()).collect()
    }

    /// The layer that the plugin of this name gives to a profile's file.
    pub(super) fn profile_in(name: &str, file: &str) -> Result<Option<Source>> {
        let profile = Self::find(name)?.and_then(|plugin| plugin.profile).filter(|profile| profile.file(name) == file);
        profile.map(|profile| Ok(profile.source(Self::record(name)?))).transpose()
    }
}
