//! Claude Code, through `--print --output-format stream-json`.

mod command;
mod errors;
mod events;
mod read_only;

launcher_sdk::export!(cli_adapter: events::Claude, classifier: errors::Errors);
