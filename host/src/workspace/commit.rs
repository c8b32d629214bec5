//! From the work in a worktree to a commit of exactly what passed, made as the user's git settings say.

use std::fs;
use std::path::{Path, PathBuf};

use super::by_products::Maker;
use super::changes::{ChangeKind, Snapshot};
use super::check::Verdict;
use super::git::{Git, RepoPath, listed};
use super::index::Index;
use super::{Check, Workspace};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::sandbox::Policy;

/// One round for the work, one after a hook has formatted it, and one for a person's fix meanwhile.
const MAX_ROUNDS: usize = 4;

/// What work has to pass.
pub struct Gate<'a> {
    pub check: Option<Check<'a>>,
    /// Whether git's commit hooks run.
    pub hooks: bool,
    /// What confines them.
    pub sandbox: Option<Policy>,
    pub message: String,
}

/// A tree that has passed a gate. Nothing else can be committed.
pub struct Passed<'r> {
    head: String,
    tree: String,
    /// The index that was checked.
    index: Index<'r>,
    /// As the hooks left it. There is none if `head` has that very tree.
    message: Option<String>,
    hooks: Option<Hooks>,
    /// Whether a check passed on these very files, without rewriting any.
    pub is_verified: bool,
    pub warnings: Vec<String>,
}

/// The repository's git hooks.
pub(super) struct Hooks {
    folder: PathBuf,
    /// Later versions of git also take hooks from their configuration.
    any_configured: bool,
    sandbox: Option<Policy>,
}

impl Hooks {
    pub fn has(&self, name: &str) -> bool {
        self.any_configured || self.folder.join(name).exists()
    }

    pub fn run(&self, git: Git, name: &str, arguments: &[&str]) -> Result<()> {
        if !self.has(name) {
            return Ok(());
        }
        let mut git =
            git.with_setting(&format!("core.hooksPath={}", self.folder.display())).with_variable("GIT_EDITOR", ":");
        if let Some(policy) = &self.sandbox {
            // Only the hooks of a message have arguments, and its file is the first.
            git = git.confined(policy, arguments.first().map(Path::new));
        }
        let finished = git.attempt(&[&["hook", "run", "--ignore-missing", name, "--"], arguments].concat())?;
        if finished.succeeded() {
            Ok(())
        } else {
            Err(Error::failed(format!("the {name} hook {}", git.complaint(&finished))))
        }
    }
}

impl<'r> Workspace<'r> {
    /// Takes the work, and has it pass the gate. An error is the reason why it has not.
    ///
    /// `if_unchanged` is the error for a worktree with no work in it, where that is one.
    pub fn verify(&mut self, gate: &Gate, if_unchanged: Option<&str>) -> Result<Passed<'r>> {
        self.settle_check(gate.check.as_ref())?;
        let hooks = gate.hooks.then(|| self.hooks(gate.sandbox.as_ref())).transpose()?;
        let mut has_passed_pre_commit = false;
        for _ in 0..MAX_ROUNDS {
            let head = self.settle_head()?;
            let snapshot = self.snapshot()?;
            self.note_ignored_work(&snapshot.ignored)?;
            self.inspect(&snapshot, &head)?;
            if let Some(message) = if_unchanged.filter(|_| snapshot.differences.is_empty()) {
                return Err(self.unchanged(message));
            }
            let rewritten = match self.check(gate.check.as_ref(), &snapshot)? {
                Verdict::Passed(rewritten) => rewritten,
                Verdict::Failed(error) => return Err(error),
                Verdict::Overtaken => continue,
            };
            // It is shown the whole change, since an agent's own commits may have skipped it.
            if let Some(hooks) = hooks.as_ref().filter(|hooks| hooks.has("pre-commit") && !has_passed_pre_commit) {
                has_passed_pre_commit = true;
                if self.pre_commit(hooks, &snapshot, &head)? {
                    continue;
                }
            }
            let mut message = (self.git().tree_of(&head)? != snapshot.tree).then(|| gate.message.clone());
            if let (Some(hooks), Some(message)) = (&hooks, &mut message) {
                *message = self.message_after_hooks(hooks, &snapshot.index, message, "message")?;
            }
            let is_verified = gate.check.is_some() && rewritten.is_empty();
            let warnings = self.caveats(&rewritten);
            return Ok(Passed {
                head,
                tree: snapshot.tree,
                index: snapshot.index,
                message,
                hooks,
                is_verified,
                warnings,
            });
        }
        Err(Error::failed("the worktree's files kept changing while they were checked"))
    }

    /// How the files on which the check passed differ from the commit.
    fn caveats(&self, rewritten: &[RepoPath]) -> Vec<String> {
        let mut caveats = Vec::new();
        if !rewritten.is_empty() {
            let files = listed(rewritten);
            caveats.push(format!(
                "the check rewrote {files}; the commit lacks those edits, and may not pass without them"
            ));
        }
        if !self.state.ignored_work.is_empty() {
            caveats.push(format!("git ignores {}, so the commit lacks that", listed(&self.state.ignored_work)));
        }
        caveats
    }

    fn unchanged(&self, message: &str) -> Error {
        match &self.state.ignored_work {
            files if files.is_empty() => Error::failed(message),
            files => Error::failed(format!("{message}\nIt wrote only what git ignores: {}", listed(files))),
        }
    }

    /// Returns the branch's last commit.
    pub fn commit(&mut self, Passed { head, tree, index, message, hooks, .. }: Passed) -> Result<String> {
        let git = self.git();
        let mut tip = head.clone();
        if let Some(message) = &message {
            tip = self.commit_tree(&tree, &[&head], message)?;
            self.state.own_commits.insert(tip.clone());
            self.save()?;
            let subject = message.lines().next().unwrap_or_default();
            git.run(&["update-ref", "-m", &format!("commit: {subject}"), &self.branch, &tip, &head])?;
        }
        self.reset_index(&tree, index)?;
        if self.state.by_products.has_leftovers() {
            // A person's later `git add --all` would take them.
            self.remove_leftovers(&self.working_index()?)?;
            self.save()?;
        }
        if let Some(hooks) = hooks.filter(|hooks| message.is_some() && hooks.has("post-commit")) {
            // As in git, its failure changes nothing.
            let _ = self.set_up("post-commit", |workspace| hooks.run(workspace.git(), "post-commit", &[]));
        }
        Ok(tip)
    }

    /// Makes the worktree's own index hold a tree. Taking over the checked one spares git from reading files again.
    fn reset_index(&self, tree: &str, checked: Index) -> Result<()> {
        // It may also have a set-up step's lines, or what a message hook has staged.
        let fits = !checked.lacks_marks && checked.git.run(&["write-tree"])? == tree;
        if fits && checked.replace(&self.git_folder()?.join("index")).is_ok() {
            return Ok(());
        }
        self.git().run(&["read-tree", "-i", "--reset", tree]).map(drop)
    }

    /// Makes a commit, signed if git is set to sign, and moves no branch.
    pub(super) fn commit_tree(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut git = self.git_in(if self.folder.exists() { &self.folder } else { &self.repository.git_folder });
        if !git.attempt(&["var", "GIT_COMMITTER_IDENT"])?.succeeded() {
            // No identity is set, as on a fresh build machine.
            git = git.with_setting("user.name=launcher").with_setting("user.email=launcher@localhost");
        }
        let signs = git.ask(&["config", "--type=bool", "commit.gpgSign"])?.is_some_and(|value| value == "true");
        let mut arguments = vec!["commit-tree", if signs { "--gpg-sign" } else { "--no-gpg-sign" }, tree];
        arguments.extend(parents.iter().flat_map(|&parent| ["-p", parent]));
        let commit = git.pipe(&arguments, format!("{}\n", message.trim_end()).into()).map_err(|error| match signs {
            true => Error { message: format!("git is set to sign commits, and could not: {error}"), ..error },
            false => error,
        })?;
        Ok(String::from_utf8_lossy(&commit).trim().to_owned())
    }

    pub(super) fn hooks(&self, sandbox: Option<&Policy>) -> Result<Hooks> {
        let git = self.git_in(if self.folder.exists() { &self.folder } else { &self.repository.git_folder });
        let settings =
            git.ask(&["config", "-z", "--type=path", "--get-regexp", r"^(core\.hookspath|hook\..*\.command)$"])?;
        let settings: Vec<_> =
            settings.iter().flat_map(|all| all.split('\0')).filter_map(|it| it.split_once('\n')).collect();
        let named = settings.iter().rfind(|(key, _)| *key == "core.hookspath").map(|(_, path)| Path::new(path));
        let folder = match named {
            None => self.repository.git_folder.join("hooks"),
            Some(path) if self.folder.join(path).exists() => self.folder.join(path),
            // Tools such as Husky keep them in an ignored folder, which only the user's own checkout has.
            Some(path) => self.repository.main_folder().join(path),
        };
        Ok(Hooks {
            folder,
            any_configured: settings.iter().any(|(key, _)| key.starts_with("hook.")),
            sandbox: sandbox.cloned(),
        })
    }

    /// Returns whether the hook has changed the work, as a formatter does.
    fn pre_commit(&mut self, hooks: &Hooks, snapshot: &Snapshot, head: &str) -> Result<bool> {
        let index = self.copy_of_index(&snapshot.index.folder.path().join("index"))?;
        let git = if head == self.base { index.git.clone() } else { self.as_if_at(&self.base, &index)? };
        let began = self.now()?;
        let result = hooks.run(git, "pre-commit", &[]);
        let ended = self.now()?;
        self.state.by_products.add_run(began..ended);
        // What it has staged is meant for the commit. Whatever else it has made is its leftover.
        let mut has_changed = index.git.run(&["write-tree"])? != snapshot.tree_on_disk;
        for change in self.work_against(&index)? {
            match change.kind {
                ChangeKind::Untracked | ChangeKind::NestedRepository => self.record(&change.path, Maker::Check),
                _ => has_changed = true,
            }
        }
        self.save().and(result).map(|()| has_changed)
    }

    /// Git, for which HEAD is another commit. The worktree's own HEAD stays where it is.
    pub(super) fn as_if_at(&self, commit: &str, index: &Index<'r>) -> Result<Git<'r>> {
        let folder = index.folder.path();
        let shared = files::with_slashes(&self.repository.git_folder);
        fs::write(folder.join("HEAD"), format!("{commit}\n"))
            .and_then(|()| fs::write(folder.join("commondir"), format!("{shared}\n")))
            .or_fail("cannot write a temporary file")?;
        Ok(index.git.clone().with_variable("GIT_DIR", folder).with_variable("GIT_WORK_TREE", &self.folder))
    }

    /// `source` is what git tells `prepare-commit-msg` of where the message comes from.
    pub(super) fn message_after_hooks(
        &self,
        hooks: &Hooks,
        index: &Index,
        message: &str,
        source: &str,
    ) -> Result<String> {
        if !hooks.has("prepare-commit-msg") && !hooks.has("commit-msg") {
            return Ok(message.into());
        }
        let file = self.git_folder()?.join("COMMIT_EDITMSG");
        let path = file.to_string_lossy();
        fs::write(&file, format!("{message}\n")).or_fail("cannot write the commit's message")?;
        hooks.run(index.git.clone(), "prepare-commit-msg", &[&path, source])?;
        hooks.run(index.git.clone(), "commit-msg", &[&path])?;
        fs::read_to_string(&file).or_fail("cannot read the commit's message")
    }
}
