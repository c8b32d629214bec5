//! Puts a vendor's program into its sandbox, with its adapter's help.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Host, Permission, Request};
use crate::config::{self, CliProfile};
use crate::error::{Error, Result};
use crate::plugin::CliAdapter;
use crate::plugin::wit::cli_adapter::Description;
use crate::plugin::wit::{Tool, ToolStatus, commands};
use crate::process::{self, Access, Command, Mechanism, STAND_IN_FOLDER, Sandbox};
use crate::sandbox::{Held, Network, Options, Policy, Writes};

/// What a request comes to on this machine.
pub struct Confinement {
    policy: Option<Policy>,
    options: Options,
    /// Who holds the writes where the kernel does not.
    otherwise: Writes,
    may_edit: bool,
}

/// The same for one start of the program.
pub struct Confined {
    pub held: Held,
    pub sandbox: Option<Sandbox>,
    /// The tools whose commands should go through the stand-ins, until one has been seen to.
    command_tools: Vec<String>,
    /// What this machine cannot protect, and when each was last changed.
    unprotected: Vec<(PathBuf, Option<SystemTime>)>,
    stand_ins_on_path: bool,
}

impl Confinement {
    /// Refuses what was asked for and cannot be held.
    pub fn new(
        host: &Host,
        profile: &CliProfile,
        request: &Request,
        adapter: &CliAdapter,
        description: &Description,
    ) -> Result<Self> {
        let name = &profile.name;
        let mut options = request.sandbox.with_profile(profile)?;
        let is_limited = matches!(request.permission, Some(Permission::ReadOnly | Permission::Edit));
        let is_unmanaged = description.permissions.is_empty();
        let is_wanted = is_limited || request.hidden.is_some();
        let mut policy = is_wanted.then(|| Policy::new(&host.config, profile, options.clone())).flatten();
        // A vendor's own sandbox may well work where ours is only Landlock. What must stay hidden comes first.
        let is_unfit = |it: &mut Policy| it.is_remote || it.mechanism == Mechanism::Landlock && it.has_own_mounts;
        policy.take_if(|it| is_unfit(it) && request.hidden.is_none());
        if let Some(policy) = &mut policy {
            policy.hidden = request.hidden.clone().unwrap_or_default();
        } else if is_limited && is_unmanaged {
            return Err(Error::refused(format!(
                "only the sandbox could hold `{name}` to a permission, and there is none"
            ))
            .hint("leave out --permission; `launcher doctor` says what this machine gives"));
        } else if request.hidden.is_some() && !options.off {
            return Err(Error::refused(format!("`{name}` cannot be confined on this machine")));
        }
        if !request.sandbox.commands.is_empty() {
            if request.permission == Some(Permission::ReadOnly) {
                return Err(Error::refused("--allow-command needs --permission edit").hint("add that, or leave it out"));
            } else if is_limited && !is_unmanaged && !adapter.governs_commands() {
                let error = Error::refused(format!("`{name}` cannot be told which commands to allow"));
                return Err(error.hint("leave out --allow-command"));
            }
        }
        options.commands.extend(request.check.clone());
        let otherwise = if is_limited { Writes::Vendor } else { Writes::None };
        Ok(Self { policy, options, otherwise, may_edit: request.permission == Some(Permission::Edit) })
    }

    pub fn is_sandboxed(&self) -> bool {
        self.policy.is_some()
    }

    pub fn allow_writing(&mut self, path: PathBuf) {
        self.policy.iter_mut().for_each(|policy| policy.options.writable.push(path.clone()));
    }

    /// Tells the adapter how the next start is confined. `files` is that start's private folder.
    pub fn prepare(
        &self,
        adapter: &mut CliAdapter,
        profile: &CliProfile,
        cwd: &Path,
        files: &Path,
    ) -> Result<Confined> {
        let mut told = commands::Policy {
            program: profile.command.clone(),
            stand_in_folder: None,
            temporary_folder: None,
            opened: Vec::new(),
            writable: Vec::new(),
            hidden: Vec::new(),
            allowed: self.options.commands.clone(),
        };
        let mut confined = Confined {
            held: Held { writes: self.otherwise, network: Network::Open },
            sandbox: None,
            command_tools: Vec::new(),
            unprotected: Vec::new(),
            stand_ins_on_path: false,
        };
        let Some(policy) = &self.policy else { return adapter.configure_commands(&told).map(|_| confined) };
        let planned = policy.for_agent(cwd, self.may_edit, adapter.governs_commands());
        let text = |path: &Path| path.to_string_lossy().into_owned();
        told.temporary_folder = Some(text(&planned.outer().temporary_folder()));
        told.opened = policy.opened(cwd).iter().map(|path| text(path) + if path.is_dir() { "/" } else { "" }).collect();
        if policy.mechanism == Mechanism::Namespaces {
            told.stand_in_folder = Some(STAND_IN_FOLDER.into());
            told.writable = planned.paths_of_commands(Access::Write).filter(|path| path.is_dir()).map(text).collect();
            told.hidden = planned.paths_of_commands(Access::Hidden).map(text).collect();
        }
        confined.held.writes = Writes::Kernel;
        confined.unprotected = planned.unprotected.iter().map(|path| (path.clone(), last_change(path))).collect();
        let containment = adapter.configure_commands(&told)?.filter(|_| told.stand_in_folder.is_some());
        let Some(commands::Containment { stand_ins, on_path, tools }) = containment else {
            return Ok(Confined { sandbox: Some(planned.undivided(files)), ..confined });
        };
        if let Some(bad) = stand_ins.iter().find(|stand_in| !config::is_name(&stand_in.name)) {
            return Err(
                adapter.fault(format_args!("asked for a stand-in named {:?}, which is not a plain name", bad.name))
            );
        }
        confined.held.network = if self.options.hosts.is_empty() { Network::Closed } else { Network::Listed };
        let stand_ins = stand_ins.into_iter().map(|stand_in| (stand_in.name, stand_in.script)).collect();
        let sandbox = Some(planned.with_stand_ins(stand_ins, files));
        Ok(Confined { sandbox, command_tools: tools, stand_ins_on_path: on_path, ..confined })
    }
}

impl Confined {
    pub fn apply(&self, command: &mut Command) {
        let Some(sandbox) = &self.sandbox else { return };
        // The program is looked for before the stand-ins exist, so none can take its place.
        if self.stand_ins_on_path {
            let search = command.variable("PATH").unwrap_or_else(|| process::USUAL_PATH.into());
            let search = format!("{STAND_IN_FOLDER}:{}", search.to_string_lossy());
            command.variables.insert("PATH".into(), Some(search));
        }
        command.confine(sandbox.clone());
    }

    /// Whether a tool has run a command that went through no stand-in. A vendor can ignore ours without a word.
    pub fn was_bypassed_by(&mut self, tool: &Tool) -> bool {
        if tool.status != ToolStatus::Completed || !self.command_tools.contains(&tool.name) {
            return false;
        }
        self.command_tools.clear();
        let is_bypassed = self.sandbox.as_ref().is_some_and(|sandbox| !sandbox.has_contained_a_command());
        if is_bypassed {
            self.held.network = Network::Open;
        }
        is_bypassed
    }

    /// Which of the unprotected files have changed since the last call.
    pub fn take_changed(&mut self) -> Vec<PathBuf> {
        let has_changed = |(path, known): &mut (PathBuf, _)| {
            let now = last_change(path);
            (std::mem::replace(known, now) != now).then(|| path.clone())
        };
        self.unprotected.iter_mut().filter_map(has_changed).collect()
    }
}

fn last_change(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok().map(|found| crate::files::changed_at(&found))
}
