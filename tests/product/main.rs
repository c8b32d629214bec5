//! Tests that drive the built binary, with scripts for agents and the stub for servers.

mod acp;
mod api;
mod attach;
mod authors;
mod autopilot;
mod config;
mod conformance;
mod crashes;
mod docs;
mod door;
mod first_steps;
mod flows;
mod health;
mod hooks;
mod install;
mod layout;
mod live;
mod log;
mod processes;
mod recordings;
mod repl;
mod sandbox;
#[path = "../support/mod.rs"]
mod support;
mod turns;
mod validate;
