//! Tests that drive the built binary, with scripts for agents and the stub for servers.

mod config;
mod log;
mod processes;
mod recordings;
mod sandbox;
#[path = "../support/mod.rs"]
mod support;
mod turns;
