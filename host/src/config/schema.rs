//! The keys of `config.toml` and of the profiles.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Span;

/// `config.toml`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Defaults for every CLI profile. They are merged into each as it is read.
    cli: CliProfile,
    /// Defaults for every API profile.
    api: ApiProfile,
    /// What a plugin may do in every profile that names it as its adapter.
    pub grants: BTreeMap<String, Grants>,
    pub redact: Redact,
    pub health: HealthSettings,
    pub validate: Validate,
    pub hooks: HookSettings,
    pub workspace: WorkspaceSettings,
    pub sandbox: SandboxSettings,
}

/// What holds in every sandbox. `config.toml` says what each list is for.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    pub protected: Vec<String>,
    pub throwaway: Vec<String>,
    pub hidden: Vec<String>,
    pub logins: Vec<String>,
    pub renewed: Vec<String>,
    pub secret_variables: Vec<String>,
    pub keep_variables: Vec<String>,
    pub remote_programs: Vec<String>,
}

/// What a vendor's program needs inside the sandbox.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VendorState {
    /// What it may write, and its commands may not.
    pub state: Vec<String>,
    /// Its settings and hooks inside that.
    pub protected: Vec<String>,
    pub throwaway: Vec<String>,
}

/// Patterns in the syntax of `.gitignore`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkspaceSettings {
    /// Untracked files that are never work.
    pub caches: Vec<String>,
    /// Ignored files that a build can make again, whoever ran it.
    pub build_outputs: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HookSettings {
    pub vendors: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HealthSettings {
    /// How many vendor-side failures in a row open a breaker.
    pub failures: u32,
    pub open_for: Span,
}

impl Default for HealthSettings {
    fn default() -> Self {
        Self { failures: 3, open_for: Span(std::time::Duration::from_secs(300)) }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Validate {
    pub cli_scope: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Redact {
    pub prefixes: Vec<String>,
    /// Variables that hold a secret, although their names do not say so.
    pub variables: Vec<String>,
}

/// `cli.d/NAME.toml`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CliProfile {
    #[serde(skip)]
    pub name: String,
    /// The account in force.
    #[serde(skip)]
    pub account: Option<String>,
    /// `grants.read`, before its variables are replaced.
    #[serde(skip)]
    pub read_as_written: Vec<String>,
    pub command: Vec<String>,
    pub adapter: Option<PluginRef>,
    pub classifier: Option<PluginRef>,
    pub input_box: Option<PluginRef>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub timeout: Option<Span>,
    pub idle_timeout: Option<Span>,
    pub retry_for: Option<Span>,
    pub env: BTreeMap<String, Variable>,
    pub grants: Grants,
    pub settings: Map<String, Value>,
    /// The only variables to inherit, if not all.
    pub inherit_only: Option<Vec<String>>,
    pub offline: Option<Offline>,
    pub accounts: BTreeMap<String, Account>,
    pub flow: InFlow,
    /// What the vendor keeps for itself in its working folder, in the syntax of `.gitignore`.
    pub caches: Vec<String>,
    pub sandbox: VendorState,
    /// These four are the flags of the same names.
    pub allow_host: Vec<String>,
    pub allow_command: Vec<String>,
    pub writable: Vec<String>,
    pub no_sandbox: bool,
}

/// What a vendor needs as a stage of a flow.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InFlow {
    /// Whether its own sandbox mounts file systems, which nothing under Landlock may do.
    pub mounts: bool,
    /// The flag that names its policy file, which it must then be given.
    pub policy_flag: Option<String>,
}

/// One of several logins to a vendor.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Account {
    pub env: BTreeMap<String, Variable>,
    /// How the agent's status line shows it, if not by its name.
    pub label: Option<String>,
}

/// How to point a vendor at the stub. `{url}` is the stub's, `{cwd}` the working folder and `{home}` the home.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Offline {
    /// A model and an effort that the vendor accepts there.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Files under the throwaway home.
    pub files: BTreeMap<String, String>,
}

/// `api.d/NAME.toml`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApiProfile {
    #[serde(skip)]
    pub name: String,
    pub adapter: Option<PluginRef>,
    pub classifier: Option<PluginRef>,
    pub base_url: Option<String>,
    pub api_key_env: Names,
    /// Whether the key may go to a remote server unencrypted.
    pub allow_http: bool,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub max_tokens: Option<u32>,
    pub timeout: Option<Span>,
    pub idle_timeout: Option<Span>,
    pub retry_for: Option<Span>,
    pub retries: Option<u32>,
    pub settings: Map<String, Value>,
}

/// One name, or a list of them.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Names(pub Vec<String>);

impl TryFrom<Value> for Names {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let list = if value.is_array() { value } else { vec![value].into() };
        serde_json::from_value(list).map(Self).map_err(|_| "expected a name, or a list of names")
    }
}

impl CliProfile {
    /// Replaces a leading `$NAME` in a path with the value that the program will see, if there is one.
    pub(super) fn with_variable(&self, path: &str) -> Option<String> {
        let Some(rest) = path.strip_prefix('$') else { return Some(path.to_owned()) };
        let (name, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let value = self.env.get(name).map_or_else(|| std::env::var(name).ok(), |value| value.0.clone());
        Some(value.filter(|value| !value.is_empty())? + rest)
    }
}

/// A plugin's rights beyond computing.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// The variables that an adapter may read and set for its program.
    pub variables: Vec<String>,
    /// The files and folders that it may ask about. One may start with `~/`, `$NAME/`, or `**/` for any folder.
    pub read: Vec<String>,
    /// Whether it may ask where any path leads, as a hook always may.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resolve: bool,
}

/// A variable's value, or `false` to unset it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct Variable(pub Option<String>);

impl TryFrom<Value> for Variable {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::Bool(false) => Ok(Self(None)),
            Value::String(text) => Ok(Self(Some(text))),
            Value::Number(number) if !number.is_f64() => Ok(Self(Some(number.to_string()))),
            _ => Err("a variable is a quoted string, or false to unset it"),
        }
    }
}

/// A plugin, as a key names it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum PluginRef {
    Name(String),
    File(PathBuf),
}

impl From<String> for PluginRef {
    fn from(value: String) -> Self {
        if value.ends_with(".wasm") || value.contains(std::path::is_separator) {
            Self::File(value.into())
        } else {
            Self::Name(value)
        }
    }
}

impl Serialize for PluginRef {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Display for PluginRef {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(formatter),
            Self::File(path) => path.display().fmt(formatter),
        }
    }
}
