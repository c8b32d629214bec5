//! Gathers the rules of one sandbox.

use std::path::{Path, PathBuf};

use super::places::{real, real_entry};
use crate::process::{Access, Mechanism, Rule, access_to};

pub struct Layout {
    pub mechanism: Mechanism,
    pub rules: Vec<Rule>,
    pub forbidden: Vec<PathBuf>,
    pub restored: Vec<(PathBuf, String)>,
    /// What should be protected, and is there, but is beyond the mechanism.
    pub unprotected: Vec<PathBuf>,
    /// Paths that are neither protected nor hidden, since the user named them or the vendor needs them.
    exempt: Vec<PathBuf>,
    /// Those of them that were to be protected. All that is inside one is exempt too.
    lifted: Vec<PathBuf>,
}

impl Layout {
    pub fn new(mechanism: Mechanism, exempt: Vec<PathBuf>) -> Self {
        Self {
            mechanism,
            rules: Vec::new(),
            forbidden: Vec::new(),
            restored: Vec::new(),
            unprotected: Vec::new(),
            exempt,
            lifted: Vec::new(),
        }
    }

    pub fn add(&mut self, path: &Path, access: Access) {
        self.rules.push(Rule::new(real(path), access));
    }

    pub fn hide(&mut self, path: &Path) {
        let path = real(path);
        if path.exists() && !self.exempt.contains(&path) {
            self.rules.push(Rule::new(path, Access::Hidden));
        }
    }

    pub fn can_write(&self, path: &Path) -> bool {
        access_to(&self.rules, path) == Access::Write
    }

    /// Keeps a path from being changed, replaced or made, if the rules so far allow that.
    pub fn protect(&mut self, path: &Path) {
        let path = real_entry(path);
        if self.exempt.contains(&real(&path)) {
            return self.lifted.push(path);
        } else if self.lifted.iter().any(|lifted| path.starts_with(lifted)) {
            return;
        }
        let found = path.symlink_metadata();
        if found.as_ref().is_ok_and(|found| found.is_symlink()) && !real(&path).is_symlink() {
            self.protect(&real(&path));
        }
        match (access_to(&self.rules, &path), found.is_ok(), self.mechanism) {
            (Access::Write, false, _) if !self.forbidden.iter().any(|above| path.starts_with(above)) => {
                self.forbidden.push(path);
            }
            (Access::Write, true, Mechanism::Landlock) => self.unprotected.push(path),
            (Access::Write, true, Mechanism::Namespaces) => {
                self.pin_folders_above(&path);
                self.rules.push(Rule::new(path, Access::Read));
            }
            (Access::Throwaway, true, _) => self.rules.push(Rule::new(path, Access::Read)),
            _ => {}
        }
    }

    /// A folder above a protected path could be renamed and made anew. One that has a rule is a mount, and cannot.
    fn pin_folders_above(&mut self, path: &Path) {
        let has_rule = |folder: &Path| self.rules.iter().any(|rule| rule.path == folder);
        let loose: Vec<_> = path.ancestors().skip(1).take_while(|folder| !has_rule(folder)).collect();
        self.rules.extend(loose.into_iter().map(|folder| Rule::new(folder, Access::Write)));
    }
}
