//! A worktree is ready to build.

use super::*;

#[test]
fn submodules_come_from_local_objects() {
    let home = project();
    home.sh("allow='-c protocol.file.allow=always'
        git clone -q . ../deep; git clone -q . ../lib
        (cd ../lib; git $allow submodule -q add ~/deep deep; git commit -qm deep)
        git $allow submodule -q add --name a/name ../lib 'the lib'; git $allow submodule -q update --init --recursive
        git commit -qm lib; rm -rf ../lib ../deep");
    let item = home.build("touch made", &["--check", "test -s 'the lib/deep/README'"]);
    assert_item(&item, "done", "");
    assert_eq!(home.by_hand(&item, "git -C 'the lib' remote get-url origin"), home.path("lib").to_str().unwrap());
    home.merge(&item);
    assert_has(home.clean(&item), "cleaned");
}

#[test]
fn a_submodule_that_the_user_lacks_too_is_mentioned_and_files_in_it_are_not_lost() {
    let home = project_with_submodule();
    home.sh("git submodule -q deinit lib; rm -rf .git/modules ../lib");
    let item = home.build("touch made", &[]);
    assert_item(&item, "done", "");
    assert_has(&item["warnings"], "the submodule lib is empty");
    let item = home.build("touch made; echo precious > lib/new", &[]);
    assert_item(&item, "parked", "submodule lib");
    assert_has(home.clean(&item), "kept");
}

#[test]
fn ignored_files_that_are_named_are_copied_in_and_are_no_work() {
    let home = project();
    home.commit(".gitignore", ".env\nlocal/\nother\n");
    home.write("work/.worktreeinclude", "\u{feff}# secrets\r\n.env\r\nlocal/\r\n!local/large\r\nuntracked\r\n");
    home.sh("mkdir local; echo a > .env; echo b > local/run; chmod +x local/run; ln -s run local/link; touch other untracked");
    let check = "test -s .env -a -x local/run -a -L local/link -a ! -e other -a ! -e untracked";
    let item = home.build("touch made", &["--check", check]);
    assert_item(&item, "done", "");
    assert_eq!(home.changed_by(&item), "made");
    home.merge(&item);
    assert_has(home.clean(&item), "cleaned");
}

#[test]
fn prepare_runs_once_and_what_it_writes_is_no_work() {
    let home = project();
    home.commit("settings", "port=80\n\n\n\n\nname=old\n");
    home.commit("lock", "old\n");
    let prepare =
        "echo >> ~/runs; echo x > generated; echo new > lock; rm README; sed -i s/80/$LAUNCHER_PORT/ settings";
    let task = "sed -i s/old/new/ settings; echo new > lock; echo >> tries; git add -A; git commit -qm all";
    let check = "test -s generated && grep -q $LAUNCHER_PORT settings && test $(wc -l < tries) = 2";
    let item = home.build(task, &["--prepare", prepare, "--check", check]);
    let item = home.retry(&item);
    assert_item(&item, "done", "");
    assert_eq!((home.changed_by(&item).as_str(), home.read("runs").as_str()), ("settings tries", "\n"));
    assert_eq!(home.on_branch(&item, "settings"), "port=80\n\n\n\n\nname=new");
    home.commit("lock", "newest\n");
    home.merge(&item);
    assert_has(home.clean(&item), "cleaned");
}

#[test]
fn a_failed_prepare_parks_the_item_and_a_persons_fix_to_it_is_work() {
    let home = project();
    let item = home.build("touch made", &["--prepare", "touch half; test -e fix || { echo no fix; exit 1; }"]);
    assert_item(&item, "parked", "--prepare exited with code 1: no fix");
    home.by_hand(&item, "touch fix");
    assert_eq!(home.changed_by(&home.retry(&item)), "fix made");
}

#[test]
fn each_worktree_has_a_port_of_its_own_for_all_that_runs_in_it() {
    let home = project();
    let flags = ["--prepare", "echo $LAUNCHER_PORT > prepared", "--check", "test $(cat port) = $LAUNCHER_PORT"];
    let ports = [(); 2].map(|()| {
        let item = home.build("echo $LAUNCHER_PORT > port; cmp port prepared || rm port", &flags);
        home.on_branch(&item, "port").parse::<u16>().unwrap()
    });
    assert_ne!(ports[0], ports[1]);
}

#[test]
fn a_script_that_is_trusted_later_runs_on_a_retry() {
    let home = project();
    home.executable("work/setup", "#!/bin/sh\ntouch installed");
    home.commit("harness.config.json", r#"{"launcher": {"postCheckoutScript": "setup"}}"#);
    let item = home.build("touch made", &["--check", "test -f installed"]);
    assert_item(&item, "parked", "the check");
    assert_has(&item["warnings"], "launcher trust");
    home.run(&["trust", "--yes"]).success();
    assert_eq!(home.changed_by(&home.retry(&item)), "made");
}

#[test]
fn gits_own_hook_runs_after_a_checkout_and_what_it_writes_is_no_work() {
    let home = project();
    home.hook("post-checkout", "touch by-hook");
    let item = home.build("cp by-hook made", &[]);
    assert_eq!(home.changed_by(&item), "made");
}

#[test]
fn a_worktree_that_was_deleted_is_made_again_with_its_commits() {
    let home = project();
    let item = home.build("echo >> tries; git add -A; git commit -qm try", &["--check", "test $(wc -l < tries) = 2"]);
    std::fs::remove_dir_all(worktree(&item)).unwrap();
    assert_item(&home.retry(&item), "done", "");
}

#[test]
fn an_item_may_be_added_in_an_untracked_folder() {
    let home = project();
    home.sh("mkdir new");
    let mut add = home.command(&["autopilot", "add", "--cli", "fake", "--prompt", "touch made"]);
    add.current_dir(home.path("work/new")).finish().success();
    assert_eq!(home.changed_by(&home.drain()[0]), "new/made");
}

#[test]
fn gits_variables_reach_nothing_that_is_started_from_its_hook() {
    let home = project();
    home.add(
        "fake",
        "touch made; git add made; git commit -qm by-agent",
        &["--check", "test -z $GIT_DIR$GIT_INDEX_FILE"],
    );
    let git_folder = home.path("work/.git");
    let mut run = home.command(&["autopilot", "run", "--foreground", "--until-idle"]);
    run.env("GIT_DIR", &git_folder).env("GIT_INDEX_FILE", git_folder.join("index")).finish().success();
    assert_eq!(home.changed_by(&home.items()[0]), "made");
    assert_eq!([home.git(&["log", "--format=%s"]), home.git(&["status", "--porcelain"])], ["README", ""]);
}

#[test]
fn a_later_item_starts_from_a_persons_fix_too() {
    let home = project();
    let first = home.build("echo bug > code", &[]);
    home.by_hand(&first, "echo fixed > code");
    let second = home.build("cp code copy", &["--after", "1"]);
    assert_item(&second, "parked", "item 1 has work that is not committed");
    home.by_hand(&first, "git commit -qam fix");
    assert_eq!(home.on_branch(&home.retry(&second), "copy"), "fixed");

    home.merge(&first);
    home.commit("code", "fixed again");
    assert_eq!(home.on_branch(&home.build("cp code copy", &["--after", "1"]), "copy"), "fixed again");
}

#[test]
fn a_paused_queue_says_so_and_a_moved_one_ends_its_loop() {
    let home = project();
    home.add("fake", "touch made", &[]);
    home.autopilot(&["pause"]).success();
    assert_has(home.autopilot(&["run", "--foreground", "--until-idle"]).exits(0).stderr, "paused");
    let mut running = home.command(&["autopilot", "run", "--foreground"]).start();
    running.line();
    home.sh("mv ~/work ~/moved");
    home.command(&["autopilot", "resume"]).current_dir(home.path("moved")).finish().success();
    assert_has(running.finish().exits(1).stderr, "moved or deleted");
    assert!(!home.path("work").exists());
}
