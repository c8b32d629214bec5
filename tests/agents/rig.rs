//! A home in which one real agent talks to the stub, set up from its profile's `[offline]` table.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::support::*;

const ACP_COMMANDS: [(&str, &[&str]); 5] = [
    ("codex_acp", &["codex-acp"]),
    ("gemini_acp", &["gemini", "--acp"]),
    ("kimi_acp", &["kimi", "acp"]),
    ("opencode_acp", &["opencode", "acp"]),
    ("pi_acp", &["pi-acp"]),
];

pub struct Rig {
    pub home: Home,
    pub stub: Stub,
    /// A built-in profile, or a name with `_acp` for that agent through the `acp` adapter.
    pub vendor: &'static str,
    pub offline: Offline,
    /// Where its turns run.
    pub machine: Machine,
}

#[derive(Deserialize)]
pub struct Offline {
    pub model: String,
    pub env: std::collections::BTreeMap<String, String>,
    files: std::collections::BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Profile {
    offline: Offline,
}

impl Offline {
    /// Points a vendor at the stub in this home.
    pub fn install(vendor: &str, url: &str, home: &mut Home) -> Self {
        let profiles =
            ["config/cli.d", "tests/agents/offline"].map(|folder| repository().join(format!("{folder}/{vendor}.toml")));
        let profile = fs::read_to_string(profiles.iter().find(|path| path.exists()).unwrap()).unwrap();
        let Profile { offline } = toml::from_str(&profile).unwrap();
        let cwd = home.path("work");
        let root = home.path("");
        let fill = |template: &str| {
            template
                .replace("{url}", url)
                .replace("{cwd}", cwd.to_str().unwrap())
                .replace("{home}", root.to_str().unwrap())
        };
        offline.files.iter().for_each(|(name, content)| drop(home.write(name, fill(content))));
        for (name, value) in &offline.env {
            home.set(name, fill(value));
        }
        offline
    }
}

impl Rig {
    pub fn new(vendor: &'static str) -> Self {
        let stub = Stub::start();
        Self::at(vendor, &stub.url.clone(), stub)
    }

    /// The same agent on the same kind of machine, in a new home.
    pub fn another(&self) -> Self {
        Self { machine: self.machine, ..Self::new(self.vendor) }
    }

    /// The same agent, talking to a scripted model.
    pub fn scripted(self, script: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static) -> (Self, Model) {
        let model = Model::start(script);
        (Self { machine: self.machine, ..Self::at(self.vendor, &model.url, self.stub) }, model)
    }

    pub fn at(vendor: &'static str, url: &str, stub: Stub) -> Self {
        assert!(
            std::env::var_os("LAUNCHER_OFFLINE").is_some(),
            "real agents call their vendors: use `make test-agents`"
        );
        // Codex's sandbox treats the system's temporary folder specially.
        let mut home = Home::inside(Path::new(env!("CARGO_TARGET_TMPDIR")));
        home.git(&["init", "-q"]);
        let offline = Offline::install(vendor.trim_end_matches("_acp"), url, &mut home);
        // Claude Code refuses `full` to root otherwise.
        home.set("IS_SANDBOX", "1");
        for (name, command) in ACP_COMMANDS {
            let profile = format!("command = {command:?}\nadapter = 'acp'\nclassifier = 'acp'");
            home.config(&format!("cli.d/{name}.toml"), &profile);
        }
        Self { home, stub, vendor, offline, machine: Machine::AsItIs }
    }

    /// A turn's result. The turn must leave no process behind.
    pub fn turn(&self, prompt: &str, flags: &[&str]) -> Value {
        let result = self.home.turn_on(self.machine, self.vendor, prompt, flags);
        assert_eq!(self.home.processes(), [""; 0]);
        result
    }

    #[track_caller]
    pub fn answer(&self, prompt: &str, flags: &[&str]) -> String {
        let result = self.turn(prompt, flags);
        assert_class(&result, "ok");
        result["text"].as_str().unwrap().to_owned()
    }

    /// The last request of the agent's main model, as text.
    pub fn last_request(&self) -> String {
        let is_main = |request: &&Value| request["agentic"] == true || self.vendor == "aider";
        self.stub.requests().iter().rfind(is_main).expect("no request was made").to_string()
    }
}

/// Makes a test of each function for each vendor.
#[macro_export]
macro_rules! for_vendors {
    ($test:ident: $($vendor:ident),+) => {
        mod $test {
            $(#[test]
            fn $vendor() {
                super::$test($crate::rig::Rig::new(stringify!($vendor)));
            })+
        }
    };
}

/// The same, and once more on a machine without user namespaces.
#[macro_export]
macro_rules! for_vendors_and_machines {
    ($test:ident: $($vendor:ident),+) => {
        mod $test {
            $(mod $vendor {
                use $crate::rig::Rig;
                use $crate::support::Machine;

                #[test]
                fn with_namespaces() {
                    super::super::$test(Rig::new(stringify!($vendor)));
                }

                #[test]
                fn without_namespaces() {
                    super::super::$test(Rig { machine: Machine::WithoutUserNamespaces, ..Rig::new(stringify!($vendor)) });
                }
            })+
        }
    };
}
