//! Tests that drive the built binary, with scripts for agents and the stub for servers.

mod api;
// It starts hundreds of processes, and now and then Wine fails to start one.
#[cfg(unix)]
mod api_replies;
mod conformance;
mod first_steps;
#[path = "../support/mod.rs"]
mod support;
#[cfg(windows)]
mod windows;

// These need `sh`, or watch processes through Linux's own means.
#[cfg(unix)]
mod acp;
#[cfg(unix)]
mod attach;
#[cfg(unix)]
mod authors;
#[cfg(unix)]
mod autopilot;
#[cfg(unix)]
mod claude_codex;
#[cfg(unix)]
mod clocks;
#[cfg(unix)]
mod config;
#[cfg(unix)]
mod crashes;
#[cfg(unix)]
mod docs;
#[cfg(unix)]
mod door;
#[cfg(unix)]
mod flows;
#[cfg(unix)]
mod guards;
#[cfg(unix)]
mod health;
#[cfg(unix)]
mod hooks;
#[cfg(unix)]
mod install;
#[cfg(unix)]
mod layout;
#[cfg(unix)]
mod limits;
#[cfg(unix)]
mod live;
#[cfg(unix)]
mod log;
#[cfg(unix)]
mod plugin_sandbox;
#[cfg(unix)]
mod processes;
#[cfg(unix)]
mod recordings;
#[cfg(unix)]
mod repl;
#[cfg(unix)]
mod review;
#[cfg(unix)]
mod sameness;
#[cfg(unix)]
mod sandbox;
#[cfg(unix)]
mod secrets;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod spending;
#[cfg(unix)]
mod stdin;
#[cfg(unix)]
mod turns;
#[cfg(unix)]
mod validate;
#[cfg(unix)]
mod workspace;
