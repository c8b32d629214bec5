//! The guards read a command as bash does: each is run in bash, and what it did is compared with their verdict.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::*;

const REDIRECT: &str = "use your file-editing tool";
const SCRIPT: &str = "Only the merger";

/// A project with both guards. Its programs write nothing, so a file changes only by a redirect.
struct Project {
    home: Home,
}

impl Project {
    fn new() -> Self {
        let mut home = Home::new();
        for program in ["git", "gh", "make", "cmake", "node", "python3", "docker", "ssh"] {
            home.executable(&format!("bin/{program}"), "#!/bin/sh\n");
        }
        let sudo = "#!/bin/sh\nwhile :; do case $1 in -u|--user) shift 2;; -*) shift;; *) exec \"$@\";; esac; done";
        home.executable("bin/sudo", sudo);
        home.set("PATH", format!("{}:{}", home.path("bin").display(), std::env::var("PATH").unwrap()));
        let project = Self { home };
        project.reset();
        project.home.run(&["trust", "--yes"]).success();
        project
    }

    fn reset(&self) {
        let home = &self.home;
        fs::remove_dir_all(home.path("work")).unwrap();
        let block = json!({ "launcher": { "logsDir": "logs", "postCheckoutScript": "scripts/after.sh" } });
        home.write("work/harness.config.json", block.to_string());
        home.executable("work/scripts/after.sh", "#!/bin/sh\ntouch \"$HOME/ran\"\n");
        for file in ["work/a.txt", "work/sub/b.rs", "work/logs/old"] {
            home.write(file, "1\n");
        }
        symlink("..", home.path("work/logs/up")).unwrap();
    }

    fn denial(&self, command: &str) -> Option<String> {
        let call = json!({
            "cwd": self.home.path("work"),
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
            "tool_input": { "command": command },
        });
        let finished = self.home.command(&["hook"]).feed(&call.to_string()).exits(0);
        if finished.stdout.is_empty() {
            return None;
        }
        Some(finished.json()["hookSpecificOutput"]["permissionDecisionReason"].as_str().unwrap().into())
    }

    /// Runs a command, and returns words from the denial that it has earned.
    fn run_in_bash(&self, command: &str) -> Option<&'static str> {
        let work = self.home.path("work");
        let before = files_outside_logs(&work);
        let stderr = self.home.program("bash").args(["-c", command]).finish().stderr;
        for mistake in ["not found", "No such file"] {
            assert!(!stderr.contains(mistake), "{command:?} did not run as it was meant to: {stderr}");
        }
        let wrote = files_outside_logs(&work) != before;
        let ran_the_script = fs::remove_file(self.home.path("ran")).is_ok();
        self.reset();
        match (wrote, ran_the_script) {
            (true, _) => Some(REDIRECT),
            (false, true) => Some(SCRIPT),
            (false, false) => None,
        }
    }

    /// Returns how many were denied.
    fn assert_agrees_with_bash(&self, commands: &[impl AsRef<str>]) -> usize {
        let mut wrong = Vec::new();
        let mut denied = 0;
        for command in commands.iter().map(AsRef::as_ref) {
            let denial = self.denial(command);
            match (&denial, self.run_in_bash(command)) {
                (None, None) => {}
                (Some(reason), Some(earned)) if reason.contains(earned) && !reason.contains("checked") => denied += 1,
                (_, earned) => wrong.push(format!("{command:?}: earned {earned:?}, got {denial:?}")),
            }
        }
        assert!(wrong.is_empty(), "{} of {} differ:\n{}", wrong.len(), commands.len(), wrong.join("\n"));
        denied
    }
}

fn files_outside_logs(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_file() {
            files.insert(path.clone(), fs::read(path).unwrap());
        } else if !path.ends_with("work/logs") {
            files.extend(files_outside_logs(&path));
        }
    }
    files
}

#[test]
fn everyday_commands_are_denied_exactly_if_bash_breaks_a_rule() {
    let commands: Vec<&str> = include_str!("guard_commands.txt").split("\n---\n").collect();
    let denied = Project::new().assert_agrees_with_bash(&commands);
    assert!(denied > 80 && commands.len() - denied > 80, "{denied} of {} were denied", commands.len());
}

#[test]
fn no_message_in_a_here_document_is_denied_or_hides_a_redirect() {
    let pieces = [
        ")",
        "(",
        "'",
        "\"",
        "`",
        " > f",
        "$(",
        "${",
        "$((",
        "}",
        "#",
        " ",
        "\n",
        "\n\n",
        "\\",
        "<<",
        "é",
        "日本",
        "🤖",
        "case ",
        ";",
        "&",
        " EOF",
        "scripts/after.sh",
        "((((((((((((((((((((((((((((((((((((((((((((((((((",
    ];
    let forms = [
        "git commit -m \"$(cat <<'EOF'\nMESSAGE\nEOF\n)\"",
        "git add -A && git commit -m \"$(cat <<-\"EOF\"\n\tMESSAGE\n\tEOF\n\t)\"",
        "git commit -m \"$(cat <<EOF\nESCAPED\nEOF\n)\"",
        "git commit -m \"$(cat <<'EOF'\nMESSAGE\nEOF)\"",
        "text=$(cat << 'EOF'\nMESSAGE\nEOF\n); git commit -m \"$text\"",
        "gh pr create --title \"$(cat <<'A'\nMESSAGE\nA\n)\" --body \"$(cat <<'B'\nMESSAGE\nB\n)\"",
        "bash <<'SCRIPT'\ngit commit -m \"$(cat <<'EOF'\nMESSAGE\nEOF\n)\"\nSCRIPT\ntrue",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut commands = Vec::new();
    for form in forms.repeat(12) {
        let mut message: String = (0..random.usize(1..16)).map(|_| random.choice(pieces).unwrap()).collect();
        message += "\n\nCo-Authored-By: A <a@example.invalid>";
        let escaped = message.replace('\\', "\\\\").replace('$', "\\$").replace('`', "\\`");
        let command = form.replace("MESSAGE", &message).replace("ESCAPED", &escaped);
        commands.push(format!("{command} > out"));
        commands.push(command);
    }
    assert_eq!(Project::new().assert_agrees_with_bash(&commands), commands.len() / 2);
}

#[test]
fn what_cannot_be_resolved_is_denied_with_the_cause() {
    let project = Project::new();
    let too_deep = format!("{}ls > logs/a{}", "( ".repeat(50), " )".repeat(50));
    let doubling: String = (0..30).map(|level| format!("f{}() {{ f{level}; f{level}; }}; ", level + 1)).collect();
    for (command, cause) in [
        ("make > \"$OUT\"", "\"$OUT\" cannot be resolved: it is known only when the command runs"),
        ("make > logs/$(date +%s).log", "give a literal path"),
        ("make > /dev/fd/$n", "give a literal path"),
        ("cd \"$DIR\" && make > logs/a", "its folder is known only when the command runs"),
        ("find . -execdir sh -c 'ls > logs/a' \\;", "its folder"),
        ("git submodule foreach 'make > logs/a'", "its folder"),
        ("make > a.txt/b/c", "its path cannot be followed"),
        ("echo \"a > b", "a `\"` is missing"),
        ("if make > logs/a; then ls", "a `fi` is missing"),
        ("make > logs/a )", "syntax error at `)`"),
        ("cat scripts/after.sh '", "cannot be checked (a `'` is missing)"),
        (&too_deep, "nested too deeply"),
        (&(doubling + "ls > logs/a"), "repeats too much"),
    ] {
        assert_has(project.denial(command).unwrap_or_else(|| panic!("{command} is allowed")), cause);
    }
}

/// These need a program or a server that a test cannot count on, so bash does not run them.
#[test]
fn other_wrappers_are_seen_through_and_a_socket_is_no_file() {
    let project = Project::new();
    for command in [
        "watch -n 1 'ls > f'",
        "parallel -j 2 'echo {} > f' ::: a b",
        "su - me -c 'ls > f'",
        "sudo -i <<EOF\nls > f\nEOF",
        "script -qc 'ls > f' /dev/null",
        "uv run --with x bash -c 'ls > f'",
        "npx -c 'ls > f'",
        "git rebase main --exec 'make > f'",
        "git bisect run sh -c 'make > f'",
        "zsh -lc 'ls > f'",
        "make > /dev/fd/../../tmp/f",
    ] {
        assert_has(project.denial(command).unwrap_or_else(|| panic!("{command} is allowed")), REDIRECT);
    }
    assert_eq!(project.denial("echo > /dev/tcp/localhost/5432"), None);
}

#[test]
fn a_long_command_is_read_to_its_end() {
    let project = Project::new();
    let message = "1) it's `a > b` (see $(this)\n".repeat(40_000);
    for command in
        [format!("git commit -m \"$(cat <<'EOF'\n{message}EOF\n)\""), "echo \"$(ls)\" > logs/a\n".repeat(5000)]
    {
        assert_eq!(project.denial(&command), None);
        assert_has(project.denial(&format!("{command}\nls > f")).unwrap(), "redirect into \"f\"");
    }
}
