//! `launcher autopilot`.

use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::options::{Common, PromptOptions, SandboxOptions};
use super::queue::{follow, news, status, to_json};
use super::{console, replay};
use crate::autopilot::{self, Cleaning, MergeOptions, Queue, Spec, System};
use crate::config::parse_duration;
use crate::error::Result;
use crate::turn::{Budget, Candidate, Permission};

#[derive(Args)]
#[command(
    after_help = "Example:\n  launcher autopilot add --cli claude --prompt \"fix the flaky test\" --check \"make test\"\n  launcher autopilot run"
)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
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
    /// Check a done item's merge with the branch on which it was added, and move that branch
    Merge {
        id: i64,
        /// Another branch, or HEAD for whatever is checked out here
        #[arg(long, value_name = "BRANCH")]
        into: Option<String>,
        /// Do not run the item's check on the merged tree
        #[arg(long)]
        no_check: bool,
        /// Skip git's hooks for the merge commit
        #[arg(long)]
        no_verify: bool,
        /// The merge commit's message
        #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
        message: Option<String>,
    },
    /// Remove the worktrees and branches of finished items that hold nothing of which there is no other copy
    Clean {
        /// Only this item, which may also be a parked one
        id: Option<i64>,
        /// Discard unmerged work and ignored files too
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
    /// A shell command that makes the worktree ready, once, before the agent starts
    #[arg(long, value_name = "COMMAND")]
    prepare: Option<String>,
    /// Skip git's commit hooks
    #[arg(long)]
    no_verify: bool,
    /// The commit's message [default: the prompt's first line]
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    message: Option<String>,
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
    /// Let the repository's own hooks, MCP servers and plugins run, for this item alone
    #[arg(long)]
    trust_folder: bool,
    #[command(flatten)]
    sandbox: SandboxOptions,
}

fn parse_cost(text: &str) -> Result<f64, &'static str> {
    let cost = text.trim().trim_start_matches('$').parse().ok();
    cost.filter(|cost: &f64| cost.is_finite() && *cost > 0.0).ok_or("write US dollars above zero, such as 2.50")
}

pub fn run(Arguments { action }: Arguments, common: &Common) -> Result<u8> {
    let queue = Queue::here()?;
    let show_item = |id, text: String| common.show(&to_json(&queue, &queue.item(id)?), text);
    let show_queue = |text| {
        let settings = queue.settings()?;

        common.show(
            &json!({ "looping": settings.is_looping(), "paused": settings.paused_since.is_some(), "slots": settings.slots }),
            text,
        )
    };
    match action {
        Action::Add(arguments) => add(&queue, *arguments, common).and_then(|id| show_item(id, id.to_string())),
        Action::Tick(slots) => {
            slots.apply(&queue)?;
            let changed = autopilot::pass(&queue, &System)?;
            queue.ring();
            let (items, lines): (Vec<Value>, Vec<_>) = changed.iter().map(|it| (to_json(&queue, it), news(it))).unzip();
            common.show(&items, lines.join("\n"))
        }
        Action::Run { slots, foreground, until_idle } => {
            slots.apply(&queue)?;
            match foreground {
                true => follow(&queue, until_idle, common),
                false if until_idle && queue.settings()?.paused_since.is_some() => show_queue(super::queue::PAUSED),
                false => autopilot::start_loop(&queue, until_idle)
                    .and_then(|()| show_queue("the loop runs in the background")),
            }
        }
        Action::Status { watch } => status(&queue, common.json, watch),
        Action::Logs { id, view } => match queue.item(id)? {
            _ if queue.log(id).exists() => return replay::show(&queue.log(id), &view, common.json),
            item => {
                console::say(format_args!("{}; it has no events", news(&item)));
                Ok(())
            }
        },
        Action::Pause => autopilot::set_paused(&queue, &System, true).and_then(|()| show_queue("")),
        Action::Resume => autopilot::set_paused(&queue, &System, false).and_then(|()| show_queue("")),
        Action::Stop => autopilot::stop(&queue, &System).and_then(|()| show_queue("")),
        Action::Retry { id } => autopilot::retry(&queue, id).and_then(|()| show_item(id, String::new())),
        Action::Cancel { id } => autopilot::cancel(&queue, &System, id).and_then(|()| show_item(id, String::new())),
        Action::Merge { id, into, no_check, no_verify, message } => {
            let host = common.host(Some(&queue.log(queue.item(id)?.id)))?;
            let merged = autopilot::merge(&queue, &host, id, &MergeOptions { into, no_check, no_verify, message })?;
            show_item(id, format!("{}merged item {id} into {}", merged.output, merged.target))
        }
        Action::Clean { id, force } => {
            let cleanings = autopilot::clean(&queue, &common.host(None)?, id, force)?;
            common.show(&cleanings, cleanings.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
            return Ok(u8::from(cleanings.iter().any(|cleaning| cleaning.failed)));
        }
    }
    .map(|()| 0)
}

fn describe(Cleaning { id, reason, kept_refs, .. }: &Cleaning) -> String {
    match reason {
        Some(reason) => format!("kept item {id}: {reason}"),
        None if kept_refs.is_empty() => format!("cleaned item {id}"),
        None => format!("cleaned item {id}; commits that no branch has are kept as {}", kept_refs.join(", ")),
    }
}

fn add(queue: &Queue, arguments: AddArguments, common: &Common) -> Result<i64> {
    let spec = Spec {
        prompt: arguments.prompt.read()?,
        vendor: arguments.cli,
        model: arguments.model,
        effort: arguments.effort,
        account: arguments.account,
        role: arguments.role,
        permission: arguments.permission,
        check: arguments.check,
        prepare: arguments.prepare,
        no_verify: arguments.no_verify,
        message: arguments.message,
        budget: Budget { max_usd: arguments.max_cost, max_tokens: arguments.max_tokens },
        timeout: arguments.timeout,
        fallback: arguments.fallback,
        no_guards: arguments.no_guards,
        trust_folder: arguments.trust_folder,
        sandbox: arguments.sandbox.options(),
        config_dir: common.config_dir(),
        ..Spec::default()
    };
    autopilot::add(queue, &common.host(None)?, spec, arguments.after)
}
