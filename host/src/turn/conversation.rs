//! Several turns with one agent or API.

use serde_json::json;

use super::{Agent, Api, Outcome, Runner, Subject};
use crate::error::Result;
use crate::event::Kind;

const LOGGED_CHARS: usize = 64 << 10;

pub enum Conversation {
    Agent(Box<Agent>),
    Api(Box<Api>),
}

impl Conversation {
    pub fn subject(&self) -> Subject {
        match self {
            Self::Agent(agent) => agent.subject(),
            Self::Api(api) => api.subject(),
        }
    }

    /// Runs a turn, and logs both sides of it.
    pub fn ask(&mut self, runner: &mut Runner, prompt: &str) -> Result<Outcome> {
        let log = &runner.host.log;
        let said = |role: &str, content: &str| {
            log.emit(
                Kind::Turn,
                || json!({ "role": role, "content": log.redactor.redact(content).shortened(LOGGED_CHARS) }),
            );
        };
        said("user", prompt);
        let outcome = match self {
            Self::Agent(agent) => agent.ask(runner, prompt),
            Self::Api(api) => api.ask(runner, prompt),
        }?;
        said("agent", &outcome.text.to_string());
        Ok(outcome)
    }

    pub fn close(self, runner: &mut Runner) {
        if let Self::Agent(agent) = self {
            agent.close(runner);
        }
    }
}
