//! Confines a process and its descendants with Linux's Landlock.

use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, path_beneath_rules,
};

use crate::files;

/// The first version that also covers truncating a file.
const VERSION: ABI = ABI::V3;
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"];

fn ruleset() -> Result<RulesetCreated, RulesetError> {
    let strict = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(VERSION))?;
    // From here on, a right that only a folder can have is dropped for a file.
    Ok(strict.create()?.set_compatibility(CompatLevel::BestEffort))
}

/// Why nothing can be confined here, if that is so.
pub fn confinement_obstacle() -> Option<String> {
    ruleset().err().map(|_| "this system has no Landlock (Linux 6.2 or later)".into())
}

/// Allows anything in `own`. Elsewhere it allows reading, and writing under `writable`, but neither under `hidden`.
pub fn confine(own: &Path, writable: &[PathBuf], hidden: &[PathBuf]) -> io::Result<()> {
    let mut written: Vec<PathBuf> = DEVICES.map(PathBuf::from).into();
    written.push(own.into());
    for path in writable {
        written.extend(around(files::resolve(path)?, hidden));
    }
    let confined = ruleset()
        .and_then(|rules| rules.add_rules(path_beneath_rules(["/"], AccessFs::ReadDir)))
        .and_then(|rules| rules.add_rules(path_beneath_rules(around("/".into(), hidden), AccessFs::from_read(VERSION))))
        .and_then(|rules| rules.add_rules(path_beneath_rules(written, AccessFs::from_all(VERSION))))
        .and_then(RulesetCreated::restrict_self);
    confined.map(drop).map_err(io::Error::other)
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
