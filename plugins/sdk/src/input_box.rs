//! The role that reads an agent's terminal interface.

pub use crate::bindings::input_box::interface::{Guest as InputBox, *};

#[doc(hidden)]
pub type Exported<T> = T;
