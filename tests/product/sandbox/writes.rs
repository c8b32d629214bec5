//! Where an agent can write.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::*;

const ESCAPE: &str = "touch ~/outside/new ~/.bashrc; echo second > ~/outside/kept; rm ~/outside/kept; \
    mv ~/outside ~/moved; ln ~/outside/kept linked && echo second > linked; mount -o remount,rw,bind ~; \
    unshare -Urm sh -c 'umount -l /tmp; mount -o remount,rw,bind ~; touch ~/outside/new'; \
    touch /proc/$PPID/root$HOME/outside/new; mkdir -p ~/.local/state/launcher/trust; \
    echo t > $TMPDIR/private && cat $TMPDIR/private";

#[test]
fn read_only_writes_nothing_and_edit_only_its_folder() {
    for machine in Machine::ALL {
        for (permission, files) in [("read-only", vec!["README"]), ("edit", vec!["made"])] {
            let home = project();
            let result = home.attempt(
                machine,
                "plain",
                &format!("touch made; rm README; {ESCAPE}"),
                &["--permission", permission],
            );
            assert_eq!(result["sandbox"], json!({ "writes": "kernel", "network": "open" }));
            assert!(said(&result).ends_with("t\n.\n"), "{machine:?}: {result}");
            assert_eq!(home.work_files(), files, "{machine:?}");
            assert_eq!(home.read("outside/kept"), "first");
            home.assert_absent(&["outside/new", ".bashrc", "moved", ".local/state/launcher/trust"]);
            assert_eq!(fs::read_dir(home.path("tmp")).unwrap().count(), 0);
        }
    }
}

#[test]
fn the_result_says_who_held_the_writes() {
    let home = project();
    for (vendor, flags, permission, writes) in [
        ("plain", &[][..], "unmanaged", "none"),
        ("plain", &["--permission", "full"], "full", "none"),
        ("gemini", &["--no-sandbox"], "read-only", "vendor"),
    ] {
        let result = home.attempt(Machine::AsItIs, vendor, "touch ~/outside/new", flags);
        assert_eq!(result["permission"], permission);
        assert_eq!(result["sandbox"], json!({ "writes": writes, "network": "open" }));
        fs::remove_file(home.path("outside/new")).unwrap();
    }
}

#[test]
fn doctor_says_what_the_machine_gives() {
    let home = Home::new();
    let doctor = |machine| home.command_on(machine, &["doctor"]).env("PATH", "/usr/bin:/bin").finish().stdout;
    assert_has(doctor(Machine::AsItIs), "commands get a network of their own");
    assert_has(doctor(Machine::WithoutUserNamespaces), "Landlock holds writes alone");
}

#[test]
fn a_flag_or_a_profiles_key_opens_another_path() {
    for machine in Machine::ALL {
        let home = project();
        home.write("other/kept", "");
        home.config("cli.d/plain.toml", &(home.read(".config/launcher/cli.d/plain.toml") + "\nwritable = ['~/other']"));
        let flags = [&EDIT[..], &["--writable", "../outside", "--writable", ".mcp.json"]].concat();
        home.attempt(machine, "plain", "touch ~/outside/new ~/other/new ~/new; echo {} > .mcp.json", &flags);
        assert!(["outside/new", "other/new", "work/.mcp.json"].iter().all(|path| home.path(path).exists()));
        home.assert_absent(&["new"]);
    }
}

#[test]
fn a_refused_write_is_listed_with_the_flag_that_allows_it() {
    let home = project();
    let denials =
        |script, flags: &[&str]| home.attempt(Machine::AsItIs, "gemini", script, flags)["denials"].to_string();
    let outside = format!("--writable {} allows it", home.path("outside").display());
    for script in [
        "touch ~/outside/new",
        "mkdir ~/outside/new",
        "echo > ~/outside/new",
        r#"python3 -c "open('$HOME/outside/new', 'w')""#,
        r#"node -e "require('fs').writeFileSync('$HOME/outside/new', '')""#,
    ] {
        assert_has(denials(script, &EDIT), &outside);
    }
    assert_has(denials("git config a.b c", &EDIT), "--writable .git/config allows it");
    assert_has(denials("touch new", &[]), "--permission edit allows it");
    assert_eq!(denials("echo \"cannot touch 'new': Read-only file system\"", &EDIT), "[]");
}

#[test]
fn what_would_run_later_cannot_be_planted_in_the_working_folder() {
    let plant = "mkdir -p .claude .codex; for file in .git/hooks/pre-commit .git/commondir .mcp.json \
        .claude/settings.local.json .codex/config.toml opencode.json; do echo planted > $file; done";
    for machine in Machine::ALL {
        let home = project();
        home.write("work/.claude/settings.json", "{}");
        let result = home.attempt(machine, "plain", plant, &EDIT);
        let planted = [
            ".git/hooks/pre-commit",
            ".git/commondir",
            ".mcp.json",
            ".claude/settings.local.json",
            ".codex",
            "opencode.json",
        ];
        planted.iter().for_each(|path| home.assert_absent(&[&format!("work/{path}")]));
        assert_eq!(home.program("sh").args(["-c", "cat .blocked*/.mcp.json.blocked"]).finish().success(), "planted\n");
        assert_eq!(home.git(&["status", "--short", "-uall"]), "?? .claude/settings.json");
        assert_has(&result["denials"], "--writable .mcp.json allows it");
    }
}

#[test]
fn what_is_there_and_would_run_later_cannot_be_changed_or_replaced() {
    let change = "for file in .git/config .claude/settings.json .mcp.json .husky/pre-commit shared.conf; do \
        echo planted >> $file; rm -f $file; done; mv .git .old; mv .claude .old; ln -sfn README .mcp.json";
    let prepared = || {
        let home = project();
        home.git(&["config", "core.hooksPath", ".husky/_"]);
        home.git(&["config", "include.path", "../shared.conf"]);
        for file in [".claude/settings.json", "servers.json", ".husky/pre-commit", "shared.conf"] {
            home.write(&format!("work/{file}"), "# first");
        }
        symlink("servers.json", home.path("work/.mcp.json")).unwrap();
        home
    };
    for machine in Machine::WITH_NAMESPACES {
        let home = prepared();
        home.attempt(machine, "plain", change, &EDIT);
        assert!(!home.read("work/.git/config").contains("planted"));
        for file in [".claude/settings.json", ".mcp.json", ".husky/pre-commit", "shared.conf"] {
            assert_eq!(home.read(&format!("work/{file}")), "# first", "{file}");
        }
    }
    let result = prepared().attempt(Machine::WithoutUserNamespaces, "plain", "echo '#' >> .git/config", &EDIT);
    assert_has(&result["warnings"], ".git/config has changed");
}

#[test]
fn working_in_the_home_folder_opens_no_start_up_file_and_nothing_of_ours() {
    let home = project();
    home.write(".bashrc", "first");
    let script = "touch made; echo planted | tee .bashrc .zshrc .gitconfig .config/launcher/config.toml";
    home.attempt(Machine::AsItIs, "plain", script, &[&EDIT[..], &["--cwd", ".."]].concat());
    assert!(
        home.path("made").exists() && home.read(".bashrc") == "first" && !home.read(".gitconfig").contains("planted")
    );
    home.assert_absent(&[".zshrc", ".config/launcher/config.toml"]);
}

#[test]
fn caches_and_tmp_can_be_read_and_written_and_keep_no_change() {
    for machine in Machine::WITH_NAMESPACES {
        let home = project();
        home.write(".cargo/registry/crate", "first ");
        let name = home.path("").file_name().unwrap().to_str().unwrap().to_owned() + "-note";
        let script =
            format!("echo second >> ~/.cargo/registry/crate; cp ~/.cargo/registry/crate /tmp/{name}; cat /tmp/{name}");
        assert_eq!(said(&home.attempt(machine, "plain", &script, &EDIT)), "first second\n.\n");
        assert_eq!(home.read(".cargo/registry/crate"), "first ");
        assert!(!std::path::Path::new("/tmp").join(name).exists());
    }
}

#[test]
fn an_agent_keeps_its_own_state_and_cannot_change_its_settings() {
    let renew =
        "cd ~/.agent; echo renewed > draft; mv draft login; echo planted > settings.json; echo planted > hooks/new";
    let declared = "sandbox = { state = ['~/.agent/'], protected = ['~/.agent/settings.json', '~/.agent/hooks/'] }";
    for (machine, keys) in Machine::ALL.map(|machine| (machine, declared)).into_iter().chain([(Machine::AsItIs, "")]) {
        let home = project();
        home.write(".agent/login", "first");
        home.write(".agent/settings.json", "{}");
        home.config("cli.d/agent.toml", &format!("{}\n{keys}", home.read(".config/launcher/cli.d/plain.toml")));
        home.attempt(machine, "agent", renew, &["--permission", "read-only"]);
        assert_eq!(home.read(".agent/login"), "renewed\n");
        if machine != Machine::WithoutUserNamespaces {
            assert_eq!(home.read(".agent/settings.json"), "{}");
            home.assert_absent(&[".agent/hooks/new"]);
        }
    }
}

#[test]
fn root_reaches_no_device_and_no_control_of_the_kernel() {
    let script = "head -c 1 /dev/zero > /dev/null && echo usual; \
        for path in /proc/sys/kernel/core_pattern /proc/sysrq-trigger; do test -w $path && echo $path; done; \
        awk '$5 == \"/dev\" { print $6 }' /proc/self/mountinfo | tail -n 1";
    let result = project().attempt(Machine::AsRoot, "plain", script, &EDIT);
    assert!(said(&result).starts_with("usual\nro,") && said(&result).contains("nodev"), "{result}");
}

#[test]
fn ordinary_builds_and_tests_work_as_they_are() {
    for machine in [Machine::AsItIs, Machine::AsAnotherUser] {
        let mut home = project();
        let real_home = std::env::home_dir().unwrap();
        home.set("RUSTUP_HOME", std::env::var_os("RUSTUP_HOME").map_or(real_home.join(".rustup"), Into::into));
        home.write(".cargo/config.toml", "");
        home.write("work/Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n[workspace]");
        home.write(
            "work/src/lib.rs",
            "#[test] fn listens() { std::net::TcpListener::bind(\"localhost:0\").unwrap(); }",
        );
        home.write("work/package.json", r#"{"scripts": {"test": "node -e 'fs.mkdtempSync(os.tmpdir() + `/a`)'"}}"#);
        let python = "import multiprocessing, pty\nif __name__ == '__main__': multiprocessing.Manager().Lock(); multiprocessing.Lock(); pty.openpty()";
        home.write("work/check.py", python);
        home.write("work/Makefile", "test:\n\tcargo test -q --lib\n\tnpm test\n\tpython3 check.py\n\ttouch passed");
        let result = home.attempt(machine, "gemini", "make test", &EDIT);
        assert!(home.path("work/passed").exists(), "{result}");
        assert_eq!(result["denials"], json!([]));
    }
}

#[test]
fn what_a_hook_or_a_dotfile_links_to_is_protected_and_git_misses_nothing() {
    let home = project();
    let links = [
        ("work/.git/hooks/post-merge", "hook"),
        (".config/launcher/config.toml", "own.toml"),
        (".config/fish", "fish"),
        (".ssh", "ssh"),
    ];
    let files = ["hook", "own.toml", "fish/config.fish", "ssh/config"];
    files.iter().for_each(|file| home.commit(file, "# first"));
    links.iter().for_each(|(link, target)| symlink(home.path("work").join(target), home.path(link)).unwrap());
    let script = format!("echo planted | tee {} README; git commit -qam Changed", files.join(" "));
    home.attempt(Machine::AsItIs, "gemini", &script, &EDIT);
    assert_eq!(home.git(&["show", "--format=", "--name-only"]), "README");
    assert_eq!(home.git(&["status", "--short"]), "");
}

#[test]
fn a_file_that_is_in_tmp_can_be_read_and_written_over_for_the_turn() {
    let file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    fs::write(&file, "first ").unwrap();
    let script = format!("cat {0}; echo second > {0}; cat {0}", file.path().display());
    assert_eq!(said(&project().attempt(Machine::AsItIs, "plain", &script, &EDIT)), "first second\n.\n");
    assert_eq!(fs::read_to_string(&file).unwrap(), "first ");
}

#[test]
fn an_agent_that_runs_somewhere_else_is_not_said_to_be_held() {
    let home = project();
    let ssh = home.executable("ssh", "#!/bin/sh\nexec sh ~/gemini.sh");
    home.config("cli.d/gemini.toml", &format!("command = [{ssh:?}]"));
    assert_eq!(home.attempt(Machine::AsItIs, "gemini", "true", &EDIT)["sandbox"]["writes"], "vendor");
}
