//! What is settled when a run is made.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::document::Document;
use super::seal::Seal;
use super::snapshot::Snapshot;
use super::stage::Recipient;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::turn::Host;

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Execution {
    /// The agents and APIs of the profile
    Native,
    /// Child processes with the recipe's scripted replies
    Synthetic,
}

/// All that the scope's digest covers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub execution: Execution,
    pub recipe: Document,
    pub profile: Document,
    pub config_dir: Option<PathBuf>,
    pub sources: BTreeMap<String, Snapshot>,
    pub recipients: BTreeMap<String, Recipient>,
    pub workspace_root: PathBuf,
    /// Why stages are not confined, if they are not.
    pub unconfined: Option<String>,
    pub seals: Vec<Seal>,
}

impl Plan {
    pub fn host(&self) -> Result<Host> {
        Host::new(Config::load(self.config_dir.as_deref())?, None, |_| ())
    }

    /// Fails with the names of what has changed since it was sealed.
    pub fn verify(&self) -> Result<()> {
        let host = self.host()?;
        let changed =
            self.seals.iter().filter(|seal| !seal.thing.digest(&host).is_ok_and(|digest| digest == seal.sha256));
        match changed.map(|seal| seal.label.as_str()).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => Ok(()),
            changed => {
                Err(Error::failed(format!("changed since it was sealed: {changed}"))
                    .hint("restore it, or make a new run"))
            }
        }
    }
}
