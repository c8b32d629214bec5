//! Every attempt counts towards a turn's usage and cost.

use serde_json::json;

use crate::support::*;

/// Its `claude` spends $3.50, and then meets a limit.
fn home_with_a_limited_vendor() -> Home {
    let result = json!({
        "type": "result", "is_error": true, "api_error_status": 429, "result": "limit", "total_cost_usd": 3.5,
        "usage": { "input_tokens": 900_000, "output_tokens": 10 },
    });
    Home::posing_as("claude", &format!("echo '{result}'"))
}

fn opencode_spending(usd: f64) -> String {
    let text = json!({ "type": "text", "sessionID": "s", "part": { "text": "done" } });
    let part = json!({ "reason": "stop", "cost": usd, "tokens": { "input": 90, "output": 9 } });
    format!("touch made; echo '{text}'; echo '{}'", json!({ "type": "step_finish", "sessionID": "s", "part": part }))
}

#[test]
fn a_failed_vendors_spending_is_in_the_total_and_under_its_attempt() {
    let home = home_with_a_limited_vendor();
    home.agent("opencode", &opencode_spending(0.25), "");
    let result = home.turn("claude", "hi", &["--fallback", "opencode"]);
    assert_class(&result, "ok");
    assert_eq!((&result["cost_usd"], &result["usage"]["input_tokens"]), (&json!(3.75), &json!(900_090)));
    let attempt = &result["attempts"][0];
    assert_eq!((&attempt["cost_usd"], &attempt["usage"]["output_tokens"]), (&json!(3.5), &json!(10)));
}

#[test]
fn the_last_failure_is_counted_once() {
    let home = home_with_a_limited_vendor();
    let result = home.turn("demo", "demo:429", &["--fallback", "claude"]);
    assert_eq!((&result["cost_usd"], result["attempts"].as_array().unwrap().len()), (&json!(3.5), 2), "{result}");
}

#[test]
fn a_sum_that_lacks_a_vendors_share_says_so() {
    let home = home_with_a_limited_vendor();
    assert_eq!(home.turn("claude", "hi", &[])["usage_incomplete"], false);
    home.run(&["health", "reset"]).success();
    home.agent("fake", "echo hi", "adapter = 'text'");
    let result = home.turn("claude", "hi", &["--fallback", "fake"]);
    assert_eq!((&result["cost_usd"], &result["usage_incomplete"]), (&json!(3.5), &json!(true)));
    assert_has(&result["warnings"], "`fake`");
}

#[test]
fn an_items_limit_covers_every_vendor_that_it_tried() {
    let home = home_with_a_limited_vendor().with_commit();
    home.agent("opencode", &opencode_spending(1.0), "");
    home.add("claude", "hi", &["--fallback", "opencode", "--max-cost", "4"]);
    let item = &home.drain()[0];
    assert_item(item, "parked", "$4.5000 is over the limit");
    assert_eq!(item["cost_usd"], 4.5);
}

#[test]
fn an_api_request_that_broke_off_is_counted() {
    let model = Model::start(|request| Reply::cue(if request.number == 0 { "stream-error" } else { "ok" }));
    let arguments = ["api", "--provider", "anthropic", "--base-url", &model.url, "--prompt", "hi", "--json"];
    let usage = &Home::new().run(&arguments).result()["usage"];
    assert_eq!((&usage["input_tokens"], &usage["output_tokens"]), (&json!(50), &json!(8)));
}

#[test]
fn thinking_that_broke_off_uncounted_is_said_to_be_missing() {
    let thinking = json!({ "choices": [{ "delta": { "reasoning": "Hmm" } }] });
    let model = Model::start(move |request| match request.number {
        0 => Reply::http(200, &[("content-type", "text/event-stream")], format!("data: {thinking}\n\n")),
        _ => Reply::say("Done"),
    });
    let url = format!("{}/v1", model.url);
    let result =
        Home::new().run(&["api", "--provider", "openai", "--base-url", &url, "--prompt", "hi", "--json"]).result();
    assert_class(&result, "ok");
    assert_eq!(result["usage_incomplete"], true);
}
