//! What a plugin cannot do, and the cache of compiled plugins.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::*;

pub static ROGUE: LazyLock<PathBuf> = LazyLock::new(|| build_guest("launcher-test-rogue"));

fn rogue(home: &Home, act: &str, target: &str, keys: &str) -> Value {
    let keys = format!("adapter = {:?}\n{keys}\nsettings = {{ act = {act:?}, target = {target:?} }}", *ROGUE);
    home.agent("rogue", "echo \"DECLARED=$DECLARED\"", &keys);
    home.turn("rogue", "hi", &[])
}

#[test]
fn a_plugin_that_overruns_or_traps_is_stopped_and_named() {
    for (act, cause) in [
        ("loop", "did not return within 2s"),
        ("sleep", "tried to sleep"),
        ("trap", "a deliberate panic"),
        ("recurse", "was stopped"),
        ("hoard", "more than 256 MiB of memory"),
        ("flood", "returned more than 64 MiB"),
    ] {
        let home = Home::new();
        let result = rogue(&home, act, "", "");
        assert_class(&result, "plugin_fault");
        assert_has(&result["message"], cause);
        assert_has(&result["message"], "launcher_test_rogue.wasm");
        assert_eq!(home.processes(), [""; 0]);
    }
}

#[test]
fn a_plugin_reaches_no_file() {
    let home = Home::new();
    let file = home.write("work/private", "private words");
    for target in [file.to_str().unwrap(), "private"] {
        assert_has(&rogue(&home, "read-file", target, "")["text"], "Err(");
    }
    assert_has(&rogue(&home, "create-file", "made", "")["text"], "Err(");
    assert_class(&rogue(&home, "write-file", "../../work/made", ""), "plugin_fault");
    assert_eq!(home.work_files(), ["private"]);
}

#[test]
fn a_plugin_reaches_no_socket() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    assert_has(&rogue(&Home::new(), "connect", &listener.local_addr().unwrap().to_string(), "")["text"], "Err(");
    assert!(listener.accept().is_err());
}

#[test]
fn a_plugin_sees_no_variable_and_prints_nowhere() {
    let home = Home::new();
    assert_eq!(rogue(&home, "variables", "", "")["text"], "[]");
    assert_eq!(rogue(&home, "print", "", "")["text"], "quiet");
    let finished = home.cli("rogue", "hi", &[]).finish();
    assert_eq!((finished.stdout.as_str(), finished.stderr.as_str()), ("quiet", ""));
}

#[test]
fn an_adapter_sets_only_variables_that_it_declared_and_was_granted() {
    let (home, granted) = (Home::new(), "grants.variables = ['DECLARED', 'LD_PRELOAD']");
    assert_eq!(rogue(&home, "set-variable", "DECLARED", granted)["text"], "DECLARED=set by the plugin");
    assert_class(&rogue(&home, "set-variable", "DECLARED", ""), "refused");
    assert_class(&rogue(&home, "set-variable", "LD_PRELOAD", granted), "plugin_fault");
}

#[test]
fn a_question_is_answered_only_inside_the_granted_folders() {
    let home = Home::new();
    home.write("granted/file", "visible");
    std::os::unix::fs::symlink(home.write("granted-not/file", "private"), home.path("granted/link")).unwrap();
    let ask = |path: &str| rogue(&home, "ask-file", path, "grants.read = ['~/granted']")["text"].to_string();
    assert_has(ask("~/granted/file"), "visible");
    for outside in ["~/granted-not/file", "~/granted/../granted-not/file", "~/granted/link", "../granted/file"] {
        assert_has(ask(outside), "not-granted");
    }
}

#[test]
fn one_role_can_be_replaced_and_an_unneeded_one_is_not_loaded() {
    let home = Home::new();
    home.config("cli.d/demo.toml", &format!("classifier = {:?}\ninput_box = 'missing.wasm'", *ROGUE));
    assert_class(&home.turn("demo", "hi", &["--log", "log"]), "quota");
    let roles: Vec<_> = home.events("plugin_load").iter().map(|event| event["role"].clone()).collect();
    assert_eq!(roles, ["adapter", "classifier"]);
    home.config("cli.d/demo.toml", "classifier = 'text'");
    home.cli("demo", "hi", &[]).finish().refused(&["`text` is not a classifier"]);
}

#[test]
fn a_damaged_cache_is_rebuilt_and_an_unusable_one_is_done_without() {
    let mut home = Home::with_script("cat");
    let cache = home.path("cache");
    home.set("XDG_CACHE_HOME", &cache);
    let run = |home: &Home| {
        let finished = home.cli("fake", "hi", &["--log", "log"]).finish().exits(0);
        (home.events("plugin_load").pop().unwrap()["cached"] == true, finished.stderr)
    };
    assert_eq!([run(&home), run(&home)], [(false, String::new()), (true, String::new())]);
    let file = fs::read_dir(cache.join("launcher")).unwrap().next().unwrap().unwrap().path();
    let mut flipped = fs::read(&file).unwrap();
    flipped[70_000] ^= 1;
    for damaged in [&flipped[..], &flipped[..1000], &[]] {
        fs::write(&file, damaged).unwrap();
        assert_has(run(&home).1, "damaged");
        assert!(run(&home).0);
    }
    home.set("XDG_CACHE_HOME", file);
    assert_has(run(&home).1, "set XDG_CACHE_HOME");
}
