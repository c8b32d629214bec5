//! `logsDir` and `redirectGuard`: denies a shell redirect into any file but `/dev/null` and those under `logsDir`.

use std::path::Path;

use launcher_sdk::hook::{Context, Effect, Event, Hook, ToolCall};
use launcher_sdk::json;

launcher_sdk::export!(hook: RedirectGuard);

struct RedirectGuard;

impl Hook for RedirectGuard {
    fn guards(_settings: &str) -> bool {
        true
    }

    fn handle(event: Event, context: Context) -> Vec<Effect> {
        let Event::BeforeTool(ToolCall { command: Some(command), .. }) = event else { return Vec::new() };
        let logs = json::value(&context.settings).as_str().and_then(|folder| context.resolve(folder));
        let exempt =
            |path: &String| path == "/dev/null" || logs.as_ref().is_some_and(|logs| Path::new(path).starts_with(logs));
        let fault = match launcher_shell::survey(&command, &context.cwd) {
            Ok(survey) => survey.writes.iter().find_map(|(target, folders)| match target.paths(folders) {
                Some(paths) if paths.iter().all(exempt) => None,
                Some(_) => Some(format!("This project does not allow a shell redirect into {:?}.", target.text)),
                None => Some(format!("The redirect target {:?} cannot be resolved; give a literal path.", target.text)),
            }),
            Err(cause) => command
                .contains('>')
                .then(|| format!("The command's redirects cannot be checked ({cause}); write it more simply.")),
        };
        let place = logs.as_ref().map(|logs| format!("to a file under {logs} or ")).unwrap_or_default();
        let instead =
            format!("To create or change a file, use your file-editing tool. Output may go {place}to /dev/null.");
        fault.map(|fault| Effect::Deny(format!("{fault} {instead}"))).into_iter().collect()
    }
}
