//! What is committed is exactly what was checked, and holds only the work.

use super::*;

#[test]
fn what_a_check_leaves_is_in_no_attempts_commit_and_helps_no_later_check() {
    let home = project();
    let check = "test ! -e dump || exit 9; env > dump; mkdir -p out; date > out/$$; test $(wc -l < README) -ge 3";
    let item = home.build("echo work >> README; git add -A; git commit -qm all", &["--check", check]);
    assert_item(&item, "parked", "code 1");
    let item = home.retry(&item);
    assert_item(&item, "done", "");
    assert_eq!(home.changed_by(&item), "README");
    assert_eq!(home.by_hand(&item, "git status --porcelain"), "");
    assert_eq!(home.sh("ls ~/.local/state/launcher/trash/*/dump | wc -l"), "2");
    home.merge(&item);
    assert_has(home.clean(&item), "cleaned");
}

#[test]
fn a_checks_leftovers_are_no_change_by_the_agent() {
    let home = project();
    let item =
        home.build("if [ -e ~/once ]; then rm made; else touch ~/once made; fi", &["--check", "touch dump; false"]);
    assert_item(&home.retry(&item), "parked", "changed nothing");
}

#[test]
fn a_checks_changes_to_tracked_files_are_undone() {
    let home = project();
    home.commit("gone", "");
    let item = home.build("echo work > made", &["--check", "date +%N >> made; date +%N >> README; rm gone"]);
    assert_item(&item, "done", "");
    assert_eq!([home.changed_by(&item), home.on_branch(&item, "made")], ["made", "work"]);
    assert_eq!(item["unverified"], true);
    assert_has(&item["warnings"], "the check rewrote README, gone, made");
    assert_eq!(home.by_hand(&item, "git status --porcelain"), "");
}

/// Starts an item whose check stops on its first run, until there is a line on `go`.
fn start_checking(home: &Home, before: &str, after: &str) -> Value {
    home.sh("mkfifo ../up ../go");
    let check = format!("{before}; if mkdir ~/stopped; then echo > ~/up; cat ~/go; fi; {after}");
    home.add("fake", "echo bug > code", &["--check", &check]);
    home.autopilot(&["tick"]).success();
    home.read("up");
    home.items().remove(0)
}

#[test]
fn a_persons_fix_during_the_check_is_checked_and_committed() {
    let home = project();
    let item = start_checking(&home, "true", "grep -q fixed code");
    home.by_hand(&item, "echo fixed > code");
    home.write("go", "");
    let item = &home.drain()[0];
    assert_item(item, "done", "");
    assert_eq!(home.on_branch(item, "code"), "fixed");
}

#[test]
fn a_persons_fix_after_a_check_was_cut_off_is_committed_without_the_checks_files() {
    let fix = "echo fixed > code; touch added";
    for (is_killed, fix) in
        [(false, fix.into()), (true, fix.into()), (true, format!("{fix}; git add code added; git commit -qm fix"))]
    {
        let home = project();
        let item = start_checking(&home, "date +%N > dump; echo checked >> README", "grep -q fixed code");
        if is_killed {
            Watched::new(&item["worker_pid"]).kill();
        }
        home.autopilot(&["cancel", "1"]).success();
        home.by_hand(&item, &fix);
        let item = home.retry(&item);
        assert_item(&item, "done", "");
        assert_eq!(
            [home.changed_by(&item), home.on_branch(&item, "code")],
            ["added code", "fixed"],
            "{is_killed} {fix}"
        );
    }
}

#[test]
fn work_that_is_half_done_is_parked_and_no_commit_is_lost() {
    let home = project();
    home.sh("git switch -qc other; echo theirs > README; git commit -qam theirs; git switch -q main");
    home.commit("README", "ours\n");
    let commit = "echo precious > feature; git add .; git commit -qm feature";
    for (task, reason) in [
        ("git merge other".into(), "unfinished merge"),
        ("git cherry-pick other".into(), "unfinished cherry-pick"),
        (format!("{commit}; git rebase other"), "unfinished rebase"),
        ("git merge other; git commit -qam merged".into(), "conflict markers are left in README"),
        ("git merge --squash other".into(), "conflict in README"),
        (format!("{commit}; git checkout -q --detach HEAD~1; touch made"), "detached HEAD"),
        ("git reset -q --hard HEAD~1".into(), "no longer has its base"),
        ("echo precious > feature; git stash -u; touch made".into(), "stash"),
    ] {
        let item = home.build(&task, &[]);
        assert_item(&item, "parked", reason);
        if task.contains("-qm feature") {
            assert_has(home.clean(&item), "kept");
            assert_eq!(home.on_branch(&item, "feature"), "precious");
        }
    }
    for task in [
        format!("git switch -qc side; {commit}; touch made"),
        format!("git checkout -q --detach; {commit}; touch made"),
    ] {
        assert_eq!(home.changed_by(&home.build(&task, &[])), "feature made");
    }
}

#[test]
fn markers_are_content_where_git_is_told_so() {
    let home = project();
    home.commit(".gitattributes", "fixture conflict-marker-size=32\n");
    assert_item(
        &home.build("printf '<<<<<<< a\\n=======\\n>>>>>>> b\\n' > fixture; echo ======= > title", &[]),
        "done",
        "",
    );
}

#[test]
fn work_in_a_submodule_or_nested_repository_is_parked_and_kept() {
    let home = project_with_submodule();
    for (task, reason) in [
        ("touch made; echo precious >> lib/README", "submodule lib"),
        ("touch made; echo precious > lib/new", "submodule lib"),
        ("cd lib; echo precious >> README; git commit -qam fix", "exists only in the worktree"),
        (
            "cd lib; echo precious >> README; git commit -qam fix; cd ..; git commit -qam bump",
            "exists only in the worktree",
        ),
        ("git init -q app; echo precious > app/x", "nested repository"),
        (
            "git init -q app; cd app; echo precious > x; git add x; git commit -qm x; cd ..; git add app",
            "nested repository",
        ),
    ] {
        let item = home.build(task, &[]);
        assert_item(&item, "parked", reason);
        assert_has(home.clean(&item), "kept");
        home.by_hand(&item, "grep -rq precious .");
    }
}

#[test]
fn a_submodule_may_move_to_a_commit_that_exists_elsewhere() {
    let home = project_with_submodule();
    let item =
        home.build("cd lib; echo fix >> README; git commit -qam fix; git push -q origin HEAD:refs/heads/fix", &[]);
    assert_eq!((item["state"].as_str(), home.changed_by(&item).as_str()), (Some("done"), "lib"), "{item}");
    home.merge(&item);
    assert_has(home.clean(&item), "cleaned");
}

#[test]
fn our_markers_and_an_agents_cache_are_no_change() {
    let home = project();
    home.commit("harness.config.json", r#"{"launcher": {"turnSentinelDir": ".done"}}"#);
    home.run(&["trust", "--yes"]).success();
    home.agent("fake", "eval \"$(tail -n 1)\"", "adapter = 'text'\ncaches = ['.fake-cache/']");
    let litter = "mkdir -p .fake-cache src/__pycache__; touch .fake-cache/a src/__pycache__/a.pyc";
    let item = home.build(litter, &[]);
    assert_item(&item, "parked", "changed nothing");
    assert_has(home.clean(&item), "cleaned");
    assert_eq!(home.changed_by(&home.build(&format!("{litter} made; git add -A; git commit -qm all"), &[])), "made");
}

#[test]
fn a_change_that_holds_a_secrets_value_is_parked() {
    let mut home = project();
    home.set("MY_TOKEN", "a-value-of-the-users").set("DB_PASSWORD", "postgres");
    home.commit("compose", "image: postgres\n");
    for task in [
        "echo KEY=$MY_TOKEN > .env",
        r"printf '\0%s' $MY_TOKEN > binary",
        "echo $MY_TOKEN > made; git add -A; git commit -qm a; echo fine > made",
        "touch made; git add -A; git commit -qm $MY_TOKEN",
        "touch $MY_TOKEN",
    ] {
        let item = home.build(task, &[]);
        assert_item(&item, "parked", "secret variable MY_TOKEN");
        assert!(!item.to_string().contains("a-value-of"));
    }
    assert_item(&home.build("echo use postgres > made", &[]), "done", "");
}

#[test]
fn no_setting_or_name_hides_a_change() {
    let home = project();
    home.sh("mkdir a b; touch a/f b/f; printf 'x\\r\\n' > crlf; git add -A; git commit -qm more
        echo '* text=auto eol=lf' > .gitattributes; git add .gitattributes; git commit -qm attributes
        git sparse-checkout set a; git config core.ignoreStat true; git config status.showUntrackedFiles no");
    let task = r#"git update-index --assume-unchanged README; echo x >> README; mkdir b c; echo x > b/f; touch c/new ':odd*' "$(printf 'caf\351')"; rm a/f; mkdir a/f; touch a/f/g"#;
    let item = home.build(task, &[]);
    assert_eq!(home.changed_by(&item), r#":odd* README a/f a/f/g b/f c/new "caf\351""#, "{item}");
}

#[test]
fn a_folder_that_is_moved_keeps_its_files() {
    let home = project();
    home.sh(
        "mkdir a b tool ~/older; echo a > a/f; echo b > b/f; echo a > tool/f; chmod +x tool/f; echo older > ~/older/f
        git add -A; git commit -qm more",
    );
    for (task, changed, file, content) in [
        ("mv a c", "a/f c/f", "c/f", "a"),
        ("git mv a c", "a/f c/f", "c/f", "a"),
        ("git mv a c; git commit -qm moved", "a/f c/f", "c/f", "a"),
        ("rm -r a; mv b a", "a/f b/f", "a/f", "b"),
        ("rm -r a; mv tool a", "a/f tool/f", "a/f", "a"),
        ("mv ~/older c", "c/f", "c/f", "older"),
    ] {
        let item = home.build(task, &["--check", &format!("test -e {file}")]);
        assert_item(&item, "done", "");
        assert_eq!(home.changed_by(&item), changed, "{task}");
        assert_eq!(home.on_branch(&item, file), content, "{task}");
    }
}

#[test]
fn a_file_that_git_shows_as_changed_once_it_is_checked_out_is_no_work() {
    let home = project();
    home.sh("mkdir a; printf 'x\\r\\n' > a/crlf; git add -A; git commit -qm more
        echo '* text eol=lf' > .gitattributes; git add .gitattributes; git commit -qm attributes");
    for task in ["touch a/made", "touch a/made; git add -A; git commit -qm all"] {
        assert_eq!(home.changed_by(&home.build(task, &[])), "a/made", "{task}");
    }
}

#[test]
fn a_done_items_index_holds_its_commit_and_keeps_its_marks() {
    let home = project();
    let index = |item: &Value| home.by_hand(item, "git diff --cached --exit-code; git ls-files -v");
    assert_eq!(index(&home.build("touch made", &[])), "H README\nH made");

    let prepare = "echo local >> README; git update-index --skip-worktree README";
    assert_eq!(index(&home.build("touch made", &["--prepare", prepare])), "S README\nH made");

    home.hook("commit-msg", "touch late; git add late");
    assert_eq!(index(&home.build("touch made", &[])), "H README\nH made");
}

#[test]
fn an_edit_that_keeps_a_files_size_and_second_is_seen() {
    let home = project();
    let overwrite = |text: &str| format!("cp -p README ~/times; echo {text} 1<> README; touch -r ~/times README");
    let item = home.build(&overwrite("agent"), &["--check", &overwrite("check")]);
    assert_eq!(home.on_branch(&item, "README"), "agent");
    assert_has(&item["warnings"], "the check rewrote README");
}

#[test]
fn what_is_stored_survives_gits_collection_of_garbage() {
    let home = project();
    let check = "git gc -q --prune=now; test $(wc -l < tries) = 2";
    let item = home.build("echo >> tries", &["--prepare", "echo x > generated", "--check", check]);
    home.git(&["gc", "-q", "--prune=now"]);
    assert_eq!(home.changed_by(&home.retry(&item)), "tries");
}

#[test]
fn commits_are_signed_if_git_is_set_to_sign() {
    let home = project();
    home.git(&["config", "commit.gpgsign", "true"]);
    let signer = home.executable("gpg", "#!/bin/sh\nexit 1");
    home.git(&["config", "gpg.program", signer.to_str().unwrap()]);
    let item = home.build("echo >> made", &[]);
    assert_item(&item, "parked", "set to sign");
    let signature = "-----BEGIN PGP SIGNATURE-----\\n\\nstand-in\\n-----END PGP SIGNATURE-----\\n";
    home.executable(
        "gpg",
        &format!("#!/bin/sh\ncat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED D\\n' >&2; printf -- '{signature}'"),
    );
    let item = home.retry(&item);
    assert_eq!(item["attempts"], 1);
    home.commit("other", "");
    home.merge(&item);
    for commit in ["HEAD", "HEAD^2"] {
        assert_has(home.git(&["cat-file", "-p", commit]), "gpgsig");
    }
}

#[test]
fn a_commit_hooks_refusal_is_a_failed_check() {
    let home = project();
    home.hook("pre-commit", "if git diff --cached | grep -q '^+.*DONOTCOMMIT'; then echo blocked line; exit 1; fi");
    for task in ["echo DONOTCOMMIT > made", "echo DONOTCOMMIT > made; git add -A; git commit -qnm skipped"] {
        assert_item(&home.build(task, &[]), "parked", "the pre-commit hook exited with code 1: blocked line");
    }
    assert_item(&home.build("echo DONOTCOMMIT > made", &["--no-verify"]), "done", "");
    home.hook("commit-msg", "grep -q fine \"$1\" || { echo bad subject; exit 1; }");
    assert_item(&home.build("touch made", &[]), "parked", "bad subject");
    assert_item(&home.build("touch made", &["--message", "fine: make it"]), "done", "");
}

#[test]
fn hooks_in_an_ignored_folder_run_and_what_they_format_is_checked() {
    let home = project();
    home.commit(".gitignore", ".hooks\n");
    home.git(&["config", "core.hooksPath", ".hooks"]);
    home.executable("work/.hooks/pre-commit", "#!/bin/sh\necho formatted >> made; git add made; touch leftover");
    home.executable("work/.hooks/commit-msg", "#!/bin/sh\necho 'Change-Id: 1' >> \"$1\"");
    let item = home.build("echo work > made", &["--check", "cat made > ~/checked"]);
    assert_eq!([home.changed_by(&item), home.on_branch(&item, "made")], ["made", "work\nformatted"], "{item}");
    assert_eq!(home.read("checked"), "work\nformatted\n");
    assert_has(home.git(&["log", "-1", branch(&item)]), "Change-Id: 1");
}

#[test]
fn a_done_item_shows_its_denials_and_that_it_had_no_check() {
    let result = r#"{"type":"result","result":"half way","permission_denials":[{"tool_name":"Bash","tool_input":{"command":"npm test"}}]}"#;
    let home = Home::posing_as("claude", &format!("touch made; echo '{result}'")).with_commit();
    home.add("claude", "hi", &[]);
    let item = &home.drain()[0];
    assert!(item["unverified"] == true && item["denials"][0]["summary"] == "npm test", "{item}");
    assert_has(
        home.autopilot(&["status"]).success(),
        "unverified: no check passed on these very files; 1 tool call was denied",
    );
}

#[test]
fn a_check_that_failed_does_not_pass_by_being_run_again() {
    let item = project().build("touch made", &["--check", "echo checked >> README; ! mkdir ~/failed"]);
    assert_item(&item, "parked", "code 1");
}

#[test]
fn an_included_file_and_its_secrets_reach_no_commit() {
    let home = project();
    home.commit(".gitignore", ".env\nlocal.yml\n");
    home.commit(".worktreeinclude", ".env\nlocal.yml\n");
    home.write("work/.env", "# Mine\r\nexport DB_PASSWORD=\"a value of the users\" # why\r\nPORT=100000\r\n");
    home.write("work/local.yml", "private");
    for (task, reason) in [
        ("echo .env > .gitignore; git add -A; git commit -qm all", "holds local.yml"),
        ("echo .env > .gitignore; echo more >> local.yml", "holds local.yml"),
        ("cp .env .env.example", "secret variable DB_PASSWORD"),
    ] {
        assert_item(&home.build(task, &[]), "parked", reason);
    }
    assert_eq!(home.changed_by(&home.build("echo 100000 > .gitignore", &[])), ".gitignore");
}
