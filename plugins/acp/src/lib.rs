//! Any agent that speaks version 1 of the Agent Client Protocol: JSON-RPC on stdin and stdout.

mod agent;
mod answer;
mod client;
mod commands;
mod compaction;
#[path = "../../opencode/src/configuration.rs"]
mod configuration;
mod errors;
mod folder;
#[path = "../../patterns/src/rules.rs"]
mod rules;
mod setup;
mod spending;
mod tool_call;
mod tools;
#[path = "../../opencode/src/untrusted.rs"]
mod untrusted;

launcher_sdk::export!(cli_adapter: client::Client, commands: agent::Shell, classifier: errors::Errors);
