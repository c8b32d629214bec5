//! The sandbox of an agent's commands. They share one network, and each gets its mounts as it starts.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::{env, io, process};

use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space};

use super::super::{own_path, reap, run_in_child};
use super::mounts::{Mount, Plan};
use super::network::{self, Listeners};
use super::{namespaces, sockets, view};
use crate::process::sandbox::contained_marker;
use crate::process::{Access, CONTAIN_COMMAND, Commands, Rule, STAND_IN_FOLDER, Sandbox, Sockets};

/// It holds the stand-ins' folder, and the files below.
const FOLDER: &str = "/dev/shm/launcher";
const SPECIFICATION: &str = "sandbox.json";
const NAMESPACES: [(&str, LinkNameSpaceType); 2] =
    [("user", LinkNameSpaceType::User), ("net", LinkNameSpaceType::Network)];
const NAME_FILES: [(&str, &str); 2] = [("hosts", "/etc/hosts"), ("resolv.conf", "/etc/resolv.conf")];
/// They lead nowhere from inside. The relay uses them instead.
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "ftp_proxy"];

/// Makes the namespaces, and a read-only folder with all that a stand-in needs to enter them.
pub fn prepare(sandbox: &Sandbox, commands: &Commands) -> io::Result<Listeners> {
    let folder = Path::new(FOLDER);
    let routes = network::routes(&commands.hosts);
    let mut made = None;
    let mut make = || {
        namespaces::enter_user_namespace()?;
        namespaces::unshare(UnshareFlags::NEWNET)?;
        made = Some(([File::open("/proc/self/ns/user")?, File::open("/proc/self/ns/net")?], network::listen(&routes)?));
        Ok(())
    };
    // SAFETY: this process has one thread.
    reap(unsafe { run_in_child(libc::CLONE_FILES, &mut make) }?);
    let (handles, listeners) = made.ok_or(io::ErrorKind::Interrupted)?;

    let own_files = Mount::empty_folder()?;
    fs::create_dir(folder).and_then(|()| own_files.attach(folder))?;
    for ((name, _), handle) in NAMESPACES.iter().zip(&handles) {
        File::create(folder.join(name))?;
        Mount::of_file(handle)?.attach(&folder.join(name))?;
    }
    fs::write(folder.join(SPECIFICATION), serde_json::to_vec(commands)?)?;
    for ((name, _), content) in NAME_FILES.iter().zip(network::name_files(&routes)) {
        fs::write(folder.join(name), content)?;
    }
    fs::create_dir(STAND_IN_FOLDER)?;
    let prologue = prologue(&sandbox.folder)?;
    for (name, script) in &commands.stand_ins {
        let mut file =
            File::options().write(true).create_new(true).mode(0o755).open(Path::new(STAND_IN_FOLDER).join(name))?;
        io::Write::write_all(&mut file, format!("{prologue}{script}\n").as_bytes())?;
    }
    own_files.seal().map(|()| listeners)
}

/// The two functions that the plugin interface promises to a stand-in's script.
fn prologue(folder: &Path) -> io::Result<String> {
    let quote = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
    let (launcher, folder) = (quote(&own_path()?), quote(folder));
    Ok(format!(
        r#"#!/bin/sh
contained() {{ exec {launcher} {CONTAIN_COMMAND} {folder} "$@"; }}
real() (
    IFS=:
    set -f
    for folder in $PATH; do
        case $folder in {STAND_IN_FOLDER} | [!/]* | '') continue ;; esac
        [ -f "$folder/$1" ] && [ -x "$folder/$1" ] && printf '%s\n' "$folder/$1" && return
    done
    false
)
"#
    ))
}

/// Becomes the command that our arguments name, after the sandbox's folder. It returns only if that fails.
pub fn run_contained() -> io::Error {
    let mut arguments = env::args_os().skip(2);
    let (Some(folder), Some(program)) = (arguments.next().map(PathBuf::from), arguments.next()) else {
        return io::ErrorKind::InvalidInput.into();
    };
    let mut command = process::Command::new(program);
    command.args(arguments);
    match contain(&folder, &mut command) {
        Ok(()) => command.exec(),
        Err(error) => error,
    }
}

fn contain(sandbox_folder: &Path, command: &mut process::Command) -> io::Result<()> {
    let folder = Path::new(FOLDER);
    let specification = fs::read(folder.join(SPECIFICATION))?;
    // It is hidden inside, where a command has found a stand-in all the same.
    if specification.is_empty() {
        return Ok(());
    }
    let Commands { mut rules, secrets, .. } = serde_json::from_slice(&specification)?;
    let cwd = env::current_dir();
    // Before we leave the network whose sockets are listed.
    rules.extend(sockets::rules(Sockets::None, &rules));
    rules.push(Rule::new(folder.join(SPECIFICATION), Access::Hidden));
    for (name, kind) in NAMESPACES {
        move_into_link_name_space(File::open(folder.join(name))?.as_fd(), Some(kind))?;
    }
    namespaces::unshare(UnshareFlags::NEWNS)?;
    let open_files = view::raise_limit_on_open_files();
    let mut plan = Plan::default();
    rules.iter().try_for_each(|rule| plan.add_rule(rule, folder))?;
    for (ours, systems) in NAME_FILES {
        plan.add(systems, Mount::copy_of(&folder.join(ours))?);
    }
    plan.attach()?;
    drop(open_files);
    // A folder that was deleted leads nowhere.
    cwd.map_or(Ok(()), env::set_current_dir)?;
    namespaces::give_up_mounting()?;
    File::create(contained_marker(sandbox_folder))?;

    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if secrets.removes(&text) || PROXY_VARIABLES.contains(&&*text.to_lowercase()) {
            command.env_remove(&name);
        }
    }
    // Every `npm test` would otherwise be reported for asking after a newer npm.
    command.env("npm_config_update_notifier", "false");
    if let Some(search) = env::var_os("PATH") {
        let others = env::split_paths(&search).filter(|entry| entry != STAND_IN_FOLDER);
        command.env("PATH", env::join_paths(others).unwrap_or_else(|_| OsString::from(&search)));
    }
    Ok(())
}
