//! `turnSentinelDir`: leaves `pty-turn-done-<session>` when a turn ends.

use launcher_sdk::hook::{Context, Effect, Event, Hook};

launcher_sdk::export!(hook: Sentinel);

struct Sentinel;

impl Hook for Sentinel {
    fn handle(event: Event, context: Context) -> Vec<Effect> {
        (event == Event::TurnEnd)
            .then(|| Effect::WriteMarker(format!("pty-turn-done-{}", context.session_id)))
            .into_iter()
            .collect()
    }
}
