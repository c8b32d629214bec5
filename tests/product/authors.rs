//! From an empty folder to an installed plugin.

use crate::support::*;

#[test]
fn each_roles_project_passes_and_works_once_installed() {
    let (mut home, stub) = (Home::new(), Stub::start());
    home.for_an_author();
    home.set("EXAMPLE_API_KEY", "fake-key");
    for role in ["api-adapter", "classifier", "input-box", "hook"] {
        let name = format!("my-{role}");
        home.run(&["plugin", "new", &name, "--role", role]).success();
        assert_has(home.run(&["plugin", "test", &name]).success(), " 0 failed");
        home.run(&["plugin", "install", &name, "--yes"]).success();
    }
    let url = format!("{}/v1", stub.url);
    assert_eq!(
        home.run(&["api", "--provider", "my-api-adapter", "--base-url", &url, "--prompt", "stub:say hi"]).success(),
        "hi\n"
    );
    assert_class(&home.turn("my-classifier", "hi", &[]), "ok");
    assert_delivered(&home.launch("my-input-box", "hi", &[]));

    home.write("work/harness.config.json", home.read("work/my-hook/harness.config.json"));
    assert_has(home.run(&["trust", "--yes"]).success(), "my-hook");

    home.run(&["plugin", "new", "my-hook"]).refused(&["not empty"]);
    home.write("work/my-hook/src/lib.rs", "edited");
    home.run(&["plugin", "install", "my-hook", "--yes"]).refused(&["older than its source"]);
}

#[test]
fn a_profile_alone_gives_arguments_and_rules() {
    let home = Home::new();
    let keys = r#"adapter = 'text'
classifier = 'patterns'
settings.prompt_args = ['--ask={prompt}']
settings.model_args = ['-m', '{model}']
settings.rules = [{ stderr = 'slow down', class = 'rate_limit' }, { stdout = '^not logged in', class = 'auth', hint = 'log in' }]"#;
    let script = r#"case "$*" in *limit) echo 'Slow down, try again in 20s' >&2; exit 1;; *login) echo 'Not logged in';; *) printf '[%s]' "$@";; esac"#;
    home.agent("tool", script, keys);
    assert_eq!(home.turn("tool", "-a $b", &["--model", "big"])["text"], "[-m][big][--ask=-a $b]");
    let limited = home.turn("tool", "limit", &[]);
    assert_class(&limited, "rate_limit");
    assert_eq!(limited["retry_after_s"], 20);
    assert_eq!(home.turn("tool", "login", &[])["hint"], "log in");
}
