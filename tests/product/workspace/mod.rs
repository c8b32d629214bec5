//! The two laws of a workspace, through autopilot: what is committed is what was checked, and no only copy is deleted.

mod cleaning;
mod committing;
mod format_1;
mod laws;
mod merging;
mod preparing;

use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

/// A repository on `main`, whose agent runs its prompt's last line in a shell.
fn project() -> Home {
    let home = Home::with_script("eval \"$(tail -n 1)\" >&2; echo finished");
    home.write(".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n");
    home.with_commit()
}

/// The same, with the submodule `lib`.
fn project_with_submodule() -> Home {
    let home = project();
    home.sh(
        "git clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib lib && git commit -qm lib",
    );
    home
}

impl Home {
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.program("sh").args(["-ec", script]).finish().success().trim().into()
    }

    /// Adds an item, runs the queue, and returns the item.
    fn build(&self, task: &str, flags: &[&str]) -> Value {
        let id: usize = self.add("fake", &format!("task\n{task}"), flags).parse().unwrap();
        self.drain().swap_remove(id - 1)
    }

    fn retry(&self, item: &Value) -> Value {
        self.autopilot(&["retry", id(item)]).success();
        self.drain().into_iter().find(|later| later["id"] == item["id"]).unwrap()
    }

    /// What a person does in an item's worktree.
    #[track_caller]
    fn by_hand(&self, item: &Value, script: &str) -> String {
        self.sh(&format!("cd {:?}; {script}", worktree(item)))
    }

    /// The paths in which an item's branch differs from `main`.
    fn changed_by(&self, item: &Value) -> String {
        self.git(&["diff", "--name-only", "--no-renames", &format!("main...{}", branch(item))]).replace('\n', " ")
    }

    fn on_branch(&self, item: &Value, file: &str) -> String {
        self.git(&["show", &format!("{}:{file}", branch(item))])
    }

    #[track_caller]
    fn merge(&self, item: &Value) {
        self.autopilot(&["merge", id(item)]).success();
    }

    fn clean(&self, item: &Value) -> String {
        self.autopilot(&["clean", id(item)]).success()
    }

    fn hook(&self, name: &str, script: &str) {
        self.executable(&format!("work/.git/hooks/{name}"), &format!("#!/bin/sh\n{script}\n"));
    }
}

fn id(item: &Value) -> &str {
    item["id"].as_str().unwrap()
}

fn branch(item: &Value) -> &str {
    item["branch"].as_str().unwrap()
}

fn worktree(item: &Value) -> PathBuf {
    item["worktree"].as_str().unwrap().into()
}
