//! Tests that drive the built binary, with scripts for agents and the stub for servers.

mod acp;
mod api;
mod config;
mod health;
mod log;
mod processes;
mod recordings;
mod repl;
mod sandbox;
#[path = "../support/mod.rs"]
mod support;
mod turns;
mod validate;
