//! The sandbox of an agent, and that of its commands.

use std::path::{Path, PathBuf};

use super::layout::Layout;
use super::places::real;
use super::policy::{Policy, repository_at};
use crate::process::{Access, Commands, Mechanism, Rule, Sandbox, Sockets};

/// An agent's sandbox, before it is known whether its commands can be told from it.
pub struct AgentSandbox {
    sandbox: Sandbox,
    commands: Commands,
    /// The rules that hide what no agent needs itself.
    personal: Vec<Rule>,
    /// Files and folders that would run later outside, and that this machine cannot keep from being changed.
    pub unprotected: Vec<PathBuf>,
}

impl Policy {
    /// The sandbox of an agent that works in a folder. `has_commands` is whether those may get one of their own.
    pub fn for_agent(&self, cwd: &Path, may_edit: bool, has_commands: bool) -> AgentSandbox {
        let state = self.made(&self.vendor.state);
        let mut layout = self.layout(cwd, may_edit.then_some(cwd), &state);
        let throwaway = self.made(&self.vendor.throwaway);
        let has_mounts = self.mechanism == Mechanism::Namespaces;
        let mut personal = Layout::new(self.mechanism, self.opened(cwd));
        // Landlock would also hide whatever appears later beside a hidden path, such as a renewed login.
        if has_mounts {
            throwaway.iter().for_each(|path| layout.add(path, Access::Throwaway));
            for path in self.made(&self.vendor.protected).iter().filter(|path| path.symlink_metadata().is_ok()) {
                layout.protect(path);
            }
            let repository = repository_at(cwd);
            self.personal_paths().for_each(|path| personal.hide(&path, repository));
        }
        let mut commands =
            Commands { hosts: self.options.hosts.clone(), secrets: self.secrets(), ..Commands::default() };
        if has_mounts && has_commands {
            commands.rules = self.rules_of_commands(cwd, &state, &[&layout.rules[..], &personal.rules].concat());
        }
        let renewed = self.expanded(&self.settings.renewed).filter(|path| path.exists());
        renewed.for_each(|path| layout.add(&path, Access::Write));
        let unprotected = std::mem::take(&mut layout.unprotected);
        let sandbox = self.sandbox(layout, Sockets::All, has_mounts && !has_commands);
        AgentSandbox { sandbox, commands, personal: personal.rules, unprotected }
    }

    /// The agent's rules are laid again for each command, since a file that is replaced outside loses its mount.
    fn rules_of_commands(&self, cwd: &Path, state: &[PathBuf], agents: &[Rule]) -> Vec<Rule> {
        let opened = self.opened(cwd);
        let state: Vec<_> = state.iter().map(|path| real(path)).filter(|path| !opened.contains(path)).collect();
        let mut layout = Layout::new(self.mechanism, opened);
        layout.rules.extend(agents.iter().filter_map(|rule| match rule.access {
            _ if state.contains(&rule.path) => Some(Rule::new(&rule.path, Access::Read)),
            Access::Throwaway => Some(Rule::new(&rule.path, Access::Write)),
            // The agent's own view has the folders inside it that are to stay.
            Access::Hidden if self.hidden.iter().any(|hidden| real(hidden) == rule.path) => None,
            _ => Some(rule.clone()),
        }));
        let repository = repository_at(cwd);
        self.login_paths().for_each(|path| layout.hide(&path, repository));
        layout.rules
    }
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
        sandbox.rules.extend(personal);
        Sandbox { sockets: Sockets::Keyring, ..sandbox }
    }
}
