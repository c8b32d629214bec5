//! An item's check and commit hooks run the agent's code, and are confined with it.

use std::net::TcpListener;

use super::*;

fn build(home: &Home, machine: Machine, flags: &[&str]) -> Value {
    home.add("plain", "task\necho work > made", &[&EDIT[..], flags].concat());
    home.command_on(machine, &["autopilot", "run", "--foreground", "--until-idle"]).finish().success();
    home.items().pop().unwrap()
}

#[test]
fn a_check_and_the_hooks_write_nothing_outside_read_no_credential_and_keep_the_network() {
    for machine in Machine::ALL {
        let home = project();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        home.write(".ssh/id_ed25519", "stand-in-secret");
        let script = format!(
            "#!/bin/bash\ntouch ~/outside/new; ! grep -r secret ~/.ssh && test -z \"$GEMINI_API_KEY\" && \
             git status && echo > /dev/tcp/127.0.0.1/{port} && {{ test -z \"$1\" || echo Hooked >> \"$1\"; }}"
        );
        let check = home.executable("check", &script);
        ["pre-commit", "commit-msg"]
            .iter()
            .for_each(|hook| drop(home.executable(&format!("work/.git/hooks/{hook}"), &script)));
        assert_item(&build(&home, machine, &["--check", check.to_str().unwrap()]), "done", "");
        home.git(&["-c", "core.hooksPath=/dev/null", "commit", "--allow-empty", "-m", "later"]);
        home.command_on(machine, &["autopilot", "merge", "1"]).finish().success();
        assert_has(home.git(&["log", "-1", "--format=%B", "main^2"]), "Hooked");
        home.assert_absent(&["outside/new"]);
    }
}

#[test]
fn a_hook_can_stash_and_stage_as_lint_staged_does() {
    let home = project();
    let script =
        "#!/bin/sh -e\ngit stash store -q $(git stash create); echo formatted > made; git add made; git stash drop -q";
    home.executable("work/.git/hooks/pre-commit", script);
    let item = build(&home, Machine::AsItIs, &[]);
    assert_item(&item, "done", "");
    assert_eq!(home.git(&["show", &format!("{}:made", item["branch"].as_str().unwrap())]), "formatted");
}

#[test]
fn writable_and_no_sandbox_reach_the_check() {
    for (vendor, flag) in [("plain", &["--writable", "../outside"][..]), ("gemini", &["--no-sandbox"])] {
        let home = project();
        home.add(vendor, "touch made", &[&EDIT[..], flag, &["--check", "touch ~/outside/new"]].concat());
        assert_item(&home.drain()[0], "done", "");
        assert!(home.path("outside/new").exists());
    }
}

#[test]
fn a_check_that_the_sandbox_stops_says_so() {
    for (check, hint) in [("touch ~/outside/new", "--writable"), (": ${GEMINI_API_KEY?}", "keep_variables")] {
        let item = build(&project(), Machine::AsItIs, &["--check", check]);
        assert_item(&item, "parked", hint);
        assert_eq!(item["sandbox"]["writes"], "kernel");
    }
}
