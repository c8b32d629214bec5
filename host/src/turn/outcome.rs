//! What came of a turn.

use serde::{Deserialize, Serialize};

use super::answer::Answer;
use super::fallback::Attempt;
use super::spending::Spending;
use crate::error::{Error, Kind};
use crate::process::Leftover;
use crate::sandbox::Held;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Ok,
    #[default]
    Unknown,
    NoAnswer,
    Denied,
    ContextOverflow,
    BadInvocation,
    OutputLimit,
    PluginFault,
    /// Our own refusal. Nothing was started.
    Refused,
    ModelUnavailable,
    RateLimit,
    Quota,
    Transient,
    Auth,
    Timeout,
    LaunchFailed,
    Cancelled,
}

impl Class {
    pub fn exit_code(self) -> u8 {
        use Class::*;
        match self {
            Ok => 0,
            Unknown | NoAnswer | Denied | ContextOverflow | BadInvocation | OutputLimit | PluginFault => 1,
            Refused => 2,
            ModelUnavailable => 69,
            RateLimit | Quota | Transient => 75,
            Auth => 77,
            Timeout => 124,
            LaunchFailed => 127,
            Cancelled => 130,
        }
    }

    /// Whether the vendor or the account is at fault, so that another might do.
    pub fn is_vendor_side(self) -> bool {
        matches!(self, Self::RateLimit | Self::Quota | Self::Transient | Self::Auth | Self::ModelUnavailable)
    }

    /// What the user can do next, where the classifier does not know better.
    pub(super) fn hint(self) -> Option<&'static str> {
        use Class::*;
        Some(match self {
            Ok | Cancelled | Refused | PluginFault | LaunchFailed | OutputLimit | Denied | Timeout => return None,
            Unknown | NoAnswer => "run again with --diag --log FILE to see what the vendor printed",
            ContextOverflow => "shorten the prompt, or start a new conversation",
            BadInvocation => "check the flags, folder and resume id against the installed version",
            ModelUnavailable => "choose another --model",
            RateLimit | Transient => "try again later",
            Quota => "wait for the allowance to renew, or add credit",
            Auth => "check the vendor's login or key",
        })
    }
}

impl From<Kind> for Class {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Refused => Self::Refused,
            Kind::PluginFault => Self::PluginFault,
            Kind::Failed => Self::Unknown,
            Kind::NotLaunched => Self::LaunchFailed,
            Kind::NoKey => Self::Auth,
            Kind::Cancelled => Self::Cancelled,
        }
    }
}

impl std::fmt::Display for Class {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Denial {
    pub tool: String,
    pub summary: String,
}

/// The result that `--json` prints. Only `text` can hold a secret.
#[derive(Default, Serialize)]
pub struct Outcome {
    pub class: Class,
    pub text: Answer,
    /// Whether the turn failed after some text, which is then all there is.
    pub partial: bool,
    pub message: Option<String>,
    pub hint: Option<String>,
    pub vendor: String,
    pub requested_model: Option<String>,
    pub model: Option<String>,
    pub permission: Option<&'static str>,
    /// What held the agent to that. An API has none.
    pub sandbox: Option<Held>,
    pub auth_source: Option<String>,
    pub conversation_id: Option<String>,
    /// With that of the `attempts`.
    #[serde(flatten)]
    pub spending: Spending,
    /// Whether those figures are known to leave something out, which a warning then names.
    pub usage_incomplete: bool,
    pub retry_after_s: Option<u64>,
    pub retries: u32,
    /// `None` where the vendor does not tell.
    pub tool_calls: Option<u32>,
    pub denials: Option<Vec<Denial>>,
    pub warnings: Vec<String>,
    pub ended_processes: Vec<Leftover>,
    /// The vendor's own, if it ended by itself.
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
    /// The vendors that were passed over or failed before this one.
    pub attempts: Vec<Attempt>,
    /// The signal that cancelled the turn.
    #[serde(skip)]
    pub cancelled_by: Option<&'static str>,
}

impl Outcome {
    pub(super) fn usage_leaves_out(&mut self, what: &str) {
        self.usage_incomplete = true;
        let warning = format!("usage and cost leave out {what}");
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// The outcome of a turn that an error kept from starting.
    pub fn of_error(vendor: &str, error: Error) -> Self {
        Self {
            class: error.kind.into(),
            message: Some(error.message),
            hint: error.hint,
            vendor: vendor.to_owned(),
            tool_calls: Some(0),
            ..Self::default()
        }
    }
}
