//! What the kernel holds an agent, its commands and a check to. Each test looks at the disk, or at a listener of its own.

mod commands;
mod git;
mod items;
mod writes;

use serde_json::Value;

use crate::support::*;

const EDIT: [&str; 2] = ["--permission", "edit"];

/// A repository with two profiles that run their prompt in a shell: `plain` as itself, and `gemini` as its command.
fn project() -> Home {
    let mut home = Home::new();
    let as_command = r#"said=$(bash -c "$(cat)" 2>&1)
        printf '%s' "$said" | python3 -c 'import json, sys
print(json.dumps({"type": "message", "role": "assistant", "content": sys.stdin.read() + "."}))'
        echo '{"type":"result","status":"success"}'"#;
    let script = home.write("gemini.sh", as_command);
    home.config("cli.d/gemini.toml", &format!("command = ['sh', {script:?}]"));
    home.config("cli.d/plain.toml", "command = ['sh', '-c', 'eval \"$(tail -n 1)\" 2>&1; echo .']\nadapter = 'text'");
    home.write(".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n");
    home.write("outside/kept", "first");
    home.set("GEMINI_API_KEY", "the-models-key");
    home.with_commit()
}

impl Home {
    #[track_caller]
    fn attempt(&self, machine: Machine, vendor: &str, script: &str, flags: &[&str]) -> Value {
        let result = self.turn_on(machine, vendor, script, flags);
        assert_class(&result, "ok");
        result
    }

    #[track_caller]
    fn assert_absent(&self, paths: &[&str]) {
        let found: Vec<_> = paths.iter().filter(|path| self.path(path).symlink_metadata().is_ok()).collect();
        assert!(found.is_empty(), "{found:?}");
    }
}

fn said(result: &Value) -> &str {
    result["text"].as_str().unwrap()
}
