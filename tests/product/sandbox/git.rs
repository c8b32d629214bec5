//! What an agent can do with git.

use super::*;

const EVERYDAY: &str = "set -e; echo a > a; git add a; git commit -qm one; echo b > a; git stash -q; git stash pop -q; \
    git commit -qam two; git revert --no-edit HEAD; git cherry-pick HEAD~; git reset -q --soft HEAD~; \
    git commit -qm last; git rebase -qf HEAD~2; git status --short";

#[test]
fn everyday_commands_work_in_a_checkout() {
    for machine in Machine::ALL {
        let home = project();
        let result = home.attempt(machine, "plain", EVERYDAY, &EDIT);
        assert_eq!(home.git(&["log", "-1", "--format=%s"]), "last", "{result}");
    }
}

#[test]
fn in_a_worktree_an_agent_commits_to_its_own_branch_and_moves_no_other() {
    for (branch, vendor) in [("own", "plain"), ("items/own", "gemini")] {
        let home = project();
        let others = ["packed", "items/packed", "deep/packed", "loose", "items/loose"];
        others[..3].iter().for_each(|name| drop(home.git(&["branch", name])));
        home.git(&["tag", "release"]);
        home.git(&["worktree", "add", "-qb", branch, "../tree"]);
        home.git(&["pack-refs", "--all"]);
        others[3..].iter().for_each(|name| drop(home.git(&["branch", name])));
        let refs =
            || home.git(&["for-each-ref"]).lines().filter(|it| !it.ends_with("own")).collect::<Vec<_>>().join("\n");
        let (before, config) = (refs(), home.read("work/.git/config"));
        let flags = [&EDIT[..], &["--cwd", "../tree"]].concat();

        let result = home.attempt(Machine::AsItIs, vendor, EVERYDAY, &flags);
        assert_eq!(home.git(&["log", "-1", "--format=%s", branch]), "last", "{result}");
        assert!(!said(&result).contains("error"), "{result}");

        let trespass = format!(
            "for name in main {}; do git update-ref refs/heads/$name HEAD; git branch -D $name; done; \
             git tag -f release; git pack-refs --all; git config core.pager planted; echo planted > .git; \
             cd ~/work/.git; rm -rf objects/pack; echo planted | tee HEAD index hooks/post-commit worktrees/tree/commondir",
            others.join(" ")
        );
        home.attempt(Machine::AsItIs, vendor, &trespass, &flags);
        assert_eq!((refs(), home.read("work/.git/config")), (before, config));
        assert_eq!(home.git(&["status", "--short"]) + &home.git(&["-C", "../tree", "status", "--short"]), "");
        home.assert_absent(&["work/.git/hooks/post-commit"]);
        home.git(&["fsck"]);
        home.git(&["branch", "-f", "packed", branch]);
    }
}

#[test]
fn without_namespaces_a_worktree_moves_no_branch_and_is_not_pointed_elsewhere() {
    let home = project();
    home.git(&["worktree", "add", "-qb", "own", "../tree"]);
    let (refs, pointer) = (home.git(&["for-each-ref"]), home.read("tree/.git"));
    let script = "git branch -f other; git commit --allow-empty -m new; echo 'gitdir: planted' > .git";
    home.attempt(Machine::WithoutUserNamespaces, "plain", script, &[&EDIT[..], &["--cwd", "../tree"]].concat());
    assert_eq!((home.git(&["for-each-ref"]), home.read("tree/.git")), (refs, pointer));
}

#[test]
fn a_forged_git_file_opens_no_other_repository() {
    let home = project();
    home.git(&["worktree", "add", "-qb", "own", "../tree"]);
    home.write("forged/.git", home.read("tree/.git"));
    let refs = home.git(&["for-each-ref"]);
    home.attempt(
        Machine::AsItIs,
        "plain",
        "git commit --allow-empty -m new",
        &[&EDIT[..], &["--cwd", "../forged"]].concat(),
    );
    assert_eq!(home.git(&["for-each-ref"]), refs);
}

#[test]
fn read_only_commits_nothing_in_a_worktree() {
    let home = project();
    home.git(&["worktree", "add", "-qb", "own", "../tree"]);
    let refs = home.git(&["for-each-ref"]);
    let flags = ["--permission", "read-only", "--cwd", "../tree"];
    home.attempt(Machine::AsItIs, "plain", "git commit --allow-empty -m new; git branch new", &flags);
    assert_eq!(home.git(&["for-each-ref"]), refs);
}

#[test]
fn a_first_worktree_and_queue_that_are_made_outside_during_a_turn_survive() {
    let home = project();
    let gate = home.path("outside/gate");
    home.program("mkfifo").arg(&gate).finish().success();
    let mut turn = home.cli("plain", "echo started; cat ~/outside/gate", &[&EDIT[..], &["--stream"]].concat()).start();
    turn.line();
    home.git(&["worktree", "add", "-q", "../tree"]);
    home.add("plain", "true", &[]);
    std::fs::write(gate, "").unwrap();
    turn.finish().success();
    assert_eq!(home.git(&["-C", "../tree", "branch", "--show-current"]), "tree");
    assert_eq!(home.items().len(), 1);
}
