//! A person at a keyboard: a conversation by the line, or the vendor's own interface passed through.

mod input;
mod passthrough;

pub use input::Input;
pub use passthrough::pass_through;
