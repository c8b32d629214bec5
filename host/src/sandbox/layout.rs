//! Gathers the rules of one sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use super::places::{Entry, Resolver};
use crate::files;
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
    resolver: Resolver,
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
            resolver: Resolver::default(),
        }
    }

    pub fn add(&mut self, path: &Path, access: Access) {
        self.rules.push(Rule::new(self.resolver.real(path), access));
    }

    /// What is inside `repository` is only protected, since git would take it for deleted.
    pub fn hide(&mut self, path: &Path, repository: Option<&Path>) {
        let Entry { path, exists, target } = self.resolver.entry(path);
        let path = target.unwrap_or(path);
        if exists && !self.exempt.contains(&path) {
            let is_work = repository.is_some_and(|repository| path.starts_with(repository));
            self.rules.push(Rule::new(path, if is_work { Access::Read } else { Access::Hidden }));
        }
    }

    pub fn can_write(&self, path: &Path) -> bool {
        access_to(&self.rules, path) == Access::Write
    }

    /// Keeps a path from being changed, replaced or made, if the rules so far allow that.
    ///
    /// A path that ends in `*` stands for whatever the links in that folder lead to.
    pub fn protect(&mut self, path: &Path) {
        if let Some(folder) = path.parent().filter(|_| path.ends_with("*")) {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
            return links.for_each(|link| self.protect(&link.path()));
        }
        let Entry { path, exists, target } = self.resolver.entry(path);
        if self.exempt.contains(target.as_ref().unwrap_or(&path)) {
            return self.lifted.push(path);
        } else if self.lifted.iter().any(|lifted| path.starts_with(lifted)) {
            return;
        }
        target.iter().for_each(|target| self.protect(target));
        match (access_to(&self.rules, &path), exists, self.mechanism) {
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

    /// The same for a folder that git or we may have to make meanwhile, outside. It must not be set aside then.
    pub fn protect_folder(&mut self, folder: &Path) {
        let real = self.resolver.real(folder);
        if self.can_write(&real) && !real.exists() {
            // If that fails, it is forbidden instead.
            let _ = files::create_private_folder(&real);
        }
        self.protect(folder);
    }

    /// A folder above a protected path could be renamed and made anew. One that has a rule is a mount, and cannot.
    fn pin_folders_above(&mut self, path: &Path) {
        let has_rule = |folder: &Path| self.rules.iter().any(|rule| rule.path == folder);
        let loose: Vec<_> = path.ancestors().skip(1).take_while(|folder| !has_rule(folder)).collect();
        self.rules.extend(loose.into_iter().map(|folder| Rule::new(folder, Access::Write)));
    }
}
