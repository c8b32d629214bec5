//! Codex CLI, through `codex exec --json`.

mod command;
mod errors;
mod events;
mod screen;

launcher_sdk::export!(cli_adapter: events::Codex, classifier: errors::Errors, input_box: screen::Composer);
