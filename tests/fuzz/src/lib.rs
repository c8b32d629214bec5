//! The SDK, with an `export!` that makes a plugin a fuzz target, and the host's parsers, compiled without the host.
#![allow(dead_code, reason = "only the parsers of the host's files are called")]

pub mod drive;
#[path = "../../../host/src/error.rs"]
mod error;
#[path = "../../../host/src/event/reader.rs"]
pub mod reader;
#[path = "../../../host/src/event/redact.rs"]
pub mod redact;
#[path = "../../../host/src/event/redacted.rs"]
mod redacted;
#[path = "../../../host/src/session/screen.rs"]
mod screen;
#[path = "../../../host/src/terminal/mod.rs"]
pub mod terminal;
#[path = "../../../host/src/text.rs"]
pub mod text;

use redacted::Redacted;
pub use sdk::*;

pub mod config {
    pub struct Redact {
        pub prefixes: Vec<String>,
        pub variables: Vec<String>,
    }
}

mod plugin {
    pub mod wit {
        pub use sdk::bindings::input_box::interface as input_box;
    }
}

#[macro_export]
macro_rules! export {
    // That part reads nothing of a vendor's.
    (cli_adapter: $adapter:ty, commands: $commands:ty, $($others:tt)+) => {
        const _: fn(&[String]) -> Option<$crate::commands::Containment> = <$commands as $crate::commands::Commands>::containment;
        $crate::export!(cli_adapter: $adapter, $($others)+);
    };
    ($($role:ident: $plugin:ty),+) => {
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| { $($crate::drive::$role::<$crate::$role::Exported<$plugin>>(bytes);)+ });
        fn main() {
            $crate::drive::run_fuzzer()
        }
    };
}
