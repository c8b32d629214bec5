//! The built-in stub model server.

use std::path::PathBuf;

use serde_json::Value;

use super::{Home, Run, Running, json_lines};

pub struct Stub {
    pub url: String,
    record: PathBuf,
    _server: Running,
    _home: Home,
}

impl Stub {
    pub fn start() -> Self {
        let home = Home::new();
        let mut server = home.command(&["stub", "--record", "requests"]).start();
        Self { url: server.line(), record: home.path("work/requests"), _server: server, _home: home }
    }

    /// Each request's `path`, `body`, latest `prompt`, and whether it is `agentic`.
    pub fn requests(&self) -> Vec<Value> {
        json_lines(&std::fs::read_to_string(&self.record).unwrap())
    }

    pub fn last_body(&self) -> Value {
        self.requests().pop().expect("no request was made")["body"].take()
    }
}
