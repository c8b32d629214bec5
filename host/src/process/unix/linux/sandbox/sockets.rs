//! Finds the user's sockets. A read-only mount does not keep a program from connecting to one.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use walkdir::WalkDir;

use crate::files;
use crate::process::{Access, Rule, Sockets, access_to};

/// Variables that name a socket.
const VARIABLES: [&str; 5] = ["SSH_AUTH_SOCK", "DOCKER_HOST", "CONTAINER_HOST", "TMUX", BUS_VARIABLE];
const BUS_VARIABLE: &str = "DBUS_SESSION_BUS_ADDRESS";
/// Behind these are the names of users and groups.
const USER_DIRECTORIES: [&str; 3] = ["/run/systemd/userdb", "/var/lib/sss/pipes/nss", "/run/nslcd"];
const NAME_SERVICES: [&str; 3] = ["/run/systemd/resolve", "/run/nscd", "/run/avahi-daemon"];

/// Rules that hide every other socket than those that are to be reached, or that a rule opens by name.
pub fn rules(reached: Sockets, given: &[Rule]) -> Vec<Rule> {
    let mut open: Vec<PathBuf> = USER_DIRECTORIES.map(PathBuf::from).into();
    match reached {
        Sockets::All => return Vec::new(),
        Sockets::Keyring => {
            open.extend(NAME_SERVICES.map(PathBuf::from));
            let usual_bus = env::var_os("XDG_RUNTIME_DIR").map(|folder| Path::new(&folder).join("bus"));
            open.extend(named_by(BUS_VARIABLE).or(usual_bus).and_then(|bus| files::canonicalize(bus).ok()));
        }
        Sockets::None => {}
    }
    let listed = fs::read("/proc/net/unix").unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    let bound = listed.lines().filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..])));
    let sockets: BTreeSet<_> = bound.chain(VARIABLES.into_iter().filter_map(named_by)).chain(usual_sockets()).collect();
    let is_open = |path: &PathBuf| {
        open.iter().any(|open| path.starts_with(open))
            || given.iter().any(|rule| rule.path == *path && rule.access == Access::Write)
    };
    let real = sockets.iter().filter_map(|path| files::canonicalize(path).ok());
    real.filter(|path| is_socket(path) && !is_open(path) && access_to(given, path) != Access::Hidden)
        .map(|path| Rule::new(path, Access::Hidden))
        .collect()
}

/// The path in a value such as `unix:///run/docker.sock` or `unix:path=/run/bus,guid=1`.
fn named_by(variable: &str) -> Option<PathBuf> {
    let value = env::var(variable).ok()?;
    Some(value[value.find('/')?..].split(',').next()?.into())
}

/// A socket that was bound outside this container is in no list.
fn usual_sockets() -> impl Iterator<Item = PathBuf> {
    let folders = [PathBuf::from("/run")].into_iter().chain(env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from));
    let entries = folders.flat_map(|folder| WalkDir::new(folder).max_depth(2)).flatten();
    // One that is mounted in is listed as a file.
    let may_be_socket =
        |entry: &walkdir::DirEntry| entry.file_type().is_socket() || entry.path().extension() == Some("sock".as_ref());
    entries.filter(may_be_socket).map(walkdir::DirEntry::into_path)
}

fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_socket())
}
