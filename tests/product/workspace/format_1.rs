//! Items that 0.1.0 left in a queue go on, and keep what was known of their by-products.

use serde_json::json;

use super::*;

/// Stores an item as 0.1.0 did, after these stages in its worktree.
fn stored_item(home: &Home, state: &str, step: &str) -> Value {
    home.items();
    let (folder, base) = (home.path("worktree"), home.git(&["rev-parse", "HEAD"]));
    let trees = home.sh("git worktree add -q -b autopilot/1-old ../worktree; cd ../worktree
        tree() { GIT_INDEX_FILE=~/index git add -A; GIT_INDEX_FILE=~/index git write-tree; }
        echo x > by-script; tree; echo x > made; tree; echo x > by-check; tree");
    let [prepared, worked, last] = trees.lines().collect::<Vec<_>>()[..] else { panic!("{trees}") };
    let is_done = state == "done";
    let commit = is_done.then(|| home.sh("cd ../worktree; git add made; git commit -qm task; git rev-parse HEAD"));
    let item = json!({
        "state": state, "reason": "the check exited with code 1", "vendor": "fake", "title": "task", "after": null,
        "not_before": null, "worker": null, "step": step, "branch": "autopilot/1-old", "worktree": folder, "attempts": 1,
        "failures": 0, "crashes": 0, "cost_usd": null, "conversation": null, "setback": null, "answer": "finished",
        "usage": { "input_tokens": 0, "output_tokens": 0, "cached_input_tokens": null, "reasoning_tokens": null },
        "base": base, "prepared_tree": prepared, "worked_tree": worked, "final_tree": is_done.then_some(last),
        "commit": commit, "merged": false, "cleaned": false,
    });
    let spec = json!({
        "vendor": "fake", "prompt": "touch more", "model": null, "effort": null, "account": null, "role": null,
        "permission": null, "check": "echo x > by-check", "budget": { "max_usd": null, "max_tokens": null },
        "timeout": null, "fallback": [], "no_guards": false, "config_dir": null, "start": "refs/heads/main", "subfolder": "",
    });
    let settings = r#"{"slots":2,"paused_since":null,"paused_for":{"secs":3,"nanos":0},"looping":null}"#;
    let database = rusqlite::Connection::open(home.path("work/.git/launcher/queue.sqlite")).unwrap();
    database.execute("INSERT INTO items VALUES (1, 0, ?)", [item.to_string()]).unwrap();
    database.execute("INSERT INTO specs VALUES (1, ?)", [spec.to_string()]).unwrap();
    database.execute("INSERT INTO settings VALUES (1, ?)", [settings]).unwrap();
    home.items().remove(0)
}

#[test]
fn a_done_item_is_merged_and_cleaned() {
    let home = project();
    let item = stored_item(&home, "done", "commit");
    home.commit("other", "");
    home.merge(&item);
    assert_eq!(home.git(&["ls-files"]), "README\nmade\nother");
    assert_has(home.clean(&item), "cleaned item 1");
}

#[test]
fn a_parked_item_is_retried_without_its_by_products() {
    let home = project();
    let item = stored_item(&home, "parked", "check");
    assert_eq!(home.changed_by(&home.retry(&item)), "made more");
}
