//! From a profile and a user's options to the rules that agents and checks share.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use super::layout::Layout;
use super::places::{self, real};
use super::{Options, git, vendor};
use crate::config::{CliProfile, Config, SandboxSettings, VendorState, folders};
use crate::error::{Error, Result};
use crate::process::{self, Access, Command, Mechanism, Sandbox, SecretVariables, Sockets};
use crate::text;

#[derive(Clone)]
pub struct Policy {
    pub mechanism: Mechanism,
    /// With the profile's.
    pub options: Options,
    /// Folders that nothing inside may see into, apart from what may be written there.
    pub hidden: Vec<PathBuf>,
    /// Whether the program only starts the agent somewhere else.
    pub is_remote: bool,
    /// Whether the vendor has a sandbox of its own that mounts file systems, which Landlock forbids.
    pub has_own_mounts: bool,
    pub(super) settings: SandboxSettings,
    pub(super) vendor: VendorState,
    /// The vendor's program as it is run, and then as each of its accounts would run it.
    programs: Vec<Command>,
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
    /// `None` if the sandbox is off, or this machine has none. `options` are with the profile's.
    pub fn new(config: &Config, profile: &CliProfile, options: Options) -> Option<Self> {
        let settings = &config.settings.sandbox;
        let program = Command::of_profile(profile);
        let is_remote = settings.remote_programs.iter().any(|name| Path::new(&program.program).ends_with(name));
        let mechanism = (!options.off).then(process::sandbox_mechanism)??;
        let mut settings = settings.clone();
        settings.secret_variables.extend_from_slice(&config.settings.redact.variables);
        let kin = vendor::kin(config, profile);
        let has_own_mounts = profile.flow.mounts || kin.as_ref().is_some_and(|kin| kin.flow.mounts);
        let vendor = vendor::state_of(config, profile, kin, &program);
        let accounts = profile.accounts.keys().filter_map(|name| config.cli_as(&profile.name, Some(name)).ok());
        let programs = [program].into_iter().chain(accounts.map(|account| Command::of_profile(&account))).collect();
        Some(Self { mechanism, options, hidden: Vec::new(), is_remote, has_own_mounts, settings, vendor, programs })
    }

    /// `work` is the folder that may be edited, if any.
    pub(super) fn layout(&self, cwd: &Path, work: Option<&Path>, also_writable: &[PathBuf]) -> Layout {
        let opened = self.opened(cwd);
        let also_writable: Vec<_> = also_writable.iter().map(|path| real(path)).collect();
        let mut layout = Layout::new(self.mechanism, [&opened[..], &also_writable].concat());
        if self.mechanism == Mechanism::Namespaces {
            let caches = self.made(&self.settings.throwaway);
            caches.iter().filter(|path| path.exists()).for_each(|path| layout.add(path, Access::Throwaway));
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

    pub(super) fn sandbox(&self, layout: Layout, sockets: Sockets, in_memory: bool) -> Sandbox {
        let Layout { mechanism, rules, forbidden, restored, .. } = layout;
        // Short, since the path of a socket inside it has a limit.
        let folder = real(&env::temp_dir()).join(format!("launcher-{}", &text::random_id()[..10]));
        Sandbox { mechanism, folder, rules, forbidden, restored, sockets, in_memory, commands: None }
    }

    /// What `--writable` and its key name.
    pub fn opened(&self, cwd: &Path) -> Vec<PathBuf> {
        self.options.writable.iter().map(|path| real(&cwd.join(path))).collect()
    }

    pub(super) fn expanded<'a>(&'a self, list: &'a [String]) -> impl Iterator<Item = PathBuf> {
        list.iter().filter_map(|written| places::expand(written, &self.programs[0]))
    }

    /// The absolute paths of a list, which are made if they are written so.
    pub(super) fn made(&self, list: &[String]) -> Vec<PathBuf> {
        let make = |written: &String| {
            let path = places::expand(written, &self.programs[0]).filter(|path| path.is_absolute())?;
            vendor::make_if_missing(written, &path);
            Some(path)
        };
        list.iter().filter_map(make).collect()
    }

    pub(super) fn personal_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.everywhere(&self.settings.hidden).chain(folders::state_path("sessions"))
    }

    /// Our own configuration may hold an account's key.
    pub(super) fn login_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.everywhere(&self.settings.logins).chain(folders::config())
    }

    /// The paths of a list, for every account and with or without the variables that move them.
    fn everywhere(&self, list: &[String]) -> impl Iterator<Item = PathBuf> + use<> {
        let all = self.programs.iter().flat_map(|program| list.iter().flat_map(|it| places::expand_both(it, program)));
        all.filter(|path| path.is_absolute()).collect::<BTreeSet<_>>().into_iter()
    }

    pub(super) fn secrets(&self) -> SecretVariables {
        SecretVariables { removed: self.settings.secret_variables.clone(), kept: self.settings.keep_variables.clone() }
    }
}

/// A working folder, if it is part of a repository and does not hold the home folder. Dotfiles are linked into such.
pub(super) fn repository_at(folder: &Path) -> Option<&Path> {
    let holds_home = env::home_dir().is_none_or(|home| real(&home).starts_with(folder));
    Some(folder).filter(|_| !holds_home && folder.ancestors().any(|top| top.join(".git").exists()))
}
