//! The paths that the configuration names, as one program would find them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::files;
use crate::process::Command;

/// Reads a path's start: `~`, `$NAME`, or `${NAME:-DEFAULT}`. `None` if that names an unset variable.
pub fn expand(written: &str, command: &Command) -> Option<PathBuf> {
    let variable = |name: &str| command.variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let (start, rest) = match split_default(written) {
        Some((name, default, rest)) => (variable(name).or_else(|| expand(default, command))?, rest),
        None => match written.split_at(written.find('/').unwrap_or(written.len())) {
            ("~", rest) => (variable("HOME").or_else(std::env::home_dir)?, rest),
            (first, rest) if first.starts_with('$') => (variable(&first[1..])?, rest),
            _ => return Some(written.into()),
        },
    };
    Some(start.join(rest.trim_start_matches('/')))
}

/// The same, and also the default where a variable overrides it.
pub fn expand_both(written: &str, command: &Command) -> impl Iterator<Item = PathBuf> + use<> {
    let default = split_default(written).and_then(|(_, default, rest)| expand(&format!("{default}{rest}"), command));
    expand(written, command).into_iter().chain(default)
}

fn split_default(written: &str) -> Option<(&str, &str, &str)> {
    let (inside, rest) = written.strip_prefix("${")?.split_once('}')?;
    let (name, default) = inside.split_once(":-")?;
    Some((name, default, rest))
}

/// The path with no link in it, although its end may not exist.
pub fn real(path: &Path) -> PathBuf {
    // Collected again, to drop a final slash.
    files::resolve(path).unwrap_or_else(|_| path.into()).components().collect()
}

/// Does the same for many paths in few folders, with one system call for each.
#[derive(Default)]
pub struct Resolver {
    folders: HashMap<PathBuf, PathBuf>,
}

/// A path in a real folder, and what is there.
pub struct Entry {
    pub path: PathBuf,
    pub exists: bool,
    /// Where it leads, if it is a link.
    pub target: Option<PathBuf>,
}

impl Resolver {
    pub fn entry(&mut self, path: &Path) -> Entry {
        let path = match path.parent().zip(path.file_name()) {
            Some((parent, name)) => self.folder(parent).join(name),
            None => real(path),
        };
        let found = path.symlink_metadata();
        let target = found.as_ref().is_ok_and(|found| found.is_symlink()).then(|| real(&path));
        Entry { exists: found.is_ok(), target: target.filter(|target| !target.is_symlink()), path }
    }

    pub fn real(&mut self, path: &Path) -> PathBuf {
        let Entry { path, target, .. } = self.entry(path);
        target.unwrap_or(path)
    }

    fn folder(&mut self, folder: &Path) -> PathBuf {
        if let Some(known) = self.folders.get(folder) {
            return known.clone();
        }
        let found = self.real(folder);
        self.folders.insert(folder.into(), found.clone());
        found
    }
}
