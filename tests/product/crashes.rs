//! The queue, while its processes are killed at random.

use std::time::Duration;

use crate::autopilot::repository_with_shell_agent;
use crate::support::*;

/// The lock is held by the agent and its child, so a second agent beside either of them is seen.
const TASK: &str = "flock -n $PWD.lock sh -c 'echo work > made; sleep 0.01' || [ $? != 1 ] || echo $PWD >> ~/doubled";

#[test]
fn two_hundred_kills_lose_and_double_nothing() {
    let (home, mut random, mut kills) = (repository_with_shell_agent(), fastrand::Rng::with_seed(7), 0);
    let retry_parked = |items: &[serde_json::Value]| {
        let parked = items.iter().filter(|item| item["state"] == "parked");
        parked.for_each(|item| drop(home.autopilot(&["retry", item["id"].as_str().unwrap()]).success()));
    };
    while kills < 200 {
        let items = home.items();
        retry_parked(&items);
        if items.iter().filter(|item| item["state"] != "done").count() < 3 {
            home.add("fake", TASK, &["--check", "test -s made"]);
        }
        home.autopilot(&["run"]);
        std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
        // The loop, a worker, a supervisor, git, an agent or a check.
        kills += random.choice(home.watch_processes()).map(|victim| victim.kill()).iter().count();
    }
    home.autopilot(&["stop"]).success();
    for _ in 0..3 {
        retry_parked(&home.items());
        home.drain();
    }
    let (items, base) = (home.items(), home.git(&["rev-parse", "HEAD"]));
    assert!(items.len() > 5, "{items:?}");
    for (item, id) in items.iter().zip(1..) {
        assert_item(item, "done", "");
        let branch = item["branch"].as_str().unwrap();
        assert_eq!(item["id"], id.to_string());
        assert_eq!(
            [home.git(&["rev-parse", &format!("{branch}^")]), home.git(&["show", &format!("{branch}:made")])],
            [&base, "work"]
        );
    }
    assert!(!home.path("doubled").exists(), "{}", home.read("doubled"));
    home.watch_processes().iter().for_each(Watched::await_end);
}
