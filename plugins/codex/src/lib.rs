//! Codex CLI, through `codex exec --json`.

mod command;
mod errors;
mod events;
mod log;
mod mcp;
mod retries;
mod screen;
mod shell;
mod spending;
mod work;

launcher_sdk::export!(cli_adapter: events::Codex, commands: shell::Shell, classifier: errors::Errors, input_box: screen::Composer);
