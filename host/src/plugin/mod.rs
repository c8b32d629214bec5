//! Loads plugins and calls them in their sandbox. Only this folder names wasmtime.
//!
//! Calls are synchronous, and must be made outside any async runtime, which WASI's own would collide with.

mod cache;
mod engine;
mod roles;
mod sandbox;

use std::borrow::Cow;
use std::fs::File;
use std::sync::{Mutex, PoisonError};

pub use roles::{ApiAdapter, Classifier, CliAdapter, InputBox};
use sandbox::Sandbox;
use serde_json::json;
use wasmtime::component::InstancePre;

use crate::config::PluginRef;
use crate::error::{Context, Error, Result};
use crate::event::{Kind, Log};
use crate::files;

/// The interface's types.
pub mod wit {
    wasmtime::component::bindgen!({ path: "../wit", world: "every-role" });

    pub use self::exports::launcher::plugin::{api_adapter, classifier, cli_adapter, hook, input_box};
    pub use self::launcher::plugin::questions;
    pub use self::launcher::plugin::types::*;
}

/// Each built-in plugin's name, SHA-256 and component.
const BUILT_IN: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/plugins.rs"));

/// Room for a component that carries an interpreter, which takes about 20 MiB.
const MAX_COMPONENT_BYTES: u64 = 64 << 20;

/// The plugins that one command has loaded.
pub struct Plugins {
    pub log: Log,
    warn: fn(&Error),
    loaded: Mutex<Vec<(PluginRef, InstancePre<Sandbox>)>>,
}

impl Plugins {
    /// `warn` is told of trouble with the cache, which slows a load and does not stop it.
    pub fn new(log: Log, warn: fn(&Error)) -> Self {
        Self { log, warn, loaded: Mutex::default() }
    }

    fn load(&self, plugin: &PluginRef, role: &str) -> Result<InstancePre<Sandbox>> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, linked)) = loaded.iter().find(|(known, _)| known == plugin) {
            return Ok(linked.clone());
        }
        let (digest, bytes) = read(plugin)?;
        let (component, cached) = cache::component(&digest, &bytes, self.warn).map_err(|error| {
            Error::refused(format!("cannot load plugin `{plugin}`: {error:#}"))
                .hint("a plugin is a WebAssembly component")
        })?;
        let linked = sandbox::link(&component).map_err(|error| {
            Error::refused(format!("plugin `{plugin}` imports what the host does not offer: {error:#}"))
        })?;
        let source = if matches!(plugin, PluginRef::Name(_)) { "built-in" } else { "file" };
        self.log.emit(Kind::PluginLoad, || {
            json!({ "name": plugin.to_string(), "role": role, "source": source, "sha256": digest, "cached": cached })
        });
        loaded.push((plugin.clone(), linked.clone()));
        Ok(linked)
    }
}

/// A plugin's SHA-256 and bytes.
fn read(plugin: &PluginRef) -> Result<(Cow<'static, str>, Cow<'static, [u8]>)> {
    match plugin {
        PluginRef::Name(name) => match BUILT_IN.iter().find(|built_in| built_in.0 == name) {
            Some(&(_, digest, bytes)) => Ok((digest.into(), bytes.into())),
            None => {
                Err(Error::unknown("plugin", name, &BUILT_IN.iter().map(|built_in| built_in.0).collect::<Vec<_>>()))
            }
        },
        PluginRef::File(path) => {
            let bytes = File::open(path).and_then(|file| files::read_bounded(file, MAX_COMPONENT_BYTES));
            let bytes = bytes.or_refuse(format_args!("cannot read plugin {plugin}"))?;
            Ok((files::sha256(&bytes).into(), bytes.into()))
        }
    }
}
