//! A home in which one real agent talks to the stub.

use std::path::Path;

use serde_json::Value;

use crate::support::*;

pub struct Rig {
    pub home: Home,
    pub stub: Stub,
    pub vendor: &'static str,
}

impl Rig {
    pub fn new(vendor: &'static str) -> Self {
        let stub = Stub::start();
        Self::at(vendor, &stub.url.clone(), stub)
    }

    pub fn at(vendor: &'static str, url: &str, stub: Stub) -> Self {
        assert!(
            std::env::var_os("LAUNCHER_OFFLINE").is_some(),
            "real agents call their vendors: use `make test-agents`"
        );
        // Codex's sandbox treats the system's temporary folder specially.
        let mut home = Home::inside(Path::new(env!("CARGO_TARGET_TMPDIR")));
        home.git(&["init", "-q"]);
        match vendor {
            "claude" => {
                home.set("ANTHROPIC_BASE_URL", url).set("ANTHROPIC_API_KEY", "sk-ant-fake-key-00000000000000000000");
            }
            "codex" => {
                let provider =
                    format!("name = 'stub'\nbase_url = '{url}/v1'\nenv_key = 'STUB_API_KEY'\nwire_api = 'responses'");
                home.write(
                    ".codex/config.toml",
                    format!("model_provider = 'stub'\nanalytics.enabled = false\n[model_providers.stub]\n{provider}"),
                );
                home.set("STUB_API_KEY", "sk-fake-0000");
            }
            _ => unreachable!("{vendor}"),
        }
        Self { home, stub, vendor }
    }

    /// A turn's result. The turn must leave no process behind.
    pub fn turn(&self, prompt: &str, flags: &[&str]) -> Value {
        let result = self.home.turn(self.vendor, prompt, flags);
        assert_eq!(self.home.processes(), [""; 0]);
        result
    }

    #[track_caller]
    pub fn answer(&self, prompt: &str, flags: &[&str]) -> String {
        let result = self.turn(prompt, flags);
        assert_class(&result, "ok");
        result["text"].as_str().unwrap().to_owned()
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
