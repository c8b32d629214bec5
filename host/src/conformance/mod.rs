//! The suite that every plugin passes: its author's cases, and the laws.

mod cases;
mod files;
mod laws;
mod notation;
mod trial;

pub use cases::ScreenCase;
pub use files::Cases;
use serde::Serialize;
use trial::Trial;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::plugin::package::Package;
use crate::turn::{Audience, Host, Runner};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    /// The law has nothing to say about this plugin, or no case to work on.
    Skipped,
}

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub status: Status,
    pub detail: Option<String>,
}

impl Check {
    /// `Ok` may hold the reason for a skip.
    fn new(name: String, result: Result<Option<&str>>) -> Self {
        match result {
            Ok(None) => Self { name, status: Status::Passed, detail: None },
            Ok(Some(why)) => Self { name, status: Status::Skipped, detail: Some(why.into()) },
            Err(error) => Self { name, status: Status::Failed, detail: Some(error.message) },
        }
    }
}

/// With `update`, each recording's `events` file is written from what the plugin now makes of it.
pub fn run(package: &Package, cases: &Cases, update: bool, warn: fn(&Error)) -> Result<Vec<Check>> {
    let config = Config::of_plugin(&package.name, package.profile.as_ref())?;
    let host = Host { keeps_health: false, ..Host::new(config, None, warn)? };
    let mut trial = Trial::new(Runner::new(&host, Audience::default())?, package)?;
    let recordings = cases::recordings(cases)?;
    let mut checks = cases::check(&mut trial, cases, &recordings, update);
    checks.extend(laws::ALL.map(|(name, law)| Check::new(format!("law/{name}"), law(&mut trial, &recordings))));
    Ok(checks)
}
