//! Real agents, through the product, against the stub. `make test-agents` installs them and closes the network.

mod acp;
mod autopilot;
mod claude_codex;
mod examples;
mod flows;
mod guards;
mod hooks;
mod live;
mod rig;
mod sessions;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;
mod turns;
