//! What an agent is busy with.

use crate::plugin::wit::{Tool, ToolStatus};

/// A bound on what a vendor or plugin can make us hold.
const MAX_TRACKED: usize = 1000;

/// Its texts are without secrets, and of bounded length.
#[derive(Default)]
pub struct Work {
    tools: Vec<Tool>,
    /// What no tool shows, such as subagents and background commands.
    pending: Vec<String>,
}

impl Work {
    pub fn is_going_on(&self) -> bool {
        !self.tools.is_empty() || !self.pending.is_empty()
    }

    /// Returns whether this is the first report of the call.
    pub fn update(&mut self, tool: &Tool) -> bool {
        let is_new = self.tools.extract_if(.., |running| running.id == tool.id).count() == 0;
        if tool.status == ToolStatus::Started && self.tools.len() < MAX_TRACKED {
            self.tools.push(tool.clone());
        }
        is_new
    }

    pub fn set_pending(&mut self, pending: impl Iterator<Item = String>) {
        self.pending = pending.take(MAX_TRACKED).collect();
    }

    pub fn pending(&self) -> impl Iterator<Item = String> {
        self.pending.iter().cloned()
    }

    pub fn running_tools(&self) -> impl Iterator<Item = String> {
        self.tools.iter().map(|tool| format!("{} {}", tool.name, tool.summary).trim_end().to_owned())
    }
}
