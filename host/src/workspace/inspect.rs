//! Finds what keeps work from being whole, or from being fit to commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use launcher_streams::Lines;

use super::Workspace;
use super::changes::{Change, ChangeKind, Snapshot};
use super::git::{Difference, Git, fields, listed};
use crate::error::{Error, Result};
use crate::event::Secret;

/// The files by which git remembers what it is in the middle of.
const UNFINISHED: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase or `git am`"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick or revert"),
    ("BISECT_LOG", "bisection"),
];
/// Every line, whatever the user's settings and attributes.
const PATCH: [&str; 7] =
    ["--patch", "--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv", "--find-renames"];

/// What a worktree with this git folder is in the middle of.
pub fn unfinished_operation(git_folder: &Path) -> Option<&'static str> {
    UNFINISHED.iter().find(|(file, _)| git_folder.join(file).exists()).map(|(_, operation)| *operation)
}

impl Change {
    /// Says why no tree can hold it.
    pub fn obstacle(&self) -> String {
        match (&self.submodule, self.kind) {
            (Some(submodule), _) => {
                format!("the submodule {submodule} has changes that no commit here can hold: {}", self.path)
            }
            (None, ChangeKind::NestedRepository) => {
                format!("{} is a nested repository, whose files no commit here can hold", self.path)
            }
            _ => format!("there is an unresolved conflict in {}", self.path),
        }
    }
}

impl Workspace<'_> {
    /// Puts the worktree on its branch, if that leaves no commit behind. Returns its last commit.
    pub(super) fn settle_head(&self) -> Result<String> {
        if let Some(operation) = unfinished_operation(&self.git_folder()?) {
            return Err(Error::failed(format!("an unfinished {operation} is left in the worktree")));
        }
        let git = self.git();
        let head = git.commit_of("HEAD")?.ok_or_else(|| Error::failed("the worktree is on a branch with no commit"))?;
        if !git.contains(&head, &self.base)? {
            return Err(Error::failed(format!("the worktree's history no longer has its base, {:.12}", self.base)));
        }
        let current = git.current_branch()?;
        if current.as_ref() != Some(&self.branch) {
            let tip = self.tip()?.unwrap_or(self.base.clone());
            if !git.contains(&head, &tip)? {
                let place = current.unwrap_or("a detached HEAD".into());
                return Err(Error::failed(format!(
                    "the worktree is on {place}, which lacks commit {tip:.12} of its own branch"
                )));
            }
            git.run(&["update-ref", &self.branch, &head])?;
            git.run(&["symbolic-ref", "HEAD", &self.branch])?;
        }
        Ok(head)
    }

    /// Fails unless all the work is in the snapshot's tree, and that tree is fit to commit.
    pub(super) fn inspect(&self, snapshot: &Snapshot, head: &str) -> Result<()> {
        if let Some(change) = snapshot.stranded.first() {
            return Err(Error::failed(change.obstacle()));
        }
        if self.has_stash()? {
            return Err(Error::failed("some of the work is left in a stash; see `git stash list`"));
        }
        self.inspect_submodule_commits(&snapshot.differences)?;
        self.inspect_lines(&self.base, head, &snapshot.tree)
    }

    /// All worktrees share one stash, whose entries name the branch that they were made on.
    fn has_stash(&self) -> Result<bool> {
        let entries = self.git().run(&[
            "log",
            "-g",
            "--format=%gs",
            "--no-show-signature",
            "--ignore-missing",
            "refs/stash",
            "--",
        ])?;
        let on_our_branch = format!("n {}: ", self.branch.trim_start_matches("refs/heads/"));
        Ok(entries.contains(&on_our_branch))
    }

    pub(super) fn inspect_submodule_commits(&self, differences: &[Difference]) -> Result<()> {
        for Difference { path, new, .. } in differences.iter().filter(|difference| difference.new.is_submodule()) {
            if !self.is_shared_submodule_commit(path, &new.id)? {
                return Err(Error::failed(format!(
                    "{path} is a submodule or nested repository, and its commit {:.12} exists only in the worktree; push it, and retry",
                    new.id
                )));
            }
        }
        Ok(())
    }

    /// Looks for conflict markers in what `tree` adds to `base`, and for secrets there and in the commits up to `head`.
    pub(super) fn inspect_lines(&self, base: &str, head: &str, tree: &str) -> Result<()> {
        self.refuse_included_files(base, head, tree)?;
        self.learn_included_secrets();
        let git = self.repository.git();
        let redactor = &self.repository.redactor;
        let mut marked = BTreeSet::new();
        let mut secrets = BTreeMap::new();
        let mut note_secrets = |place: &str, line: &[u8]| {
            for secret in redactor.secrets_in(&String::from_utf8_lossy(line)) {
                secrets.entry(secret).or_insert_with(|| place.to_owned());
            }
        };
        each_added_line(&git, &[&["diff-tree", "-r"], &PATCH[..], &[base, tree]].concat(), |file, line| {
            if line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ") {
                marked.insert(file.to_owned());
            }
            note_secrets(file, line);
        })?;
        if head != base {
            let commits = format!("{base}..{head}");
            let log = [&["log", "--no-show-signature", "--format=%w(0,1,1)%B"], &PATCH[..], &[&commits, "--"]].concat();
            each_added_line(&git, &log, |_, line| note_secrets("one of the branch's commits", line))?;
        }
        for (Secret { variable, value }, place) in secrets {
            // A value that the repository has anyway, such as `postgres`, is no news.
            if git.pipe(&["grep", "-l", "--text", "-F", "-f", "-", base, "--"], value.into())?.is_empty() {
                return Err(Error::failed(format!("{place} holds the value of the secret variable {variable}")));
            }
        }
        let marked = self.without_marker_fixtures(marked)?;
        if marked.is_empty() {
            Ok(())
        } else {
            Err(Error::failed(format!("conflict markers are left in {}", listed(marked))))
        }
    }

    /// Git's own way to say that a file's markers are content is to give it markers of another size.
    fn without_marker_fixtures(&self, mut files: BTreeSet<String>) -> Result<BTreeSet<String>> {
        if !files.is_empty() && self.folder.exists() {
            let paths = files.iter().flat_map(|file| file.bytes().chain([0])).collect();
            let sizes = self.git().pipe(&["check-attr", "-z", "--stdin", "conflict-marker-size"], paths)?;
            for answer in fields(&sizes).map(String::from_utf8_lossy).collect::<Vec<_>>().chunks_exact(3) {
                if answer[2].parse().is_ok_and(|size: u32| size != 7) {
                    files.remove(&*answer[0]);
                }
            }
        }
        Ok(files)
    }
}

/// Gives each line that a patch adds, with its file, each line that names a file, and each line of a commit's message, which is indented.
fn each_added_line(git: &Git, arguments: &[&str], mut visit: impl FnMut(&str, &[u8])) -> Result<()> {
    let mut lines = Lines::new(usize::MAX);
    let mut file = String::new();
    let mut is_in_header = false;
    git.clone().with_setting("core.quotePath=false").stream(arguments, |bytes| {
        lines.feed(&bytes, |line| match line.unwrap_or_default() {
            line if line.starts_with(b"diff --git ") => {
                is_in_header = true;
                visit("a file's name", line);
            }
            [b'@', b'@', ..] => is_in_header = false,
            [b'+', b'+', b'+', b' ', name @ ..] if is_in_header => {
                let name = String::from_utf8_lossy(name);
                file = name.trim_matches(['"', '\t']).replacen("b/", "", 1);
            }
            [b'+' | b' ', added @ ..] => visit(&file, added),
            _ => {}
        });
    })
}
