//! The queue: its items' fates, and the commands that steer it.

use serde_json::Value;

use crate::support::*;

/// A repository whose agent `fake` runs its prompt's last line in a shell.
pub fn repository_with_shell_agent() -> Home {
    Home::with_script("eval \"$(tail -n 1)\"").with_commit()
}

fn files_on(home: &Home, item: &Value) -> String {
    home.git(&["ls-tree", "-r", "--name-only", item["branch"].as_str().unwrap()]).replace('\n', " ")
}

/// Starts an item whose agent waits for a line on `go`. Returns the agent's pid.
fn start_waiting(home: &Home, flags: &[&str]) -> String {
    home.program("mkfifo").args(["../up", "../go"]).finish().success();
    home.add("fake", "echo $$ > ~/up; cat ~/go > made", flags);
    home.autopilot(&["tick"]).success();
    home.read("up").trim().into()
}

#[test]
fn an_item_is_built_apart_checked_committed_and_merged() {
    let home = Home::new().with_commit();
    let id = home.add("demo", "demo:write", &["--check", "test -s demo-notes.txt && touch left-by-check"]);
    let item = &home.drain()[0];
    assert_item(item, "done", "");
    assert_eq!((files_on(&home, item), &item["attempts"]), ("README demo-notes.txt".into(), &1.into()));
    assert_eq!(home.work_files(), ["README"]);
    assert_has(home.autopilot(&["logs", &id]).success(), "check");
    assert_has(home.autopilot(&["clean"]).success(), "unmerged work");

    home.commit("other", "meanwhile");
    home.autopilot(&["merge", &id]).success();
    assert_has(home.read("work/demo-notes.txt"), "demo:write");
    assert_has(home.autopilot(&["clean"]).success(), "cleaned item 1");
    assert_eq!(home.git(&["branch", "--list", "autopilot/*"]), "");
    assert_eq!(home.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_missing_agent_is_parked_in_the_pass_that_starts_the_next_item() {
    let home = repository_with_shell_agent();
    home.config("cli.d/codex.toml", "env.PATH = '/nowhere'");
    home.add("codex", "hi", &["--check", "touch ~/checked"]);
    home.add("fake", "touch made", &[]);
    let said = home.autopilot(&["tick", "--slots", "1"]).success();
    assert!(
        said.starts_with("item 1 is parked: agent failed to launch: spawn codex ENOENT") && said.contains("item 2"),
        "{said}"
    );
    let items = home.drain();
    assert_item(&items[0], "parked", "agent failed to launch: spawn codex ENOENT");
    assert_item(&items[1], "done", "");
    assert!(items[0]["attempts"] == 0 && items[0]["worktree"].is_null() && !home.path("checked").exists());
    home.autopilot(&["merge", "1"]).refused(&["not done"]);
}

#[test]
fn each_failure_is_parked_with_its_cause() {
    let home = repository_with_shell_agent();
    let broken = home.executable("broken", "\0not a program");
    home.config("cli.d/broken.toml", &format!("command = [{broken:?}]\nadapter = 'text'"));
    home.agent("claude", "echo \"error: unknown option '--gone'\" >&2; exit 1", "");
    let cases: [(&str, &str, &[&str], &str); 6] = [
        ("broken", "hi", &[], "agent failed to launch"),
        ("claude", "hi", &[], "unknown option '--gone'"),
        ("demo", "demo:401", &[], "auth"),
        ("demo", "hello", &[], "changed nothing"),
        ("fake", "touch made", &["--check", "echo it is wrong; exit 3"], "it is wrong"),
        ("fake", "sleep 100", &["--timeout", "100ms"], "timeout"),
    ];
    cases.iter().for_each(|(vendor, prompt, flags, _)| drop(home.add(vendor, prompt, flags)));
    home.add("demo", "hello", &["--permission", "read-only"]);
    let items = home.drain();
    cases.iter().zip(&items).for_each(|(case, item)| assert_item(item, "parked", case.3));
    assert_item(&items[6], "done", "");
}

#[test]
fn a_retry_tells_the_agent_why_its_work_failed() {
    let home = Home::with_script("cat >> prompts").with_commit();
    home.add("fake", "task", &["--check", "grep -q 'not yet' prompts || { echo not yet; exit 1; }"]);
    assert_item(&home.drain()[0], "parked", "not yet");
    home.autopilot(&["retry", "1"]).success();
    assert_item(&home.drain()[0], "done", "");
}

#[test]
fn a_retry_clears_the_lock_of_a_killed_git() {
    let home = repository_with_shell_agent();
    home.add("fake", "touch made $(git rev-parse --git-dir)/index.lock", &[]);
    assert_item(&home.drain()[0], "parked", "Another git process");
    home.autopilot(&["retry", "1"]).success();
    assert_item(&home.drain()[0], "done", "");
}

#[test]
fn an_item_starts_from_the_work_that_it_comes_after() {
    let home = repository_with_shell_agent();
    home.add("fake", "touch first", &[]);
    home.add("fake", "cp first second", &["--after", "1"]);
    home.add("fake", "exit 1", &[]);
    home.add("fake", "touch never", &["--after", "3"]);
    home.autopilot(&["add", "--cli", "fake", "--prompt", "x", "--after", "9"]).refused(&["no item 9"]);
    let items = home.drain();
    assert_eq!(files_on(&home, &items[1]), "README first second");
    assert_item(&items[3], "waiting", "after item 3, which is parked");
    home.autopilot(&["cancel", "3"]).success();
    assert_item(&home.drain()[3], "parked", "cancelled");
}

#[test]
fn a_limit_waits_without_a_slot_or_an_attempt_and_then_resumes() {
    let script = r#"cat > /dev/null; echo '{"type":"start","id":"first"}'
        case "$*" in
        *--resume=first*) touch resumed; echo '{"type":"text","text":"done"}'; echo '{"type":"completed"}';;
        *) echo '{"type":"failed","status":429,"message":"try again in 1s"}';;
        esac"#;
    let home = repository_with_shell_agent();
    home.agent("demo", script, "");
    home.add("demo", "hi", &[]);
    home.add("fake", "touch made", &[]);
    let said = home.autopilot(&["run", "--foreground", "--until-idle", "--slots", "1"]).success();
    let at = |line| said.find(line).unwrap_or_else(|| panic!("{said}"));
    assert!(at("item 1 is waiting: rate_limit") < at("item 2 is done") && at("item 2 is done") < at("item 1 is done"));
    let item = &home.items()[0];
    assert_eq!((files_on(&home, item), &item["attempts"]), ("README resumed".into(), &1.into()));
}

#[test]
fn a_transient_failure_is_retried_a_few_times_and_an_open_breaker_holds_the_next_item() {
    let home = Home::new().with_commit();
    home.add("demo", "demo:500", &[]);
    let item = &home.drain()[0];
    assert_item(item, "parked", "transient");
    assert_eq!(item["attempts"], 3);
    home.add("demo", "demo:write", &[]);
    home.autopilot(&["tick"]).success();
    assert_item(&home.items()[1], "waiting", "breaker is open");
}

#[test]
fn a_cost_or_token_limit_stops_the_tree() {
    let step = r#"{"type":"step_finish","sessionID":"s","part":{"reason":"tool-calls","cost":0.75,"tokens":{"input":90,"output":9}}}"#;
    let home = Home::posing_as("opencode", &format!("echo '{step}'; echo '{step}'; sleep 100")).with_commit();
    home.add("opencode", "hi", &["--max-cost", "1"]);
    home.add("opencode", "hi", &["--max-tokens", "100"]);
    let items = home.drain();
    assert_item(&items[0], "parked", "$1.5000 is over the limit of $1");
    assert_item(&items[1], "parked", "198 tokens");
    assert_eq!(items[0]["cost_usd"], 1.5);
    assert!(!home.processes().iter().any(|process| process.contains("sleep")));
    for (vendor, warning) in [("codex", "never reports cost"), ("claude", "only at the end")] {
        assert_has(
            home.autopilot(&["add", "--cli", vendor, "--prompt", "x", "--max-cost", "1"]).exits(0).stderr,
            warning,
        );
    }
}

#[test]
fn the_projects_script_runs_first_and_is_not_the_agents_work() {
    let home = repository_with_shell_agent();
    home.executable("work/setup", "#!/bin/sh\necho x | tee generated >> touched; echo $PWD >> ~/ran");
    home.commit("harness.config.json", r#"{"launcher": {"postCheckoutScript": "setup"}}"#);
    home.run(&["trust", "--yes"]).success();
    home.add("fake", "cp generated made; echo more >> touched", &[]);
    let added = home.autopilot(&["add", "--cli", "fake", "--prompt", "true"]).exits(0);
    assert_has(added.stderr, "the guard of postCheckoutScript is not in force");
    let items = home.drain();
    assert_item(&items[0], "done", "");
    assert_eq!(files_on(&home, &items[0]), "README harness.config.json made setup touched");
    assert_item(&items[1], "parked", "changed nothing");
    home.autopilot(&["merge", "1"]).success();
    assert!(home.read("ran").ends_with("/work\n"));
}

#[test]
fn a_merge_changes_nothing_on_a_conflict_or_a_dirty_tree() {
    let home = repository_with_shell_agent();
    home.add("fake", "echo theirs > README", &[]);
    home.drain();
    home.write("work/README", "mine\n");
    assert_has(home.autopilot(&["merge", "1"]).exits(1).stderr, "uncommitted changes");
    home.commit("README", "mine\n");
    let head = home.git(&["rev-parse", "HEAD"]);
    assert_has(home.autopilot(&["merge", "1"]).exits(1).stderr, "conflict in README");
    assert_eq!([home.git(&["rev-parse", "HEAD"]), home.git(&["status", "--porcelain"])], [head, String::new()]);
}

#[test]
fn a_cancelled_item_keeps_its_work_until_clean_is_forced() {
    let home = repository_with_shell_agent();
    let agent = Watched::new(start_waiting(&home, &[]));
    home.write("go", "");
    agent.await_end();
    home.drain();
    home.add("fake", "touch draft; echo $$ > ~/up; sleep 100", &[]);
    home.autopilot(&["tick"]).success();
    let agent = Watched::new(home.read("up").trim());
    home.autopilot(&["cancel", "2"]).success();
    assert!(agent.has_ended());
    let draft = std::path::Path::new(home.items()[1]["worktree"].as_str().unwrap()).join("draft");
    assert_has(home.autopilot(&["clean", "2"]).success(), "unmerged work");
    assert!(draft.exists());
    home.autopilot(&["clean", "2", "--force"]).success();
    assert!(!draft.exists());
}

#[test]
fn a_pause_freezes_the_agent_and_its_clock() {
    let home = repository_with_shell_agent();
    let agent = start_waiting(&home, &["--timeout", "2s"]);
    home.autopilot(&["pause"]).success();
    home.add("fake", "touch made", &[]);
    assert_eq!(home.autopilot(&["tick"]).success(), "");
    // What is tested is that this time passes.
    std::thread::sleep(std::time::Duration::from_millis(2200));
    assert_has(std::fs::read_to_string(format!("/proc/{agent}/status")).unwrap(), "(stopped)");
    home.autopilot(&["resume"]).success();
    home.write("go", "");
    home.drain().iter().for_each(|item| assert_item(item, "done", ""));
}

#[test]
fn stop_ends_the_background_loop_and_the_agents_and_keeps_the_items() {
    let home = repository_with_shell_agent();
    home.autopilot(&["run"]).success();
    home.autopilot(&["run"]).refused(&["already running"]);
    let agent = Watched::new(start_waiting(&home, &[]));
    home.autopilot(&["stop"]).success();
    assert!(agent.has_ended());
    assert_item(&home.items()[0], "ready", "stopped");
    assert_has(home.autopilot(&["status"]).success(), "no loop is running");
}

#[test]
fn passes_at_once_start_no_item_twice() {
    let home = repository_with_shell_agent();
    (0..6).for_each(|_| drop(home.add("fake", "echo $PWD >> ~/starts; touch made", &[])));
    let passes: Vec<_> = (0..6).map(|_| home.command(&["autopilot", "tick", "--slots", "6"]).start()).collect();
    passes.into_iter().for_each(|pass| drop(pass.finish().success()));
    home.drain().iter().for_each(|item| assert_item(item, "done", ""));
    assert_eq!(home.read("starts").lines().count(), 6);
}

#[test]
fn a_queue_needs_a_repository_and_a_schema_that_is_known() {
    Home::new().autopilot(&["status"]).refused(&["git repository"]);
    let home = Home::new().with_commit();
    assert_eq!(home.items().len(), 0);
    rusqlite::Connection::open(home.path("work/.git/launcher/queue.sqlite"))
        .unwrap()
        .pragma_update(None, "user_version", 2)
        .unwrap();
    home.autopilot(&["status"]).refused(&["newer launcher"]);
}

#[test]
fn an_item_falls_back_and_a_watcher_sees_it_done() {
    let home =
        Home::posing_as("claude", r#"echo '{"type":"result","is_error":true,"api_error_status":401,"result":"no"}'"#);
    let home = home.with_commit();
    home.add("claude", "demo:write", &["--fallback", "demo"]);
    let mut watching = home.command(&["autopilot", "status", "--watch", "--json"]).start();
    assert_has(watching.line(), r#""state":"ready""#);
    assert_eq!(home.drain()[0]["vendor"], "demo");
    while !watching.line().contains(r#""state":"done""#) {}
}
