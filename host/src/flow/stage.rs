//! The process that runs one attempt of one stage.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::answer::{self, Inputs};
use crate::config::{CliProfile, Config, PluginRef};
use crate::error::{Context, Result};
use crate::sandbox;
use crate::turn::{Agent, Api, ApiOptions, Audience, Class, Host, Limits, Meter, Outcome, Request, Runner};

/// The first argument that makes this binary a stage.
pub const STAGE_COMMAND: &str = "__stage";
pub const STAGE_VARIABLE: &str = "LAUNCHER_FLOW_STAGE";
/// An answer is kept in the journal, and shown to people and later stages.
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// Who runs a stage. With an `origin` it is an API, and with no `vendor` a plain program.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recipient {
    pub vendor: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub version: Option<String>,
    pub command: Vec<String>,
    pub arguments: Vec<String>,
    pub variables: Vec<String>,
    pub writable: Vec<PathBuf>,
    pub origin: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
}

impl Recipient {
    pub fn program(&self, config: &Config) -> Result<(CliProfile, Request)> {
        let plain = || CliProfile {
            name: "program".into(),
            adapter: Some(PluginRef::Name("text".into())),
            ..CliProfile::default()
        };
        let mut profile = self.vendor.as_ref().map_or_else(|| Ok(plain()), |vendor| config.cli(vendor))?;
        profile.command.clone_from(&self.command);
        profile.inherit_only =
            Some(self.variables.iter().cloned().chain([STAGE_VARIABLE, "TMPDIR"].map(String::from)).collect());
        let (model, effort, arguments) = (self.model.clone(), self.effort.clone(), self.arguments.clone());
        Ok((profile, Request { model, effort, arguments, trust_folder: true, no_project: true, ..Request::default() }))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub recipient: Recipient,
    pub config_dir: Option<PathBuf>,
    pub folder: PathBuf,
    /// The folders that it must not see into, if it is to be confined.
    pub hidden: Option<Vec<PathBuf>>,
    pub prompt: String,
    pub schema: Value,
    pub inputs: Inputs,
    pub timeout: Duration,
    /// Of stdout and stderr.
    pub caps: [u64; 2],
}

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// The answer, if it passed every check.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub output: Option<Value>,
    pub failure: Option<String>,
    pub receipt: Value,
}

/// `null` is an answer too.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Report {
    pub fn failed(why: impl ToString) -> Self {
        Self { failure: Some(why.to_string()), ..Self::default() }
    }
}

/// Reads an order from stdin, and prints its report. An attempt that was cancelled has none.
pub fn serve_stage() -> Result<()> {
    let order = serde_json::from_reader(io::BufReader::new(io::stdin())).or_fail("cannot read the order")?;
    let report = attempt(&order).unwrap_or_else(|error| Some(Report::failed(error)));
    report.map_or(Ok(()), |report| serde_json::to_writer(io::stdout(), &report).or_fail("cannot report"))
}

fn attempt(order: &Order) -> Result<Option<Report>> {
    let host = Host { keeps_health: false, ..Host::new(Config::load(order.config_dir.as_deref())?, None, |_| ())? };
    let mut runner = Runner::new(&host, Audience { meters: Some(order.caps.map(Meter::new)), ..Audience::default() })?;
    let outcome = ask(&mut runner, order)?;
    let [stdout, stderr] = runner.audience.meters.take().map(|meters| meters.map(Meter::reading)).unwrap_or_default();
    let receipt = json!({
        "class": outcome.class, "exit_code": outcome.exit_code, "requested_model": outcome.requested_model,
        "observed_model": outcome.model, "elapsed_ms": outcome.duration_ms, "stdout": stdout, "stderr": stderr,
        "usage": outcome.spending.usage, "cost_usd": outcome.spending.cost_usd,
    });
    let accepted = match (outcome.class, outcome.text.to_string()) {
        (Class::Cancelled, _) => return Ok(None),
        (Class::Ok, _) if outcome.exit_code.is_some_and(|code| code != 0) => {
            Err("envelope: it answered, and then failed".into())
        }
        (Class::Ok, text) if text.len() > MAX_ANSWER_BYTES => {
            Err("answer: it is larger than the limit of 1 MiB".into())
        }
        (Class::Ok, text) => answer::accept(&text, &order.schema, &order.inputs),
        (class, _) => Err(format!("envelope: {class}: {}", outcome.message.unwrap_or_default())),
    };
    let failure = accepted.as_ref().err().map(|why| host.log.redactor.redact(why).shortened(2000));
    Ok(Some(Report { output: accepted.ok(), failure, receipt }))
}

fn ask(runner: &mut Runner, Order { recipient, prompt, timeout, folder, hidden, .. }: &Order) -> Result<Outcome> {
    let (host, limits) = (runner.host, Limits { timeout: Some(*timeout), ..Limits::default() });
    if recipient.origin.is_some() {
        let Recipient { vendor, model, effort, base_url, api_key_env, .. } = recipient.clone();
        let options = ApiOptions { model, effort, base_url, api_key_env, limits, ..ApiOptions::default() };
        return Api::open(host, host.config.api(&vendor.unwrap_or_default())?, options)?.ask(runner, prompt);
    }
    let (profile, request) = recipient.program(&host.config)?;
    let writable = recipient.writable.iter().chain([folder]).cloned().collect();
    let sandbox = sandbox::Options { off: hidden.is_none(), writable, ..sandbox::Options::default() };
    let request = Request { cwd: Some(folder.join("work")), limits, sandbox, hidden: hidden.clone(), ..request };
    // The packet has promised the sandbox.
    Agent::open(host, CliProfile { no_sandbox: false, ..profile }, request)?.ask(runner, prompt)
}
