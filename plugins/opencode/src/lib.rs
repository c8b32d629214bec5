//! OpenCode, through `opencode run --format json`.

mod command;
mod configuration;
mod errors;
mod events;
mod screen;

launcher_sdk::export!(cli_adapter: events::OpenCode, classifier: errors::Errors, input_box: screen::Composer);
