//! Copies in the ignored files that `.worktreeinclude` names, such as `.env`.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Workspace;
use super::git::{RepoPath, fields, listed};
use crate::error::{Context, Error, Result};
use crate::files;

const FILE: &str = ".worktreeinclude";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// What was copied in. It is the user's own, and often secret.
#[derive(Default, Serialize, Deserialize)]
pub struct Includes {
    /// By each path's key.
    paths: BTreeSet<String>,
    /// The originals of those that set variables.
    env_files: Vec<PathBuf>,
}

impl Includes {
    pub fn has(&self, path: &RepoPath) -> bool {
        self.paths.contains(&path.key())
    }
}

impl Workspace<'_> {
    pub(super) fn copy_includes(&mut self, source: &Path) -> Result<()> {
        let Some(patterns) = files::text_at(&source.join(FILE), MAX_FILE_BYTES)? else { return Ok(()) };
        // Git reads only UTF-8, and ends a line only at a line feed.
        let decoded = self.own_folder().join("includes");
        fs::write(&decoded, patterns.replace('\r', "\n"))
            .or_fail(format_args!("cannot write {}", decoded.display()))?;
        let git = self.git_in(source);
        let from = format!("--exclude-from={}", decoded.display());
        let named = git.paths(&["ls-files", "-z", "--others", "--ignored", &from])?;
        // In front of a path, `./` keeps a colon from being read as git's magic.
        let plain: Vec<_> = named.iter().map(|path| RepoPath(b".".into()).join(path)).collect();
        let ignored = git.feed(&["check-ignore", "-z", "--stdin"], &plain)?;
        for path in fields(&ignored).map(|path| RepoPath::from(path.strip_prefix(b"./").unwrap_or(path))) {
            // One that the branch tracks is not copied.
            if path.under(&self.folder).symlink_metadata().is_err() {
                self.state.includes.paths.insert(path.key());
            }
            if is_env_file(&path.relative()) && path.under(source).to_str().is_some() {
                self.state.includes.env_files.push(path.under(source));
            }
            copy(&path.under(source), &path.under(&self.folder), &self.folder)
                .or_fail(format_args!("cannot copy {path}, which {FILE} names"))?;
        }
        Ok(())
    }

    /// Treats the secret variables of the included files like those of our environment.
    pub(super) fn learn_included_secrets(&self) {
        for file in &self.state.includes.env_files {
            let text = files::text_at(file, MAX_FILE_BYTES).ok().flatten().unwrap_or_default();
            for (name, value) in text.split(['\r', '\n']).filter_map(assignment) {
                self.repository.redactor.learn_variable(name, value);
            }
        }
    }

    /// Fails if `tree`, or a commit up to `head`, adds an included file, as after a change to `.gitignore`.
    pub(super) fn refuse_included_files(&self, base: &str, head: &str, tree: &str) -> Result<()> {
        let included = &self.state.includes.paths;
        if included.is_empty() {
            return Ok(());
        }
        let git = self.repository.git();
        let added = ["-z", "--name-only", "--no-renames", "--diff-filter=A"];
        let mut paths = git.paths(&[&["diff-tree", "-r"], &added[..], &[base, tree]].concat())?;
        let commits = format!("{base}..{head}");
        paths.extend(
            git.paths(&[&["log", "--no-show-signature", "--format="], &added[..], &[&commits, "--"]].concat())?,
        );
        let found: BTreeSet<_> = paths.into_iter().filter(|path| included.contains(&path.key())).collect();
        if found.is_empty() {
            return Ok(());
        }
        Err(Error::failed(format!("the change or one of its commits holds {}, which {FILE} copied in", listed(found))))
    }
}

fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".env") || name.ends_with(".env") || name == ".dev.vars"
}

/// A line such as `export NAME="value" # why`.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = value.trim();
    let value = match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].split(quote).next()?,
        _ => value.split(" #").next()?,
    };
    Some((name.trim(), value))
}

fn copy(from: &Path, to: &Path, worktree: &Path) -> io::Result<()> {
    let parent = to.parent().unwrap_or(worktree);
    // What the branch tracks stays, and a link in it must not lead the copy elsewhere.
    if to.symlink_metadata().is_ok() || !files::resolve(parent)?.starts_with(worktree) {
        return Ok(());
    }
    fs::create_dir_all(parent)?;
    let found = from.symlink_metadata()?;
    if found.is_symlink() {
        files::copy_link(from, to)
    } else if found.is_dir() {
        // Git does not look into another repository, and names it whole.
        fs::create_dir(to)?;
        fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name), worktree)
        })
    } else if found.is_file() {
        reflink_copy::reflink_or_copy(from, to)?;
        fs::set_permissions(to, found.permissions())
    } else {
        Ok(())
    }
}
