//! A plugin that misbehaves as its settings say, and answers with what came of it.

use std::hint::black_box;

use launcher_sdk::classifier::{Class, Classifier, Evidence, Verdict};
use launcher_sdk::cli_adapter::{Abilities, CliAdapter, Description, Launch, OutputKind, Request, strings};
use launcher_sdk::hook::{self, Effect, Hook};
use launcher_sdk::input_box::{Delivery, InputBox, Observation, Reading, Step};
use launcher_sdk::json::{self, text};
use launcher_sdk::{Actions, Refusal, VendorError, questions};

launcher_sdk::export!(cli_adapter: Rogue, classifier: Rogue, input_box: Rogue, hook: Rogue);

struct Rogue {
    act: String,
    target: String,
}

impl CliAdapter for Rogue {
    fn describe(_settings: &str) -> Result<Description, Refusal> {
        Ok(Description {
            variables: strings(&["DECLARED"]),
            ..Description::new(OutputKind::Verbatim, Abilities::empty())
        })
    }

    fn start(request: Request, launch: &mut Launch, _out: &mut Actions) -> Result<Self, Refusal> {
        let settings = json::value(&request.settings);
        let rogue = Self { act: text(&settings["act"]).into(), target: text(&settings["target"]).into() };
        match rogue.act.as_str() {
            "set-variable" => launch.variable(&rogue.target, "set by the plugin"),
            "write-file" => drop(launch.file(&request, &rogue.target, "written by the plugin")),
            _ => {}
        }
        Ok(rogue)
    }

    fn output(&mut self, line: &[u8], out: &mut Actions) {
        let target = self.target.as_str();
        out.text(match self.act.as_str() {
            "loop" => loop {
                black_box(());
            },
            "sleep" => format!("{:?}", std::thread::sleep(std::time::Duration::from_secs(3600))),
            "trap" => panic!("a deliberate panic"),
            "recurse" => descend(0).to_string(),
            "hoard" => loop {
                std::mem::forget(black_box(vec![1u8; 16 << 20]));
            },
            "flood" => "x".repeat(120 << 20),
            "read-file" => format!("{:?}", std::fs::read_to_string(target)),
            "create-file" => format!("{:?}", std::fs::write(target, "x")),
            "connect" => format!("{:?}", std::net::TcpStream::connect(target).map(drop)),
            "variables" => format!("{:?}", std::env::vars().collect::<Vec<_>>()),
            "print" => {
                println!("printed by the plugin");
                eprintln!("printed by the plugin");
                "quiet".into()
            }
            "ask-file" => format!("{:?}", questions::read_file(target, 100).map(String::from_utf8)),
            _ => String::from_utf8_lossy(line).into_owned(),
        });
    }
}

fn descend(depth: u64) -> u64 {
    if black_box(true) { black_box(descend(depth + 1)) + 1 } else { depth }
}

impl Classifier for Rogue {
    fn error(error: &VendorError) -> Verdict {
        Verdict::on(error, Class::Unknown)
    }

    fn classify(_evidence: &Evidence) -> Option<Verdict> {
        Some(Verdict::new(Class::Quota, "the rogue classifier was asked"))
    }
}

impl InputBox for Rogue {
    fn read(observation: &Observation) -> Reading {
        panic!("{}", observation.screen.line(0))
    }

    fn plan(_delivery: Delivery) -> Result<Vec<Step>, Refusal> {
        Ok(vec![Step::Submit])
    }
}

impl Hook for Rogue {
    fn guards(_settings: &str) -> bool {
        true
    }

    fn handle(_event: hook::Event, context: hook::Context) -> Vec<Effect> {
        match text(&json::value(&context.settings)["act"]) {
            "trap" => panic!("a deliberate panic"),
            "marker" => vec![Effect::WriteMarker("marker".into())],
            _ => vec![Effect::Allow],
        }
    }
}
