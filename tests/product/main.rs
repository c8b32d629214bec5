//! Tests that drive the built binary, with scripts for agents and the stub for servers.

mod acp;
mod api;
mod attach;
mod config;
mod door;
mod health;
mod hooks;
mod live;
mod log;
mod processes;
mod recordings;
mod repl;
mod sandbox;
mod authors;
mod conformance;
mod install;
#[path = "../support/mod.rs"]
mod support;
mod turns;
mod validate;
