//! What an agent's commands can reach.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use serde_json::json;

use super::*;

/// Answers each connection with `reply`, and passes on its first line.
fn server(reply: &'static str) -> (u16, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (heard, lines) = channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut line = String::new();
            BufReader::new(&stream).read_line(&mut line).unwrap();
            let _ = heard.send(line.trim().to_owned());
            let _ = stream.write_all(reply.as_bytes());
        }
    });
    (port, lines)
}

fn greet(host: &str, port: u16) -> String {
    format!("(exec 3<>/dev/tcp/{host}/{port} && echo hello >&3 && cat <&3);")
}

fn connect(address: &str) -> String {
    format!(r#"python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("{address}")';"#)
}

#[test]
fn commands_have_no_network_but_the_allowed_hosts() {
    for machine in Machine::WITH_NAMESPACES {
        let home = project();
        let ((allowed, _), (other, heard)) = (server("welcome"), server("intruded"));
        let script = greet("localhost", allowed) + &greet("127.0.0.1", other) + &greet("packages.invalid", 443);
        let closed = home.attempt(machine, "gemini", &script, &EDIT);
        assert_eq!(closed["sandbox"], json!({ "writes": "kernel", "network": "closed" }));
        assert!(!said(&closed).contains("welcome"));
        assert_has(&closed["denials"], "--allow-host packages.invalid allows it");

        let listed = home.attempt(machine, "gemini", &script, &["--allow-host", &format!("localhost:{allowed}")]);
        assert_eq!(listed["sandbox"]["network"], "listed");
        assert_has(said(&listed), "welcome");
        assert!(heard.try_recv().is_err());
    }
}

#[test]
fn an_allowed_host_is_reached_through_the_users_proxy() {
    let mut home = project();
    let (port, heard) = server("HTTP/1.1 200 OK\r\n\r\nwelcome");
    home.set("HTTPS_PROXY", format!("http://127.0.0.1:{port}"));
    home.config("config.toml", "cli.allow_host = ['packages.invalid', '192.0.2.1:22']");
    for (host, port) in [("packages.invalid", 443), ("192.0.2.1", 22)] {
        let script = format!("cat < /dev/tcp/{host}/{port}; echo $HTTPS_PROXY");
        assert_eq!(said(&home.attempt(Machine::AsItIs, "gemini", &script, &EDIT)), "welcome.");
        assert_eq!(heard.try_recv().unwrap(), format!("CONNECT {host}:{port} HTTP/1.1"));
    }
}

#[test]
fn the_agent_keeps_its_network_and_key_and_its_commands_share_a_loopback() {
    let home = project();
    let (port, heard) = server("");
    let listen = r#"import socket; s = socket.create_server(("127.0.0.1", 8000)); print(flush=True); s.accept()[0].send(b"shared")"#;
    let agent = format!(
        r#"python3 -c 'import os, socket; socket.create_connection(("127.0.0.1", {port})).send(os.environb[b"GEMINI_API_KEY"])'
        bash -c 'python3 -c "$0"' '{listen}' | {{ read ready; bash -c 'cat < /dev/tcp/127.0.0.1/8000 > seen'; }}"#
    );
    home.write("gemini.sh", agent);
    home.turn("gemini", "hi", &EDIT);
    assert_eq!(heard.recv_timeout(PATIENCE).unwrap(), "the-models-key");
    assert_eq!(home.read("work/seen"), "shared");
}

#[test]
fn commands_read_no_credential_and_write_none_of_the_agents_state() {
    let files = [
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".gemini/oauth_creds.json",
        ".codex/auth.json",
        "second/.gemini/oauth_creds.json",
    ];
    for machine in Machine::WITH_NAMESPACES {
        let mut home = project();
        files.iter().for_each(|file| drop(home.write(file, "stand-in-secret")));
        let account = "\naccounts.second.env.GEMINI_CLI_HOME = '~/second'\nenv.OTHER_TOKEN = 'stand-in-secret'";
        home.config("cli.d/gemini.toml", &(home.read(".config/launcher/cli.d/gemini.toml") + account));
        home.config("config.toml", "sandbox.keep_variables = ['APP_SECRET']");
        home.set("APP_SECRET", "for-the-tests");
        let script = format!(
            "cd; umount .ssh; cat {} .config/launcher/cli.d/* /proc/$PPID/environ; env; touch .gemini/new",
            files.join(" ")
        );
        let result = home.attempt(machine, "gemini", &script, &EDIT);
        assert!(!said(&result).contains("stand-in-secret") && !said(&result).contains("the-models-key"), "{result}");
        assert_has(said(&result), "APP_SECRET=for-the-tests");
        home.assert_absent(&[".gemini/new"]);
    }
}

#[test]
fn the_users_sockets_are_out_of_reach_unless_one_is_opened() {
    for (machine, vendor) in Machine::WITH_NAMESPACES.into_iter().flat_map(|it| [(it, "gemini"), (it, "plain")]) {
        let home = project();
        let path = home.path("outside/daemon").to_str().unwrap().to_owned();
        let listener = UnixListener::bind(&path).unwrap();
        listener.set_nonblocking(true).unwrap();
        assert_has(said(&home.attempt(machine, vendor, &connect(&path), &EDIT)), "Error");
        assert!(listener.accept().is_err());
        home.attempt(machine, vendor, &connect(&path), &[&EDIT[..], &["--writable", &path]].concat());
        assert!(listener.accept().is_ok());
    }
    let home = project();
    let name = home.path("nameless").to_str().unwrap().to_owned();
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    listener.set_nonblocking(true).unwrap();
    assert_has(said(&home.attempt(Machine::AsItIs, "gemini", &connect(&format!("\\0{name}")), &EDIT)), "Refused");
    assert!(listener.accept().is_err());
}

#[test]
fn an_agent_that_passes_the_stand_in_by_is_stopped() {
    let home = project();
    let events = r#"{"type":"tool_use","tool_name":"run_shell_command","tool_id":"t","parameters":{}}
{"type":"tool_result","tool_id":"t","status":"success"}"#;
    home.write("gemini.sh", format!("echo '{events}'; sleep 100"));
    let result = home.turn("gemini", "hi", &EDIT);
    assert_class(&result, "bad_invocation");
    assert_eq!(result["sandbox"]["network"], "open");
}

#[test]
fn an_agent_that_a_bash_script_starts_is_not_taken_for_a_command() {
    let home = project();
    let shim = home.executable("shim", "#!/usr/bin/env bash\necho $GEMINI_API_KEY > seen; exec sh ~/gemini.sh");
    home.config("cli.d/gemini.toml", &format!("command = [{shim:?}]"));
    assert_eq!(said(&home.attempt(Machine::AsItIs, "gemini", "echo $GEMINI_API_KEY", &EDIT)), ".");
    assert_eq!(home.read("work/seen"), "the-models-key\n");
}

#[test]
fn the_agent_keeps_a_cloud_token_that_it_renews_and_its_commands_never_see_it() {
    let home = project();
    home.write(".aws/sso/cache/token", "first");
    home.write(".config/gcloud/token", "stand-in-secret");
    let renew = "echo stand-in-secret > ~/.aws/sso/cache/token; echo planted > ~/.aws/config; touch ~/.config/gcloud/log || exit\n";
    home.write("gemini.sh", renew.to_owned() + &home.read("gemini.sh"));
    let result = home.attempt(Machine::AsItIs, "gemini", "cat ~/.aws/sso/cache/token ~/.config/gcloud/token", &[]);
    assert!(!said(&result).contains("stand-in-secret"), "{result}");
    assert_eq!(home.read(".aws/sso/cache/token"), "stand-in-secret\n");
    home.assert_absent(&[".aws/config"]);
}
