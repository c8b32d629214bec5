//! Without `--force`, nothing of which there is no other copy is deleted.

use super::*;

#[test]
fn an_ignored_file_that_the_agent_or_a_person_wrote_is_kept_and_named() {
    let home = project();
    home.commit(".gitignore", "out/\n");
    let only = home.build("mkdir out; echo precious > out/report.md", &[]);
    assert_item(&only, "parked", "only what git ignores: out/report.md");
    let check = "touch out/by-check; chmod -R a+r out; echo checked >> out/report.md";
    let beside = home.build("mkdir out; echo precious > out/report.md; touch made", &["--check", check]);
    let edited = home.build("touch more", &["--prepare", "mkdir out; touch out/report.md"]);
    home.by_hand(&edited, "echo precious > out/report.md");
    for item in [&only, &beside, &edited] {
        if item["state"] == "done" {
            home.autopilot(&["merge", id(item), "--no-check"]).success();
        }
        assert_has(home.clean(item), "out/report.md; --force discards that");
        assert!(worktree(item).join("out/report.md").exists());
    }
}

#[test]
fn what_a_script_or_build_can_make_again_keeps_nothing_alive() {
    let home = project();
    home.commit(".gitignore", "out/\nnode_modules/\ntarget/\n");
    let task =
        "mkdir -p node_modules/a target/debug; touch made node_modules/a/index.js target/CACHEDIR.TAG target/debug/app";
    let prepare = "mkdir out; touch -d 1985-01-01 out/old; git clone -q . out/clone; git clone -q . unignored";
    let item = home
        .build(task, &["--prepare", prepare, "--check", "mkdir out/checked; date > out/checked/log; date >> out/old"]);
    assert_eq!(home.changed_by(&item), "made");
    home.merge(&item);
    assert_eq!(home.clean(&item), "cleaned item 1\n");
    assert_eq!(home.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
}

#[test]
fn what_is_added_after_a_merge_is_kept() {
    let home = project_with_submodule();
    for (number, (by_hand, reason)) in [
        ("touch fix", "no commit holds: fix"),
        ("echo precious > fix; git add fix; rm fix", "no commit holds: fix"),
        ("touch fix; git add fix; git commit -qm fix", "unmerged work"),
        ("git checkout -q --detach; touch fix; git add fix; git commit -qm fix", "unmerged work"),
        ("cd lib; echo fix >> README; git stash -q", "the submodule lib has the only copy"),
        ("cd lib; git commit -q --allow-empty -m fix; git checkout -q HEAD^", "the submodule lib has the only copy"),
        ("git worktree lock .", "locked"),
    ]
    .into_iter()
    .enumerate()
    {
        let item = home.build(&format!("touch made-{number}"), &[]);
        home.merge(&item);
        home.by_hand(&item, by_hand);
        assert_has(home.clean(&item), reason);
        assert_has(home.autopilot(&["clean", id(&item), "--force"]).success(), "cleaned");
        assert!(!worktree(&item).exists());
    }
}

#[test]
fn squashed_and_rebased_work_is_cleaned_and_its_commits_stay_reachable() {
    let home = project();
    let ours = home.build("echo one > a", &[]);
    let agents = home.build("echo one > b; git add b; git commit -qm first-try; git commit -q --amend -m amended", &[]);
    home.sh(&format!(
        "git merge -q --squash {}; git commit -qm squashed; git cherry-pick {}",
        branch(&ours),
        branch(&agents)
    ));
    home.commit("a", "changed since");
    let said = home.autopilot(&["clean"]).success();
    assert_has(&said, "cleaned item 1\ncleaned item 2; commits that no branch has are kept as refs/launcher/kept/2-");
    assert_has(home.git(&["log", "--all", "--format=%s"]), "first-try");
    assert_eq!(home.git(&["branch", "--list", "autopilot/*"]), "");
}

#[test]
fn one_bad_item_does_not_stop_the_rest() {
    let home = project();
    let items = ["touch one", "touch two"].map(|task| home.build(task, &[]));
    items.iter().for_each(|item| home.merge(item));
    home.by_hand(&items[0], "echo damaged > $(git rev-parse --git-dir)/index");
    let said = home.autopilot(&["clean"]).exits(1).stdout;
    assert!(said.starts_with("kept item 1: git") && said.ends_with("cleaned item 2\n"), "{said}");
    assert_has(home.autopilot(&["clean", "--force"]).success(), "cleaned item 1");
}

#[test]
fn a_moved_repository_goes_on() {
    let home = project_with_submodule();
    home.build("touch made", &[]);
    home.build("echo >> tries", &["--check", "test $(wc -l < tries) = 2 && git -C lib status"]);
    let launcher = launcher();
    let said = home.sh(&format!(
        "mv ~/work ~/moved; cd ~/moved; autopilot() {{ {launcher:?} autopilot \"$@\"; }}
        autopilot merge 1; autopilot clean; autopilot retry 2; autopilot run --foreground --until-idle"
    ));
    assert_has(&said, "cleaned item 1");
    assert_has(&said, "item 2 is done");
}

#[test]
fn a_folder_without_write_permission_is_removed() {
    let home = project();
    home.commit(".gitignore", "cache\n");
    let item =
        home.build("touch made", &["--check", "mkdir -p cache/module; touch cache/module/file; chmod -R a-w cache"]);
    home.merge(&item);
    // Root is bound by permissions only without its capabilities.
    let mut clean = home.program("unshare");
    clean
        .args(["--map-root-user", "setpriv", "--bounding-set=-dac_override"])
        .arg(launcher())
        .args(["autopilot", "clean"]);
    assert_eq!(clean.finish().success(), "cleaned item 1\n");
}

#[test]
fn an_ignored_file_stays_the_agents_work_although_the_check_touches_it() {
    let home = project();
    home.commit(".gitignore", "local.yml\n");
    let item = home.build("touch made; echo precious > local.yml", &["--check", "sed -i s/x/y/ local.yml"]);
    assert_has(&item["warnings"], "git ignores local.yml");
    home.merge(&item);
    assert_has(home.clean(&item), "local.yml");
    home.by_hand(&item, "rm local.yml");
    assert_has(home.clean(&item), "cleaned");
}

#[test]
fn a_clone_among_build_output_is_kept_only_for_work_of_its_own() {
    let home = project();
    home.commit(".gitignore", "node_modules/\n");
    let clone = "date +%N > made; git clone -q ~/work node_modules/lib; cd node_modules/lib";
    for (work, said) in
        [("true", "cleaned"), ("echo fix > README", "kept"), ("git commit -q --allow-empty -m fix", "kept")]
    {
        let item = home.build(&format!("{clone}; {work}"), &[]);
        home.merge(&item);
        assert_has(home.clean(&item), said);
    }
}

#[test]
fn small_files_that_only_look_like_build_output_go_to_the_trash() {
    let home = project();
    home.commit(".gitignore", "dist/\nnode_modules/\nnotes\n");
    let task = "mkdir dist node_modules; touch made dist/by-hand.js node_modules/installed";
    let item = home.build(task, &["--check", "touch notes"]);
    home.merge(&item);
    assert_has(home.clean(&item), "cleaned");
    assert_eq!(home.sh("cd ~/.local/state/launcher/trash/*; find . -type f | sort"), "./dist/by-hand.js\n./notes");
}

#[test]
fn an_ignored_folder_that_is_older_than_the_worktree_is_kept() {
    let home = project();
    home.commit(".gitignore", "data/\n");
    home.write("older/precious", "");
    let item = home.build("touch made; mv ~/older data", &[]);
    home.merge(&item);
    assert_has(home.clean(&item), "data/precious");
    assert!(worktree(&item).join("data/precious").exists());
}

#[test]
fn a_folder_that_ignores_its_own_content_is_work_unless_it_is_tagged_as_a_builds() {
    let home = project();
    let make = "mkdir -p own/bin; echo '*' > own/.gitignore; touch own/bin/tool";
    let tagged = home.build(&format!("{make} own/pyvenv.cfg made"), &[]);
    assert!(!tagged.to_string().contains("git ignores"), "{tagged}");
    home.merge(&tagged);
    assert_has(home.clean(&tagged), "cleaned");

    let untagged = home.build(&format!("{make} more"), &["--check", "touch own/bin/tool own/.gitignore"]);
    assert_has(&untagged["warnings"], "own/bin/tool");
    home.merge(&untagged);
    assert_has(home.clean(&untagged), "own/bin/tool");
}
