//! A merge goes into the item's own branch, is checked first, and changes all or nothing.

use super::*;

#[track_caller]
fn assert_nothing_merged(home: &Home, item: &Value, reason: &str) {
    let state = || [home.git(&["for-each-ref", "refs/heads"]), home.git(&["status", "--porcelain"])];
    let before = state();
    let stderr = home.autopilot(&["merge", id(item)]).exits(1).stderr;
    assert_has(&stderr, "nothing was merged");
    assert_has(&stderr, reason);
    assert_eq!(state(), before);
}

#[test]
fn a_merge_goes_into_the_branch_on_which_the_item_was_added_wherever_it_is_asked_for() {
    let home = project();
    let items = ["touch one", "touch two", "touch three"].map(|task| home.build(task, &[]));
    home.command(&["autopilot", "merge", "1"]).current_dir(worktree(&items[0])).finish().success();
    assert!(home.path("work/one").exists());
    home.git(&["switch", "-qc", "release"]);
    assert_has(home.autopilot(&["merge", "2"]).success(), "merged item 2 into main");
    home.autopilot(&["merge", "3", "--into", "HEAD"]).success();
    let files = |branch| home.git(&["ls-tree", "--name-only", branch]).replace('\n', " ");
    assert_eq!([files("main"), files("release")], ["README one two", "README one three"]);
    assert_eq!(home.git(&["status", "--porcelain"]), "");
}

#[test]
fn two_items_that_only_break_together_do_not_both_land() {
    let home = project();
    let flags =
        ["--check", "touch dump; for user in *.uses; do test ! -e $user || test -e $(cat $user) || exit 3; done"];
    let user = home.build("echo README > a.uses", &flags);
    let rename = home.build("git mv README MANUAL", &flags);
    home.merge(&user);
    assert_nothing_merged(&home, &rename, "on the merged tree, the check exited with code 3");
    assert_eq!(home.by_hand(&rename, "git branch --show-current"), branch(&rename));
    home.by_hand(&rename, "git merge -q main; echo MANUAL > a.uses; git commit -qam fix");
    home.merge(&rename);
    assert_has(home.clean(&rename), "cleaned item 2");
}

#[test]
fn a_persons_commit_is_checked_and_an_uncommitted_fix_is_not_left_behind() {
    let home = project();
    let item = home.build("echo good > code", &["--check", "grep -q good code"]);
    home.by_hand(&item, "echo bad > code");
    assert_nothing_merged(&home, &item, "no commit holds: code");
    home.by_hand(&item, "git commit -qam worse");
    assert_nothing_merged(&home, &item, "the check");
    home.autopilot(&["merge", "1", "--no-check"]).success();
}

#[test]
fn a_merge_commit_passes_the_hooks() {
    let home = project();
    let item = home.build("touch made", &[]);
    home.commit("other", "");
    home.hook("pre-merge-commit", "git diff --cached --name-only; exit 1");
    assert_nothing_merged(&home, &item, "the pre-merge-commit hook exited with code 1: made");
    home.autopilot(&["merge", "1", "--no-verify"]).success();
}

#[test]
fn what_a_post_merge_hook_starts_lives_on() {
    let home = project();
    let item = home.build("touch made", &[]);
    home.sh("mkfifo ../said");
    home.hook("post-merge", "echo alive > ~/said 2> /dev/null &");
    home.merge(&item);
    assert_eq!(home.sh("timeout 60 cat ../said"), "alive");
}

#[test]
fn a_branch_in_the_middle_of_a_rebase_is_not_moved() {
    let home = project();
    let item = home.build("touch made", &[]);
    home.commit("other", "");
    home.sh("GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -qi HEAD~1");
    assert_nothing_merged(&home, &item, "rebase");
}

#[test]
fn a_users_untracked_file_in_the_way_is_left_as_it_is() {
    let home = project();
    let item = home.build("echo theirs > made; echo more >> README", &[]);
    home.write("work/made", "mine");
    assert_nothing_merged(&home, &item, "made");
    assert_eq!([home.read("work/made"), home.read("work/README")], ["mine", "first\n"]);
}

/// Git stops half-way through its files on a full disk, as it does when a required filter fails.
#[test]
fn a_checkout_that_fails_half_way_is_undone() {
    let home = project();
    home.commit("folder/gone", "kept");
    home.commit(".gitattributes", "z filter=last\n");
    let item = home.build("echo more >> README; rm -r folder; mkdir new; touch folder new/file z", &[]);
    home.sh(
        "git config filter.last.smudge false; git config filter.last.clean cat; git config filter.last.required true",
    );
    assert_nothing_merged(&home, &item, "filter");
    assert_eq!([home.read("work/README"), home.read("work/folder/gone")], ["first\n", "kept"]);
    assert!(!home.path("work/new").exists());
    home.git(&["config", "filter.last.smudge", "cat"]);
    home.merge(&item);
}

#[test]
fn a_merge_changes_nothing_on_a_full_disk() {
    let home = project();
    let script = r#"mkdir ../small; mount -t tmpfs -o size=4m tmpfs ../small; git clone -q . ../small/r; cd ../small/r
        $0 autopilot add --cli fake --prompt 'head -c 900000 /dev/urandom > big; echo new >> README; echo z > z'
        $0 autopilot run --foreground --until-idle
        cat /dev/zero > ../fill || truncate -s -300000 ../fill
        if $0 autopilot merge 1; then exit 9; fi
        rm ../fill; test -z "$(git status --porcelain)"; $0 autopilot merge 1"#;
    let mut command = home.program("unshare");
    let finished = command.args(["--map-root-user", "--mount", "sh", "-ec", script]).arg(launcher()).finish().exits(0);
    assert_has(finished.stderr, "nothing was merged");
}

#[test]
fn a_merge_that_is_stopped_in_its_check_can_be_made_again() {
    let home = project();
    home.sh("mkfifo ../up ../go");
    let check = "if [ -e other ] && mkdir ~/stopped; then echo checked >> README; echo > ~/up; cat ~/go; fi";
    let item = home.build("touch made", &["--check", check]);
    home.commit("other", "");
    let merging = home.command(&["autopilot", "merge", "1"]).start();
    home.read("up");
    merging.signal(Signal::TERM);
    merging.finish().exits(130);
    home.merge(&item);
    assert_has(home.clean(&item), "cleaned");
}

#[test]
fn set_up_runs_again_if_the_merged_tree_fails_on_what_was_installed() {
    let home = project();
    home.commit("wanted", "1");
    let item = home.build("touch made", &["--prepare", "cp wanted installed", "--check", "cmp wanted installed"]);
    home.commit("wanted", "2");
    home.merge(&item);
    assert_eq!(home.git(&["ls-files"]).replace('\n', " "), "README made wanted");
    assert_has(home.clean(&item), "cleaned");
}

#[test]
fn only_a_fast_forward_is_made_where_git_is_set_to_that() {
    let home = project();
    home.git(&["config", "merge.ff", "only"]);
    let item = home.build("touch made", &[]);
    home.commit("other", "");
    assert_nothing_merged(&home, &item, "merge.ff=only");
    home.by_hand(&item, "git rebase -q main");
    home.merge(&item);
}
