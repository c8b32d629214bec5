//! Write a `launcher` plugin: implement a role's trait, and name it in [`export!`].
//!
//! ```ignore
//! launcher_sdk::export!(cli_adapter: MyAgent, classifier: MyErrors);
//! ```

mod actions;
pub mod api_adapter;
mod api_errors;
mod api_replies;
#[doc(hidden)]
pub mod bindings;
pub mod classifier;
pub mod cli_adapter;
pub mod commands;
pub mod excerpt;
pub mod hook;
pub mod input_box;
pub mod json;
pub mod project;
mod retry_time;
mod surrogates;
mod values;

pub use actions::Actions;
#[cfg(target_family = "wasm")]
pub use bindings::launcher::plugin::questions;
pub use bindings::launcher::plugin::types::*;
pub use launcher_streams as streams;

/// Outside WebAssembly there is no host, so a unit test gets the answers of an empty disk.
#[cfg(not(target_family = "wasm"))]
pub mod questions {
    pub use crate::bindings::launcher::plugin::questions::Unanswered;

    pub fn read_file(_path: &str, _max_bytes: u32) -> Result<Vec<u8>, Unanswered> {
        Err(Unanswered::NotFound)
    }

    pub fn resolve_path(path: &str) -> Result<String, Unanswered> {
        Ok(path.into())
    }
}

/// The largest event that an adapter holds. Events carry whole files and images, a few MiB at most.
pub const MAX_EVENT_BYTES: usize = 32 << 20;

/// Exports a type for each role: `cli_adapter`, `api_adapter`, `classifier`, `input_box` or `hook`.
/// An adapter may also export `commands`.
#[macro_export]
macro_rules! export {
    ($($role:ident: $plugin:ty),+ $(,)?) => {$(
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::$role::Exported<$plugin>;
            $crate::bindings::$role::export!(Exported with_types_in $crate::bindings::$role);
        };
        // Elsewhere there is nothing to export, but the plugin can still be checked and unit-tested.
        #[cfg(not(target_family = "wasm"))]
        const _: fn() = $crate::bindings::$role::implemented_by::<$crate::$role::Exported<$plugin>>;
    )+};
}
