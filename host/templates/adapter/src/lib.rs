//! An adapter for a program that takes its prompt on stdin, and prints one JSON event on each line.

use launcher_sdk::classifier::{Class, Classifier, Verdict};
use launcher_sdk::cli_adapter::{Abilities, CliAdapter, Description, Launch, OutputKind, Request};
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Event, Refusal, VendorError};

launcher_sdk::export!(cli_adapter: Agent, classifier: Agent);

struct Agent;

impl CliAdapter for Agent {
    /// The host refuses whatever is not listed here.
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(Description::new(OutputKind::Structured, Abilities::MODEL | Abilities::RESUME))
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        launch.option("--model", request.model.as_deref());
        launch.option("--resume", request.resume.as_deref());
        launch.arguments.extend(request.arguments);
        out.write(request.prompt);
        out.close_stdin();
        Ok(Self)
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let event = json::line(line);
        match text(&event["type"]) {
            "start" => out.emit(Event::Conversation(text(&event["id"]).into())),
            "text" => out.text(text(&event["text"])),
            "completed" => out.completed(),
            "failed" => out.failed(VendorError::with_status(json::status(&event["status"]), text(&event["message"]))),
            _ => {}
        }
    }
}

impl Classifier for Agent {
    fn error(error: &VendorError) -> Verdict {
        Verdict::on(error, Class::of_api_error(error))
    }
}
