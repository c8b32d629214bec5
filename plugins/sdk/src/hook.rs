//! The role that reacts to what an agent does.

pub use crate::bindings::hook::interface::{Context, Effect, Event, Guest as Hook, ToolCall};

#[doc(hidden)]
pub type Exported<T> = T;
