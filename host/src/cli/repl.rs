//! `launcher session`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};

use super::options::{AgentOptions, ApiServerOptions, Common, LimitOptions};
use super::printer::{self, Printer};
use super::turn::{print_answer, warn_of_raw_log};
use super::{console, health};
use crate::config::CliProfile;
use crate::error::{Error, Result};
use crate::event::Capture;
use crate::process::{self, Interrupts};
use crate::repl::{self, Input};
use crate::turn::{
    Agent, Api, ApiOptions, Audience, Class, Conversation, Executor, Health, Host, Request, Runner, Vendor,
};

const HELP: &str = "\
/quit          Close the session
/reset         Start a new conversation
/dump          Show the breaker, the cooldown and the last turn's class
/save <path>   Copy the event log so far to a file
/raw on|off    Log every byte that the agent prints, UNREDACTED
/history       Show this conversation's turns
/help          Show these commands
Ctrl-C cancels a turn. To send a line that starts with /, start it with //.";

#[derive(Args)]
#[command(group = ArgGroup::new("with").required(true), after_help = "Example:\n  launcher session --cli codex")]
pub struct Arguments {
    /// The vendor: the name of a profile in cli.d
    #[arg(long, visible_alias = "vendor", value_name = "NAME", group = "with", conflicts_with_all = ["base_url", "api_key_env", "max_tokens"])]
    cli: Option<String>,
    /// The provider: the name of a profile in api.d
    #[arg(long, value_name = "NAME", group = "with", conflicts_with_all = ["permission", "account", "cwd", "resume", "executor", "bypass", "arguments"])]
    provider: Option<String>,
    #[command(flatten)]
    agent: AgentOptions,
    /// Continue the conversation with this conversation_id
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
    /// The API's system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["cli", "append_system_prompt"])]
    system: Option<String>,
    /// pipe for a conversation by the line, pty for the vendor's own interface
    #[arg(long, default_value = "pipe")]
    executor: Executor,
    #[command(flatten)]
    server: ApiServerOptions,
    #[command(flatten)]
    limits: LimitOptions,
    /// Append events to this file
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Log every byte that the agent prints, UNREDACTED
    #[arg(long, requires = "log")]
    bypass: bool,
}

impl Arguments {
    fn request(&self) -> Request {
        Request {
            resume: self.resume.clone(),
            limits: (&self.limits).into(),
            conversation: true,
            ..self.agent.request()
        }
    }

    fn profile(&self, host: &Host, vendor: &str) -> Result<CliProfile> {
        host.config.cli_as(vendor, self.agent.account.as_deref())
    }

    fn open(&self, host: &Host) -> Result<Conversation> {
        if let Some(vendor) = &self.cli {
            return Ok(Conversation::Agent(Agent::open(host, self.profile(host, vendor)?, self.request())?.into()));
        }
        let Request { model, effort, system_prompt, limits, .. } = self.request();
        let system_prompt = self.system.clone().or(system_prompt);
        let options = ApiOptions { model, effort, system_prompt, limits, conversation: true, ..self.server.options() };
        Ok(Conversation::Api(
            Api::open(host, host.config.api(self.provider.as_deref().unwrap_or_default())?, options)?.into(),
        ))
    }
}

pub fn run(mut arguments: Arguments, common: &Common) -> Result<u8> {
    let mut host = common.host(arguments.log.as_deref())?;
    let capture = if arguments.bypass { Capture::Raw } else { Capture::Nothing };
    arguments.log.iter().filter(|_| arguments.bypass).for_each(|log| warn_of_raw_log(log));
    if let (Some(vendor), true) = (&arguments.cli, arguments.executor.is_terminal()?) {
        common.refuse_json("a vendor's own interface")?;
        return repl::pass_through(
            &host,
            Vendor::load(&host, arguments.profile(&host, vendor)?, arguments.request())?,
            capture,
        );
    }
    host.keep_a_log()?;
    let conversation = arguments.open(&host)?;
    // A reset leaves the resumed conversation too.
    arguments.resume = None;
    let audience = Audience { keep_text: true, capture, ..console::audience() };
    let runner = Runner::new(&host, audience)?;
    let mut input = Input::open(format!("{}> ", conversation.subject().vendor))?;
    if input.is_person {
        console::say("type a prompt, or /help");
    }
    let mut session =
        Session { arguments, common, runner, conversation, turns: Vec::new(), last_class: None, failure: None };
    let code = session.converse(&mut input);
    session.conversation.close(&mut session.runner);
    code
}

struct Session<'h> {
    arguments: Arguments,
    common: &'h Common,
    runner: Runner<'h>,
    conversation: Conversation,
    turns: Vec<(&'static str, String)>,
    last_class: Option<Class>,
    /// The exit code of the first turn that failed.
    failure: Option<u8>,
}

impl Session<'_> {
    fn converse(&mut self, input: &mut Input) -> Result<u8> {
        while let Some(line) = input.line(&mut self.runner.waiter)? {
            let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
            let done = match word.strip_prefix('/') {
                _ if word.is_empty() => continue,
                Some("quit") => return Ok(0),
                Some(command) if !command.contains('/') => self.command(command, rest.trim()).map(|()| false),
                _ => self.turn(line.strip_prefix('/').filter(|rest| rest.starts_with('/')).unwrap_or(&line)),
            };
            match done {
                Ok(true) => return Ok(Class::Cancelled.exit_code()),
                Ok(false) => {}
                Err(error) => {
                    self.failure.get_or_insert(printer::fail(error, self.common.json));
                }
            }
        }
        // A script needs to know; a person has seen it.
        Ok(self.failure.filter(|_| !input.is_person).unwrap_or(0))
    }

    /// Returns whether the session has to end.
    fn turn(&mut self, prompt: &str) -> Result<bool> {
        let printer = (!self.common.json).then(|| Printer::start(false));
        self.runner.audience.live = printer.as_ref().map(Printer::sender);
        let outcome =
            self.conversation.ask(&mut self.runner, prompt).inspect_err(|_| self.runner.audience.live = None)?;
        let outcome = print_answer(printer, &mut self.runner, outcome);
        printer::report(&outcome);
        self.common.show(&outcome, "")?;
        self.turns.extend([("user", prompt.to_owned()), ("agent", outcome.text.to_string())]);
        self.last_class = Some(outcome.class);
        if !matches!(outcome.class, Class::Ok | Class::Cancelled) {
            self.failure.get_or_insert(outcome.class.exit_code());
        }
        if outcome.cancelled_by == Some(Interrupts::CTRL_C) {
            process::carry_on();
            return Ok(false);
        }
        // A signal that came as the turn ended has not been acted on.
        Ok(outcome.class == Class::Cancelled || process::fail_if_stopped().is_err())
    }

    fn command(&mut self, command: &str, argument: &str) -> Result<()> {
        let host = self.runner.host;
        let shown = match (command, argument) {
            ("help", _) => HELP.to_owned(),
            ("history", _) if self.turns.is_empty() => "no turns yet".to_owned(),
            ("history", _) => self
                .turns
                .iter()
                .map(|(role, text)| format!("{role}: {}", text.trim_end()))
                .collect::<Vec<_>>()
                .join("\n"),
            ("dump", _) => {
                let (health, subject) = (Health::load()?, self.conversation.subject());
                let cooldown = health.cooldown(&subject).map_or("none".to_owned(), health::describe_cooldown);
                let class = self.last_class.map_or("no turn yet".to_owned(), |class| class.to_string());
                format!(
                    "breaker: {}\ncooldown: {cooldown}\nclassify: {class}",
                    health::describe_breaker(&health.breaker(&subject))
                )
            }
            ("reset", _) => {
                std::mem::replace(&mut self.conversation, self.arguments.open(host)?).close(&mut self.runner);
                self.turns.clear();
                "a new conversation has begun".to_owned()
            }
            ("save", "") => return Err(Error::refused("/save needs a path")),
            ("save", path) => {
                host.log.snapshot(&crate::config::folders::expand_home(path))?;
                format!("saved the log to {path}")
            }
            ("raw", _) if self.arguments.cli.is_none() => return Err(Error::refused("/raw is for --cli sessions")),
            ("raw", "on") => {
                warn_of_raw_log(self.arguments.log.as_deref().unwrap_or(Path::new("any-file-that-you-save")));
                self.runner.audience.capture = Capture::Raw;
                "raw is on".to_owned()
            }
            ("raw", "off") => {
                self.runner.audience.capture = Capture::Nothing;
                "raw is off".to_owned()
            }
            ("raw", _) => return Err(Error::refused("/raw takes on or off")),
            _ => {
                return Err(Error::unknown(
                    "command",
                    &format!("/{command}"),
                    &["/quit", "/reset", "/dump", "/save", "/raw", "/history", "/help"],
                ));
            }
        };
        self.common.show(&serde_json::json!({ "command": command, "text": shown }), &shown)
    }
}
