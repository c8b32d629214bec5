//! Runs any coding agent or model API from a script, and says truthfully what happened.
//!
//! Each folder is a capability, and imports point down this list.

pub mod cli;

mod authoring;
mod conformance;

mod autopilot;
mod flow;
mod repl;
mod session;
mod validate;

mod demo;
mod stub;

mod hook;
mod turn;

mod workspace;

mod sandbox;

mod event;
mod http;
mod plugin;
mod process;
mod terminal;

mod config;

mod error;
mod files;
mod text;
#[cfg(windows)]
mod windows;
