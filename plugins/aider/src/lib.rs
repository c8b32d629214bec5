//! Aider, through `--message-file`. Its output is prose, and its exit code is 0 after most failures.

mod command;
mod errors;
mod exchanges;
mod prose;
mod screen;
mod untrusted;
mod usage;

launcher_sdk::export!(cli_adapter: prose::Aider, classifier: errors::Errors, input_box: screen::Prompt);
