//! Asks git for a diff that holds new files too, and whose form no setting of the user's changes.

use std::path::Path;

use super::Repository;
use super::git::Git;
use super::index::Index;
use crate::config::Variable;
use crate::error::{Context, Error, Result};
use crate::text;

const UNSET_VARIABLES: [&str; 2] = ["GIT_DIFF_OPTS", "GIT_LITERAL_PATHSPECS"];
const SETTINGS: [&str; 3] = [
    "core.quotePath=false",
    // Writing our copy of the index must leave no shared index in the repository.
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

impl Repository {
    /// The changes against a revision, or within a range, in the whole worktree that holds a folder.
    pub fn diff(&self, folder: &Path, revision: &str, max_bytes: u64) -> Result<Diff> {
        let top = self.git_in(folder).run(&["rev-parse", "--show-toplevel"])?;
        let git = SETTINGS.into_iter().fold(self.git_in(top.as_ref()).without_hooks(), Git::with_setting);
        let git = git.with_variables(UNSET_VARIABLES.map(|name| (name.into(), Variable(None))).into());
        check_revision(&git, revision)?;

        let users_index = git.run(&["rev-parse", "--path-format=absolute", "--git-path", "index"])?;
        let scratch = tempfile::tempdir().or_refuse("cannot make a temporary folder")?;
        let index = Index::empty(git, scratch).filled_from(users_index.as_ref())?;
        // A range compares two commits, so the files on disk play no part.
        let nested_repositories = if revision.contains("..") { Vec::new() } else { add_new_files(&index.git)? };

        let mut patch = Vec::new();
        let is_too_large = |patch: &[u8]| patch.len() as u64 > max_bytes;
        index.git.stream(&[&["diff"], &DIFF_OPTIONS[..], &["--end-of-options", revision, "--"]].concat(), |bytes| {
            if !is_too_large(&patch) {
                patch.extend(bytes);
            }
        })?;
        if is_too_large(&patch) {
            return Err(Error::refused(format!("the diff is larger than the limit of {} MiB", max_bytes >> 20))
                .hint("new files count too: have git ignore those that need no review"));
        }
        Ok(Diff { patch: String::from_utf8_lossy(&patch).into(), nested_repositories })
    }
}

fn check_revision(git: &Git, revision: &str) -> Result<()> {
    if !revision.starts_with('-') && git.attempt(&["rev-parse", revision, "--"])?.succeeded() {
        return Ok(());
    }
    if git.commit_of("HEAD")?.is_some() {
        Err(Error::refused(format!("git knows no revision `{}`", text::printable(revision)))
            .hint("correct the recipe's `git_diff`, or fetch that revision"))
    } else {
        Err(Error::refused("this branch has no commit yet, so there is nothing to compare with")
            .hint("make one; `git commit --allow-empty --only -m start` leaves every file to be reviewed"))
    }
}

/// Marks the files that are neither tracked nor ignored as new. Returns the repositories that it passed over.
fn add_new_files(git: &Git) -> Result<Vec<String>> {
    let untracked = git.run(&["ls-files", "--others", "--exclude-standard", "-z"])?;
    if untracked.is_empty() {
        return Ok(Vec::new());
    }
    let nested: Vec<&str> = untracked.split('\0').filter_map(|path| path.strip_suffix('/')).collect();
    let exclusions: Vec<String> = nested.iter().map(|path| format!(":(exclude,literal){path}")).collect();
    let mut arguments = vec!["add", "--intent-to-add", "--ignore-removal", "--", "."];
    arguments.extend(exclusions.iter().map(String::as_str));
    git.run(&arguments)?;
    Ok(nested.into_iter().map(String::from).collect())
}
