//! What Codex is busy with. Its JSON shows the main thread's commands and edits, and only the log shows the rest.

use launcher_sdk::{Actions, Event, Tool, ToolStatus};

use crate::log::Entry;

/// The tools that run and await a code cell. A cell acts only through other tools, which are logged in their turn.
const CELL_TOOLS: [&str; 2] = ["exec", "wait"];
const DISMISSING_TOOLS: [&str; 2] = ["interrupt_agent", "close_agent"];
/// The log does not hold a call's arguments, so this stands for them.
const IN_SUBAGENT: &str = "in a subagent";

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Working,
    Finished,
    CutOff,
}

struct Subagent {
    thread: String,
    progress: Progress,
}

/// A tool call that the log has told of, and whose result it has not.
struct Call {
    id: String,
    name: String,
    thread: String,
    /// Whether we report it as a tool, since stdout will not.
    is_reported: bool,
}

#[derive(Default)]
pub struct Work {
    subagents: Vec<Subagent>,
    calls: Vec<Call>,
    /// The started tools on stdout. A command can outlive the call that started it.
    open_tools: Vec<Tool>,
}

impl Work {
    /// Passes on a tool from stdout.
    pub fn tool(&mut self, tool: Tool, out: &mut Actions) {
        self.open_tools.retain(|open| open.id != tool.id);
        if tool.status == ToolStatus::Started {
            self.open_tools.push(tool.clone());
        }
        out.emit(Event::Tool(tool));
    }

    pub fn is_from_subagent(&self, entry: &Entry) -> bool {
        let thread = entry.field("conversation.id");
        self.subagents.iter().any(|subagent| Some(subagent.thread.as_str()) == thread)
    }

    pub fn logged(&mut self, entry: &Entry, out: &mut Actions) {
        let before = self.pending();
        match entry.name {
            "codex.multi_agent.spawned" if self.subagent(entry).is_none() => {
                self.set_progress(entry, Progress::Working)
            }
            "codex.multi_agent.turn.lifecycle" => self.subagent_changed(entry, out),
            "codex.tool_call_received" => self.call_began(entry, out),
            "codex.tool_result" => {
                let succeeded = entry.field("success") == Some("true");
                let status = if succeeded { ToolStatus::Completed } else { ToolStatus::Failed };
                self.end_calls(|call| Some(call.id.as_str()) == entry.field("call_id"), status, out);
            }
            // Stdout leaves out a command that the sandbox stopped, though it may have changed much by then.
            "codex.sandbox_outcome" if entry.field("outcome") == Some("denied") && !self.is_from_subagent(entry) => {
                let call = Call::of(entry, true);
                out.emit(call.event("stopped by the sandbox", ToolStatus::Failed));
            }
            _ => {}
        }
        let pending = self.pending();
        if pending != before {
            out.pending(pending);
        }
    }

    pub fn cuts_off_subagent(&self) -> bool {
        self.subagents.iter().any(|subagent| subagent.progress != Progress::Finished)
    }

    /// Codex waits for nothing once the main thread has answered.
    pub fn turn_ended(&self, out: &mut Actions) {
        let subagents = self.subagents.iter().filter(|subagent| subagent.progress != Progress::Finished);
        let tools = self.open_tools.iter().map(|tool| format!("{} {}", tool.name, tool.summary));
        let cut_off: Vec<String> = subagents.map(Subagent::name).chain(tools).collect();
        if cut_off != self.pending() {
            out.pending(cut_off);
        }
    }

    fn pending(&self) -> Vec<String> {
        let subagents = self.subagents.iter().filter(|subagent| subagent.progress == Progress::Working);
        let calls = self.calls.iter().filter(|call| !call.is_reported);
        subagents.map(Subagent::name).chain(calls.map(|call| format!("a call of `{}`", call.name))).collect()
    }

    fn subagent(&self, entry: &Entry) -> Option<usize> {
        let thread = entry.field("child_thread_id")?;
        self.subagents.iter().position(|subagent| subagent.thread == thread)
    }

    fn set_progress(&mut self, entry: &Entry, progress: Progress) {
        match (self.subagent(entry), entry.field("child_thread_id")) {
            (Some(index), _) => self.subagents[index].progress = progress,
            (None, Some(thread)) => self.subagents.push(Subagent { thread: thread.to_owned(), progress }),
            (None, None) => {}
        }
    }

    fn subagent_changed(&mut self, entry: &Entry, out: &mut Actions) {
        let dismissed = self.calls.iter().any(|call| DISMISSING_TOOLS.contains(&call.name.as_str()));
        let progress = match entry.field("status") {
            Some("started") => Progress::Working,
            Some("interrupted") if !dismissed => Progress::CutOff,
            _ => Progress::Finished,
        };
        self.set_progress(entry, progress);
        if progress != Progress::Working {
            self.end_calls(
                |call| Some(call.thread.as_str()) == entry.field("child_thread_id"),
                ToolStatus::Failed,
                out,
            );
        }
    }

    fn call_began(&mut self, entry: &Entry, out: &mut Actions) {
        let runs_cell = entry.field("tool_name").is_some_and(|name| CELL_TOOLS.contains(&name));
        let call = Call::of(entry, self.is_from_subagent(entry) && !runs_cell);
        if call.is_reported {
            out.emit(call.event(IN_SUBAGENT, ToolStatus::Started));
        }
        self.calls.push(call);
    }

    fn end_calls(&mut self, has_ended: impl Fn(&Call) -> bool, status: ToolStatus, out: &mut Actions) {
        for call in self.calls.extract_if(.., |call| has_ended(call)) {
            if call.is_reported {
                out.emit(call.event(IN_SUBAGENT, status));
            }
        }
    }
}

impl Subagent {
    fn name(&self) -> String {
        format!("subagent {}", self.thread)
    }
}

impl Call {
    fn of(entry: &Entry, is_reported: bool) -> Self {
        let field = |key: &str| entry.field(key).unwrap_or_default().to_owned();
        Self { id: field("call_id"), name: field("tool_name"), thread: field("conversation.id"), is_reported }
    }

    fn event(&self, summary: &str, status: ToolStatus) -> Event {
        Event::Tool(Tool { id: self.id.clone(), name: self.name.clone(), summary: summary.into(), status })
    }
}
