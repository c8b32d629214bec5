//! Shows autopilot's items.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::time::Duration;

use serde_json::{Value, json};

use super::options::Common;
use super::{console, printer};
use crate::autopilot::{self, Item, Queue, State};
use crate::error::Result;
use crate::process::Waiter;
use crate::text;
use crate::turn::wait_until;

pub const PAUSED: &str = "paused: `launcher autopilot resume` goes on";
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

pub fn news(item: &Item) -> String {
    let reason = item.reason.as_ref().map(|reason| format!(": {}", console::one_line(reason, 500)));
    let caveats = caveats(item).map(|caveats| format!(" ({caveats})"));
    format!("item {} is {}{}{}", item.id, item.state, reason.unwrap_or_default(), caveats.unwrap_or_default())
}

/// What a person should know before trusting a done item.
fn caveats(item: &Item) -> Option<String> {
    let denials = item.denials.as_ref().map_or(0, Vec::len);
    let caveats = [
        item.unverified.then(|| "unverified: no check passed on these very files".to_owned()),
        (denials > 0).then(|| text::counted(denials, "tool call was denied", "tool calls were denied")),
        (!item.warnings.is_empty()).then(|| text::counted(item.warnings.len(), "warning", "warnings")),
    ];
    let caveats: Vec<_> = caveats.into_iter().flatten().collect();
    (item.state == State::Done && !caveats.is_empty()).then(|| caveats.join("; "))
}

/// Runs the loop here, and prints each change of state.
pub fn follow(queue: &Queue, until_idle: bool, common: &Common) -> Result<()> {
    let mut shown: BTreeMap<i64, String> = queue.live()?.iter().map(|item| (item.id, String::new())).collect();
    let mut was_paused = false;
    autopilot::run_loop(
        queue,
        until_idle,
        || (),
        |live| {
            let is_paused = queue.settings().is_ok_and(|settings| settings.paused_since.is_some());
            if is_paused && !was_paused {
                console::say(PAUSED);
            }
            was_paused = is_paused;
            let Ok(live) = live.inspect_err(console::warning) else { return };
            let left = shown.keys().filter(|&&id| live.binary_search_by_key(&id, |item| item.id).is_err());
            let left: Vec<Item> = left.filter_map(|&id| queue.item(id).ok()).collect();
            for item in left.iter().chain(&live).filter(|item| shown.get(&item.id) != Some(&news(item))) {
                let _ = common.show(&to_json(queue, item), news(item));
            }
            shown = live.iter().map(|item| (item.id, news(item))).collect();
        },
    )
}

/// An item as it is now, which is not `building` if its worker has died since the last pass.
fn truly(queue: &Queue, item: Item) -> Result<Item> {
    let Some(worker) = item.worker.clone().filter(|worker| worker.process.alive().is_none()) else { return Ok(item) };
    // A worker that ends well saves its item first.
    let mut item = queue.item(item.id)?;
    item.lose(Some(&worker));
    Ok(item)
}

pub fn to_json(queue: &Queue, item: &Item) -> Value {
    let exists = item.base.is_some() && !item.cleaned;
    json!({
        "id": item.id.to_string(), "state": item.state, "reason": item.reason, "attempts": item.attempts,
        "usage": item.usage, "cost_usd": item.cost_usd, "usage_incomplete": item.usage_incomplete,
        "vendor": item.vendor, "title": item.title, "step": item.step,
        "after": item.after.map(|id| id.to_string()), "retry_at": item.not_before, "answer": item.answer,
        "branch": exists.then_some(&item.branch), "worktree": exists.then_some(&item.worktree), "commit": item.commit,
        "unverified": item.unverified, "sandbox": item.sandbox, "denials": item.denials, "warnings": item.warnings,
        "merged": item.merged, "log": queue.log(item.id), "worker_pid": item.worker.as_ref().map(|worker| worker.process.pid),
    })
}

pub fn status(queue: &Queue, json: bool, watch: bool) -> Result<()> {
    let (mut waiter, mut shown) = (Waiter::new()?, Default::default());
    loop {
        let items = queue.all()?.into_iter().map(|item| truly(queue, item)).collect::<Result<Vec<_>>>()?;
        let settings = queue.settings()?;

        let note = match (settings.paused_since, settings.is_looping()) {
            (Some(_), _) => PAUSED.to_owned(),
            (None, true) => format!("the loop is running, with {}", text::counted(settings.slots, "slot", "slots")),
            (None, false) => "no loop is running: `launcher autopilot run` starts one".to_owned(),
        };
        let listed = || items.iter().map(|item| to_json(queue, item)).collect::<Value>();
        let now = ((json || watch).then(listed), note);
        let redraws = watch && !json && io::stdout().is_terminal();
        match json {
            _ if now == shown && !redraws => {}
            true => printer::print_json(&now.0)?,
            false => {
                printer::print(|stdout| stdout.write_all(if redraws { b"\x1b[H\x1b[J" } else { b"" }))?;
                table(&items).and_then(|()| printer::line(&now.1))?;
            }
        }
        shown = now;
        if !watch || waiter.wait(async { tokio::time::sleep(WATCH_INTERVAL).await }).is_err() {
            return Ok(());
        }
    }
}

fn table(items: &[Item]) -> Result<()> {
    let row = |item: &Item| {
        let remark = match (&item.reason, item.not_before) {
            (Some(reason), Some(time)) => {
                format!("for {}: {reason}", text::duration(Duration::from_secs(wait_until(time).as_secs())))
            }
            (Some(reason), None) => reason.clone(),
            _ if item.state == State::Building => json!(item.step).as_str().unwrap_or_default().into(),
            _ => {
                item.merged.then(|| "merged".to_owned()).into_iter().chain(caveats(item)).collect::<Vec<_>>().join("; ")
            }
        };
        let cost = item.cost_usd.map_or("-".into(), |usd| format!("${usd:.2}"));
        let [id, attempts, tokens] =
            [item.id as u64, item.attempts.into(), item.usage.tokens()].map(|it| it.to_string());
        [
            id,
            item.state.to_string(),
            item.vendor.clone(),
            attempts,
            tokens,
            cost,
            console::one_line(&item.title, 32),
            remark,
        ]
    };
    let headings = ["ID", "STATE", "VENDOR", "TRIES", "TOKENS", "COST", "PROMPT", "REASON"];
    printer::table(headings, items.iter().map(row), "the queue is empty")
}
