//! Where a plugin's bytes come from.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

use serde::Serialize;

use super::package;
use crate::config::{Installed, PluginRef};
use crate::error::{Context, Error, Result};
use crate::files;

/// Each built-in plugin's name, SHA-256 and component.
pub const BUILT_IN: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/plugins.rs"));

/// Room for a component that carries an interpreter, which takes about 20 MiB.
pub const MAX_COMPONENT_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    BuiltIn,
    Installed,
    File,
}

pub struct Source {
    pub origin: Origin,
    pub digest: Cow<'static, str>,
    pub bytes: Cow<'static, [u8]>,
}

impl Source {
    pub fn read(plugin: &PluginRef) -> Result<Self> {
        let name = match plugin {
            PluginRef::Name(name) => name,
            PluginRef::File(path) => {
                let bytes = read_component(path)?;
                package::inspect(&bytes).or_refuse(format_args!("cannot load plugin `{plugin}`"))?;
                return Ok(Self::of_bytes(bytes));
            }
        };
        if let Some(&(_, digest, bytes)) = BUILT_IN.iter().find(|built_in| built_in.0 == name) {
            return Ok(Self { origin: Origin::BuiltIn, digest: digest.into(), bytes: bytes.into() });
        }
        let Some(installed) = Installed::find(name)? else {
            let built_in = BUILT_IN.iter().map(|built_in| built_in.0.to_owned());
            let installed = Installed::all().into_iter().flatten().map(|plugin| plugin.name);
            return Err(Error::unknown("plugin", name, &built_in.chain(installed).collect::<Vec<_>>()));
        };
        let source = Self::of_bytes(read_component(&installed.component()?)?);
        if source.digest != installed.sha256 {
            return Err(Error::refused(format!("plugin `{name}` has changed since it was installed"))
                .hint("install it again with `launcher plugin install`"));
        }
        Ok(Self { origin: Origin::Installed, ..source })
    }

    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        Self { origin: Origin::File, digest: files::sha256(&bytes).into(), bytes: bytes.into() }
    }
}

pub fn read_component(path: &Path) -> Result<Vec<u8>> {
    let bytes = File::open(path).and_then(|file| files::read_bounded(file, MAX_COMPONENT_BYTES));
    bytes.or_refuse(format_args!("cannot read plugin {}", path.display()))
}
