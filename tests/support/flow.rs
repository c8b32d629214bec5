//! A flow whose folder is `work/run`.

use serde_json::Value;

use super::*;

impl Home {
    pub fn flow(&self, command: &str, flags: &[&str]) -> Finished {
        self.run(&[&["flow", command, "run"], flags].concat())
    }

    pub fn flow_status(&self) -> Value {
        self.flow("status", &["--json"]).exits(0).json()
    }

    /// Decides the gate that a status shows.
    pub fn decide(&self, status: &Value, decision: &str) -> Finished {
        let [gate, digest] = ["gate", "digest"].map(|key| status[key].as_str().unwrap_or_else(|| panic!("{status}")));
        self.flow("decide", &["--gate", gate, "--digest", digest, "--decision", decision, "--by", "tester"])
    }

    /// Approves the open gate, runs, and returns the status.
    pub fn approve_and_run(&self) -> Value {
        self.decide(&self.flow_status(), "approve").success();
        let finished = self.flow("run", &["--json"]);
        let status = finished.json();
        finished.exits(i32::from(status["state"] != "awaiting_decision" && status["state"] != "accepted"));
        status
    }
}
