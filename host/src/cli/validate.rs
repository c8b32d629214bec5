//! `launcher validate`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args};

use super::options::Common;
use super::{console, printer};
use crate::config::parse_duration;
use crate::error::Result;
use crate::validate::{self, Plan, Status};

#[derive(Args)]
#[command(
    after_help = "Exits 1 if a scenario fails, else 2 if one is blocked.\n\nExample:\n  launcher validate --offline"
)]
pub struct Arguments {
    /// The folder for the report and the run's logs
    #[arg(long, value_name = "DIR", default_value = ".agent/reports")]
    out: PathBuf,
    /// Run the installed agents against the built-in stub, in a throwaway home: no account, no cost
    #[arg(long)]
    offline: bool,
    /// The vendors to check [default: those under [validate] in config.toml; with --offline, all that are installed]
    #[arg(long, value_name = "VENDORS", value_delimiter = ',')]
    cli_scope: Option<Vec<String>>,
    /// Check the model APIs
    #[arg(long, value_name = "BOOL", default_value_t = true, num_args = 0..=1, default_missing_value = "true", action = ArgAction::Set)]
    include_api: bool,
    /// Put the recipe for checking a TUI by hand into the report
    #[arg(long, value_name = "BOOL", default_value_t = true, num_args = 0..=1, default_missing_value = "true", action = ArgAction::Set)]
    include_manual: bool,
    /// Run only the built-in ANSI and large-output scenarios
    #[arg(long)]
    synthetic_only: bool,
    /// Exit 0 if scenarios are blocked and none fails
    #[arg(long)]
    allow_blocked: bool,
    /// The longest each scenario may take
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    timeout: Duration,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<u8> {
    let Arguments { out, offline, cli_scope, include_api, include_manual, synthetic_only, timeout, .. } = arguments;
    let config_dir = common.config_dir();
    let plan = Plan { out, offline, cli_scope, include_api, include_manual, synthetic_only, timeout, config_dir };
    let report = validate::run(&plan, console::warning, &|scenario| {
        if !common.json {
            let detail = console::one_line(&scenario.detail, 160);
            let _ = printer::line(format_args!("{:<8}{:<28}{detail}", scenario.status.name(), scenario.name));
        }
    })?;
    common.show(&report, format_args!("report: {}", report.path.display()))?;
    Ok(match report.status {
        Status::Fail => 1,
        Status::Blocked if !arguments.allow_blocked => 2,
        _ => 0,
    })
}
