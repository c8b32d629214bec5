//! `launcher hook`.

use std::env;
use std::io;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;

use super::options::Common;
use super::{console, printer};
use crate::error::{Context, Error, Result};
use crate::event::{Log, Redactor};
use crate::files;
use crate::hook::payload::{self, Payload};
use crate::hook::{self, Active, Answer, Moment, Project, Subject, Trust};
use crate::plugin::Plugins;
use crate::process::Command;
use crate::turn::{Request, Vendor};

const MAX_PAYLOAD_BYTES: u64 = 64 << 20;

#[derive(Args)]
#[command(
    after_help = "With no command it reads an agent's hook call on stdin, and answers it.\n\nExample:\n  launcher hook install --vendor claude"
)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// The agent's role [default: the one it was launched with, else the call's agent type]
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// Append events to this file
    #[arg(long, value_name = "FILE", global = true)]
    log: Option<PathBuf>,
}

#[derive(Args)]
struct Registration {
    /// Only this vendor [default: all that run hooks]
    #[arg(long, visible_alias = "cli", value_name = "NAME")]
    vendor: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// Register `launcher hook` in the agents' own settings
    Install {
        #[command(flatten)]
        registration: Registration,
        /// The same as `hook uninstall`
        #[arg(long)]
        undo: bool,
    },
    /// Take it out of them again
    Uninstall(Registration),
    /// Show which hooks are in force here, and why
    List,
    /// Run the project's postCheckoutScript
    PostCheckout,
}

pub fn cwd() -> Result<PathBuf> {
    env::current_dir().or_refuse("cannot find the current folder")
}

pub fn run(arguments: Arguments, common: &Common) -> Result<u8> {
    let plugins = || match &arguments.log {
        Some(log) => common.host(Some(log)).map(|host| host.plugins),
        // A broken profile must not get in the way of a guard.
        None if arguments.action.is_none() => Ok(Plugins::new(Log::open(None, Redactor::default())?, console::warning)),
        None => Ok(Plugins::new(Log::open(None, console::redactor().clone())?, console::warning)),
    };
    match &arguments.action {
        None => {
            // Our exit frees the plugins sooner than we could.
            let plugins = std::mem::ManuallyDrop::new(plugins()?);
            answer_agent(&plugins, arguments.role.clone())
        }
        Some(Action::Install { registration, undo }) => register(common, registration, !undo),
        Some(Action::Uninstall(registration)) => register(common, registration, false),
        Some(Action::List) => list(&plugins()?, common.json),
        Some(Action::PostCheckout) => {
            let (project, note) = Project::find(&cwd()?)?;
            note.into_iter().for_each(console::say);
            let printed = project.map(|project| hook::post_checkout(&project, &plugins()?)).transpose()?;
            let output = printed.unwrap_or_default();
            common.show(&json!({ "output": output }), output.trim_end()).map(|()| 0)
        }
    }
}

/// An agent runs its command unless it is told not to, so whatever goes wrong under a guard is a denial.
pub fn answer_agent(plugins: &Plugins, role: Option<String>) -> Result<u8> {
    let read = files::read_text(io::stdin(), MAX_PAYLOAD_BYTES).and_then(|text| Ok(serde_json::from_str(&text)?));
    let (problem, payload) = (read.as_ref().err().map(ToString::to_string), Payload(read.unwrap_or_default()));
    let cwd = payload.cwd().map_or_else(cwd, Ok)?;
    let deny = |reason: String| {
        let reply = payload.reply(&Answer { denial: Some(reason), ..Answer::default() });
        reply.as_ref().map_or(Ok(()), printer::print_json).map(|()| 0)
    };
    // An agent that has left its project's folder is still that project's.
    let started_in =
        [hook::PROJECT_VARIABLE, payload::PROJECT_VARIABLE].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let mut found = (None, None);
    for folder in started_in.take(1).chain([cwd.clone()]) {
        found = match Project::find(&folder) {
            Ok(here) if here.0.is_some() || found.0.is_none() => here,
            Ok(_) => found,
            Err(error) => {
                return deny(format!("The project's guards cannot be read: {error}. Stop, and tell the user."));
            }
        };
    }
    found.1.into_iter().for_each(console::say);
    let problem = || {
        format!("the hook call cannot be read: {}", problem.as_deref().unwrap_or("it lacks its event, tool or command"))
    };
    let (project, (moment, event)) = match (found.0, payload.event()) {
        (Some(project), Some(event)) => (project, event),
        (Some(project), None) if project.at(Moment::BeforeTool).next().is_some() => {
            return deny(format!("Denied, since {}.", problem()));
        }
        (_, None) => {
            return Err(Error::failed(problem())
                .hint("an agent runs this command, with its call on stdin; see `launcher hook --help`"));
        }
        (None, Some(_)) => return Ok(0),
    };
    let role = role.or(env::var(hook::ROLE_VARIABLE).ok()).or(payload.agent_type().map(Into::into));
    let subject = Subject { session_id: payload.session_id().into(), role, cwd, folder: None };
    let hooks: Vec<&Active> = match moment {
        Some(moment) => project.at(moment).collect(),
        None => project.active.iter().filter(|active| active.moments.is_none()).collect(),
    };
    let answer = project.tell(hooks.into_iter(), plugins, &event, &subject);
    answer.errors.iter().for_each(console::warning);
    payload.reply(&answer).as_ref().map_or(Ok(()), printer::print_json).map(|()| 0)
}

fn register(common: &Common, registration: &Registration, installed: bool) -> Result<u8> {
    let host = common.host(None)?;
    let vendors =
        registration.vendor.clone().map_or_else(|| host.config.settings.hooks.vendors.clone(), |vendor| vec![vendor]);
    let (mut results, mut lines) = (Vec::new(), Vec::new());
    for name in vendors {
        let vendor = Vendor::load(&host, host.config.cli(&name)?, Request { no_project: true, ..Request::default() })?;
        let how =
            vendor.description.hooks.as_ref().ok_or_else(|| Error::refused(format!("`{name}` does not run hooks")))?;
        let (path, changed) = hook::register(how, &Command::of_profile(&vendor.profile), installed)?;
        let state = [["was not registered in", "is removed from"], ["was already registered in", "is registered in"]]
            [usize::from(installed)][usize::from(changed)];
        let note = how.note.as_ref().filter(|_| installed).map(|note| format!("; {note}")).unwrap_or_default();
        lines.push(format!("{name}: the hook {state} {}{note}", path.display()));
        results.push(json!({ "vendor": name, "path": path, "installed": installed, "changed": changed }));
    }
    common.show(&results, lines.join("\n")).map(|()| 0)
}

/// What a key allows, in words.
pub fn allows(trust: &Trust, active: &Active) -> String {
    let mut allows = Vec::new();
    allows.extend(
        (active.key == "sessionDirEnv").then(|| "set this variable, and create the session's folder".to_owned()),
    );
    allows.extend(trust.guards.contains(&active.plugin).then(|| "deny tool calls".to_owned()));
    allows.extend(active.moments.is_none().then(|| "add to an agent's context".to_owned()));
    allows.extend(active.marker_folder.as_ref().map(|folder| format!("write markers in {folder}")));
    allows.extend(active.script.as_ref().map(|script| format!("RUN {script}")));
    allows.join("; ")
}

fn list(plugins: &Plugins, as_json: bool) -> Result<u8> {
    let (project, note) = Project::find(&cwd()?)?;
    let state = |project: &Project, active| {
        project.change(plugins, active).map_or("active".to_owned(), |change| change.message)
    };
    let rows = project.iter().flat_map(|project| {
        project.active.iter().map(|active| {
            [
                active.key.clone(),
                active.settings.to_string(),
                active.plugin.clone(),
                allows(&project.trust, active),
                state(project, active),
            ]
        })
    });
    if as_json {
        let hooks: Vec<_> = rows.map(|[key, value, plugin, allows, state]| json!({ "key": key, "value": value, "plugin": plugin, "allows": allows, "state": state })).collect();
        return printer::print_json(&json!({ "project": project.as_ref().map(|it| &it.root), "trusted": project.is_some(), "note": note, "hooks": hooks })).map(|()| 0);
    }
    note.into_iter().for_each(console::say);
    printer::table(["KEY", "VALUE", "PLUGIN", "MAY", "STATE"], rows, "No hook is active here.").map(|()| 0)
}
