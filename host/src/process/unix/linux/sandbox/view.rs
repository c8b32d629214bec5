//! The files that a confined program sees.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY};
use rustix::fs::CWD;

use super::mounts::{self, Mount, Plan};
use super::{Confinement, sockets};
use crate::process::sandbox::MEMORY_FOLDER;
use crate::process::{Access, Rule, access_to};

pub const HARMLESS_DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
/// Through these, root has the kernel itself run a program or change the machine.
const KERNEL_CONTROLS: [&str; 4] = ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"];
const TERMINALS: &str = "/dev/pts";
const TMP: &str = "/tmp";

/// Makes every mount read-only, and then lays the rules over them.
pub fn build(confinement: &Confinement) -> io::Result<()> {
    let sandbox = confinement.sandbox;
    let is_root = rustix::process::geteuid().is_root();
    let rule = |access| move |path: PathBuf| Rule::new(path, access);
    // Namespaces are set up through /proc, by us and by a vendor's own sandbox.
    let mut rules = vec![rule(Access::Write)("/proc".into())];
    if is_root {
        rules.extend(KERNEL_CONTROLS.map(PathBuf::from).map(rule(Access::Read)));
        rules.extend(HARMLESS_DEVICES.map(PathBuf::from).map(rule(Access::Write)));
    }
    let mut plan = Plan::default();
    let open_files = raise_limit_on_open_files();
    mounts::set_attributes(CWD, c"/", 0)?;
    let is_writable = |path: &str| access_to(&sandbox.rules, path.as_ref()) == Access::Write;
    // It takes the overlays' changes, and then gives way to the sandbox's terminals.
    let memory = Path::new(TERMINALS);
    Mount::empty_folder()?.attach(memory)?;
    let layers = if sandbox.in_memory { memory } else { &sandbox.folder };
    // Programs write to /tmp whatever TMPDIR says.
    if !is_writable(TMP) && Path::new(TMP).symlink_metadata().is_ok_and(|found| found.is_dir()) {
        match Mount::overlay(TMP.as_ref(), &memory.join("tmp")) {
            Ok(overlay) => plan.add(TMP, overlay),
            // It has mounts inside it.
            Err(_) => plan.replace_folder(TMP)?,
        }
        for path in named_in_tmp(confinement) {
            // Another user's may not even be looked at.
            let _ = plan.add_rule(&rule(Access::Read)(path), layers);
        }
    }
    plan.replace_folder(MEMORY_FOLDER)?;
    // The user's other terminals could be read and written.
    plan.add(TERMINALS, Mount::new("devpts", &[("ptmxmode", "0666")])?);
    rules.extend(sandbox.rules.iter().cloned());
    if !sandbox.in_memory {
        rules.push(rule(Access::Read)(sandbox.folder.clone()));
        rules.push(rule(Access::Write)(sandbox.temporary_folder()));
    }
    rules.extend(sockets::rules(sandbox.sockets, &rules));
    rules.iter().try_for_each(|rule| plan.add_rule(rule, layers))?;
    if !is_writable("/") {
        // A read-only mount does not keep root from writing to a disk's device.
        mounts::set_attributes(CWD, c"/", MOUNT_ATTR_RDONLY | if is_root { MOUNT_ATTR_NODEV } else { 0 })?;
    }
    plan.attach()?;
    drop(open_files);
    if sandbox.in_memory {
        fs::create_dir(sandbox.temporary_folder())?;
    }
    Mount::copy_of("/dev/pts/ptmx".as_ref())?.attach("/dev/ptmx".as_ref())
}

/// The entries of /tmp that the command names, such as its home. They matter, so a write to one must fail and not vanish.
fn named_in_tmp(Confinement { sandbox, command, program }: &Confinement) -> Vec<PathBuf> {
    let mut words: Vec<OsString> = command.environment().map(|(_, value)| value).collect();
    words.extend(command.arguments.iter().map(OsString::from));
    words.extend(sandbox.rules.iter().map(|rule| rule.path.clone().into()));
    words.extend([program.into(), super::super::own_path().unwrap_or_default().into()]);
    let mut named = BTreeSet::new();
    for word in words.iter().map(|word| word.as_bytes()) {
        for start in memchr::memmem::find_iter(word, "/tmp/") {
            let rest = &word[start + "/tmp/".len()..];
            let names = [&b"/"[..], b"/:,'\" "].map(|ends| rest.split(|byte| ends.contains(byte)).next());
            named.extend(names.into_iter().flatten().filter(|name| !matches!(*name, b"" | b"." | b"..")));
        }
    }
    named.into_iter().map(|name| Path::new(TMP).join(OsStr::from_bytes(name))).collect()
}

/// The usual limit of 1,024 is put back when this is dropped, since some programs fail above it.
pub struct RaisedLimit(rustix::process::Rlimit);

/// A plan holds a descriptor for each mount.
pub fn raise_limit_on_open_files() -> RaisedLimit {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    RaisedLimit(limit)
}

impl Drop for RaisedLimit {
    fn drop(&mut self) {
        let _ = rustix::process::setrlimit(rustix::process::Resource::Nofile, self.0);
    }
}
