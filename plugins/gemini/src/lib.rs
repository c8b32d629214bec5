//! Gemini CLI, through `--output-format stream-json`.

mod command;
mod errors;
mod events;
mod models;
mod responses;
mod retries;
mod screen;
mod settings;
mod shell;
mod trust;

launcher_sdk::export!(cli_adapter: events::Gemini, commands: shell::Shell, classifier: errors::Errors, input_box: screen::Composer);
