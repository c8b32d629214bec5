//! `postCheckoutScript`: runs the script after a checkout, and denies it to any agent but the merger.

use launcher_sdk::hook::{Context, Effect, Event, Hook, ToolCall};
use launcher_sdk::json;
use launcher_shell::{Folders, Word};

launcher_sdk::export!(hook: PostCheckout);

struct PostCheckout;

impl Hook for PostCheckout {
    fn guards(_settings: &str) -> bool {
        true
    }

    fn handle(event: Event, context: Context) -> Vec<Effect> {
        let script = json::text(&json::value(&context.settings)).to_owned();
        match event {
            Event::PostCheckout => vec![Effect::RunScript],
            Event::BeforeTool(ToolCall { command: Some(command), .. })
                if context.role.as_deref() != Some("merger") && runs(&command, &script, &context) =>
            {
                vec![Effect::Deny(format!(
                    "Only the merger may run {script}. Finish your own work and report it; the merger runs the script after it merges."
                ))]
            }
            _ => Vec::new(),
        }
    }
}

fn runs(command: &str, script: &str, context: &Context) -> bool {
    let (name, real) = (script.rsplit('/').next().unwrap_or(script), context.resolve(script));
    let is_script = |program: &Word, folders: &Folders| match program.paths(folders) {
        Some(paths) if paths.iter().any(|path| Some(path) == real.as_ref()) => true,
        // A bare name may be found on the PATH, and an unknown path may be the script's.
        paths => program.name() == name && (paths.is_none() || !program.text.contains('/')),
    };
    let is_command = |words: &[Word]| {
        let is_launcher = words[0].name().starts_with("launcher") || !words[0].literal;
        is_launcher && words.iter().skip_while(|word| word.text != "hook").any(|word| word.text == "post-checkout")
    };
    match launcher_shell::survey(command, &context.cwd) {
        Ok(survey) => survey.runs.iter().any(|(words, folders)| is_script(&words[0], folders) || is_command(words)),
        Err(_) => command.contains(name) || command.contains("post-checkout"),
    }
}
