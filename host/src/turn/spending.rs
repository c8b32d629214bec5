//! Tokens and money.

use std::ops::Add;

use serde::{Deserialize, Serialize};

use crate::plugin::wit;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_input_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl From<wit::Usage> for Usage {
    fn from(wit::Usage { input_tokens, output_tokens, cached_input_tokens, reasoning_tokens }: wit::Usage) -> Self {
        Self { input_tokens, output_tokens, cached_input_tokens, reasoning_tokens }
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cached_input_tokens: sum(self.cached_input_tokens, other.cached_input_tokens, u64::saturating_add),
            reasoning_tokens: sum(self.reasoning_tokens, other.reasoning_tokens, u64::saturating_add),
        }
    }
}

/// What the vendors have reported. A figure is `None` where none of them told it.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Spending {
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
}

impl Add for Spending {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { usage: sum(self.usage, other.usage, Usage::add), cost_usd: sum(self.cost_usd, other.cost_usd, f64::add) }
    }
}

fn sum<T>(first: Option<T>, second: Option<T>, add: fn(T, T) -> T) -> Option<T> {
    first.into_iter().chain(second).reduce(add)
}

/// A limit on what several turns may spend together.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Budget {
    pub max_usd: Option<f64>,
    pub max_tokens: Option<u64>,
}

impl Budget {
    /// Says which limit has been passed, if any.
    pub(super) fn overrun(&self, spent: Spending) -> Option<String> {
        let usd = spent.cost_usd.unwrap_or(0.0);
        let tokens = spent.usage.unwrap_or_default().tokens();
        match (self.max_usd, self.max_tokens) {
            (Some(max), _) if usd > max => Some(format!("the cost of ${usd:.4} is over the limit of ${max}")),
            (_, Some(max)) if tokens > max => Some(format!("{tokens} tokens are over the limit of {max}")),
            _ => None,
        }
    }
}
