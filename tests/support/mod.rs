//! A throwaway home in which to run the built binary.

// Each test binary uses its own part of this.
#![allow(dead_code)]

mod flow;
mod guests;
mod live;
mod model;
mod process;
mod queue;
mod stub;
#[cfg_attr(unix, path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
#[cfg(unix)]
mod terminal;
mod tls;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[allow(unused_imports)]
pub use self::{guests::*, live::*, model::*, process::*, queue::*, stub::*, system::*};
use serde_json::Value;
use tempfile::TempDir;
#[cfg(unix)]
#[allow(unused_imports)]
pub use terminal::*;

pub const LAUNCHER: &str = env!("CARGO_BIN_EXE_launcher");

/// Under Wine, a path from the build names no drive.
fn built(path: &str) -> PathBuf {
    std::path::absolute(path).unwrap()
}

pub fn launcher() -> PathBuf {
    built(LAUNCHER)
}

pub fn repository() -> PathBuf {
    built(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

pub struct Home {
    root: TempDir,
    variables: Vec<(String, String)>,
}

impl Home {
    pub fn new() -> Self {
        Self::inside(&std::env::temp_dir())
    }

    pub fn inside(folder: &Path) -> Self {
        let home = Self { root: TempDir::new_in(folder).unwrap(), variables: Vec::new() };
        for folder in ["work", "tmp"] {
            fs::create_dir(home.path(folder)).unwrap();
        }
        home
    }

    /// A home whose profile `fake` runs this shell script through the `text` adapter.
    pub fn with_script(script: &str) -> Self {
        let home = Self::new();
        home.agent("fake", script, "adapter = 'text'");
        home
    }

    /// A home whose built-in profile `vendor` runs this shell script in place of the real program.
    pub fn posing_as(vendor: &str, script: &str) -> Self {
        let home = Self::new();
        home.agent(vendor, script, "");
        home
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative.replace('/', std::path::MAIN_SEPARATOR_STR))
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    pub fn config(&self, relative: &str, content: &str) -> PathBuf {
        self.write(&format!(".config/launcher/{relative}"), content)
    }

    pub fn agent(&self, name: &str, script: &str, keys: &str) {
        let script = self.write(&format!("{name}.sh"), script);
        // Scripts leave their notes in `work`, whatever the permission.
        let notes = self.path("work");
        self.config(
            &format!("cli.d/{name}.toml"),
            &format!("command = ['sh', {script:?}]\nwritable = [{notes:?}]\n{keys}"),
        );
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) -> &mut Self {
        self.variables.push((name.into(), value.as_ref().to_str().unwrap().into()));
        self
    }

    /// Any program, in the `work` folder, with nothing of the real user's.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.root.path());
        command.env("LANG", "C.UTF-8").env("TERM", "xterm-256color").env("TZ", "UTC").env("TMPDIR", self.path("tmp"));
        // Shared, so that each plugin is compiled once for all tests.
        command.env("XDG_CACHE_HOME", built(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.envs(std::env::var_os("SystemRoot").into_iter().flat_map(|system| {
            [("SystemRoot", system.into()), ("USERPROFILE", self.path("")), ("TMP", self.path("tmp"))]
        }));
        command.envs(self.variables.iter().cloned()).current_dir(self.path("work"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(launcher());
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.command(arguments).finish()
    }

    /// `launcher cli` for a vendor and prompt.
    pub fn cli(&self, vendor: &str, prompt: &str, flags: &[&str]) -> Command {
        self.command(&[&["cli", "--cli", vendor, "--prompt", prompt], flags].concat())
    }

    /// The `--json` result of a turn.
    pub fn turn(&self, vendor: &str, prompt: &str, flags: &[&str]) -> Value {
        self.cli(vendor, prompt, &[&["--json"], flags].concat()).finish().result()
    }

    /// The payloads of one kind of event in `work/log`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = json_lines(&self.read("work/log"));
        events.into_iter().filter(|event| event["kind"] == kind).map(|event| event["payload"].clone()).collect()
    }

    /// The names in the `work` folder, apart from git's.
    pub fn work_files(&self) -> Vec<String> {
        let names =
            fs::read_dir(self.path("work")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name != ".git").collect()
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
        self.program("git").args(identity).args(arguments).finish().success().trim().to_owned()
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

#[track_caller]
pub fn assert_class(result: &Value, class: &str) {
    assert_eq!(result["class"], class, "{result}");
}
