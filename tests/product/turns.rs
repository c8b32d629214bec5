//! A headless turn: its prompt, its answer and its class.

use std::process::Stdio;

use serde_json::json;

use crate::support::*;

pub const RESULT: &str =
    r#"echo '{"type":"result","subtype":"success","is_error":false,"result":"done","session_id":"s1"}'"#;

pub fn claude_error(code: &str, message: &str) -> String {
    let lines = [
        json!({ "type": "assistant", "error": code, "message": { "model": "<synthetic>", "content": [] } }),
        json!({ "type": "result", "subtype": "success", "is_error": true, "result": message }),
    ];
    format!("cat <<'END'\n{}\n{}\nEND\n", lines[0], lines[1])
}

fn claude_retry(status: u16, code: &str, delay_ms: u32) -> String {
    let line = json!({ "type": "system", "subtype": "api_retry", "error_status": status, "error": code, "retry_delay_ms": delay_ms });
    format!("echo '{line}'\n")
}

#[test]
fn the_demo_answers_with_nothing_installed_and_says_that_it_is_scripted() {
    let finished = Home::new().cli("demo", "hi", &[]).finish();
    assert_eq!(finished.stderr, "");
    assert_has(finished.success(), "scripted");
}

#[test]
fn the_result_has_every_key_of_the_contract_also_on_failure() {
    let keys = "class text message vendor requested_model model conversation_id usage cost_usd retry_after_s denials exit_code duration_ms permission";
    for (vendor, prompt, class) in
        [("demo", "hi", "ok"), ("demo", "demo:429", "rate_limit"), ("nobody", "hi", "refused")]
    {
        let result = Home::new().turn(vendor, prompt, &["--model", "m"]);
        assert_class(&result, class);
        assert_eq!(result["requested_model"], "m");
        keys.split(' ').for_each(|key| assert!(result.get(key).is_some(), "{key} is not in {result}"));
    }
}

#[test]
fn text_runs_unmanaged_and_its_exit_code_decides() {
    let home = Home::with_script(r"printf '\033[1mbold\033[0m '; cat; echo oops >&2; exit ${1:-0}");
    assert_eq!(home.cli("fake", "hi", &[]).finish().success(), "bold hi");
    let result = home.turn("fake", "hi", &["--", "3"]);
    assert_class(&result, "unknown");
    assert_eq!(
        (&result["exit_code"], &result["permission"], &result["denials"]),
        (&json!(3), &json!("unmanaged"), &json!(null))
    );
    assert_has(&result["message"], "oops");
}

#[test]
fn what_cannot_be_honoured_is_refused_before_anything_runs() {
    let home = Home::with_script("touch ran");
    home.agent("claude", "touch ran", "");
    home.agent("codex", "touch ran", "");
    for (vendor, flags, cause) in [
        ("fake", &["--model", "m"][..], "cannot choose a model"),
        ("fake", &["--permission", "read-only", "--no-sandbox"], "only the sandbox could hold"),
        ("claude", &["--allow-command", "make"], "needs --permission edit"),
        ("claude", &["--allow-host", "https://pypi.org/simple"], "such as pypi.org"),
        ("claude", &["--writable", "../missing"], "make it first"),
        ("fake", &["--resume", "x"], "cannot resume"),
        ("fake", &["--executor", "conpty"], "--executor pty"),
        ("claude", &["--effort", "bogus"], "low, medium, high"),
        ("claude", &["--model", ""], "empty"),
        ("claude", &["--", "--permission-mode=bypassPermissions"], "use --permission"),
        ("codex", &["--resume", "not-a-uuid"], "new thread"),
        ("claud", &[], "did you mean `claude`"),
        ("../cli.d/claude", &[], "claude, codex, demo, fake"),
    ] {
        home.cli(vendor, "hi", flags).finish().refused(&[cause]);
    }
    home.cli("fake", " \n", &[]).finish().refused(&["the prompt is empty"]);
    assert!(home.work_files().is_empty());
}

#[test]
fn our_open_stdin_is_not_read_and_the_agent_sees_eof() {
    let home = Home::with_script("cat; echo ' eof'");
    assert_eq!(home.cli("fake", "hi", &[]).stdin(Stdio::piped()).finish().success(), "hi eof\n");
}

#[test]
fn a_prompt_that_looks_like_flags_arrives_as_text() {
    for vendor in ["claude", "codex"] {
        let home = Home::posing_as(vendor, "cat > prompt; echo \"$@\" > arguments");
        for prompt in ["--help", "---\ntitle: x\n---\n$(touch x) `y`"] {
            home.turn(vendor, prompt, &[]);
            assert_eq!(home.read("work/prompt"), prompt);
            assert!(!home.read("work/arguments").contains(prompt));
        }
    }
}

#[test]
fn a_huge_prompt_arrives_whole_while_the_agent_writes_first() {
    let home = Home::with_script("head -c 3000000 /dev/zero | tr '\\0' x; echo; wc -c");
    home.write("work/prompt", "y".repeat(5_000_000));
    for executor in ["pipe", "pty"] {
        let answer = home.run(&["cli", "--cli", "fake", "--prompt-file", "prompt", "--executor", executor]).success();
        assert_eq!((answer.len(), answer.lines().last()), (3_000_009, Some("5000000")));
    }
}

#[test]
fn a_prompt_file_reads_the_same_however_it_was_saved() {
    let home = Home::with_script("cat");
    let utf16: Vec<u8> = "\u{feff}héllo".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [&utf16[..], "\u{feff}héllo".as_bytes()] {
        home.write("work/prompt", saved);
        assert_eq!(home.run(&["cli", "--cli", "fake", "--prompt-file", "prompt"]).success(), "héllo");
    }
    assert_eq!(home.command(&["cli", "--cli", "fake", "--prompt-file", "-"]).feed("héllo").success(), "héllo");
    home.write("work/prompt", b"h\xe9llo");
    home.run(&["cli", "--cli", "fake", "--prompt-file", "prompt"]).refused(&["not valid UTF-8"]);
    home.run(&["cli", "--cli", "fake", "--prompt-file", "/dev/zero"]).refused(&["16 MiB"]);
}

#[test]
fn a_pty_is_a_terminal_for_output_and_a_pipe_for_the_prompt() {
    let home = Home::with_script("for fd in 0 1 2; do [ -t $fd ] && echo tty || echo pipe; done");
    assert_eq!(home.cli("fake", "hi", &["--executor", "pty"]).finish().success(), "pipe\ntty\ntty\n");
    assert_eq!(home.cli("fake", "hi", &["--executor", "auto"]).finish().success(), "pipe\npipe\npipe\n");
}

#[test]
fn a_silent_agent_has_heartbeats_then_times_out_and_its_output_is_kept() {
    let delta = r#"{"type":"stream_event","event":{"type":"content_block_delta","delta":{"type":"text_delta","text":"so far"}}}"#;
    let home = Home::posing_as("claude", &format!("echo '{delta}'; exec sleep 600"));
    let finished = home.cli("claude", "hi", &["--diag", "--idle-timeout", "2.5s", "--log", "log"]).finish().exits(124);
    assert_eq!(finished.stdout, "so far\n");
    assert_has(finished.stderr, "heartbeat");
    assert!(!home.events("heartbeat").is_empty());
}

#[test]
fn an_endless_flood_still_times_out() {
    let home = Home::with_script("exec yes");
    home.cli("fake", "hi", &["--timeout", "300ms"]).stdout(Stdio::null()).finish().exits(124);
}

#[test]
fn exit_zero_does_not_make_a_turn_ok() {
    let result = Home::posing_as("claude", &claude_error("billing_error", "Credit balance is too low")).turn(
        "claude",
        "hi",
        &[],
    );
    assert_class(&result, "quota");
    assert_eq!(result["exit_code"], 0);
    for vendor in ["claude", "codex"] {
        assert_class(&Home::posing_as(vendor, "true").turn(vendor, "hi", &[]), "no_answer");
    }
}

#[test]
fn an_error_then_a_recovered_answer_is_ok_whatever_the_exit_code() {
    let home = Home::posing_as("claude", &format!("{}{RESULT}; exit 1", claude_retry(500, "server_error", 500)));
    let finished = home.cli("claude", "hi", &["--json"]).finish();
    assert_has(&finished.stderr, "retry 1 in 500ms: HTTP 500");
    let result = finished.result();
    assert_eq!((&result["class"], &result["text"], &result["exit_code"]), (&json!("ok"), &json!("done"), &json!(1)));
}

#[test]
fn an_answer_that_mentions_limits_is_ok() {
    let home = Home::posing_as("claude", &RESULT.replace("done", "see x.rb:418-429, rate limit added"));
    let result = home.turn("claude", "hi", &["--log", "log"]);
    assert_eq!((&result["class"], &result["retry_after_s"]), (&json!("ok"), &json!(null)));
}

#[test]
fn commentary_before_a_refused_tool_is_no_answer() {
    let lines = [
        json!({ "type": "assistant", "message": { "id": "m", "content": [{ "type": "text", "text": "I will write it." }, { "type": "tool_use", "id": "t", "name": "Write" }] } }),
        json!({ "type": "result", "is_error": false, "result": "", "permission_denials": [{ "tool_name": "Write", "tool_input": { "file_path": "a" } }] }),
    ];
    let result =
        Home::posing_as("claude", &format!("echo '{}'; echo '{}'", lines[0], lines[1])).turn("claude", "hi", &[]);
    assert_class(&result, "denied");
    assert_eq!(result["denials"], json!([{ "tool": "Write", "summary": "a" }]));
}

#[test]
fn a_reset_time_amid_many_events_gives_the_wait_to_that_instant() {
    let reset = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(3)).in_tz("Asia/Kolkata").unwrap();
    let message = format!("You've hit your limit · resets {} (Asia/Kolkata)", reset.strftime("%-I:%M%P"));
    let noise = r#"yes '{"type":"system","subtype":"status","padding":"0123456789012345678901234567890123456789"}' | head -300"#;
    let result = Home::posing_as("claude", &format!("{noise}\n{}{noise}", claude_error("rate_limit", &message))).turn(
        "claude",
        "hi",
        &[],
    );
    assert_class(&result, "quota");
    assert!((3 * 3600 - 120..=3 * 3600).contains(&result["retry_after_s"].as_u64().unwrap()), "{result}");
}

#[test]
fn a_very_long_event_is_parsed_even_in_a_limited_address_space() {
    let line = |filler: &str| format!(r#"printf '{{"type":"result","result":"'; {filler} | tr '\0' x; echo '"}}'"#);
    let home = Home::posing_as("claude", &line("head -c 20000000 /dev/zero"));
    assert_eq!(home.cli("claude", "hi", &[]).finish().success().len(), 20_000_001);
    let limited = ["-c", "ulimit -v 1000000; exec \"$0\" cli --cli claude --prompt hi", LAUNCHER];
    assert_eq!(home.program("sh").args(limited).finish().success().len(), 20_000_001);
}

#[test]
fn a_failure_that_retrying_cannot_mend_ends_the_turn_at_once() {
    let home = Home::posing_as("claude", &format!("{}exec sleep 600", claude_retry(401, "authentication_failed", 600)));
    assert_class(&home.turn("claude", "hi", &[]), "auth");
}

#[test]
fn retries_are_bounded_and_an_announced_long_wait_is_not_sat_out() {
    let event = r#"{"type":"error","message":"Reconnecting... waiting for network (Connection failed: error sending request)"}"#;
    let home = Home::posing_as("codex", &format!("while :; do echo '{event}'; sleep 0.05; done"));
    assert_class(&home.turn("codex", "hi", &["--retry-for", "300ms"]), "transient");
    let result = Home::posing_as("claude", &format!("{}exec sleep 600", claude_retry(429, "rate_limit", 600_000)))
        .turn("claude", "hi", &[]);
    assert_eq!((&result["class"], &result["retry_after_s"]), (&json!("rate_limit"), &json!(600)));
}

#[test]
fn an_enclosing_agents_markers_are_not_passed_on_and_a_profile_can_unset_a_key() {
    let mut home = Home::new();
    home.agent(
        "claude",
        &format!("env | grep -E 'CLAUDE|ANTHROPIC' > variables; {RESULT}"),
        "[env]\nANTHROPIC_API_KEY = false",
    );
    home.set("CLAUDECODE", "1")
        .set("CLAUDE_CODE_SESSION_ID", "s")
        .set("CLAUDE_CONFIG_DIR", "/c")
        .set("ANTHROPIC_API_KEY", "stray");
    assert_class(&home.turn("claude", "hi", &["--no-sandbox"]), "ok");
    assert_eq!(home.read("work/variables"), "CLAUDE_CONFIG_DIR=/c\n");
}

#[test]
fn output_that_is_not_utf8_is_kept_with_a_warning() {
    let finished = Home::with_script(r"printf 'caf\351 ok'").cli("fake", "hi", &[]).finish();
    assert_has(&finished.stderr, "not valid UTF-8");
    assert_eq!(finished.success(), "caf\u{fffd} ok");
}

#[test]
fn an_answer_that_cannot_be_written_is_not_ok() {
    let home = Home::with_script("exec yes");
    let mut running = home.cli("fake", "hi", &[]).start();
    running.line();
    running.stdout = None;
    assert_has(running.finish().exits(130).stderr, "cannot write to stdout");
    assert_eq!(home.processes(), [""; 0]);
    let full = || std::fs::File::create("/dev/full").unwrap();
    for flags in [&[][..], &["--json"]] {
        assert_has(home.cli("demo", "hi", flags).stdout(full()).finish().exits(1).stderr, "No space left");
    }
}

#[test]
fn a_terminal_shows_progress_and_cannot_be_driven_by_the_answer() {
    let tool = r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Bash","input":{"command":"make"}}]}}"#;
    let answer = RESULT.replace("echo", "printf '%s\\n'").replace("done", r"a\u001b]0;x\u0007b");
    let home =
        Home::posing_as("claude", &format!("{}echo '{tool}'; cat go; {answer}", claude_retry(500, "server_error", 1)));
    home.program("mkfifo").arg("go").finish().success();
    let mut terminal = Terminal::run(&home.cli("claude", "hi", &[]));
    terminal.expect("working 0:0").expect("1 retry · Bash make");
    home.write("work/go", "");
    assert_eq!(terminal.expect(r"a\u{1b}]0;x\u{7}b").finish(), 0);
}
