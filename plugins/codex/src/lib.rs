//! Codex CLI, through `codex exec --json`.

mod command;
mod errors;
mod events;

launcher_sdk::export!(cli_adapter: events::Codex, classifier: errors::Errors);
