//! Live sessions in a throwaway home.

use serde_json::Value;

use super::{Finished, Home};

impl Finished {
    /// A receipt, which has to agree with the exit code.
    #[track_caller]
    pub fn receipt(self) -> Value {
        let receipt = self.json();
        self.exits(i32::from(receipt["prompt_delivered"] != true));
        receipt
    }
}

impl Home {
    /// Launches the task `t`.
    #[track_caller]
    pub fn launch(&self, vendor: &str, prompt: &str, flags: &[&str]) -> Value {
        self.run(&[&["launch", "--vendor", vendor, "--task", "t", "--prompt", prompt], flags].concat()).receipt()
    }

    #[track_caller]
    pub fn send(&self, prompt: &str, flags: &[&str]) -> Value {
        self.run(&[&["send", "t", "--prompt", prompt], flags].concat()).receipt()
    }

    /// Runs `redeliver` or `close` on a receipt.
    pub fn with_receipt(&self, command: &str, receipt: &Value, flags: &[&str]) -> Finished {
        let file = self.write("receipt.json", receipt.to_string());
        self.run(&[&[command, "--receipt-json", file.to_str().unwrap()], flags].concat())
    }

    #[track_caller]
    pub fn redeliver(&self, receipt: &Value, prompt: &str) -> Value {
        self.with_receipt("redeliver", receipt, &["--prompt", prompt]).receipt()
    }

    #[track_caller]
    pub fn keys(&self, keys: &[&str]) {
        self.run(&[&["keys", "t"], keys].concat()).success();
    }

    pub fn sessions(&self) -> Vec<Value> {
        serde_json::from_value(self.run(&["ls", "--json"]).json()).unwrap()
    }
}

/// Sessions outlive the commands that made them, but not their test.
impl Drop for Home {
    fn drop(&mut self) {
        if self.path(".local/state/launcher/sessions").exists() {
            self.sessions()
                .iter()
                .for_each(|session| drop(self.run(&["close", "--tab-id", session["tab_id"].as_str().unwrap()])));
        }
    }
}

#[track_caller]
pub fn assert_delivered(receipt: &Value) {
    assert_eq!(receipt["prompt_delivered"], true, "{receipt}");
}

#[track_caller]
pub fn assert_stopped(receipt: &Value, state: &str, input_box: &str) {
    assert!(
        receipt["prompt_delivered"] == false && receipt["state"] == state && receipt["input_box"] == input_box,
        "{receipt}"
    );
}
