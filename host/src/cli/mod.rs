//! Arguments and printing. Each command has a file, and its work is done elsewhere.

mod api;
mod autopilot;
mod console;
mod doctor;
mod flow;
mod health;
mod hook;
mod live;
mod manual;
mod options;
mod plugin;
mod printer;
mod repl;
mod replay;
mod sessions;
mod stub;
mod turn;
mod validate;

use std::env;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::Result;
use crate::{demo, process, session};

/// Runs any coding agent or model API from a script, and says truthfully what happened.
#[derive(Parser)]
#[command(version, max_term_width = 110, arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run one prompt through a coding agent
    Cli(turn::CliArguments),
    /// Run one prompt through a model API
    Api(api::Arguments),
    /// Hold a conversation with an agent or API
    Session(repl::Arguments),
    /// List the agents, and whether they are installed
    Roster(sessions::ListArguments),
    /// Show what `launch` would run
    Preview(live::LaunchArguments),
    /// Start an agent's own interface in a detached session, and give it a prompt
    Launch(live::LaunchArguments),
    /// Give a live session another prompt
    Send(live::SendArguments),
    /// Deliver a prompt that was stopped, never twice
    Redeliver(live::RedeliverArguments),
    /// Wait until a session's turn is over
    Wait(sessions::WaitArguments),
    /// Print a session's screen
    Read(sessions::ReadArguments),
    /// Press keys in a session, as a person would
    Keys(sessions::KeysArguments),
    /// Put a session on this terminal
    Attach(sessions::AttachArguments),
    /// Say what a screen shows, and why
    Explain(sessions::ExplainArguments),
    /// List the live sessions
    Ls(sessions::ListArguments),
    /// End a session and all its processes
    Close(live::CloseArguments),
    /// Answer an agent's hook call, or manage the project's hooks
    Hook(hook::Arguments),
    /// Let this project's hooks run
    Trust(hook::TrustArguments),
    /// Work through a repository's queue, unattended
    Autopilot(autopilot::Arguments),
    /// Run agent stages between human decisions
    Flow(flow::Arguments),
    /// Write, test and install plugins
    Plugin(plugin::Arguments),
    /// Show or reset the vendors' breakers and cooldowns
    Health(health::Arguments),
    /// Check the installed agents and the APIs, and write a report
    Validate(validate::Arguments),
    /// Check the configuration, plugins, agents and keys, and say what to do
    Doctor(doctor::Arguments),
    /// Show each configured value, and where it comes from
    Config(doctor::ConfigArguments),
    /// Print a shell's completions, or the man page
    Completions(manual::Arguments),
    /// Read an event log
    Replay(replay::Arguments),
    /// Serve scripted model replies on loopback, for tests
    Stub(stub::Arguments),
    #[command(hide = true)]
    DemoAgent(demo::Arguments),
}

pub fn main() -> ExitCode {
    let code = dispatch();
    process::Supervisor::await_leaving();
    code
}

fn dispatch() -> ExitCode {
    // These processes of our own have no use for a parser.
    let succeeded = match env::args_os().nth(1).as_deref().and_then(|first| first.to_str()) {
        Some(process::SUPERVISOR_COMMAND) => process::supervise().is_ok(),
        Some(session::KEEPER_COMMAND) => session::keep().is_ok(),
        Some(crate::autopilot::WORKER_COMMAND) => crate::autopilot::work().is_ok(),
        Some(crate::autopilot::LOOP_COMMAND) => crate::autopilot::serve_loop().is_ok(),
        Some(crate::flow::STAGE_COMMAND) => crate::flow::serve_stage().is_ok(),
        Some("cli") => return process::Supervisor::ahead_of(parse_and_run),
        _ => return parse_and_run(),
    };
    ExitCode::from(u8::from(!succeeded))
}

fn parse_and_run() -> ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| match env::args_os().nth(1) {
        Some(first) if !["-h", "--help", "help"].iter().any(|help| first == *help) => error.exit(),
        // Only now is the overview made, since that builds every command.
        _ => manual::with_overview(Arguments::command()).try_get_matches().err().unwrap_or(error).exit(),
    });
    ExitCode::from(run(arguments.command).unwrap_or_else(|error| {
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
        Command::Roster(arguments) => sessions::roster(arguments),
        Command::Preview(arguments) => live::launch(arguments, true),
        Command::Launch(arguments) => live::launch(arguments, false),
        Command::Send(arguments) => live::send(arguments),
        Command::Redeliver(arguments) => live::redeliver(arguments),
        Command::Wait(arguments) => sessions::wait(arguments),
        Command::Read(arguments) => sessions::read(arguments),
        Command::Keys(arguments) => sessions::keys(arguments),
        Command::Attach(arguments) => sessions::attach(arguments),
        Command::Explain(arguments) => sessions::explain(arguments),
        Command::Ls(arguments) => sessions::list(arguments),
        Command::Close(arguments) => live::close(arguments),
        Command::Hook(arguments) => hook::run(arguments),
        Command::Trust(arguments) => hook::trust(arguments),
        Command::Autopilot(arguments) => autopilot::run(arguments),
        Command::Flow(arguments) => flow::run(arguments),
        Command::Plugin(arguments) => plugin::run(arguments),
        Command::Health(arguments) => health::run(arguments),
        Command::Validate(arguments) => validate::run(arguments),
        Command::Doctor(arguments) => doctor::run(arguments),
        Command::Config(arguments) => doctor::config(arguments),
        Command::Completions(arguments) => manual::run(arguments),
        Command::Replay(arguments) => replay::run(arguments),
        Command::Stub(arguments) => stub::run(arguments),
        Command::DemoAgent(arguments) => demo::run(arguments),
    }
}
