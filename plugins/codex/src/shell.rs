//! Puts Codex's own sandbox inside the one that the host has for commands.
//!
//! Codex starts every command through `bwrap`, and prefers one on `PATH` to the one that it comes with.

use launcher_sdk::cli_adapter::{Launch, Request, strings};
use launcher_sdk::commands::{self, Allowed, Commands, Containment, StandIn};

use crate::command::toml_string;

/// The real one is beside Codex, which is the nearest of our ancestors that has one.
const BWRAP: &str = r#"pid=$PPID
until bwrap=$(readlink "/proc/$pid/exe") && bwrap=${bwrap%/*}/../codex-resources/bwrap && [ -x "$bwrap" ]; do
    pid=$(sed -n 's/^PPid:\t//p' "/proc/$pid/status" 2>/dev/null)
    [ -n "$pid" ] || { bwrap=$(real bwrap) || exit 127; break; }
done
case $1 in --help | --version) exec "$bwrap" "$@" ;; esac
contained "$bwrap" "$@""#;

pub struct Shell;

impl Commands for Shell {
    fn containment(_program: &[String]) -> Option<Containment> {
        let stand_ins = vec![StandIn { name: "bwrap".into(), script: BWRAP.into() }];
        Some(Containment { stand_ins, on_path: true, tools: strings(&["command_execution"]) })
    }
}

pub fn configure(request: &Request, launch: &mut Launch) {
    let Some(policy) = commands::contained() else { return };
    // A snapshot is made outside, and would bring the model's key back in.
    launch.flags(&["--disable", "shell_snapshot"]);
    if commands::allowed(request) == Allowed::Any {
        let roots: Vec<_> = policy.writable.iter().map(|path| toml_string(path)).collect();
        launch.flags(&["-c", &format!("sandbox_workspace_write.writable_roots=[{}]", roots.join(","))]);
        // The only network that this opens is the commands' own.
        launch.flags(&["-c", "sandbox_workspace_write.network_access=true"]);
    }
}
