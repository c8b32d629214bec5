//! The REPL, `validate`, and the commands of the first five minutes.

use crate::for_vendors;
use crate::rig::Rig;
use crate::support::*;

for_vendors!(a_session_is_one_conversation: claude, codex, gemini, opencode, aider, gemini_acp, opencode_acp);
fn a_session_is_one_conversation(rig: Rig) {
    let printed = rig.home.command(&["session", "--cli", rig.vendor]).feed("the first turn\nstub:history\n").success();
    assert_has(printed.strip_prefix("Hello from the stub.\n").unwrap(), "the first turn");
    assert_eq!(rig.home.processes(), [""; 0]);
}

for_vendors!(a_cancelled_turn_keeps_its_session: gemini_acp, opencode_acp);
fn a_cancelled_turn_keeps_its_session(rig: Rig) {
    let mut terminal = Terminal::run(&rig.home.command(&["session", "--cli", rig.vendor, "--log", "../log"]));
    terminal.expect("acp> ").press("stub:hang\r").expect("Half").press("\x03").expect("cancelled");
    terminal.expect("acp> ").press("stub:say again and\r").expect("again and\r\n");
    assert_eq!(terminal.expect("acp> ").press("/quit\r").finish(), 0);
    assert_eq!(rig.home.read("log").matches(r#""kind":"spawn""#).count(), 1);
}

#[test]
fn the_passthrough_shows_a_real_interface() {
    let rig = Rig::new("claude");
    let mut terminal = Terminal::run(&rig.home.command(&["session", "--cli", "claude", "--executor", "pty"]));
    assert_eq!(terminal.expect("❯").press("/help\r").expect("/quit ends").press("/quit\r").finish(), 0);
    assert_eq!(rig.home.processes(), [""; 0]);
}

#[test]
fn validate_offline_passes_with_every_agent() {
    let report = Home::new().run(&["validate", "--offline", "--timeout", "100s"]).success();
    for vendor in ["claude", "codex", "gemini", "opencode", "aider"] {
        assert_has(&report, &format!("PASS    cli {vendor} takes flags"));
    }
}

#[test]
fn the_eight_smoke_commands_run() {
    let mut rig = Rig::new("codex");
    rig.home.config("api.d/openai.toml", &format!("base_url = '{}/v1'", rig.stub.url));
    let home = rig.home.set("OPENAI_API_KEY", "sk-fake-0000").set(
        "PATH",
        format!("{}:{}", std::path::Path::new(LAUNCHER).parent().unwrap().display(), std::env::var("PATH").unwrap()),
    );
    let shell = |line: &str| home.program("sh").args(["-c", line]).feed("hello\n");
    for line in [
        r#"launcher cli --cli codex --prompt "echo ok""#,
        r#"launcher api --provider openai --model gpt-4o-mini --api-key-env OPENAI_API_KEY --prompt "say hi""#,
        "launcher session --cli codex",
        "launcher session --provider openai --model gpt-4o-mini",
        r#"launcher cli --cli codex --prompt "echo test" --stream"#,
        r#"launcher api --provider openai --model gpt-4o-mini --prompt "hello" --stream"#,
        r#"launcher cli --cli codex --prompt "echo test" --bypass --log $TMPDIR/raw.jsonl"#,
        "launcher replay --log $TMPDIR/raw.jsonl --filter stdout",
    ] {
        assert_has(shell(line).success(), "Hello from the stub.");
    }
    (0..3).for_each(|_| drop(shell("launcher cli --cli codex --prompt stub:quota").exits(75)));
    assert_eq!(shell("launcher health --json").json()["breakers"][0]["state"], "open");
}

#[test]
fn the_providers_own_sdks_read_the_stub() {
    let (home, stub) = (Home::new(), Stub::start());
    let script = repository().join("tests/agents/read_stub.py");
    assert_has(home.program("sdk-python").arg(script).arg(&stub.url).finish().success(), "all replies were read");
}
