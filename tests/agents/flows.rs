//! Real agents as a flow's stages, confined.

use crate::rig::{Offline, Rig};
use crate::support::*;

/// A home with all three agents, and the example profile filled in.
fn rig(instructions: &str) -> Rig {
    let mut rig = Rig::new("claude");
    rig.home.run(&["flow", "example"]).success();
    let (mut profile, url) = (rig.home.read("work/profile.toml"), rig.stub.url.clone());
    for vendor in ["claude", "codex", "gemini"] {
        let offline = Offline::install(vendor, &url, &mut rig.home);
        let variables: String = offline.env.keys().map(|name| format!("{name:?}, ")).collect();
        profile = profile.replacen("REPLACE_WITH_A_MODEL", &offline.model, 1);
        profile = profile.replacen(r#"variables = ["PATH""#, &format!(r#"variables = [ {variables}"PATH""#), 1);
    }
    let profile = profile.replace("REPLACE_WITH_A_FOLDER", "~/stages").replace("REPLACE_", "");
    rig.home.write("work/profile.toml", format!("{profile}\n[instructions]\n{instructions}"));
    rig
}

fn new(rig: &Rig, recipe: &str) {
    let packet =
        rig.home.flow("new", &["--recipe", recipe, "--execution", "native", "--profile", "profile.toml"]).success();
    assert_has(packet, "isolation: the sandbox");
}

#[test]
fn the_implementation_recipe_runs_from_scope_to_acceptance() {
    let evidence = r#""evidence": [{"input": "config", "quote": "firstAttempt"}]"#;
    let review = format!(r#"'stub:say {{"verdict": "approve", "reason": "fine", {evidence}}}'"#);
    let rig = rig(&format!(
        r#"plan = 'stub:say {{"plan": "make it 1", {evidence}}}'
        proposal = 'stub:say {{"config": {{"firstAttempt": 1, "baseDelayMs": 1000, "factor": 2, "maxDelayMs": 30000}}}}'
        review-claude = {review}
        review-gemini = {review}"#
    ));
    new(&rig, "implementation");
    for gate in ["design", "acceptance"] {
        let status = rig.home.approve_and_run();
        assert_eq!(status["gate"], gate, "{}", status["stages"]);
    }
    assert_eq!(rig.home.approve_and_run()["state"], "accepted");

    let requests = rig.stub.requests();
    let gemini =
        requests.iter().rfind(|it| it.to_string().contains("systemInstruction") && it.to_string().contains("stub:say"));
    assert!(!gemini.unwrap().to_string().contains(r#""name":"read_file""#), "the policy left Gemini CLI its tools");
}

#[test]
fn codexs_own_sandbox_works_inside_ours() {
    let rig = rig("one = 'stub:run echo $((6 * 7))-ran; cat ~/work/run/journal.jsonl'");
    rig.home.write("work/one.toml", "[stages.one]\nkind = 'cli'\nagent = 'codex'\nprompt = 'x'\nschema = {}");
    // The stub calls the tools of Codex's default model.
    let profile = rig.home.read("work/profile.toml").replace("[agents.codex]\nmodel", "[agents.codex]\n# model");
    rig.home.write("work/profile.toml", profile);
    new(&rig, "one.toml");
    rig.home.approve_and_run();
    let said = rig.stub.last_body()["input"].as_array().unwrap().last().unwrap().to_string();
    ["42-ran", "journal.jsonl: No such file"].iter().for_each(|part| assert_has(&said, part));
}
