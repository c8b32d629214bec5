//! Decides what an agent, its commands and an item's check may do. `process` has the kernel hold them to it.

mod agent;
mod check;
mod git;
mod layout;
mod places;
mod policy;
mod vendor;

use std::path::PathBuf;

pub use policy::Policy;
use serde::{Deserialize, Serialize};

use crate::process::{AllowedHost, Mechanism};

/// How a user widens the sandbox.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub off: bool,
    pub hosts: Vec<AllowedHost>,
    /// A relative one starts at the working folder.
    pub writable: Vec<PathBuf>,
    /// Patterns of the commands that may run where commands cannot be contained.
    pub commands: Vec<String>,
}

/// What held in a turn.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Held {
    pub writes: Writes,
    /// Of the agent's commands.
    pub network: Network,
}

/// Who kept the agent's writes within its permission.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Writes {
    Kernel,
    Vendor,
    None,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    Closed,
    /// Only the allowed hosts.
    Listed,
    Open,
}

/// What a mechanism gives, in words.
pub fn describe(mechanism: Mechanism) -> &'static str {
    match mechanism {
        Mechanism::Namespaces => "the kernel holds writes, and commands get a network of their own",
        Mechanism::Landlock => {
            "there are no user namespaces, so Landlock holds writes alone, and agents run only the commands that \
             --allow-command names"
        }
    }
}
