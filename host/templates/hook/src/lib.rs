//! A guard. A project turns it on in its `harness.config.json`.

use launcher_sdk::hook::{Context, Effect, Event, Hook};
use launcher_sdk::json::{self, items, text};

launcher_sdk::export!(hook: Guard);

struct Guard;

impl Hook for Guard {
    fn guards(_settings: &str) -> bool {
        true
    }

    fn handle(event: Event, context: Context) -> Vec<Effect> {
        let Event::BeforeTool(call) = event else { return Vec::new() };
        let (command, settings) = (call.command.unwrap_or_default(), json::value(&context.settings));
        match items(&settings["deny"]).iter().map(text).find(|words| command.contains(words)) {
            Some(words) => vec![Effect::Deny(format!("This project does not allow `{words}`. Ask the user."))],
            None => vec![Effect::Allow],
        }
    }
}
