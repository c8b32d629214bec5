//! Where a plugin's bytes come from.

use std::borrow::Cow;
use std::fs::File;

use serde::Serialize;

use crate::config::PluginRef;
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
    File,
}

pub struct Source {
    pub origin: Origin,
    pub digest: Cow<'static, str>,
    pub bytes: Cow<'static, [u8]>,
}

impl Source {
    pub fn read(plugin: &PluginRef) -> Result<Self> {
        match plugin {
            PluginRef::Name(name) => match BUILT_IN.iter().find(|built_in| built_in.0 == name) {
                Some(&(_, digest, bytes)) => {
                    Ok(Self { origin: Origin::BuiltIn, digest: digest.into(), bytes: bytes.into() })
                }
                None => {
                    Err(Error::unknown("plugin", name, &BUILT_IN.iter().map(|built_in| built_in.0).collect::<Vec<_>>()))
                }
            },
            PluginRef::File(path) => {
                let bytes = File::open(path).and_then(|file| files::read_bounded(file, MAX_COMPONENT_BYTES));
                let bytes = bytes.or_refuse(format_args!("cannot read plugin {plugin}"))?;
                Ok(Self { origin: Origin::File, digest: files::sha256(&bytes).into(), bytes: bytes.into() })
            }
        }
    }
}
