//! Claude Code, through `--print --output-format stream-json`.

mod command;
mod errors;
mod events;

launcher_sdk::export!(cli_adapter: events::Claude, classifier: errors::Errors);
