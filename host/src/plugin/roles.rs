//! One instance of a plugin, in one of its roles.

use std::fmt::Display;

use wasmtime::Store;

use super::Plugins;
use super::sandbox::{self, Sandbox};
use super::wit::{Action, Refusal, api_adapter, classifier, cli_adapter, commands, hook, input_box};
use crate::config::{Grants, PluginRef};
use crate::error::{Error, Kind, Result};

pub struct Role<Guest> {
    name: String,
    store: Store<Sandbox>,
    guest: Guest,
    /// An optional interface of an adapter.
    commands: Option<commands::Guest>,
}

fn fault(plugin: impl Display, what: impl Display) -> Error {
    let error = Error::failed(format!("plugin `{plugin}` {what}"))
        .hint("report it to the plugin's author, with a --bypass --log");
    Error { kind: Kind::PluginFault, ..error }
}

impl<Guest> Role<Guest> {
    /// The error for an answer that breaks the interface's rules.
    pub fn fault(&self, what: impl Display) -> Error {
        fault(&self.name, what)
    }

    fn call<T>(&mut self, call: impl FnOnce(&Guest, &mut Store<Sandbox>) -> wasmtime::Result<T>) -> Result<T> {
        sandbox::call(&mut self.store, |store| call(&self.guest, store)).map_err(|what| self.fault(what))
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self { hint: refusal.hint, ..Self::refused(refusal.message) }
    }
}

macro_rules! role {
    ($role:ident, $interface:ident, $key:literal, $noun:literal) => {
        pub type $role = Role<$interface::Guest>;

        impl $role {
            pub fn load(plugins: &Plugins, plugin: &PluginRef, grants: &Grants) -> Result<Self> {
                let linked = plugins.load(plugin, $key)?;
                let exports = $interface::GuestIndices::new(&linked).map_err(|error| {
                    Error::refused(format!("plugin `{plugin}` is not {}: {error:#}", $noun)).hint(concat!(
                        "name another plugin as the `",
                        $key,
                        "`"
                    ))
                })?;
                let mut store = sandbox::store(grants, plugins.log.redactor.clone());
                let commands = commands::GuestIndices::new(&linked).ok();
                let loaded = sandbox::call(&mut store, |store| {
                    let instance = linked.instantiate(&mut *store)?;
                    let commands = commands.map(|commands| commands.load(&mut *store, &instance)).transpose()?;
                    Ok((exports.load(store, &instance)?, commands))
                });
                let (guest, commands) = loaded.map_err(|what| fault(plugin, what))?;
                Ok(Self { name: plugin.to_string(), store, guest, commands })
            }
        }
    };
}

role!(CliAdapter, cli_adapter, "adapter", "a CLI adapter");
role!(ApiAdapter, api_adapter, "adapter", "an API adapter");
role!(InputBox, input_box, "input_box", "an input box");
role!(Hook, hook, "hook", "a hook");
role!(Classifier, classifier, "classifier", "a classifier");

impl CliAdapter {
    pub fn describe(&mut self, settings: &String) -> Result<cli_adapter::Description> {
        Ok(self.call(|guest, store| guest.call_describe(store, settings))??)
    }

    pub fn governs_commands(&self) -> bool {
        self.commands.is_some()
    }

    pub fn configure_commands(&mut self, policy: &commands::Policy) -> Result<Option<commands::Containment>> {
        let Some(commands) = &self.commands else { return Ok(None) };
        sandbox::call(&mut self.store, |store| commands.call_configure(store, policy)).map_err(|what| self.fault(what))
    }

    pub fn start(&mut self, request: &cli_adapter::Request) -> Result<cli_adapter::Launch> {
        Ok(self.call(|guest, store| guest.call_start(store, request))??)
    }

    pub fn step(&mut self, input: &cli_adapter::Input) -> Result<Vec<Action>> {
        self.call(|guest, store| guest.call_step(store, input))
    }
}

impl ApiAdapter {
    pub fn start(&mut self, request: &api_adapter::Request) -> Result<api_adapter::Post> {
        Ok(self.call(|guest, store| guest.call_start(store, request))??)
    }

    pub fn step(&mut self, input: &api_adapter::Input) -> Result<Vec<Action>> {
        self.call(|guest, store| guest.call_step(store, input))
    }
}

impl Classifier {
    pub fn classify(&mut self, evidence: &classifier::Evidence) -> Result<Option<classifier::Verdict>> {
        self.call(|guest, store| guest.call_classify(store, evidence))
    }
}

impl InputBox {
    pub fn read(&mut self, observation: &input_box::Observation) -> Result<input_box::Reading> {
        self.call(|guest, store| guest.call_read(store, observation))
    }

    pub fn plan(&mut self, delivery: &input_box::Delivery) -> Result<Vec<input_box::Step>> {
        Ok(self.call(|guest, store| guest.call_plan(store, delivery))??)
    }

    pub fn account(
        &mut self,
        screen: &input_box::Screen,
        accounts: &[input_box::Account],
        pids: &[u32],
    ) -> Result<Option<input_box::AccountEvidence>> {
        self.call(|guest, store| guest.call_account_in_use(store, screen, accounts, pids))
    }
}

impl Hook {
    pub fn guards(&mut self, settings: &String) -> Result<bool> {
        self.call(|guest, store| guest.call_guards(store, settings))
    }

    pub fn handle(&mut self, event: &hook::Event, context: &hook::Context) -> Result<Vec<hook::Effect>> {
        self.call(|guest, store| guest.call_handle(store, event, context))
    }
}
