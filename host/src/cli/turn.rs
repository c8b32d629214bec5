//! `launcher cli`.

use clap::Args;

use super::console;
use super::options::{AgentOptions, Common, LimitOptions, OutputOptions, PromptOptions};
use super::printer::{self, Printer};
use super::stdin::StdinOptions;
use crate::error::Result;
use crate::event::Capture;
use crate::turn::{Agent, Audience, Candidate, Executor, Outcome, Request, Runner, first_to_answer};

#[derive(Args)]
#[command(after_help = "Example:\n  launcher cli --cli claude --permission edit --prompt \"fix the failing test\"")]
pub struct CliArguments {
    /// The vendor: the name of a profile in cli.d
    #[arg(long, visible_alias = "vendor", value_name = "NAME")]
    cli: String,
    #[command(flatten)]
    prompt: PromptOptions,
    #[command(flatten)]
    stdin: StdinOptions,
    #[command(flatten)]
    agent: AgentOptions,
    /// Begin the prompt with this role's briefing, such as reviewer
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// Continue the conversation with this conversation_id
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
    /// What the agent's output is connected to
    #[arg(long, default_value = "pipe")]
    executor: Executor,
    #[command(flatten)]
    limits: LimitOptions,
    /// After a turn that succeeded, leave running what the agent left running
    #[arg(long)]
    keep_children: bool,
    /// Vendors to try after a failure on the vendor's side, such as codex,gemini:MODEL
    #[arg(long, value_name = "VENDORS", value_delimiter = ',', conflicts_with = "resume")]
    fallback: Vec<Candidate>,
    #[command(flatten)]
    output: OutputOptions,
    /// Log every byte that the agent prints, UNREDACTED
    #[arg(long)]
    bypass: bool,
    /// Show the agent's stderr and heartbeats, and log its output by the line
    #[arg(long)]
    diag: bool,
}

pub fn cli(arguments: CliArguments, common: &Common) -> Result<u8> {
    conclude(ask_agent(&arguments, common), &arguments.cli, &arguments.agent.model, common)
}

/// Reports a turn, and returns its exit code.
pub fn conclude(outcome: Result<Outcome>, vendor: &str, model: &Option<String>, common: &Common) -> Result<u8> {
    let mut outcome = outcome.unwrap_or_else(|error| Outcome::of_error(vendor, console::redacted(error)));
    if outcome.attempts.is_empty() && outcome.requested_model.is_none() {
        outcome.requested_model.clone_from(model);
    }
    printer::report(&outcome);
    if common.json {
        printer::print_json(&outcome)?;
    }
    Ok(outcome.class.exit_code())
}

/// Prints the answer, or what is left of it if it was streamed.
pub fn print_answer(printer: Option<Printer>, runner: &mut Runner, mut outcome: Outcome) -> Outcome {
    let streamed = runner.audience.live.take().is_some();
    if let Some(printer) = printer {
        printer.finish(&mut runner.waiter, &mut outcome, !streamed);
    }
    outcome
}

fn ask_agent(arguments: &CliArguments, common: &Common) -> Result<Outcome> {
    let output = &arguments.output;
    let host = common.host(output.log.as_deref())?;
    let request = Request {
        resume: arguments.resume.clone(),
        executor: arguments.executor,
        limits: (&arguments.limits).into(),
        keep_children: arguments.keep_children,
        role: arguments.role.clone(),
        ..arguments.agent.request()
    };
    let chain =
        request.with_fallback(&host.config, &arguments.cli, arguments.agent.account.as_deref(), &arguments.fallback)?;
    let given = arguments.stdin.prompt(&arguments.prompt, arguments.limits.timeout)?;
    let prompt = host.config.briefed(arguments.role.as_deref(), &given.text)?;
    let capture = match (&output.log, arguments.bypass) {
        (Some(path), true) => {
            warn_of_raw_log(path);
            Capture::Raw
        }
        _ if arguments.diag => Capture::Lines,
        _ => Capture::Nothing,
    };
    if arguments.bypass && output.log.is_none() {
        console::say("warning: --bypass does nothing without --log FILE");
    }
    let audience = Audience {
        chunks: output.stream || arguments.diag,
        diagnose: arguments.diag,
        capture,
        late_input: given.late_input.clone(),
        ..console::audience()
    };
    let (mut runner, mut printer) = (Runner::new(&host, audience)?, None);
    let subjects: Vec<_> = chain.iter().map(|(profile, request)| request.subject(profile)).collect();
    let outcome = first_to_answer(&mut runner, &subjects, |runner, index| {
        let (profile, request) = chain[index].clone();
        let mut agent = Agent::open(&host, profile, request)?;
        printer = (!common.json).then(|| Printer::start(agent.is_verbatim()));
        runner.audience.live = printer.as_ref().filter(|_| output.stream || agent.is_verbatim()).map(Printer::sender);
        let outcome = agent.ask(runner, &prompt)?;
        // Its program has ended, and our exit frees the rest sooner than we could.
        std::mem::forget(agent);
        Ok(outcome)
    });
    let mut outcome = print_answer(printer, &mut runner, outcome);
    given.warn_of_unread_input(&mut outcome);
    std::mem::forget(runner);
    std::mem::forget(host);
    Ok(outcome)
}

pub fn warn_of_raw_log(path: &std::path::Path) {
    console::say(format_args!(
        "warning: raw output is written UNREDACTED to {0}, and may contain API tokens, passwords or other secrets. \
         Delete it after debugging: rm {0}",
        path.display()
    ));
}
