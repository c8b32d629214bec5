//! Which agents are there to be launched.

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use serde::Serialize;

use crate::error::Result;
use crate::process::{self, Command, Waiter};
use crate::turn::{Host, Request, Vendor};

const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default, Serialize)]
pub struct Entry {
    pub name: String,
    pub installed: bool,
    pub program: Option<PathBuf>,
    pub version: Option<String>,
    /// The plugin that fills each role.
    pub roles: std::collections::BTreeMap<&'static str, String>,
    pub accounts: Vec<String>,
    /// What is wrong with the profile.
    pub error: Option<String>,
}

/// Every CLI profile. The programs are asked for their versions all at once.
pub fn roster(host: &Host) -> Vec<Entry> {
    let describe = |name: String| {
        let mut entry = Entry { name, ..Entry::default() };
        entry.error = fill(host, &mut entry).err().map(|error| host.log.redactor.redact(&error.message).into_owned());
        entry
    };
    thread::scope(|scope| {
        let asking: Vec<_> =
            host.config.names("cli.d", ".toml").into_iter().map(|name| scope.spawn(|| describe(name))).collect();
        asking.into_iter().filter_map(|thread| thread.join().ok()).collect()
    })
}

fn fill(host: &Host, entry: &mut Entry) -> Result<()> {
    let profile = host.config.cli(&entry.name)?;
    let roles = [("adapter", &profile.adapter), ("classifier", &profile.classifier), ("input_box", &profile.input_box)];
    entry.roles = roles.into_iter().filter_map(|(role, plugin)| Some((role, plugin.as_ref()?.to_string()))).collect();
    entry.accounts = profile.accounts.keys().cloned().collect();
    let mut command = Command::of_profile(&profile);
    entry.program = process::locate(&command).ok().filter(|path| crate::files::is_executable(path));
    entry.installed = entry.program.is_some();
    if entry.installed {
        let probe = Vendor::load(host, profile, Request { no_project: true, ..Request::default() })?
            .description
            .version_arguments;
        if !probe.is_empty() {
            command.arguments.extend(probe);
            let finished = process::run(&mut Waiter::new()?, &command, "", VERSION_TIMEOUT)?;
            let line = finished
                .stdout
                .lines()
                .find(|line| line.contains(|c: char| c.is_ascii_digit()))
                .filter(|_| finished.succeeded());
            entry.version = line.map(|line| host.log.redactor.redact(line).one_line(80));
        }
    }
    Ok(())
}
