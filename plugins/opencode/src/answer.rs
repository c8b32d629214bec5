//! Which of OpenCode's texts is the answer.
//!
//! When the context is nearly full, OpenCode has the conversation summarised and then tells the model to go on, even
//! if the model had just answered. That answer stands, unless the model does go back to work.

use launcher_sdk::{Actions, Event};

#[derive(Default)]
pub struct Answer {
    /// Whether more text belongs to the message that was passed on last.
    message_is_open: bool,
    has_text: bool,
    step_has_text: bool,
    /// Whether the last step ended the model's turn with text.
    is_given: bool,
    sequel: Option<Sequel>,
}

/// Steps that follow a finished answer, and have called no tool.
#[derive(Default)]
struct Sequel {
    /// The latest step's text.
    text: String,
    is_compaction: bool,
}

impl Answer {
    pub fn start_step(&mut self) {
        self.step_has_text = false;
        if self.is_given {
            self.sequel.get_or_insert_default().text.clear();
        }
    }

    pub fn add_text(&mut self, text: &str, out: &mut Actions) {
        if text.trim().is_empty() {
            return;
        }
        if let Some(sequel) = &mut self.sequel {
            if self.step_has_text {
                sequel.text.push('\n');
            }
            sequel.text.push_str(text);
        } else {
            if self.message_is_open {
                out.text("\n");
            } else {
                out.emit(Event::NewMessage);
            }
            out.text(text);
        }
        self.message_is_open = true;
        self.has_text = true;
        self.step_has_text = true;
    }

    /// Has the next text begin a new message.
    pub fn end_message(&mut self) {
        self.message_is_open = false;
    }

    /// The model has ended its turn.
    pub fn stop(&mut self, out: &mut Actions) {
        self.is_given |= self.step_has_text;
        // The host cannot tell, since a step's text is printed after its tool calls.
        if self.has_text && !self.is_given {
            out.warn("the agent said nothing after its last tool call, so the text is from before that");
        }
    }

    pub fn note_compaction(&mut self) {
        match &mut self.sequel {
            Some(sequel) => sequel.is_compaction = true,
            // In mid-task, what looked like an answer was the summary.
            None => self.is_given = false,
        }
    }

    /// Whether the answer is given, and OpenCode is only tidying up.
    pub fn is_settled(&self) -> bool {
        self.sequel.as_ref().is_some_and(|sequel| sequel.is_compaction)
    }

    pub fn note_tool(&mut self, out: &mut Actions) {
        self.pass_on_sequel(out);
        self.is_given = false;
        self.end_message();
    }

    pub fn finish(&mut self, out: &mut Actions) {
        if !self.is_settled() {
            self.pass_on_sequel(out);
        }
    }

    fn pass_on_sequel(&mut self, out: &mut Actions) {
        if let Some(sequel) = self.sequel.take()
            && !sequel.text.is_empty()
        {
            out.emit(Event::NewMessage);
            out.text(sequel.text);
        }
    }
}
