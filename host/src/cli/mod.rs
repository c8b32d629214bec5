//! Arguments and printing. Each command has a file, and its work is done elsewhere.

mod api;
mod autopilot;
mod config;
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
mod queue;
mod repl;
mod replay;
mod sessions;
mod stderr;
mod stdin;
mod stub;
mod trust;
mod turn;
mod validate;

use std::env;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use options::Common;

use crate::error::Result;
use crate::{demo, process, session};

/// Runs any coding agent or model API from a script, and says truthfully what happened.
#[derive(Parser)]
#[command(version, max_term_width = 110, arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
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
    /// Let this project's hooks, MCP servers and plugins run
    Trust(trust::Arguments),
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
    Config(config::Arguments),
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
    stderr::finish();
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
        Some(process::CONTAIN_COMMAND) => {
            console::say(format_args!("cannot run the command in its sandbox: {}", process::run_contained()));
            return ExitCode::from(126);
        }
        Some("cli") => {
            process::Supervisor::prepare();
            return parse_and_run();
        }
        _ => return parse_and_run(),
    };
    ExitCode::from(u8::from(!succeeded))
}

fn parse_and_run() -> ExitCode {
    let (json, ran) = match Arguments::try_parse() {
        Ok(Arguments { command, common }) => (common.json, run(command, &common)),
        Err(error) => {
            let json = env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
            (json, Err(manual::help_or_refusal(error)))
        }
    };
    ExitCode::from(ran.unwrap_or_else(|error| printer::fail(error, json)))
}

/// Returns the exit code.
fn run(command: Command, common: &Common) -> Result<u8> {
    if !matches!(command, Command::DemoAgent(_)) {
        process::owe_json(common.json);
        process::stop_on_signals();
    }
    match command {
        Command::Cli(arguments) => turn::cli(arguments, common),
        Command::Api(arguments) => api::run(arguments, common),
        Command::Session(arguments) => repl::run(arguments, common),
        Command::Roster(arguments) => sessions::roster(arguments, common),
        Command::Preview(arguments) => live::launch(arguments, common, true),
        Command::Launch(arguments) => live::launch(arguments, common, false),
        Command::Send(arguments) => live::send(arguments, common),
        Command::Redeliver(arguments) => live::redeliver(arguments, common),
        Command::Wait(arguments) => sessions::wait(arguments, common),
        Command::Read(arguments) => sessions::read(arguments, common),
        Command::Keys(arguments) => sessions::keys(arguments, common),
        Command::Attach(arguments) => sessions::attach(arguments, common),
        Command::Explain(arguments) => sessions::explain(arguments, common),
        Command::Ls(arguments) => sessions::list(arguments, common),
        Command::Close(arguments) => live::close(arguments, common),
        Command::Hook(arguments) => hook::run(arguments, common),
        Command::Trust(arguments) => trust::run(arguments, common),
        Command::Autopilot(arguments) => autopilot::run(arguments, common),
        Command::Flow(arguments) => flow::run(arguments, common),
        Command::Plugin(arguments) => plugin::run(arguments, common),
        Command::Health(arguments) => health::run(arguments, common),
        Command::Validate(arguments) => validate::run(arguments, common),
        Command::Doctor(arguments) => doctor::run(arguments, common),
        Command::Config(arguments) => config::run(arguments, common),
        Command::Completions(arguments) => manual::run(arguments, common),
        Command::Replay(arguments) => replay::run(arguments, common),
        Command::Stub(arguments) => stub::run(arguments, common),
        Command::DemoAgent(arguments) => demo::run(arguments),
    }
}
