//! Creating or joining a session, verifying it, and delivering into it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::client::Session;
use super::keeper::{KEEPER_COMMAND, has_control};
use super::look::{State, Verdict};
use super::protocol::{Delivery, ReaderSpec, Spec, Stop, Until};
use super::receipt::Receipt;
use super::registry::{self, BUILD, FORMAT, Place, Record};
use super::verify::verify;
use crate::config::CliProfile;
use crate::error::{Context, Error, Kind, Result};
use crate::plugin::wit::input_box::Delivery as Text;
use crate::process::{self, Deferral, Waiter, detached};
use crate::terminal::Size;
use crate::text;
use crate::turn::{self, Host, Invocation, Mode, Request, Vendor};

/// Far more than any agent's input box takes in reasonable time.
const MAX_PASTE_BYTES: usize = 1 << 20;

/// A session to create or join.
pub struct Launch {
    pub vendor: String,
    pub task: String,
    pub workspace: String,
    pub account: Option<String>,
    pub request: Request,
    pub sandbox: bool,
    pub size: Size,
}

/// What to deliver, and how.
pub struct Sending {
    pub prompt: String,
    pub setup: Vec<String>,
    pub role: Option<String>,
    pub timeout: Duration,
    pub unchecked: bool,
}

impl Launch {
    fn prepare(&self, host: &Host, for_real: bool) -> Result<(Vendor, Invocation)> {
        registry::check_name("task", &self.task).and(registry::check_name("workspace", &self.workspace))?;
        let profile = host.config.cli_as(&self.vendor, self.account.as_deref())?;
        let mut request = self.request.clone();
        if !self.sandbox && (!request.sandbox.hosts.is_empty() || !request.sandbox.writable.is_empty()) {
            return Err(Error::refused("--allow-host and --writable widen a sandbox").hint("add --sandbox"));
        }
        request.sandbox.off |= !self.sandbox;
        let mut vendor = Vendor::load(host, profile, request)?;
        if self.sandbox && !vendor.confinement.is_sandboxed() {
            return Err(Error::refused(format!(
                "`{}` cannot be sandboxed here, as {}",
                self.vendor,
                vendor.permission()
            ))
            .hint("it needs --permission read-only or edit; `launcher doctor` says what this machine gives"));
        }
        if for_real {
            vendor.begin_session(host);
        }
        let mut invocation = vendor.invoke(&mut Waiter::new()?, Mode::Interactive, "")?;
        invocation.show_warnings(host);
        if !invocation.command.cwd.is_dir() {
            return Err(
                Error::refused(format!("{} is not a folder", invocation.command.cwd.display())).hint("check --cwd")
            );
        }
        // The keeper is the terminal now, whichever one the launch came from.
        let terminal = [("TERM", Some("xterm-256color")), ("COLORTERM", Some("truecolor"))];
        let outer = ["TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE", "STY", "COLUMNS", "LINES", "CI"]
            .map(|name| (name, None));
        for (name, value) in terminal.into_iter().chain(outer) {
            invocation.command.variables.entry(name.into()).or_insert(value.map(Into::into));
        }
        Ok((vendor, invocation))
    }
}

/// What a launch would run. Nothing is created.
pub fn preview(host: &Host, launch: &Launch) -> Result<Value> {
    let (vendor, Invocation { command, confined, .. }) = launch.prepare(host, false)?;
    let plugin = |plugin: &Option<crate::config::PluginRef>| plugin.as_ref().map(ToString::to_string);
    let names = |set: bool| {
        command.variables.iter().filter(|(_, value)| value.is_some() == set).map(|(name, _)| name).collect::<Vec<_>>()
    };
    let words: Vec<_> = [&command.program].into_iter().chain(&command.arguments).collect();
    let mut preview = json!({
        "task": launch.task, "vendor": launch.vendor,
        "command": words,
        "program": process::locate(&command).ok(), "cwd": command.cwd, "workspace": launch.workspace,
        "permission": vendor.permission(), "sandbox": confined.held, "account": launch.account,
        "env_set": names(true), "env_unset": names(false),
        "plugins": { "adapter": plugin(&vendor.profile.adapter), "input_box": plugin(&vendor.profile.input_box) },
        "joins_live_session": Place::of(&launch.task)?.read()?.is_some_and(|(record, live)| live && record.ended.is_none()),
    });
    host.log.redactor.redact_json(&mut preview);
    Ok(preview)
}

pub fn launch(host: &Host, launch: &Launch, sending: &Sending) -> Result<Receipt> {
    let (vendor, invocation) = launch.prepare(host, true)?;
    let mut delivery = sending.checked(host, &vendor.profile)?;
    let asked = Record {
        format: FORMAT,
        build: BUILD.into(),
        task: launch.task.clone(),
        tab_id: text::random_id(),
        workspace: launch.workspace.clone(),
        vendor: launch.vendor.clone(),
        cwd: invocation.command.cwd.clone(),
        permission: vendor.permission().into(),
        permission_resolved: invocation.permission_tokens.clone(),
        sandbox: launch.sandbox.then_some(invocation.confined.held),
        model: vendor.request.model.clone(),
        effort: vendor.request.effort.clone(),
        account: launch.account.clone(),
        role: sending.role.clone(),
        started: jiff::Timestamp::now(),
        keeper: None,
        pid: None,
        pane: None,
        ended: None,
    };
    let (place, lock) = (Place::of(&launch.task)?, registry::lock()?);
    let _deferral = Deferral::begin();
    let is_live = |(record, live): &(Record, bool)| *live && record.ended.is_none();
    let reused = registry::all()?.iter().any(|session| is_live(session) && session.0.workspace == launch.workspace);
    let (record, owned) = match place.read()?.filter(is_live) {
        Some((record, _)) => (record, false),
        None => {
            let spec = Spec {
                record: asked.clone(),

                command: invocation.command,
                size: launch.size,
                reader: ReaderSpec::of(&vendor.profile),
                setup: std::mem::take(&mut delivery.setup),
                watches_turns: vendor.hooks.as_ref().is_some_and(|hooks| hooks.watches_turns()),
                redact: host.config.settings.redact.clone(),
            };
            let started: Result<Record> =
                detached::start(KEEPER_COMMAND, &spec).or_fail("cannot start the session's keeper")?;
            // There is no session, whatever the cause.
            (started.map_err(|error| Error { kind: Kind::Refused, ..error })?, true)
        }
    };
    drop(lock);
    let receipt = Receipt {
        vendor: Some(asked.vendor.clone()),
        permission: Some(asked.permission.clone()),
        reused,
        role: sending.role.clone(),
        ..Receipt::new(&record, owned)
    };
    let mut session = Session::of(record, true).speakable()?;
    if let Some(stop) = difference(&asked, &session.record) {
        let look = session.look();
        let (model, variant, account) = (asked.model, asked.effort, asked.account);
        return Ok(Receipt { model, variant, account, working_directory: Some(session.record.cwd), ..receipt }
            .conclude(&look, Some(stop)));
    }
    let delivered = deliver(host, &mut session, receipt, delivery, true);
    let is_delivered = delivered.as_ref().is_ok_and(|receipt| receipt.prompt_delivered == Some(true));
    if let (false, Err(stopped)) = (is_delivered, process::fail_if_stopped()) {
        // Nobody will have its receipt, by which to close it.
        if owned {
            super::close(&session.record.tab_id)?;
        }
        return Err(stopped);
    }
    delivered
}

/// How a live session differs from the one that was asked for.
fn difference(asked: &Record, live: &Record) -> Option<Stop> {
    let text = |path: &PathBuf| Some(path.display().to_string());
    let pairs = [
        ("vendor", Some(asked.vendor.clone()), Some(live.vendor.clone())),
        ("folder", text(&asked.cwd), text(&live.cwd)),
        ("workspace", Some(asked.workspace.clone()), Some(live.workspace.clone())),
        ("permission", Some(asked.permission.clone()), Some(live.permission.clone())),
        ("sandbox", asked.sandbox.map(|_| "on".into()), Some(if live.sandbox.is_some() { "on" } else { "off" }.into())),
        ("model", asked.model.clone(), live.model.clone()),
        ("effort", asked.effort.clone(), live.effort.clone()),
        ("account", asked.account.clone(), live.account.clone()),
    ];
    let (what, asked, live) = pairs.into_iter().find(|(_, asked, live)| asked.is_some() && asked != live)?;
    let message =
        format!("that task is live with the {what} {}, not {}", live.as_deref().unwrap_or("by default"), asked?);
    Some(Stop::new(message, "choose another --task, or use `launcher send` to write to it as it is"))
}

pub fn send(host: &Host, session: &mut Session, sending: &Sending) -> Result<Receipt> {
    let receipt = Receipt { role: sending.role.clone(), ..Receipt::new(&session.record, false) };
    deliver(host, session, receipt, sending.pastable(host)?, false)
}

/// `claims` are the vendor, task and folder that the caller believes the receipt to be for.
pub fn redeliver(
    host: &Host,
    receipt: Receipt,
    sending: Sending,
    claims: (Option<&str>, Option<&str>, Option<&Path>),
) -> Result<Receipt> {
    let (task, tab_id) = receipt.retryable()?;
    let gone = || Error::refused("the receipt's session is no longer there").hint("launch it again");
    let mut session = Place::of(task)?
        .read()?
        .filter(|(record, _)| record.tab_id == tab_id)
        .map(|(record, live)| Session::of(record, live))
        .ok_or_else(gone)?
        .speakable()?;
    let live = &session.record;
    let asked = Record {
        vendor: claims.0.or(receipt.vendor.as_deref()).unwrap_or(&live.vendor).into(),
        cwd: claims.2.map_or(live.cwd.clone(), |cwd| crate::files::canonicalize(cwd).unwrap_or(cwd.into())),
        permission: receipt.permission.clone().unwrap_or(live.permission.clone()),
        account: receipt.account.clone(),
        ..live.clone()
    };
    if claims.1.is_some_and(|claimed| claimed != task) {
        return Err(Error::refused("--task is not the receipt's task"));
    }
    if let Some(stop) = difference(&asked, live) {
        return Err(Error::refused(stop.message).hint("give the receipt and the flags of the same launch"));
    }
    let sending = Sending { role: sending.role.or(receipt.role.clone()), ..sending };
    deliver(host, &mut session, Receipt { format: FORMAT, ..receipt }, sending.pastable(host)?, true)
}

impl Sending {
    /// The texts as they are to be pasted, or why they cannot be.
    fn pastable(&self, host: &Host) -> Result<Delivery> {
        turn::check_prompt(&self.prompt)?;
        let pastable = |what: &str, text: &str| {
            let text = text.replace("\r\n", "\n").trim_end_matches('\n').to_owned();
            match text.len() {
                _ if has_control(&text) => {
                    Err(Error::refused(format!("{what} holds a control character, which would act as a key"))
                        .hint("remove it; `launcher keys` presses keys"))
                }
                1..=MAX_PASTE_BYTES if !text.trim().is_empty() => Ok(text),
                _ => Err(Error::refused(format!("{what} is empty, or longer than the 1 MiB that can be pasted"))),
            }
        };
        let prompt = pastable("the prompt", &host.config.briefed(self.role.as_deref(), &self.prompt)?)?;
        let setup = self.setup.iter().map(|line| pastable("a --setup line", line)).collect::<Result<_>>()?;
        Ok(Delivery { id: String::new(), setup, prompt, timeout: self.timeout, unchecked: self.unchecked })
    }

    /// The same, after the plugin has had its say, so that a refusal comes before any session.
    fn checked(&self, host: &Host, profile: &CliProfile) -> Result<Delivery> {
        let delivery = self.pastable(host)?;
        if let Some(reader) = ReaderSpec::of(profile) {
            let mut reader = reader.load(&host.plugins)?;
            let texts =
                delivery.setup.iter().cloned().map(Text::Command).chain([Text::Prompt(delivery.prompt.clone())]);
            texts.into_iter().try_for_each(|text| reader.plan(&text).map(drop))?;
        }
        Ok(delivery)
    }
}

/// Verifies the session, then delivers. A `first` delivery also waits for it to start, and checks its variant.
fn deliver(
    host: &Host,
    session: &mut Session,
    mut receipt: Receipt,
    delivery: Delivery,
    first: bool,
) -> Result<Receipt> {
    let began = Instant::now();
    let status = if first {
        session.status(Until::Started, delivery.timeout)
    } else {
        session.status(Until::Now, Duration::ZERO)
    };
    let stop = verify(host, session, &status, &mut receipt, first)?;
    let unreadable = status.look.state == State::Dead || status.look.input_box == Verdict::ReadTimeout;
    // Only what was verified is written to, and a dialog or a slow start can hide what there is to verify.
    let unverified = first && (status.timed_out || status.look.state == State::Blocked);
    if let Some(stop) = stop.or_else(|| (unreadable || unverified).then(|| super::keeper::refusal(&status.look))) {
        return Ok(receipt.conclude(&status.look, Some(stop)));
    }
    let timeout = delivery.timeout.saturating_sub(began.elapsed());
    let (look, stop) = session.deliver(Delivery { id: receipt.delivery_id.clone(), timeout, ..delivery })?;
    // Some agents show their variant only once a turn has begun.
    let unconfirmed = first && stop.is_none() && receipt.variant.is_some() && receipt.variant_confirmed_from.is_none();
    let may_show = unconfirmed && status.look.variant.is_some();
    if may_show && session.status(Until::VariantShown, Duration::from_secs(3)).look.variant == receipt.variant {
        receipt.variant_confirmed_from = Some("session".into());
        receipt.requested_only.retain(|name| name != "variant");
        receipt.confirmed_against_host.push("variant".into());
    }
    Ok(receipt.conclude(&look, stop))
}
