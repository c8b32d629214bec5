//! Git, in one folder. It runs supervised, so that it ends with whoever started it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Context, Error, Result};
use crate::files;
use crate::process::{self, Command, Finished, Waiter};

const TIMEOUT: Duration = Duration::from_secs(1800);

pub struct Git<'w> {
    waiter: &'w mut Waiter,
    command: Command,
}

impl<'w> Git<'w> {
    pub fn new(waiter: &'w mut Waiter, folder: &Path) -> Self {
        // Inside one of git's hooks these would point every command at another tree.
        let unset = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].map(|name| (name.to_owned(), None));
        let cwd = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        Self { waiter, command: Command { program: "git".into(), variables: unset.into(), cwd, ..Command::default() } }
    }

    pub fn attempt(&mut self, arguments: &[&str]) -> Result<Finished> {
        self.command.arguments = arguments.iter().map(|&argument| argument.into()).collect();
        process::run(self.waiter, &self.command, "", TIMEOUT)
    }

    /// Its output, without the last line end.
    pub fn run(&mut self, arguments: &[&str]) -> Result<String> {
        let finished = self.attempt(arguments)?;
        match finished.succeeded() {
            true => Ok(finished.stdout.trim_end_matches('\n').to_owned()),
            false => Err(Error::failed(format!(
                "git {} {}",
                arguments[0],
                finished.complaint(&crate::event::Redactor::new(&Default::default()))
            ))),
        }
    }

    /// Its output, for a question that git answers "no" to by failing.
    pub fn ask(&mut self, arguments: &[&str]) -> Result<Option<String>> {
        let finished = self.attempt(arguments)?;
        // One that was killed has not said no.
        finished.status.code().ok_or_else(|| Error::failed(format!("git {} {}", arguments[0], finished.status)))?;
        Ok(finished.succeeded().then(|| finished.stdout.trim_end().to_owned()))
    }

    pub fn commit_of(&mut self, name: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "-q", "--verify", &format!("{name}^{{commit}}")])
    }

    pub fn tree_of(&mut self, name: &str) -> Result<String> {
        self.run(&["rev-parse", &format!("{name}^{{tree}}")])
    }

    pub fn contains(&mut self, commit: &str, ancestor: &str) -> Result<bool> {
        Ok(self.ask(&["merge-base", "--is-ancestor", ancestor, commit])?.is_some())
    }

    /// This worktree's own folder of git's.
    pub fn own_folder(&mut self) -> Result<PathBuf> {
        self.run(&["rev-parse", "--absolute-git-dir"]).map(PathBuf::from)
    }

    /// Runs commands on a copy of the index, so that nothing is staged.
    pub fn with_spare_index<T>(&mut self, act: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let own = self.own_folder()?;
        let scratch = tempfile::tempdir_in(&own).or_fail("cannot copy git's index")?;
        let (index, spare) = (own.join("index"), scratch.path().join("index"));
        // Git judges by the index's own time which files it must read again.
        let copied =
            fs::copy(&index, &spare).and_then(|_| fs::File::open(&spare)?.set_modified(index.metadata()?.modified()?));
        files::if_found(copied).or_fail("cannot copy git's index")?;
        self.command.variables.insert("GIT_INDEX_FILE".into(), Some(spare.to_string_lossy().into_owned()));
        let result = act(self);
        self.command.variables.insert("GIT_INDEX_FILE".into(), None);
        result
    }

    /// The tree of all that the worktree holds, apart from what is ignored.
    pub fn snapshot(&mut self) -> Result<String> {
        self.with_spare_index(|git| git.run(&["add", "--all"]).and_then(|_| git.run(&["write-tree"])))
    }

    /// Makes a commit, without hooks or prompts, and moves no branch.
    pub fn commit(&mut self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut arguments = vec!["commit-tree", tree, "-m", message];
        arguments.extend(parents.iter().flat_map(|&parent| ["-p", parent]));
        match self.ask(&arguments)? {
            Some(commit) => Ok(commit),
            // Most likely no identity is set, as on a fresh build machine.
            None => self
                .run(&[&["-c", "user.name=launcher", "-c", "user.email=launcher@localhost"], &arguments[..]].concat()),
        }
    }
}
