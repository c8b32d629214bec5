//! A repository with a queue.

use serde_json::Value;

use super::*;

impl Home {
    /// Makes `work` a repository with one commit.
    pub fn with_commit(self) -> Self {
        self.git(&["init", "-q"]);
        self.commit("README", "first\n");
        self
    }

    pub fn commit(&self, file: &str, content: &str) {
        self.write(&format!("work/{file}"), content);
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", file]);
    }

    pub fn autopilot(&self, arguments: &[&str]) -> Finished {
        self.run(&[&["autopilot"], arguments].concat())
    }

    /// Returns the item's id.
    pub fn add(&self, vendor: &str, prompt: &str, flags: &[&str]) -> String {
        self.autopilot(&[&["add", "--cli", vendor, "--prompt", prompt], flags].concat()).success().trim().into()
    }

    pub fn items(&self) -> Vec<Value> {
        self.autopilot(&["status", "--json"]).json().as_array().unwrap().clone()
    }

    /// Runs the queue until it is idle, and returns its items.
    pub fn drain(&self) -> Vec<Value> {
        self.autopilot(&["run", "--foreground", "--until-idle"]).success();
        self.items()
    }
}

#[track_caller]
pub fn assert_item(item: &Value, state: &str, reason: &str) {
    assert!(item["state"] == state && item["reason"].as_str().unwrap_or_default().contains(reason), "{item}");
}
