//! OpenCode sends a compaction's summary, and the reply that follows it, like any other messages.
//!
//! A message without a tool call ends its turn unless a compaction follows. So of the messages after the last tool
//! call, two are a summary and the answer, and three are the answer, a summary and an afterthought.

use launcher_sdk::{Actions, Event};

#[derive(Default)]
pub struct Compaction {
    /// How many messages have come since the last tool call.
    messages: u32,
    first_message: String,
}

impl Compaction {
    pub fn begin_message(&mut self) {
        self.messages += 1;
    }

    pub fn add_text(&mut self, piece: &str) {
        if self.messages == 1 {
            self.first_message.push_str(piece);
        }
    }

    /// Gives back an answer that a compaction displaced.
    pub fn settle(self, out: &mut Actions) {
        if self.messages >= 2 {
            out.usage_leaves_out("the tokens of all but the turn's last request");
        }
        if self.messages >= 3 && self.messages % 2 == 1 {
            out.emit(Event::NewMessage);
            out.text(self.first_message);
        }
    }
}
