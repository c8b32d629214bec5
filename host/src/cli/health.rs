//! `launcher health`.

use clap::{Args, Subcommand};
use serde_json::json;

use super::options::Common;
use super::printer;
use crate::error::Result;
use crate::text;
use crate::turn::{Breaker, Cooldown, Health, wait_until};

#[derive(Args)]
#[command(after_help = "Example:\n  launcher health reset codex")]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Close the breakers and end the cooldowns
    Reset {
        /// Only this vendor's
        vendor: Option<String>,
    },
}

pub fn run(arguments: Arguments, common: &Common) -> Result<u8> {
    if let Some(Action::Reset { vendor }) = &arguments.action {
        Health::reset(vendor.as_deref())?;
    }
    let health = Health::load()?;
    if common.json {
        let breakers: Vec<_> = health.breakers.iter().map(Breaker::to_json).collect();
        printer::print_json(&json!({ "breakers": breakers, "cooldowns": health.cooldowns }))?;
    } else {
        let breakers = health
            .breakers
            .iter()
            .map(|it| [it.vendor.clone(), it.account.clone(), "breaker".into(), describe_breaker(it)]);
        let cooldowns = health
            .cooldowns
            .iter()
            .map(|it| [it.vendor.clone(), it.account.clone(), "cooldown".into(), describe_cooldown(it)]);
        printer::table(
            ["VENDOR", "ACCOUNT", "KIND", "STATE"],
            breakers.chain(cooldowns),
            "No vendor has failed lately.",
        )?;
    }
    Ok(0)
}

pub fn describe_breaker(breaker: &Breaker) -> String {
    let left = breaker.open_until.map(wait_until).filter(|left| !left.is_zero());
    let left = left.map(|left| format!(" for {}", text::duration(left))).unwrap_or_default();
    let last = breaker.last_class.map(|class| format!(", the last {class}")).unwrap_or_default();
    format!(
        "{}{left} ({} in a row{last})",
        breaker.state(),
        text::counted(breaker.failures as usize, "failure", "failures")
    )
}

pub fn describe_cooldown(cooldown: &Cooldown) -> String {
    format!("model {} for {} ({})", cooldown.model, text::duration(wait_until(cooldown.until)), cooldown.class)
}
