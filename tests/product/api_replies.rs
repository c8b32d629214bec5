//! An API's reply is `ok` only if it ended normally and all of it could be read.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::{Value, json};

use crate::support::*;

const PROVIDERS: [&str; 3] = ["openai", "anthropic", "google"];

/// The result of a turn that gets this response.
fn ask_in(home: &Home, provider: &str, status: u16, body: impl Into<Vec<u8>>) -> Value {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let mut response = format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\n\r\n").into_bytes();
    response.extend(body.into());
    thread::spawn(move || {
        let mut connection = BufReader::new(listener.accept().unwrap().0);
        read_request(&mut connection);
        connection.get_mut().write_all(&response)
    });
    home.config("config.toml", "api.retries = 0");
    home.run(&["api", "--provider", provider, "--base-url", &url, "--prompt", "hi", "--json"]).result()
}

fn ask(provider: &str, body: impl Into<Vec<u8>>) -> Value {
    ask_in(&Home::new(), provider, 200, body)
}

fn data(event: Value) -> String {
    format!("data: {event}\n\n")
}

fn choice(choice: Value) -> String {
    data(json!({ "model": "m", "choices": [choice] }))
}

fn delta(delta: Value) -> String {
    data(json!({ "type": "content_block_delta", "delta": delta }))
}

fn parts(parts: Value) -> String {
    data(json!({ "candidates": [{ "content": { "parts": parts } }] }))
}

fn say(provider: &str, content: impl Into<Value>) -> String {
    let content = content.into();
    match provider {
        "openai" => choice(json!({ "delta": { "content": content } })),
        "anthropic" => delta(json!({ "type": "text_delta", "text": content })),
        _ => parts(json!([{ "text": content }])),
    }
}

fn end_with(provider: &str, reason: impl Into<Value>) -> String {
    let reason = reason.into();
    match provider {
        "openai" => choice(json!({ "delta": {}, "finish_reason": reason })) + "data: [DONE]\n\n",
        "anthropic" => {
            data(json!({ "type": "message_delta", "delta": { "stop_reason": reason } }))
                + &data(json!({ "type": "message_stop" }))
        }
        _ => data(json!({ "candidates": [{ "finishReason": reason }] })),
    }
}

fn end(provider: &str) -> String {
    match provider {
        "openai" => end_with(provider, "stop"),
        "anthropic" => end_with(provider, "end_turn"),
        _ => end_with(provider, "STOP"),
    }
}

/// A reply that would be whole, but for what comes in its middle.
fn interrupted(provider: &str, middle: impl AsRef<[u8]>) -> Value {
    ask(provider, [say(provider, "Half").as_bytes(), middle.as_ref(), end(provider).as_bytes()].concat())
}

#[track_caller]
fn assert_partial(result: &Value, class: &str, cause: &str) {
    assert_class(result, class);
    assert_eq!([&result["text"], &result["partial"]], [&json!("Half"), &json!(true)], "{result}");
    assert_has(&result["message"], cause);
}

#[test]
fn an_error_of_any_shape_in_mid_stream_is_a_partial_failure() {
    for provider in PROVIDERS {
        for (error, class) in [
            (r#"error: {"code":500,"message":"the cause"}"#, "transient"),
            ("error: the cause", "unknown"),
            ("event: error\ndata: {\"message\":\"the cause\"}", "unknown"),
            ("event: error\ndata: overloaded is the cause", "transient"),
            (r#"data: {"error":"the cause","error_type":"overloaded"}"#, "transient"),
            (r#"data: {"object":"error","message":"the cause","code":"429"}"#, "rate_limit"),
            (r#"data: {"type":"error","message":"the cause"}"#, "unknown"),
            (r#"data: {"errors":[{"message":"the cause"}]}"#, "unknown"),
            (r#"data: {"detail":"the cause"}"#, "unknown"),
            ("{\n  \"error\": {\n    \"code\": 503,\n    \"message\": \"the cause\"\n  }\n}", "transient"),
        ] {
            assert_partial(&interrupted(provider, format!("{error}\n\n")), class, "the cause");
        }
        assert_partial(&ask(provider, say(provider, "Half") + "error: the cause"), "unknown", "the cause");
    }
    let in_choice = choice(json!({ "delta": { "content": "" }, "error": { "code": 502, "message": "the cause" } }));
    assert_partial(&interrupted("openai", in_choice), "transient", "the cause");
}

#[test]
fn an_abnormal_or_unknown_finish_reason_is_a_partial_failure() {
    for (provider, reason, class) in [
        ("openai", "abort", "transient"),
        ("openai", "insufficient_system_resource", "transient"),
        ("openai", "model_length", "context_overflow"),
        ("openai", "tool_calls", "unknown"),
        ("openai", "repetition", "unknown"),
        ("openai", "sensitive", "denied"),
        ("anthropic", "pause_turn", "unknown"),
        ("anthropic", "tool_use", "unknown"),
        ("google", "IMAGE_SAFETY", "denied"),
        ("google", "MALFORMED_FUNCTION_CALL", "unknown"),
    ] {
        assert_partial(&interrupted(provider, end_with(provider, reason)), class, reason);
    }
    let native = choice(json!({ "finish_reason": "stop", "native_finish_reason": "network_error" }));
    assert_partial(&interrupted("openai", native), "transient", "network_error");
    assert_partial(&interrupted("anthropic", end_with("anthropic", Value::Null)), "transient", "stop reason");
    let call = choice(json!({ "delta": { "content": "", "tool_calls": [{ "id": "c" }] } }));
    assert_partial(&interrupted("openai", call), "unknown", "called a tool");
    assert_partial(&interrupted("google", parts(json!([{ "functionCall": {} }]))), "unknown", "called a tool");
}

#[test]
fn the_normal_endings_of_compatible_servers_are_ok() {
    for reason in [json!("eos"), json!("eos_token"), json!("stop_sequence"), json!("STOP"), json!(null)] {
        assert_class(&ask("openai", say("openai", "Whole") + &end_with("openai", reason)), "ok");
    }
    let native = choice(json!({ "delta": {}, "finish_reason": "stop", "native_finish_reason": "completed" }));
    assert_class(&ask("openai", say("openai", "Whole") + native.trim_end()), "ok");
}

#[test]
fn content_that_cannot_be_read_is_a_failure_and_never_a_gap() {
    for provider in PROVIDERS {
        let unknown_event = data(json!({ "type": "new", "content": "not " }));
        for middle in ["data: {\"cut\n\n".into(), "data: not \n\n".into(), say(provider, 7), unknown_event] {
            assert_partial(&interrupted(provider, middle), "unknown", "cannot be read");
        }
        let latin1: Vec<u8> =
            say(provider, "caf?").bytes().map(|byte| if byte == b'?' { 0xe9 } else { byte }).collect();
        assert_partial(&interrupted(provider, latin1), "unknown", "UTF-8");
    }
    for (provider, image) in [
        ("openai", say("openai", json!([{ "type": "image_url", "image_url": { "url": "data:" } }]))),
        ("openai", choice(json!({ "delta": { "content": "", "images": [{}] } }))),
        ("anthropic", data(json!({ "type": "content_block_start", "content_block": { "type": "image" } }))),
        ("google", parts(json!([{ "inlineData": { "mimeType": "image/png" } }]))),
    ] {
        assert_partial(&interrupted(provider, image), "unknown", "cannot be read");
    }
}

#[test]
fn a_connection_that_ends_within_an_event_is_transient() {
    for provider in PROVIDERS {
        assert_partial(&ask(provider, say(provider, "Half") + "data: {\"cut"), "transient", "ended before");
    }
}

#[test]
fn a_list_of_parts_gives_its_text_and_no_thinking() {
    let thinking = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "hm" }] });
    let content = json!([thinking, { "type": "text", "text": "Do " }, { "type": "text", "text": "not " }]);
    let streamed = say("openai", content.clone()) + &say("openai", "delete it.") + &end("openai");
    assert_eq!(ask("openai", streamed)["text"], "Do not delete it.");
    let whole = json!({ "choices": [{ "message": { "content": content }, "finish_reason": "stop" }] });
    assert_eq!(ask("openai", whole.to_string())["text"], "Do not ");
}

#[test]
fn harmless_extras_change_nothing_and_missing_usage_stays_null() {
    let pings = ": ping\n\nevent: ping\ndata: 12:00\n\ndata:\n\nretry: 5\n\ndata: {\"type\":\"ping\"}\n\n";
    for (provider, extra) in [
        ("openai", data(json!({ "choices": [], "prompt_filter_results": [{}], "error": null, "usage": {} }))),
        ("openai", choice(json!({ "content_filter_results": { "hate": {} }, "finish_reason": "" }))),
        ("openai", choice(json!({ "delta": { "content": null, "reasoning_content": "hm", "tool_calls": [] } }))),
        ("openai", data(json!({ "choices": [], "usage": { "prompt_tokens": 0, "completion_tokens": 0 } }))),
        ("anthropic", data(json!({ "type": "message_start", "message": { "content": [], "usage": {} } }))),
        ("anthropic", delta(json!({ "type": "thinking_delta", "thinking": "hm" }))),
        ("anthropic", data(json!({ "type": "new_event", "index": 1 }))),
        ("google", parts(json!([{ "text": "hm", "thought": true }, { "text": "", "thoughtSignature": "s" }]))),
    ] {
        let result = interrupted(provider, extra + pings);
        assert_eq!([&result["class"], &result["text"], &result["usage"]], [&json!("ok"), &json!("Half"), &json!(null)]);
    }
}

#[test]
fn thinking_that_is_only_in_the_total_counts_as_output() {
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 42 });
    assert_eq!(interrupted("openai", data(json!({ "choices": [], "usage": usage })))["usage"]["output_tokens"], 32);
}

#[test]
fn a_wrapped_or_detailed_error_keeps_its_cause_and_class() {
    let wrapped =
        |code, raw: Value| json!({ "message": "Provider returned error", "code": code, "metadata": { "raw": raw } });
    let spent = json!({ "error": { "code": "insufficient_quota", "message": "pay up" } });
    let google = |message, detail| json!({ "status": "RESOURCE_EXHAUSTED", "message": message, "details": [detail] });
    for (provider, status, error, class, cause) in [
        ("openai", 400, wrapped(400, "prompt is too long".into()), "context_overflow", "too long"),
        ("openai", 429, wrapped(429, spent.to_string().into()), "quota", "pay up"),
        ("openai", 429, json!({ "message": "Request too large for m" }), "context_overflow", "too large"),
        ("openai", 400, json!({ "code": "content_filter", "message": "filtered" }), "denied", "filtered"),
        ("google", 429, google("limit: 0", json!({ "retryDelay": "41s" })), "quota", "limit: 0"),
        ("google", 429, google("spent", json!({ "retryDelay": "43384s" })), "quota", "spent"),
        ("google", 429, google("exceeded your current quota", json!({ "retryDelay": "41s" })), "rate_limit", "quota"),
    ] {
        let result = ask_in(&Home::new(), provider, status, json!({ "error": error }).to_string());
        assert_class(&result, class);
        assert_has(&result["message"], cause);
        assert_eq!(result["retry_after_s"] == 41, class == "rate_limit", "{result}");
    }
}

#[test]
fn an_excerpt_holds_no_part_of_a_secret() {
    let secret = "Zq8abcdefghijklmnopqrstuvwxyz0123456789";
    let mut home = Home::new();
    home.set("MY_TOKEN", secret);
    let page = ask_in(&home, "openai", 502, format!("<p>{} {secret}</p>", "x".repeat(180)));
    let event = ask_in(&home, "openai", 200, format!("data: {} {secret}\n\n", "x".repeat(380)));
    for result in [page, event] {
        assert!(result["message"].as_str().unwrap().ends_with("xxx"), "{result}");
    }
}

#[test]
#[cfg(unix)]
fn the_end_of_a_programs_output_holds_no_part_of_a_secret() {
    let mut home = Home::new();
    home.set("MY_TOKEN", "Zq8abcdefghijklmnopqrstuvwxyz0123456789");
    let keys = "adapter = 'text'\nclassifier = 'patterns'\nsettings.rules = [{ stdout = 'failed', class = 'auth' }]";
    home.agent("fake", "printf '%s failed %01470d' $MY_TOKEN 0", keys);
    let result = home.turn("fake", "hi", &[]);
    assert!(result["message"].as_str().unwrap().starts_with("failed 000"), "{result}");
}

#[test]
fn a_gateways_own_usage_and_cost_are_read() {
    let ending = json!([{ "delta": { "content": "Hi" }, "finish_reason": "stop" }]);
    let usage = json!({ "prompt_tokens": 3, "completion_tokens": 4, "cost": 0.25, "is_byok": false });
    let groq = ask("openai", data(json!({ "choices": ending, "x_groq": { "usage": usage } })));
    assert_eq!(groq["usage"]["output_tokens"], 4);
    assert_eq!(ask("openai", data(json!({ "choices": ending, "usage": usage })))["cost_usd"], 0.25);
}

#[test]
fn a_character_that_is_cut_between_two_events_is_whole() {
    for provider in PROVIDERS {
        let body = say(provider, "a FIRST") + &say(provider, r"SECOND \ud83d") + &end(provider);
        let result = ask(provider, body.replace("FIRST", r"\ud83d").replace("SECOND", r"\uDE00"));
        assert_eq!(result["text"], r"a 😀 \ud83d", "{provider}");
    }
}
