//! Counts and hashes a stream, up to a cap.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub struct Meter {
    cap: u64,
    bytes: u64,
    hasher: Sha256,
}

impl Meter {
    pub fn new(cap: u64) -> Self {
        Self { cap, bytes: 0, hasher: Sha256::new() }
    }

    /// Fails with the cap, once that is passed.
    pub(super) fn feed(&mut self, bytes: &[u8]) -> Result<(), u64> {
        self.bytes += bytes.len() as u64;
        self.hasher.update(bytes);
        if self.bytes > self.cap { Err(self.cap) } else { Ok(()) }
    }

    pub fn reading(self) -> Value {
        json!({ "bytes": self.bytes, "sha256": format!("{:x}", self.hasher.finalize()) })
    }
}
