//! An adapter's optional part, which has its agent run commands in the host's sandbox.

use std::cell::RefCell;
use std::marker::PhantomData;

use crate::Permission;
use crate::bindings::commands::interface::Guest;
pub use crate::bindings::commands::interface::{Containment, Policy, StandIn};
use crate::cli_adapter::{Request, strings};

/// Says how an agent's commands get into their sandbox.
pub trait Commands {
    /// Asked only where they can be contained. `program` is the profile's command.
    fn containment(program: &[String]) -> Option<Containment>;
}

impl Containment {
    /// For an agent that runs its commands with a `bash` that it is told of, or finds on `PATH`.
    pub fn through_bash(tools: &[&str], on_path: bool) -> Self {
        // A script that is run by its path is the agent's own launcher, or one of its servers.
        let script = r#"bash=$(real bash || real sh)
case $1 in -* | '') SHELL=$bash contained "$bash" "$@" ;; esac
exec "$bash" "$@""#;
        Self { stand_ins: vec![StandIn { name: "bash".into(), script: script.into() }], on_path, tools: strings(tools) }
    }
}

thread_local!(static POLICY: RefCell<Option<Policy>> = const { RefCell::new(None) });

/// The policy of this start, if its commands are contained.
pub fn contained() -> Option<Policy> {
    POLICY.with_borrow(|policy| policy.clone().filter(|policy| policy.stand_in_folder.is_some()))
}

/// The path of the `bash` that contains this start's commands, if they are contained.
pub fn bash() -> Option<String> {
    Some(format!("{}/bash", contained()?.stand_in_folder?))
}

/// The sandbox's private temporary folder, if there is a sandbox.
pub fn temporary_folder() -> Option<String> {
    POLICY.with_borrow(|policy| policy.as_ref()?.temporary_folder.clone())
}

/// What the agent's own tools may write beside the working folder.
pub fn opened(request: &Request) -> Vec<String> {
    let opened = POLICY.with_borrow(|policy| policy.as_ref().map(|policy| policy.opened.clone()));
    opened.filter(|_| request.permission == Some(Permission::Edit)).unwrap_or_default()
}

/// The simple commands of a pattern such as `make && make test`, for a vendor that judges each by itself.
pub fn parts(pattern: &str) -> impl Iterator<Item = &str> {
    let has_quotes = pattern.contains(['\'', '"']);
    let parts = pattern.split("&&").flat_map(|part| part.split([';', '|', '\n'])).map(str::trim);
    // An operator inside quotes is none, and half of a quotation is no command.
    let is_whole =
        move |part: &&str| !has_quotes || ['\'', '"'].iter().all(|&quote| part.matches(quote).count() % 2 == 0);
    [pattern].into_iter().chain(parts.filter(move |part| !part.is_empty() && *part != pattern && is_whole(part)))
}

/// Which commands the agent may run unasked.
#[derive(PartialEq)]
pub enum Allowed {
    Any,
    /// Those that match one of these patterns, of which there may be none.
    Listed(Vec<String>),
}

/// What a request below `full` allows.
pub fn allowed(request: &Request) -> Allowed {
    POLICY.with_borrow(|policy| match policy {
        Some(policy) if request.permission == Some(Permission::Edit) => match policy.stand_in_folder {
            Some(_) => Allowed::Any,
            None => Allowed::Listed(policy.allowed.clone()),
        },
        _ => Allowed::Listed(Vec::new()),
    })
}

#[doc(hidden)]
pub struct Exported<T>(PhantomData<T>);

impl<T: Commands> Guest for Exported<T> {
    fn configure(mut policy: Policy) -> Option<Containment> {
        let containment = policy.stand_in_folder.as_ref().and_then(|_| T::containment(&policy.program));
        policy.stand_in_folder.take_if(|_| containment.is_none());
        POLICY.set(Some(policy));
        containment
    }
}
