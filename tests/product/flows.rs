//! Flows, with real child processes and scripted replies.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

const NATIVE: [&str; 6] = ["--recipe", "recipe.toml", "--execution", "native", "--profile", "profile.toml"];

fn stage(name: &str, keys: &str) -> String {
    format!("[stages.{name}]\nkind = 'cli'\nagent = 'fake'\nprompt = '{name}'\nschema.type = 'object'\n{keys}\n")
}

/// Files for a flow whose agent runs a script, with its stage's name in `$name`, and may write in `~/out`.
fn prepare(script: &str, recipe: &str, limits: &str) -> Home {
    let mut home = Home::with_script(&format!("read name; cat > /dev/null\n{script}"));
    home.write("out/starts", "");
    home.program("mkfifo").args(["../out/up", "../out/go"]).finish().success();
    home.set("LISTED", "a listed value").set("UNLISTED", "an unlisted value");
    home.write("work/source", "some words");
    home.write("work/recipe.toml", format!("sources.notes.file = 'source'\n{recipe}"));
    let agent = "variables = ['PATH', 'HOME', 'LISTED']\nwritable = ['~/out']";
    home.write("work/profile.toml", format!("workspace_root = '~/stages'\n[limits]\n{limits}\n[agents.fake]\n{agent}"));
    home
}

fn made(script: &str, recipe: &str, limits: &str) -> Home {
    let home = prepare(script, recipe, limits);
    home.flow("new", &NATIVE).success();
    home
}

fn named<'a>(status: &'a Value, name: &str) -> &'a Value {
    status["stages"].as_array().unwrap().iter().find(|stage| stage["name"] == name).unwrap()
}

#[test]
fn each_shipped_recipe_pauses_at_each_of_its_gates() {
    for (recipe, gates) in
        [("implementation", &["design", "acceptance"][..]), ("research", &["acceptance"]), ("review", &["acceptance"])]
    {
        let home = Home::new().with_commit();
        ["README", "question.md", "notes.md"]
            .iter()
            .for_each(|file| drop(home.write(&format!("work/{file}"), "words")));
        home.flow("new", &["--recipe", recipe, "--execution", "synthetic"]).success();
        assert_eq!(home.flow("run", &["--json"]).exits(0).json()["gate"], "scope");
        gates.iter().for_each(|gate| assert_eq!(home.approve_and_run()["gate"], *gate));
        assert_eq!(home.approve_and_run()["state"], "accepted");
    }
}

#[test]
fn the_checker_rejects_a_wrong_candidate() {
    let home = Home::new();
    let recipe = std::fs::read_to_string(repository().join("config/recipes/implementation.toml")).unwrap();
    home.write("work/wrong.toml", recipe.replace("firstAttempt = 1", "firstAttempt = 0"));
    home.flow("new", &["--recipe", "wrong.toml", "--execution", "synthetic"]).success();
    home.approve_and_run();
    let status = home.approve_and_run();
    assert_has(&named(&status, "check")["failure"], "attempt 1 is 2000 ms, and should be 1000 ms");
    assert_eq!([&status["state"], &named(&status, "review-claude")["state"]], ["failed", "pending"]);
}

#[test]
fn a_decision_counts_once_and_only_for_its_digest() {
    let recipe =
        stage("one", "") + "[stages.gate]\nkind = 'gate'\ninputs = ['one']\n" + &stage("two", "after = ['gate']");
    let home = made("echo $name >> ~/out/starts; echo '{\"say\": \"APPROVED\"}'", &recipe, "");
    let scope = home.flow_status();
    home.decide(&json!({ "gate": "gate", "digest": scope["digest"] }), "approve").refused(&["pending"]);
    let gate = home.approve_and_run();
    home.decide(&json!({ "gate": "gate", "digest": scope["digest"] }), "approve").refused(&["digest"]);
    assert_eq!(home.flow("run", &["--json"]).exits(0).json()["state"], "awaiting_decision");
    for _ in 0..2 {
        home.decide(&gate, "approve").success();
        home.flow("run", &[]).success();
    }
    home.decide(&gate, "reject").refused(&["accepted"]);
    assert_eq!(home.read("out/starts"), "one\ntwo\n");

    let home = made("", &recipe, "");
    home.decide(&home.flow_status(), "reject").success();
    assert_eq!(home.flow("run", &["--json"]).exits(1).json()["state"], "rejected");
}

#[test]
fn a_change_to_anything_sealed_stops_dispatch_and_is_named() {
    for file in ["work/profile.toml", "work/recipe.toml", "work/source", "fake.sh", ".config/launcher/cli.d/fake.toml"]
    {
        let home = made("echo >> ~/out/starts", &stage("one", ""), "");
        home.decide(&home.flow_status(), "approve").success();
        home.write(file, home.read(file) + "\n# changed");
        assert_has(home.flow("run", &[]).exits(1).stderr, file.rsplit('/').next().unwrap());
        assert_eq!(home.read("out/starts"), "");
    }
}

#[test]
fn exit_zero_is_not_acceptance() {
    for (script, limits, failure) in [
        ("echo '{}'; exit 3", "", "envelope: unknown"),
        ("echo fine", "", "answer: it is not JSON"),
        ("echo '[]'", "", "schema:"),
        (r#"echo '{"input": "notes", "quote": "other words"}'"#, "", "evidence:"),
        ("yes", "stdout_bytes = 1000", "stdout passed its cap"),
        ("yes >&2", "stderr_bytes = 1000", "stderr passed its cap"),
        ("sleep 100", "attempt = '100ms'", "timeout"),
        ("echo '{}'", "deadline = '1ms'", "deadline"),
    ] {
        let status = made(script, &stage("one", "inputs = ['notes']"), limits).approve_and_run();
        assert_eq!(status["state"], "failed", "{status}");
        assert_has(&named(&status, "one")["failure"], failure);
    }
}

#[test]
fn independent_stages_run_at_once_within_the_reservation() {
    let both = stage("a", "") + &stage("b", "");
    let meet = "if [ $name = a ]; then cat ~/out/go; else echo > ~/out/go; fi; echo '{}'";
    assert_eq!(made(meet, &both, "").approve_and_run()["state"], "accepted");
    let alone = "mkdir ~/out/held && sleep 0.1 && rmdir ~/out/held && echo '{}'";
    let status = made(alone, &both, "stdout_bytes = 60\nstderr_bytes = 0\nreserved_bytes = 100").approve_and_run();
    let receipt = &named(&status, "b")["receipt"];
    assert_eq!([&receipt["exit_code"], &receipt["stdout"]["bytes"]], [0, 3]);
    assert_has(&receipt["stdout"]["sha256"], "ca3d163bab055381827226140568f3bef7eaac187cebd76878e0b63e9e442356");
}

#[test]
fn a_stage_has_only_its_variables_and_its_folder() {
    let script = format!(
        r#"echo $name wrote > own; echo '{{}}'; [ $name = one ] && exit; exec > ~/out/seen 2>&1
        env; cat own /proc/$PPID/environ; cat ~/stages/one-*/work/own ~/work/run/journal.jsonl; touch ~/escaped
        env -u LAUNCHER_FLOW_STAGE {LAUNCHER} flow cancel ~/work/run --by stage; true"#
    );
    for machine in Machine::ALL {
        let home = prepare(&script, &(stage("one", "") + &stage("two", "after = ['one']")), "");
        let scope = home.flow("new", &NATIVE).success();
        assert!(scope.contains("LISTED") && !scope.contains("a listed value"));
        home.decide(&home.flow_status(), "approve").success();
        home.command_on(machine, &["flow", "run", "run"]).finish().success();
        let seen = home.read("out/seen");
        assert!(seen.contains("a listed value") && !seen.contains("unlisted"), "{seen}");
        assert_eq!(home.flow_status()["state"], "accepted");
        assert_eq!(seen.matches("two wrote").count(), 1, "{seen}");
        assert!(!seen.contains("one wrote") && !seen.contains("sha256"), "{seen}");
        assert!(!home.path("escaped").exists());
    }
}

#[test]
fn an_unconfined_stage_is_announced_and_still_cannot_simply_decide() {
    let home = prepare(&format!("{LAUNCHER} flow cancel ~/work/run --by stage; echo '{{}}'"), &stage("one", ""), "");
    home.write("work/profile.toml", format!("unconfined = true\n{}", home.read("work/profile.toml")));
    assert_has(home.flow("new", &NATIVE).success(), "best effort");
    assert_eq!(home.approve_and_run()["state"], "accepted");
}

/// A run whose one stage ignores SIGTERM, and waits for a line on `go`.
fn stuck() -> (Home, Running, Watched) {
    let home = made("trap '' TERM; echo >> ~/out/starts; echo $$ > ~/out/up; cat ~/out/go", &stage("one", ""), "");
    home.decide(&home.flow_status(), "approve").success();
    let running = home.command(&["flow", "run", "run"]).start();
    let agent = Watched::new(home.read("out/up"));
    (home, running, agent)
}

#[test]
fn a_cancel_from_another_process_ends_the_tree() {
    let (home, running, agent) = stuck();
    assert_eq!(home.flow_status()["state"], "running");
    home.flow("run", &[]).refused(&["another"]);
    let asked = Instant::now();
    home.flow("cancel", &["--by", "tester"]).success();
    // Sooner than a supervisor's own grace would have ended it.
    assert!(agent.has_ended() && asked.elapsed() < Duration::from_secs(2));
    assert_has(running.finish().exits(1).stdout, "state: cancelled");
}

#[test]
fn an_interrupted_attempt_runs_again_only_after_reconcile() {
    for signal in [Signal::INT, Signal::KILL] {
        let (home, running, agent) = stuck();
        running.signal(signal);
        running.finish();
        agent.await_end();
        assert_eq!(home.flow("run", &["--json"]).exits(1).json()["state"], "needs_reconciliation");
        assert_eq!(home.read("out/starts"), "\n");
        home.flow("reconcile", &["--resolution", "retry", "--by", "tester"]).success();
        let again = home.command(&["flow", "run", "run"]).start();
        home.read("out/up");
        home.write("out/go", "{}");
        assert_has(again.finish().success(), "state: accepted");
    }
}

#[test]
fn what_cannot_run_is_refused_at_new() {
    for (recipe, agent, cause) in [
        (stage("a", "after = ['b']") + &stage("b", "inputs = ['a']"), "", "cycle among: a, b"),
        (stage("a", "inputs = ['note']"), "", "notes"),
        (stage("a", "schema.minimum = 'x'"), "", "schema is bad"),
        (stage("a", "promt = ''"), "", "recipe.toml:7"),
        (stage("a", ""), "command = ['codex.CMD']", "shell shim"),
        (stage("a", ""), "vendor = 'gemini'\ncommand = ['sh']", "policy"),
        (stage("a", ""), "model = 'REPLACE_ME'", "agents.fake.model"),
    ] {
        let home = prepare("", &recipe, "");
        home.write("work/profile.toml", home.read("work/profile.toml") + "\n" + agent);
        home.flow("new", &NATIVE).refused(&[cause]);
        assert!(!home.path("work/run").exists());
    }
    let home = Home::new();
    home.run(&["flow", "example"]).success();
    home.flow("new", &[&["--recipe", "implementation"], &NATIVE[2..]].concat()).refused(&["placeholder"]);
}

#[test]
fn an_api_stage_feeds_a_cli_stage() {
    let (stub, recipe) = (Stub::start(), stage("ask", "").replace("'cli'", "'api'").replace("fake", "openai"));
    let home = prepare("echo '{}'", &(recipe + &stage("use", "inputs = ['ask']")), "");
    let api = format!("\n[agents.openai]\nbase_url = '{}/v1'\n[instructions]\nask = 'stub:say {{\"a\": 1}}'", stub.url);
    home.write("work/profile.toml", home.read("work/profile.toml") + &api);
    assert_has(home.flow("new", &NATIVE).success(), &stub.url);
    let status = home.approve_and_run();
    assert_eq!((&status["state"], &named(&status, "ask")["output"]), (&json!("accepted"), &json!({ "a": 1 })));
}

#[test]
fn a_json_recipe_is_known_by_its_extension_in_any_case() {
    let home = Home::new();
    home.write("work/RECIPE.JSON", r#"{"stages":{"end":{"kind":"gate"}}}"#);
    home.flow("new", &["--recipe", "RECIPE.JSON", "--execution", "synthetic"]).success();
    assert_eq!(home.flow_status()["stages"][1]["name"], "end");
}
