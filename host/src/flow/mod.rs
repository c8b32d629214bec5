//! Agent stages between human decisions. A run is a folder, whose journal holds all that is known of it.

mod answer;
mod checker;
mod coordinator;
mod create;
mod document;
mod journal;
mod maker;
mod packet;
mod patch;
mod plan;
mod profile;
mod recipe;
mod report;
mod run;
mod seal;
mod snapshot;
mod stage;

pub use checker::check_retry_delays;
pub use coordinator::advance;
pub use create::create;
pub use plan::Execution;
pub use run::{Decision, Resolution, Run, State};
pub use stage::{STAGE_COMMAND, serve_stage};
