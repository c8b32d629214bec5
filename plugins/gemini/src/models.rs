//! Which model answered. Gemini CLI routes, upgrades and falls back, and says so only in its debug log.

use launcher_sdk::cli_adapter::{Launch, Request};
use launcher_sdk::{Actions, Event, questions};
use serde_json::Value;

pub const LOG_VARIABLE: &str = "GEMINI_DEBUG_LOG_FILE";

#[derive(Default)]
pub struct Models {
    log: Option<String>,
    /// A model's name, or an alias such as `auto`.
    pub configured: String,
}

impl Models {
    /// Asks for the debug log, unless the user has.
    pub fn watch(request: &Request, launch: &mut Launch) -> Self {
        let is_granted = request.granted.iter().any(|name| name == LOG_VARIABLE);
        if !is_granted || request.variable(LOG_VARIABLE).is_some() {
            return Self::default();
        }
        let log = launch.file(request, "gemini-debug.log", "");
        launch.variable(LOG_VARIABLE, &log);
        Self { log: Some(log), ..Self::default() }
    }

    /// Names the model, and warns if it is not the one that was chosen.
    pub fn report(&self, stats: &Value, out: &mut Actions) {
        let log = self.log.as_ref().and_then(|path| questions::read_file(path, u32::MAX).ok()).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let mut entries = log.lines().filter_map(|line| Some(line.strip_prefix('[')?.split_once("] ")?.1));
        // Later routes are those of subagents.
        let routed = entries
            .clone()
            .find_map(|entry| entry.strip_prefix("[DEBUG] [Routing] Selected model: ")?.split(' ').next());
        let fallback = entries.rfind(|entry| entry.starts_with("[LOG] Model fallback activated: "));
        let fallback = fallback.and_then(|entry| entry.rsplit(' ').next());
        let Some(model) = fallback.or(routed).or_else(|| only_model_that_answered(stats)) else { return };
        out.emit(Event::Model(model.into()));
        let is_alias = !self.configured.starts_with("gemini-");
        if fallback.is_some() {
            out.warn(format!("Gemini CLI fell back from {} to {model}", routed.unwrap_or(&self.configured)));
        } else if !is_alias && !model.starts_with(&self.configured) {
            out.warn(format!("Gemini CLI used {model} in place of {}", self.configured));
        }
    }
}

fn only_model_that_answered(stats: &Value) -> Option<&str> {
    let mut answered = stats["models"].as_object()?.iter().filter(|(_, tokens)| tokens["total_tokens"] != 0);
    let (model, _) = answered.next()?;
    answered.next().is_none().then_some(model)
}
