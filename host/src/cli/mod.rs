//! Arguments and printing. Each command has a file, and its work is done elsewhere.

mod api;
mod console;
mod health;
mod options;
mod printer;
mod repl;
mod replay;
mod stub;
mod turn;
mod validate;

use std::env;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::Result;
use crate::{demo, process};

/// Runs any coding agent or model API from a script, and says truthfully what happened.
#[derive(Parser)]
#[command(version, max_term_width = 110, arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run one prompt through a coding agent
    Cli(turn::CliArguments),
    /// Run one prompt through a model API
    Api(api::Arguments),
    /// Hold a conversation with an agent or API
    Session(repl::Arguments),
    /// Show or reset the vendors' breakers and cooldowns
    Health(health::Arguments),
    /// Check the installed agents and the APIs, and write a report
    Validate(validate::Arguments),
    /// Read an event log
    Replay(replay::Arguments),
    /// Serve scripted model replies on loopback, for tests
    Stub(stub::Arguments),
    #[command(hide = true)]
    DemoAgent(demo::Arguments),
}

pub fn main() -> ExitCode {
    // Every turn starts a supervisor, which has no use for a parser.
    if env::args_os().nth(1).is_some_and(|first| first == process::SUPERVISOR_COMMAND) {
        return if process::supervise().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    ExitCode::from(run(Arguments::parse().command).unwrap_or_else(|error| {
        console::error(&error);
        error.exit_code()
    }))
}

/// Returns the exit code.
fn run(command: Command) -> Result<u8> {
    match command {
        Command::Cli(arguments) => turn::cli(arguments),
        Command::Api(arguments) => api::run(arguments),
        Command::Session(arguments) => repl::run(arguments),
        Command::Health(arguments) => health::run(arguments),
        Command::Validate(arguments) => validate::run(arguments),
        Command::Replay(arguments) => replay::run(arguments),
        Command::Stub(arguments) => stub::run(arguments),
        Command::DemoAgent(arguments) => demo::run(arguments),
    }
}
