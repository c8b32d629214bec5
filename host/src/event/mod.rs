//! The event log: writing it, keeping secrets out of it, and reading it back.

mod capture;
mod log;
mod reader;
mod redact;
mod redacted;

pub use capture::{Capture, Tap};
pub use log::Log;
pub use reader::{Entry, Reader};
pub use redact::{RedactedStream, Redactor, Secret};
pub use redacted::Redacted;

macro_rules! kinds {
    ($($kind:ident $name:literal),+ $(,)?) => {
        /// What an event is about.
        #[derive(Clone, Copy)]
        pub enum Kind { $($kind),+ }

        impl Kind {
            pub const NAMES: &[&str] = &[$($name),+];
        }
    };
}

kinds! {
    PluginLoad "plugin_load", SpawnArgs "spawn_args", Spawn "spawn", Stdout "stdout", Stderr "stderr", Chunk "chunk",
    Tool "tool", Retry "retry", Heartbeat "heartbeat", HttpRequest "http_request", HttpResponse "http_response",
    Exit "exit", Complete "complete", Classify "classify", BreakerState "breaker_state",
    CooldownState "cooldown_state", Turn "turn", Step "step", Error "error", Vendor "vendor",
}

impl Kind {
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}
