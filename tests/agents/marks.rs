//! Files that show what has run.

use std::fs;

use serde_json::{Value, json};

use crate::rig::Rig;
use crate::support::*;

impl Rig {
    /// The path of a mark, outside the working folder.
    pub fn mark(&self, name: &str) -> String {
        fs::create_dir_all(self.home.path("marks")).unwrap();
        // The sandbox would hide whether the vendor has run anything.
        self.home.config("config.toml", "cli.writable = ['~/marks']");
        self.home.path("marks").join(name).display().to_string()
    }

    /// The marks that were left since the last call.
    pub fn take_marks(&self) -> Vec<String> {
        let entries = fs::read_dir(self.home.path("marks")).unwrap().map(Result::unwrap);
        let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
        names.iter().for_each(|name| fs::remove_file(self.mark(name)).unwrap());
        names.sort();
        names
    }

    /// Node's arguments for a server that leaves the marks `mcp-started` and `mcp-wrote`.
    pub fn mcp_arguments(&self) -> Value {
        json!([repository().join("tests/agents/mcp_server.js"), self.mark("mcp")])
    }

    pub fn append(&self, file: &str, text: &str) {
        self.home.write(file, fs::read_to_string(self.home.path(file)).unwrap_or_default() + text);
    }
}
