//! Terminals: a model of a program's screen, the keys that people press, and the user's own terminal.

pub mod keys;
mod model;
mod queries;
mod unix;

pub use model::Model;
pub use unix::{RawMode, Resizes, keyboard, own_size};

/// Columns and rows.
pub type Size = (u16, u16);
