//! Terminals: a model of a program's screen, the keys that people press, and the user's own terminal.

mod key_names;
pub mod keys;
mod model;
mod queries;
mod sequences;
mod unix;

pub use key_names::encode as encode_key;
pub use model::Model;
pub use sequences::{WholeSequences, without_queries};
pub use unix::{RawMode, Resizes, keyboard, own_size};

/// Columns and rows.
pub type Size = (u16, u16);
