//! The tokens of this turn, summed from the log. Codex's own total has the thread's earlier turns, and no subagents.

use launcher_sdk::{Actions, Event, Usage};
use serde_json::Value;

use crate::log::Entry;

#[derive(Default)]
pub struct Spending {
    resumed: bool,
    logged: Option<Usage>,
    model_responded: bool,
    used_subagents: bool,
}

impl Spending {
    pub fn new(resumed: bool) -> Self {
        Self { resumed, ..Self::default() }
    }

    pub fn logged(&mut self, entry: &Entry, out: &mut Actions) {
        if entry.name != "codex.sse_event" {
            return;
        }
        if entry.mentions("error.message=stream disconnected") {
            return out.usage_leaves_out("a reply that broke off");
        }
        if entry.field("input_token_count").is_none() {
            return;
        }
        let sum = |so_far: Option<u64>, key: &str| so_far.unwrap_or(0).saturating_add(entry.number(key).unwrap_or(0));
        let before = self.logged;
        let usage = Usage {
            input_tokens: sum(before.map(|usage| usage.input_tokens), "input_token_count"),
            output_tokens: sum(before.map(|usage| usage.output_tokens), "output_token_count"),
            cached_input_tokens: Some(sum(before.and_then(|usage| usage.cached_input_tokens), "cached_token_count")),
            reasoning_tokens: Some(sum(before.and_then(|usage| usage.reasoning_tokens), "reasoning_token_count")),
        };
        self.logged = Some(usage);
        out.emit(Event::Usage(usage));
    }

    pub fn model_responded(&mut self, to_a_subagent: bool) {
        self.model_responded = true;
        self.used_subagents |= to_a_subagent;
    }

    /// Without the log, as when a wrapper drops it, the thread's total serves for a first turn only.
    pub fn turn_ended(&self, total: &Value, out: &mut Actions) {
        if self.logged.is_some() {
            return;
        }
        match thread_usage(total) {
            Some(usage) if !self.resumed => {
                out.emit(Event::Usage(usage));
                if self.used_subagents {
                    out.usage_leaves_out("the subagents' requests, which only Codex's log tells");
                }
            }
            None if !self.model_responded => {}
            _ => out.usage_leaves_out("this turn's requests, which only Codex's log tells"),
        }
    }
}

fn thread_usage(total: &Value) -> Option<Usage> {
    Some(Usage {
        input_tokens: total["input_tokens"].as_u64()?,
        output_tokens: total["output_tokens"].as_u64()?,
        cached_input_tokens: total["cached_input_tokens"].as_u64(),
        reasoning_tokens: total["reasoning_output_tokens"].as_u64(),
    })
}
