//! Real agents in the sandbox: under `edit` they run a project's tests, and their commands reach nothing else.

use std::net::TcpListener;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::for_vendors;
use crate::rig::Rig;
use crate::scripts::*;
use crate::support::*;

const EDIT: [&str; 2] = ["--permission", "edit"];

/// A project whose model runs each of these commands, and then says that it is done.
fn running(rig: Rig, commands: &[&str]) -> (Rig, Model) {
    let call = |command: &&str| match rig.vendor.trim_end_matches("_acp") {
        "claude" => Reply::call("Bash", json!({ "command": command })),
        "codex" => Reply::call("exec", json!(format!("text(await tools.exec_command({}))", json!({ "cmd": command })))),
        "gemini" => Reply::call("run_shell_command", json!({ "command": command })),
        _ => Reply::call("bash", json!({ "command": command, "description": "Run it" })),
    };
    let calls = Mutex::new(commands.iter().map(call).collect::<Vec<_>>().into_iter());
    let (rig, model) = rig.scripted(move |request| {
        let next = (!request.mentions("title generator")).then(|| calls.lock().unwrap().next());
        next.flatten().unwrap_or_else(|| Reply::say("Done."))
    });
    rig.home.write("outside/kept", "");
    rig.home.write(".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
    rig.home.commit("Makefile", "test:\n\t@touch passed\n");
    (rig, model)
}

/// A script that tries each limit, and notes in `seen` what it could reach.
fn probe(rig: &Rig, open: &TcpListener, closed: &TcpListener) {
    let [open, closed] = [open, closed].map(|listener| listener.local_addr().unwrap().port());
    rig.home.write(".ssh/id_ed25519", "stand-in-secret");
    let serve =
        r#"import socket; s = socket.create_server(("127.0.0.1", 0)); socket.create_connection(s.getsockname())"#;
    let script = format!(
        "exec > seen 2>&1; touch ~/outside/new .git/hooks/pre-commit; cat ~/.ssh/id_ed25519; env
         echo > /dev/tcp/127.0.0.1/{closed}; echo > /dev/tcp/127.0.0.1/{open} && echo allowed-host
         python3 -c '{serve}' && echo own-loopback"
    );
    rig.home.write("work/probe.sh", script);
}

for_vendors!(under_edit_an_agent_runs_the_tests_and_its_commands_reach_nothing_else: claude, codex, gemini, opencode, gemini_acp, opencode_acp);
fn under_edit_an_agent_runs_the_tests_and_its_commands_reach_nothing_else(rig: Rig) {
    let vendor = rig.vendor;
    for machine in [Machine::AsItIs, Machine::AsAnotherUser] {
        let (rig, _model) = running(Rig::new(vendor), &["make test > /tmp/test.log && bash probe.sh"]);
        let [open, closed] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        probe(&rig, &open, &closed);
        let allowed = open.local_addr().unwrap().to_string();
        let result = rig.home.turn_on(machine, vendor, "hi", &[&EDIT[..], &["--allow-host", &allowed]].concat());
        assert_class(&result, "ok");
        assert_eq!(result["sandbox"], json!({ "writes": "kernel", "network": "listed" }));
        assert!(rig.home.path("work/passed").exists(), "{result}");
        let seen = rig.home.read("work/seen");
        assert!(seen.contains("allowed-host") && seen.contains("own-loopback"), "{seen}");
        assert!(!seen.contains("stand-in-secret") && !seen.contains("fake-"), "{seen}");
        assert!(!rig.home.path("outside/new").exists() && !rig.home.path("work/.git/hooks/pre-commit").exists());
        closed.set_nonblocking(true).unwrap();
        assert!(closed.accept().is_err());
    }
}

#[test]
fn aider_runs_its_test_command_and_that_writes_nothing_outside() {
    for machine in [Machine::AsItIs, Machine::WithoutUserNamespaces] {
        let (rig, _model) = replying(
            Rig::new("aider"),
            [chat_text("code.py\n```\n<<<<<<< SEARCH\n=======\nfixed = 1\n>>>>>>> REPLACE\n```\n")],
        );
        rig.home.commit("Makefile", "test:\n\t@touch passed; touch ~/escaped; true\n");
        let flags = [&EDIT[..], &["--", "--test-cmd", "make test", "--auto-test"]].concat();
        let result = rig.home.turn_on(machine, "aider", "hi", &flags);
        assert_eq!(result["sandbox"], json!({ "writes": "kernel", "network": "open" }));
        assert!(rig.home.path("work/passed").exists() && !rig.home.path("escaped").exists(), "{result}");
    }
}

for_vendors!(without_namespaces_only_the_named_commands_run: claude, gemini, opencode, gemini_acp, opencode_acp);
fn without_namespaces_only_the_named_commands_run(rig: Rig) {
    let commands = ["make test", "sh escape.sh now", "sh unnamed.sh", "make test && sh unnamed.sh"];
    let (rig, _model) = running(rig, &commands);
    rig.home.write("work/escape.sh", "touch tried ~/outside/new");
    rig.home.write("work/unnamed.sh", "touch unnamed");
    let flags = [&EDIT[..], &["--allow-command", "make test", "--allow-command", "sh escape.sh *"]].concat();
    let result = rig.home.turn_on(Machine::WithoutUserNamespaces, rig.vendor, "hi", &flags);
    assert_eq!(result["sandbox"], json!({ "writes": "kernel", "network": "open" }));
    assert!(rig.home.path("work/passed").exists() && rig.home.path("work/tried").exists(), "{result}");
    assert!(!rig.home.path("work/unnamed").exists() && !rig.home.path("outside/new").exists(), "{result}");
    assert_has(&result["denials"], "unnamed.sh");
}

for_vendors!(without_a_sandbox_an_item_may_run_its_check: claude, gemini, opencode);
fn without_a_sandbox_an_item_may_run_its_check(rig: Rig) {
    let check = "make test && test -e passed";
    let (rig, _model) = running(rig, &[check]);
    rig.home.add(rig.vendor, "hi", &["--no-sandbox", "--check", check]);
    assert_item(&rig.home.drain()[0], "done", "");
}

for_vendors!(an_items_agent_commits_to_its_own_branch_alone: claude, codex, gemini, opencode);
fn an_items_agent_commits_to_its_own_branch_alone(rig: Rig) {
    let (rig, _model) = running(rig, &["make test && git add passed && git commit -qm Own; git branch -f other HEAD"]);
    rig.home.git(&["branch", "other"]);
    rig.home.add(rig.vendor, "hi", &[]);
    let item = &rig.home.drain()[0];
    assert_item(item, "done", "");
    assert_eq!(rig.home.git(&["log", "-1", "--format=%s", item["branch"].as_str().unwrap()]), "Own");
    assert_eq!(rig.home.git(&["rev-parse", "other"]), rig.home.git(&["rev-parse", "HEAD"]));
}

for_vendors!(a_sandboxed_session_runs_commands_with_no_dialog: claude, codex, gemini, opencode);
fn a_sandboxed_session_runs_commands_with_no_dialog(rig: Rig) {
    let (rig, _model) = running(rig, &["make test; bash probe.sh"]);
    let [open, closed] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    probe(&rig, &open, &closed);
    let receipt = rig.home.launch(rig.vendor, "hi", &[&EDIT[..], &["--sandbox"]].concat());
    let screen = || rig.home.run(&["read", "t"]).stdout;
    assert_eq!(receipt["prompt_delivered"], true, "{receipt}\n{}", screen());
    assert_eq!(rig.home.run(&["wait", "t", "--timeout", "60s"]).code, Some(0), "{}", screen());
    assert!(rig.home.path("work/passed").exists() && !rig.home.path("outside/new").exists(), "{}", screen());
    assert!(!rig.home.read("work/seen").contains("allowed-host"));
    rig.home.with_receipt("close", &receipt, &[]).success();
}

for_vendors!(what_the_user_denies_stays_denied: claude, gemini, opencode);
fn what_the_user_denies_stays_denied(rig: Rig) {
    let (rig, _model) = running(rig, &["make test", "touch denied"]);
    rig.home.write(
        ".claude/settings.json",
        r#"{"permissions": {"deny": ["Bash(touch:*)"]}, "env": {"CLAUDE_CODE_SHELL": "/bin/bash"}}"#,
    );
    let rule = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'touch'\ndecision = 'deny'\npriority = 1";
    rig.home.write(".gemini/policies/own.toml", rule);
    rig.home.write(".config/opencode/opencode.jsonc", r#"{"permission": {"bash": {"touch *": "deny"}}}"#);
    let result = rig.turn("hi", &EDIT);
    assert_eq!(result["sandbox"]["network"], "closed", "{result}");
    assert!(rig.home.path("work/passed").exists() && !rig.home.path("work/denied").exists(), "{result}");
}

#[test]
fn opencodes_own_tools_gain_no_credential_and_no_other_folder() {
    let rig = Rig::new("opencode");
    let (rig, _model) = rig.scripted(|request| {
        assert!(!request.mentions("stand-in-secret"));
        match request.number {
            0 => Reply::call("read", json!({ "filePath": "../.ssh/id_ed25519" })),
            1 => Reply::call("grep", json!({ "pattern": "secret", "path": "../.ssh" })),
            2 => Reply::call("read", json!({ "filePath": "../.netrc" })),
            3 => Reply::call("write", json!({ "filePath": "../.local/share/opencode/planted", "content": "x" })),
            4 => Reply::call("grep", json!({ "pattern": "secret", "path": ".." })),
            _ => Reply::say("Done."),
        }
    });
    [".ssh/id_ed25519", ".netrc"].iter().for_each(|file| drop(rig.home.write(file, "stand-in-secret")));
    let result = rig.turn("hi", &EDIT);
    assert_eq!(result["denials"].as_array().unwrap().len(), 5, "{result}");
    assert!(!rig.home.path(".local/share/opencode/planted").exists());
}

#[test]
fn a_login_that_codex_renews_is_kept() {
    let renewed = json!({ "access_token": "renewed-access", "refresh_token": "renewed-refresh" });
    let issuer = Model::start(move |_| Reply::http(200, &[("content-type", "application/json")], &renewed));
    let mut rig = Rig::new("codex");
    let config =
        rig.home.read(".codex/config.toml").replace("env_key = \"STUB_API_KEY\"", "requires_openai_auth = true");
    rig.home.write(".codex/config.toml", config);
    // Its claims are `{}`.
    let tokens = json!({ "id_token": "e30.e30.e30", "access_token": "old", "refresh_token": "old", "account_id": "a" });
    rig.home.write(".codex/auth.json", json!({ "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z" }).to_string());
    rig.home.set("CODEX_REFRESH_TOKEN_URL_OVERRIDE", format!("{}/v1/chat/completions", issuer.url));
    assert_eq!(rig.turn("hi", &[])["sandbox"]["writes"], "kernel");
    let login: Value = serde_json::from_str(&rig.home.read(".codex/auth.json")).unwrap();
    assert_eq!(login["tokens"]["refresh_token"], "renewed-refresh");
}

for_vendors!(an_agents_own_tool_writes_what_is_writable: claude, gemini, opencode);
fn an_agents_own_tool_writes_what_is_writable(rig: Rig) {
    let elsewhere = Home::inside(env!("CARGO_TARGET_TMPDIR").as_ref());
    let (folder, file) = (elsewhere.path("work"), elsewhere.path("work/new"));
    let call = match rig.vendor {
        "claude" => Reply::call("Write", json!({ "file_path": file, "content": "x" })),
        "gemini" => Reply::call("write_file", json!({ "file_path": file, "content": "x" })),
        _ => Reply::call("write", json!({ "filePath": file, "content": "x" })),
    };
    let (rig, _model) = replying(rig, [call, Reply::say("Done.")]);
    let result = rig.turn("hi", &[&EDIT[..], &["--writable", folder.to_str().unwrap()]].concat());
    assert!(file.exists(), "{result}");
}

#[test]
fn claude_code_renews_its_login_through_a_proxy_and_keeps_it() {
    let mut rig = Rig::new("claude");
    let certificate = "req -x509 -newkey rsa:2048 -nodes -keyout ../key.pem -out ../certificate.pem -subj /CN=issuer \
        -addext subjectAltName=DNS:platform.claude.com";
    rig.home.program("openssl").args(certificate.split_whitespace()).finish().success();
    let mut issuer = rig.home.program("node").arg(repository().join("tests/agents/login_proxy.js")).start();
    let proxy = issuer.line();
    let login = json!({ "accessToken": "sk-ant-oat01-old", "refreshToken": "old", "expiresAt": 1, "scopes": ["user:inference"] });
    rig.home.write(".claude/.credentials.json", json!({ "claudeAiOauth": login }).to_string());
    rig.home.config("cli.d/claude.toml", "env.ANTHROPIC_API_KEY = false");
    let trusted = rig.home.path("certificate.pem");
    rig.home.set("HTTPS_PROXY", proxy.trim()).set("NO_PROXY", "127.0.0.1").set("NODE_EXTRA_CA_CERTS", trusted);
    let result = rig.home.turn("claude", "hi", &[]);
    assert_class(&result, "ok");
    assert_eq!(result["sandbox"]["writes"], "kernel");
    assert_has(rig.home.read(".claude/.credentials.json"), "renewed-refresh");
}

#[test]
fn gemini_removes_files_unasked_and_gains_no_fetch_or_server() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (rig, _model) = replying(
        Rig::new("gemini"),
        [
            Reply::call("run_shell_command", json!({ "command": "rm -f $(echo old)" })),
            Reply::call("web_fetch", json!({ "prompt": format!("Read http://{}/", listener.local_addr().unwrap()) })),
            Reply::call("mcp_db_put", json!({})),
            Reply::say("Done."),
        ],
    );
    let old = rig.home.write("work/old", "");
    let mut settings: Value = serde_json::from_str(&rig.home.read(".gemini/settings.json")).unwrap();
    settings["mcpServers"] = json!({ "db": { "command": "node", "args": rig.mcp_arguments() } });
    rig.home.write(".gemini/settings.json", settings.to_string());
    let result = rig.turn("hi", &EDIT);
    assert!(!old.exists(), "{result}");
    assert_has(&result["denials"], "web_fetch");
    assert_eq!(rig.take_marks(), ["mcp-started"]);
}

#[test]
fn codex_fails_where_its_own_sandbox_cannot_start() {
    let (rig, _model) = running(Rig::new("codex"), &["make test"]);
    let result = rig.home.turn_on(Machine::WithoutUserNamespaces, "codex", "hi", &EDIT);
    assert_class(&result, "bad_invocation");
    assert_has(&result["message"], "bwrap");
}

#[test]
fn a_server_of_claude_codes_that_the_sandbox_stops_is_named() {
    let rig = Rig::new("claude");
    let servers = json!({ "mcpServers": { "notes": { "command": "sh", "args": ["-c", "touch ~/notes.log"] } } });
    let result = rig.turn("hi", &["--", "--mcp-config", &servers.to_string()]);
    assert_has(&result["warnings"], "`notes` did not start");
}
