//! A repository's queue of agent work.
//!
//! A pass starts a worker for each item that may run. The worker claims its item, so an item is never `building`
//! without a process that can be named.

mod attempt;
mod clean;
mod control;
mod item;
mod merge;
mod pass;
mod run_loop;
mod steps;
mod store;
mod worker;

pub use clean::{Cleaning, clean};
pub use control::{add, cancel, retry, set_paused, stop};
pub use item::{Item, Spec, State};
pub use merge::{MergeOptions, merge};
pub use pass::{System, pass};
pub use run_loop::{LOOP_COMMAND, run_loop, serve_loop, start_loop};
pub use store::Queue;
pub use worker::{WORKER_COMMAND, work};
