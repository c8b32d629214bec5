//! `launcher api`, against the stub and against servers that misbehave.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};

use crate::support::*;

const PROVIDERS: [&str; 3] = ["openai", "anthropic", "google"];
const KEY: &str = "key-for-the-tests";
const STREAM: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";

fn api(home: &Home, provider: &str, url: &str, prompt: &str, flags: &[&str]) -> std::process::Command {
    home.command(&[&["api", "--provider", provider, "--base-url", url, "--prompt", prompt], flags].concat())
}

fn ask(home: &Home, provider: &str, url: &str, prompt: &str, flags: &[&str]) -> Value {
    api(home, provider, url, prompt, &[&["--json"], flags].concat()).finish().result()
}

fn delta(text: &str) -> String {
    format!("data: {}", json!({ "model": "m", "choices": [{ "delta": { "content": text } }] }))
}

/// Serves one connection at a time: it reports the request's head, then writes pieces until it is given an empty one.
struct Server {
    url: String,
    heads: mpsc::Receiver<String>,
    pieces: mpsc::Sender<String>,
}

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, (report, heads), (pieces, to_write)) =
            (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel(), mpsc::channel::<String>());
        thread::spawn(move || {
            for mut connection in listener.incoming().flatten().map(BufReader::new) {
                let _ = report.send(read_request(&mut connection));
                for piece in to_write.iter().take_while(|piece| !piece.is_empty()) {
                    let _ = connection.get_mut().write_all(piece.as_bytes());
                }
            }
        });
        Self { url, heads, pieces }
    }

    fn write(&self, piece: impl Into<String>) -> &Self {
        self.pieces.send(piece.into()).unwrap();
        self
    }

    fn reply(&self, whole: impl Into<String>) -> &Self {
        self.write(whole).write("")
    }

    fn say(&self, text: &str) -> &Self {
        self.reply(format!("{STREAM}{}\n\ndata: [DONE]\n\n", delta(text)))
    }

    fn head(&self) -> String {
        self.heads.recv_timeout(PATIENCE).unwrap()
    }
}

#[test]
fn each_provider_answers_with_its_model_and_usage() {
    let (home, stub) = (Home::new(), Stub::start());
    let flags = ["--model", "m-1", "--system", "be brief", "--effort", "low", "--max-tokens", "99"];
    for (provider, sent) in PROVIDERS.into_iter().zip([
        ["/messages/0/content", "/reasoning_effort", "/max_tokens"],
        ["/system", "/output_config/effort", "/max_tokens"],
        [
            "/systemInstruction/parts/0/text",
            "/generationConfig/thinkingConfig/thinkingLevel",
            "/generationConfig/maxOutputTokens",
        ],
    ]) {
        let result = ask(&home, provider, &stub.url, "stub:say héllo wörld", &flags);
        assert_eq!((&result["text"], &result["model"]), (&json!("héllo wörld"), &json!("m-1")), "{result}");
        assert_eq!((&result["usage"]["input_tokens"], &result["usage"]["output_tokens"]), (&json!(25), &json!(7)));
        let body = stub.last_body();
        assert_eq!(
            sent.map(|path| body.pointer(path).unwrap().to_string().to_lowercase()),
            ["\"be brief\"", "\"low\"", "99"]
        );
    }
}

#[test]
fn each_provider_gives_each_failure_its_class() {
    let (home, stub) = (Home::new(), Stub::start());
    home.config("config.toml", "api.retries = 0");
    for provider in PROVIDERS {
        for (cue, class, text) in [
            ("401", "auth", ""),
            ("403", "auth", ""),
            ("404", "model_unavailable", ""),
            ("429", "rate_limit", ""),
            ("quota", "quota", ""),
            ("usage-limit", "quota", ""),
            ("context", "context_overflow", ""),
            ("500", "transient", ""),
            ("overloaded", "transient", ""),
            ("stream-error", "transient", ""),
            ("refusal", "denied", ""),
            ("empty", "no_answer", ""),
            ("length", "output_limit", "Half an "),
            ("drop", "transient", "Half an "),
            ("no-end", "transient", "Half an "),
        ] {
            let result = ask(&home, provider, &stub.url, &format!("stub:{cue}"), &[]);
            assert_eq!(
                [&result["class"], &result["text"], &result["partial"]],
                [&json!(class), &json!(text), &json!(!text.is_empty())],
                "{provider} {cue}: {result}"
            );
        }
    }
}

#[test]
fn an_error_before_any_text_is_retried_and_one_after_it_is_not() {
    for provider in PROVIDERS {
        let (home, stub) = (Home::new(), Stub::start());
        assert_eq!(
            api(&home, provider, &stub.url, "stub:stream-error-then-ok", &["--stream"]).finish().success(),
            "Hello from the stub.\n"
        );
        let finished = api(&home, provider, &stub.url, "stub:late-error", &["--stream"]).finish().exits(75);
        assert_eq!(finished.stdout, "Half an \n");
        assert_has(finished.stderr, "the answer is partial");
        assert_eq!(stub.requests().len(), 3);
    }
}

#[test]
fn retry_after_is_honoured_and_a_long_one_is_reported_at_once() {
    let (home, stub) = (Home::new(), Stub::start());
    assert_class(&ask(&home, "openai", &stub.url, "stub:429-then-ok", &["--log", "log"]), "ok");
    assert!(home.events("retry")[0]["delay_ms"].as_u64().unwrap() >= 1000);
    let result = ask(&home, "openai", &stub.url, "stub:429-long", &[]);
    assert_eq!(
        [&result["class"], &result["retry_after_s"], &result["retries"]],
        [&json!("rate_limit"), &json!(3600), &json!(0)]
    );
    assert_eq!(ask(&home, "openai", &stub.url, "stub:quota", &[])["retries"], 0);
}

#[test]
fn every_line_ending_gives_each_event_without_delay() {
    for (end, split) in [("\n", ""), ("\r\n", ""), ("\r", ""), ("\r\n", "\n")] {
        let (home, server) = (Home::new(), Server::start());
        let mut running = api(&home, "openai", &server.url, "hi", &["--stream"]).start();
        let first = format!("{STREAM}: ping{end}{end}{}{end}{end}", delta("one\n"));
        server.write(first.strip_suffix(split).unwrap());
        assert_eq!(running.line(), "one");
        server.write(format!("{split}{}{end}{end}data: [DONE]{end}{end}", delta("two")));
        assert_eq!(running.finish().success(), "two\n");
    }
}

#[test]
fn a_proxys_error_page_gives_the_status_and_an_excerpt() {
    let (home, stub) = (Home::new(), Stub::start());
    let result = ask(&home, "anthropic", &stub.url, "stub:html", &["--retry-for", "1ms"]);
    assert_class(&result, "transient");
    assert_eq!(result["message"], "HTTP 502: 502 Bad Gateway The proxy found no upstream");
}

#[test]
fn a_server_that_does_not_stream_is_understood() {
    let (home, server) = (Home::new(), Server::start());
    let reply = json!({ "choices": [{ "message": { "content": "whole" }, "finish_reason": "stop" }] });
    server.reply(format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{reply:#}"));
    assert_eq!(ask(&home, "openai", &server.url, "hi", &[])["text"], "whole");
}

#[test]
fn a_reply_that_stalls_times_out_with_its_text_kept() {
    let (home, stub) = (Home::new(), Stub::start());
    let result = ask(&home, "google", &stub.url, "stub:hang", &["--idle-timeout", "2s"]);
    assert_eq!([&result["class"], &result["text"]], ["timeout", "Half an "]);
}

#[test]
fn the_key_goes_in_its_header_trimmed_and_into_no_log_or_message() {
    for (provider, variable, header) in [
        ("openai", "OPENAI_API_KEY", "authorization: Bearer "),
        ("anthropic", "ANTHROPIC_API_KEY", "x-api-key: "),
        ("google", "GOOGLE_AI_API_KEY", "x-goog-api-key: "),
        ("google", "GEMINI_API_KEY", "x-goog-api-key: "),
    ] {
        let (mut home, server) = (Home::new(), Server::start());
        home.set(variable, format!("{KEY}\n"));
        server.reply(format!(
            "HTTP/1.1 401 No\r\nconnection: close\r\n\r\n{}",
            json!({ "error": { "message": format!("bad key {KEY}") } })
        ));
        let finished = api(&home, provider, &server.url, "hi", &["--log", "log", "--json"]).finish().exits(77);
        assert!(server.head().lines().any(|line| line == format!("{header}{KEY}")));
        assert!(!format!("{finished:?}{}", home.read("work/log")).contains(KEY));
        assert_eq!((home.events("http_request").len(), &home.events("http_response")[0]["status"]), (1, &json!(401)));
    }
}

#[test]
fn a_missing_key_is_named_unless_the_server_is_local() {
    let (home, server) = (Home::new(), Server::start());
    assert_has(
        home.run(&["api", "--provider", "openai", "--prompt", "hi"]).exits(77).stderr,
        "env var OPENAI_API_KEY empty",
    );
    assert_class(&ask(&home, "openai", &server.say("hi").url, "hi", &[]), "ok");
    assert!(!server.head().contains("authorization"));
    let mistaken = api(&home, "openai", &server.url, "hi", &["--api-key-env", KEY]).finish().exits(2);
    assert!(!mistaken.stderr.contains(KEY));
}

/// The remote server is played by a proxy on loopback, so nothing is looked up or sent elsewhere.
#[test]
fn a_key_leaves_for_another_origin_only_when_named_and_unencrypted_only_when_allowed() {
    let (mut home, proxy, remote) = (Home::new(), Server::start(), "http://models.invalid/v1");
    home.set("HTTP_PROXY", &proxy.url).set("OPENAI_API_KEY", KEY);
    proxy.say("hi");
    assert_class(&ask(&home, "openai", remote, "hi", &[]), "ok");
    let head = proxy.head();
    assert!(head.starts_with("POST http://models.invalid/v1/chat/completions") && !head.contains(KEY), "{head}");

    let named = ["--api-key-env", "OPENAI_API_KEY"];
    api(&home, "openai", remote, "hi", &named).finish().refused(&["unencrypted", "allow_http"]);
    home.config("api.d/openai.toml", "allow_http = true");
    proxy.say("hi");
    assert_class(&ask(&home, "openai", remote, "hi", &named), "ok");
    assert_has(proxy.head(), KEY);
}

#[test]
fn a_redirect_is_followed_only_within_its_origin() {
    let (home, server, other) = (Home::new(), Server::start(), Server::start());
    let redirect = |to: &str| format!("HTTP/1.1 307 Moved\r\nlocation: {to}\r\nconnection: close\r\n\r\n");
    server.reply(redirect("/elsewhere")).say("hi").reply(redirect(&other.url));
    assert_class(&ask(&home, "openai", &server.url, "hi", &[]), "ok");
    assert_has(&ask(&home, "openai", &server.url, "hi", &[])["message"], "was not followed");
    assert!(other.heads.try_recv().is_err());
}

#[test]
#[cfg(unix)]
fn https_trusts_the_systems_certificates_and_no_others() {
    let mut home = Home::new();
    let (mut server, address) = home.tls_server(&[]);
    let result = ask(&home, "openai", &format!("https://{address}"), "hi", &[]);
    assert_has(&result["message"], "certificate");
    assert_eq!(result["retries"], 0);

    home.set("SSL_CERT_FILE", home.path("work/certificate"));
    let running = api(&home, "openai", &format!("https://{address}"), "hi", &[]).start();
    while !server.line().starts_with("POST ") {}
    write!(server.child.stdin.as_ref().unwrap(), "{STREAM}{}\n\ndata: [DONE]\n\n", delta("secure")).unwrap();
    assert_eq!(running.finish().success(), "secure\n");
}

#[test]
fn a_provider_falls_back_to_another() {
    let (home, stub, down) = (Home::new(), Stub::start(), Server::start());
    home.config("api.d/google.toml", &format!("base_url = {:?}", stub.url));
    down.reply("HTTP/1.1 401 No\r\nconnection: close\r\n\r\n");
    let result = ask(&home, "openai", &down.url, "hi", &["--fallback", "google:other-model"]);
    assert_eq!([&result["class"], &result["vendor"], &result["model"]], ["ok", "google", "other-model"]);
}
