//! Landlock, which needs no namespace. It can allow a folder, but nothing less inside that.

use std::path::PathBuf;
use std::{fs, io};

use landlock::{
    ABI, Access as _, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

use super::view::HARMLESS_DEVICES;
use crate::process::{Access, Sandbox, Sockets};

/// The first version that also covers truncating a file.
const VERSION: ABI = ABI::V3;
const SHARED_DEVICES: [&str; 3] = ["/dev/ptmx", "/dev/pts", "/dev/shm"];

fn ruleset() -> Result<RulesetCreated, RulesetError> {
    let strict = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(VERSION))?;
    // From here on, a right that only a folder can have is dropped for a file.
    Ok(strict.create()?.set_compatibility(CompatLevel::BestEffort))
}

pub fn is_available() -> bool {
    ruleset().is_ok()
}

pub fn limit_files(sandbox: &Sandbox) -> io::Result<()> {
    let paths = |access| sandbox.rules.iter().filter(move |rule| rule.access == access).map(|rule| rule.path.clone());
    let hidden: Vec<_> = paths(Access::Hidden).filter(|path| path.exists()).collect();
    let mut written: Vec<_> = HARMLESS_DEVICES.iter().chain(&SHARED_DEVICES).map(PathBuf::from).collect();
    written.push(sandbox.temporary_folder());
    for path in paths(Access::Write) {
        let inside: Vec<_> = hidden.iter().filter(|hidden| hidden.starts_with(&path)).cloned().collect();
        written.extend(around(path, &inside));
    }
    let confined = ruleset()
        .and_then(|rules| rules.add_rules(path_beneath_rules(["/"], AccessFs::ReadDir)))
        .and_then(|rules| {
            rules.add_rules(path_beneath_rules(around("/".into(), &hidden), AccessFs::from_read(VERSION)))
        })
        .and_then(|rules| rules.add_rules(path_beneath_rules(written, AccessFs::from_all(VERSION))))
        .and_then(RulesetCreated::restrict_self);
    confined.map_err(io::Error::other).and_then(|_| limit_reach(sandbox))
}

/// From Linux 6.12 on, keeps signals inside the sandbox, and perhaps connections to sockets that have no path.
pub fn limit_reach(sandbox: &Sandbox) -> io::Result<()> {
    let scopes =
        if sandbox.sockets == Sockets::None { Scope::Signal | Scope::AbstractUnixSocket } else { Scope::Signal.into() };
    let limited = Ruleset::default().scope(scopes).and_then(Ruleset::create).and_then(RulesetCreated::restrict_self);
    limited.map(drop).map_err(io::Error::other)
}

/// Landlock can only allow, so a folder with a hidden one inside is allowed entry by entry.
fn around(path: PathBuf, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if hidden.iter().any(|hidden| path.starts_with(hidden)) {
        return Vec::new();
    } else if !hidden.iter().any(|hidden| hidden.starts_with(&path)) {
        return vec![path];
    }
    // A link would allow whatever it points at.
    let entries = fs::read_dir(&path).into_iter().flatten().flatten();
    let real = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    real.flat_map(|entry| around(entry.path(), hidden)).collect()
}
