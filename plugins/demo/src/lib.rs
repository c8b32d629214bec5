//! The scripted agent that is built into `launcher`. It is also the smallest complete adapter.

mod screen;

use launcher_sdk::classifier::{Class, Classifier, Verdict};
use launcher_sdk::cli_adapter::{Abilities, CliAdapter, Description, Launch, Mode, OutputKind, Request, strings};
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Event, Permission, Refusal, Tool, ToolStatus, VendorError};

launcher_sdk::export!(cli_adapter: Demo, classifier: Demo, input_box: screen::Prompt);

struct Demo;

impl CliAdapter for Demo {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        let abilities = Abilities::all() - Abilities::COST - Abilities::RUNNING_COST;
        Ok(Description {
            efforts: Some(strings(&["low", "medium", "high"])),
            permissions: vec![Permission::ReadOnly, Permission::Edit, Permission::Full],
            ..Description::new(OutputKind::Structured, abilities)
        })
    }

    fn start(request: Request, launch: &mut Launch, out: &mut Actions) -> Result<Self, Refusal> {
        launch.option("--model", request.model.as_deref());
        launch.option("--resume", request.resume.as_deref());
        if request.permission != Some(Permission::ReadOnly) {
            launch.permission_flags(&["--may-write"]);
        }
        if request.mode == Mode::Interactive {
            launch.flags(&["--interactive"]);
        }
        launch.arguments.extend(request.arguments);
        out.write(request.prompt);
        out.close_stdin();
        Ok(Self)
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let line = json::line(line);
        let field = |key: &str| text(&line[key]).to_owned();
        let tool =
            |status| Event::Tool(Tool { id: field("name"), name: field("name"), summary: field("summary"), status });
        match text(&line["type"]) {
            "start" => {
                out.emit(Event::Conversation(field("id")));
                out.emit(Event::Model(field("model")));
            }
            "text" => out.text(field("text")),
            "tool_started" => out.emit(tool(ToolStatus::Started)),
            "tool_completed" => out.emit(tool(ToolStatus::Completed)),
            "tool_denied" => {
                out.emit(Event::Denial(launcher_sdk::Denial { tool: field("name"), summary: field("summary") }))
            }
            "failed" => out.failed(VendorError::with_status(json::status(&line["status"]), field("message"))),
            "completed" => out.completed(),
            _ => {}
        }
    }
}

impl Classifier for Demo {
    fn error(error: &VendorError) -> Verdict {
        Verdict::on(error, error.status.map_or(Class::Unknown, Class::of_status))
    }

    fn stderr(line: &str) -> Option<Verdict> {
        line.starts_with("error: ").then(|| Verdict::new(Class::BadInvocation, line))
    }
}
