//! A plugin that breaks the one law that its settings name, and keeps the others.

use std::hint::black_box;

use launcher_sdk::cli_adapter::{Abilities, CliAdapter, Description, Launch, OutputKind, Request};
use launcher_sdk::input_box::{AgentState, BoxVerdict, Delivery, InputBox, Observation, Reading, Step};
use launcher_sdk::json::{self, text};
use launcher_sdk::streams::TextDecoder;
use launcher_sdk::{Actions, ExitStatus, Refusal, VendorError};

launcher_sdk::export!(cli_adapter: Unlawful, input_box: Unlawful);

#[derive(Default)]
struct Unlawful {
    law: String,
    decoder: TextDecoder,
    answer: String,
}

impl CliAdapter for Unlawful {
    const LINES: bool = false;

    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(Description::new(OutputKind::Structured, Abilities::MODEL))
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        out.close_stdin();
        let law = text(&json::value(&request.settings)["breaks"]).to_owned();
        match law.as_str() {
            "prompt-is-never-a-flag" => launch.flags(&["--prompt", &request.prompt]),
            "only-declared-variables" if request.model.is_some() => launch.variable("MODEL", "chosen"),
            _ => {}
        }
        Ok(Self { law, ..Self::default() })
    }

    fn output(&mut self, bytes: &[u8], _out: &mut Actions) {
        self.answer += &match self.law.as_str() {
            "same-events-however-split" => String::from_utf8_lossy(bytes).into_owned(),
            _ => self.decoder.feed(bytes.to_vec()),
        };
        match self.law.as_str() {
            "no-trap-on-bad-input" => assert!(!bytes.contains(&0xff), "not UTF-8"),
            "time-and-memory-within-limits" => std::mem::forget(black_box(self.answer.clone())),
            _ => {}
        }
    }

    fn exit(&mut self, _status: ExitStatus, out: &mut Actions) {
        if self.law == "answer-never-changes-class" && self.answer.contains("rate limit") {
            return out.failed(VendorError::new("rate limit"));
        }
        out.text(std::mem::take(&mut self.answer));
        out.completed();
    }
}

impl InputBox for Unlawful {
    fn read(observation: &Observation) -> Reading {
        match observation.settings.contains("blank-screen-is-never-empty") {
            true => Reading::without_box(AgentState::Idle, "").verdict(BoxVerdict::Empty, "there is no draft"),
            false => Reading::unrecognised(&observation.screen),
        }
    }

    fn plan(_delivery: Delivery) -> Result<Vec<Step>, Refusal> {
        Ok(Vec::new())
    }
}
