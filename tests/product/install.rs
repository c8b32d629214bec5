//! `plugin install`, and the components that are refused.

use std::fs;

use crate::support::*;

fn installed() -> Home {
    let home = Home::new();
    plain_plugin(&home, "");
    home.run(&["plugin", "install", "plain", "--yes"]).success();
    home
}

fn stored(home: &Home) -> Vec<std::path::PathBuf> {
    let paths = fs::read_dir(home.path(".local/share/launcher/plugins")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "wasm")).collect()
}

/// The same component with another digest.
fn rebuilt() -> Vec<u8> {
    [fs::read(&*UNLAWFUL).unwrap(), b"\0\x02\x01x".to_vec()].concat()
}

#[test]
fn it_shows_the_rights_asks_and_is_then_a_vendor() {
    let home = Home::new();
    plain_plugin(&home, "");
    let asked = home.run(&["plugin", "install", "plain"]).exits(2);
    ["role: adapter", "program: cat"].iter().for_each(|part| assert_has(&asked.stdout, part));
    assert_class(&home.turn("plain", "hi", &[]), "refused");

    home.run(&["plugin", "install", "plain", "-y"]).success();
    assert_eq!(home.turn("plain", "hi", &["--log", "log"])["vendor"], "plain");
    let load = &home.events("plugin_load")[0];
    assert!(load["source"] == "installed" && load["cached"] == true, "{load}");
    assert_has(home.run(&["roster"]).success(), "plain");
    assert_has(home.run(&["plugin", "info", "plain"]).success(), load["sha256"].as_str().unwrap());

    home.run(&["plugin", "remove", "plain"]).success();
    assert_class(&home.turn("plain", "hi", &[]), "refused");
    assert_eq!(stored(&home).len(), 0);
}

#[test]
fn an_update_asks_only_for_more_rights() {
    let home = installed();
    home.write("work/plain/plain.wasm", rebuilt());
    home.run(&["plugin", "install", "plain"]).success();
    assert_eq!(stored(&home).len(), 1);
    for more in [
        "grants.variables = ['X']",
        "env.LD_PRELOAD = 'x'",
        "grants.read = ['$UNSET/x']",
        "accounts.a.env.X = 'x'",
        "input_box = 'demo'",
    ] {
        home.write("work/plain/profile.toml", format!("command = ['cat']\nadapter = 'plain'\n{more}"));
        assert_has(home.run(&["plugin", "install", "plain"]).exits(2).stdout, "(NEW)");
    }
}

#[test]
fn a_changed_file_is_refused() {
    let home = installed();
    fs::write(&stored(&home)[0], rebuilt()).unwrap();
    home.cli("plain", "hi", &[]).finish().refused(&["has changed since it was installed"]);
}

#[test]
fn an_install_that_dies_while_writing_leaves_the_old_one() {
    let home = installed();
    let before = home.run(&["plugin", "info", "plain"]).success();
    home.write("work/plain/plain.wasm", rebuilt());
    // Testing it fills the cache, so that the limit on a file's size strikes the component itself.
    home.run(&["plugin", "test", "plain"]).success();
    let killed = home.program("sh").args(["-c", "ulimit -f 8; exec $0 plugin install plain", LAUNCHER]).finish();
    assert_ne!(killed.code, Some(0));
    assert_eq!(home.run(&["plugin", "info", "plain"]).success(), before);
}

#[test]
fn nothing_built_in_is_replaced() {
    let home = Home::new();
    for name in ["claude", "text", "openai"] {
        home.write(&format!("work/{name}.wasm"), rebuilt());
        home.run(&["plugin", "install", &format!("{name}.wasm"), "--yes"]).refused(&["is built in"]);
    }
}

#[test]
fn a_download_needs_https_and_its_digest() {
    let mut home = Home::new();
    home.write("work/plain.wasm", rebuilt());
    let (_server, address) = home.tls_server(&["-WWW"]);
    let url = format!("https://{address}/plain.wasm");
    let digest = home.program("sha256sum").arg("plain.wasm").finish().success()[..64].to_owned();
    let install =
        |home: &Home, url: &str, digest: &str| home.run(&["plugin", "install", url, "--sha256", digest, "--yes"]);
    assert_has(install(&home, &url, &digest).exits(1).stderr, "certificate");
    home.set("SSL_CERT_FILE", home.path("work/certificate"));
    home.run(&["plugin", "install", &url, "--yes"]).refused(&["--sha256"]);
    install(&home, &url.replace("https", "http"), &digest).refused(&["https"]);
    install(&home, &url, &"0".repeat(64)).refused(&[&digest]);
    assert_has(install(&home, &url, &digest).success(), "installed plain");
}

#[test]
fn what_is_no_plugin_of_ours_is_refused_with_the_cause() {
    let (home, whole) = (Home::new(), rebuilt());
    let replaced = |from: &str, to: &str| {
        let mut bytes = whole.clone();
        memchr::memmem::find_iter(&whole, from).for_each(|at| bytes[at..at + to.len()].copy_from_slice(to.as_bytes()));
        bytes
    };
    home.agent("file", "true", &format!("adapter = {:?}", home.path("work/bad.wasm")));
    for (bytes, cause) in [
        (replaced("cli-adapter@0.1.0", "cli-adapter@0.9.0"), "version 0.9.0"),
        (b"\0asm\x01\0\0\0".to_vec(), "core WebAssembly module"),
        (b"<html>".to_vec(), "not a WebAssembly component"),
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (vec![0; (64 << 20) + 1], "64 MiB"),
        (replaced("wasi:cli/environment", "evil:cli/environment"), "evil:cli/environment"),
    ] {
        home.write("work/bad.wasm", bytes);
        home.run(&["plugin", "install", "bad.wasm", "--yes"]).refused(&[cause]);
        home.cli("file", "hi", &[]).finish().refused(&[cause]);
    }
}
