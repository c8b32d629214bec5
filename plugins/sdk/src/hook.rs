//! The role that reacts to what an agent does.

use std::marker::PhantomData;

use crate::bindings::hook::interface::Guest;
pub use crate::bindings::hook::interface::{Context, Effect, Event, ToolCall};
use crate::questions;

/// Answers a project's events.
#[allow(unused_variables)]
pub trait Hook {
    /// Whether it may deny tool calls. Only then is it asked about them.
    fn guards(settings: &str) -> bool {
        false
    }

    /// Says what should follow from an event.
    fn handle(event: Event, context: Context) -> Vec<Effect>;
}

/// Whether a path starts at the root, or at a drive's.
pub fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..])
}

impl Context {
    /// The real path that a setting names, from the project's root.
    pub fn resolve(&self, path: &str) -> Option<String> {
        let absolute = is_absolute(path) || path.starts_with("~/");
        questions::resolve_path(&if absolute { path.to_owned() } else { format!("{}/{path}", self.project) }).ok()
    }
}

#[doc(hidden)]
pub struct Exported<T>(PhantomData<T>);

impl<T: Hook> Guest for Exported<T> {
    fn guards(settings: String) -> bool {
        T::guards(&settings)
    }

    fn handle(event: Event, context: Context) -> Vec<Effect> {
        T::handle(event, context)
    }
}
