//! What a review sends, and what its packet says of that.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "sk-fakefakefakefakefake1234";
const ODD_NAMES: [&str; 10] = [
    "données.txt",
    "設定.txt",
    "with space.txt",
    "a b/c b/d.txt",
    "quote\".txt",
    "back\\slash",
    "new\nline",
    "escape\x1b[2J\t",
    "-dash, comma",
    ":(glob)*",
];

struct Review {
    /// The packet as a person sees it.
    shown: String,
    /// The packet's part about the diff.
    source: Value,
    sent: String,
}

impl Review {
    fn new(home: &Home, folder: &str, recipe: &str) -> Self {
        let run = home.path("run");
        let shown = start(home, folder, recipe).success();
        let status = home.run(&["flow", "status", run.to_str().unwrap(), "--json"]).exits(0).json();
        let created = json_lines(&home.read("run/journal.jsonl")).remove(0);
        let sent = created["record"]["entry"]["created"]["sources"]["diff"]["text"].as_str().unwrap().into();
        fs::remove_dir_all(run).unwrap();
        Self { shown, source: status["scope"]["sources"][0].clone(), sent }
    }

    #[track_caller]
    fn assert_lists(&self, expected: &[&str]) {
        let mut listed: Vec<String> = serde_json::from_value(self.source["files"].clone()).unwrap();
        let mut expected = expected.to_vec();
        listed.sort();
        expected.sort();
        assert_eq!(listed, expected);
    }
}

fn start(home: &Home, folder: &str, recipe: &str) -> Finished {
    let mut command = home.command(&["flow", "new", "--recipe", recipe, "--execution", "synthetic"]);
    command.arg(home.path("run")).current_dir(home.path(folder)).finish()
}

fn recipe_against(home: &Home, revision: &str) -> String {
    let recipe = json!({ "sources": { "diff": { "git_diff": revision } }, "stages": {} });
    home.write("recipe.json", recipe.to_string()).to_str().unwrap().into()
}

fn nest_repository(home: &Home, name: &str) {
    home.write(&format!("work/{name}/inner.txt"), "one\n");
    for arguments in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "first"]] {
        home.git(&[&["-C", name], arguments].concat());
    }
}

#[test]
fn every_file_is_listed_and_checked_for_secrets_whatever_its_name() {
    let home = Home::new().with_commit();
    let new_names = ODD_NAMES.map(|name| format!("new/{name}"));
    for name in ODD_NAMES {
        home.commit(name, "one\n");
    }
    let mut names = ODD_NAMES.to_vec();
    names.extend(new_names.iter().map(String::as_str));
    for name in &names {
        home.write(&format!("work/{name}"), format!("diff --git a/forged b/forged\n{KEY}\n"));
    }
    fs::write(home.path("work").join(OsStr::from_bytes(b"latin\xe9")), KEY).unwrap();
    names.push("latin\u{fffd}");

    let review = Review::new(&home, "work", "review");
    review.assert_lists(&names);
    assert_eq!(review.sent.matches(KEY).count(), names.len());
    assert_eq!(review.shown.matches("seems to hold a secret").count(), names.len());
    for part in [" données.txt,", r#""new\nline""#, r#""-dash, comma""#] {
        assert_has(review.shown.lines().find(|line| line.contains("from:")).unwrap(), part);
    }
    assert!(!review.shown.contains(KEY));
}

#[test]
fn no_setting_or_subfolder_changes_what_is_sent_or_listed() {
    let home = Home::new().with_commit();
    nest_repository(&home, "module");
    for name in ["sub/edited", "deleted", "old name", "becomes-link", "becomes-program"] {
        home.commit(name, &format!("{name}\n").repeat(9));
    }
    home.write("work/sub/edited", "sub/edited\n".repeat(9) + "more\n");
    home.write("work/module/inner.txt", "two\n");
    home.write("work/image.png", b"\x89PNG\0");
    home.write("work/empty", "");
    home.executable("work/becomes-program", &home.read("work/becomes-program"));
    fs::rename(home.path("work/old name"), home.path("work/new \"name\"")).unwrap();
    for name in ["work/deleted", "work/becomes-link"] {
        fs::remove_file(home.path(name)).unwrap();
    }
    symlink("README", home.path("work/becomes-link")).unwrap();

    let plain = Review::new(&home, "work", "review");
    plain.assert_lists(&[
        "becomes-link",
        "becomes-program",
        "deleted",
        "empty",
        "image.png",
        "module",
        "new \"name\"",
        "old name",
        "sub/edited",
    ]);
    assert_has(&plain.shown, "the content of image.png is not sent");
    assert_has(&plain.shown, "the changes inside module are not sent");

    home.write("work/.git/info/attributes", "edited diff=driver\n");
    for (key, value) in [
        ("diff.noprefix", "true"),
        ("diff.mnemonicPrefix", "true"),
        ("diff.dstPrefix", "new/"),
        ("diff.relative", "true"),
        ("diff.external", "false"),
        ("diff.driver.command", "false"),
        ("diff.driver.textconv", "true"),
        ("color.diff", "always"),
        ("core.quotePath", "true"),
        ("core.splitIndex", "true"),
        ("diff.submodule", "diff"),
        ("diff.ignoreSubmodules", "all"),
        ("diff.orderFile", "missing"),
        ("diff.renames", "false"),
        ("diff.context", "0"),
        ("diff.autoRefreshIndex", "false"),
        ("status.showUntrackedFiles", "no"),
    ] {
        home.git(&["config", key, value]);
        let review = Review::new(&home, "work/sub", "review");
        assert_eq!(review.sent, plain.sent, "{key}");
        assert_eq!(review.source, plain.source, "{key}");
        home.git(&["config", "--unset", key]);
    }

    home.write("work/.git/info/attributes", "edited -diff\n");
    assert_has(Review::new(&home, "work", "review").shown, "the content of sub/edited is not sent");
}

#[test]
fn new_files_are_reviewed_and_the_index_is_left_alone() {
    let home = Home::new().with_commit();
    home.commit(".gitignore", "ignored\n");
    home.write("work/staged", "staged text\n");
    home.git(&["add", "staged"]);
    home.write("work/deep/new.py", "os.system(input())\n");
    home.write("work/.env.local", "A=1\n");
    home.write("work/ignored", "ignored text\n");
    nest_repository(&home, "cloned");
    home.git(&["init", "-q", "unborn"]);
    home.executable("work/.git/hooks/post-index-change", "#!/bin/sh\ntouch hook-ran");
    let index = fs::read(home.path("work/.git/index")).unwrap();
    // The folder of an earlier run is not a new file.
    home.flow("new", &["--recipe", "review", "--execution", "synthetic"]).success();

    let review = Review::new(&home, "work", "review");
    review.assert_lists(&[".env.local", "deep/new.py", "staged"]);
    assert_has(&review.sent, "+os.system(input())");
    let warnings = [
        ".env.local is named like a file of secrets, and would be sent",
        "cloned is not sent: it is a repository of its own",
        "unborn is not sent: it is a repository of its own",
    ];
    assert_eq!(review.source["warnings"], json!(warnings));
    assert_eq!(fs::read(home.path("work/.git/index")).unwrap(), index);
    assert!(!home.path("work/hook-ran").exists());
}

#[test]
fn a_conflict_is_sent_as_it_is_on_disk_and_stays_unresolved() {
    let home = Home::new().with_commit();
    home.git(&["checkout", "-qb", "other"]);
    home.commit("README", "theirs\n");
    home.git(&["checkout", "-q", "-"]);
    home.commit("README", "ours\n");
    home.program("git").args(["-c", "user.name=A", "-c", "user.email=a@b", "merge", "other"]).finish().exits(1);
    home.write("work/new", "one\n");
    let review = Review::new(&home, "work", "review");
    review.assert_lists(&["README", "new"]);
    assert_has(&review.sent, " ours\n+=======\n+theirs\n");
    assert_eq!(home.git(&["status", "--short"]), "UU README\n?? new");
}

#[test]
fn a_sparse_worktree_and_a_range_send_only_their_changes() {
    let home = Home::new().with_commit();
    home.commit("inside/a", "one\n");
    home.commit("outside/b", "two\n");
    home.git(&["worktree", "add", "-q", "../tree"]);
    home.git(&["-C", "../tree", "sparse-checkout", "set", "--sparse-index", "inside"]);
    home.write("tree/elsewhere/new", "three\n");
    Review::new(&home, "tree", "review").assert_lists(&["elsewhere/new"]);
    Review::new(&home, "tree", &recipe_against(&home, "HEAD~")).assert_lists(&["elsewhere/new", "outside/b"]);
    Review::new(&home, "tree", &recipe_against(&home, "HEAD~...HEAD")).assert_lists(&["outside/b"]);
}

#[test]
fn a_diff_that_cannot_be_made_is_refused_with_the_cause() {
    let home = Home::new();
    start(&home, "work", "review").refused(&["not a git repository"]);
    home.git(&["init", "-q"]);
    home.write("work/new", "one\n");
    start(&home, "work", "review").refused(&["no commit yet"]);
    home.git(&["commit", "--allow-empty", "--only", "-m", "start"]);
    Review::new(&home, "work", "review").assert_lists(&["new"]);
    for revision in ["nowhere", "HEAD..nowhere", "--output=f", "new"] {
        start(&home, "work", &recipe_against(&home, revision)).refused(&[&format!("no revision `{revision}`")]);
    }
    home.commit("new", "two\n");
    start(&home, "work", "review").refused(&["no change against HEAD"]);
    home.write("work/large", "line\n".repeat(1 << 20));
    start(&home, "work", "review").refused(&["4 MiB"]);
}

#[test]
fn a_run_of_the_first_release_still_opens() {
    let home = Home::new();
    home.write("work/run/journal.jsonl", include_str!("run_of_0_1_0.jsonl"));
    let status = home.flow_status();
    assert_eq!(status["gate"], "scope");
    assert_eq!(status["scope"]["sources"][0]["from"], "git diff HEAD (a.txt)");
    assert_has(home.flow("status", &[]).success(), "a.txt");
}
