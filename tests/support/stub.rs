//! The built-in stub model server, and what other servers need.

use std::io::BufRead;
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

/// Reads one HTTP request, and returns its head.
pub fn read_request(connection: &mut impl BufRead) -> String {
    read_head_and_body(connection).0
}

pub fn read_head_and_body(connection: &mut impl BufRead) -> (String, Vec<u8>) {
    let head: Vec<String> = connection.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    let _ = connection.read_exact(&mut body);
    (head.join("\n"), body)
}
