//! From a profile and a request to a command: what the adapter describes, checked.

use std::path::{self, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::confinement::{Confined, Confinement};
use super::hooks::Hooks;
use super::{Host, Permission, Request};
use crate::config::{self, CliProfile, folders};
use crate::error::{Context, Error, Result};
use crate::event::{Kind, Log};
use crate::files;
use crate::plugin::CliAdapter;
use crate::plugin::wit::cli_adapter::{self, Abilities, Description, Mode};
use crate::plugin::wit::{Action, Event, Message, Pair};
use crate::process::{self, Command, Scratch, Waiter};
use crate::sandbox::Network;
use crate::text;

const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// A vendor's adapter, and a request that it can honour.
pub struct Vendor {
    pub profile: CliProfile,
    pub adapter: CliAdapter,
    pub description: Description,
    /// With the profile's defaults filled in.
    pub request: Request,
    pub settings: String,
    pub cwd: PathBuf,
    pub confinement: Confinement,
    pub hooks: Option<Hooks>,
    /// Kept only for an adapter that cannot resume.
    pub history: Vec<Message>,
    /// What the adapter's probe printed.
    probed: Option<String>,
}

/// One start of the vendor's program.
pub struct Invocation {
    pub command: Command,
    pub actions: Vec<Action>,
    pub permission_tokens: Vec<String>,
    pub confined: Confined,
    is_probe: bool,
}

impl Invocation {
    /// Shows the adapter's warnings, for a start that no turn follows.
    pub fn show_warnings(&self, host: &Host) {
        for action in &self.actions {
            if let Action::Emit(Event::Warning(warning)) = action {
                (host.warn)(&Error::failed(host.log.redactor.redact(warning).to_string()));
            }
        }
    }
}

impl Vendor {
    /// Loads the adapter, and refuses whatever it cannot honour.
    pub fn load(host: &Host, mut profile: CliProfile, mut request: Request) -> Result<Self> {
        for (name, value) in &profile.env {
            host.log.redactor.learn_variable(name, value.0.as_deref().unwrap_or_default());
        }
        let plugin = profile.adapter.as_ref().ok_or_else(|| Error::refused("the profile has no adapter"))?;
        let mut adapter = CliAdapter::load(&host.plugins, plugin, &profile.grants)?;
        let settings = serde_json::Value::from(profile.settings.clone()).to_string();
        let description = adapter.describe(&settings)?;
        request.model = request.model.or_else(|| profile.model.clone());
        request.effort = request.effort.or_else(|| profile.effort.clone());
        request.limits = request.limits.or([profile.timeout, profile.idle_timeout, profile.retry_for]);
        if !description.permissions.is_empty() {
            request.permission.get_or_insert(Permission::ReadOnly);
        }
        let cwd = path::absolute(request.cwd.clone().unwrap_or_else(|| ".".into()))
            .or_refuse("cannot find the working folder")?;
        let cwd = files::canonicalize(&cwd).unwrap_or(cwd);
        let hooks = Hooks::find(host, &mut profile, &description, &request, &cwd)?;
        request.trust_folder |= hooks.as_ref().is_some_and(|hooks| hooks.trusts_folder(&cwd));
        let confinement = Confinement::new(host, &profile, &request, &adapter, &description)?;
        let vendor = Self {
            cwd,
            confinement,
            hooks,
            profile,
            adapter,
            description,
            request,
            settings,
            history: Vec::new(),
            probed: None,
        };
        vendor.check()?;
        Ok(vendor)
    }

    /// Runs the project's session-start hooks. Call it once, before a real start.
    pub fn begin_session(&mut self, host: &Host) {
        let told = self.hooks.as_ref().and_then(|hooks| hooks.start(host, &self.description));
        if let Some(folder) =
            self.hooks.as_ref().filter(|_| self.confinement.is_sandboxed()).and_then(Hooks::prepared_folder)
        {
            self.confinement.allow_writing(folder);
        }
        self.request.system_prompt = [self.request.system_prompt.take(), told]
            .into_iter()
            .flatten()
            .reduce(|own, told| format!("{own}\n\n{told}"));
    }

    pub fn can(&self, ability: Abilities) -> bool {
        self.description.abilities.contains(ability)
    }

    pub fn permission(&self) -> &'static str {
        self.request.permission.map_or("unmanaged", Permission::name)
    }

    fn check(&self) -> Result<()> {
        let Self { request, description, .. } = self;
        let cannot =
            |what: &str, hint: String| Err(Error::refused(format!("`{}` cannot {what}", self.profile.name)).hint(hint));
        for (flag, value) in [("--model", &request.model), ("--effort", &request.effort), ("--resume", &request.resume)]
        {
            // An empty one is usually a script's unset variable, and the vendor would pick its default.
            if value.as_ref().is_some_and(|value| value.trim().is_empty() || value.starts_with('-')) {
                return Err(Error::refused(format!("the value of {flag} is empty, or starts with `-`"))
                    .hint("give a value, or leave the flag out"));
            }
        }
        for (given, ability, what, flag) in [
            (&request.model, Abilities::MODEL, "choose a model", "--model"),
            (&request.resume, Abilities::RESUME, "resume a conversation", "--resume"),
            (&request.system_prompt, Abilities::SYSTEM_PROMPT, "add to the system prompt", "--append-system-prompt"),
        ] {
            if given.is_some() && !self.can(ability) {
                return cannot(what, format!("leave out {flag}"));
            }
        }
        let choices = |flag: &str, choices: Vec<&str>| match choices.is_empty() {
            true => format!("leave out {flag}"),
            false => format!("{flag} can be: {}", choices.join(", ")),
        };
        if let (Some(effort), Some(efforts)) = (&request.effort, &description.efforts)
            && !efforts.contains(effort)
        {
            return cannot(
                &format!("use the effort `{effort}`"),
                choices("--effort", efforts.iter().map(String::as_str).collect()),
            );
        }
        // For an adapter that enforces none, the sandbox does it.
        let enforced = |permission: &Permission| {
            description.permissions.is_empty() || description.permissions.contains(&(*permission).into())
        };
        if let Some(permission) = request.permission.filter(|permission| !enforced(permission)) {
            let all = [Permission::ReadOnly, Permission::Edit, Permission::Full].into_iter().filter(enforced);
            return cannot(
                &format!("enforce the permission `{}`", permission.name()),
                choices("--permission", all.map(Permission::name).collect()),
            );
        }
        Ok(())
    }

    /// Has the adapter describe a start, after any probe that it asks for. Nothing else is written or run.
    pub fn invoke(&mut self, waiter: &mut Waiter, mode: Mode, prompt: &str) -> Result<Invocation> {
        if mode == Mode::Interactive && !self.can(Abilities::INTERACTIVE) {
            return Err(Error::refused(format!("`{}` has no terminal interface", self.profile.name)));
        }
        let first = self.describe_start(mode, prompt)?;
        if !first.is_probe {
            return Ok(first);
        }
        let answer = process::run(waiter, &first.command, "", PROBE_TIMEOUT)?;
        self.probed = Some(answer.stdout + &answer.stderr);
        Some(self.describe_start(mode, prompt)?)
            .filter(|second| !second.is_probe)
            .ok_or_else(|| self.adapter.fault("asked for a second probe"))
    }

    /// Logs what is about to run. It fails if the log cannot be written.
    pub fn log_start(&self, log: &Log, invocation: &Invocation, executor: &str, prompt_bytes: usize) -> Result<()> {
        let command = &invocation.command;
        log.emit(Kind::SpawnArgs, || {
            let names = |set: bool| {
                command.variables.iter().filter(move |(_, value)| value.is_some() == set).map(|(name, _)| name)
            };
            json!({
                "vendor": self.profile.name, "command": command.program, "args": command.arguments, "cwd": command.cwd,
                "env_set": names(true).collect::<Vec<_>>(), "env_unset": names(false).collect::<Vec<_>>(),
                "executor": executor, "permission": self.permission(), "sandbox": invocation.confined.held,
                "prompt_bytes": prompt_bytes,
            })
        });
        log.flush()
    }

    fn describe_start(&mut self, mode: Mode, prompt: &str) -> Result<Invocation> {
        let (profile, request) = (&self.profile, &self.request);
        let mut command = Command { cwd: self.cwd.clone(), ..Command::of_profile(profile) };
        // Some agents distrust a file under the system's temporary folder, which others can write to.
        let folder = folders::state_path("files").unwrap_or_else(|_| std::env::temp_dir()).join(text::random_id());
        let hook_command = self.hooks.as_ref().map(|hooks| hooks.command(&folder)).transpose()?.flatten();
        let confined = self.confinement.prepare(&mut self.adapter, profile, &self.cwd, &folder)?;
        let granted = self.description.variables.iter().filter(|name| profile.grants.variables.contains(name));
        let present = granted
            .clone()
            .filter_map(|name| Some(Pair { name: name.clone(), value: command.variable(name)?.into_string().ok()? }));
        let launch = self.adapter.start(&cli_adapter::Request {
            mode,
            prompt: prompt.to_owned(),
            model: request.model.clone(),
            effort: request.effort.clone(),
            permission: request.permission.filter(|_| !self.description.permissions.is_empty()).map(Into::into),
            resume: request.resume.clone(),
            continuing: request.continuing,
            history: self.history.clone(),
            system_prompt: request.system_prompt.clone(),
            arguments: request.arguments.clone(),
            cwd: command
                .cwd
                .to_str()
                .ok_or_else(|| Error::refused("the working folder's name is not valid UTF-8"))?
                .to_owned(),
            files_folder: folder.to_string_lossy().into_owned(),
            granted: granted.cloned().collect(),
            variables: present.collect(),
            probed: self.probed.clone(),
            hook_command: hook_command.clone(),
            trust_folder: request.trust_folder,
            worktree_of: request.worktree_of.as_ref().map(|folder| folder.to_string_lossy().into_owned()),
            settings: self.settings.clone(),
        })?;
        for Pair { name, value } in launch.variables {
            if !self.description.variables.contains(&name) {
                return Err(self.adapter.fault(format_args!("set the variable {name}, which it did not declare")));
            }
            if !profile.grants.variables.contains(&name) {
                let hint = format!("if you trust it, add grants.variables = [{name:?}] to cli.d/{}.toml", profile.name);
                return Err(Error::refused(format!(
                    "the adapter needs to set the variable {name}, which it was not granted"
                ))
                .hint(hint));
            }
            command.variables.insert(name, Some(value));
        }
        if let Some(file) = launch.files.iter().find(|file| !config::is_name(&file.name)) {
            return Err(self
                .adapter
                .fault(format_args!("asked for a file named {:?}, which is not a plain name", file.name)));
        }
        command.arguments.extend(launch.arguments);
        let files: Vec<_> = launch.files.into_iter().map(|file| (file.name, file.content)).collect();
        command.scratch = (!files.is_empty() || hook_command.is_some()).then_some(Scratch { folder, files });
        confined.apply(&mut command);
        let has_no_effect = !request.sandbox.hosts.is_empty() && confined.held.network == Network::Open;
        let warning = "--allow-host has no effect, since this agent's commands have no network of their own here";
        let warning = has_no_effect.then(|| Action::Emit(Event::Warning(warning.into())));
        Ok(Invocation {
            command,
            confined,
            actions: warning.into_iter().chain(launch.actions).collect(),
            permission_tokens: launch.permission_tokens,
            is_probe: launch.probe,
        })
    }
}
