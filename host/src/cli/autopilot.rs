//! `launcher autopilot`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::options::{ConfigOption, PromptOptions};
use super::{console, printer, replay};
use crate::autopilot::{self, Item, Queue, Spec, State, System};
use crate::config::parse_duration;
use crate::error::{Error, Result};
use crate::process::{Presence, Waiter};
use crate::text;
use crate::turn::{Budget, Candidate, Permission, wait_until};

const WATCH_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
#[command(
    after_help = "Example:\n  launcher autopilot add --cli claude --prompt \"fix the flaky test\" --check \"make test\"\n  launcher autopilot run"
)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    config: ConfigOption,
}

#[derive(Subcommand)]
enum Action {
    /// Queue an item, and print its id
    Add(Box<AddArguments>),
    /// Make one pass, and leave the agents running
    Tick(Slots),
    /// Make passes in the background, until `stop`
    Run {
        #[command(flatten)]
        slots: Slots,
        /// Stay on this terminal. Ctrl-C stops the agents too
        #[arg(long)]
        foreground: bool,
        /// End when no item can go on without you
        #[arg(long)]
        until_idle: bool,
    },
    /// Show the items
    Status {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
        /// Show it again whenever it changes
        #[arg(long)]
        watch: bool,
    },
    /// Print an item's events
    Logs {
        id: i64,
        #[command(flatten)]
        view: replay::View,
    },
    /// Freeze the running agents, and start no more
    Pause,
    /// Undo `pause`
    Resume,
    /// Queue a parked or cancelled item again
    Retry { id: i64 },
    /// End an item, and keep its worktree
    Cancel { id: i64 },
    /// End the loop and the agents. Their items stay queued
    Stop,
    /// Merge a done item into the current branch, and run the project's script
    Merge { id: i64 },
    /// Remove the worktrees and branches of finished items that hold no unmerged work
    Clean {
        /// Only this item, which may also be a parked one
        id: Option<i64>,
        /// Discard unmerged work too
        #[arg(long)]
        force: bool,
    },
}

#[derive(Args)]
struct Slots {
    /// How many items build at once. It is remembered [default: 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    slots: Option<u16>,
}

impl Slots {
    fn apply(&self, queue: &Queue) -> Result<()> {
        let Some(slots) = self.slots else { return Ok(()) };
        queue.change_settings(|settings| settings.slots = slots.into()).map(|()| queue.ring())
    }
}

#[derive(Args)]
struct AddArguments {
    /// The vendor: the name of a profile in cli.d
    #[arg(long, visible_alias = "vendor", value_name = "NAME")]
    cli: String,
    #[command(flatten)]
    prompt: PromptOptions,
    /// The model [default: the profile's, else the vendor's]
    #[arg(long)]
    model: Option<String>,
    /// The reasoning effort, such as low, medium or high
    #[arg(long)]
    effort: Option<String>,
    /// One of the profile's [accounts]
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// Begin the prompt with this role's briefing
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// What the agent may do [default: edit]
    #[arg(long)]
    permission: Option<Permission>,
    /// A shell command that must pass in the worktree after the turn
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Start from this item's work, once it is done
    #[arg(long, value_name = "ID")]
    after: Option<i64>,
    /// Park the item once all its turns have cost more than this
    #[arg(long, value_name = "USD", value_parser = parse_cost)]
    max_cost: Option<f64>,
    /// Park the item once all its turns have used more tokens than this
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// The longest that a turn, or the check, may take [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Vendors to try after a failure on the vendor's side, such as codex,gemini:MODEL
    #[arg(long, value_name = "VENDORS", value_delimiter = ',')]
    fallback: Vec<Candidate>,
    /// Run without the project's guards, as a vendor that has no hooks must
    #[arg(long)]
    no_guards: bool,
}

fn parse_cost(text: &str) -> Result<f64, &'static str> {
    let cost = text.trim().trim_start_matches('$').parse().ok();
    cost.filter(|cost: &f64| cost.is_finite() && *cost > 0.0).ok_or("write US dollars above zero, such as 2.50")
}

pub fn run(Arguments { action, config }: Arguments) -> Result<u8> {
    let queue = Queue::here()?;
    match action {
        Action::Add(arguments) => printer::line(add(&queue, *arguments, &config)?),
        Action::Tick(slots) => {
            slots.apply(&queue)?;
            let changed = autopilot::pass(&queue, &System)?;
            queue.ring();
            changed.iter().try_for_each(|item| printer::line(news(item)))
        }
        Action::Run { slots, foreground, until_idle } => {
            slots.apply(&queue)?;
            match foreground {
                true => follow(&queue, until_idle),
                false => autopilot::start_loop(&queue, until_idle)
                    .and_then(|()| printer::line("the loop runs in the background")),
            }
        }
        Action::Status { json, watch } => status(&queue, json, watch),
        Action::Logs { id, view } => match queue.item(id)? {
            _ if queue.log(id).exists() => return replay::show(&queue.log(id), &view),
            item => printer::line(format_args!("{}; it has no events", news(&item))),
        },
        Action::Pause => autopilot::set_paused(&queue, &System, true),
        Action::Resume => autopilot::set_paused(&queue, &System, false),
        Action::Retry { id } => autopilot::retry(&queue, id),
        Action::Cancel { id } => autopilot::cancel(&queue, &System, id),
        Action::Stop => autopilot::stop(&queue, &System),
        Action::Merge { id } => {
            printer::line(autopilot::merge(&queue, &config.host(None)?.plugins, id)? + &format!("merged item {id}"))
        }
        Action::Clean { id, force } => autopilot::clean(&queue, id, force)?.into_iter().try_for_each(|(id, kept)| {
            printer::line(kept.map_or(format!("cleaned item {id}"), |why| format!("kept item {id}: {why}")))
        }),
    }
    .map(|()| 0)
}

fn add(queue: &Queue, arguments: AddArguments, config: &ConfigOption) -> Result<i64> {
    if arguments.check.as_ref().is_some_and(|check| check.trim().is_empty()) {
        return Err(
            Error::refused("--check is empty, and would pass anything").hint("give a command, or leave the flag out")
        );
    }
    let spec = Spec {
        prompt: arguments.prompt.read()?,
        vendor: arguments.cli,
        model: arguments.model,
        effort: arguments.effort,
        account: arguments.account,
        role: arguments.role,
        permission: arguments.permission,
        check: arguments.check,
        budget: Budget { max_usd: arguments.max_cost, max_tokens: arguments.max_tokens, ..Budget::default() },
        timeout: arguments.timeout,
        fallback: arguments.fallback,
        no_guards: arguments.no_guards,
        config_dir: config.config_dir.as_ref().and_then(|folder| std::path::absolute(folder).ok()),
        ..Spec::default()
    };
    autopilot::add(queue, &config.host(None)?, spec, arguments.after)
}

fn news(item: &Item) -> String {
    let reason = item.reason.as_ref().map(|reason| format!(": {}", text::one_line(reason, 500)));
    format!("item {} is {}{}", item.id, item.state, reason.unwrap_or_default())
}

/// Runs the loop here, and prints each change of state.
fn follow(queue: &Queue, until_idle: bool) -> Result<()> {
    let mut shown: BTreeMap<i64, String> = queue.live()?.iter().map(|item| (item.id, String::new())).collect();
    autopilot::run_loop(
        queue,
        until_idle,
        || (),
        |live| {
            let Ok(live) = live.inspect_err(console::warning) else { return };
            let left = shown.keys().filter(|&&id| live.binary_search_by_key(&id, |item| item.id).is_err());
            let left: Vec<Item> = left.filter_map(|&id| queue.item(id).ok()).collect();
            for item in left.iter().chain(&live).filter(|item| shown.get(&item.id) != Some(&news(item))) {
                let _ = printer::line(news(item));
            }
            shown = live.iter().map(|item| (item.id, news(item))).collect();
        },
    )
}

/// An item as it is now, which is not `building` if its worker has died since the last pass.
fn truly(mut item: Item) -> Item {
    let presence = item.worker.as_ref().map(|worker| worker.process.presence());
    match presence.filter(|_| item.state == State::Building) {
        Some(Presence::Gone) => item.set(State::Ready, "its worker died".to_owned()),
        Some(Presence::Foreign(why)) => item.park(format!("its worker cannot be found: {why}")),
        _ => {}
    }
    item
}

fn to_json(queue: &Queue, item: &Item) -> Value {
    let exists = item.base.is_some() && !item.cleaned;
    json!({
        "id": item.id.to_string(), "state": item.state, "reason": item.reason, "attempts": item.attempts,
        "usage": item.usage, "cost_usd": item.cost_usd, "vendor": item.vendor, "title": item.title, "step": item.step,
        "after": item.after.map(|id| id.to_string()), "retry_at": item.not_before, "answer": item.answer,
        "branch": exists.then_some(&item.branch), "worktree": exists.then_some(&item.worktree), "commit": item.commit,
        "merged": item.merged, "log": queue.log(item.id), "worker_pid": item.worker.as_ref().map(|worker| worker.process.pid),
    })
}

fn status(queue: &Queue, json: bool, watch: bool) -> Result<()> {
    let (mut waiter, mut shown) = (Waiter::new()?, Value::Null);
    loop {
        // A worker that ends well saves its item first, so an item whose worker is gone is read again.
        let again = |item: Item| {
            if truly(item.clone()).state == item.state { Ok(item) } else { queue.item(item.id).map(truly) }
        };
        let (items, settings) = (queue.all()?.into_iter().map(again).collect::<Result<Vec<_>>>()?, queue.settings()?);
        let looping = settings.looping.is_some_and(|process| matches!(process.presence(), Presence::Alive(_)));
        let note = match (settings.paused_since, looping) {
            (Some(_), _) => "paused: `launcher autopilot resume` goes on".to_owned(),
            (None, true) => format!("the loop is running, with {}", text::counted(settings.slots, "slot", "slots")),
            (None, false) => "no loop is running: `launcher autopilot run` starts one".to_owned(),
        };
        let now = json!([items.iter().map(|item| to_json(queue, item)).collect::<Value>(), note]);
        let redraws = watch && !json && io::stdout().is_terminal();
        match json {
            _ if now == shown && !redraws => {}
            true => printer::print_json(&now[0])?,
            false => {
                printer::print(|stdout| stdout.write_all(if redraws { b"\x1b[H\x1b[J" } else { b"" }))?;
                table(&items).and_then(|()| printer::line(note))?;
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
            _ if item.merged => "merged".into(),
            _ => String::new(),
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
            text::one_line(&item.title, 32),
            remark,
        ]
    };
    let headings = ["ID", "STATE", "VENDOR", "TRIES", "TOKENS", "COST", "PROMPT", "REASON"];
    printer::table(headings, items.iter().map(row), "the queue is empty")
}
