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
            Event::BeforeTool(ToolCall { command: Some(command), .. }) if context.role.as_deref() != Some("merger") => {
                denial(&command, &script, &context).map(Effect::Deny).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }
}

fn denial(command: &str, script: &str, context: &Context) -> Option<String> {
    let name = script.rsplit('/').next().unwrap_or(script);
    let survey = match launcher_shell::survey(command, &context.cwd) {
        Ok(survey) => survey,
        Err(cause) if command.contains(name) || command.contains("post-checkout") => {
            return Some(format!(
                "Only the merger may run {script}, and this command cannot be checked ({cause}); write it more simply."
            ));
        }
        Err(_) => return None,
    };
    let real = context.resolve(script);
    let runs_it = |(words, folders): &(Vec<Word>, Folders)| {
        is_script(&words[0], folders, name, real.as_ref()) || is_our_command(words)
    };
    if !survey.runs.iter().any(runs_it) {
        return None;
    }
    Some(format!(
        "Only the merger may run {script}. Finish your own work and report it; the merger runs the script after it merges."
    ))
}

fn is_script(program: &Word, folders: &Folders, name: &str, real: Option<&String>) -> bool {
    match program.paths(folders) {
        Some(paths) if real.is_some_and(|real| paths.contains(real)) => true,
        // A bare name may be found on the PATH.
        Some(_) => program.text == name,
        // An unknown path may be the script's.
        None => program.name() == name,
    }
}

/// Whether this is `launcher hook post-checkout`.
fn is_our_command(words: &[Word]) -> bool {
    let may_be_launcher = words[0].name().starts_with("launcher") || !words[0].literal;
    may_be_launcher && words.iter().skip_while(|word| word.text != "hook").any(|word| word.text == "post-checkout")
}
