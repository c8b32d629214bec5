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
        self.expanded(&self.settings.renewed).for_each(|path| layout.add(&path, Access::Write));
        let unprotected = std::mem::take(&mut layout.unprotected);
        AgentSandbox {
            sandbox: self.sandbox(layout, Sockets::All, may_edit),
            commands,
            personal: personal.rules,
            unprotected,
        }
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
        // Landlock would also hide whatever appears later beside a hidden path, such as a renewed login.
        if sandbox.mechanism == Mechanism::Namespaces {
            sandbox.rules.extend(personal);
        }
        Sandbox { sockets: Sockets::Keyring, ..sandbox }
    }
}
