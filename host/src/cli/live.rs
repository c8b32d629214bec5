//! The commands that create a live session or deliver into one.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgGroup, Args};

use super::options::{AgentOptions, Common, PromptOptions, parse_size, read_file_or_stdin};
use super::{console, printer};
use crate::config::parse_duration;
use crate::error::{Context, Result};
use crate::session::{self, Launch, Receipt, Sending, Session};
use crate::terminal::Size;
use crate::turn::{Host, Request};

#[derive(Args)]
struct SendingOptions {
    #[command(flatten)]
    prompt: PromptOptions,
    /// One of the agent's own commands, to send before the prompt; may be repeated
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    setup: Vec<String>,
    /// Begin the prompt with this role's briefing, such as reviewer
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// How long to wait for the agent to be ready [default: 1m for a launch, else 1h]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Write to an agent whose profile has no input_box, without looking first
    #[arg(long)]
    unchecked: bool,
}

const STARTING: Duration = Duration::from_secs(60);
const TURN: Duration = Duration::from_secs(3600);

impl SendingOptions {
    fn read(&self, default_timeout: Duration) -> Result<Sending> {
        let timeout = self.timeout.unwrap_or(default_timeout);
        Ok(Sending {
            prompt: self.prompt.read()?,
            setup: self.setup.clone(),
            role: self.role.clone(),
            timeout,
            unchecked: self.unchecked,
        })
    }
}

#[derive(Args)]
#[command(
    after_help = "Exits 0 if the prompt was delivered, 1 if not, and 2 if the launch was refused.\n\nExample:\n  launcher launch --vendor codex --task review --prompt \"review the diff\" > receipt.json"
)]
pub struct LaunchArguments {
    /// The vendor: the name of a profile in cli.d
    #[arg(long, visible_alias = "cli", value_name = "NAME")]
    vendor: String,
    /// The session's name
    #[arg(long, value_name = "NAME")]
    task: String,
    #[command(flatten)]
    agent: AgentOptions,
    /// Confine it as a headless turn is, so that under edit it runs commands without asking
    #[arg(long, conflicts_with = "no_sandbox")]
    sandbox: bool,
    /// The group of sessions that it belongs to
    #[arg(long, value_name = "NAME", default_value = "default")]
    workspace: String,
    /// The terminal's size until someone attaches
    #[arg(long, value_name = "COLUMNSxROWS", default_value = "120x40", value_parser = parse_size)]
    size: Size,
    /// Print what would be run, and create nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    sending: SendingOptions,
}

pub fn launch(arguments: LaunchArguments, common: &Common, preview: bool) -> Result<u8> {
    let LaunchArguments { vendor, task, agent, sandbox, workspace, size, dry_run, sending } = arguments;
    let host = common.host(None)?;
    let launch = Launch {
        vendor,
        task,
        workspace,
        size,
        sandbox,
        request: Request { role: sending.role.clone(), ..agent.request() },
        account: agent.account,
    };
    if preview || dry_run {
        host.config.briefed(sending.role.as_deref(), "")?;
        return printer::print_json(&session::preview(&host, &launch)?).map(|()| 0);
    }
    print_receipt(&host, &session::launch(&host, &launch, &sending.read(STARTING)?)?)
}

#[derive(Args)]
#[command(after_help = "Example:\n  launcher send review --prompt \"now the tests\" --wait")]
pub struct SendArguments {
    /// The session's name
    task: String,
    /// Also wait for the turn to end, and exit as `wait` does
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    sending: SendingOptions,
}

pub fn send(arguments: SendArguments, common: &Common) -> Result<u8> {
    let (host, sending) = (common.host(None)?, arguments.sending.read(TURN)?);
    let (mut session, began) = (Session::find(&arguments.task)?, std::time::Instant::now());
    match print_receipt(&host, &session::send(&host, &mut session, &sending)?)? {
        0 if arguments.wait => {
            Ok(super::sessions::await_turn(&mut session, sending.timeout.saturating_sub(began.elapsed())).0)
        }
        code => Ok(code),
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  launcher redeliver --receipt-json receipt.json --prompt \"review the diff\"")]
pub struct RedeliverArguments {
    /// The receipt of a delivery that was stopped: a file, - for stdin, or the JSON itself
    #[arg(long, value_name = "FILE")]
    receipt_json: String,
    /// Refuse unless the session has this vendor
    #[arg(long, visible_alias = "cli", value_name = "NAME")]
    vendor: Option<String>,
    /// Refuse unless the session has this name
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// Refuse unless the session runs in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    sending: SendingOptions,
}

pub fn redeliver(arguments: RedeliverArguments, common: &Common) -> Result<u8> {
    let (host, receipt) = (common.host(None)?, read_receipt(&arguments.receipt_json)?);
    let claims = (arguments.vendor.as_deref(), arguments.task.as_deref(), arguments.cwd.as_deref());
    print_receipt(&host, &session::redeliver(&host, receipt, arguments.sending.read(STARTING)?, claims)?)
}

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true), after_help = "Example:\n  launcher close --receipt-json receipt.json")]
pub struct CloseArguments {
    /// The receipt of the launch that created the session: a file, - for stdin, or the JSON itself
    #[arg(long, value_name = "FILE", group = "which")]
    receipt_json: Option<String>,
    /// The session's id, as `ls` shows it, if the receipt is lost
    #[arg(long, value_name = "ID", group = "which")]
    tab_id: Option<String>,
}

pub fn close(arguments: CloseArguments, common: &Common) -> Result<u8> {
    let tab_id = match &arguments.receipt_json {
        Some(source) => read_receipt(source)?.owned_session()?.to_owned(),
        None => arguments.tab_id.unwrap_or_default(),
    };
    let was_live = session::close(&tab_id)?;
    if !was_live {
        console::say("that session had already ended");
    }
    common.show(&serde_json::json!({ "tab_id": tab_id, "was_live": was_live }), "").map(|()| 0)
}

fn read_receipt(source: &str) -> Result<Receipt> {
    let is_json = source.trim_start().starts_with('{');
    let reading = format!("cannot read the receipt{}", if is_json { String::new() } else { format!(" {source}") });
    let text =
        if is_json { source.to_owned() } else { read_file_or_stdin(Path::new(source), 1 << 20).or_refuse(&reading)? };
    serde_json::from_str(&text)
        .or_refuse(&reading)
        .map_err(|error| error.hint("give the JSON that `launcher launch` printed"))
}

fn print_receipt(host: &Host, receipt: &Receipt) -> Result<u8> {
    let mut shown = serde_json::json!(receipt);
    // These have to lead back to the session, even if one looks like a key.
    let names = ["unit_name", "agent_name", "tab_id", "vendor", "account", "role"];
    shown
        .as_object_mut()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !names.contains(&key.as_str()))
        .for_each(|(_, value)| host.log.redactor.redact_json(value));
    if let Some(message) = shown["message"].as_str() {
        console::explain("not delivered", message, receipt.hint.as_deref());
    }
    printer::print_json(&shown)?;
    Ok(u8::from(receipt.prompt_delivered != Some(true)))
}
