//! A turn's own tokens and cost.

use launcher_sdk::{Actions, Event, Usage};
use serde_json::Value;

use crate::agent::Agent;

/// Agents report cost as the session's running total.
pub struct Cost {
    /// Unknown in a resumed session, until the agent reports it.
    total: Option<f64>,
    before_turn: Option<f64>,
    prompted: bool,
}

impl Cost {
    pub fn new(resumed: bool) -> Self {
        Self { total: if resumed { None } else { Some(0.0) }, before_turn: None, prompted: false }
    }

    pub fn begin_turn(&mut self) {
        self.before_turn = self.total;
        self.prompted = true;
    }

    pub fn update(&mut self, cost: &Value, out: &mut Actions) {
        let Some(total) = cost["amount"].as_f64().filter(|_| cost["currency"] == "USD") else { return };
        self.total = Some(total);
        if !self.prompted {
            return;
        }
        match self.before_turn {
            Some(before) if before <= total => out.emit(Event::Cost(total - before)),
            // The agent has begun to count anew.
            Some(_) => {
                self.before_turn = Some(0.0);
                out.emit(Event::Cost(total));
            }
            None if total == 0.0 => out.emit(Event::Cost(0.0)),
            None => out.usage_leaves_out("the cost, which the agent gives only for the whole resumed session"),
        }
    }
}

/// The `usage` of a prompt's response, with the cache in the input and the thinking in the output.
///
/// Agents differ on whether those are counted apart. The total tells.
pub fn usage(agent: Agent, usage: &Value) -> Option<Usage> {
    let count = |key: &str| usage[key].as_u64();
    let input = count("inputTokens")?;
    let output = count("outputTokens")?;
    let cache = count("cachedReadTokens").unwrap_or(0).saturating_add(count("cachedWriteTokens").unwrap_or(0));
    let thinking = count("thoughtTokens").unwrap_or(0);
    let counted_apart = count("totalTokens").map(|total| total.saturating_sub(input).saturating_sub(output));
    let (cache_apart, thinking_apart) = match counted_apart {
        // Gemini CLI leaves thinking out of the total too.
        Some(0) => (false, agent == Agent::Gemini || thinking > output),
        Some(apart) if apart == cache => (true, false),
        Some(apart) if apart == thinking => (false, true),
        _ => (true, true),
    };
    let input_tokens = if cache_apart { input.saturating_add(cache) } else { input };
    let output_tokens = if thinking_apart { output.saturating_add(thinking) } else { output };
    // Zeros stand for a request that failed before it was counted.
    (input_tokens > 0 || output_tokens > 0).then_some(Usage {
        input_tokens,
        output_tokens,
        cached_input_tokens: count("cachedReadTokens"),
        reasoning_tokens: count("thoughtTokens"),
    })
}

/// What an agent is known not to count, in a turn with tool calls of these kinds.
pub fn uncounted(agent: Agent, model: &str, tool_kinds: &[String]) -> Option<&'static str> {
    match agent {
        Agent::OpenCode if !tool_kinds.is_empty() => Some("the tokens of all but the turn's last request"),
        Agent::Gemini if tool_kinds.iter().any(|kind| kind == "think") => Some("the requests of any subagents"),
        Agent::Gemini if model.starts_with("auto") => Some("the requests that choose a model"),
        _ => None,
    }
}
