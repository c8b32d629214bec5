//! Claude Code, through `--print --output-format stream-json`.

mod command;
mod errors;
mod events;
mod read_only;
mod screen;

launcher_sdk::export!(cli_adapter: events::Claude, classifier: errors::Errors, input_box: screen::Composer);
