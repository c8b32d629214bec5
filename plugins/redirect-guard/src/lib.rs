//! `logsDir` and `redirectGuard`: denies a shell redirect into any file but those under `logsDir`.

use std::path::Path;

use launcher_sdk::hook::{Context, Effect, Event, Hook, ToolCall};
use launcher_sdk::json;
use launcher_shell::is_device;

launcher_sdk::export!(hook: RedirectGuard);

struct RedirectGuard;

impl Hook for RedirectGuard {
    fn guards(_settings: &str) -> bool {
        true
    }

    fn handle(event: Event, context: Context) -> Vec<Effect> {
        let Event::BeforeTool(ToolCall { command: Some(command), .. }) = event else { return Vec::new() };
        let logs = json::value(&context.settings).as_str().and_then(|folder| context.resolve(folder));
        let Some(objection) = objection(&command, &context.cwd, logs.as_deref()) else { return Vec::new() };
        let place = logs.map(|logs| format!("to a file under {logs} or ")).unwrap_or_default();
        vec![Effect::Deny(format!(
            "{objection} To create or change a file, use your file-editing tool. Output may go {place}to /dev/null."
        ))]
    }
}

fn objection(command: &str, cwd: &str, logs: Option<&str>) -> Option<String> {
    let survey = match launcher_shell::survey(command, cwd) {
        Ok(survey) => survey,
        Err(_) if !command.contains('>') => return None,
        Err(cause) => {
            return Some(format!("The command's redirects cannot be checked ({cause}); write it more simply."));
        }
    };
    let is_exempt = |path: &String| is_device(path) || logs.is_some_and(|logs| Path::new(path).starts_with(logs));
    for (target, folders) in &survey.writes {
        let name = &target.text;
        let cause = match target.paths(folders) {
            Some(paths) if paths.iter().all(is_exempt) => continue,
            Some(_) => return Some(format!("This project does not allow a shell redirect into {name:?}.")),
            None if !target.literal => "it is known only when the command runs; give a literal path",
            None if folders.is_none() => "its folder is known only when the command runs; give an absolute path",
            None => "its path cannot be followed",
        };
        return Some(format!("The redirect target {name:?} cannot be resolved: {cause}."));
    }
    None
}
