//! Git, in one folder. It runs supervised, so that it ends with whoever started it.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Repository;
use crate::config::Variable;
use crate::error::{Error, Result};
use crate::files;
use crate::process::{self, Command, Finished, Run};
use crate::sandbox::Policy;

const TIMEOUT: Duration = Duration::from_secs(1800);
/// Its upkeep goes on in the background, where we would end it half-way.
const NO_UPKEEP: [&str; 4] = ["-c", "gc.auto=0", "-c", "maintenance.auto=false"];

#[derive(Clone)]
pub struct Git<'r> {
    repository: &'r Repository,
    /// With the options that go before each subcommand.
    command: Command,
    spare_children: bool,
}

impl<'r> Git<'r> {
    pub fn new(repository: &'r Repository, folder: &Path) -> Self {
        Self { repository, command: Command::new("git", &NO_UPKEEP, folder), spare_children: false }
    }

    /// `setting` is `KEY=VALUE`.
    pub fn with_setting(mut self, setting: &str) -> Self {
        self.command.arguments.extend(["-c".into(), setting.into()]);
        self
    }

    pub fn without_hooks(self) -> Self {
        self.with_setting("core.hooksPath=/dev/null")
    }

    pub fn with_variable(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.command.variables.insert(name.into(), Some(value.as_ref().to_string_lossy().into_owned()));
        self
    }

    pub fn with_variables(mut self, variables: BTreeMap<String, Variable>) -> Self {
        self.command.variables.extend(variables.into_iter().map(|(name, value)| (name, value.0)));
        self
    }

    /// Puts it into a check's sandbox, in which its own index and a commit's message can be written too.
    pub fn confined(mut self, policy: &Policy, message: Option<&Path>) -> Self {
        let index =
            self.command.variable("GIT_INDEX_FILE").and_then(|file| Some(Path::new(&file).parent()?.to_owned()));
        let writable: Vec<_> = index.into_iter().chain(message.map(PathBuf::from)).collect();
        let worktree = self.command.cwd.clone();
        policy.confine_check(&mut self.command, &worktree, &writable);
        self
    }

    /// Lets what a user's hook starts in the background live on.
    pub fn sparing_children(self) -> Self {
        Self { spare_children: true, ..self }
    }

    /// Gives stdout to `take` as it comes, and keeps none of it.
    fn follow(&self, arguments: &[&str], input: Vec<u8>, take: &mut dyn FnMut(Vec<u8>)) -> Result<Finished> {
        let mut command = self.command.clone();
        command.arguments.extend(arguments.iter().map(|&argument| argument.to_owned()));
        let run = Run { input, stdout: Some(take), spare_children: self.spare_children, ..Run::within(TIMEOUT) };
        let finished = process::run_with(&mut self.repository.waiter.borrow_mut(), &command, run)?;
        // One that was killed has given no answer, not even "no".
        if finished.status.code().is_none() {
            return Err(self.failure(arguments, &finished));
        }
        Ok(finished)
    }

    pub fn failure(&self, arguments: &[&str], finished: &Finished) -> Error {
        Error::failed(format!("git {} {}", arguments[0], self.complaint(finished)))
    }

    pub fn complaint(&self, finished: &Finished) -> String {
        finished.complaint(&self.repository.redactor)
    }

    /// Runs it, whatever its exit code.
    pub fn attempt(&self, arguments: &[&str]) -> Result<Finished> {
        let mut stdout = Vec::new();
        let finished = self.follow(arguments, Vec::new(), &mut |bytes| stdout.extend(bytes))?;
        Ok(Finished { stdout: String::from_utf8_lossy(&stdout).trim_end_matches('\n').into(), ..finished })
    }

    /// Its output, without the last line end.
    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        let finished = self.attempt(arguments)?;
        if finished.succeeded() { Ok(finished.stdout) } else { Err(self.failure(arguments, &finished)) }
    }

    /// Its output, for a question that git answers "no" to with the exit code 1.
    pub fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        let finished = self.attempt(arguments)?;
        match finished.status.code() {
            Some(0) => Ok(Some(finished.stdout)),
            Some(1) => Ok(None),
            _ => Err(self.failure(arguments, &finished)),
        }
    }

    /// Its output as it is. No output counts as success for a search, which exits 1 then.
    pub fn pipe(&self, arguments: &[&str], input: Vec<u8>) -> Result<Vec<u8>> {
        let mut stdout = Vec::new();
        let finished = self.follow(arguments, input, &mut |bytes| stdout.extend(bytes))?;
        let found_nothing = ["grep", "check-ignore"].contains(&arguments[0]) && finished.status.code() == Some(1);
        if finished.succeeded() || found_nothing { Ok(stdout) } else { Err(self.failure(arguments, &finished)) }
    }

    /// For output that may be too large to hold.
    pub fn stream(&self, arguments: &[&str], mut take: impl FnMut(Vec<u8>)) -> Result<()> {
        let finished = self.follow(arguments, Vec::new(), &mut take)?;
        if finished.succeeded() { Ok(()) } else { Err(self.failure(arguments, &finished)) }
    }

    /// Runs a command that prints paths under `-z`.
    pub fn paths(&self, arguments: &[&str]) -> Result<Vec<RepoPath>> {
        Ok(fields(&self.pipe(arguments, Vec::new())?).map(RepoPath::from).collect())
    }

    /// Runs a command that takes paths under `-z --stdin`, unless there are none.
    pub fn feed<'p>(&self, arguments: &[&str], paths: impl IntoIterator<Item = &'p RepoPath>) -> Result<Vec<u8>> {
        let input: Vec<u8> = paths.into_iter().flat_map(|path| path.0.iter().copied().chain([0])).collect();
        if input.is_empty() { Ok(input) } else { self.pipe(arguments, input) }
    }

    /// The entries in which two trees, or a tree and the index, differ. `command` is a `diff-tree` or `diff-index`.
    pub fn differences(&self, command: &[&str]) -> Result<Vec<Difference>> {
        let options = ["-r", "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"];
        let listing = self.pipe(&[&command[..1], &options, &command[1..], &["--"]].concat(), Vec::new())?;
        let mut fields = fields(&listing);
        let mut differences = Vec::new();
        while let (Some(summary), Some(path)) = (fields.next(), fields.next()) {
            let summary = String::from_utf8_lossy(summary);
            if let [old_mode, new_mode, old_id, new_id, _] = summary[1..].split(' ').collect::<Vec<_>>()[..] {
                let entry = |mode: &str, id: &str| Entry { mode: mode.into(), id: id.into() };
                differences.push(Difference {
                    path: path.into(),
                    old: entry(old_mode, old_id),
                    new: entry(new_mode, new_id),
                });
            }
        }
        Ok(differences)
    }

    /// Puts entries into the index, or takes the absent ones out. No file is read or written.
    pub fn set_entries<'e>(&self, entries: impl IntoIterator<Item = (&'e RepoPath, &'e Entry)>) -> Result<()> {
        let line = |(path, entry): (&RepoPath, &Entry)| {
            RepoPath([format!("{} {}\t", entry.mode, entry.id).as_bytes(), &path.0].concat())
        };
        let lines: Vec<_> = entries.into_iter().map(line).collect();
        self.feed(&["update-index", "--replace", "-z", "--index-info"], &lines).map(drop)
    }

    pub fn commit_of(&self, name: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "-q", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
    }

    pub fn tree_of(&self, name: &str) -> Result<String> {
        self.run(&["rev-parse", "--verify", &format!("{name}^{{tree}}")])
    }

    pub fn contains(&self, commit: &str, ancestor: &str) -> Result<bool> {
        Ok(commit == ancestor || self.ask(&["merge-base", "--is-ancestor", ancestor, commit])?.is_some())
    }

    /// The branch that is checked out, by its full name.
    pub fn current_branch(&self) -> Result<Option<String>> {
        self.ask(&["symbolic-ref", "-q", "HEAD"])
    }
}

/// The parts of output under `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// A path from the top of a worktree, as git spells it. It need not be UTF-8.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RepoPath(pub Vec<u8>);

impl RepoPath {
    pub fn relative(&self) -> PathBuf {
        files::path_from_bytes(&self.0)
    }

    pub fn under(&self, folder: &Path) -> PathBuf {
        folder.join(self.relative())
    }

    pub fn join(&self, rest: &Self) -> Self {
        Self([&self.0[..], b"/", &rest.0].concat())
    }

    /// A form that JSON can hold, and that no other path has.
    pub fn key(&self) -> String {
        self.0.escape_ascii().to_string()
    }
}

impl From<&[u8]> for RepoPath {
    /// Git ends a folder's path with a slash.
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.strip_suffix(b"/").unwrap_or(bytes).into())
    }
}

impl Display for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        String::from_utf8_lossy(&self.0).fmt(formatter)
    }
}

/// What a tree or the index has at a path.
#[derive(Clone)]
pub struct Entry {
    pub mode: String,
    pub id: String,
}

impl Entry {
    pub fn is_absent(&self) -> bool {
        self.mode == "000000"
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }

    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

pub struct Difference {
    pub path: RepoPath,
    pub old: Entry,
    pub new: Entry,
}

/// A few names, and how many more there are.
pub fn listed(names: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 5;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
