//! Claude Code, through `--print --output-format stream-json`.

mod background;
mod command;
mod ending;
mod errors;
mod events;
mod read_only;
mod retries;
mod screen;
mod shell;
mod spending;
mod untrusted;

launcher_sdk::export!(cli_adapter: events::Claude, commands: shell::Shell, classifier: errors::Errors, input_box: screen::Composer);
