//! The things whose change stops a run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::PluginRef;
use crate::error::{Context, Result};
use crate::files;
use crate::turn::Host;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Thing {
    File(PathBuf),
    /// This binary, wherever it is run from.
    Launcher,
    Plugin(PluginRef),
    /// All the layers of a vendor's profile, such as `cli.d/claude.toml`.
    Vendor(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Seal {
    pub label: String,
    pub thing: Thing,
    pub sha256: String,
}

impl Thing {
    pub fn digest(&self, host: &Host) -> Result<String> {
        let of_file = |path: &PathBuf| files::sha256_at(path).or_refuse(format_args!("cannot read {}", path.display()));
        match self {
            Self::File(path) => of_file(path),
            Self::Launcher => of_file(&crate::process::own_path().or_refuse("cannot find launcher's own file")?),
            Self::Plugin(plugin) => host.plugins.digest(plugin),
            Self::Vendor(file) => host.config.digest(file),
        }
    }
}

#[derive(Default)]
pub struct Seals(pub Vec<Seal>);

impl Seals {
    pub fn add(&mut self, host: &Host, noun: &str, thing: Thing) -> Result<()> {
        if self.0.iter().all(|seal| seal.thing != thing) {
            let label = match &thing {
                Thing::File(path) => format!("{noun} {}", path.display()),
                Thing::Launcher => noun.into(),
                Thing::Plugin(plugin) => format!("{noun} {plugin}"),
                Thing::Vendor(file) => format!("{noun} {file}"),
            };
            self.0.push(Seal { label, sha256: thing.digest(host)?, thing });
        }
        Ok(())
    }
}
