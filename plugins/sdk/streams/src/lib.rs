//! Decoders for byte streams that arrive cut anywhere. The host and the plugins share them.

mod ansi;
mod lines;
mod sse;
mod text;

pub use ansi::{AnsiStripper, strip_ansi};
pub use lines::{Lines, TooLong};
pub use sse::{Sse, SseEvent};
pub use text::TextDecoder;

#[cfg(test)]
mod tests;
