//! The `acp` adapter, against scripts that send what real agents were seen to, and what none should.

use serde_json::{Value, json};

use crate::support::*;

const PROFILE: &str = "adapter = 'acp'\nclassifier = 'acp'";

/// An agent that answers our requests in order, and keeps what it is sent in `work/received`.
#[derive(Default)]
struct Script {
    lines: String,
    requests: u32,
}

impl Script {
    /// An agent of this name, with its session open.
    fn of(name: &str) -> Self {
        Self::default().initialized(name, json!([])).result(json!({ "sessionId": "s" }))
    }

    fn initialized(self, name: &str, auth_methods: Value) -> Self {
        let capabilities = json!({ "loadSession": true });
        self.result(json!({
            "protocolVersion": 1, "agentInfo": { "name": name }, "agentCapabilities": capabilities, "authMethods": auth_methods,
        }))
    }

    fn send(mut self, message: &Value) -> Self {
        self.lines += &format!("cat <<'END'\n{message}\nEND\n");
        self
    }

    fn respond(mut self, key: &str, value: Value) -> Self {
        self.requests += 1;
        self.lines += "read -r line; printf '%s\\n' \"$line\" >> received\n";
        let response = json!({ "jsonrpc": "2.0", "id": self.requests, key: value });
        self.send(&response)
    }

    fn result(self, result: Value) -> Self {
        self.respond("result", result)
    }

    fn turn(self, during: &[Value]) -> Self {
        during.iter().fold(self, Self::send).result(json!({ "stopReason": "end_turn" }))
    }

    fn with_profile(self, keys: &str) -> Home {
        let home = Home::new();
        home.agent("agent", &(self.lines + "cat >> received"), keys);
        home
    }

    fn install(self) -> Home {
        self.with_profile(PROFILE)
    }

    fn run(self, flags: &[&str]) -> Value {
        self.install().turn("agent", "hi", flags)
    }
}

/// An agent that sends these messages during its prompt.
fn agent(during: &[Value]) -> Home {
    Script::of("agent").turn(during).install()
}

fn update(kind: &str, mut update: Value) -> Value {
    update["sessionUpdate"] = kind.into();
    json!({ "method": "session/update", "params": { "update": update } })
}

fn say(text: &str) -> Value {
    update("agent_message_chunk", json!({ "content": { "type": "text", "text": text } }))
}

fn tool(kind: &str, title: &str, mut more: Value) -> Value {
    more["toolCallId"] = "t".into();
    more["kind"] = kind.into();
    more["title"] = title.into();
    update("tool_call", more)
}

fn tool_ends(status: &str, output: &str) -> Value {
    update("tool_call_update", json!({ "toolCallId": "t", "status": status, "rawOutput": output }))
}

fn ask_for(mut call: Value) -> Value {
    call["toolCallId"] = "t".into();
    let options = ["allow_always", "allow_once", "reject_once"].map(|kind| json!({ "kind": kind, "optionId": kind }));
    json!({ "id": 0, "method": "session/request_permission", "params": { "toolCall": call, "options": options } })
}

fn received(home: &Home) -> Vec<Value> {
    json_lines(&home.read("work/received"))
}

fn methods(home: &Home) -> Vec<Value> {
    received(home).iter().map(|message| message["method"].clone()).collect()
}

#[test]
fn a_request_for_permission_is_answered_by_the_permission() {
    let at = |kind: &str, path: &str| json!({ "kind": kind, "locations": [{ "path": path }] });
    let edit = |input: Value| json!({ "kind": "edit", "rawInput": input });
    let kimi = json!({ "kind": "edit", "content": [{ "type": "content", "content": { "text": "Writing /a" } }] });
    for (permission, call, chosen) in [
        ("read-only", at("read", "a"), "allow_once"),
        ("read-only", at("edit", "a"), "reject_once"),
        ("edit", at("edit", "a"), "allow_once"),
        ("edit", at("edit", "new/../a"), "reject_once"),
        ("edit", at("edit", "../a"), "reject_once"),
        ("edit", at("edit", "/etc/a"), "reject_once"),
        ("edit", at("edit", "~/a"), "reject_once"),
        ("edit", at("edit", "link/a"), "reject_once"),
        ("edit", at("edit", "link/../a"), "reject_once"),
        ("edit", at("edit", "dangling"), "reject_once"),
        ("edit", kimi, "reject_once"),
        ("edit", json!({ "kind": "edit", "content": [{ "type": "diff", "path": "a" }] }), "allow_once"),
        ("edit", edit(json!({ "file_path": "new/a", "content": "/etc" })), "allow_once"),
        ("edit", edit(json!({ "source": "a", "destination": "../a" })), "reject_once"),
        ("edit", edit(json!({ "changes": { "a": { "move_path": "../a" } } })), "reject_once"),
        ("edit", at("execute", "a"), "reject_once"),
        ("full", at("execute", "a"), "allow_once"),
    ] {
        let home = agent(&[ask_for(call.clone())]);
        std::os::unix::fs::symlink(home.path("tmp"), home.path("work/link")).unwrap();
        std::os::unix::fs::symlink(home.path("tmp/new"), home.path("work/dangling")).unwrap();
        let result = home.turn("agent", "hi", &["--permission", permission]);
        assert_eq!(received(&home)[3]["result"]["outcome"]["optionId"], chosen, "{permission} {call}");
        assert_class(&result, if chosen == "allow_once" { "no_answer" } else { "denied" });
    }
}

#[test]
fn an_unasked_change_is_a_failure_however_the_call_ended() {
    let outside = json!({ "status": "in_progress", "locations": [{ "path": "../a" }] });
    for (permission, call) in [
        ("read-only", tool("edit", "write a", json!({}))),
        ("read-only", tool("execute", "touch f; false", json!({ "status": "pending" }))),
        ("edit", tool("edit", "write ../a", outside)),
        ("edit", tool("execute", "bash", json!({ "rawInput": { "command": "cd .. && echo a > f" } }))),
    ] {
        for status in ["completed", "failed", "cancelled", "in_progress"] {
            let home = agent(&[call.clone(), tool_ends(status, "Permission denied"), say("Done")]);
            let result = home.turn("agent", "hi", &["--permission", permission]);
            assert_class(&result, "denied");
            assert_has(&result["message"], "without asking");
        }
    }
}

#[test]
fn an_unasked_change_is_named_when_the_turn_breaks_off() {
    let running = tool("execute", "touch f", json!({ "status": "in_progress" }));
    let cancelled = Script::of("agent").send(&running).result(json!({ "stopReason": "cancelled" }));
    assert_class(&cancelled.run(&[]), "denied");

    let mut crashed = Script::of("agent").send(&running);
    crashed.lines += "exit 1\n";
    assert_class(&crashed.run(&[]), "denied");

    let timed_out = Script::of("agent").send(&running).run(&["--timeout", "3s"]);
    assert_class(&timed_out, "timeout");
    assert_has(&timed_out["warnings"], "without asking");
}

#[test]
fn only_a_command_known_to_read_may_run_unasked_when_read_only() {
    let class = |command: &str| {
        let during = [tool("execute", command, json!({})), tool_ends("completed", ""), say("Done")];
        agent(&during).turn("agent", "hi", &[])["class"].clone()
    };
    for command in [
        "ls -la | head -3",
        "cd src && grep -rn 'a > b; $(c)' . 2>/dev/null",
        "bash -lc 'git --no-pager log -3 2>&1; sed -n 1,20p a'",
        r#"find . -name "*.rs" | sort | uniq -c"#,
    ] {
        assert_eq!(class(command), "ok", "{command}");
    }
    for command in [
        "ls > f",
        "ls &>f",
        "ls >&f",
        "ls\nrm f",
        "echo \"$(touch f)\"",
        "cat <(touch f)",
        "find . -delete",
        "sort -ro f g",
        "sed -n 1p -i f",
        "git diff --output=f",
        "git branch new",
        "sh -c 'touch f'",
        "./ls",
        "Run the tests",
    ] {
        assert_eq!(class(command), "denied", "{command}");
    }
}

#[test]
fn a_call_that_stays_within_the_permission_or_never_ran_is_no_failure() {
    let touch = tool("execute", "touch f", json!({ "status": "in_progress" }));
    let inside = tool("edit", "Writing a", json!({ "rawInput": { "path": "a" } }));
    let bad_arguments = update("tool_call_update", json!({ "toolCallId": "t", "kind": "edit", "status": "failed" }));
    for (permission, mut during) in [
        ("read-only", vec![touch.clone(), tool_ends("failed", "Tool execution for Shell denied by policy.")]),
        ("read-only", vec![touch.clone(), ask_for(json!({})), tool_ends("failed", "")]),
        ("read-only", vec![bad_arguments]),
        ("edit", vec![inside, tool_ends("completed", "")]),
        ("edit", vec![touch, tool_ends("completed", "")]),
    ] {
        during.push(say("Done"));
        assert_class(&agent(&during).turn("agent", "hi", &["--permission", permission]), "ok");
    }
}

#[test]
fn a_change_that_completes_although_refused_is_a_failure() {
    let during = [ask_for(json!({ "kind": "edit" })), tool_ends("completed", ""), say("Done")];
    assert_has(&agent(&during).turn("agent", "hi", &[])["message"], "although that was refused");
}

#[test]
fn codexs_system_error_has_the_class_of_its_cause() {
    let status =
        update("session_info_update", json!({ "_meta": { "codex": { "threadStatus": { "type": "systemError" } } } }));
    for (cause, class) in [
        ("Selected model is at capacity. Please try a different model.", "transient"),
        ("exceeded retry limit, last status: 429 Too Many Requests", "rate_limit"),
        ("Codex ran out of room in the model's context window.", "context_overflow"),
        ("unexpected status 404 Not Found", "model_unavailable"),
    ] {
        let result = agent(&[status.clone(), say(&format!("{cause}\n\n"))]).turn("agent", "hi", &[]);
        assert_eq!([&result["class"], &result["message"], &result["text"]], [class, cause, ""]);
    }
}

#[test]
fn an_errors_data_gives_its_class() {
    for (error, class) in [
        (json!({ "code": -32003, "message": "No more" }), "quota"),
        (json!({ "code": -32603, "message": "Internal error", "data": { "errorKind": "overloaded" } }), "transient"),
        (json!({ "code": -32603, "message": "Internal error", "data": { "message": "Bad API key" } }), "auth"),
    ] {
        assert_class(&Script::of("agent").respond("error", error).run(&[]), class);
    }
}

#[test]
fn pis_notices_are_no_answer() {
    let banner = "pi v1.11.0\n---\n";
    let pi = |during: &[Value]| {
        let session = json!({ "sessionId": "s", "_meta": { "piAcp": { "startupInfo": banner } } });
        Script::default().initialized("pi-acp", json!([])).result(session).send(&say(banner)).turn(during).run(&[])
    };
    let retrying = say("Retrying (attempt 1/3, waiting 2s)...");
    let finished = say("Retry finished, resuming.");
    assert_class(&pi(&[]), "no_answer");
    assert_class(&pi(&[retrying.clone(), finished.clone()]), "transient");
    let recovered = pi(&[retrying, say("Done"), finished]);
    assert_eq!([&recovered["class"], &recovered["text"]], ["ok", "Done"]);
}

#[test]
fn only_a_rule_makes_an_answer_an_error() {
    let error = [say("Error: "), say("401 Bad key\n  at a frame")];
    assert_class(&agent(&error).turn("agent", "hi", &[]), "ok");
    for classifier in ["acp", "patterns"] {
        let rules = "settings.rules = [{ stdout = '^Error: .*401', class = 'auth', hint = 'log in' }]";
        let profile = format!("adapter = 'acp'\nclassifier = '{classifier}'\n{rules}");
        let run = |during: &[Value]| Script::of("agent").turn(during).with_profile(&profile).turn("agent", "hi", &[]);

        let result = run(&error);
        assert_eq!(
            [&result["class"], &result["message"], &result["hint"], &result["text"]],
            ["auth", "Error: 401 Bad key", "log in", ""]
        );
        let late = run(&[say("Half\nError: 401")]);
        assert_eq!([&late["class"], &late["partial"]], [&json!("auth"), &json!(true)]);
        assert_class(&run(&[say("It printed Error: 401")]), "ok");
        assert_class(&run(&[say("Error: 401"), tool("read", "a", json!({})), say("Mended")]), "ok");
    }
}

#[test]
fn an_agent_that_requires_it_is_signed_in_by_a_method_that_needs_no_person() {
    let required = json!({ "code": -32000, "message": "Authentication required" });
    let browser = json!({ "id": "chat-gpt", "name": "ChatGPT" });
    let both = json!([browser, { "id": "key", "_meta": { "api-key": {} } }]);
    let refusing = |name, offered| Script::default().initialized(name, offered).respond("error", required.clone());
    let accepting = |offered| refusing("agent", offered).result(json!({})).result(json!({ "sessionId": "s" }));

    let home = accepting(both.clone()).turn(&[say("Done")]).install();
    assert_class(&home.turn("agent", "hi", &[]), "ok");
    assert_eq!(methods(&home), ["initialize", "session/new", "authenticate", "session/new", "session/prompt"]);
    assert_eq!(received(&home)[2]["params"], json!({ "methodId": "key" }));

    let home = accepting(both.clone()).turn(&[]).with_profile(&format!("{PROFILE}\nsettings.auth_method = 'own'"));
    home.turn("agent", "hi", &[]);
    assert_eq!(received(&home)[2]["params"], json!({ "methodId": "own" }));

    let no_key = refusing("agent", both.clone()).respond("error", json!({ "code": -32603, "message": "not set" }));
    for script in [no_key, refusing("agent", json!([browser])), refusing("gemini-cli", both)] {
        assert_class(&script.run(&[]), "auth");
    }
}

#[test]
fn the_mode_ask_is_chosen_unless_it_cannot_edit() {
    for (permission, description, chosen) in
        [("edit", "Requires approval", true), ("read-only", "Get answers", true), ("edit", "Get answers", false)]
    {
        let offered = json!([{ "id": "accept-edits" }, { "id": "ask", "description": description }]);
        let session =
            json!({ "sessionId": "s", "modes": { "currentModeId": "accept-edits", "availableModes": offered } });
        let mut script = Script::default().initialized("agent", json!([])).result(session);
        if chosen {
            script = script.result(json!({}));
        }
        let home = script.turn(&[say("Done")]).install();
        assert_class(&home.turn("agent", "hi", &["--permission", permission]), "ok");
        assert_eq!(received(&home)[2]["params"]["modeId"] == "ask", chosen);
    }
}

#[test]
fn usage_includes_cache_and_thinking_however_an_agent_counts_them() {
    for (name, input, output, total) in
        [("codex-acp", 20, 7, 32), ("OpenCode", 20, 5, 32), ("gemini-cli", 25, 5, 30), ("agent", 25, 7, 32)]
    {
        let usage = json!({
            "inputTokens": input, "outputTokens": output, "totalTokens": total,
            "cachedReadTokens": 4, "cachedWriteTokens": 1, "thoughtTokens": 2,
        });
        let result = Script::of(name).result(json!({ "stopReason": "end_turn", "usage": usage })).run(&[]);
        assert_eq!([&result["usage"]["input_tokens"], &result["usage"]["output_tokens"]], [25, 7], "{name}");
    }
}

#[test]
fn a_resumed_sessions_earlier_cost_is_not_this_turns() {
    let cost = |amount: f64| update("usage_update", json!({ "cost": { "amount": amount, "currency": "USD" } }));
    let during = [say("Done"), cost(1.25)];
    let loading = || Script::default().initialized("agent", json!([]));
    let told = loading().send(&cost(1.0)).result(json!({})).turn(&during).run(&["--resume", "s"]);
    assert_eq!(told["cost_usd"], 0.25);
    let untold = loading().result(json!({})).turn(&during).run(&["--resume", "s"]);
    assert_eq!(untold["cost_usd"], Value::Null);
    assert_has(untold, "the whole resumed session");
}

#[test]
fn doctor_names_the_classifier_that_a_profile_leaves_out() {
    let home = Home::new();
    home.agent("without", "", "adapter = 'acp'");
    home.agent("with", "", PROFILE);
    home.agent("plain", "", "adapter = 'text'");
    // No real agent is to be asked for its version.
    let report = home.command(&["doctor"]).env("PATH", home.path("tmp")).finish().stdout;
    let noticed: Vec<_> = report.lines().filter(|line| line.contains("classifier")).collect();
    assert_eq!(noticed.len(), 1, "{report}");
    assert_has(noticed[0], "cli.d/without.toml");
    assert_has(noticed[0], r#"classifier = "acp""#);
}

#[test]
fn a_model_or_resume_that_the_agent_does_not_offer_is_not_ignored() {
    for flags in [["--model", "m"], ["--effort", "high"], ["--resume", "s"]] {
        let script = Script::default().result(json!({ "protocolVersion": 1 })).result(json!({ "sessionId": "s" }));
        assert_class(&script.run(&flags), "bad_invocation");
    }
}
