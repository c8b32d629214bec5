//! `sessionDirEnv`: prepares the session's folder, and tells the agent of it.

use launcher_sdk::hook::{Context, Effect, Event, Hook};
use launcher_sdk::json;

launcher_sdk::export!(hook: SessionFolder);

struct SessionFolder;

impl Hook for SessionFolder {
    fn handle(event: Event, context: Context) -> Vec<Effect> {
        if event != Event::SessionStart {
            return Vec::new();
        }
        let variable = json::value(&context.settings);
        let told = format!(
            "This session's folder, for its own files, is {:?} (${}).",
            context.session_folder,
            json::text(&variable)
        );
        vec![Effect::PrepareSessionFolder, Effect::AddContext(told)]
    }
}
