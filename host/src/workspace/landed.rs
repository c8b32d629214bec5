//! Whether a branch's work has reached another branch, also by a squash or a rebase.

use super::Workspace;
use crate::error::Result;

/// How many of a target's commits are tried as the one that took the work.
const MAX_CANDIDATES: usize = 50;
/// Few enough for any command line.
const MAX_PATHS: usize = 20;

impl Workspace<'_> {
    /// `targets` are the branches that may have taken it by a squash. Those whose names start with `own_prefix` do not count.
    pub fn has_landed(&self, tip: &str, targets: &[String], own_prefix: &str) -> Result<bool> {
        let git = self.repository.git();
        if tip == self.base {
            return Ok(true);
        }
        let holders = git.run(&["for-each-ref", "--contains", tip, "--format=%(refname)", "refs/heads"])?;
        if holders.lines().any(|branch| !branch.starts_with(own_prefix)) {
            return Ok(true);
        }
        for target in targets.iter().filter(|target| !target.starts_with(own_prefix)) {
            if let Some(head) = git.commit_of(target)?
                && self.is_squashed_into(tip, &head)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether merging the work would add nothing to `head`, or to one of its commits before later ones changed it.
    fn is_squashed_into(&self, tip: &str, head: &str) -> Result<bool> {
        let git = self.repository.git().with_variable("GIT_LITERAL_PATHSPECS", "1");
        let adds_nothing = |commit: &str| -> Result<bool> {
            Ok(self.repository.merged_tree(commit, tip)?.ok() == Some(git.tree_of(commit)?))
        };
        let Some(fork) = git.ask(&["merge-base", head, tip])? else { return Ok(false) };
        if adds_nothing(head)? {
            return Ok(true);
        }
        let differences = git.differences(&["diff-tree", &fork, tip])?;
        let paths: Vec<String> = differences.iter().take(MAX_PATHS).map(|it| it.path.to_string()).collect();
        let since_fork = format!("{fork}..{head}");
        let mut arguments = vec!["rev-list", "--reverse", &since_fork, "--"];
        arguments.extend(paths.iter().map(String::as_str));
        for commit in git.run(&arguments)?.lines().take(MAX_CANDIDATES) {
            if adds_nothing(commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
