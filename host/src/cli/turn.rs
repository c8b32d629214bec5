//! `launcher cli`.

use std::path::PathBuf;

use clap::Args;

use super::console;
use super::options::{ConfigOption, LimitOptions, PromptOptions};
use super::printer::{self, Printer};
use crate::error::Result;
use crate::event::Capture;
use crate::turn::{Agent, Audience, Executor, Outcome, Permission, Request, Runner};

#[derive(Args)]
#[command(after_help = "Example:\n  launcher cli --cli claude --permission edit --prompt \"fix the failing test\"")]
pub struct CliArguments {
    /// The vendor: the name of a profile in cli.d
    #[arg(long, visible_alias = "vendor", value_name = "NAME")]
    cli: String,
    #[command(flatten)]
    prompt: PromptOptions,
    /// The model [default: the profile's, else the vendor's]
    #[arg(long)]
    model: Option<String>,
    /// The reasoning effort, such as low, medium or high
    #[arg(long)]
    effort: Option<String>,
    /// What the agent may do [default: read-only]
    #[arg(long)]
    permission: Option<Permission>,
    /// The folder in which the agent runs
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Continue the conversation with this conversation_id
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
    /// Text to add to the vendor's system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append_system_prompt: Option<String>,
    /// What the agent's output is connected to
    #[arg(long, default_value = "pipe")]
    executor: Executor,
    #[command(flatten)]
    limits: LimitOptions,
    /// After a turn that succeeded, leave running what the agent left running
    #[arg(long)]
    keep_children: bool,
    /// Print text as it comes, commentary included
    #[arg(long)]
    stream: bool,
    /// Print one JSON object in place of the answer, also on failure
    #[arg(long)]
    json: bool,
    /// Append events to this file
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Log every byte that the agent prints, UNREDACTED
    #[arg(long)]
    bypass: bool,
    /// Show the agent's stderr and heartbeats, and log its output by the line
    #[arg(long)]
    diag: bool,
    #[command(flatten)]
    config: ConfigOption,
    /// Arguments for the vendor's program
    #[arg(last = true, value_name = "VENDOR_ARGUMENTS")]
    arguments: Vec<String>,
}

pub fn cli(arguments: CliArguments) -> Result<u8> {
    let outcome = ask_agent(&arguments).unwrap_or_else(|error| Outcome {
        requested_model: arguments.model.clone(),
        ..Outcome::of_error(&arguments.cli, error)
    });
    printer::report(&outcome);
    if arguments.json {
        printer::print_json(&outcome)?;
    }
    Ok(outcome.class.exit_code())
}

fn ask_agent(arguments: &CliArguments) -> Result<Outcome> {
    let prompt = arguments.prompt.read()?;
    let host = arguments.config.host(arguments.log.as_deref())?;
    let request = Request {
        model: arguments.model.clone(),
        effort: arguments.effort.clone(),
        permission: arguments.permission,
        resume: arguments.resume.clone(),
        system_prompt: arguments.append_system_prompt.clone(),
        cwd: arguments.cwd.clone(),
        arguments: arguments.arguments.clone(),
        executor: arguments.executor,
        limits: (&arguments.limits).into(),
        keep_children: arguments.keep_children,
        ..Request::default()
    };
    let mut agent = Agent::open(&host, host.config.cli(&arguments.cli)?, request)?;
    let capture = match (&arguments.log, arguments.bypass) {
        (Some(path), true) => {
            warn_of_raw_log(path);
            Capture::Raw
        }
        _ if arguments.diag => Capture::Lines,
        _ => Capture::Nothing,
    };
    if arguments.bypass && arguments.log.is_none() {
        console::say("warning: --bypass does nothing without --log FILE");
    }
    let printer = (!arguments.json).then(|| Printer::start(agent.is_verbatim()));
    let audience = Audience {
        notify: Box::new(console::notify),
        ticks: console::shows_progress(),
        live: printer.as_ref().filter(|_| arguments.stream || agent.is_verbatim()).map(Printer::sender),
        keep_text: false,
        chunks: arguments.stream || arguments.diag,
        diagnose: arguments.diag,
        capture,
    };
    let mut runner = Runner::new(&host, audience)?;
    let mut outcome = agent.ask(&mut runner, &prompt)?;
    let streamed = runner.audience.live.take().is_some();
    if let Some(printer) = printer {
        printer.finish(&mut runner.waiter, &mut outcome, !streamed);
    }
    Ok(outcome)
}

pub fn warn_of_raw_log(path: &std::path::Path) {
    console::say(format_args!(
        "warning: raw output is written UNREDACTED to {0}, and may contain API tokens, passwords or other secrets. \
         Delete it after debugging: rm {0}",
        path.display()
    ));
}
