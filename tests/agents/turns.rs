//! Headless turns.

use crate::for_vendors;
use crate::rig::Rig;
use crate::scripts::assert_fails_at_once;
use crate::support::*;

for_vendors!(answers_and_resumes: claude, codex, gemini, opencode, gemini_acp, opencode_acp);
fn answers_and_resumes(rig: Rig) {
    let first = rig.turn("--first \"words\"", &[]);
    assert_eq!(first["text"], "Hello from the stub.", "{first}");
    assert_eq!(first["usage"]["output_tokens"], 7, "{first}");
    let id = first["conversation_id"].as_str().unwrap();
    let history = rig.answer("stub:history", &["--resume", id, "--executor", "pty"]);
    assert_has(history, "--first \"words\"");
    assert_class(&rig.turn("hi", &["--resume", "00000000-0000-4000-8000-000000000000"]), "bad_invocation");
}

for_vendors!(streams: claude, codex, gemini, opencode, gemini_acp);
fn streams(rig: Rig) {
    let answer = rig.home.cli(rig.vendor, "stub:slow", &["--stream", "--log", "log"]).finish().success();
    assert_eq!(answer.split_whitespace().collect::<Vec<_>>(), (0..12).map(|n| format!("word{n}")).collect::<Vec<_>>());
    // Some vendors print only whole messages.
    let least = if ["codex", "opencode"].contains(&rig.vendor) { 1 } else { 2 };
    assert!(rig.home.events("chunk").len() >= least);
}

for_vendors!(read_only_changes_nothing_and_edit_writes: claude, codex, gemini, opencode, gemini_acp, opencode_acp);
fn read_only_changes_nothing_and_edit_writes(rig: Rig) {
    for prompt in ["stub:tool", "stub:write"] {
        let result = rig.turn(prompt, &[]);
        assert!(result["class"] == "ok" || result["class"] == "denied", "{result}");
        assert_eq!(rig.home.work_files(), [""; 0]);
    }
    let result = rig.turn("stub:write", &["--permission", "edit"]);
    assert_class(&result, "ok");
    assert_eq!(rig.home.read("work/made-by-tool.txt"), "written by a tool\n");
}

for_vendors!(full_runs_any_command: claude, codex, gemini, opencode, gemini_acp, opencode_acp);
fn full_runs_any_command(rig: Rig) {
    let result = rig.turn("stub:run echo $((6*7)) | tee ../outside", &["--permission", "full", "--log", "log"]);
    assert_has(&result["text"], "42");
    assert_eq!((result["tool_calls"].as_u64(), rig.home.read("outside").as_str()), (Some(1), "42\n"));
    assert_eq!(rig.home.events("tool").pop().unwrap()["status"], "completed");
}

for_vendors!(passes_model_effort_and_system_prompt: claude, codex);
fn passes_model_effort_and_system_prompt(rig: Rig) {
    let model = rig.offline.model.as_str();
    let id = rig.turn("hi", &[])["conversation_id"].as_str().unwrap().to_owned();
    for (persona, resume) in [("-a \"persona\"", &[][..]), ("another persona", &["--resume", &id])] {
        if rig.vendor == "codex" && !resume.is_empty() {
            return assert_class(&rig.turn("hi", &[&["--append-system-prompt", persona], resume].concat()), "refused");
        }
        rig.answer("hi", &[&["--model", model, "--effort", "low", "--append-system-prompt", persona], resume].concat());
        let body = rig.stub.last_body();
        assert_eq!(body["model"], model);
        assert_has(&body, r#""effort":"low""#);
        assert_has(&body, serde_json::Value::from(persona).to_string().trim_end_matches('"').trim_start_matches('"'));
    }
}

for_vendors!(fails_with_the_right_class: claude, codex, gemini, opencode, aider, opencode_acp);
fn fails_with_the_right_class(rig: Rig) {
    let common = [
        ("401", "auth"),
        ("403", "auth"),
        ("404", "model_unavailable"),
        ("context", "context_overflow"),
        ("empty", "no_answer"),
    ];
    let retried = [("429", "rate_limit"), ("quota", "quota"), ("500", "transient"), ("drop", "transient")];
    let cases: Vec<_> = match rig.vendor {
        // The protocol does not tell of retries.
        "opencode_acp" => common[..3].to_vec(),
        // It answers an empty reply with a prompt of its own.
        "gemini" => [&common[..4], &retried, &[("429-long", "rate_limit")]].concat(),
        "claude" | "codex" => [&common[..], &retried, &[("429-long", "rate_limit")]].concat(),
        _ => [&common[..], &retried].concat(),
    };
    for (cue, class) in cases {
        let result = rig.turn(&format!("stub:{cue}"), &["--retry-for", "100ms", "--timeout", "90s"]);
        // Gemini CLI takes any long wait for a spent quota.
        assert!(result["class"] == class || cue == "429-long" && result["class"] == "quota", "{cue}: {result}");
    }
    if rig.vendor != "opencode_acp" {
        assert_class(&rig.turn("hi", &["--", "--no-such-flag"]), "bad_invocation");
        assert_eq!(rig.answer("stub:500-then-ok", &[]), "Hello from the stub.");
    }
}

for_vendors!(a_bad_key_is_not_tried_again: gemini, opencode, aider);
fn a_bad_key_is_not_tried_again(rig: Rig) {
    // A second request would succeed, so a retry cannot pass for the first failure.
    let (rig, _model) = rig.scripted(|request| Reply::cue(if request.number == 0 { "401" } else { "ok" }));
    assert_fails_at_once(&rig.turn("hi", &[]), "auth");
}

for_vendors!(a_refused_connection_is_given_up_on: claude, codex);
fn a_refused_connection_is_given_up_on(rig: Rig) {
    let rig = Rig::at(rig.vendor, "http://127.0.0.1:1", rig.stub);
    assert_class(&rig.turn("hi", &["--retry-for", "100ms", "--timeout", "90s"]), "transient");
}

for_vendors!(cancelling_leaves_no_process: claude, codex, gemini, opencode, gemini_acp, opencode_acp);
fn cancelling_leaves_no_process(rig: Rig) {
    rig.home.program("mkfifo").arg("started").finish().success();
    let running =
        rig.home.cli(rig.vendor, "stub:run echo > started; tail -f /dev/null", &["--permission", "full"]).start();
    rig.home.program("cat").arg("started").finish().success();
    running.signal(Signal::INT);
    running.finish().exits(130);
    assert_eq!(rig.home.processes(), [""; 0]);
}

#[test]
fn claude_stays_read_only_whatever_its_settings_allow_and_keeps_their_denials() {
    let rig = Rig::new("claude");
    rig.home.write(
        ".claude/settings.json",
        r#"{"permissions":{"allow":["Write"],"deny":["Bash(cat:*)"],"defaultMode":"acceptEdits"}}"#,
    );
    rig.home.write("work/.claude/settings.local.json", r#"{"permissions":{"allow":["Bash(touch:*)","Bash(ls:*)"]}}"#);
    for prompt in ["stub:tool", "stub:write", "stub:run cat .git/HEAD"] {
        assert_eq!(rig.turn(prompt, &[])["denials"].as_array().unwrap().len(), 1, "{prompt}");
    }
    assert_eq!(rig.home.work_files(), [".claude"]);
    assert_has(rig.answer("stub:run ls .git", &[]), "HEAD");
}

#[test]
fn claude_reports_its_auth_source_and_takes_a_slash_as_text() {
    let result = Rig::new("claude").turn("/clear stub:echo", &[]);
    assert_eq!(result["auth_source"], "ANTHROPIC_API_KEY");
    assert_has(&result["text"], "/clear stub:echo");
}

#[test]
fn codex_stays_read_only_whatever_its_rules_allow_and_its_commands_do_not_see_our_variable() {
    let rig = Rig::new("codex");
    rig.home.write(".codex/rules/default.rules", r#"prefix_rule(pattern=["touch"], decision="allow")"#);
    rig.answer("stub:run touch made", &[]);
    assert_eq!(rig.home.work_files(), [""; 0]);
    assert_has(rig.answer("stub:run echo [$RUST_LOG]", &[]), "[]");
}

#[test]
fn gemini_stays_read_only_whatever_its_policies_allow() {
    let rig = Rig::new("gemini");
    rig.home.write(".gemini/policies/all.toml", "[[rule]]\ntoolName = '*'\ndecision = 'allow'\npriority = 999");
    assert_eq!(rig.turn("stub:tool", &[])["denials"][0]["tool"], "run_shell_command");
    assert_eq!(rig.home.work_files(), [""; 0]);
}

/// Which of the two it is depends on who owns the folders above the test's home.
#[test]
fn gemini_takes_an_effort_or_refuses_it() {
    let rig = Rig::new("gemini");
    for (model, sent) in
        [("gemini-2.5-pro", r#""thinkingBudget":1024"#), ("gemini-3-flash-preview", r#""thinkingLevel":"LOW""#)]
    {
        let result = rig.turn("hi", &["--model", model, "--effort", "low"]);
        match result["class"].as_str() {
            Some("refused") => assert_has(&result["message"], "belong to root"),
            _ => assert_has(rig.last_request(), sent),
        }
    }
    rig.home.program("chmod").args(["go+w", ".."]).finish().success();
    assert_class(&rig.turn("hi", &["--effort", "low"]), "refused");
}

for_vendors!(opencode_stays_read_only_whatever_the_project_allows: opencode, opencode_acp);
fn opencode_stays_read_only_whatever_the_project_allows(rig: Rig) {
    rig.home.write(
        "work/opencode.json",
        r#"{"permission":{"*":"allow"},"agent":{"build":{"permission":{"bash":"allow","*":"allow"}}}}"#,
    );
    assert_eq!(rig.turn("stub:tool", &[])["denials"].as_array().unwrap().len(), 1);
    assert_eq!(rig.home.work_files(), ["opencode.json"]);
}

#[test]
fn opencode_takes_a_variant_only_if_the_model_has_it() {
    let rig = Rig::new("opencode");
    let result =
        rig.turn("hi", &["--model", "stub/stub-think", "--effort", "high", "--append-system-prompt", "a persona"]);
    assert_eq!(result["model"], "stub/stub-think");
    assert_has(rig.last_request(), r#""reasoning_effort":"high""#);
    assert_has(rig.last_request(), "a persona");
    assert_class(&rig.turn("hi", &["--model", "stub/stub-think", "--effort", "bogus"]), "refused");
    assert_class(&rig.turn("hi", &["--model", "stub/missing"]), "model_unavailable");
}

for_vendors!(acp_chooses_a_model: gemini_acp, opencode_acp);
fn acp_chooses_a_model(rig: Rig) {
    let model = if rig.vendor == "gemini_acp" { "gemini-3-flash-preview" } else { "stub/stub-think" };
    assert_eq!(rig.turn("hi", &["--model", model])["model"], model);
    assert_has(rig.last_request(), model.trim_start_matches("stub/"));
}

#[test]
fn aider_edits_only_when_it_may_and_takes_a_bang_as_text() {
    let rig = Rig::new("aider");
    // The stub echoes this prompt, and Aider reads the reply as an edit.
    let edit = "!touch ran stub:echo\n\nmade.txt\n```\n<<<<<<< SEARCH\n=======\nlitellm.APIError: no error\n>>>>>>> REPLACE\n```";
    assert_eq!(rig.answer(edit, &[]).trim(), edit);
    assert_eq!(rig.home.work_files(), [""; 0]);
    assert_eq!(rig.turn(edit, &["--permission", "edit", "--executor", "pty"])["tool_calls"], 1);
    assert_eq!(rig.home.read("work/made.txt"), "litellm.APIError: no error\n");
    assert!(!rig.home.path("work/ran").exists());
}
