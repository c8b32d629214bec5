//! OpenCode, through `opencode run --format json`.

mod answer;
mod command;
mod configuration;
mod errors;
mod events;
mod log;
mod retries;
mod screen;
mod tools;
mod untrusted;
mod usage;

launcher_sdk::export!(cli_adapter: events::OpenCode, commands: command::Shell, classifier: errors::Errors, input_box: screen::Composer);
