//! Failures that waiting cannot mend. None is retried for long, though the window is minutes.

use super::*;

const BOUNDED: [&str; 2] = ["--timeout", "45s"];
const TOO_LARGE: &str = "Request too large for a model on tokens per min (TPM): Limit 30000, Requested 45000.";

fn api_error(status: u16, kind: &str, message: &str) -> Reply {
    Reply::error(status, json!({ "type": "error", "error": { "type": kind, "code": kind, "message": message } }))
}

fn events(events: &[Value]) -> String {
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}

fn claudes_answer(stop_reason: &str, headers: &[(&str, &str)]) -> Reply {
    let message = json!({
        "id": "m", "type": "message", "role": "assistant", "model": "claude-opus-5-5", "content": [],
        "usage": { "input_tokens": 1, "output_tokens": 1 },
    });
    let body = events(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
        json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": "words" } }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": { "output_tokens": 1 } }),
        json!({ "type": "message_stop" }),
    ]);
    Reply::http(200, &[&[("content-type", "text/event-stream")], headers].concat(), body)
}

fn subscriber(reply: Reply) -> Value {
    let (mut rig, _model) = play(Rig::new("claude"), [reply]);
    let login = json!({
        "accessToken": "sk-ant-oat01-fake", "refreshToken": "sk-ant-ort01-fake", "expiresAt": 4_102_444_800_000_u64,
        "scopes": ["user:inference", "user:profile"], "subscriptionType": "max",
    });
    rig.home.write(".claude/.credentials.json", json!({ "claudeAiOauth": login }).to_string());
    rig.home.set("ANTHROPIC_API_KEY", "");
    rig.turn("hi", &BOUNDED)
}

#[test]
fn claudes_credits_seats_and_caps_are_quota() {
    for (reason, class) in [
        ("out_of_credits", "quota"),
        ("seat_tier_level_disabled", "quota"),
        ("member_level_disabled", "quota"),
        ("group_zero_credit_limit", "quota"),
        ("org_service_level_disabled", "auth"),
    ] {
        let headers = [
            ("content-type", "application/json"),
            ("anthropic-ratelimit-unified-status", "rejected"),
            ("anthropic-ratelimit-unified-representative-claim", "overage"),
            ("anthropic-ratelimit-unified-overage-status", "rejected"),
            ("anthropic-ratelimit-unified-overage-disabled-reason", reason),
        ];
        let body = json!({ "type": "error", "error": { "type": "rate_limit_error", "message": "Try again later." } });
        assert_class(&subscriber(Reply::http(429, &headers, body)), class);
    }
}

#[test]
fn claudes_paid_overage_is_mentioned() {
    let headers = [
        ("anthropic-ratelimit-unified-status", "rejected"),
        ("anthropic-ratelimit-unified-representative-claim", "five_hour"),
        ("anthropic-ratelimit-unified-overage-status", "allowed"),
    ];
    let result = subscriber(claudes_answer("end_turn", &headers));
    assert_answer(&result, "words");
    assert_has(&result["warnings"], "paid usage credits");
}

#[test]
fn claudes_failures_are_told_by_the_servers_words() {
    for (reply, class) in [
        (Reply::error(429, json!({ "message": "Too many tokens per day, please wait before trying again." })), "quota"),
        (api_error(429, "rate_limit_error", "You have reached your API usage limits."), "quota"),
        (api_error(429, "rate_limit_error", TOO_LARGE), "context_overflow"),
        (api_error(400, "invalid_request_error", "Output blocked by content filtering policy"), "denied"),
        (api_error(400, "invalid_request_error", "This organization has been disabled."), "auth"),
        (claudes_answer("model_context_window_exceeded", &[]), "context_overflow"),
        (claudes_answer("never_heard_of", &[]), "unknown"),
    ] {
        let (rig, _model) = play(Rig::new("claude"), [reply]);
        let result = rig.turn("hi", &BOUNDED);
        assert_class(&result, class);
        assert_eq!(result["retry_after_s"], Value::Null, "{result}");
    }
}

#[test]
fn claude_without_a_clouds_credentials_is_auth() {
    for cloud in ["BEDROCK", "VERTEX"] {
        let mut rig = Rig::new("claude");
        rig.home.set(&format!("CLAUDE_CODE_USE_{cloud}"), "1");
        rig.home.set(&format!("ANTHROPIC_{cloud}_BASE_URL"), &rig.stub.url);
        rig.home.set("AWS_REGION", "us-east-1").set("AWS_EC2_METADATA_DISABLED", "true");
        rig.home.set("CLOUD_ML_REGION", "us-east5").set("ANTHROPIC_VERTEX_PROJECT_ID", "project");
        rig.home.set("METADATA_SERVER_DETECTION", "none");
        let result = rig.turn("hi", &BOUNDED);
        assert_class(&result, "auth");
        assert!(result["retries"].as_u64() <= Some(1), "{result}");
    }
}

#[test]
fn codexs_failures_have_their_classes() {
    let streamed = |event: Value| Reply::http(200, &[("content-type", "text/event-stream")], events(&[event]));
    let failed = |error: Value| streamed(json!({ "type": "response.failed", "response": { "error": error } }));
    for (reply, class) in [
        (api_error(429, "api_key_spend_limit_exceeded", ""), "quota"),
        (api_error(429, "project_spend_limit_exceeded", ""), "quota"),
        (api_error(429, "usage_not_included", ""), "quota"),
        (failed(json!({ "code": "rate_limit_exceeded", "message": TOO_LARGE })), "context_overflow"),
        (api_error(400, "content_filter", "The response was filtered."), "denied"),
        (Reply::cue("refusal"), "denied"),
        (failed(json!({ "code": "bio_policy" })), "denied"),
        (failed(json!({ "code": "inference_hook_denied" })), "denied"),
        (failed(json!({ "code": "misalignment_policy_violation" })), "denied"),
        (failed(json!({ "code": "policy_capacity_unavailable" })), "transient"),
    ] {
        let (rig, _model) = play(Rig::new("codex"), [reply]);
        let result = rig.turn("hi", &BOUNDED);
        assert_class(&result, class);
        assert!(result["retries"].as_u64() <= Some(1), "{result}");
    }
}

#[test]
fn a_logged_out_codex_is_auth() {
    let rig = Rig::new("codex");
    rig.home.write(".codex/config.toml", "analytics.enabled = false\ncheck_for_update_on_startup = false");
    let result = rig.turn("hi", &BOUNDED);
    assert_class(&result, "auth");
    assert_has(&result["hint"], "codex login");
}

#[test]
fn codex_takes_the_effort_ultra() {
    assert_answer(&Rig::new("codex").turn("hi", &["--effort", "ultra"]), "Hello from the stub.");
}
