//! Real agents, through the product, against the stub. `make test-agents` installs them and closes the network.

mod acp;
mod aider;
mod answers;
mod autopilot;
mod claude_codex;
mod examples;
mod flows;
mod gemini;
mod guards;
mod hooks;
mod live;
mod marks;
mod opencode;
mod permissions;
mod rig;
mod sandbox;
mod scripts;
mod sessions;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;
mod tool_turns;
mod trust;
mod turns;
