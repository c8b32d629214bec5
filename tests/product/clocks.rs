//! Which time counts towards a limit, and how long an outage is outlasted. Passing time is what these test.

use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const ANSWER: &str = r#"echo '{"type":"result","result":"FINAL"}'"#;
const TOOL: &str = r#"echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Bash","input":{"command":"make test"}}]}}'"#;
const TOOL_RESULT: &str = r#"echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t"}]}}'"#;

fn retry(delay_s: u64) -> String {
    let event = json!({
        "type": "system", "subtype": "api_retry", "error": "server_error", "error_status": 500,
        "retry_delay_ms": delay_s * 1000,
    });
    format!("echo '{event}'")
}

fn claude(lines: &[&str], flags: &[&str]) -> Value {
    Home::posing_as("claude", &lines.join("\n")).turn("claude", "hi", flags)
}

#[test]
fn the_idle_clock_stops_while_a_tool_runs_and_goes_on_after_it() {
    assert_class(&claude(&[TOOL, "sleep 3", TOOL_RESULT, ANSWER], &["--idle-timeout", "2s"]), "ok");
    assert_class(&claude(&[TOOL, TOOL_RESULT, "sleep 100"], &["--idle-timeout", "1s"]), "timeout");
}

#[test]
fn a_tool_that_is_cut_off_is_named() {
    let result = claude(&[TOOL, "sleep 100"], &["--timeout", "2s"]);
    assert_class(&result, "timeout");
    assert_has(&result["warnings"], "make test");
}

#[test]
fn a_wait_that_the_vendor_announced_is_no_silence() {
    assert_class(&claude(&[&retry(3), "sleep 3", ANSWER], &["--idle-timeout", "2s"]), "ok");
}

#[test]
fn a_suspended_launcher_has_no_timeout() {
    let home = Home::with_script("echo started; cat ~/go; echo finished");
    home.program("mkfifo").arg("../go").finish().success();
    let mut running = home.cli("fake", "hi", &["--timeout", "3s", "--idle-timeout", "3s"]).start();
    assert_eq!(running.line(), "started");
    running.signal(Signal::STOP);
    sleep(Duration::from_millis(3500));
    running.signal(Signal::CONT);
    home.write("go", "");
    assert_eq!(running.finish().success(), "finished\n");
}

#[test]
fn an_outage_is_outlasted_unless_a_fallback_can_take_over() {
    let outage = retry(60);
    assert_eq!(claude(&[&outage, ANSWER], &[])["text"], "FINAL");
    assert_eq!(claude(&[TOOL, TOOL_RESULT, &outage, ANSWER], &["--fallback", "demo"])["text"], "FINAL");
    assert_eq!(claude(&[&outage, ANSWER], &["--fallback", "demo"])["vendor"], "demo");
    assert_eq!(claude(&[&outage, ANSWER], &["--fallback", "demo", "--retry-for", "2m"])["text"], "FINAL");
    assert_class(&claude(&[&retry(600), ANSWER], &[]), "transient");
}

fn api(home: &Home, model: &Model, flags: &[&str]) -> Value {
    let arguments = ["api", "--provider", "anthropic", "--base-url", &model.url, "--prompt", "hi", "--json"];
    home.run(&[&arguments, flags].concat()).result()
}

#[test]
fn an_api_outage_is_outlasted() {
    let model = Model::start(|request| Reply::cue(if request.number < 4 { "overloaded" } else { "ok" }));
    let result = api(&Home::new(), &model, &[]);
    assert_eq!((&result["class"], &result["retries"]), (&json!("ok"), &json!(4)), "{result}");
}

#[test]
fn retrying_is_counted_from_the_first_failure() {
    let model = Model::start(|request| match request.number {
        0 => {
            sleep(Duration::from_millis(1500));
            Reply::cue("stream-error")
        }
        _ => Reply::cue("ok"),
    });
    assert_class(&api(&Home::new(), &model, &["--retry-for", "1s"]), "ok");
}

#[test]
fn a_server_on_this_machine_that_is_not_running_is_soon_given_up_on() {
    let url = format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let result =
        Home::new().run(&["api", "--provider", "openai", "--base-url", &url, "--prompt", "hi", "--json"]).result();
    assert_eq!((&result["class"], &result["retries"]), (&json!("transient"), &json!(3)), "{result}");
}

#[test]
fn any_retry_after_gives_a_bounded_wait() {
    let in_an_hour = jiff::Timestamp::now().as_second() + 3600;
    let week = 7 * 86_400;
    for (header, least, most) in [
        (in_an_hour.to_string(), 3000, 3600),
        (format!("{in_an_hour}000"), 3000, 3600),
        ("999999999".into(), week, week),
        ("1e19".into(), week, week),
        ("Fri, 31 Dec 9999 23:59:59 GMT".into(), week, week),
    ] {
        let home = Home::new();
        let model = Model::start(move |_| Reply::http(429, &[("retry-after", &header)], "{}"));
        let result = api(&home, &model, &[]);
        assert!((least..=most).contains(&result["retry_after_s"].as_u64().unwrap()), "{result}");
        assert_has(home.run(&["health"]).success(), "cooldown");
    }
}

#[test]
fn a_stalled_stderr_holds_off_no_timeout() {
    let home = Home::with_script("yes 'a line of noise' | head -c 1000000 >&2; sleep 100");
    let (_unread, mut stderr) = std::io::pipe().unwrap();
    stderr.write_all(&[b'.'; 60_000]).unwrap();
    let finished = home.cli("fake", "hi", &["--diag", "--timeout", "1s"]).stderr(stderr).finish();
    finished.exits(124);
}

#[test]
fn each_event_has_its_own_time_and_is_on_disk_before_a_wait() {
    let home = Home::with_script("touch made").with_commit();
    home.add("fake", "hi", &["--check", "cp ~/work/.git/launcher/1.jsonl ~/seen; sleep 1"]);
    assert_item(&home.drain()[0], "done", "");
    let is_check = |event: &Value| event["kind"] == "step" && event["payload"]["step"] == "check";
    assert!(json_lines(&home.read("seen")).iter().any(is_check));
    let events = json_lines(&home.read("work/.git/launcher/1.jsonl"));
    let times: Vec<jiff::Timestamp> = events
        .iter()
        .filter(|event| is_check(event))
        .map(|event| event["ts"].as_str().unwrap().parse().unwrap())
        .collect();
    assert!(times.last().unwrap().duration_since(times[0]).as_secs() >= 1, "{times:?}");
}

/// A laptop's sleep moves the time of day, and no timer.
const JUMPING_CLOCK: &str = r#"
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && access(getenv("SLEPT"), F_OK) == 0) time->tv_sec += 8 * 3600;
    return result;
}"#;

#[test]
fn an_item_that_fell_due_during_a_laptops_sleep_is_started() {
    let script = r#"if [ -e "$SLEPT" ]; then touch made; else echo 'resets in 2h' >&2; exit 1; fi"#;
    let mut home = Home::new().with_commit();
    home.agent(
        "fake",
        script,
        "adapter = 'text'\nclassifier = 'patterns'\nsettings.rules = [{ stderr = 'resets', class = 'quota' }]",
    );
    home.write("clock.c", JUMPING_CLOCK);
    home.program("cc").args(["-shared", "-fPIC", "-o", "../clock.so", "../clock.c"]).finish().success();
    let (library, slept) = (home.path("clock.so"), home.path("slept"));
    home.set("LD_PRELOAD", library).set("SLEPT", slept);
    home.add("fake", "hi", &[]);
    let mut running = home.command(&["autopilot", "run", "--foreground", "--until-idle"]).start();
    while !running.line().contains("is waiting") {}
    // By then the loop has made its last pass.
    sleep(Duration::from_millis(500));
    home.write("slept", "");
    assert_has(running.finish().success(), "item 1 is done");
}
