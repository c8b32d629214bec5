//! The agents that need more than the protocol says.

use launcher_sdk::commands::{Commands, Containment};
use launcher_sdk::json::text;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Agent {
    Codex,
    Gemini,
    /// OpenCode, or its fork Kilo.
    OpenCode,
    Pi,
    Other,
}

impl Agent {
    /// By the `agentInfo` of its response to `initialize`.
    pub fn of(info: &Value) -> Self {
        match text(&info["name"]).to_ascii_lowercase().as_str() {
            name if name.ends_with("codex-acp") => Self::Codex,
            "gemini-cli" => Self::Gemini,
            "opencode" | "kilo" => Self::OpenCode,
            "pi-acp" => Self::Pi,
            _ => Self::Other,
        }
    }
}

pub struct Shell;

impl Commands for Shell {
    /// The protocol has no word for an agent's shell, so this works only for the agents that we know.
    fn containment(program: &[String]) -> Option<Containment> {
        match program.first()?.rsplit('/').next()? {
            "gemini" => Some(Containment::through_bash(&["execute"], true)),
            "opencode" => Some(Containment::through_bash(&["execute"], false)),
            _ => None,
        }
    }
}
