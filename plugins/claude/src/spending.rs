//! What this process has spent. Claude Code's totals also hold the earlier turns of a resumed conversation.

use launcher_sdk::{Actions, Event, Usage};
use serde_json::Value;

/// Counts of tokens, in which the API keeps the input's three kinds apart.
#[derive(Clone, Copy, Default, PartialEq)]
struct Tokens {
    uncached: u64,
    cache_read: u64,
    cache_written: u64,
    output: u64,
    thinking: u64,
}

impl Tokens {
    /// Takes the counts that the API's `usage` names. A message's later reports repeat only some of them.
    fn updated(self, usage: &Value) -> Self {
        let latest = |count: &Value, earlier: u64| count.as_u64().unwrap_or(0).max(earlier);
        Self {
            uncached: latest(&usage["input_tokens"], self.uncached),
            cache_read: latest(&usage["cache_read_input_tokens"], self.cache_read),
            cache_written: latest(&usage["cache_creation_input_tokens"], self.cache_written),
            output: latest(&usage["output_tokens"], self.output),
            thinking: latest(&usage["output_tokens_details"]["thinking_tokens"], self.thinking),
        }
    }

    fn of_model(usage: &Value) -> Self {
        let count = |key: &str| usage[key].as_u64().unwrap_or(0);
        Self {
            uncached: count("inputTokens"),
            cache_read: count("cacheReadInputTokens"),
            cache_written: count("cacheCreationInputTokens"),
            output: count("outputTokens"),
            thinking: count("thinkingTokens"),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            uncached: self.uncached.saturating_add(other.uncached),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_written: self.cache_written.saturating_add(other.cache_written),
            output: self.output.saturating_add(other.output),
            thinking: self.thinking.saturating_add(other.thinking),
        }
    }
}

struct Message {
    id: String,
    tokens: Tokens,
}

#[derive(Default)]
pub struct Spending {
    resumed: bool,
    /// What the `result` lines have accounted for.
    settled: Tokens,
    cost_usd: Option<f64>,
    /// The messages since then. They show no cost, and a subagent's show almost none of their output.
    messages: Vec<Message>,
    /// Whether something was spent that only another `result` can tell in full.
    owed: bool,
}

impl Spending {
    pub fn new(resumed: bool) -> Self {
        Self { resumed, ..Self::default() }
    }

    /// Takes one of the reports on a message, of which there are several.
    pub fn message(&mut self, id: &str, usage: &Value, out: &mut Actions) {
        let known = self.messages.iter().rposition(|message| message.id == id);
        let before = known.map(|index| self.messages[index].tokens).unwrap_or_default();
        let tokens = before.updated(usage);
        if tokens == before {
            return;
        }
        match known {
            Some(index) => self.messages[index].tokens = tokens,
            None => self.messages.push(Message { id: id.to_owned(), tokens }),
        }
        self.set_owed(true, out);
        self.report_tokens(out);
    }

    pub fn set_owed(&mut self, owed: bool, out: &mut Actions) {
        if owed != self.owed {
            self.owed = owed;
            out.usage_awaits_interrupt(owed);
        }
    }

    pub fn result(&mut self, line: &Value, out: &mut Actions) {
        let main_loop = Tokens::default().updated(&line["usage"]);
        if let Some(models) = line["model_usage_since_last_result"].as_object() {
            let cost: f64 = models.values().filter_map(|model| model["costUSD"].as_f64()).sum();
            self.settled = models.values().map(Tokens::of_model).fold(self.settled, Tokens::plus);
            self.cost_usd = Some(self.cost_usd.unwrap_or(0.0) + cost);
        } else if main_loop == Tokens::default() && (self.owed || !line["usage"].is_object()) {
            // After a crash the figures are zeroes.
            return;
        } else if self.resumed {
            self.settled = self.settled.plus(main_loop);
            if main_loop != Tokens::default() {
                out.usage_leaves_out("the cost and any subagent, which this Claude Code counts with earlier turns");
            }
        } else {
            self.settled = match line["modelUsage"].as_object().filter(|models| !models.is_empty()) {
                Some(models) => models.values().map(Tokens::of_model).fold(Tokens::default(), Tokens::plus),
                None => self.settled.plus(main_loop),
            };
            self.cost_usd = line["total_cost_usd"].as_f64();
        }
        self.messages.clear();
        self.report_tokens(out);
        self.set_owed(false, out);
        if let Some(cost) = self.cost_usd {
            out.emit(Event::Cost(cost));
        }
    }

    fn report_tokens(&self, out: &mut Actions) {
        let total = self.messages.iter().map(|message| message.tokens).fold(self.settled, Tokens::plus);
        out.emit(Event::Usage(Usage {
            input_tokens: total.uncached.saturating_add(total.cache_read).saturating_add(total.cache_written),
            output_tokens: total.output,
            cached_input_tokens: Some(total.cache_read),
            reasoning_tokens: Some(total.thinking),
        }));
    }
}
