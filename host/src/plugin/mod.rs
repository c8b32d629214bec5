//! Loads plugins and calls them in their sandbox. Only this folder names wasmtime.
//!
//! Calls are synchronous, and must be made outside any async runtime, which WASI's own would collide with.

mod cache;
mod engine;
pub mod install;
pub mod package;
mod roles;
mod sandbox;
mod source;

use std::sync::{Mutex, PoisonError};

pub use roles::{ApiAdapter, Classifier, CliAdapter, Hook, InputBox};
use sandbox::Sandbox;
use serde_json::json;
pub use source::{BUILT_IN, MAX_COMPONENT_BYTES};
use source::{Origin, Source};
use wasmtime::component::InstancePre;

use crate::config::PluginRef;
use crate::error::{Context, Error, Result};
use crate::event::{Kind, Log};

/// The interface's types.
pub mod wit {
    wasmtime::component::bindgen!({ path: "../wit", world: "host" });

    pub use self::exports::launcher::plugin::{api_adapter, classifier, cli_adapter, commands, hook, input_box};
    pub use self::launcher::plugin::questions;
    pub use self::launcher::plugin::types::*;
}

/// The plugins that one command has loaded.
pub struct Plugins {
    pub log: Log,
    warn: fn(&Error),
    known: Mutex<Vec<Known>>,
}

/// A plugin's bytes are read once, so that what runs is what was hashed.
struct Known {
    plugin: PluginRef,
    source: Source,
    linked: Option<InstancePre<Sandbox>>,
}

impl Plugins {
    /// `warn` is told of trouble with the cache, which slows a load and does not stop it.
    pub fn new(log: Log, warn: fn(&Error)) -> Self {
        Self { log, warn, known: Mutex::default() }
    }

    /// Makes a package's component known by its name, in place of any other, and compiles it.
    pub fn offer(&self, package: &package::Package) -> Result<PluginRef> {
        let plugin = PluginRef::Name(package.name.clone());
        let known = Known { plugin: plugin.clone(), source: Source::of_bytes(package.bytes.clone()), linked: None };
        self.known.lock().unwrap_or_else(PoisonError::into_inner).insert(0, known);
        self.load(&plugin, "any").map(|_| plugin)
    }

    fn with<T>(&self, plugin: &PluginRef, act: impl FnOnce(&mut Known) -> Result<T>) -> Result<T> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        match known.iter().position(|known| known.plugin == *plugin) {
            Some(index) => act(&mut known[index]),
            None => act(known.push_mut(Known { plugin: plugin.clone(), source: Source::read(plugin)?, linked: None })),
        }
    }

    pub fn digest(&self, plugin: &PluginRef) -> Result<String> {
        self.with(plugin, |known| Ok(known.source.digest.to_string()))
    }

    /// The roles that a plugin exports. None of it runs.
    pub fn roles(&self, plugin: &PluginRef) -> Result<Vec<package::Role>> {
        self.with(plugin, |known| {
            let (roles, _) = package::inspect(&known.source.bytes).or_refuse(format_args!("cannot use `{plugin}`"))?;
            Ok(roles)
        })
    }

    /// The SHA-256 of a plugin that is not built in. None of it runs.
    pub fn outside_digest(&self, plugin: &PluginRef) -> Result<Option<String>> {
        self.with(plugin, |known| Ok((known.source.origin != Origin::BuiltIn).then(|| known.source.digest.to_string())))
    }

    fn load(&self, plugin: &PluginRef, role: &str) -> Result<InstancePre<Sandbox>> {
        self.with(plugin, |Known { source, linked, .. }| {
            if let Some(linked) = linked {
                return Ok(linked.clone());
            }
            let (component, cached) = cache::component(&source.digest, &source.bytes, self.warn).or_refuse(format_args!("cannot load plugin `{plugin}`"))?;
            let ready = sandbox::link(&component).map_err(|error| Error::refused(format!("plugin `{plugin}` imports what the host does not offer: {error:#}")))?;
            self.log.emit(Kind::PluginLoad, || json!({ "name": plugin.to_string(), "role": role, "source": source.origin, "sha256": source.digest, "cached": cached }));
            Ok(linked.insert(ready).clone())
        })
    }
}
