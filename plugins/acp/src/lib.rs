//! Any agent that speaks version 1 of the Agent Client Protocol: JSON-RPC on stdin and stdout.

mod agent;
mod answer;
mod client;
mod commands;
mod compaction;
mod errors;
mod folder;
#[path = "../../opencode/src/configuration.rs"]
mod opencode;
#[path = "../../patterns/src/rules.rs"]
mod rules;
mod setup;
mod spending;
mod tool_call;
mod tools;

launcher_sdk::export!(cli_adapter: client::Client, classifier: errors::Errors);
