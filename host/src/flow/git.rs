//! Asks git for a diff that holds new files too, and whose form no setting of the user's changes.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Context, Error, Result};
use crate::event::Redactor;
use crate::process::{self, Command, Finished, Waiter};
use crate::{files, text};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const SETTINGS: [&str; 4] = [
    "core.quotePath=false",
    // Writing our copy of the index must run no hook, and leave no shared index in the repository.
    "core.hooksPath=/dev/null",
    "core.splitIndex=false",
    // `git add` refuses a new file outside the sparse folders.
    "core.sparseCheckout=false",
];
const DIFF_OPTIONS: [&str; 10] = [
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--submodule=short",
    "--ignore-submodules=none",
    "--find-renames",
    "--unified=3",
    "-O/dev/null",
];

pub struct Diff {
    pub patch: String,
    /// Untracked repositories inside this one, which the patch leaves out.
    pub nested_repositories: Vec<String>,
}

/// The changes against a revision, or within a range, in the whole repository that holds a folder.
pub fn diff(folder: &Path, revision: &str, max_bytes: u64, redactor: &Redactor) -> Result<Diff> {
    let mut git = Git { waiter: Waiter::new()?, folder: folder.into(), index: None, redactor };
    git.folder =
        git.path(&["rev-parse", "--show-toplevel"]).map_err(|error| error.hint("run this inside a repository"))?;
    git.check_revision(revision)?;

    let scratch = tempfile::tempdir().or_refuse("cannot make a temporary folder")?;
    let index = scratch.path().join("index");
    copy_index(&git.path(&["rev-parse", "--git-path", "index"])?, &index).or_refuse("cannot copy git's index")?;
    git.index = Some(index);
    // A range compares two commits, so the files on disk play no part.
    let nested_repositories = if revision.contains("..") { Vec::new() } else { git.add_new_files()? };

    let diff = git.run_checked(&[&["diff"], &DIFF_OPTIONS[..], &["--end-of-options", revision, "--"]].concat())?;
    if diff.stdout_bytes > max_bytes {
        return Err(Error::refused(format!("the diff is larger than the limit of {} MiB", max_bytes >> 20))
            .hint("new files count too: have git ignore those that need no review"));
    }
    Ok(Diff { patch: diff.stdout, nested_repositories })
}

/// Keeps the time of the index, from which git tells whether a file may have changed in the same instant.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let Some(metadata) = files::if_found(fs::metadata(from))? else { return Ok(()) };
    let mut copy = File::create(to)?;
    io::copy(&mut File::open(from)?, &mut copy)?;
    copy.set_modified(metadata.modified()?)
}

struct Git<'a> {
    waiter: Waiter,
    folder: PathBuf,
    /// Used in place of the user's index.
    index: Option<PathBuf>,
    redactor: &'a Redactor,
}

impl Git<'_> {
    fn check_revision(&mut self, revision: &str) -> Result<()> {
        if !revision.starts_with('-') && self.run(&["rev-parse", revision, "--"])?.succeeded() {
            return Ok(());
        }
        if self.run(&["rev-parse", "--quiet", "--verify", "HEAD"])?.succeeded() {
            Err(Error::refused(format!("git knows no revision `{}`", text::printable(revision)))
                .hint("correct the recipe's `git_diff`, or fetch that revision"))
        } else {
            Err(Error::refused("this branch has no commit yet, so there is nothing to compare with")
                .hint("make one; `git commit --allow-empty --only -m start` leaves every file to be reviewed"))
        }
    }

    /// Marks the files that are neither tracked nor ignored as new. Returns the repositories that it passed over.
    fn add_new_files(&mut self) -> Result<Vec<String>> {
        let untracked = self.run_checked(&["ls-files", "--others", "--exclude-standard", "-z"])?.stdout;
        if untracked.is_empty() {
            return Ok(Vec::new());
        }
        let nested: Vec<&str> = untracked.split('\0').filter_map(|path| path.strip_suffix('/')).collect();
        let exclusions: Vec<String> = nested.iter().map(|path| format!(":(exclude,literal){path}")).collect();
        let mut arguments = vec!["add", "--intent-to-add", "--ignore-removal", "--", "."];
        arguments.extend(exclusions.iter().map(String::as_str));
        self.run_checked(&arguments)?;
        Ok(nested.into_iter().map(String::from).collect())
    }

    fn path(&mut self, arguments: &[&str]) -> Result<PathBuf> {
        let line = self.run_checked(arguments)?.stdout;
        Ok(self.folder.join(line.strip_suffix('\n').unwrap_or(&line)))
    }

    fn run_checked(&mut self, arguments: &[&str]) -> Result<Finished> {
        let finished = self.run(arguments)?;
        if !finished.succeeded() {
            return Err(Error::refused(format!("git {} {}", arguments[0], finished.complaint(self.redactor))));
        }
        Ok(finished)
    }

    fn run(&mut self, arguments: &[&str]) -> Result<Finished> {
        let mut all: Vec<&str> = SETTINGS.iter().flat_map(|setting| ["-c", setting]).collect();
        all.extend(arguments);
        let mut command = Command::new("git", &all, &self.folder);
        for name in ["GIT_DIFF_OPTS", "GIT_LITERAL_PATHSPECS"] {
            command.variables.insert(name.into(), None);
        }
        if let Some(index) = &self.index {
            command.variables.insert("GIT_INDEX_FILE".into(), Some(index.to_string_lossy().into_owned()));
        }
        process::run(&mut self.waiter, &command, "", TIME_LIMIT)
    }
}
