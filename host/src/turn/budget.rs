//! A limit on what several turns may spend together.

use serde::{Deserialize, Serialize};

use super::Outcome;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Budget {
    pub max_usd: Option<f64>,
    pub max_tokens: Option<u64>,
    /// What earlier turns have spent.
    #[serde(skip)]
    pub spent_usd: f64,
    #[serde(skip)]
    pub spent_tokens: u64,
}

impl Budget {
    /// Says which limit this turn has passed, if any.
    pub(super) fn overrun(&self, outcome: &Outcome) -> Option<String> {
        let usd = self.spent_usd + outcome.cost_usd.unwrap_or(0.0);
        let tokens = self.spent_tokens.saturating_add(outcome.usage.unwrap_or_default().tokens());
        let cost = self
            .max_usd
            .filter(|&max| usd > max)
            .map(|max| format!("the cost of ${usd:.4} is over the limit of ${max}"));
        cost.or_else(|| {
            self.max_tokens
                .filter(|&max| tokens > max)
                .map(|max| format!("{tokens} tokens are over the limit of {max}"))
        })
    }
}
