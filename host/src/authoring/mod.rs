//! An author's project: its first files, its build, and its recorded cases.

mod build;
mod record;
mod scaffold;

pub use build::{build, has_sources, refuse_stale};
pub use record::{record_screen, record_turn};
pub use scaffold::{new_project, write_wit};
