//! From a profile and a user's options to the sandbox of an agent or of a check.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use super::layout::Layout;
use super::places::{self, real};
use super::{Options, git, vendor};
use crate::config::{CliProfile, Config, SandboxSettings, VendorState, folders};
use crate::error::{Error, Result};
use crate::process::{self, Access, Command, Commands, Mechanism, Rule, Sandbox, SecretVariables, Sockets};
use crate::text;

#[derive(Clone)]
pub struct Policy {
    pub mechanism: Mechanism,
    /// With the profile's.
    pub options: Options,
    /// Folders that nothing inside may see into, apart from what may be written there.
    pub hidden: Vec<PathBuf>,
    settings: SandboxSettings,
    vendor: VendorState,
    /// The vendor's program as it is run, and then as each of its accounts would run it.
    programs: Vec<Command>,
}

/// An agent's sandbox, before it is known whether its commands can be told from it.
pub struct AgentSandbox {
    sandbox: Sandbox,
    commands: Commands,
    /// The rules that hide what no agent needs itself.
    personal: Vec<Rule>,
    /// Files and folders that would run later outside, and that this machine cannot keep from being changed.
    pub unprotected: Vec<PathBuf>,
}

impl Options {
    /// With what the profile's keys add.
    pub fn with_profile(&self, profile: &CliProfile) -> Result<Self> {
        let mut options = self.clone();
        let command = Command::of_profile(profile);
        options.off |= profile.no_sandbox;
        options.commands.extend_from_slice(&profile.allow_command);
        options.writable.extend(profile.writable.iter().filter_map(|written| places::expand(written, &command)));
        for host in &profile.allow_host {
            let bad = |hint| {
                Error::refused(format!("`{host}` in the allow_host of `{}` is no host", profile.name)).hint(hint)
            };
            options.hosts.push(host.parse().map_err(bad)?);
        }
        Ok(options)
    }
}

impl Policy {
    /// `None` if the sandbox is off, or could hold nothing. `options` are with the profile's.
    pub fn new(config: &Config, profile: &CliProfile, options: Options) -> Option<Self> {
        let settings = &config.settings.sandbox;
        let program = Command::of_profile(profile);
        let is_remote = settings.remote_programs.iter().any(|name| Path::new(&program.program).ends_with(name));
        let mechanism = (!options.off && !is_remote).then(process::sandbox_mechanism)??;
        let mut settings = settings.clone();
        settings.secret_variables.extend_from_slice(&config.settings.redact.variables);
        let vendor = vendor::state_of(config, profile, &program);
        let accounts = profile.accounts.keys().filter_map(|name| config.cli_as(&profile.name, Some(name)).ok());
        let programs = [program].into_iter().chain(accounts.map(|account| Command::of_profile(&account))).collect();
        Some(Self { mechanism, options, hidden: Vec::new(), settings, vendor, programs })
    }

    /// The sandbox of an agent that works in a folder.
    pub fn for_agent(&self, cwd: &Path, may_edit: bool) -> AgentSandbox {
        let state = self.made(&self.vendor.state);
        let mut layout = self.layout(cwd, may_edit.then_some(cwd), &state);
        let throwaway = self.made(&self.vendor.throwaway);
        if self.mechanism == Mechanism::Namespaces {
            throwaway.iter().for_each(|path| layout.add(path, Access::Throwaway));
            for path in self.made(&self.vendor.protected).iter().filter(|path| path.symlink_metadata().is_ok()) {
                layout.protect(path);
            }
        }

        // They are laid again for each command, since a file that is replaced outside loses its mount.
        let mut inner = Layout::new(self.mechanism, self.opened(cwd));
        let state: Vec<_> = state.iter().map(|path| real(path)).collect();
        inner.rules.extend(layout.rules.iter().cloned().filter_map(|rule| match rule.access {
            _ if state.contains(&rule.path) && !self.opened(cwd).contains(&rule.path) => {
                Some(Rule::new(rule.path, Access::Read))
            }
            Access::Throwaway => Some(Rule::new(rule.path, Access::Write)),
            Access::Hidden => None,
            _ => Some(rule),
        }));
        let repository = repository_at(cwd);
        let mut personal = Layout::new(self.mechanism, self.opened(cwd));
        self.personal_paths().for_each(|path| personal.hide(&path, repository));
        inner.rules.extend(personal.rules.iter().cloned());
        self.login_paths().for_each(|path| inner.hide(&path, repository));
        let commands = Commands {
            rules: inner.rules,
            hosts: self.options.hosts.clone(),
            secrets: self.secrets(),
            stand_ins: Vec::new(),
        };
        let unprotected = std::mem::take(&mut layout.unprotected);
        AgentSandbox {
            sandbox: self.sandbox(layout, Sockets::All, may_edit),
            commands,
            personal: personal.rules,
            unprotected,
        }
    }

    /// Confines a command that runs an agent's code in its worktree. It keeps the network.
    pub fn confine_check(&self, command: &mut Command, worktree: &Path, also_writable: &[PathBuf]) {
        let mut layout = self.layout(&real(&command.cwd), Some(worktree), also_writable);
        self.personal_paths().chain(self.login_paths()).for_each(|path| layout.hide(&path, repository_at(worktree)));
        let secrets = self.secrets();
        let names: Vec<_> = command.environment().map(|(name, _)| name.to_string_lossy().into_owned()).collect();
        command.variables.extend(names.into_iter().filter(|name| secrets.removes(name)).map(|name| (name, None)));
        let sandbox = self.sandbox(layout, Sockets::None, true);
        if self.mechanism == Mechanism::Landlock {
            // The user's caches are read-only here, and some tools cannot work with none.
            for name in ["XDG_CACHE_HOME", "npm_config_cache"] {
                let cache = sandbox.temporary_folder().join(name);
                command.variables.insert(name.into(), Some(cache.to_string_lossy().into_owned()));
            }
        }
        command.confine(sandbox);
    }

    /// What to add to the failure of such a command, if its output suggests that the sandbox is why.
    pub fn explain(&self, output: &str) -> Option<String> {
        let secrets = self.secrets();
        let names = env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
        let withheld =
            names.filter(|name| secrets.removes(name) && (output.contains(name) || output.trim().is_empty()));
        let withheld = withheld.collect::<Vec<_>>().join(", ");
        if ["ead-only file system", "ermission denied", "onnection refused", "annot connect"]
            .iter()
            .any(|it| output.contains(it))
        {
            Some("it ran in the sandbox, where --writable opens a further folder or socket".into())
        } else {
            (!withheld.is_empty())
                .then(|| format!("it ran in the sandbox, without {withheld}; see sandbox.keep_variables"))
        }
    }

    /// The rules that agents and checks share.
    fn layout(&self, cwd: &Path, work: Option<&Path>, also_writable: &[PathBuf]) -> Layout {
        let opened = self.opened(cwd);
        let also_writable: Vec<_> = also_writable.iter().map(|path| real(path)).collect();
        let mut layout = Layout::new(self.mechanism, [&opened[..], &also_writable].concat());
        if self.mechanism == Mechanism::Namespaces {
            self.made(&self.settings.throwaway).iter().for_each(|path| layout.add(path, Access::Throwaway));
        }
        also_writable.iter().for_each(|path| layout.add(path, Access::Write));
        // It may lie inside a cache, or inside the vendor's state.
        if !opened.iter().any(|path| cwd.starts_with(path)) && work.is_none() {
            layout.add(cwd, Access::Read);
        }
        work.into_iter().chain(opened.iter().map(PathBuf::as_path)).for_each(|path| layout.add(path, Access::Write));
        self.hidden.iter().for_each(|path| layout.hide(path, None));

        let folders = work.into_iter().chain(work.map(|_| cwd)).chain(opened.iter().map(PathBuf::as_path));
        folders::all().for_each(|folder| layout.protect_folder(&folder));
        // Then no change that is kept could reach another protected path.
        if work.is_none() && opened.is_empty() {
            return layout;
        }
        let own_links = folders::config().into_iter().flat_map(|config| [config.join("*"), config.join("cli.d/*")]);
        let protected: Vec<_> = self.expanded(&self.settings.protected).chain(own_links).collect();
        protected.iter().filter(|path| path.is_absolute()).for_each(|path| layout.protect(path));
        let is_project = |folder: &&Path| Some(*folder) == work || *folder == cwd || folder.join(".git").exists();
        for folder in folders.filter(is_project).collect::<BTreeSet<_>>() {
            protected.iter().filter(|path| path.is_relative()).for_each(|path| layout.protect(&folder.join(path)));
            git::add_rules(&mut layout, folder);
        }
        layout
    }

    fn sandbox(&self, layout: Layout, sockets: Sockets, expects_builds: bool) -> Sandbox {
        let Layout { mechanism, rules, forbidden, restored, .. } = layout;
        // Short, since the path of a socket inside it has a limit.
        let folder = real(&env::temp_dir()).join(format!("launcher-{}", &text::random_id()[..10]));
        Sandbox { mechanism, folder, rules, forbidden, restored, sockets, expects_builds, commands: None }
    }

    /// What `--writable` and its key name.
    pub fn opened(&self, cwd: &Path) -> Vec<PathBuf> {
        self.options.writable.iter().map(|path| real(&cwd.join(path))).collect()
    }

    fn expanded<'a>(&'a self, list: &'a [String]) -> impl Iterator<Item = PathBuf> {
        list.iter().filter_map(|written| places::expand(written, &self.programs[0]))
    }

    /// The absolute paths of a list, which are made if they are written so.
    fn made(&self, list: &[String]) -> Vec<PathBuf> {
        let make = |written: &String| {
            let path = places::expand(written, &self.programs[0]).filter(|path| path.is_absolute())?;
            vendor::make_if_missing(written, &path);
            Some(path)
        };
        list.iter().filter_map(make).collect()
    }

    fn personal_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.everywhere(&self.settings.hidden).chain(folders::state_path("sessions"))
    }

    /// Our own configuration may hold an account's key.
    fn login_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.everywhere(&self.settings.logins).chain(folders::config())
    }

    /// The paths of a list, for every account and with or without the variables that move them.
    fn everywhere(&self, list: &[String]) -> impl Iterator<Item = PathBuf> + use<> {
        let all = self.programs.iter().flat_map(|program| list.iter().flat_map(|it| places::expand_both(it, program)));
        all.filter(|path| path.is_absolute()).collect::<BTreeSet<_>>().into_iter()
    }

    fn secrets(&self) -> SecretVariables {
        SecretVariables { removed: self.settings.secret_variables.clone(), kept: self.settings.keep_variables.clone() }
    }
}

/// A working folder, if it is part of a repository and does not hold the home folder. Dotfiles are linked into such.
fn repository_at(folder: &Path) -> Option<&Path> {
    let holds_home = env::home_dir().is_none_or(|home| real(&home).starts_with(folder));
    Some(folder).filter(|_| !holds_home && folder.ancestors().any(|top| top.join(".git").exists()))
}

impl AgentSandbox {
    pub fn outer(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The paths to which its commands have some access.
    pub fn paths_of_commands(&self, access: Access) -> impl Iterator<Item = &Path> {
        self.commands.rules.iter().filter(move |rule| rule.access == access).map(|rule| rule.path.as_path())
    }

    /// The sandbox of an agent whose commands go through these stand-ins. `files` is its own folder of files.
    pub fn with_stand_ins(self, stand_ins: Vec<(String, String)>, files: &Path) -> Sandbox {
        let Self { mut sandbox, mut commands, .. } = self;
        sandbox.rules.push(Rule::new(real(files), Access::Write));
        commands.rules.push(Rule::new(real(files), Access::Read));
        Sandbox { commands: Some(Commands { stand_ins, ..commands }), ..sandbox }
    }

    /// The sandbox of an agent whose commands have all that it has, so that it gets no more than it needs.
    pub fn undivided(self, files: &Path) -> Sandbox {
        let Self { mut sandbox, personal, .. } = self;
        sandbox.rules.push(Rule::new(real(files), Access::Write));
        // Landlock would also hide whatever appears later beside a hidden path, such as a renewed login.
        if sandbox.mechanism == Mechanism::Namespaces {
            sandbox.rules.extend(personal);
        }
        Sandbox { sockets: Sockets::Keyring, ..sandbox }
    }
}
