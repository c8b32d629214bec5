//! `launcher flow`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::options::Common;
use super::{console, printer};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::flow::{self, Decision, Execution, Resolution, Run, State};

#[derive(Args)]
#[command(after_help = "Example:\n  launcher flow new my-run --recipe implementation --execution synthetic")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Make a run, and print its scope packet. No model is called
    New {
        dir: PathBuf,
        /// implementation, research, review, one of your own in `recipes`, or a file
        #[arg(long, value_name = "NAME|FILE")]
        recipe: String,
        #[arg(long)]
        execution: Execution,
        /// Who runs the stages, and within which limits
        #[arg(long, value_name = "FILE")]
        profile: Option<PathBuf>,
    },
    /// Approve or reject a gate
    Decide {
        dir: PathBuf,
        #[arg(long)]
        gate: String,
        /// The digest that was printed with what you reviewed
        #[arg(long)]
        digest: String,
        #[arg(long)]
        decision: Decision,
        #[command(flatten)]
        by: By,
    },
    /// Go on to the next gate
    Run { dir: PathBuf },
    /// Show the stages, the evidence and the next command
    Status { dir: PathBuf },
    /// End the run, and stop its stages
    Cancel {
        dir: PathBuf,
        #[command(flatten)]
        by: By,
    },
    /// Say what is to become of an attempt that was interrupted, or failed
    Reconcile {
        dir: PathBuf,
        /// The stage [default: every interrupted one]
        #[arg(long)]
        stage: Option<String>,
        #[arg(long)]
        resolution: Resolution,
        #[command(flatten)]
        by: By,
    },
    /// Write an example profile and a policy that denies all tools
    Example {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    #[command(hide = true)]
    Scripted {
        #[arg(allow_hyphen_values = true)]
        reply: String,
    },
    #[command(hide = true)]
    CheckRetryDelays,
}

#[derive(Args)]
struct By {
    /// Your name. It is recorded, not authenticated
    #[arg(long, value_name = "NAME")]
    by: String,
}

pub fn run(Arguments { action }: Arguments, common: &Common) -> Result<u8> {
    let show = |run: &Run| match common.json {
        true => printer::print_json(&run.to_json()),
        false => printer::line(run.to_text()),
    };
    let change = |dir: &Path, act: &dyn Fn(&mut Run) -> Result<()>| {
        Run::open(dir).and_then(|mut run| act(&mut run).and_then(|()| show(&run)))
    };
    match action {
        Action::New { dir, recipe, execution, profile } => {
            show(&flow::create(&common.host(None)?, &dir, &recipe, execution, profile.as_deref(), common.config_dir())?)
        }
        Action::Decide { dir, gate, digest, decision, by } => {
            change(&dir, &|run| run.decide(&gate, &digest, decision, &by.by))
        }
        Action::Status { dir } => show(&Run::open(&dir)?),
        Action::Cancel { dir, by } => change(&dir, &|run| run.cancel(&by.by)),
        Action::Reconcile { dir, stage, resolution, by } => {
            change(&dir, &|run| run.reconcile(stage.as_deref(), resolution, &by.by))
        }
        Action::Run { dir } => {
            let mut run = Run::open(&dir)?;
            flow::advance(&mut run, console::say)?;
            show(&run)?;
            return Ok(u8::from(!matches!(run.state(), State::AwaitingDecision | State::Accepted)));
        }
        Action::Example { dir } => example(&dir, common),
        Action::Scripted { reply } => printer::line(reply),
        Action::CheckRetryDelays => {
            let inputs = serde_json::from_reader(io::stdin().lock()).or_fail("cannot read the inputs")?;
            printer::print_json(&flow::check_retry_delays(&inputs).map_err(Error::failed)?)
        }
    }
    .map(|()| 0)
}

fn example(folder: &Path, common: &Common) -> Result<()> {
    let (config, mut paths) = (common.host(None)?.config, Vec::new());
    for name in ["profile", "deny-tools"] {
        let (path, text) =
            (folder.join(format!("{name}.toml")), config.text("flow-examples", "example", name, ".toml")?);
        let file = std::fs::create_dir_all(folder)
            .and_then(|()| files::private_file().write(true).create_new(true).open(&path));
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .or_refuse(format_args!("cannot write {}", path.display()))?;
        paths.push(path.display().to_string());
    }
    common.show(&serde_json::json!({ "paths": paths }), paths.join("\n"))
}
