//! The queue's scheduler.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::measure::{Target::*, commands, compare, limit, median_ms};
use crate::sessions::{number_after, total};
use crate::support::*;

pub fn run() {
    let home = Home::with_script("echo > ~/up; cat ~/go; exit 1").with_commit();
    home.program("mkfifo").args(["../up", "../go"]).finish().success();
    (0..22).for_each(|_| drop(home.add("fake", "hi", &[])));
    let looping = home.command(&["autopilot", "run", "--foreground", "--slots", "1"]).start();
    home.read("up");
    let refilled = median_ms(21, || {
        home.write("go", "");
        let freed = Instant::now();
        home.read("up");
        freed.elapsed()
    });
    limit("Queue: from one agent's end to the next one's start, git included", refilled, 50.0, "ms");
    sleep(Duration::from_secs(1));
    let switches =
        || total(&[looping.child.id().into()], "status", |it| number_after(it, "\nvoluntary_ctxt_switches:"));
    let before = switches();
    sleep(Duration::from_secs(3));
    limit("Queue: the loop's wake-ups in 3 idle seconds", (switches() - before) as f64, 0.0, "times");
    home.autopilot(&["stop"]).success();

    let [few, many] = [100, 10_000].map(|count| {
        let home = Home::new().with_commit();
        home.add("demo", "demo:write", &[]);
        home.drain();
        let copy = "WITH RECURSIVE n(i) AS (SELECT 2 UNION SELECT i + 1 FROM n WHERE i < ?)
                    INSERT INTO items SELECT i, live, item FROM n, items WHERE id = 1";
        rusqlite::Connection::open(home.path("work/.git/launcher/queue.sqlite"))
            .unwrap()
            .execute(copy, [count])
            .unwrap();
        home
    });
    let passes = commands(50, &mut many.command(&["autopilot", "tick"]), &mut few.command(&["autopilot", "tick"]));
    compare("Queue: a pass over 10,000 finished items", "100 items", passes, Within(2.0));
}
