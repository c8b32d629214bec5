//! `launcher api`.

use clap::Args;

use super::options::{ApiServerOptions, Common, LimitOptions, OutputOptions, PromptOptions};
use super::printer::Printer;
use super::stdin::StdinOptions;
use super::{console, turn};
use crate::error::Result;
use crate::turn::{Api, ApiOptions, Audience, Candidate, Outcome, Runner, first_to_answer};

#[derive(Args)]
#[command(
    after_help = "Example:\n  launcher api --provider openai --base-url http://localhost:11434/v1 --model llama3 --prompt \"say hi\""
)]
pub struct Arguments {
    /// The provider: the name of a profile in api.d
    #[arg(long, value_name = "NAME")]
    provider: String,
    #[command(flatten)]
    prompt: PromptOptions,
    #[command(flatten)]
    stdin: StdinOptions,
    /// The model [default: the profile's]
    #[arg(long)]
    model: Option<String>,
    /// The reasoning effort, such as low, medium or high
    #[arg(long)]
    effort: Option<String>,
    /// The system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system: Option<String>,
    #[command(flatten)]
    server: ApiServerOptions,
    /// Providers to try after a failure on the provider's side, such as anthropic,google:MODEL
    #[arg(long, value_name = "PROVIDERS", value_delimiter = ',')]
    fallback: Vec<Candidate>,
    #[command(flatten)]
    limits: LimitOptions,
    #[command(flatten)]
    output: OutputOptions,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<u8> {
    turn::conclude(ask(&arguments, common), &arguments.provider, &arguments.model, common)
}

fn ask(arguments: &Arguments, common: &Common) -> Result<Outcome> {
    let host = common.host(arguments.output.log.as_deref())?;
    let first = ApiOptions {
        model: arguments.model.clone(),
        effort: arguments.effort.clone(),
        system_prompt: arguments.system.clone(),
        limits: (&arguments.limits).into(),
        ..arguments.server.options()
    };
    let mut chain = vec![(host.config.api(&arguments.provider)?, first.clone())];
    for Candidate { vendor, model } in &arguments.fallback {
        chain.push((
            host.config.api(vendor)?,
            ApiOptions { model: model.clone(), base_url: None, api_key_env: None, ..first.clone() },
        ));
    }
    let prompt = arguments.stdin.prompt(&arguments.prompt, arguments.limits.timeout)?;
    let subjects: Vec<_> = chain.iter().map(|(profile, options)| options.subject(profile)).collect();
    let printer = (!common.json).then(|| Printer::start(false));
    let live = printer.as_ref().filter(|_| arguments.output.stream).map(Printer::sender);
    let late_input = prompt.late_input.clone();
    let audience = Audience { live, chunks: arguments.output.stream, late_input, ..console::audience() };
    let mut runner = Runner::new(&host, audience)?;
    let outcome = first_to_answer(&mut runner, &subjects, |runner, index| {
        let (profile, options) = chain[index].clone();
        Api::open(&host, profile, options)?.ask(runner, &prompt.text)
    });
    let mut outcome = turn::print_answer(printer, &mut runner, outcome);
    prompt.warn_of_unread_input(&mut outcome);
    Ok(outcome)
}
