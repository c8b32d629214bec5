//! How Gemini CLI's turns end.

use serde_json::{Value, json};

use crate::rig::Rig;
use crate::scripts::*;
use crate::support::*;

fn gemini(replies: impl IntoIterator<Item = Reply>) -> (Rig, Model) {
    replying(Rig::new("gemini"), replies)
}

fn reply(parts: Value, finish_reason: &str) -> Reply {
    event_stream(&[
        json!({ "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": finish_reason }] }),
    ])
}

fn refusal(status: u16, message: &str, details: Value) -> Reply {
    Reply::error(status, json!({ "error": { "code": status, "message": message, "details": details } }))
}

fn reason(reason: &str) -> Value {
    json!([{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "cloudcode-pa.googleapis.com" }])
}

fn change_settings(rig: &Rig, key: &str, value: Value) {
    let mut settings: Value = serde_json::from_str(&rig.home.read(".gemini/settings.json")).unwrap();
    settings[key] = value;
    rig.home.write(".gemini/settings.json", settings.to_string());
}

#[test]
fn limits_have_googles_own_classes() {
    let none = || json!([]);
    let spent = "You have exhausted your capacity on this model. Your quota will reset after 12h3m4s.";
    let (replies, classes): (Vec<_>, Vec<_>) = [
        (refusal(429, spent, reason("QUOTA_EXHAUSTED")), "quota"),
        (refusal(429, "Quota exceeded for metric: m, limit: 0, model: x\nPlease retry in 41.5s.", none()), "quota"),
        (refusal(429, "Your project has exceeded its monthly spending cap.", none()), "quota"),
        (refusal(429, "Top up to go on.", reason("INSUFFICIENT_G1_CREDITS_BALANCE")), "quota"),
        (refusal(429, "Please retry in 7200s.", none()), "quota"),
        (refusal(429, "You exceeded your current quota, limit: 10. Please retry in 41.5s.", none()), "rate_limit"),
        (refusal(403, "Verify your account to continue.", reason("VALIDATION_REQUIRED")), "auth"),
        (refusal(404, "Requested entity was not found.", none()), "model_unavailable"),
    ]
    .into_iter()
    .unzip();
    let (rig, _model) = gemini(replies);
    for (index, class) in classes.into_iter().enumerate() {
        let result = rig.turn("hi", &[]);
        assert_fails_at_once(&result, class);
        if index == 0 {
            assert_eq!(result["retry_after_s"], 43_384);
        }
    }
}

#[test]
fn half_an_answer_is_not_ok() {
    let cases = [("MAX_TOKENS", "output_limit"), ("SAFETY", "denied"), ("SOMETHING_NEW", "unknown")];
    let (rig, _model) = gemini(cases.map(|(finish_reason, _)| reply(json!([{ "text": "Half an" }]), finish_reason)));
    for (_, class) in cases {
        let result = rig.turn("hi", &[]);
        assert_class(&result, class);
        assert_eq!(result["partial"], true);
    }
}

#[test]
fn a_reply_that_was_asked_for_again_is_not_part_of_the_answer() {
    let (rig, _model) =
        gemini([reply(json!([{ "text": "Half an" }]), "MALFORMED_FUNCTION_CALL"), Reply::say("Whole.")]);
    assert_eq!(rig.answer("hi", &[]), "Whole.");
}

#[test]
fn a_turn_that_is_stopped_for_looping_is_not_ok() {
    let call = json!({ "functionCall": { "name": "list_directory", "args": { "dir_path": "." } } });
    let (rig, _model) = Rig::new("gemini").scripted(move |_| reply(json!([{ "text": "Looking." }, call]), "STOP"));
    let result = rig.turn("hi", &[]);
    assert_class(&result, "no_answer");
    assert_has(&result["message"], "Loop detected");
}

#[test]
fn commentary_is_not_the_answer_of_a_turn_that_a_hook_stopped() {
    let call = json!({ "functionCall": { "name": "list_directory", "args": { "dir_path": "." } } });
    let (rig, _model) = gemini([reply(json!([{ "text": "Looking." }, call]), "STOP")]);
    let hook = json!({ "type": "command", "command": r#"echo '{"continue": false, "stopReason": "enough"}'"# });
    change_settings(&rig, "hooks", json!({ "AfterTool": [{ "hooks": [hook] }] }));
    assert_class(&rig.turn("hi", &[]), "no_answer");
}

#[test]
fn a_background_command_that_is_cut_off_is_named() {
    let call = Reply::call("run_shell_command", json!({ "command": "tail -f /dev/null", "is_background": true }));
    let (rig, _model) = gemini([call, Reply::say("It runs.")]);
    let result = rig.turn("hi", &["--permission", "full"]);
    assert_class(&result, "ok");
    assert_has(&result["warnings"], "tail -f /dev/null");
}

#[test]
fn a_switch_of_model_shows() {
    let plan = Reply::call("enter_plan_mode", json!({ "reason": "think" }));
    let route =
        json!({ "complexity_reasoning": "hard", "complexity_score": 99, "reasoning": "hard", "model_choice": "pro" });
    let route =
        json!({ "candidates": [{ "content": { "parts": [{ "text": route.to_string() }] }, "finishReason": "STOP" }] });
    // In plan mode it falls back without asking.
    let (rig, _model) = gemini([Reply::error(200, route), plan, Reply::cue("quota"), Reply::say("done")]);
    let result = rig.turn("hi", &["--model", "auto-gemini-2.5", "--permission", "full"]);
    assert_class(&result, "ok");
    assert_has(&result["model"], "flash");
    assert_has(&result["warnings"], "fell back from gemini-2.5-pro");
}

#[test]
fn routing_is_counted_and_the_routed_model_is_named() {
    let (rig, model) = Rig::new("gemini").scripted(|_| Reply::say("done"));
    let result = rig.turn("hi", &["--model", "auto"]);
    assert_eq!(result["usage"]["input_tokens"], 50, "{result}");
    model.assert_served(&result);
    assert_has(&result["model"], "gemini-");
}

#[test]
fn a_summary_is_counted_and_is_not_the_answer() {
    let (rig, model) = Rig::new("gemini")
        .scripted(|request| Reply::say(if request.path.contains("stream") { "done" } else { "summary" }));
    let first = rig.turn("hi", &[]);
    model.assert_served(&first);
    change_settings(&rig, "model", json!({ "name": "gemini-2.5-pro", "compressionThreshold": 0.000001 }));
    let result = rig.turn("again", &["--resume", first["conversation_id"].as_str().unwrap()]);
    assert_eq!(result["text"], "done", "{result}");
    assert!(result["usage"]["input_tokens"].as_u64() > Some(25), "{result}");
    model.assert_served(&result);
}

#[test]
fn responses_are_not_recorded_for_a_google_login_or_in_the_sandbox() {
    for (settings, is_recorded) in [
        (r#"{"tools": {"sandbox": false}}"#, true),
        (r#"{"tools": {"sandbox" : true}}"#, false),
        (r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#, false),
    ] {
        let home = Home::posing_as("gemini", r#"echo "$@" > arguments"#);
        home.write(".gemini/settings.json", settings);
        home.turn("gemini", "hi", &[]);
        assert_eq!(home.read("work/arguments").contains("--record-responses"), is_recorded, "{settings}");
    }
}

#[test]
fn usage_is_whole_without_the_record() {
    let (rig, model) = gemini([Reply::cue("run true"), Reply::say("done")]);
    rig.home.config("cli.d/gemini.toml", "settings.record_responses = false");
    let result = rig.turn("hi", &["--permission", "full"]);
    assert_eq!(result["text"], "done", "{result}");
    assert_eq!(result["usage"]["reasoning_tokens"], 4);
    model.assert_served(&result);
}
