//! The report, in Markdown.

use super::{Plan, Report};
use crate::text::markdown_text;

const MANUAL: &str = "
## Manual TUI recipe

The scenarios `TUI session` and `pipe session` check the passthrough and `/dump` with the built-in demo agent.
To see a vendor's own interface:

1. Run `launcher session --cli VENDOR --executor pty --log tui.jsonl` (on Windows, `--executor conpty`).
2. Check that the interface draws, follows a resize, and answers a prompt.
3. Type `/help`. It lists `/help` and `/quit`.
4. Type `/quit`. The exit code is 0, and the terminal works as before.

Keep as evidence:

- [ ] a screenshot of the interface
- [ ] `tui.jsonl`, which holds no screen bytes unless you add `--bypass`
- [ ] the exit code
";

pub fn markdown(report: &Report, plan: &Plan) -> String {
    let against = if plan.offline { ", against the built-in stub" } else { "" };
    let mut page = format!(
        "# launcher validation\n\nResult: **{}**\n\nlauncher {} on {}, {}{against}.\n\n| Scenario | Status | Time | Evidence | Log |\n|---|---|---|---|---|\n",
        report.status.name(),
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS,
        jiff::Timestamp::now().strftime("%F %T UTC"),
    );
    for scenario in &report.scenarios {
        // Relative to the report, so that the two can be moved together.
        let log = scenario.log.as_ref().and_then(|log| log.strip_prefix(log.parent()?.parent()?).ok());
        let [name, detail, log] =
            [&scenario.name, &scenario.detail, &*log.map(|log| log.to_string_lossy()).unwrap_or_default()]
                .map(markdown_text);
        page += &format!("| {name} | {} | {} ms | {detail} | {log} |\n", scenario.status.name(), scenario.duration_ms);
    }
    if plan.include_manual { page + MANUAL } else { page }
}
