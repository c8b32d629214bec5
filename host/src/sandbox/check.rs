//! The sandbox of an item's check and commit hooks.

use std::env;
use std::path::{Path, PathBuf};

use super::places::real;
use super::policy::{Policy, repository_at};
use crate::process::{Command, Mechanism, Sockets};

/// What programs say of a file or socket that the sandbox keeps from them, without the first letter.
const REFUSALS: [&str; 4] = ["ead-only file system", "ermission denied", "onnection refused", "annot connect"];

impl Policy {
    /// Confines a command that runs an agent's code in its worktree. It keeps the network.
    pub fn confine_check(&self, command: &mut Command, worktree: &Path, also_writable: &[PathBuf]) {
        let mut layout = self.layout(&real(&command.cwd), Some(worktree), also_writable);
        self.personal_paths().chain(self.login_paths()).for_each(|path| layout.hide(&path, repository_at(worktree)));
        let secrets = self.secrets();
        let names: Vec<_> = command.environment().map(|(name, _)| name.to_string_lossy().into_owned()).collect();
        command.variables.extend(names.into_iter().filter(|name| secrets.removes(name)).map(|name| (name, None)));
        let sandbox = self.sandbox(layout, Sockets::None, false);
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
        // A silent check may miss any of them, though hardly a model's key.
        let may_miss = |name: &String| output.contains(name) || output.trim().is_empty() && !name.ends_with("_API_KEY");
        let withheld = names.filter(|name| secrets.removes(name) && may_miss(name)).collect::<Vec<_>>().join(", ");
        if REFUSALS.iter().any(|words| output.contains(words)) {
            Some("it ran in the sandbox, where --writable opens a further folder or socket".into())
        } else {
            (!withheld.is_empty())
                .then(|| format!("it ran in the sandbox, without {withheld}; see sandbox.keep_variables"))
        }
    }
}
