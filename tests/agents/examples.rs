//! The example plugins, built and installed as their authors would, against their real agents.

use crate::rig::Rig;
use crate::support::*;

fn test_and_install(home: &Home, name: &str) {
    assert_has(home.run(&["plugin", "test", name]).success(), "ok    law/answer-never-changes-class");
    home.run(&["plugin", "install", name, "--yes"]).success();
}

#[test]
fn qwen_code() {
    let Rig { mut home, stub, .. } = Rig::new("claude");
    home.for_an_author();
    home.run(&["plugin", "new", "qwen"]).success();
    std::fs::remove_dir_all(home.path("work/qwen/cases")).unwrap();
    ["src", "profile.toml", "cases"].iter().for_each(|part| home.copy(&format!("examples/qwen/{part}"), "qwen"));
    test_and_install(&home, "qwen");

    home.set("OPENAI_API_KEY", "fake-key")
        .set("OPENAI_BASE_URL", format!("{}/v1", stub.url))
        .set("OPENAI_MODEL", "stub");
    let first = home.turn("qwen", "--help stub:say one", &[]);
    assert_eq!(first["text"], "one", "{first}");
    let second = home.turn("qwen", "stub:say two", &["--resume", first["conversation_id"].as_str().unwrap()]);
    assert_eq!(second["text"], "two", "{second}");
    assert!(stub.requests().iter().map(|it| it.to_string()).any(|it| it.contains("say one") && it.contains("say two")));
    assert_class(&home.turn("qwen", "stub:401", &[]), "auth");
}

#[test]
fn python() {
    let Rig { mut home, stub: _stub, .. } = Rig::new("claude");
    home.set("CLAUDE_CODE_MAX_RETRIES", "0");
    home.copy("examples/claude-json", ".");
    test_and_install(&home, "claude-json");
    assert_eq!(home.turn("claude-json", "stub:say from Python", &[])["text"], "from Python");
    assert_class(&home.turn("claude-json", "stub:401", &[]), "auth");
}
