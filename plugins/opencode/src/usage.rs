//! The tokens and cost of a turn, which OpenCode reports step by step.

use launcher_sdk::{Actions, Event, Usage};
use serde_json::Value;

#[derive(Default)]
pub struct Totals {
    input: u64,
    output: u64,
    cached: u64,
    reasoning: u64,
    cost: f64,
    /// Whether a response has begun that is not yet counted.
    step_is_open: bool,
}

impl Totals {
    pub fn start_step(&mut self, out: &mut Actions) {
        self.abandon_step(out);
        self.step_is_open = true;
    }

    pub fn step_is_open(&self) -> bool {
        self.step_is_open
    }

    pub fn abandon_step(&self, out: &mut Actions) {
        if self.step_is_open {
            out.usage_leaves_out("any request that was cut off");
        }
    }

    pub fn finish_step(&mut self, part: &Value, out: &mut Actions) {
        let count = |path: &str| part["tokens"].pointer(path).and_then(Value::as_u64).unwrap_or(0);
        self.step_is_open = false;
        self.input += count("/input") + count("/cache/read") + count("/cache/write");
        self.output += count("/output") + count("/reasoning");
        self.cached += count("/cache/read");
        self.reasoning += count("/reasoning");
        self.cost += part["cost"].as_f64().unwrap_or(0.0);
        out.emit(Event::Usage(Usage {
            input_tokens: self.input,
            output_tokens: self.output,
            cached_input_tokens: Some(self.cached),
            reasoning_tokens: Some(self.reasoning),
        }));
        // It gives 0 for a model whose prices it does not know.
        if self.cost > 0.0 {
            out.emit(Event::Cost(self.cost));
        }
        if count("/input") + count("/cache/read") + count("/output") == 0 {
            out.usage_leaves_out("a request for which the provider gave no figures");
        }
    }
}
