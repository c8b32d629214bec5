//! A plugin as it is published: one component, with its name and profile in a custom section.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{Parser, Payload};

use super::source::{Source, read_component};
use crate::config::{self, Installed, PluginRef, Profile, ProfileKind};
use crate::error::{Context, Error, Result};
use crate::files;

const SECTION: &str = "launcher-package";
const INTERFACE: &str = "launcher:plugin/";
/// Versions that differ only after this prefix are compatible.
const VERSIONS: &str = "0.1.";
pub const PROFILE_FILE: &str = "profile.toml";
const MAX_PROFILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Drives a vendor's program
    Adapter,
    /// Speaks a model API
    ApiAdapter,
    /// Says what a turn's errors mean
    Classifier,
    /// Reads an agent's terminal interface
    InputBox,
    /// Reacts to what an agent does
    Hook,
}

impl std::fmt::Display for Role {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Label {
    name: String,
    profile: Option<String>,
}

pub struct Package {
    pub name: String,
    pub roles: Vec<Role>,
    pub profile: Option<Profile>,
    pub bytes: Vec<u8>,
}

/// A component's roles and label, or why it is no plugin of ours. None of it runs.
pub fn inspect(bytes: &[u8]) -> Result<(Vec<Role>, Option<Label>), String> {
    if Parser::is_core_wasm(bytes) {
        return Err("it is a core WebAssembly module, not a component; build it for wasm32-wasip2".into());
    } else if !Parser::is_component(bytes) {
        return Err("it is not a WebAssembly component".into());
    }
    let damaged = |error: wasmparser::BinaryReaderError| format!("it is damaged or cut short: {error}");
    let (mut depth, mut imports, mut exports, mut label) = (0, Vec::new(), Vec::new(), None);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload.map_err(damaged)? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            _ if depth > 1 => {}
            Payload::ComponentImportSection(section) => {
                section.into_iter().try_for_each(|it| it.map(|it| imports.push(it.name.name))).map_err(damaged)?
            }
            Payload::ComponentExportSection(section) => {
                section.into_iter().try_for_each(|it| it.map(|it| exports.push(it.name.name))).map_err(damaged)?
            }
            Payload::CustomSection(section) if section.name() == SECTION => {
                label = serde_json::from_slice(section.data()).map_err(|error| format!("its label is bad: {error}"))?
            }
            _ => {}
        }
    }
    let ours = |name| str::strip_prefix(name, INTERFACE).map(|rest| rest.split_once('@').unwrap_or((rest, "none")));
    let mut used = imports.iter().chain(&exports).copied().filter_map(ours);
    if let Some((_, version)) = used.find(|(_, version)| !version.starts_with(VERSIONS)) {
        return Err(format!(
            "it was built for version {version} of the plugin interface, and this launcher has {VERSIONS}x"
        ));
    }
    let role = |(name, _)| match name {
        "cli-adapter" => Some(Role::Adapter),
        other => clap::ValueEnum::from_str(other, false).ok(),
    };
    let roles: Vec<Role> = exports.into_iter().filter_map(ours).filter_map(role).collect();
    if roles.is_empty() { Err("it exports none of the plugin roles".into()) } else { Ok((roles, label)) }
}

impl Package {
    /// `name` serves if the component has no label.
    pub fn of_bytes(bytes: Vec<u8>, name: &str) -> Result<Self> {
        let (roles, label) = inspect(&bytes).or_refuse(format_args!("cannot use plugin `{name}`"))?;
        let Label { name, profile } = label.unwrap_or(Label { name: name.into(), profile: None });
        check_name(&name)?;
        Ok(Self { name, roles, profile: None, bytes }.with_profile(profile))
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        Self::of_bytes(read_component(path)?, &path.file_stem().unwrap_or_default().to_string_lossy())
    }

    /// A folder's one component, with the folder's profile.
    pub fn of_folder(folder: &Path) -> Result<Self> {
        Self::of_file(&component_in(folder)?)?.with_profile_in(folder)
    }

    /// A built-in or installed plugin.
    pub fn named(name: &str) -> Result<Self> {
        let package = Self::of_bytes(Source::read(&PluginRef::Name(name.into()))?.bytes.into_owned(), name)?;
        Ok(Self { profile: Installed::find(name)?.and_then(|installed| installed.profile), ..package })
    }

    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    fn with_profile(self, text: Option<String>) -> Self {
        let kind = if self.has(Role::ApiAdapter) { ProfileKind::Api } else { ProfileKind::Cli };
        Self { profile: text.map(|text| Profile { kind, text }).or(self.profile), ..self }
    }

    pub fn with_profile_in(self, folder: &Path) -> Result<Self> {
        Ok(self.with_profile(files::text_at(&folder.join(PROFILE_FILE), MAX_PROFILE_BYTES)?))
    }

    /// The component, with its name and profile inside.
    pub fn labelled(self) -> Vec<u8> {
        let label = Label { name: self.name, profile: self.profile.map(|profile| profile.text) };
        let mut bytes = self.bytes;
        let data = serde_json::to_vec(&label).expect("it holds only strings");
        CustomSection { name: SECTION.into(), data: data.into() }.append_to_component(&mut bytes);
        bytes
    }
}

pub fn check_name(name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c));
    if plain && config::is_name(name) && name.starts_with(char::is_alphabetic) {
        return Ok(());
    }
    Err(Error::refused(format!("{name:?} cannot be a plugin's name"))
        .hint("start with a letter, and use lower-case letters, digits, - and _"))
}

pub fn component_in(folder: &Path) -> Result<PathBuf> {
    let entries = fs::read_dir(folder).or_refuse(format_args!("cannot read {}", folder.display()))?;
    let paths = entries.flatten().map(|entry| entry.path());
    match &paths.filter(|path| path.extension().is_some_and(|it| it == "wasm")).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => Err(Error::refused(format!("there is no .wasm file in {}", folder.display()))
            .hint("run `launcher plugin build` there, if you trust its build")),
        _ => Err(Error::refused(format!("{} has several .wasm files", folder.display())).hint("name one")),
    }
}
